//! The tables, views and SQL functions that a query can name. Names ignore case, and entering files opens nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use planforge_database::Database;
use planforge_functions::{Nullability, Zone};
use planforge_ir::{DataType, Error, EvalMode, Field, Interrupt, Result, TableRef};
use planforge_storage::{Context, Format, Source};

use crate::unresolved::{Expression, ForeignRoutine, Name};
use crate::{Reads, Routine, View};

/// Tables, views and SQL functions by name, and the settings under which they are read.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    entries: BTreeMap<Key, Arc<(String, CatalogEntry)>>,
    /// SQL functions, by their names in lower case.
    pub routines: BTreeMap<Key, Routine>,
    /// Registered foreign functions, by their names in lower case.
    pub foreign: BTreeMap<String, ForeignRoutine>,
    /// What stops the foreign code and the databases that a query calls.
    pub interrupt: Interrupt,
    /// The rows that stand in for a table or a view.
    pub cached: BTreeMap<Key, Cached>,
    /// The session time zone.
    pub zone: Zone,
    /// The other settings that reading files depends on.
    pub reading: Context,
    /// Reads the schema of `from_json`, where that is a constant and no literal.
    pub schema_parser: Option<fn(&str) -> Result<DataType>>,
    /// Where queries run, if not here.
    pub cluster: Option<Arc<dyn Cluster>>,
}

/// The schema of the temporary views that all sessions see. Each is entered as a permanent name after this and a dot.
pub const GLOBAL_VIEWS: &str = "global_temp";

/// A cluster, which reads files that may be out of our reach, and has tables of its own.
pub trait Cluster: std::fmt::Debug + Send + Sync {
    /// Files, as the cluster reads them.
    fn open(&self, name: &str, source: &Source, context: &Context) -> Result<TableRef>;

    /// A table of its catalog, if there is one of this name.
    fn table(&self, name: &[Name]) -> Result<Option<TableRef>>;
}

/// A name in lower case, and the set that it is in.
pub type Key = (String, Lifetime);

/// Spark's two sets of names. A temporary name hides a permanent one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifetime {
    /// A temporary view.
    Temporary,
    /// A table, or any other view.
    Permanent,
}

/// What a name stands for.
#[derive(Clone, Debug)]
pub enum CatalogEntry {
    /// Files, which are listed once for each statement that names them.
    Files(Files),
    /// A table that is already open.
    Table(TableRef),
    /// A query, which is bound afresh wherever it is named.
    View(View),
}

/// A table of files.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// Where they are, and how they are read.
    pub source: Source,
    /// The columns that CREATE TABLE declared.
    pub columns: Vec<ColumnDefinition>,
    /// Whether they lie in the warehouse, and go when the table is dropped.
    pub is_managed: bool,
}

/// A declared column of a table, or a parameter of a SQL function.
#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub data_type: DataType,
    /// The `n` of `VARCHAR(n)`.
    pub max_length: Option<u32>,
    /// Its value where none is given.
    pub default: Option<Expression>,
    /// What DESCRIBE says of it.
    pub comment: Option<String>,
}

/// The place of a cached table's or view's rows.
pub type Cached = Arc<OnceLock<CachedRows>>;

/// Rows that were computed once.
#[derive(Debug)]
pub struct CachedRows {
    /// The rows.
    pub rows: HeldRows,
    /// What they were computed from.
    pub reads: Reads,
}

/// Rows that a session holds.
#[derive(Clone, Debug, PartialEq)]
pub struct HeldRows {
    /// The rows.
    pub table: TableRef,
    /// Whether the table has one more field, the last, that numbers the rows in their order.
    pub is_numbered: bool,
    /// That of each other field.
    pub nullability: Vec<Nullability>,
}

impl ColumnDefinition {
    /// A column with nothing but a name and a type.
    pub fn new(name: Name, data_type: DataType) -> ColumnDefinition {
        ColumnDefinition { name, data_type, max_length: None, default: None, comment: None }
    }

    /// The column of a table of files, any of which may hold NULL.
    pub fn field(&self) -> Field {
        Field { name: self.name.text.clone(), data_type: self.data_type.clone(), nullable: true }
    }
}

