//! Single values. A value holds only a representation; the [`DataType`](crate::DataType) beside it gives the meaning.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A day, in the unit of timestamps and of day-time intervals.
pub const MICROS_PER_DAY: i64 = 86_400_000_000;

/// One value of any type. Equality is identity of representation, so `0.0` and `-0.0` differ; for SQL's
/// comparison see [`Value::compare`].
#[derive(Clone, Debug)]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// A boolean.
    Boolean(bool),
    /// An integer of any width, or a date, timestamp or interval in its type's unit.
    Integer(i64),
    /// A DOUBLE, or a FLOAT widened exactly.
    Float(f64),
    /// A decimal's digits, without the point.
    Decimal(i128),
    /// A string.
    String(Arc<str>),
    /// Bytes.
    Binary(Arc<[u8]>),
    /// An array's elements, a struct's fields, or a map's entries, each a list of its key and its value.
    List(Arc<[Value]>),
}

impl Value {
    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// Spark's order of two values of one type: NaN equals itself and is the largest, and the two zeros
    /// are equal. Lists go item by item, with NULL first. `None` if either is NULL.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        Some(match (self, other) {
            (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
            (Value::Integer(a), Value::Integer(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
            (Value::Decimal(a), Value::Decimal(b)) => a.cmp(b),
            (Value::String(a), Value::String(b)) => a.cmp(b),
            (Value::Binary(a), Value::Binary(b)) => a.cmp(b),
            (Value::List(a), Value::List(b)) => {
                let mut orders = a.iter().zip(b.iter()).map(|(a, b)| a.compare_nulls_first(b));
                orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
            }
            _ => return None,
        })
    }

    /// The same order with NULL before all else. Values that group together are equal in it.
    pub fn compare_nulls_first(&self, other: &Value) -> Ordering {
        self.compare(other).unwrap_or_else(|| other.is_null().cmp(&self.is_null()))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
            (Value::List(a), Value::List(b)) => a == b,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => state.write_u8(0),
            Value::Boolean(value) => value.hash(state),
            Value::Integer(value) => value.hash(state),
            Value::Float(value) => value.to_bits().hash(state),
            Value::Decimal(value) => value.hash(state),
            Value::String(value) => value.hash(state),
            Value::Binary(value) => value.hash(state),
            Value::List(items) => items.hash(state),
        }
    }
}
