//! Hash aggregation, in three ways: partially in each thread, a partition at a time, or in one table for all rows.

mod grouper;
mod groups;

use std::sync::{Arc, Mutex};

use planforge_ir::Result;

use crate::batch::Batch;
use crate::partition::Partitions;
use crate::pipeline::{Emit, Flow, Source, Stage, Stateless, Worker, lock};
use crate::transform::Coalescer;
use groups::Groups;

pub use groups::Aggregation;

/// The number of groups at which a partial aggregate emits them and starts again.
const PARTIAL_GROUPS: usize = 1 << 18;

fn emit_groups(groups: &mut Groups, aggregation: &Aggregation, emit: Emit) -> Flow {
    groups.drain(aggregation)?.map_or(Ok(()), |all| all.chunks().try_for_each(emit))
}

/// Aggregates each thread's own rows, and stops looking for groups once it has seen that they hardly repeat.
pub struct PartialAggregate(pub Aggregation);

impl Stage for PartialAggregate {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        let groups = Groups::new(&self.0, usize::MAX)?;
        Ok(Box::new(PartialWorker { aggregation: &self.0, groups, rows: 0, reduces: true }))
    }
}

struct PartialWorker<'a> {
    aggregation: &'a Aggregation,
    groups: Groups,
    /// The number of rows in the groups.
    rows: usize,
    reduces: bool,
}

impl Worker for PartialWorker<'_> {
    fn push(&mut self, batch: Batch, emit: Emit) -> Flow {
        if !self.reduces {
            return emit(self.groups.each_alone(self.aggregation, &batch)?);
        }
        self.groups.update(self.aggregation, &batch)?;
        self.rows += batch.rows;
        if self.groups.len() < PARTIAL_GROUPS {
            return Ok(());
        }
        self.reduces = 2 * std::mem::take(&mut self.rows) >= 3 * self.groups.len();
        self.finish(emit)
    }

    fn finish(&mut self, emit: Emit) -> Flow {
        emit_groups(&mut self.groups, self.aggregation, emit)
    }
}

/// The source of the groups of an input that was split by its keys.
pub struct PartitionedAggregate {
    pub aggregation: Aggregation,
    pub input: Arc<Partitions>,
}

impl Source for PartitionedAggregate {
    fn open(&self) -> Result<usize> {
        Partitions::seal(&[&self.input])
    }

    fn read(&self, partition: usize, emit: Emit) -> Flow {
        let batches = self.input.drain(partition);
        let mut groups = Groups::new(&self.aggregation, batches.iter().map(|batch| batch.rows).sum())?;
        Coalescer::feed(batches, &mut |batch| Ok(groups.update(&self.aggregation, &batch)?))?;
        emit_groups(&mut groups, &self.aggregation, emit)
    }
}

/// A stage that puts the rows of all threads into one table, and the source of its groups.
pub struct SingleAggregate {
    aggregation: Aggregation,
    groups: Mutex<Groups>,
}

impl SingleAggregate {
    pub fn new(aggregation: Aggregation) -> Result<SingleAggregate> {
        Ok(SingleAggregate { groups: Mutex::new(Groups::new(&aggregation, usize::MAX)?), aggregation })
    }
}

impl Stateless for SingleAggregate {
    fn apply(&self, batch: Batch, _: Emit) -> Flow {
        Ok(lock(&self.groups).update(&self.aggregation, &batch)?)
    }
}

impl Source for SingleAggregate {
    fn open(&self) -> Result<usize> {
        Ok(1)
    }

    fn read(&self, _: usize, emit: Emit) -> Flow {
        emit_groups(&mut lock(&self.groups), &self.aggregation, emit)
    }
}
