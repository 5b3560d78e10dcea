//! What stages need of a session, and the pieces of plans that they build.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use planforge_binder::unresolved::{
    Expression, ExpressionKind, ForeignRoutine, Name, Relation, RelationKind, name_parts,
};
use planforge_ir::{DataType, Expr, Foreign, Interrupt, Op, Result, StructField, Traits};
use planforge_memory::Pool;
use uuid::Uuid;

/// A query's rows, in the working layout.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Runs queries.
pub trait Engine {
    /// A relation's columns.
    fn columns(&self, relation: &Relation) -> Result<Vec<StructField>>;

    /// Starts a query.
    fn start(&self, relation: &Relation) -> Result<Batches>;

    /// The threads and the memory that fitting may use, and what stops it.
    fn resources(&self) -> (usize, &Arc<Pool>, &Interrupt);
}

pub(crate) fn column(name: &str) -> Result<Expression> {
    Ok(Expression::new(ExpressionKind::Column(name_parts(name)?), None))
}

pub(crate) fn cast(input: Expression, to: DataType) -> Expression {
    Expression::new(ExpressionKind::Cast { input, to, is_try: false }, None)
}

pub(crate) fn select(input: &Relation, items: Vec<Expression>) -> Relation {
    Relation::new(RelationKind::Project(input.clone(), items), None)
}

pub(crate) fn named(value: Expression, name: &str) -> Expression {
    Expression::new(ExpressionKind::Alias(value, Name::new(name)), None)
}

pub(crate) fn type_of(engine: &dyn Engine, input: &Relation, value: &Expression) -> Result<DataType> {
    Ok(engine.columns(&select(input, vec![value.clone()]))?.swap_remove(0).data_type)
}

/// A call of a kernel, which checks the layout of its arguments itself.
pub(crate) fn call(
    name: &str,
    args: Vec<Expression>,
    (returns, is_nullable): (DataType, bool),
    kernel: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expression {
    let foreign = Arc::new(Foreign {
        name: name.to_owned(),
        identity: Uuid::new_v4().into_bytes().into(),
        traits: Traits { is_volatile: false, is_nullable },
        kernel: Box::new(move |columns, _| kernel(columns)),
    });
    let resolve = move |args: Vec<Expr>, _: &_| Ok(Expr::new(Op::Foreign(foreign.clone()), args, returns.clone()));
    let routine =
        ForeignRoutine { name: name.to_owned(), keywords: Vec::new(), is_aggregate: false, resolve: Arc::new(resolve) };
    Expression::new(ExpressionKind::Foreign(routine, args, None), None)
}
