//! The Parquet scan. It applies the plan's conditions exactly, and joins' filters where they pay.
//!
//! A unit of work is a row group, or several small ones in their order. Whatever is wrong with a file is reported as
//! FAILED_READ_FILE with its name.

mod column;
mod file;
mod hybrid;
mod pages;
mod plain;
mod row_group;
mod sieve;
mod snappy;
mod splits;

use std::sync::{Arc, OnceLock};

use parquet::errors::ParquetError;
use planforge_backend::Gauge;
use planforge_functions::layout::array_of;
use planforge_ir::{Column, ColumnSet, Error, Result, Scan, ScanColumn};
use planforge_storage::{ParquetFile, ParquetTable};

use crate::batch::BATCH_ROWS;
use crate::join::JoinFilter;
use crate::keys::KeyRange;
use crate::pipeline::{Emit, Flow, Source, not_ready};
use row_group::RowGroupReader;
use sieve::Sieve;

pub use splits::SplitScan;

/// The least work of a unit, in rows.
const UNIT_ROWS: usize = 4 * BATCH_ROWS;
/// What it costs to open a row group, in rows.
const OPENING_ROWS: usize = 64;

#[cold]
fn damaged(fault: &str) -> ParquetError {
    ParquetError::General(fault.to_owned())
}

/// The source of a table's rows.
pub struct TableScan {
    scan: Scan,
    table: Arc<ParquetTable>,
    /// The columns that are given or tested.
    columns: Vec<ScanColumn>,
    /// The positions of those that are given.
    outputs: Vec<usize>,
    sieves: Vec<Sieve>,
    units: OnceLock<Vec<Vec<RowGroup>>>,
    gauge: Option<Gauge>,
}

struct RowGroup {
    partition: usize,
    file: Arc<ParquetFile>,
    index: usize,
}

impl TableScan {
    /// A scan that gives the needed columns, which include those of the filters.
    pub fn new(
        scan: &Scan,
        needed: &ColumnSet,
        filters: &[(Column, Arc<JoinFilter>)],
        gauge: Option<Gauge>,
    ) -> Result<TableScan> {
        let table = (scan.table.downcast::<ParquetTable>())
            .ok_or_else(|| Error::not_implemented(format_args!("Reading the table {} natively", scan.table.name())))?;
        let is_tested =
            |column: &Column| scan.conditions.iter().any(|condition| condition.columns().contains(column.id));
        let is_read = |read: &&ScanColumn| needed.contains(read.column.id) || is_tested(&read.column);
        let columns: Vec<ScanColumn> = scan.columns.iter().filter(is_read).cloned().collect();
        let layout: Vec<Column> = columns.iter().map(|read| read.column.clone()).collect();
        let outputs = (0..layout.len()).filter(|&position| needed.contains(layout[position].id)).collect();
        let mut sieves = Sieve::for_conditions(&scan.conditions, &layout)?;
        for (column, filter) in filters {
            if let Some(position) = layout.iter().position(|read| read == column) {
                filter.subscribe(scan.table.guess_rows(&scan.partitions));
                sieves.push(Sieve::for_join(position, filter.clone()));
            }
        }
        Ok(TableScan { scan: scan.clone(), table, columns, outputs, sieves, units: OnceLock::new(), gauge })
    }

    /// The columns of its batches.
    pub fn layout(&self) -> Vec<Column> {
        self.outputs.iter().map(|&position| self.columns[position].column.clone()).collect()
    }

    /// Whether some join has no key in a range of a column's values.
    fn joins_exclude(&self, position: usize, range: KeyRange) -> bool {
        let mut keys = self.sieves.iter().filter(|sieve| sieve.columns == [position]).filter_map(Sieve::keys);
        keys.any(|keys| !keys.overlaps(range))
    }

    /// Whether some join lacks a partition's value, so that none of its files need be opened.
    fn joins_exclude_partition(&self, partition: usize) -> Result<bool> {
        for (sieve, keys) in self.sieves.iter().filter_map(|sieve| Some((sieve, sieve.keys()?))) {
            let ScanColumn { field, column } = &self.columns[sieve.columns[0]];
            if let Some(key) = self.scan.table.partition_position(*field) {
                let value = &self.scan.table.partitions()[partition].values[key];
                if keys.passing(&array_of([value], &column.data_type)?).is_empty() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

impl Source for TableScan {
    fn open(&self) -> Result<usize> {
        let (mut units, mut unit, mut work) = (Vec::new(), Vec::new(), 0usize);
        for &partition in self.scan.partitions.iter() {
            if self.joins_exclude_partition(partition)? {
                continue;
            }
            for file in self.table.files(partition) {
                let footer = file.footer()?;
                for index in file.row_groups_for(&self.scan)? {
                    unit.push(RowGroup { partition, file: file.clone(), index });
                    work = work.saturating_add(footer.row_group(index).num_rows() as usize + OPENING_ROWS);
                    if work >= UNIT_ROWS {
                        units.push(std::mem::take(&mut unit));
                        work = 0;
                    }
                }
            }
        }
        units.extend((!unit.is_empty()).then_some(unit));
        if let Some(gauge) = &self.gauge {
            let files = Vec::from_iter(units.iter().flatten().map(|row_group| &row_group.file));
            gauge.add_files(files.chunk_by(|a, b| Arc::ptr_eq(a, b)).count());
            gauge.add_row_groups(0);
        }
        Ok(self.units.get_or_init(|| units).len())
    }

    fn read(&self, unit: usize, emit: Emit) -> Flow {
        for row_group in &self.units.get().ok_or_else(|| not_ready("a scan"))?[unit] {
            let mut reader = RowGroupReader::open(self, row_group)?;
            let mut uncounted = self.gauge.as_ref();
            while let Some(batch) = reader.next_batch()? {
                uncounted.take().inspect(|gauge| gauge.add_row_groups(1));
                emit(batch)?;
            }
        }
        Ok(())
    }
}
