//! Variance, skewness, covariance, regression and their like. All are computed from sums of the powers and products of
//! deviations from the mean, updated a row at a time, so that no two large sums are ever subtracted.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use planforge_ir::{AggregateCall, DataType, EvalMode, Expr, Result};

use super::groups::{any_null, for_each_complete};
use super::summary::{self, Summary, words};
use super::{Definition, PLAIN, plain_call};
use crate::coercion::{coerce, number};
use crate::kernel::slice;
use crate::window::Frames;

/// A name, other names, a description, and the result from the sums of at least one row.
type Statistic<S> = (&'static str, &'static [&'static str], &'static str, fn(S) -> Option<f64>);

/// The sums that some statistics share.
trait Sums: Copy + Default + Send + Sync + 'static {
    const PHASES: [&'static str; 3];
    const INPUTS: usize;
    const STATISTICS: &'static [Statistic<Self>];
    fn add(self, first: f64, last: f64) -> Self;
    /// Neither is of no rows.
    fn merge(self, other: Self) -> Self;
    /// The first is the number of rows.
    fn fields(&mut self) -> impl Iterator<Item = &mut f64>;
    fn count(self) -> f64;

    fn union(self, other: Self) -> Self {
        match (self.count(), other.count()) {
            (0.0, _) => other,
            (_, 0.0) => self,
            _ => self.merge(other),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    fn sample_variance(self) -> Option<f64> {
        (self.count > 1.0).then(|| self.squares / (self.count - 1.0))
    }
}

impl Sums for Moments {
    const PHASES: [&'static str; 3] = ["partial_moments", "merge_moments", "finish_moments"];
    const INPUTS: usize = 1;
    const STATISTICS: &'static [Statistic<Self>] = &[
        ("var_samp", &["variance"], "The variance of a sample, which is NULL for one value.", Moments::sample_variance),
        ("var_pop", &[], "The variance of a population.", |sums| Some(sums.squares / sums.count)),
        ("stddev_samp", &["stddev", "std"], "The square root of `var_samp`.", |sums| {
            Some(sums.sample_variance()?.sqrt())
        }),
        ("stddev_pop", &[], "The square root of `var_pop`.", |sums| Some((sums.squares / sums.count).sqrt())),
    ];

    #[inline]
    fn add(self, value: f64, _: f64) -> Moments {
        let (count, deviation) = (self.count + 1.0, value - self.mean);
        let shift = deviation / count;
        Moments { count, mean: self.mean + shift, squares: self.squares + deviation * (deviation - shift) }
    }

    fn merge(self, other: Moments) -> Moments {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let squares = self.squares + other.squares + gap * (gap / count) * self.count * other.count;
        Moments { count, mean: self.mean + gap / count * other.count, squares }
    }

    fn fields(&mut self) -> impl Iterator<Item = &mut f64> {
        [&mut self.count, &mut self.mean, &mut self.squares].into_iter()
    }

    fn count(self) -> f64 {
        self.count
    }
}

#[derive(Clone, Copy, Default)]
struct Shape {
    lower: Moments,
    cubes: f64,
    fourths: f64,
}

impl Sums for Shape {
    const PHASES: [&'static str; 3] = ["partial_shape", "merge_shape", "finish_shape"];
    const INPUTS: usize = 1;
    const STATISTICS: &'static [Statistic<Self>] = &[
        ("skewness", &[], "The skewness of a population, which is NULL if all values are equal.", |sums| {
            let Moments { count, squares, .. } = sums.lower;
            (squares != 0.0).then(|| count.sqrt() * sums.cubes / (squares * squares * squares).sqrt())
        }),
        ("kurtosis", &[], "The excess kurtosis of a population, which is NULL if all values are equal.", |sums| {
            let Moments { count, squares, .. } = sums.lower;
            (squares != 0.0).then(|| count * sums.fourths / (squares * squares) - 3.0)
        }),
    ];

    #[inline]
    fn add(self, value: f64, _: f64) -> Shape {
        let (lower, deviation) = (self.lower.add(value, value), value - self.lower.mean);
        let shift = deviation / lower.count;
        let (square, shift_square) = (deviation * deviation, shift * shift);
        let cubes = self.cubes - 3.0 * shift * lower.squares + deviation * (square - shift_square);
        let moved = self.fourths - 4.0 * shift * cubes - 6.0 * shift_square * lower.squares;
        Shape { lower, cubes, fourths: moved + deviation * (deviation * square - shift * shift_square) }
    }

    /// Each part's sums are moved to the common mean by the binomial theorem.
    fn merge(self, other: Shape) -> Shape {
        let lower = self.lower.merge(other.lower);
        let step = (other.lower.mean - self.lower.mean) / lower.count;
        let moved = |Shape { lower: Moments { count, squares, .. }, cubes, fourths }: Shape, by: f64| {
            let moved_fourths = fourths + by * (4.0 * cubes + by * (6.0 * squares + by * by * count));
            (cubes + by * (3.0 * squares + by * by * count), moved_fourths)
        };
        let (own, others) = (moved(self, -step * other.lower.count), moved(other, step * self.lower.count));
        Shape { lower, cubes: own.0 + others.0, fourths: own.1 + others.1 }
    }

    fn fields(&mut self) -> impl Iterator<Item = &mut f64> {
        self.lower.fields().chain([&mut self.cubes, &mut self.fourths])
    }

    fn count(self) -> f64 {
        self.lower.count
    }
}

/// Of pairs `(y, x)`.
#[derive(Clone, Copy, Default)]
struct Comoments {
    y: Moments,
    x: Moments,
    products: f64,
    /// The squares of `y` and of `x` again, but rounded as the products are, so that a column's correlation with itself is 1.
    spreads: [f64; 2],
}

impl Comoments {
    fn correlation(self) -> Option<f64> {
        let spread = (self.spreads[0] * self.spreads[1]).sqrt();
        (spread != 0.0 && !self.spreads.contains(&0.0)).then(|| self.products / spread)
    }

    fn slope(self) -> Option<f64> {
        (self.x.squares != 0.0).then(|| self.products / self.x.squares)
    }
}

impl Sums for Comoments {
    const PHASES: [&'static str; 3] = ["partial_comoments", "merge_comoments", "finish_comoments"];
    const INPUTS: usize = 2;
    const STATISTICS: &'static [Statistic<Self>] = &[
        ("covar_samp", &[], "The covariance of a sample of pairs, which is NULL for one pair.", |sums| {
            (sums.count() > 1.0).then(|| sums.products / (sums.count() - 1.0))
        }),
        ("covar_pop", &[], "The covariance of a population of pairs.", |sums| Some(sums.products / sums.count())),
        ("corr", &[], "Pearson's correlation of pairs, which is NULL if one side is constant.", Comoments::correlation),
        ("regr_slope", &[], "The slope of the least-squares line through the pairs `(y, x)`.", Comoments::slope),
        ("regr_intercept", &[], "That line's `y` where `x` is 0.", |sums| {
            Some(sums.y.mean - sums.slope()? * sums.x.mean)
        }),
        ("regr_r2", &[], "That line's coefficient of determination.", |sums| {
            (sums.spreads[1] != 0.0).then(|| sums.correlation().map_or(1.0, |correlation| correlation * correlation))
        }),
        ("regr_sxx", &[], "The sum of the squared deviations of `x`, over pairs `(y, x)`.", |sums| {
            Some(sums.x.squares)
        }),
        ("regr_syy", &[], "The sum of the squared deviations of `y`, over pairs `(y, x)`.", |sums| {
            Some(sums.y.squares)
        }),
        ("regr_sxy", &[], "The sum of the products of the deviations of `y` and `x`.", |sums| Some(sums.products)),
    ];

    #[inline]
    fn add(self, y: f64, x: f64) -> Comoments {
        let (new_y, new_x) = (self.y.add(y, y), self.x.add(x, x));
        let (before, after) = ([y - self.y.mean, x - self.x.mean], [y - new_y.mean, x - new_x.mean]);
        let spreads = [0, 1].map(|side| self.spreads[side] + before[side] * after[side]);
        Comoments { y: new_y, x: new_x, products: self.products + before[0] * after[1], spreads }
    }

    fn merge(self, other: Comoments) -> Comoments {
        let (y, x) = (self.y.merge(other.y), self.x.merge(other.x));
        let gaps = [other.y.mean - self.y.mean, other.x.mean - self.x.mean];
        let between = |one: usize, another: usize| gaps[one] * (gaps[another] / x.count) * self.count() * other.count();
        let spreads = [0, 1].map(|side| self.spreads[side] + other.spreads[side] + between(side, side));
        Comoments { y, x, products: self.products + other.products + between(0, 1), spreads }
    }

    fn fields(&mut self) -> impl Iterator<Item = &mut f64> {
        self.y.fields().chain(self.x.fields()).chain([&mut self.products]).chain(&mut self.spreads)
    }

    fn count(self) -> f64 {
        self.y.count
    }
}

pub(super) fn definitions() -> Vec<Definition> {
    family::<Moments>().chain(family::<Shape>()).chain(family::<Comoments>()).collect()
}

fn family<S: Sums>() -> impl Iterator<Item = Definition> {
    let define = |&(name, aliases, doc, result): &Statistic<S>| Definition {
        name,
        aliases,
        doc,
        arity: S::INPUTS..=S::INPUTS,
        typing: Some(|name, args, mode| {
            let args = args.into_iter().map(|arg| coerce(number(name, arg, mode)?, &DataType::Float64, mode));
            Ok(plain_call(name, EvalMode::Ansi, &args.collect::<Result<Vec<_>>>()?, DataType::Float64))
        }),
        // What has a value for one row has one for any rows.
        is_partial: result(S::default().add(0.0, 0.0)).is_none(),
        ..summary::function::<Statistics<S>>()
    };
    S::STATISTICS.iter().map(define).chain(summary::phases::<Statistics<S>>(PLAIN.on_no_rows))
}

/// `None` if the call's function is not computed from these sums.
fn results<S: Sums, I: Iterator<Item = S>>(call: &AggregateCall, sums: impl FnOnce() -> I) -> Option<ArrayRef> {
    let &(.., result) = S::STATISTICS.iter().find(|statistic| statistic.0 == call.function.name)?;
    Some(Arc::new(Float64Array::from_iter(sums().map(|sums| result(sums).filter(|_| sums.count() > 0.0)))))
}

/// The result for each frame of a window, if the call is of a statistic.
pub(crate) fn of_frames(call: &AggregateCall, args: &[ArrayRef], frames: &Frames) -> Option<ArrayRef> {
    fn of<S: Sums>(call: &AggregateCall, args: &[ArrayRef], frames: &Frames) -> Option<ArrayRef> {
        results(call, || {
            let (first, last, nulls) = (slice::<f64>(&args[0]), slice::<f64>(&args[S::INPUTS - 1]), any_null(args));
            let add = move |sums: S, row: usize| match &nulls {
                Some(nulls) if nulls.is_null(row) => sums,
                _ => sums.add(first[row], last[row]),
            };
            frames.fold(S::default(), 4, add, S::union)
        })
    }
    let families = [of::<Moments>, of::<Shape>, of::<Comoments>];
    families.into_iter().find_map(|family| family(call, args, frames))
}

struct Statistics<S>(PhantomData<S>);

impl<S: Sums> Summary for Statistics<S> {
    const PHASES: [&'static str; 3] = S::PHASES;
    const INPUTS: usize = S::INPUTS;
    type State = S;

    fn new(_: &[Expr]) -> Result<Self> {
        Ok(Statistics(PhantomData))
    }

    fn add(&self, states: &mut [S], inputs: &[ArrayRef], groups: &[u32]) -> Result<()> {
        let (first, last) = (slice::<f64>(&inputs[0]), slice::<f64>(&inputs[S::INPUTS - 1]));
        for_each_complete(inputs, groups, |group, row| states[group] = states[group].add(first[row], last[row]));
        Ok(())
    }

    fn write(&self, mut state: S, bytes: &mut Vec<u8>) {
        if state.count() > 0.0 {
            state.fields().for_each(|field| bytes.extend(field.to_le_bytes()));
        }
    }

    fn merge(&self, state: &mut S, bytes: &[u8]) {
        let mut other = S::default();
        other.fields().zip(words(bytes)).for_each(|(field, word)| *field = f64::from_bits(word));
        *state = state.union(other);
    }

    fn finish(&self, states: Vec<S>, call: &AggregateCall) -> Result<ArrayRef> {
        results(call, || states.into_iter()).ok_or_else(|| super::no_aggregate(call))
    }
}
