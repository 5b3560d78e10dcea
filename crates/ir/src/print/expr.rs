//! Expressions in SQL's notation, with only the parentheses that they need.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::literal;
use crate::{AggregateCall, Column, ColumnId, EvalMode, Expr, Op, Plan, SubqueryKind, with_stack};

/// What to call each column. Where several share a name, the second and later get `#2`, `#3` and so on.
#[derive(Debug, Default)]
pub struct Names {
    ordinals: BTreeMap<ColumnId, usize>,
    counts: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Atom,
}

impl Names {
    /// Names that tell apart all the columns of these plans and their subqueries.
    pub fn of<'a>(plans: impl IntoIterator<Item = &'a Plan>) -> Names {
        let mut names = Names::default();
        names.add(plans);
        names
    }

    /// Tells apart the columns of more plans, and leaves the names that were given.
    pub fn add<'a>(&mut self, plans: impl IntoIterator<Item = &'a Plan>) {
        let mut ids_by_name: BTreeMap<&str, BTreeSet<ColumnId>> = BTreeMap::new();
        let mut pending: Vec<&Plan> = plans.into_iter().collect();
        while let Some(plan) = pending.pop() {
            for node in plan.nodes() {
                for column in node.columns() {
                    ids_by_name.entry(&column.name).or_default().insert(column.id);
                }
                pending.extend(node.subqueries());
            }
        }
        for (name, ids) in ids_by_name {
            let count = self.counts.entry(name.to_owned()).or_default();
            for id in ids {
                self.ordinals.entry(id).or_insert_with(|| {
                    *count += 1;
                    *count
                });
            }
        }
    }

    /// A column.
    pub fn column(&self, column: &Column) -> String {
        let name: String = column.name.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        let plain = name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.starts_with(char::is_numeric);
        let name = if plain { name } else { format!("`{name}`") };
        match self.ordinals.get(&column.id) {
            Some(ordinal @ 2..) => format!("{name}#{ordinal}"),
            _ => name,
        }
    }

    /// An expression.
    pub fn expr(&self, expr: &Expr) -> String {
        self.operand(expr, Precedence::Or)
    }

    /// Expressions with commas between them.
    pub fn list<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> String {
        exprs.into_iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    /// Conditions with AND between them.
    pub fn conditions(&self, conditions: &[Expr]) -> String {
        match conditions {
            [only] => self.expr(only),
            _ => self.joined(conditions, " AND ", Precedence::Not),
        }
    }

    /// An aggregate call.
    pub fn aggregate(&self, call: &AggregateCall) -> String {
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let args = if call.args.is_empty() { "*".to_owned() } else { self.list(&call.args) };
        let filter = call.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", self.expr(filter)));
        format!("{}({distinct}{args}){}", call.function.name, filter.unwrap_or_default())
    }

    fn joined(&self, args: &[Expr], separator: &str, least: Precedence) -> String {
        args.iter().map(|arg| self.operand(arg, least)).collect::<Vec<_>>().join(separator)
    }

    fn operand(&self, expr: &Expr, least: Precedence) -> String {
        let (text, precedence) = with_stack(|| self.bare(expr));
        if precedence < least { format!("({text})") } else { text }
    }

    fn bare(&self, expr: &Expr) -> (String, Precedence) {
        use Precedence::{And, Atom, Comparison, Not, Or, Product, Sum};
        let args = expr.args();
        let infix = |symbol: &str, left, right, precedence| {
            (format!("{} {symbol} {}", self.operand(&args[0], left), self.operand(&args[1], right)), precedence)
        };
        let suffix = |words: &str| (format!("{} {words}", self.operand(&args[0], Sum)), Comparison);
        match expr.op() {
            Op::Column(column) | Op::Parameter(column) => (self.column(column), Atom),
            Op::Lambda(parameters) => (format!("({}) -> {}", self.columns(parameters), self.list(args)), Or),
            Op::Literal(value) => (literal(value, expr.data_type()), Atom),
            Op::And => (self.joined(args, " AND ", Not), And),
            Op::Or => (self.joined(args, " OR ", Not), Or),
            Op::Not => (format!("NOT {}", self.operand(&args[0], Atom)), Not),
            Op::IsNull => suffix("IS NULL"),
            Op::IsNotNull => suffix("IS NOT NULL"),
            Op::Compare(comparison) => infix(comparison.symbol(), Sum, Sum, Comparison),
            Op::In => suffix(&format!("IN ({})", self.list(&args[1..]))),
            Op::Case => {
                let arm = |arm: &[Expr]| match arm {
                    [when, then] => format!("WHEN {} THEN {} ", self.expr(when), self.expr(then)),
                    otherwise => format!("ELSE {} ", self.list(otherwise)),
                };
                (format!("CASE {}END", args.chunks(2).map(arm).collect::<String>()), Atom)
            }
            Op::Coalesce => (format!("coalesce({})", self.list(args)), Atom),
            Op::Cast(mode) => {
                let name = if *mode == EvalMode::Try { "TRY_CAST" } else { "CAST" };
                (format!("{name}({} AS {})", self.list(args), expr.data_type()), Atom)
            }
            Op::Call(function) => match (function.name, args.len()) {
                (name, _) if function.mode == EvalMode::Try => (format!("try({name}, {})", self.list(args)), Atom),
                ("+" | "-", 2) => infix(function.name, Sum, Product, Sum),
                ("*" | "/" | "%" | "div", 2) => infix(&function.name.to_uppercase(), Product, Atom, Product),
                ("like", 2) => infix("LIKE", Sum, Sum, Comparison),
                (name, _) => (format!("{name}({})", self.list(args)), Atom),
            },
            Op::Foreign(function) => (format!("{}({})", function.name, self.list(args)), Atom),
            Op::Subquery(subquery) => {
                let columns: Vec<String> = subquery.columns.iter().map(|column| self.column(column)).collect();
                let columns = columns.join(", ");
                match subquery.kind {
                    SubqueryKind::Scalar => (format!("(subquery {columns})"), Atom),
                    SubqueryKind::Exists => ("EXISTS (subquery)".to_owned(), Atom),
                    SubqueryKind::In if args.len() == 1 => suffix(&format!("IN (subquery {columns})")),
                    SubqueryKind::In => (format!("({}) IN (subquery {columns})", self.list(args)), Comparison),
                }
            }
        }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Names::default().expr(self))
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
