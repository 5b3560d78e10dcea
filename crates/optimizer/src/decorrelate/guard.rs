//! What the place of a subquery in its expression says: on which rows it is evaluated, and whether it is negated.

use planforge_ir::{AggregateCall, Column, ColumnSet, Comparison, Expr, Op, Operator, Plan, Projection, Subquery};

use super::is_null;
use crate::conditions::{is_deterministic, is_safe, split};
use crate::context::Context;

#[derive(Clone, Default)]
pub(super) struct Guard {
    /// Conditions that are never NULL, from the outermost in.
    conditions: Vec<Expr>,
    /// Whether an odd number of NOTs stands above it, with only ANDs and ORs between.
    pub is_negated: bool,
}

impl Guard {
    /// The guard of the argument of `parent` that comes after these.
    pub fn within(&self, parent: &Expr, earlier: &[Expr]) -> Guard {
        let is_not = |test: &Expr, truth| Expr::predicate(Op::Not, vec![is(test, truth)]);
        let mut conditions = self.conditions.clone();
        match parent.op() {
            Op::And => conditions.extend(earlier.iter().map(|term| is_not(term, false))),
            Op::Or => conditions.extend(earlier.iter().map(|term| is_not(term, true))),
            Op::Coalesce => conditions.extend(earlier.iter().map(is_null)),
            Op::Case => conditions.extend(earlier.chunks(2).map(|arm| match arm {
                [when] => is(when, true),
                _ => is_not(&arm[0], true),
            })),
            _ => {}
        }
        let is_negated = match parent.op() {
            Op::Not => !self.is_negated,
            Op::And | Op::Or => self.is_negated,
            _ => false,
        };
        Guard { conditions, is_negated }
    }

    /// The guard of each of an operator's expressions.
    pub fn of_each(operator: &Operator) -> Vec<Guard> {
        let after = |earlier: &[Expr]| {
            let plain = earlier.iter().filter(|term| !term.has_subquery());
            Guard { conditions: plain.map(|term| is(term, true)).collect(), is_negated: false }
        };
        match operator {
            Operator::Join(join) => (0..join.conditions.len()).map(|place| after(&join.conditions[..place])).collect(),
            Operator::Aggregate(aggregate) => {
                let calls = aggregate.aggregates.iter().map(|named| &named.call);
                let of_call = |call: &AggregateCall| {
                    let mut guards = vec![after(call.filter.as_slice()); call.args.len()];
                    guards.extend(call.filter.as_ref().map(|_| Guard::default()));
                    guards
                };
                calls.flat_map(of_call).collect()
            }
            _ => vec![Guard::default(); operator.expressions().len()],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// The value where the guard holds, and NULL elsewhere. It heeds as much of the guard as these columns allow.
    pub fn around(&self, value: Expr, columns: &ColumnSet) -> Expr {
        let (usable, _) = split(&self.conditions, |term| is_deterministic(term) && term.columns().is_subset(columns));
        only_where(usable, value)
    }
}

fn is(test: &Expr, truth: bool) -> Expr {
    Expr::compare(Comparison::NullSafeEqual, test.clone(), Expr::boolean(truth))
}

/// A subquery that can fail on outer values, made to read NULLs in their place where the guard does not hold.
pub(super) fn shielded(subquery: &Subquery, outer: &mut Plan, guard: &Guard, context: &Context) -> Subquery {
    let read = subquery.plan.outer_columns();
    let can_fail = |node: &Plan| {
        node.operator().expressions().into_iter().any(|expr| expr.columns().intersects(read) && !is_safe(expr))
    };
    if guard.is_empty() || !subquery.plan.nodes().any(can_fail) {
        return subquery.clone();
    }
    let originals: Vec<Column> = outer.columns().iter().filter(|column| read.contains(column.id)).cloned().collect();
    let shield = |column: &Column| Projection {
        column: context.copy_of(column),
        expr: guard.around(Expr::column(column), outer.column_set()),
    };
    let shields: Vec<Projection> = originals.iter().map(shield).collect();
    let plan = with_outer_columns(&subquery.plan, &|column| {
        originals.iter().position(|original| original == column).map_or(column, |place| &shields[place].column).clone()
    });
    *outer = outer.clone().extend(shields);
    Subquery { plan, ..subquery.clone() }
}

fn with_outer_columns(plan: &Plan, rename: &impl Fn(&Column) -> Column) -> Plan {
    if plan.outer_columns().is_empty() {
        return plan.clone();
    }
    let inputs = plan.map_inputs(|input| with_outer_columns(input, rename)).inputs().to_vec();
    Plan::new(plan.operator().rename_columns(rename), inputs)
}

pub(super) fn only_where(conditions: Vec<Expr>, value: Expr) -> Expr {
    if conditions.is_empty() {
        return value;
    }
    let data_type = value.data_type().clone();
    Expr::new(Op::Case, vec![Expr::and(conditions), value, Expr::null(data_type.clone())], data_type)
}
