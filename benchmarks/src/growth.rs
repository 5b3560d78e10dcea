//! Statements and tables that are large in one respect, each at two sizes that differ tenfold.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, Int64Array, RecordBatch};

use crate::{Case, Query, Workload, dataset};

/// At scale 1. The partitions are ten times as many.
const SMALLER: f64 = 1_000.0;
const WIDE_ROWS: i64 = 100;

/// The queries on tables that are kept under `cache`.
pub fn workload(cache: &Path, scale: f64) -> Result<Workload> {
    let (name, smaller) = (format!("growth-sf{scale}"), (SMALLER * scale).ceil() as usize);
    let (data, sizes) = (cache.join(&name), [smaller, 10 * smaller]);
    dataset::keep(&data, |staged| {
        write(&staged.join("narrow.parquet"), 1, 100_000)?;
        for size in sizes {
            write(&staged.join(format!("wide{size}.parquet")), size, WIDE_ROWS)?;
            for key in 0..10 * size {
                let folder = staged.join(format!("parted{size}/k={key}"));
                fs::create_dir_all(&folder)?;
                write(&folder.join("part.parquet"), 1, 3)?;
            }
        }
        Ok(())
    })?;
    let mut cases = Vec::from_iter(sizes.into_iter().flat_map(|size| queries(size).into_iter().enumerate()));
    cases.sort_by_key(|(kind, _)| *kind);
    let case = |(_, (name, sql)): (usize, (String, String))| Case::new(Query::sorted_by_first(&name, &sql, 0));
    let title = "Ten times the columns, branches, values and partitions".to_owned();
    Ok(Workload {
        name,
        title,
        data,
        has_one_peer: true,
        cases: cases.into_iter().map(case).collect(),
        ..Workload::default()
    })
}

fn queries(size: usize) -> [(String, String); 6] {
    let joined = |between, item: &dyn Fn(usize) -> String| Vec::from_iter((0..size).map(item)).join(between);
    let (computed, sums) =
        (joined(", ", &|n| format!("c{n} + 1 as d{n}")), joined(", ", &|n| format!("sum(c{n}) as d{n}")));
    let branches = joined(" union all ", &|n| format!("select {n} as x"));
    let values = joined(", ", &|n| (7 * n).to_string());
    [
        (format!("read-columns-{size}"), format!("select * from wide{size}")),
        (format!("computed-columns-{size}"), format!("select {computed} from wide{size} where c0 < 50")),
        (format!("summed-columns-{size}"), format!("select {sums} from wide{size} group by c0 % 3")),
        (format!("branches-{size}"), format!("select sum(x) from ({branches}) t")),
        (format!("values-{size}"), format!("select count(*) from narrow where c0 in ({values})")),
        (format!("partitions-{}", 10 * size), format!("select count(*), sum(c0 + k) from parted{size}")),
    ]
}

fn write(path: &Path, columns: usize, rows: i64) -> Result<()> {
    let column = |n: usize| Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row + n as i64))) as ArrayRef;
    let batch = RecordBatch::try_from_iter((0..columns).map(|n| (format!("c{n}"), column(n))))?;
    let mut writer = dataset::parquet_writer(path, batch.schema())?;
    writer.write(&batch)?;
    Ok(writer.close().map(drop)?)
}
