//! Batches that wait, in memory or on disk. Each keeps its place in the order.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use planforge_ir::{Error, Result};

use crate::{Account, Batch, file, lock};

/// A pile spills so much at a time, so that one call neither takes long nor needs a large buffer.
const SPILL_BYTES: usize = 1 << 20;

/// Any number of threads may add to it and read it.
pub struct Pile(Arc<Contents>);

pub(crate) struct Contents {
    account: Arc<Account>,
    held_bytes: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The first batches, as their places in the file.
    stored: Vec<Range<u64>>,
    /// The rest, each with its bytes.
    held: VecDeque<(Batch, usize)>,
    rows: usize,
    bytes: usize,
}

impl Pile {
    /// An empty one.
    pub fn new(account: &Arc<Account>) -> Pile {
        Pile(Arc::new(Contents { account: account.clone(), held_bytes: 0.into(), state: Mutex::default() }))
    }

    /// Adds a batch, unless it is empty.
    pub fn push(&self, batch: Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let (pool, batch) = (self.0.account.pool(), batch.compact());
        let (bytes, mut state) = (batch.bytes(), lock(&self.0.state));
        let is_first = state.rows == 0;
        (state.rows, state.bytes) = (state.rows + batch.rows, state.bytes + bytes);
        state.held.push_back((batch, bytes));
        self.0.held_bytes.fetch_add(bytes, Relaxed);
        pool.piled.fetch_add(bytes, Relaxed);
        drop(state);
        if is_first {
            pool.register(&self.0);
        }
        pool.relieve()
    }

    /// The number of its batches.
    pub fn len(&self) -> usize {
        let state = lock(&self.0.state);
        state.stored.len() + state.held.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.rows() == 0
    }

    /// The rows of all.
    pub fn rows(&self) -> usize {
        lock(&self.0.state).rows
    }

    /// The bytes that all would take in memory.
    pub fn bytes(&self) -> usize {
        lock(&self.0.state).bytes
    }

    /// The batch at a place in the order.
    pub fn get(&self, place: usize) -> Result<Batch> {
        let state = lock(&self.0.state);
        let Some(stored) = state.stored.get(place).cloned() else {
            let held = state.held.get(place - state.stored.len());
            return held.map(|(batch, _)| batch.clone()).ok_or_else(|| Error::internal("A pile lacks a batch."));
        };
        drop(state);
        self.0.account.file.read(&stored).map_err(|cause| self.0.account.spill_error(cause))
    }

    /// Those that it has now, in order.
    pub fn batches(&self) -> impl Iterator<Item = Result<Batch>> + '_ {
        (0..self.len()).map(|place| self.get(place))
    }

    /// Drops all.
    pub fn clear(&self) {
        let mut state = lock(&self.0.state);
        *state = State::default();
        self.0.release(self.0.held_bytes());
    }
}

impl fmt::Debug for Pile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.rows())
    }
}

impl Drop for Pile {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Contents {
    pub fn held_bytes(&self) -> usize {
        self.held_bytes.load(Relaxed)
    }

    fn release(&self, bytes: usize) {
        self.held_bytes.fetch_sub(bytes, Relaxed);
        self.account.pool().piled.fetch_sub(bytes, Relaxed);
    }

    /// Writes some of the oldest batches out. After a failure they are still in memory.
    pub fn spill(&self) -> Result<()> {
        let (account, mut state) = (&self.account, lock(&self.state));
        let (mut bytes, mut places) = (Vec::new(), Vec::new());
        while let Some((batch, _)) = state.held.get(places.len()).filter(|_| bytes.len() < SPILL_BYTES) {
            let start = bytes.len() as u64;
            file::encode(batch, &mut bytes)?;
            places.push(start..bytes.len() as u64);
        }
        let start = account.file.append(account.pool().folder(), &bytes).map_err(|cause| account.spill_error(cause))?;
        (account.on_spill)(bytes.len());
        self.release(state.held.drain(..places.len()).map(|(_, bytes)| bytes).sum());
        state.stored.extend(places.into_iter().map(|place| start + place.start..start + place.end));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, StringViewArray};

    use super::*;
    use crate::{LIMIT_EXCEEDED, Pool};

    fn batch(first: i64) -> Batch {
        let numbers = Int64Array::from_iter((first..first + 100).map(|number| (number % 7 != 0).then_some(number)));
        let texts =
            StringViewArray::from_iter_values((first..first + 100).map(|number| format!("the number is {number}")));
        Batch { columns: vec![Arc::new(numbers), Arc::new(texts)], rows: 100 }
    }

    #[test]
    fn batches_come_back_in_order_and_memory_stays_under_the_limit() {
        let pool = Pool::new(Some(20_000), None);
        let pile = Pile::new(&Account::new(&pool, "A test".into(), drop));
        for first in 0..50 {
            pile.push(batch(first)).unwrap();
            assert!(pool.piled.load(Relaxed) <= 20_000);
        }
        assert!(pile.batches().map(|batch| batch.unwrap().columns).eq((0..50).map(|first| batch(first).columns)));
        drop(pile);
        assert_eq!(pool.piled.load(Relaxed), 0);
    }

    #[test]
    fn a_reservation_pushes_piles_out_and_a_huge_one_is_refused() {
        let pool = Pool::new(Some(1 << 20), None);
        let account = Account::new(&pool, "A test".into(), drop);
        let pile = Pile::new(&account);
        pile.push(batch(0)).unwrap();
        let mut reservation = account.reserve(1 << 20, "a table").unwrap();
        assert_eq!((pool.piled.load(Relaxed), pile.get(0).unwrap().columns), (0, batch(0).columns));
        assert_eq!(reservation.resize(1 << 30).unwrap_err().class(), LIMIT_EXCEEDED);
        drop(reservation);
        assert_eq!(pool.reserved.load(Relaxed), 0);
    }
}
