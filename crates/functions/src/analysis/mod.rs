//! What the optimizer may assume of an expression. Every answer errs on the side that forbids a rewrite.

#[cfg(test)]
mod tests;

use planforge_ir::{Column, Comparison, DataType, EvalMode, Expr, Op, SubqueryKind, with_stack};

use crate::definition::{Failure, Nulls};
use crate::{cast, registry};

/// How freely an expression may be moved, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Safety {
    /// It has an answer on every row.
    Safe,
    /// It can fail.
    Fallible,
    /// It can give another answer each time.
    Volatile,
}

/// The worst of all its parts, as exact as types and literal arguments allow: DECIMAL(15,2) * DECIMAL(16,2), x / 2,
/// a widening cast and LIKE 'a%' are Safe. Subquery nodes count as Fallible.
pub fn safety(expr: &Expr) -> Safety {
    expr.parts().map(root_safety).max().unwrap_or(Safety::Safe)
}

/// `then` among the rows that pass `first`. An AND would also evaluate it where `first` is NULL.
pub fn guarded(first: Expr, then: Expr) -> Expr {
    match safety(&then) {
        Safety::Safe => Expr::and([first, then]),
        _ => Expr::new(Op::Case, vec![first, then, Expr::null(DataType::Boolean)], DataType::Boolean),
    }
}

pub(crate) fn root_safety(expr: &Expr) -> Safety {
    let (failure, mode) = root_failure(expr);
    match expr.op() {
        Op::Call(function) if registry::find(function.name).is_some_and(|found| found.volatile) => Safety::Volatile,
        Op::Foreign(function) if function.traits.is_volatile => Safety::Volatile,
        _ if failure.raises(mode) => Safety::Fallible,
        _ => Safety::Safe,
    }
}

pub(crate) fn root_failure(expr: &Expr) -> (Failure, EvalMode) {
    match expr.op() {
        Op::Cast(mode) => (cast::failure(expr.args()[0].data_type(), expr.data_type()), *mode),
        Op::Call(function) => {
            (registry::find(function.name).map_or(Failure::Raises, |found| found.failure(expr)), function.mode)
        }
        Op::Subquery(_) | Op::Foreign(_) => (Failure::Raises, EvalMode::Ansi),
        _ => (Failure::Never, EvalMode::Ansi),
    }
}

/// False only if the expression is never NULL, given which columns can be.
pub fn is_nullable(expr: &Expr, column_is_nullable: &dyn Fn(&Column) -> bool) -> bool {
    match expr.op() {
        Op::Column(column) => column_is_nullable(column),
        _ => root_is_nullable(expr, &|place| with_stack(|| is_nullable(&expr.args()[place], column_is_nullable))),
    }
}

/// The same for the root operation, given which of its arguments can be NULL.
pub(crate) fn root_is_nullable(expr: &Expr, nullable: &dyn Fn(usize) -> bool) -> bool {
    let (args, mut places) = (expr.args(), 0..expr.args().len());
    let (failure, mode) = root_failure(expr);
    match expr.op() {
        _ if failure.gives_null(mode) => true,
        Op::Literal(value) => value.is_null(),
        Op::IsNull | Op::IsNotNull | Op::Compare(Comparison::NullSafeEqual) => false,
        Op::And | Op::Or | Op::Not | Op::Compare(_) | Op::In => places.any(nullable),
        Op::Case => places.any(|place| is_case_value(place, args.len()) && nullable(place)),
        Op::Coalesce => places.all(nullable),
        Op::Cast(_) => cast::is_partial(args[0].data_type(), expr.data_type()) || nullable(0),
        Op::Call(function) => match registry::find(function.name).map(|found| found.nulls) {
            Some(Nulls::Strict) => places.any(nullable),
            Some(Nulls::Custom(rule)) => rule(&places.map(nullable).collect::<Vec<_>>()),
            Some(Nulls::StrictAndPartial) | None => true,
        },
        Op::Foreign(function) => function.traits.is_nullable,
        Op::Lambda(_) => nullable(0),
        Op::Column(_) | Op::Parameter(_) => true,
        Op::Subquery(subquery) => subquery.kind != SubqueryKind::Exists,
    }
}

/// Whether the root operation is NULL whenever any one of its arguments is.
pub fn propagates_nulls(expr: &Expr) -> bool {
    match expr.op() {
        Op::Not | Op::Cast(_) => true,
        Op::Compare(comparison) => *comparison != Comparison::NullSafeEqual,
        Op::Call(function) => registry::find(function.name).is_some_and(|found| found.is_strict()),
        _ => false,
    }
}

/// Whether this argument of a CASE with so many is a value, and no condition.
pub(crate) fn is_case_value(place: usize, count: usize) -> bool {
    place % 2 == 1 || place + 1 == count
}

/// Whether the root operation means one thing with ANSI mode on, and another with it off.
pub fn depends_on_mode(expr: &Expr) -> bool {
    matches!(root_failure(expr).0, Failure::Nulls | Failure::Wraps)
}
