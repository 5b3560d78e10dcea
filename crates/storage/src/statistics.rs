//! A column's statistics over many files. Bounds and NULL counts are proofs; the rest are estimates.

use std::collections::HashSet;

use planforge_ir::{ColumnStatistics, DataType, Field, Result, Value};

use crate::ParquetFile;
use crate::chunk::Chunk;
use crate::distinct::Sample;

/// Of a field that the files hold.
pub(crate) fn stored<'a>(files: impl Iterator<Item = &'a ParquetFile>, field: &Field) -> Result<ColumnStatistics> {
    if field.data_type.is_nested() {
        return Ok(ColumnStatistics::default());
    }
    let mut nulls = Some(0);
    let mut chunks = Vec::new();
    let mut fullest = None;
    for file in files {
        for (group, chunk) in file.chunks(field)?.into_iter().enumerate() {
            nulls = nulls.zip(chunk.nulls).map(|(sum, nulls)| sum + nulls);
            if chunk.values() > fullest.map_or(0, |(_, _, values)| values) {
                fullest = Some((file, group, chunk.values()));
            }
            if chunk.values() > 0 {
                chunks.push(chunk);
            }
        }
    }
    let Some((file, group, sampled)) = fullest else {
        return Ok(ColumnStatistics { nulls, distinct: Some(0.0), ..ColumnStatistics::default() });
    };
    if file.converts(field) {
        return Ok(ColumnStatistics::default());
    }
    let sample = Sample::take(file, field, group, sampled)?;
    let values = chunks.iter().map(Chunk::values).sum::<u64>() as f64;
    let ranges: Option<Vec<_>> = chunks.iter().map(|chunk| chunk.bounds.as_ref()).collect();
    let bounds = ranges.as_ref().and_then(|ranges| hull(ranges.iter().map(|(low, high)| (low, high))));
    let known = ranges.as_ref().zip(bounds.as_ref()).filter(|_| field.data_type.is_integer());
    let coverage = known.map_or(1.0, |(ranges, bounds)| coverage(ranges, bounds));
    let is_apart = ranges.is_some_and(is_clustered);
    let by_sample = sample.distinct_in(values, is_apart, coverage);
    let by_bounds = bounds.as_ref().and_then(values_between);
    let distinct = by_sample.into_iter().chain(by_bounds).reduce(f64::min).map(|distinct| distinct.clamp(1.0, values));
    let has_length = matches!(field.data_type, DataType::String | DataType::Binary);
    let (mean_length, is_clustered) = (has_length.then_some(sample.mean_length), is_apart && chunks.len() > 2);
    Ok(ColumnStatistics { bounds, nulls, distinct, mean_length, is_clustered })
}

/// Of a partition column, from its value in each partition.
pub(crate) fn of_partitions<'a>(values: impl Iterator<Item = &'a Value>, nulls: Option<u64>) -> ColumnStatistics {
    let values: HashSet<&Value> = values.filter(|value| !value.is_null()).collect();
    let length = |value: &&Value| if let Value::String(text) = value { Some(text.len()) } else { None };
    let total_length = values.iter().filter_map(length).reduce(|a, b| a + b);
    let ordered = values.iter().filter(|value| !matches!(value, Value::Float(number) if number.is_nan()));
    ColumnStatistics {
        bounds: hull(ordered.map(|value| (*value, *value))),
        nulls,
        distinct: Some(values.len() as f64),
        mean_length: total_length.map(|total| total as f64 / values.len() as f64),
        is_clustered: false,
    }
}

fn order(a: &Value, b: &Value) -> std::cmp::Ordering {
    a.compare(b).unwrap_or(std::cmp::Ordering::Equal)
}

fn hull<'a>(ranges: impl Iterator<Item = (&'a Value, &'a Value)> + Clone) -> Option<(Value, Value)> {
    let low = ranges.clone().map(|(low, _)| low).min_by(|a, b| order(a, b))?;
    let high = ranges.map(|(_, high)| high).max_by(|a, b| order(a, b))?;
    Some((low.clone(), high.clone()))
}

/// Whether most row groups have a range of their own, as those of a sorted key do. A lone group counts as such.
pub(crate) fn is_clustered(mut ranges: Vec<&(Value, Value)>) -> bool {
    ranges.sort_by(|a, b| order(&a.0, &b.0));
    let apart = |pair: &&[&(Value, Value)]| order(&pair[0].1, &pair[1].0).is_le() && pair[0] != pair[1];
    2 * ranges.windows(2).filter(apart).count() + 1 >= ranges.len()
}

/// The share of all values that one row group holds, judged by how many hold the least and the greatest.
fn coverage(ranges: &[&(Value, Value)], (low, high): &(Value, Value)) -> f64 {
    let holders: usize = ranges.iter().map(|range| usize::from(range.0 == *low) + usize::from(range.1 == *high)).sum();
    (holders as f64 - 1.0) / (2.0 * ranges.len() as f64 - 1.0)
}

fn values_between(bounds: &(Value, Value)) -> Option<f64> {
    match bounds {
        (low, high) if low == high => Some(1.0),
        (Value::Boolean(_), _) => Some(2.0),
        (Value::Integer(low), Value::Integer(high)) => Some(high.abs_diff(*low) as f64 + 1.0),
        (Value::Decimal(low), Value::Decimal(high)) => Some(high.abs_diff(*low) as f64 + 1.0),
        _ => None,
    }
}
