//! What is proven of a relation, and what is estimated.

use planforge_ir::{Column, ColumnSet, DataType, Expr, JoinKind, Operator, Plan, Projection, Value};
use planforge_rule_language::Access;

use super::Word;
use crate::conditions::rejects_nulls;
use crate::facts::{is_repeatable, padded_columns};
use crate::twins::Twins;

fn estimate(value: f64) -> Option<Expr> {
    Some(Expr::literal(Value::Float(value), DataType::Float64))
}

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word! {
            "not-null-in SCALAR RELATION",
            "Whether it is NULL on none of the relation's rows.",
            |at, expr: Expr, plan: Plan| -> bool {
                Some(!at.facts().is_nullable(&expr, &[plan]))
            }
        },
        word!(
            "unique COLUMNS RELATION",
            "Whether no two rows are alike in these columns, with NULL counted as a value.",
            |at, columns: Vec<Column>, plan: Plan| -> bool {
                Some(at.facts().is_unique(&plan, &columns.iter().collect()))
            }
        ),
        word!(
            "independent-keys KEYS RELATION",
            "At least one of the keys, which make the same groups as all do, and the others.",
            |at, keys: Vec<Column>, plan: Plan| -> (Vec<Column>, Vec<Column>) {
                Some(at.facts().independent_keys(&plan, &keys))
            }
        ),
        word!(
            "same-rows FIRST SECOND",
            "If both are made of the same rows: those with the first's columns, and projections that give the second's.",
            |_, first: Plan, second: Plan| -> (Plan, Vec<Projection>) {
                let Twins { rows, values } = Twins::of(&first, &second)?;
                let item =
                    |column: &Column| Some(Projection { column: column.clone(), expr: values.get(column)?.clone() });
                Some((rows, second.columns().iter().map(item).collect::<Option<_>>()?))
            }
        ),
        word!("at-most-one-row RELATION", "Whether it cannot have two rows.", |at, plan: Plan| -> bool {
            Some(at.facts().is_unique(&plan, &ColumnSet::default()))
        }),
        word!(
            "padded-columns RELATION",
            "Its columns that an outer join pads with NULLs, if only joins, filters and projections stand above that.",
            |_, plan: Plan| -> Vec<Column> {
                let padded = padded_columns(&plan);
                Some(plan.columns().iter().filter(|column| padded.contains(column.id)).cloned().collect())
            }
        ),
        word!(
            "needs-value COLUMN CONDITIONS",
            "Whether one of the conditions is never true where the column is NULL.",
            |_, column: Column, conditions: Vec<Expr>| -> bool {
                Some(conditions.iter().any(|condition| rejects_nulls(condition, &ColumnSet::from_iter([&column]))))
            }
        ),
        word!("is-empty RELATION", "Whether it is an `empty`.", |_, plan: Plan| -> bool {
            Some(matches!(plan.operator(), Operator::Values(values) if values.rows.is_empty()))
        }),
        word!(
            "repeatable RELATION",
            "Whether it gives the same rows each time that it is computed.",
            |_, plan: Plan| -> bool { Some(is_repeatable(&plan)) }
        ),
        word!("hinted RELATION", "Whether a hint asks to broadcast it.", |at, plan: Plan| -> bool {
            Some(at.facts().is_hinted(&plan))
        }),
        word!(
            "mirrored KIND",
            "The kind of join that gives the same rows with the sides swapped. `mark` has none.",
            |_, kind: JoinKind| -> JoinKind { kind.mirrored() }
        ),
        word!(
            "original RELATION",
            "Whether it was in the plan before rules added alternatives. That keeps a rule from feeding on results.",
            |at, plan: Plan| -> bool { Some(at.is_original(&plan)) }
        )
        .only(Access::Worth),
        word!("rows RELATION", "An estimate of its rows.", |at, plan: Plan| -> Expr {
            estimate(at.context.estimates.of(&plan).rows)
        })
        .only(Access::Worth),
        word!("bytes RELATION", "An estimate of its size in memory.", |at, plan: Plan| -> Expr {
            estimate(at.context.estimates.of(&plan).size().bytes)
        })
        .only(Access::Worth),
        word!("groups KEYS RELATION", "An estimate of the number of distinct keys among its rows.", |at,
                                                                                                     keys: Vec<
            Expr,
        >,
                                                                                                     plan: Plan|
         -> Expr {
            estimate(at.context.estimates.of(&plan).groups(&keys))
        })
        .only(Access::Worth),
        word!(
            "repeats RELATION KEYS",
            "Whether it is estimated to have at least two rows for each distinct key.",
            |at, plan: Plan, keys: Vec<Expr>| -> bool {
                let estimate = at.context.estimates.of(&plan);
                Some(estimate.rows >= 2.0 * estimate.groups(&keys))
            }
        )
        .only(Access::Worth),
    ]
}
