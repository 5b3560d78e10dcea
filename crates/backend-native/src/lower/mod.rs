//! Lowers a physical plan to pipelines, from the root down, so that each operator knows which of its columns are
//! needed and gives exactly those.
//!
//! An exchange is only advice on how to run the join or aggregate above it: every operator here gives the right bag
//! however its input is spread over threads.

mod join;
mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use petgraph::graph::NodeIndex;
use planforge_backend::{Gauge, Meter, Resources};
use planforge_functions::layout::array_of;
use planforge_functions::{Evaluator, Predicate};
use planforge_ir::print::Names;
use planforge_ir::{
    Aggregate, Column, ColumnSet, Error, Expr, Operator, Plan, Projection, Query, Result, SharedId, SortKey, Union,
    Values, with_stack,
};
use planforge_memory::Pile;

use crate::aggregate::{Aggregation, PartialAggregate, PartitionedAggregate, SingleAggregate};
use crate::batch::Batch;
use crate::buffer::Replay;
use crate::constant::{RangeSource, ValuesSource};
use crate::join::JoinFilter;
use crate::metering::{Count, Timed, Weigh};
use crate::order::{lists_small_tables, numbers_rows};
use crate::output::{Deliver, ResultSender};
use crate::partition::Partitions;
use crate::pipeline::{Graph, Pipeline, Source, Stage, serialize};
use crate::sort::Sort;
use crate::transform::{Coalesce, Compute, Filter, Limit, Select};
use crate::workspace::Workspace;

/// The pipelines of a query, the last of which send its rows.
pub fn lower(query: &Query, resources: &Resources, sender: ResultSender, meter: Option<&Meter>) -> Result<Graph> {
    let mut lowering = Lowering {
        query,
        resources,
        meter,
        gauge: None,
        names: Names::of([&query.plan]),
        graph: Graph::new(),
        shared: BTreeMap::new(),
        joins: 0,
        keeps_file_order: lists_small_tables(&query.plan),
        numbering: Vec::new(),
    };
    let outputs: Vec<Column> = query.outputs.iter().map(|output| output.column.clone()).collect();
    let stream = lowering.lower(&query.plan, &outputs.iter().collect(), &[])?;
    let stream = lowering.arrange(stream, outputs)?;
    let line = format!("Deliver [{}]", lowering.names.columns(&stream.layout));
    lowering.add_stage(&stream, Arc::new(Deliver { schema: query.arrow_schema(), sender }), Some(line));
    // So that the branches of a UNION ALL come out in the order in which they were written.
    for pair in stream.pipelines.windows(2) {
        lowering.graph.update_edge(pair[0], pair[1], ());
    }
    serialize(&mut lowering.graph, lowering.numbering);
    Ok(lowering.graph)
}

/// The rows of an operator: those that come out of some pipelines, to which more stages can be added.
#[derive(Clone)]
struct Stream {
    pipelines: Vec<NodeIndex>,
    layout: Vec<Column>,
}

/// Leave, from a join above, to drop the rows whose value of a column its build side lacks.
#[derive(Clone)]
struct SentFilter {
    column: Column,
    filter: Arc<JoinFilter>,
    /// The pipeline that makes the filter.
    maker: NodeIndex,
    join: usize,
}

struct Lowering<'a> {
    query: &'a Query,
    resources: &'a Resources,
    meter: Option<&'a Meter>,
    /// That of the operator that is being lowered.
    gauge: Option<Gauge>,
    names: Names,
    graph: Graph,
    shared: BTreeMap<SharedId, (Stream, Arc<Pile>)>,
    /// The number of joins so far.
    joins: usize,
    keeps_file_order: bool,
    /// The pipelines that lead up to a seeded call, or have one.
    numbering: Vec<NodeIndex>,
}

