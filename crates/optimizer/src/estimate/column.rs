//! What is guessed of the values of a column or an expression.

use planforge_ir::{Column, ColumnId, ColumnStatistics, DataType, Expr, Op, Value, with_stack};

use super::Estimate;

/// The bytes of a string's view, the longest string that it holds itself, and the length of one that nobody measured.
const VIEW_BYTES: f64 = 16.0;
const INLINE_BYTES: f64 = 12.0;
const USUAL_LENGTH: f64 = 20.0;
const DAYS_A_YEAR: f64 = 365.25;
/// A short part of a string is most often a code of digits.
const VALUES_A_CHARACTER: f64 = 10.0;

/// The table that a column comes from.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// The first column of its scan.
    pub id: ColumnId,
    pub rows: f64,
    /// How many of those still show in the relation.
    pub rows_left: f64,
}

#[derive(Clone, Copy)]
pub(super) struct ColumnEstimate {
    /// The number of values that it may take. Only conditions on the column itself reduce it, so that the size of a
    /// join does not depend on the order of those below.
    pub domain: f64,
    /// The number that it does take.
    pub distinct: f64,
    /// The share of NULLs.
    pub nulls: f64,
    pub range: Option<(f64, f64)>,
    /// The share of rows that may lie outside a range that is only guessed.
    pub outliers: f64,
    /// The bytes of a value.
    pub width: f64,
    /// Whether equal values come close together.
    pub is_clustered: bool,
    pub source: Source,
}

/// A value as a point on a line.
pub(super) fn number(value: &Value, data_type: &DataType) -> Option<f64> {
    match (value, data_type) {
        (Value::Integer(value), _) => Some(*value as f64),
        (Value::Float(value), _) => value.is_finite().then_some(*value),
        (Value::Decimal(digits), DataType::Decimal(_, scale)) => Some(*digits as f64 / 10f64.powi(i32::from(*scale))),
        _ => None,
    }
}

fn width(data_type: &DataType, length: Option<f64>) -> f64 {
    match (data_type, length.unwrap_or(USUAL_LENGTH)) {
        (DataType::String | DataType::Binary, length) if length > INLINE_BYTES => VIEW_BYTES + length,
        (DataType::String | DataType::Binary, _) => VIEW_BYTES,
        (DataType::Struct(fields), _) => fields.iter().map(|field| width(&field.data_type, None)).sum(),
        (DataType::Array(element), _) => super::USUAL_ELEMENTS * width(element, None),
        (DataType::Map(key, value), _) => super::USUAL_ELEMENTS * (width(key, None) + width(value, None)),
        _ => data_type.to_arrow().primitive_width().unwrap_or(1) as f64,
    }
}

impl ColumnEstimate {
    pub fn unknown(data_type: &DataType, source: ColumnId, rows: f64) -> ColumnEstimate {
        let distinct = if *data_type == DataType::Boolean { 2.0 } else { rows.max(1.0) };
        let source = Source { id: source, rows, rows_left: rows };
        ColumnEstimate {
            domain: distinct,
            distinct,
            nulls: 0.0,
            range: None,
            outliers: 0.0,
            width: width(data_type, None),
            is_clustered: false,
            source,
        }
    }

    pub fn stored(column: &Column, statistics: &ColumnStatistics, source: ColumnId, rows: f64) -> ColumnEstimate {
        let data_type = &column.data_type;
        let unknown = ColumnEstimate::unknown(data_type, source, rows);
        let distinct = statistics.distinct.unwrap_or(unknown.distinct).max(1.0);
        ColumnEstimate {
            domain: distinct,
            distinct,
            nulls: (statistics.nulls.unwrap_or(0) as f64 / rows.max(1.0)).min(1.0),
            range: statistics
                .bounds
                .as_ref()
                .and_then(|(low, high)| number(low, data_type).zip(number(high, data_type))),
            width: width(data_type, statistics.mean_length),
            is_clustered: statistics.is_clustered,
            ..unknown
        }
    }

    /// Keeps a random share of so many rows. A value stays if any of its rows does.
    pub fn thin(&mut self, rows: f64, share: f64) {
        let left = |values: f64| (values * (1.0 - (1.0 - share.min(1.0)).powf((rows / values).max(1.0)))).max(1.0);
        self.distinct = left(self.distinct);
        self.source.rows_left = left(self.source.rows_left.max(1.0));
    }

    pub fn limit_to(&mut self, values: f64) {
        self.domain = self.domain.min(values).max(1.0);
        self.distinct = self.distinct.min(self.domain);
    }
}

impl Estimate {
    pub(super) fn expr(&self, expr: &Expr) -> ColumnEstimate {
        let data_type = expr.data_type();
        let mut estimate = ColumnEstimate::unknown(data_type, ColumnId(0), self.rows);
        let arg = |arg: &Expr| with_stack(|| self.expr(arg));
        let read: Vec<_> = expr.columns().iter().filter_map(|id| self.columns.get(&id)).collect();
        if let [only] = read[..] {
            (estimate.source, estimate.nulls) = (only.source, only.nulls);
        }
        match (expr.op(), expr.args()) {
            (Op::Column(_), _) if !read.is_empty() => return *read[0],
            (Op::Cast(_), [operand]) if operand.data_type().is_numeric() && data_type.is_numeric() => {
                return ColumnEstimate { width: estimate.width, ..arg(operand) };
            }
            (Op::Case, arms) => {
                estimate.limit_to(arms.chunks(2).flat_map(<[_]>::last).map(|then| arg(then).domain).sum())
            }
            (Op::Call(function), [date]) if function.name == "year" => {
                estimate.limit_to(arg(date).range.map_or(f64::MAX, |(low, high)| (high - low) / DAYS_A_YEAR + 1.0));
            }
            (Op::Call(function), [_, _, length]) if function.name == "substring" => {
                let length = length.as_literal().and_then(|value| number(value, length.data_type()));
                estimate.limit_to(length.map_or(f64::MAX, |length| VALUES_A_CHARACTER.powf(length)));
            }
            _ => {}
        }
        estimate.domain = estimate.domain.min(read.iter().map(|column| column.domain).product());
        estimate.distinct = estimate.distinct.min(read.iter().map(|column| column.distinct).product());
        estimate
    }
}
