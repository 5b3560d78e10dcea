//! Aggregates: DataFusion finds the groups, and our accumulators compute the values.
//!
//! Our partial states are ordinary columns, so what merges them is to DataFusion an aggregate in one phase.

use std::sync::Arc;

use datafusion_common::Result;
use datafusion_expr::AggregateUDF;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use planforge_functions::{Safety, safety};
use planforge_ir::print::Names;
use planforge_ir::{Aggregate, DataType, Expr, NamedAggregate, Plan};
use planforge_lowering::{Kernel, only_where, term_by_term};

use crate::accumulator::KernelAggregate;
use crate::expression::{Scope, call};
use crate::lowering::{Lowering, Node};
use crate::unordered::{UnorderedExec, finishes_groups_early};

impl Lowering<'_> {
    pub fn aggregate(&mut self, aggregate: &Aggregate, is_partial: bool, input: Node) -> Result<Node> {
        let Aggregate { keys, aggregates } = aggregate;
        let columns: Vec<_> = keys.iter().chain(aggregates.iter().map(|named| &named.column)).cloned().collect();
        if columns.is_empty() {
            return self.lower(&Plan::unit(), &Default::default());
        }
        let mode = match (is_partial, keys.is_empty()) {
            (true, _) => AggregateMode::Partial,
            (false, true) => AggregateMode::Single,
            (false, false) => AggregateMode::SinglePartitioned,
        };
        let scope = input.scope();
        let keys = keys.iter().map(|key| Ok((scope.key(&Expr::column(key))?, self.name(key))));
        let keys = PhysicalGroupBy::new_single(keys.collect::<Result<_>>()?);
        let calls = aggregates.iter().map(|named| self.call(named, &scope)).collect::<Result<Vec<_>>>()?;
        let filters = aggregates
            .iter()
            .map(|named| named.call.filter.as_ref().map(|f| scope.lower(&term_by_term(f))).transpose());
        let filters = filters.collect::<Result<Vec<_>>>()?;
        let over = |input| {
            AggregateExec::try_new(mode, keys.clone(), calls.clone(), filters.clone(), input, scope.schema.clone())
        };
        let mut plan = over(input.plan.clone())?;
        if finishes_groups_early(&plan) {
            plan = over(Arc::new(UnorderedExec::new(input.plan)))?;
        }
        self.with_nested_keys(Node { plan: Arc::new(plan), columns }, aggregate.keys.len())
    }

    /// Restores the keys, the first columns, that were grouped as bytes.
    fn with_nested_keys(&mut self, groups: Node, keys: usize) -> Result<Node> {
        if !groups.columns[..keys].iter().any(|key| key.data_type.is_nested()) {
            return Ok(groups);
        }
        let exprs = groups.scope().columns.into_iter().enumerate().map(|(place, (column, expr))| {
            let is_encoded = place < keys && column.data_type.is_nested();
            let expr = if is_encoded { call(Kernel::nested_of_key(&column.data_type), vec![expr]) } else { expr };
            (column, expr)
        });
        self.project(groups, exprs.collect())
    }

    fn call(&mut self, named: &NamedAggregate, scope: &Scope) -> Result<Arc<AggregateFunctionExpr>> {
        let call = &named.call;
        let guarded = |arg: &Expr| only_where(call.filter.as_ref().filter(|_| safety(arg) != Safety::Safe), arg);
        let mut arguments: Vec<Expr> = call.args.iter().map(guarded).collect();
        if arguments.is_empty() {
            // An accumulator learns the number of rows from its first argument, and this one has no buffer.
            arguments.push(Expr::null(DataType::Null));
        }
        let arguments = arguments.iter().map(|argument| scope.lower(argument)).collect::<Result<_>>()?;
        let function = AggregateUDF::new_from_impl(KernelAggregate::new(call.clone()));
        let name = self.name(&named.column);
        let builder = AggregateExprBuilder::new(Arc::new(function), arguments)
            .schema(scope.schema.clone())
            .human_display(Names::default().aggregate(call))
            .human_display_alias(name.clone())
            .alias(name);
        Ok(Arc::new(builder.build()?))
    }
}
