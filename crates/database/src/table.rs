//! A database's table or query as a table of ours.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BinaryViewBuilder, RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use planforge_functions::Zone;
use planforge_ir::{
    Column, ColumnStatistics, DataType, Error, Field, Partition, PartitionSet, Result, Scan, Split, Table, TableRef,
};

use crate::connection::{Cells, Comparing, Stored};
use crate::dialect::Dialect;
use crate::pushdown::{Pushdown, joined};
use crate::spelling::Conversion;
use crate::{Database, invalid};

const BATCH_ROWS: usize = 8192;
/// A batch of long values ends sooner.
const BATCH_BYTES: usize = 16 << 20;
/// What a table is taken to have if its database gives no estimate.
const UNKNOWN_ROWS: f64 = 1e6;

struct DatabaseTable {
    database: Database,
    name: String,
    /// What follows FROM.
    from: String,
    stored: Vec<Stored>,
    fields: Vec<Field>,
    parts: Vec<String>,
    rows: OnceLock<f64>,
    whole: [Partition; 1],
}

impl Database {
    /// Asks the database for the columns.
    pub fn open(&self) -> Result<TableRef> {
        let (options, dialect) = (self.options(), self.address.dialect);
        let (name, from) = match (options.text("dbtable"), options.text("query")) {
            (Some(text), None) => match dialect.parse_table(text) {
                Some(table) => (table.name.clone(), dialect.table(&table)),
                None => ("query".to_owned(), format!("{text}\n")),
            },
            (None, Some(query)) => {
                ("query".to_owned(), format!("({}\n) planforge_query", query.trim().trim_end_matches(';')))
            }
            _ => return Err(invalid("A read needs either the option dbtable or the option query")),
        };
        let all = format!("SELECT * FROM {from}");
        let stored = self.ask(async move |_, connection| connection.describe(&all).await)?;
        let (fields, parts) = (self.fields(&stored)?, self.partitions(&stored)?);
        let (database, whole) = (self.clone(), [Partition { values: Vec::new() }]);
        let name = format!("jdbc({name})");
        Ok(TableRef::new(Arc::new(DatabaseTable {
            database,
            name,
            from,
            stored,
            fields,
            parts,
            rows: OnceLock::new(),
            whole,
        })))
    }

    fn fields(&self, stored: &[Stored]) -> Result<Vec<Field>> {
        let (custom, keeps_clock) = (self.declared("customSchema")?, self.options().flag("preferTimestampNTZ", false)?);
        let field = |(place, Stored { name, data_type, .. }): (usize, &Stored)| {
            let is_namesake = |other: &String| other.to_lowercase() == name.to_lowercase();
            if stored[..place].iter().any(|earlier| is_namesake(&earlier.name)) {
                return Err(Error::new("COLUMN_ALREADY_EXISTS", format!("The table has two columns named `{name}`.")));
            }
            let data_type = match (custom.iter().find(|field| is_namesake(&field.name)), data_type) {
                (Some(field), _) => field.data_type.clone(),
                (_, Ok(DataType::TimestampNtz)) if !keeps_clock => DataType::Timestamp,
                (_, Ok(own)) => own.clone(),
                (_, Err(own)) => {
                    let error = Error::not_implemented(format_args!("The type {own} of the column `{name}`"));
                    return Err(error.with_help("declare it a STRING in customSchema, or leave it out of a query"));
                }
            };
            Ok(Field { name: name.clone(), data_type, nullable: true })
        };
        stored.iter().enumerate().map(field).collect()
    }
}

impl DatabaseTable {
    /// How the database compares a field, given the type that it is read as.
    fn comparing(&self, field: usize) -> Option<Comparing> {
        let Stored { data_type, comparing, .. } = &self.stored[field];
        match (data_type.as_ref().ok()?, &self.fields[field].data_type) {
            (own, read) if own == read => Some(*comparing),
            (DataType::TimestampNtz, DataType::Timestamp) if self.database.zone.is_utc() => Some(*comparing),
            _ => None,
        }
    }

    /// The first number of rows in the database's plan.
    fn estimate(&self) -> Option<f64> {
        let dialect = self.database.address.dialect;
        let format = if dialect == Dialect::MySql { "FORMAT=JSON" } else { "(FORMAT JSON)" };
        let sql = format!("EXPLAIN {format} SELECT * FROM {}", self.from);
        let plan = self.database.ask(async move |_, connection| connection.first_row(&sql).await).ok()?.pop()??;
        let keys = ["\"Plan Rows\":", "\"rows\":", "\"rows_examined_per_scan\":"];
        let (_, rest) = keys.iter().find_map(|key| plan.split_once(key))?;
        rest.split([',', '\n']).next()?.trim().parse().ok()
    }
}

