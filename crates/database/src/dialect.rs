//! How each database spells names and strings.

use planforge_ir::Result;
use postgres_protocol::escape::{escape_identifier, escape_literal};

use crate::invalid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    MySql,
    Postgres,
}

/// PostgreSQL cuts a longer name short without failing.
const POSTGRES_NAME_BYTES: usize = 63;

/// A table's name, with its schema if that was written.
#[derive(Clone, Debug, PartialEq)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        match self {
            Dialect::MySql => "MySQL",
            Dialect::Postgres => "PostgreSQL",
        }
    }

    pub fn identifier(self, name: &str) -> String {
        match self {
            Dialect::MySql => format!("`{}`", name.replace('`', "``")),
            Dialect::Postgres => escape_identifier(name),
        }
    }

    /// MySQL's is in hexadecimal, which means the same in every `sql_mode`.
    pub fn string(self, text: &str) -> String {
        match self {
            Dialect::MySql => format!("_utf8mb4 X'{}'", hex::encode(text)),
            Dialect::Postgres => escape_literal(text),
        }
    }

    pub fn check_length(self, name: &str) -> Result<()> {
        match self == Dialect::Postgres && name.len() > POSTGRES_NAME_BYTES {
            true => {
                Err(invalid(format_args!("The name `{name}` has more than PostgreSQL's {POSTGRES_NAME_BYTES} bytes")))
            }
            false => Ok(()),
        }
    }

    pub fn table(self, TableName { schema, name }: &TableName) -> String {
        Vec::from_iter(schema.iter().chain([name]).map(|part| self.identifier(part))).join(".")
    }

    /// The table that a text names as the database would read it, unless it is more than a name.
    pub fn parse_table(self, text: &str) -> Option<TableName> {
        let (first, rest) = self.parse_identifier(text.trim())?;
        if rest.is_empty() {
            return Some(TableName { schema: None, name: first });
        }
        let (name, rest) = self.parse_identifier(rest.strip_prefix('.')?)?;
        rest.is_empty().then_some(TableName { schema: Some(first), name })
    }

    fn parse_identifier(self, text: &str) -> Option<(String, &str)> {
        let quote = if self == Dialect::MySql { '`' } else { '"' };
        let Some(mut rest) = text.strip_prefix(quote) else {
            let is_past = |own: char| own.is_ascii() && !own.is_ascii_alphanumeric() && !"_$".contains(own);
            let (bare, rest) = text.split_at(text.find(is_past).unwrap_or(text.len()));
            let name = if self == Dialect::Postgres { bare.to_ascii_lowercase() } else { bare.to_owned() };
            return (!name.is_empty()).then_some((name, rest));
        };
        let mut name = String::new();
        loop {
            let (piece, after) = rest.split_once(quote)?;
            name.push_str(piece);
            match after.strip_prefix(quote) {
                Some(more) => rest = more,
                None => return Some((name, after)),
            }
            name.push(quote);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect::{MySql, Postgres};

    #[test]
    fn only_names_are_taken_for_names() {
        let quoted = |dialect: super::Dialect, text| dialect.parse_table(text).map(|name| dialect.table(&name));
        assert_eq!(quoted(Postgres, r#" Shop."a ""B""." "#).unwrap(), r#""shop"."a ""B"".""#);
        assert_eq!(quoted(MySql, "Shop.订单").unwrap(), "`Shop`.`订单`");
        assert_eq!(quoted(MySql, "`a``;b`").unwrap(), "`a``;b`");
        for text in ["t; DROP TABLE u", "(SELECT 1) t", "`open", "a.b.c", "a.", ""] {
            assert_eq!(quoted(MySql, text), None, "{text}");
        }
    }
}
