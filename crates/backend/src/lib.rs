//! The trait that every engine implements. A backend runs the plan that it is given, and knows no rules.

mod meter;
mod progress;

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::record_batch::RecordBatch;
pub use planforge_ir::Interrupt;
use planforge_ir::{Plan, Profile, Query, Result};
pub use planforge_memory::Pool;

pub use crate::meter::{Gauge, Meter};
pub use crate::progress::{Progress, Step};

/// A query's rows, in batches with the schema of [`Query::arrow_schema`]. Dropping it stops the work.
pub type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What a query may use.
#[derive(Clone, Debug)]
pub struct Resources {
    /// The number of worker threads.
    pub threads: NonZeroUsize,
    /// The memory, and the folder to spill to.
    pub memory: Arc<Pool>,
    /// Where to say how far the query is.
    pub progress: Progress,
    /// What stops it from outside.
    pub interrupt: Interrupt,
    /// The most rows that one operator hands to the next at once, where the engine's own choice is not to hold. Small
    /// batches find faults at their edges. Polars takes this only from `POLARS_IDEAL_MORSEL_SIZE`.
    pub batch_rows: Option<NonZeroUsize>,
    /// How many values the native backend's operators may hand on before the query fails with [`WORK_LIMIT_EXCEEDED`].
    pub work_limit: Option<u64>,
    /// Whether Polars may use all of its own optimizer, and choose the side of each join to build.
    pub engine_plans: bool,
}

/// The class of the error that [`Resources::work_limit`] causes.
pub const WORK_LIMIT_EXCEEDED: &str = "WORK_LIMIT_EXCEEDED";

impl Resources {
    /// So many threads, and the process's own pool of memory.
    pub fn with_threads(threads: NonZeroUsize) -> Resources {
        let (memory, progress, interrupt) = (Pool::of_process(), Progress::default(), Interrupt::default());
        Resources { threads, memory, progress, interrupt, batch_rows: None, work_limit: None, engine_plans: false }
    }
}

impl Default for Resources {
    fn default() -> Resources {
        Resources::with_threads(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN))
    }
}

/// An engine that runs physical plans with Spark's answers and error classes.
pub trait Backend: Send + Sync {
    /// What it can run, and at what cost.
    fn profile(&self) -> Profile;

    /// The engine's own form of a physical plan, as text. Nothing is run.
    fn describe(&self, query: &Query, resources: &Resources) -> Result<String>;

    /// The operators of a physical plan that the engine leaves to the native backend.
    fn handed_back(&self, _query: &Query) -> Result<Vec<Plan>> {
        Ok(Vec::new())
    }

    /// Whether it keeps to a memory limit that was given.
    fn bounds_memory(&self) -> bool {
        true
    }

    /// Whether one of its queries can wait for the rows of another.
    fn runs_nested(&self) -> bool {
        true
    }

    /// Starts a physical plan. A meter has what its operators did once the stream is dropped.
    fn start(&self, query: &Query, resources: &Resources, meter: Option<&Meter>) -> Result<BatchStream>;

    /// Starts a physical plan, and measures nothing.
    fn execute(&self, query: &Query, resources: &Resources) -> Result<BatchStream> {
        self.start(query, resources, None)
    }
}
