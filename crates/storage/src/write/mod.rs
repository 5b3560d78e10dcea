//! Writes tables. The new files are made in a hidden folder, and then take the place of those that they replace:
//! on a local disk in one step, so that a reader finds the old table or the new.

mod bucket;
mod csv;
mod lines;
mod parquet;
mod parts;
mod replaced;
#[cfg(test)]
mod tests;
mod turn;

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::Path;

use arrow::array::RecordBatch;
use planforge_ir::{DataType, Error, Field, Result};
use planforge_memory::Pool;
pub use replaced::{Replaced, partition_folders};

use self::lines::Lines;
use self::parquet::Parquet;
use self::parts::Parts;
use self::replaced::Survivors;
use self::turn::Turn;
use crate::options::Options;
use crate::table::refuse_repeated_names;
use crate::{Context, EntryKind, Format, Location, Source, globs};

/// The empty file by which Spark marks a complete table.
const SUCCESS: &str = "_SUCCESS";

/// What a write does where there is a table already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaveMode {
    /// It fails.
    #[default]
    ErrorIfExists,
    /// It does nothing.
    Ignore,
    /// It adds its rows.
    Append,
    /// It replaces all rows, or with `partitionOverwriteMode=dynamic` those of the partitions that it writes.
    Overwrite,
}

/// One change to a table. It is begun before the query lists its input, which may be the same table.
pub struct Writer {
    location: Location,
    /// Writers of a local table take turns.
    turn: Option<Turn>,
}

impl Writer {
    /// Waits until the table's other writers are done.
    pub fn begin(path: &str) -> Result<Writer> {
        let location = Location::parse(path)?;
        // A folder may have a name like `d[1]`, but a reader takes that for a pattern if it matches anything.
        let matches_others = || globs::expand(path).is_ok_and(|found| !found.is_empty());
        if path.contains(['*', '?', '[', '{']) && (location.kind()?.is_none() || matches_others()) {
            return Err(Error::new("UNSUPPORTED_INSERT.NOT_ALLOWED", format!("Cannot write to the pattern {path}.")));
        }
        let turn = location.local().map(|path| Turn::wait(path).map_err(|cause| write_error(&location, cause)));
        Ok(Writer { turn: turn.transpose()?, location })
    }

    /// Whether there is a file or a folder, even an empty one.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.location.kind()?.is_some())
    }

    /// Whether there is nothing, or an empty folder.
    pub fn is_vacant(&self) -> Result<bool> {
        Ok(!matches!(self.location.kind()?, Some(EntryKind::File(_))) && self.location.list()?.is_empty())
    }

    /// Writes batches in the working layout, with a column for each field of the target's schema.
    pub fn write(
        self,
        target: &Source,
        replaced: &Replaced,
        context: &Context,
        (threads, memory): (NonZeroUsize, &Pool),
        batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
    ) -> Result<()> {
        check_writable(target)?;
        let (stored, keys) = stored_and_keys(target);
        let options = Options(&target.options);
        let file_rows =
            options.number::<i64>("maxRecordsPerFile")?.and_then(|rows| NonZeroUsize::new(rows.max(0) as usize));
        self.change(keys, replaced, context, |root| {
            let parts = Parts { root, stored, keys, context, threads, memory, file_rows };
            match target.format {
                Format::Parquet => parts.write(&Parquet::new(stored, options)?, batches),
                format => parts.write(&Lines::new(format, stored, options, context)?, batches),
            }
        })
    }

    /// Removes rows, and leaves a folder even if there was none.
    pub fn clear(self, target: &Source, replaced: &Replaced, context: &Context) -> Result<()> {
        self.change(stored_and_keys(target).1, replaced, context, |_| Ok(Vec::new()))
    }

    /// Puts the files that `fill` makes under a folder in place of all that is there.
    pub fn replace_with(self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.change(&[], &Replaced::Everything, &Context::default(), |root| fill(root).map(|()| Vec::new()))
    }

    /// Removes the table's folder.
    pub fn remove(self) -> Result<()> {
        match &self.turn {
            Some(turn) => turn.remove().map_err(|cause| write_error(&self.location, cause)),
            None if matches!(self.location.kind()?, Some(EntryKind::File(_))) => self.location.delete(),
            None => self.location.list_files()?.iter().try_for_each(|(file, _)| self.location.join(file).delete()),
        }
    }

    /// `fill` makes the new files under a folder, and gives the relative paths of the folders that hold them.
    fn change(
        self,
        keys: &[Field],
        replaced: &Replaced,
        context: &Context,
        fill: impl FnOnce(&Path) -> Result<Vec<String>>,
    ) -> Result<()> {
        let location = &self.location;
        let failed = |cause| write_error(location, cause);
        if *replaced != Replaced::Everything && matches!(location.kind()?, Some(EntryKind::File(_))) {
            let message = format!("Cannot add files to {location}, which is a file and not a folder.");
            return Err(Error::new("UNSUPPORTED_INSERT.NOT_ALLOWED", message));
        }
        let Some(turn) = &self.turn else {
            if matches!(location.kind()?, Some(EntryKind::File(_))) {
                let error = Error::not_implemented(format_args!("Putting a folder in place of the object {location}"));
                return Err(error.with_help("delete the object, or write to another path"));
            }
            let staging = tempfile::Builder::new().prefix("planforge-").tempdir().map_err(failed)?;
            let survivors = Survivors::new(location, keys, replaced, context, fill(staging.path())?)?;
            return bucket::publish(staging.path(), location, &survivors);
        };
        let written = fill(turn.stage().map_err(failed)?)?;
        turn.publish(&Survivors::new(location, keys, replaced, context, written)?)
    }
}

