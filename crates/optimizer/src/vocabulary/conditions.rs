//! What follows from conditions.

use planforge_ir::{Column, ColumnSet, Expr, Plan, Value};

use super::Word;
use crate::conditions::{Guards, as_key, common_conjuncts, implied_on, rejects_nulls, respects_equality};
use crate::facts::restated;

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word!("never-true CONDITION", "Whether it is the constant FALSE or NULL.", |_, condition: Expr| -> bool {
            Some(matches!(condition.as_literal(), Some(Value::Null | Value::Boolean(false))))
        }),
        word!(
            "may-precede CONDITION OTHERS",
            "Whether it is safe, or reads no column of the others, which may guard it.",
            |_, condition: Expr, others: Vec<Expr>| -> bool {
                let mut guards = Guards::default();
                others.iter().for_each(|other| guards.add(other));
                Some(guards.let_pass(&condition))
            }
        ),
        word!(
            "rejects-nulls CONDITION COLUMNS",
            "Whether it cannot be true when all these columns are NULL.",
            |_, condition: Expr, columns: Vec<Column>| -> bool {
                Some(rejects_nulls(&condition, &columns.iter().collect()))
            }
        ),
        word!(
            "implied-on CONDITIONS COLUMNS",
            "Safe conditions on these columns alone that follow from the given ones.",
            |_, conditions: Vec<Expr>, columns: Vec<Column>| -> Vec<Expr> {
                let columns = columns.iter().collect();
                Some(conditions.iter().filter_map(|condition| implied_on(condition, &columns)).collect())
            }
        ),
        word!(
            "known-of RELATION",
            "Tests of one column against constants that all its rows are proven to pass.",
            |at, plan: Plan| -> Vec<Expr> { Some(at.facts().known(&plan).to_vec()) }
        ),
        word!(
            "restated-on CONDITIONS EQUALITIES COLUMNS",
            "The conditions on one column, each for that of these columns which an equality ties to its own.",
            |_, conditions: Vec<Expr>, equalities: Vec<Expr>, columns: Vec<Column>| -> Vec<Expr> {
                let single = |condition: &Expr| {
                    condition.columns().len() == 1 && !condition.is_costly() && respects_equality(condition)
                };
                let conditions = Vec::from_iter(conditions.into_iter().filter(single));
                let read: ColumnSet = conditions.iter().flat_map(|condition| condition.columns().iter()).collect();
                let columns = columns.iter().collect();
                let keys = equalities.iter().filter_map(|equality| as_key(equality, &read, &columns));
                let restate = |key: planforge_ir::JoinKey| {
                    Some(restated(&conditions, key.left.as_column()?, Expr::column(key.right.as_column()?)))
                };
                Some(keys.filter_map(restate).flatten().collect())
            }
        ),
        word!(
            "common-conjuncts TERMS",
            "The safe conjuncts that all the terms have, and each term without them.",
            |_, terms: Vec<Expr>| -> (Vec<Expr>, Vec<Expr>) { Some(common_conjuncts(&terms)) }
        ),
    ]
}
