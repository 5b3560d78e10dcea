//! PostgreSQL's protocol.

use std::error::Error as _;
use std::pin::pin;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType as Layout;
use bytes::Bytes;
use futures::{SinkExt, TryStreamExt};
use planforge_ir::{DataType, Result};
use postgres_protocol::escape::escape_literal;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Kind, Type};
use tokio_postgres::{Client, Column, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Cells, Comparing, Fault, Outcome, Stored, decimal, tls};
use crate::address::{Address, Encryption};

pub const SETUP: &str =
    "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET bytea_output = 'hex'; SET extra_float_digits = 3";

/// What Spark takes a NUMERIC without a precision for.
const UNBOUNDED: DataType = DataType::Decimal(38, 18);

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Postgres(error)
    }
}

/// Whether a table is missing, and what happened.
pub fn explain(error: &Error) -> (bool, String) {
    let cause = match (error.as_db_error(), error.source()) {
        (Some(server), _) => {
            Vec::from_iter([Some(server.message()), server.detail(), server.where_()].into_iter().flatten()).join("; ")
        }
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    };
    (error.code() == Some(&SqlState::UNDEFINED_TABLE), cause)
}

pub async fn connect(address: &Address) -> Outcome<Client> {
    let mut config = Config::new();
    config.host(&address.host).port(address.port).application_name("planforge").ssl_mode(match address.encryption {
        Encryption::Off => SslMode::Disable,
        Encryption::Preferred => SslMode::Prefer,
        Encryption::Required | Encryption::Verified => SslMode::Require,
    });
    address.database.iter().for_each(|name| _ = config.dbname(name));
    address.parameter("user").into_iter().for_each(|user| _ = config.user(user));
    address.parameter("password").into_iter().for_each(|password| _ = config.password(password));
    address.parameter("options").into_iter().for_each(|options| _ = config.options(options));
    let (client, connection) = config.connect(MakeRustlsConnect::new(tls::configuration(address)?)).await?;
    tokio::spawn(connection);
    if let Some(schemas) = address.parameter("currentSchema") {
        client.batch_execute(&format!("SELECT set_config('search_path', {}, false)", escape_literal(schemas))).await?;
    }
    Ok(client)
}

pub async fn describe(client: &Client, sql: &str) -> Outcome<Vec<Stored>> {
    Ok(client.prepare(sql).await?.columns().iter().map(stored).collect())
}

fn stored(column: &Column) -> Stored {
    use Comparing::{Alike, Collated, Otherwise};
    let (name, suffix, kind) = (column.name().to_owned(), "", column.type_());
    let is_foreign = matches!(kind.kind(), Kind::Array(_) | Kind::Composite(_));
    let (data_type, comparing) = match *kind {
        Type::BOOL => (DataType::Boolean, Alike),
        Type::INT2 => (DataType::Int16, Alike),
        Type::INT4 => (DataType::Int32, Alike),
        Type::INT8 => (DataType::Int64, Alike),
        Type::OID => (DataType::Int64, Otherwise),
        Type::FLOAT4 => (DataType::Float32, Otherwise),
        Type::FLOAT8 => (DataType::Float64, Otherwise),
        // The modifier is 4 more than the precision in its upper half and the scale, which may be negative, in 11 bits.
        Type::NUMERIC => match u32::try_from(column.type_modifier() - 4) {
            Ok(bits) if bits & 0x400 == 0 => decimal(bits >> 16, bits & 0x3ff),
            Ok(bits) => decimal((bits >> 16) + 0x800 - (bits & 0x7ff), 0),
            Err(_) => (UNBOUNDED, Otherwise),
        },
        Type::DATE => (DataType::Date, Alike),
        Type::TIMESTAMP => (DataType::TimestampNtz, Alike),
        Type::TIMESTAMPTZ => (DataType::Timestamp, Alike),
        Type::BYTEA => (DataType::Binary, Otherwise),
        Type::TEXT | Type::VARCHAR => (DataType::String, Collated),
        _ if is_foreign || [Type::BIT, Type::MONEY, Type::TIME, Type::TIMETZ].contains(kind) => {
            let data_type = Err(if let Kind::Array(of) = kind.kind() { format!("{of}[]") } else { kind.to_string() });
            return Stored { name, data_type, suffix, comparing: Otherwise };
        }
        _ => (DataType::String, Otherwise),
    };
    Stored { name, data_type: Ok(data_type), suffix, comparing }
}

pub async fn for_each_row(client: &Client, sql: &str, take: &mut dyn FnMut(Cells) -> Result<()>) -> Outcome<()> {
    let mut messages = pin!(client.simple_query_raw(sql).await?);
    while let Some(message) = messages.try_next().await? {
        if let SimpleQueryMessage::Row(row) = message {
            take(&mut (0..row.len()).map(|place| row.get(place).map(str::as_bytes)))?;
        }
    }
    Ok(())
}

/// By COPY, in its text format.
pub async fn load(
    client: &Client,
    target: &str,
    batch_rows: usize,
    batches: &mut dyn Iterator<Item = Result<Vec<ArrayRef>>>,
) -> Outcome<()> {
    let mut sink = pin!(client.copy_in::<_, Bytes>(&format!("COPY {target} FROM STDIN")).await?);
    for columns in batches {
        let (columns, mut lines) = (columns?, Vec::new());
        for row in 0..columns[0].len() {
            for (place, column) in columns.iter().enumerate() {
                write_value(column, row, &mut lines);
                lines.push(if place + 1 == columns.len() { b'\n' } else { b'\t' });
            }
            if (row + 1) % batch_rows == 0 || row + 1 == columns[0].len() {
                sink.send(std::mem::take(&mut lines).into()).await?;
            }
        }
    }
    Ok(sink.finish().await.map(drop)?)
}

fn write_value(column: &ArrayRef, row: usize, line: &mut Vec<u8>) {
    match column.data_type() {
        _ if column.is_null(row) => line.extend(br"\N"),
        Layout::Boolean => line.push(if column.as_boolean().value(row) { b't' } else { b'f' }),
        Layout::BinaryView => {
            line.extend(br"\\x".iter().chain(hex::encode(column.as_binary_view().value(row)).as_bytes()))
        }
        _ => column.as_string_view().value(row).bytes().for_each(|byte| match byte {
            b'\\' => line.extend(br"\\"),
            b'\n' => line.extend(br"\n"),
            b'\r' => line.extend(br"\r"),
            b'\t' => line.extend(br"\t"),
            other => line.push(other),
        }),
    }
}