impl fmt::Debug for DatabaseTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Table for DatabaseTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn partition_field_count(&self) -> usize {
        0
    }

    fn partitions(&self) -> &[Partition] {
        &self.whole
    }

    fn guess_rows(&self, partitions: &PartitionSet) -> f64 {
        partitions.len() as f64 * self.rows.get_or_init(|| self.estimate().unwrap_or(UNKNOWN_ROWS).max(1.0))
    }

    fn rows(&self, partitions: &PartitionSet) -> Result<u64> {
        Ok(self.guess_rows(partitions) as u64)
    }

    fn column_statistics(&self, _: &PartitionSet, _: usize) -> Result<ColumnStatistics> {
        Ok(ColumnStatistics::default())
    }

    fn splits(self: Arc<Self>, scan: &Scan) -> Result<Option<Vec<Arc<dyn Split>>>> {
        let (dialect, fields) =
            (self.database.address.dialect, Vec::from_iter(scan.columns.iter().map(|read| read.field)));
        let quoted = |field: usize| dialect.identifier(&self.stored[field].name);
        let column = |column: &Column| {
            let field = scan.columns.iter().find(|read| read.column == *column)?.field;
            Some((quoted(field), self.comparing(field)?))
        };
        let (pushdown, pushes) =
            (Pushdown { dialect, column: &column }, self.database.options().flag("pushDownPredicate", true)?);
        let pushed =
            Vec::from_iter(scan.conditions.iter().filter(|_| pushes).filter_map(|own| pushdown.condition(own)));
        let suffix = |field: usize| if self.is_flag_as_number(field) { " + 0" } else { self.stored[field].suffix };
        let selected = Vec::from_iter(fields.iter().map(|field| quoted(*field) + suffix(*field))).join(", ");
        let select = format!("SELECT {} FROM {}", if selected.is_empty() { "1" } else { &selected }, self.from);
        let split = |part: Option<&String>| {
            let conditions = joined(&Vec::from_iter(pushed.iter().chain(part).cloned()), "AND");
            let sql = if conditions.is_empty() { select.clone() } else { format!("{select} WHERE {conditions}") };
            Arc::new(Part { table: self.clone(), fields: fields.clone(), sql }) as Arc<dyn Split>
        };
        let parts = self.parts.iter().map(Some).chain(self.parts.is_empty().then_some(None));
        Ok(Some(parts.filter(|_| !scan.partitions.is_empty()).map(split).collect()))
    }
}

impl DatabaseTable {
    /// Whether it is MySQL's `TINYINT(1)`, which may hold any small number, and is declared to be no BOOLEAN.
    fn is_flag_as_number(&self, field: usize) -> bool {
        self.database.address.dialect != Dialect::Postgres
            && matches!(self.stored[field].data_type, Ok(DataType::Boolean))
            && self.fields[field].data_type != DataType::Boolean
    }
}

#[derive(Clone)]
struct Part {
    table: Arc<DatabaseTable>,
    fields: Vec<usize>,
    sql: String,
}

impl Split for Part {
    fn read(&self) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let Part { table, fields, sql } = self.clone();
        let task = self.table.database.start(async move |_, connection, sender| {
            // A user's predicate may be any text, and this fails unless the whole is one statement.
            connection.describe(&sql).await?;
            let mut columns = fields.iter().map(|field| Gathered::new(&table, *field)).collect::<Result<Vec<_>>>()?;
            let (mut rows, mut bytes) = (0, 0);
            let mut take = |cells: Cells| {
                for (column, cell) in columns.iter_mut().zip(cells) {
                    bytes += cell.map_or(0, <[u8]>::len);
                    column.push(cell)?;
                }
                rows += 1;
                if rows == BATCH_ROWS || bytes > BATCH_BYTES {
                    bytes = 0;
                    sender.send(batch(&mut columns, std::mem::take(&mut rows))?)?;
                }
                Ok(())
            };
            connection.for_each_row(&sql, &mut take).await?;
            sender.send(batch(&mut columns, rows)?)
        });
        Ok(Box::new(task?.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0))))
    }
}

/// A column's values so far.
struct Gathered {
    name: String,
    cells: BinaryViewBuilder,
    /// Whether the cells are the bytes of a binary value, and no text.
    is_binary: bool,
    is_hexadecimal: bool,
    conversion: Conversion,
}

impl Gathered {
    fn new(table: &DatabaseTable, field: usize) -> Result<Gathered> {
        let stored = table.stored[field].data_type.as_ref().unwrap_or(&DataType::String);
        let (Field { name, data_type, .. }, is_binary) = (&table.fields[field], *stored == DataType::Binary);
        let from = if is_binary { &DataType::Binary } else { &DataType::String };
        // A number that is declared to have another type keeps the digits that ours for it would lose.
        let stored = match stored {
            _ if table.is_flag_as_number(field) => &DataType::Int32,
            DataType::Decimal(..) if *data_type == DataType::String => data_type,
            _ if stored.is_numeric() && !data_type.is_integer() && data_type.is_numeric() => data_type,
            _ => stored,
        };
        Ok(Gathered {
            name: name.clone(),
            cells: BinaryViewBuilder::new(),
            is_binary,
            is_hexadecimal: is_binary && table.database.address.dialect == Dialect::Postgres,
            conversion: Conversion::new(from, &[(stored, Zone::UTC), (data_type, table.database.zone)])?,
        })
    }

    fn push(&mut self, cell: Option<&[u8]>) -> Result<()> {
        match cell {
            Some([b'\\', b'x', digits @ ..]) if self.is_hexadecimal => {
                self.cells.try_append_value(hex::decode(digits).map_err(|cause| self.unreadable(cause))?)?
            }
            Some(cell) => self.cells.try_append_value(cell)?,
            None => self.cells.append_null(),
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let cells = self.cells.finish();
        let cells: ArrayRef = match self.is_binary {
            true => Arc::new(cells),
            false => Arc::new(cells.to_string_view().map_err(|cause| self.unreadable(cause))?),
        };
        self.conversion.apply(&cells).map_err(|error| self.unreadable(error.message()))
    }

    fn unreadable(&self, cause: impl fmt::Display) -> Error {
        Error::new("FAILED_JDBC.UNCLASSIFIED", format!("Cannot read the database's column `{}`: {cause}", self.name))
    }
}

fn batch(columns: &mut [Gathered], rows: usize) -> Result<RecordBatch> {
    let arrays = columns.iter_mut().map(Gathered::finish).collect::<Result<Vec<_>>>()?;
    let field = |array: &ArrayRef| arrow::datatypes::Field::new("", array.data_type().clone(), true);
    let schema = Arc::new(Schema::new(Vec::from_iter(arrays.iter().map(field))));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}
