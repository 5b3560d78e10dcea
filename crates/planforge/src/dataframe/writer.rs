//! A frame's rows to files and tables.

use planforge_binder::unresolved::Name;
use planforge_ir::Result;
use planforge_storage::Source;

use super::{DataFrame, Reader, SaveMode, names};
use crate::Session;

/// How a frame is to be written. Unless it is told otherwise it writes Parquet, and fails if the target exists.
/// Each of its actions gives the warnings of the write, such as of rows that a lenient reader dropped.
#[derive(Clone, Debug)]
#[must_use]
pub struct Writer {
    rows: DataFrame,
    /// The format and the options, which are given as a reader's are.
    files: Reader,
    mode: SaveMode,
    partitioned_by: Vec<Name>,
}

impl DataFrame {
    /// Starts to describe a write.
    pub fn write(&self) -> Writer {
        Writer { rows: self.clone(), files: Reader::new(), mode: SaveMode::ErrorIfExists, partitioned_by: Vec::new() }
    }
}

impl Writer {
    /// `parquet`, `csv` or `json`.
    pub fn format(self, name: &str) -> Writer {
        Writer { files: self.files.format(name), ..self }
    }

    /// One of Spark's options for the format, such as `compression`.
    pub fn option(self, key: &str, value: impl ToString) -> Writer {
        Writer { files: self.files.option(key, value), ..self }
    }

    /// What to do if the target exists.
    pub fn mode(self, mode: SaveMode) -> Writer {
        Writer { mode, ..self }
    }

    /// A folder for each value of these columns.
    pub fn partition_by(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Writer {
        Writer { partitioned_by: names(columns), ..self }
    }

    /// Writes to a folder or a URL.
    pub fn save(self, session: &mut Session, path: &str) -> Result<Vec<String>> {
        let target = Source { paths: vec![path.to_owned()], ..self.files.source? };
        session.save(&self.rows.relation()?, &target, &self.partitioned_by, self.mode)
    }

    /// Writes to a database's table, given a URL such as `jdbc:mysql://host/shop`.
    pub fn jdbc(self, session: &mut Session, url: &str, table: &str) -> Result<Vec<String>> {
        let target = self.files.format("jdbc").option("url", url).option("dbtable", table).source?;
        session.save(&self.rows.relation()?, &target, &self.partitioned_by, self.mode)
    }

    /// Writes to a table, which is made if there is none. The option `path` says where.
    pub fn save_as_table(self, session: &mut Session, name: &str) -> Result<Vec<String>> {
        let mut target = self.files.source?;
        target.paths.extend(target.options.remove("path"));
        session.save_as_table(&self.rows.relation()?, name, &target, &self.partitioned_by, self.mode)
    }

    /// `INSERT INTO` a table, by position, or `INSERT OVERWRITE` in the mode [`SaveMode::Overwrite`].
    pub fn insert_into(self, session: &mut Session, name: &str) -> Result<Vec<String>> {
        session.insert_into(&self.rows.relation()?, (&self.files.source?, name), &self.partitioned_by, self.mode)
    }
}
