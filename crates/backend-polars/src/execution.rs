//! Runs a lazy frame on the streaming engine, which waits while its last batch has not been taken.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::mpsc::sync_channel;

use arrow::datatypes::SchemaRef;
use arrow::record_batch::{RecordBatch, RecordBatchOptions};
use planforge_backend::{BatchStream, Interrupt, Resources};
use planforge_ir::{DataType, Error, Plan, Query, Result};
use planforge_lowering::explain_failure;
use polars::prelude::{DataFrame, Engine, PlSmallStr, PlanCallback, PolarsResult};

use crate::bridge::{internal, to_arrow};
use crate::expression::Failure;
use crate::lowering::Lowered;

/// Polars walks plans by recursion. Untouched stack costs no memory.
pub const STACK_BYTES: usize = 256 << 20;

/// Sizes Polars' pool of threads, unless it is sized already.
#[allow(unsafe_code)]
pub fn size_thread_pool(resources: &Resources) {
    static SIZED: Once = Once::new();
    SIZED.call_once(|| {
        if resources.threads != Resources::default().threads {
            // SAFETY: Polars takes this setting only from the environment. Rust code reads that under the lock
            // that `set_var` takes, and the C libraries that we link (compression, allocation) start no threads.
            unsafe { std::env::set_var("POLARS_MAX_THREADS", resources.threads.to_string()) };
        }
    });
}

/// The outcome of a step of Polars, with a failure or a panic as one of our errors.
pub fn guarded<T>(plan: &Plan, failure: &Failure, step: impl FnOnce() -> PolarsResult<T>) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(outcome)) => return Ok(outcome),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked".to_owned(),
    };
    Err(failure.get().cloned().unwrap_or_else(|| explain_failure(plan, "Polars", &cause)))
}

/// Starts the query. Once the stream is dropped, it stops at its next batch.
pub fn start(lowered: Lowered, query: &Query, interrupt: Interrupt) -> Result<BatchStream> {
    let Lowered { rows, outputs, failure, is_ordered, .. } = lowered;
    let (batches, received) = sync_channel(1);
    let (errors, plan, schema) = (batches.clone(), query.plan.clone(), query.arrow_schema());
    let types = query.outputs.iter().map(|output| output.column.data_type.clone());
    let outputs: Vec<_> = outputs.into_iter().zip(types).collect();
    let send_or_stop = PlanCallback::new(move |frame: DataFrame| {
        let batch = batch(&frame, &outputs, &schema);
        Ok(batch.is_err() | batches.send(batch).is_err())
    });
    // Polars' own `collect_batches` would end the stream as if it were complete when a worker panics.
    let run = move || {
        let collect = || rows.sink_batches(send_or_stop, is_ordered, None)?.collect_with_engine(Engine::Streaming);
        if let Err(error) = guarded(&plan, &failure, collect) {
            // If nobody is listening, nobody wants the rest of the result either.
            let _ = errors.send(Err(error));
        }
    };
    let thread = planforge_ir::spawn_detached(std::thread::Builder::new().stack_size(STACK_BYTES), run);
    thread.map_err(|error| Error::internal(format!("Polars' thread cannot start: {error}")))?;
    Ok(Box::new(std::iter::from_fn(move || interrupt.receive(&received).unwrap_or_else(|error| Some(Err(error))))))
}

fn batch(frame: &DataFrame, outputs: &[(PlSmallStr, DataType)], schema: &SchemaRef) -> Result<RecordBatch> {
    let arrays = outputs
        .iter()
        .map(|(name, data_type)| to_arrow(frame.column(name).map_err(internal)?.as_materialized_series(), data_type));
    let options = RecordBatchOptions::new().with_row_count(Some(frame.height()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)?)
}
