//! Reasoning about conditions in three-valued logic, and about the order in which they may be evaluated.

use indexmap::IndexSet;
use planforge_functions::{Safety, propagates_nulls, safety};
use planforge_ir::{ColumnSet, Comparison, DataType, EvalMode, Expr, Function, JoinKey, Op, Value, with_stack};

pub(crate) fn is_safe(expr: &Expr) -> bool {
    safety(expr) == Safety::Safe
}

pub(crate) fn is_deterministic(expr: &Expr) -> bool {
    safety(expr) != Safety::Volatile
}

/// Whether it may be computed in a second place.
pub(crate) fn is_copyable(expr: &Expr) -> bool {
    !expr.is_costly() && is_deterministic(expr)
}

/// A flat list without TRUE or repeats, in which what can fail comes last and keeps its order. A safe condition stays
/// behind one that can fail on the same columns, or it would pass for that one's guard and hold it back.
pub(crate) fn standard_form(conditions: &[Expr]) -> Vec<Expr> {
    let mut seen = IndexSet::new();
    let flat = conditions.iter().flat_map(Expr::conjuncts);
    let needed = flat.filter(|term| term.as_literal() != Some(&Value::Boolean(true)));
    let mut fallible = ColumnSet::default();
    let distinct = needed.filter(|term| seen.insert(*term) || !is_deterministic(term));
    let (mut first, last): (Vec<Expr>, Vec<Expr>) = distinct.cloned().partition(|term| {
        let is_safe = is_safe(term);
        if !is_safe {
            fallible.extend(term.columns().iter());
        }
        is_safe && !term.columns().intersects(&fallible)
    });
    first.extend(last);
    if first.iter().any(Expr::is_costly) && first.iter().all(is_deterministic) {
        let (cheap, costly) = split(&first, |term| !term.is_costly());
        return [cheap, costly].concat();
    }
    first
}

/// What stays behind while other conditions move ahead of it.
#[derive(Default)]
pub(crate) struct Guards(ColumnSet);

impl Guards {
    /// Whether a condition may run before all that stayed. In `x <> 0 AND 1 / x > y` the second may not.
    pub fn let_pass(&self, condition: &Expr) -> bool {
        !condition.columns().intersects(&self.0) || is_safe(condition)
    }

    pub fn add(&mut self, condition: &Expr) {
        condition.columns().iter().for_each(|id| self.0.insert(id));
    }
}

/// The conditions that pass a test and may run before the others, and the others.
pub(crate) fn split(conditions: &[Expr], test: impl Fn(&Expr) -> bool) -> (Vec<Expr>, Vec<Expr>) {
    let mut guards = Guards::default();
    conditions.iter().cloned().partition(|condition| {
        let moves = test(condition) && guards.let_pass(condition);
        if !moves {
            guards.add(condition);
        }
        moves
    })
}

/// The condition as an equality between an expression over `left` and one over `right`.
pub(crate) fn as_key(condition: &Expr, left: &ColumnSet, right: &ColumnSet) -> Option<JoinKey> {
    let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NullSafeEqual)), [a, b]) =
        (condition.op(), condition.args())
    else {
        return None;
    };
    let reads = |expr: &Expr, side| !expr.columns().is_empty() && expr.columns().is_subset(side);
    let (left, right) = [(a, b), (b, a)].into_iter().find(|(a, b)| reads(a, left) && reads(b, right))?;
    Some(JoinKey { left: left.clone(), right: right.clone(), null_safe: *comparison == Comparison::NullSafeEqual })
}

/// The conditions that a hash join can take as keys, and the others. Keys are computed on every row, so one that can
/// fail must have nothing before it that could be its guard.
pub(crate) fn equi_keys(conditions: &[Expr], left: &ColumnSet, right: &ColumnSet) -> (Vec<JoinKey>, Vec<Expr>) {
    let (mut keys, mut rest, mut guards) = (Vec::new(), Vec::new(), Guards::default());
    for condition in conditions {
        match as_key(condition, left, right) {
            Some(key) if is_deterministic(condition) && guards.let_pass(condition) => keys.push(key),
            _ => rest.push(condition.clone()),
        }
        guards.add(condition);
    }
    (keys, rest)
}

