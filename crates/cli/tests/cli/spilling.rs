//! Queries under a memory limit: their answers, their strategies, and the files that they leave.

use std::io::Read;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use crate::folder::{Call, Folder};

const ROWS: &str =
    "CREATE TEMP VIEW t AS SELECT id, id % 1000 AS k, concat('a text that is long ', id) AS s FROM range(100000);";

fn run(folder: &Folder, sql: &str, more: &[&str]) -> Call {
    let script = format!("{ROWS} {sql}");
    folder.call(&[&["run", "--format", "csv", "--spill-dir", "spill", "-e", &script], more].concat())
}

fn with_spill_folder() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("spill")).unwrap();
    folder
}

#[test]
fn each_operator_spills_and_gives_the_right_answer() {
    let folder = with_spill_folder();
    for (sql, answer) in [
        ("SELECT count(*), sum(n) FROM (SELECT s, count(*) AS n FROM t GROUP BY s)", "100000,100000"),
        ("SELECT count(DISTINCT s), count(*) FROM t", "100000,100000"),
        ("SELECT count(*), sum(a.id - b.id) FROM t a JOIN t b ON a.s = b.s", "100000,0"),
        (
            "SELECT count(a.s), count(b.s), count(*) FROM t a FULL JOIN t b ON a.id = b.id + 40000",
            "100000,100000,140000",
        ),
        (
            "SELECT sum(place), count(s) FROM (SELECT s, rank() OVER (PARTITION BY k ORDER BY s) AS place FROM t)",
            "5050000,100000",
        ),
        ("SELECT s, k FROM t ORDER BY k DESC, id LIMIT 1 OFFSET 99901", "a text that is long 1000,0"),
        (
            "WITH g AS (SELECT s, count(*) AS n FROM t GROUP BY s) SELECT count(*), sum(a.n + b.n) FROM g a JOIN g b USING (s)",
            "100000,200000",
        ),
    ] {
        let result = run(&folder, sql, &["--memory-limit", "512KB", "--analyze"]).succeeds_saying(&["spilled"]);
        assert_eq!(result.lines().last(), Some(answer), "{sql}");
    }
    assert_eq!(folder.list("spill"), [""; 0]);
}

#[test]
fn a_build_side_of_one_key_is_joined_a_block_at_a_time() {
    let sql =
        "SELECT /*+ BROADCAST(t) */ count(*), count(s) FROM range(4) a LEFT JOIN t ON a.id DIV 3 = t.id DIV 100000
        AND (a.id = 0 OR t.id = 99998 * a.id)";
    let result = run(&with_spill_folder(), sql, &["--memory-limit", "256KB"]).succeeds();
    assert_eq!(result.lines().last(), Some("100003,100001"));
}

#[test]
fn a_cache_spills_and_keeps_its_order() {
    let sql = "CACHE TABLE c AS SELECT id, s FROM t ORDER BY id DESC; SELECT id FROM c";
    let result = run(&with_spill_folder(), sql, &["--memory-limit", "256KB"]).succeeds();
    assert!(result.lines().skip(1).eq((0..100_000).rev().map(|id| id.to_string())));
}

#[test]
fn a_join_is_partitioned_at_run_time_if_its_build_side_is_a_surprise_or_does_not_fit() {
    let folder = with_spill_folder();
    let is_late = |sql: &str, answer: &str, more: &[&str]| {
        let call = run(&folder, sql, &[more, &["--analyze"]].concat());
        assert_eq!(call.succeeds_saying(&["Exchange broadcast"]).lines().last(), Some(answer));
        String::from_utf8_lossy(&call.0.stderr).contains("partitioned at run time")
    };
    let plain = "SELECT /*+ BROADCAST(b) */ count(*) FROM t a JOIN t b ON a.s = b.s";
    assert!(!is_late(plain, "100000", &[]) && is_late(plain, "100000", &["--memory-limit", "4MB"]));
    // An array of unknown length is taken to be short.
    let surprise = "SELECT count(*) FROM range(5000) a
        JOIN (SELECT explode(sequence(id * 2200, id * 2200 + 2199)) AS n FROM range(1000)) b ON a.id * 1000 = b.n";
    assert!(is_late(surprise, "2200", &[]));
}

