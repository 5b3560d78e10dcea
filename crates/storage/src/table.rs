//! A table of Parquet files: its schema, its partitions, and statistics that are gathered on demand.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use planforge_ir::{
    ColumnStatistics, DataType, Error, Field, Partition, PartitionSet, Result, Sample, Scan, Split, Summary, Table,
};

use crate::directory::Directory;
use crate::listing::DataFile;
use crate::options::Options;
use crate::row_group::RowGroupSplit;
use crate::{Context, Format, ParquetFile, Source, parallel, sample, schema, statistics};

/// What a value is taken to need in a file when no footer says better.
const GUESSED_VALUE_BYTES: f64 = 4.0;

/// A Parquet file, or a folder of them with or without Hive-style partitions.
#[derive(Debug)]
pub struct ParquetTable {
    name: String,
    directory: Directory,
    files: Vec<OnceLock<Vec<Arc<ParquetFile>>>>,
    /// The rows and bytes of the file that gave the schema.
    first_file: Option<(u64, u64)>,
    /// Whether nanoseconds are cut to microseconds. Spark refuses them.
    takes_nanoseconds: bool,
    /// Whether a file may hold a flat column in a form that the backends cannot read.
    may_convert: bool,
    statistics: Mutex<HashMap<(PartitionSet, usize), ColumnStatistics>>,
    samples: Mutex<HashMap<(PartitionSet, usize), Option<Sample>>>,
    notices: Mutex<Vec<String>>,
}

impl ParquetTable {
    /// Lists the files and reads the first one's footer.
    pub fn open(name: &str, path: &Path) -> Result<ParquetTable> {
        ParquetTable::open_path(name, path, Source::default())
    }

    /// The same for a table whose schema is known: its last `partition_fields` fields are partition columns. With
    /// none declared, those that the folders have come last, in their declared types. No file is opened.
    pub fn open_with_schema(
        name: &str,
        path: &Path,
        fields: Vec<Field>,
        partition_fields: usize,
    ) -> Result<ParquetTable> {
        ParquetTable::open_path(name, path, Source { schema: Some(fields), partition_fields, ..Source::default() })
    }

    fn open_path(name: &str, path: &Path, source: Source) -> Result<ParquetTable> {
        let (source, context) = (Source { paths: vec![path.display().to_string()], ..source }, Context::default());
        ParquetTable::new(name, Directory::list(&source, &context)?, &source, &context)
    }

    pub(crate) fn new(name: &str, directory: Directory, source: &Source, context: &Context) -> Result<ParquetTable> {
        let options = Options(&source.options);
        options.allow_only("datetimeRebaseMode", &["CORRECTED", "EXCEPTION"])?;
        options.allow_only("int96RebaseMode", &["CORRECTED", "EXCEPTION"])?;
        let merges = options.flag("mergeSchema", context.merge_schema)?;
        let mut table = ParquetTable {
            name: name.to_owned(),
            files: directory.partitions.iter().map(|_| OnceLock::new()).collect(),
            directory,
            first_file: None,
            takes_nanoseconds: source.format == Format::Detect || source.schema.is_some(),
            may_convert: merges || source.schema.is_some(),
            statistics: Mutex::default(),
            samples: Mutex::default(),
            notices: Mutex::default(),
        };
        let stored = match table.directory.declared_stored(source) {
            Some(declared) => declared,
            None => table.infer(merges)?,
        };
        table.directory.add_stored_fields(&stored)?;
        Ok(table)
    }

    /// The files of a partition, in name order, for a scan that has no [`Table::splits`].
    pub fn files(&self, partition: usize) -> &[Arc<ParquetFile>] {
        // Only an object store is listed late, and its scans all have splits.
        self.listed(partition).unwrap_or_default()
    }

