//! The values that generated tables are made of: a few usual ones, so that rows meet, and the awkward ones.

use planforge_functions::{cast, fold};
use planforge_ir::{DataType, EvalMode, Expr, Plan, Value};
use rand::RngExt;
use rand::rngs::StdRng;

/// The values of one type that a column may take.
#[derive(Debug)]
pub(crate) struct Pool {
    pub usual: Vec<Value>,
    awkward: Vec<Value>,
}

/// Every literal in a plan and its subqueries.
pub(crate) fn literals(plan: &Plan) -> Vec<Expr> {
    let mut found = Vec::new();
    for node in plan.nodes() {
        let parts = node.operator().expressions().into_iter().flat_map(Expr::parts);
        found.extend(parts.filter(|part| part.as_literal().is_some()).cloned());
        found.extend(node.subqueries().flat_map(literals));
    }
    found
}

/// Texts that are cast to the type, where they fit: the usual and the awkward.
fn spellings(data_type: &DataType) -> (&'static [&'static str], &'static [&'static str]) {
    match data_type {
        DataType::Boolean => (&["true", "false"], &[]),
        DataType::Float32 | DataType::Float64 => {
            (&["0", "1", "2", "-0.0"], &["NaN", "Infinity", "-Infinity", "-1.5", "0.5"])
        }
        DataType::String | DataType::Binary => (&["a", "A", "ab", ""], &[" a ", "%", "_", "1", "é", "ß", "日本"]),
        DataType::Date | DataType::Timestamp | DataType::TimestampNtz => {
            (&["2024-02-29", "2024-02-29 23:59:59", "2024-03-01", "2024-03-01 12:00:00"], &["1969-12-31 23:59:59"])
        }
        _ => (&["0", "1", "2", "3"], &["-1", "0.5", "127", "-128", "2147483647", "-2147483648", "9223372036854775807"]),
    }
}

fn converted(exprs: impl Iterator<Item = Expr>, to: &DataType) -> Vec<Value> {
    let mut values = Vec::new();
    for value in exprs.filter_map(|expr| fold(&cast(expr, to, EvalMode::Try).ok()?).ok()) {
        if !value.is_null() && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

impl Pool {
    /// With the query's own literals, and those next to them, since a condition is most often wrong at its bounds.
    pub fn new(data_type: &DataType, literals: &[Expr]) -> Pool {
        let text = |text: &&str| Expr::literal(Value::String((*text).into()), DataType::String);
        let (usual, awkward) = spellings(data_type);
        let next_to = |literal: &Expr| match literal.as_literal() {
            Some(Value::Integer(number)) => [-1, 1]
                .iter()
                .filter_map(|step| number.checked_add(*step).filter(|_| number.unsigned_abs() < 1 << 62))
                .map(|near| Expr::literal(Value::Integer(near), literal.data_type().clone()))
                .filter(|near| !matches!(near.data_type(), DataType::Int8 | DataType::Int16))
                .collect(),
            _ => Vec::new(),
        };
        Pool {
            usual: converted(literals.iter().cloned().chain(usual.iter().map(text)), data_type),
            awkward: converted(awkward.iter().map(text).chain(literals.iter().flat_map(next_to)), data_type),
        }
    }

    pub fn draw(&self, is_nullable: bool, random: &mut StdRng) -> Value {
        let values = if !self.awkward.is_empty() && random.random_bool(0.2) { &self.awkward } else { &self.usual };
        if values.is_empty() || (is_nullable && random.random_bool(0.2)) {
            return Value::Null;
        }
        values[random.random_range(0..values.len())].clone()
    }
}
