//! DISTINCT for any aggregate: only a group's first row with some arguments goes on to the accumulator.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use arrow::row::{RowConverter, SortField};
use foldhash::fast::RandomState;
use hashbrown::hash_table::Entry;
use hashbrown::{HashSet, HashTable};
use planforge_ir::{AggregateCall, DataType, Result};

use super::Accumulator;
use crate::kernel::{Native, bitmap, slice, with_native};
use crate::layout::normalize_floats;

pub(super) fn accumulator(call: &AggregateCall, inner: Box<dyn Accumulator>) -> Result<Box<dyn Accumulator>> {
    let types: Vec<_> = call.args.iter().map(|arg| arg.data_type().to_arrow()).collect();
    let known = match &types[..] {
        [only] if only.primitive_width().is_some_and(|width| width <= size_of::<u64>()) => {
            Known::Words(call.args[0].data_type().clone(), HashSet::new())
        }
        _ => Known::Rows(EncodedRows {
            converter: RowConverter::new(types.into_iter().map(SortField::new).collect())?,
            hasher: RandomState::default(),
            bytes: Vec::new(),
            places: HashTable::new(),
        }),
    };
    Ok(Box::new(Distinct { known, inner }))
}

struct Distinct {
    known: Known,
    inner: Box<dyn Accumulator>,
}

/// The pairs of a group and arguments that have been met.
enum Known {
    Words(DataType, HashSet<(u32, u64)>),
    Rows(EncodedRows),
}

struct EncodedRows {
    converter: RowConverter,
    hasher: RandomState,
    bytes: Vec<u8>,
    /// A group, and the start and end of its arguments in `bytes`.
    places: HashTable<(u32, usize, usize)>,
}

impl EncodedRows {
    fn insert(&mut self, group: u32, row: &[u8]) -> bool {
        let EncodedRows { hasher, bytes, places, .. } = self;
        let key = |&(group, start, end): &(u32, usize, usize)| (group, &bytes[start..end]);
        let entry = places.entry(
            hasher.hash_one((group, row)),
            |place| key(place) == (group, row),
            |place| hasher.hash_one(key(place)),
        );
        let Entry::Vacant(vacant) = entry else { return false };
        vacant.insert((group, bytes.len(), bytes.len() + row.len()));
        bytes.extend_from_slice(row);
        true
    }
}

impl Known {
    /// Notes the rows, and gives those that are new.
    fn insert(&mut self, args: &[ArrayRef], groups: &[u32]) -> Result<BooleanBuffer> {
        Ok(match self {
            Known::Words(data_type, known) => with_native!(&*data_type, T => {
                let (values, valid) = (slice::<T>(&args[0]), args[0].nulls().map(|nulls| nulls.inner()));
                bitmap::of_rows(groups.len(), valid, |row| known.insert((groups[row], values[row].key() as u64)))
            }, _ => BooleanBuffer::new_unset(groups.len())),
            Known::Rows(known) => {
                let rows = known.converter.convert_columns(&args.iter().map(normalize_floats).collect::<Vec<_>>())?;
                bitmap::of_rows(groups.len(), None, |row| known.insert(groups[row], rows.row(row).data()))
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

    fn update_single(&mut self, args: &[ArrayRef], rows: usize) -> Result<()> {
        self.update(args, &vec![0; rows], 1)
    }

    fn finish(&mut self, group_count: usize) -> Result<ArrayRef> {
        match &mut self.known {
            Known::Words(_, known) => *known = HashSet::new(),
            Known::Rows(known) => (known.bytes, known.places) = Default::default(),
        }
        self.inner.finish(group_count)
    }

    fn size(&self) -> usize {
        self.inner.size()
            + match &self.known {
                Known::Words(_, known) => known.allocation_size(),
                Known::Rows(known) => known.bytes.capacity() + known.places.allocation_size(),
            }
    }
}
