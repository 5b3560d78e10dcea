//! A session's tables, views and SQL functions, and Spark's rules for entering and dropping their names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use planforge_binder::Lifetime::{self, Permanent, Temporary};
use planforge_binder::unresolved::{Name, Relation, RelationKind};
use planforge_binder::{Catalog, CatalogEntry, Files, Key};
use planforge_ir::{Error, Result};
use planforge_sql::{IfExists, TableName};
use planforge_storage::{Format, Source};

#[derive(Clone, Debug)]
pub(crate) struct Namespace {
    pub catalog: Catalog,
}

impl Default for Namespace {
    fn default() -> Namespace {
        let mut catalog = Catalog::default();
        catalog.schema_parser = Some(planforge_sql::parse_type);
        Namespace { catalog }
    }
}

/// The relation that reads the entry with this key.
pub(crate) fn relation_of((name, lifetime): &Key) -> Relation {
    let schema = (*lifetime == Permanent).then(|| Name::new("default"));
    Relation::new(RelationKind::Table(schema.into_iter().chain([Name::new(name)]).collect()), None)
}

impl Namespace {
    pub fn add_path(&mut self, name: &str, path: &Path) {
        let source = Source { format: Format::Detect, paths: vec![path.display().to_string()], ..Source::default() };
        self.catalog.insert(name, CatalogEntry::Files(Files { source, ..Files::default() }));
    }

    /// Where `t.parquet` lies beside `t.csv`, it is the table, and so is `t.csv` beside `t.md`.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let rank = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            match name.trim_end_matches(".gz").rsplit('.').next() {
                _ if path.is_dir() => 2,
                Some("parquet") => 2,
                Some("csv" | "tsv" | "json" | "jsonl" | "ndjson") => 1,
                _ => 0,
            }
        };
        let mut found: BTreeMap<String, Vec<(String, PathBuf)>> = BTreeMap::new();
        for (name, path) in planforge_storage::list_tables(folder)? {
            found.entry(name.to_lowercase()).or_default().push((name, path));
        }
        for mut namesakes in found.into_values() {
            namesakes.sort_by_key(|(_, path)| std::cmp::Reverse(rank(path)));
            let (name, path) = &namesakes[0];
            if let Some((_, other)) = namesakes.get(1).filter(|(_, other)| rank(other) == rank(path).max(1)) {
                let message = format!("Both {} and {} would be the table `{name}`.", path.display(), other.display());
                return Err(Error::new("TABLE_OR_VIEW_ALREADY_EXISTS", message).with_help("name each with --table"));
            }
            self.add_path(name, path);
        }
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

    /// What a statement's name stands for.
    pub fn find(&self, TableName { name, is_qualified }: &TableName) -> Result<(Key, &CatalogEntry)> {
        let lifetimes = [Temporary, Permanent].into_iter().skip(usize::from(*is_qualified));
        let mut found = lifetimes.filter_map(|lifetime| Some((lifetime, self.catalog.get(lifetime, &name.text)?)));
        let (lifetime, entry) = found.next().ok_or_else(|| {
            let message = format!("There is no table or view `{}`.", name.text);
            Error::new("TABLE_OR_VIEW_NOT_FOUND", message).at(name.span).suggest(&name.text, self.catalog.names())
        })?;
        Ok(((name.text.to_lowercase(), lifetime), entry))
    }

    /// The files of a table, for a statement that takes no view. INSERT takes a temporary view of files too.
    pub fn files(&self, table: &TableName, statement: &str) -> Result<&Files> {
        match self.find(table)? {
            ((_, lifetime), CatalogEntry::Files(files)) if lifetime == Permanent || statement == "INSERT" => Ok(files),
            _ => {
                let message = format!("{statement} needs a table, and `{}` is a view.", table.name.text);
                Err(Error::new("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", message).at(table.name.span))
            }
        }
    }

    /// What a DROP statement is to forget, if anything. As in Spark, DROP TABLE takes a view too.
    pub fn to_drop(&self, table: &TableName, is_view: bool, if_exists: bool) -> Result<Option<(Key, &CatalogEntry)>> {
        match self.find(table) {
            Err(_) if if_exists => Ok(None),
            Ok(((_, Permanent), CatalogEntry::Files(_))) if is_view => {
                let message = format!("`{}` is a table, and not a view.", table.name.text);
                let error = Error::new("WRONG_COMMAND_FOR_OBJECT_TYPE", message).at(table.name.span);
                Err(error.with_help("use DROP TABLE"))
            }
            found => found.map(Some),
        }
    }

    pub fn drop_function(&mut self, name: &Name, lifetime: Lifetime, if_exists: bool) -> Result<()> {
        let key = name.text.to_lowercase();
        let was_foreign = lifetime == Temporary && self.catalog.foreign.remove(&key).is_some();
        let (class, fault) =
            match self.catalog.routines.remove(&(key.clone(), lifetime)).map(drop).or(was_foreign.then_some(())) {
                Some(()) => {
                    self.catalog.expire(|_| true);
                    return Ok(());
                }
                None if planforge_binder::is_built_in(&key) => ("FORBIDDEN_OPERATION", "is built in"),
                None if self.catalog.routines.contains_key(&(key, Temporary)) => {
                    ("EXPECT_PERSISTENT_FUNCTION_NOT_TEMP", "is temporary: use DROP TEMPORARY FUNCTION")
                }
                None if if_exists => return Ok(()),
                None if lifetime == Temporary => ("ROUTINE_NOT_FOUND", "cannot be found"),
                None => ("UNRESOLVED_ROUTINE", "cannot be found"),
            };
        Err(Error::new(class, format!("The function `{}` {fault}.", name.text)).at(name.span))
    }
}
