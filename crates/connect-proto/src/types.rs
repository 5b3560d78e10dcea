//! Spark Connect's types to ours, and back.

use planforge_functions::{Nullability, vector};
use planforge_ir::{DataType, Error, IntervalUnit, Result, StructField};

use crate::data_type::{self as kinds, Kind};

const YEAR_MONTH: [IntervalUnit; 2] = [IntervalUnit::Year, IntervalUnit::Month];
const DAY_TIME: [IntervalUnit; 4] = [IntervalUnit::Day, IntervalUnit::Hour, IntervalUnit::Minute, IntervalUnit::Second];

/// Our type, and where it declares NULLs. The value itself is taken to be nullable.
pub fn decode(message: Option<&crate::DataType>) -> Result<(DataType, Nullability)> {
    let invalid = |what: &str| Error::new("CONNECT_INVALID_PLAN.DATA_TYPE", format!("{what} is not valid."));
    let units = |all: &[IntervalUnit], first: Option<i32>, last: Option<i32>| {
        let unit = |place: i32| all.get(usize::try_from(place).ok()?).copied();
        let units = unit(first.unwrap_or(0)).zip(unit(last.or(first).unwrap_or(all.len() as i32 - 1)));
        units.filter(|(first, last)| first <= last).ok_or_else(|| invalid("An interval's type"))
    };
    let mut parts = Vec::new();
    let mut part = |message, is_nullable| {
        let (data_type, inner) = decode(message)?;
        parts.push(Nullability { is_nullable, ..inner });
        Result::<_>::Ok(data_type)
    };
    let data_type = match message.and_then(|message| message.kind.as_ref()).ok_or_else(|| invalid("A missing type"))? {
        Kind::Null(_) => DataType::Null,
        Kind::Binary(_) => DataType::Binary,
        Kind::Boolean(_) => DataType::Boolean,
        Kind::Byte(_) => DataType::Int8,
        Kind::Short(_) => DataType::Int16,
        Kind::Integer(_) => DataType::Int32,
        Kind::Long(_) => DataType::Int64,
        Kind::Float(_) => DataType::Float32,
        Kind::Double(_) => DataType::Float64,
        Kind::Decimal(decimal) => match (decimal.precision.unwrap_or(10), decimal.scale.unwrap_or(0)) {
            (precision @ 1..=38, scale @ 0..) if scale <= precision => DataType::Decimal(precision as u8, scale as u8),
            (precision, scale) => return Err(invalid(&format!("DECIMAL({precision},{scale})"))),
        },
        Kind::String(text) if matches!(text.collation.as_str(), "" | "UTF8_BINARY") => DataType::String,
        Kind::Date(_) => DataType::Date,
        Kind::Timestamp(_) => DataType::Timestamp,
        Kind::TimestampNtz(_) => DataType::TimestampNtz,
        Kind::YearMonthInterval(own) => units(&YEAR_MONTH, own.start_field, own.end_field)
            .map(|(first, last)| DataType::YearMonthInterval(first, last))?,
        Kind::DayTimeInterval(own) => units(&DAY_TIME, own.start_field, own.end_field)
            .map(|(first, last)| DataType::DayTimeInterval(first, last))?,
        Kind::Array(array) => DataType::Array(part(array.element_type.as_deref(), array.contains_null)?.into()),
        Kind::Map(map) => {
            let key = part(map.key_type.as_deref(), false)?;
            DataType::Map(key.into(), part(map.value_type.as_deref(), map.value_contains_null)?.into())
        }
        Kind::Struct(own) => {
            let fields = own.fields.iter().map(|field| {
                Ok(StructField { name: field.name.clone(), data_type: part(field.data_type.as_ref(), field.nullable)? })
            });
            DataType::Struct(fields.collect::<Result<_>>()?)
        }
        Kind::Udt(own) if own.jvm_class() == vector::JVM_CLASS || own.python_class() == vector::PYTHON_CLASS => {
            return Ok((DataType::vector(), Nullability::anywhere(&DataType::vector())));
        }
        other => return Err(Error::not_implemented(refused(other))),
    };
    Ok((data_type, Nullability { is_nullable: true, parts }))
}

