//! Scalar expressions: immutable, typed, cheap to clone, and compared by structure.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::{Column, ColumnSet, DataType, Foreign, Plan, Value, with_stack};

/// What an operation does when it has no answer, as on overflow or a malformed string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EvalMode {
    /// It fails, as under `spark.sql.ansi.enabled=true`.
    Ansi,
    /// It wraps or gives NULL, as Spark does with ANSI mode off.
    Legacy,
    /// It gives NULL, as the `try_` functions do.
    Try,
}

/// A comparison of two values of one type, in the order of [`Value::compare`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `<=>`, which is never NULL, and true of two NULLs.
    NullSafeEqual,
}

impl Comparison {
    /// The operator's SQL spelling.
    pub fn symbol(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">=", "<=>"][self as usize]
    }

    /// The comparison that gives the same answer with its operands swapped.
    pub fn mirrored(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            symmetric => symmetric,
        }
    }

    /// The comparison that is true where this one is false. `<=>` has none.
    pub fn negated(self) -> Option<Comparison> {
        Some(match self {
            Comparison::Equal => Comparison::NotEqual,
            Comparison::NotEqual => Comparison::Equal,
            Comparison::Less => Comparison::GreaterOrEqual,
            Comparison::LessOrEqual => Comparison::Greater,
            Comparison::Greater => Comparison::LessOrEqual,
            Comparison::GreaterOrEqual => Comparison::Less,
            Comparison::NullSafeEqual => return None,
        })
    }

    /// Whether it holds of two values, neither NULL, that are in this order.
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Comparison::Equal | Comparison::NullSafeEqual => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// A function of the registry in `planforge-functions`, by its main SQL name: `+`, `like`, `substring`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The name, in lower case.
    pub name: &'static str,
    /// What it does when it has no answer.
    pub mode: EvalMode,
}

/// What a subquery expression asks of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubqueryKind {
    /// The one value of its one column: NULL without a row, and an error with two.
    Scalar,
    /// Whether it has a row.
    Exists,
    /// Whether the expression's arguments equal the columns of some row. As in Spark, it is never NULL: under NOT it
    /// also holds where NULLs leave that open.
    In,
}

/// A query inside an expression. It is correlated if it reads columns that it does not produce.
/// Decorrelation removes every one, so neither rules nor backends meet them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subquery {
    /// What is asked.
    pub kind: SubqueryKind,
    /// The rows.
    pub plan: Plan,
    /// The columns of `plan` that are asked about: one for `Scalar`, none for `Exists`, and for `In` one of
    /// the same type for each argument.
    pub columns: Vec<Column>,
}

/// What an expression does with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A column of the operator's input.
    Column(Column),
    /// A constant.
    Literal(Value),
    /// A flat conjunction. An argument is not evaluated on a row where an earlier one is false.
    And,
    /// A flat disjunction. An argument is not evaluated on a row where an earlier one is true.
    Or,
    /// Negation.
    Not,
    /// `IS NULL`.
    IsNull,
    /// `IS NOT NULL`.
    IsNotNull,
    /// A comparison of two arguments of exactly one type.
    Compare(Comparison),
    /// Whether the first argument equals one of the others, all of one type, in three-valued logic.
    In,
    /// `when, then, when, then, …, else`, with the ELSE always present. Each is evaluated only on the rows
    /// that reach it.
    Case,
    /// The first argument that is not NULL. The later ones are not evaluated.
    Coalesce,
    /// A cast of the argument to the expression's type.
    Cast(EvalMode),
    /// Any other function or operator.
    Call(Function),
    /// A function that brings its own kernel.
    Foreign(Arc<Foreign>),
    /// A subquery.
    Subquery(Subquery),
    /// An argument of a function such as `transform`: these parameters, and its one argument as the body. It has the
    /// body's type.
    Lambda(Vec<Column>),
    /// A parameter of an enclosing lambda. It is none of the expression's columns.
    Parameter(Column),
}

impl Op {
    /// The SQL name that rule files and the function registry know it by. `None` for what is no function.
    pub fn name(&self) -> Option<&'static str> {
        Some(match self {
            Op::Column(_) | Op::Literal(_) | Op::Subquery(_) | Op::Lambda(_) | Op::Parameter(_) => return None,
            Op::Foreign(_) => return None,
            Op::And => "and",
            Op::Or => "or",
            Op::Not => "not",
            Op::IsNull => "isnull",
            Op::IsNotNull => "isnotnull",
            Op::Compare(comparison) => comparison.symbol(),
            Op::In => "in",
            Op::Case => "case",
            Op::Coalesce => "coalesce",
            Op::Cast(EvalMode::Try) => "try_cast",
            Op::Cast(_) => "cast",
            Op::Call(function) => function.name,
        })
    }
}

/// A typed scalar expression.
#[derive(Clone)]
pub struct Expr(Arc<Node>);

struct Node {
    op: Op,
    args: Vec<Expr>,
    data_type: DataType,
    columns: ColumnSet,
    has_subquery: bool,
    is_costly: bool,
    size: usize,
    hash: u64,
}

