//! Scalar expressions and aggregates over lists of rows. What a function means is the business of `functions`.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use planforge_functions::{Evaluator, Predicate, aggregate, layout};
use planforge_ir::{AggregateCall, Column, Expr, Result, Value};

pub(crate) type Row = Vec<Value>;

/// SQL's order with NULL first, in which rows that group together are equal.
pub(crate) fn compare(a: &[Value], b: &[Value]) -> Ordering {
    let order = |(a, b): (&Value, &Value)| a.compare(b).unwrap_or_else(|| b.is_null().cmp(&a.is_null()));
    a.iter().zip(b).map(order).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn arrays(rows: &[Row], columns: &[Column]) -> Result<Vec<ArrayRef>> {
    let array =
        |(place, column): (usize, &Column)| layout::array_of(rows.iter().map(|row| &row[place]), &column.data_type);
    columns.iter().enumerate().map(array).collect()
}

/// The values of the expressions on each row.
pub(crate) fn evaluate(exprs: &[Expr], rows: &[Row], columns: &[Column]) -> Result<Vec<Row>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let results = Evaluator::new(exprs, columns)?.evaluate(&arrays(rows, columns)?, rows.len())?;
    (0..rows.len()).map(|row| results.iter().map(|array| layout::value_at(array, row)).collect()).collect()
}

/// The values of some of the columns on each row.
pub(crate) fn pick(wanted: &[Column], rows: &[Row], columns: &[Column]) -> Vec<Row> {
    let places: Vec<usize> = wanted.iter().filter_map(|wanted| columns.iter().position(|own| own == wanted)).collect();
    rows.iter().map(|row| places.iter().map(|place| row[*place].clone()).collect()).collect()
}

/// Whether all conditions are true, for each row.
pub(crate) fn test(conditions: &[Expr], rows: &[Row], columns: &[Column]) -> Result<Vec<bool>> {
    if rows.is_empty() || conditions.is_empty() {
        return Ok(vec![true; rows.len()]);
    }
    Ok(Predicate::new(conditions, columns)?.evaluate(&arrays(rows, columns)?, rows.len())?.iter().collect())
}

pub(crate) fn filter(conditions: &[Expr], rows: &[Row], columns: &[Column]) -> Result<Vec<Row>> {
    let passed = test(conditions, rows, columns)?;
    Ok(rows.iter().zip(passed).filter(|(_, passed)| *passed).map(|(row, _)| row.clone()).collect())
}

/// An aggregate of one group.
pub(crate) fn summarize(call: &AggregateCall, rows: &[Row], columns: &[Column]) -> Result<Value> {
    let rows = filter(call.filter.as_slice(), rows, columns)?;
    let mut accumulator = aggregate::accumulator(call)?;
    if !rows.is_empty() {
        let args = Evaluator::new(&call.args, columns)?.evaluate(&arrays(&rows, columns)?, rows.len())?;
        accumulator.update_single(&args, rows.len())?;
    }
    layout::value_at(&accumulator.finish(1)?, 0)
}
