//! Stops a running query from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::{Error, Result};

/// Any clone can be raised, and all then stay raised.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// How long a thread may wait before it checks again.
    pub const PATIENCE: Duration = Duration::from_millis(50);

    /// Makes the queries that have it fail.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Fails once it is raised.
    pub fn check(&self) -> Result<()> {
        match self.0.load(Relaxed) {
            true => Err(Error::new("OPERATION_CANCELED", "The operation has been canceled.")),
            false => Ok(()),
        }
    }

    /// Waits for a channel's next message, or `None` at its end, unless it is raised first.
    pub fn receive<T>(&self, channel: &Receiver<T>) -> Result<Option<T>> {
        loop {
            self.check()?;
            match channel.recv_timeout(Interrupt::PATIENCE) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return Ok(outcome.ok()),
            }
        }
    }
}
