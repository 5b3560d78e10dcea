//! Aggregate calls, and their two steps: partial states, and the merge.

use indexmap::IndexMap;
use planforge_functions::aggregate::{merge, partials, resolve};
use planforge_ir::{
    AggregateCall, Column, ColumnSet, Expr, Frame, FrameBound, NamedAggregate, Value as Literal, WindowCall,
    WindowFunction,
};

use super::datum::AggregateFunction;
use super::{Constructor, Datum, Function, Value, Word, constant_value};
use crate::conditions::{is_null_with, rejects_nulls};
use crate::context::Origin;
use crate::rewrite::Place;

/// The functions that skip a row on which an argument is NULL.
const SKIPPING_NULLS: [&str; 9] =
    ["count", "sum", "avg", "min", "max", "partial_sum", "merge_count", "merge_sum", "merge_avg"];

/// A state that several aggregates need, as `sum(x)` and `avg(x)` do, is computed once.
fn split(
    at: &Place,
    aggregates: &[NamedAggregate],
    keys: &ColumnSet,
) -> Option<(Vec<NamedAggregate>, Vec<NamedAggregate>)> {
    let mut states = IndexMap::<AggregateCall, Column>::new();
    let mut merges = Vec::new();
    for NamedAggregate { column, call } in aggregates {
        let state = |partial: AggregateCall| {
            let origin = Origin::State(column.id, partial.clone(), keys.clone());
            let name = partial.function.name.trim_start_matches("partial_").trim_start_matches("merge_");
            let make = || at.context.derived_column(origin, name, &partial.data_type);
            states.entry(partial.clone()).or_insert_with(make).clone()
        };
        (at.context.settings.profile.abilities.own_accumulators || planforge_functions::aggregate::splits_in_sql(call))
            .then_some(())?;
        let columns: Vec<Column> = partials(call)?.into_iter().map(state).collect();
        merges.push(NamedAggregate { column: column.clone(), call: merge(call, &columns) });
    }
    Some((states.into_iter().map(|(call, column)| NamedAggregate { column, call }).collect(), merges))
}

pub(super) fn operators() -> Vec<Constructor> {
    let aggregated = word!(
        "aggregated FUNCTION ARGUMENTS DISTINCT CONDITIONS COLUMN",
        "An aggregate of the rows that pass the conditions. DISTINCT is `true` or `false`.",
        |at,
         function: AggregateFunction,
         args: Vec<Expr>,
         distinct: Expr,
         filter: Vec<Expr>,
         column: Column|
         -> NamedAggregate {
            let Literal::Boolean(distinct) = constant_value(&distinct)? else { return None };
            let (Function { name, mode }, filter) = (function.0, (!filter.is_empty()).then(|| Expr::and(filter)));
            let call = resolve(name, args, distinct, filter, mode.unwrap_or(at.context.settings.mode)).ok()?;
            (call.data_type == column.data_type).then_some(NamedAggregate { column, call })
        }
    );
    vec![aggregated.matching(|datum| {
        let Datum::Aggregate(NamedAggregate { column, call }) = datum else { return None };
        Some(vec![
            Datum::Function(Function { name: call.function.name, mode: Some(call.function.mode) }),
            call.args.clone().into_datum(),
            Expr::boolean(call.distinct).into_datum(),
            call.filter.iter().flat_map(Expr::conjuncts).cloned().collect::<Vec<_>>().into_datum(),
            column.clone().into_datum(),
        ])
    })]
}

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word!(
            "splittable AGGREGATE",
            "Whether it can be merged from partial states, as one with DISTINCT cannot.",
            |_, named: NamedAggregate| -> bool { Some(partials(&named.call).is_some()) }
        ),
        word!(
            "split-aggregates AGGREGATES KEYS",
            "The partial states for groups of these keys, and their merges.",
            |at, aggregates: Vec<NamedAggregate>, keys: Vec<Column>| -> (Vec<NamedAggregate>, Vec<NamedAggregate>) {
                split(at, &aggregates, &keys.iter().collect())
            }
        ),
        word!(
            "is-distinct AGGREGATE",
            "Whether it is a `count`, `sum` or `avg` with DISTINCT and without a filter.",
            |_, named: NamedAggregate| -> bool {
                let call = named.call;
                Some(call.distinct && call.filter.is_none() && ["count", "sum", "avg"].contains(&call.function.name))
            }
        ),
        word!(
            "without-distinct AGGREGATE COLUMNS",
            "The same of all rows, if its arguments are exactly these columns.",
            |_, named: NamedAggregate, columns: Vec<Column>| -> NamedAggregate {
                let args: ColumnSet = named.call.args.iter().map(Expr::as_column).collect::<Option<_>>()?;
                (args == columns.iter().collect()).then_some(())?;
                Some(NamedAggregate { call: AggregateCall { distinct: false, ..named.call }, ..named })
            }
        ),
        word!(
            "over-partition AGGREGATE",
            "The same as a window call over all rows of a partition. One with DISTINCT has none.",
            |_, named: NamedAggregate| -> WindowCall {
                let frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Unbounded };
                partials(&named.call)?;
                Some(WindowCall { column: named.column, function: WindowFunction::Aggregate(named.call, frame) })
            }
        ),
        word!(
            "ignores-nulls AGGREGATE COLUMNS",
            "Whether it skips the rows on which all these columns are NULL.",
            |_, named: NamedAggregate, columns: Vec<Column>| -> bool {
                let (call, nulls) = (named.call, columns.iter().collect());
                let has_null = call.args.iter().any(|arg| is_null_with(arg, &nulls));
                let is_filtered = call.filter.is_some_and(|filter| rejects_nulls(&filter, &nulls));
                Some(is_filtered || (has_null && SKIPPING_NULLS.contains(&call.function.name)))
            }
        ),
    ]
}
