//! Relational operators before names are resolved. Any of them can stand on any other.

use std::sync::Arc;

use planforge_ir::{DataType, JoinKind, Span, Value, with_stack};
use planforge_storage::Source;

use super::{Edit, Expression, ExpressionKind, ForeignTable, LateralView, Name, Pivot, Unpivot};
use crate::HeldRows;

/// An operator with its inputs, and its place in the script.
#[derive(Clone, Debug)]
pub struct Relation {
    kind: Arc<RelationKind>,
    span: Option<Span>,
}

/// What a relation is.
#[derive(Clone, Debug, PartialEq)]
pub enum RelationKind {
    /// One row of no columns: what a SELECT without FROM reads.
    Unit,
    /// A common table expression, a view or a table. With two parts it can also be a format and a path.
    Table(Vec<Name>),
    /// A function that gives rows, such as `range`, and its arguments.
    TableFunction(Name, Vec<Expression>),
    /// Rows of constant expressions.
    Values(Vec<Vec<Expression>>),
    /// The input under a new name. Nothing inside it can be named from above.
    Alias {
        /// The input.
        input: Relation,
        /// What qualifies its columns from now on.
        name: Option<Name>,
        /// New names for all its columns, or none.
        columns: Vec<Name>,
    },
    /// The rows on which the condition is true.
    Filter(Relation, Expression),
    /// A select list. With an aggregate call in it, all rows form one group.
    Project(Relation, Vec<Expression>),
    /// A select list that is computed for each group.
    Aggregate(Relation, Grouping, Vec<Expression>),
    /// A filter over an aggregate, which may call aggregates and read keys that are not selected.
    Having(Relation, Expression),
    /// A filter over a select list, which may call window functions and read those that are selected.
    Qualify(Relation, Expression),
    /// The input without repeated rows.
    Distinct(Relation),
    /// The input in an order. Over a select list it may read what the list does not select.
    Sort(Relation, Ordering),
    /// Some rows of the input.
    Limit {
        /// The input.
        input: Relation,
        /// How many rows to keep, or all.
        count: Option<Expression>,
        /// How many to skip first.
        offset: Option<Expression>,
    },
    /// A join.
    Join {
        /// The left input.
        left: Relation,
        /// The right input.
        right: Relation,
        /// Inner, left, right, full, semi or anti.
        kind: JoinKind,
        /// Which pairs match.
        constraint: JoinConstraint,
    },
    /// One set operator, applied from left to right. Columns are matched by position.
    SetOperation {
        /// The operator.
        operator: SetOperator,
        /// Whether repeated rows are kept.
        all: bool,
        /// At least two inputs.
        inputs: Vec<Relation>,
    },
    /// Common table expressions, each of which sees those before it, and the query that sees all.
    With(Vec<Definition>, Relation),
    /// A wish to broadcast the relations in the input that have these names, or without names the whole input.
    Broadcast(Relation, Vec<Name>),
    /// Files, as a DataFrame reader names them.
    Read(Source),
    /// Rows that the session holds under no name.
    Held(HeldRows),
    /// Rows that foreign code makes.
    Foreign(ForeignTable),
    /// The input with a generator's columns.
    LateralView(Relation, LateralView),
    /// The input with rows turned into columns.
    Pivot(Relation, Pivot),
    /// The input with columns turned into rows.
    Unpivot(Relation, Unpivot),
    /// Each row with this chance, by a seed if there is one.
    Sample(Relation, f64, Option<i64>),
    /// `DISTRIBUTE BY` or a hint to repartition. The expressions must resolve, and the rows lose their order.
    Repartition(Relation, Vec<Expression>),
    /// `unionByName`, and whether a column that one side lacks is NULL there.
    UnionByName(Relation, Relation, bool),
    /// A step of a DataFrame.
    Edit(Relation, Edit),
}

/// What an aggregate groups by.
#[derive(Clone, Debug, PartialEq)]
pub enum Grouping {
    /// These expressions. An integer literal is a position in the select list.
    Keys(Vec<Expression>),
    /// Every item of the select list that calls no aggregate.
    All,
    /// Grouping sets, with every ROLLUP and CUBE written out: all keys in the order of their bits in `grouping_id()`,
    /// and for each set the places of its keys. A key may be listed twice.
    Sets(Vec<Expression>, Vec<Vec<usize>>),
}

impl Grouping {
    /// What to group by for each of the first items of a select list. An integer would be taken for a position.
    pub fn keys_of(items: &[Expression]) -> Vec<Expression> {
        let key = |(place, item): (i64, &Expression)| match item.unnamed().kind() {
            ExpressionKind::Literal(_, data_type) if data_type.is_integer() => {
                Expression::new(ExpressionKind::Literal(Value::Integer(place), DataType::Int32), None)
            }
            _ => item.unnamed(),
        };
        (1..).zip(items).map(key).collect()
    }
}

/// What a sort orders by.
#[derive(Clone, Debug, PartialEq)]
pub enum Ordering {
    /// These expressions. An integer literal is a position among the input's columns.
    Keys(Vec<SortItem>),
    /// Every column, from left to right.
    All(Direction),
}

/// One expression of an ORDER BY.
#[derive(Clone, Debug, PartialEq)]
pub struct SortItem {
    /// What is compared.
    pub expression: Expression,
    /// In which direction.
    pub direction: Direction,
}

/// The direction of one sort key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Direction {
    /// Whether large values come first.
    pub descending: bool,
    /// Whether NULLs come first.
    pub nulls_first: bool,
}

/// Which pairs of a join match.
#[derive(Clone, Debug, PartialEq)]
pub enum JoinConstraint {
    /// All.
    None,
    /// Those on which the condition is true.
    On(Expression),
    /// Those that are equal in these columns, which the result then has once.
    Using(Vec<Name>),
    /// Those that are equal in every column whose name both sides have.
    Natural,
}

/// A way to combine the rows of queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    /// The rows of any input.
    Union,
    /// The rows that every input has.
    Intersect,
    /// The rows of the first input that no other has.
    Except,
}

/// A common table expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Its name.
    pub name: Name,
    /// New names for all its columns, or none.
    pub columns: Vec<Name>,
    /// Its rows.
    pub query: Relation,
}

impl Relation {
    /// A relation, at its place in the script if it has one.
    pub fn new(kind: RelationKind, span: impl Into<Option<Span>>) -> Relation {
        Relation { kind: Arc::new(kind), span: span.into() }
    }

    /// What it is.
    pub fn kind(&self) -> &RelationKind {
        &self.kind
    }

    /// Its place in the script.
    pub fn span(&self) -> Option<Span> {
        self.span
    }
}

/// Two that are written alike are equal, wherever they stand.
impl PartialEq for Relation {
    fn eq(&self, other: &Relation) -> bool {
        with_stack(|| self.kind == other.kind)
    }
}

impl Drop for Relation {
    fn drop(&mut self) {
        if let Some(kind) = Arc::get_mut(&mut self.kind) {
            with_stack(|| *kind = RelationKind::Unit);
        }
    }
}
