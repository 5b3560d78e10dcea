//! What differs under the spark backend. A table with a path is a name of this session, as ever, and the cluster writes
//! its files. A table without one is in the cluster's catalog, and statements about it go there as they were written.

use std::sync::Arc;

use planforge_backend_spark::{Address, Destination};
use planforge_binder::Reads;
use planforge_binder::unresolved::{Name, Relation};
use planforge_functions::{layout, localize};
use planforge_ir::{
    DataType, Error, Expr, Operator, Output, Plan, Projection, Query, Result, SortKey, TableRef, Value, Window,
    WindowCall, WindowFunction,
};
use planforge_sql::{Report, StatementKind, TableName};
use planforge_storage::{Replaced, SaveMode, Source, partition_folders};

use super::cache::touches;
use super::tables::move_last;
use crate::memory::field_of;
use crate::{Rows, Session, Statement};

impl Session {
    /// Names the Spark Connect server of the `spark` backend, as `sc://host:port/;token=…`. [`Session::compare`] asks it
    /// too, whatever the backend is.
    pub fn set_remote(&mut self, url: &str) -> Result<()> {
        self.spark.set_remote(Address::parse(url)?)?;
        self.follow_cluster();
        Ok(())
    }

    pub(super) fn is_remote(&self) -> bool {
        self.namespace.catalog.cluster.is_some()
    }

    /// Brings the backend up to date with the remote and the settings.
    pub(super) fn follow_cluster(&mut self) {
        if self.is_remote() {
            self.spark.configure(self.settings.mode, self.settings.zone, self.settings.for_cluster());
            let spark = Arc::new(self.spark.clone());
            self.namespace.catalog.cluster = Some(spark.clone());
            self.backend = spark;
        }
    }

    /// Whether the name can only be that of a table of the cluster.
    pub(super) fn is_clusters(&self, name: &TableName) -> bool {
        self.is_remote() && self.namespace.find(name).is_err()
    }

    /// Runs a statement on the cluster if it is about the cluster's catalog. A query in it is optimized first.
    pub(super) fn forward(&mut self, statement: &Statement) -> Result<Option<Rows>> {
        let query = match &*statement.kind {
            _ if !self.is_remote() => return Ok(None),
            StatementKind::CreateTable(table, _) if table.source.paths.is_empty() => table.query.as_ref(),
            StatementKind::Insert(insert) if self.is_clusters(&insert.table) => Some(&insert.query),
            StatementKind::Report(Report::Schemas(_) | Report::Tables(_)) => None,
            StatementKind::Analyze { name, .. }
            | StatementKind::DropTable { name, .. }
            | StatementKind::Refresh(name)
            | StatementKind::Truncate(name, _)
            | StatementKind::Report(
                Report::Columns(name) | Report::DescribeTable(name, _) | Report::Partitions(name, _),
            ) if self.is_clusters(name) => None,
            _ => return Ok(None),
        };
        let (mut start, mut plan, mut warnings) = (statement.text(), None, Vec::new());
        if let Some(query) = query {
            let length = query.span().and_then(|span| span.start.checked_sub(statement.origin.span.start));
            start = &start[..length
                .filter(|length| *length > 0)
                .ok_or_else(|| Error::not_implemented("On Spark, WITH before INSERT"))?];
            let (logical, _, earlier) = self.bind_to_run(query, None)?;
            let optimized = self.optimize(&logical)?;
            (plan, warnings) = (Some(optimized.query), [earlier, optimized.warnings].concat());
        }
        let answer = self.spark.statement(start, plan.as_ref(), &self.resources.interrupt)?;
        if !matches!(*statement.kind, StatementKind::Report(_)) {
            self.namespace.catalog.expire(|_| true);
        }
        let Some((schema, batches)) = answer else { return Ok(Some(Rows::none(warnings))) };
        let columns = schema
            .fields()
            .iter()
            .map(|field| (field.name().as_str(), layout::spark_type(field.data_type()).unwrap_or(DataType::String)));
        let rows = batches.iter().flat_map(|batch| {
            (0..batch.num_rows())
                .map(|row| batch.columns().iter().map(|column| layout::value_at(column, row)).collect())
        });
        let mut rows: Vec<Vec<Value>> = rows.collect::<Result<_>>()?;
        if let StatementKind::Report(Report::Tables(pattern)) = &*statement.kind {
            rows.extend(self.listed_names(pattern, false));
        }
        Rows::of(&Vec::from_iter(columns), &rows).map(Some)
    }

