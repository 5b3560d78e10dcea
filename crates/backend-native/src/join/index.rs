//! Finds the build rows that have a key: first the key's number, then that number's rows.
//!
//! A row with NULL in a key that is not null-safe is in no list, and finds none.

use arrow::array::Array;
use arrow::buffer::NullBuffer;
use planforge_ir::Result;

use crate::batch::{Batch, gather, indices_where};
use crate::keys::{Bitmap, KeyRange, KeyTable, LongStrings, Packing, integers};

/// The rows of a build side by key.
pub struct JoinIndex {
    null_safe: Vec<bool>,
    numbering: Numbering,
    pub lists: Lists,
}

/// How a key gets its number.
enum Numbering {
    /// There is no key column, so all rows have the same.
    Constant,
    /// One integer that fills much of its range: its offset there.
    Offset(Bitmap),
    /// One integer that is sparser: its rank.
    Rank(Bitmap, Vec<u32>),
    Hashed(Packing, LongStrings, KeyTable),
}

/// The rows of each number.
pub enum Lists {
    /// Each number is that of its one row.
    Identity,
    /// Each number has one row.
    Unique(Vec<u32>),
    /// The rows of number `n` are `rows[starts[n]..starts[n + 1]]`, in their order in the build side.
    Grouped { starts: Vec<u32>, rows: Vec<u32> },
}

/// The probe rows whose keys the build side has, in ascending order, and those keys' numbers.
pub struct Hits {
    pub rows: Vec<u32>,
    pub numbers: Vec<u32>,
}

impl JoinIndex {
    /// Indexes at least one row.
    pub fn new(mut keys: Batch, null_safe: &[bool]) -> Result<JoinIndex> {
        let mut indexed_rows = None;
        if let Some(matchable) = matchable(&keys, null_safe) {
            indexed_rows = Some(matchable.inner().set_indices_u32().collect::<Vec<u32>>());
            keys = keys.filter(matchable.inner())?;
        }
        let (numbering, numbers, count) = Numbering::new(&keys, null_safe);
        Ok(JoinIndex { null_safe: null_safe.to_vec(), numbering, lists: Lists::new(&numbers, count, indexed_rows) })
    }

    pub fn find(&self, keys: &Batch) -> Hits {
        let integer_key = || integers(&keys.columns[0]).unwrap_or_default();
        let (mut rows, mut numbers) = match &self.numbering {
            Numbering::Constant => ((0..keys.rows as u32).collect(), vec![0; keys.rows]),
            Numbering::Offset(bitmap) => find_members(bitmap, &integer_key(), |key| bitmap.range.offset(key) as u32),
            Numbering::Rank(bitmap, ranks) => find_members(bitmap, &integer_key(), |key| bitmap.rank(ranks, key)),
            Numbering::Hashed(packing, strings, table) => {
                table.find(&packing.pack(keys, |string| strings.find(string)))
            }
        };
        if let Some(matchable) = matchable(keys, &self.null_safe) {
            let kept = indices_where(rows.iter().map(|&row| matchable.is_valid(row as usize)));
            (rows, numbers) = (gather(&rows, &kept), gather(&numbers, &kept));
        }
        Hits { rows, numbers }
    }
}

fn find_members(bitmap: &Bitmap, keys: &[i64], number: impl Fn(i64) -> u32) -> (Vec<u32>, Vec<u32>) {
    let rows = bitmap.members(keys);
    let numbers = rows.iter().map(|&row| number(keys[row as usize])).collect();
    (rows, numbers)
}

/// The rows whose keys can equal another's, unless all can.
fn matchable(keys: &Batch, null_safe: &[bool]) -> Option<NullBuffer> {
    let strict = keys.columns.iter().zip(null_safe).filter(|(_, null_safe)| !**null_safe);
    let nulls = strict.fold(None, |nulls, (key, _)| NullBuffer::union(nulls.as_ref(), key.logical_nulls().as_ref()));
    nulls.filter(|nulls| nulls.null_count() > 0)
}

impl Numbering {
    /// A numbering, each row's number, and a bound on the numbers.
    fn new(keys: &Batch, null_safe: &[bool]) -> (Numbering, Vec<u32>, usize) {
        if keys.columns.is_empty() {
            return (Numbering::Constant, vec![0; keys.rows], 1);
        }
        if null_safe == [false]
            && let Some(values) = integers(&keys.columns[0])
            && let Some(range) = KeyRange::of(&values)
            && range.span() <= (256 * keys.rows as u64 + (1 << 16)).min(u32::MAX.into())
        {
            let bitmap = Bitmap::new(range, &values);
            if range.span() <= 2 * keys.rows as u64 + (1 << 14) {
                let numbers = values.iter().map(|&key| range.offset(key) as u32).collect();
                return (Numbering::Offset(bitmap), numbers, range.span() as usize);
            }
            let ranks = bitmap.ranks();
            let numbers = values.iter().map(|&key| bitmap.rank(&ranks, key)).collect();
            let count = ranks.last().map_or(0, |&count| count as usize);
            return (Numbering::Rank(bitmap, ranks), numbers, count);
        }
        let (packing, mut strings) = (Packing::for_types(keys, null_safe), LongStrings::default());
        let mut table = KeyTable::new(packing.width());
        let numbers = table.insert(&packing.pack(keys, |string| strings.intern(string)), &mut Vec::new());
        let count = table.len();
        (Numbering::Hashed(packing, strings, table), numbers, count)
    }
}

impl Lists {
    /// `indexed_rows` has the row of each of `numbers`, if some rows were left out.
    fn new(numbers: &[u32], count: usize, indexed_rows: Option<Vec<u32>>) -> Lists {
        if indexed_rows.is_none() && numbers.iter().zip(0..).all(|(&number, row)| number == row) {
            return Lists::Identity;
        }
        let row_at = |place: usize| indexed_rows.as_ref().map_or(place as u32, |rows| rows[place]);
        if numbers.len() <= count {
            let mut rows = vec![u32::MAX; count];
            let is_first = |(place, &number): (usize, &u32)| {
                std::mem::replace(&mut rows[number as usize], row_at(place)) == u32::MAX
            };
            if numbers.iter().enumerate().all(is_first) {
                return Lists::Unique(rows);
            }
        }
        let mut starts = vec![0; count + 1];
        numbers.iter().for_each(|&number| starts[number as usize] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut rows = vec![0; numbers.len()];
        for (place, &number) in numbers.iter().enumerate().rev() {
            starts[number as usize] -= 1;
            rows[starts[number as usize] as usize] = row_at(place);
        }
        Lists::Grouped { starts, rows }
    }
}
