//! How far a running query is.

use std::sync::{Arc, Mutex};

use planforge_memory::lock;

/// A query writes to it, and any thread may read one of its clones.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<Option<Step>>>);

/// The part of a query that last got on. Steps differ in length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// Its number, from 1.
    pub number: usize,
    /// How many there are.
    pub of: usize,
    /// The share of it that is done.
    pub done: f64,
}

impl Progress {
    /// `None` unless a query is running on a backend that reports it.
    pub fn step(&self) -> Option<Step> {
        *lock(&self.0)
    }

    /// Replaces the step.
    pub fn report(&self, step: Option<Step>) {
        *lock(&self.0) = step;
    }
}
