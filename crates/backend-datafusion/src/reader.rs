//! Gives DataFusion's Parquet decoder the bytes of our files, and the footers that planning has already read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use datafusion_datasource::PartitionedFile;
use datafusion_datasource_parquet::ParquetFileReaderFactory;
use datafusion_physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::{BoxFuture, poll_fn, ready};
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

/// The task that ends a join's build wakes another, which tokio keeps for this same worker and lets no idle one steal.
/// A scan that never waited would run the two in turn. `yield_now` does not help, as it wakes no other worker.
async fn give_way() {
    let mut has_waited = false;
    let step = |context: &mut Context| match std::mem::replace(&mut has_waited, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    };
    poll_fn(step).await
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        let read = async move {
            give_way().await;
            self.read(range).map_err(|cause| ParquetError::External(Box::new(self.file.read_error(cause))))
        };
        read.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        ready(self.file.footer().map_err(|error| ParquetError::External(Box::new(error)))).boxed()
    }
}
