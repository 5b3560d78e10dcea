//! What a pipeline is made of, and the graph that orders pipelines.
//!
//! A pipeline starts only when all its predecessors have finished. Several pipelines may share a stage, as the
//! branches of a union do, so a stage never learns that its whole input has ended: a successor's source does.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use arrow::error::ArrowError;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use planforge_ir::{Error, Result};
pub use planforge_memory::lock;

use crate::batch::Batch;

/// Why no more batches should be pushed.
#[derive(Debug)]
pub enum Halt {
    /// No further row can change the result.
    Enough,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        Halt::Failed(error)
    }
}

impl From<ArrowError> for Halt {
    fn from(error: ArrowError) -> Halt {
        Halt::Failed(error.into())
    }
}

/// Whether to go on.
pub type Flow = Result<(), Halt>;

/// The rest of a pipeline. It takes empty batches too, which is how a long fruitless loop learns that it should stop.
pub type Emit<'a> = &'a mut dyn FnMut(Batch) -> Flow;

/// Where a pipeline's rows come from.
pub trait Source: Send + Sync {
    /// Runs once, after the pipeline's predecessors, and gives the number of units of work.
    fn open(&self) -> Result<usize>;

    /// Emits the rows of one unit. Each is read at most once.
    fn read(&self, unit: usize, emit: Emit) -> Flow;
}

/// A step that batches pass through, or end in.
pub trait Stage: Send + Sync {
    /// The state of one thread in one pipeline.
    fn worker(&self) -> Result<Box<dyn Worker + '_>>;
}

/// One thread's share of a stage.
pub trait Worker {
    /// Takes a batch of at least one row.
    fn push(&mut self, batch: Batch, emit: Emit) -> Flow;

    /// Marks the end of a unit of work.
    fn pause(&mut self, _emit: Emit) -> Flow {
        Ok(())
    }

    /// Marks the end of this thread's rows.
    fn finish(&mut self, _emit: Emit) -> Flow {
        Ok(())
    }
}

/// A stage that keeps nothing for each thread.
pub trait Stateless: Send + Sync {
    /// Takes a batch of at least one row.
    fn apply(&self, batch: Batch, emit: Emit) -> Flow;
}

impl<T: Stateless> Stage for T {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        Ok(Box::new(StatelessWorker(self)))
    }
}

struct StatelessWorker<'a, T>(&'a T);

impl<T: Stateless> Worker for StatelessWorker<'_, T> {
    fn push(&mut self, batch: Batch, emit: Emit) -> Flow {
        self.0.apply(batch, emit)
    }
}

/// A source, and the stages that its batches pass through. The last stage emits nothing.
pub struct Pipeline {
    pub source: Arc<dyn Source>,
    pub stages: Vec<Arc<dyn Stage>>,
    /// What it does, for people.
    pub lines: Vec<String>,
    /// Whether one thread reads all units, in order.
    pub is_serial: bool,
    /// Whether it has rows only if a join changes its strategy. People are not shown it.
    pub is_standby: bool,
}

impl Pipeline {
    pub fn new(source: Arc<dyn Source>, stages: Vec<Arc<dyn Stage>>) -> Pipeline {
        Pipeline { source, stages, lines: Vec::new(), is_serial: false, is_standby: false }
    }
}

/// Pipelines, with an edge to each from those that must finish before it starts.
pub type Graph = DiGraph<Pipeline, ()>;

/// The order in which one thread runs the pipelines: that of their creation, which every edge follows.
pub fn order(graph: &Graph) -> Result<Vec<NodeIndex>> {
    match graph.raw_edges().iter().all(|edge| edge.source() < edge.target()) {
        true => Ok(graph.node_indices().collect()),
        false => Err(Error::internal("A pipeline waits for a later one.")),
    }
}

/// Has these pipelines, and all that they wait for, run one after another on one thread. Their rows then come in the
/// same order in every run.
pub fn serialize(graph: &mut Graph, mut pending: Vec<NodeIndex>) {
    let mut serial = BTreeSet::new();
    while let Some(node) = pending.pop() {
        if serial.insert(node) {
            graph[node].is_serial = true;
            graph[node].lines.insert(0, "On one thread, in order, so that seeded values repeat:".to_owned());
            pending.extend(graph.neighbors_directed(node, Direction::Incoming));
        }
    }
    for (&earlier, &later) in serial.iter().zip(serial.iter().skip(1)) {
        graph.update_edge(earlier, later, ());
    }
}

/// The pipelines as text.
pub fn describe(graph: &Graph) -> Result<String> {
    let shown = Vec::from_iter(order(graph)?.into_iter().filter(|node| !graph[*node].is_standby));
    let mut text = String::new();
    for (place, &node) in shown.iter().enumerate() {
        let earlier = graph.neighbors_directed(node, Direction::Incoming);
        let after = BTreeSet::from_iter(earlier.filter_map(|earlier| shown.binary_search(&earlier).ok()));
        let after: Vec<String> = after.iter().map(|place| (place + 1).to_string()).collect();
        let after = if after.is_empty() { String::new() } else { format!(", after {}", after.join(", ")) };
        let _ = writeln!(text, "Pipeline {}{after}\n  {}", place + 1, graph[node].lines.join("\n  "));
    }
    Ok(text)
}

/// The fault of using what a predecessor has not made.
pub fn not_ready(what: &str) -> Error {
    Error::internal(format!("A pipeline started before {what} was ready."))
}
