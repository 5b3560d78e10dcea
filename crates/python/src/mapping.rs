//! The table that `mapInPandas` or `mapInArrow` makes. A frame is one partition, so one iterator gets all its rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use planforge_binder::unresolved::{ForeignTable, Occasion};
use planforge_ir::{
    ColumnStatistics, DataType, Error, Field, Interrupt, Partition, PartitionSet, Result, Scan, Split, StructField,
    Table, TableRef,
};

use crate::Function;
use crate::call::{BATCH, Call, END, MORE};
use crate::workers::Worker;

/// Nothing is known of how many rows a function makes. Many is the safer guess for the side of a join.
const GUESSED_ROWS: f64 = 1e7;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;
type Start = dyn Fn(&Interrupt) -> Result<Batches> + Send + Sync;

/// The rows that a function is given.
#[derive(Clone)]
pub struct Input {
    /// Their columns.
    pub fields: Arc<[StructField]>,
    /// Starts the query for them, whose batches are in the working layout.
    pub start: Arc<Start>,
}

struct Mapping {
    name: String,
    call: Call,
    input: Input,
    fields: Vec<Field>,
    whole: [Partition; 1],
}

impl Function {
    /// The rows that it makes of an input.
    pub fn table(self, input: Input) -> Result<ForeignTable> {
        let DataType::Struct(columns) = self.returns.clone() else {
            return Err(Error::new("DATATYPE_MISMATCH.UNEXPECTED_RETURN_TYPE", "The schema must list columns."));
        };
        let function = Arc::new(self);
        Ok(ForeignTable(Arc::new(move |occasion: &Occasion| {
            let field =
                |own: &StructField| Field { name: own.name.clone(), data_type: own.data_type.clone(), nullable: true };
            Ok(TableRef::new(Arc::new(Mapping {
                name: format!("python({})", function.name),
                call: Call::new(&function, input.fields.clone(), function.returns.clone(), occasion)?,
                input: input.clone(),
                fields: columns.iter().map(field).collect(),
                whole: [Partition { values: Vec::new() }],
            })))
        })))
    }
}

impl fmt::Debug for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Table for Mapping {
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
        &self.whole
    }

    fn guess_rows(&self, partitions: &PartitionSet) -> f64 {
        partitions.len() as f64 * GUESSED_ROWS
    }

    fn rows(&self, partitions: &PartitionSet) -> Result<u64> {
        Ok(self.guess_rows(partitions) as u64)
    }

    fn column_statistics(&self, _: &PartitionSet, _: usize) -> Result<ColumnStatistics> {
        Ok(ColumnStatistics::default())
    }

    fn splits(self: Arc<Self>, scan: &Scan) -> Result<Option<Vec<Arc<dyn Split>>>> {
        let whole = Whole { table: self, fields: scan.columns.iter().map(|read| read.field).collect() };
        Ok(Some(scan.partitions.iter().map(|_| Arc::new(whole.clone()) as Arc<dyn Split>).collect()))
    }
}

#[derive(Clone)]
struct Whole {
    table: Arc<Mapping>,
    fields: Vec<usize>,
}

impl Split for Whole {
    fn read(&self) -> Result<Batches> {
        let Mapping { call, input, .. } = &*self.table;
        let input = (input.start)(&call.interrupt)?;
        Ok(Box::new(Reading { of: self.clone(), input, worker: Some(call.begin()?) }))
    }
}

/// If it is dropped before its end, its worker is too.
struct Reading {
    of: Whole,
    input: Batches,
    worker: Option<Worker>,
}

impl Reading {
    fn step(&mut self, mut worker: Worker) -> Result<Option<RecordBatch>> {
        let call = &self.of.table.call;
        let rows = loop {
            match worker.process.receive(&call.interrupt)? {
                (MORE, _) => {
                    match self.input.find(|own| !own.as_ref().is_ok_and(|own| own.num_rows() == 0)).transpose()? {
                        Some(batch) => worker.process.send(BATCH, &call.encode(batch.columns(), batch.num_rows())?)?,
                        None => worker.process.send(END, &[])?,
                    }
                }
                (BATCH, stream) => break call.decode(&stream)?,
                _ => {
                    call.function.workers.give_back(worker);
                    return Ok(None);
                }
            }
        };
        self.worker = Some(worker);
        let (rows, fields) = (rows.as_struct(), &self.of.fields);
        let schema = Schema::new(Vec::from_iter(fields.iter().map(|field| rows.fields()[*field].clone())));
        let columns = fields.iter().map(|field| rows.column(*field).clone()).collect();
        let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(Some(RecordBatch::try_new_with_options(schema.into(), columns, &count)?))
    }
}

impl Iterator for Reading {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        let worker = self.worker.take()?;
        self.step(worker).transpose()
    }
}
