//! Functions of doubles, and random numbers. Outside its domain a logarithm is NULL, and any other function NaN.
//!
//! Powers and logarithms come from `libm`, whose last digit is that of Java's `StrictMath` far more often than the
//! system's is. It matters, since `ceil(log(3, x))` turns a last digit into a whole number.

use std::f64::consts::{E, LN_2, PI};
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::ArrayRef;
use planforge_ir::DataType::{self, Float32, Float64, Int32, Int64, Null, String as Text, YearMonthInterval};
use planforge_ir::{Error, EvalMode, Expr, Op, Result, Value};

use super::logic::once;
use crate::coercion::{coerce_all, constant, implicit, is_interval, literal_integer, unexpected_type};
use crate::definition::{Definition, Kernel, Nulls, function, generic};
use crate::kernel::Call;
use crate::registry::{call, resolve, typed_call};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        generic("pi", 0..=0, "The number π.", |_, _| Ok(Expr::literal(Value::Float(PI), Float64))),
        generic("e", 0..=0, "Euler's number.", |_, _| Ok(Expr::literal(Value::Float(E), Float64))),
        unary("sqrt", "The square root.").kernel(|call| call.map(f64::sqrt)),
        unary("cbrt", "The cube root.").kernel(|call| call.map(f64::cbrt)),
        unary("exp", "e to a power.").kernel(|call| call.map(libm::exp)),
        unary("expm1", "e to a power, less 1.").kernel(|call| call.map(f64::exp_m1)),
        binary("power", "The first number to the power of the second.").aliases(&["pow"]).kernel(|call| {
            // C gives 1 for these, and Java NaN.
            call.zip(|x: f64, y: f64| if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { libm::pow(x, y) })
        }),
        logarithm("ln", "The natural logarithm.").kernel(|call| above(call, 0.0, libm::log)),
        logarithm("log10", "The logarithm to base 10.").kernel(|call| above(call, 0.0, f64::log10)),
        logarithm("log2", "The logarithm to base 2.").kernel(|call| above(call, 0.0, |x| libm::log(x) / LN_2)),
        logarithm("log1p", "The natural logarithm of 1 more.").kernel(|call| above(call, -1.0, f64::ln_1p)),
        binary("log", "The logarithm of the last argument, to the base of the first or else to base e.")
            .arity(1..=2)
            .nulls(Nulls::StrictAndPartial)
            .kernel(|call| match call.args.len() {
                1 => above(call, 0.0, libm::log),
                _ => call
                    .try_zip(|base: f64, x: f64| (!(x <= 0.0 || base <= 0.0)).then(|| libm::log(x) / libm::log(base)))
                    .or_null(),
            }),
        unary("sin", "The sine of an angle in radians.").kernel(|call| call.map(f64::sin)),
        unary("cos", "The cosine.").kernel(|call| call.map(f64::cos)),
        unary("tan", "The tangent.").kernel(|call| call.map(f64::tan)),
        unary("cot", "The cotangent.").kernel(|call| call.map(|x: f64| x.tan().recip())),
        unary("sec", "The secant.").kernel(|call| call.map(|x: f64| x.cos().recip())),
        unary("csc", "The cosecant.").kernel(|call| call.map(|x: f64| x.sin().recip())),
        unary("asin", "The inverse sine.").kernel(|call| call.map(f64::asin)),
        unary("acos", "The inverse cosine.").kernel(|call| call.map(f64::acos)),
        unary("atan", "The inverse tangent.").kernel(|call| call.map(f64::atan)),
        binary("atan2", "The angle of the point at a y and an x.")
            .kernel(|call| call.zip(|y: f64, x: f64| (y + 0.0).atan2(x + 0.0))),
        unary("sinh", "The hyperbolic sine.").kernel(|call| call.map(f64::sinh)),
        unary("cosh", "The hyperbolic cosine.").kernel(|call| call.map(f64::cosh)),
        unary("tanh", "The hyperbolic tangent.").kernel(|call| call.map(f64::tanh)),
        // The standard library's two overflow on the largest doubles. `libm::acosh` gives a number for some negative ones.
        unary("asinh", "The inverse hyperbolic sine.").kernel(|call| call.map(libm::asinh)),
        unary("acosh", "The inverse hyperbolic cosine.")
            .kernel(|call| call.map(|x: f64| if x < 1.0 { f64::NAN } else { libm::acosh(x) })),
        unary("atanh", "The inverse hyperbolic tangent.").kernel(|call| call.map(|x: f64| 0.5 * (x.ln_1p() - (-x).ln_1p()))),
        unary("degrees", "Radians as degrees.").kernel(|call| call.map(f64::to_degrees)),
        unary("radians", "Degrees as radians.").kernel(|call| call.map(f64::to_radians)),
        binary("hypot", "The root of the sum of two squares.").kernel(|call| call.zip(f64::hypot)),
        unary("rint", "The nearest whole DOUBLE, or the even one of two.")
            .kernel(|call| call.map(f64::round_ties_even)),
        generic("sign", 1..=1, "-1.0, 0.0 or 1.0, by the sign of a number or an interval.", sign)
            .aliases(&["signum"])
            .kernel(|call| match call.arg_type(0) {
                Float64 => call.map(|x: f64| if x == 0.0 { x } else { x.signum() }),
                YearMonthInterval(..) => call.map(|months: i32| f64::from(months.signum())),
                _ => call.map(|micros: i64| micros.signum() as f64),
            }),
        function("factorial", [Int32], Int64, "The factorial of 0 to 20, and otherwise NULL.")
            .nulls(Nulls::StrictAndPartial)
            .kernel(|call| {
                call.try_map(|n: i32| (0..=20).contains(&n).then(|| (1..=i64::from(n)).product::<i64>())).or_null()
            }),
        generic("isnan", 1..=1, "Whether a number is NaN, which NULL is not.", |args, mode| {
            let arg = implicit("isnan", args[0].clone(), &Float64, mode)?;
            resolve("<=>", vec![arg, Expr::literal(Value::Float(f64::NAN), Float64)], mode)
        }),
        generic("nanvl", 2..=2, "The first number, or the second if that is NaN.", nanvl),
        generic(
            "width_bucket",
            4..=4,
            "The bucket of a number or interval, among so many of equal width between two bounds. Outside them it is 0 or one more.",
            |args, mode| {
                let kind = |arg: &Expr| std::mem::discriminant(arg.data_type());
                if is_interval(args[0].data_type()) && args[1..3].iter().all(|bound| kind(bound) == kind(&args[0])) {
                    let types = Vec::from_iter(args[..3].iter().map(|arg| arg.data_type().clone()).chain([Int64]));
                    return typed_call("width_bucket", args, &types, Int64, mode);
                }
                typed_call("width_bucket", args, &[Float64, Float64, Float64, Int64], Int64, mode)
            },
        )
        .nulls(Nulls::StrictAndPartial)
        .kernel(width_bucket),
        random("uuid", Text, "A random UUID, with an optional seed.").prepared(uuid),
        random("rand", Float64, "A random DOUBLE from 0 up to 1, with an optional seed.")
            .aliases(&["random"])
            .prepared(|expr| draw(expr, |uniform, _| uniform)),
        random("randn", Float64, "A random DOUBLE of the standard normal distribution, with an optional seed.")
            .prepared(|expr| draw(expr, |a, b| (-2.0 * (1.0 - a).ln()).sqrt() * (2.0 * PI * b).cos())),
    ]
}

