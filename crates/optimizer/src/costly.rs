//! Gives a costly call a column of its own where a filter, or the projection or aggregate over it, repeats the call.
//! No rule copies one after that.

use planforge_ir::{Expr, Op, Operator, Plan, Projection};

use crate::conditions::is_deterministic;
use crate::context::Context;
use crate::facts::Memo;

/// `None` if nothing changes.
pub(crate) fn call_once(plan: &Plan, context: &Context) -> Option<Plan> {
    Some(throughout(plan, context, &Memo::default())).filter(|once| once != plan)
}

fn throughout(plan: &Plan, context: &Context, done: &Memo<Plan, Plan>) -> Plan {
    done.get(plan.clone(), || match with_one_hoisted(plan, context) {
        Some(hoisted) => throughout(&hoisted, context, done),
        None => plan.map_inputs(|input| throughout(input, context, done)),
    })
}

fn with_one_hoisted(plan: &Plan, context: &Context) -> Option<Plan> {
    let (above, on_all_rows, below) = match plan.operator() {
        Operator::Filter(_) => (None, Vec::new(), plan),
        operator @ Operator::Project(_) => (Some(operator), operator.expressions(), &plan.inputs()[0]),
        operator @ Operator::Aggregate(all) => {
            let unfiltered = all.aggregates.iter().filter(|named| named.call.filter.is_none());
            (Some(operator), unfiltered.flat_map(|named| &named.call.args).collect(), &plan.inputs()[0])
        }
        _ => return None,
    };
    let (conditions, input): (Vec<&Expr>, _) = match below.operator() {
        Operator::Filter(list) => (list.iter().flat_map(Expr::conjuncts).collect(), &below.inputs()[0]),
        _ => (Vec::new(), below),
    };
    let is_repeated = |place: usize, call: &Expr| {
        let later = conditions[place..].iter().copied().chain(above.into_iter().flat_map(Operator::expressions));
        later.flat_map(Expr::parts).filter(|part| *part == call).nth(1).is_some()
    };
    let roots =
        conditions.iter().copied().enumerate().chain(on_all_rows.into_iter().map(|root| (conditions.len(), root)));
    let mut calls = roots.flat_map(|(place, root)| unguarded_calls(root).map(move |call| (place, call)));
    let (place, call) = calls.find(|(place, call)| is_deterministic(call) && is_repeated(*place, call))?;

    let column = context.fresh_column("call", call.data_type());
    let replaced = |expr: &Expr| expr.replace(&mut |part| (part == call).then(|| Expr::column(&column)));
    let rows = input.clone().filter(conditions[..place].iter().copied().cloned());
    let rows = rows.extend(vec![Projection { column: column.clone(), expr: call.clone() }]);
    let rows = rows.filter(conditions[place..].iter().copied().map(replaced));
    Some(above.into_iter().fold(rows, |rows, operator| Plan::new(operator.map_expressions(replaced), vec![rows])))
}

/// The foreign calls that no condition inside the expression keeps a row from, outermost first.
fn unguarded_calls(expr: &Expr) -> impl Iterator<Item = &Expr> {
    let mut pending = vec![expr];
    let parts = std::iter::from_fn(move || {
        let part = pending.pop()?;
        let reached = match part.op() {
            _ if !part.is_costly() => 0,
            Op::Lambda(_) => 0,
            Op::And | Op::Or | Op::Case | Op::Coalesce | Op::In => 1,
            _ => part.args().len(),
        };
        pending.extend(part.args()[..reached].iter().rev());
        Some(part)
    });
    parts.filter(|part| matches!(part.op(), Op::Foreign(_)))
}
