//! Reads a row group a batch at a time, decoding each column only for the rows that have passed the sieves so far.

use arrow::array::{Array, UInt32Array};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use planforge_functions::layout::repeat;
use planforge_ir::{DataType, Error, Result, Value};
use planforge_storage::ParquetFile;

use super::column::{ColumnReader, Decoded};
use super::file::OpenFile;
use super::plain::Conversion;
use super::sieve::Sieve;
use super::{RowGroup, TableScan};
use crate::batch::{BATCH_ROWS, Batch, gather};
use crate::keys::KeyRange;
use crate::simd::members;

/// How many rows a join's filter sees in a row group before it is judged.
const TRIAL_ROWS: usize = 2 * BATCH_ROWS;

/// A cursor over a row group.
pub struct RowGroupReader<'a> {
    scan: &'a TableScan,
    file: &'a ParquetFile,
    rows: usize,
    left: usize,
    readers: Vec<ColumnReader>,
    /// What it costs to decode a row of each column, roughly in bytes.
    costs: Vec<f64>,
    sieves: Vec<ActiveSieve<'a>>,
}

/// A sieve, and what it has learnt of this row group.
struct ActiveSieve<'a> {
    sieve: &'a Sieve,
    verdicts: Option<Vec<u32>>,
    seen: usize,
    passed: usize,
}

impl<'a> RowGroupReader<'a> {
    pub fn open(scan: &'a TableScan, place: &'a RowGroup) -> Result<RowGroupReader<'a>> {
        let (file, table) = (place.file.as_ref(), &scan.scan.table);
        let footer = file.footer()?;
        let group = footer.row_group(place.index);
        let rows = group.num_rows() as usize;
        // Too low a count would lose rows unnoticed, and a scan of no column has nothing else to go by.
        let is_flat = |chunk: &&ColumnChunkMetaData| chunk.column_descr().max_rep_level() == 0;
        if group.columns().iter().filter(is_flat).any(|chunk| chunk.num_values() != group.num_rows()) {
            return Err(file.read_error("a row group and its columns differ in their numbers of rows"));
        }
        let sieves = (scan.sieves.iter().filter(|sieve| !sieve.is_optional() || sieve.keys().is_some()))
            .map(|sieve| ActiveSieve { sieve, verdicts: None, seen: 0, passed: 0 })
            .collect();
        let mut reader = RowGroupReader { scan, file, rows, left: rows, readers: vec![], costs: vec![], sieves };
        let open_file = OpenFile::open(file.path()).map_err(|cause| file.read_error(cause))?;
        for (position, read) in scan.columns.iter().enumerate() {
            let data_type = &read.column.data_type;
            let constant = |value| repeat(value, data_type, rows.min(BATCH_ROWS)).map(ColumnReader::Constant);
            let (column, cost) = match table.partition_position(read.field) {
                Some(key) => (constant(&table.partitions()[place.partition].values[key])?, 0.5),
                None => match file.column_index(&table.fields()[read.field])? {
                    None => (constant(&Value::Null)?, 0.5),
                    Some(leaf) => {
                        let chunk = group.column(leaf);
                        if key_range(chunk, data_type).is_some_and(|range| scan.joins_exclude(position, range)) {
                            reader.left = 0;
                        }
                        let open = || ColumnReader::open((file, &open_file), &footer, (place.index, leaf), data_type);
                        (file.decoding(open)?, 4.0 + chunk.uncompressed_size().max(0) as f64 / rows as f64)
                    }
                },
            };
            reader.readers.push(column);
            reader.costs.push(cost);
        }
        Ok(reader)
    }

    /// The next batch, which may be empty.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.left == 0 {
            return Ok(None);
        }
        if (self.rows - self.left) % (4 * BATCH_ROWS) < BATCH_ROWS {
            self.review_sieves();
        }
        let mut rows = self.left.min(BATCH_ROWS);
        for reader in &mut self.readers {
            rows = rows.min(self.file.decoding(|| reader.available())?);
        }
        self.left -= rows;
        let columns = self.readers.iter().map(|_| Progress::Unread).collect();
        let mut batch = Survivors { file: self.file, readers: &mut self.readers, rows, selection: None, columns };
        for step in 0..self.sieves.len() {
            let (active, later) = self.sieves[step..].split_at_mut(1);
            let passing = active[0].passing(&mut batch, self.rows)?;
            let is_needed = |column: usize| {
                self.scan.outputs.contains(&column) || later.iter().any(|later| later.sieve.columns.contains(&column))
            };
            batch.keep(passing, is_needed)?;
            if batch.len() == 0 {
                break;
            }
        }
        batch.finish(&self.scan.outputs).map(Some)
    }

    /// Drops the joins' filters that hardly select here, and puts the rest in order.
    fn review_sieves(&mut self) {
        self.sieves.retain(|active| {
            !active.sieve.is_optional() || active.seen < TRIAL_ROWS || 4 * active.passed < 3 * active.seen
        });
        let rank = |sieve: &Sieve| sieve.rank(sieve.columns.iter().map(|&column| self.costs[column]).sum());
        // Other threads change the ranks, so each is read once. The bits of positive floats sort as they do.
        self.sieves.sort_by_cached_key(|active| rank(active.sieve).abs().to_bits());
    }
}

