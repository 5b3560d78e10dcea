//! Spark's format `jdbc` for MySQL, MariaDB and PostgreSQL, through their own protocols.
//!
//! A write changes a table wholly or not at all. No password leaves this crate: messages name only the host and the port.

mod address;
mod connection;
mod creation;
mod dialect;
mod partitions;
mod pushdown;
mod spelling;
mod table;
mod task;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use planforge_functions::Zone;
use planforge_ir::{DataType, Error, Interrupt, Result, StructField};
use planforge_storage::{Options, Source};

use crate::address::Address;

/// The option that holds the `predicates` of a reader, with a NUL after each.
pub const PREDICATES: &str = "\0predicates";

/// The options that change nothing or are refused, each with the values that change nothing.
const UNSUPPORTED: [(&str, &[&str]); 7] = [
    ("cascadeTruncate", &["false"]),
    ("hint", &[""]),
    ("keytab", &[]),
    ("prepareQuery", &[""]),
    ("principal", &[]),
    ("queryTimeout", &["0"]),
    ("tableComment", &[""]),
];

/// A table or a query in a database, as the options of a read or a write name it.
#[derive(Clone)]
pub struct Database {
    address: Arc<Address>,
    options: Arc<BTreeMap<String, String>>,
    /// That of the times which the database keeps without one.
    zone: Zone,
    interrupt: Interrupt,
    parse_type: fn(&str) -> Result<DataType>,
}

impl Database {
    /// Checks the options, and connects to nothing. `parse_type` reads a list of columns as a struct.
    pub fn new(
        source: &Source,
        zone: Zone,
        interrupt: &Interrupt,
        parse_type: fn(&str) -> Result<DataType>,
    ) -> Result<Database> {
        let options = Options(&source.options);
        UNSUPPORTED.iter().try_for_each(|(name, harmless)| options.allow_only(name, harmless))?;
        if source.schema.is_some() {
            return Err(invalid("A table of a database has its own columns").with_help("use the option customSchema"));
        }
        if !source.paths.is_empty() {
            return Err(invalid("The format jdbc takes no path, but the options url and dbtable"));
        }
        let address = Address::new(options)?;
        Ok(Database {
            zone: address.parameter("serverTimezone").map_or(Ok(zone), Zone::parse)?,
            address: Arc::new(address),
            options: Arc::new(source.options.clone()),
            interrupt: interrupt.clone(),
            parse_type,
        })
    }

    fn options(&self) -> Options<'_> {
        Options(&self.options)
    }

    /// The columns that an option lists with their types.
    fn declared(&self, option: &str) -> Result<Arc<[StructField]>> {
        match self.options().text(option).filter(|text| !text.trim().is_empty()) {
            None => Ok([].into()),
            Some(text) => match (self.parse_type)(text).map_err(|error| error.in_file(option, text))? {
                DataType::Struct(fields) => Ok(fields),
                _ => Err(invalid(format_args!("The option {option} must list names and types"))),
            },
        }
    }
}

fn invalid(fault: impl std::fmt::Display) -> Error {
    Error::new("INVALID_OPTIONS.JDBC", format!("{fault}."))
}
