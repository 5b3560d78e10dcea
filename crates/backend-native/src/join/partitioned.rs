//! A join of two inputs that were split by their keys, with a table for each partition.
//!
//! Several threads probe one table if its partition has far more than its part of the probe rows. A build side that
//! does not fit a thread's memory is split again or, if it is all of one key, joined a block at a time.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::sync::{Arc, Mutex, OnceLock};

use planforge_ir::Result;
use planforge_memory::Pile;

use super::table::JoinTable;
use super::{Filters, JoinPlan, drops_unmatched_probe_rows, publish};
use crate::batch::{BATCH_ROWS, Batch};
use crate::buffer::some_of;
use crate::partition::Partitions;
use crate::pipeline::{Emit, Flow, Source, lock, not_ready};
use crate::transform::Coalescer;
use crate::workspace::Workspace;

/// The fewest probe rows of a partition that are worth a unit of their own.
const UNIT_ROWS: usize = 16 * BATCH_ROWS;

/// Makes the join's filters. It has no rows.
pub struct BuildFilters {
    pub input: Arc<Partitions>,
    pub filters: Filters,
}

impl Source for BuildFilters {
    fn open(&self) -> Result<usize> {
        Ok(1)
    }

    fn read(&self, _: usize, _: Emit) -> Flow {
        Ok(publish(&self.filters, &self.input.piles(), &self.input.workspace)?)
    }
}

/// The source of the result.
pub struct PartitionedJoin {
    plan: Arc<JoinPlan>,
    pub(super) probe: Arc<Partitions>,
    pub(super) build: Arc<Partitions>,
    units: OnceLock<Vec<Unit>>,
}

struct Unit {
    partition: usize,
    /// Unless it does the whole partition: its probe batches, and the table that it shares.
    portion: Option<(Range<usize>, Arc<CommonTable>)>,
}

struct CommonTable {
    table: Mutex<Option<Arc<JoinTable>>>,
    units_left: AtomicUsize,
}

fn bytes_for(build: &Pile) -> usize {
    JoinTable::bytes_for(build.rows(), build.bytes())
}

impl PartitionedJoin {
    pub fn new(plan: Arc<JoinPlan>, probe: Arc<Partitions>, build: Arc<Partitions>) -> PartitionedJoin {
        PartitionedJoin { plan, probe, build, units: OnceLock::new() }
    }

    fn workspace(&self) -> &Workspace {
        &self.build.workspace
    }

    fn join(&self, probe: &Partitions, build: &Partitions, partition: usize, emit: Emit) -> Flow {
        let (probed, built) = (&probe.parts[partition], &build.parts[partition]);
        if built.is_empty() || bytes_for(built) <= self.workspace().share {
            let table = JoinTable::of_pile(&self.plan, built, self.workspace())?;
            built.clear();
            if !table.is_fruitless() {
                Coalescer::feed(probed.batches(), &mut |batch| table.probe(&batch, emit))?;
                table.emit_lone_rows(0..table.rows(), emit)?;
            }
        } else if let Some(build) = build.divide(partition, bytes_for(built))? {
            let probe = probe.divide_like(partition, &build)?;
            (0..build.parts.len()).try_for_each(|part| self.join(&probe, &build, part, emit))?;
        } else {
            self.join_by_blocks(probed, built, emit)?;
        }
        [probed, built].into_iter().for_each(Pile::clear);
        Ok(())
    }

    /// All probe rows meet each block of the build side. Only after the last is it known which have no match.
    fn join_by_blocks(&self, probed: &Pile, built: &Pile, emit: Emit) -> Flow {
        let mut matched: Vec<Vec<bool>> = vec![Vec::new(); probed.len()];
        let _room = self.workspace().account.reserve(probed.rows(), "a mark for each row")?;
        let mut batches = built.batches().peekable();
        while batches.peek().is_some() {
            let (mut block, mut bytes) = (Vec::new(), 0);
            while (block.is_empty() || bytes < self.workspace().share)
                && let Some(batch) = batches.next().transpose()?
            {
                bytes += JoinTable::bytes_for(batch.rows, batch.bytes());
                block.push(batch);
            }
            let room = self.workspace().account.reserve(bytes, "a batch of its build side")?;
            let table = JoinTable::new(&self.plan, block, room)?;
            for (batch, matched) in probed.batches().zip(&mut matched) {
                table.pair(&batch?, matched, emit)?;
                emit(Batch { columns: Vec::new(), rows: 0 })?;
            }
            table.emit_lone_rows(0..table.rows(), emit)?;
        }
        let is_settled = drops_unmatched_probe_rows(&self.plan.kind) && self.plan.kind.returns_right();
        let mut rest = probed.batches().zip(&matched).take(if is_settled { 0 } else { usize::MAX });
        rest.try_for_each(|(batch, matched)| self.plan.settle(&batch?, matched, emit))
    }

    fn join_portion(&self, partition: usize, places: Range<usize>, common: &CommonTable, emit: Emit) -> Flow {
        let (probed, built) = (&self.probe.parts[partition], &self.build.parts[partition]);
        let table = match &mut *lock(&common.table) {
            Some(table) => table.clone(),
            none => none.insert(Arc::new(JoinTable::of_pile(&self.plan, built, self.workspace())?)).clone(),
        };
        if !table.is_fruitless() {
            Coalescer::feed(some_of(probed, places), &mut |batch| table.probe(&batch, emit))?;
        }
        if common.units_left.fetch_sub(1, AcqRel) > 1 {
            return Ok(());
        }
        *lock(&common.table) = None;
        [probed, built].into_iter().for_each(Pile::clear);
        table.emit_lone_rows(0..table.rows(), emit)
    }
}

impl Source for PartitionedJoin {
    fn open(&self) -> Result<usize> {
        let partitions = Partitions::seal(&[&self.probe, &self.build])?;
        let unit_rows =
            (2 * self.probe.parts.iter().map(Pile::rows).sum::<usize>() / partitions.max(16)).max(UNIT_ROWS);
        let mut units = Vec::new();
        for (partition, (probed, built)) in self.probe.parts.iter().zip(&self.build.parts).enumerate().take(partitions)
        {
            let count = (probed.rows() / unit_rows).min(probed.len());
            if count < 2 || bytes_for(built) > self.workspace().share {
                units.push(Unit { partition, portion: None });
                continue;
            }
            let common = Arc::new(CommonTable { table: Mutex::default(), units_left: count.into() });
            let places = |unit: usize| probed.len() * unit / count..probed.len() * (unit + 1) / count;
            units.extend((0..count).map(|unit| Unit { partition, portion: Some((places(unit), common.clone())) }));
        }
        Ok(self.units.get_or_init(|| units).len())
    }

    fn read(&self, unit: usize, emit: Emit) -> Flow {
        let Unit { partition, portion } = &self.units.get().ok_or_else(|| not_ready("a join"))?[unit];
        match portion {
            Some((places, common)) => self.join_portion(*partition, places.clone(), common, emit),
            None => self.join(&self.probe, &self.build, *partition, emit),
        }
    }
}
