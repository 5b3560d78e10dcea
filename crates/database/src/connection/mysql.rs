//! MySQL's and MariaDB's protocol.

use std::path::PathBuf;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType as Layout, Float64Type};
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, DriverError, Error, OptsBuilder, SslOpts, Value};
use planforge_ir::{DataType, Result};

use super::{Cells, Comparing, Fault, Outcome, Stored, decimal, tls};
use crate::address::{Address, Encryption};

/// Without the strict mode a value that does not fit is cut. A slow reader must not be taken for a dead one.
pub const SETUP: &str = "SET NAMES utf8mb4, time_zone = '+00:00', net_write_timeout = 86400, \
                         sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')";

const NO_SUCH_TABLE: u16 = 1146;
const BINARY_CHARSET: u16 = 63;
const MOST_PARAMETERS: usize = 65_535;
/// A statement ends once it has so many bytes, well within the server's `max_allowed_packet`.
const STATEMENT_BYTES: usize = 1 << 20;

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::MySql(error)
    }
}

/// Whether a table is missing, and what happened.
pub fn explain(error: &Error) -> (bool, String) {
    match error {
        Error::Server(server) => (server.code == NO_SUCH_TABLE, server.message.clone()),
        other => (false, other.to_string()),
    }
}

pub async fn connect(address: &Address) -> Outcome<Conn> {
    let plain = OptsBuilder::default()
        .ip_or_hostname(&address.host)
        .tcp_port(address.port)
        .prefer_socket(false)
        .db_name(address.database.as_ref())
        .user(address.parameter("user"))
        .pass(address.parameter("password"));
    if address.encryption == Encryption::Off {
        return Ok(Conn::new(plain).await?);
    }
    tls::choose_provider();
    let trusts_any = address.encryption != Encryption::Verified;
    let roots = address.parameter("serverSslCert").map(|path| PathBuf::from(path).into());
    let secured =
        SslOpts::default().with_disable_built_in_roots(roots.is_some()).with_root_certs(roots.into_iter().collect());
    let secured = secured.with_danger_accept_invalid_certs(trusts_any).with_danger_skip_domain_validation(trusts_any);
    match Conn::new(plain.clone().ssl_opts(secured)).await {
        Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if address.encryption == Encryption::Preferred => {
            Ok(Conn::new(plain).await?)
        }
        outcome => Ok(outcome?),
    }
}

pub async fn describe(connection: &mut Conn, sql: &str, address: &Address) -> Outcome<Vec<Stored>> {
    let has_flags = !address.parameter("tinyInt1isBit").is_some_and(|value| value.eq_ignore_ascii_case("false"));
    Ok(connection.prep(sql).await?.columns().iter().map(|column| stored(column, has_flags)).collect())
}

fn stored(column: &Column, has_flags: bool) -> Stored {
    use ColumnType::*;
    use Comparing::{Alike, Collated, Otherwise};
    let (length, is_unsigned) = (column.column_length(), column.flags().contains(ColumnFlags::UNSIGNED_FLAG));
    let whole = |signed, unsigned| (if is_unsigned { unsigned } else { signed }, Alike);
    let (name, mut suffix) = (column.name_str().into_owned(), "");
    let (data_type, comparing) = match column.column_type() {
        MYSQL_TYPE_BIT | MYSQL_TYPE_TINY if length == 1 && (has_flags || column.column_type() == MYSQL_TYPE_BIT) => {
            suffix = " <> 0";
            (DataType::Boolean, Otherwise)
        }
        MYSQL_TYPE_TINY => whole(DataType::Int8, DataType::Int16),
        MYSQL_TYPE_SHORT => whole(DataType::Int16, DataType::Int32),
        MYSQL_TYPE_INT24 => (DataType::Int32, Alike),
        MYSQL_TYPE_LONG => whole(DataType::Int32, DataType::Int64),
        MYSQL_TYPE_LONGLONG => whole(DataType::Int64, DataType::Decimal(20, 0)),
        MYSQL_TYPE_FLOAT => {
            // The text of a FLOAT has only six digits.
            suffix = " + 0e0";
            (DataType::Float32, Otherwise)
        }
        MYSQL_TYPE_DOUBLE => (DataType::Float64, Otherwise),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let marks = u32::from(!is_unsigned) + u32::from(column.decimals() > 0);
            decimal(length.saturating_sub(marks).max(1), column.decimals().into())
        }
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (DataType::Date, Alike),
        MYSQL_TYPE_DATETIME => (DataType::TimestampNtz, Alike),
        MYSQL_TYPE_TIMESTAMP => (DataType::Timestamp, Alike),
        MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => (DataType::String, Otherwise),
        MYSQL_TYPE_BIT => (DataType::Binary, Otherwise),
        kind if kind.is_character_type() || kind.is_enum_or_set_type() => match column.character_set() {
            BINARY_CHARSET => (DataType::Binary, Otherwise),
            _ => (DataType::String, Collated),
        },
        other => {
            let data_type = Err(format!("{other:?}").replace("MYSQL_TYPE_", ""));
            return Stored { name, data_type, suffix, comparing: Otherwise };
        }
    };
    Stored { name, data_type: Ok(data_type), suffix, comparing }
}

pub async fn for_each_row(connection: &mut Conn, sql: &str, take: &mut dyn FnMut(Cells) -> Result<()>) -> Outcome<()> {
    let mut rows = connection.query_iter(sql).await?;
    while let Some(row) = rows.next().await? {
        let cell = |place| if let Some(Value::Bytes(bytes)) = row.as_ref(place) { Some(&bytes[..]) } else { None };
        take(&mut (0..row.len()).map(cell))?;
    }
    Ok(rows.drop_result().await?)
}

/// Values travel as the parameters of an INSERT of many rows, and never as part of its text.
pub async fn load(
    connection: &mut Conn,
    target: &str,
    batch_rows: usize,
    batches: &mut dyn Iterator<Item = Result<Vec<ArrayRef>>>,
) -> Outcome<()> {
    let mut insert = async |values: Vec<Value>, width: usize| {
        let row = format!("({})", vec!["?"; width].join(","));
        let sql = format!("INSERT INTO {target} VALUES {}", vec![row; values.len() / width].join(","));
        // A statement that the driver has seen is not prepared again.
        connection.exec_drop(sql, values).await
    };
    let (mut values, mut bytes, mut width) = (Vec::new(), 0, 1);
    for columns in batches {
        let columns = columns?;
        width = columns.len();
        let most = batch_rows.min(MOST_PARAMETERS / width).max(1) * width;
        for row in 0..columns[0].len() {
            let cells = columns.iter().map(|column| value(column, row));
            values.extend(cells.inspect(|cell| bytes += cell.bin_len() as usize));
            if values.len() == most || bytes >= STATEMENT_BYTES {
                insert(std::mem::take(&mut values), width).await?;
                bytes = 0;
            }
        }
    }
    if !values.is_empty() {
        insert(values, width).await?;
    }
    Ok(())
}

fn value(column: &ArrayRef, row: usize) -> Value {
    match column.data_type() {
        _ if column.is_null(row) => Value::NULL,
        Layout::Boolean => Value::Int(column.as_boolean().value(row).into()),
        Layout::Float64 => Value::Double(column.as_primitive::<Float64Type>().value(row)),
        Layout::BinaryView => Value::Bytes(column.as_binary_view().value(row).to_vec()),
        _ => Value::Bytes(column.as_string_view().value(row).into()),
    }
}
