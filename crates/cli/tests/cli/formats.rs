//! How `run` takes a script and writes its results.

use std::io::Read;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Decimal128Type};
use arrow::ipc::reader::StreamReader;
use planforge::available_backends;

use crate::folder::{Call, Folder};

const VALUES: &str = r#"
    SELECT 1 AS i, 1.50 AS d, CAST('NaN' AS DOUBLE) AS nan, 1e10 AS f, 'a,"b"' AS s, '' AS e, CAST(NULL AS INT) AS n,
           true AS b, DATE '2024-02-29' AS day, TIMESTAMP '2024-02-29 01:02:03.5' AS t"#;

fn run(format: &str, backend: &str, sql: &str) -> Call {
    Folder::new().call(&["run", "--format", format, "--backend", backend, "-e", sql])
}

#[test]
fn csv_and_json_spell_values_as_spark_does() {
    let csv =
        "i,d,nan,f,s,e,n,b,day,t\n1,1.50,NaN,1.0E10,\"a,\"\"b\"\"\",\"\",,true,2024-02-29,2024-02-29 01:02:03.5\n";
    let json = r#"{"i":1,"d":1.50,"nan":"NaN","f":1.0E10,"s":"a,\"b\"","e":"","n":null,"b":true,"day":"2024-02-29","t":"2024-02-29 01:02:03.5"}"#;
    for backend in available_backends() {
        assert_eq!(run("csv", backend, VALUES).succeeds(), csv);
        assert_eq!(run("json", backend, VALUES).succeeds(), format!("{json}\n"));
    }
}

#[test]
fn a_table_is_printed_for_each_query() {
    let script = r"SELECT 'a\nb' AS s, NULL AS n, X'4F4B' AS b; CREATE TEMP VIEW v AS SELECT 1 AS i; SELECT i FROM v WHERE i > 1";
    let tables = r"
+------+------+---------+
| s    | n    | b       |
+------+------+---------+
| a\nb | NULL | [4F 4B] |
+------+------+---------+
+---+
| i |
+---+
+---+
";
    assert_eq!(Folder::new().call(&["run", "-e", script]).succeeds(), tables.trim_start());
}

#[test]
fn other_formats_write_only_the_last_statement_but_run_all() {
    assert_eq!(run("csv", "native", "SELECT 1 AS a; SELECT 2 AS b;").succeeds(), "b\n2\n");
    assert_eq!(run("csv", "native", "SELECT 1 AS a WHERE false").succeeds(), "a\n");
    assert_eq!(run("json", "native", "SELECT 1 AS a; SET spark.sql.shuffle.partitions=4").succeeds(), "");
    run("csv", "native", "SELECT 1 / x FROM VALUES (0) AS t(x); SELECT 2").fails(1, &["DIVIDE_BY_ZERO"]);
}

#[test]
fn arrow_has_the_layout_that_spark_exports() {
    for backend in available_backends() {
        let call = run("arrow", backend, "SELECT 1.50 AS x, 'é' AS x");
        call.succeeds();
        let batches: Vec<_> = StreamReader::try_new(&call.0.stdout[..], None).unwrap().map(Result::unwrap).collect();
        let [batch] = &batches[..] else { panic!("{batches:?}") };
        assert_eq!(batch.column(0).data_type(), &DataType::Decimal128(3, 2));
        assert_eq!(batch.column(0).as_primitive::<Decimal128Type>().values()[..], [150]);
        assert_eq!(batch.column(1).as_string::<i32>().value(0), "é");
    }
}

#[test]
fn a_script_may_have_a_byte_order_mark_and_crlf() {
    let script = "\u{feff}-- first\r\nSET spark.sql.ansi.enabled=false\r\n;\r\nSELECT 1 / 0 AS a,\r\n 2 AS b;\r\n";
    let folder = Folder::new();
    folder.write("script.sql", script);
    assert_eq!(folder.call(&["run", "script.sql", "--format", "csv"]).succeeds(), "a,b\n,2\n");
    assert_eq!(folder.call_with_input(&["run", "-", "--format", "csv"], script).succeeds(), "a,b\n,2\n");
    assert_eq!(run("csv", "native", "-- a comment\nSELECT 1 AS a").succeeds(), "a\n1\n");
}

#[test]
fn output_is_replaced_only_by_a_whole_result() {
    let folder = Folder::new();
    let write = |sql| folder.call(&["run", "--format", "csv", "--output", "out.csv", "-e", sql]);
    folder.write("out.csv", "old");
    write("SELECT 1 / x FROM VALUES (1), (0) AS t(x)").fails(1, &["DIVIDE_BY_ZERO"]);
    assert_eq!(folder.read("out.csv"), "old");
    assert_eq!(write("SELECT 1 AS a").succeeds(), "");
    assert_eq!(folder.read("out.csv"), "a\n1\n");
    assert_eq!(folder.list(""), ["out.csv"]);
    folder.call(&["run", "--output", "absent/out.txt", "-e", "SELECT 1"]).fails(1, &["absent/out.txt"]);
}

#[test]
fn a_script_still_writes_after_its_reader_has_gone() {
    let folder = Folder::new();
    let script = "SELECT * FROM range(100000); CREATE TABLE t USING parquet LOCATION 'data/t' AS SELECT 7 AS n";
    let mut child = folder.command(&["run", "-e", script]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    Call(child.wait_with_output().unwrap()).succeeds();
    assert_eq!(folder.query("native", "SELECT n FROM t").succeeds(), "n\n7\n");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = Folder::new();
    for format in ["csv", "json", "arrow"] {
        let mut child =
            folder.command(&["run", "--format", format, "-e", "SELECT * FROM range(300000)"]).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        Call(child.wait_with_output().unwrap()).succeeds();
    }
}
