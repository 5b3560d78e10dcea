//! A file of batches in Arrow's stream format. It never has a name, so the system removes it however the process ends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use crate::{Batch, lock};

/// It is made when it is first written to.
#[derive(Default)]
pub(crate) struct SpillFile(Mutex<Option<File>>);

impl SpillFile {
    /// Adds bytes at the end, and gives their start.
    pub fn append(&self, folder: &Path, bytes: &[u8]) -> io::Result<u64> {
        let mut file = lock(&self.0);
        let file = match &mut *file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(folder)?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes).map(|()| start)
    }

    pub fn read(&self, place: &Range<u64>) -> Result<Batch, ArrowError> {
        let mut bytes = Vec::with_capacity((place.end - place.start) as usize);
        if let Some(file) = &mut *lock(&self.0) {
            file.seek(SeekFrom::Start(place.start))?;
            file.take(place.end - place.start).read_to_end(&mut bytes)?;
        }
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
        let (_, columns, rows) = batch.ok_or_else(|| io::Error::from(io::ErrorKind::UnexpectedEof))?.into_parts();
        Ok(Batch { columns, rows })
    }
}

/// Adds a batch to some bytes, as a stream of its own.
pub(crate) fn encode(batch: &Batch, bytes: &mut Vec<u8>) -> Result<(), ArrowError> {
    let fields = batch.columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
    let mut writer = StreamWriter::try_new(bytes, &schema)?;
    writer.write(&RecordBatch::try_new_with_options(schema, batch.columns.clone(), &options)?)?;
    writer.finish()
}
