//! Lowers joins: the build side first, so that the scans of the probe side can wait for its filters.

use std::sync::Arc;

use indexmap::IndexSet;
use petgraph::graph::NodeIndex;
use planforge_functions::Predicate;
use planforge_ir::{Column, ColumnSet, DataType, Distribution, Expr, JoinKey, JoinKind, Operator, Plan, Result};

use super::{Lowering, SentFilter, Stream, columns_of, only, positions, renamed};
use crate::buffer::Replay;
use crate::join::{
    BuildFilters, BuildTable, Filters, JoinPlan, PartitionedJoin, Remainder, SharedJoin, Side,
    drops_unmatched_probe_rows, returns_lone_build_rows,
};
use crate::partition::Partitions;
use crate::workspace::Workspace;

/// What a join wants of an input: the columns that it returns or tests, then its other keys.
struct Input<'a> {
    plan: &'a Plan,
    exprs: Vec<Expr>,
    /// Places among `exprs`.
    keys: Vec<usize>,
    tested: Vec<Column>,
    returned: Vec<Column>,
}

impl<'a> Input<'a> {
    fn new(plan: &'a Plan, keys: Vec<Expr>, tested: &ColumnSet, needed: &ColumnSet) -> Input<'a> {
        let mut exprs: IndexSet<Expr> = only(plan.columns(), &needed.union(tested)).iter().map(Expr::column).collect();
        let keys = keys.into_iter().map(|key| exprs.insert_full(key).0).collect();
        let exprs = exprs.into_iter().collect();
        Input { plan, exprs, keys, tested: only(plan.columns(), tested), returned: only(plan.columns(), needed) }
    }

    fn side(&self) -> Result<Side> {
        let columns: Vec<Column> = self.exprs.iter().map_while(|expr| expr.as_column().cloned()).collect();
        Ok(Side {
            types: self.exprs.iter().map(|expr| expr.data_type().clone()).collect(),
            keys: self.keys.clone(),
            tested: positions(&self.tested, &columns)?,
            returned: positions(&self.returned, &columns)?,
        })
    }
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        kind: &JoinKind,
        keys: &[JoinKey],
        residual: &[Expr],
        [left, right]: [&Plan; 2],
        needed: &ColumnSet,
        from_above: &[SentFilter],
    ) -> Result<Stream> {
        let tested = columns_of(residual);
        let probe = Input::new(left, keys.iter().map(|key| key.left.clone()).collect(), &tested, needed);
        let build = Input::new(right, keys.iter().map(|key| key.right.clone()).collect(), &tested, needed);
        let tested = [probe.tested.as_slice(), &build.tested].concat();
        let plan = Arc::new(JoinPlan {
            kind: kind.clone(),
            probe: probe.side()?,
            build: build.side()?,
            null_safe: keys.iter().map(|key| key.null_safe).collect(),
            residual: (!residual.is_empty()).then(|| Predicate::new(residual, &tested)).transpose()?,
        });
        let mut layout = [probe.returned.as_slice(), &build.returned].concat();
        if let JoinKind::Mark(mark) = kind {
            layout.push(mark.clone());
        }

        let [mut probe_filters, build_filters] = passed_down(kind, keys, from_above);
        let built = self.join_input(&build, &build_filters)?;
        self.joins += 1;
        let number = self.joins;
        let (filtered, filters): (Vec<Column>, Filters) = (keys.iter().zip(&plan.build.keys))
            .filter(|(key, _)| drops_unmatched_probe_rows(kind) && !key.null_safe && has_filters(key.left.data_type()))
            .filter_map(|(key, &position)| Some((key.left.as_column()?.clone(), (position, Arc::default()))))
            .unzip();
        let mut send_filters = |maker: NodeIndex| {
            let sent = filtered.iter().cloned().zip(filters.iter().map(|(_, filter)| filter.clone()));
            probe_filters.extend(sent.map(|(column, filter)| SentFilter { column, filter, maker, join: number }));
        };
        let detail = self.join_detail(number, kind, keys, residual);
        let held = format!("Keep [{}] for join {number}", self.names.list(&build.exprs));
        let workspace = self.workspace(&detail);

        if !keys.is_empty() && matches!(right.operator(), Operator::Exchange(Distribution::Hash(_))) {
            let (build_rows, mut after) =
                (self.partition(&built, &build, &plan.build, &workspace, held), built.pipelines);
            if !filters.is_empty() {
                let source = Arc::new(BuildFilters { input: build_rows.clone(), filters: filters.clone() });
                after = self.add_source(source, format!("Build the filters of join {number}"), &after, &[]).pipelines;
                send_filters(after[0]);
            }
            let probed = self.join_input(&probe, &probe_filters)?;
            let held = format!("Keep [{}] for join {number}", self.names.list(&probe.exprs));
            let probe_rows = self.partition(&probed, &probe, &plan.probe, &workspace, held);
            after.extend(probed.pipelines);
            let source = Arc::new(PartitionedJoin::new(plan, probe_rows, build_rows));
            let stream =
                self.add_source(source, format!("Build and probe each partition of {detail}"), &after, &layout);
            return Ok(self.coalesce(stream));
        }

        let (input, join) = (Arc::new(workspace.pile()), Arc::new(SharedJoin::default()));
        self.weigh(&built);
        self.add_stage(&built, input.clone(), Some(held));
        let source = Arc::new(BuildTable {
            plan,
            input: Replay(input),
            estimated_rows: right.estimated_rows(),
            filters: filters.clone(),
            join: join.clone(),
            workspace,
            gauge: self.gauge.clone(),
        });
        let line = format!("Build the table of join {number}");
        let table = self.add_source(source, line, &built.pipelines, &[]).pipelines[0];
        send_filters(table);
        let mut stream = Stream { layout, ..self.join_input(&probe, &probe_filters)? };
        self.add_stage(&stream, join.clone(), Some(format!("Probe {detail}")));
        for &pipeline in &stream.pipelines {
            self.graph.update_edge(table, pipeline, ());
        }
        let which = if *kind == JoinKind::RightSemi { "Matched" } else { "Unmatched" };
        let line = format!("{which} build rows of join {number}");
        let remainder = self.add_source(Arc::new(Remainder(join)), line, &stream.pipelines, &[]).pipelines[0];
        self.graph[remainder].is_standby = !returns_lone_build_rows(kind);
        if !kind.returns_left() {
            stream.pipelines.clear();
        }
        stream.pipelines.push(remainder);
        Ok(self.coalesce(stream))
    }

