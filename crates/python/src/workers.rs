//! The idle workers of one session. A call takes one or starts one, and gives it back unless it fails.

use std::sync::{Arc, Mutex, Weak};

use planforge_ir::{Error, Interrupt, Result};
use planforge_memory::lock;

use crate::process::{Process, interpreter};

/// A pool. Its processes end with its last clone.
#[derive(Clone, Default)]
pub struct Workers(Arc<Mutex<Vec<Worker>>>);

pub(crate) struct Worker {
    pub process: Process,
    /// The numbers of the calls whose functions it holds, each with whether its query still exists.
    pub held: Vec<(u64, Weak<()>)>,
}

impl Workers {
    /// One that holds this call's function is preferred, so that a query which needs few workers sets up few.
    pub(crate) fn take(&self, call: u64, version: &str, interrupt: &Interrupt) -> Result<Worker> {
        let mut idle = lock(&self.0);
        idle.retain_mut(|worker| worker.process.is_alive());
        let holding = idle.iter().position(|worker| worker.held.iter().any(|(own, _)| *own == call));
        let found = holding.or((!idle.is_empty()).then_some(0)).map(|place| idle.remove(place));
        drop(idle);
        let worker = match found {
            Some(worker) => worker,
            None => Worker { process: Process::start(interrupt)?, held: Vec::new() },
        };
        if worker.process.version != version {
            let (own, program) = (&worker.process.version, interpreter());
            let message =
                format!("The worker {} is Python {own}, and the program is Python {version}.", program.display());
            let help = format!("set PYSPARK_PYTHON for the server to a Python {version}");
            return Err(Error::new("PYTHON_VERSION_MISMATCH", message).with_help(help));
        }
        Ok(worker)
    }

    pub(crate) fn give_back(&self, worker: Worker) {
        lock(&self.0).insert(0, worker);
    }
}
