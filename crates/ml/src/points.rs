//! Points that are gone through many times. They wait in memory, or on disk beyond its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::{Array, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use planforge_ir::{Error, Interrupt, Result};
use planforge_memory::{Account, Batch, Pile};

use crate::vectors::{Vector, Vectors};
use crate::{Batches, Engine, invalid_data};

/// The numbers in a chunk, which is the unit of work and fits the cache.
const CHUNK_VALUES: usize = 1 << 15;

/// At least one point.
pub struct Points {
    /// Each point's features, then its weight and any label.
    chunks: Pile,
    stride: usize,
    pub dimensions: usize,
    /// The greatest magnitude of each of those numbers.
    pub bounds: Vec<f64>,
    threads: usize,
    interrupt: Interrupt,
}

pub struct Point<'a> {
    pub features: &'a [f64],
    pub weight: f64,
    pub label: f64,
}

pub fn empty() -> Error {
    invalid_data("The input has no rows")
}

/// Appends a vector's values, at the length 1 if only its direction counts.
pub fn push_finite(vector: Vector, is_cosine: bool, out: &mut Vec<f64>) -> Result<()> {
    let start = out.len();
    vector.spread(out);
    let length = out[start..].iter().map(|value| value * value).sum::<f64>();
    if !length.is_finite() {
        return Err(invalid_data("Vector values must not be NaN or Infinity, nor so large that their squares are"));
    }
    if is_cosine && length == 0.0 {
        return Err(invalid_data("The cosine distance is not defined for a vector of zeros"));
    }
    if is_cosine {
        out[start..].iter_mut().for_each(|value| *value /= length.sqrt());
    }
    Ok(())
}

impl Points {
    /// The batches have the vectors, and then as doubles the weights and any labels.
    pub fn collect(engine: &dyn Engine, batches: Batches, is_cosine: bool) -> Result<Points> {
        let (threads, memory, interrupt) = engine.resources();
        let chunks = Pile::new(&Account::new(memory, "The points to cluster".to_owned(), drop));
        let push = |values: Vec<f64>| {
            chunks.push(Batch { rows: values.len(), columns: vec![Arc::new(Float64Array::from(values))] })
        };
        let (mut dimensions, mut bounds, mut values) = (None, Vec::<f64>::new(), Vec::new());
        for batch in batches {
            let batch = batch?;
            let numbers = Vec::from_iter(batch.columns()[1..].iter().map(AsArray::as_primitive::<Float64Type>));
            let is_weight = |weight: &f64| weight.is_finite() && *weight >= 0.0;
            if numbers.iter().any(|own| own.null_count() > 0) || !numbers[0].values().iter().all(is_weight) {
                return Err(invalid_data(
                    "Weights must be finite and not negative, and neither they nor predictions NULL",
                ));
            }
            for (row, vector) in Vectors::new(batch.column(0))?.iter().enumerate() {
                let (vector, start) = (vector?, values.len());
                vector.check_size(*dimensions.get_or_insert(vector.size))?;
                push_finite(vector, is_cosine, &mut values)?;
                values.extend(numbers.iter().map(|own| own.value(row)));
                bounds.resize(values.len() - start, 0.0);
                bounds.iter_mut().zip(&values[start..]).for_each(|(bound, value)| *bound = bound.max(value.abs()));
                if values.len() + bounds.len() > CHUNK_VALUES {
                    push(std::mem::replace(&mut values, Vec::with_capacity(CHUNK_VALUES)))?;
                }
            }
        }
        push(values)?;
        let dimensions = dimensions.ok_or_else(empty)?;
        if dimensions == 0 {
            return Err(invalid_data("The vectors have no features"));
        }
        Ok(Points { chunks, stride: bounds.len(), dimensions, bounds, threads, interrupt: interrupt.clone() })
    }

    /// Each thread adds its share of the points to a total of its own.
    pub fn fold<T: Send>(
        &self,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, Point) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<T> {
        let (next, count) = (AtomicUsize::new(0), self.chunks.len());
        let work = || {
            let mut total = start();
            for place in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|place| *place < count) {
                self.interrupt.check()?;
                for values in
                    self.chunks.get(place)?.columns[0].as_primitive::<Float64Type>().values().chunks_exact(self.stride)
                {
                    let (features, rest) = values.split_at(self.dimensions);
                    add(&mut total, Point { features, weight: rest[0], label: rest[rest.len() - 1] });
                }
            }
            Result::<T>::Ok(total)
        };
        std::thread::scope(|scope| {
            let others = Vec::from_iter((1..self.threads.min(count)).map(|_| scope.spawn(work)));
            let mut total = work()?;
            for other in others {
                merge(&mut total, other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(total)
        })
    }
}

pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}
