//! Which differences from the reference are faults.

use std::fmt::Display;

use planforge_ir::print::literal;
use planforge_ir::{Error, Operator, Plan, Query};
use planforge_verify::generate::{Generated, Purpose};
use planforge_verify::{Mismatch, Row, Stop, computes_unread_column};

use crate::report::Report;
use crate::world::World;

/// What the expressions behind a generated guard fail with.
const GUARDED: [&str; 4] = ["DIVIDE_BY_ZERO", "REMAINDER_BY_ZERO", "CAST_INVALID_INPUT", "INVALID_ARRAY_INDEX"];
const ROWS_SHOWN: usize = 4;

pub struct Fault {
    /// Shrinking keeps it the same.
    pub kind: &'static str,
    pub detail: String,
}

impl Fault {
    pub fn new(kind: &'static str, detail: impl Display) -> Fault {
        Fault { kind, detail: detail.to_string() }
    }
}

pub fn check_rows(expected: &[Row], actual: &[Row], generated: &Generated, query: &Query) -> Result<(), Fault> {
    let mismatch = Mismatch::between(expected, actual, &generated.leeway);
    let listed = |title: &str, rows: &[Row]| {
        let line = |row: &Row| {
            let cells = row.iter().zip(&query.outputs).take(generated.leeway.len());
            let cells = cells.map(|(value, output)| literal(value, &output.column.data_type));
            format!("{title} ({})", Vec::from_iter(cells).join(", "))
        };
        Vec::from_iter(rows.iter().take(ROWS_SHOWN).map(line))
    };
    let lines = [listed("it lacks", &mismatch.missing), listed("it has  ", &mismatch.extra)].concat();
    if mismatch.is_empty() { Ok(()) } else { Err(Fault::new("the rows differ", lines.join("\n"))) }
}

/// Whether nothing in the query may fail in this way, however its conditions move.
pub fn breaks_guard(generated: &Generated, class: &str) -> bool {
    generated.purpose == Purpose::Guarded && GUARDED.contains(&class)
}

/// A term of WHERE or ON may move as in Spark, and a subquery may be computed for all rows at once, so both can meet
/// rows that they would not have. Nothing else may, and nothing leaves its guard.
pub fn check_new_error(
    world: &World,
    generated: &Generated,
    logical: &Query,
    physical: &Query,
    error: &Error,
    report: &mut Report,
) -> Result<(), Fault> {
    let written = world.interpret(logical);
    let is_new = written.is_ok();
    match world.interpret(physical) {
        _ if is_new && breaks_guard(generated, error.class()) => Err(Fault::new("it leaves a guard", error)),
        Ok(_) if is_new => Err(Fault::new("the backend fails on a plan that does not", error)),
        Err(Stop::Failed(_, None)) if is_new && !has_subquery(&logical.plan) => {
            Err(Fault::new("the plan adds an error", error))
        }
        _ => {
            report.allowed_errors += u64::from(is_new);
            Ok(())
        }
    }
}

/// A rewrite may lose an error, and so may a backend that can stop early, or leave out a column that nothing reads.
pub fn check_lost_error(world: &World, physical: &Query, reference: &Stop) -> Result<(), Fault> {
    let can_stop_early = |node: &Plan| matches!(node.operator(), Operator::Limit(_)) || node.inputs().len() > 1;
    match reference {
        Stop::Failed(error, _)
            if !physical.plan.nodes().any(can_stop_early)
                && !computes_unread_column(physical)
                && matches!(world.interpret(physical), Err(Stop::Failed(_, None))) =>
        {
            Err(Fault::new("the backend loses an error", error))
        }
        _ => Ok(()),
    }
}

fn has_subquery(plan: &Plan) -> bool {
    plan.nodes().any(|node| node.subqueries().next().is_some())
}
