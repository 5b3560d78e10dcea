//! Aggregate functions: their types, how each splits into partial states and a merge, and their accumulators.
//!
//! A `partial_sum` of mode `Legacy` is one that cannot overflow, and one of mode `Ansi` is checked.

mod bitwise;
mod cardinality;
mod choice;
mod collect;
mod collected;
mod count;
mod distinct;
mod extreme;
mod groups;
mod mode;
mod order;
mod percentile;
mod quantiles;
pub(crate) mod statistics;
pub(crate) mod sum;
mod summary;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use planforge_ir::{AggregateCall, Column, DataType, Error, EvalMode, Expr, Function, Op, Result, Value};

pub(crate) use self::collected::check_elements;
pub(crate) use self::distinct::first_occurrences;
pub use self::order::{OrderKey, depends_on_order, in_order, resolve_within_group};
use crate::coercion::{coerce, constant, unexpected_type};
use crate::definition::Failure;
use crate::{Description, Safety, registry};

/// One call's state for many groups, numbered densely from 0 by the caller. It handles DISTINCT; the caller
/// evaluates the arguments and drops the rows that fail the call's filter.
pub trait Accumulator: Send + Sync {
    /// Row i belongs to `groups[i]`, which is below `group_count`. `group_count` never shrinks.
    fn update(&mut self, args: &[ArrayRef], groups: &[u32], group_count: usize) -> Result<()>;
    /// All rows belong to group 0.
    fn update_single(&mut self, args: &[ArrayRef], rows: usize) -> Result<()> {
        self.update(args, &vec![0; rows], 1)
    }
    /// A value for each group (the value on no rows for one never updated); leaves it empty, for reuse.
    fn finish(&mut self, group_count: usize) -> Result<ArrayRef>;
    /// Heap bytes held.
    fn size(&self) -> usize;
}

/// Makes the call of the function with this name, or of another that it stands for. An argument that must be a
/// constant becomes a literal, which the accumulator reads from the call.
type Typing = fn(&'static str, Vec<Expr>, EvalMode) -> Result<AggregateCall>;

/// Everything that is known about one aggregate function.
struct Definition {
    name: &'static str,
    aliases: &'static [&'static str],
    doc: &'static str,
    arity: RangeInclusive<usize>,
    /// `None` for partials and merges, which users cannot write.
    typing: Option<Typing>,
    /// If this is not NULL, no result is.
    on_no_rows: fn() -> Value,
    /// Whether it can be NULL for rows without NULLs, as the deviation of a single value is.
    is_partial: bool,
    ignores_duplicates: bool,
    failure: fn(&AggregateCall) -> Failure,
    /// The calls that compute its partial states, before its filter is added.
    partials: fn(&AggregateCall) -> Option<Vec<AggregateCall>>,
    /// The call that gives its result from those states.
    merge: fn(&AggregateCall, Vec<Expr>) -> AggregateCall,
    accumulator: fn(&AggregateCall) -> Result<Box<dyn Accumulator>>,
}

/// What a definition has unless it says otherwise: one argument, NULL on no rows, no failure and no partial states.
const PLAIN: Definition = Definition {
    name: "",
    aliases: &[],
    doc: "",
    arity: 1..=1,
    typing: None,
    on_no_rows: || Value::Null,
    is_partial: false,
    ignores_duplicates: false,
    failure: |_| Failure::Never,
    partials: |_| None,
    merge: |call, states| merged(call.function.name, call, states),
    accumulator: |call| Err(no_aggregate(call)),
};

static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let families = [
        count::definitions(),
        sum::definitions(),
        extreme::definitions(),
        choice::definitions(),
        bitwise::definitions(),
        statistics::definitions(),
        percentile::definitions(),
        quantiles::definitions(),
        mode::definitions(),
        cardinality::definitions(),
        collect::definitions(),
    ];
    families.into_iter().flatten().collect()
});

fn no_aggregate(call: &AggregateCall) -> Error {
    Error::internal(format!("`{}` is no aggregate.", call.function.name))
}

fn public() -> impl Iterator<Item = &'static Definition> {
    DEFINITIONS.iter().filter(|definition| definition.typing.is_some())
}

fn find(name: &str) -> Option<&'static Definition> {
    public().find(|found| found.aliases.iter().chain([&found.name]).any(|known| known.eq_ignore_ascii_case(name)))
}

fn definition(call: &AggregateCall) -> Option<&'static Definition> {
    DEFINITIONS.iter().find(|definition| definition.name == call.function.name)
}

