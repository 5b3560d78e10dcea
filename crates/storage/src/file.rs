//! One Parquet file. Its footer is read when first needed, once, and every failure names the file.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use planforge_ir::{DataType, Error, Field, Result, Scan};

use crate::chunk::{self, Chunk};
use crate::listing::DataFile;
use crate::schema::{self, StoredColumn};
use crate::{Location, pruning, row_group};

/// So much of a remote file's end is asked for at first, which is enough for most footers.
const REMOTE_TAIL_BYTES: u64 = 64 << 10;
/// A file ends with its footer's length and four magic bytes.
const TRAILER_BYTES: u64 = 8;

/// Adds up the time that a table and its files spend on metadata.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stopwatch(Arc<AtomicU64>);

impl Stopwatch {
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        result
    }

    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }
}

#[derive(Debug)]
struct Footer {
    metadata: Arc<ParquetMetaData>,
    columns: Vec<StoredColumn>,
    /// The places of the columns, in the order of their names in lower case.
    by_name: Vec<usize>,
    for_arrow: OnceLock<ArrowReaderMetadata>,
}

/// A file of a table.
#[derive(Debug)]
pub struct ParquetFile {
    pub(crate) location: Location,
    path: PathBuf,
    size: u64,
    takes_nanoseconds: bool,
    footer: OnceLock<Result<Footer>>,
    pub(crate) stopwatch: Stopwatch,
}

impl ParquetFile {
    pub(crate) fn new(file: &DataFile, takes_nanoseconds: bool, stopwatch: Stopwatch) -> ParquetFile {
        let DataFile { location, size } = file.clone();
        let path = location.local().map_or_else(|| location.to_string().into(), Path::to_owned);
        ParquetFile { location, path, size, takes_nanoseconds, footer: OnceLock::new(), stopwatch }
    }

    /// Where it is. For a file in an object store, this is its URL.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size in bytes when it was listed.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Read once, then cached. A missing or damaged file is named. Every column chunk lies inside the file.
    pub fn footer(&self) -> Result<Arc<ParquetMetaData>> {
        Ok(self.loaded()?.metadata.clone())
    }

    /// The same for the parquet crate's Arrow reader, which is told to go by the Parquet types.
    pub fn arrow_footer(&self) -> Result<ArrowReaderMetadata> {
        let Footer { metadata, for_arrow, .. } = self.loaded()?;
        if let Some(known) = for_arrow.get() {
            return Ok(known.clone());
        }
        let made = self.decoding(|| row_group::with_hints(metadata))?;
        Ok(for_arrow.get_or_init(|| made).clone())
    }

    /// The leaf column that holds a (non-partition) field in this file: `None` if the file lacks it, so that it reads
    /// as NULL; an error that names file and column if its type does not fit. A narrower integer, float or decimal
    /// of the same scale fits, and so does either kind of timestamp.
    pub fn column_index(&self, field: &Field) -> Result<Option<usize>> {
        match self.column(field)? {
            Some(column) if !column.is_plainly(&field.data_type) => Err(self.mismatch(column, field)),
            column => Ok(column.map(|column| column.leaf)),
        }
    }

    /// The same for the reader of splits, which also takes nested columns and converts types as Spark's does.
    pub(crate) fn column(&self, field: &Field) -> Result<Option<&StoredColumn>> {
        let Footer { columns, by_name, .. } = self.loaded()?;
        let first = by_name.partition_point(|place| compare_names(&columns[*place].name, &field.name).is_lt());
        let from_first = by_name[first..].iter().map(|place| &columns[*place]);
        let mut named = from_first.take_while(|column| same_name(&column.name, &field.name));
        let Some(column) = named.next() else { return Ok(None) };
        if named.next().is_some() {
            return Err(self.read_error(format_args!("it has more than one column named `{}`", field.name)));
        }
        match self.type_of(column)? {
            DataType::Null => Ok(None),
            _ if column.has_nanoseconds && !self.takes_nanoseconds => Err(self.mismatch(column, field)),
            stored if schema::converts(&stored, &field.data_type) => Ok(Some(column)),
            _ => Err(self.mismatch(column, field)),
        }
    }

    /// Whether only the reader of splits can read the field from this file.
    pub(crate) fn converts(&self, field: &Field) -> bool {
        self.column(field).is_ok_and(|column| column.is_some_and(|column| !column.is_plainly(&field.data_type)))
    }

    pub(crate) fn has_nanoseconds(&self) -> Result<bool> {
        Ok(self.loaded()?.columns.iter().any(|column| column.has_nanoseconds))
    }

    pub(crate) fn has_footer(&self) -> bool {
        self.footer.get().is_some()
    }

