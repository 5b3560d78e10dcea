//! Keys of joins and groups as bits: two keys are equal, as Spark has it, exactly when their bits are.

mod bitmap;
mod pack;
mod table;

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType as ArrowType, Decimal128Type};
use planforge_functions::layout::normalize_floats;
use planforge_functions::opaque;
use planforge_ir::Result;

use crate::batch::Batch;

pub use bitmap::{Bitmap, KeyRange};
pub use pack::{LongStrings, Packing};
pub use table::KeyTable;

/// The longest string that a view holds in itself.
const INLINE_BYTES: u32 = 12;

/// The keys with each nested column as bytes. The rest of this module takes only flat columns.
pub fn flattened(keys: &Batch) -> Result<Batch> {
    let flat = |array: &ArrayRef| if array.data_type().is_nested() { opaque::key(array) } else { Ok(array.clone()) };
    Ok(Batch { columns: keys.columns.iter().map(flat).collect::<Result<_>>()?, rows: keys.rows })
}

/// A column's values in one of the three forms that keys take. What lies under a NULL is arbitrary.
enum Bits<'a> {
    /// Any type of up to 64 bits.
    Integers(ScalarBuffer<i64>),
    Wide(&'a [i128]),
    Views(&'a [u128], &'a [Buffer]),
}

impl Bits<'_> {
    fn of(array: &ArrayRef) -> Bits<'_> {
        match array.data_type() {
            ArrowType::Utf8View => Bits::Views(array.as_string_view().views(), array.as_string_view().data_buffers()),
            ArrowType::BinaryView => Bits::Views(array.as_binary_view().views(), array.as_binary_view().data_buffers()),
            ArrowType::Decimal128(..) => Bits::Wide(array.as_primitive::<Decimal128Type>().values()),
            ArrowType::Boolean => Bits::Integers(array.as_boolean().values().iter().map(i64::from).collect()),
            data_type => Bits::Integers(match data_type.primitive_width() {
                Some(1) => widened::<i8>(array),
                Some(2) => widened::<i16>(array),
                Some(4) => widened::<i32>(array),
                Some(_) => native::<i64>(array),
                None => vec![0; array.len()].into(),
            }),
        }
    }
}

fn native<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = normalize_floats(array).to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widened<T: ArrowNativeType + Into<i64>>(array: &ArrayRef) -> ScalarBuffer<i64> {
    native::<T>(array).iter().map(|&value| value.into()).collect::<Vec<i64>>().into()
}

/// The keys of a column whose type has up to 64 bits. For integers, dates and decimals they are the values.
pub fn integers(array: &ArrayRef) -> Option<ScalarBuffer<i64>> {
    if let Bits::Integers(values) = Bits::of(array) { Some(values) } else { None }
}

/// The bytes of a view that does not hold them itself.
fn long_bytes(view: u128, buffers: &[Buffer]) -> &[u8] {
    let (length, buffer, offset) = (view as u32 as usize, (view >> 64) as u32 as usize, (view >> 96) as usize);
    &buffers[buffer][offset..offset + length]
}

/// Mixes a word into a hash whose high bits are the good ones.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

fn hash_bytes(bytes: &[u8]) -> u64 {
    foldhash::fast::FixedState::default().hash_one(bytes)
}

/// A hash of each row, which equal keys share. Hash tables use another, so that one partition's keys spread over a
/// whole table.
pub fn hash_rows(keys: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    fn absorb(hashes: &mut [u64], array: &ArrayRef, words: impl Iterator<Item = u64>) {
        let step = |hash: &mut u64, word| *hash = mix(*hash, word).rotate_left(29).wrapping_mul(0xd6e8_feb8_6659_fd93);
        match array.nulls() {
            None => hashes.iter_mut().zip(words).for_each(|(hash, word)| step(hash, word)),
            Some(nulls) => {
                let words = words.zip(nulls).map(|(word, valid)| if valid { word } else { u64::MAX });
                hashes.iter_mut().zip(words).for_each(|(hash, word)| step(hash, word));
            }
        }
    }
    let fold = |bits: u128| mix(mix(1, bits as u64), (bits >> 64) as u64);
    let mut hashes = vec![0x2545_f491_4f6c_dd1d; rows];
    for array in &flattened(&Batch { columns: keys.to_vec(), rows })?.columns {
        match Bits::of(array) {
            Bits::Integers(values) => absorb(&mut hashes, array, values.iter().map(|&value| value as u64)),
            Bits::Wide(values) => absorb(&mut hashes, array, values.iter().map(|&value| fold(value as u128))),
            Bits::Views(views, buffers) => {
                let word = |&view: &u128| match view as u32 <= INLINE_BYTES {
                    true => fold(view),
                    false => hash_bytes(long_bytes(view, buffers)),
                };
                absorb(&mut hashes, array, views.iter().map(word));
            }
        }
    }
    Ok(hashes)
}
