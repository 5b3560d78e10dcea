//! DESCRIBE, EXPLAIN, SHOW and SET without a value: the statements whose rows tell of the session, in Spark's columns.

use std::collections::BTreeSet;

use planforge_binder::unresolved::{Name, Relation};
use planforge_binder::{CatalogEntry, ColumnDefinition, GLOBAL_VIEWS, Lifetime};
use planforge_functions::{self as functions};
use planforge_ir::{DataType, Error, EvalMode, Expr, Output, Result, Value};
use planforge_sql::{Report, TableName};

use super::cache::UNLISTED;
use super::partitions::keys_of;
use crate::namespace::relation_of;
use crate::{Details, Rows, Session};

const DESCRIPTION: [&str; 3] = ["col_name", "data_type", "comment"];

/// A column's name, type and comment.
type Described = [Option<String>; 3];

impl Session {
    pub(super) fn report(&self, report: &Report) -> Result<Rows> {
        match report {
            Report::DescribeQuery(query) => texts(DESCRIPTION, self.described(query, &[])?),
            Report::DescribeTable(table, column) => self.describe_table(table, column.as_ref()),
            Report::Explain(query, is_extended) => {
                let plans = self.explain_relation(query, Details::default())?;
                let logical = is_extended.then(|| format!("== Analyzed Logical Plan ==\n{}\n", plans.before));
                list("plan", [format!("{}== Physical Plan ==\n{}", logical.unwrap_or_default(), plans.after)])
            }
            Report::Tables(pattern) => self.show_names("tableName", pattern, false),
            Report::Views(pattern) => self.show_names("viewName", pattern, true),
            Report::Schemas(pattern) => list("namespace", matches(pattern, "default").then(|| "default".to_owned())),
            Report::Columns(table) => {
                let outputs = self.bind(&relation_of(&self.namespace.find(table)?.0))?.outputs;
                list("col_name", outputs.into_iter().map(|output| output.name))
            }
            Report::Partitions(table, clause) => list("partition", self.partition_names(table, clause)?),
            Report::Functions { system, user, pattern } => {
                let built_in = functions::scalar_names().chain(functions::aggregate::names()).filter(|_| *system);
                let mut names: BTreeSet<String> = built_in.map(str::to_owned).collect();
                names.retain(|name| matches(pattern, name));
                let own = self.namespace.catalog.routines.keys().filter(|(name, _)| *user && matches(pattern, name));
                names.extend(own.map(|(name, lifetime)| match lifetime {
                    Lifetime::Temporary => name.clone(),
                    Lifetime::Permanent => format!("spark_catalog.default.{name}"),
                }));
                names.extend(
                    self.namespace.catalog.foreign.keys().filter(|name| *user && matches(pattern, name)).cloned(),
                );
                list("function", names)
            }
            Report::Settings(key) => {
                let keys = key.as_ref().map_or_else(|| self.settings.written.keys().collect(), |key| vec![key]);
                let value = |key: &str| self.settings.get(key).unwrap_or("<undefined>").to_owned();
                texts(["key", "value"], keys.into_iter().map(|key| [Some(key.clone()), Some(value(key))]))
            }
        }
    }

    fn described(&self, query: &Relation, declared: &[ColumnDefinition]) -> Result<Vec<Described>> {
        let describe = |Output { name, column }| {
            let declared = declared.iter().find(|declared| declared.name.text == name);
            let bounded = declared.and_then(|declared| declared.max_length).map(|length| format!("varchar({length})"));
            let data_type = bounded.unwrap_or_else(|| functions::type_name(&column.data_type));
            [Some(name), Some(data_type), declared.and_then(|declared| declared.comment.clone())]
        };
        Ok(self.bind(query)?.outputs.into_iter().map(describe).collect())
    }

