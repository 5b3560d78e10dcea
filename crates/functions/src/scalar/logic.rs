//! Connectives, comparisons and conditionals. Most become operations of the IR, which the evaluator runs itself.

use arrow::array::ArrayRef;
use planforge_ir::{Comparison, DataType, Error, EvalMode, Expr, Op, Result, Value};

use crate::coercion::{
    check_ordered, coerce, coerce_all, different_types, implicit, is_same_structure, narrow_literals, operand_mismatch,
    unexpected_type, unify,
};
use crate::definition::{Definition, Failure, MANY, Nulls, generic};
use crate::kernel::{self, Call, Operand, bitmap, select};
use crate::registry::{call, resolve};
use crate::{LIKE_OPERAND, SINGLE_ROW, comparison_type};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        generic("and", 1..=MANY, "Whether all are true.", |args, mode| Ok(Expr::and(booleans("and", args, mode)?))),
        generic("or", 1..=MANY, "Whether any is true.", |args, mode| Ok(Expr::or(booleans("or", args, mode)?))),
        generic("not", 1..=1, "The opposite truth value.", |args, mode| {
            Ok(Expr::predicate(Op::Not, booleans("not", args, mode)?))
        })
        .aliases(&["!"]),
        comparison(Comparison::Equal, "Whether two values are equal.").aliases(&["=="]),
        comparison(Comparison::NotEqual, "Whether two values differ.").aliases(&["!="]),
        comparison(Comparison::Less, "Whether the first is less."),
        comparison(Comparison::LessOrEqual, "Whether the first is less or equal."),
        comparison(Comparison::Greater, "Whether the first is greater."),
        comparison(Comparison::GreaterOrEqual, "Whether the first is greater or equal."),
        comparison(Comparison::NullSafeEqual, "Whether two values are equal or both NULL.").aliases(&["equal_null"]),
        generic("between", 3..=3, "Whether a value lies between two bounds, which count.", |args, mode| {
            let bound =
                |comparison, bound: &Expr| compare(comparison, vec![once("BETWEEN", &args[0])?, bound.clone()], mode);
            Ok(Expr::and([bound(Comparison::GreaterOrEqual, &args[1])?, bound(Comparison::LessOrEqual, &args[2])?]))
        }),
        generic("in", 2..=MANY, "Whether the first value equals one of the others.", |args, mode| {
            let sought = args[0].data_type().clone();
            let renamed = |arg: Expr| {
                if is_same_structure(arg.data_type(), &sought) { coerce(arg, &sought, mode) } else { Ok(arg) }
            };
            let (args, data_type) = unify("in", args.into_iter().map(renamed).collect::<Result<_>>()?, mode)?;
            check_ordered("in", &data_type)?;
            Ok(Expr::predicate(Op::In, args))
        }),
        generic("isnull", 1..=1, "Whether a value is NULL.", |args, _| Ok(Expr::predicate(Op::IsNull, args))),
        generic("isnotnull", 1..=1, "Whether a value is not NULL.", |args, _| Ok(Expr::predicate(Op::IsNotNull, args))),
        generic("case", 2..=MANY, "The value after the first true condition, or else the last.", case),
        generic("if", 3..=3, "The second value if the first is true, and otherwise the third.", case),
        generic("coalesce", 1..=MANY, "The first value that is not NULL.", coalesce),
        generic("nvl", 2..=2, "The first value, or the second if that is NULL.", coalesce).aliases(&["ifnull"]),
        generic("nvl2", 3..=3, "The second value, or the third if the first is NULL.", |mut args, mode| {
            args[0] = Expr::predicate(Op::IsNotNull, vec![args[0].clone()]);
            case(args, mode)
        }),
        generic("nullif", 2..=2, "The first value, or NULL if it equals the second.", |args, mode| {
            let value = once("nullif", &args[0])?;
            case(vec![compare(Comparison::Equal, args, mode)?, Expr::null(value.data_type().clone()), value], mode)
        }),
        generic("nullifzero", 1..=1, "The value, or NULL if it is zero.", |args, mode| {
            resolve("nullif", vec![args[0].clone(), zero()], mode)
        }),
        generic("zeroifnull", 1..=1, "The value, or zero if it is NULL.", |args, mode| {
            coalesce(vec![args[0].clone(), zero()], mode)
        }),
        extreme("greatest", "The greatest value that is not NULL.").kernel(|call| pick(call, Comparison::Greater)),
        extreme("least", "The least value that is not NULL.").kernel(|call| pick(call, Comparison::Less)),
        generic(SINGLE_ROW, 2..=2, "A subquery's value, given its number of rows.", |mut args, mode| {
            args[0] = implicit(SINGLE_ROW, args[0].clone(), &DataType::Int64, mode)?;
            let data_type = args[1].data_type().clone();
            Ok(call(SINGLE_ROW, args, data_type, mode))
        })
        .internal()
        .nulls(Nulls::Custom(|nullable| nullable[1]))
        .fails(Failure::Raises)
        .kernel(single_row),
        generic(LIKE_OPERAND, 1..=1, "Its argument.", |args, _| once("LIKE ANY or LIKE ALL", &args[0])).internal(),
    ]
}

/// Calls inside one another double at each level.
const MOST_COPIED_TERMS: usize = 100_000;

