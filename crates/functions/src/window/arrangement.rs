//! Sorts rows into partitions and peers. Each key becomes an integer of as few bits as its values need, and the keys and
//! the row's number are packed into one machine word, so that the sort compares nothing but words.

use std::ops::{BitOr, Range, Shl, Shr};

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{SortOptions, partition};
use arrow::datatypes::DataType as Arrow;
use arrow::row::{RowConverter, SortField};
use hashbrown::HashMap;
use planforge_ir::Result;

use super::present;
use crate::kernel::slice;
use crate::layout::normalize_floats;

/// The first row of each partition and of each run of peers. Both end with the number of rows.
pub(super) struct Arrangement {
    pub partitions: Vec<u32>,
    pub peers: Vec<u32>,
}

impl Arrangement {
    /// That of rows which are sorted by the keys, of which the first so many make the partitions.
    pub fn of_sorted(keys: &[ArrayRef], partition_keys: usize, rows: usize) -> Result<Arrangement> {
        let starts = |keys: &[ArrayRef]| -> Result<Vec<u32>> {
            let runs = if keys.is_empty() { Vec::new() } else { partition(keys)?.ranges() };
            Ok([0].into_iter().chain(runs.iter().skip(1).map(|run| run.start as u32)).chain([rows as u32]).collect())
        };
        Ok(Arrangement { partitions: starts(&keys[..partition_keys])?, peers: starts(keys)? })
    }

    pub fn rows(&self) -> usize {
        self.partitions.last().map_or(0, |&rows| rows as usize)
    }
}

/// The ranges between neighbouring starts.
pub(super) fn runs(starts: &[u32]) -> impl Iterator<Item = Range<u32>> {
    starts.windows(2).map(|pair| pair[0]..pair[1])
}

/// A number for each row, in the order of a key.
struct Codes {
    values: Vec<u64>,
    bits: u32,
}

fn bits_of(greatest: u64) -> u32 {
    u64::BITS - greatest.leading_zeros()
}

/// The rows in sorted order, unless they already are, and how they are arranged then.
pub(super) fn sort(
    columns: &[ArrayRef],
    rows: usize,
    partition: &[usize],
    order: &[(usize, SortOptions)],
) -> Result<(Option<UInt32Array>, Arrangement)> {
    let (mut major, mut minor) = (Vec::new(), Vec::new());
    for &key in partition {
        encode(&columns[key], None, &mut major)?;
    }
    for &(key, options) in order {
        encode(&columns[key], Some(options), &mut minor)?;
    }
    if major.is_empty() && minor.is_empty() {
        return Ok((None, Arrangement { partitions: vec![0, rows as u32], peers: vec![0, rows as u32] }));
    }
    let row_bits = bits_of(rows as u64);
    // Ranks have no more bits than row numbers, so one key of each kind fits at last.
    while width(&major) + width(&minor) + row_bits > u128::BITS {
        let keys = if minor.len() > 1 { &mut minor } else { &mut major };
        let leading: Vec<Codes> = keys.drain(..keys.len().min(2)).collect();
        keys.insert(0, ranks(&leading, rows));
    }
    Ok(match width(&major) + width(&minor) + row_bits < u64::BITS {
        true => sort_packed::<u64>(major, minor, rows),
        false => sort_packed::<u128>(major, minor, rows),
    })
}

fn width(keys: &[Codes]) -> u32 {
    keys.iter().map(|key| key.bits).sum()
}

trait Word:
    Copy + Ord + From<u64> + Into<u128> + BitOr<Output = Self> + Shl<u32, Output = Self> + Shr<u32, Output = Self>
{
}

impl Word for u64 {}
impl Word for u128 {}

fn pack<'a, W: Word>(keys: impl IntoIterator<Item = &'a Codes>, rows: usize) -> Vec<W> {
    let mut words = vec![W::from(0); rows];
    for key in keys {
        words.iter_mut().zip(&key.values).for_each(|(word, &code)| *word = *word << key.bits | code.into());
    }
    words
}

fn sort_packed<W: Word>(major: Vec<Codes>, minor: Vec<Codes>, rows: usize) -> (Option<UInt32Array>, Arrangement) {
    let (row_bits, minor_bits) = (bits_of(rows as u64), width(&minor));
    let mut words = pack::<W>(major.iter().chain(&minor), rows);
    drop((major, minor));
    words.iter_mut().zip(0u64..).for_each(|(word, row)| *word = *word << row_bits | row.into());
    let order = (!words.is_sorted()).then(|| {
        words.sort_unstable();
        UInt32Array::from_iter_values(words.iter().map(|&word| (word.into() & ((1u128 << row_bits) - 1)) as u32))
    });
    let (mut partitions, mut peers) = (vec![0], vec![0]);
    for (pair, row) in words.windows(2).zip(1..) {
        let (before, after) = (pair[0] >> row_bits, pair[1] >> row_bits);
        if before != after {
            peers.push(row);
            if before >> minor_bits != after >> minor_bits {
                partitions.push(row);
            }
        }
    }
    partitions.push(rows as u32);
    peers.push(rows as u32);
    (order, Arrangement { partitions, peers })
}

