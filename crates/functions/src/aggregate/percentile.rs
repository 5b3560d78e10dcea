//! Exact percentiles, and what the approximate ones share with them. All work on the values as doubles.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use planforge_ir::DataType::{self, DayTimeInterval, Float64, Int64, YearMonthInterval};
use planforge_ir::IntervalUnit::{Day, Month, Second, Year};
use planforge_ir::{AggregateCall, ColumnAllocator, Error, EvalMode, Expr, Result, Value};

use super::collected::{Collected, arrays};
use super::groups::any_null;
use super::order::{self, OrderKey};
use super::{Accumulator, Definition, PLAIN, is_set, literal, out_of_range, parameter, plain_call};
use crate::coercion::{coerce, implicit, is_interval, literal_integer, number_or_interval, unexpected_type};
use crate::definition::Failure;
use crate::kernel::{Native, Whole, primitive, slice, with_whole};
use crate::layout::normalize_floats;
use crate::{Evaluator, cast, registry};

const PERCENTILE: Definition = Definition {
    name: "percentile",
    doc: "The exact percentile for a fraction or an array of them, interpolated. A third argument counts each row so often.",
    arity: 2..=3,
    typing: Some(typed),
    accumulator: |call| {
        let has_frequencies = call.function.name == "percentile" && call.args.len() == 3;
        let collected = Collected::new(&call.args, if has_frequencies { vec![0, 2] } else { vec![0] });
        Ok(Box::new(Percentile { call: call.clone(), has_frequencies, collected }))
    },
    ..PLAIN
};

pub(super) fn definitions() -> Vec<Definition> {
    let ordered = |name, doc| Definition {
        name,
        doc,
        arity: 1..=1,
        typing: Some(|name, _, _| Err(order::missing(name))),
        is_partial: true,
        ..PERCENTILE
    };
    vec![
        Definition {
            // Frequencies can all be 0, and there is no percentile for an empty array of fractions.
            is_partial: true,
            failure: |call| Failure::Raises.unless(call.args.get(2).is_none_or(|arg| literal_integer(arg) >= Some(0))),
            ..PERCENTILE
        },
        Definition {
            name: "median",
            doc: "`percentile` for one half.",
            typing: Some(|_, args, mode| {
                typed("percentile", vec![args[0].clone(), Expr::literal(Value::Float(0.5), Float64)], mode)
            }),
            ..PLAIN
        },
        ordered("percentile_cont", "`percentile` of the key in `WITHIN GROUP (ORDER BY …)`."),
        ordered(
            "percentile_disc",
            "The first key in `WITHIN GROUP (ORDER BY …)` by which that fraction of the rows is reached.",
        ),
    ]
}

fn typed(name: &'static str, mut args: Vec<Expr>, mode: EvalMode) -> Result<AggregateCall> {
    let value = number_or_interval(name, args[0].clone(), mode)?;
    let data_type = match value.data_type() {
        YearMonthInterval(..) => YearMonthInterval(Year, Month),
        DayTimeInterval(..) => DayTimeInterval(Day, Second),
        _ => Float64,
    };
    args[0] = if is_interval(&data_type) { value } else { coerce(value, &Float64, mode)? };
    args[1] = typed_fractions(name, &args[1], mode)?;
    if let Some(frequency) = args.get_mut(2) {
        *frequency = whole_number(name, frequency, mode)?;
    }
    Ok(plain_call(name, EvalMode::Ansi, &args, result_type(data_type, &args[1])))
}

/// The third argument says whether the order is descending.
pub(super) fn within_group(
    name: &'static str,
    args: Vec<Expr>,
    key: &OrderKey,
    mode: EvalMode,
) -> Result<AggregateCall> {
    registry::check_arity(name, &(1..=1), args.len())?;
    let mut call = typed(name, vec![key.value.clone(), args[0].clone()], mode)?;
    call.args.push(Expr::boolean(key.descending));
    Ok(call)
}

pub(super) fn whole_number(name: &str, arg: &Expr, mode: EvalMode) -> Result<Expr> {
    match arg.data_type() {
        other if other.is_integer() || *other == DataType::Null => coerce(arg.clone(), &Int64, mode),
        _ => Err(unexpected_type(name, arg, "an integer")),
    }
}

/// A literal DOUBLE from 0 to 1, or an array of such.
pub(super) fn typed_fractions(name: &str, arg: &Expr, mode: EvalMode) -> Result<Expr> {
    let typed = match arg.data_type() {
        DataType::Array(element) if element.is_numeric() || **element == DataType::Null => {
            cast(arg.clone(), &DataType::Array(Arc::new(Float64)), mode)?
        }
        _ => implicit(name, arg.clone(), &Float64, mode)?,
    };
    let typed = [parameter(name, &typed)?];
    if matches!(literal(&typed, 0), Some(Value::List(values)) if values.iter().any(Value::is_null)) {
        return Err(unexpected_type(name, arg, "an array without NULLs"));
    }
    match fractions(&typed, 0).iter().all(|fraction| (0.0..=1.0).contains(fraction)) {
        true => Ok(typed[0].clone()),
        false => Err(out_of_range(name, "percentage", "from 0 to 1")),
    }
}

/// The fractions in an argument that [`typed_fractions`] made.
pub(super) fn fractions(args: &[Expr], place: usize) -> Vec<f64> {
    let fraction = |value: &Value| if let Value::Float(fraction) = *value { fraction } else { 0.0 };
    match literal(args, place) {
        Some(Value::List(values)) => values.iter().map(fraction).collect(),
        value => value.into_iter().map(fraction).collect(),
    }
}

