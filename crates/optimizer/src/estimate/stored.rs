//! Conditions on a table itself, where its data says more than the footers: a sample, or what ANALYZE TABLE counted.

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{ArrowPrimitiveType, Date32Type, Int32Type, Int64Type};
use planforge_functions::Predicate;
use planforge_ir::{ColumnSet, ColumnSummary, Comparison, DataType, Expr, Op, Scan, ScanColumn, Value};

use super::Estimate;
use super::column::number;
use crate::conditions::is_safe;

/// So many rows of a part of a table must pass for their share to be believed.
const ENOUGH_ROWS: usize = 12;
/// A larger condition is not tried on a sample.
const LARGEST_CONDITION: usize = 1_000;
/// Of so many columns the range is read. Opening one takes time in proportion to the table's width.
const MOST_KEYS: usize = 64;

/// The rows of a sample that pass those conditions that could be tried on it.
struct Trial {
    passed: BooleanBuffer,
    is_whole: bool,
    untried: Vec<Expr>,
}

impl Estimate {
    /// The estimate of a whole scan, after these conditions. The columns in `transient` are not read above.
    pub(super) fn of_stored(self, scan: &Scan, conditions: &[Expr], transient: &ColumnSet) -> Estimate {
        let by_statistics = |conditions: &[Expr]| self.share_by_summary(scan, conditions);
        let trial =
            trial(scan, conditions).filter(|trial| trial.is_whole || trial.passed.count_set_bits() >= ENOUGH_ROWS);
        let Some(Trial { passed, is_whole, untried }) = trial else {
            let share = by_statistics(conditions);
            return self.keeping(conditions, share);
        };
        let share = passed.count_set_bits() as f64 / passed.len().max(1) as f64 * by_statistics(&untried);
        let mut estimate = self.keeping(conditions, share);
        // A year of a table of dates is a range of its key too, and may hold far more than its share of what joins it.
        let is_key = |read: &&ScanColumn| {
            matches!(read.column.data_type, DataType::Int32 | DataType::Int64 | DataType::Date)
                && !transient.contains(read.column.id)
        };
        for read in scan.columns.iter().filter(|_| is_whole).filter(is_key).take(MOST_KEYS) {
            let range =
                scan.table.sample(&scan.partitions, read.field).and_then(|sample| range_of(&sample.values, &passed));
            if let Some(((low, high), column)) = range.zip(estimate.columns.get_mut(&read.column.id)) {
                let part = column.range.map_or(1.0, |(from, to)| (high - low + 1.0) / (to - from + 1.0));
                column.limit_to((column.domain * part).max(column.distinct).min(high - low + 1.0));
                column.range = Some((low, high));
            }
        }
        estimate
    }

    fn share_by_summary(&self, scan: &Scan, conditions: &[Expr]) -> f64 {
        let Some(summary) = scan.table.summary() else { return self.conjunction(conditions).0 };
        let (mut share, mut rest) = (1.0, conditions.to_vec());
        for read in &scan.columns {
            let Some(column) = summary.columns[read.field].as_ref() else { continue };
            let tests = rest
                .extract_if(.., |test| is_against_literals(test) && test.args()[0].as_column() == Some(&read.column));
            let tests = Vec::from_iter(tests);
            if !tests.is_empty() {
                let rows = rows_passing(column, summary.rows, &tests, &read.column.data_type);
                share *= (rows / summary.rows.max(1) as f64).clamp(0.0, 1.0);
            }
        }
        share * self.conjunction(&rest).0
    }
}

