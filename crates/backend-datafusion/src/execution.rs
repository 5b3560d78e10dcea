//! Runs a DataFusion plan on threads of its own, which work only while the next batch is wanted or buffered.

use std::sync::Arc;
use std::sync::mpsc::channel;

use arrow::datatypes::SchemaRef;
use arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion_common::DataFusionError;
use datafusion_execution::TaskContext;
use datafusion_execution::memory_pool::FairSpillPool;
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use datafusion_physical_plan::{ExecutionPlan, execute_stream};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use planforge_backend::{Interrupt, Pool, Resources};
use planforge_ir::{Error, Plan, Query, Result};
use planforge_lowering::explain_failure;
use tokio::runtime::{Builder, Runtime};

use crate::STACK_BYTES;
use crate::error::recover;
use crate::lowering::configuration;

/// A running query. It ends after its first error.
pub struct Execution {
    batches: Option<BoxStream<'static, datafusion_common::Result<RecordBatch>>>,
    runtime: Option<Runtime>,
    schema: SchemaRef,
    plan: Plan,
    lowered: Arc<dyn ExecutionPlan>,
    memory: Arc<Pool>,
    interrupt: Interrupt,
}

impl Execution {
    pub fn start(plan: Arc<dyn ExecutionPlan>, resources: &Resources, query: &Query) -> Result<Execution> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(resources.threads.get())
            .thread_stack_size(STACK_BYTES)
            .build()
            .map_err(|error| Error::internal(format!("DataFusion's threads cannot start: {error}")))?;
        let mut context = TaskContext::default().with_session_config(configuration(resources).into());
        // It counts a buffer once for each batch that shares it, so the default limit would refuse what fits.
        if let Some(limit) = resources.memory.given_limit() {
            let bounded = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(limit)));
            let bounded = bounded.with_temp_file_path(resources.memory.folder()).build_arc();
            context = context.with_runtime(bounded.map_err(|cause| Error::new("SPILL_FAILED", cause.to_string()))?);
        }
        let context = Arc::new(context);
        let lowered = plan.clone();
        let batches = stream::once(async { execute_stream(plan, context) }).try_flatten().boxed();
        Ok(Execution {
            batches: Some(batches),
            runtime: Some(runtime),
            schema: query.arrow_schema(),
            plan: query.plan.clone(),
            lowered,
            memory: resources.memory.clone(),
            interrupt: resources.interrupt.clone(),
        })
    }
}

impl Iterator for Execution {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Result<RecordBatch>> {
        // As a task the root operator runs on a worker, and a panic in it comes back as an error.
        let (runtime, (sender, receiver)) = (self.runtime.as_ref()?, channel());
        let step = runtime.spawn(self.batches.take()?.into_future());
        runtime.spawn(async move { sender.send(step.await).is_ok() });
        let step = match self.interrupt.receive(&receiver) {
            Ok(step) => step?,
            Err(error) => return Some(Err(error)),
        };
        let explain = |failure: String| explain_failure(&self.plan, "DataFusion", &failure);
        Some(match step {
            Ok((None, _)) => return None,
            Ok((Some(Ok(batch)), rest)) => {
                self.batches = Some(rest);
                let (_, columns, rows) = batch.into_parts();
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                RecordBatch::try_new_with_options(self.schema.clone(), columns, &options).map_err(Error::from)
            }
            Ok((Some(Err(error)), _)) => Err(match error.find_root() {
                DataFusionError::ResourcesExhausted(cause) => {
                    let what = format!("what it cannot spill ({})", cause.lines().next().unwrap_or_default());
                    self.memory
                        .exceeded("DataFusion", &what)
                        .with_help("raise --memory-limit, or use the native backend")
                }
                _ => recover(&error).unwrap_or_else(|| explain(error.to_string())),
            }),
            Err(panic) => Err(explain(panic.to_string())),
        })
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        self.batches = None;
        crate::metered::report(&self.lowered);
        // Dropping a runtime waits for its workers, and panics if the caller is itself asynchronous.
        if let Some(runtime) = self.runtime.take() {
            // `shutdown_background` would drop the handles of threads that are ending.
            let _ = planforge_ir::spawn_detached(std::thread::Builder::new(), move || drop(runtime));
        }
    }
}
