//! What follows from conditions.

use planforge_ir::{Column, Expr, Value};

use super::Word;
use crate::conditions::{Guards, common_conjuncts, implied_on, rejects_nulls};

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
            "common-conjuncts TERMS",
            "The safe conjuncts that all the terms have, and each term without them.",
            |_, terms: Vec<Expr>| -> (Vec<Expr>, Vec<Expr>) { Some(common_conjuncts(&terms)) }
        ),
    ]
}
