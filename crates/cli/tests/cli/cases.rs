//! Runs each sqllogictest file under `tests/cases`, optimized and not, in a scratch copy of its folder.
//!
//! `skipif unoptimized` spares a query that only a good plan can finish. `PLANFORGE_CASES=text` picks the files
//! whose path contains the text.

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use planforge::Session;
use sqllogictest::{Condition, DefaultColumnType, ExpectedError, QueryExpect, Record, SortMode, StatementExpect};

use crate::cells;
use crate::pyspark::output;

/// Set in the process that runs the files, to the remote's address or to nothing.
const ALONE: &str = "PLANFORGE_CASES_ALONE";

#[test]
fn native() {
    run_all("native", || None, &[""]);
}

#[cfg(feature = "datafusion")]
#[test]
fn datafusion() {
    run_all("datafusion", || None, &[""]);
}

#[cfg(feature = "polars")]
#[test]
fn polars() {
    run_all("polars", || None, &[""]);
}

/// Runs the files in these folders. A remote is slow, and gets only the optimized plans.
///
/// Cases name files relative to the working folder, of which a process has one, and the programs that other tests start
/// inherit it. So the calling test is started again alone, in a process of its own, which does not call `remote`.
pub fn run_all(backend: &str, remote: fn() -> Option<&'static str>, folders: &[&str]) {
    if let Ok(url) = env::var(ALONE) {
        return run_here(backend, Some(url.as_str()).filter(|url| !url.is_empty()), folders);
    }
    let mut alone = Command::new(env::current_exe().unwrap());
    alone.args(["--exact", thread::current().name().unwrap()]).env(ALONE, remote().unwrap_or_default());
    let printed = output(&mut alone);
    assert!(printed.contains(" 1 passed;"), "the cases did not run:\n{printed}");
}

#[expect(clippy::disallowed_methods, reason = "no other test runs in this process")]
fn run_here(backend: &str, remote: Option<&str>, folders: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let is_wanted = |path: &str| match env::var("PLANFORGE_CASES") {
        Ok(text) => path.contains(&text),
        Err(_) => folders.iter().any(|folder| path.starts_with(folder)),
    };
    let mut files = files_under(&root);
    files.retain(|file| is_case_file(file) && is_wanted(&file.strip_prefix(&root).unwrap().to_string_lossy()));
    assert!(!files.is_empty(), "there is no case file to run");
    let mut faults = Vec::new();
    for file in &files {
        for mode in ["optimized"].into_iter().chain(remote.is_none().then_some("unoptimized")) {
            let scratch = copy_of_data(file.parent().unwrap());
            env::set_current_dir(&scratch).unwrap();
            let found = catch_unwind(|| run_file(file, (backend, remote), mode));
            env::set_current_dir(env!("CARGO_MANIFEST_DIR")).unwrap();
            let name = file.strip_prefix(&root).unwrap().display();
            let found = found.unwrap_or_else(|_| vec![(0, "it panicked".to_owned())]);
            faults.extend(found.into_iter().map(|(line, fault)| format!("{name}:{line} ({mode}): {fault}")));
        }
    }
    assert!(faults.is_empty(), "{} cases failed:\n{}", faults.len(), faults.join("\n"));
}

fn is_case_file(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "slt")
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn copy_of_data(folder: &Path) -> tempfile::TempDir {
    let scratch = tempfile::tempdir().unwrap();
    for file in files_under(folder).into_iter().filter(|file| !is_case_file(file)) {
        let copy = scratch.path().join(file.strip_prefix(folder).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    scratch
}

/// The line of each record that fails, and why.
fn run_file(file: &Path, (backend, remote): (&str, Option<&str>), mode: &str) -> Vec<(u32, String)> {
    let mut session = Session::new().unwrap();
    session.set_backend(backend).unwrap();
    remote.iter().for_each(|url| session.set_remote(url).unwrap());
    session.set_optimizing(mode == "optimized");
    let applies = |condition: &Condition| match condition {
        Condition::OnlyIf { label } => label == backend || label == mode,
        Condition::SkipIf { label } => label != backend && label != mode,
    };
    let mut faults = Vec::new();
    for record in sqllogictest::parse_file::<DefaultColumnType>(file).unwrap() {
        let (place, conditions, sql, expected) = match record {
            Record::Query { loc, conditions, sql, expected, .. } => (loc, conditions, sql, Some(expected)),
            Record::Statement { loc, conditions, sql, expected, .. } => match expected {
                StatementExpect::Ok => (loc, conditions, sql, None),
                StatementExpect::Error(error) => (loc, conditions, sql, Some(QueryExpect::Error(error))),
                StatementExpect::Count(_) => panic!("{loc}: statements give no count"),
            },
            Record::Comment(_) | Record::Newline | Record::Condition(_) => continue,
            other => panic!("case files have no such record: {other}"),
        };
        if conditions.iter().all(applies) {
            faults.extend(fault(expected, session.sql(&sql).and_then(cells::lines)).map(|fault| (place.line(), fault)));
        }
    }
    faults
}

fn fault(expected: Option<QueryExpect<DefaultColumnType>>, actual: planforge::Result<Vec<String>>) -> Option<String> {
    match (expected, actual) {
        (Some(QueryExpect::Error(expected)), Ok(rows)) => Some(format!("expected {expected}, got {rows:?}")),
        (Some(QueryExpect::Error(expected)), Err(error)) => {
            // Our own gap or bug must not pass for the error that Spark gives.
            let is_ours = matches!(error.class(), "NOT_IMPLEMENTED" | "INTERNAL_ERROR");
            let matches = match &expected {
                ExpectedError::Empty => !is_ours,
                _ => expected.is_match(&if is_ours { error.class().to_owned() } else { error.to_string() }, None),
            };
            (!matches).then(|| format!("expected {expected}, got {error}"))
        }
        (_, Err(error)) => Some(error.to_string()),
        (None, Ok(_)) => None,
        (Some(QueryExpect::Results { types, sort_mode, results, .. }), Ok(rows)) => {
            let is_real = |column| types.get(column) == Some(&DefaultColumnType::FloatingPoint);
            let same = cells::same_rows(&results, &rows, &is_real, sort_mode != Some(SortMode::RowSort));
            (!same).then(|| format!("WRONG ANSWER\n  expected {results:?}\n  got      {rows:?}"))
        }
    }
}
