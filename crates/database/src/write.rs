//! Writes rows so that others see all or none. A transaction does that, but for MySQL's new tables: there CREATE and DROP
//! commit at once, so a table is filled under another name and then renamed.

use arrow::array::{ArrayRef, RecordBatch};
use planforge_functions::Zone;
use planforge_ir::{DataType, Error, Field, Result};
use planforge_storage::SaveMode;
use twox_hash::XxHash64;

use crate::connection::{Connection, NO_TABLE, Stored};
use crate::creation::unwritable;
use crate::dialect::{Dialect, TableName};
use crate::spelling::Conversion;
use crate::{Database, invalid};

/// Spark's default for `batchsize`.
const BATCH_ROWS: usize = 1000;
/// How many seconds a writer waits for another one of the same table: a year.
const TURN_SECONDS: u32 = 31_536_000;

/// Batches in the working layout.
type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

struct Write<'a> {
    database: &'a Database,
    connection: &'a mut Connection,
    table: TableName,
    fields: Vec<Field>,
    batches: Batches,
}

impl Database {
    fn target(&self) -> Result<TableName> {
        let (Some(text), None) = (self.options().text("dbtable"), self.options().text("query")) else {
            return Err(invalid("A write needs the option dbtable, and takes no query"));
        };
        let table = self.address.dialect.parse_table(text).ok_or_else(|| {
            invalid(format_args!("The dbtable of a write must be a table's name, and not: {text}"))
                .with_help("quote an unusual name as the database does")
        })?;
        self.address.dialect.check_length(&table.name).map(|()| table)
    }

    /// Whether a write in this mode would change anything, so that its rows are worth computing.
    pub fn is_to_be_written(&self, mode: SaveMode) -> Result<bool> {
        let table = self.target()?;
        self.ask(async move |database, connection| {
            goes_ahead(mode, columns_of(database, connection, &table).await?.is_some(), &table)
        })
    }

    /// Writes rows, which must not come from a query of the same table that is still running.
    pub fn write(&self, fields: Vec<Field>, mode: SaveMode, batches: Batches) -> Result<()> {
        let table = self.target()?;
        self.ask(async move |database, connection| {
            Write { database, connection, table, fields, batches }.run(mode).await
        })
    }
}

async fn columns_of(
    database: &Database,
    connection: &mut Connection,
    table: &TableName,
) -> Result<Option<Vec<Stored>>> {
    match connection.describe(&format!("SELECT * FROM {}", database.address.dialect.table(table))).await {
        Err(error) if error.class() == NO_TABLE => Ok(None),
        found => found.map(Some),
    }
}

fn goes_ahead(mode: SaveMode, exists: bool, table: &TableName) -> Result<bool> {
    if exists && mode == SaveMode::ErrorIfExists {
        let error = Error::new("TABLE_OR_VIEW_ALREADY_EXISTS", format!("The table `{}` already exists.", table.name));
        return Err(error.with_help("write in the mode overwrite or append"));
    }
    Ok(!exists || mode != SaveMode::Ignore)
}

