//! Arithmetic on two decimals: the exact result, rounded half up to Spark's result type. Where that type holds every
//! exact result nothing is checked; elsewhere a row goes to 256 bits only if 128 are too few.

use arrow::array::ArrayRef;
use arrow::datatypes::i256;
use planforge_ir::{DataType, Expr, Result};

use super::arithmetic::Operator::{self, *};
use super::arithmetic::division_by_zero;
use crate::decimal::{self, MIN_ADJUSTED_SCALE, Shape, power_of_ten, wide_quotient, widen};
use crate::definition::Failure;
use crate::kernel::{Call, Values, Whole, with_decimal};

fn shapes(args: &[Expr]) -> (Shape, Shape) {
    (Shape::of(args[0].data_type()), Shape::of(args[1].data_type()))
}

/// The result's type if there were no limit on digits.
fn unbounded(operator: Operator, (a, b): (Shape, Shape)) -> Shape {
    match operator {
        Add | Subtract => Shape::new(a.whole().max(b.whole()) + 1, a.scale.max(b.scale)),
        Multiply => Shape::new(a.whole() + b.whole() + 1, a.scale + b.scale),
        Divide => Shape::new(a.whole() + b.scale, MIN_ADJUSTED_SCALE.max(a.scale + b.precision + 1)),
        IntegerDivide => Shape::new(a.whole() + b.scale, 0),
        Remainder | PositiveRemainder => Shape::new(a.whole().min(b.whole()), a.scale.max(b.scale)),
    }
}

pub(super) fn result_type(operator: Operator, args: &[Expr]) -> DataType {
    if operator == IntegerDivide { DataType::Int64 } else { unbounded(operator, shapes(args)).adjusted().data_type() }
}

/// What happens to a result that is too large, if there can be one.
pub(super) fn overflow(operator: Operator, call: &Expr) -> Failure {
    let ((a, b), result) = (shapes(call.args()), Shape::of(call.data_type()));
    let needed = unbounded(operator, (a, b)).whole();
    Failure::Nulls.unless(match operator {
        IntegerDivide => needed <= DataType::MAX_PRECISION.into(),
        PositiveRemainder => b.whole() <= result.whole(),
        // Rounding a quotient that has lost digits can carry.
        Divide => needed + u32::from(result.scale + b.scale < a.scale) <= result.whole(),
        _ => needed <= result.whole(),
    })
}

pub(super) fn kernel(operator: Operator, call: &Call) -> Result<ArrayRef> {
    let shapes = shapes(call.expr.args());
    let is_exact = unbounded(operator, shapes) == Shape::of(call.data_type());
    match operator {
        Add | Subtract if is_exact => with_decimal!(call.data_type(), R => exact_sum::<R>(operator, call)),
        Multiply if is_exact && Shape::of(call.data_type()).precision <= DataType::MAX_NARROW_PRECISION.into() => {
            call.zip(i64::wrapping_mul)
        }
        _ => with_decimal!(call.arg_type(0), A => with_decimal!(call.arg_type(1), B => match operator {
            Multiply if is_exact => call.zip(|a: A, b: B| a.wide().wrapping_mul(b.wide())),
            Multiply => rounded_product::<A, B>(call, shapes),
            _ => checked(operator, call, shapes, &call.values(0).map(A::wide), &call.values(1).map(B::wide)),
        })),
    }
}

fn exact_sum<R: Whole>(operator: Operator, call: &Call) -> Result<ArrayRef> {
    let scale = Shape::of(call.data_type()).scale;
    let [left, right] = [0, 1].map(|side| {
        let factor = power_of_ten(scale - Shape::of(call.arg_type(side)).scale);
        with_decimal!(call.arg_type(side), T => match factor {
            1 if size_of::<T>() == size_of::<R>() => call.values::<R>(side),
            1 => call.values(side).map(|digits: T| R::wrap(digits.wide())),
            _ => call.values(side).map(|digits: T| R::wrap(digits.wide().wrapping_mul(factor))),
        })
    });
    call.finish(if operator == Add { left.zip(&right, R::add_wrapping) } else { left.zip(&right, R::sub_wrapping) })
}

fn rounded_product<A: Whole, B: Whole>(call: &Call, (left, right): (Shape, Shape)) -> Result<ArrayRef> {
    let to = Shape::of(call.data_type());
    let lost = left.scale + right.scale - to.scale;
    let products = call.try_zip(|a: A, b: B| match (i64::try_from(a.wide()), i64::try_from(b.wide())) {
        // A product of 64-bit numbers has at most 38 digits.
        (Ok(a), Ok(b)) if lost == 0 => Some(a.wide() * b.wide()),
        _ => wide_product(a.wide(), b.wide(), lost, to),
    });
    products.or_fail(|row| decimal::out_of_range(call.show_call(row), call.data_type()))
}

#[inline(never)]
fn wide_product(a: i128, b: i128, lost: u32, to: Shape) -> Option<i128> {
    match decimal::multiply(a, b) {
        Some(product) if lost <= DataType::MAX_PRECISION.into() => decimal::rescale(product, to.scale + lost, to),
        _ => wide_quotient(i256::from_i128(a).wrapping_mul(i256::from_i128(b)), widen(1, lost)?, to),
    }
}

fn checked(
    operator: Operator,
    call: &Call,
    (left, right): (Shape, Shape),
    a: &Values<i128>,
    b: &Values<i128>,
) -> Result<ArrayRef> {
    let (to, scale) = (Shape::of(call.data_type()), left.scale.max(right.scale));
    let factors = (power_of_ten(scale - left.scale), power_of_ten(scale - right.scale));
    let narrow = |a, b| {
        let (a, b) = (decimal::multiply(a, factors.0)?, decimal::multiply(b, factors.1)?);
        match operator {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Remainder => a.checked_rem(b),
            _ => None,
        }
    };
    let wide = |a, b| {
        let (a, b) = (widen(a, scale - left.scale)?, widen(b, scale - right.scale)?);
        let exact = match operator {
            Add => a.checked_add(b)?,
            Subtract => a.checked_sub(b)?,
            // Spark keeps the low 64 bits of the quotient, even in ANSI mode.
            IntegerDivide => return Shape::new(DataType::MAX_PRECISION.into(), 0).check(a.checked_div(b)?.to_i128()?),
            PositiveRemainder if a.is_negative() => a.checked_rem(b)?.checked_add(b)?.checked_rem(b)?,
            _ => a.checked_rem(b)?,
        };
        wide_quotient(exact, widen(1, scale - to.scale)?, to)
    };
    let digits = |a, b| match operator {
        Divide => decimal::quotient(a, to.scale + right.scale - left.scale, b, to),
        _ => narrow(a, b).map_or_else(|| wide(a, b), |exact| decimal::rescale(exact, scale, to)),
    };
    with_decimal!(call.data_type(), R => {
        call.try_rows(|row| digits(a.at(row), b.at(row)).map(R::wrap)).or_fail(|row| match operator {
            _ if operator.divides() && b.at(row) == 0 => division_by_zero(operator, call, row),
            _ => decimal::out_of_range(call.show_call(row), call.data_type()),
        })
    })
}
