//! Tables: listing, partitions, statistics, readers and writers.
//!
//! A Parquet table opens its first file for the schema, and no other until that file's partition is asked for.

mod chunk;
mod csv;
mod damage;
mod directory;
mod distinct;
mod file;
mod globs;
mod hive;
mod listing;
mod location;
mod open;
mod options;
mod parallel;
mod pruning;
mod row_group;
mod s3;
mod sample;
mod schema;
mod source;
mod statistics;
mod summary;
mod table;
mod text;
mod write;

pub use damage::is_reader_panic;
pub use file::ParquetFile;
pub use listing::list_tables;
pub use location::{EntryKind, Location};
pub use open::{detect_format, list_files, open};
pub use options::Options;
pub use source::{Context, Format, Source};
pub use summary::SummaryFile;
pub use table::ParquetTable;
pub use write::{Replaced, SaveMode, Writer, check_writable, partition_folders, write_table};
