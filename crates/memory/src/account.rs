//! One operator's part in a pool: its name for errors, its spill file, and its reservations.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use planforge_ir::{Error, Result};

use crate::Pool;
use crate::file::SpillFile;

/// Its file goes when the last of its piles does.
pub struct Account {
    pool: Arc<Pool>,
    operator: String,
    pub(crate) file: SpillFile,
    pub(crate) on_spill: Box<dyn Fn(usize) + Send + Sync>,
}

impl Account {
    /// `operator` starts a sentence. `on_spill` is told of all bytes that are written.
    pub fn new(pool: &Arc<Pool>, operator: String, on_spill: impl Fn(usize) + Send + Sync + 'static) -> Arc<Account> {
        Arc::new(Account { pool: pool.clone(), operator, file: SpillFile::default(), on_spill: Box::new(on_spill) })
    }

    /// The pool that it draws on.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Makes room for bytes that cannot spill. `what` says what they hold.
    pub fn reserve(self: &Arc<Self>, bytes: usize, what: &'static str) -> Result<Reservation> {
        let mut reservation = Reservation { account: self.clone(), bytes: 0, what };
        reservation.resize(bytes).map(|()| reservation)
    }

    pub(crate) fn spill_error(&self, cause: impl std::fmt::Display) -> Error {
        let message = format!("{} cannot spill to {}: {cause}.", self.operator, self.pool.folder().display());
        Error::new("SPILL_FAILED", message).with_help("give --spill-dir a folder with room, or raise --memory-limit")
    }
}

/// Bytes that count against the limit until it is dropped.
pub struct Reservation {
    account: Arc<Account>,
    bytes: usize,
    what: &'static str,
}

impl Reservation {
    /// Covers so many bytes from now on.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let (Account { pool, operator, .. }, before) = (&*self.account, std::mem::replace(&mut self.bytes, bytes));
        if bytes <= before {
            pool.reserved.fetch_sub(before - bytes, Relaxed);
            return Ok(());
        }
        pool.reserved.fetch_add(bytes - before, Relaxed);
        if pool.is_overdrawn() { Err(pool.exceeded(operator, self.what)) } else { pool.relieve() }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.account.pool.reserved.fetch_sub(self.bytes, Relaxed);
    }
}
