//! ANALYZE TABLE. The session's backend counts each value of a column, and the counts are summed up as they come.

use std::cmp::Reverse;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use planforge_binder::CatalogEntry;
use planforge_binder::unresolved::Name;
use planforge_functions::{aggregate, layout};
use planforge_ir::{
    ColumnAllocator, ColumnSet, ColumnSummary, DataType, Error, EvalMode, NamedAggregate, Operator, Output, Plan,
    Query, Result, Scan, ScanColumn, SortKey, Summary, TableRef, Value,
};
use planforge_sql::TableName;
use planforge_storage::SummaryFile;

use super::Session;

const FREQUENT_VALUES: usize = 32;
const BUCKETS: u64 = 64;
/// A longer string is not kept.
const LONGEST_VALUE: usize = 200;

impl Session {
    /// Gives its warnings. What an earlier statement found of other columns stays, if it still holds.
    pub(super) fn analyze(&self, name: &TableName, columns: &[Name]) -> Result<Vec<String>> {
        if self.is_remote() {
            let mut local = self.fork();
            return local.set_backend(crate::backends::DEFAULT).and_then(|()| local.analyze(name, columns));
        }
        let opened = match self.namespace.find(name)? {
            (_, CatalogEntry::Files(files)) => Some(self.open(&name.name, &files.source)?),
            _ => None,
        };
        let Some((table, file)) = opened.and_then(|table| Some((table.clone(), SummaryFile::of(&table)?))) else {
            let name = &name.name.text;
            return Ok(vec![format!(
                "`{name}` was not analyzed: statistics are kept only of one local file or folder."
            )]);
        };
        let names = || table.fields().iter().map(|field| field.name.as_str());
        if let Some(missing) = columns.iter().find(|column| !names().any(|name| Name::new(name) == **column)) {
            let error =
                Error::new("COLUMN_NOT_FOUND", format!("`{}` has no column `{}`.", name.name.text, missing.text));
            return Err(error.at(missing.span).suggest(&missing.text, names()));
        }
        let mut summary =
            table.summary().cloned().unwrap_or(Summary { rows: 0, columns: vec![None; table.fields().len()] });
        self.count_values(&table, None, |_, rows| summary.rows = rows)?;
        for (place, field) in table.fields().iter().enumerate() {
            if !field.data_type.is_nested() && (columns.is_empty() || columns.contains(&Name::new(&field.name))) {
                summary.columns[place] = Some(self.summarize(&table, place, summary.rows)?);
            }
        }
        file.write(&summary).map(|()| Vec::new())
    }

    fn summarize(&self, table: &TableRef, field: usize, all_rows: u64) -> Result<ColumnSummary> {
        let (mut column, mut last) = (ColumnSummary::default(), None);
        let trim = |frequent: &mut Vec<(Value, u64)>| {
            frequent.sort_by_key(|(_, rows)| Reverse(*rows));
            frequent.truncate(FREQUENT_VALUES);
        };
        let mut so_far = 0;
        self.count_values(table, Some(field), |value, rows| {
            if value.is_null() {
                return column.nulls = rows;
            }
            (column.distinct, so_far) = (column.distinct + 1, so_far + rows);
            if matches!(&value, Value::String(text) if text.len() > LONGEST_VALUE) {
                return;
            }
            if column.histogram.last().is_none_or(|(_, before)| so_far - before >= all_rows.div_ceil(BUCKETS)) {
                column.histogram.push((value.clone(), so_far));
            }
            column.frequent.push((value.clone(), rows));
            if column.frequent.len() >= 16 * FREQUENT_VALUES {
                trim(&mut column.frequent);
            }
            last = Some((value, so_far));
        })?;
        trim(&mut column.frequent);
        column.histogram.extend(last.filter(|last| column.histogram.last() != Some(last)));
        Ok(column)
    }

    /// Each value of a field with its rows, in ascending order. Without a field, all rows hold NULL.
    fn count_values(&self, table: &TableRef, field: Option<usize>, mut each: impl FnMut(Value, u64)) -> Result<()> {
        let mut allocator = ColumnAllocator::default();
        let read = |field: usize| ScanColumn {
            field,
            column: allocator.fresh("value", table.fields()[field].data_type.clone()),
        };
        let columns = Vec::from_iter(field.map(read));
        let keys = Vec::from_iter(columns.iter().map(|read| read.column.clone()));
        let scan = Scan { table: table.clone(), partitions: table.all_partitions(), columns, conditions: Vec::new() };
        let call = aggregate::resolve("count", Vec::new(), false, None, EvalMode::Ansi)?;
        let count = NamedAggregate { column: allocator.fresh("rows", DataType::Int64), call };
        let mut plan = Plan::new(Operator::Scan(scan), Vec::new()).aggregate(keys.clone(), vec![count]);
        if let Some(column) = keys.into_iter().next() {
            plan =
                Plan::new(Operator::Sort(vec![SortKey { column, descending: false, nulls_first: true }]), vec![plan]);
        }
        let outputs =
            plan.columns().iter().map(|column| Output { name: column.name.to_string(), column: column.clone() });
        let query = Query { outputs: outputs.collect(), plan, broadcast_hints: ColumnSet::default(), allocator };
        for batch in self.backend.execute(&self.optimize(&query)?.query, &self.resources)? {
            let batch = batch?;
            for (row, rows) in
                batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values().iter().enumerate()
            {
                each(field.map_or(Ok(Value::Null), |_| layout::value_at(batch.column(0), row))?, *rows as u64);
            }
        }
        Ok(())
    }
}
