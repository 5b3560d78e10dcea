//! The conditions that cut a read into parts, each of which has a connection of its own.

use planforge_ir::{DataType, Result, Value};

use crate::connection::Stored;
use crate::spelling::{constant, converted};
use crate::{Database, PREDICATES, invalid};

const MOST_PARTITIONS: i128 = 10_000;

impl Database {
    /// None if the read is one part. The bounds only place the cuts: each row is in exactly one part.
    pub(crate) fn partitions(&self, columns: &[Stored]) -> Result<Vec<String>> {
        let (options, dialect) = (self.options(), self.address.dialect);
        if let Some(predicates) = options.text(PREDICATES) {
            return Ok(predicates.split_terminator('\0').map(str::to_owned).collect());
        }
        let count = options.number::<i128>("numPartitions")?;
        let (name, bounds, count) =
            match (["partitionColumn", "lowerBound", "upperBound"].map(|own| options.text(own)), count) {
                ([None, None, None], _) => return Ok(Vec::new()),
                ([Some(name), Some(lower), Some(upper)], Some(count)) => (name, [lower, upper], count),
                _ => {
                    return Err(invalid(
                        "The options partitionColumn, lowerBound, upperBound and numPartitions go together",
                    ));
                }
            };
        let is_named = |column: &&Stored| {
            column.name.to_lowercase() == name.to_lowercase() || dialect.identifier(&column.name) == name
        };
        let column = columns.iter().find(is_named);
        let column =
            column.ok_or_else(|| invalid(format_args!("The partitionColumn `{name}` is no column of the table")))?;
        let data_type = match &column.data_type {
            Ok(own) if own.is_numeric() => &DataType::Int64,
            Ok(own @ (DataType::Date | DataType::Timestamp | DataType::TimestampNtz)) => own,
            _ => {
                return Err(invalid(format_args!(
                    "The partitionColumn `{name}` must be a number, a date or a timestamp"
                )));
            }
        };
        let bound = |text: &str| match converted(Value::String(text.into()), &DataType::String, data_type) {
            Ok(Value::Integer(bound)) => Ok(i128::from(bound)),
            _ => Err(invalid(format_args!("The bound '{text}' is no {data_type}"))),
        };
        let (lower, upper) = (bound(bounds[0])?, bound(bounds[1])?);
        if lower > upper {
            return Err(invalid("The lowerBound is above the upperBound"));
        }
        let count = count.min(upper - lower).min(MOST_PARTITIONS);
        let cuts = (1..count).map(|place| Value::Integer((lower + (upper - lower) * place / count) as i64));
        let cuts = Vec::from_iter(cuts.filter_map(|cut| constant(&cut, data_type)));
        let column = dialect.identifier(&column.name);
        let first = cuts.first().map(|cut| format!("{column} < {cut} OR {column} IS NULL"));
        let inner = cuts.windows(2).map(|pair| format!("{column} >= {} AND {column} < {}", pair[0], pair[1]));
        Ok(first.into_iter().chain(inner).chain(cuts.last().map(|cut| format!("{column} >= {cut}"))).collect())
    }
}
