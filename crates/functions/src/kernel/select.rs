//! Takes each row's value from one of several operands, as CASE and COALESCE do.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::interleave;
use planforge_ir::{DataType, Result};

use super::{Native, Operand, Values, bitmap, primitive, with_native};

/// Each arm's values on its rows, and `otherwise` on the rest. No row is in two arms.
pub(crate) fn select(
    arms: &[(BooleanBuffer, Operand)],
    otherwise: &Operand,
    data_type: &DataType,
    rows: usize,
) -> Result<ArrayRef> {
    let blend = |bits: &dyn Fn(&Operand) -> BooleanBuffer| {
        arms.iter().fold(bits(otherwise), |rest, (taken, arm)| &(&rest & &!taken) | &(&bits(arm) & taken))
    };
    let operands = || arms.iter().map(|(_, arm)| arm).chain([otherwise]);
    let valid = || {
        let has_nulls = operands().any(|operand| operand.array.logical_null_count() > 0);
        has_nulls.then(|| blend(&|arm| arm.valid(rows).unwrap_or_else(|| bitmap::filled(rows, true))))
    };
    Ok(match data_type {
        DataType::Boolean => Operand::booleans(blend(&|arm| arm.bits(rows)), valid()).array,
        _ => with_native!(data_type, T => {
            primitive(overwrite::<T>(arms, otherwise, rows), valid().map(NullBuffer::new), data_type)
        }, _ => {
            let mut places: Vec<_> = (0..rows).map(|row| (arms.len(), row & otherwise.row_mask())).collect();
            for (index, (taken, arm)) in arms.iter().enumerate() {
                taken.set_indices().for_each(|row| places[row] = (index, row & arm.row_mask()));
            }
            interleave(&operands().map(|operand| operand.array.as_ref()).collect::<Vec<&dyn Array>>(), &places)?
        }),
    })
}

fn overwrite<T: Native>(arms: &[(BooleanBuffer, Operand)], otherwise: &Operand, rows: usize) -> Vec<T> {
    let mut result = otherwise.values().into_vec(rows);
    for (taken, arm) in arms {
        match arm.values() {
            Values::One(value) => taken.set_indices().for_each(|row| result[row] = value),
            Values::Many(values) => taken.set_indices().for_each(|row| result[row] = values[row]),
        }
    }
    result
}
