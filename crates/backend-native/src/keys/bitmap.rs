//! Ranges and exact sets of integer keys.

use crate::batch::indices_where;
use crate::simd::accelerated;

/// The least and the greatest of some keys.
#[derive(Clone, Copy, Debug)]
pub struct KeyRange {
    pub min: i64,
    pub max: i64,
}

impl KeyRange {
    pub fn of(keys: &[i64]) -> Option<KeyRange> {
        let first = *keys.first()?;
        let (min, max) = accelerated(
            #[inline(always)]
            || keys.iter().fold((first, first), |(min, max), &key| (min.min(key), max.max(key))),
        );
        Some(KeyRange { min, max })
    }

    pub fn cover(self, other: KeyRange) -> KeyRange {
        KeyRange { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// How many integers it holds, or one fewer if it holds them all.
    pub fn span(self) -> u64 {
        self.max.abs_diff(self.min).saturating_add(1)
    }

    /// A key's distance from the start, which for a key outside is at least the span.
    #[inline(always)]
    pub fn offset(self, key: i64) -> u64 {
        key.wrapping_sub(self.min) as u64
    }
}

/// A set with a bit for each integer of a range.
pub struct Bitmap {
    pub range: KeyRange,
    /// The last word is empty, and stands for all keys outside the range.
    words: Vec<u64>,
}

impl Bitmap {
    pub fn new(range: KeyRange, keys: &[i64]) -> Bitmap {
        let mut words = vec![0; range.span().div_ceil(64) as usize + 1];
        for &key in keys {
            let offset = range.offset(key);
            words[(offset / 64) as usize] |= 1 << (offset % 64);
        }
        Bitmap { range, words }
    }

    /// The indices of the keys that are members.
    pub fn members(&self, keys: &[i64]) -> Vec<u32> {
        let (range, words) = (self.range, &self.words[..]);
        let Some(outside) = words.len().checked_sub(1) else { return Vec::new() };
        indices_where(keys.iter().map(|&key| {
            let offset = range.offset(key);
            words[(offset / 64).min(outside as u64) as usize] >> (offset % 64) & 1 == 1
        }))
    }

    /// For each word, the number of members before it. The last is the number of all.
    pub fn ranks(&self) -> Vec<u32> {
        let mut members = 0;
        let before = |word: &u64| {
            members += word.count_ones();
            members - word.count_ones()
        };
        self.words.iter().map(before).collect()
    }

    /// The number of members below a member.
    #[inline(always)]
    pub fn rank(&self, ranks: &[u32], key: i64) -> u32 {
        let offset = self.range.offset(key);
        let word = (offset / 64) as usize;
        ranks[word] + (self.words[word] & ((1 << (offset % 64)) - 1)).count_ones()
    }
}
