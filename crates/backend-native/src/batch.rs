//! Choosing rows of batches, and gathering small batches into larger ones.

use planforge_ir::Result;
pub use planforge_memory::{BATCH_ROWS, Batch};

/// The indices of the tests that passed, found without a branch that the processor could mispredict.
#[inline]
pub fn indices_where(passes: impl ExactSizeIterator<Item = bool>) -> Vec<u32> {
    let mut indices = vec![0; passes.len()];
    let mut count = 0;
    for (index, passed) in passes.enumerate() {
        indices[count] = index as u32;
        count += usize::from(passed);
    }
    indices.truncate(count);
    indices
}

/// The values at these indices.
pub fn gather<T: Copy>(values: &[T], indices: &[u32]) -> Vec<T> {
    indices.iter().map(|&index| values[index as usize]).collect()
}

/// Batches that wait to be joined into a larger one.
#[derive(Default)]
pub struct Pending {
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
}

impl Pending {
    pub fn push(&mut self, batch: Batch) {
        self.rows += batch.rows;
        self.bytes += batch.bytes();
        self.batches.push(batch);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Takes all the rows as one batch, if any batch was pushed.
    pub fn drain(&mut self) -> Result<Option<Batch>> {
        let mut batches = std::mem::take(self).batches;
        if batches.len() > 1 { Batch::concat(&batches).map(Some) } else { Ok(batches.pop()) }
    }
}
