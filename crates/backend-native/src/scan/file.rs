//! An open file that the readers of a row group's columns share, each at its own place.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};

use crate::pipeline::lock;

/// The parquet crate's own reader of a `File` duplicates the descriptor for each page, and reads 8 KB for its header.
#[derive(Clone)]
pub struct OpenFile {
    file: Arc<Mutex<File>>,
    size: u64,
}

/// Enough for a page header, unless it has the bounds of long strings.
const HEADER_BYTES: usize = 256;
/// From this size on, clearing a buffer costs more than the further system calls that fill one that is not cleared.
const LARGE_BYTES: usize = 1 << 16;

impl OpenFile {
    pub fn open(path: &Path) -> io::Result<OpenFile> {
        let file = File::open(path)?;
        Ok(OpenFile { size: file.metadata()?.len(), file: Arc::new(Mutex::new(file)) })
    }
}

impl Length for OpenFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for OpenFile {
    type T = BufReader<Cursor>;

    fn get_read(&self, position: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Cursor { file: self.clone(), position }))
    }

    fn get_bytes(&self, position: u64, length: usize) -> Result<Bytes> {
        if length < LARGE_BYTES {
            let mut bytes = vec![0; length];
            Cursor { file: self.clone(), position }.read_exact(&mut bytes)?;
            return Ok(bytes.into());
        }
        let (mut file, mut bytes) = (lock(&self.file), Vec::with_capacity(length));
        file.seek(SeekFrom::Start(position))?;
        if (&*file).take(length as u64).read_to_end(&mut bytes)? < length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok(bytes.into())
    }
}

/// A place in an open file.
pub struct Cursor {
    file: OpenFile,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = lock(&self.file.file).read_at(buffer, self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}
