//! Reads a row group with the parquet crate, for the scans that backends cannot do themselves. Only the chunks of the
//! columns that are read are fetched, and neighbours with one request.

use std::collections::HashSet;
use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray, new_null_array};
use arrow::datatypes::{DataType as Arrow, FieldRef, Schema, TimeUnit, TimestampNanosecondType};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;
use planforge_functions::layout;
use planforge_ir::{DataType, Field, Result, Split, Table};

use crate::directory::Projection;
use crate::file::same_name;
use crate::{ParquetFile, ParquetTable};

const BATCH_ROWS: usize = 8192;
/// Fetching this much that is not needed costs less than another request.
const GAP_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub(crate) struct RowGroupSplit {
    pub table: Arc<ParquetTable>,
    pub partition: usize,
    pub file: Arc<ParquetFile>,
    pub group: usize,
    pub projection: Arc<Projection>,
}

impl Split for RowGroupSplit {
    fn read(&self) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let root = |field| Ok(self.file.column(field)?.map(|column| column.root));
        let wanted: Vec<Option<usize>> = self.projection.stored.iter().map(root).collect::<Result<_>>()?;
        let mut roots = Vec::from_iter(wanted.iter().flatten().copied());
        roots.sort_unstable();
        roots.dedup();
        let (mut reader, split) = (Some(open(&self.file, self.group, &roots, BATCH_ROWS)?), self.clone());
        let places = Vec::from_iter(wanted.iter().map(|root| roots.binary_search(root.as_ref()?).ok()));
        Ok(Box::new(std::iter::from_fn(move || {
            let open = reader.as_mut()?;
            let read = split.file.decoding(|| Ok(open.next().transpose()?)).transpose()?;
            if read.is_err() {
                reader = None;
            }
            Some(read.and_then(|read| split.batch(&read, &places)))
        })))
    }
}

/// The first rows of a flat column of a row group, in the working layout.
pub(crate) fn read_column(file: &ParquetFile, group: usize, field: &Field, rows: usize) -> Result<Option<ArrayRef>> {
    let Some(column) = file.column(field)? else { return Ok(None) };
    let mut reader = open(file, group, &[column.root], rows)?;
    let batch = file.decoding(|| Ok(reader.next().transpose()?))?;
    batch.map(|batch| layout::to_working(batch.column(0), &field.data_type)).transpose()
}

fn open(file: &ParquetFile, group: usize, roots: &[usize], batch_rows: usize) -> Result<ParquetRecordBatchReader> {
    let footer = file.footer()?;
    let fetched = fetch(file, footer.row_group(group), roots)?;
    let columns = ProjectionMask::roots(footer.file_metadata().schema_descr(), roots.iter().copied());
    let batch_rows = batch_rows.min(footer.row_group(group).num_rows().max(1) as usize);
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, file.arrow_footer()?);
    file.decoding(|| builder.with_projection(columns).with_row_groups(vec![group]).with_batch_size(batch_rows).build())
}

pub(crate) fn with_hints(footer: &Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata, ParquetError> {
    let schema = footer.file_metadata().schema_descr();
    let (plain, mut leaves) = (parquet_to_arrow_schema(schema, None)?, schema.columns().iter());
    let hints = Schema::new(Vec::from_iter(plain.fields().iter().map(|field| hinted(field, &mut leaves))));
    ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new().with_schema(Arc::new(hints)))
}

fn fetch(file: &ParquetFile, group: &RowGroupMetaData, roots: &[usize]) -> Result<Fetched> {
    let (schema, roots) = (group.schema_descr(), HashSet::<usize>::from_iter(roots.iter().copied()));
    let leaves = (0..schema.num_columns()).filter(|leaf| roots.contains(&schema.get_column_root_idx(*leaf)));
    let mut chunks = Vec::from_iter(leaves.map(|leaf| group.column(leaf).byte_range()));
    chunks.sort_unstable();
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for (start, length) in chunks {
        match ranges.last_mut() {
            Some(last) if start <= last.end + GAP_BYTES => last.end = last.end.max(start + length),
            _ => ranges.push(start..start + length),
        }
    }
    let piece = |range: Range<u64>| Ok((range.start, file.location.get(range)?));
    Ok(Fetched { size: file.size(), pieces: ranges.into_iter().map(piece).collect::<Result<_>>()? })
}

