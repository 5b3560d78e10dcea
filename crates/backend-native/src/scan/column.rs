//! Reads one column of one row group: by our own decoder where that knows the encoding, and otherwise by the
//! parquet crate's Arrow reader. Either way the values come in the working layout.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType as ArrowType;
use arrow::error::ArrowError;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use planforge_functions::layout::to_working;
use planforge_ir::DataType;
use planforge_storage::ParquetFile;

use super::damaged;
use super::file::OpenFile;
use super::pages::PageDecoder;
use super::plain::Conversion;
use crate::batch::{BATCH_ROWS, gather};
use crate::simd::accelerated;

/// Some rows of a column.
pub enum Decoded {
    Values(ArrayRef),
    /// Indices into the chunk's one dictionary. Its length stands for NULL.
    Coded {
        dictionary: ArrayRef,
        codes: Vec<u32>,
        may_be_null: bool,
    },
}

impl Decoded {
    pub fn into_values(self) -> Result<ArrayRef, ArrowError> {
        let (dictionary, mut codes) = match self {
            Decoded::Values(values) => return Ok(values),
            Decoded::Coded { dictionary, codes, may_be_null: false } => {
                return take(&dictionary, &UInt32Array::from(codes), None);
            }
            Decoded::Coded { dictionary, codes, .. } => (dictionary, codes),
        };
        let null = dictionary.len() as u32;
        let present = accelerated(
            #[inline(always)]
            || {
                let mut bytes = vec![0u8; codes.len().div_ceil(8)];
                let (groups, rest) = codes.as_chunks::<8>();
                let byte = |group: &[u32]| {
                    group.iter().enumerate().fold(0, |byte, (bit, &code)| byte | u8::from(code != null) << bit)
                };
                bytes.iter_mut().zip(groups).for_each(|(own, group)| *own = byte(group));
                bytes.get_mut(groups.len()).into_iter().for_each(|last| *last = byte(rest));
                // A code beyond the dictionary would cost a mispredicted branch.
                codes.iter_mut().for_each(|code| *code = (*code).min(null.saturating_sub(1)));
                BooleanBuffer::new(bytes.into(), 0, codes.len())
            },
        );
        let nulls = Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0);
        take(&dictionary, &UInt32Array::new(codes.into(), nulls), None)
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Decoded, ArrowError> {
        Ok(match self {
            Decoded::Values(values) => Decoded::Values(take(values, rows, None)?),
            Decoded::Coded { dictionary, codes, may_be_null } => Decoded::Coded {
                dictionary: dictionary.clone(),
                codes: gather(codes, rows.values()),
                may_be_null: *may_be_null,
            },
        })
    }
}

/// A cursor over a column. Each read or skip covers at most the rows that `available` last gave.
pub enum ColumnReader {
    /// A batch's worth of one value: a partition's, or NULL for a column that the file lacks.
    Constant(ArrayRef),
    Own(Box<PageDecoder>),
    Arrow {
        batches: ParquetRecordBatchReader,
        ahead: ArrayRef,
        data_type: DataType,
    },
}

impl ColumnReader {
    pub fn open(
        (stored, file): (&ParquetFile, &OpenFile),
        footer: &Arc<ParquetMetaData>,
        (row_group, leaf): (usize, usize),
        data_type: &DataType,
    ) -> Result<ColumnReader> {
        let group = footer.row_group(row_group);
        let chunk = group.column(leaf);
        match Conversion::find(chunk.column_descr(), data_type).filter(|_| PageDecoder::supports(chunk)) {
            Some(conversion) => {
                let decoder = PageDecoder::new(file, chunk, conversion, data_type.to_arrow())?;
                Ok(ColumnReader::Own(Box::new(decoder)))
            }
            None => {
                let for_arrow = stored.arrow_footer().map_err(|error| ParquetError::External(error.into()))?;
                let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), for_arrow)
                    .with_row_groups(vec![row_group])
                    .with_projection(ProjectionMask::leaves(footer.file_metadata().schema_descr(), [leaf]))
                    .with_batch_size(BATCH_ROWS)
                    .build()?;
                Ok(ColumnReader::Arrow {
                    batches,
                    ahead: new_empty_array(&ArrowType::Null),
                    data_type: data_type.clone(),
                })
            }
        }
    }

    /// At least one row.
    pub fn available(&mut self) -> Result<usize> {
        match self {
            ColumnReader::Constant(values) => Ok(values.len()),
            ColumnReader::Own(decoder) => decoder.available(),
            ColumnReader::Arrow { batches, ahead, data_type } => {
                while ahead.is_empty() {
                    let batch = batches.next().ok_or_else(|| damaged("a column has too few rows"))??;
                    *ahead = to_working(batch.column(0), data_type).map_err(|e| ParquetError::External(e.into()))?;
                }
                Ok(ahead.len())
            }
        }
    }

    pub fn skip(&mut self, rows: usize) {
        match self {
            ColumnReader::Constant(_) => {}
            ColumnReader::Own(decoder) => decoder.skip(rows),
            ColumnReader::Arrow { ahead, .. } => *ahead = ahead.slice(rows, ahead.len() - rows),
        }
    }

    /// The next rows, or only those at some ascending indices among them.
    pub fn read(&mut self, rows: usize, selection: Option<&UInt32Array>) -> Result<Decoded> {
        let values = match (&mut *self, selection) {
            (ColumnReader::Own(decoder), _) => return decoder.read(rows, selection.map(|rows| &rows.values()[..])),
            (ColumnReader::Constant(values), _) => values.slice(0, selection.map_or(rows, Array::len)),
            (ColumnReader::Arrow { ahead, .. }, None) => ahead.slice(0, rows),
            (ColumnReader::Arrow { ahead, .. }, Some(selection)) => take(ahead, selection, None)?,
        };
        self.skip(rows);
        Ok(Decoded::Values(values))
    }
}
