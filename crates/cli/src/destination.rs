//! Where results are written. A file is replaced in one step, and only after all was written.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::failure::Failure;

const BUFFER_BYTES: usize = 64 << 10;

/// Has `write` fill the file at `path`, or standard output without one.
pub fn write_to(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>) -> Result<(), Failure> {
    let Some(path) = path else { return buffered(io::stdout().lock(), write) };
    write_file(path, write).map_err(|failure| match failure {
        Failure::Output(cause) => io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into(),
        other => other,
    })
}

fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>) -> Result<(), Failure> {
    let existing = fs::metadata(path).ok();
    // A rename would put a plain file in place of a pipe or a device.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return buffered(File::create(path)?, write);
    }
    let target = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
    let folder = target.parent().unwrap_or(&target);
    let staged = tempfile::Builder::new().prefix(".planforge-").make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    buffered(staged.as_file(), write)?;
    staged.persist(&target).map_err(|failure| failure.error)?;
    Ok(())
}

fn buffered(sink: impl Write, write: impl FnOnce(&mut dyn Write) -> Result<(), Failure>) -> Result<(), Failure> {
    let mut sink = BufWriter::with_capacity(BUFFER_BYTES, sink);
    write(&mut sink)?;
    Ok(sink.flush()?)
}
