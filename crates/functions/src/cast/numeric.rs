//! Casts among numbers, and between numbers and the booleans, timestamps and intervals that Spark reads as numbers.

use arrow::array::ArrayRef;
use arrow::datatypes::i256;
use planforge_ir::DataType::{self, *};
use planforge_ir::{Error, EvalMode, IntervalUnit, Result};

use super::{failure, float_digits, invalid_input, unit};
use crate::calendar::MICROS_PER_SECOND;
use crate::decimal::{self, Shape, power_of_ten};
use crate::definition::Failure;
use crate::kernel::{Call, Native, Values, Whole, bitmap, with_decimal, with_native, with_whole};

pub(super) fn kernel(call: &Call) -> Result<ArrayRef> {
    let (from, to) = (call.arg_type(0), call.data_type());
    match (from, to) {
        (_, Boolean) => with_native!(from, T => {
            call.finish_booleans(bitmap::of_each(&call.values::<T>(0).into_vec(call.rows), |x| !x.equals(T::default())))
        }, _ => Err(illegal(call))),
        (Float32, _) => from_double(call, call.values::<f32>(0).map(f64::from)),
        (Float64, _) => from_double(call, call.values(0)),
        (Boolean, _) => {
            let bits = call.args[0].bits(call.rows);
            if *to == Timestamp {
                return call.numbers(|row| i64::from(bits.value(row)));
            }
            from_exact(call, Values::Many(bits.iter().map(i128::from).collect()), 0)
        }
        (Timestamp, _) if to.is_integer() => {
            from_exact(call, call.values(0).map(|micros: i64| micros.div_euclid(MICROS_PER_SECOND).into()), 0)
        }
        (Timestamp, Decimal(..)) => from_exact(call, call.values(0).map(i64::wide), 6),
        (Timestamp, _) => from_double(call, call.values(0).map(|micros: i64| micros as f64 / MICROS_PER_SECOND as f64)),
        (DayTimeInterval(_, IntervalUnit::Second), _) => from_exact(call, call.values(0).map(i64::wide), 6),
        (YearMonthInterval(_, last) | DayTimeInterval(_, last), _) => with_whole!(from, T => {
            from_exact(call, call.values(0).map(|ticks: T| ticks.wide() / i128::from(unit(*last))), 0)
        }, _ => Err(illegal(call))),
        _ => with_whole!(from, T => from_number::<T>(call), _ => Err(illegal(call))),
    }
}

/// From an integer or a decimal. The casts that coercion inserts have loops of their own.
fn from_number<T: Whole>(call: &Call) -> Result<ArrayRef> {
    let (from, to) = (call.arg_type(0), call.data_type());
    let scale = Shape::of(from).scale;
    match (Shape::holding(to), to) {
        (Some(target), _) if target.scale >= scale && failure(from, to) == Failure::Never => {
            let factor = power_of_ten(target.scale - scale);
            if let Some(same_bits) = call.relabelled().filter(|_| factor == 1) {
                return Ok(same_bits);
            }
            with_whole!(to, R => match factor {
                1 => call.map(|digits: T| R::wrap(digits.wide())),
                _ => call.map(|digits: T| R::wrap(digits.wide().wrapping_mul(factor))),
            }, _ => Err(illegal(call)))
        }
        (_, Float64) => call.map(|digits: T| to_double(digits.wide(), scale)),
        _ => from_exact(call, call.values(0).map(T::wide), scale),
    }
}

/// The nearest double. One division is exact enough only while both of its operands are exact doubles.
#[inline]
pub(crate) fn to_double(digits: i128, scale: u32) -> f64 {
    const EXACT_POWERS: [f64; 23] = {
        let mut powers = [1.0; 23];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10.0;
            exponent += 1;
        }
        powers
    };
    match (i64::try_from(digits), EXACT_POWERS.get(scale as usize)) {
        (Ok(digits), _) if scale == 0 => digits as f64,
        (Ok(digits), Some(power)) if digits.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => digits as f64 / power,
        _ => by_way_of_text(digits, scale),
    }
}

#[cold]
fn by_way_of_text<T: std::str::FromStr + Default>(digits: i128, scale: u32) -> T {
    format!("{digits}e-{scale}").parse().unwrap_or_default()
}

