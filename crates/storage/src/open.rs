//! Turns a [`Source`] into a table.

use std::sync::Arc;

use planforge_ir::{Error, Result, TableRef};

use crate::directory::Directory;
use crate::text::{self, TextTable};
use crate::{Context, Format, Location, ParquetTable, Source, csv};

/// Formats that people keep tables in and that we do not read, by the endings of their files.
const OTHER_FORMATS: [&str; 9] = ["arrow", "avro", "feather", "ods", "orc", "xls", "xlsx", "xml", "zip"];
const COMPRESSIONS: [&str; 7] = ["bz2", "deflate", "gz", "lz4", "snappy", "xz", "zst"];

/// Lists a source's files, and reads what it must of them to know the columns.
pub fn open(name: &str, source: &Source, context: &Context) -> Result<TableRef> {
    let mut directory = Directory::list(source, context)?;
    let format = if source.format == Format::Detect { detect(&directory)? } else { source.format };
    let stopwatch = directory.stopwatch.clone();
    let opened = match format {
        Format::Parquet | Format::Detect => {
            return Ok(TableRef::new(Arc::new(ParquetTable::new(name, directory, source, context)?)));
        }
        Format::Csv if source.format == Format::Detect => stopwatch.time(|| csv::detect(&directory, context)),
        Format::Csv => stopwatch.time(|| csv::open(&directory, source, context)),
        Format::Json => stopwatch.time(|| text::json::open(&directory, source, context)),
        Format::Jdbc => Err(Error::not_implemented("This on a table of a database")),
        Format::Text => text::plain::open(&directory, source),
    }?;
    directory.add_stored_fields(&opened.fields)?;
    Ok(TableRef::new(Arc::new(TextTable::new(name, directory, opened))))
}

/// The places of a source's files.
pub fn list_files(source: &Source, context: &Context) -> Result<Vec<Location>> {
    Ok(Directory::list(source, context)?.listed_files().map(|file| file.location.clone()).collect())
}

/// The format that the endings of a source's files stand for.
pub fn detect_format(source: &Source, context: &Context) -> Result<Format> {
    detect(&Directory::list(source, context)?)
}

/// Parquet if any file's ending says so or none says anything, and otherwise the one format that the endings say.
fn detect(directory: &Directory) -> Result<Format> {
    let mut other: Option<(Format, String)> = None;
    let mut refusal = None;
    for file in directory.listed_files() {
        let (name, place) = (file.location.name().to_lowercase(), &file.location);
        let ending = name.rsplit('.').find(|part| !COMPRESSIONS.contains(part)).unwrap_or_default();
        match (Format::of_ending(ending).or((ending == "txt").then_some(Format::Csv)), &other) {
            (Some(Format::Parquet), _) => return Ok(Format::Parquet),
            (Some(format), None) => other = Some((format, name.clone())),
            (Some(format), Some((first, first_name)))
                if format != *first || name.ends_with(".txt") != first_name.ends_with(".txt") =>
            {
                let message = format!("{} holds files of different kinds: {first_name} and {name}.", directory.place);
                let help = "name those of one kind with a glob, as in --table 'name=folder/*.csv'";
                refusal = refusal.or(Some(Error::new("UNABLE_TO_INFER_SCHEMA", message).with_help(help)));
            }
            (None, _) if OTHER_FORMATS.contains(&ending) => {
                refusal =
                    refusal.or(Some(Error::not_implemented(format!("The {} file {place}", ending.to_uppercase()))));
            }
            _ => {}
        }
    }
    refusal.map_or(Ok(other.map_or(Format::Parquet, |(format, _)| format)), Err)
}
