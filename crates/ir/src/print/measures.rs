//! What a run measured of each operator, and the operators that deserve a look.

use std::fmt;
use std::time::Duration;

use super::Tree;
use super::plan::rounded;

/// An estimate that is off by less than this factor is not pointed at.
const NOTABLE_ERROR: f64 = 2.0;

/// What an operator did. What its engine does not report is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measures {
    /// The rows that it gave.
    pub rows: u64,
    /// Whether a join or a limit above it spared it some rows, which its estimate still counts.
    pub is_cut_short: bool,
    /// The time that all threads together spent in it, without its inputs.
    pub time: Option<Duration>,
    /// The bytes that it held.
    pub bytes: Option<u64>,
    /// The bytes that it wrote to disk to keep the memory limit.
    pub spilled_bytes: u64,
    /// Whether it is a join that was planned with one table, and split both its sides instead.
    pub is_partitioned_late: bool,
    /// A scan's files, among all of its table.
    pub files: Option<Reading>,
    /// A scan's row groups, among those of the partitions that planning left.
    pub row_groups: Option<Reading>,
}

/// How many of some things a scan read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Those that it read.
    pub read: u64,
    /// All.
    pub of: u64,
}

impl Reading {
    /// Those that it did not read.
    pub fn skipped(&self) -> u64 {
        self.of.saturating_sub(self.read)
    }
}

impl fmt::Display for Measures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} actual{}", rounded(self.rows as f64), if self.is_cut_short { " (cut short)" } else { "" })?;
        self.time.map_or(Ok(()), |time| write!(f, ", {:.1} ms", time.as_secs_f64() * 1e3))?;
        let size = |bytes: u64| match bytes {
            ..1_000_000 => format!("{} kB", bytes.div_ceil(1_000)),
            _ => format!("{:.1} MB", bytes as f64 / 1e6),
        };
        self.bytes.map_or(Ok(()), |bytes| write!(f, ", {}", size(bytes)))?;
        if self.spilled_bytes > 0 {
            write!(f, ", {} spilled", size(self.spilled_bytes))?;
        }
        f.write_str(if self.is_partitioned_late { ", partitioned at run time" } else { "" })?;
        [(self.files, "files"), (self.row_groups, "row groups")].into_iter().try_for_each(|(reading, things)| {
            reading.map_or(Ok(()), |reading| write!(f, ", {} of {} {things} skipped", reading.skipped(), reading.of))
        })
    }
}

impl Tree {
    /// The factor, from 1 up, by which its estimate is off. An operator that only hands on the rows of its input has
    /// none, nor has one whose rows depend on the threads, or were cut short.
    pub fn estimate_error(&self) -> Option<f64> {
        let hands_on = ["Exchange", "PartialAggregate", "Project", "Shared", "Sort", "Window"];
        let actual = self.actual.filter(|actual| !actual.is_cut_short && !hands_on.contains(&self.line.operator))?;
        let ratio = self.rows?.max(1.0) / (actual.rows as f64).max(1.0);
        Some(ratio.max(ratio.recip()))
    }

    /// The operator whose estimate is furthest off, if any is by a factor of two. Among equals, the one nearest the
    /// scans, where the error began.
    pub fn worst_estimate(&self) -> Option<&Tree> {
        self.highest(|tree| tree.estimate_error().filter(|error| *error >= NOTABLE_ERROR))
    }

    /// The operator that took longest, if the engine reports times.
    pub fn costliest_step(&self) -> Option<&Tree> {
        self.highest(|tree| Some(tree.actual?.time?.as_secs_f64()))
    }

    fn highest(&self, score: impl Fn(&Tree) -> Option<f64>) -> Option<&Tree> {
        let mut pending = vec![self];
        let all = std::iter::from_fn(|| pending.pop().inspect(|tree| pending.extend(&tree.inputs)));
        all.filter_map(|tree| Some((score(tree)?, tree))).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, tree)| tree)
    }
}
