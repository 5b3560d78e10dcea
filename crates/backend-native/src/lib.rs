//! The native backend: push-based pipelines over Arrow batches.
//!
//! A plan is lowered to a graph of pipelines, each a source and the stages that its batches pass through.
//! Threads take small units of work from the pipelines whose predecessors have finished.

mod aggregate;
mod batch;
mod buffer;
mod constant;
mod costs;
mod join;
mod keys;
mod lower;
mod metering;
mod order;
mod output;
mod partition;
mod pipeline;
mod scan;
mod scheduler;
mod simd;
mod sort;
mod transform;
mod window;
mod workspace;

use planforge_backend::{Backend, BatchStream, Meter, Resources};
use planforge_ir::{Profile, Query, Result};

pub use keys::hash_rows;
pub use order::{lists_small_tables, numbers_rows};
pub use window::run_window;

/// The engine that runs plans itself, on threads of this process.
#[derive(Clone, Copy, Debug, Default)]
pub struct NativeBackend;

impl Backend for NativeBackend {
    fn profile(&self) -> Profile {
        Profile { costs: costs::COSTS, ..Profile::default() }
    }

    fn describe(&self, query: &Query, resources: &Resources) -> Result<String> {
        let (sender, _) = output::channel(resources);
        pipeline::describe(&lower::lower(query, resources, sender, None)?)
    }

    fn start(&self, query: &Query, resources: &Resources, meter: Option<&Meter>) -> Result<BatchStream> {
        let (sender, receiver) = output::channel(resources);
        let graph = lower::lower(query, resources, sender.clone(), meter)?;
        let run = scheduler::start(graph, resources, sender)?;
        Ok(Box::new(output::ResultStream::new(receiver, run)))
    }
}
