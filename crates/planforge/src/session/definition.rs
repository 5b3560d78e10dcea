//! The statements that change a session. One that fails leaves the session, and the disk, as they were.

use std::path::PathBuf;

use planforge_binder::unresolved::{Name, Relation};
use planforge_binder::{CatalogEntry, Lifetime, TableSchema, View};
use planforge_ir::{Error, Field, Output, Result};
use planforge_sql::StatementKind;
use planforge_storage::ParquetTable;

use crate::{Session, Statement};

impl Session {
    /// Carries out a statement that is no query, and gives the optimizer's warnings.
    pub(super) fn define(&mut self, statement: &Statement) -> Result<Vec<String>> {
        match &*statement.kind {
            StatementKind::Query(_) => return Err(Error::internal("A query defines nothing.")),
            StatementKind::CreateView { view, if_exists } => {
                if self.namespace.admits(view.lifetime, &view.name, *if_exists)? {
                    let (catalog, script) = (&mut self.namespace.catalog, statement.origin.script.clone());
                    let entry = CatalogEntry::View(View::new(view.clone(), catalog, self.settings.mode, Some(script))?);
                    catalog.insert_as(view.lifetime, &view.name.text, entry);
                }
            }
            StatementKind::CreateFileView { name, path, if_exists } => {
                if self.namespace.admits(Lifetime::Temporary, name, *if_exists)? {
                    let entry = existing_files(name, local_path(path)?)?;
                    self.namespace.catalog.insert_as(Lifetime::Temporary, &name.text, entry);
                }
            }
            StatementKind::CreateTable { name, partitioned_by, location, query, if_exists } => {
                if self.namespace.admits(Lifetime::Permanent, name, *if_exists)? {
                    return self.create_table(name, partitioned_by, location.as_deref(), query.as_ref());
                }
            }
            StatementKind::DropView { name, if_exists } => self.namespace.remove(name, true, *if_exists)?,
            StatementKind::DropTable { name, if_exists } => self.namespace.remove(name, false, *if_exists)?,
            StatementKind::Set { key, value } => self.set(key, value)?,
        }
        Ok(Vec::new())
    }

    fn create_table(
        &mut self,
        name: &Name,
        partitioned_by: &[Name],
        location: Option<&str>,
        query: Option<&Relation>,
    ) -> Result<Vec<String>> {
        let path = local_path(location.ok_or_else(|| Error::not_implemented("CREATE TABLE without LOCATION"))?)?;
        let Some(relation) = query else {
            if let Some(column) = partitioned_by.first() {
                let message = "The partitions of existing files are found by themselves: leave PARTITIONED BY out.";
                return Err(Error::new("SPECIFY_PARTITION_IS_NOT_ALLOWED", message).at(column.span));
            }
            self.namespace.catalog.insert(&name.text, existing_files(name, path)?);
            return Ok(Vec::new());
        };
        let mut logical = planforge_binder::bind(relation, &self.namespace.catalog, self.settings.mode)?;
        move_last(&mut logical.outputs, partitioned_by)?;
        let field = |Output { name, column }: &Output| Field {
            name: name.clone(),
            data_type: column.data_type.clone(),
            nullable: true,
        };
        let (fields, partition_fields): (Vec<_>, _) =
            (logical.outputs.iter().map(field).collect(), partitioned_by.len());
        let optimized = self.optimize(&logical)?;
        let mut batches = self.backend.execute(&optimized.query, &self.resources)?;
        planforge_storage::write_table(&path, &fields, partition_fields, &mut batches)?;
        // Folders do not record their columns' types: the string `007` would come back as a number.
        let schema = (partition_fields > 0).then_some(TableSchema { fields, partition_fields });
        self.namespace.catalog.insert(&name.text, CatalogEntry::Path { path, schema });
        Ok(optimized.warnings)
    }
}

fn move_last(outputs: &mut [Output], partitioned_by: &[Name]) -> Result<()> {
    for (moved, Name { text, span }) in partitioned_by.iter().enumerate() {
        match outputs.iter().position(|output| output.name.to_lowercase() == text.to_lowercase()) {
            Some(place) if place + moved < outputs.len() => outputs[place..].rotate_left(1),
            Some(_) => {
                let message = format!("The partition column `{text}` is named twice.");
                return Err(Error::new("COLUMN_ALREADY_EXISTS", message).at(*span));
            }
            None => {
                let error = Error::new("COLUMN_NOT_DEFINED_IN_TABLE", format!("The table has no column `{text}`."));
                return Err(error.at(*span).suggest(text, outputs.iter().map(|output| output.name.as_str())));
            }
        }
    }
    Ok(())
}

fn existing_files(name: &Name, path: PathBuf) -> Result<CatalogEntry> {
    ParquetTable::open(&name.text, &path)?;
    Ok(CatalogEntry::Path { path, schema: None })
}

/// Taken as it stands, `s3://bucket/table` would be written into a local folder named `s3:`.
fn local_path(location: &str) -> Result<PathBuf> {
    let path = location.strip_prefix("file:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
    match (path, location.split_once(":/")) {
        (Some(path), _) if path.starts_with('/') => Ok(path.into()),
        (_, Some((scheme, _))) if !scheme.contains('/') => {
            Err(Error::not_implemented(format_args!("The location {location}, which is not a local path,")))
        }
        _ if location.is_empty() => Err(Error::new("INVALID_EMPTY_LOCATION", "The location is empty.")),
        _ => Ok(location.into()),
    }
}
