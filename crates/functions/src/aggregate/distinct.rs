//! DISTINCT for any aggregate: only a group's first row with some arguments goes on to the accumulator.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::fast::RandomState;
use hashbrown::hash_table::Entry;
use hashbrown::{HashSet, HashTable};
use planforge_ir::{AggregateCall, DataType, Expr, Result};

use super::Accumulator;
use crate::kernel::{Native, bitmap, slice, with_native};
use crate::layout::normalize_floats;

pub(super) fn accumulator(args: &[Expr], inner: Box<dyn Accumulator>) -> Result<Box<dyn Accumulator>> {
    Ok(Box::new(Distinct { known: Known::new(args)?, inner }))
}

/// The rows whose arguments no earlier row of their group has.
pub(crate) fn first_occurrences(call: &AggregateCall, args: &[ArrayRef], groups: &[u32]) -> Result<BooleanBuffer> {
    Known::new(&call.args)?.insert(args, groups)
}

struct Distinct {
    known: Known,
    inner: Box<dyn Accumulator>,
}

/// The pairs of a group and arguments that have been met.
enum Known {
    /// The second set has the groups that have met a NULL.
    Words(DataType, HashSet<(u32, u64)>, HashSet<u32>),
    Rows(EncodedRows),
}

/// Numbers the pairs of a group and arguments, from 0.
pub(super) struct EncodedRows {
    converter: RowConverter,
    hasher: RandomState,
    bytes: Vec<u8>,
    /// A group, the pair's number, and the start and end of its arguments in `bytes`.
    places: HashTable<(u32, u32, usize, usize)>,
}

impl EncodedRows {
    pub fn new(args: &[Expr]) -> Result<EncodedRows> {
        let converter = RowConverter::new(args.iter().map(|arg| SortField::new(arg.data_type().to_arrow())).collect())?;
        Ok(EncodedRows { converter, hasher: RandomState::default(), bytes: Vec::new(), places: HashTable::new() })
    }

    pub fn encode(&self, args: &[ArrayRef]) -> Result<Rows> {
        Ok(self.converter.convert_columns(&args.iter().map(normalize_floats).collect::<Vec<_>>())?)
    }

    /// The pair's number, if it was known.
    pub fn insert(&mut self, group: u32, row: &[u8]) -> Option<usize> {
        let EncodedRows { hasher, bytes, places, .. } = self;
        let key = |&(group, _, start, end): &(u32, u32, usize, usize)| (group, &bytes[start..end]);
        let number = places.len() as u32;
        let entry = places.entry(
            hasher.hash_one((group, row)),
            |place| key(place) == (group, row),
            |place| hasher.hash_one(key(place)),
        );
        match entry {
            Entry::Occupied(known) => return Some(known.get().1 as usize),
            Entry::Vacant(vacant) => vacant.insert((group, number, bytes.len(), bytes.len() + row.len())),
        };
        bytes.extend_from_slice(row);
        None
    }

    pub fn clear(&mut self) {
        (self.bytes, self.places) = Default::default();
    }

    pub fn size(&self) -> usize {
        self.bytes.capacity() + self.places.allocation_size()
    }
}

impl Known {
    fn new(args: &[Expr]) -> Result<Known> {
        Ok(match args {
            [only] if only.data_type().to_arrow().primitive_width().is_some_and(|width| width <= size_of::<u64>()) => {
                Known::Words(only.data_type().clone(), HashSet::new(), HashSet::new())
            }
            _ => Known::Rows(EncodedRows::new(args)?),
        })
    }

    /// Notes the rows, and gives those that are new.
    fn insert(&mut self, args: &[ArrayRef], groups: &[u32]) -> Result<BooleanBuffer> {
        Ok(match self {
            Known::Words(data_type, known, with_null) => {
                let valid = args[0].nulls().map(|nulls| nulls.inner());
                let values = with_native!(&*data_type, T => {
                    let values = slice::<T>(&args[0]);
                    bitmap::of_rows(groups.len(), valid, |row| known.insert((groups[row], values[row].key() as u64)))
                }, _ => BooleanBuffer::new_unset(groups.len()));
                let Some(valid) = valid else { return Ok(values) };
                &values | &bitmap::of_rows(groups.len(), Some(&!valid), |row| with_null.insert(groups[row]))
            }
            Known::Rows(known) => {
                let rows = known.encode(args)?;
                bitmap::of_rows(groups.len(), None, |row| known.insert(groups[row], rows.row(row).data()).is_none())
            }
        })
    }
}

impl Accumulator for Distinct {
    fn update(&mut self, args: &[ArrayRef], groups: &[u32], group_count: usize) -> Result<()> {
        let new = BooleanArray::new(self.known.insert(args, groups)?, None);
        let args = args.iter().map(|arg| filter(arg, &new)).collect::<Result<Vec<_>, _>>()?;
        self.inner.update(&args, &new.values().set_indices().map(|row| groups[row]).collect::<Vec<_>>(), group_count)
    }

    fn finish(&mut self, group_count: usize) -> Result<ArrayRef> {
        match &mut self.known {
            Known::Words(_, known, with_null) => (*known, *with_null) = Default::default(),
            Known::Rows(known) => known.clear(),
        }
        self.inner.finish(group_count)
    }

    fn size(&self) -> usize {
        self.inner.size()
            + match &self.known {
                Known::Words(_, known, with_null) => known.allocation_size() + with_null.allocation_size(),
                Known::Rows(known) => known.size(),
            }
    }
}
