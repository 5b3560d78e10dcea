//! A session's tables and views, and Spark's rules for entering and dropping their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use planforge_binder::Lifetime::{self, Permanent, Temporary};
use planforge_binder::unresolved::Name;
use planforge_binder::{Catalog, CatalogEntry};
use planforge_ir::{Error, Result};
use planforge_sql::IfExists;

#[derive(Debug, Default)]
pub(crate) struct Namespace {
    pub catalog: Catalog,
}

impl Namespace {
    /// Where `t.parquet` lies beside `t.csv` or `t.md`, it is the table.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let is_parquet = |path: &Path| path.extension().is_some_and(|ending| ending == "parquet") || path.is_dir();
        let mut found: BTreeMap<String, (String, PathBuf)> = BTreeMap::new();
        for (name, path) in planforge_storage::list_tables(folder)? {
            match found.get(&name.to_lowercase()) {
                Some(_) if !is_parquet(&path) => {}
                Some((_, other)) if is_parquet(other) => {
                    let message =
                        format!("Both {} and {} would be the table `{name}`.", other.display(), path.display());
                    return Err(Error::new("TABLE_OR_VIEW_ALREADY_EXISTS", message));
                }
                _ => drop(found.insert(name.to_lowercase(), (name, path))),
            }
        }
        found
            .into_values()
            .for_each(|(name, path)| self.catalog.insert(&name, CatalogEntry::Path { path, schema: None }));
        Ok(())
    }

    /// Whether a CREATE statement is to go ahead.
    pub fn admits(&self, lifetime: Lifetime, name: &Name, if_exists: IfExists) -> Result<bool> {
        let (class, fault) = match (self.catalog.get(lifetime, &name.text), if_exists, lifetime) {
            (None, ..) | (_, IfExists::Replace, Temporary) | (Some(CatalogEntry::View(_)), IfExists::Replace, _) => {
                return Ok(true);
            }
            (_, IfExists::Skip, _) => return Ok(false),
            (_, IfExists::Replace, Permanent) => ("EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", "is a table, and not a view"),
            (_, IfExists::Fail, Temporary) => ("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "already exists"),
            (_, IfExists::Fail, Permanent) => ("TABLE_OR_VIEW_ALREADY_EXISTS", "already exists"),
        };
        Err(Error::new(class, format!("`{}` {fault}.", name.text)).at(name.span))
    }

    /// Forgets a name and leaves its files. As in Spark, DROP TABLE takes a view too.
    pub fn remove(&mut self, name: &Name, is_view: bool, if_exists: bool) -> Result<()> {
        if self.catalog.remove(Temporary, &name.text).is_some() {
            return Ok(());
        }
        match self.catalog.get(Permanent, &name.text).map(|entry| matches!(entry, CatalogEntry::View(_))) {
            None if if_exists => {}
            None => {
                let message = format!("There is no table or view `{}`.", name.text);
                let error = Error::new("TABLE_OR_VIEW_NOT_FOUND", message).at(name.span);
                return Err(error.suggest(&name.text, self.catalog.names()));
            }
            Some(false) if is_view => {
                let message = format!("`{}` is a table, and not a view.", name.text);
                let error = Error::new("WRONG_COMMAND_FOR_OBJECT_TYPE", message).at(name.span);
                return Err(error.with_help("use DROP TABLE"));
            }
            Some(_) => drop(self.catalog.remove(Permanent, &name.text)),
        }
        Ok(())
    }
}
