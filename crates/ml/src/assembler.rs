//! Puts numbers and vectors together into one vector.

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use planforge_ir::Result;

use crate::invalid_data;
use crate::vectors::{Builder, Vectors};

enum Part<'a> {
    Number(&'a Float64Array),
    Vector(Vectors<'a>),
}

/// Each column holds doubles or vectors. With `keeps_invalid`, a NULL number becomes NaN.
pub fn assemble(columns: &[ArrayRef], names: &[String], keeps_invalid: bool) -> Result<ArrayRef> {
    let part = |column| match AsArray::as_primitive_opt::<Float64Type>(column) {
        Some(numbers) => Ok(Part::Number(numbers)),
        None => Vectors::new(column).map(Part::Vector),
    };
    let parts = columns.iter().map(part).collect::<Result<Vec<_>>>()?;
    let (mut made, mut values) = (Builder::new(columns[0].len()), Vec::new());
    for row in 0..columns[0].len() {
        values.clear();
        for (part, name) in parts.iter().zip(names) {
            let invalid = |what: &str| {
                invalid_data(format_args!("Encountered {what} in `{name}` while assembling a row"))
                    .with_help("drop or fill such rows first, or set handleInvalid to skip")
            };
            match part {
                Part::Vector(vectors) => vectors.get(row)?.ok_or_else(|| invalid("null"))?.spread(&mut values),
                Part::Number(numbers) if numbers.is_null(row) && keeps_invalid => values.push(f64::NAN),
                Part::Number(numbers) if numbers.is_null(row) => return Err(invalid("null")),
                Part::Number(numbers) if numbers.value(row).is_nan() && !keeps_invalid => return Err(invalid("NaN")),
                // Spark keeps no zero, and so no negative one.
                Part::Number(numbers) => values.push(numbers.value(row) + 0.0),
            }
        }
        made.push_compressed(&values);
    }
    made.finish()
}
