//! The columns of a table that a write creates.

use planforge_ir::{DataType, Error, Field, Result};

use crate::dialect::Dialect;
use crate::{Database, invalid};

const DECLARED: &str = "createTableColumnTypes";

impl Database {
    /// What follows the name in CREATE TABLE.
    pub(crate) fn definition(&self, fields: &[Field]) -> Result<String> {
        let (dialect, declared) = (self.address.dialect, self.declared(DECLARED)?);
        let texts = items(self.options().text(DECLARED).unwrap_or_default());
        let is_namesake = |own: &str, other: &str| own.to_lowercase() == other.to_lowercase();
        if let Some(extra) = declared.iter().find(|own| !fields.iter().any(|field| is_namesake(&own.name, &field.name)))
        {
            return Err(invalid(format_args!("The column `{}` of {DECLARED} is not among those written", extra.name)));
        }
        let column = |Field { name, data_type, nullable }: &Field| {
            dialect.check_length(name)?;
            let own = declared.iter().zip(&texts).find(|(own, _)| is_namesake(&own.name, name));
            let data_type = own.map_or(data_type, |(own, _)| &own.data_type);
            let spelt = own.and_then(|(_, text)| bounded_string(text)).or_else(|| type_name(dialect, data_type));
            let mut spelt = spelt.ok_or_else(|| unwritable(name, data_type))?;
            match (dialect, data_type) {
                // Otherwise MySQL may fill in the current time, and change it with each update.
                (Dialect::MySql, DataType::Timestamp) => {
                    return Ok(format!("{} {spelt} NULL", dialect.identifier(name)));
                }
                (Dialect::MySql, DataType::String) if !self.chooses_charset() => spelt += " CHARACTER SET utf8mb4",
                _ => {}
            }
            Ok(format!("{} {spelt}{}", dialect.identifier(name), if *nullable { "" } else { " NOT NULL" }))
        };
        let columns = fields.iter().map(column).collect::<Result<Vec<_>>>()?;
        Ok(format!("({}) {}", columns.join(", "), self.options().text("createTableOptions").unwrap_or_default()))
    }

    fn chooses_charset(&self) -> bool {
        let options = self.options().text("createTableOptions").unwrap_or_default().to_uppercase();
        ["CHARSET", "CHARACTER SET", "COLLATE"].iter().any(|word| options.contains(word))
    }
}

pub fn unwritable(name: &str, data_type: &DataType) -> Error {
    Error::not_implemented(format_args!("Writing the {data_type} column `{name}` to a database"))
}

/// Spark's choices, but that MySQL keeps microseconds and binary values of over 64 KB.
fn type_name(dialect: Dialect, data_type: &DataType) -> Option<String> {
    let [mysql, postgres] = match data_type {
        DataType::Boolean => ["BIT(1)", "BOOLEAN"],
        DataType::Int8 => ["TINYINT", "SMALLINT"],
        DataType::Int16 => ["SMALLINT"; 2],
        DataType::Int32 => ["INTEGER"; 2],
        DataType::Int64 => ["BIGINT"; 2],
        DataType::Float32 => ["FLOAT", "FLOAT4"],
        DataType::Float64 => ["DOUBLE PRECISION"; 2],
        DataType::Decimal(..) => return Some(data_type.to_string()),
        DataType::String => ["LONGTEXT", "TEXT"],
        DataType::Binary => ["LONGBLOB", "BYTEA"],
        DataType::Date => ["DATE"; 2],
        DataType::Timestamp => ["TIMESTAMP(6)", "TIMESTAMP WITH TIME ZONE"],
        DataType::TimestampNtz => ["DATETIME(6)", "TIMESTAMP"],
        _ => return None,
    };
    Some(if dialect == Dialect::MySql { mysql } else { postgres }.to_owned())
}

/// The parts of a list of columns. Commas in parentheses or backticks do not count.
fn items(list: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let ends_item = |own| {
        is_quoted ^= own == '`';
        depth += i32::from(own == '(' && !is_quoted) - i32::from(own == ')' && !is_quoted);
        own == ',' && depth == 0 && !is_quoted
    };
    list.split(ends_item).collect()
}

/// The `VARCHAR(n)` or `CHAR(n)` that a column's declaration ends in, which to us is a STRING like any other.
fn bounded_string(declaration: &str) -> Option<String> {
    let (before, length) = declaration.trim().strip_suffix(')')?.rsplit_once('(')?;
    let (before, length) = (before.trim_end().to_uppercase(), length.trim().parse::<u32>().ok()?);
    ["VARCHAR", "CHAR"].into_iter().find(|name| before.ends_with(name)).map(|name| format!("{name}({length})"))
}
