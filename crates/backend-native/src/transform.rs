//! Stages that hold back no more than a batch: filter, compute, explode, select, coalesce and limit.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use planforge_functions::explode::Exploder;
use planforge_functions::{Evaluator, Predicate};
use planforge_ir::Result;

use crate::batch::{BATCH_ROWS, Batch, Pending};
use crate::pipeline::{Emit, Flow, Halt, Stage, Stateless, Worker};

/// Keeps some columns of the rows that pass.
pub struct Filter {
    pub predicate: Predicate,
    pub kept: Vec<usize>,
}

impl Stateless for Filter {
    fn apply(&self, batch: Batch, emit: Emit) -> Flow {
        let passed = self.predicate.evaluate(&batch.columns, batch.rows)?;
        emit(batch.select(&self.kept).filter(&passed)?)
    }
}

/// Gives a column for each expression.
pub struct Compute(pub Evaluator);

impl Stateless for Compute {
    fn apply(&self, batch: Batch, emit: Emit) -> Flow {
        emit(Batch { columns: self.0.evaluate(&batch.columns, batch.rows)?, rows: batch.rows })
    }
}

impl Stateless for Exploder {
    fn apply(&self, batch: Batch, emit: Emit) -> Flow {
        self.explode(&batch.columns, batch.rows)?.try_for_each(|columns| {
            let columns = columns?;
            emit(Batch { rows: columns[0].len(), columns })
        })
    }
}

/// Keeps the columns at these positions.
pub struct Select(pub Vec<usize>);

impl Stateless for Select {
    fn apply(&self, batch: Batch, emit: Emit) -> Flow {
        emit(batch.select(&self.0))
    }
}

/// Joins small batches, in order, so that later stages do not pay their cost of a batch for a few rows.
pub struct Coalesce;

impl Stage for Coalesce {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        Ok(Box::new(Coalescer::default()))
    }
}

#[derive(Default)]
pub struct Coalescer(Pending);

impl Coalescer {
    /// Emits the rows of some batches.
    pub fn feed(mut batches: impl Iterator<Item = Result<Batch>>, emit: Emit) -> Flow {
        let mut coalescer = Coalescer::default();
        batches.try_for_each(|batch| coalescer.push(batch?, emit))?;
        coalescer.finish(emit)
    }
}

impl Worker for Coalescer {
    fn push(&mut self, batch: Batch, emit: Emit) -> Flow {
        if batch.rows >= BATCH_ROWS / 8 {
            self.pause(emit)?;
            return if batch.rows > 2 * BATCH_ROWS { batch.chunks().try_for_each(emit) } else { emit(batch) };
        }
        self.0.push(batch);
        if self.0.rows() >= BATCH_ROWS / 2 { self.pause(emit) } else { Ok(()) }
    }

    /// Holding rows past the end of a unit would keep a later LIMIT from ever seeing them.
    fn pause(&mut self, emit: Emit) -> Flow {
        self.0.drain()?.map_or(Ok(()), emit)
    }

    fn finish(&mut self, emit: Emit) -> Flow {
        self.pause(emit)
    }
}

/// Passes the rows whose rank, in order of arrival over all threads, is in a range.
pub struct Limit {
    ranks: std::ops::Range<u64>,
    arrived: AtomicU64,
}

impl Limit {
    pub fn new(ranks: std::ops::Range<u64>) -> Limit {
        Limit { ranks, arrived: AtomicU64::new(0) }
    }
}

impl Stateless for Limit {
    fn apply(&self, batch: Batch, emit: Emit) -> Flow {
        let first = self.arrived.fetch_add(batch.rows as u64, Relaxed);
        let place = |rank: u64| rank.saturating_sub(first).min(batch.rows as u64) as usize;
        let (start, end) = (place(self.ranks.start), place(self.ranks.end));
        emit(batch.slice(start, end - start))?;
        if first + batch.rows as u64 >= self.ranks.end { Err(Halt::Enough) } else { Ok(()) }
    }
}