    /// The number of its files, and of the row groups in some partitions, for a scan that has no [`Table::splits`].
    pub fn extent(&self, partitions: &PartitionSet) -> Result<(u64, u64)> {
        let files = (0..self.files.len()).map(|partition| self.files(partition).len() as u64).sum();
        let row_groups =
            self.opened(partitions)?.into_iter().map(|(_, file)| Ok(file.footer()?.num_row_groups() as u64));
        Ok((files, row_groups.sum::<Result<_>>()?))
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.directory
    }

    fn infer(&mut self, merges: bool) -> Result<Vec<Field>> {
        let first = self.schema_file()?;
        self.first_file = Some((first.rows()?, first.size()));
        self.may_convert |= first.has_nanoseconds()?;
        let mut fields = first.fields()?;
        refuse_repeated_names(&fields)?;
        if self.directory.is_one_file() {
            for field in fields.iter_mut().filter(|field| !self.directory.has_field(&field.name)) {
                field.nullable = first.chunks(field)?.iter().any(|chunk| chunk.nulls != Some(0));
            }
        } else if merges {
            for (_, file) in self.opened(&Vec::from_iter(0..self.files.len()))? {
                schema::merge(&mut fields, file.fields()?).map_err(|clash| {
                    let message = format!(
                        "The schema of {} does not merge with those before it: {clash}.",
                        file.path().display()
                    );
                    Error::new("CANNOT_MERGE_SCHEMAS", message)
                })?;
            }
        }
        Ok(fields
            .into_iter()
            .map(|field| Field { data_type: schema::without_void(&field.data_type), ..field })
            .collect())
    }

