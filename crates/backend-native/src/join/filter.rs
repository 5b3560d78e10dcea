//! Filters that a join's build side sends back to the scans of its probe side.
//!
//! A filter never rejects a key that the build side has, and may pass others, so a scan is free to ignore it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef};
use planforge_ir::Result;

use crate::batch::indices_where;
use crate::keys::{Bitmap, KeyRange, integers, mix};

/// The place where a build side leaves the set of one key column's values.
#[derive(Default)]
pub struct JoinFilter {
    /// The rows of the largest scan that would use it.
    scanned_rows: AtomicU64,
    keys: OnceLock<KeySet>,
}

impl JoinFilter {
    /// Says that a scan of about this many rows would use it.
    pub fn subscribe(&self, rows: f64) {
        self.scanned_rows.fetch_max(rows as u64, Relaxed);
    }

    /// Makes the set from all parts of the build side's column, if it has up to 64 bits and the work can pay.
    pub fn publish(&self, rows: usize, parts: impl Iterator<Item = Result<ArrayRef>>) -> Result<()> {
        if rows as u64 >= self.scanned_rows.load(Relaxed) {
            return Ok(());
        }
        let mut keys = Vec::with_capacity(rows);
        for part in parts {
            let part = part?;
            let Some(values) = integers(&part) else { return Ok(()) };
            match part.nulls() {
                None => keys.extend_from_slice(&values),
                Some(nulls) => keys.extend(nulls.valid_indices().map(|row| values[row])),
            }
        }
        self.keys.get_or_init(|| KeySet::new(&keys));
        Ok(())
    }

    pub fn keys(&self) -> Option<&KeySet> {
        self.keys.get()
    }
}

/// At least the keys of a build side.
pub enum KeySet {
    Empty,
    Exact(Bitmap),
    Bloom(Bloom),
}

impl KeySet {
    fn new(keys: &[i64]) -> KeySet {
        match KeyRange::of(keys) {
            None => KeySet::Empty,
            Some(range) if range.span() <= (128 * keys.len() as u64).max(1 << 23) => {
                KeySet::Exact(Bitmap::new(range, keys))
            }
            Some(range) => KeySet::Bloom(Bloom::new(range, keys)),
        }
    }

    /// Whether it may have a key in this range.
    pub fn overlaps(&self, other: KeyRange) -> bool {
        match self {
            KeySet::Empty => false,
            KeySet::Exact(Bitmap { range, .. }) | KeySet::Bloom(Bloom { range, .. }) => {
                range.min <= other.max && other.min <= range.max
            }
        }
    }

    /// The rows whose keys it may have.
    pub fn passing(&self, array: &ArrayRef) -> Vec<u32> {
        let mut rows = match (self, integers(array)) {
            (KeySet::Exact(bitmap), Some(keys)) => bitmap.members(&keys),
            (KeySet::Bloom(bloom), Some(keys)) => indices_where(keys.iter().map(|&key| bloom.contains(key))),
            _ => Vec::new(),
        };
        if let Some(nulls) = array.nulls() {
            rows.retain(|&row| nulls.is_valid(row as usize));
        }
        rows
    }
}

/// A Bloom filter that keeps each key's three bits in one word.
pub struct Bloom {
    range: KeyRange,
    words: Vec<u64>,
}

impl Bloom {
    fn new(range: KeyRange, keys: &[i64]) -> Bloom {
        let mut bloom = Bloom { range, words: vec![0; (keys.len() / 4).next_power_of_two().max(512)] };
        for &key in keys {
            let (word, bits) = bloom.place(key);
            bloom.words[word] |= bits;
        }
        bloom
    }

    #[inline(always)]
    fn place(&self, key: i64) -> (usize, u64) {
        let hash = mix(0, key as u64);
        let word = ((hash >> 32) * self.words.len() as u64) >> 32;
        (word as usize, 1 << (hash >> 26 & 63) | 1 << (hash >> 20 & 63) | 1 << (hash >> 14 & 63))
    }

    #[inline(always)]
    fn contains(&self, key: i64) -> bool {
        let (word, bits) = self.place(key);
        self.words[word] & bits == bits
    }
}
