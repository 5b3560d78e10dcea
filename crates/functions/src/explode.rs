//! Runs [`Explode`], in batches of a bounded size however long the arrays are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, ListArray, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use planforge_ir::{Column, Error, Explode, Result};

use crate::Evaluator;
use crate::kernel::{BATCH_PARTS, parts_of};

const BATCH_ROWS: usize = 4096;

/// An [`Explode`] compiled against its input's columns.
pub struct Exploder {
    array: Evaluator,
    kept: Vec<usize>,
    has_position: bool,
    outer: bool,
}

impl Exploder {
    /// Its results have the input's columns at the positions `kept`, the position if there is one, and the element.
    pub fn new(explode: &Explode, input: &[Column], kept: Vec<usize>) -> Result<Exploder> {
        let array = Evaluator::new(std::slice::from_ref(&explode.array), input)?;
        Ok(Exploder { array, kept, has_position: explode.position.is_some(), outer: explode.outer })
    }

    /// The result for some rows, in their order.
    pub fn explode(&self, columns: &[ArrayRef], rows: usize) -> Result<Exploded> {
        let arrays = self.array.evaluate(columns, rows)?;
        let arrays = arrays[0].as_list_opt().ok_or_else(|| Error::internal("Only an array can be exploded."))?.clone();
        let kept = self.kept.iter().map(|&position| columns[position].clone()).collect();
        Ok(Exploded { arrays, kept, has_position: self.has_position, outer: self.outer, row: 0, place: 0 })
    }
}

/// Batches of at least one row, each as its columns.
pub struct Exploded {
    arrays: ListArray,
    kept: Vec<ArrayRef>,
    has_position: bool,
    outer: bool,
    /// The next row of the input, and the next element of its array.
    row: usize,
    place: usize,
}

impl Iterator for Exploded {
    type Item = Result<Vec<ArrayRef>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut rows, mut places, mut parts) = (Vec::<u32>::new(), Vec::<i32>::new(), 0);
        while self.row < self.arrays.len() && rows.len() < BATCH_ROWS && parts < BATCH_PARTS {
            let length = if self.arrays.is_null(self.row) { 0 } else { self.arrays.value_length(self.row) as usize };
            let weight: usize = self.kept.iter().map(|column| parts_of(column, self.row, self.row + 1)).sum();
            let room = (BATCH_ROWS - rows.len()).min((BATCH_PARTS - parts).div_ceil(weight.max(1)));
            let end = length.min(self.place + room);
            match length {
                0 if self.outer => places.push(-1),
                _ => places.extend(self.place as i32..end as i32),
            }
            parts += weight * (places.len() - rows.len());
            rows.resize(places.len(), self.row as u32);
            (self.row, self.place) = if end == length { (self.row + 1, 0) } else { (self.row, end) };
        }
        (!rows.is_empty()).then(|| self.batch(rows, places))
    }
}

impl Exploded {
    /// A negative place stands for no element.
    fn batch(&self, rows: Vec<u32>, places: Vec<i32>) -> Result<Vec<ArrayRef>> {
        let nulls = places.contains(&-1).then(|| places.iter().map(|&place| place >= 0).collect::<NullBuffer>());
        let (offsets, values) = (self.arrays.value_offsets(), self.arrays.values());
        let index = |(&row, &place): (&u32, &i32)| if place < 0 { 0 } else { (offsets[row as usize] + place) as u32 };
        let indices = UInt32Array::new(rows.iter().zip(&places).map(index).collect(), nulls.clone());
        let elements = match values.is_empty() {
            true => new_null_array(values.data_type(), rows.len()),
            false => take(values, &indices, None)?,
        };
        let rows = UInt32Array::from(rows);
        let mut columns = self.kept.iter().map(|column| take(column, &rows, None)).collect::<Result<Vec<_>, _>>()?;
        if self.has_position {
            columns.push(Arc::new(Int32Array::new(places.into(), nulls)));
        }
        columns.push(elements);
        Ok(columns)
    }
}
