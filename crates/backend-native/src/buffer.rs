//! Holds all the rows of an input, for a join's build side or a shared subplan.

use std::ops::Range;
use std::sync::Arc;

use planforge_ir::Result;
use planforge_memory::Pile;

use crate::batch::Batch;
use crate::pipeline::{Emit, Flow, Source, Stateless};

impl Stateless for Pile {
    fn apply(&self, batch: Batch, _: Emit) -> Flow {
        Ok(self.push(batch)?)
    }
}

/// One reading of a pile, which leaves its rows for other readers.
pub struct Replay(pub Arc<Pile>);

const UNIT_BATCHES: usize = 8;

impl Replay {
    pub fn units(&self) -> usize {
        self.0.len().div_ceil(UNIT_BATCHES)
    }

    pub fn batches(&self, unit: usize) -> impl Iterator<Item = Result<Batch>> {
        some_of(&self.0, unit * UNIT_BATCHES..self.0.len().min((unit + 1) * UNIT_BATCHES))
    }
}

impl Source for Replay {
    fn open(&self) -> Result<usize> {
        Ok(self.units())
    }

    fn read(&self, unit: usize, emit: Emit) -> Flow {
        self.batches(unit).try_for_each(|batch| emit(batch?))
    }
}

/// The batches at some places.
pub fn some_of(pile: &Pile, places: Range<usize>) -> impl Iterator<Item = Result<Batch>> {
    places.map(|place| pile.get(place))
}
