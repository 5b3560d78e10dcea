//! Packs keys of any columns into a few 64-bit words a row, equal exactly when the keys are.
//!
//! A string takes 32 or 64 bits while all are short enough, and otherwise those of its view, in which the place
//! of a long string is replaced by a number that only equal strings share.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType as ArrowType;
use hashbrown::HashTable;

use super::{Bits, INLINE_BYTES, hash_bytes, long_bytes};
use crate::batch::Batch;

/// The room that a column takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Shape {
    bits: u32,
    nullable: bool,
}

/// Where each column lies in a row's words.
#[derive(Clone, Debug, Default)]
pub struct Packing {
    shapes: Vec<Shape>,
    /// For each column, the first bit of its value and the bit that marks NULL. Only 128 bits span two words.
    places: Vec<(u32, u32)>,
    width: usize,
}

impl Packing {
    /// Room for any values of these columns' types, and for NULL in those marked.
    pub fn for_types(keys: &Batch, nullable: &[bool]) -> Packing {
        let shape = |(array, &nullable): (&ArrayRef, _)| Shape { bits: most_bits(array.data_type()), nullable };
        Packing::new(keys.columns.iter().zip(nullable).map(shape).collect())
    }

    /// A packing that holds these keys as well as all that this one does, unless this one already holds them.
    pub fn widened_for(&self, keys: &Batch) -> Option<Packing> {
        let shape = |(column, array): (usize, &ArrayRef)| {
            let old = self.shapes.get(column).copied().unwrap_or_default();
            let most = most_bits(array.data_type());
            let bits = match (old.bits < most && most == 128).then(|| Bits::of(array)) {
                Some(Bits::Views(views, _)) => match views.iter().fold(0, |lengths, &view| lengths | view as u32) {
                    0..4 => 32,
                    4..8 => 64,
                    _ => most,
                },
                _ => most,
            };
            Shape { bits: bits.max(old.bits), nullable: old.nullable || array.null_count() > 0 }
        };
        let shapes: Vec<Shape> = keys.columns.iter().enumerate().map(shape).collect();
        (shapes != self.shapes).then(|| Packing::new(shapes))
    }

    fn new(shapes: Vec<Shape>) -> Packing {
        let mut order: Vec<usize> = (0..shapes.len()).collect();
        // All sizes are powers of two, so laying the largest first aligns each to its size.
        order.sort_by_key(|&column| std::cmp::Reverse(shapes[column].bits));
        let mut places = vec![(0, 0); shapes.len()];
        let mut used = 0;
        for column in order {
            places[column].0 = used;
            used += shapes[column].bits;
        }
        for (place, _) in places.iter_mut().zip(&shapes).filter(|(_, shape)| shape.nullable) {
            place.1 = used;
            used += 1;
        }
        Packing { shapes, places, width: used.div_ceil(64).max(1) as usize }
    }

    /// The number of words of a row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The words of each row in turn. A NULL in a column that has no room for it packs as some value.
    pub fn pack(&self, keys: &Batch, mut number_of: impl FnMut(&[u8]) -> u64) -> Vec<u64> {
        let mut words = vec![0; keys.rows * self.width];
        for ((array, shape), &(place, null_place)) in keys.columns.iter().zip(&self.shapes).zip(&self.places) {
            let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
            match Bits::of(array) {
                Bits::Integers(values) => {
                    let mask = u64::MAX >> (64 - shape.bits);
                    self.fill(&mut words, place, nulls, values.iter().map(|&value| value as u64 & mask));
                }
                Bits::Wide(values) => {
                    self.fill(&mut words, place, nulls, values.iter().map(|&value| value as u64));
                    self.fill(&mut words, place + 64, nulls, values.iter().map(|&value| (value >> 64) as u64));
                }
                Bits::Views(views, _) if shape.bits < 128 => {
                    let length_and_bytes = |&view: &u128| view as u8 as u64 | ((view >> 32) as u64) << 8;
                    self.fill(&mut words, place, nulls, views.iter().map(length_and_bytes));
                }
                Bits::Views(views, buffers) => {
                    let tail = |&view: &u128| match view as u32 <= INLINE_BYTES {
                        true => (view >> 64) as u64,
                        false => number_of(long_bytes(view, buffers)),
                    };
                    self.fill(&mut words, place, nulls, views.iter().map(|&view| view as u64));
                    self.fill(&mut words, place + 64, nulls, views.iter().map(tail));
                }
            }
            if let Some(nulls) = nulls.filter(|_| shape.nullable) {
                self.fill(&mut words, null_place, None, nulls.iter().map(|valid| u64::from(!valid)));
            }
        }
        words
    }

    #[inline]
    fn fill(&self, words: &mut [u64], place: u32, nulls: Option<&NullBuffer>, values: impl Iterator<Item = u64>) {
        let (word, shift) = ((place / 64) as usize, place % 64);
        match nulls {
            None if self.width == 1 => words.iter_mut().zip(values).for_each(|(word, value)| *word |= value << shift),
            None => words.chunks_exact_mut(self.width).zip(values).for_each(|(row, value)| row[word] |= value << shift),
            Some(nulls) => {
                for ((row, value), valid) in words.chunks_exact_mut(self.width).zip(values).zip(nulls) {
                    row[word] |= if valid { value << shift } else { 0 };
                }
            }
        }
    }
}

fn most_bits(data_type: &ArrowType) -> u32 {
    match data_type {
        ArrowType::Utf8View | ArrowType::BinaryView => 128,
        other => other.primitive_width().map_or(1, |bytes| 8 * bytes as u32),
    }
}

/// Numbers the strings that do not fit a view.
#[derive(Default)]
pub struct LongStrings {
    /// Each string's hash and its place in `bytes`, whose start is its number.
    entries: HashTable<(u64, std::ops::Range<usize>)>,
    bytes: Vec<u8>,
}

impl LongStrings {
    pub fn bytes(&self) -> usize {
        self.entries.allocation_size() + self.bytes.capacity()
    }

    /// The string's number, new if need be.
    pub fn intern(&mut self, string: &[u8]) -> u64 {
        let hash = hash_bytes(string);
        self.find_hashed(hash, string).unwrap_or_else(|| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(string);
            self.entries.insert_unique(hash, (hash, start..self.bytes.len()), |entry| entry.0);
            start as u64
        })
    }

    /// The string's number, or one that no string has.
    pub fn find(&self, string: &[u8]) -> u64 {
        self.find_hashed(hash_bytes(string), string).unwrap_or(u64::MAX)
    }

    #[inline]
    fn find_hashed(&self, hash: u64, string: &[u8]) -> Option<u64> {
        self.entries.find(hash, |(_, place)| self.bytes[place.clone()] == *string).map(|(_, place)| place.start as u64)
    }
}
