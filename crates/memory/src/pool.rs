//! Counts what all operators hold, and spills the largest piles when that nears the limit.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use planforge_ir::{Error, Result};

use crate::lock;
use crate::pile::Contents;

/// The class of the error for what neither fits the limit nor can spill.
pub const LIMIT_EXCEEDED: &str = "UNABLE_TO_ACQUIRE_MEMORY";

/// The share of the machine's or the container's memory that is the limit unless one is given.
const DEFAULT_SHARE: f64 = 0.6;
/// The share of the limit that is counted. The rest is for pages being decoded, batches on their way, and the allocator.
const COUNTED_SHARE: f64 = 0.7;
/// So much may be reserved under any limit, since the process itself needs as much.
const ALWAYS_GRANTED: usize = 32 << 20;

/// The memory of any number of queries.
#[derive(Debug)]
pub struct Pool {
    limit: usize,
    is_given: bool,
    folder: PathBuf,
    /// The bytes of piles in memory, and of reservations.
    pub(crate) piled: AtomicUsize,
    pub(crate) reserved: AtomicUsize,
    piles: Mutex<Vec<Weak<Contents>>>,
}

impl Pool {
    /// Without a limit it has a share of the machine's memory, and without a folder it spills to the temporary one.
    pub fn new(limit: Option<usize>, folder: Option<PathBuf>) -> Arc<Pool> {
        Arc::new(Pool {
            limit: limit.unwrap_or_else(default_limit),
            is_given: limit.is_some(),
            folder: folder.unwrap_or_else(std::env::temp_dir),
            piled: 0.into(),
            reserved: 0.into(),
            piles: Mutex::default(),
        })
    }

    /// The one of all queries that were given no other.
    pub fn of_process() -> Arc<Pool> {
        static POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Pool::new(None, None));
        POOL.clone()
    }

    /// In bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The limit, unless it is the default.
    pub fn given_limit(&self) -> Option<usize> {
        self.is_given.then_some(self.limit)
    }

    /// Where it spills.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether so many more bytes can stay reserved for long, and leave the threads their shares.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.reserved.load(Relaxed).saturating_add(bytes) <= self.limit / 5 * 2
    }

    /// What each of so many threads may reserve for its own piece of work.
    pub fn share_of(&self, threads: usize) -> usize {
        self.limit / 10 * 3 / threads
    }

    /// The error for an operator that needs more than the limit.
    pub fn exceeded(&self, operator: &str, what: &str) -> Error {
        let limit = self.limit as f64 / f64::from(1 << 20);
        let message = format!("{operator} needs more memory than the limit of {limit:.1} MB, for {what}.");
        Error::new(LIMIT_EXCEEDED, message).with_help("raise --memory-limit")
    }

    pub(crate) fn is_overdrawn(&self) -> bool {
        self.reserved.load(Relaxed) > self.limit.max(ALWAYS_GRANTED)
    }

    pub(crate) fn register(&self, pile: &Arc<Contents>) {
        let mut piles = lock(&self.piles);
        if piles.len() == piles.capacity() {
            piles.retain(|pile| pile.strong_count() > 0);
            let alive = piles.len();
            piles.reserve(alive);
        }
        piles.push(Arc::downgrade(pile));
    }

    /// Spills until the count is low enough or nothing is left to spill. The caller must hold no pile's lock.
    pub(crate) fn relieve(&self) -> Result<()> {
        let most = (self.limit as f64 * COUNTED_SHARE) as usize;
        while self.piled.load(Relaxed) + self.reserved.load(Relaxed) > most {
            let largest = lock(&self.piles).iter().filter_map(Weak::upgrade).max_by_key(|pile| pile.held_bytes());
            let Some(largest) = largest.filter(|pile| pile.held_bytes() > 0) else { break };
            largest.spill()?;
        }
        Ok(())
    }
}

fn default_limit() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    let known = container.into_iter().chain([system.total_memory()]).filter(|bytes| *bytes > 0).min();
    known.map_or(usize::MAX, |bytes| (bytes as f64 * DEFAULT_SHARE) as usize)
}
