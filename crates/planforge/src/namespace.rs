//! A session's tables and views. As with Spark's temporary views, a view hides a table of its name until it is dropped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use planforge_binder::unresolved::Name;
use planforge_binder::{Catalog, CatalogEntry};
use planforge_ir::{Error, Result};
use planforge_sql::IfExists;

#[derive(Debug, Default)]
pub(crate) struct Namespace {
    tables: Catalog,
    views: Catalog,
    visible: Catalog,
}

impl Namespace {
    /// What queries see.
    pub fn catalog(&self) -> &Catalog {
        &self.visible
    }

    pub fn add_table(&mut self, name: &str, entry: CatalogEntry) {
        self.tables.insert(name, entry);
        self.refresh(name);
    }

    pub fn add_view(&mut self, name: &str, entry: CatalogEntry) {
        self.views.insert(name, entry);
        self.refresh(name);
    }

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
        found.into_values().for_each(|(name, path)| self.add_table(&name, CatalogEntry::Path { path, schema: None }));
        Ok(())
    }

    /// Whether a CREATE VIEW is to go ahead.
    pub fn admits_view(&self, name: &Name, if_exists: IfExists) -> Result<bool> {
        admits(&self.views, name, if_exists, "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS")
    }

    /// Whether a CREATE TABLE is to go ahead.
    pub fn admits_table(&self, name: &Name, if_exists: IfExists) -> Result<bool> {
        if if_exists == IfExists::Replace {
            return Err(Error::new("UNSUPPORTED_FEATURE.TABLE_OPERATION", "A Parquet table cannot be replaced."));
        }
        admits(&self.tables, name, if_exists, "TABLE_OR_VIEW_ALREADY_EXISTS")
    }

    pub fn drop_view(&mut self, name: &Name, if_exists: bool) -> Result<()> {
        if self.views.get(&name.text).is_none() && self.tables.get(&name.text).is_some() {
            let message = format!("`{}` is a table, and not a view.", name.text);
            return Err(Error::new("WRONG_COMMAND_FOR_OBJECT_TYPE", message).at(name.span).with_help("use DROP TABLE"));
        }
        self.drop_table(name, if_exists)
    }

    /// Forgets a name and leaves its files. As in Spark, this drops a temporary view too.
    pub fn drop_table(&mut self, name: &Name, if_exists: bool) -> Result<()> {
        if self.views.remove(&name.text).or_else(|| self.tables.remove(&name.text)).is_none() && !if_exists {
            let error = Error::new("TABLE_OR_VIEW_NOT_FOUND", format!("There is no table or view `{}`.", name.text));
            return Err(error.at(name.span).suggest(&name.text, self.visible.names()));
        }
        self.refresh(&name.text);
        Ok(())
    }

    fn refresh(&mut self, name: &str) {
        match self.views.get(name).or(self.tables.get(name)) {
            Some(entry) => self.visible.insert(name, entry.clone()),
            None => self.visible.remove(name),
        };
    }
}

fn admits(taken: &Catalog, name: &Name, if_exists: IfExists, class: &'static str) -> Result<bool> {
    match (taken.get(&name.text), if_exists) {
        (None, _) | (_, IfExists::Replace) => Ok(true),
        (_, IfExists::Skip) => Ok(false),
        (_, IfExists::Fail) => Err(Error::new(class, format!("`{}` already exists.", name.text)).at(name.span)),
    }
}