fn unary(name: &'static str, doc: &'static str) -> Definition {
    function(name, [Float64], Float64, doc)
}

fn binary(name: &'static str, doc: &'static str) -> Definition {
    function(name, [Float64, Float64], Float64, doc)
}

fn logarithm(name: &'static str, doc: &'static str) -> Definition {
    unary(name, doc).nulls(Nulls::StrictAndPartial)
}

fn above(call: &Call, bound: f64, map: impl Fn(f64) -> f64) -> Result<ArrayRef> {
    call.try_map(|x: f64| (x > bound || x.is_nan()).then(|| map(x))).or_null()
}

fn sign(args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    if is_interval(args[0].data_type()) {
        return Ok(call("sign", args, Float64, mode));
    }
    typed_call("sign", args, &[Float64], Float64, mode)
}

fn nanvl(args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    let is_narrow = *args[0].data_type() == Float32 && matches!(args[1].data_type(), Float32 | Null);
    let args = match is_narrow {
        true => coerce_all(args, &Float32, mode)?,
        false => args.into_iter().map(|arg| implicit("nanvl", arg, &Float64, mode)).collect::<Result<_>>()?,
    };
    let is_nan = resolve("isnan", vec![once("nanvl", &args[0])?], mode)?;
    Ok(Expr::new(Op::Case, vec![is_nan, args[1].clone(), args[0].clone()], args[0].data_type().clone()))
}