impl RowGroupSplit {
    fn batch(&self, read: &RecordBatch, places: &[Option<usize>]) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for (field, place) in self.projection.stored.iter().zip(places) {
            let mut is_cut = false;
            columns.push(match place {
                Some(place) => conform(read.column(*place), &field.data_type, &mut is_cut).map_err(|cause| {
                    self.file.read_error(format_args!("in the column `{}`: {}", field.name, cause.message()))
                })?,
                None => new_null_array(&field.data_type.to_arrow(), read.num_rows()),
            });
            if is_cut {
                let (column, table) = (&field.name, self.table.name());
                self.table.notice(format!("Nanoseconds in the column `{column}` of {table} were cut to microseconds."));
            }
        }
        self.projection.batch(columns, read.num_rows(), &self.table.partitions()[self.partition])
    }
}

/// Asks for strings as views, and for INT96 in microseconds: in nanoseconds it would wrap after the year 2262.
fn hinted(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::List(element) => Arrow::List(hinted(element, leaves)),
        Arrow::Map(entries, is_sorted) => Arrow::Map(hinted(entries, leaves), *is_sorted),
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(|field| hinted(field, leaves)).collect()),
        plain => match (leaves.next().map(|leaf| leaf.physical_type()), plain) {
            (Some(Type::INT96), _) => Arrow::Timestamp(TimeUnit::Microsecond, None),
            (_, Arrow::Utf8) => Arrow::Utf8View,
            _ => plain.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// An array as read, in the working layout of a type that it converts to. A struct's missing fields are NULL.
fn conform(array: &ArrayRef, wanted: &DataType, is_cut: &mut bool) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (wanted, wanted.to_arrow(), array.data_type()) {
        (DataType::Array(element), Arrow::List(field), Arrow::List(_)) => {
            let lists = array.as_list::<i32>();
            let values = conform(lists.values(), element, is_cut)?;
            Arc::new(ListArray::try_new(field, lists.offsets().clone(), values, nulls)?)
        }
        (DataType::Map(key, value), Arrow::Map(field, _), Arrow::Map(..)) => {
            let (maps, Arrow::Struct(pair)) = (array.as_map(), field.data_type()) else {
                return layout::to_working(array, wanted);
            };
            let columns = vec![conform(maps.keys(), key, is_cut)?, conform(maps.values(), value, is_cut)?];
            let entries = StructArray::try_new(pair.clone(), columns, None)?;
            Arc::new(MapArray::try_new(field, maps.offsets().clone(), entries, nulls, false)?)
        }
        (DataType::Struct(fields), Arrow::Struct(layout), Arrow::Struct(stored)) => {
            let mut columns = Vec::new();
            for field in fields.iter() {
                columns.push(match stored.iter().position(|own| same_name(own.name(), &field.name)) {
                    Some(place) => conform(array.as_struct().column(place), &field.data_type, is_cut)?,
                    None => new_null_array(&field.data_type.to_arrow(), array.len()),
                });
            }
            Arc::new(StructArray::try_new_with_length(layout, columns, nulls, array.len())?)
        }
        _ => {
            let ticks = array.as_primitive_opt::<TimestampNanosecondType>();
            *is_cut |= ticks.is_some_and(|ticks| ticks.iter().flatten().any(|tick| tick % 1000 != 0));
            layout::to_working(array, wanted)?
        }
    })
}

/// The parts of a file that are in memory, each with its offset.
struct Fetched {
    size: u64,
    pieces: Vec<(u64, Bytes)>,
}

impl Fetched {
    fn tail(&self, start: u64, least: usize) -> Result<Bytes, ParquetError> {
        let holds = |(offset, bytes): &&(u64, Bytes)| {
            *offset <= start && (start - offset).saturating_add(least as u64) <= bytes.len() as u64
        };
        let piece = self.pieces.iter().find(holds).map(|(offset, bytes)| bytes.slice((start - offset) as usize..));
        piece.ok_or_else(|| ParquetError::EOF("a page lies outside its column".to_owned()))
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Fetched {
    type T = Cursor<Bytes>;

    fn get_read(&self, start: u64) -> Result<Cursor<Bytes>, ParquetError> {
        self.tail(start, 0).map(Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.tail(start, length)?.slice(..length))
    }
}
