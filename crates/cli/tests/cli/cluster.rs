//! The spark backend, on a standalone cluster of a master and two workers. All its tests share one, since it is slow to start.

use std::sync::LazyLock;

use planforge_benchmarks::spark::Spark;
use planforge_benchmarks::tpch::{self, Parameters};
use planforge_benchmarks::{Answer, Reference};

use crate::cases;
use crate::folder::{Call, Folder};
use crate::pyspark::{Server, output};

/// It stops with this process.
static SPARK: LazyLock<Spark> = LazyLock::new(|| {
    let options = ["--workers=2", "--conf=spark.sql.shuffle.partitions=3", "--conf=spark.locality.wait=0"];
    Spark::start(&options.map(str::to_owned)).unwrap()
});

fn on_spark(folder: &Folder, arguments: &[&str]) -> Call {
    folder.call(&[arguments, &["--backend", "spark", "--remote", &SPARK.url]].concat())
}

#[test]
fn cases_pass() {
    cases::run_all("spark", || Some(&SPARK.url), &["jobs/", "traps/"]);
}

#[test]
fn tpch_has_the_native_backends_answers() {
    let folder = Folder::new();
    let workload = tpch::workload(&folder.path(""), 0.01, Parameters::Validation).unwrap();
    for case in &workload.cases {
        let answer = |call: Call| {
            call.succeeds();
            Answer::from_arrow(&call.0.stdout[..]).unwrap()
        };
        let run = |sql| ["run", "--format", "arrow", "--data", workload.data.to_str().unwrap(), "-e", sql];
        let (reference, sql) =
            (Reference::strict(answer(folder.call(&run(&case.query.unlimited_sql)))), case.query.sql());
        reference.check(&case.query, &answer(on_spark(&folder, &run(&sql)))).expect(&case.query.name);
    }
}

#[test]
fn pyspark_programs_run_through_it() {
    let server = Server::start(&["--backend", "spark", "--remote", &SPARK.url]);
    ["cube_report", "segmentation"].iter().for_each(|name| server.run(name, false));
}

#[test]
fn a_table_without_a_location_outlives_the_session() {
    let folder = Folder::new();
    on_spark(&folder, &["run", "-e", "CREATE TABLE lasting USING parquet AS SELECT id, id % 2 AS odd FROM range(4)"])
        .succeeds();
    let script = "INSERT INTO lasting VALUES (9, 1); SELECT sum(id) AS s FROM lasting WHERE odd = 1";
    assert_eq!(on_spark(&folder, &["run", "--format", "csv", "-e", script]).succeeds(), "s\n13\n");
    on_spark(&folder, &["run", "-e", "DROP TABLE lasting; SELECT * FROM lasting"])
        .fails(1, &["TABLE_OR_VIEW_NOT_FOUND"]);
    assert_eq!(folder.list(""), [""; 0]);
}

#[test]
fn a_write_that_would_destroy_its_own_input_is_refused() {
    let folder = Folder::with_tables();
    on_spark(&folder, &["run", "--data", "data", "-e", "INSERT OVERWRITE shops SELECT * FROM shops"])
        .fails(1, &["UNSUPPORTED_OVERWRITE"]);
    assert_eq!(folder.query("native", "SELECT count(*) AS n FROM shops").succeeds(), "n\n3\n");
}

#[test]
fn compare_asks_a_remote_too() {
    let arguments = ["compare", "--data", "data", "--remote", &SPARK.url, "-e", "SELECT name FROM shops ORDER BY shop"];
    let report = Folder::with_tables().call(&arguments).succeeds();
    assert!(report.lines().any(|line| line.starts_with("spark") && line.ends_with("agrees")), "{report}");
}

#[test]
fn the_variable_alone_selects_nothing() {
    let folder = Folder::new();
    let run = |backend: &[&str]| {
        Call(
            folder
                .command(&["run", "-e", "SELECT 1"])
                .args(backend)
                .env("SPARK_REMOTE", "no address")
                .output()
                .unwrap(),
        )
    };
    run(&[]).succeeds();
    run(&["--backend", "spark"]).fails(1, &["INVALID_CONNECT_URL"]);
}

/// Spark reads the printed text as a person would paste it, and then explains it.
#[test]
fn the_printed_sql_keeps_its_plan_and_its_text() {
    let folder = Folder::with_tables();
    let query = r"SELECT name AS `a``; b`, sum(amount) AS total, '\\\' $\u007Benv:HOME} --' AS text
        FROM sales JOIN shops USING (shop) WHERE year > 2023 AND amount > 35 GROUP BY name ORDER BY 1";
    let printed = folder.call(&["optimize", "--data", "data", "--format", "sql", "-e", query]).succeeds();
    folder.write("printed.sql", &printed);
    let mut python = std::process::Command::new(planforge_benchmarks::spark::python().unwrap());
    let script = "import sys; from pyspark.sql import SparkSession as S
frame = S.builder.remote(sys.argv[1]).create().sql(open(sys.argv[2]).read()); frame.show(truncate=False); frame.explain()";
    let shown = crate::pyspark::output(python.args(["-c", script, &SPARK.url]).arg(folder.path("printed.sql")));
    for part in [
        "|a`; b|total|text",
        r"|east |60   |\' ${env:HOME} --|",
        "BroadcastHashJoin",
        "GreaterThan(amount,35)",
        "<=> 2024",
    ] {
        assert!(shown.contains(part), "`{part}` is not in:\n{shown}\n{printed}");
    }
}

#[test]
fn either_side_loads_the_others_models() {
    let server = Server::start(&[]);
    for [saver, loader] in [[&server.url, &SPARK.url], [&SPARK.url, &server.url]] {
        for (check, url) in [("save_a_pipeline", saver), ("load_the_pipeline", loader)] {
            let mut command = server.check_of("model_checks.py", check);
            output(command.env("SPARK_REMOTE", url).env("MODEL_FOLDER", server.folder.path("")));
        }
    }
}

#[test]
fn a_python_function_is_refused_by_name() {
    let server = Server::start(&["--backend", "spark", "--remote", &SPARK.url]);
    output(&mut server.check_of("python_checks.py", "spark_gets_no_function"));
}
