//! Writes a new table. The files are made in a hidden folder beside it, which one rename then puts in place, so a
//! reader sees all of them or none.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use planforge_functions::layout;
use planforge_ir::{DataType, Error, Field, Result};

use crate::hive;
use crate::table::refuse_repeated_names;

/// Rows wait in memory up to this size, so that thousands of partitions need neither as many open files nor a
/// file for each batch.
const WAITING_BYTES: usize = 256 << 20;
/// Small enough that one file gives work to many threads.
const ROW_GROUP_ROWS: usize = 128 << 10;

/// Writes a new table's folder, all or nothing. Batches are in the working layout, with a column for each field;
/// the last `partition_fields` fields become Hive-style folders.
pub fn write_table(
    path: &Path,
    fields: &[Field],
    partition_fields: usize,
    batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let (stored, keys) = fields.split_at(fields.len().saturating_sub(partition_fields));
    refuse_repeated_names(fields)?;
    refuse_unwritable(stored, keys)?;
    let failed = |cause| write_error(path, cause);
    let target = vacant_target(path)?;
    let parent = target.parent().unwrap_or(&target);
    fs::create_dir_all(parent).map_err(failed)?;
    let staging = tempfile::Builder::new().prefix(".planforge-").tempdir_in(parent).map_err(failed)?;

    let field = |field: &Field| arrow::datatypes::Field::new(&field.name, field.data_type.to_exported_arrow(), true);
    let schema = Arc::new(Schema::new(stored.iter().map(field).collect::<Vec<_>>()));
    let mut parts = Parts { root: staging.path(), schema, waiting: BTreeMap::new(), bytes: 0, next: 0 };
    if keys.is_empty() {
        // A table without rows still needs a file, to hold its schema.
        parts.waiting.insert(PathBuf::new(), Vec::new());
    }
    for batch in batches {
        parts.add(&batch?, stored, keys)?;
        if parts.bytes > WAITING_BYTES {
            parts.flush().map_err(|cause| write_error(path, cause))?;
        }
    }
    parts.flush().map_err(|cause| write_error(path, cause))?;
    File::create(staging.path().join("_SUCCESS")).map_err(failed)?;
    fs::rename(staging.path(), &target).map_err(failed)?;
    let _ = staging.keep();
    Ok(())
}

fn refuse_unwritable(stored: &[Field], keys: &[Field]) -> Result<()> {
    if stored.is_empty() {
        return Err(Error::new("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "Not all columns can be partition columns."));
    }
    let is_interval =
        |field: &&Field| matches!(field.data_type, DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..));
    let has_no_text = |field: &&Field| matches!(field.data_type, DataType::Binary | DataType::Null);
    if let Some(Field { name, data_type, .. }) = stored.iter().chain(keys).find(is_interval) {
        return Err(Error::not_implemented(format_args!("Writing the {data_type} column `{name}`")));
    }
    if let Some(Field { name, data_type, .. }) = keys.iter().find(has_no_text) {
        return Err(Error::not_implemented(format_args!("Partitioning by the {data_type} column `{name}`")));
    }
    Ok(())
}

/// The absolute place of the new folder, where there is nothing yet or an empty folder.
fn vacant_target(path: &Path) -> Result<PathBuf> {
    let target = match path.symlink_metadata() {
        Err(_) => std::path::absolute(path),
        Ok(_) if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) => path.canonicalize(),
        Ok(_) => {
            let message = format!("Cannot create a table at {}, which exists and is not empty.", path.display());
            return Err(Error::new("LOCATION_ALREADY_EXISTS", message).with_help("choose another place, or remove it"));
        }
    };
    target.map_err(|cause| write_error(path, cause))
}

fn write_error(path: &Path, cause: impl Display) -> Error {
    Error::new("TASK_WRITE_FAILED", format!("Cannot write {}: {cause}", path.display()))
}

/// The rows that wait to be written, by folder.
struct Parts<'a> {
    root: &'a Path,
    schema: SchemaRef,
    waiting: BTreeMap<PathBuf, Vec<RecordBatch>>,
    bytes: usize,
    next: usize,
}

impl Parts<'_> {
    fn add(&mut self, batch: &RecordBatch, stored: &[Field], keys: &[Field]) -> Result<()> {
        let columns = batch.columns().iter().zip(stored);
        let columns = columns.map(|(array, field)| layout::to_exported(array, &field.data_type));
        let rows = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?)?;
        self.bytes += rows.get_array_memory_size();
        if keys.is_empty() {
            self.waiting.entry(PathBuf::new()).or_default().push(rows);
            return Ok(());
        }
        let texts = batch.columns().iter().skip(stored.len()).zip(keys);
        let texts = texts.map(|(array, key)| hive::cast_array(array, &key.data_type, &DataType::String));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let mut members: BTreeMap<Vec<Option<&str>>, Vec<u64>> = BTreeMap::new();
        for row in 0..rows.num_rows() {
            let values = texts.iter().map(|text| text.is_valid(row).then(|| text.as_string_view().value(row)));
            members.entry(values.collect()).or_default().push(row as u64);
        }
        for (values, members) in members {
            let folder = keys.iter().zip(values).map(|(key, value)| hive::folder_name(&key.name, value)).collect();
            let members = arrow::compute::take_record_batch(&rows, &UInt64Array::from(members))?;
            self.waiting.entry(folder).or_default().push(members);
        }
        Ok(())
    }

    fn flush(&mut self) -> parquet::errors::Result<()> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .build();
        for (folder, batches) in std::mem::take(&mut self.waiting) {
            let folder = self.root.join(folder);
            fs::create_dir_all(&folder)?;
            let file = File::create_new(folder.join(format!("part-{:05}.snappy.parquet", self.next)))?;
            let options = ArrowWriterOptions::new().with_properties(properties.clone()).with_skip_arrow_metadata(true);
            let mut writer = ArrowWriter::try_new_with_options(file, self.schema.clone(), options)?;
            batches.iter().try_for_each(|batch| writer.write(batch))?;
            writer.close()?;
        }
        self.next += 1;
        self.bytes = 0;
        Ok(())
    }
}
