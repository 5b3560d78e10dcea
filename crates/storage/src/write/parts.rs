//! Sorts rows into their partitions' files. All threads encode, and each file has its rows in the order they came.
//! A file is open only while bytes are added to it, so a write can have any number of partitions.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::row::{RowConverter, SortField};
use planforge_ir::{Field, Result};
use planforge_memory::Batch;
use planforge_memory::Pool;

use super::replaced::folders_of;
use super::{step, write_error};
use crate::{Context, parallel};

/// Rows wait in memory, so that each of many partitions gets pieces of a useful length. They may take an eighth of the
/// memory limit, within these bounds.
const WAITING_BYTES: (usize, usize) = (8 << 20, 256 << 20);
/// The rows of one piece, such as a row group. Small enough that one file gives work to many threads.
const PIECE_ROWS: usize = 128 << 10;
/// Keeps a piece of long strings within Arrow's 32-bit offsets.
const PIECE_BYTES: usize = 64 << 20;
/// Syncs mostly wait for the disk.
pub(super) const SYNC_THREADS: usize = 16;

/// A format, whose files are made of pieces that are encoded apart.
pub(super) trait Encoding: Sync {
    type Piece: Send;
    /// What is remembered of a file until its end.
    type Open;

    fn ending(&self) -> &str;
    fn encode(&self, columns: &[ArrayRef], rows: usize) -> Result<Self::Piece>;
    /// Each of these three adds the file's next bytes to `bytes`.
    fn start(&self, bytes: &mut Vec<u8>) -> Result<Self::Open>;
    fn append(&self, file: &mut Self::Open, piece: Self::Piece, bytes: &mut Vec<u8>) -> Result<()>;
    fn finish(&self, file: Self::Open, bytes: &mut Vec<u8>) -> Result<()>;
}

/// Where and how the files of one write are made.
pub(super) struct Parts<'a> {
    pub root: &'a Path,
    pub stored: &'a [Field],
    pub keys: &'a [Field],
    pub context: &'a Context,
    pub threads: NonZeroUsize,
    pub memory: &'a Pool,
    /// The most rows in a file.
    pub file_rows: Option<NonZeroUsize>,
}

/// A waiting row, as the place of its batch and its own place in that.
type RowPlace = (usize, usize);

struct Folder<E: Encoding> {
    path: String,
    waiting: Vec<RowPlace>,
    /// How many rows have been written.
    rows: usize,
    open: Option<(PathBuf, E::Open)>,
}

struct Progress<'a, E: Encoding> {
    parts: &'a Parts<'a>,
    encoding: &'a E,
    /// Tells this write's files from all others, and sorts them after the earlier ones.
    id: String,
    folders: Vec<Folder<E>>,
    /// The place among the folders, by partition values in Arrow's row format, and by path. NULL and the empty
    /// string share a folder.
    by_values: HashMap<Vec<u8>, usize>,
    by_path: HashMap<String, usize>,
    batches: Vec<RecordBatch>,
    files: Vec<PathBuf>,
}

impl Parts<'_> {
    /// Writes and syncs the files, and gives the relative paths of their folders.
    pub fn write<E: Encoding>(
        &self,
        encoding: &E,
        batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Vec<String>> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let id = format!("{:016x}{:06x}", now.as_nanos(), std::process::id());
        let (folders, by_values, by_path, held, files) = Default::default();
        let mut progress = Progress { parts: self, encoding, id, folders, by_values, by_path, batches: held, files };
        if self.keys.is_empty() {
            // A table without rows still needs a file, to hold its columns.
            progress.folder(String::new());
            progress.folders[0].open = Some(progress.new_file(0)?);
        }
        let (mut rows, mut bytes, most) = (0, 0, (self.memory.limit() / 8).clamp(WAITING_BYTES.0, WAITING_BYTES.1));
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows();
            // A slice of a larger batch counts only its own rows.
            let held = Batch { columns: batch.columns().to_vec(), rows: batch.num_rows() }.compact();
            bytes += held.bytes() + held.rows * size_of::<RowPlace>();
            let batch = RecordBatch::try_new(batch.schema(), held.columns)?;
            progress.add(batch)?;
            if bytes > most || rows >= PIECE_ROWS * self.threads.get().max(progress.folders.len()) {
                progress.flush(std::mem::take(&mut rows), std::mem::take(&mut bytes))?;
            }
        }
        progress.flush(rows, bytes)?;
        (0..progress.folders.len()).try_for_each(|folder| progress.finish_file(folder))?;
        parallel::map(&progress.files, SYNC_THREADS, |path| {
            File::open(path).and_then(|file| file.sync_all()).map_err(|cause| write_error(path.display(), cause))
        })?;
        Ok(progress.folders.into_iter().map(|folder| folder.path).collect())
    }
}

