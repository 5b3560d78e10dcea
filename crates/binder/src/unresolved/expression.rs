//! Scalar expressions before names are resolved. Every operator is a call, by its name in the function registry.

use std::sync::Arc;

use planforge_ir::{DataType, Span, Value, with_stack};

use super::{ForeignRoutine, Name, Relation, SortItem, WindowSpec};

/// An expression and its place in the script.
#[derive(Clone, Debug)]
pub struct Expression {
    kind: Arc<ExpressionKind>,
    span: Option<Span>,
}

/// What an expression is.
#[derive(Clone, Debug, PartialEq)]
pub enum ExpressionKind {
    /// A column, with any qualifiers before it and any fields after it.
    Column(Vec<Name>),
    /// `value[key]`.
    Subscript(Expression, Expression),
    /// `value.name`, where the value is no plain name.
    Field(Expression, Name),
    /// A struct with the field at a path set to a value, or without it: PySpark's `withField` and `dropFields`.
    WithField(Expression, Vec<Name>, Option<Expression>),
    /// `(a, b) -> body`, among a call's arguments.
    Lambda(Vec<Name>, Expression),
    /// A call with `OVER`.
    Over(Call, WindowSpec),
    /// A generator in a select list, with a name for each of its columns.
    MultiAlias(Expression, Vec<Name>),
    /// `t.* EXCEPT (a, b)`, with the qualifier and the names that are left out.
    StarExcept(Vec<Name>, Vec<Vec<Name>>),
    /// `*`, or with a qualifier `t.*`. It stands only in a select list or among a call's arguments.
    Star(Vec<Name>),
    /// A constant.
    Literal(Value, DataType),
    /// A constant written as a type and a string, such as `DATE '2024-01-31'`.
    TypedLiteral(DataType, String),
    /// A function, an aggregate or an operator.
    Call(Call),
    /// A call of foreign code, with the window of an aggregate if it has one.
    Foreign(ForeignRoutine, Vec<Expression>, Option<WindowSpec>),
    /// `CAST` or `TRY_CAST`.
    Cast {
        /// The value.
        input: Expression,
        /// Its new type.
        to: DataType,
        /// Whether a value that does not fit gives NULL in every mode.
        is_try: bool,
    },
    /// `(a, b)`: a struct, or the values on the left of IN.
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
    /// True for `IGNORE NULLS`, and false for `RESPECT NULLS`.
    pub ignore_nulls: Option<bool>,
    /// `WITHIN GROUP (ORDER BY …)`.
    pub within_group: Vec<SortItem>,
}

impl Call {
    /// A call with nothing but arguments.
    pub fn plain(name: Name, args: Vec<Expression>) -> Call {
        Call { name, args, distinct: false, filter: None, ignore_nulls: None, within_group: Vec::new() }
    }
}

impl Expression {
    /// An expression, at its place in the script if it has one.
    pub fn new(kind: ExpressionKind, span: impl Into<Option<Span>>) -> Expression {
        Expression { kind: Arc::new(kind), span: span.into() }
    }

    /// A plain call of a function or an operator.
    pub fn call(name: &str, args: Vec<Expression>, span: impl Into<Option<Span>>) -> Expression {
        Expression::new(ExpressionKind::Call(Call::plain(Name::new(name), args)), span)
    }

    /// What it is.
    pub fn kind(&self) -> &ExpressionKind {
        &self.kind
    }

    /// Its place in the script.
    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// The expression without any alias.
    pub fn unnamed(&self) -> Expression {
        if let ExpressionKind::Alias(value, _) = self.kind() { value.unnamed() } else { self.clone() }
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
