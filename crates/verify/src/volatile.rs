//! Stand-ins for random values, so that two plans can be compared.
//!
//! A call gives all its rows one number, which depends on the call, on which copy of it this is, and on how many rows
//! reach it. So a rewrite that copies or moves it changes the number, and one that only reorders rows does not.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use planforge_functions::{Safety, resolve, safety};
use planforge_ir::{DataType, EvalMode, Expr, Operator, Plan, Value};

pub(crate) fn is_volatile(expr: &Expr) -> bool {
    safety(expr) == Safety::Volatile
}

fn is_draw(expr: &Expr) -> bool {
    is_volatile(expr) && !expr.args().iter().any(is_volatile)
}

pub(crate) fn draws(plan: &Plan) -> usize {
    plan.nodes()
        .flat_map(|node| node.operator().expressions())
        .flat_map(Expr::parts)
        .filter(|part| is_draw(part))
        .count()
}

/// Gives each call a seed of its own, so that calls which look alike are not taken for copies.
pub(crate) fn with_own_seeds(plan: &Plan, last_seed: &mut i64) -> Plan {
    if let Operator::Shared(_) = plan.operator() {
        return plan.clone();
    }
    let inputs = plan.inputs().iter().map(|input| with_own_seeds(input, last_seed)).collect();
    let mut seeded = |part: &Expr| {
        let name = part.op().name().filter(|_| is_draw(part))?;
        *last_seed += 1;
        resolve(name, vec![Expr::literal(Value::Integer(*last_seed), DataType::Int64)], EvalMode::Ansi).ok()
    };
    Plan::new(plan.operator().map_expressions(|expr| expr.replace(&mut seeded)), inputs)
}

/// How often each call has been met in one run.
#[derive(Default)]
pub(crate) struct Copies(HashMap<Expr, usize>);

impl Copies {
    pub fn stand_in(&mut self, operator: &Operator, rows: usize) -> Operator {
        let mut number = |part: &Expr| {
            is_draw(part).then(|| {
                let (copy, mut hasher) = (self.0.entry(part.clone()).or_default(), DefaultHasher::new());
                *copy += 1;
                (part, *copy, rows).hash(&mut hasher);
                Expr::literal(value_of(hasher.finish() % 100, part.data_type()), part.data_type().clone())
            })
        };
        operator.map_expressions(|expr| expr.replace(&mut number))
    }
}

/// One of a hundred values of a type that a volatile function has.
fn value_of(number: u64, data_type: &DataType) -> Value {
    match data_type {
        DataType::String => Value::String(format!("{number:02}").into()),
        DataType::Array(_) => Value::List(vec![Value::Null; number as usize].into()),
        _ if data_type.is_float() => Value::Float(number as f64 / 100.0),
        _ => Value::Null,
    }
}