fn plain_call(name: &'static str, mode: EvalMode, args: &[Expr], data_type: DataType) -> AggregateCall {
    AggregateCall { function: Function { name, mode }, args: args.to_vec(), distinct: false, filter: None, data_type }
}

/// The partials of a function whose result is its own state.
fn itself(call: &AggregateCall) -> Option<Vec<AggregateCall>> {
    Some(vec![call.clone()])
}

fn merged(name: &'static str, call: &AggregateCall, states: Vec<Expr>) -> AggregateCall {
    plain_call(name, call.function.mode, &states, call.data_type.clone())
}

/// A call that no mode affects, of its first argument's type.
fn of_own_type(name: &'static str, args: &[Expr]) -> AggregateCall {
    plain_call(name, EvalMode::Ansi, args, args[0].data_type().clone())
}

fn unless_null(arg: &Expr) -> Option<Expr> {
    Some(Expr::predicate(Op::IsNotNull, vec![arg.clone()]))
}

/// An argument that must be a constant and not NULL, as a literal.
fn parameter(name: &str, arg: &Expr) -> Result<Expr> {
    match constant(name, arg)? {
        Value::Null => {
            Err(Error::new("DATATYPE_MISMATCH.UNEXPECTED_NULL", format!("`{name}` needs a value for {arg}.")))
        }
        value => Ok(Expr::literal(value, arg.data_type().clone())),
    }
}

/// The value of a constant argument.
fn literal(args: &[Expr], place: usize) -> Option<&Value> {
    args.get(place)?.as_literal()
}

fn is_set(call: &AggregateCall, place: usize) -> bool {
    literal(&call.args, place) == Some(&Value::Boolean(true))
}

/// For what would have to tell equal maps from others.
fn refuse_maps(what: impl std::fmt::Display, args: &[Expr]) -> Result<()> {
    match args.iter().any(|arg| arg.data_type().contains(&|part| matches!(part, DataType::Map(..)))) {
        true => Err(Error::not_implemented(format_args!("{what} over maps"))),
        false => Ok(()),
    }
}

fn out_of_range(name: &str, what: &str, range: &str) -> Error {
    Error::new("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", format!("The {what} of `{name}` must be {range}."))
}

/// Whether a row changes nothing if one with equal arguments came before it.
pub(crate) fn ignores_duplicates(call: &AggregateCall) -> bool {
    definition(call).is_some_and(|definition| definition.ignores_duplicates)
}

/// Whether users can write an aggregate by this name, in any case.
pub fn is_aggregate(name: &str) -> bool {
    find(name).is_some()
}

/// The name that calls have which were written with this name or alias.
pub fn main_name(name: &str) -> Option<&'static str> {
    find(name).map(|definition| definition.name)
}

/// All aggregate names and aliases that users may write.
pub fn names() -> impl Iterator<Item = &'static str> {
    public().flat_map(|definition| [definition.name].into_iter().chain(definition.aliases.iter().copied()))
}

pub(crate) fn descriptions() -> impl Iterator<Item = Description> {
    public().map(|&Definition { name, aliases, doc, ref arity, .. }| Description {
        name,
        aliases,
        doc,
        arity: arity.clone(),
        types: None,
    })
}

/// Types a call. `count(*)` has no arguments. The result may be a call of another function: `count_if(x)` is a `count`
/// with a filter. IGNORE NULLS on `first` and its like is a second argument `true`, and RESPECT NULLS on `collect_list`
/// and `collect_set` a second argument `false`.
pub fn resolve(
    name: &str,
    args: Vec<Expr>,
    distinct: bool,
    filter: Option<Expr>,
    mode: EvalMode,
) -> Result<AggregateCall> {
    let Some(definition @ Definition { typing: Some(typing), .. }) = find(name) else {
        return Err(registry::unknown(name));
    };
    registry::check_arity(name, &definition.arity, args.len())?;
    if distinct && args.is_empty() && definition.name == "count" {
        registry::check_arity(name, &(1..=*definition.arity.end()), 0)?;
    }
    if distinct && definition.name == "mode" {
        return Err(order::distinct_unsupported(name));
    }
    restricted(typing(definition.name, args, mode)?, distinct, filter, mode)
}

