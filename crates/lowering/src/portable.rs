//! The part of the IR that means the same in every engine, and rewrites into it.

use planforge_functions::{Safety, guarded, safety};
use planforge_ir::{DataType, Expr, JoinKey, Op, Value};

/// Engines hold AND and OR as binary trees and walk them by recursion, so a long list would overflow the stack.
const MOST_NESTED_OPERATIONS: usize = 64;

/// Whether an engine may do the root operation itself. Otherwise the whole expression is one kernel.
///
/// Nothing fallible may stand below it, since engines do not keep to the order of AND and OR. Comparisons of
/// floats are left out, since engines prune by bounds that ignore NaN, and so is all that looks into a nested value.
pub fn is_portable(expr: &Expr) -> bool {
    let args = expr.args();
    let is_comparable = |arg: &Expr| {
        let data_type = arg.data_type();
        !data_type.is_float() && !data_type.is_nested() && *data_type != DataType::Null
    };
    let is_constant = |arg: &Expr| arg.as_literal().is_some_and(|value| !value.is_null());
    let fits = match expr.op() {
        Op::Column(_) => return true,
        Op::Literal(_) => return !expr.data_type().is_nested(),
        Op::And | Op::Or | Op::Not => true,
        Op::IsNull | Op::IsNotNull | Op::Compare(_) => is_comparable(&args[0]),
        Op::In => is_comparable(&args[0]) && args.len() > 1 && args[1..].iter().all(is_constant),
        _ => false,
    };
    fits && is_shallow(expr) && safety(expr) == Safety::Safe
}

fn is_shallow(expr: &Expr) -> bool {
    let operations = expr.parts().filter(|part| !part.args().is_empty()).nth(MOST_NESTED_OPERATIONS);
    operations.is_none() && (*expr.op() == Op::In || expr.args().len() <= MOST_NESTED_OPERATIONS)
}

/// The first conditions, which an engine may reorder and prune files by, and the rest, which must run as
/// [`Kernel::of_conditions`](crate::Kernel::of_conditions) on the rows that passed those.
pub fn split_conditions(conditions: &[Expr]) -> (&[Expr], &[Expr]) {
    let safe = conditions.iter().take(MOST_NESTED_OPERATIONS).take_while(|condition| safety(condition) == Safety::Safe);
    conditions.split_at(safe.count())
}

/// One value that is true where `condition` is, and in which a fallible term sees only rows that passed those before it.
pub fn term_by_term(condition: &Expr) -> Expr {
    let terms = condition.conjuncts();
    let is_unguarded = terms.iter().skip(1).any(|term| safety(term) != Safety::Safe);
    is_unguarded.then(|| terms.iter().cloned().reduce(guarded)).flatten().unwrap_or_else(|| condition.clone())
}

/// `value` where `condition` is true, and NULL without evaluating it elsewhere.
pub fn only_where(condition: Option<&Expr>, value: &Expr) -> Expr {
    let Some(condition) = condition else { return value.clone() };
    let data_type = value.data_type().clone();
    Expr::new(Op::Case, vec![term_by_term(condition), value.clone(), Expr::null(data_type.clone())], data_type)
}

/// A join's keys for an engine that has one setting for whether NULL matches NULL.
#[derive(Debug)]
pub struct EquiKeys {
    /// The keys of the left input.
    pub left: Vec<Expr>,
    /// Those of the right.
    pub right: Vec<Expr>,
    /// Whether NULL matches NULL, in every key.
    pub null_safe: bool,
}

impl EquiKeys {
    /// Among plain keys a null-safe one becomes two that are never NULL.
    pub fn new(keys: &[JoinKey]) -> EquiKeys {
        let null_safe = keys.iter().all(|key| key.null_safe);
        let side = |expr_of: fn(&JoinKey) -> &Expr| {
            let parts = |key| {
                let expr = expr_of(key);
                let expr =
                    if *expr.data_type() == DataType::Null { Expr::null(DataType::Boolean) } else { expr.clone() };
                if key.null_safe && !null_safe { without_nulls(expr) } else { vec![expr] }
            };
            keys.iter().flat_map(parts).collect()
        };
        EquiKeys { left: side(|key| &key.left), right: side(|key| &key.right), null_safe }
    }
}

fn without_nulls(key: Expr) -> Vec<Expr> {
    let data_type = key.data_type().clone();
    let filler = match data_type {
        DataType::Boolean => Value::Boolean(false),
        DataType::Float32 | DataType::Float64 => Value::Float(0.0),
        DataType::Decimal(..) => Value::Decimal(0),
        DataType::String => Value::String("".into()),
        DataType::Binary => Value::Binary([].into()),
        DataType::Array(_) | DataType::Map(..) => Value::List([].into()),
        DataType::Struct(ref fields) => Value::List(fields.iter().map(|_| Value::Null).collect()),
        _ => Value::Integer(0),
    };
    let filled = Expr::new(Op::Coalesce, vec![key.clone(), Expr::literal(filler, data_type.clone())], data_type);
    vec![filled, Expr::predicate(Op::IsNull, vec![key])]
}
