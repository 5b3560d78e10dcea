//! The loops that use AVX2 where the processor has it. Each has a plain twin, which on ARM the compiler turns into NEON
//! as far as it can.
#![allow(unsafe_code)]

/// Runs a closure that is marked `#[inline(always)]`, compiled for AVX2 and POPCNT if the processor has them.
#[inline(always)]
pub fn accelerated<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_present() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::run(work) };
    }
    work()
}

/// Unpacks groups of eight values of one width in bits.
#[derive(Clone, Copy)]
pub struct Unpacker {
    width: usize,
    /// For each value of a group, its four bytes in its half of the group, and the bits to drop from them.
    bytes: [u8; 32],
    shifts: [u32; 8],
    has_avx2: bool,
}

impl Unpacker {
    /// A group is read with up to so many bytes after it.
    pub const MARGIN: usize = 16;

    /// `None` if a value can span more than four bytes.
    pub fn new(width: usize) -> Option<Unpacker> {
        let bit = |value: usize| value * width - value / 4 * (width / 2 * 8);
        (width <= 25).then(|| Unpacker {
            width,
            bytes: std::array::from_fn(|place| (bit(place / 4) / 8 + place % 4) as u8),
            shifts: std::array::from_fn(|value| (bit(value) % 8) as u32),
            has_avx2: avx2::is_present(),
        })
    }

    /// The group at the start of some bytes, which go on for [`Unpacker::MARGIN`] more.
    #[inline(always)]
    pub fn group(&self, data: &[u8]) -> [u32; 8] {
        let halves = [&data[..16], &data[self.width / 2..][..16]];
        let mask = (1 << self.width) - 1;
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: the processor has the features, and each half has 16 bytes.
            return unsafe { avx2::unpack(halves, &self.bytes, &self.shifts, mask) };
        }
        std::array::from_fn(|value| {
            let start = usize::from(self.bytes[4 * value]);
            let word = halves[value / 4][start..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
            word >> self.shifts[value] & mask
        })
    }
}

/// For each set bit in turn the next value, and for each other a filler. `values` goes on for eight more.
pub fn spread(values: &[u32], bits: &[u8], filler: u32) -> Vec<u32> {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_present() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::spread(values, bits, filler) };
    }
    spread_plainly(values, bits, filler)
}

fn spread_plainly(values: &[u32], bits: &[u8], filler: u32) -> Vec<u32> {
    let mut next = 0;
    let value = |row: usize| {
        let is_set = bits[row / 8] >> (row % 8) & 1 == 1;
        next += usize::from(is_set);
        std::hint::select_unpredictable(is_set, values[next - usize::from(is_set)], filler)
    };
    (0..8 * bits.len()).map(value).collect()
}

/// The indices of the keys whose bit is set. A key counts from `first`, and the last word stands for all beyond it.
pub fn members(keys: &[u32], first: u32, words: &[u32]) -> Vec<u32> {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_present() && !words.is_empty() {
        // SAFETY: the processor has the features, and there is a last word.
        return unsafe { avx2::members(keys, first, words) };
    }
    members_plainly(keys, first, words)
}

fn members_plainly(keys: &[u32], first: u32, words: &[u32]) -> Vec<u32> {
    crate::batch::indices_where(keys.iter().map(|key| {
        let offset = key.wrapping_sub(first);
        words[(offset as usize / 32).min(words.len() - 1)] >> (offset % 32) & 1 == 1
    }))
}

