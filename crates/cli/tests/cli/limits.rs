//! Huge inputs end in an answer, or in a refusal that names the limit.

use std::process::Command;

use crate::folder::{Call, Folder};

/// With 4 GiB for the process's data.
fn run(sql: &str) -> Call {
    let folder = Folder::new();
    folder.write("huge.sql", sql);
    let script = r#"ulimit -d 4194304 && exec "$0" run --format csv huge.sql"#;
    let mut shell = Command::new("sh");
    Call(shell.args(["-c", script, env!("CARGO_BIN_EXE_planforge")]).current_dir(folder.path("")).output().unwrap())
}

fn joined(count: usize, between: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(between)
}

#[test]
fn deep_nesting_is_refused() {
    run(&format!("SELECT {}1{}", "(".repeat(200_000), ")".repeat(200_000))).fails(1, &["the limit is 2000 levels"]);
    run(&format!("{}SELECT 1{}", "SELECT * FROM (".repeat(20_000), ")".repeat(20_000))).fails(1, &["2000 levels"]);
    run(&format!("SELECT {}1{}", "array(".repeat(200), ")".repeat(200))).fails(1, &["100 levels"]);
    run(&format!("SELECT CAST(NULL AS {}INT{})", "ARRAY<".repeat(200), " >".repeat(200))).fails(1, &["100 levels"]);
}

#[test]
fn a_long_chain_of_operators_is_answered_or_refused() {
    let chain = |link: &str, links: usize| run(&format!("SELECT id{} AS n FROM range(2, 3)", link.repeat(links)));
    assert_eq!(chain(" + id", 5_000).succeeds(), "n\n10002\n");
    chain(" + id", 500_000).fails(1, &["over 20000 operators"]);
    chain("::int", 100_000).fails(1, &["over 20000 operators"]);
}

#[test]
fn a_plan_that_multiplies_is_refused() {
    let (columns, keys) = (joined(40, ", ", |n| format!("id AS c{n}")), joined(40, ", ", |n| format!("c{n}")));
    run(&format!("SELECT count(*) FROM (SELECT {columns} FROM range(3)) GROUP BY CUBE({keys})"))
        .fails(1, &["65536 grouping sets"]);
    run(&format!("SELECT {}id{} FROM range(3)", "nullif(".repeat(40), ", 1)".repeat(40))).fails(1, &["100000 terms"]);
    let doubling = joined(40, ", ", |n| format!("t{} AS (SELECT * FROM t{n} UNION ALL SELECT * FROM t{n})", n + 1));
    run(&format!("WITH t0 AS (SELECT 1), {doubling} SELECT count(*) FROM t40")).fails(1, &["over 500000 operators"]);
}

#[test]
fn wide_statements_are_answered() {
    let columns = joined(2_000, ", ", |n| format!("sum(id + {n}) AS c{n}"));
    assert!(run(&format!("SELECT {columns} FROM range(3)")).succeeds().ends_with(",5997,6000\n"));
    let branches = joined(2_000, " UNION ALL ", |n| format!("SELECT {n} AS x"));
    assert_eq!(run(&format!("SELECT sum(x) AS n FROM ({branches})")).succeeds(), "n\n1999000\n");
    let values = joined(10_000, ", ", |n| (3 * n).to_string());
    assert_eq!(run(&format!("SELECT count(*) AS n FROM range(3000) WHERE id IN ({values})")).succeeds(), "n\n1000\n");
}

#[test]
fn many_windows_and_a_long_chain_of_steps_are_answered() {
    let columns = joined(2_000, ", ", |n| format!("sum(id + {}) OVER (ORDER BY id) AS c{n}", n % 1_000));
    assert!(run(&format!("SELECT {columns} FROM range(2) ORDER BY id")).succeeds().ends_with(",1997,1999\n"));
    // The row that began as 2 is dropped at step 100, and the one that began as 1 at step 149.
    let dropped = |n| match n {
        100 => 102,
        149 => 150,
        _ => 0,
    };
    let step = |n| format!("t{} AS (SELECT id + 1 AS id FROM t{n} WHERE id <> {})", n + 1, dropped(n));
    let steps = joined(150, ", ", step);
    let sql = format!("WITH t0 AS (SELECT id FROM range(1, 4)), {steps} SELECT id FROM t150");
    assert_eq!(run(&sql).succeeds(), "id\n153\n");
}

#[test]
fn a_long_chain_is_moved_to_the_time_zone_at_every_link() {
    let chain = " + hour(timestamp_seconds(id))".repeat(2_000);
    let sql = format!("SET TIME ZONE 'Asia/Tokyo'; SELECT 0{chain} AS n FROM range(1)");
    assert_eq!(run(&sql).succeeds(), "n\n18000\n");
}

#[test]
fn a_huge_string_is_refused() {
    let (many, long) = ("repeat('a', 100000)", "repeat('b', 1000000)");
    for text in [format!("replace({many}, 'a', {long})"), format!("array_join(split({many}, ''), {long})")] {
        let sql = format!("SET spark.sql.ansi.enabled = false; SELECT length({text})");
        Folder::new().call(&["run", "-e", &sql]).fails(1, &["would be longer than 2147483647 bytes"]);
    }
}

#[test]
fn a_text_without_end_is_refused() {
    let folder = Folder::new();
    folder.call(&["run", "/dev/zero"]).fails(1, &["limit of 32 MB"]);
    folder.call(&["rules", "list", "--rules", "/dev/zero"]).fails(1, &["limit of 32 MB"]);
}

#[test]
fn a_huge_array_is_refused() {
    for array in ["array_repeat(1, 2000000000)", "sequence(1, 2000000000)", "array_insert(array(1), 2000000000, 1)"] {
        run(&format!("SELECT {array}[0]")).fails(1, &["COLLECTION_SIZE_LIMIT_EXCEEDED"]);
    }
}
