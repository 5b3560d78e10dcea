//! `round`, `bround`, `ceil` and `floor`. A float is rounded by the digits that it prints, so 0.15 becomes 0.2.

use arrow::array::ArrayRef;
use planforge_ir::DataType::{self, Decimal, Float32, Float64, Int32, Int64, Null, String as Text};
use planforge_ir::{Error, EvalMode, Expr, Result};

use crate::cast::{shortest_digits, to_double};
use crate::coercion::{coerce, constant, implicit, literal_integer, number};
use crate::decimal::{self, Shape, power_of_ten};
use crate::definition::{Definition, Failure, generic};
use crate::kernel::{Call, Whole, with_decimal, with_whole};
use crate::registry::call;

const MAX_DIGITS: u32 = DataType::MAX_PRECISION as u32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    HalfUp,
    HalfEven,
    Ceiling,
    Floor,
}

use Rounding::*;

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        define("round", HalfUp, "The number to an optional count of decimal places, with halves away from zero.")
            .kernel(|call| kernel(call, HalfUp)),
        define("bround", HalfEven, "`round`, with halves to the even digit.").kernel(|call| kernel(call, HalfEven)),
        define("ceil", Ceiling, "The number rounded up, to an optional count of decimal places.")
            .aliases(&["ceiling"])
            .kernel(|call| kernel(call, Ceiling)),
        define("floor", Floor, "The number rounded down, to an optional count of decimal places.")
            .kernel(|call| kernel(call, Floor)),
    ]
}

fn define(name: &'static str, rounding: Rounding, doc: &'static str) -> Definition {
    generic(name, 1..=2, doc, move |args, mode| resolve(name, rounding, args, mode)).fails_by(failure)
}

fn resolve(name: &'static str, rounding: Rounding, mut args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    let is_directed = matches!(rounding, Ceiling | Floor);
    if let Some(places) = args.get_mut(1) {
        if is_directed && (*places.data_type() != Int32 || !constant(name, places).is_ok_and(|value| !value.is_null()))
        {
            return Err(Error::new("NON_FOLDABLE_ARGUMENT", format!("`{name}` needs a constant INT, not {places}.")));
        }
        *places = Expr::literal(constant(name, &implicit(name, places.clone(), &Int32, mode)?)?, Int32);
    }
    let operand_type = match (args[0].data_type(), args.len()) {
        (Float32, 2) if is_directed => Decimal(14, 7),
        (Float64, 2) if is_directed => Decimal(30, 15),
        (Text | Null, 2) if is_directed => Decimal(38, 18),
        (other, 2) if is_directed && other.is_numeric() => Shape::of(other).data_type(),
        (integer, _) if is_directed && integer.is_integer() => return coerce(args.swap_remove(0), &Int64, mode),
        (Float32, _) if is_directed => Float64,
        _ => number(name, args[0].clone(), mode)?.data_type().clone(),
    };
    args[0] = coerce(args[0].clone(), &operand_type, mode)?;
    let (shape, places) = (Shape::of(&operand_type), places(&args));
    let data_type = match operand_type {
        Decimal(_, 0) if is_directed && args.len() == 1 => return Ok(args.swap_remove(0)),
        Decimal(..) if places < 0 => Shape::new(shape.whole().max(places.unsigned_abs()) + 1, 0).data_type(),
        Decimal(..) => Shape::new(shape.whole() + 1, shape.scale.min(places.unsigned_abs())).data_type(),
        _ if is_directed => Int64,
        other => other,
    };
    Ok(call(name, args, data_type, mode))
}

fn places(args: &[Expr]) -> i32 {
    args.get(1).and_then(literal_integer).unwrap_or(0) as i32
}

