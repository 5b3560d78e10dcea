//! Short ways to write pieces of an unresolved plan, and to get a relation's rows as values.

use std::sync::Arc;

use planforge::{FrameColumn, Host, Result, Rows};
use planforge_binder::unresolved::{
    Call, Direction, Edit, Expression, ExpressionKind, Grouping, Name, Relation, RelationKind, SortItem, name_parts,
};
use planforge_functions::layout;
use planforge_ir::{DataType, Value};

pub fn relation(kind: RelationKind) -> Relation {
    Relation::new(kind, None)
}

pub fn expression(kind: ExpressionKind) -> Expression {
    Expression::new(kind, None)
}

pub fn constant(value: Value, data_type: DataType) -> Expression {
    expression(ExpressionKind::Literal(value, data_type))
}

pub fn text(text: &str) -> Expression {
    constant(Value::String(text.into()), DataType::String)
}

pub fn int(value: i32) -> Expression {
    constant(Value::Integer(value.into()), DataType::Int32)
}

pub fn long(value: i64) -> Expression {
    constant(Value::Integer(value), DataType::Int64)
}

pub fn double(value: f64) -> Expression {
    constant(Value::Float(value), DataType::Float64)
}

pub fn call(name: &str, args: impl IntoIterator<Item = Expression>) -> Expression {
    Expression::call(name, args.into_iter().collect(), None)
}

pub fn plain_call(name: &str, args: impl IntoIterator<Item = Expression>) -> Call {
    Call::plain(Name::new(name), args.into_iter().collect())
}

pub fn cast(input: Expression, to: DataType) -> Expression {
    expression(ExpressionKind::Cast { input, to, is_try: false })
}

/// The column of exactly this name.
pub fn column(name: &str) -> Expression {
    expression(ExpressionKind::Column(vec![Name::new(name)]))
}

/// The column that a user's text names, which may have qualifiers and fields.
pub fn written_column(text: &str) -> Result<Expression> {
    Ok(expression(ExpressionKind::Column(name_parts(text)?)))
}

pub fn alias(value: Expression, name: &str) -> Expression {
    expression(ExpressionKind::Alias(value.unnamed(), Name::new(name)))
}

pub fn ascending(expression: Expression) -> SortItem {
    SortItem { expression, direction: Direction { descending: false, nulls_first: true } }
}

pub fn project(input: Relation, items: impl IntoIterator<Item = Expression>) -> Relation {
    relation(RelationKind::Project(input, items.into_iter().collect()))
}

/// One row of aggregates over all rows.
pub fn totals(input: Relation, items: impl IntoIterator<Item = Expression>) -> Relation {
    relation(RelationKind::Aggregate(input, Grouping::Keys(Vec::new()), items.into_iter().collect()))
}

pub fn renamed(input: Relation, names: impl IntoIterator<Item = impl Into<String>>) -> Relation {
    relation(RelationKind::Alias { input, name: None, columns: names.into_iter().map(Name::new).collect() })
}

pub fn annotated(input: Relation, metadata: Vec<(Name, Arc<str>)>) -> Relation {
    if metadata.is_empty() { input } else { relation(RelationKind::Edit(input, Edit::Annotate(metadata))) }
}

pub fn first_rows(input: Relation, count: i32) -> Relation {
    relation(RelationKind::Limit { input, count: Some(int(count)), offset: None })
}

pub fn rows_as_values(rows: Rows) -> Result<Vec<Vec<Value>>> {
    let mut values = Vec::new();
    for batch in rows {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            values.push(batch.columns().iter().map(|column| layout::value_at(column, row)).collect::<Result<_>>()?);
        }
    }
    Ok(values)
}

/// Runs a relation of few rows.
pub fn values_of(host: &Host, relation: &Relation) -> Result<(Vec<FrameColumn>, Vec<Vec<Value>>)> {
    let (columns, rows) = host.start_frame(relation)?;
    Ok((columns, rows_as_values(rows)?))
}
