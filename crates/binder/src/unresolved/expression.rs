//! Scalar expressions before names are resolved. Every operator is a call, by its name in the function registry.

use std::sync::Arc;

use planforge_ir::{DataType, Span, Value, with_stack};

use super::{Name, Relation};

/// An expression and its place in the script.
#[derive(Clone, Debug)]
pub struct Expression {
    kind: Arc<ExpressionKind>,
    span: Option<Span>,
}

/// What an expression is.
#[derive(Clone, Debug, PartialEq)]
pub enum ExpressionKind {
    /// A column, with any qualifiers before it.
    Column(Vec<Name>),
    /// `*`, or with a qualifier `t.*`. It stands only in a select list or among a call's arguments.
    Star(Vec<Name>),
    /// A constant.
    Literal(Value, DataType),
    /// A constant written as a type and a string, such as `DATE '2024-01-31'`.
    TypedLiteral(DataType, String),
    /// A function, an aggregate or an operator.
    Call(Call),
    /// `CAST` or `TRY_CAST`.
    Cast {
        /// The value.
        input: Expression,
        /// Its new type.
        to: DataType,
        /// Whether a value that does not fit gives NULL in every mode.
        is_try: bool,
    },
    /// `(a, b)`, which can be compared for equality with other rows.
    Row(Vec<Expression>),
    /// An item of a select list, with the name that it is given.
    Alias(Expression, Name),
    /// The single value of a query.
    ScalarSubquery(Relation),
    /// Whether a query has a row.
    Exists(Relation),
    /// Whether a value or a row is among the rows of a query.
    InSubquery(Expression, Relation),
}

/// A call of a function, an aggregate or an operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// What is called.
    pub name: Name,
    /// The arguments.
    pub args: Vec<Expression>,
    /// `DISTINCT` before an aggregate's arguments.
    pub distinct: bool,
    /// `FILTER (WHERE …)` after them.
    pub filter: Option<Expression>,
}

impl Expression {
    /// An expression, at its place in the script if it has one.
    pub fn new(kind: ExpressionKind, span: impl Into<Option<Span>>) -> Expression {
        Expression { kind: Arc::new(kind), span: span.into() }
    }

    /// A plain call of a function or an operator.
    pub fn call(name: &str, args: Vec<Expression>, span: impl Into<Option<Span>>) -> Expression {
        Expression::new(ExpressionKind::Call(Call { name: Name::new(name), args, distinct: false, filter: None }), span)
    }

    /// What it is.
    pub fn kind(&self) -> &ExpressionKind {
        &self.kind
    }

    /// Its place in the script.
    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// The same expression at another place, such as one that takes in its parentheses.
    pub fn at(mut self, span: Span) -> Expression {
        self.span = Some(span);
        self
    }
}

/// Two that are written alike are equal, wherever they stand.
impl PartialEq for Expression {
    fn eq(&self, other: &Expression) -> bool {
        with_stack(|| self.kind == other.kind)
    }
}

impl Drop for Expression {
    fn drop(&mut self) {
        if let Some(kind) = Arc::get_mut(&mut self.kind) {
            with_stack(|| *kind = ExpressionKind::Row(Vec::new()));
        }
    }
}