fn trial(scan: &Scan, conditions: &[Expr]) -> Option<Trial> {
    let sample = |read: &ScanColumn| scan.table.sample(&scan.partitions, read.field);
    let can_try = |condition: &Expr| {
        let mut read = scan.columns.iter().filter(|read| condition.columns().contains(read.column.id));
        condition.size() <= LARGEST_CONDITION && is_safe(condition) && read.all(|read| sample(read).is_some())
    };
    let (tried, untried): (Vec<Expr>, Vec<Expr>) = conditions.iter().cloned().partition(can_try);
    let read =
        scan.columns.iter().filter(|read| tried.iter().any(|condition| condition.columns().contains(read.column.id)));
    let (columns, samples): (Vec<_>, Vec<_>) =
        read.filter_map(|read| Some((read.column.clone(), sample(read)?))).unzip();
    let (rows, is_whole) = samples.first().map(|first| (first.values.len(), first.is_whole))?;
    let arrays = samples.into_iter().map(|sample| (sample.values.len() == rows).then_some(sample.values));
    let passed = Predicate::new(&tried, &columns).ok()?.evaluate(&arrays.collect::<Option<Vec<_>>>()?, rows).ok()?;
    Some(Trial { passed, is_whole, untried })
}

fn range_of(values: &ArrayRef, passed: &BooleanBuffer) -> Option<(f64, f64)> {
    fn of<T: ArrowPrimitiveType<Native: Into<i64>>>(values: &ArrayRef, passed: &BooleanBuffer) -> Option<(f64, f64)> {
        let values = values.as_primitive_opt::<T>().filter(|values| values.len() == passed.len())?;
        let present = passed.set_indices().filter(|row| arrow::array::Array::is_valid(values, *row));
        let points = present.map(|row| values.value(row).into() as f64);
        points.map(|point| (point, point)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
    of::<Int32Type>(values, passed)
        .or_else(|| of::<Int64Type>(values, passed))
        .or_else(|| of::<Date32Type>(values, passed))
}

fn is_against_literals(test: &Expr) -> bool {
    let is_test = matches!(test.op(), Op::Compare(_) | Op::In) && *test.op() != Op::Compare(Comparison::NotEqual);
    is_test && test.args()[1..].iter().all(|arg| arg.as_literal().is_some_and(|value| !value.is_null()))
}

/// The rows on which a column passes all these comparisons with literals.
fn rows_passing(column: &ColumnSummary, all_rows: u64, tests: &[Expr], data_type: &DataType) -> f64 {
    let present = all_rows.saturating_sub(column.nulls) as f64;
    let frequent_rows: f64 = column.frequent.iter().map(|(_, rows)| *rows as f64).sum();
    let usual = (present - frequent_rows).max(0.0) / (column.distinct as f64 - column.frequent.len() as f64).max(1.0);
    let equal =
        |value: &Value| column.frequent.iter().find(|(own, _)| own == value).map_or(usual, |(_, rows)| *rows as f64);
    let up_to = |value: &Value| {
        let next = column.histogram.partition_point(|(bound, _)| bound.compare_nulls_first(value).is_le());
        match (next.checked_sub(1).map(|place| &column.histogram[place]), column.histogram.get(next)) {
            (None, _) => 0.0,
            (_, None) => present,
            (Some((low, below)), Some((high, within))) => {
                let points = [low, value, high].map(|value| number(value, data_type));
                let part = if let [Some(low), Some(at), Some(high)] = points { (at - low) / (high - low) } else { 0.5 };
                // The bound's own rows all lie at the end of its bucket.
                let spread = (*within as f64 - *below as f64 - equal(high)).max(0.0);
                *below as f64 + spread * if part.is_finite() { part } else { 0.5 }
            }
        }
    };
    let (mut from, mut to, mut most) = (0.0, present, present);
    for test in tests {
        let literals = || test.args()[1..].iter().filter_map(Expr::as_literal);
        let (at_most, equals): (f64, f64) = (literals().map(up_to).sum(), literals().map(equal).sum());
        match test.op() {
            Op::Compare(Comparison::Less) => to = to.min(at_most - equals),
            Op::Compare(Comparison::LessOrEqual) => to = to.min(at_most),
            Op::Compare(Comparison::Greater) => from = at_most.max(from),
            Op::Compare(Comparison::GreaterOrEqual) => from = (at_most - equals).max(from),
            _ => most = most.min(equals),
        }
    }
    (to - from).min(most).max(0.0)
}
