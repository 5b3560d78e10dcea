//! Sources whose rows the plan itself describes.

use std::sync::Arc;

use arrow::array::Int64Array;
use planforge_ir::{Range, Result};

use crate::batch::{BATCH_ROWS, Batch};
use crate::pipeline::{Emit, Flow, Source};

/// The rows of one batch of any size, in order.
pub struct ValuesSource(pub Batch);

impl Source for ValuesSource {
    fn open(&self) -> Result<usize> {
        Ok(1)
    }

    fn read(&self, _: usize, emit: Emit) -> Flow {
        self.0.chunks().try_for_each(emit)
    }
}

/// A sequence of integers.
pub struct RangeSource(pub Range);

const UNIT_ROWS: u64 = 32 * BATCH_ROWS as u64;

impl Source for RangeSource {
    fn open(&self) -> Result<usize> {
        Ok(self.0.rows().div_ceil(UNIT_ROWS) as usize)
    }

    fn read(&self, unit: usize, emit: Emit) -> Flow {
        let Range { start, step, .. } = self.0;
        let first = unit as u64 * UNIT_ROWS;
        let end = first.saturating_add(UNIT_ROWS).min(self.0.rows());
        (first..end).step_by(BATCH_ROWS).try_for_each(|first| {
            let rows = (end - first).min(BATCH_ROWS as u64) as usize;
            // The product may wrap, but the sum is a value of the range and so is exact.
            let value = |row: usize| start.wrapping_add(((first + row as u64) as i64).wrapping_mul(step));
            emit(Batch { columns: vec![Arc::new(Int64Array::from_iter_values((0..rows).map(value)))], rows })
        })
    }
}