impl Catalog {
    /// Enters a permanent name, in place of what it stood for.
    pub fn insert(&mut self, name: &str, entry: CatalogEntry) {
        self.insert_as(Lifetime::Permanent, name, entry);
    }

    /// Enters a name, in place of what it stood for.
    pub fn insert_as(&mut self, lifetime: Lifetime, name: &str, entry: CatalogEntry) {
        self.remove(lifetime, name);
        self.entries.insert((name.to_lowercase(), lifetime), Arc::new((name.to_owned(), entry)));
    }

    /// Forgets a name and the cached rows that came of it, and returns what it stood for.
    pub fn remove(&mut self, lifetime: Lifetime, name: &str) -> Option<CatalogEntry> {
        let key = (name.to_lowercase(), lifetime);
        self.cached.remove(&key);
        self.expire(|reads| reads.names.contains(&key));
        self.entries.remove(&key).map(|named| named.1.clone())
    }

    /// Forgets a name and its own cached rows, and leaves those that came of it.
    pub fn forget(&mut self, key: &Key) {
        self.cached.remove(key);
        self.entries.remove(key);
    }

    /// Drops the cached rows that came of something that has changed. Their next reader computes them again.
    pub fn expire(&mut self, is_stale: impl Fn(&Reads) -> bool) {
        let stale = self.cached.values_mut().filter(|slot| slot.get().is_some_and(|rows| is_stale(&rows.reads)));
        stale.for_each(|slot| *slot = Cached::default());
    }

    /// What a name stands for.
    pub fn get(&self, lifetime: Lifetime, name: &str) -> Option<&CatalogEntry> {
        self.entries.get(&(name.to_lowercase(), lifetime)).map(|named| &named.1)
    }

    /// Gives a table of files another description of the same rows.
    pub fn redescribe(&mut self, key: &Key, source: Source) {
        if let Some((_, CatalogEntry::Files(files))) = self.entries.get_mut(key).map(Arc::make_mut) {
            files.source = source;
        }
    }

    /// Every name as it was entered, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.values().map(|named| named.0.as_str())
    }

    /// Every entry, in alphabetical order.
    pub fn entries(&self) -> impl Iterator<Item = (&Key, &CatalogEntry)> {
        self.entries.iter().map(|(key, named)| (key, &named.1))
    }

    /// Does to its permanent names what was done to those of `old` to make `new`.
    pub fn follow(&mut self, old: &Catalog, new: &Catalog) {
        let keys =
            old.entries.keys().chain(new.entries.keys()).filter(|(_, lifetime)| *lifetime == Lifetime::Permanent);
        for key in keys.filter(|key| old.entries.get(*key).map(Arc::as_ptr) != new.entries.get(*key).map(Arc::as_ptr)) {
            let is_cached = self.cached.contains_key(key);
            self.remove(key.1, &key.0);
            if let Some(named) = new.entries.get(key) {
                self.entries.insert(key.clone(), named.clone());
                self.cached.extend(is_cached.then(|| (key.clone(), Cached::default())));
            }
        }
    }

    /// Opens files for a query to read.
    pub fn open(&self, name: &str, source: &Source, mode: EvalMode) -> Result<TableRef> {
        match &self.cluster {
            _ if source.format == Format::Jdbc => self.database(source)?.open(),
            Some(cluster) => cluster.open(name, source, &self.context(mode)),
            None => planforge_storage::open(name, source, &self.context(mode)),
        }
    }

    /// The table or query of a database that a source's options name.
    pub fn database(&self, source: &Source) -> Result<Database> {
        if self.cluster.is_some() {
            return Err(Error::not_implemented("On Spark, the format jdbc").with_help("use a local backend"));
        }
        let parse = self.schema_parser.unwrap_or(|_| Err(Error::not_implemented("A schema as text")));
        Database::new(source, self.zone, &self.interrupt, parse)
    }

    /// What a source is opened and written under.
    pub fn context(&self, mode: EvalMode) -> Context {
        Context { mode, zone: self.zone, ..self.reading.clone() }
    }
}
