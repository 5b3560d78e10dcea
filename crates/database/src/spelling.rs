//! Values to and from the text that databases exchange, by Spark's own casts.

use arrow::array::ArrayRef;
use planforge_functions::{Evaluator, Zone, cast, fold, localize};
use planforge_ir::{Column, ColumnAllocator, DataType, EvalMode, Expr, Result, Value};

/// A column's way through some types, each of which it is cast to in a time zone.
pub struct Conversion(Evaluator);

fn through(start: Expr, steps: &[(&DataType, Zone)]) -> Result<Expr> {
    steps.iter().try_fold(start, |value, (to, zone)| {
        // Only this step is moved to the zone.
        let place = Expr::column(&ColumnAllocator::default().fresh("", value.data_type().clone()));
        let step = localize(&cast(place.clone(), to, EvalMode::Ansi)?, *zone);
        Ok(step.replace(&mut |part| (*part == place).then(|| value.clone())))
    })
}

impl Conversion {
    pub fn new(from: &DataType, steps: &[(&DataType, Zone)]) -> Result<Conversion> {
        let column: Column = ColumnAllocator::default().fresh("", from.clone());
        Evaluator::new(&[through(Expr::column(&column), steps)?], &[column]).map(Conversion)
    }

    pub fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        Ok(self.0.evaluate(std::slice::from_ref(array), array.len())?.swap_remove(0))
    }
}

/// A constant as another type, in UTC.
pub fn converted(value: Value, from: &DataType, to: &DataType) -> Result<Value> {
    fold(&through(Expr::literal(value, from.clone()), &[(to, Zone::UTC)])?)
}

/// A number, a boolean, a date or a time in SQL. None for another type, or a year that not every database has.
pub fn constant(value: &Value, data_type: &DataType) -> Option<String> {
    let Value::String(text) = converted(value.clone(), data_type, &DataType::String).ok()? else { return None };
    match data_type {
        DataType::Date | DataType::Timestamp | DataType::TimestampNtz => {
            text.starts_with(|first| matches!(first, '1'..='9')).then(|| format!("'{text}'"))
        }
        DataType::Boolean | DataType::Decimal(..) => Some(text.to_string()),
        _ => data_type.is_integer().then(|| text.to_string()),
    }
}