    /// A stream whose batches have a column for each of the input's expressions.
    fn join_input(&mut self, input: &Input, filters: &[SentFilter]) -> Result<Stream> {
        let stream = self.lower(input.plan, &columns_of(&input.exprs), filters)?;
        self.compute(&stream, &input.exprs, None)?;
        Ok(stream)
    }

    fn partition(
        &mut self,
        stream: &Stream,
        input: &Input,
        side: &Side,
        workspace: &Workspace,
        line: String,
    ) -> Arc<Partitions> {
        let partitions = Arc::new(Partitions::new(side.keys.clone(), workspace));
        let line =
            format!("{line}, partitioned by {}", self.names.list(input.keys.iter().map(|key| &input.exprs[*key])));
        self.weigh(stream);
        self.add_stage(stream, partitions.clone(), Some(line));
        partitions
    }

    fn join_detail(&self, number: usize, kind: &JoinKind, keys: &[JoinKey], residual: &[Expr]) -> String {
        let (kind, keys, residual) = (kind.clone(), keys.to_vec(), residual.to_vec());
        let operator = Operator::HashJoin(planforge_ir::HashJoin { kind, keys, residual });
        format!("join {number}: {}", self.names.line(&operator).detail)
    }
}

/// The filters from above that may be applied to the probe side and to the build side.
///
/// Dropping a row of a side that is padded would put a padded row in its place, on which an expression could fail.
fn passed_down(kind: &JoinKind, keys: &[JoinKey], filters: &[SentFilter]) -> [Vec<SentFilter>; 2] {
    let mut filters = filters.to_vec();
    if matches!(kind, JoinKind::Inner | JoinKind::Semi | JoinKind::RightSemi) {
        let equal = keys.iter().filter_map(|key| Some((key.left.as_column()?, key.right.as_column()?)));
        for implied in renamed(&filters, equal.flat_map(|(left, right)| [(left, right), (right, left)])) {
            if !filters.iter().any(|sent| sent.column == implied.column && Arc::ptr_eq(&sent.filter, &implied.filter)) {
                filters.push(implied);
            }
        }
    }
    [kind.pads_left(), kind.pads_right()].map(|padded| if padded { Vec::new() } else { filters.clone() })
}

/// Whether keys of a type are integers of up to 64 bits.
fn has_filters(data_type: &DataType) -> bool {
    !data_type.is_float() && data_type.to_arrow().primitive_width().is_some_and(|bytes| bytes <= 8)
}