fn width_bucket(call: &Call) -> Result<ArrayRef> {
    let [values, firsts, lasts] = [0, 1, 2].map(|index| match call.arg_type(index) {
        Float64 => call.values(index),
        YearMonthInterval(..) => call.values::<i32>(index).map(f64::from),
        _ => call.values(index).map(|micros: i64| micros as f64),
    });
    let counts = call.values::<i64>(3);
    call.try_rows(|row| {
        let (value, first, last, count) = (values.at(row), firsts.at(row), lasts.at(row), counts.at(row));
        let is_valid =
            (1..i64::MAX).contains(&count) && !value.is_nan() && first != last && first.is_finite() && last.is_finite();
        let [value, first, last] = [value, first, last].map(|number| if first < last { number } else { -number });
        is_valid.then(|| match value {
            _ if value < first => 0,
            _ if value >= last => count + 1,
            _ => ((count as f64 * (value - first) / (last - first)) as i64).wrapping_add(1),
        })
    })
    .or_null()
}

fn random(name: &'static str, result: DataType, doc: &'static str) -> Definition {
    let resolve = move |args: Vec<Expr>, mode| {
        let seed = args.iter().map(|seed| match seed.data_type() {
            Int32 | Int64 | Null => {
                let value = constant(name, seed)
                    .map_err(|error| Error::new("SEED_EXPRESSION_IS_UNFOLDABLE", error.message()))?;
                Ok(Expr::literal(if value.is_null() { Value::Integer(0) } else { value }, Int64))
            }
            _ => Err(unexpected_type(name, seed, "an INT or a BIGINT")),
        });
        Ok(call(name, seed.collect::<Result<_>>()?, result.clone(), mode))
    };
    generic(name, 0..=1, doc, resolve).volatile()
}

/// Each batch takes the next stretch of one SplitMix64 sequence, so threads share it without a lock.
struct Sequence {
    origin: u64,
    drawn: AtomicU64,
}

impl Sequence {
    fn of(call: &Expr) -> Sequence {
        let seed = call.args().first().and_then(literal_integer);
        let origin = crate::scramble(seed.map_or_else(|| RandomState::new().hash_one(()), i64::cast_unsigned));
        Sequence { origin, drawn: AtomicU64::new(0) }
    }

    /// Two words for each of so many rows.
    fn take(&self, rows: usize) -> impl Fn(usize) -> [u64; 2] {
        let first = self.drawn.fetch_add(rows as u64, Ordering::Relaxed);
        let word = |place: u64| crate::scramble(self.origin.wrapping_add(place.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        move |row| [1, 2].map(|place| word(2 * (first + row as u64) + place))
    }
}

fn draw(expr: &Expr, shape: fn(f64, f64) -> f64) -> Kernel {
    let sequence = Sequence::of(expr);
    let uniform = |bits: u64| (bits >> (64 - f64::MANTISSA_DIGITS)) as f64 / (1_u64 << f64::MANTISSA_DIGITS) as f64;
    Box::new(move |call| {
        let words = sequence.take(call.rows);
        call.numbers(|row| {
            let [a, b] = words(row).map(uniform);
            shape(a, b)
        })
    })
}

/// Of version 4 and variant 1.
fn uuid(expr: &Expr) -> Kernel {
    let sequence = Sequence::of(expr);
    Box::new(move |call| {
        let words = sequence.take(call.rows);
        call.strings(|row, out| {
            let [high, low] = words(row);
            _ = write!(out, "{:016x}{:016x}", (high & !0xf000) | 0x4000, (low >> 2) | (1 << 63));
            [20, 16, 12, 8].into_iter().for_each(|place| out.insert(place, '-'));
        })
    })
}
