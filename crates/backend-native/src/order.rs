//! Which plans depend on the order of rows, and so run on one thread.

use planforge_functions::{Safety, safety};
use planforge_ir::{Expr, Op, Operator, Plan};

/// The most rows of a table that are listed in the order of its files.
const SMALL_TABLE_ROWS: f64 = 100_000.0;

/// Whether the operator has a call whose values must repeat from run to run, and follow from each row's number.
/// A volatile function takes its seed last, as a constant.
pub fn numbers_rows(operator: &Operator) -> bool {
    let is_seeded = |call: &Expr| {
        let is_constant = |arg: &Expr| arg.columns().is_empty() && safety(arg) != Safety::Volatile;
        let is_source =
            || safety(call) == Safety::Volatile && call.args().iter().all(|arg| safety(arg) != Safety::Volatile);
        matches!(call.op(), Op::Call(_)) && call.args().last().is_some_and(is_constant) && is_source()
    };
    let volatile = operator.expressions().into_iter().filter(|expr| safety(expr) == Safety::Volatile);
    volatile.flat_map(Expr::parts).any(is_seeded)
}

/// Whether the plan only lists rows of small tables, which a person expects in the order of their files.
pub fn lists_small_tables(plan: &Plan) -> bool {
    plan.nodes().all(|node| match node.operator() {
        Operator::Scan(scan) => scan.table.guess_rows(&scan.partitions) <= SMALL_TABLE_ROWS,
        Operator::Limit(limit) => limit.order.is_empty(),
        Operator::Filter(_) | Operator::Project(_) | Operator::Explode(_) | Operator::Union(_) => true,
        _ => false,
    })
}
