//! One place in one query that calls a function. A worker unpickles the function once for each such place, so whatever
//! it sets up lasts for the query, and no longer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use planforge_binder::unresolved::Occasion;
use planforge_functions::{layout, type_json};
use planforge_ir::{DataType, Error, Interrupt, Result, StructField};
use serde_json::{Value, json};

use crate::Function;
use crate::workers::Worker;

/// The tags of frames, as the worker has them.
const CALL: u8 = b'C';
const DEFINITION: u8 = b'D';
pub const BATCH: u8 = b'B';
pub const END: u8 = b'E';
pub const MORE: u8 = b'M';

pub struct Call {
    pub function: Arc<Function>,
    pub interrupt: Interrupt,
    number: u64,
    /// By which workers learn that they can forget it.
    life: Arc<()>,
    inputs: Arc<[StructField]>,
    returns: DataType,
    description: Value,
}

impl Call {
    pub fn new(
        function: &Arc<Function>,
        inputs: Arc<[StructField]>,
        returns: DataType,
        occasion: &Occasion,
    ) -> Result<Call> {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let (shape, library) = function.shape()?;
        let description = json!({
            "shape": format!("{shape:?}"),
            "library": library,
            "inputs": Vec::from_iter(inputs.iter().map(|own| json!([own.name, type_json(&own.data_type)]))),
            "keywords": function.keywords,
            "zone": occasion.zone.to_string(),
            "is_safe": function.converts_safely,
        });
        let (function, interrupt, number) = (function.clone(), occasion.interrupt.clone(), CALLS.fetch_add(1, Relaxed));
        Ok(Call { function, interrupt, number, life: Arc::default(), inputs, returns, description })
    }

    /// A worker that has the function, and has been told to run it.
    pub fn begin(&self) -> Result<Worker> {
        let mut worker = self.function.workers.take(self.number, &self.function.python_version, &self.interrupt)?;
        let ended =
            Vec::from_iter(worker.held.extract_if(.., |(_, life)| life.strong_count() == 0).map(|(own, _)| own));
        let is_new = worker.held.iter().all(|(own, _)| *own != self.number);
        let header = json!({"number": self.number, "ended": ended, "description": is_new.then_some(&self.description)});
        worker.process.send(CALL, header.to_string().as_bytes())?;
        if is_new {
            worker.process.send(DEFINITION, &self.function.command)?;
            // The worker reads nothing more until it has the function, which can take long, or fail.
            worker.process.receive(&self.interrupt)?;
            worker.held.push((self.number, Arc::downgrade(&self.life)));
        }
        Ok(worker)
    }

    /// The inputs as an Arrow stream, in the layout that Spark gives Python.
    pub fn encode(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u8>> {
        let arrays = columns.iter().zip(&*self.inputs).map(|(column, own)| layout::to_exported(column, &own.data_type));
        let fields = self.inputs.iter().map(|own| Field::new(&own.name, own.data_type.to_exported_arrow(), true));
        let (schema, rows) =
            (Schema::new(Vec::from_iter(fields)), RecordBatchOptions::new().with_row_count(Some(rows)));
        let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
        writer.write(&RecordBatch::try_new_with_options(schema.into(), arrays.collect::<Result<_>>()?, &rows)?)?;
        Ok(writer.into_inner()?)
    }

    /// The one column of a worker's answer.
    pub fn decode(&self, stream: &[u8]) -> Result<ArrayRef> {
        let batch = StreamReader::try_new(stream, None)?.next().transpose()?;
        let column = batch.as_ref().and_then(|batch| batch.columns().first());
        layout::to_working(column.ok_or_else(|| Error::internal("A Python worker gave no column."))?, &self.returns)
    }
}
