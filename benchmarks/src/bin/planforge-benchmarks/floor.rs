//! Times what no engine can avoid without skipping rows: reading and decompressing the columns of a query.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::stopwatch::Usage;

pub const NAME: &str = "Floor";

/// Of some tables' columns, each once. A table is one Parquet file in `data`. Footers are read before the clock starts.
pub fn measure(data: &Path, columns: &BTreeSet<(String, String)>, threads: usize) -> Result<Usage> {
    let mut chunks = Vec::new();
    for table in BTreeSet::from_iter(columns.iter().map(|(table, _)| table)) {
        let path = data.join(format!("{table}.parquet"));
        let file = File::open(&path).with_context(|| format!("the table {table} is not one Parquet file"))?;
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        let all = footer.row_groups().iter().flat_map(|group| group.columns());
        let read = all.filter(|chunk| columns.contains(&(table.clone(), chunk.column_path().string())));
        chunks.extend(read.map(|chunk| (path.clone(), chunk.clone())));
    }
    let (next, start) = (AtomicUsize::new(0), Instant::now());
    let work = || -> Result<f64> {
        while let Some((path, chunk)) = chunks.get(next.fetch_add(1, Relaxed)) {
            let mut pages =
                SerializedPageReader::new(Arc::new(File::open(path)?), chunk, chunk.num_values() as usize, None)?;
            pages.try_for_each(|page| page.map(drop))?;
        }
        Ok(start.elapsed().as_secs_f64())
    };
    let cpu_seconds = thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        workers
            .into_iter()
            .map(|worker| worker.join().map_err(|_| anyhow!("a page cannot be read"))?)
            .sum::<Result<f64>>()
    })?;
    Ok(Usage { seconds: start.elapsed().as_secs_f64(), cpu_seconds, peak_bytes: None })
}