    fn describe_table(&self, table: &TableName, column: Option<&Name>) -> Result<Rows> {
        let (key, entry) = self.namespace.find(table)?;
        let files = if let CatalogEntry::Files(files) = entry { Some(files) } else { None };
        let mut rows = self.described(&relation_of(&key), files.map_or(&[], |files| &files.columns))?;
        if let Some(column) = column {
            let names = || rows.iter().filter_map(|[name, ..]| name.as_deref());
            let place = names().position(|name| Name::new(name) == *column).ok_or_else(|| {
                let message = format!("`{}` has no column `{}`.", table.name.text, column.text);
                Error::new("UNRESOLVED_COLUMN.WITH_SUGGESTION", message).at(column.span).suggest(&column.text, names())
            })?;
            let row = |(what, value): (&str, Option<String>)| [Some(what.into()), value.or(Some("NULL".into()))];
            return texts(["info_name", "info_value"], DESCRIPTION.into_iter().zip(rows.swap_remove(place)).map(row));
        }
        if let Some(files) = files.filter(|_| key.1 == Lifetime::Permanent) {
            let opened = self.open(&table.name, &files.source)?;
            let keys = keys_of(&opened);
            let is_key = |[name, ..]: &&Described| keys.iter().any(|key| name.as_ref() == Some(&key.name));
            let keys: Vec<Described> = rows.iter().filter(is_key).cloned().collect();
            let headings = [["# Partition Information", "", ""], ["# col_name", "data_type", "comment"]];
            rows.extend(headings.iter().filter(|_| !keys.is_empty()).map(|row| row.map(|text| Some(text.to_owned()))));
            rows.extend(keys);
        }
        texts(DESCRIPTION, rows)
    }

    fn show_names(&self, heading: &str, pattern: &Option<String>, only_views: bool) -> Result<Rows> {
        let columns =
            [("namespace", DataType::String), (heading, DataType::String), ("isTemporary", DataType::Boolean)];
        Rows::of(&columns, &self.listed_names(pattern, only_views))
    }

    /// The rows of SHOW TABLES or SHOW VIEWS.
    pub(super) fn listed_names(&self, pattern: &Option<String>, only_views: bool) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for ((name, lifetime), entry) in self.namespace.catalog.entries() {
            let is_temporary = *lifetime == Lifetime::Temporary;
            let is_view = is_temporary || matches!(entry, CatalogEntry::View(_));
            let is_listed = !name.starts_with(UNLISTED) && !name.starts_with(&format!("{GLOBAL_VIEWS}."));
            if (is_view || !only_views) && is_listed && matches(pattern, name) {
                let schema = Value::String(if is_temporary { "" } else { "default" }.into());
                rows.push(vec![schema, Value::String(name.as_str().into()), Value::Boolean(is_temporary)]);
            }
        }
        rows.sort_by_key(|row| row[2] == Value::Boolean(true));
        rows
    }
}

fn texts<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [Option<String>; N]>) -> Result<Rows> {
    let value = |text: Option<String>| text.map_or(Value::Null, |text| Value::String(text.into()));
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(value).to_vec()).collect();
    Rows::of(&names.map(|name| (name, DataType::String)), &rows)
}

fn list(name: &str, items: impl IntoIterator<Item = String>) -> Result<Rows> {
    texts([name], items.into_iter().map(|item| [Some(item)]))
}

/// Spark reads a pattern as regular expressions with `|` between them, in which `*` is any text.
fn matches(pattern: &Option<String>, name: &str) -> bool {
    let text = |text: &str| Expr::literal(Value::String(text.into()), DataType::String);
    let holds = |choice: &str| {
        let args = vec![text(name), text(&format!("(?i)^(?:{})$", choice.replace('*', ".*")))];
        let test = functions::resolve("rlike", args, EvalMode::Ansi);
        test.and_then(|test| functions::fold(&test)).is_ok_and(|found| found == Value::Boolean(true))
    };
    pattern.as_ref().is_none_or(|pattern| pattern.trim().split('|').any(holds))
}
