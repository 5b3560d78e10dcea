//! From our physical plan to DataFusion's, an operator at a time.
//!
//! Filters and projections stay where we put them: DataFusion's rules for moving them would carry a fallible
//! expression past its guard. Each operator is told which columns are wanted of it instead.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_common::Result;
use datafusion_common::config::{ConfigNonZeroUsize, ConfigOptions};
use datafusion_common::tree_node::TreeNode;
use datafusion_physical_expr::{LexOrdering, PhysicalExprRef, PhysicalSortExpr};
use datafusion_physical_optimizer::PhysicalOptimizerRule;
use datafusion_physical_optimizer::ensure_coop::EnsureCooperative;
use datafusion_physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion_physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion_physical_optimizer::limit_pushdown::LimitPushdown;
use datafusion_physical_optimizer::output_requirements::OutputRequirements;
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::empty::EmptyExec;
use datafusion_physical_plan::filter::FilterExecBuilder;
use datafusion_physical_plan::limit::GlobalLimitExec;
use datafusion_physical_plan::materialized_cte::{MaterializedCteBuffer, MaterializedCteExec, MaterializedCteScanExec};
use datafusion_physical_plan::projection::ProjectionExec;
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::union::UnionExec;
use planforge_backend::{Gauge, Meter, Resources};
use planforge_ir::{Column, ColumnSet, Error, Expr, Limit, Operator, Plan, Query, SharedId, SortKey, Union};
use planforge_lowering::{Feeds, Naming, lists_small_tables, split_conditions};

use crate::error::{external, recover};
use crate::expression::Scope;
use crate::metered::MeteredExec;
use crate::unordered::{finishes_groups_early, hide_order_from_groups};

const BATCH_ROWS: usize = 16_384;

/// One of DataFusion's operators, and our column for each of its fields.
#[derive(Clone)]
pub struct Node {
    pub plan: Arc<dyn ExecutionPlan>,
    pub columns: Vec<Column>,
}

impl Node {
    pub fn scope(&self) -> Scope {
        Scope::new(self.plan.schema(), &self.columns)
    }
}

/// The places of the wanted columns, and those columns.
pub fn narrow(columns: &[Column], wanted: &ColumnSet) -> (Vec<usize>, Vec<Column>) {
    columns.iter().cloned().enumerate().filter(|(_, column)| wanted.contains(column.id)).unzip()
}

pub struct Lowering<'a> {
    pub configuration: &'a ConfigOptions,
    pub naming: Naming,
    feeds: Feeds<'a>,
    meter: Option<&'a Meter>,
    /// Whether the rows of feeds are to stay in their order.
    pub keeps_file_order: bool,
    pub is_fed: bool,
    /// Whether some partition of a join may never run.
    pub skips_partitions: bool,
    /// Each comes after those that it reads.
    shared: Vec<(SharedId, Node, Arc<MaterializedCteBuffer>)>,
}

/// The benchmark's peer has a copy of these settings.
pub fn configuration(resources: &Resources) -> ConfigOptions {
    let mut configuration = ConfigOptions::new();
    configuration.execution.target_partitions = resources.threads.get();
    if let Ok(rows) = ConfigNonZeroUsize::try_new(resources.batch_rows.map_or(BATCH_ROWS, usize::from)) {
        configuration.execution.batch_size = rows;
    }
    // A filtered table of a few thousand keys is sparse, and still quicker to index than to hash.
    configuration.execution.perfect_hash_join_small_build_threshold = 400_000;
    configuration.execution.perfect_hash_join_min_key_density = 0.02;
    configuration.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    configuration
}

/// A plan that is ready to run, with a field for each of the query's outputs.
pub fn lower(
    query: &Query,
    resources: &Resources,
    meter: Option<&Meter>,
) -> planforge_ir::Result<Arc<dyn ExecutionPlan>> {
    let lowered = Lowering {
        configuration: &configuration(resources),
        meter,
        naming: Naming::new(query),
        feeds: Feeds::new(query, resources),
        keeps_file_order: lists_small_tables(&query.plan),
        is_fed: false,
        skips_partitions: false,
        shared: Vec::new(),
    }
    .query(query);
    lowered.map_err(|error| {
        recover(&error).unwrap_or_else(|| Error::internal(format!("DataFusion refuses the plan: {error}")))
    })
}

