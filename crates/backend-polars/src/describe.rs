//! Polars' text of an optimized plan, with tables for paths and with numbers for its random ids.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use planforge_ir::{Query, Result};
use regex::{Captures, Regex};

use crate::execution::{STACK_BYTES, guarded};
use crate::lowering::Lowered;

static RANDOM_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("the pattern is valid"));

pub fn describe(lowered: Lowered, query: &Query) -> Result<String> {
    let plan = stacker::grow(STACK_BYTES, || guarded(&query.plan, &lowered.failure, || lowered.rows.explain(true)))?;
    let mut text = String::new();
    for line in plan.lines().filter(|line| !line.trim_start().starts_with("ESTIMATED ROWS")) {
        text += with_table_for_paths(line, &lowered.tables).as_deref().unwrap_or(line).trim_end();
        text.push('\n');
    }
    let mut numbers = BTreeMap::new();
    let number = |id: &Captures| {
        let next = numbers.len() + 1;
        numbers.entry(id[0].to_owned()).or_insert(next).to_string()
    };
    Ok(RANDOM_ID.replace_all(&text, number).into_owned())
}

fn with_table_for_paths(line: &str, tables: &BTreeMap<String, String>) -> Option<String> {
    let (before, paths) = line.split_once("Parquet SCAN [")?;
    // Of two paths that both start the list, the longer is the first file, and it sorts last.
    let (_, table) = tables.iter().rfind(|(first, _)| paths.starts_with(*first))?;
    Some(format!("{before}Parquet SCAN {table}"))
}
