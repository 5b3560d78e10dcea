//! Two tables that have a schema and no files, and ways to bind text against them.

use std::sync::Arc;

use planforge_binder::{Catalog, CatalogEntry, Script, View, bind};
use planforge_ir::{ColumnStatistics, Error, EvalMode, Field, Partition, PartitionSet, Query, Result, Table, TableRef};
use planforge_sql::{StatementKind, parse, parse_schema};

#[derive(Debug)]
struct Empty {
    name: &'static str,
    fields: Vec<Field>,
    partition: Partition,
}

impl Table for Empty {
    fn name(&self) -> &str {
        self.name
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn partition_field_count(&self) -> usize {
        0
    }

    fn partitions(&self) -> &[Partition] {
        std::slice::from_ref(&self.partition)
    }

    fn guess_rows(&self, _: &PartitionSet) -> f64 {
        0.0
    }

    fn rows(&self, _: &PartitionSet) -> Result<u64> {
        Ok(0)
    }

    fn column_statistics(&self, _: &PartitionSet, _: usize) -> Result<ColumnStatistics> {
        Ok(ColumnStatistics::default())
    }
}

fn table(name: &'static str, schema: &str) -> CatalogEntry {
    let table = Empty { name, fields: parse_schema(schema).unwrap(), partition: Partition { values: Vec::new() } };
    CatalogEntry::Table(TableRef::new(Arc::new(table)))
}

/// Binds the query that ends a script of views.
pub fn bound(text: &str) -> Result<Query> {
    let mut catalog = Catalog::default();
    catalog.insert("t", table("t", "a INT, b INT, s STRING, d DATE"));
    catalog.insert("u", table("u", "b BIGINT, c INT"));
    for statement in parse(text)? {
        match statement.kind {
            StatementKind::CreateView { view, .. } => {
                let script = Some(Arc::new(Script { name: "script".to_owned(), text: text.to_owned() }));
                let entry = CatalogEntry::View(View::new(view.clone(), &catalog, EvalMode::Ansi, script)?);
                catalog.insert_as(view.lifetime, &view.name.text, entry);
            }
            StatementKind::Query(query) => {
                let query = bind(&query, &catalog, EvalMode::Ansi)?;
                planforge_ir::validate(&query.plan)?;
                return Ok(query);
            }
            _ => {}
        }
    }
    Err(Error::internal("The script has no query."))
}

/// The lines of a data file, without blank ones and comments.
pub fn cases(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}
