//! One connection to either kind of database. Its session is in UTC and UTF-8, and its values come as text.

mod mysql;
mod postgres;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayRef;
use planforge_ir::{DataType, Error, Result};

use crate::Database;
use crate::address::Address;
use crate::dialect::Dialect;

/// How long a server may take to let us in.
const CONNECTING: Duration = Duration::from_secs(30);
const CONNECTION_FAILED: &str = "FAILED_JDBC.CONNECTION";
const REFUSED: &str = "FAILED_JDBC.UNCLASSIFIED";
pub const NO_TABLE: &str = "TABLE_OR_VIEW_NOT_FOUND";

/// A column as the database has it.
#[derive(Clone, Debug)]
pub struct Stored {
    pub name: String,
    /// Our type for its values, or else the name of the database's. TIMESTAMP is an instant, in UTC.
    pub data_type: std::result::Result<DataType, String>,
    /// What follows its name in a select list, so that its text has the whole value.
    pub suffix: &'static str,
    pub comparing: Comparing,
}

/// How the database compares a column with a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparing {
    /// As we do.
    Alike,
    /// By a collation, to which equal strings are equal, and perhaps others too.
    Collated,
    Otherwise,
}

/// A row's values, as text or bytes.
pub type Cells<'a, 'b> = &'a mut dyn Iterator<Item = Option<&'b [u8]>>;

pub struct Connection {
    driver: Driver,
    address: Arc<Address>,
}

enum Driver {
    MySql(Box<mysql_async::Conn>),
    Postgres(tokio_postgres::Client),
}

/// Why a driver gave up.
pub enum Fault {
    MySql(mysql_async::Error),
    Postgres(tokio_postgres::Error),
    Ours(Error),
}

type Outcome<T> = std::result::Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Ours(error)
    }
}

impl Fault {
    fn explained(self, address: &Address, class: &'static str) -> Error {
        let (lacks_table, cause) = match self {
            Fault::MySql(error) => mysql::explain(&error),
            Fault::Postgres(error) => postgres::explain(&error),
            Fault::Ours(error) => return error,
        };
        address.failure(if lacks_table { NO_TABLE } else { class }, cause)
    }
}

impl Connection {
    pub async fn open(database: &Database) -> Result<Connection> {
        let address = database.address.clone();
        let connecting = async {
            Outcome::Ok(match address.dialect {
                Dialect::MySql => Driver::MySql(Box::new(mysql::connect(&address).await?)),
                Dialect::Postgres => Driver::Postgres(postgres::connect(&address).await?),
            })
        };
        let late = |_| address.failure(CONNECTION_FAILED, format_args!("no answer within {CONNECTING:?}"));
        let driver = tokio::time::timeout(CONNECTING, connecting).await.map_err(late)?;
        let driver = driver.map_err(|fault| fault.explained(&address, CONNECTION_FAILED))?;
        let mut connection = Connection { driver, address };
        if let Some(statement) = database.options().text("sessionInitStatement") {
            connection.execute(statement).await?;
        }
        let setup = if connection.address.dialect == Dialect::MySql { mysql::SETUP } else { postgres::SETUP };
        connection.execute(setup).await.map(|()| connection)
    }

    /// Says goodbye, so that the server logs no broken connection.
    pub async fn close(self) {
        match self.driver {
            Driver::MySql(connection) => drop(connection.disconnect().await),
            Driver::Postgres(client) => {
                drop(client);
                tokio::task::yield_now().await;
            }
        }
    }

    fn explained<T>(&self, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|fault| fault.explained(&self.address, REFUSED))
    }

    pub async fn execute(&mut self, sql: &str) -> Result<()> {
        self.for_each_row(sql, &mut |_| Ok(())).await
    }

    /// The columns of a query, which is not run. It fails if the text is more than one statement.
    pub async fn describe(&mut self, sql: &str) -> Result<Vec<Stored>> {
        let outcome = match &mut self.driver {
            Driver::MySql(connection) => mysql::describe(connection, sql, &self.address).await,
            Driver::Postgres(client) => postgres::describe(client, sql).await,
        };
        self.explained(outcome)
    }

    pub async fn for_each_row(&mut self, sql: &str, take: &mut dyn FnMut(Cells) -> Result<()>) -> Result<()> {
        let outcome = match &mut self.driver {
            Driver::MySql(connection) => mysql::for_each_row(connection, sql, take).await,
            Driver::Postgres(client) => postgres::for_each_row(client, sql, take).await,
        };
        self.explained(outcome)
    }

    /// The values of a query's first row.
    pub async fn first_row(&mut self, sql: &str) -> Result<Vec<Option<String>>> {
        let mut first = None;
        let text = |cell: &[u8]| String::from_utf8_lossy(cell).into_owned();
        let mut keep = |cells: Cells| {
            first.get_or_insert_with(|| cells.map(|cell| cell.map(text)).collect());
            Ok(())
        };
        self.for_each_row(sql, &mut keep).await?;
        Ok(first.unwrap_or_default())
    }

    /// Adds rows to `target`, which is a table with a list of columns. Each array holds strings, bytes, booleans or doubles.
    pub async fn load(
        &mut self,
        target: &str,
        batch_rows: usize,
        batches: &mut dyn Iterator<Item = Result<Vec<ArrayRef>>>,
    ) -> Result<()> {
        let outcome = match &mut self.driver {
            Driver::MySql(connection) => mysql::load(connection, target, batch_rows, batches).await,
            Driver::Postgres(client) => postgres::load(client, target, batch_rows, batches).await,
        };
        self.explained(outcome)
    }
}

/// As in Spark, a decimal of over 38 digits loses those after the point first.
fn decimal(precision: u32, scale: u32) -> (DataType, Comparing) {
    let excess = precision.max(scale).saturating_sub(DataType::MAX_PRECISION.into());
    let data_type = DataType::Decimal((precision.max(scale) - excess) as u8, scale.saturating_sub(excess) as u8);
    (data_type, if excess == 0 { Comparing::Alike } else { Comparing::Otherwise })
}
