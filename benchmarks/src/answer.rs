//! A query's result as plain rows, free of the types that one engine or another chose for its columns.

use std::fmt;
use std::io::Read;

use anyhow::Result;
use arrow::array::Array;
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamReader;
use arrow::util::display::{ArrayFormatter, FormatOptions};

/// One value of a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// SQL's NULL.
    Null,
    /// A key, a count or another value of a type without a fraction.
    Integer(i128),
    /// A decimal or a float.
    Number(f64),
    /// A string, or the usual spelling of a date or any other value.
    Text(String),
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("NULL"),
            Self::Integer(value) => value.fmt(formatter),
            Self::Number(value) => value.fmt(formatter),
            Self::Text(value) => write!(formatter, "{value:?}"),
        }
    }
}

/// A whole result, in the order that it was delivered.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// The number of columns, which a result without rows has too.
    pub columns: usize,
    /// The rows, each with a cell for every column.
    pub rows: Vec<Vec<Cell>>,
}

impl Answer {
    /// Reads an Arrow IPC stream.
    pub fn from_arrow(stream: impl Read) -> Result<Self> {
        let batches = StreamReader::try_new_buffered(stream, None)?;
        let mut answer = Self { columns: batches.schema().fields().len(), rows: Vec::new() };
        for batch in batches {
            let batch = batch?;
            let mut rows = vec![Vec::new(); batch.num_rows()];
            for column in batch.columns() {
                append_column(column, &mut rows)?;
            }
            answer.rows.append(&mut rows);
        }
        Ok(answer)
    }
}

fn append_column(column: &dyn Array, rows: &mut [Vec<Cell>]) -> Result<()> {
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::default())?;
    let nulls = column.logical_nulls();
    for (index, row) in rows.iter_mut().enumerate() {
        let text = formatter.value(index).try_to_string()?;
        row.push(match column.data_type() {
            _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(index)) => Cell::Null,
            DataType::Decimal32(_, 0) | DataType::Decimal64(_, 0) | DataType::Decimal128(_, 0) => {
                Cell::Integer(text.parse()?)
            }
            integer if integer.is_integer() => Cell::Integer(text.parse()?),
            number if number.is_numeric() => Cell::Number(text.parse()?),
            _ => Cell::Text(text),
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Date32Array, Decimal128Array, Int32Array, RecordBatch, StringViewArray};
    use arrow::ipc::writer::StreamWriter;

    use super::*;

    #[test]
    fn arrow_columns_become_cells() {
        let decimal = |scale| Decimal128Array::from(vec![-1250]).with_precision_and_scale(15, scale).unwrap();
        let columns: [ArrayRef; 6] = [
            Arc::new(Int32Array::from(vec![7])),
            Arc::new(Int32Array::from(vec![None])),
            Arc::new(decimal(0)),
            Arc::new(decimal(2)),
            Arc::new(Date32Array::from(vec![31])),
            Arc::new(StringViewArray::from(vec!["13"])),
        ];
        let batch = RecordBatch::try_from_iter(columns.map(|column| ("c", column))).unwrap();
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        writer.write(&batch).unwrap();
        writer.write(&batch).unwrap();
        let row = vec![
            Cell::Integer(7),
            Cell::Null,
            Cell::Integer(-1250),
            Cell::Number(-12.5),
            Cell::Text("1970-02-01".into()),
            Cell::Text("13".into()),
        ];
        let answer = Answer::from_arrow(&writer.into_inner().unwrap()[..]).unwrap();
        assert_eq!(answer, Answer { columns: 6, rows: vec![row.clone(), row] });
    }
}
