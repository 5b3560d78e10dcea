//! Queries near an author's example, with other join kinds and other conditions in the same places.

use planforge_functions::resolve;
use planforge_ir::{Column, EvalMode, Expr, Join, JoinKind, Operator, Plan, Value};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::values::Pool;

/// A plan with the same columns.
pub(crate) fn vary(plan: &Plan, random: &mut StdRng) -> Plan {
    let plan = plan.map_inputs(|input| vary(input, random));
    let visible: Vec<Column> = plan.inputs().iter().flat_map(Plan::columns).cloned().collect();
    let mut operator = plan.operator().clone();
    if let Operator::Join(Join { kind, .. }) = &mut operator
        && kind.returns_right()
        && kind.returns_left()
        && random.random_bool(0.5)
    {
        *kind = [JoinKind::Inner, JoinKind::Left, JoinKind::Right, JoinKind::Full][random.random_range(0..4)].clone();
    }
    if let Operator::Filter(conditions) | Operator::Join(Join { conditions, .. }) = &mut operator
        && random.random_bool(0.5)
        && let Some(other) = condition(&visible, random)
    {
        if random.random_bool(0.4) {
            conditions.retain(Expr::has_subquery);
        }
        conditions.push(other);
    }
    Plan::new(operator, plan.inputs().to_vec())
}

fn condition(columns: &[Column], random: &mut StdRng) -> Option<Expr> {
    let call = |name, args| resolve(name, args, EvalMode::Ansi).ok();
    let column = columns.get(random.random_range(0..columns.len().max(1)))?;
    let peers: Vec<&Column> = columns.iter().filter(|other| other.data_type == column.data_type).collect();
    let (own, peer) = (Expr::column(column), Expr::column(peers[random.random_range(0..peers.len())]));
    let value: Value = Pool::new(&column.data_type, &[]).draw(false, random);
    let constant = Expr::literal(value, column.data_type.clone());
    let comparison = ["=", "<>", "<", ">=", "<=>"][random.random_range(0..5)];
    match random.random_range(0..5) {
        0 => call("isnull", vec![own]),
        1 => call(comparison, vec![own, constant]),
        2 => call(comparison, vec![own, peer]),
        3 => call("=", vec![call("coalesce", vec![own, constant.clone()])?, constant]),
        _ => call("or", vec![call("isnull", vec![own])?, condition(columns, random)?]),
    }
}
