//! The files of a scan, in groups that an engine can read with one schema. No other file is opened.

use std::fs::File;
use std::sync::Arc;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask, parquet_to_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use planforge_ir::{Error, Operator, Plan, Result, Scan};
use planforge_storage::{ParquetFile, ParquetTable};

/// A file, and the index of its partition.
#[derive(Clone, Debug)]
pub struct ScannedFile {
    /// The file.
    pub file: Arc<ParquetFile>,
    /// The index into the table's partitions.
    pub partition: usize,
}

/// Where a scan's column comes from.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// The files' top-level column with this index.
    Stored(usize),
    /// The partition column with this index.
    Partition(usize),
    /// Nowhere: it is NULL.
    Missing,
}

/// Files with exactly one schema.
#[derive(Debug)]
pub struct FileGroup {
    /// At least one file.
    pub files: Vec<ScannedFile>,
    /// The footer of the first.
    pub footer: Arc<ParquetMetaData>,
    /// The origin of each of the scan's columns.
    pub origins: Vec<Origin>,
}

/// The files in which some row may pass the scan's conditions.
pub fn file_groups(scan: &Scan) -> Result<Vec<FileGroup>> {
    let table = scan.table.downcast::<ParquetTable>();
    let table = table.ok_or_else(|| Error::not_implemented("Reading anything but Parquet on this backend"))?;
    let mut groups: Vec<FileGroup> = Vec::new();
    for &partition in scan.partitions.iter() {
        for file in table.files(partition) {
            if file.row_groups_for(scan)?.is_empty() {
                continue;
            }
            let footer = file.footer()?;
            let scanned = ScannedFile { file: file.clone(), partition };
            match groups.iter_mut().find(|group| have_one_schema(&group.footer, &footer)) {
                Some(group) => group.files.push(scanned),
                None => groups.push(FileGroup { files: vec![scanned], origins: origins(scan, file, &footer)?, footer }),
            }
        }
    }
    Ok(groups)
}

fn have_one_schema(a: &ParquetMetaData, b: &ParquetMetaData) -> bool {
    fn arrow_schema(footer: &ParquetMetaData) -> Option<&String> {
        let entries = footer.file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == ARROW_SCHEMA_META_KEY)?.value.as_ref()
    }
    let (first, second) = (a.file_metadata(), b.file_metadata());
    // Pandas puts the number of rows beside the fields.
    let fields = |file: &FileMetaData| {
        Some(parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()).ok()?.fields)
    };
    first.schema() == second.schema()
        && first.column_orders() == second.column_orders()
        && (arrow_schema(a) == arrow_schema(b) || fields(first).is_some_and(|own| Some(own) == fields(second)))
}

fn origins(scan: &Scan, file: &ParquetFile, footer: &ParquetMetaData) -> Result<Vec<Origin>> {
    let stored = |leaf| Origin::Stored(footer.file_metadata().schema_descr().get_column_root_idx(leaf));
    let origin = |field: usize| match scan.table.partition_position(field) {
        Some(position) => Ok(Origin::Partition(position)),
        // A scan that reads a nested column has splits, so here nothing reads it.
        None if scan.table.fields()[field].data_type.is_nested() => Ok(Origin::Missing),
        None => Ok(file.column_index(&scan.table.fields()[field])?.map_or(Origin::Missing, stored)),
    };
    scan.columns.iter().map(|read| origin(read.field)).collect()
}

/// The error for a failure that an engine raised itself. Engines do not say which file they could not decode,
/// so the plan's files are read again until one fails.
pub fn explain_failure(plan: &Plan, engine: &str, failure: &str) -> Error {
    let verify = |node: &Plan| {
        let Operator::Scan(scan) = node.operator() else { return Ok(()) };
        if scan.table.splits(scan)?.is_some() {
            return Ok(());
        }
        file_groups(scan)?.iter().try_for_each(|group| {
            group.files.iter().try_for_each(|ScannedFile { file, .. }| {
                let row_groups = file.row_groups_for(scan)?;
                file.decoding(|| decode(file, row_groups, &group.origins))
            })
        })
    };
    plan.nodes().try_for_each(verify).err().unwrap_or_else(|| Error::internal(format!("{engine} failed: {failure}")))
}

fn decode(file: &ParquetFile, row_groups: Vec<usize>, origins: &[Origin]) -> Result<(), ParquetError> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(file.path())?)?;
    let roots = origins.iter().filter_map(|origin| if let Origin::Stored(root) = origin { Some(*root) } else { None });
    let columns = ProjectionMask::roots(builder.parquet_schema(), roots);
    let mut batches = builder.with_projection(columns).with_row_groups(row_groups).build()?;
    Ok(batches.try_for_each(|batch| batch.map(drop))?)
}