impl Write<'_> {
    fn dialect(&self) -> Dialect {
        self.database.address.dialect
    }

    /// The same for each writer of the table.
    fn key(&self) -> u64 {
        let schema = self.table.schema.as_ref().or(self.database.address.database.as_ref());
        XxHash64::oneshot(0, format!("{}\0{}", schema.map_or("", String::as_str), self.table.name).as_bytes())
    }

    async fn run(mut self, mode: SaveMode) -> Result<()> {
        let (dialect, table) = (self.dialect(), self.table.clone());
        // Writers take turns. The lock goes with the connection.
        let lock = match dialect {
            Dialect::MySql => format!("DO GET_LOCK('planforge_{:x}', {TURN_SECONDS})", self.key()),
            Dialect::Postgres => format!("SELECT pg_advisory_lock({})", self.key() >> 1),
        };
        self.connection.execute(&lock).await?;
        let exists = columns_of(self.database, self.connection, &table).await?.is_some();
        if !goes_ahead(mode, exists, &table)? {
            return Ok(());
        }
        let (replaces, name) = (exists && mode == SaveMode::Overwrite, dialect.table(&table));
        let is_new = !exists || (replaces && !self.database.options().flag("truncate", false)?);
        if dialect == Dialect::MySql && exists {
            self.check_mysql_table(replaces, !is_new).await?;
        }
        let statements = match (dialect, is_new) {
            (Dialect::MySql, true) => return self.swap_in(exists).await,
            (Dialect::Postgres, true) => {
                let create = format!("CREATE TABLE {name} {}", self.database.definition(&self.fields)?);
                Vec::from_iter(exists.then(|| format!("DROP TABLE {name}")).into_iter().chain([create]))
            }
            // MySQL's TRUNCATE would commit.
            (Dialect::MySql, false) => Vec::from_iter(replaces.then(|| format!("DELETE FROM {name}"))),
            (Dialect::Postgres, false) => Vec::from_iter(replaces.then(|| format!("TRUNCATE TABLE {name}"))),
        };
        self.fill(&statements, &table).await
    }

    /// Refuses what could not be undone, or would reach beyond the table.
    async fn check_mysql_table(&mut self, replaces: bool, needs_transaction: bool) -> Result<()> {
        let text = |name: &String| Dialect::MySql.string(name);
        let (schema, name) = (self.table.schema.as_ref().map_or("DATABASE()".to_owned(), text), text(&self.table.name));
        let sql = format!(
            "SELECT (SELECT max(e.TRANSACTIONS) FROM information_schema.TABLES t JOIN information_schema.ENGINES e \
             ON t.ENGINE = e.ENGINE WHERE t.TABLE_SCHEMA = {schema} AND t.TABLE_NAME = {name}), \
             (SELECT max(TABLE_NAME) FROM information_schema.REFERENTIAL_CONSTRAINTS \
             WHERE UNIQUE_CONSTRAINT_SCHEMA = {schema} AND REFERENCED_TABLE_NAME = {name} AND TABLE_NAME <> {name})"
        );
        let row = self.connection.first_row(&sql).await?;
        let is_waived =
            self.database.options().text("isolationLevel").is_some_and(|level| level.eq_ignore_ascii_case("NONE"));
        let refusal = |fault: &str| {
            Error::new("UNSUPPORTED_INSERT.NOT_ALLOWED", format!("Cannot write `{}`, which {fault}.", self.table.name))
        };
        match &row[..] {
            [None, _] if replaces => Err(refusal("is a view")),
            [_, Some(other)] if replaces => Err(refusal(&format!("a foreign key of `{other}` refers to"))),
            [Some(transactions), _] if needs_transaction && transactions != "YES" && !is_waived => {
                let error = refusal("has no transactions, so that a failure would leave a part of the rows");
                Err(error.with_help("make it an InnoDB table, or set the option isolationLevel to NONE"))
            }
            _ => Ok(()),
        }
    }

    /// A writer that is killed leaves its table behind, and the next one drops that.
    async fn swap_in(&mut self, exists: bool) -> Result<()> {
        let beside = |age: &str| TableName { name: format!("planforge_{age}_{:x}", self.key()), ..self.table.clone() };
        let staging = beside("new");
        let [name, new, old] = [&self.table, &staging, &beside("old")].map(|table| Dialect::MySql.table(table));
        let (create, clear) = (
            format!("CREATE TABLE {new} {}", self.database.definition(&self.fields)?),
            format!("DROP TABLE IF EXISTS {new}, {old}"),
        );
        let rename = format!(
            "RENAME TABLE {}{new} TO {name}",
            if exists { format!("{name} TO {old}, ") } else { String::new() }
        );
        let outcome = async {
            self.connection.execute(&clear).await?;
            self.connection.execute(&create).await?;
            self.fill(&[], &staging).await?;
            self.connection.execute(&rename).await
        };
        let outcome = outcome.await;
        // Whether the write has failed or not is settled by now.
        let _ = self.connection.execute(&clear).await;
        outcome
    }

    /// Runs some statements and adds the rows, in one transaction.
    async fn fill(&mut self, statements: &[String], table: &TableName) -> Result<()> {
        let (dialect, batch_rows) =
            (self.dialect(), self.database.options().number("batchsize")?.unwrap_or(BATCH_ROWS));
        if batch_rows == 0 {
            return Err(invalid("The option batchsize must be at least 1"));
        }
        self.connection.execute("BEGIN").await?;
        for statement in statements {
            self.connection.execute(statement).await?;
        }
        let stored = columns_of(self.database, self.connection, table).await?.unwrap_or_default();
        let (mut names, mut conversions) = (Vec::new(), Vec::new());
        for field in &self.fields {
            let column = namesake(field, &stored)?;
            names.push(dialect.identifier(&column.name));
            conversions.push(self.conversion(field, column)?);
        }
        let interrupt = &self.database.interrupt;
        let mut batches = self.batches.by_ref().map(|batch| -> Result<Vec<ArrayRef>> {
            interrupt.check()?;
            batch?.columns().iter().zip(&conversions).map(|(column, conversion)| conversion.apply(column)).collect()
        });
        self.connection
            .load(&format!("{} ({})", dialect.table(table), names.join(", ")), batch_rows, &mut batches)
            .await?;
        self.connection.execute("COMMIT").await
    }

    fn conversion(&self, Field { name, data_type, .. }: &Field, column: &Stored) -> Result<Conversion> {
        use DataType::*;
        let zone = self.database.zone;
        match (data_type, &column.data_type) {
            (Array(_) | Map(..) | Struct(_) | YearMonthInterval(..) | DayTimeInterval(..), _) => {
                Err(unwritable(name, data_type))
            }
            (Boolean | Binary, _) => Conversion::new(data_type, &[]),
            (Float32 | Float64, Ok(Float32 | Float64)) if self.dialect() == Dialect::MySql => {
                Conversion::new(data_type, &[(&Float64, zone)])
            }
            (Date | Timestamp | TimestampNtz | String, Ok(Timestamp)) => {
                Conversion::new(data_type, &[(&Timestamp, zone), (&String, Zone::UTC)])
            }
            _ => Conversion::new(data_type, &[(&String, zone)]),
        }
    }
}

fn namesake<'a>(field: &Field, stored: &'a [Stored]) -> Result<&'a Stored> {
    let alike = || stored.iter().find(|column| column.name.to_lowercase() == field.name.to_lowercase());
    stored.iter().find(|column| column.name == field.name).or_else(alike).ok_or_else(|| {
        Error::new("COLUMN_NOT_DEFINED_IN_TABLE", format!("The table has no column `{}`.", field.name))
            .suggest(&field.name, stored.iter().map(|column| column.name.as_str()))
    })
}