    fn mismatch(&self, column: &StoredColumn, Field { name, data_type, .. }: &Field) -> Error {
        let stored = column.data_type.as_ref().map_or_else(String::clone, DataType::to_string);
        let (path, unit) = (self.path.display(), if column.has_nanoseconds { " in nanoseconds" } else { "" });
        let message = format!("The column `{name}` is {data_type} in the table, but {stored}{unit} in {path}.");
        Error::new("FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH", message)
    }

    /// The row groups for which the footer does not prove that no row passes `scan.conditions`.
    pub fn row_groups_for(&self, scan: &Scan) -> Result<Vec<usize>> {
        pruning::row_groups(self, scan)
    }

    /// FAILED_READ_FILE, naming this file.
    pub fn read_error(&self, cause: impl Display) -> Error {
        Error::new("FAILED_READ_FILE.NO_HINT", format!("Cannot read {}: {cause}", self.path.display()))
    }

    pub(crate) fn rows(&self) -> Result<u64> {
        Ok(self.loaded()?.metadata.row_groups().iter().map(|group| group.num_rows() as u64).sum())
    }

    /// Its columns, all taken to be nullable.
    pub(crate) fn fields(&self) -> Result<Vec<Field>> {
        let field = |column: &StoredColumn| {
            if column.has_nanoseconds && !self.takes_nanoseconds {
                let (name, path) = (&column.name, self.path.display());
                let message = format!("The column `{name}` of {path} holds timestamps in nanoseconds.");
                let help = "to read them to the microsecond, declare the columns, or open the file with --table";
                return Err(Error::new("PARQUET_TYPE_ILLEGAL", message).with_help(help));
            }
            Ok(Field { name: column.name.clone(), data_type: self.type_of(column)?, nullable: true })
        };
        self.loaded()?.columns.iter().map(field).collect()
    }

    /// What the footer proves of a field in each row group.
    pub(crate) fn chunks(&self, field: &Field) -> Result<Vec<Chunk>> {
        if self.converts(field) {
            return Ok(chunk::unknown(&self.loaded()?.metadata));
        }
        Ok(chunk::chunks(&self.loaded()?.metadata, self.column_index(field)?, &field.data_type))
    }

    fn type_of(&self, column: &StoredColumn) -> Result<DataType> {
        column.data_type.clone().map_err(|kind| {
            Error::not_implemented(format_args!("The {kind} column `{}` of {}", column.name, self.path.display()))
        })
    }

    fn loaded(&self) -> Result<&Footer> {
        self.footer.get_or_init(|| self.stopwatch.time(|| self.read_footer())).as_ref().map_err(Error::clone)
    }

    fn read_footer(&self) -> Result<Footer> {
        let path = self.path.display();
        let damaged = |cause: &dyn Display| {
            let message = format!("{path} is damaged, or is not a Parquet file: {cause}");
            Error::new("FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER", message)
        };
        // Opening a named pipe would wait for a writer.
        if self.size == 0 {
            let exists = self.location.kind()?.is_some();
            return Err(if exists { damaged(&"it is empty") } else { crate::location::missing(path) });
        }
        let mut wanted = if self.location.local().is_some() { TRAILER_BYTES } else { REMOTE_TAIL_BYTES };
        let mut reader = ParquetMetaDataReader::new();
        let metadata = loop {
            let tail = self.location.get(self.size.saturating_sub(wanted)..self.size)?;
            match reader.try_parse_sized(&tail, self.size) {
                Err(ParquetError::NeedMoreData(more)) if more as u64 > wanted => wanted = more as u64,
                outcome => break outcome.and_then(|()| reader.finish()).map_err(|cause| damaged(&cause))?,
            }
        };
        if !metadata.row_groups().iter().all(|group| self.holds(group)) {
            return Err(damaged(&"its footer describes data outside the file"));
        }
        let columns = schema::stored_columns(&metadata);
        let mut by_name = Vec::from_iter(0..columns.len());
        by_name.sort_unstable_by(|a, b| compare_names(&columns[*a].name, &columns[*b].name));
        Ok(Footer { columns, by_name, metadata: Arc::new(metadata), for_arrow: OnceLock::new() })
    }

    fn holds(&self, group: &RowGroupMetaData) -> bool {
        let inside = |chunk: &ColumnChunkMetaData| {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            start >= 0 && chunk.compressed_size() >= 0 && start as u64 + chunk.compressed_size() as u64 <= self.size
        };
        group.num_rows() >= 0 && group.columns().iter().all(inside)
    }
}

/// Spark matches columns' names in any case.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { compare_names(a, b).is_eq() }
}

fn compare_names(a: &str, b: &str) -> std::cmp::Ordering {
    a.chars().flat_map(char::to_lowercase).cmp(b.chars().flat_map(char::to_lowercase))
}
