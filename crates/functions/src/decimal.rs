//! Decimal types and exact arithmetic on their digits. Nothing here panics on any digits, even those under a NULL.

use arrow::datatypes::i256;
use planforge_ir::{DataType, Error};

const MAX: u32 = DataType::MAX_PRECISION as u32;

/// The fewest fractional digits that a result keeps when it has to lose some.
pub(crate) const MIN_ADJUSTED_SCALE: u32 = 6;

/// A precision and a scale, which may exceed what a type can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub precision: u32,
    pub scale: u32,
}

impl Shape {
    pub fn new(whole: u32, scale: u32) -> Shape {
        Shape { precision: whole + scale, scale }
    }

    /// The decimal that Spark holds a decimal or an integer type in.
    pub fn holding(data_type: &DataType) -> Option<Shape> {
        Some(match *data_type {
            DataType::Decimal(precision, scale) => Shape { precision: precision.into(), scale: scale.into() },
            DataType::Int8 => Shape::new(3, 0),
            DataType::Int16 => Shape::new(5, 0),
            DataType::Int32 => Shape::new(10, 0),
            DataType::Int64 => Shape::new(20, 0),
            _ => return None,
        })
    }

    /// The same, reading any other type as a whole number.
    pub fn of(data_type: &DataType) -> Shape {
        Shape::holding(data_type).unwrap_or(Shape::new(20, 0))
    }

    /// The digits before the point.
    pub fn whole(self) -> u32 {
        self.precision.saturating_sub(self.scale)
    }

    /// What holds both, giving up fractional digits if it must.
    pub fn widened_to(self, other: Shape) -> Shape {
        let whole = self.whole().max(other.whole());
        Shape::new(whole, self.scale.max(other.scale).min(MAX - whole))
    }

    /// The type of an arithmetic result, as under `spark.sql.decimalOperations.allowPrecisionLoss`.
    pub fn adjusted(self) -> Shape {
        if self.precision <= MAX {
            return self;
        }
        Shape { precision: MAX, scale: MAX.saturating_sub(self.whole()).max(self.scale.min(MIN_ADJUSTED_SCALE)) }
    }

    pub fn data_type(self) -> DataType {
        DataType::Decimal(self.precision.min(MAX) as u8, self.scale.min(MAX) as u8)
    }

    /// The digits, if they fit.
    #[inline]
    pub fn check(self, digits: i128) -> Option<i128> {
        (digits.unsigned_abs() < power_of_ten(self.precision) as u128).then_some(digits)
    }
}

/// Ten to a power of at most 38.
#[inline]
pub(crate) fn power_of_ten(exponent: u32) -> i128 {
    const POWERS: [i128; MAX as usize + 1] = {
        let mut powers = [1; MAX as usize + 1];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10;
            exponent += 1;
        }
        powers
    };
    POWERS[exponent.min(MAX) as usize]
}

/// The product, by one machine multiplication where both fit 64 bits.
#[inline]
pub(crate) fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// The quotient by a divisor that is not zero, with halves rounded away from zero.
#[inline]
pub(crate) fn divide_half_up(dividend: i128, divisor: i128) -> i128 {
    let (a, b) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    let quotient = match (u64::try_from(a), u64::try_from(b)) {
        (Ok(a), Ok(b)) => u128::from(a / b),
        _ => a / b,
    };
    let remainder = a - quotient * b;
    let magnitude = (quotient + u128::from(remainder >= b - remainder)) as i128;
    if (dividend < 0) == (divisor < 0) { magnitude } else { magnitude.wrapping_neg() }
}

/// Digits at scale `from` as a value of `to`, rounded half up.
#[inline]
pub(crate) fn rescale(digits: i128, from: u32, to: Shape) -> Option<i128> {
    to.check(match to.scale.checked_sub(from) {
        Some(0) => digits,
        Some(gained) => multiply(digits, power_of_ten(gained))?,
        None => divide_half_up(digits, power_of_ten(from - to.scale)),
    })
}

/// `digits * 10^exponent` in 256 bits.
pub(crate) fn widen(digits: i128, exponent: u32) -> Option<i256> {
    i256::from_i128(digits).checked_mul(i256::from_i128(10).checked_pow(exponent)?)
}

/// The quotient rounded half up, if there is one and it fits `to`.
pub(crate) fn wide_quotient(dividend: i256, divisor: i256, to: Shape) -> Option<i128> {
    let (a, b) = (dividend.checked_abs()?, divisor.checked_abs()?);
    let quotient = a.checked_div(b)?;
    let remainder = a.wrapping_sub(quotient.wrapping_mul(b));
    let magnitude = quotient.to_i128()?.checked_add((remainder >= b.wrapping_sub(remainder)).into())?;
    to.check(if dividend.is_negative() == divisor.is_negative() { magnitude } else { -magnitude })
}

/// `dividend * 10^shift / divisor` rounded half up, if there is one and it fits `to`.
#[inline]
pub(crate) fn quotient(dividend: i128, shift: u32, divisor: i128, to: Shape) -> Option<i128> {
    match multiply(dividend, power_of_ten(shift)) {
        _ if divisor == 0 => None,
        Some(shifted) if shift <= MAX => to.check(divide_half_up(shifted, divisor)),
        _ => wide_quotient(widen(dividend, shift)?, i256::from_i128(divisor), to),
    }
}

pub(crate) fn out_of_range(what: impl std::fmt::Display, data_type: &DataType) -> Error {
    Error::new("NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION", format!("{what} does not fit {data_type}."))
}
