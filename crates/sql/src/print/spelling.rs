//! Names, types and constants in Spark SQL. Whatever they hold, each stays one name, type or constant of exactly its type.

use planforge_ir::{Column, DataType, MICROS_PER_DAY, Value, print, with_stack};

/// The days of the years 1 to 9999, which a literal can spell.
const WRITTEN_DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

/// A name in backticks.
pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A string literal. `$` is escaped, because Spark puts variables in place of `${…}` before it parses.
pub fn string(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        match character {
            '\'' | '\\' => quoted.extend(['\\', character]),
            _ if character == '$' || character.is_control() => {
                quoted.push_str(&format!("\\u{:04X}", u32::from(character)))
            }
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// A type, with its fields' names quoted.
pub fn type_name(data_type: &DataType) -> String {
    with_stack(|| match data_type {
        DataType::Array(element) => format!("ARRAY<{}>", type_name(element)),
        DataType::Map(key, value) => format!("MAP<{}, {}>", type_name(key), type_name(value)),
        DataType::Struct(fields) => {
            let fields =
                fields.iter().map(|field| format!("{}: {}", identifier(&field.name), type_name(&field.data_type)));
            format!("STRUCT<{}>", Vec::from_iter(fields).join(", "))
        }
        other => other.to_string(),
    })
}

pub(super) fn column(column: &Column) -> String {
    let letters = column.name.chars().take(32).map(|own| if own.is_alphanumeric() { own } else { '_' });
    identifier(&format!("{}_{}", String::from_iter(letters).trim_matches('_'), column.id.0))
}

pub(super) fn literal(value: &Value, data_type: &DataType) -> String {
    let (plain, cast) =
        (|| print::literal(value, data_type), |text: String| format!("CAST({text} AS {})", type_name(data_type)));
    match (value, data_type) {
        (Value::Null, DataType::Null) => plain(),
        (Value::Null, _) => cast(plain()),
        (Value::String(text), _) => string(text),
        (Value::Integer(number), DataType::Int8) => format!("{number}Y"),
        (Value::Integer(number), DataType::Int16) => format!("{number}S"),
        (Value::Integer(number), DataType::Int64) => format!("{number}L"),
        (Value::Integer(days), DataType::Date) if !WRITTEN_DAYS.contains(days) => {
            format!("date_from_unix_date({days})")
        }
        (Value::Integer(micros), DataType::Timestamp | DataType::TimestampNtz) => {
            match (WRITTEN_DAYS.contains(&micros.div_euclid(MICROS_PER_DAY)), data_type) {
                (true, DataType::Timestamp) => format!("{}Z'", plain().trim_end_matches('\'')),
                (true, _) => plain(),
                (false, DataType::Timestamp) => format!("timestamp_micros({micros}L)"),
                (false, _) => wall_clock(&format!("{micros}L")),
            }
        }
        (Value::Integer(months), DataType::YearMonthInterval(..)) => cast(format!("INTERVAL '{months}' MONTH")),
        (Value::Integer(micros), DataType::DayTimeInterval(..)) => {
            let seconds = print::literal(&Value::Decimal((*micros).into()), &DataType::Decimal(19, 6));
            cast(format!("INTERVAL '{seconds}' SECOND"))
        }
        (Value::Float(number), DataType::Float64) if (1e-300..1e300).contains(&number.abs()) => format!("{}D", plain()),
        (Value::Float(_), _) => cast(string(&plain())),
        (Value::Decimal(_), _) => cast(format!("{}BD", plain())),
        (Value::List(items), _) if items.is_empty() && !matches!(data_type, DataType::Struct(_)) => cast(plain()),
        (Value::List(items), _) => with_stack(|| nested(items, data_type)),
        _ => plain(),
    }
}

/// The TIMESTAMP_NTZ so many microseconds after 1970 began.
pub(super) fn wall_clock(micros: &str) -> String {
    format!("timestampadd(MICROSECOND, {micros}, TIMESTAMP_NTZ '1970-01-01 00:00:00')")
}

fn nested(items: &[Value], data_type: &DataType) -> String {
    let (function, parts): (_, Vec<String>) = match data_type {
        DataType::Map(key, value) => {
            let pairs = items.iter().flat_map(|entry| if let Value::List(pair) = entry { &pair[..] } else { &[] });
            ("map", pairs.zip([key, value].iter().cycle()).map(|(item, of)| literal(item, of)).collect())
        }
        DataType::Struct(fields) => {
            let pairs = items.iter().zip(fields.iter());
            ("named_struct", pairs.flat_map(|(item, of)| [string(&of.name), literal(item, &of.data_type)]).collect())
        }
        DataType::Array(element) => ("array", items.iter().map(|item| literal(item, element)).collect()),
        _ => ("array", Vec::new()),
    };
    format!("{function}({})", parts.join(", "))
}
