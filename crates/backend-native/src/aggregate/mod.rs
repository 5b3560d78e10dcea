//! Hash aggregation, in three ways: partially in each thread, a partition at a time, or in one group of all rows.

mod grouper;
mod groups;

use std::sync::{Arc, Mutex};

use planforge_ir::Result;
use planforge_memory::Reservation;

use crate::batch::Batch;
use crate::partition::Partitions;
use crate::pipeline::{Emit, Flow, Halt, Source, Stage, Stateless, Worker, lock};
use crate::transform::Coalescer;
use crate::workspace::Workspace;
use groups::Groups;

pub use groups::Aggregation;

/// The number of groups at which a partial aggregate emits them and starts again.
const PARTIAL_GROUPS: usize = 1 << 18;
/// The same for sorted keys, whose groups are complete. So few stay in the cache.
const SORTED_GROUPS: usize = 1 << 13;

fn emit_groups(groups: &mut Groups, aggregation: &Aggregation, emit: Emit) -> Flow {
    groups.drain(aggregation)?.map_or(Ok(()), |all| all.chunks().try_for_each(emit))
}

/// Aggregates each thread's own rows, and stops looking for groups once it has seen that they hardly repeat.
pub struct PartialAggregate(pub Aggregation, pub Workspace);

impl Stage for PartialAggregate {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        let groups = Groups::new(&self.0, usize::MAX)?;
        let room = self.1.account.reserve(0, "its groups")?;
        Ok(Box::new(PartialWorker { aggregation: &self.0, groups, room, share: self.1.share, rows: 0, reduces: true }))
    }
}

struct PartialWorker<'a> {
    aggregation: &'a Aggregation,
    groups: Groups,
    room: Reservation,
    share: usize,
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
        let most = if self.groups.is_ascending() { SORTED_GROUPS } else { PARTIAL_GROUPS };
        if self.groups.len() < most && self.groups.bytes() <= self.share {
            return Ok(self.room.resize(self.groups.bytes())?);
        }
        // A sorted start says too little of the rest, which may go through the same keys again.
        self.reduces = 2 * std::mem::take(&mut self.rows) >= 3 * self.groups.len() || self.groups.is_ascending();
        self.finish(emit)
    }

    fn finish(&mut self, emit: Emit) -> Flow {
        emit_groups(&mut self.groups, self.aggregation, emit)?;
        Ok(self.room.resize(0)?)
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
        self.aggregate(&self.input, partition, true, emit)
    }
}

impl PartitionedAggregate {
    /// The number of groups is not known before, so a partition is divided once they have outgrown the thread's memory.
    fn aggregate(&self, input: &Partitions, partition: usize, may_divide: bool, emit: Emit) -> Flow {
        let (pile, Workspace { account, share }) = (&input.parts[partition], &input.workspace);
        let (mut groups, mut room) = (Groups::new(&self.aggregation, pile.rows())?, account.reserve(0, "one group")?);
        let mut rows = 0;
        let fed = Coalescer::feed(pile.batches(), &mut |batch| {
            groups.update(&self.aggregation, &batch)?;
            rows += batch.rows;
            let is_too_large = may_divide && groups.len() > 1 && groups.bytes() > *share;
            if is_too_large { Err(Halt::Enough) } else { Ok(room.resize(groups.bytes())?) }
        });
        if let Err(Halt::Enough) = fed {
            let bytes = groups.bytes() * pile.rows().div_ceil(rows);
            drop((groups, room));
            return match input.divide(partition, bytes)? {
                Some(finer) => (0..finer.parts.len()).try_for_each(|part| self.aggregate(&finer, part, true, emit)),
                None => self.aggregate(input, partition, false, emit),
            };
        }
        pile.clear();
        fed.and_then(|()| emit_groups(&mut groups, &self.aggregation, emit))
    }
}

/// A stage that puts the rows of all threads into one group, and the source of that.
pub struct SingleAggregate {
    aggregation: Aggregation,
    groups: Mutex<(Groups, Reservation)>,
}

impl SingleAggregate {
    pub fn new(aggregation: Aggregation, workspace: &Workspace) -> Result<SingleAggregate> {
        let groups = (Groups::new(&aggregation, usize::MAX)?, workspace.account.reserve(0, "one group")?);
        Ok(SingleAggregate { groups: Mutex::new(groups), aggregation })
    }
}

impl Stateless for SingleAggregate {
    fn apply(&self, batch: Batch, _: Emit) -> Flow {
        let (groups, room) = &mut *lock(&self.groups);
        groups.update(&self.aggregation, &batch)?;
        Ok(room.resize(groups.bytes())?)
    }
}

impl Source for SingleAggregate {
    fn open(&self) -> Result<usize> {
        Ok(1)
    }

    fn read(&self, _: usize, emit: Emit) -> Flow {
        emit_groups(&mut lock(&self.groups).0, &self.aggregation, emit)
    }
}