impl Lowering<'_> {
    fn query(mut self, query: &Query) -> Result<Arc<dyn ExecutionPlan>> {
        let outputs: Vec<Column> = query.outputs.iter().map(|output| output.column.clone()).collect();
        let rows = self.lower(&query.plan, &outputs.iter().collect())?;
        let rows = self.select(rows, &outputs, &outputs)?;
        self.shared.iter().rev().try_fold(self.complete(rows.plan)?, |reader, (_, body, buffer)| {
            Ok(Arc::new(MaterializedCteExec::new(self.complete(body.plan.clone())?, reader, buffer.clone())) as _)
        })
    }

    /// Adds the exchanges that the operators' modes call for, early limits, and dynamic filters.
    fn complete(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let rules: [&dyn PhysicalOptimizerRule; 6] = [
            &OutputRequirements::new_add_mode(),
            &EnsureRequirements::new(),
            &OutputRequirements::new_remove_mode(),
            &LimitPushdown::new(),
            &EnsureCooperative::new(),
            &FilterPushdown::new_post_optimization(),
        ];
        let mut configuration = self.configuration.clone();
        configuration.optimizer.enable_round_robin_repartition &= !(self.is_fed && self.keeps_file_order);
        configuration.optimizer.enable_join_dynamic_filter_pushdown &= !self.skips_partitions;
        let completed = |plan| rules.iter().try_fold(plan, |plan, rule| rule.optimize(plan, &configuration));
        // The rules can find an order below an aggregate that was not known when it was made.
        match completed(plan.clone())? {
            done if done.exists(|own| Ok(finishes_groups_early(&**own)))? => completed(hide_order_from_groups(plan)?),
            done => Ok(done),
        }
    }

    /// The plan's rows, with at least those of its columns that are wanted.
    pub fn lower(&mut self, plan: &Plan, wanted: &ColumnSet) -> Result<Node> {
        let gauge = self.meter.map(|meter| meter.gauge(plan));
        let Node { plan, columns } = self.lower_operator(plan, wanted, gauge.as_ref())?;
        Ok(Node { plan: gauge.into_iter().fold(plan, |input, gauge| Arc::new(MeteredExec { input, gauge })), columns })
    }

    fn lower_operator(&mut self, plan: &Plan, wanted: &ColumnSet, gauge: Option<&Gauge>) -> Result<Node> {
        if let Some(feed) = self.feeds.of(plan, wanted).map_err(external)? {
            return Ok(self.feed(feed));
        }
        let inputs = plan.inputs();
        let read = plan.operator().columns_read();
        match plan.operator() {
            Operator::Scan(scan) => self.scan(scan, wanted, gauge),
            Operator::Values(values) => self.values(values),
            Operator::Range(range) => self.range(range),
            Operator::Filter(conditions) => filter(self.lower(&inputs[0], &read.union(wanted))?, conditions, wanted),
            Operator::Project(projections) => {
                let kept: Vec<_> = projections.iter().filter(|item| wanted.contains(item.column.id)).collect();
                let input =
                    self.lower(&inputs[0], &kept.iter().flat_map(|item| item.expr.columns().iter()).collect())?;
                if kept.len() == input.columns.len() && kept.iter().all(|item| item.is_kept()) {
                    return Ok(input);
                }
                let scope = input.scope();
                let exprs = kept.iter().map(|item| Ok((item.column.clone(), scope.lower(&item.expr)?)));
                self.project(input, exprs.collect::<Result<_>>()?)
            }
            Operator::Limit(Limit { count: Some(0), .. }) => Ok(self.empty(plan.columns())),
            Operator::Limit(limit) => self::limit(self.lower(&inputs[0], &read.union(wanted))?, limit),
            Operator::Sort(order) => sort(self.lower(&inputs[0], &read.union(wanted))?, order, None),
            Operator::Union(union) => self.union(union, inputs, wanted),
            Operator::Shared(id) => self.shared(*id, &inputs[0]),
            Operator::HashJoin(join) => self.hash_join(join, plan, wanted),
            Operator::NestedLoopJoin(join) => self.nested_loop_join(join, plan, wanted),
            Operator::HashAggregate(aggregate) | Operator::PartialAggregate(aggregate) => {
                let mut aggregate = aggregate.clone();
                aggregate.aggregates.retain(|named| wanted.contains(named.column.id));
                let input = self.lower(&inputs[0], &Operator::HashAggregate(aggregate.clone()).columns_read())?;
                self.aggregate(&aggregate, matches!(plan.operator(), Operator::PartialAggregate(_)), input)
            }
            // The mode of the operator above it makes DataFusion add the exchange.
            Operator::Exchange(_) => self.lower(&inputs[0], wanted),
            Operator::Window(_) => self.window(plan, wanted),
            Operator::Explode(_) => self.explode(plan, wanted),
            Operator::Join(_) | Operator::Aggregate(_) => {
                Err(external(Error::internal("DataFusion was given a logical operator.")))
            }
        }
    }

    pub fn name(&mut self, column: &Column) -> String {
        self.naming.name(column).to_string()
    }

    pub fn schema(&mut self, columns: &[Column]) -> SchemaRef {
        let fields = columns.iter().map(|column| Field::new(self.name(column), column.data_type.to_arrow(), true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    pub fn empty(&mut self, columns: &[Column]) -> Node {
        Node { plan: Arc::new(EmptyExec::new(self.schema(columns))), columns: columns.to_vec() }
    }

    pub fn project(&mut self, input: Node, exprs: Vec<(Column, PhysicalExprRef)>) -> Result<Node> {
        let named: Vec<_> = exprs.iter().map(|(column, expr)| (expr.clone(), self.name(column))).collect();
        let plan = Arc::new(ProjectionExec::try_new(named, input.plan)?);
        Ok(Node { plan, columns: exprs.into_iter().map(|(column, _)| column).collect() })
    }

    /// Exactly the columns `to`, under their own names, filled from the input's columns `from`.
    pub fn select(&mut self, input: Node, from: &[Column], to: &[Column]) -> Result<Node> {
        let is_named = |(field, column): (&Arc<Field>, &Column)| *field.name() == self.name(column);
        if input.columns == from && input.plan.schema().fields().iter().zip(to).all(is_named) {
            return Ok(Node { plan: input.plan, columns: to.to_vec() });
        }
        let scope = input.scope();
        let exprs = from.iter().zip(to).map(|(from, to)| Ok((to.clone(), scope.column(from)?)));
        self.project(input, exprs.collect::<Result<_>>()?)
    }

    fn union(&mut self, union: &Union, inputs: &[Plan], wanted: &ColumnSet) -> Result<Node> {
        let (places, columns) = narrow(&union.columns, wanted);
        let mut branches = Vec::new();
        for (input, branch) in inputs.iter().zip(&union.branches) {
            let branch: Vec<Column> = places.iter().map(|&place| branch[place].clone()).collect();
            let input = self.lower(input, &branch.iter().collect())?;
            branches.push(self.select(input, &branch, &columns)?.plan);
        }
        self.concatenate(branches, columns)
    }

    /// The rows of any number of plans that all have these columns.
    pub fn concatenate(&mut self, plans: Vec<Arc<dyn ExecutionPlan>>, columns: Vec<Column>) -> Result<Node> {
        Ok(if plans.is_empty() { self.empty(&columns) } else { Node { plan: UnionExec::try_new(plans)?, columns } })
    }

    fn shared(&mut self, id: SharedId, input: &Plan) -> Result<Node> {
        let place = match self.shared.iter().position(|(known, ..)| *known == id) {
            Some(place) => place,
            None => {
                let body = self.lower(input, input.column_set())?;
                let buffer = MaterializedCteBuffer::new(id.0.into(), format!("shared{}", id.0));
                self.shared.push((id, body, Arc::new(buffer)));
                self.shared.len() - 1
            }
        };
        let (_, body, buffer) = &self.shared[place];
        let partitions = self.configuration.execution.target_partitions;
        let scan = MaterializedCteScanExec::new(id.0.into(), format!("shared{}", id.0), body.plan.schema(), partitions);
        Ok(Node { plan: Arc::new(scan.bind(buffer.clone())), columns: body.columns.clone() })
    }
}

/// The wanted columns of the rows on which all conditions are true.
pub fn filter(mut rows: Node, conditions: &[Expr], wanted: &ColumnSet) -> Result<Node> {
    let keep = |rows: Node, predicate, wanted: &ColumnSet| -> Result<Node> {
        let (places, columns) = narrow(&rows.columns, wanted);
        let places = (places.len() < rows.columns.len()).then_some(places);
        let plan = FilterExecBuilder::new(predicate, rows.plan).apply_projection(places)?.build()?;
        Ok(Node { plan: Arc::new(plan), columns })
    };
    let (safe, guarded) = split_conditions(conditions);
    if !safe.is_empty() {
        let predicate = rows.scope().safe_conditions(safe)?;
        let wanted = guarded.iter().fold(wanted.clone(), |wanted, condition| wanted.union(condition.columns()));
        rows = keep(rows, predicate, &wanted)?;
    }
    if !guarded.is_empty() {
        let predicate = rows.scope().ordered_conditions(guarded)?;
        rows = keep(rows, predicate, wanted)?;
    }
    Ok(rows)
}

fn limit(input: Node, limit: &Limit) -> Result<Node> {
    // No input has so many rows, and DataFusion adds the two numbers.
    let rows = |count: u64| usize::try_from(count).unwrap_or(usize::MAX).min(usize::MAX / 4);
    let (skip, fetch) = (rows(limit.offset), limit.count.map(rows));
    let Node { plan, columns } = sort(input, &limit.order, fetch.map(|fetch| skip + fetch))?;
    Ok(Node { plan: Arc::new(GlobalLimitExec::new(plan, skip, fetch)), columns })
}

fn sort(input: Node, order: &[SortKey], fetch: Option<usize>) -> Result<Node> {
    let scope = input.scope();
    let keys = order.iter().map(|key| {
        let options = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
        Ok(PhysicalSortExpr::new(scope.key(&Expr::column(&key.column))?, options))
    });
    Ok(match LexOrdering::new(keys.collect::<Result<Vec<_>>>()?) {
        Some(keys) => Node { plan: Arc::new(SortExec::new(keys, input.plan).with_fetch(fetch)), ..input },
        None => input,
    })
}
