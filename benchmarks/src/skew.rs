//! Joins and aggregates whose keys are even, and the same where nine rows in ten have one key.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, Int64Array, RecordBatch};

use crate::{Case, Query, Workload, dataset};

/// At scale 1.
const EVENTS: f64 = 20e6;
const EVENTS_A_USER: u64 = 5;

/// `KEY` stands for a column of `events`.
const QUERIES: [(&str, &str); 4] = [
    ("join", "select count(*), max(amount - score) from events join users on KEY = id"),
    ("full-join", "select count(*), max(amount - score) from events full join users on KEY = id"),
    ("aggregate", "select count(*), max(total) from (select KEY, sum(amount) as total from events group by KEY)"),
    ("distinct", "select count(*), max(n) from (select KEY, count(distinct amount) as n from events group by KEY)"),
];

/// The queries on tables that are kept under `cache`.
pub fn workload(cache: &Path, scale: f64) -> Result<Workload> {
    let (name, events) = (format!("skew-sf{scale}"), (EVENTS * scale) as u64);
    let (data, users) = (cache.join(&name), events.div_ceil(EVENTS_A_USER));
    let noise = |row: u64| (row + 1).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
    let id = |user: u64| user.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 8;
    let even = |row: u64| id(noise(row) % users);
    let skewed = |row: u64| if noise(row) / users % 10 == 0 { even(row) } else { id(1) };
    dataset::keep(&data, |staged| {
        write(&staged.join("users.parquet"), users, &[("id", &id), ("score", &|row| noise(row) % 100)])?;
        let columns: [Column; 3] = [("even", &even), ("skewed", &skewed), ("amount", &|row| noise(row) / 7 % 1_000)];
        write(&staged.join("events.parquet"), events, &columns)
    })?;
    let pair = |(name, sql): (&str, &str)| {
        ["even", "skewed"]
            .map(|key| Case::new(Query::sorted_by_first(&format!("{name}-{key}"), &sql.replace("KEY", key), 0)))
    };
    let title = format!("{events} events of {users} users, evenly and with 90% on one");
    Ok(Workload {
        name,
        title,
        data,
        has_one_peer: true,
        cases: QUERIES.into_iter().flat_map(pair).collect(),
        ..Workload::default()
    })
}

type Column<'a> = (&'a str, &'a dyn Fn(u64) -> u64);

fn write(path: &Path, rows: u64, columns: &[Column]) -> Result<()> {
    let batch = |start: u64| {
        let rows = || start..rows.min(start + dataset::ROW_GROUP_ROWS as u64);
        let array = |value: &dyn Fn(u64) -> u64| Int64Array::from_iter_values(rows().map(|row| value(row) as i64));
        RecordBatch::try_from_iter(columns.iter().map(|(name, value)| (name, Arc::new(array(value)) as ArrayRef)))
    };
    let mut writer = dataset::parquet_writer(path, batch(0)?.schema())?;
    (0..rows).step_by(dataset::ROW_GROUP_ROWS).try_for_each(|start| anyhow::Ok(writer.write(&batch(start)?)?))?;
    Ok(writer.into_inner()?.sync_all()?)
}
