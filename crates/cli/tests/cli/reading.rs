//! CSV and JSON files as people save them, what is said of their faulty rows, and files of many parts.

use std::fmt::Write;

use crate::folder::{Call, Folder};

const ALL: &str = "SELECT * FROM t";
const TYPES: &str = "SELECT typeof(struct(*)) AS types FROM t LIMIT 1";

fn query(name: &str, content: impl AsRef<[u8]>, sql: &str) -> Call {
    let folder = Folder::new();
    folder.write(&format!("data/{name}"), content);
    folder.query("native", sql)
}

#[test]
fn one_table_is_read_from_each_usual_spelling_of_it() {
    let plain = "zip,name,paid,day\n01234,\"Ann \"\"A\"\"\nLee\",1234.5,2024-03-25\n99501,苏州,7.0,2024-04-01\n";
    let wide: Vec<u8> = format!("\u{FEFF}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(query("t.csv", wide, ALL).succeeds(), plain);
    for spelling in [
        plain.to_owned(),
        format!("\u{FEFF}\n{}\r\n\r\n", plain.replace('\n', "\r\n")),
        plain.trim_end().replace(',', "\t"),
        plain.replace(',', ", "),
        plain.replace("\"\"A\"\"", "\\\"A\\\""),
        format!("sep=;\n{}", plain.replace(',', ";").replace("1234.5", "1.234,5").replace("7.0", "7")),
        plain.replace("1234.5", "\"1,234.50\""),
        plain.replace("2024-03-25", "25/03/2024").replace("2024-04-01", "1/4/2024"),
        plain.replace("2024-03-25", "3/25/2024").replace("2024-04-01", "04/01/2024"),
    ] {
        assert_eq!(query("t.csv", &spelling, ALL).succeeds(), plain, "{spelling}");
    }
    let types = "types\n\"struct<zip:string,name:string,paid:double,day:date>\"\n";
    assert_eq!(query("t.csv", plain, TYPES).succeeds(), types);
}

#[test]
fn what_had_to_be_decided_is_said() {
    for (content, said, rows) in [
        ("Sales in May\n\na,b,c\n1,2,3\n", "Skipped 1 line above the table", "a,b,c\n1,2,3\n"),
        ("Sales,,\na,b,c\n1,2,3\n", "'Sales,,'", "a,b,c\n1,2,3\n"),
        ("1,x\n2,y\n", "looks like data", "_c0,_c1\n1,x\n2,y\n"),
        ("a,b\n01/02/2024,1\n", "the day or the month", "a,b\n01/02/2024,1\n"),
        ("a;b\n1,234;1\n", "decimals or thousands", "a,b\n\"1,234\",1\n"),
        ("a,b\n1,1\n2,2\nthree,3\n", "'three' is not a number", "a,b\n1,1\n2,2\nthree,3\n"),
        ("a,b\n1,1\nN/A,2\n", "line 3 of data/t.csv: 'N/A'", "a,b\n1,1\n,2\n"),
        ("a;b\n1.234;1,5\n", "decimal commas, as others", "a,b\n1234.0,1.5\n"),
        ("a,b\nx,1\nTotal,1\n", "may hold totals", "a,b\nx,1\nTotal,1\n"),
        ("a,b\n31 Jan 2024,1\n", "read as text", "a,b\n31 Jan 2024,1\n"),
        ("a,b\n1,1\n,\n", "Skipped 1 row", "a,b\n1,1\n"),
    ] {
        assert_eq!(query("t.csv", content, ALL).succeeds_saying(&[said]), rows);
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused_by_line() {
    query("t.csv", "a,b\n1,2\n3,4\n5,6,7\n", ALL).fails(1, &["line 4 of data/t.csv", "3 fields"]);
    query("t.csv", "a,b\n1,2\n3,\"x\n5,6\n", ALL).fails(1, &["line 3 of data/t.csv", "quote is not closed"]);
    query("t.csv", "a,b\nx,y\na,b\n", ALL).fails(1, &["line 3 of data/t.csv", "repeats the header"]);
    query("t.csv", b"a,b\n1,M\xFCller\n", ALL).fails(1, &["line 2 of data/t.csv", "not UTF-8", "encoding"]);
    query("t.csv.gz", "a,b\n", ALL).fails(1, &["FAILED_READ_FILE", "data/t.csv.gz"]);
    query("t.json", "{\"a\":1}\n\n{\"a\":\n", ALL).fails(1, &["line 3 of data/t.json"]);
    query("t.json", "[{\"a\":1},\n{\"a\":2}", ALL).fails(1, &["line 2 of data/t.json", "before its array"]);

    let folder = Folder::new();
    folder.write("data/t/1.csv", "a,b\n1,2\n");
    folder.write("data/t/2.csv", "b,a\n3,4\n");
    folder.query("native", ALL).fails(1, &["data/t/2.csv", "header"]);
    folder.write("data/t/2.csv", "3,4\na,b\n5,6\n");
    folder.query("native", ALL).fails(1, &["data/t/2.csv", "header"]);
    folder.write("data/t/2.csv", "Second part\na,b\n5,6\n");
    assert_eq!(folder.query("native", "SELECT sum(a) AS n FROM t").succeeds(), "n\n6\n");
    query("t.csv", b"\xFF\xFEa\0\n\0x\0y", ALL).fails(1, &["data/t.csv"]);
}

#[test]
fn json_is_read_in_any_layout() {
    for content in [
        "{\"a\":1}\n{\"a\":2}",
        "\u{FEFF}{\"a\":1}\r\n\r\n{\"a\":2}\r\n",
        "[{\"a\":1},{\"a\":2}]",
        "[\n {\n  \"a\": 1\n },\n {\"a\": 2}\n]\n",
        "{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n",
        "{\"a\":1}{\"a\":2}\n",
    ] {
        assert_eq!(query("t.json", content, ALL).succeeds(), "a\n1\n2\n", "{content}");
    }
}

#[test]
fn lenient_modes_count_their_rows_and_the_strict_one_names_its_line() {
    let read = |mode: &str| {
        let view = format!("CREATE TEMP VIEW v (a INT, b INT) USING csv OPTIONS (path 'data/t.csv', mode '{mode}')");
        query("t.csv", "1,2\n\nx,3\n4\n", &format!("{view}; SELECT * FROM v"))
    };
    let first = "line 3 of data/t.csv";
    assert_eq!(read("PERMISSIVE").succeeds_saying(&["Read 2 malformed rows", first, "'x'"]), "a,b\n1,2\n,3\n4,\n");
    assert_eq!(read("DROPMALFORMED").succeeds_saying(&["Dropped 2 malformed rows", first]), "a,b\n1,2\n");
    read("FAILFAST").fails(1, &["MALFORMED_RECORD_IN_PARSING", first, "`a`"]);
}

/// The quoted lines look like records, so a part that started among them would count them. One field spans a part.
#[test]
fn each_record_of_a_large_file_is_read_once_though_parts_start_inside_quotes() {
    let (mut text, mut length) = ("id,note\r\n".to_owned(), 0);
    for id in 1..=3000 {
        let note = format!("7,{}\n", "x".repeat(97)).repeat(if id == 1500 { 90_000 } else { id % 40 });
        write!(text, "{id},\"{note}\"\"\"\r\n").unwrap();
        length += note.len() + 1;
    }
    let sql = "SELECT count(*) AS n, sum(id) AS ids, sum(octet_length(note)) AS length FROM t";
    assert_eq!(query("t.csv", text, sql).succeeds(), format!("n,ids,length\n3000,4501500,{length}\n"));
}

#[test]
fn a_value_that_contradicts_the_samples_is_an_error_with_its_line() {
    let mut text = format!("id,pad\n{}", format!("1,{}\n", "x".repeat(997)).repeat(18_000));
    text += "007,x\n";
    query("t.csv", text, "SELECT sum(id) FROM t").fails(1, &["line 18002 of data/t.csv", "'007'", "BIGINT"]);
}

#[test]
fn a_line_that_spans_whole_parts_is_read_once() {
    let content = format!("{{\"s\":\"a\"}}\n{{\"s\":\"{}\"}}\n{{\"s\":\"bc\"}}\n", "x".repeat(13 << 20));
    let sizes = query("t.json", content, "SELECT length(s) AS n FROM t ORDER BY n");
    assert_eq!(sizes.succeeds(), format!("n\n1\n2\n{}\n", 13 << 20));
}
