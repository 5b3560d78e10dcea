//! Parquet readers panic on some damaged files. That is the file's fault, and is reported as an error that names it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind};

use parquet::errors::ParquetError;
use planforge_ir::Result;

use crate::ParquetFile;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

impl ParquetFile {
    /// Runs a step of decoding this file. Its error or its panic becomes FAILED_READ_FILE.
    pub fn decoding<T>(&self, step: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
        let was_decoding = IS_DECODING.replace(true);
        let outcome = catch_unwind(AssertUnwindSafe(step));
        IS_DECODING.set(was_decoding);
        outcome.map_err(|_| self.read_error("a page cannot be decoded"))?.map_err(|cause| self.read_error(cause))
    }
}

/// Whether a panic is a Parquet reader's. The query then fails with an error, so a panic hook need not print it.
pub fn is_reader_panic(panic: &PanicHookInfo) -> bool {
    // The engines decode on threads of their own.
    IS_DECODING.get() || panic.location().is_some_and(|place| place.file().contains("parquet-"))
}
