//! The way out of the engine: a bounded channel, so that a slow reader holds the workers back.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use arrow::datatypes::SchemaRef;
use arrow::record_batch::{RecordBatch, RecordBatchOptions};
use planforge_backend::Resources;
use planforge_ir::Result;

use crate::batch::Batch;
use crate::pipeline::{Emit, Flow, Halt, Stateless};
use crate::scheduler::Run;

pub type ResultSender = SyncSender<Result<RecordBatch>>;

pub fn channel(resources: &Resources) -> (ResultSender, Receiver<Result<RecordBatch>>) {
    sync_channel(4 * resources.threads.get().min(64))
}

/// The last stage of a query.
pub struct Deliver {
    pub schema: SchemaRef,
    pub sender: ResultSender,
}

impl Stateless for Deliver {
    fn apply(&self, batch: Batch, _: Emit) -> Flow {
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), batch.columns, &options)?;
        self.sender.send(Ok(batch)).map_err(|_| Halt::Enough)
    }
}

/// A query's batches, up to the first error.
pub struct ResultStream {
    /// The receiver is dropped first, or the run would wait for a thread that waits for room in the channel.
    running: Option<(Receiver<Result<RecordBatch>>, Run)>,
}

impl ResultStream {
    pub fn new(receiver: Receiver<Result<RecordBatch>>, run: Run) -> ResultStream {
        ResultStream { running: Some((receiver, run)) }
    }
}

impl Iterator for ResultStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        let next = self.running.as_ref()?.0.recv().ok();
        if !matches!(next, Some(Ok(_))) {
            self.running = None;
        }
        next
    }
}
