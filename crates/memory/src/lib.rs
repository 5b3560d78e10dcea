//! The memory limit, and rows that move to disk to keep it.
//!
//! An operator has an [`Account`] in a [`Pool`]. Rows that wait are in a [`Pile`], which any thread may spill at any
//! time. What must stay in memory, such as a hash table, is covered by a [`Reservation`].

mod account;
mod batch;
mod file;
mod pile;
mod pool;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use account::{Account, Reservation};
pub use batch::{BATCH_ROWS, Batch};
pub use pile::Pile;
pub use pool::{LIMIT_EXCEEDED, Pool};

/// Locks a mutex even if a thread panicked in it: that panic already fails the query.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
