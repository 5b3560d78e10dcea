//! Rows in columns. A batch has no schema: its user knows the column at each position, and there may be none.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, GenericByteViewArray, ListArray, MapArray, StructArray, UInt32Array,
    new_empty_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, OffsetBuffer};
use arrow::compute::{FilterBuilder, concat, take};
use arrow::datatypes::{ByteViewType, DataType as ArrowType};
use planforge_ir::{DataType, Error, Result};

/// The rows of a full batch: few enough that a dozen columns stay in a core's own cache.
pub const BATCH_ROWS: usize = 4096;

/// What an array takes besides its values.
const ARRAY_BYTES: usize = 200;

/// Some rows, as arrays of one length in the working layout.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The arrays.
    pub columns: Vec<ArrayRef>,
    /// Their length.
    pub rows: usize,
}

impl Batch {
    /// No rows of these types.
    pub fn empty<'a>(types: impl IntoIterator<Item = &'a DataType>) -> Batch {
        Batch { columns: types.into_iter().map(|data_type| new_empty_array(&data_type.to_arrow())).collect(), rows: 0 }
    }

    /// All the rows of at least one batch.
    pub fn concat(batches: &[Batch]) -> Result<Batch> {
        let first = batches.first().ok_or_else(|| Error::internal("There is no batch to concatenate."))?;
        let rows = batches.iter().map(|batch| batch.rows).sum();
        if rows >= u32::MAX as usize {
            return Err(Error::not_implemented("A sort, a build side or a partition of over 4 billion rows"));
        }
        let column = |position: usize| {
            let pieces = Vec::from_iter(batches.iter().map(|batch| &batch.columns[position]));
            let lean = Vec::from_iter(
                pieces.iter().map(|piece| lists_spare_buffers(piece).then(|| compacted(piece)).flatten()),
            );
            concat(&Vec::from_iter(
                lean.iter().zip(pieces).map(|(lean, piece)| lean.as_ref().unwrap_or(piece).as_ref()),
            ))
        };
        Ok(Batch { columns: (0..first.columns.len()).map(column).collect::<Result<_, _>>()?, rows })
    }

    /// The columns at these positions.
    pub fn select(&self, positions: &[usize]) -> Batch {
        Batch { columns: positions.iter().map(|&position| self.columns[position].clone()).collect(), rows: self.rows }
    }

    /// So many rows from an offset.
    pub fn slice(&self, offset: usize, rows: usize) -> Batch {
        Batch { columns: self.columns.iter().map(|column| column.slice(offset, rows)).collect(), rows }
    }

    /// Its rows in batches of the usual size.
    pub fn chunks(&self) -> impl Iterator<Item = Batch> + '_ {
        (0..self.rows).step_by(BATCH_ROWS).map(|offset| self.slice(offset, BATCH_ROWS.min(self.rows - offset)))
    }

    /// The rows at these indices. A NULL index gives a row of NULLs.
    pub fn take(&self, indices: &UInt32Array) -> Result<Batch> {
        let columns = self.columns.iter().map(|column| take(column, indices, None)).collect::<Result<_, _>>()?;
        Ok(Batch { columns, rows: indices.len() })
    }

    /// The rows whose bits are set.
    pub fn filter(self, keep: &BooleanBuffer) -> Result<Batch> {
        let rows = keep.count_set_bits();
        if rows == self.rows || self.columns.is_empty() {
            return Ok(Batch { rows, ..self });
        }
        let mut builder = FilterBuilder::new(&BooleanArray::new(keep.clone(), None));
        if self.columns.len() > 1 {
            builder = builder.optimize();
        }
        let predicate = builder.build();
        let columns = self.columns.iter().map(|column| predicate.filter(column)).collect::<Result<_, _>>()?;
        Ok(Batch { columns, rows })
    }

    /// About the memory that its rows take once it is compact.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| bytes_of(column) + ARRAY_BYTES).sum()
    }

    /// The same rows, fit to be held for long: one string can otherwise keep a whole Parquet page alive.
    pub fn compact(mut self) -> Batch {
        for column in &mut self.columns {
            if let Some(compacted) = compacted(column) {
                *column = compacted;
            }
        }
        self
    }
}