/// Whether the expression is NULL whenever all these columns are.
pub(crate) fn is_null_with(expr: &Expr, nulls: &ColumnSet) -> bool {
    let is_null = |arg: &Expr| with_stack(|| is_null_with(arg, nulls));
    match expr.op() {
        Op::Column(column) => nulls.contains(column.id),
        Op::Literal(value) => value.is_null(),
        Op::In => is_null(&expr.args()[0]),
        Op::And | Op::Or | Op::Coalesce => expr.args().iter().all(is_null),
        Op::Case => expr.args().chunks(2).filter_map(<[Expr]>::last).all(is_null),
        _ => propagates_nulls(expr) && expr.args().iter().any(is_null),
    }
}

/// Whether the condition cannot be true when all these columns are NULL.
pub(crate) fn rejects_nulls(condition: &Expr, nulls: &ColumnSet) -> bool {
    let rejects = |term: &Expr| with_stack(|| rejects_nulls(term, nulls));
    match condition.op() {
        Op::And => condition.args().iter().any(rejects),
        Op::Or => condition.args().iter().all(rejects),
        Op::IsNotNull => is_null_with(&condition.args()[0], nulls),
        _ => is_null_with(condition, nulls),
    }
}

/// A safe condition on these columns alone that is true wherever the given one is.
pub(crate) fn implied_on(condition: &Expr, columns: &ColumnSet) -> Option<Expr> {
    let implied = |term: &Expr| with_stack(|| implied_on(term, columns));
    match condition.op() {
        _ if !condition.columns().intersects(columns) => None,
        _ if condition.columns().is_subset(columns) && is_safe(condition) => Some(condition.clone()),
        Op::And => {
            let terms: Vec<Expr> = condition.args().iter().filter_map(implied).collect();
            (!terms.is_empty()).then(|| Expr::and(terms))
        }
        Op::Or => condition.args().iter().map(implied).collect::<Option<IndexSet<_>>>().map(Expr::or),
        // A row on which it fails passes, so that it still fails in its own place.
        _ if condition.columns().is_subset(columns) => {
            Some(Expr::predicate(Op::Coalesce, vec![null_on_failure(condition), Expr::boolean(true)])).filter(is_safe)
        }
        _ => None,
    }
}

/// The expression with the `try_` form of each operation that can fail. It has the same value wherever that has one.
fn null_on_failure(expr: &Expr) -> Expr {
    let rebuilt = expr.with_args(with_stack(|| expr.args().iter().map(null_on_failure).collect()));
    let op = match rebuilt.op() {
        _ if is_safe(&rebuilt) => return rebuilt,
        Op::Cast(EvalMode::Ansi) => Op::Cast(EvalMode::Try),
        Op::Call(Function { name, mode: EvalMode::Ansi }) => Op::Call(Function { name, mode: EvalMode::Try }),
        _ => return rebuilt,
    };
    Expr::new(op, rebuilt.args().to_vec(), rebuilt.data_type().clone())
}

/// The safe conjuncts that all the terms have, and each term without them.
pub(crate) fn common_conjuncts(terms: &[Expr]) -> (Vec<Expr>, Vec<Expr>) {
    let Some((first, others)) = terms.split_first() else { return Default::default() };
    let is_common = |conjunct: &&Expr| others.iter().all(|term| term.conjuncts().contains(conjunct));
    let common: Vec<Expr> = first.conjuncts().iter().filter(is_common).filter(|term| is_safe(term)).cloned().collect();
    let remainder = |term: &Expr| Expr::and(term.conjuncts().iter().filter(|term| !common.contains(term)).cloned());
    let remainders = terms.iter().map(remainder).collect();
    (common, remainders)
}

/// Whether the expression has one value on rows that are equal. A cast to a string tells 0.0 from -0.0.
pub(crate) fn respects_equality(expr: &Expr) -> bool {
    let is_float = |expr: &Expr| expr.as_column().is_some_and(|column| column.data_type.contains(&DataType::is_float));
    let compares = |part: &Expr| matches!(part.op(), Op::Compare(_) | Op::In | Op::IsNull | Op::IsNotNull);
    !is_float(expr) && expr.parts().all(|part| compares(part) || !part.args().iter().any(is_float))
}
