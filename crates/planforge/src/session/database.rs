//! Tables of the format `jdbc`. Dropping one forgets its name, and leaves the database alone.

use planforge_binder::unresolved::{Name, Relation};
use planforge_binder::{CatalogEntry, Files};
use planforge_ir::{Error, Field, Result};
use planforge_sql::TableDefinition;
use planforge_storage::{SaveMode, Source};

use crate::Session;
use crate::memory::{field_of, hold};
use crate::rows::Running;

impl Session {
    /// With a query it replaces the database's table, as in Spark.
    pub(super) fn create_database_table(&mut self, table: &TableDefinition) -> Result<Vec<String>> {
        let TableDefinition { name, source, columns, partitioned_by, query } = table;
        if let Some(column) = columns.first().map(|column| &column.name).or(partitioned_by.first()) {
            let error = Error::new("INVALID_OPTIONS.JDBC", "A table of a database has its own columns and partitions.");
            return Err(error.at(column.span));
        }
        let write = |query| self.save_in_database(query, source, &[], SaveMode::Overwrite);
        let warnings = query.as_ref().map(write).transpose()?.unwrap_or_default();
        let files = Files { source: self.existing_files(name, source)?, ..Files::default() };
        self.namespace.catalog.insert(&name.text, CatalogEntry::Files(files));
        Ok(warnings)
    }

    pub(super) fn save_in_database(
        &self,
        query: &Relation,
        target: &Source,
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        if !partitioned_by.is_empty() {
            return Err(Error::not_implemented("`partitionBy` with the format jdbc"));
        }
        if !self.namespace.catalog.database(target)?.is_to_be_written(mode)? {
            return Ok(Vec::new());
        }
        let prepared = self.prepare(query, None)?;
        planforge_binder::check_columns(&prepared.logical, query)?;
        let declared = prepared.logical.outputs.iter().zip(&prepared.declared);
        let fields =
            declared.map(|(output, (own, _))| Field { nullable: own.is_nullable, ..field_of(output) }).collect();
        self.write_to_database(
            target,
            fields,
            mode,
            self.execute(&prepared.logical, &prepared.reads, prepared.warnings)?,
        )
    }

    /// The rows are all computed first, so that the query may read the table, and the database waits for nothing.
    pub(super) fn write_to_database(
        &self,
        target: &Source,
        fields: Vec<Field>,
        mode: SaveMode,
        Running { batches, warnings, notices, .. }: Running,
    ) -> Result<Vec<String>> {
        let held = hold("The rows for a database", &self.resources.memory, batches)?;
        self.namespace.catalog.database(target)?.write(fields, mode, held)?;
        Ok([warnings, notices.take()].concat())
    }
}