/// Writes a folder of Parquet files in place of what is there. The last `partition_fields` fields become folders.
pub fn write_table(
    path: &Path,
    fields: &[Field],
    partition_fields: usize,
    batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let target = Source { schema: Some(fields.to_vec()), partition_fields, ..Source::default() };
    let writer = Writer::begin(&path.to_string_lossy())?;
    writer.write(&target, &Replaced::Everything, &Context::default(), (NonZeroUsize::MIN, &Pool::of_process()), batches)
}

fn stored_and_keys(target: &Source) -> (&[Field], &[Field]) {
    let fields = target.schema.as_deref().unwrap_or_default();
    fields.split_at(fields.len().saturating_sub(target.partition_fields))
}

/// Refuses columns that the target's format cannot hold, or that cannot name folders.
pub fn check_writable(target: &Source) -> Result<()> {
    let (stored, keys) = stored_and_keys(target);
    refuse_repeated_names(target.schema.as_deref().unwrap_or_default())?;
    if stored.is_empty() {
        return Err(Error::new("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "Not all columns can be partition columns."));
    }
    let is_interval = |own: &DataType| matches!(own, DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..));
    for Field { name, data_type, .. } in keys {
        if data_type.is_nested() || *data_type == DataType::Null {
            let message = format!("The {data_type} column `{name}` cannot be a partition column.");
            return Err(Error::new("INVALID_PARTITION_COLUMN_DATA_TYPE", message));
        }
        if is_interval(data_type) || *data_type == DataType::Binary {
            return Err(Error::not_implemented(format_args!("Partitioning by the {data_type} column `{name}`")));
        }
    }
    for Field { name, data_type, .. } in stored {
        let fits = match target.format {
            Format::Csv => !data_type.is_nested() && *data_type != DataType::Null,
            Format::Text => *data_type == DataType::String && stored.len() == 1,
            _ => true,
        };
        if data_type.contains(&|own| matches!(own, DataType::Struct(fields) if fields.is_empty())) {
            let message = format!("The column `{name}` has a struct without fields.");
            return Err(Error::new("EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", message));
        }
        if !fits {
            let message = format!("{:?} files cannot hold the {data_type} column `{name}`.", target.format);
            return Err(Error::new("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", message));
        }
        if target.format == Format::Parquet && data_type.contains(&is_interval) {
            return Err(Error::not_implemented(format_args!("Writing the {data_type} column `{name}` as Parquet")));
        }
    }
    Ok(())
}

/// The ending and the codec that the option `compression` names. The first is the default.
fn codec<T: Copy>(options: Options, codecs: &[(&str, &'static str, T)], missing: &[&str]) -> Result<(&'static str, T)> {
    let name = options.text("compression").unwrap_or(codecs[0].0).to_lowercase();
    match codecs.iter().find(|(known, ..)| *known == name) {
        Some((_, ending, codec)) => Ok((ending, *codec)),
        None if missing.contains(&name.as_str()) => Err(Error::not_implemented(format_args!("The codec {name}"))),
        None => {
            let known: Vec<_> = codecs.iter().map(|(known, ..)| *known).collect();
            let message = format!("There is no codec `{name}`. There are {}.", known.join(", "));
            Err(Error::new("CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION", message))
        }
    }
}

fn write_error(place: impl Display, cause: impl Display) -> Error {
    Error::new("TASK_WRITE_FAILED", format!("Cannot write {place}: {cause}."))
}

/// Marks a point between two changes to the disk. The tests of this crate kill a writer at each.
fn step() {
    #[cfg(test)]
    tests::pause_if_asked();
}