impl Lowering<'_> {
    /// A stream of the plan's columns that are among `needed`.
    fn lower(&mut self, plan: &Plan, needed: &ColumnSet, filters: &[SentFilter]) -> Result<Stream> {
        let needed = needed.intersection(plan.column_set());
        // A row that a filter dropped early would change the numbers of those after it.
        let is_seeded = numbers_rows(plan.operator());
        let applies = |sent: &&SentFilter| !is_seeded && needed.contains(sent.column.id);
        let filters: Vec<SentFilter> = filters.iter().filter(applies).cloned().collect();
        let above = std::mem::replace(&mut self.gauge, self.meter.map(|meter| meter.gauge(plan)));
        let stream = with_stack(|| self.lower_operator(plan, &needed, &filters))?;
        if let Some(gauge) = self.gauge.take() {
            gauge.update(|measures| measures.is_cut_short |= !filters.is_empty());
            self.add_stage(&stream, Arc::new(Count(gauge)), None);
        }
        self.gauge = above;
        if is_seeded {
            self.numbering.extend(&stream.pipelines);
        }
        let layout = only(&stream.layout, &needed);
        self.arrange(stream, layout)
    }

    fn lower_operator(&mut self, plan: &Plan, needed: &ColumnSet, filters: &[SentFilter]) -> Result<Stream> {
        let line = |names: &Names| names.line(plan.operator()).to_string();
        match (plan.operator(), plan.inputs()) {
            (Operator::Scan(scan), []) => self.scan(scan, needed, filters),
            (Operator::Values(values), []) => self.values(values, line(&self.names)),
            (Operator::Range(range), []) => {
                Ok(self.add_source(Arc::new(RangeSource(range.clone())), line(&self.names), &[], plan.columns()))
            }
            (Operator::Filter(conditions), [input]) => {
                let input = self.lower(input, &needed.union(&plan.operator().columns_read()), filters)?;
                let layout = only(&input.layout, needed);
                let (predicate, kept) =
                    (Predicate::new(conditions, &input.layout)?, positions(&layout, &input.layout)?);
                self.add_stage(&input, Arc::new(Filter { predicate, kept }), Some(line(&self.names)));
                Ok(self.coalesce(Stream { layout, ..input }))
            }
            (Operator::Project(projections), [input]) => self.project(projections, input, needed, filters),
            (Operator::Explode(explode), [input]) => self.explode(explode, input, needed, filters),
            (Operator::Window(window), [input]) => self.window(window, input, needed, filters),
            (Operator::Limit(limit), [input]) => {
                let ranks = limit.offset..limit.count.map_or(u64::MAX, |count| limit.offset.saturating_add(count));
                if ranks.is_empty() {
                    let values = Values { columns: only(plan.columns(), needed), rows: Arc::new([]) };
                    return self.values(&values, line(&self.names));
                }
                if !limit.order.is_empty() {
                    return self.sort(&limit.order, ranks, input, needed, line(&self.names));
                }
                let input = self.lower(input, needed, &[])?;
                self.add_stage(&input, Arc::new(Limit::new(ranks)), Some(line(&self.names)));
                Ok(input)
            }
            (Operator::Sort(order), [input]) if !order.is_empty() => {
                self.sort(order, 0..u64::MAX, input, needed, line(&self.names))
            }
            (Operator::Sort(_) | Operator::Exchange(_), [input]) => self.lower(input, needed, filters),
            (Operator::Union(union), inputs) => self.union(union, inputs, needed, filters),
            (Operator::Shared(id), [input]) => self.shared(*id, input),
            (Operator::HashJoin(join), [left, right]) => {
                self.join(&join.kind, &join.keys, &join.residual, [left, right], needed, filters)
            }
            (Operator::NestedLoopJoin(join), [left, right]) => {
                self.join(&join.kind, &[], &join.conditions, [left, right], needed, filters)
            }
            (Operator::HashAggregate(aggregate) | Operator::PartialAggregate(aggregate), [_]) => {
                self.aggregate(aggregate, plan, needed, filters)
            }
            _ => Err(Error::internal(format!("The native backend cannot run {}.", line(&self.names)))),
        }
    }

    fn values(&mut self, values: &Values, line: String) -> Result<Stream> {
        let array = |(position, column): (usize, &Column)| {
            array_of(values.rows.iter().map(|row| &row[position]), &column.data_type)
        };
        let columns = values.columns.iter().enumerate().map(array).collect::<Result<_>>()?;
        let source = ValuesSource(Batch { columns, rows: values.rows.len() });
        Ok(self.add_source(Arc::new(source), line, &[], &values.columns))
    }

    fn project(&mut self, all: &[Projection], input: &Plan, needed: &ColumnSet, sent: &[SentFilter]) -> Result<Stream> {
        let items: Vec<Projection> = all.iter().filter(|item| needed.contains(item.column.id)).cloned().collect();
        let exprs: Vec<Expr> = items.iter().map(|item| item.expr.clone()).collect();
        let filters = renamed(sent, items.iter().filter_map(|item| Some((&item.column, item.expr.as_column()?))));
        let input = self.lower(input, &columns_of(&exprs), &filters)?;
        let computed: Vec<Projection> = items.iter().filter(|item| !item.is_kept()).cloned().collect();
        let line = (!computed.is_empty()).then(|| format!("Compute {}", self.names.projections(&computed)));
        self.compute(&input, &exprs, line)?;
        Ok(Stream { layout: items.into_iter().map(|item| item.column).collect(), ..input })
    }

    fn sort(
        &mut self,
        order: &[SortKey],
        ranks: std::ops::Range<u64>,
        input: &Plan,
        needed: &ColumnSet,
        line: String,
    ) -> Result<Stream> {
        let keys: Vec<Column> = order.iter().map(|key| key.column.clone()).collect();
        let input = self.lower(input, &needed.union(&keys.iter().collect()), &[])?;
        if ranks.end == u64::MAX {
            self.weigh(&input);
        }
        let sort = Arc::new(Sort::new(order, positions(&keys, &input.layout)?, ranks, self.workspace(&line))?);
        self.add_stage(&input, sort.clone(), Some(line));
        Ok(self.add_source(sort, "Sorted rows".to_owned(), &input.pipelines, &input.layout))
    }

    fn union(&mut self, union: &Union, inputs: &[Plan], needed: &ColumnSet, sent: &[SentFilter]) -> Result<Stream> {
        let mut stream = Stream { pipelines: Vec::new(), layout: only(&union.columns, needed) };
        let kept = positions(&stream.layout, &union.columns)?;
        for (branch, input) in union.branches.iter().zip(inputs) {
            let columns: Vec<Column> = kept.iter().map(|&position| branch[position].clone()).collect();
            let input =
                self.lower(input, &columns.iter().collect(), &renamed(sent, union.columns.iter().zip(branch)))?;
            stream.pipelines.extend(self.arrange(input, columns)?.pipelines);
        }
        Ok(stream)
    }

    fn shared(&mut self, id: SharedId, input: &Plan) -> Result<Stream> {
        let (stream, buffer) = match self.shared.get(&id) {
            Some(known) => known.clone(),
            None => {
                let (stream, buffer) = (
                    self.lower(input, &self.read_outside(id, input), &[])?,
                    Arc::new(self.workspace(&format!("Shared subplan {}", id.0)).pile()),
                );
                let line = format!("Keep subplan {} [{}]", id.0, self.names.columns(&stream.layout));
                self.weigh(&stream);
                self.add_stage(&stream, buffer.clone(), Some(line));
                self.shared.entry(id).or_insert((stream, buffer)).clone()
            }
        };
        let line = format!("Rows of subplan {}", id.0);
        Ok(self.add_source(Arc::new(Replay(buffer)), line, &stream.pipelines, &stream.layout))
    }

    /// The columns that anything outside a shared subplan reads. One within it does not count even where it is used
    /// elsewhere, since it keeps none of the columns that only it reads.
    fn read_outside(&self, subplan: SharedId, input: &Plan) -> ColumnSet {
        let within =
            input.nodes().filter_map(|node| if let Operator::Shared(id) = node.operator() { Some(*id) } else { None });
        let mut read: Vec<_> = self.query.outputs.iter().map(|output| output.column.id).collect();
        let (mut pending, mut entered) = (vec![&self.query.plan], BTreeSet::from_iter(within.chain([subplan])));
        while let Some(node) = pending.pop() {
            read.extend(node.operator().columns_read().iter());
            if !matches!(node.operator(), Operator::Shared(id) if !entered.insert(*id)) {
                pending.extend(node.inputs());
            }
        }
        read.into_iter().collect()
    }

    fn aggregate(&mut self, all: &Aggregate, plan: &Plan, needed: &ColumnSet, sent: &[SentFilter]) -> Result<Stream> {
        let aggregates = all.aggregates.iter().filter(|named| needed.contains(named.column.id)).cloned().collect();
        let aggregate = Aggregate { keys: all.keys.clone(), aggregates };
        let calls = aggregate.aggregates.iter().map(|named| named.call.clone()).collect();
        let operator = Operator::HashAggregate(aggregate);
        let (layout, detail) = (operator.output_columns(&[]), self.names.line(&operator).detail);
        let filters = renamed(sent, all.keys.iter().zip(&all.keys));
        let input = self.lower(&plan.inputs()[0], &operator.columns_read(), &filters)?;
        let aggregation = Aggregation::new(positions(&all.keys, &input.layout)?, calls, &input.layout)?;
        let workspace = self.workspace(&format!("Aggregate {detail}"));
        if matches!(plan.operator(), Operator::PartialAggregate(_)) {
            let line = format!("Aggregate in each thread {detail}");
            self.add_stage(&input, Arc::new(PartialAggregate(aggregation, workspace)), Some(line));
            Ok(Stream { layout, ..input })
        } else if all.keys.is_empty() {
            let single = Arc::new(SingleAggregate::new(aggregation, &workspace)?);
            self.add_stage(&input, single.clone(), Some(format!("Aggregate in one table {detail}")));
            let groups = self.add_source(single, "Groups".to_owned(), &input.pipelines, &layout);
            self.weigh(&groups);
            Ok(groups)
        } else {
            let partitions = Arc::new(Partitions::new(aggregation.keys.clone(), &workspace));
            self.weigh(&input);
            self.add_stage(&input, partitions.clone(), Some(format!("Partition by {}", self.names.columns(&all.keys))));
            let source = Arc::new(PartitionedAggregate { aggregation, input: partitions });
            Ok(self.add_source(source, format!("Aggregate each partition {detail}"), &input.pipelines, &layout))
        }
    }

    /// That of the operator that is being lowered.
    fn workspace(&self, operator: &str) -> Workspace {
        Workspace::new(self.resources, operator, self.gauge.clone())
    }

    fn add_source(&mut self, source: Arc<dyn Source>, line: String, after: &[NodeIndex], layout: &[Column]) -> Stream {
        let source = self.gauge.clone().into_iter().fold(source, |source, gauge| Arc::new(Timed(source, gauge)));
        let node = self.graph.add_node(Pipeline { lines: vec![line], ..Pipeline::new(source, Vec::new()) });
        for &predecessor in after {
            self.graph.update_edge(predecessor, node, ());
        }
        Stream { pipelines: vec![node], layout: layout.to_vec() }
    }

    /// Adds a stage, with a line unless it only moves columns or batches about.
    fn add_stage(&mut self, stream: &Stream, stage: Arc<dyn Stage>, line: Option<String>) {
        let stage = self.gauge.clone().into_iter().fold(stage, |stage, gauge| Arc::new(Timed(stage, gauge)));
        for &node in &stream.pipelines {
            self.graph[node].stages.push(stage.clone());
            self.graph[node].lines.extend(line.clone());
        }
    }

    /// Counts the stream's rows as held by the operator that is being lowered.
    fn weigh(&mut self, stream: &Stream) {
        if let Some(gauge) = self.gauge.clone() {
            self.add_stage(stream, Arc::new(Weigh(gauge)), None);
        }
    }

    fn coalesce(&mut self, stream: Stream) -> Stream {
        self.add_stage(&stream, Arc::new(Coalesce), None);
        stream
    }

    /// Gives the stream exactly these of its columns.
    fn arrange(&mut self, stream: Stream, layout: Vec<Column>) -> Result<Stream> {
        if stream.layout != layout {
            self.add_stage(&stream, Arc::new(Select(positions(&layout, &stream.layout)?)), None);
        }
        Ok(Stream { layout, ..stream })
    }

    /// Gives the stream's batches a column for each expression instead of their own.
    fn compute(&mut self, stream: &Stream, exprs: &[Expr], line: Option<String>) -> Result<()> {
        let stage: Arc<dyn Stage> = match exprs.iter().map(|expr| expr.as_column().cloned()).collect::<Option<Vec<_>>>()
        {
            Some(columns) => Arc::new(Select(positions(&columns, &stream.layout)?)),
            None => Arc::new(Compute(Evaluator::new(exprs, &stream.layout)?)),
        };
        self.add_stage(stream, stage, line);
        Ok(())
    }
}

/// The columns of a list that are in a set.
fn only(columns: &[Column], set: &ColumnSet) -> Vec<Column> {
    columns.iter().filter(|column| set.contains(column.id)).cloned().collect()
}

fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> ColumnSet {
    exprs.into_iter().flat_map(|expr| expr.columns().iter()).collect()
}

pub fn positions(columns: &[Column], layout: &[Column]) -> Result<Vec<usize>> {
    let position = |column: &Column| {
        let missing = || Error::internal(format!("The plan reads {} where no input has it.", column.name));
        layout.iter().position(|held| held == column).ok_or_else(missing)
    };
    columns.iter().map(position).collect()
}

/// The filters on the first columns of some pairs, as filters on the second.
fn renamed<'a>(filters: &[SentFilter], pairs: impl Iterator<Item = (&'a Column, &'a Column)>) -> Vec<SentFilter> {
    let rename = |(from, to): (&'a Column, &'a Column)| {
        let on_column = filters.iter().filter(move |sent| sent.column == *from);
        on_column.map(move |sent| SentFilter { column: to.clone(), ..sent.clone() })
    };
    pairs.flat_map(rename).collect()
}
