//! Loops for kernels that can fail in several ways, and so say why on each row.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder};
use planforge_ir::Result;

use super::{Call, Native};

impl Call<'_> {
    /// Computes the live rows one by one. A failure is an error or NULL, as the mode says.
    pub fn checked_numbers<R: Native>(&self, mut compute: impl FnMut(usize) -> Result<Option<R>>) -> Result<ArrayRef> {
        let mut first_error = None;
        let values = self.try_rows(|row| {
            if self.raises && first_error.is_some() {
                return None;
            }
            compute(row).unwrap_or_else(|error| {
                first_error.get_or_insert(error);
                None
            })
        });
        first_error.filter(|_| self.raises).map_or_else(|| values.or_null(), Err)
    }

    /// The same for bytes, where `write` answers false for NULL.
    pub fn checked_binaries(&self, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<bool>) -> Result<ArrayRef> {
        let (mut builder, mut bytes) = (BinaryViewBuilder::with_capacity(self.rows), Vec::new());
        for row in 0..self.rows {
            bytes.clear();
            let lenient = |error| if self.raises { Err(error) } else { Ok(false) };
            if self.live.as_ref().is_none_or(|live| live.value(row)) && write(row, &mut bytes).or_else(lenient)? {
                builder.try_append_value(&bytes)?
            } else {
                builder.append_null()
            }
        }
        Ok(Arc::new(builder.finish()))
    }
}