#[test]
fn what_cannot_spill_names_its_operator_and_the_remedy() {
    let folder = with_spill_folder();
    let sql = "SELECT max(place) FROM (SELECT rank() OVER (ORDER BY id) AS place FROM range(2000000))";
    let parts = ["UNABLE_TO_ACQUIRE_MEMORY", "`Window rank()", "one partition", "--memory-limit"];
    run(&folder, sql, &["--memory-limit", "1MB"]).fails(1, &parts);
    assert_eq!(folder.list("spill"), [""; 0]);
    folder.call(&["run", "-e", "SELECT 1", "--spill-dir", "nowhere"]).fails(1, &["PATH_NOT_FOUND", "nowhere"]);
    folder.call(&["run", "-e", "SELECT 1", "--memory-limit", "512"]).fails(2, &["with a unit"]);
}

/// A limit on the size of files stands in for a full disk.
#[cfg(unix)]
#[test]
fn a_full_disk_names_its_operator_and_the_remedy() {
    let folder = with_spill_folder();
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_planforge"), "run", "-e"]);
    shell.arg(format!("{ROWS} SELECT s FROM t ORDER BY s")).args(["--memory-limit", "256KB", "--spill-dir"]);
    let call = Call(shell.arg(folder.path("spill")).output().unwrap());
    call.fails(1, &["SPILL_FAILED", "`Sort", "--spill-dir"]);
    assert_eq!(folder.list("spill"), [""; 0]);
}

/// Starts a sort that would not end for hours, and waits until it has a spill file open.
#[cfg(target_os = "linux")]
fn spilling(folder: &Folder) -> Child {
    let sql = "SELECT id FROM range(100000000000) ORDER BY id DESC";
    let mut child =
        folder.command(&["run", "--memory-limit", "1MB", "--spill-dir", "spill", "-e", sql]).spawn().unwrap();
    let (open_files, spill) = (format!("/proc/{}/fd", child.id()), folder.path("spill").canonicalize().unwrap());
    let is_spill = |file: std::fs::DirEntry| file.path().read_link().is_ok_and(|path| path.starts_with(&spill));
    while !std::fs::read_dir(&open_files).unwrap().flatten().any(is_spill) {
        assert_eq!(child.try_wait().unwrap(), None);
        sleep(Duration::from_millis(5));
    }
    child
}

#[cfg(target_os = "linux")]
#[test]
fn no_spill_file_outlives_ctrl_c_or_a_kill() {
    let folder = with_spill_folder();
    for signal in ["INT", "KILL"] {
        let mut child = spilling(&folder);
        assert!(
            Command::new("sh")
                .args(["-c", "kill -s $0 $1", signal, &child.id().to_string()])
                .status()
                .unwrap()
                .success()
        );
        assert!(!child.wait().unwrap().success());
        let mut result = String::new();
        child.stdout.unwrap().read_to_string(&mut result).unwrap();
        assert_eq!((result.as_str(), folder.list("spill")), ("", Vec::new()));
    }
}

#[cfg(all(feature = "datafusion", feature = "polars"))]
#[test]
fn datafusion_keeps_to_a_limit_and_polars_says_that_it_does_not() {
    let (folder, sql) = (with_spill_folder(), "SELECT count(*) AS n FROM t a JOIN t b ON a.s = b.s");
    let on = |backend| run(&folder, sql, &["--memory-limit", "1MB", "--backend", backend]);
    on("datafusion").fails(1, &["UNABLE_TO_ACQUIRE_MEMORY", "HashJoin", "native backend"]);
    assert_eq!(on("polars").succeeds_saying(&["does not keep to the memory limit"]), "n\n100000\n");
}