fn bytes_of(array: &dyn Array) -> usize {
    let views = |buffers: &[Buffer]| size_of::<u128>() * array.len() + buffers.iter().map(Buffer::len).sum::<usize>();
    let reached = |offsets: &OffsetBuffer<i32>, parts: &dyn Array| {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        size_of::<i32>() * offsets.len() + bytes_of(&parts.slice(start, end - start))
    };
    match array.data_type() {
        ArrowType::Utf8View => views(array.as_string_view().data_buffers()),
        ArrowType::BinaryView => views(array.as_binary_view().data_buffers()),
        ArrowType::List(_) => reached(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        ArrowType::Map(..) => reached(array.as_map().offsets(), array.as_map().entries()),
        ArrowType::Struct(_) => array.as_struct().columns().iter().map(|field| bytes_of(field)).sum(),
        other => other.primitive_width().map_or(array.len() / 4, |width| width * array.len()),
    }
}

/// Whether some strings list more buffers than they could use. A concatenation lists those of all its pieces, so a few
/// in a row would multiply them.
fn lists_spare_buffers(array: &dyn Array) -> bool {
    let reached = |offsets: &OffsetBuffer<i32>, parts: &dyn Array| {
        lists_spare_buffers(&parts.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize))
    };
    match array.data_type() {
        ArrowType::Utf8View => array.as_string_view().data_buffers().len() > array.len(),
        ArrowType::BinaryView => array.as_binary_view().data_buffers().len() > array.len(),
        ArrowType::List(_) => reached(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        ArrowType::Map(..) => reached(array.as_map().offsets(), array.as_map().entries()),
        ArrowType::Struct(_) => array.as_struct().columns().iter().any(|field| lists_spare_buffers(field)),
        _ => false,
    }
}

/// The array without the bytes that none of its strings uses, unless those are few.
fn compacted(array: &dyn Array) -> Option<ArrayRef> {
    match array.data_type() {
        ArrowType::Utf8View => compact_views(array.as_string_view()),
        ArrowType::BinaryView => compact_views(array.as_binary_view()),
        ArrowType::List(field) => {
            let list = array.as_list::<i32>();
            let (offsets, values) = compacted_parts(list.offsets(), list.values())?;
            Some(Arc::new(ListArray::try_new(field.clone(), offsets, values, list.nulls().cloned()).ok()?))
        }
        ArrowType::Map(field, sorted) => {
            let map = array.as_map();
            let (offsets, entries) = compacted_parts(map.offsets(), map.entries())?;
            let (entries, nulls) = (entries.as_struct().clone(), map.nulls().cloned());
            Some(Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, *sorted).ok()?))
        }
        ArrowType::Struct(fields) if !fields.is_empty() => {
            let old = array.as_struct().columns();
            let new: Vec<Option<ArrayRef>> = old.iter().map(|field| compacted(field)).collect();
            new.iter().find(|field| field.is_some())?;
            let columns = new.into_iter().zip(old).map(|(new, old)| new.unwrap_or_else(|| old.clone())).collect();
            Some(Arc::new(StructArray::try_new(fields.clone(), columns, array.nulls().cloned()).ok()?))
        }
        _ => None,
    }
}

/// Only the parts that the offsets reach are copied: a slice of a list still has those of the whole.
fn compacted_parts(offsets: &OffsetBuffer<i32>, parts: &dyn Array) -> Option<(OffsetBuffer<i32>, ArrayRef)> {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let parts = compacted(&parts.slice(start, end - start))?;
    Some((OffsetBuffer::from_lengths(offsets.lengths()), parts))
}

/// Many buffers are merged too, because each later concatenation of rows taken from the array lists them all.
fn compact_views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Option<ArrayRef> {
    const MANY_BUFFERS: usize = 16;
    let buffers = array.data_buffers();
    let held: usize = buffers.iter().map(|buffer| buffer.len()).sum();
    let wasteful = buffers.len() > MANY_BUFFERS || (held > 0 && held > 2 * array.total_buffer_bytes_used());
    wasteful.then(|| Arc::new(array.gc()) as ArrayRef)
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;

    use super::*;

    #[test]
    fn splitting_and_concatenating_does_not_multiply_buffers() {
        let strings = StringViewArray::from_iter_values((0..20).map(|row| format!("a string of its own: {row}")));
        let mut batch = Batch { columns: vec![Arc::new(strings.clone())], rows: strings.len() };
        for _ in 0..4 {
            batch = Batch::concat(&Vec::from_iter((0..batch.rows).map(|row| batch.slice(row, 1)))).unwrap();
        }
        let after = batch.columns[0].as_string_view();
        assert!(*after == strings && after.data_buffers().len() <= strings.len(), "{}", after.data_buffers().len());
    }
}
