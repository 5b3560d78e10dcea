//! A join with one table that all threads probe. If its build side turns out too large for that, it becomes a
//! partitioned join: the probing stage only splits its rows, and the result comes from a later source.

use std::sync::{Arc, OnceLock};

use planforge_backend::Gauge;
use planforge_ir::Result;

use super::table::JoinTable;
use super::{Filters, JoinPlan, PartitionedJoin, publish, returns_lone_build_rows};
use crate::batch::{BATCH_ROWS, Batch};
use crate::buffer::Replay;
use crate::partition::Partitions;
use crate::pipeline::{Emit, Flow, Source, Stage, Worker, not_ready};
use crate::workspace::Workspace;

/// One thread builds the table, so a side with so many rows, and so many times its estimate, is better split.
const MANY_ROWS: usize = 1 << 21;
const SURPRISE: f64 = 8.0;
const UNIT_ROWS: usize = 8 * BATCH_ROWS;

/// The stage that takes the probe side.
#[derive(Default)]
pub struct SharedJoin {
    table: OnceLock<JoinTable>,
    partitioned: OnceLock<PartitionedJoin>,
}

impl SharedJoin {
    fn table(&self) -> Result<&JoinTable> {
        self.table.get().ok_or_else(|| not_ready("a join's table"))
    }
}

impl Stage for SharedJoin {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        self.partitioned.get().map_or_else(|| Ok(Box::new(self.table()?) as _), |join| join.probe.worker())
    }
}

impl Worker for &JoinTable {
    fn push(&mut self, batch: Batch, emit: Emit) -> Flow {
        self.probe(&batch, emit)
    }
}

/// Chooses the strategy, and makes the filters and the table or the partitions. It has no rows.
pub struct BuildTable {
    pub plan: Arc<JoinPlan>,
    pub input: Replay,
    pub estimated_rows: Option<f64>,
    pub filters: Filters,
    pub join: Arc<SharedJoin>,
    pub workspace: Workspace,
    pub gauge: Option<Gauge>,
}

impl Source for BuildTable {
    fn open(&self) -> Result<usize> {
        let (rows, bytes) = (self.input.0.rows(), self.input.0.bytes());
        let is_surprise =
            rows >= MANY_ROWS && self.estimated_rows.is_some_and(|estimate| rows as f64 > SURPRISE * estimate);
        let fits = self.workspace.account.pool().has_room_for(JoinTable::bytes_for(rows, bytes));
        if rows == 0 || (fits && (!is_surprise || self.plan.build.keys.is_empty())) {
            return Ok(2);
        }
        let partitions = |keys: &[usize]| Arc::new(Partitions::new(keys.to_vec(), &self.workspace));
        let (probe, build) = (partitions(&self.plan.probe.keys), partitions(&self.plan.build.keys));
        self.join.partitioned.get_or_init(|| PartitionedJoin::new(self.plan.clone(), probe, build));
        self.gauge.iter().for_each(|gauge| gauge.update(|measures| measures.is_partitioned_late = true));
        Ok(1 + self.input.units())
    }

    fn read(&self, unit: usize, _: Emit) -> Flow {
        match (unit.checked_sub(1), self.join.partitioned.get()) {
            (None, _) => publish(&self.filters, &[&self.input.0], &self.workspace)?,
            (Some(unit), Some(join)) => join.build.add(self.input.batches(unit))?,
            (Some(_), None) => {
                let table = JoinTable::of_pile(&self.plan, &self.input.0, &self.workspace)?;
                self.join.table.get_or_init(|| table);
            }
        }
        Ok(())
    }
}

/// What a shared join gives after all probes: its lone build rows or, if it was partitioned, everything.
pub struct Remainder(pub Arc<SharedJoin>);

impl Source for Remainder {
    fn open(&self) -> Result<usize> {
        if let Some(join) = self.0.partitioned.get() {
            return join.open();
        }
        let table = self.0.table()?;
        Ok(if returns_lone_build_rows(&table.plan.kind) { table.rows().div_ceil(UNIT_ROWS) } else { 0 })
    }

    fn read(&self, unit: usize, emit: Emit) -> Flow {
        if let Some(join) = self.0.partitioned.get() {
            return join.read(unit, emit);
        }
        let table = self.0.table()?;
        table.emit_lone_rows(unit * UNIT_ROWS..table.rows().min((unit + 1) * UNIT_ROWS), emit)
    }
}