/// The dense ranks of the rows by one or two keys.
fn ranks(keys: &[Codes], rows: usize) -> Codes {
    dense_ranks(pack::<u128>(keys, rows).into_iter())
}

fn dense_ranks<T: Ord>(values: impl Iterator<Item = T>) -> Codes {
    let mut sorted: Vec<(T, usize)> = values.zip(0..).collect();
    sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let mut codes = Codes { values: vec![0; sorted.len()], bits: 0 };
    for (equals, rank) in sorted.chunk_by(|a, b| a.0 == b.0).zip(0..) {
        equals.iter().for_each(|&(_, row)| codes.values[row] = rank);
        codes.bits = bits_of(rank);
    }
    codes
}

/// Numbers the distinct byte strings, in their order if that matters.
fn dictionary<'a>(values: impl Iterator<Item = &'a [u8]>, is_ordered: bool) -> Vec<u64> {
    let (mut numbers, mut distinct) = (HashMap::new(), Vec::new());
    let number = |value| {
        *numbers.entry(value).or_insert_with(|| {
            distinct.push(value);
            distinct.len() as u64 - 1
        })
    };
    let mut codes: Vec<u64> = values.map(number).collect();
    if is_ordered {
        let ranks = dense_ranks(distinct.into_iter()).values;
        codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    }
    codes
}

fn signed<T: Copy + Into<i64>>(values: &[T]) -> Vec<u64> {
    values.iter().map(|&value| (value.into() ^ i64::MIN) as u64).collect()
}

fn float(value: f64) -> u64 {
    let bits = if value.is_nan() { f64::NAN.abs() } else { value + 0.0 }.to_bits();
    if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
}

/// Numbers in the ascending order of the values. Those of NULLs mean nothing.
fn ascending(array: &ArrayRef, is_ordered: bool) -> Result<Vec<u64>> {
    Ok(match (array.data_type(), array.data_type().primitive_width()) {
        (Arrow::Null, _) => vec![0; array.len()],
        (Arrow::Boolean, _) => array.as_boolean().values().iter().map(u64::from).collect(),
        // A widened FLOAT ends in 29 bits that are all alike.
        (Arrow::Float32, _) => slice::<f32>(array).iter().map(|&value| float(value.into()) >> 29).collect(),
        (Arrow::Float64, _) => slice::<f64>(array).iter().map(|&value| float(value)).collect(),
        (Arrow::Utf8View, _) => dictionary(array.as_string_view().bytes_iter(), is_ordered),
        (Arrow::BinaryView, _) => dictionary(array.as_binary_view().bytes_iter(), is_ordered),
        (Arrow::Decimal128(..), _) => match slice::<i128>(array) {
            wide if wide.iter().any(|&digits| i64::try_from(digits).is_err()) => dense_ranks(wide.iter()).values,
            narrow => narrow.iter().map(|&digits| (digits as i64 ^ i64::MIN) as u64).collect(),
        },
        (_, Some(1)) => signed(slice::<i8>(array)),
        (_, Some(2)) => signed(slice::<i16>(array)),
        (_, Some(4)) => signed(slice::<i32>(array)),
        (_, Some(8)) => signed(slice::<i64>(array)),
        (other, _) => {
            let converter = RowConverter::new(vec![SortField::new(other.clone())])?;
            let rows = converter.convert_columns(&[normalize_floats(array)])?;
            dictionary(rows.iter().map(|row| row.data()), is_ordered)
        }
    })
}

/// Adds the keys that stand for a column: whether it is NULL, and its value. One that tells no rows apart is left out.
fn encode(array: &ArrayRef, order: Option<SortOptions>, keys: &mut Vec<Codes>) -> Result<()> {
    let mut values = ascending(array, order.is_some())?;
    let SortOptions { descending, nulls_first } = order.unwrap_or_default();
    if let Some(present) = present(array) {
        let stand_in = present.set_indices().next().map_or(0, |row| values[row]);
        (!&present).set_indices().for_each(|row| values[row] = stand_in);
        keys.push(Codes { values: present.iter().map(|present| u64::from(present == nulls_first)).collect(), bits: 1 });
    }
    let (least, greatest) = values.iter().fold((u64::MAX, 0), |(low, high), &value| (low.min(value), high.max(value)));
    if least < greatest {
        values.iter_mut().for_each(|value| *value = if descending { greatest - *value } else { *value - least });
        keys.push(Codes { values, bits: bits_of(greatest - least) });
    }
    Ok(())
}