impl<E: Encoding> Progress<'_, E> {
    fn folder(&mut self, path: String) -> usize {
        *self.by_path.entry(path.clone()).or_insert_with(|| {
            self.folders.push(Folder { path, waiting: Vec::new(), rows: 0, open: None });
            self.folders.len() - 1
        })
    }

    fn add(&mut self, batch: RecordBatch) -> Result<()> {
        let (place, values) = (self.batches.len(), &batch.columns()[self.parts.stored.len()..]);
        if values.is_empty() {
            self.folders[0].waiting.extend((0..batch.num_rows()).map(|row| (place, row)));
        } else {
            let fields = values.iter().map(|column| SortField::new(column.data_type().clone())).collect();
            let mut names: Option<Vec<Vec<String>>> = None;
            for (row, key) in RowConverter::new(fields)?.convert_columns(values)?.iter().enumerate() {
                let folder = match self.by_values.get(key.data()) {
                    Some(folder) => *folder,
                    None => {
                        let name = |(key, column)| folders_of(key, column, self.parts.context);
                        let spell = || self.parts.keys.iter().zip(values).map(name).collect();
                        let names = names.take().map_or_else(spell, Ok).map(|spelt| names.insert(spelt))?;
                        let folder = self.folder(Vec::from_iter(names.iter().map(|own| &*own[row])).join("/"));
                        *self.by_values.entry(key.data().to_vec()).or_insert(folder)
                    }
                };
                self.folders[folder].waiting.push((place, row));
            }
        }
        self.batches.push(batch);
        Ok(())
    }

    /// Writes the waiting rows, of which there are so many, of about this size.
    fn flush(&mut self, rows: usize, bytes: usize) -> Result<()> {
        let file_rows = self.parts.file_rows.map_or(usize::MAX, NonZeroUsize::get);
        let piece_rows = PIECE_ROWS.min(rows.div_ceil(bytes.div_ceil(PIECE_BYTES).max(1)));
        let waiting: Vec<_> = self.folders.iter_mut().map(|folder| std::mem::take(&mut folder.waiting)).collect();
        let mut runs: Vec<(usize, &[RowPlace])> = Vec::new();
        for (folder, mut rest) in waiting.iter().map(Vec::as_slice).enumerate() {
            let mut written = self.folders[folder].rows;
            while !rest.is_empty() {
                // A short remainder joins the piece before it.
                let even = if rest.len() < piece_rows + piece_rows / 2 { rest.len() } else { piece_rows };
                let (run, later) = rest.split_at(even.min(file_rows - written % file_rows));
                runs.push((folder, run));
                (rest, written) = (later, written + run.len());
            }
        }
        let (batches, encoding) = (std::mem::take(&mut self.batches), self.encoding);
        let sources: Vec<Vec<&dyn Array>> = (0..self.parts.stored.len())
            .map(|column| batches.iter().map(|batch| batch.column(column).as_ref()).collect())
            .collect();
        let pieces = parallel::map(&runs, self.parts.threads.get(), |(_, run)| {
            let columns = sources.iter().map(|arrays| Ok(arrow::compute::interleave(arrays, run)?));
            encoding.encode(&columns.collect::<Result<Vec<_>>>()?, run.len())
        })?;
        for ((folder, run), piece) in runs.into_iter().zip(pieces) {
            let (path, mut file) = match self.folders[folder].open.take() {
                Some(open) => open,
                None => self.new_file(folder)?,
            };
            extend(&path, |bytes| encoding.append(&mut file, piece, bytes))?;
            self.folders[folder].open = Some((path, file));
            self.folders[folder].rows += run.len();
            if self.folders[folder].rows.is_multiple_of(file_rows) {
                self.finish_file(folder)?;
            }
        }
        Ok(())
    }

    fn new_file(&mut self, folder: usize) -> Result<(PathBuf, E::Open)> {
        let Folder { path, rows, .. } = &self.folders[folder];
        let number = self.parts.file_rows.map_or(0, |most| *rows / most);
        let folder = self.parts.root.join(path);
        fs::create_dir_all(&folder).map_err(|cause| write_error(folder.display(), cause))?;
        let path = folder.join(format!("part-{number:05}-{}{}", self.id, self.encoding.ending()));
        self.files.push(path.clone());
        let file = extend(&path, |bytes| self.encoding.start(bytes))?;
        Ok((path, file))
    }

    fn finish_file(&mut self, folder: usize) -> Result<()> {
        let Some((path, file)) = self.folders[folder].open.take() else { return Ok(()) };
        extend(&path, |bytes| self.encoding.finish(file, bytes))
    }
}

/// Adds the bytes that `make` gives to the end of a file.
fn extend<T>(path: &Path, make: impl FnOnce(&mut Vec<u8>) -> Result<T>) -> Result<T> {
    let mut bytes = Vec::new();
    let made = make(&mut bytes)?;
    let written = File::options().create(true).append(true).open(path).and_then(|mut file| file.write_all(&bytes));
    step();
    written.map(|()| made).map_err(|cause| write_error(path.display(), cause))
}
