//! Questions about one expression: what it is, and what type it has.

use planforge_functions::fold;
use planforge_ir::{Comparison, DataType, EvalMode, Expr, Value};
use planforge_rule_language::Access;

use super::datum::Expressions;
use super::{Function, Word};
use crate::conditions::{is_copyable, is_deterministic, is_safe, respects_equality};
use crate::rewrite::exactly;

/// The value of an expression that has the same one on every row, and does not fail.
pub(crate) fn constant_value(expr: &Expr) -> Option<Value> {
    let is_constant = || expr.columns().is_empty() && is_copyable(expr);
    expr.as_literal().cloned().or_else(|| is_constant().then(|| fold(expr).ok())?)
}

/// The digits before and after the point that hold every value of an exact type.
fn digits(data_type: &DataType) -> Option<(u8, u8)> {
    Some(match *data_type {
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::Decimal(precision, scale) => (precision - scale, scale),
        _ => return None,
    })
}

fn is_lossless(from: &DataType, to: &DataType) -> bool {
    let has_room = digits(from).zip(digits(to)).is_some_and(|(from, to)| from.0 <= to.0 && from.1 <= to.1);
    match to {
        DataType::Decimal(..) => has_room,
        DataType::Float64 => matches!(from, DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Float32),
        _ => from == to || (from.is_integer() && has_room),
    }
}

fn comparison(function: Function) -> Option<Comparison> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, NullSafeEqual};
    let all = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, NullSafeEqual];
    all.into_iter().find(|comparison| comparison.symbol() == function.name)
}

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word!(
            "deterministic ITEMS",
            "Whether they give the same values each time, as `rand()` does not.",
            |_, items: Expressions| -> bool { Some(items.exprs().iter().all(is_deterministic)) }
        ),
        word!("safe ITEMS", "Whether they are deterministic and cannot fail.", |_, items: Expressions| -> bool {
            Some(items.exprs().iter().all(is_safe))
        }),
        word!(
            "respects-equality ITEMS",
            "Whether they treat equal values alike. A cast tells 0.0 from -0.0.",
            |_, items: Expressions| -> bool { Some(items.exprs().iter().all(respects_equality)) }
        ),
        word! {
            "constant SCALAR",
            "Whether it has one value on every row, and does not fail.",
            |_, expr: Expr| -> bool {
                Some(constant_value(&expr).is_some())
            }
        },
        word!("is-column SCALAR", "Whether it is a bare column.", |_, expr: Expr| -> bool {
            Some(expr.as_column().is_some())
        }),
        word!(
            "not-null SCALAR",
            "Whether it is never NULL in the place where the matched expression stands.",
            |at, expr: Expr| -> bool { Some(!at.facts().is_nullable(&expr, at.inputs())) }
        )
        .only(Access::ScalarPhase),
        word!("type-of SCALAR", "Its SQL type.", |_, expr: Expr| -> DataType { Some(expr.data_type().clone()) }),
        word!("has-type SCALAR TYPE", "Whether it has this SQL type.", |_, expr: Expr, of_type: DataType| -> bool {
            Some(*expr.data_type() == of_type)
        }),
        word!("is-integer SCALAR", "Whether it is of one of the four integer types.", |_, expr: Expr| -> bool {
            Some(expr.data_type().is_integer())
        }),
        word!("is-decimal SCALAR", "Whether it is a DECIMAL.", |_, expr: Expr| -> bool {
            Some(matches!(expr.data_type(), DataType::Decimal(..)))
        }),
        word!("is-float SCALAR", "Whether it is a FLOAT or a DOUBLE.", |_, expr: Expr| -> bool {
            Some(expr.data_type().is_float())
        }),
        word!(
            "lossless FROM TO",
            "Whether a cast between these numeric types keeps every value, and so their order.",
            |_, from: DataType, to: DataType| -> bool { Some(is_lossless(&from, &to)) }
        ),
        word!(
            "exactly CONSTANT TYPE",
            "The same value in another type. It has none if that would round or overflow.",
            |_, constant: Expr, to: DataType| -> Expr {
                exactly(&Expr::literal(constant_value(&constant)?, constant.data_type().clone()), &to)
            }
        ),
        word!(
            "flipped COMPARISON",
            "The comparison that gives the same answer with its operands swapped.",
            |_, function: Function| -> Function {
                Some(Function { name: comparison(function)?.mirrored().symbol(), mode: None })
            }
        ),
        word!(
            "opposite COMPARISON",
            "The comparison that is true where this one is false. `<=>` has none.",
            |_, function: Function| -> Function {
                Some(Function { name: comparison(function)?.negated()?.symbol(), mode: None })
            }
        ),
        word!("$ansi", "`spark.sql.ansi.enabled`.", |at| -> Expr {
            Some(Expr::boolean(at.context.settings.mode == EvalMode::Ansi))
        }),
    ]
}
