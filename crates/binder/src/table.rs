//! Relations that are named: common table expressions, views, tables and files, in that order of precedence.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use planforge_ir::{Error, Operator, Plan, Result, Scan, ScanColumn, TableRef};
use planforge_storage::ParquetTable;

use crate::binder::{Binder, Bound, Context};
use crate::unresolved::Name;
use crate::{CatalogEntry, TableSchema, View};

const MISSING_FORMATS: [&str; 7] = ["avro", "binaryfile", "csv", "json", "orc", "text", "xml"];

impl Binder<'_> {
    pub fn table(&mut self, name: &[Name]) -> Result<Bound> {
        let found = match name {
            [name] => self.lookup(name)?,
            [format, path] if format.key() == "parquet" => {
                let file = Path::new(&path.text);
                let table_name = file.file_stem().and_then(|stem| stem.to_str()).unwrap_or(&path.text);
                Some(self.open(format!("parquet.`{}`", path.text), table_name, file, None)?)
            }
            [format, _] if MISSING_FORMATS.contains(&format.key().as_str()) => {
                return Err(Error::not_implemented(format_args!("The format {}", format.key())).at(format.span));
            }
            _ => None,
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
        if self.views.contains(&key) {
            let message = format!("The view `{}` reads itself: {} -> {key}.", name.text, self.views.join(" -> "));
            return Err(Error::new("RECURSIVE_VIEW", message));
        }
        let entry = self.catalog.get(&key);
        let bind = |entry: &CatalogEntry| match entry {
            CatalogEntry::Table(table) => Ok(self.scan(table.clone())),
            CatalogEntry::Path { path, schema } => self.open(key.clone(), &key, path, schema.as_ref()),
            CatalogEntry::View(view) => self.view(&key, view).map_err(|error| match &view.script {
                Some(script) if error.span().is_some() => error.in_file(&script.name, &script.text),
                _ => error,
            }),
        };
        entry.map(bind).transpose()
    }

    fn open(&mut self, key: String, name: &str, path: &Path, schema: Option<&TableSchema>) -> Result<Bound> {
        if let Some(table) = self.opened.get(&key) {
            return Ok(self.scan(table.clone()));
        }
        let table = TableRef::new(Arc::new(match schema {
            Some(schema) => ParquetTable::open_with_schema(name, path, schema.fields.clone(), schema.partition_fields)?,
            None => ParquetTable::open(name, path)?,
        }));
        self.opened.insert(key, table.clone());
        Ok(self.scan(table))
    }

    fn scan(&mut self, table: TableRef) -> Bound {
        let columns = (table.fields().iter().enumerate())
            .map(|(field, read)| ScanColumn {
                field,
                column: self.allocator.fresh(&*read.name, read.data_type.clone()),
            })
            .collect();
        let scan = Scan { partitions: table.all_partitions(), table, columns, conditions: Vec::new() };
        Bound::of(Plan::new(Operator::Scan(scan), Vec::new()))
    }

    pub fn view(&mut self, name: &str, view: &View) -> Result<Bound> {
        self.views.push(name.to_lowercase());
        let bound = self.relation_in(Context { mode: view.mode, outer: None, definition: None }, &view.query);
        self.views.pop();
        let bound = bound?;
        let count = bound.scope.visible().count();
        let bound = bound.renamed(None, &view.columns).map_err(|error| {
            let class = match count > view.columns.len() {
                true => "CREATE_VIEW_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS",
                false => "CREATE_VIEW_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
            };
            Error::new(class, error.message()).at(error.span())
        })?;
        let mut seen = HashSet::new();
        if let Some(repeated) = bound.scope.visible().find(|attribute| !seen.insert(attribute.name.to_lowercase())) {
            let message = format!("The view `{name}` has two columns named `{}`.", repeated.name);
            return Err(
                Error::new("COLUMN_ALREADY_EXISTS", message).at(Name::span_of(&view.columns).or(view.query.span()))
            );
        }
        Ok(bound)
    }
}
