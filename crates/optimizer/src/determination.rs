//! Proves that rows which are alike in some columns are alike in another. No float counts as alike: 0.0 equals -0.0.

use planforge_ir::{Column, ColumnSet, Comparison, DataType, Expr, JoinKind, Op, Operator, Plan, with_stack};

use crate::conditions::is_deterministic;
use crate::facts::{Facts, as_join};

/// The search is quadratic in the keys.
const MOST_KEYS: usize = 200;

fn is_exact(column: &Column) -> bool {
    !column.data_type.contains(&DataType::is_float)
}

impl Facts<'_> {
    /// The keys that tell the same rows apart as all do, and the others.
    pub fn independent_keys(&self, plan: &Plan, keys: &[Column]) -> (Vec<Column>, Vec<Column>) {
        let (mut needed, mut determined) = (keys.to_vec(), Vec::new());
        for key in keys.iter().rev().filter(|key| keys.len() <= MOST_KEYS && is_exact(key)) {
            let others: ColumnSet = needed.iter().filter(|other| *other != key && is_exact(other)).collect();
            // An aggregate without keys invents a row.
            if needed.len() > 1 && self.determine(plan, &others, key) {
                needed.retain(|other| other != key);
                determined.insert(0, key.clone());
            }
        }
        (needed, determined)
    }

    fn determine(&self, plan: &Plan, known: &ColumnSet, column: &Column) -> bool {
        if known.contains(column.id) || self.is_unique(plan, known) {
            return true;
        }
        let below = |known: &ColumnSet, column: &Column| {
            let owner = plan.inputs().iter().find(|input| input.column_set().contains(column.id));
            owner.is_some_and(|input| with_stack(|| self.determine(input, known, column)))
        };
        match (as_join(plan.operator()), plan.operator()) {
            (Some((JoinKind::Inner, conditions)), _) => below(&with_equal(known, &conditions), column),
            (Some((kind, _)), _) => {
                !kind.pads_left() && plan.inputs()[0].column_set().contains(column.id) && below(known, column)
            }
            (_, Operator::Filter(conditions)) => below(&with_equal(known, conditions), column),
            (_, Operator::Project(items)) => {
                let given = items.iter().filter(|item| known.contains(item.column.id));
                let known = given.filter_map(|item| item.expr.as_column()).collect();
                items.iter().any(|item| {
                    let mut read = item.expr.parts().filter_map(Expr::as_column);
                    let is_given = |read: &Column| ColumnSet::contains(&known, read.id);
                    item.column == *column
                        && is_deterministic(&item.expr)
                        && item.expr.as_column().map_or_else(|| read.all(is_given), |only| below(&known, only))
                })
            }
            _ => false,
        }
    }
}

/// The columns, and those that the conditions equate with one of them or with a constant.
fn with_equal(columns: &ColumnSet, conditions: &[Expr]) -> ColumnSet {
    let mut all = columns.clone();
    for condition in conditions {
        let (Op::Compare(Comparison::Equal | Comparison::NullSafeEqual), [a, b]) = (condition.op(), condition.args())
        else {
            continue;
        };
        for (own, other) in [(a, b), (b, a)] {
            let is_known =
                other.as_literal().is_some() || other.as_column().is_some_and(|other| all.contains(other.id));
            if let Some(own) = own.as_column().filter(|own| is_known && is_exact(own)) {
                all.insert(own.id);
            }
        }
    }
    all
}
