//! Writes the eight tables, one Parquet file each. The bytes depend on the scale alone, not on the number of threads.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, ensure};
use arrow::array::RecordBatchReader;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow, SupplierArrow,
};

use crate::dataset::{self, ROW_GROUP_ROWS};

/// Below this there are too few suppliers to give each part its four.
const SMALLEST_SCALE: f64 = 0.001;

/// Returns the folder under `cache` that holds the tables at `scale`, fit for `--data`. It is generated on first use.
pub fn generate(cache: &Path, scale: f64) -> Result<PathBuf> {
    ensure!(scale.is_finite() && scale >= SMALLEST_SCALE, "the scale must be at least {SMALLEST_SCALE}, not {scale}");
    let folder = cache.join(format!("tpch-sf{scale}"));
    dataset::keep(&folder, |staged| {
        macro_rules! table {
            ($name:literal, $rows:expr, $generator:ident, $reader:ident) => {
                write_table(&staged.join(concat!($name, ".parquet")), $rows, |part, parts| {
                    $reader::new($generator::new(scale, part, parts))
                })
            };
        }
        table!("region", 5.0, RegionGenerator, RegionArrow)?;
        table!("nation", 25.0, NationGenerator, NationArrow)?;
        table!("supplier", 1e4 * scale, SupplierGenerator, SupplierArrow)?;
        table!("customer", 1.5e5 * scale, CustomerGenerator, CustomerArrow)?;
        table!("part", 2e5 * scale, PartGenerator, PartArrow)?;
        table!("partsupp", 8e5 * scale, PartSuppGenerator, PartSuppArrow)?;
        table!("orders", 1.5e6 * scale, OrderGenerator, OrderArrow)?;
        table!("lineitem", 6e6 * scale, LineItemGenerator, LineItemArrow)
    })?;
    Ok(folder)
}

/// Each of the generator's parts, counted from 1, becomes a row group. A wave of them is encoded at a time, so memory
/// does not grow with the scale.
fn write_table<R: RecordBatchReader>(path: &Path, rows: f64, generator: impl Fn(i32, i32) -> R + Sync) -> Result<()> {
    let parts = (rows / ROW_GROUP_ROWS as f64).ceil() as i32;
    let (mut file, factory) = dataset::parquet_writer(path, generator(1, parts).schema())?.into_serialized_writer()?;
    let encode_part = |part: i32| encode(generator(part, parts), factory.create_column_writers(part as usize - 1)?);
    for wave in Vec::from_iter(1..=parts).chunks(thread::available_parallelism()?.get()) {
        thread::scope(|scope| -> Result<()> {
            let workers: Vec<_> = wave.iter().map(|part| scope.spawn(|| encode_part(*part))).collect();
            for worker in workers {
                let mut row_group = file.next_row_group()?;
                for chunk in worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))? {
                    chunk.append_to_row_group(&mut row_group)?;
                }
                row_group.close()?;
            }
            Ok(())
        })?;
    }
    Ok(file.into_inner()?.sync_all()?)
}

fn encode(batches: impl RecordBatchReader, mut writers: Vec<ArrowColumnWriter>) -> Result<Vec<ArrowColumnChunk>> {
    for batch in batches {
        let batch = batch?;
        for ((field, column), writer) in batch.schema().fields().iter().zip(batch.columns()).zip(&mut writers) {
            for leaf in compute_leaves(field, column)? {
                writer.write(&leaf)?;
            }
        }
    }
    writers.into_iter().map(|writer| Ok(writer.close()?)).collect()
}
