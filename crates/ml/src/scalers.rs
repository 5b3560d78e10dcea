//! The two scalers. Each learns in one pass, which holds no rows.

use arrow::array::ArrayRef;
use planforge_ir::Result;

use crate::points::empty;
use crate::vectors::{Builder, Vector, Vectors};
use crate::{Batches, Learned};

/// Hands over the vectors of the first column, which must be at least one, and all of one size.
fn for_each_dense(batches: Batches, mut take: impl FnMut(&[f64])) -> Result<()> {
    let (mut size, mut values) = (None, Vec::new());
    for batch in batches {
        for vector in Vectors::new(batch?.column(0))?.iter() {
            let vector = vector?;
            vector.check_size(*size.get_or_insert(vector.size))?;
            values.clear();
            vector.spread(&mut values);
            take(&values);
        }
    }
    size.map(drop).ok_or_else(empty)
}

/// By Welford's method, which loses no digits to a large mean.
pub fn moments(batches: Batches) -> Result<Learned> {
    let (mut count, mut means, mut squares) = (0.0_f64, Vec::new(), Vec::new());
    for_each_dense(batches, |values| {
        count += 1.0;
        means.resize(values.len(), 0.0);
        squares.resize(values.len(), 0.0);
        for ((value, mean), square) in values.iter().zip(&mut means).zip(&mut squares) {
            let distance = value - *mean;
            *mean += distance / count;
            *square += distance * (value - *mean);
        }
    })?;
    let deviation = |square: f64| if count > 1.0 { (square / (count - 1.0)).sqrt() } else { 0.0 };
    Ok(Learned::Moments(means, squares.into_iter().map(deviation).collect()))
}

/// NaN counts for neither.
pub fn extremes(batches: Batches) -> Result<Learned> {
    let (mut least, mut greatest) = (Vec::new(), Vec::new());
    for_each_dense(batches, |values| {
        least.resize(values.len(), f64::MAX);
        greatest.resize(values.len(), f64::MIN);
        for ((value, least), greatest) in values.iter().zip(&mut least).zip(&mut greatest) {
            (*least, *greatest) = (value.min(*least), value.max(*greatest));
        }
    })?;
    Ok(Learned::Extremes(least, greatest))
}

/// Without means, a sparse vector stays sparse.
pub fn standardize(column: &ArrayRef, means: Option<&[f64]>, factors: &[f64]) -> Result<ArrayRef> {
    let (mut made, mut values) = (Builder::new(column.len()), Vec::new());
    for vector in Vectors::new(column)?.iter() {
        let vector = vector?;
        vector.check_size(factors.len())?;
        values.clear();
        let indices = vector.indices.filter(|_| means.is_none());
        if let Some(indices) = indices {
            values.extend(indices.iter().zip(vector.values).map(|(index, value)| value * factors[*index as usize]));
        } else {
            vector.spread(&mut values);
            values.iter_mut().zip(means.unwrap_or_default()).for_each(|(value, mean)| *value -= mean);
            values.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }
        made.push(Vector { size: vector.size, indices, values: &values });
    }
    made.finish()
}

/// A feature that had one value goes to the middle of the range.
pub fn rescale(column: &ArrayRef, (least, greatest): (&[f64], &[f64]), [low, high]: [f64; 2]) -> Result<ArrayRef> {
    let factor =
        |(least, greatest): (&f64, &f64)| if greatest == least { 0.0 } else { (high - low) / (greatest - least) };
    let factors = Vec::from_iter(least.iter().zip(greatest).map(factor));
    let (mut made, mut values) = (Builder::new(column.len()), Vec::new());
    for vector in Vectors::new(column)?.iter() {
        let vector = vector?;
        vector.check_size(factors.len())?;
        values.clear();
        vector.spread(&mut values);
        for ((value, least), factor) in values.iter_mut().zip(least).zip(&factors).filter(|((own, _), _)| !own.is_nan())
        {
            *value = if *factor == 0.0 { (low + high) / 2.0 } else { (*value - least) * factor + low };
        }
        made.push_compressed(&values);
    }
    made.finish()
}
