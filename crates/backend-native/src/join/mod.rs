//! Joins, with one table that all threads share or with one for each partition of both sides.
//!
//! The right input is the build side. A nested-loop join is a join without keys, in which every pair has equal ones.

mod filter;
mod index;
mod table;

use std::sync::{Arc, OnceLock};

use planforge_functions::Predicate;
use planforge_ir::{DataType, JoinKind, Result};

use crate::batch::{BATCH_ROWS, Batch};
use crate::buffer::Buffer;
use crate::partition::Partitions;
use crate::pipeline::{Emit, Flow, Source, Stateless, not_ready};
use crate::transform::Coalescer;
use table::JoinTable;

pub use filter::{JoinFilter, KeySet};

/// What a join does with the columns of one input, by position.
pub struct Side {
    pub types: Vec<DataType>,
    pub keys: Vec<usize>,
    /// Those that the residual reads.
    pub tested: Vec<usize>,
    pub returned: Vec<usize>,
}

/// A join compiled against its inputs' layouts. Its result has the probe side's columns first, and a mark last.
pub struct JoinPlan {
    pub kind: JoinKind,
    pub probe: Side,
    pub build: Side,
    /// For each key, whether NULL matches NULL.
    pub null_safe: Vec<bool>,
    /// Over the tested columns of the probe side, then of the build side.
    pub residual: Option<Predicate>,
}

/// Whether a probe row without a match has no part in the result.
pub fn drops_unmatched_probe_rows(kind: &JoinKind) -> bool {
    !matches!(kind, JoinKind::Left | JoinKind::Full | JoinKind::Anti | JoinKind::Mark(_))
}

/// Whether some build rows come out only after all probes.
pub fn returns_lone_build_rows(kind: &JoinKind) -> bool {
    kind.pads_left() || !kind.returns_left()
}

/// Filters to fill, each with the position of its column in the build side.
pub type Filters = Vec<(usize, Arc<JoinFilter>)>;

fn publish(filters: &Filters, batches: &[Batch]) {
    for (position, filter) in filters {
        filter.publish(batches.iter().map(|batch| &batch.columns[*position]));
    }
}

/// A join with one table, and the stage that probes it.
#[derive(Default)]
pub struct SharedJoin(OnceLock<JoinTable>);

impl SharedJoin {
    fn table(&self) -> Result<&JoinTable> {
        self.0.get().ok_or_else(|| not_ready("a join's table"))
    }
}

impl Stateless for SharedJoin {
    fn apply(&self, batch: Batch, emit: Emit) -> Flow {
        self.table()?.probe(&batch, emit)
    }
}

/// Makes the table and the filters of a shared join. It has no rows.
pub struct BuildTable {
    pub plan: Arc<JoinPlan>,
    pub input: Arc<Buffer>,
    pub filters: Filters,
    pub join: Arc<SharedJoin>,
}

impl Source for BuildTable {
    fn open(&self) -> Result<usize> {
        Ok(2)
    }

    fn read(&self, unit: usize, _: Emit) -> Flow {
        let batches = self.input.batches();
        if unit == 0 {
            let table = JoinTable::new(&self.plan, &batches)?;
            self.join.0.get_or_init(|| table);
        } else {
            publish(&self.filters, &batches);
        }
        Ok(())
    }
}

/// The build rows of a shared join that come out after all probes.
pub struct LoneRows(pub Arc<SharedJoin>);

const UNIT_ROWS: usize = 8 * BATCH_ROWS;

impl Source for LoneRows {
    fn open(&self) -> Result<usize> {
        Ok(self.0.table()?.rows().div_ceil(UNIT_ROWS))
    }

    fn read(&self, unit: usize, emit: Emit) -> Flow {
        let table = self.0.table()?;
        table.emit_lone_rows(unit * UNIT_ROWS..table.rows().min((unit + 1) * UNIT_ROWS), emit)
    }
}

/// Makes the filters of a partitioned join. It has no rows.
pub struct BuildFilters {
    pub input: Arc<Partitions>,
    pub filters: Filters,
}

impl Source for BuildFilters {
    fn open(&self) -> Result<usize> {
        Ok(1)
    }

    fn read(&self, _: usize, _: Emit) -> Flow {
        publish(&self.filters, &self.input.batches());
        Ok(())
    }
}

/// The source of the result of joining two inputs that were split by their keys.
pub struct PartitionedJoin {
    pub plan: Arc<JoinPlan>,
    pub probe: Arc<Partitions>,
    pub build: Arc<Partitions>,
}

impl Source for PartitionedJoin {
    fn open(&self) -> Result<usize> {
        Partitions::seal(&[&self.probe, &self.build])
    }

    fn read(&self, partition: usize, emit: Emit) -> Flow {
        let table = JoinTable::new(&self.plan, &self.build.drain(partition))?;
        let probe = self.probe.drain(partition);
        if table.is_fruitless() {
            return Ok(());
        }
        Coalescer::feed(probe, &mut |batch| table.probe(&batch, emit))?;
        table.emit_lone_rows(0..table.rows(), emit)
    }
}