    /// Has the cluster keep a query's rows, with their numbers if they have an order.
    pub(super) fn keep_on_cluster(&self, name: &str, mut logical: Query, order: Vec<SortKey>) -> Result<TableRef> {
        if !order.is_empty() {
            let column = logical.allocator.fresh("place", DataType::Int32);
            let calls = vec![WindowCall { column: column.clone(), function: WindowFunction::RowNumber }];
            logical.plan = Plan::new(
                Operator::Window(Window { partition: Vec::new(), order, calls }),
                vec![unsorted(&logical.plan)],
            );
            logical.outputs.push(Output { name: "place".to_owned(), column });
        }
        self.spark.keep(name, &self.optimize(&logical)?.query, &self.resources.interrupt)
    }

    /// Has the cluster write a query's rows, and gives the target their columns.
    pub(super) fn save_on_cluster(
        &mut self,
        query: &Relation,
        (target, destination): (&mut Source, Destination),
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        let (mut logical, reads, warnings) = self.bind_to_run(query, None)?;
        move_last(&mut logical.outputs, partitioned_by, |output| &output.name)?;
        (target.schema, target.partition_fields) =
            (Some(logical.outputs.iter().map(field_of).collect()), partitioned_by.len());
        Ok([warnings, self.write_on_cluster(&logical, &reads, (target.clone(), destination), mode)?].concat())
    }

    /// Has the cluster write these values of a query's rows, one for each field, into a table with a path.
    pub(super) fn insert_on_cluster(
        &mut self,
        (mut logical, reads): (Query, Reads),
        values: Vec<(String, Expr, Option<u32>)>,
        mut target: Source,
        replaced: &Replaced,
    ) -> Result<Vec<String>> {
        if values.iter().any(|(.., max_length)| max_length.is_some()) {
            return Err(Error::not_implemented("On Spark, inserting into a VARCHAR column of a table with a LOCATION"));
        }
        let mut projections = Vec::from_iter(values.into_iter().map(|(name, value, _)| Projection {
            column: logical.allocator.fresh(name, value.data_type().clone()),
            expr: localize(&value, self.settings.zone),
        }));
        // Spark replaces some partitions of a path only as a folder of their own.
        if let Replaced::Partitions(constants) = replaced {
            let (first, values) =
                (projections.len() - constants.len(), Vec::from_iter(constants.iter().flatten().cloned()));
            let keys = &target.schema.as_deref().unwrap_or_default()[first..];
            let folders = partition_folders(keys, &values, &self.context())?.join("/");
            target.paths[0] = format!("{}/{folders}", target.paths[0]);
            target.partition_fields -= projections.drain(first..first + values.len()).count();
        }
        let scope = if *replaced == Replaced::Written { "dynamic" } else { "static" };
        target.options.insert("partitionoverwritemode".to_owned(), scope.to_owned());
        let output = |own: &Projection| Output { name: own.column.name.to_string(), column: own.column.clone() };
        logical.outputs = projections.iter().map(output).collect();
        logical.plan = unsorted(&logical.plan).project(projections);
        let mode = if *replaced == Replaced::Nothing { SaveMode::Append } else { SaveMode::Overwrite };
        self.write_on_cluster(&logical, &reads, (target, Destination::Path), mode)
    }

    fn write_on_cluster(
        &mut self,
        logical: &Query,
        reads: &Reads,
        (mut target, destination): (Source, Destination),
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        self.settings.complete(&mut target);
        let is_cleared =
            mode == SaveMode::Overwrite && !target.options["partitionoverwritemode"].eq_ignore_ascii_case("dynamic");
        if let Some(path) = target.paths.iter().find(|path| is_cleared && touches(reads, path)) {
            let message = format!("The query reads {path}, which Spark would empty before it runs.");
            return Err(Error::new("UNSUPPORTED_OVERWRITE.PATH", message).with_help("write to another path"));
        }
        let keys =
            logical.outputs[logical.outputs.len() - target.partition_fields..].iter().map(|output| output.name.clone());
        let optimized = self.optimize(logical)?;
        self.spark.write(&optimized.query, (&target, destination), keys.collect(), mode, &self.resources.interrupt)?;
        match destination {
            Destination::Path => self.expire_path(&target.paths[0]),
            _ => self.namespace.catalog.expire(|_| true),
        }
        Ok(optimized.warnings)
    }
}

/// A sort can stand only at a plan's root.
fn unsorted(plan: &Plan) -> Plan {
    if let Operator::Sort(_) = plan.operator() { plan.inputs()[0].clone() } else { plan.clone() }
}