pub(super) fn result_type(element: DataType, fractions: &Expr) -> DataType {
    if fractions.data_type().is_nested() { DataType::Array(Arc::new(element)) } else { element }
}

/// Doubles with one NaN and one zero, or whole numbers and times as doubles.
pub(super) fn doubles(values: &ArrayRef) -> ArrayRef {
    with_whole!(&crate::layout::spark_type(values.data_type()).unwrap_or(Float64), T => {
        primitive(slice::<T>(values).iter().map(|value| value.wide() as f64).collect(), values.nulls().cloned(), &Float64)
    }, _ => normalize_floats(values))
}

/// The results of a call, given `each` doubles for every group. Those of a group that has no result are not read.
pub(super) fn results(values: Vec<f64>, each: usize, has_result: NullBuffer, data_type: &DataType) -> Result<ArrayRef> {
    let nulls = Some(has_result.clone()).filter(|nulls| nulls.null_count() > 0);
    Ok(match data_type {
        DataType::Array(_) if each == 0 => arrow::array::new_null_array(&data_type.to_arrow(), has_result.len()),
        DataType::Array(element) => {
            let kept: Vec<f64> =
                has_result.valid_indices().flat_map(|group| &values[group * each..][..each]).copied().collect();
            let all = NullBuffer::new_valid(kept.len());
            let lengths = has_result.iter().map(|has_result| if has_result { each } else { 0 });
            arrays(data_type, lengths, results(kept, 1, all, element)?, nulls)?
        }
        DataType::Float32 | DataType::Decimal(..) | Float64 => {
            let (column, rows) = (ColumnAllocator::default().fresh("percentile", Float64), values.len());
            let evaluator = Evaluator::new(&[cast(Expr::column(&column), data_type, EvalMode::Ansi)?], &[column])?;
            evaluator.evaluate(&[primitive(values, nulls, &Float64)], rows)?.remove(0)
        }
        _ => with_whole!(data_type, T => {
            let whole = |value: f64| T::wrap((value as i128).clamp(T::LOWEST.wide(), T::HIGHEST.wide()));
            primitive(values.into_iter().map(whole).collect(), nulls, data_type)
        }, _ => return Err(Error::internal(format!("A percentile cannot be of type {data_type}.")))),
    })
}

struct Percentile {
    call: AggregateCall,
    has_frequencies: bool,
    collected: Collected,
}

impl Percentile {
    /// Of `count` values, of which `at` gives the one in any place of the ascending order, from 0.
    fn of(&self, fraction: f64, count: u64, mut at: impl FnMut(u64) -> f64) -> f64 {
        let descending = is_set(&self.call, 2);
        let mut at = |place: f64| {
            let place = (place as u64).min(count - 1);
            at(if descending { count - 1 - place } else { place })
        };
        if self.call.function.name == "percentile_disc" {
            return at((count as f64 * fraction).ceil() - 1.0);
        }
        let place = (count - 1) as f64 * fraction;
        let below = at(place.floor());
        match if place.fract() == 0.0 { below } else { at(place.ceil()) } {
            above if above.equals(below) => below,
            above => below + place.fract() * (above - below),
        }
    }
}

impl Accumulator for Percentile {
    fn update(&mut self, args: &[ArrayRef], groups: &[u32], _: usize) -> Result<()> {
        let read = if self.has_frequencies { args } else { &args[..1] };
        self.collected.add(args, groups, any_null(read).map(NullBuffer::into_inner))
    }

    fn finish(&mut self, group_count: usize) -> Result<ArrayRef> {
        let (grouped, fractions) = (self.collected.drain(group_count)?, fractions(&self.call.args, 1));
        let values = doubles(&grouped.columns[0]);
        let (values, frequencies) = (slice::<f64>(&values), grouped.columns.get(1).map(slice::<i64>));
        if let Some(negative) = frequencies.into_iter().flatten().find(|frequency| **frequency < 0) {
            let message = format!("A frequency of `percentile` is {negative}, but none may be negative.");
            return Err(Error::new("NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION", message));
        }
        let (mut found, mut has_result) = (Vec::with_capacity(group_count * fractions.len()), Vec::new());
        let (mut own, mut counted) = (Vec::new(), Vec::<(f64, u64)>::new());
        for group in &grouped.groups {
            let rows = grouped.rows[group.clone()].iter().map(|&row| row as usize);
            let mut count = group.len() as u64;
            if let Some(frequencies) = frequencies {
                counted.clear();
                counted.extend(rows.map(|row| (values[row], frequencies[row] as u64)));
                counted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                count = counted.iter_mut().fold(0, |before: u64, (_, frequency)| {
                    *frequency = frequency.saturating_add(before);
                    *frequency
                });
            } else {
                own.clear();
                own.extend(rows.map(|row| values[row]));
            }
            // Selecting a few values costs less than sorting them all.
            let selects = fractions.len() <= 3 && own.len() > 64;
            if !selects {
                own.sort_unstable_by(f64::total_cmp);
            }
            let mut at = |place: u64| match frequencies {
                Some(_) => counted[counted.partition_point(|&(_, reached)| reached <= place)].0,
                None if selects => *own.select_nth_unstable_by(place as usize, f64::total_cmp).1,
                None => own[place as usize],
            };
            found.extend(
                fractions.iter().map(|&fraction| if count == 0 { 0.0 } else { self.of(fraction, count, &mut at) }),
            );
            has_result.push(count > 0);
        }
        results(found, fractions.len(), has_result.into(), &self.call.data_type)
    }

    fn size(&self) -> usize {
        self.collected.size()
    }
}
