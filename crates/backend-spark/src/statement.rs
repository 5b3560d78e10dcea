//! A physical plan as one statement, with the tables that it names: as a message for a server, or as a script for a person.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::datatypes::{self, Schema};
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::{self as proto, batches};
use planforge_functions::layout;
use planforge_ir::{ColumnAllocator, Error, EvalMode, Field, Query, Result, Scan, ScanColumn, TableRef};
use planforge_sql::print::{self, Named, identifier, string};
use planforge_storage::Source;

use crate::table::{ClusterTable, Place, column_list, format_name, relation};
use crate::{SparkBackend, numbered_name};

/// Spark takes messages of up to 128 MB.
const MOST_SENT_BYTES: usize = 120 << 20;

fn field_names(table: &TableRef) -> Vec<String> {
    table.fields().iter().map(|field| field.name.clone()).collect()
}

impl SparkBackend {
    /// The query's text. `name` is asked once for each table.
    fn text(&self, query: &Query, mut name: impl FnMut(&TableRef) -> Result<Named>) -> Result<String> {
        let mut known: Vec<(TableRef, Named)> = Vec::new();
        print::query(query, self.mode, self.zone, &mut |table| {
            if let Some((_, named)) = known.iter().find(|(own, _)| own == table) {
                return Ok(named.clone());
            }
            name(table).inspect(|named| known.push((table.clone(), named.clone())))
        })
    }

    /// The relation of a statement that is `start` and then the query.
    pub(crate) fn message(&self, start: &str, query: &Query) -> Result<proto::Relation> {
        // Spark enters each as a temporary view while it reads the statement.
        static VIEWS: AtomicU64 = AtomicU64::new(1);
        let mut references = Vec::new();
        let text = self.text(query, |table| {
            let (input, fields) = match table.downcast::<ClusterTable>() {
                Some(own) => match &own.place {
                    Place::Catalog(name) => return Ok(Named { text: name.clone(), fields: field_names(table) }),
                    kept @ Place::Kept(_) => (kept.relation(), (0..table.fields().len()).map(numbered_name).collect()),
                    files => (files.relation(), field_names(table)),
                },
                None => sent_rows(table)?,
            };
            let alias = format!("planforge_table_{}", VIEWS.fetch_add(1, Relaxed));
            let view = proto::SubqueryAlias { input: Some(input.into()), alias: alias.clone(), qualifier: Vec::new() };
            references.push(relation(RelType::SubqueryAlias(view.into())));
            Ok(Named { text: alias, fields })
        })?;
        let root = sql(format!("{start}{text}"));
        if references.is_empty() {
            return Ok(root);
        }
        Ok(relation(RelType::WithRelations(proto::WithRelations { root: Some(root.into()), references }.into())))
    }

    /// The query for any Spark, after the views that it needs.
    pub(crate) fn script(&self, query: &Query) -> Result<String> {
        let mut views = Vec::new();
        let text = self.text(query, |table| {
            let own = table.downcast::<ClusterTable>();
            let text = match own.as_ref().map(|own| &own.place) {
                Some(Place::Catalog(name)) => name.clone(),
                Some(Place::Files(source @ Source { paths, .. })) if paths.len() == 1 => files(source, &mut views),
                _ => return Err(Error::not_implemented(format_args!("Naming the rows of `{}` in SQL", table.name()))),
            };
            Ok(Named { text, fields: field_names(table) })
        })?;
        let (is_ansi, zone) = (self.mode == EvalMode::Ansi, self.zone);
        let script = format!(
            "-- For spark.sql.ansi.enabled={is_ansi} and spark.sql.session.timeZone={zone}\n{}{text}",
            views.concat()
        );
        match script.contains("${") {
            true => Err(Error::not_implemented("In SQL for Spark, a name or a path with `${` in it")),
            false => Ok(script),
        }
    }
}

pub(crate) fn sql(query: String) -> proto::Relation {
    relation(RelType::Sql(proto::Sql { query, ..Default::default() }))
}

/// What names files after FROM. If that takes a view, its statement is added to `views`.
fn files(source: &Source, views: &mut Vec<String>) -> String {
    let format = format_name(source.format);
    if source.schema.is_none() && source.options.is_empty() {
        return format!("{format}.{}", identifier(&source.paths[0]));
    }
    let name = format!("planforge_table_{}", views.len() + 1);
    let columns = source.schema.as_deref().map(|fields| format!(" ({})", column_list(fields))).unwrap_or_default();
    let options =
        String::from_iter(source.options.iter().map(|(key, value)| format!(", {} {}", string(key), string(value))));
    let path = string(&source.paths[0]);
    views.push(format!(
        "CREATE OR REPLACE TEMPORARY VIEW {name}{columns} USING {format} OPTIONS (path {path}{options});\n"
    ));
    name
}

/// A relation that holds the rows of a table of ours, and the names that it gives their fields.
fn sent_rows(table: &TableRef) -> Result<(proto::Relation, Vec<String>)> {
    let mut allocator = ColumnAllocator::default();
    let fields =
        table.fields().iter().enumerate().map(|(place, field)| Field { name: numbered_name(place), ..field.clone() });
    let fields = Vec::from_iter(fields);
    let columns = fields
        .iter()
        .enumerate()
        .map(|(field, own)| ScanColumn { field, column: allocator.fresh("", own.data_type.clone()) });
    let scan = Scan {
        table: table.clone(),
        partitions: table.all_partitions(),
        columns: columns.collect(),
        conditions: Vec::new(),
    };
    let layouts =
        fields.iter().map(|field| datatypes::Field::new(&field.name, field.data_type.to_exported_arrow(), true));
    let (schema, mut rows) = (std::sync::Arc::new(Schema::new(Vec::from_iter(layouts))), Vec::new());
    for split in
        table.splits(&scan)?.ok_or_else(|| Error::internal(format!("`{}` was not opened for Spark.", table.name())))?
    {
        for batch in split.read()? {
            let batch = batch?;
            let arrays =
                batch.columns().iter().zip(&fields).map(|(array, field)| layout::to_exported(array, &field.data_type));
            rows.push(RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)?);
        }
    }
    let data = batches::encode(&schema, &rows)?;
    if data.len() > MOST_SENT_BYTES {
        return Err(
            Error::not_implemented("Sending over 120 MB of local rows to Spark").with_help("write them to a file")
        );
    }
    let local = proto::LocalRelation { data: Some(data), schema: Some(column_list(&fields)) };
    Ok((relation(RelType::LocalRelation(local)), fields.into_iter().map(|field| field.name).collect()))
}
