//! Pulls the conditions that read outer columns to the top of a subquery, where they become those of a join.

use indexmap::IndexSet;
use planforge_ir::{Aggregate, Column, ColumnSet, Expr, JoinKey, JoinKind, Operator, Plan, Projection, with_stack};

use super::{Uncorrelated, is_plain};
use crate::conditions::{Guards, as_key, is_deterministic, is_safe, respects_equality, split};
use crate::context::Context;

/// `None` if an outer column is read in a place from which it cannot be pulled.
pub(super) fn hoist(plan: &Plan, outer: &ColumnSet, context: &Context) -> Option<Uncorrelated> {
    if plan.outer_columns().is_empty() {
        return Some(Uncorrelated { plan: plan.clone(), conditions: Vec::new() });
    }
    let input = |side: usize| with_stack(|| hoist(&plan.inputs()[side], outer, context));
    let reads_outer = plan.operator().columns_read().intersects(outer);
    match plan.operator() {
        Operator::Filter(conditions) => {
            let below = input(0)?;
            let (local, conditions) = divide(&[below.conditions.as_slice(), conditions].concat(), outer)?;
            Some(Uncorrelated { plan: below.plan.filter(local), conditions })
        }
        // A random value is drawn anew for each outer row.
        _ if !plan.operator().expressions().into_iter().all(is_deterministic) => None,
        Operator::Project(items) if !reads_outer => {
            let Uncorrelated { plan: below, conditions } = input(0)?;
            let read = conditions.iter().flat_map(|condition| condition.columns().iter()).collect::<ColumnSet>();
            let is_missing = |column: &&Column| read.contains(column.id) && !plan.column_set().contains(column.id);
            let items = items.iter().cloned().chain(below.columns().iter().filter(is_missing).map(Projection::keep));
            Some(Uncorrelated { plan: below.clone().project(items.collect()), conditions })
        }
        Operator::Join(join) if join.kind == JoinKind::Inner => {
            let (left, right) = (input(0)?, input(1)?);
            let all = [left.conditions, right.conditions, join.conditions.clone()].concat();
            let (local, conditions) = divide(&all, outer)?;
            Some(Uncorrelated { plan: left.plan.join(JoinKind::Inner, local, right.plan), conditions })
        }
        Operator::Join(join) if !reads_outer && join.kind.returns_left() && !join.kind.pads_left() => {
            let (left, right) = (input(0)?, &plan.inputs()[1]);
            let plan = Plan::new(plan.operator().clone(), vec![left.plan, right.clone()]);
            right.outer_columns().is_empty().then_some(Uncorrelated { plan, conditions: left.conditions })
        }
        Operator::Aggregate(aggregate) if !aggregate.keys.is_empty() => {
            grouped(aggregate, &plan.inputs()[0], outer, context)
        }
        _ => None,
    }
}

/// The conditions that stay and those that go up.
fn divide(conditions: &[Expr], outer: &ColumnSet) -> Option<(Vec<Expr>, Vec<Expr>)> {
    let is_local = |condition: &Expr| !condition.columns().intersects(outer);
    let (mut local, rest) = split(conditions, is_local);
    // A subquery counts as fallible, but one that is only looked up in needs no guard.
    let is_lookup = |term: &Expr| term.parts().flat_map(Expr::args).all(|arg| arg.has_subquery() || is_safe(arg));
    let (nested, hoisted): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|term| is_local(term) && term.has_subquery() && is_lookup(term));
    local.extend(nested);
    (hoisted.iter().all(is_plain) && local.iter().all(is_deterministic)).then_some((local, hoisted))
}

/// An aggregate that is also grouped by whatever its input equates with outer values. An outer row then meets just the
/// groups that it would have had, except that it meets none for an aggregate of no keys and no rows.
pub(super) fn grouped(
    aggregate: &Aggregate,
    input: &Plan,
    outer: &ColumnSet,
    context: &Context,
) -> Option<Uncorrelated> {
    if Operator::Aggregate(aggregate.clone()).columns_read().intersects(outer) {
        return None;
    }
    let Uncorrelated { plan, mut conditions } = with_stack(|| hoist(input, outer, context))?;
    let constant_in_group = outer.union(&aggregate.keys.iter().collect());
    let (mut keys, mut computed) = (aggregate.keys.iter().cloned().collect::<IndexSet<_>>(), Vec::new());
    let mut guards = Guards::default();
    for condition in &mut conditions {
        let is_unguarded = guards.let_pass(condition);
        guards.add(condition);
        if condition.columns().is_subset(&constant_in_group) && respects_equality(condition) {
            continue;
        }
        let key = as_key(condition, outer, plan.column_set()).filter(|key| is_unguarded || is_safe(&key.right))?;
        let column = key.right.as_column().cloned().unwrap_or_else(|| {
            let column = context.fresh_column("key", key.right.data_type());
            computed.push(Projection { column: column.clone(), expr: key.right.clone() });
            column
        });
        *condition = JoinKey { right: Expr::column(&column), ..key }.condition();
        keys.insert(column);
    }
    let plan = plan.extend(computed).aggregate(keys.into_iter().collect(), aggregate.aggregates.clone());
    Some(Uncorrelated { plan, conditions })
}