#[cfg(not(target_arch = "x86_64"))]
mod avx2 {
    pub fn is_present() -> bool {
        false
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    /// For each byte, the number of set bits below each of its bits, and then the places of its set bits.
    static RANKS_AND_PLACES: [[[u32; 8]; 256]; 2] = {
        let (mut tables, mut entry) = ([[[0; 8]; 256]; 2], 0);
        while entry < 256 * 8 {
            let (byte, bit) = (entry / 8, entry % 8);
            let rank = (byte as u32 & ((1 << bit) - 1)).count_ones();
            tables[0][byte][bit] = if byte >> bit & 1 == 1 { rank } else { u32::MAX };
            tables[1][byte][rank as usize] = bit as u32;
            entry += 1;
        }
        tables
    };

    pub fn is_present() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2,bmi2,popcnt")]
    pub fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn vector(lanes: [u32; 8]) -> __m256i {
        // SAFETY: both are 32 bytes, of which any are valid.
        unsafe { transmute(lanes) }
    }

    #[inline(always)]
    fn lanes(vector: __m256i) -> [u32; 8] {
        // SAFETY: both are 32 bytes, of which any are valid.
        unsafe { transmute(vector) }
    }

    /// # Safety
    /// Each half must have 16 bytes.
    #[inline]
    #[target_feature(enable = "avx2,bmi2,popcnt")]
    pub unsafe fn unpack([low, high]: [&[u8]; 2], bytes: &[u8; 32], shifts: &[u32; 8], mask: u32) -> [u32; 8] {
        // SAFETY: each load is of as many bytes as its slice or array has.
        let (data, bytes) = unsafe {
            (_mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()), _mm256_loadu_si256(bytes.as_ptr().cast()))
        };
        lanes(_mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(data, bytes), vector(*shifts)), vector([mask; 8])))
    }

    #[target_feature(enable = "avx2,bmi2,popcnt")]
    pub fn spread(mut values: &[u32], bits: &[u8], filler: u32) -> Vec<u32> {
        let mut groups = Vec::with_capacity(bits.len());
        for &byte in bits {
            let ranks = vector(RANKS_AND_PLACES[0][usize::from(byte)]);
            let moved = _mm256_permutevar8x32_epi32(vector(values.as_chunks().0[0]), ranks);
            groups.push(lanes(_mm256_blendv_epi8(moved, vector([filler; 8]), ranks)));
            values = &values[byte.count_ones() as usize..];
        }
        groups.into_flattened()
    }

    /// # Safety
    /// There must be a word.
    #[target_feature(enable = "avx2,bmi2,popcnt")]
    pub unsafe fn members(keys: &[u32], first: u32, words: &[u32]) -> Vec<u32> {
        let (groups, rest) = keys.as_chunks::<8>();
        let (mut rows, mut count) = (vec![0; keys.len()], 0);
        let last = vector([(words.len() - 1).min(i32::MAX as usize) as u32; 8]);
        for (start, group) in (0..).step_by(8).zip(groups) {
            let offsets = _mm256_sub_epi32(vector(*group), vector([first; 8]));
            let places = _mm256_min_epu32(_mm256_srli_epi32::<5>(offsets), last);
            // SAFETY: no place is beyond the last word's.
            let found = unsafe { _mm256_i32gather_epi32::<4>(words.as_ptr().cast(), places) };
            let signs = _mm256_sllv_epi32(found, _mm256_andnot_si256(offsets, vector([31; 8])));
            let byte = _mm256_movemask_ps(_mm256_castsi256_ps(signs)) as u8;
            let chosen = _mm256_add_epi32(vector(RANKS_AND_PLACES[1][usize::from(byte)]), vector([start; 8]));
            rows[count..count + 8].copy_from_slice(&lanes(chosen));
            count += byte.count_ones() as usize;
        }
        rows.truncate(count);
        let done = (keys.len() - rest.len()) as u32;
        rows.extend(super::members_plainly(rest, first, words).into_iter().map(|row| done + row));
        rows
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_width_is_unpacked_in_both_ways() {
        let data: [u8; 48] = StdRng::seed_from_u64(1).random();
        let bit = |place: usize| u32::from(data[place / 8] >> (place % 8) & 1);
        for width in 0..=25 {
            let expected: [u32; 8] =
                std::array::from_fn(|value| (0..width).map(|own| bit(value * width + own) << own).sum());
            let unpacker = Unpacker::new(width).unwrap();
            assert_eq!([unpacker, Unpacker { has_avx2: false, ..unpacker }].map(|way| way.group(&data)), [expected; 2]);
        }
    }

    #[test]
    fn values_are_spread_over_the_set_bits() {
        let (values, bytes) = (Vec::from_iter(1..1100), Vec::from_iter(0..=255));
        assert_eq!(spread(&values, &[0b1000_0101], 0), [1, 0, 2, 0, 0, 0, 0, 3]);
        assert_eq!(spread(&values, &bytes, 7), spread_plainly(&values, &bytes, 7));
    }

    #[test]
    fn members_are_found_and_keys_outside_are_not() {
        let keys = [10, 9, 11, 12, 42, 74, 75, u32::MAX, 0, 43, 12];
        assert_eq!(members(&keys, 10, &[0b101, 0b10, 0]), [0, 3, 9, 10]);
        let random = &mut StdRng::seed_from_u64(2);
        let (keys, words) =
            (Vec::from_iter((0..5_003).map(|_| random.random_range(0..400))), random.random::<[u32; 9]>());
        assert_eq!(members(&keys, 30, &words), members_plainly(&keys, 30, &words));
    }
}
