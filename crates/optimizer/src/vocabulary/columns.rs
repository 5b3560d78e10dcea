//! The columns that relations have and that expressions read, and moving expressions from one place to another.

use foldhash::HashMap;
use indexmap::IndexSet;
use planforge_functions::{Safety, aggregate};
use planforge_ir::{Column, ColumnId, ColumnSet, Comparison, Expr, Op, Plan, Projection};

use super::datum::{Expressions, LikeFirst, Name, Projections};
use super::{Datum, Word};
use crate::conditions::is_deterministic;

/// How many nodes inlining may add by copying a definition. Thirty projections that each read the one before twice
/// would otherwise make a billion.
const COPIED_NODES: usize = 32;

/// How deep in an expression a computed column may be replaced. A condition that passes a chain of projections grows
/// at each, so that a chain with a filter at every link would take cubic time.
const INLINED_DEPTH: usize = 64;

fn definitions<'a>(projections: impl IntoIterator<Item = &'a Projection>) -> HashMap<ColumnId, &'a Expr> {
    projections.into_iter().map(|item| (item.column.id, &item.expr)).collect()
}

fn columns_read(items: &Expressions) -> Vec<Column> {
    items.exprs().iter().flat_map(Expr::parts).filter_map(Expr::as_column).cloned().collect()
}

fn reads_below(expr: &Expr, depth: usize, columns: &ColumnSet) -> bool {
    expr.size() > depth
        && expr.columns().intersects(columns)
        && (depth == 0 || expr.args().iter().any(|arg| reads_below(arg, depth - 1, columns)))
}

fn is_inlinable(items: &Expressions, projections: &Projections) -> bool {
    let (exprs, read) = (items.exprs(), items.columns());
    let definitions = definitions(projections.iter().filter(|item| read.contains(item.column.id)));
    let computed = definitions.iter().filter(|(_, definition)| definition.size() > 1).map(|(id, _)| *id).collect();
    if exprs.iter().any(|expr| reads_below(expr, INLINED_DEPTH, &computed)) {
        return false;
    }
    let (mut seen, mut copied) = (IndexSet::new(), 0);
    let lambdas = exprs.iter().flat_map(Expr::parts).filter(|part| matches!(part.op(), Op::Lambda(_)));
    let for_each_element = ColumnSet::from_iter(lambdas.flat_map(|lambda| lambda.columns().iter()));
    for column in columns_read(items) {
        match definitions.get(&column.id) {
            Some(definition) if definition.is_costly() => return false,
            Some(definition) if definition.size() > 1 && for_each_element.contains(column.id) => return false,
            Some(definition) if !seen.insert(column.id) => copied += definition.size() - 1,
            Some(definition) if !is_deterministic(definition) => return false,
            _ => {}
        }
    }
    copied <= COPIED_NODES
}

/// Whether an aggregate's partial states can be computed on rows that would not have reached it.
fn runs_early(datum: &Datum) -> bool {
    match datum {
        Datum::Aggregate(named) => aggregate::partials(&named.call)
            .is_some_and(|partials| partials.iter().all(|partial| aggregate::safety(partial) == Safety::Safe)),
        Datum::List(items) => items.iter().all(runs_early),
        _ => true,
    }
}

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word!("columns RELATION", "Its columns.", |_, plan: Plan| -> Vec<Column> { Some(plan.columns().to_vec()) }),
        word!("columns-read ITEMS", "The columns that they read, each once.", |_, items: Expressions| -> Vec<Column> {
            Some(IndexSet::<Column>::from_iter(columns_read(&items)).into_iter().collect())
        }),
        word!(
            "columns-from RELATION ITEMS MORE",
            "The relation's columns that either of the other two reads.",
            |_, plan: Plan, items: Expressions, more: Expressions| -> Vec<Column> {
                let read = items.columns().union(&more.columns());
                Some(plan.columns().iter().filter(|column| read.contains(column.id)).cloned().collect())
            }
        ),
        word! {
            "reads-only ITEMS COLUMNS",
            "Whether they read no other columns than these.",
            |_, items: Expressions, columns: Vec<Column>| -> bool {
                Some(items.columns().is_subset(&columns.iter().collect()))
            }
        },
        word! {
            "reads-any ITEMS COLUMNS",
            "Whether they read one of these columns.",
            |_, items: Expressions, columns: Vec<Column>| -> bool {
                Some(items.columns().intersects(&columns.iter().collect()))
            }
        },
        word!(
            "movable-to ITEMS RELATION",
            "Whether they are deterministic and read only its columns. An aggregate's partial states must also be safe.",
            |_, items: Expressions, plan: Plan| -> bool {
                let is_readable = items.columns().is_subset(plan.column_set());
                Some(is_readable && items.exprs().iter().all(is_deterministic) && runs_early(&items.0))
            }
        ),
        word! {
            "column-named SCALAR NAME",
            "Whether it is a column of this name.",
            |_, expr: Expr, name: Name| -> bool {
                Some(expr.as_column().is_some_and(|column| Name(column.name.to_string()) == name))
            }
        },
        word! {
            "is-kept COLUMN PROJECTIONS",
            "Whether they pass this column through.",
            |_, column: Column, projections: Vec<Projection>| -> bool {
                Some(projections.contains(&Projection::keep(&column)))
            }
        },
        word!(
            "is-equated COLUMN CONDITIONS PROJECTIONS",
            "Whether one of the conditions equates the column with its value in the projections.",
            |_, column: Column, conditions: Vec<Expr>, projections: Vec<Projection>| -> bool {
                let (own, value) = (Expr::column(&column), Expr::clone(definitions(&projections).get(&column.id)?));
                let is_equality = |condition: &&Expr| {
                    matches!(condition.op(), Op::Compare(Comparison::Equal | Comparison::NullSafeEqual))
                };
                let mut operands = conditions.iter().filter(is_equality).map(Expr::args);
                Some(own != value && operands.any(|operands| operands.contains(&own) && operands.contains(&value)))
            }
        ),
        word! {
            "keep COLUMNS",
            "Projections that pass these columns through.",
            |_, columns: Vec<Column>| -> Vec<Projection> {
                Some(columns.iter().map(Projection::keep).collect())
            }
        },
        word!(
            "inlinable ITEMS PROJECTIONS",
            "Whether the projections that they read are deterministic, call no foreign function, would not be computed inside a lambda or 64 levels deep, and are not both large and read more than once.",
            |_, items: Expressions, projections: Projections| -> bool { Some(is_inlinable(&items, &projections)) }
        ),
        word!(
            "substitute ITEMS PROJECTIONS",
            "The items with each projection's value in place of its column.",
            |_, items: Expressions, projections: Vec<Projection>| -> LikeFirst {
                let definitions = definitions(&projections);
                let definition = |column: &Column| definitions.get(&column.id).copied().cloned();
                items.0.map_expressions(&mut |expr| expr.substitute(&definition)).map(LikeFirst)
            }
        ),
    ]
}
