//! A literal in a rule takes the type of its place, if it has that type's value exactly.

use planforge_functions::{cast, common_type, fold};
use planforge_ir::{DataType, EvalMode, Expr};

use crate::conditions::is_safe;

fn converted(literal: &Expr, to: &DataType) -> Option<Expr> {
    let value = fold(&cast(literal.clone(), to, EvalMode::Try).ok()?).ok()?;
    (!value.is_null()).then(|| Expr::literal(value, to.clone()))
}

/// The same value in another type: 2.0 as an INT, or '2024-01-31' as a DATE, but not 2.5 as an INT.
pub(crate) fn exactly(literal: &Expr, to: &DataType) -> Option<Expr> {
    let (value, from) = (literal.as_literal()?, literal.data_type());
    match from {
        _ if from == to || value.is_null() => Some(Expr::literal(value.clone(), to.clone())),
        DataType::String if matches!(to, DataType::Date | DataType::Timestamp | DataType::TimestampNtz) => {
            converted(literal, to)
        }
        _ if from.is_numeric() && to.is_numeric() => converted(literal, to)
            .filter(|there| converted(there, from).is_some_and(|back| back.as_literal() == Some(value))),
        _ => None,
    }
}

/// A rule's result with the type of what it replaces. Anything but a literal may only be widened.
pub(super) fn in_place_of(result: &Expr, to: &DataType) -> Option<Expr> {
    match result.as_literal() {
        Some(_) => exactly(result, to),
        None if result.data_type() == to => Some(result.clone()),
        None => {
            let is_wider = common_type(result.data_type(), to, EvalMode::Ansi).as_ref() == Some(to);
            let widening = cast(Expr::null(result.data_type().clone()), to, EvalMode::Ansi).ok()?;
            (is_wider && is_safe(&widening)).then(|| cast(result.clone(), to, EvalMode::Ansi).ok())?
        }
    }
}