impl Expr {
    /// An expression exactly as given. To have arguments checked and coerced, use `planforge_functions::resolve`.
    pub fn new(op: Op, args: Vec<Expr>, data_type: DataType) -> Expr {
        let mut columns: ColumnSet = args.iter().flat_map(|arg| arg.columns().iter()).collect();
        match &op {
            Op::Column(column) => columns.insert(column.id),
            Op::Subquery(subquery) => columns.extend(subquery.plan.outer_columns().iter()),
            _ => {}
        }
        let has_subquery = matches!(op, Op::Subquery(_)) || args.iter().any(Expr::has_subquery);
        let is_costly = matches!(op, Op::Foreign(_)) || args.iter().any(Expr::is_costly);
        let size = args.iter().fold(1, |size: usize, arg| size.saturating_add(arg.size()));
        let hash = foldhash::fast::FixedState::default().hash_one((&op, &args, &data_type));
        Expr(Arc::new(Node { op, args, data_type, columns, has_subquery, is_costly, size, hash }))
    }

    /// A reference to a column.
    pub fn column(column: &Column) -> Expr {
        Expr::new(Op::Column(column.clone()), Vec::new(), column.data_type.clone())
    }

    /// A constant.
    pub fn literal(value: Value, data_type: DataType) -> Expr {
        Expr::new(Op::Literal(value), Vec::new(), data_type)
    }

    /// TRUE or FALSE.
    pub fn boolean(value: bool) -> Expr {
        Expr::literal(Value::Boolean(value), DataType::Boolean)
    }

    /// The NULL of a type.
    pub fn null(data_type: DataType) -> Expr {
        Expr::literal(Value::Null, data_type)
    }

    /// A boolean operation on arguments that already have the right types.
    pub fn predicate(op: Op, args: Vec<Expr>) -> Expr {
        Expr::new(op, args, DataType::Boolean)
    }

    /// A comparison of two expressions of one type.
    pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
        Expr::predicate(Op::Compare(comparison), vec![left, right])
    }

    /// The flat conjunction of the terms: TRUE for none, and the term itself for one.
    pub fn and(terms: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::connect(Op::And, true, terms)
    }

    /// The flat disjunction of the terms: FALSE for none, and the term itself for one.
    pub fn or(terms: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::connect(Op::Or, false, terms)
    }

    fn connect(op: Op, identity: bool, terms: impl IntoIterator<Item = Expr>) -> Expr {
        let mut flat = Vec::new();
        for term in terms {
            flat.extend_from_slice(term.terms_of(&op));
        }
        match flat.len() {
            0 => Expr::boolean(identity),
            1 => flat.swap_remove(0),
            _ => Expr::predicate(op, flat),
        }
    }

    fn terms_of(&self, op: &Op) -> &[Expr] {
        if self.op() == op { self.args() } else { std::slice::from_ref(self) }
    }

    /// The terms of an AND, or else the expression alone.
    pub fn conjuncts(&self) -> &[Expr] {
        self.terms_of(&Op::And)
    }

    /// The terms of an OR, or else the expression alone.
    pub fn disjuncts(&self) -> &[Expr] {
        self.terms_of(&Op::Or)
    }

    /// What it does.
    pub fn op(&self) -> &Op {
        &self.0.op
    }

    /// What it does it to.
    pub fn args(&self) -> &[Expr] {
        &self.0.args
    }

    /// The type of its value.
    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    /// The columns that it reads, with those that its subqueries read from outside.
    pub fn columns(&self) -> &ColumnSet {
        &self.0.columns
    }

    /// Whether a subquery stands anywhere in it.
    pub fn has_subquery(&self) -> bool {
        self.0.has_subquery
    }

    /// Whether it calls a foreign function. Subqueries' plans are not entered.
    pub fn is_costly(&self) -> bool {
        self.0.is_costly
    }

    /// The number of its nodes, counting a repeated part each time.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The column, if it is a bare one.
    pub fn as_column(&self) -> Option<&Column> {
        if let Op::Column(column) = self.op() { Some(column) } else { None }
    }

    /// The value, if it is a literal.
    pub fn as_literal(&self) -> Option<&Value> {
        if let Op::Literal(value) = self.op() { Some(value) } else { None }
    }

    /// The same operation on other arguments of the same types. AND and OR stay flat.
    pub fn with_args(&self, args: Vec<Expr>) -> Expr {
        match self.op() {
            _ if args == self.args() => self.clone(),
            Op::And => Expr::and(args),
            Op::Or => Expr::or(args),
            op => Expr::new(op.clone(), args, self.data_type().clone()),
        }
    }

    /// Replaces the outermost parts for which `replacement` has an answer. Subqueries' plans are not entered.
    pub fn replace(&self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        replacement(self).unwrap_or_else(|| {
            with_stack(|| self.with_args(self.args().iter().map(|arg| arg.replace(replacement)).collect()))
        })
    }

    /// Replaces the columns for which `replacement` has an answer. Subqueries' plans are not entered.
    pub fn substitute(&self, replacement: &impl Fn(&Column) -> Option<Expr>) -> Expr {
        self.replace(&mut |part| {
            if part.columns().is_empty() { Some(part.clone()) } else { replacement(part.as_column()?) }
        })
    }

    /// The expression and all its parts, each before its arguments. Subqueries' plans are not entered.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            pending.extend(part.args().iter().rev());
            Some(part)
        })
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        let (a, b) = (&self.0, &other.0);
        Arc::ptr_eq(a, b)
            || (a.hash == b.hash && a.data_type == b.data_type && with_stack(|| a.op == b.op && a.args == b.args))
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if !self.args.is_empty() {
            with_stack(|| self.args.clear());
        }
    }
}
