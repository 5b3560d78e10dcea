//! A hash table that numbers packed keys densely, in order of first appearance.
//!
//! It probes linearly, and is at most half full. A slot has the high half of a key's hash and its number plus one,
//! so most mismatches and all growth need no look at the keys.

use super::mix;

const NUMBER_BITS: u64 = u32::MAX as u64;
/// From this many slots on, a table does not fit a core's cache.
const UNCACHED_SLOTS: usize = 1 << 15;
/// How many keys' slots are fetched together.
const FETCH_ROWS: usize = 512;

/// Keys of one number of words.
pub struct KeyTable {
    width: usize,
    slots: Vec<u64>,
    /// What a hash is shifted by to give its first slot.
    shift: u32,
    keys: Vec<u64>,
}

impl KeyTable {
    pub fn new(width: usize) -> KeyTable {
        KeyTable { width, slots: vec![0; 2], shift: 63, keys: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.keys.len() / self.width
    }

    pub fn bytes(&self) -> usize {
        size_of::<u64>() * (self.slots.len() + self.keys.capacity())
    }

    /// Makes room for this many more keys.
    pub fn reserve(&mut self, more: usize) {
        let size = (2 * (self.len() + more)).next_power_of_two().min(1 << 32);
        if size <= self.slots.len() {
            return;
        }
        let old = std::mem::replace(&mut self.slots, vec![0; size]);
        self.shift = 64 - size.trailing_zeros();
        for entry in old.into_iter().filter(|&entry| entry != 0) {
            let mut slot = (entry >> self.shift) as usize;
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (size - 1);
            }
            self.slots[slot] = entry;
        }
    }

    /// The number of each key. The rows whose keys were new go to `fresh`.
    pub fn insert(&mut self, words: &[u64], fresh: &mut Vec<u32>) -> Vec<u32> {
        self.reserve(words.len() / self.width);
        match self.width {
            1 => self.insert_of_width(1, words, fresh),
            2 => self.insert_of_width(2, words, fresh),
            3 => self.insert_of_width(3, words, fresh),
            width => self.insert_of_width(width, words, fresh),
        }
    }

    /// The rows whose keys it has, and those keys' numbers.
    pub fn find(&self, words: &[u64]) -> (Vec<u32>, Vec<u32>) {
        match self.width {
            1 => self.find_of_width(1, words),
            2 => self.find_of_width(2, words),
            width => self.find_of_width(width, words),
        }
    }

    #[inline(always)]
    fn insert_of_width(&mut self, width: usize, words: &[u64], fresh: &mut Vec<u32>) -> Vec<u32> {
        let mut numbers = vec![0; words.len() / width];
        let mut count = self.len() as u32;
        for (part, (words, numbers)) in words.chunks(FETCH_ROWS * width).zip(numbers.chunks_mut(FETCH_ROWS)).enumerate()
        {
            self.fetch(width, words);
            for (row, (key, number)) in words.chunks_exact(width).zip(numbers).enumerate() {
                *number = self.search(width, key).unwrap_or_else(|(slot, tag)| {
                    count += 1;
                    self.slots[slot] = tag | u64::from(count);
                    self.keys.extend_from_slice(key);
                    fresh.push((part * FETCH_ROWS + row) as u32);
                    count - 1
                });
            }
        }
        numbers
    }

    #[inline(always)]
    fn find_of_width(&self, width: usize, words: &[u64]) -> (Vec<u32>, Vec<u32>) {
        let (mut rows, mut numbers) =
            (Vec::with_capacity(words.len() / width), Vec::with_capacity(words.len() / width));
        for (part, words) in words.chunks(FETCH_ROWS * width).enumerate() {
            self.fetch(width, words);
            for (row, key) in words.chunks_exact(width).enumerate() {
                if let Ok(number) = self.search(width, key) {
                    rows.push((part * FETCH_ROWS + row) as u32);
                    numbers.push(number);
                }
            }
        }
        (rows, numbers)
    }

    /// Loads the keys' first slots in a loop without branches, in which the cache misses overlap.
    #[inline(always)]
    fn fetch(&self, width: usize, words: &[u64]) {
        if self.slots.len() >= UNCACHED_SLOTS {
            let first_slots = words.chunks_exact(width).map(|key| self.slots[(hash(key) >> self.shift) as usize]);
            std::hint::black_box(first_slots.fold(0, |all, entry| all ^ entry));
        }
    }

    /// The key's number, or else the free slot for it and the half of its hash that goes there.
    #[inline(always)]
    fn search(&self, width: usize, key: &[u64]) -> Result<u32, (usize, u64)> {
        let tag = hash(key) & !NUMBER_BITS;
        let mut slot = (tag >> self.shift) as usize;
        loop {
            let entry = self.slots[slot];
            if entry == 0 {
                return Err((slot, tag));
            }
            let number = entry as u32 - 1;
            if entry & !NUMBER_BITS == tag && self.keys[number as usize * width..][..width].iter().eq(key) {
                return Ok(number);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }
}

#[inline(always)]
fn hash(key: &[u64]) -> u64 {
    key.iter().fold(0, |hash, &word| mix(hash, word))
}
