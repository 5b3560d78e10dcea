//! Values as SQL literals.

use chrono::DateTime;

use crate::{DataType, MICROS_PER_DAY, Value};

/// A value of a type, much as one would write it in SQL.
pub fn literal(value: &Value, data_type: &DataType) -> String {
    match (value, data_type) {
        (Value::Null, _) => "NULL".to_owned(),
        (Value::Boolean(value), _) => value.to_string(),
        (Value::Integer(days), DataType::Date) => match DateTime::from_timestamp(days.saturating_mul(86_400), 0) {
            Some(time) => format!("DATE '{}'", time.date_naive()),
            None => format!("date_from_unix_date({days})"),
        },
        (Value::Integer(micros), DataType::Timestamp | DataType::TimestampNtz) => {
            match DateTime::from_timestamp_micros(*micros) {
                Some(time) => format!("{data_type} '{}'", time.naive_utc()),
                None => format!("timestamp_micros({micros})"),
            }
        }
        (Value::Integer(months), DataType::YearMonthInterval(..)) if months % 12 == 0 => {
            format!("INTERVAL {} YEAR", months / 12)
        }
        (Value::Integer(months), DataType::YearMonthInterval(..)) => format!("INTERVAL {months} MONTH"),
        (Value::Integer(micros), DataType::DayTimeInterval(..)) if micros % MICROS_PER_DAY == 0 => {
            format!("INTERVAL {} DAY", micros / MICROS_PER_DAY)
        }
        (Value::Integer(micros), DataType::DayTimeInterval(..)) => {
            format!("INTERVAL {} SECOND", decimal(i128::from(*micros), 6).trim_end_matches('0').trim_end_matches('.'))
        }
        (Value::Integer(value), _) => value.to_string(),
        (Value::Float(value), DataType::Float32) => format!("{:?}", *value as f32),
        (Value::Float(value), _) => format!("{value:?}"),
        (Value::Decimal(digits), DataType::Decimal(_, scale)) => decimal(*digits, usize::from(*scale)),
        (Value::Decimal(digits), _) => digits.to_string(),
        (Value::String(text), _) => format!("'{}'", text.escape_debug().to_string().replace("\\\"", "\"")),
        (Value::List(items), _) => {
            let (function, parts): (_, Vec<String>) = match data_type {
                DataType::Array(element) => ("array", items.iter().map(|item| literal(item, element)).collect()),
                DataType::Map(key, value) => {
                    let pairs =
                        items.iter().flat_map(|entry| if let Value::List(pair) = entry { &pair[..] } else { &[] });
                    ("map", pairs.zip([key, value].iter().cycle()).map(|(item, of)| literal(item, of)).collect())
                }
                DataType::Struct(fields) => {
                    ("struct", items.iter().zip(fields.iter()).map(|(item, of)| literal(item, &of.data_type)).collect())
                }
                _ => ("list", Vec::new()),
            };
            format!("{function}({})", parts.join(", "))
        }
        (Value::Binary(bytes), _) => {
            format!("X'{}'", bytes.iter().map(|byte| format!("{byte:02X}")).collect::<String>())
        }
    }
}

fn decimal(digits: i128, scale: usize) -> String {
    let mut text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if digits < 0 { format!("-{text}") } else { text }
}
