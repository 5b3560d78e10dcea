//! Window functions by their definitions: each row's frame is searched for, and aggregated afresh.

use std::cmp::Ordering;
use std::slice::from_ref;

use planforge_ir::{Column, Expr, Frame, FrameBound, Result, SortKey, Value, Window, WindowFunction};

use crate::choices::Choices;
use crate::rows::{self, Row};

pub(crate) fn run(window: &Window, input: &[Row], columns: &[Column], choices: &mut Choices) -> Result<Vec<Row>> {
    let mut result = Vec::new();
    for (_, mut members) in rows::groups(&window.partition, input, columns) {
        members.sort_by(|a, b| rows::rank(&window.order, a, b, columns));
        if window.calls.iter().any(|call| tells_peers_apart(&call.function)) {
            let peers = members.chunk_by(|a, b| rows::rank(&window.order, a, b, columns).is_eq());
            members = peers.flat_map(|peers| choices.permutation(peers)).collect();
        }
        let partition = Partition { rows: &members, columns, order: &window.order };
        for (place, row) in members.iter().enumerate() {
            let values = window.calls.iter().map(|call| partition.value(&call.function, place));
            result.push(row.iter().cloned().map(Ok).chain(values).collect::<Result<_>>()?);
        }
    }
    Ok(result)
}

pub(crate) fn tells_peers_apart(function: &WindowFunction) -> bool {
    match function {
        WindowFunction::Rank | WindowFunction::DenseRank | WindowFunction::PercentRank | WindowFunction::CumeDist => {
            false
        }
        WindowFunction::Aggregate(call, Frame { start, end }) => {
            !["count", "sum", "avg", "min", "max"].contains(&call.function.name)
                || [start, end].iter().any(|bound| matches!(bound, FrameBound::Rows(_)))
        }
        _ => true,
    }
}

/// Its rows are in order.
struct Partition<'a> {
    rows: &'a [Row],
    columns: &'a [Column],
    order: &'a [SortKey],
}

impl Partition<'_> {
    fn evaluate(&self, expr: &Expr, row: &Row) -> Result<Value> {
        Ok(rows::evaluate(from_ref(expr), from_ref(row), self.columns)?.swap_remove(0).swap_remove(0))
    }

    fn rank(&self, a: &Row, b: &Row) -> Ordering {
        rows::rank(self.order, a, b, self.columns)
    }

    fn value(&self, function: &WindowFunction, place: usize) -> Result<Value> {
        let (all, row, count) = (self.rows, &self.rows[place], self.rows.len());
        let before = all.iter().filter(|other| self.rank(other, row).is_lt()).count();
        let number = |from_zero: usize| Value::Integer(from_zero as i64 + 1);
        Ok(match function {
            WindowFunction::RowNumber => number(place),
            WindowFunction::Rank => number(before),
            WindowFunction::DenseRank => number(all[..before].chunk_by(|a, b| self.rank(a, b).is_eq()).count()),
            WindowFunction::PercentRank => Value::Float(before as f64 / (count.max(2) - 1) as f64),
            WindowFunction::CumeDist => {
                Value::Float(all.iter().filter(|other| self.rank(other, row).is_le()).count() as f64 / count as f64)
            }
            // Dealt out in turn, the first buckets get the rows that are left over.
            WindowFunction::Ntile(buckets) => {
                let mut dealt = Vec::from_iter((0..count).map(|turn| turn % (*buckets).max(1) as usize));
                dealt.sort();
                number(dealt[place])
            }
            WindowFunction::Lead { value, rows: 0, .. } => self.evaluate(value, row)?,
            WindowFunction::Lead { value, rows, default, ignore_nulls } => {
                let others: Vec<&Row> =
                    if *rows > 0 { all[place + 1..].iter().collect() } else { all[..place].iter().rev().collect() };
                let found = self.nth(value, others, rows.unsigned_abs() as usize, *ignore_nulls)?;
                found.map_or_else(|| self.evaluate(default, row), Ok)?
            }
            WindowFunction::Nth { value, place: wanted, ignore_nulls, frame } => {
                self.nth(value, &self.frame(frame, place)?, *wanted as usize, *ignore_nulls)?.unwrap_or(Value::Null)
            }
            WindowFunction::Aggregate(call, frame) => {
                // As in Spark, an argument can fail on a row that is in no frame.
                for arg in call.args.iter().filter(|_| call.filter.is_none()) {
                    self.evaluate(arg, row)?;
                }
                rows::summarize(call, &self.frame(frame, place)?, self.columns)?
            }
        })
    }

    fn nth<'r>(
        &self,
        value: &Expr,
        among: impl IntoIterator<Item = &'r Row>,
        place: usize,
        ignore_nulls: bool,
    ) -> Result<Option<Value>> {
        let values = among.into_iter().map(|row| self.evaluate(value, row)).collect::<Result<Vec<_>>>()?;
        Ok(values.into_iter().filter(|value| !(ignore_nulls && value.is_null())).nth(place.saturating_sub(1)))
    }

    fn frame(&self, frame: &Frame, place: usize) -> Result<Vec<Row>> {
        let mut members = Vec::new();
        for other in 0..self.rows.len() {
            if self.side(&frame.start, place, other)?.is_ge() && self.side(&frame.end, place, other)?.is_le() {
                members.push(self.rows[other].clone());
            }
        }
        Ok(members)
    }

    /// On which side of a row's bound another row lies.
    fn side(&self, bound: &FrameBound, place: usize, other: usize) -> Result<Ordering> {
        let (row, other_row) = (&self.rows[place], &self.rows[other]);
        Ok(match bound {
            FrameBound::Unbounded => Ordering::Equal,
            FrameBound::Rows(ahead) => (other as i64 - place as i64).cmp(ahead),
            FrameBound::Peers => self.rank(other_row, row),
            FrameBound::Value(value) => {
                let key = self.evaluate(&Expr::column(&self.order[0].column), other_row)?;
                rows::by_key(&self.order[0], &key, &self.evaluate(value, row)?)
            }
        })
    }
}
