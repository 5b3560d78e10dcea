//! What a user is told when something is wrong, and the exit code.

use planforge::{available_backends, backend_names};

use crate::folder::Folder;

#[test]
fn a_misspelt_name_is_underlined_with_the_nearest() {
    let folder = Folder::with_tables();
    folder.write("report.sql", "SELECT 1;\nSELECT 'é', amont\nFROM sales");
    let shown = "2 | SELECT 'é', amont\n  |             ^^^^^\n";
    for command in ["run", "optimize"] {
        let call = folder.call(&[command, "report.sql", "--data", "data", "--format", "json"]);
        call.fails(1, &["UNRESOLVED_COLUMN", "report.sql:2:13", shown, "`amount`"]);
    }
    folder.query("native", "SELECT * FROM shop").fails(1, &["TABLE_OR_VIEW_NOT_FOUND", "^^^^", "`shops`"]);
}

#[test]
fn nothing_runs_of_a_script_with_a_syntax_error() {
    let folder = Folder::new();
    let script = "CREATE TABLE t USING parquet LOCATION 't' AS SELECT 1 AS a;\nSELECT (1 +";
    folder.call(&["run", "-e", script]).fails(1, &["PARSE_SYNTAX_ERROR", "2 | SELECT (1 +"]);
    assert!(!folder.path("t").exists());
}

#[test]
fn a_failure_at_run_time_shows_its_statement() {
    let folder = Folder::with_tables();
    for backend in available_backends() {
        let call = folder.query(backend, "SELECT 1;\nSELECT 1 / (shop - 1) FROM shops");
        call.fails(1, &["DIVIDE_BY_ZERO", "2 | SELECT 1 / (shop - 1) FROM shops"]);
    }
}

#[test]
fn a_wrong_call_exits_with_two() {
    let folder = Folder::new();
    for wrong in [["--format", "xml"], ["--backend", "duck"], ["--threads", "0"], ["--set", "a"], ["--table", "t"]] {
        folder.call(&["run", "-e", "SELECT 1", wrong[0], wrong[1]]).fails(2, &wrong);
    }
    folder.call(&["run", "script.sql", "-e", "SELECT 1"]).fails(2, &["cannot be used with"]);
    folder.call(&[]).fails(2, &["optimize", "run"]);
}

#[test]
fn an_unreadable_argument_is_named() {
    let folder = Folder::new();
    folder.write("wide.sql", b"\xff\xfeS\0");
    folder.call(&["run", "absent.sql"]).fails(1, &["PATH_NOT_FOUND", "absent.sql"]);
    folder.call(&["run", "wide.sql"]).fails(1, &["wide.sql", "UTF-8"]);
    for flag in ["--data", "--rules"] {
        folder.call(&["run", "-e", "SELECT 1", flag, "absent"]).fails(1, &["PATH_NOT_FOUND", "absent"]);
    }
    folder.call(&["optimize", "-e", "-- nothing"]).fails(1, &["no query"]);
}

#[test]
fn a_backend_that_cannot_run_is_refused() {
    for backend in backend_names().filter(|name| !available_backends().any(|built| built == *name)) {
        let advice = if backend == "spark" { "--remote" } else { "cargo install --locked --path crates/cli" };
        Folder::new().call(&["run", "-e", "SELECT 1", "--backend", backend]).fails(1, &[backend, advice]);
    }
}

#[test]
fn a_setting_is_honoured_harmless_or_refused() {
    let folder = Folder::new();
    let with = |setting| folder.call(&["run", "--format", "json", "-e", "SELECT 1 / 0 AS a", "--set", setting]);
    assert_eq!(with("spark.sql.ansi.enabled=FALSE").succeeds(), "{\"a\":null}\n");
    for harmless in
        ["spark.sql.shuffle.partitions=8", "spark.sql.caseSensitive=false", "spark.sql.session.timeZone=UTC"]
    {
        with(harmless).fails(1, &["DIVIDE_BY_ZERO"]);
    }
    for refused in ["spark.sql.caseSensitive=true", "spark.sql.storeAssignmentPolicy=LEGACY"] {
        with(refused).fails(1, &["NOT_IMPLEMENTED", refused]);
    }
    with("spark.sql.ansi.enable=false").fails(1, &["did you mean `spark.sql.ansi.enabled`"]);
    with("spark.sql.autoBroadcastJoinThreshold=big").fails(1, &["INVALID_CONF_VALUE", "`big`"]);
}
