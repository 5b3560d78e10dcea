//! Relations that are named: common table expressions, views, tables and files, in that order of precedence.

use std::collections::BTreeSet;

use planforge_ir::{Error, Operator, Plan, Result, Scan, ScanColumn, SortKey, TableRef};
use planforge_storage::{Format, Source};

use crate::binder::{Binder, Bound};
use crate::scope::Attribute;
use crate::unresolved::Name;
use crate::{CachedRows, CatalogEntry, GLOBAL_VIEWS, HeldRows, Key, Lifetime};

const FORMATS: [(&str, Format); 5] = [
    ("csv", Format::Csv),
    ("jdbc", Format::Jdbc),
    ("json", Format::Json),
    ("parquet", Format::Parquet),
    ("text", Format::Text),
];
const MISSING_FORMATS: [&str; 7] = ["avro", "binaryfile", "delta", "hive", "iceberg", "orc", "xml"];

/// What binding a query came upon.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// The files that it opened, each with its table.
    pub opened: Vec<(Source, TableRef)>,
    /// The tables and views that it named, also inside views.
    pub names: BTreeSet<Key>,
    /// The paths of its files, and of those behind the cached rows that it reads.
    pub paths: BTreeSet<String>,
}

/// The format that `USING` names.
pub fn format_named(name: &Name) -> Result<Format> {
    let key = name.key();
    let known = key.strip_prefix("org.apache.spark.sql.").unwrap_or(&key);
    match FORMATS.iter().find(|(format, _)| *format == known) {
        Some((_, format)) => Ok(*format),
        None if MISSING_FORMATS.contains(&known) => Err(Error::not_implemented(format_args!("The format {known}"))),
        None => Err(Error::new("DATA_SOURCE_NOT_FOUND", format!("There is no format `{}`.", name.text))
            .suggest(known, FORMATS.map(|(format, _)| format))),
    }
    .map_err(|error| error.at(name.span))
}

impl Binder<'_> {
    pub fn table(&mut self, name: &[Name]) -> Result<Bound> {
        let found = match name {
            [name] => self.lookup(name)?,
            [format, path] if format_named(format).err().is_none_or(|error| error.class() == "NOT_IMPLEMENTED") => {
                let paths = vec![path.text.clone()];
                Some(self.read(&Source { format: format_named(format)?, paths, ..Source::default() })?)
            }
            [schema, view] if schema.key() == GLOBAL_VIEWS => {
                self.entry(Lifetime::Permanent, &Name::new(format!("{GLOBAL_VIEWS}.{}", view.text)))?
            }
            _ => Name::in_default_schema(name).map_or(Ok(None), |name| self.entry(Lifetime::Permanent, name))?,
        };
        let found = match (found, &self.catalog.cluster) {
            (None, Some(cluster)) => cluster.table(name)?.map(|table| self.scan(table)),
            (found, _) => found,
        };
        let found = found.ok_or_else(|| {
            let known = self.definitions_in_sight().map(|(_, name)| name.text.as_str());
            Error::new("TABLE_OR_VIEW_NOT_FOUND", format!("The table or view {} cannot be found.", Name::quoted(name)))
                .suggest(name.last().map_or("", |last| &last.text), known.chain(self.catalog.names()))
        })?;
        found.renamed(name.last(), &[])
    }

    fn lookup(&mut self, name: &Name) -> Result<Option<Bound>> {
        let key = name.key();
        let definition = self.definitions_in_sight().find(|(_, defined)| defined.key() == key).map(|(place, _)| place);
        if let Some(place) = definition {
            return self.reference(place).map(Some);
        }
        let is_in_sight = self.context.temporaries.as_ref().is_none_or(|names| names.contains(&key));
        if !is_in_sight || self.catalog.get(Lifetime::Temporary, &key).is_none() {
            return self.entry(Lifetime::Permanent, name);
        }
        self.named_temporaries.extend(self.context.temporaries.is_none().then_some(key));
        self.entry(Lifetime::Temporary, name)
    }

    fn entry(&mut self, lifetime: Lifetime, name: &Name) -> Result<Option<Bound>> {
        let key = name.key();
        let Some(entry) = self.catalog.get(lifetime, &key) else { return Ok(None) };
        if self.views.contains(&(key.clone(), lifetime)) {
            let chain: Vec<&str> = self.views.iter().map(|(view, _)| view.as_str()).collect();
            let message = format!("The view `{}` reads itself: {} -> {key}.", name.text, chain.join(" -> "));
            return Err(Error::new("RECURSIVE_VIEW", message));
        }
        self.reads.names.insert((key.clone(), lifetime));
        // Cached rows must not hide that a new view reads itself.
        let cached = self.catalog.cached.get(&(key.clone(), lifetime)).and_then(|slot| slot.get());
        if let Some(rows) = cached.filter(|rows| !self.views.iter().any(|view| rows.reads.names.contains(view))) {
            return Ok(Some(self.cached(rows)));
        }
        Ok(Some(match entry {
            CatalogEntry::Table(table) => self.scan(table.clone()),
            CatalogEntry::Files(files) => self.open(&key, &files.source)?,
            CatalogEntry::View(view) => self.view(view)?,
        }))
    }

    /// Binds files that have no name but their paths.
    pub fn read(&mut self, source: &Source) -> Result<Bound> {
        self.open(&source.paths.join(", "), source)
    }

    fn open(&mut self, name: &str, source: &Source) -> Result<Bound> {
        if let Some((_, table)) = self.reads.opened.iter().find(|(own, table)| own == source && table.name() == name) {
            return Ok(self.scan(table.clone()));
        }
        let table = self.catalog.open(name, source, self.context.mode)?;
        self.reads.opened.push((source.clone(), table.clone()));
        self.reads.paths.extend(source.paths.iter().cloned());
        Ok(self.scan(table))
    }

    fn cached(&mut self, rows: &CachedRows) -> Bound {
        self.reads.names.extend(rows.reads.names.iter().cloned());
        self.reads.paths.extend(rows.reads.paths.iter().cloned());
        self.held_rows(&rows.rows)
    }

    pub fn held_rows(&mut self, rows: &HeldRows) -> Bound {
        let Bound { plan, scope, .. } = self.scan(rows.table.clone());
        scope.visible().zip(&rows.nullability).for_each(|(each, own)| self.declared.set(&each.column, own.clone()));
        let mut attributes = scope.attributes().to_vec();
        let number = attributes.pop_if(|_| rows.is_numbered);
        let order = number.map(|number| SortKey { column: number.column, descending: false, nulls_first: true });
        Bound { plan, scope: attributes.into_iter().collect(), order: order.into_iter().collect() }
    }

    pub fn scan(&mut self, table: TableRef) -> Bound {
        let columns: Vec<ScanColumn> = (table.fields().iter().enumerate())
            .map(|(field, read)| ScanColumn {
                field,
                column: self.allocator.fresh(&*read.name, read.data_type.clone()),
            })
            .collect();
        let scope = table.shown_order().into_iter().map(|field| Attribute::of(&columns[field].column)).collect();
        let scan = Scan { partitions: table.all_partitions(), table, columns, conditions: Vec::new() };
        Bound { plan: Plan::new(Operator::Scan(scan), Vec::new()), scope, order: Vec::new() }
    }
}
