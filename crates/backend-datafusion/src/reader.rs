//! Gives DataFusion's Parquet decoder the bytes of our files, and the footers that planning has already read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion_datasource::PartitionedFile;
use datafusion_datasource_parquet::ParquetFileReaderFactory;
use datafusion_physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use planforge_ir::Error;
use planforge_storage::ParquetFile;

use crate::error::external;

/// Opens the `Arc<ParquetFile>` that is each file's extension. The file's path is only a label.
#[derive(Debug)]
pub struct ReaderFactory;

impl ParquetFileReaderFactory for ReaderFactory {
    fn create_reader(
        &self,
        _: usize,
        file: PartitionedFile,
        _: Option<usize>,
        _: &ExecutionPlanMetricsSet,
    ) -> datafusion_common::Result<Box<dyn AsyncFileReader + Send>> {
        let file = file.extension::<Arc<ParquetFile>>().cloned();
        let file = file.ok_or_else(|| external(Error::internal("DataFusion opened a file that is not ours.")))?;
        let handle = File::open(file.path()).map_err(|cause| external(file.read_error(cause)))?;
        Ok(Box::new(Reader { file, handle }))
    }
}

/// Reads on the worker that decodes, so that a query uses no more threads than it was given.
struct Reader {
    file: Arc<ParquetFile>,
    handle: File,
}

impl Reader {
    fn read(&mut self, range: Range<u64>) -> io::Result<Bytes> {
        let length = range.end.saturating_sub(range.start);
        let mut bytes = Vec::with_capacity(length.min(self.file.size()) as usize);
        self.handle.seek(SeekFrom::Start(range.start))?;
        if (&self.handle).take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes.into())
    }
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        ready(self.read(range).map_err(|cause| ParquetError::External(Box::new(self.file.read_error(cause))))).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        ready(self.file.footer().map_err(|error| ParquetError::External(Box::new(error)))).boxed()
    }
}
