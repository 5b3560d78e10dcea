//! The unresolved plan that every front end builds, and its resolution into IR.
//!
//! A bound plan has only logical operators, every cast written out, subqueries still inside their expressions, and a
//! sort nowhere but at its root.

mod aggregate;
mod binder;
mod catalog;
mod constant;
mod definition;
mod edit;
mod expression;
mod foreign;
mod frame;
mod generator;
mod grouping;
mod grouping_sets;
mod join;
mod missing;
mod nested;
mod nullability;
mod pivot;
mod routine;
mod sampling;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod star;
mod subquery;
mod table;
mod title;
mod union_by_name;
pub mod unresolved;
mod view;
mod walk;
mod window;

use binder::Binder;
pub use catalog::{
    Cached, CachedRows, Catalog, CatalogEntry, Cluster, ColumnDefinition, Files, GLOBAL_VIEWS, HeldRows, Key, Lifetime,
};
use frame::{Clause, Frame};
use planforge_functions::Nullability;
use planforge_ir::{Column, Error, EvalMode, Expr, Query, Result};
pub use planforge_storage::Source;
pub use routine::{Routine, RoutineDefinition, is_built_in};
use scope::Attribute;
pub use table::{Reads, format_named};
use unresolved::{Expression, Relation};
pub use view::{Script, View, ViewDefinition};

/// Resolves a query's names and types.
pub fn bind(query: &Relation, catalog: &Catalog, mode: EvalMode) -> Result<Query> {
    bind_with_reads(query, catalog, mode).map(|(query, _)| query)
}

/// The same as [`bind`], with the files and names that it reads.
pub fn bind_with_reads(query: &Relation, catalog: &Catalog, mode: EvalMode) -> Result<(Query, Reads)> {
    let (bound, reads, _) = bind_frame(query, catalog, mode)?;
    check_columns(&bound, query).map(|()| (bound, reads))
}

/// Refuses a query without columns, which no backend runs.
pub fn check_columns(bound: &Query, query: &Relation) -> Result<()> {
    match bound.outputs.is_empty() {
        true => Err(Error::not_implemented("A query without columns").at(query.span())),
        false => Ok(()),
    }
}

/// What a DataFrame's schema says of a column besides its name and type: its nullability, and any metadata as JSON.
pub type Declaration = (Nullability, Option<std::sync::Arc<str>>);

/// The same as [`bind_with_reads`], with what is declared of each output. There may be no outputs.
pub fn bind_frame(query: &Relation, catalog: &Catalog, mode: EvalMode) -> Result<(Query, Reads, Vec<Declaration>)> {
    let mut binder = Binder::new(catalog, mode);
    let bound = binder.query(query)?;
    let metadata = bound.scope.visible().map(|attribute| attribute.metadata.clone());
    let (declared, reads) =
        (binder.nullability(&bound).into_iter().zip(metadata).collect(), std::mem::take(&mut binder.reads));
    Ok((binder.finish(bound), reads, declared))
}

/// Resolves an expression without aggregates or subqueries over these columns, which it knows by their names.
pub fn bind_expression(expression: &Expression, columns: &[Column], mode: EvalMode) -> Result<Expr> {
    bind_expression_in(&Catalog::default(), expression, columns, mode)
}

/// The same as [`bind_expression`], with a session's time zone and functions.
pub fn bind_expression_in(
    catalog: &Catalog,
    expression: &Expression,
    columns: &[Column],
    mode: EvalMode,
) -> Result<Expr> {
    let mut binder = Binder::new(catalog, mode);
    binder.frame = Frame::new(Clause::Scalar, columns.iter().map(Attribute::of).collect());
    binder.expression(expression)
}
