//! Joins, with one table that all threads share or with one for each partition of both sides.
//!
//! The right input is the build side. A nested-loop join is a join without keys, in which every pair has equal ones.

mod filter;
mod index;
mod partitioned;
mod shared;
mod table;

use std::sync::Arc;

use planforge_functions::Predicate;
use planforge_ir::{DataType, JoinKind, Result};
use planforge_memory::Pile;

use crate::workspace::Workspace;

pub use filter::{JoinFilter, KeySet};
pub use partitioned::{BuildFilters, PartitionedJoin};
pub use shared::{BuildTable, Remainder, SharedJoin};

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

fn publish(filters: &Filters, piles: &[&Pile], workspace: &Workspace) -> Result<()> {
    let rows: usize = piles.iter().map(|pile| pile.rows()).sum();
    for (position, filter) in filters.iter().filter(|_| 3 * size_of::<i64>() * rows <= workspace.share) {
        let batches = piles.iter().flat_map(|pile| pile.batches());
        filter.publish(rows, batches.map(|batch| Ok(batch?.columns.swap_remove(*position))))?;
    }
    Ok(())
}