fn refused(kind: &Kind) -> &'static str {
    match kind {
        Kind::String(_) => "A collation",
        Kind::Char(_) | Kind::VarChar(_) => "CHAR or VARCHAR in a DataFrame",
        Kind::CalendarInterval(_) => "The type INTERVAL without fields",
        Kind::Variant(_) => "The type VARIANT",
        Kind::Udt(_) => "A user-defined type",
        Kind::Geometry(_) | Kind::Geography(_) => "A spatial type",
        Kind::Time(_) => "The type TIME",
        Kind::Unparsed(_) => "An unparsed type",
        _ => "A timestamp of nanoseconds",
    }
}

/// The message for a type whose parts have this nullability.
pub fn encode(data_type: &DataType, nullability: &Nullability) -> crate::DataType {
    let place = |all: &[IntervalUnit], unit| all.iter().position(|own| own == unit).map(|place| place as i32);
    let parts = &nullability.parts;
    let part = |data_type, place: usize| Some(Box::new(encode(data_type, &parts[place])));
    let kind = match data_type {
        DataType::Null => Kind::Null(Default::default()),
        DataType::Boolean => Kind::Boolean(Default::default()),
        DataType::Int8 => Kind::Byte(Default::default()),
        DataType::Int16 => Kind::Short(Default::default()),
        DataType::Int32 => Kind::Integer(Default::default()),
        DataType::Int64 => Kind::Long(Default::default()),
        DataType::Float32 => Kind::Float(Default::default()),
        DataType::Float64 => Kind::Double(Default::default()),
        DataType::Decimal(precision, scale) => Kind::Decimal(kinds::Decimal {
            precision: Some((*precision).into()),
            scale: Some((*scale).into()),
            ..Default::default()
        }),
        DataType::String => Kind::String(kinds::String { collation: "UTF8_BINARY".to_owned(), ..Default::default() }),
        DataType::Binary => Kind::Binary(Default::default()),
        DataType::Date => Kind::Date(Default::default()),
        DataType::Timestamp => Kind::Timestamp(Default::default()),
        DataType::TimestampNtz => Kind::TimestampNtz(Default::default()),
        DataType::YearMonthInterval(first, last) => {
            let (start_field, end_field) = (place(&YEAR_MONTH, first), place(&YEAR_MONTH, last));
            Kind::YearMonthInterval(kinds::YearMonthInterval { start_field, end_field, ..Default::default() })
        }
        DataType::DayTimeInterval(first, last) => {
            let (start_field, end_field) = (place(&DAY_TIME, first), place(&DAY_TIME, last));
            Kind::DayTimeInterval(kinds::DayTimeInterval { start_field, end_field, ..Default::default() })
        }
        DataType::Array(element) => {
            let (element_type, contains_null) = (part(element, 0), parts[0].is_nullable);
            Kind::Array(Box::new(kinds::Array { element_type, contains_null, ..Default::default() }))
        }
        DataType::Map(key, value) => {
            let (key_type, value_type, value_contains_null) = (part(key, 0), part(value, 1), parts[1].is_nullable);
            Kind::Map(Box::new(kinds::Map { key_type, value_type, value_contains_null, ..Default::default() }))
        }
        DataType::Struct(fields) => {
            let fields = fields.iter().zip(parts).map(|(field, own)| kinds::StructField {
                name: field.name.clone(),
                data_type: Some(encode(&field.data_type, own)),
                nullable: own.is_nullable,
                metadata: None,
            });
            let whole = Kind::Struct(kinds::Struct { fields: fields.collect(), ..Default::default() });
            match data_type.is_vector() {
                true => Kind::Udt(Box::new(kinds::Udt {
                    r#type: "udt".to_owned(),
                    jvm_class: Some(vector::JVM_CLASS.to_owned()),
                    python_class: Some(vector::PYTHON_CLASS.to_owned()),
                    serialized_python_class: None,
                    sql_type: Some(Box::new(crate::DataType { kind: Some(whole) })),
                })),
                false => whole,
            }
        }
    };
    crate::DataType { kind: Some(kind) }
}
