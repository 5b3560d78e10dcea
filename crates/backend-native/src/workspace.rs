//! What one operator has to work with: its account in the pool, and the memory of one thread.

use std::sync::Arc;

use planforge_backend::{Gauge, Resources};
use planforge_memory::{Account, Pile};

#[derive(Clone)]
pub struct Workspace {
    pub account: Arc<Account>,
    /// The bytes that one thread may reserve.
    pub share: usize,
}

impl Workspace {
    /// `operator` names it in errors.
    pub fn new(resources: &Resources, operator: &str, gauge: Option<Gauge>) -> Workspace {
        let count =
            move |bytes: usize| gauge.iter().for_each(|gauge| gauge.update(|all| all.spilled_bytes += bytes as u64));
        let account = Account::new(&resources.memory, format!("`{operator}`"), count);
        Workspace { account, share: resources.memory.share_of(resources.threads.get()) }
    }

    pub fn pile(&self) -> Pile {
        Pile::new(&self.account)
    }
}