/// The bounds of a chunk of signed integers that are read as they are stored.
fn key_range(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<KeyRange> {
    Conversion::find(chunk.column_descr(), data_type)?;
    let (min, max) = match chunk.statistics()? {
        Statistics::Int32(bounds) => ((*bounds.min_opt()?).into(), (*bounds.max_opt()?).into()),
        Statistics::Int64(bounds) => (*bounds.min_opt()?, *bounds.max_opt()?),
        _ => return None,
    };
    (min <= max).then_some(KeyRange { min, max })
}

impl ActiveSieve<'_> {
    /// The survivors that pass, by their index among the survivors.
    fn passing(&mut self, batch: &mut Survivors, group_rows: usize) -> Result<Vec<u32>> {
        let (sieve, rows) = (self.sieve, batch.len());
        let by_code = if sieve.suits_dictionaries() { Some(batch.decode(sieve.columns[0])?) } else { None };
        let passing = match by_code {
            Some(Decoded::Coded { dictionary, codes, .. }) if dictionary.len() <= group_rows / 3 => {
                let verdicts = match &mut self.verdicts {
                    Some(verdicts) => verdicts,
                    unknown => unknown.insert(sieve.verdicts(dictionary)?),
                };
                members(codes, 0, verdicts)
            }
            _ => sieve.passing(&batch.values(&sieve.columns)?.columns, rows)?,
        };
        self.seen += rows;
        self.passed += passing.len();
        sieve.record(rows, passing.len());
        Ok(passing)
    }
}

/// The rows of one batch that have passed the sieves so far.
struct Survivors<'a> {
    file: &'a ParquetFile,
    readers: &'a mut [ColumnReader],
    rows: usize,
    /// Their indices in the batch, unless they are all of it.
    selection: Option<UInt32Array>,
    columns: Vec<Progress>,
}

enum Progress {
    Unread,
    /// With a value for each survivor.
    Held(Decoded),
    Spent,
}

fn let_go() -> Error {
    Error::internal("A scan needs a column that it has let go.")
}

impl Survivors<'_> {
    fn len(&self) -> usize {
        self.selection.as_ref().map_or(self.rows, Array::len)
    }

    fn decode(&mut self, column: usize) -> Result<&mut Decoded> {
        if let Progress::Unread = self.columns[column] {
            let read = || self.readers[column].read(self.rows, self.selection.as_ref());
            self.columns[column] = Progress::Held(self.file.decoding(read)?);
        }
        match &mut self.columns[column] {
            Progress::Held(decoded) => Ok(decoded),
            _ => Err(let_go()),
        }
    }

    fn values(&mut self, columns: &[usize]) -> Result<Batch> {
        let values = |&column: &usize| {
            self.decode(column)?;
            let Progress::Held(decoded) = std::mem::replace(&mut self.columns[column], Progress::Spent) else {
                return Err(let_go());
            };
            let values = decoded.into_values()?;
            self.columns[column] = Progress::Held(Decoded::Values(values.clone()));
            Ok(values)
        };
        Ok(Batch { columns: columns.iter().map(values).collect::<Result<_>>()?, rows: self.len() })
    }

    /// Narrows the survivors to some of them, in the columns that are still needed.
    fn keep(&mut self, kept: Vec<u32>, is_needed: impl Fn(usize) -> bool) -> Result<()> {
        if kept.len() == self.len() {
            return Ok(());
        }
        let kept = UInt32Array::from(kept);
        for (column, progress) in self.columns.iter_mut().enumerate() {
            if let Progress::Held(decoded) = progress {
                let is_needed = !kept.is_empty() && is_needed(column);
                *progress = if is_needed { Progress::Held(decoded.take(&kept)?) } else { Progress::Spent };
            }
        }
        self.selection = Some(match &self.selection {
            Some(selection) => gather(selection.values(), kept.values()).into(),
            None => kept,
        });
        Ok(())
    }

    /// Gives some columns of the survivors, and moves every reader past the batch.
    fn finish(mut self, outputs: &[usize]) -> Result<Batch> {
        let batch = self.values(if self.len() == 0 { &[] } else { outputs })?;
        for (reader, progress) in self.readers.iter_mut().zip(&self.columns) {
            if let Progress::Unread = progress {
                reader.skip(self.rows);
            }
        }
        Ok(batch)
    }
}