/// Adds the user's DISTINCT and FILTER. A filter that the call has of its own sees only rows that pass the user's.
fn restricted(mut call: AggregateCall, distinct: bool, filter: Option<Expr>, mode: EvalMode) -> Result<AggregateCall> {
    let filter = filter.map(|filter| match filter.data_type() {
        DataType::Boolean | DataType::Null => coerce(filter, &DataType::Boolean, mode),
        _ => Err(unexpected_type("FILTER", &filter, DataType::Boolean)),
    });
    call.filter = filter.transpose()?.into_iter().chain(call.filter).reduce(|first, then| Expr::and([first, then]));
    call.distinct = distinct && !ignores_duplicates(&call);
    if call.distinct {
        refuse_maps("DISTINCT", &call.args)?;
    }
    Ok(call)
}

/// The result for a group without rows.
pub fn value_on_no_rows(call: &AggregateCall) -> Value {
    definition(call).map_or(Value::Null, |definition| (definition.on_no_rows)())
}

fn failure(call: &AggregateCall) -> Failure {
    definition(call).map_or(Failure::Raises, |definition| (definition.failure)(call))
}

/// Of the aggregation itself and of its expressions. count, min, max and a partial sum of integers, floats or
/// decimals of up to 28 digits are Safe over safe arguments.
pub fn safety(call: &AggregateCall) -> Safety {
    let own = if failure(call).raises(call.function.mode) { Safety::Fallible } else { Safety::Safe };
    call.expressions().map(crate::safety).fold(own, Safety::max)
}

/// Whether the result can be NULL for a group that has rows.
pub fn is_nullable(call: &AggregateCall, column_is_nullable: &dyn Fn(&Column) -> bool) -> bool {
    value_on_no_rows(call).is_null()
        && (call.filter.is_some()
            || definition(call).is_none_or(|definition| definition.is_partial)
            || failure(call).gives_null(call.function.mode)
            || call.args.iter().any(|arg| crate::is_nullable(arg, column_is_nullable)))
}

/// The calls that compute partial states, which are ordinary columns of ordinary aggregates. Merges and partials
/// split again in turn. The filter goes to the partials.
///
/// | Call | Partials | Merge |
/// | --- | --- | --- |
/// | `count(x)` | `count(x)` | `merge_count(c)`, which is 0 on no rows |
/// | `sum(x)` | `partial_sum(x)`: DECIMAL(38,0) for integers, DECIMAL(38,s), or DOUBLE | `merge_sum(s)` |
/// | `avg(x)` | `partial_sum(x)`, `count(x)` | `merge_avg(s, c)` |
/// | `min(x)`, `max(x)`, `bit_and(x)` and its like | itself | itself |
/// | `max_by(x, k)` | itself, `max(k)` | itself |
/// | `first(x)`, `last(x)` | itself, `count(*)` | itself, where the count is above 0 |
/// | `collect_set(x)` | itself | `merge_sets(s)` |
/// | statistics and approximations | a BINARY summary, as `partial_moments(x)` | `finish_moments(s, 'var_pop')` |
///
/// `None` with DISTINCT, for a function that needs all its rows, and outside ANSI mode for a sum or average of decimals
/// of over 28 digits: a partial sum that overflowed to NULL would pass for one of no rows.
pub fn partials(call: &AggregateCall) -> Option<Vec<AggregateCall>> {
    let definition = definition(call).filter(|definition| !call.distinct || definition.ignores_duplicates)?;
    let filtered = |partial| AggregateCall { filter: call.filter.clone(), distinct: false, ..partial };
    Some((definition.partials)(call)?.into_iter().map(filtered).collect())
}

/// Whether Spark's own aggregates can compute the call's partials and their merge, to the last digit.
pub fn splits_in_sql(call: &AggregateCall) -> bool {
    match call.function.name {
        "sum" | "partial_sum" | "merge_sum" => call.data_type.is_numeric(),
        "avg" | "merge_avg" => call.data_type.is_float(),
        _ => partials(call).into_iter().flatten().all(|state| state == *call || state.data_type != DataType::Binary),
    }
}

/// The call that gives `call`'s result from columns that hold `partials(call)`, in that order. It has the original's
/// type and mode, and checks overflow once.
pub fn merge(call: &AggregateCall, states: &[Column]) -> AggregateCall {
    definition(call).map_or(PLAIN.merge, |definition| definition.merge)(call, states.iter().map(Expr::column).collect())
}

/// An empty accumulator for a call.
pub fn accumulator(call: &AggregateCall) -> Result<Box<dyn Accumulator>> {
    let accumulator = (definition(call).ok_or_else(|| no_aggregate(call))?.accumulator)(call)?;
    if call.distinct { distinct::accumulator(&call.args, accumulator) } else { Ok(accumulator) }
}
