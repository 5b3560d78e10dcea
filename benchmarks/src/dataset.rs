//! Generated data that is kept between runs. A data set's folder is either complete or absent.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

/// About how many rows go into one row group.
pub(crate) const ROW_GROUP_ROWS: usize = 120_000;

/// Has `generate` fill `folder`, unless an earlier run did.
pub fn keep(folder: &Path, generate: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().context("a data set needs a parent folder")?;
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    let staging = tempfile::Builder::new().prefix(".generating-").tempdir_in(parent)?;
    let staged = staging.path().join("data");
    fs::create_dir(&staged)?;
    generate(&staged).with_context(|| format!("cannot generate {}", folder.display()))?;
    match fs::rename(&staged, folder) {
        // Another process generated the same data and finished first.
        Err(_) if folder.is_dir() => Ok(()),
        renamed => renamed.with_context(|| format!("cannot create {}", folder.display())),
    }
}

/// A writer of an ordinary Parquet file, tuned for no reader: Snappy, with default dictionaries and statistics.
pub(crate) fn parquet_writer(path: &Path, schema: SchemaRef) -> Result<ArrowWriter<File>> {
    writer_with(path, schema, ordinary_properties())
}

pub(crate) fn ordinary_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_compression(Compression::SNAPPY).set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
}

pub(crate) fn writer_with(
    path: &Path,
    schema: SchemaRef,
    properties: WriterPropertiesBuilder,
) -> Result<ArrowWriter<File>> {
    Ok(ArrowWriter::try_new(File::create(path)?, schema, Some(properties.build()))?)
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn a_failed_generation_leaves_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let failed = keep(&cache.path().join("set"), |staged| {
            fs::write(staged.join("first"), "")?;
            bail!("disk full")
        });
        assert!(failed.is_err());
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
    }

    #[test]
    fn kept_data_is_not_generated_again() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("set");
        keep(&folder, |staged| Ok(fs::write(staged.join("table"), "rows")?)).unwrap();
        keep(&folder, |_| bail!("generated twice")).unwrap();
        assert_eq!(fs::read_to_string(folder.join("table")).unwrap(), "rows");
    }
}
