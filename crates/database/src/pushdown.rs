//! Conditions as a database's SQL. Each holds at least on the rows where ours does, and ours is still tested afterwards.

use planforge_ir::{Column, Comparison, DataType, Expr, Op, Value};

use crate::connection::Comparing;
use crate::dialect::Dialect;
use crate::spelling::constant;

/// A larger condition stays here, since servers limit the size and the depth of theirs.
const LARGEST_CONDITION: usize = 2_000;

pub struct Pushdown<'a> {
    pub dialect: Dialect,
    /// A column's quoted name, and how the database compares it.
    pub column: &'a dyn Fn(&Column) -> Option<(String, Comparing)>,
}

impl Pushdown<'_> {
    pub fn condition(&self, condition: &Expr) -> Option<String> {
        let args = condition.args();
        let terms = || args.iter().map(|term| planforge_ir::with_stack(|| self.condition(term)));
        match condition.op() {
            _ if condition.size() > LARGEST_CONDITION => None,
            Op::And => {
                Some(Vec::from_iter(terms().flatten())).filter(|all| !all.is_empty()).map(|all| joined(&all, "AND"))
            }
            Op::Or => Some(joined(&terms().collect::<Option<Vec<_>>>()?, "OR")),
            Op::Column(_) => self.test(condition, "=", &[Expr::boolean(true)]),
            Op::IsNull => Some(format!("{} IS NULL", self.operand(&args[0])?.0)),
            Op::IsNotNull => Some(format!("{} IS NOT NULL", self.operand(&args[0])?.0)),
            Op::Compare(Comparison::NullSafeEqual) => None,
            Op::Compare(comparison) => (self.test(&args[0], comparison.symbol(), &args[1..]))
                .or_else(|| self.test(&args[1], comparison.mirrored().symbol(), &args[..1])),
            Op::In => self.test(&args[0], "IN", &args[1..]),
            Op::Not if *args[0].op() == Op::In => self.test(&args[0].args()[0], "NOT IN", &args[0].args()[1..]),
            _ => None,
        }
    }

    /// A column, or one that is cast to a type that holds all its values.
    fn operand(&self, operand: &Expr) -> Option<(String, Comparing)> {
        let is_exact = |from: &DataType| match (from, operand.data_type()) {
            (DataType::Decimal(_, own), DataType::Decimal(_, scale)) => own <= scale,
            (_, to) => from.is_integer() && (to.is_integer() || matches!(to, DataType::Decimal(..))),
        };
        let never_fails = || planforge_functions::safety(operand) == planforge_functions::Safety::Safe;
        match (operand.op(), operand.args()) {
            (Op::Column(column), _) => (self.column)(column),
            (Op::Cast(planforge_ir::EvalMode::Ansi), [inner]) if is_exact(inner.data_type()) && never_fails() => {
                (self.column)(inner.as_column()?)
            }
            _ => None,
        }
    }

    fn test(&self, operand: &Expr, operator: &str, constants: &[Expr]) -> Option<String> {
        let (mut column, comparing) = self.operand(operand)?;
        let spelt = constants.iter().map(|own| match (own.as_literal()?, comparing) {
            (value, Comparing::Alike) => constant(value, own.data_type()),
            (Value::String(text), Comparing::Collated) if matches!(operator, "=" | "IN") && !text.contains('\0') => {
                Some(self.dialect.string(text))
            }
            _ => None,
        });
        let spelt = spelt.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        // MySQL refuses to compare a latin1 column with a string that latin1 lacks.
        let is_wide = |own: &Expr| matches!(own.as_literal(), Some(Value::String(text)) if !text.is_ascii());
        if self.dialect == Dialect::MySql && constants.iter().any(is_wide) {
            column = format!("CONVERT({column} USING utf8mb4)");
        }
        Some(format!("{column} {operator} ({})", spelt.join(", ")))
    }
}

pub fn joined(terms: &[String], connective: &str) -> String {
    Vec::from_iter(terms.iter().map(|term| format!("({term})"))).join(&format!(" {connective} "))
}
