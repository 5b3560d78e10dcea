//! A table of rows that are held in memory, or on disk beyond the memory limit.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use planforge_backend::BatchStream;
use planforge_ir::{
    ColumnStatistics, DataType, Field, Output, Partition, PartitionSet, Result, Scan, Split, Table, TableRef,
};
use planforge_memory::{Account, Batch, Pile, Pool};

/// Batches are read in runs of about so many rows, so that a small table is not spread over all threads.
const SPLIT_ROWS: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct MemoryTable {
    name: String,
    fields: Vec<Field>,
    batches: Pile,
    /// For each field.
    nulls: Vec<u64>,
    partitions: [Partition; 1],
}

/// The column of a query's result, as that of a table.
pub(crate) fn field_of(Output { name, column }: &Output) -> Field {
    Field { name: name.clone(), data_type: column.data_type.clone(), nullable: true }
}

/// Runs a query to its end, and then gives its rows.
pub(crate) fn hold(what: &str, memory: &Arc<Pool>, batches: BatchStream) -> Result<BatchStream> {
    let held = Pile::new(&Account::new(memory, what.to_owned(), drop));
    for batch in batches {
        let (_, columns, rows) = batch?.into_parts();
        held.push(Batch { columns, rows })?;
    }
    let count = held.len();
    let batch = move |place| Ok(RecordBatch::try_from_iter(held.get(place)?.columns.into_iter().map(|own| ("", own)))?);
    Ok(Box::new((0..count).map(batch)))
}

impl MemoryTable {
    /// Holds a query's rows. If `is_numbered`, one more column gives each row's place.
    pub fn collect(
        name: &str,
        outputs: &[Output],
        is_numbered: bool,
        memory: &Arc<Pool>,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<TableRef> {
        let mut fields: Vec<_> = outputs.iter().map(field_of).collect();
        fields.extend(is_numbered.then(|| Field { name: "place".into(), data_type: DataType::Int64, nullable: false }));
        let held = Pile::new(&Account::new(memory, format!("The cache of `{name}`"), drop));
        let (mut nulls, mut count) = (vec![0; fields.len()], 0);
        for batch in batches {
            let batch = batch?;
            let places = count..count + batch.num_rows() as i64;
            count = places.end;
            let number = is_numbered.then(|| Arc::new(Int64Array::from_iter_values(places)) as ArrayRef);
            let columns = Vec::from_iter(batch.columns().iter().cloned().chain(number));
            nulls.iter_mut().zip(&columns).for_each(|(nulls, column)| *nulls += column.logical_null_count() as u64);
            held.push(Batch { columns, rows: batch.num_rows() })?;
        }
        let partitions = [Partition { values: Vec::new() }];
        Ok(TableRef::new(Arc::new(MemoryTable { name: name.to_owned(), fields, batches: held, nulls, partitions })))
    }

    fn row_count(&self, partitions: &PartitionSet) -> usize {
        partitions.len() * self.batches.rows()
    }
}

impl Table for MemoryTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn partition_field_count(&self) -> usize {
        0
    }

    fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    fn guess_rows(&self, partitions: &PartitionSet) -> f64 {
        self.row_count(partitions) as f64
    }

    fn rows(&self, partitions: &PartitionSet) -> Result<u64> {
        Ok(self.row_count(partitions) as u64)
    }

    fn column_statistics(&self, partitions: &PartitionSet, field: usize) -> Result<ColumnStatistics> {
        Ok(ColumnStatistics { nulls: Some(partitions.len() as u64 * self.nulls[field]), ..ColumnStatistics::default() })
    }

    fn splits(self: Arc<Self>, scan: &Scan) -> Result<Option<Vec<Arc<dyn Split>>>> {
        let fields: Vec<usize> = scan.columns.iter().map(|column| column.field).collect();
        let batches = if scan.partitions.is_empty() { 0 } else { self.batches.len() };
        let length = (SPLIT_ROWS * batches / self.batches.rows().max(1)).max(1);
        let run = |start: usize| Run {
            table: self.clone(),
            places: start..batches.min(start + length),
            fields: fields.clone(),
        };
        Ok(Some((0..batches).step_by(length).map(|start| Arc::new(run(start)) as Arc<dyn Split>).collect()))
    }
}

/// Some fields of some batches.
#[derive(Clone)]
struct Run {
    table: Arc<MemoryTable>,
    places: Range<usize>,
    fields: Vec<usize>,
}

impl Split for Run {
    fn read(&self) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let Run { table, places, fields } = self.clone();
        Ok(Box::new(places.map(move |place| {
            let named = table.fields.iter().zip(table.batches.get(place)?.columns);
            Ok(RecordBatch::try_from_iter(named.map(|(field, column)| (&field.name, column)))?.project(&fields)?)
        })))
    }
}
