//! Files as a statement or a DataFrame names them, before any is opened.

use std::collections::BTreeMap;

use planforge_functions::Zone;
use planforge_ir::{EvalMode, Field};

/// Where a table's files are, and how they are read and written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// Their format.
    pub format: Format,
    /// Files, folders and globs, as local paths or URLs.
    pub paths: Vec<String>,
    /// Spark's options, with their names in lower case.
    pub options: BTreeMap<String, String>,
    /// The declared columns, if there are any.
    pub schema: Option<Vec<Field>>,
    /// How many of those, the last, are declared to be partition columns.
    pub partition_fields: usize,
    /// The places of the declared columns in the order of `SELECT *`, if that is another.
    pub shown_order: Option<Vec<usize>>,
}

/// A format of files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Parquet.
    #[default]
    Parquet,
    /// CSV, with Spark's defaults.
    Csv,
    /// JSON, with Spark's defaults.
    Json,
    /// Lines of text, in one column `value`.
    Text,
    /// No files, but a table of a database, which the options name.
    Jdbc,
    /// The one that the files' endings say, read as a person expects. `--data` and `--table` have this.
    Detect,
}

impl Format {
    /// The format that the ending of a file's name stands for.
    pub(crate) fn of_ending(ending: &str) -> Option<Format> {
        match ending.to_lowercase().as_str() {
            "parquet" | "parq" | "pq" => Some(Format::Parquet),
            "csv" | "tsv" | "tab" | "psv" => Some(Format::Csv),
            "json" | "jsonl" | "ndjson" => Some(Format::Json),
            _ => None,
        }
    }
}

/// The session's settings that reading depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    /// Whether a folder's name that is no value of its column's declared date or timestamp type is an error, or NULL.
    pub mode: EvalMode,
    /// The session time zone.
    pub zone: Zone,
    /// How many threads may infer a schema.
    pub threads: usize,
    /// `spark.sql.parquet.mergeSchema`.
    pub merge_schema: bool,
    /// `spark.sql.columnNameOfCorruptRecord`.
    pub corrupt_record_column: String,
    /// `spark.sql.sources.partitionColumnTypeInference.enabled`.
    pub infers_partition_types: bool,
    /// `spark.sql.csv.parser.columnPruning.enabled`: a CSV line is judged only by the columns that are read.
    pub prunes_csv_columns: bool,
}

impl Default for Context {
    fn default() -> Context {
        Context {
            mode: EvalMode::Ansi,
            zone: Zone::default(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            merge_schema: false,
            corrupt_record_column: "_corrupt_record".to_owned(),
            infers_partition_types: true,
            prunes_csv_columns: true,
        }
    }
}
