//! What the place of a subquery in its expression says: on which rows it is evaluated, and whether it is negated.

use planforge_ir::{ColumnSet, Comparison, Expr, Op};

use super::is_null;
use crate::conditions::is_deterministic;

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
        let is = |test: &Expr, truth| Expr::compare(Comparison::NullSafeEqual, test.clone(), Expr::boolean(truth));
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

    /// The value where the guard holds, and NULL elsewhere. It heeds as much of the guard as these columns allow.
    pub fn around(&self, value: Expr, columns: &ColumnSet) -> Expr {
        let usable =
            self.conditions.iter().take_while(|term| is_deterministic(term) && term.columns().is_subset(columns));
        only_where(usable.cloned().collect(), value)
    }
}

pub(super) fn only_where(conditions: Vec<Expr>, value: Expr) -> Expr {
    if conditions.is_empty() {
        return value;
    }
    let data_type = value.data_type().clone();
    Expr::new(Op::Case, vec![Expr::and(conditions), value, Expr::null(data_type.clone())], data_type)
}
