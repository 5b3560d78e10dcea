//! The seven machine types that hold all fixed-width values. Kernels are generic over these, so a DATE, an INT and a
//! year-month interval share one loop.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, PrimitiveArray, downcast_primitive_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{self as types, ArrowNativeTypeOp, ArrowPrimitiveType, DataType as Arrow};
use planforge_ir::{DataType, Value};

/// A machine type with Spark's order: NaN equals itself and is the largest, and the two zeros are equal.
pub(crate) trait Native: ArrowNativeTypeOp {
    const LOWEST: Self;
    const HIGHEST: Self;
    fn equals(self, other: Self) -> bool;
    fn precedes(self, other: Self) -> bool;
    /// The same for equal values, and different for others.
    fn key(self) -> i128;
    fn from_value(value: &Value) -> Option<Self>;
    fn to_value(self) -> Value;
}

/// A machine integer.
pub(crate) trait Whole: Native + TryFrom<i128> {
    /// The low bits of a number.
    fn wrap(value: i128) -> Self;
    fn wide(self) -> i128;
    fn exact_add(self, other: Self) -> Option<Self>;
    fn exact_subtract(self, other: Self) -> Option<Self>;
    fn exact_multiply(self, other: Self) -> Option<Self>;
}

macro_rules! whole {
    ($($type:ty => $variant:ident),*) => {$(
        impl Native for $type {
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            #[inline]
            fn equals(self, other: Self) -> bool { self == other }
            #[inline]
            fn precedes(self, other: Self) -> bool { self < other }
            #[inline]
            fn key(self) -> i128 { self.into() }
            fn from_value(value: &Value) -> Option<Self> {
                match *value {
                    Value::Integer(value) => Self::try_from(i128::from(value)).ok(),
                    Value::Decimal(digits) => Self::try_from(digits).ok(),
                    _ => None,
                }
            }
            fn to_value(self) -> Value { Value::$variant(self.into()) }
        }

        impl Whole for $type {
            #[inline]
            fn wrap(value: i128) -> Self { value as Self }
            #[inline]
            fn wide(self) -> i128 { self.into() }
            #[inline]
            fn exact_add(self, other: Self) -> Option<Self> { self.checked_add(other) }
            #[inline]
            fn exact_subtract(self, other: Self) -> Option<Self> { self.checked_sub(other) }
            #[inline]
            fn exact_multiply(self, other: Self) -> Option<Self> { self.checked_mul(other) }
        }
    )*};
}
whole!(i8 => Integer, i16 => Integer, i32 => Integer, i64 => Integer, i128 => Decimal);

macro_rules! float {
    ($($type:ty),*) => {$(
        impl Native for $type {
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::NAN;
            #[inline]
            fn equals(self, other: Self) -> bool { (self == other) | (self.is_nan() & other.is_nan()) }
            #[inline]
            fn precedes(self, other: Self) -> bool { (self < other) | (other.is_nan() & !self.is_nan()) }
            #[inline]
            fn key(self) -> i128 { if self.is_nan() { Self::NAN } else { self + 0.0 }.to_bits().into() }
            fn from_value(value: &Value) -> Option<Self> {
                if let Value::Float(value) = *value { Some(value as Self) } else { None }
            }
            fn to_value(self) -> Value { Value::Float(self.into()) }
        }
    )*};
}
float!(f32, f64);

/// Evaluates `$body` with `$T` as the machine integer that holds a decimal type.
macro_rules! with_decimal {
    ($type:expr, $T:ident => $body:expr) => {
        if matches!($type, planforge_ir::DataType::Decimal(precision, _)
            if *precision > planforge_ir::DataType::MAX_NARROW_PRECISION)
        {
            type $T = i128;
            $body
        } else {
            type $T = i64;
            $body
        }
    };
}

/// Evaluates `$body` with `$T` as the machine integer that holds a type, or `$other` if none does.
macro_rules! with_whole {
    ($type:expr, $T:ident => $body:expr, _ => $other:expr) => {{
        use planforge_ir::DataType as Type;
        match $type {
            Type::Int8 => {
                type $T = i8;
                $body
            }
            Type::Int16 => {
                type $T = i16;
                $body
            }
            Type::Int32 | Type::Date | Type::YearMonthInterval(..) => {
                type $T = i32;
                $body
            }
            wide @ (Type::Int64 | Type::Timestamp | Type::TimestampNtz | Type::DayTimeInterval(..) | Type::Decimal(..)) => {
                $crate::kernel::with_decimal!(wide, $T => $body)
            }
            _ => $other,
        }
    }};
}

/// Evaluates `$body` with `$T` as the machine type that holds a type, or `$other` if none does.
macro_rules! with_native {
    ($type:expr, $T:ident => $body:expr, _ => $other:expr) => {
        match $type {
            planforge_ir::DataType::Float32 => {
                type $T = f32;
                $body
            }
            planforge_ir::DataType::Float64 => {
                type $T = f64;
                $body
            }
            other => $crate::kernel::with_whole!(other, $T => $body, _ => $other),
        }
    };
}

pub(crate) use {with_decimal, with_native, with_whole};

fn value_buffer(array: &dyn Array) -> Option<&Buffer> {
    downcast_primitive_array!(array => Some(array.values().inner()), _ => None)
}

/// The values of an array whose machine type is `T`, with those under NULLs.
pub(crate) fn slice<T: Native>(array: &ArrayRef) -> &[T] {
    debug_assert_eq!(array.data_type().primitive_width(), Some(size_of::<T>()), "{}", array.data_type());
    value_buffer(array.as_ref()).map_or(&[], Buffer::typed_data)
}

/// An array of a type whose machine type is `T`.
pub(crate) fn primitive<T: Native>(values: Vec<T>, nulls: Option<NullBuffer>, data_type: &DataType) -> ArrayRef {
    debug_assert_eq!(data_type.to_arrow().primitive_width(), Some(size_of::<T>()), "{data_type}");
    from_buffer(Buffer::from_vec(values), nulls, data_type.to_arrow())
}

fn from_buffer(values: Buffer, nulls: Option<NullBuffer>, layout: Arrow) -> ArrayRef {
    fn typed<T: ArrowPrimitiveType>(values: Buffer, nulls: Option<NullBuffer>, layout: Arrow) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(layout))
    }
    let build = match layout {
        Arrow::Int8 => typed::<types::Int8Type>,
        Arrow::Int16 => typed::<types::Int16Type>,
        Arrow::Int32 => typed::<types::Int32Type>,
        Arrow::Float32 => typed::<types::Float32Type>,
        Arrow::Float64 => typed::<types::Float64Type>,
        Arrow::Decimal64(..) => typed::<types::Decimal64Type>,
        Arrow::Decimal128(..) => typed::<types::Decimal128Type>,
        Arrow::Date32 => typed::<types::Date32Type>,
        Arrow::Timestamp(..) => typed::<types::TimestampMicrosecondType>,
        Arrow::Interval(_) => typed::<types::IntervalYearMonthType>,
        Arrow::Duration(_) => typed::<types::DurationMicrosecondType>,
        _ => typed::<types::Int64Type>,
    };
    build(values, nulls, layout)
}

/// The same bits as another type of the same width, without a copy.
pub(super) fn relabel(array: &ArrayRef, data_type: &DataType) -> Option<ArrayRef> {
    let layout = data_type.to_arrow();
    let values =
        value_buffer(array.as_ref()).filter(|_| array.data_type().primitive_width() == layout.primitive_width())?;
    Some(from_buffer(values.clone(), array.nulls().cloned(), layout))
}
