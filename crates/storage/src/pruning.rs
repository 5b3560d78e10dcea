//! Skips row groups by their footer statistics. Every step may only widen what is thought possible, so a group is
//! dropped only when no row of it can pass.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use planforge_ir::{
    ColumnId, ColumnSet, Comparison, DataType, Expr, MICROS_PER_DAY, Op, Result, Scan, Value, with_stack,
};

use crate::ParquetFile;
use crate::chunk::Chunk;

pub(crate) fn row_groups(file: &ParquetFile, scan: &Scan) -> Result<Vec<usize>> {
    let tested: ColumnSet = scan.conditions.iter().flat_map(|condition| condition.columns().iter()).collect();
    let mut chunks = BTreeMap::new();
    for read in &scan.columns {
        if tested.contains(read.column.id) && scan.table.partition_position(read.field).is_none() {
            chunks.insert(read.column.id, file.chunks(&scan.table.fields()[read.field])?);
        }
    }
    let footer = file.footer()?;
    let may_match = |&index: &usize| {
        let group = RowGroup { chunks: &chunks, index };
        footer.row_group(index).num_rows() > 0 && scan.conditions.iter().all(|condition| group.may_be(true, condition))
    };
    Ok((0..footer.num_row_groups()).filter(may_match).collect())
}

/// The values that an expression may take in a row group.
struct Domain {
    may_be_null: bool,
    /// Closed ranges that cover all values but NULL, if any are known.
    ranges: Option<Vec<(Value, Value)>>,
}

impl Domain {
    const ANYTHING: Domain = Domain { may_be_null: true, ranges: None };
    const NULL: Domain = Domain { may_be_null: true, ranges: Some(Vec::new()) };

    fn only(value: Value) -> Domain {
        if value.is_null() {
            return Domain::NULL;
        }
        Domain { may_be_null: false, ranges: Some(vec![(value.clone(), value)]) }
    }

    fn of(chunk: &Chunk) -> Domain {
        if chunk.values() == 0 {
            return Domain::NULL;
        }
        let nan = chunk.may_have_nan.then_some((Value::Float(f64::NAN), Value::Float(f64::NAN)));
        let ranges = chunk.bounds.clone().map(|bounds| std::iter::once(bounds).chain(nan).collect());
        Domain { may_be_null: chunk.nulls != Some(0), ranges }
    }

    fn may_have_value(&self) -> bool {
        self.ranges.as_ref().is_none_or(|ranges| !ranges.is_empty())
    }

    fn may_compare(&self, comparison: Comparison, other: &Domain, outcome: bool) -> bool {
        let by_nulls = match outcome {
            true => self.may_be_null && other.may_be_null,
            false => (self.may_be_null && other.may_have_value()) || (other.may_be_null && self.may_have_value()),
        };
        if comparison == Comparison::NullSafeEqual && by_nulls {
            return true;
        }
        let (Some(left), Some(right)) = (&self.ranges, &other.ranges) else {
            return self.may_have_value() && other.may_have_value();
        };
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater];
        let mut wanted = orders.into_iter().filter(|order| comparison.holds(*order) == outcome);
        wanted.any(|order| left.iter().any(|left| right.iter().any(|right| may_order(left, order, right))))
    }
}

fn may_order(left: &(Value, Value), order: Ordering, right: &(Value, Value)) -> bool {
    let (Some(lowest), Some(highest)) = (left.0.compare(&right.1), left.1.compare(&right.0)) else { return true };
    (lowest..=highest).contains(&order)
}

struct RowGroup<'a> {
    chunks: &'a BTreeMap<ColumnId, Vec<Chunk>>,
    index: usize,
}

impl RowGroup<'_> {
    /// Whether a condition may have this outcome on some row. NULL is neither outcome.
    fn may_be(&self, outcome: bool, condition: &Expr) -> bool {
        with_stack(|| match (condition.op(), condition.args()) {
            (Op::And | Op::Or, terms) => {
                let needs_all = outcome == (*condition.op() == Op::And);
                let may = |term| self.may_be(outcome, term);
                if needs_all { terms.iter().all(may) } else { terms.iter().any(may) }
            }
            (Op::Not, [term]) => self.may_be(!outcome, term),
            (Op::IsNull | Op::IsNotNull, [operand]) => {
                let domain = self.domain(operand);
                if outcome == (*condition.op() == Op::IsNull) { domain.may_be_null } else { domain.may_have_value() }
            }
            (Op::Compare(comparison), [left, right]) => {
                self.domain(left).may_compare(*comparison, &self.domain(right), outcome)
            }
            (Op::In, [operand, items @ ..]) => {
                let domain = self.domain(operand);
                let may = |item| domain.may_compare(Comparison::Equal, &self.domain(item), outcome);
                if outcome { items.iter().any(may) } else { items.iter().all(may) }
            }
            _ => self.domain(condition).may_compare(Comparison::Equal, &Domain::only(Value::Boolean(true)), outcome),
        })
    }

    fn domain(&self, expr: &Expr) -> Domain {
        match (expr.op(), expr.args()) {
            (Op::Literal(value), _) => Domain::only(value.clone()),
            (Op::Column(column), _) => {
                self.chunks.get(&column.id).map_or(Domain::ANYTHING, |chunks| Domain::of(&chunks[self.index]))
            }
            (Op::Cast(_), [operand]) if !expr.data_type().is_nested() => {
                let Domain { may_be_null, ranges } = with_stack(|| self.domain(operand));
                let widen = |value| widened(value, operand.data_type(), expr.data_type());
                let widen_range = |(low, high)| Some((widen(low)?, widen(high)?));
                let ranges = ranges.and_then(|ranges| ranges.into_iter().map(widen_range).collect::<Option<Vec<_>>>());
                ranges.map_or(Domain::ANYTHING, |ranges| Domain { may_be_null, ranges: Some(ranges) })
            }
            _ => Domain::ANYTHING,
        }
    }
}

/// A bound after a cast that keeps order. If both bounds have one, the cast fails on no value between them.
fn widened(value: Value, from: &DataType, to: &DataType) -> Option<Value> {
    let rescaled = |digits: i128, from_scale: u8, precision: u8, scale: u8| {
        let digits = digits.checked_mul(10i128.pow(scale.checked_sub(from_scale)?.into()))?;
        (digits.unsigned_abs() < 10u128.pow(precision.into())).then_some(Value::Decimal(digits))
    };
    match (&value, from, to) {
        (Value::Integer(days), DataType::Date, DataType::Timestamp | DataType::TimestampNtz) => {
            days.checked_mul(MICROS_PER_DAY).map(Value::Integer)
        }
        (Value::Integer(number), _, DataType::Float64) if from.is_integer() => Some(Value::Float(*number as f64)),
        (Value::Integer(number), _, DataType::Decimal(precision, scale)) if from.is_integer() => {
            rescaled((*number).into(), 0, *precision, *scale)
        }
        (Value::Decimal(digits), DataType::Decimal(_, from_scale), DataType::Decimal(precision, scale)) => {
            rescaled(*digits, *from_scale, *precision, *scale)
        }
        _ => crate::schema::fits(from, to).then_some(value),
    }
}