/// An argument that an expansion writes twice. Two copies of a volatile one would differ.
pub fn once(name: &str, arg: &Expr) -> Result<Expr> {
    match crate::safety(arg) {
        crate::Safety::Volatile => Err(Error::not_implemented(format_args!("{name} of a random value"))
            .with_help("compute the value in a subquery, and use its column")),
        _ if arg.size() > MOST_COPIED_TERMS => {
            let error = Error::not_implemented(format_args!("{name} of over {MOST_COPIED_TERMS} terms"));
            Err(error.with_help("compute the value in a subquery, and use its column"))
        }
        _ => Ok(arg.clone()),
    }
}

fn booleans(name: &str, args: Vec<Expr>, mode: EvalMode) -> Result<Vec<Expr>> {
    args.into_iter().map(|arg| implicit(name, arg, &DataType::Boolean, mode)).collect()
}

fn comparison(comparison: Comparison, doc: &'static str) -> Definition {
    generic(comparison.symbol(), 2..=2, doc, move |args, mode| compare(comparison, args, mode))
}

fn compare(comparison: Comparison, mut args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    narrow_literals(&mut args);
    let is_equality = comparison.mirrored() == comparison;
    let data_type = match (args[0].data_type(), args[1].data_type()) {
        (DataType::Boolean, number) | (number, DataType::Boolean)
            if number.is_numeric() && is_equality && mode == EvalMode::Legacy =>
        {
            number.clone()
        }
        (left, right) => {
            comparison_type(left, right, mode).ok_or_else(|| operand_mismatch(comparison.symbol(), &args))?
        }
    };
    check_ordered(comparison.symbol(), &data_type)?;
    Ok(Expr::predicate(Op::Compare(comparison), coerce_all(args, &data_type, mode)?))
}

fn case(mut args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    if args.len().is_multiple_of(2) {
        args.push(Expr::null(DataType::Null));
    }
    let (values, data_type) = unify("case", args.chunks(2).filter_map(<[Expr]>::last).cloned().collect(), mode)?;
    let mut typed = Vec::with_capacity(args.len());
    for (arm, value) in args.chunks(2).zip(values) {
        if let [condition, _] = arm {
            if !matches!(condition.data_type(), DataType::Boolean | DataType::Null) {
                return Err(unexpected_type("case", condition, DataType::Boolean));
            }
            typed.push(coerce(condition.clone(), &DataType::Boolean, mode)?);
        }
        typed.push(value);
    }
    Ok(Expr::new(Op::Case, typed, data_type))
}

fn coalesce(args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    let (args, data_type) = unify("coalesce", args, mode)?;
    Ok(Expr::new(Op::Coalesce, args, data_type))
}

fn zero() -> Expr {
    Expr::literal(Value::Integer(0), DataType::Int32)
}

/// Whether the first type has a string in a place where the second has something else.
fn has_string_against(first: &DataType, second: &DataType) -> bool {
    match (first, second) {
        (DataType::String, _) => !matches!(second, DataType::String | DataType::Null),
        (DataType::Array(first), DataType::Array(second)) => has_string_against(first, second),
        (DataType::Struct(first), DataType::Struct(second)) => first
            .iter()
            .zip(second.iter())
            .any(|(first, second)| has_string_against(&first.data_type, &second.data_type)),
        _ => false,
    }
}

/// Unlike a comparison, these do not read a string as a number or a date.
fn extreme(name: &'static str, doc: &'static str) -> Definition {
    let resolve = move |args: Vec<Expr>, mode| {
        let mut pairs = args.iter().flat_map(|first| args.iter().map(move |other| (first.data_type(), other)));
        if let Some((first, other)) = pairs.find(|(first, other)| has_string_against(first, other.data_type())) {
            return Err(different_types(name, first, other));
        }
        let (args, data_type) = unify(name, args, mode)?;
        check_ordered(name, &data_type)?;
        Ok(call(name, args, data_type, mode))
    };
    generic(name, 2..=MANY, doc, resolve).nulls(Nulls::Custom(|nullable| !nullable.contains(&false)))
}

/// Of equal values the first is kept.
fn pick(call: &Call, better: Comparison) -> Result<ArrayRef> {
    let (data_type, rows) = (call.data_type(), call.rows);
    let mut best = call.args[0].clone();
    for arg in &call.args[1..] {
        let mut improves = kernel::compare(better, arg, &best, data_type, rows)?;
        if let Some(valid) = best.valid(rows) {
            improves = &improves | &!&valid;
        }
        let arm = (bitmap::within(improves, arg.valid(rows).as_ref()), arg.clone());
        best = Operand::array(select(&[arm], &best, data_type, rows)?);
    }
    Ok(best.array)
}

fn single_row(call: &Call) -> Result<ArrayRef> {
    let counts = call.values::<i64>(0);
    let counted = bitmap::both(call.live.as_ref(), call.args[0].valid(call.rows).as_ref());
    if bitmap::is_empty(&bitmap::of_rows(call.rows, counted.as_ref(), |row| counts.at(row) > 1)) {
        return Ok(call.args[1].array.clone());
    }
    Err(Error::new("SCALAR_SUBQUERY_TOO_MANY_ROWS", "A subquery that is used as a value returned more than one row."))
}
