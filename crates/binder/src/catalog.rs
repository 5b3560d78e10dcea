//! The tables and views that a query can name. Names ignore case, and entering a path opens nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use planforge_ir::{EvalMode, Field, TableRef};

use crate::unresolved::{Name, Relation};

/// Tables and views by name.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    entries: BTreeMap<String, (String, CatalogEntry)>,
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum CatalogEntry {
    /// A Parquet file or folder. It is listed once for each statement that names it.
    Path {
        /// Where it is.
        path: PathBuf,
        /// Its schema, if that is not to be read from its first file.
        schema: Option<TableSchema>,
    },
    /// A table that is already open.
    Table(TableRef),
    /// A query, which is bound afresh wherever it is named.
    View(View),
}

/// The columns of a stored table.
#[derive(Clone, Debug)]
pub struct TableSchema {
    /// All its columns, with the partition columns last.
    pub fields: Vec<Field>,
    /// How many are partition columns.
    pub partition_fields: usize,
}

/// A named query.
#[derive(Clone, Debug)]
pub struct View {
    /// Its rows.
    pub query: Relation,
    /// New names for all its columns, or none.
    pub columns: Vec<Name>,
    /// The mode under which it was created. As in Spark, a later `SET` does not change its meaning.
    pub mode: EvalMode,
    /// The text that its spans refer to.
    pub script: Option<Arc<Script>>,
}

/// The text of a script, kept so that an error in a view can show its place.
#[derive(Clone, Debug)]
pub struct Script {
    /// What messages call it.
    pub name: String,
    /// The text.
    pub text: String,
}

impl Catalog {
    /// Enters a name, and returns what it stood for before.
    pub fn insert(&mut self, name: &str, entry: CatalogEntry) -> Option<CatalogEntry> {
        self.entries.insert(name.to_lowercase(), (name.to_owned(), entry)).map(|(_, entry)| entry)
    }

    /// Forgets a name, and returns what it stood for.
    pub fn remove(&mut self, name: &str) -> Option<CatalogEntry> {
        self.entries.remove(&name.to_lowercase()).map(|(_, entry)| entry)
    }

    /// What a name stands for.
    pub fn get(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.get(&name.to_lowercase()).map(|(_, entry)| entry)
    }

    /// Every name as it was entered, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.values().map(|(name, _)| name.as_str())
    }
}