fn from_exact(call: &Call, digits: Values<i128>, scale: u32) -> Result<ArrayRef> {
    let (from, to) = (call.arg_type(0), call.data_type());
    let truncated = |row| if scale == 0 { digits.at(row) } else { digits.at(row) / power_of_ten(scale) };
    match to {
        Float64 => call.finish(digits.map(|digits| to_double(digits, scale))),
        Float32 if scale == 0 => call.finish(digits.map(|digits| digits as f32)),
        Float32 => call.numbers(|row| by_way_of_text::<f32>(digits.at(row), scale)),
        Decimal(..) => to_decimal(call, |row| decimal::rescale(digits.at(row), scale, Shape::of(to))),
        Timestamp if from.is_integer() => call.numbers(|row| (digits.at(row) as i64).saturating_mul(MICROS_PER_SECOND)),
        Timestamp => call.numbers(|row| match scale.checked_sub(6) {
            Some(excess) => digits.at(row) / power_of_ten(excess),
            None => digits.at(row).wrapping_mul(power_of_ten(6 - scale)),
        } as i64),
        YearMonthInterval(_, last) | DayTimeInterval(_, last) => to_whole(call, |row| {
            let ticks = i256::from_i128(digits.at(row)).wrapping_mul(unit(*last).into());
            decimal::wide_quotient(ticks, i256::from_i128(power_of_ten(scale)), Shape::of(&Int64))
        }),
        _ if call.mode == EvalMode::Legacy && failure(from, to) == Failure::Wraps => wrapping(call, truncated),
        _ => to_whole(call, |row| Some(truncated(row))),
    }
}

fn from_double(call: &Call, values: Values<f64>) -> Result<ArrayRef> {
    match call.data_type() {
        Float64 => call.finish(values),
        Float32 => call.finish(values.map(|x| x as f32)),
        to @ Decimal(..) => {
            let digits = |row| float_digits(values.at(row), Shape::of(to));
            if call.raises {
                let finite = bitmap::of_rows(call.rows, call.live.as_ref(), |row| values.at(row).is_finite());
                return to_decimal(&Call { live: Some(finite.clone()), nulls: Some(finite.into()), ..*call }, digits);
            }
            to_decimal(call, digits)
        }
        Timestamp => {
            let micros = |row| values.at(row) * MICROS_PER_SECOND as f64;
            let is_valid =
                |row| if call.mode == EvalMode::Legacy { values.at(row).is_finite() } else { fits_long(micros(row)) };
            call.try_rows(|row| is_valid(row).then(|| micros(row) as i64))
                .or_fail(|row| if values.at(row).is_finite() { overflow(call, row) } else { invalid_input(call, row) })
        }
        // The JVM saturates at INT or BIGINT, and wraps from INT to the narrower types.
        Int64 if call.mode == EvalMode::Legacy => call.finish(values.map(|x| x as i64)),
        _ if call.mode == EvalMode::Legacy => wrapping(call, |row| (values.at(row) as i32).into()),
        _ => to_whole(call, |row| fits_long(values.at(row)).then(|| (values.at(row) as i64).into())),
    }
}

/// Spark compares as doubles, so 2^63 passes and saturates.
fn fits_long(value: f64) -> bool {
    (i64::MIN as f64..=i64::MAX as f64).contains(&value)
}

fn wrapping(call: &Call, value: impl Fn(usize) -> i128) -> Result<ArrayRef> {
    with_whole!(call.data_type(), R => call.numbers(|row| R::wrap(value(row))), _ => Err(illegal(call)))
}

fn to_whole(call: &Call, value: impl Fn(usize) -> Option<i128>) -> Result<ArrayRef> {
    with_whole!(call.data_type(), R => {
        call.try_rows(|row| R::try_from(value(row)?).ok()).or_fail(|row| overflow(call, row))
    }, _ => Err(illegal(call)))
}

fn to_decimal(call: &Call, digits: impl Fn(usize) -> Option<i128>) -> Result<ArrayRef> {
    let to: &DataType = call.data_type();
    with_decimal!(to, R => {
        call.try_rows(|row| digits(row).map(R::wrap)).or_fail(|row| decimal::out_of_range(call.show(0, row), to))
    })
}

fn overflow(call: &Call, row: usize) -> Error {
    let message = format!("The {} {} does not fit {}.", call.arg_type(0), call.show(0, row), call.data_type());
    Error::new("CAST_OVERFLOW", message).with_help("`try_cast` gives NULL for such a value")
}

pub(super) fn illegal(call: &Call) -> Error {
    Error::internal(format!("There is no cast from {} to {}.", call.arg_type(0), call.data_type()))
}
