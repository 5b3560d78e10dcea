//! A LIMIT that applies to the rows of each outer value apart.
//!
//! Equal rows are counted, and a join of the distinct ones with themselves finds how many come before each. That takes
//! time quadratic in the distinct rows of one outer value.

use planforge_functions::resolve;
use planforge_ir::{
    Column, Comparison, DataType, Error, EvalMode, Expr, JoinKind, Limit, Op, Operator, Plan, Range, Result, SortKey,
    Value,
};

use super::domain::{Pushed, same};
use super::{call, is_null, renamed};
use crate::context::Context;

/// Each rank that the limit keeps is a row to join with.
const LARGEST_COUNT: u64 = 100_000;

pub(super) fn for_each_value(limit: &Limit, Pushed { plan, values }: Pushed, context: &Context) -> Result<Pushed> {
    let count = limit.count.filter(|count| *count <= LARGEST_COUNT).ok_or_else(|| {
        Error::not_implemented(format_args!(
            "In a correlated subquery, a LIMIT over {LARGEST_COUNT} or an OFFSET alone"
        ))
    })?;
    let (columns, copies) = (plan.columns().to_vec(), call("count", Vec::new(), context)?);
    let rows = context.share(plan.aggregate(columns.clone(), vec![copies.clone()]));
    let others = renamed(&rows, rows.columns(), context);
    let other = |column: &Column| {
        others.columns()[rows.columns().iter().position(|own| own == column).unwrap_or_default()].clone()
    };

    let tie_breaks = columns.iter().filter(|column| !values.contains(column));
    let tie_breaks = tie_breaks.map(|column| SortKey { column: column.clone(), descending: false, nulls_first: true });
    let order: Vec<SortKey> = limit.order.iter().cloned().chain(tie_breaks).collect();
    let comes_before = order.iter().rev().fold(Expr::boolean(false), |later, key| {
        let tied = same(&[other(&key.column)], std::slice::from_ref(&key.column));
        Expr::or([precedes(&other(&key.column), key), Expr::and(tied.into_iter().chain([later]))])
    });
    let conditions = same(&values, &values.iter().map(other).collect::<Vec<_>>()).into_iter().chain([comes_before]);
    let before = call("sum", vec![Expr::column(&other(&copies.column))], context)?;
    let ranked = rows.clone().join(JoinKind::Left, conditions, others.clone());
    let ranked = ranked.aggregate(rows.columns().to_vec(), vec![before.clone()]);

    let zero = Expr::literal(Value::Integer(0), DataType::Int64);
    let first = resolve("coalesce", vec![Expr::column(&before.column), zero], EvalMode::Ansi)?;
    let end = resolve("+", vec![first.clone(), Expr::column(&copies.column)], EvalMode::Legacy)?;
    let (rank, start) = (context.fresh_column("rank", &DataType::Int64), limit.offset as i64);
    let holds_rank = [
        Expr::compare(Comparison::LessOrEqual, first, Expr::column(&rank)),
        Expr::compare(Comparison::Less, Expr::column(&rank), end),
    ];
    let ranks = Range { column: rank, start, end: start.saturating_add(count as i64), step: 1 };
    Ok(Pushed { plan: ranked.join(JoinKind::Inner, holds_rank, Plan::new(Operator::Range(ranks), Vec::new())), values })
}

/// Whether `other` sorts strictly before the key's column.
fn precedes(other: &Column, key: &SortKey) -> Expr {
    let (other, own) = (Expr::column(other), Expr::column(&key.column));
    let (null, present) = if key.nulls_first { (&other, &own) } else { (&own, &other) };
    let by_null = Expr::and([is_null(null), Expr::predicate(Op::IsNotNull, vec![present.clone()])]);
    Expr::or([by_null, Expr::compare(if key.descending { Comparison::Greater } else { Comparison::Less }, other, own)])
}
