//! The formats of a result. Those for people and for text tools spell each value as Spark casts it to a string.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::writer::StreamWriter;
use arrow::util::pretty::pretty_format_batches_with_schema;
use planforge::Rows;

use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Each query's result, in aligned columns
    Table,
    /// The last statement's result, with a header
    Csv,
    /// The last statement's result, as one object a line
    Json,
    /// The last statement's result, as an Arrow IPC stream
    Arrow,
}

impl Format {
    pub fn write(self, rows: Rows, sink: &mut dyn Write) -> Result<(), Failure> {
        match self {
            Format::Arrow => write_arrow(rows, sink),
            _ if rows.schema().fields().is_empty() => Ok(()),
            Format::Table => write_table(rows.spelled()?, sink),
            Format::Csv => write_csv(rows.spelled()?, sink),
            Format::Json => write_json(rows, sink),
        }
    }
}

/// The batches, once the first rows are there. A query that fails among those must not leave what looks like a short
/// result, however its backend cuts them into batches.
fn started(rows: Rows) -> planforge::Result<impl Iterator<Item = planforge::Result<RecordBatch>>> {
    const ROWS_HELD: usize = 10_000;
    let (mut rest, mut held, mut count) = (rows.fuse(), Vec::new(), 0);
    while count < ROWS_HELD
        && let Some(batch) = rest.next().transpose()?
    {
        count += batch.num_rows();
        held.extend((batch.num_rows() > 0).then_some(batch));
    }
    Ok(held.into_iter().map(Ok).chain(rest))
}

fn write_arrow(rows: Rows, sink: &mut dyn Write) -> Result<(), Failure> {
    let (schema, batches) = (rows.schema(), started(rows)?);
    let mut writer = StreamWriter::try_new(sink, &schema)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

/// A value of a spelled column. Bytes are shown as Spark shows them: `[4F 4B]`.
pub fn cell(column: &ArrayRef, row: usize) -> Option<Cow<'_, str>> {
    column.is_valid(row).then(|| match column.as_binary_opt::<i32>() {
        None => column.as_string::<i32>().value(row).into(),
        Some(binary) => {
            let bytes: Vec<_> = binary.value(row).iter().map(|byte| format!("{byte:02X}")).collect();
            format!("[{}]", bytes.join(" ")).into()
        }
    })
}

/// Keeps a row on one line, and keeps the data from steering the terminal.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// The lines of the first column's texts, without a frame.
pub fn write_lines(rows: Rows, sink: &mut dyn Write) -> Result<(), Failure> {
    for batch in rows {
        for line in batch?.column(0).as_string::<i32>().iter().flatten().flat_map(str::lines) {
            writeln!(sink, "{}", visible(line))?;
        }
    }
    Ok(())
}

fn write_table(rows: Rows, sink: &mut dyn Write) -> Result<(), Failure> {
    let field = |field: &Arc<Field>| Field::new(visible(field.name()), DataType::Utf8, false);
    let schema = Arc::new(Schema::new(rows.schema().fields().iter().map(field).collect::<Vec<_>>()));
    let shown = |column: &ArrayRef| -> ArrayRef {
        let cells = (0..column.len()).map(|row| visible(cell(column, row).as_deref().unwrap_or("NULL")));
        Arc::new(StringArray::from_iter_values(cells))
    };
    let mut batches = Vec::new();
    for batch in rows {
        batches.push(RecordBatch::try_new(schema.clone(), batch?.columns().iter().map(shown).collect())?);
    }
    Ok(writeln!(sink, "{}", pretty_format_batches_with_schema(schema, &batches)?)?)
}

fn write_csv(rows: Rows, sink: &mut dyn Write) -> Result<(), Failure> {
    let (schema, batches) = (rows.schema(), started(rows)?);
    write_record(schema.fields().iter().map(|field| Some(field.name().into())), sink)?;
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            write_record(batch.columns().iter().map(|column| cell(column, row)), sink)?;
        }
    }
    Ok(())
}

/// Arrow's own CSV writer cannot tell NULL from the empty string, which Spark writes as `""`.
fn write_record<'a>(cells: impl Iterator<Item = Option<Cow<'a, str>>>, sink: &mut dyn Write) -> io::Result<()> {
    for (place, cell) in cells.enumerate() {
        if place > 0 {
            sink.write_all(b",")?;
        }
        match cell {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                write!(sink, "\"{}\"", text.replace('"', "\"\""))?;
            }
            Some(text) => sink.write_all(text.as_bytes())?,
            None => {}
        }
    }
    sink.write_all(b"\n")
}

/// Numbers are written digit for digit, so a decimal stays exact. Those that JSON lacks are strings, as in Spark.
fn write_json(rows: Rows, sink: &mut dyn Write) -> Result<(), Failure> {
    let key = |field: &Arc<Field>| {
        let is_bare =
            field.data_type().is_numeric() || field.data_type().is_nested() || *field.data_type() == DataType::Boolean;
        (serde_json::Value::from(field.name().as_str()).to_string(), is_bare)
    };
    let keys: Vec<_> = rows.schema().fields().iter().map(key).collect();
    for batch in started(rows.spelled_with_json()?)? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            for (place, ((key, is_bare), column)) in keys.iter().zip(batch.columns()).enumerate() {
                write!(sink, "{}{key}:", if place == 0 { '{' } else { ',' })?;
                match cell(column, row).as_deref() {
                    Some(text) if *is_bare && !matches!(text, "NaN" | "Infinity" | "-Infinity") => {
                        sink.write_all(text.as_bytes())?;
                    }
                    text => serde_json::to_writer(&mut *sink, &text).map_err(io::Error::from)?,
                }
            }
            sink.write_all(b"}\n")?;
        }
    }
    Ok(())
}