fn failure(call: &Expr) -> Failure {
    let (from, places) = (call.args()[0].data_type(), places(call.args()));
    match from {
        Decimal(..) => {
            Failure::Raises.unless(places >= 0 || Shape::of(from).whole().max(places.unsigned_abs()) < MAX_DIGITS)
        }
        Float64 if *call.data_type() == Int64 => Failure::Wraps,
        _ => Failure::Wraps.unless(places >= 0 || from.is_float()),
    }
}

impl Rounding {
    /// The digits without the last few.
    #[inline]
    fn drop_digits(self, digits: i128, count: u32) -> i128 {
        let (kept, rest, half) = match (i64::try_from(digits), count) {
            (Ok(digits), ..19) => {
                let unit = power_of_ten(count) as i64;
                ((digits / unit).into(), (digits % unit).into(), (unit / 2).into())
            }
            (_, ..=MAX_DIGITS) => (digits / power_of_ten(count), digits % power_of_ten(count), power_of_ten(count) / 2),
            _ => (0, digits.signum(), i128::MAX),
        };
        let goes_outward = match self {
            HalfUp => rest.abs() >= half,
            HalfEven => rest.abs() > half || (rest.abs() == half && kept & 1 == 1),
            Ceiling => rest > 0,
            Floor => rest < 0,
        };
        kept + if goes_outward { rest.signum() } else { 0 }
    }

    /// Digits at a scale, rounded to so many places, at the scale of the places or of 0. `None` past an `i128`.
    #[inline]
    fn exact(self, digits: i128, scale: u32, places: i32) -> Option<i128> {
        let kept = self.drop_digits(digits, (i64::from(scale) - i64::from(places)).max(0) as u32);
        if places >= 0 || kept == 0 {
            Some(kept)
        } else {
            kept.checked_mul(10_i128.checked_pow(places.unsigned_abs())?)
        }
    }

    /// Spark's floats go by way of a decimal, which has no negative zero.
    fn float(self, value: f64, places: i32) -> f64 {
        if places == 0 || !value.is_finite() {
            return if self == HalfUp { value.round() } else { value.round_ties_even() } + 0.0;
        }
        let (digits, exponent) = shortest_digits(value);
        let Ok(dropped @ 1..) = u32::try_from(-i64::from(exponent) - i64::from(places)) else { return value + 0.0 };
        let kept = self.drop_digits(digits.into(), dropped);
        let magnitude = match u32::try_from(places) {
            Ok(scale) => to_double(kept, scale),
            Err(_) => format!("{kept}e{}", places.unsigned_abs()).parse().unwrap_or_default(),
        };
        magnitude.copysign(value) + 0.0
    }
}

fn kernel(call: &Call, rounding: Rounding) -> Result<ArrayRef> {
    let (from, to, places) = (call.arg_type(0), call.data_type(), places(call.expr.args()));
    let shape = Shape::of(to);
    match from {
        Float64 if *to == Int64 => call
            .try_map(|x: f64| {
                let whole = if rounding == Ceiling { x.ceil() } else { x.floor() };
                (call.mode == EvalMode::Legacy || x.is_nan() || (i64::MIN as f64..i64::MAX as f64).contains(&whole))
                    .then_some(whole as i64)
            })
            .or_fail(|row| call.overflow(row)),
        Float64 => call.map(|x: f64| rounding.float(x, places)),
        Float32 => call.map(|x: f32| rounding.float(x.into(), places) as f32),
        Decimal(_, scale) => with_decimal!(from, T => with_decimal!(to, R => {
            call.try_map(|digits: T| shape.check(rounding.exact(digits.wide(), (*scale).into(), places)?).map(R::wrap))
                .or_fail(|row| decimal::out_of_range(call.show_call(row), to))
        })),
        _ => with_whole!(from, T => call.try_map(|value: T| {
            let rounded = rounding.exact(value.wide(), 0, places)?;
            if call.mode == EvalMode::Legacy { Some(T::wrap(rounded)) } else { T::try_from(rounded).ok() }
        }).or_fail(|row| call.overflow(row)), _ => Err(call.unresolved())),
    }
}
