//! Computes once what several expressions of a projection or an aggregate have in common, for a backend that evaluates
//! each of them by itself.

use indexmap::{IndexMap, IndexSet};
use planforge_ir::{Column, Expr, Op, Operator, Plan, Projection};

use crate::conditions::{is_deterministic, is_safe};
use crate::context::Context;
use crate::facts::Memo;

/// The parts of larger expressions are not compared.
const LARGEST_EXPRESSION: usize = 1_000;

/// `None` if nothing changes.
pub(crate) fn hoist(plan: &Plan, context: &Context) -> Option<Plan> {
    let is_needed = !context.settings.profile.abilities.common_subexpressions;
    is_needed.then(|| hoist_below(plan, context, &Memo::default())).filter(|hoisted| hoisted != plan)
}

fn hoist_below(plan: &Plan, context: &Context, done: &Memo<Plan, Plan>) -> Plan {
    done.get(plan.clone(), || {
        let estimated = |new: Plan, like: &Plan| like.estimated_rows().into_iter().fold(new, Plan::with_estimated_rows);
        let node = plan.map_inputs(|input| hoist_below(input, context, done));
        let (common, mut columns) = (common_parts(node.operator()), IndexMap::<Expr, Column>::new());
        let mut column_for = |part: &Expr| {
            let fresh = || context.fresh_column("common", part.data_type());
            common.contains(part).then(|| Expr::column(columns.entry(part.clone()).or_insert_with(fresh)))
        };
        if common.is_empty() {
            return estimated(node, plan);
        }
        let operator = node.operator().map_expressions(|expr| expr.replace(&mut column_for));
        let (input, items) = (&node.inputs()[0], columns.into_iter().map(|(expr, column)| Projection { column, expr }));
        estimated(Plan::new(operator, vec![estimated(input.clone().extend(items.collect()), input)]), plan)
    })
}

/// Those that may be computed on every row: they cannot fail, or are computed there anyway.
fn common_parts(operator: &Operator) -> IndexSet<&Expr> {
    let unguarded: IndexSet<&Expr> = match operator {
        Operator::Project(_) => operator.expressions().into_iter().collect(),
        Operator::HashAggregate(all) | Operator::PartialAggregate(all) => all
            .aggregates
            .iter()
            .filter(|named| named.call.filter.is_none())
            .flat_map(|named| &named.call.args)
            .collect(),
        _ => return IndexSet::new(),
    };
    let has_lambda = |expr: &Expr| expr.parts().any(|part| matches!(part.op(), Op::Lambda(_)));
    let is_plain = |expr: &&Expr| expr.size() <= LARGEST_EXPRESSION && is_deterministic(expr) && !has_lambda(expr);
    let mut counts = IndexMap::<&Expr, usize>::new();
    let parts = operator.expressions().into_iter().filter(is_plain).flat_map(Expr::parts);
    for part in parts.filter(|part| part.size() > 2 && !part.columns().is_empty()) {
        *counts.entry(part).or_default() += 1;
    }
    counts.retain(|part, count| *count > 1 && (is_safe(part) || unguarded.contains(part)));
    counts.into_keys().collect()
}
