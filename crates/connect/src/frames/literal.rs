//! A client's constants.

use planforge::{Error, Result};
use planforge_binder::unresolved::{Expression, ExpressionKind};
use planforge_connect_proto::expression::Literal;
use planforge_connect_proto::expression::literal::{Decimal, LiteralType};
use planforge_connect_proto::types;
use planforge_ir::{DataType, IntervalUnit, Value};

use super::build::{call, cast, constant, text};
use crate::failure::required;

pub fn literal(literal: &Literal) -> Result<Expression> {
    let whole = |value: i64, data_type| (Value::Integer(value), data_type);
    let (value, data_type) = match required(literal.literal_type.as_ref())? {
        LiteralType::Null(of) => (Value::Null, types::decode(Some(of))?.0),
        LiteralType::Binary(bytes) => (Value::Binary(bytes[..].into()), DataType::Binary),
        LiteralType::Boolean(value) => (Value::Boolean(*value), DataType::Boolean),
        LiteralType::Byte(value) => whole((*value as i8).into(), DataType::Int8),
        LiteralType::Short(value) => whole((*value as i16).into(), DataType::Int16),
        LiteralType::Integer(value) => whole((*value).into(), DataType::Int32),
        LiteralType::Long(value) => whole(*value, DataType::Int64),
        LiteralType::Float(value) => (Value::Float((*value).into()), DataType::Float32),
        LiteralType::Double(value) => (Value::Float(*value), DataType::Float64),
        LiteralType::Decimal(value) => return decimal(value),
        LiteralType::String(value) => return Ok(text(value)),
        LiteralType::Date(days) => whole((*days).into(), DataType::Date),
        LiteralType::Timestamp(micros) => whole(*micros, DataType::Timestamp),
        LiteralType::TimestampNtz(micros) => whole(*micros, DataType::TimestampNtz),
        LiteralType::YearMonthInterval(months) => {
            whole((*months).into(), DataType::YearMonthInterval(IntervalUnit::Year, IntervalUnit::Month))
        }
        LiteralType::DayTimeInterval(micros) => {
            whole(*micros, DataType::DayTimeInterval(IntervalUnit::Day, IntervalUnit::Second))
        }
        LiteralType::Array(array) => {
            let elements = call("array", array.elements.iter().map(self::literal).collect::<Result<Vec<_>>>()?);
            #[allow(deprecated)] // Clients up to 4.0 give only this.
            let declared = match (&literal.data_type, &array.element_type) {
                (None, element) => DataType::Array(types::decode(element.as_ref())?.0.into()),
                (whole, _) => types::decode(whole.as_ref())?.0,
            };
            return Ok(cast(elements, declared));
        }
        LiteralType::Time(_) => return Err(Error::not_implemented("The type TIME")),
        LiteralType::CalendarInterval(_) => return Err(Error::not_implemented("The type INTERVAL without fields")),
        LiteralType::TimestampNtzNanos(_) | LiteralType::TimestampLtzNanos(_) => {
            return Err(Error::not_implemented("A timestamp of nanoseconds"));
        }
        LiteralType::Map(_) | LiteralType::Struct(_) | LiteralType::SpecializedArray(_) => {
            return Err(Error::not_implemented("A map, a struct or a vector as one literal"));
        }
    };
    Ok(constant(value, data_type))
}

/// It has the digits that it is written with, or more if the client declares more.
fn decimal(Decimal { value, precision, scale }: &Decimal) -> Result<Expression> {
    let is_number = value.chars().all(|own| own.is_ascii_digit() || "+-.eE".contains(own));
    let parsed = is_number.then(|| planforge_sql::parse_expression(&format!("{value}BD"))).transpose()?;
    let Some(ExpressionKind::Literal(Value::Decimal(digits), DataType::Decimal(own_precision, own_scale))) =
        parsed.as_ref().map(Expression::kind)
    else {
        return Err(Error::new("INVALID_TYPED_LITERAL", format!("`{value}` is no decimal.")));
    };
    let wider = |own: &u8, declared: &Option<i32>| declared.unwrap_or(0).clamp((*own).into(), 38) as u8;
    let (precision, scale) = (wider(own_precision, precision), wider(own_scale, scale));
    let precision = precision.max(scale).max(own_precision - own_scale + scale).min(DataType::MAX_PRECISION);
    let digits = digits
        .checked_mul(10_i128.pow((scale - own_scale).into()))
        .filter(|digits| digits.abs() < 10_i128.pow(precision.into()));
    let digits = digits.ok_or_else(|| {
        Error::new("NUMERIC_VALUE_OUT_OF_RANGE.WITHOUT_SUGGESTION", format!("`{value}` has too many digits."))
    })?;
    Ok(constant(Value::Decimal(digits), DataType::Decimal(precision, scale)))
}