    /// The first file, unless it is damaged: a query may prune its partition, so the next partition's stands in.
    fn schema_file(&self) -> Result<Arc<ParquetFile>> {
        let mut first_fault = None;
        for partition in 0..self.files.len() {
            let Some(file) = self.listed(partition)?.first() else { continue };
            match file.footer() {
                Ok(_) => return Ok(file.clone()),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        Err(first_fault.unwrap_or_else(|| {
            Error::new("UNABLE_TO_INFER_SCHEMA", format!("There is no Parquet file in {}.", self.directory.place))
        }))
    }

    fn listed(&self, partition: usize) -> Result<&[Arc<ParquetFile>]> {
        if let Some(files) = self.files[partition].get() {
            return Ok(files);
        }
        let stopwatch = &self.directory.stopwatch;
        let file = |file: &DataFile| Arc::new(ParquetFile::new(file, self.takes_nanoseconds, stopwatch.clone()));
        let files = self.directory.files(partition)?.into_iter().map(file).collect();
        Ok(self.files[partition].get_or_init(|| files))
    }

    /// The files of some partitions, each with its partition. An object store is asked for their footers all at once.
    fn opened(&self, partitions: &[usize]) -> Result<Vec<(usize, &Arc<ParquetFile>)>> {
        if self.directory.is_remote {
            self.directory.files_of(partitions)?;
        }
        let mut files = Vec::new();
        for &partition in partitions {
            files.extend(self.listed(partition)?.iter().map(|file| (partition, file)));
        }
        if self.directory.is_remote {
            let unread = Vec::from_iter(files.iter().map(|(_, file)| *file).filter(|file| !file.has_footer()));
            parallel::map(&unread, parallel::REQUESTS, |file| file.footer())?;
        }
        Ok(files)
    }

    fn gather(&self, partitions: &PartitionSet, field: usize) -> Result<ColumnStatistics> {
        let Some(position) = self.directory.partition_position(field) else {
            let files = self.opened(partitions)?.into_iter().map(|(_, file)| &**file);
            return statistics::stored(files, &self.directory.fields[field]);
        };
        let value = |partition: &usize| &self.directory.partitions[*partition].values[position];
        let nulls = self.rows(&partitions.iter().copied().filter(|partition| value(partition).is_null()).collect())?;
        Ok(statistics::of_partitions(partitions.iter().map(value), Some(nulls)))
    }

    /// Whether the backends cannot read these stored fields themselves. A faulty file is left for them to report.
    fn needs_splits(&self, partitions: &[usize], fields: &[Field]) -> bool {
        use DataType::{DayTimeInterval, YearMonthInterval};
        let is_interval = |field: &Field| matches!(field.data_type, YearMonthInterval(..) | DayTimeInterval(..));
        let converts = |file: &Arc<ParquetFile>| fields.iter().any(|field| file.converts(field));
        self.directory.is_remote
            || fields.iter().any(|field| field.data_type.is_nested() || is_interval(field))
            || (self.may_convert && partitions.iter().flat_map(|partition| self.files(*partition)).any(converts))
    }

    pub(crate) fn notice(&self, notice: String) {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }
}

impl Table for ParquetTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn fields(&self) -> &[Field] {
        &self.directory.fields
    }

    fn partition_field_count(&self) -> usize {
        self.directory.partition_fields
    }

    fn partitions(&self) -> &[Partition] {
        &self.directory.partitions
    }

    /// Footers that happen to be cached are not used, or a plan would depend on the queries before it.
    fn guess_rows(&self, partitions: &PartitionSet) -> f64 {
        let bytes = self.directory.guess_bytes(partitions);
        match self.first_file {
            Some((rows, size)) if rows > 0 || bytes == size as f64 => (bytes / size as f64 * rows as f64).round(),
            _ => (bytes / (GUESSED_VALUE_BYTES * self.fields().len().max(1) as f64)).ceil(),
        }
    }

    fn rows(&self, partitions: &PartitionSet) -> Result<u64> {
        self.opened(partitions)?.into_iter().map(|(_, file)| file.rows()).sum()
    }

    fn column_statistics(&self, partitions: &PartitionSet, field: usize) -> Result<ColumnStatistics> {
        let mut known = self.statistics.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (partitions.clone(), field);
        if let Some(statistics) = known.get(&key) {
            return Ok(statistics.clone());
        }
        Ok(known.entry(key).or_insert(self.gather(partitions, field)?).clone())
    }

    fn sample(&self, partitions: &PartitionSet, field: usize) -> Option<Sample> {
        if self.directory.is_remote || self.directory.partition_position(field).is_some() {
            return None;
        }
        let mut known = self.samples.lock().unwrap_or_else(PoisonError::into_inner);
        let take = || {
            let files = Vec::from_iter(self.opened(partitions).ok()?.into_iter().map(|(_, file)| file));
            self.directory.stopwatch.time(|| sample::take(&files, &self.directory.fields[field]))
        };
        known.entry((partitions.clone(), field)).or_insert_with(take).clone()
    }

    fn summary(&self) -> Option<&Summary> {
        self.directory.summary()
    }

    fn splits(self: Arc<Self>, scan: &Scan) -> Result<Option<Vec<Arc<dyn Split>>>> {
        let projection = Arc::new(self.directory.projection(scan));
        if !self.needs_splits(&scan.partitions, &projection.stored) {
            return Ok(None);
        }
        let mut splits: Vec<Arc<dyn Split>> = Vec::new();
        for (partition, file) in self.opened(&scan.partitions)? {
            for group in file.row_groups_for(scan)? {
                let (table, file, projection) = (self.clone(), file.clone(), projection.clone());
                splits.push(Arc::new(RowGroupSplit { table, partition, file, group, projection }));
            }
        }
        Ok(Some(splits))
    }

    fn shown_order(&self) -> Vec<usize> {
        self.directory.shown_order.clone()
    }

    fn metadata_time(&self) -> Duration {
        self.directory.stopwatch.total()
    }

    fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) fn refuse_repeated_names(fields: &[Field]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match fields.iter().find(|field| !seen.insert(field.name.to_lowercase())) {
        Some(field) => {
            Err(Error::new("COLUMN_ALREADY_EXISTS", format!("The table has two columns named `{}`.", field.name)))
        }
        None => Ok(()),
    }
}
