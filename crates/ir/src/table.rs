//! What plans and the optimizer know of a stored table, and how a backend gets rows that it cannot read itself.

use std::any::Any;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};

use crate::{DataType, Result, Scan, Value};

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub data_type: DataType,
    /// False only if no row of any file can hold NULL.
    pub nullable: bool,
}

/// The rows of a table that share their values of the partition columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// A value for each partition column.
    pub values: Vec<Value>,
}

/// Some partitions of a table, as ascending indices into [`Table::partitions`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartitionSet(Arc<[usize]>);

impl Deref for PartitionSet {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl FromIterator<usize> for PartitionSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> PartitionSet {
        PartitionSet(indices.into_iter().collect())
    }
}

/// What the files' metadata says of a column in some partitions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnStatistics {
    /// A lower and an upper bound of all values other than NULL and NaN, if every file gives them.
    pub bounds: Option<(Value, Value)>,
    /// The exact number of NULLs, if every file gives it.
    pub nulls: Option<u64>,
    /// An estimate of the number of distinct values.
    pub distinct: Option<f64>,
    /// An estimate of a string's or binary value's mean length in bytes.
    pub mean_length: Option<f64>,
    /// Whether equal values seem to lie close together, as those of a sorted key do.
    pub is_clustered: bool,
}

/// What `ANALYZE TABLE` counted. It serves estimates, and proves nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// The rows of the whole table.
    pub rows: u64,
    /// One for each field, if it was analyzed.
    pub columns: Vec<Option<ColumnSummary>>,
}

/// How a column's values are distributed over a whole table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnSummary {
    /// The rows that hold NULL.
    pub nulls: u64,
    /// The number of other values.
    pub distinct: u64,
    /// The most frequent of those, each with its rows.
    pub frequent: Vec<(Value, u64)>,
    /// Ascending values from the least to the greatest, each with the rows that hold it or a smaller one.
    pub histogram: Vec<(Value, u64)>,
}

/// A column's values on some rows, which are the same for each column of those partitions.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The values, in the working layout.
    pub values: ArrayRef,
    /// Whether those are all the rows.
    pub is_whole: bool,
}

/// A part of a scan that one thread reads.
pub trait Split: Send + Sync {
    /// Its rows in order, with the scan's columns in the working layout. No condition has been applied.
    fn read(&self) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>;
}

/// A stored table. Only `rows`, `column_statistics` and `sample` open files, and only those of the partitions named.
pub trait Table: Any + Debug + Send + Sync {
    /// What the user calls it.
    fn name(&self) -> &str;

    /// Its columns. The partition columns are the last.
    fn fields(&self) -> &[Field];

    /// How many of the fields are partition columns.
    fn partition_field_count(&self) -> usize;

    /// Its partitions. A table without partition columns has exactly one.
    fn partitions(&self) -> &[Partition];

    /// A guess at the number of rows, from what is known without opening another file.
    fn guess_rows(&self, partitions: &PartitionSet) -> f64;

    /// The number of rows.
    fn rows(&self, partitions: &PartitionSet) -> Result<u64>;

    /// What is known of the field with this index.
    fn column_statistics(&self, partitions: &PartitionSet, field: usize) -> Result<ColumnStatistics>;

    /// Some values of a field, if they are cheap to read and can stand for all.
    fn sample(&self, _partitions: &PartitionSet, _field: usize) -> Option<Sample> {
        None
    }

    /// What `ANALYZE TABLE` found, unless the files have changed since.
    fn summary(&self) -> Option<&Summary> {
        None
    }

    /// The parts of a scan of it, in order, unless they are flat columns of local Parquet files, which each backend
    /// reads in its own way. Rows that the scan's conditions rule out may be missing.
    fn splits(self: Arc<Self>, _scan: &Scan) -> Result<Option<Vec<Arc<dyn Split>>>> {
        Ok(None)
    }

    /// The indices of the fields, in the order that `SELECT *` lists them.
    fn shown_order(&self) -> Vec<usize> {
        (0..self.fields().len()).collect()
    }

    /// The time spent so far listing files and reading footers and samples.
    fn metadata_time(&self) -> Duration {
        Duration::ZERO
    }

    /// What the user should know of the rows that were read since it was last asked, such as how many were malformed.
    fn take_notices(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A shared table, equal only to its own clones.
#[derive(Clone, Debug)]
pub struct TableRef(Arc<dyn Table>);

impl TableRef {
    /// Wraps a table.
    pub fn new(table: Arc<dyn Table>) -> TableRef {
        TableRef(table)
    }

    /// The table as its own type, for a backend that reads it.
    pub fn downcast<T: Table>(&self) -> Option<Arc<T>> {
        (self.0.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// See [`Table::splits`].
    pub fn splits(&self, scan: &Scan) -> Result<Option<Vec<Arc<dyn Split>>>> {
        self.0.clone().splits(scan)
    }

    /// Every partition.
    pub fn all_partitions(&self) -> PartitionSet {
        (0..self.partitions().len()).collect()
    }

    /// The place of a field among the partition columns, if it is one.
    pub fn partition_position(&self, field: usize) -> Option<usize> {
        field.checked_sub(self.fields().len() - self.partition_field_count())
    }
}

impl Deref for TableRef {
    type Target = dyn Table;

    fn deref(&self) -> &dyn Table {
        &*self.0
    }
}

impl PartialEq for TableRef {
    fn eq(&self, other: &TableRef) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for TableRef {}

/// By name and not by address, so that the same query hashes the same in every run.
impl Hash for TableRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
