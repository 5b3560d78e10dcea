//! Plans: immutable trees of operators, cheap to clone, and compared by structure.
//!
//! An id is unique among the columns that one operator can see. It may come again in another part of the
//! tree, as when a subplan stands under two projections that rename it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::{
    Aggregate, Column, ColumnAllocator, ColumnSet, Expr, Join, JoinKind, NamedAggregate, Op, Operator, Projection,
    Values, with_stack,
};

/// An operator and its inputs.
#[derive(Clone)]
pub struct Plan(Arc<Node>);

#[derive(Clone)]
struct Node {
    operator: Operator,
    inputs: Vec<Plan>,
    columns: Vec<Column>,
    column_set: ColumnSet,
    outer_columns: ColumnSet,
    estimated_rows: Option<f64>,
    hash: u64,
}

impl Plan {
    /// An operator over as many inputs as it takes.
    pub fn new(operator: Operator, inputs: Vec<Plan>) -> Plan {
        let columns = operator.output_columns(&inputs.iter().map(Plan::columns).collect::<Vec<_>>());
        let column_set: ColumnSet = columns.iter().collect();
        let mut outer_columns = match inputs.as_slice() {
            [] => ColumnSet::default(),
            [input] => operator.columns_read().difference(input.column_set()),
            _ => operator.columns_read().difference(&inputs.iter().flat_map(Plan::columns).collect()),
        };
        outer_columns.extend(inputs.iter().flat_map(|input| input.outer_columns().iter()));
        let hash = foldhash::fast::FixedState::default().hash_one((&operator, &inputs));
        Plan(Arc::new(Node { operator, inputs, columns, column_set, outer_columns, estimated_rows: None, hash }))
    }

    /// One row of no columns: what a SELECT without FROM reads.
    pub fn unit() -> Plan {
        Plan::new(Operator::Values(Values { columns: Vec::new(), rows: Arc::new([Vec::new()]) }), Vec::new())
    }

    /// The rows on which all conditions are true. An AND among them is taken apart.
    pub fn filter(self, conditions: impl IntoIterator<Item = Expr>) -> Plan {
        let conditions = flatten(conditions);
        if conditions.is_empty() { self } else { Plan::new(Operator::Filter(conditions), vec![self]) }
    }

    /// Exactly these columns.
    pub fn project(self, projections: Vec<Projection>) -> Plan {
        Plan::new(Operator::Project(projections), vec![self])
    }

    /// Only those of its columns that are in the set.
    pub fn narrow(self, columns: &ColumnSet) -> Plan {
        if self.column_set().is_subset(columns) {
            return self;
        }
        let kept = self.columns().iter().filter(|column| columns.contains(column.id)).map(Projection::keep).collect();
        self.project(kept)
    }

    /// All its columns, and these too.
    pub fn extend(self, added: Vec<Projection>) -> Plan {
        if added.is_empty() {
            return self;
        }
        let projections = self.columns().iter().map(Projection::keep).chain(added).collect();
        self.project(projections)
    }

    /// A logical join with this plan on the left. An AND among the conditions is taken apart.
    pub fn join(self, kind: JoinKind, conditions: impl IntoIterator<Item = Expr>, right: Plan) -> Plan {
        Plan::new(Operator::Join(Join { kind, conditions: flatten(conditions) }), vec![self, right])
    }

    /// A logical aggregate.
    pub fn aggregate(self, keys: Vec<Column>, aggregates: Vec<NamedAggregate>) -> Plan {
        Plan::new(Operator::Aggregate(Aggregate { keys, aggregates }), vec![self])
    }

    /// The operator at its root.
    pub fn operator(&self) -> &Operator {
        &self.0.operator
    }

    /// The operator's inputs.
    pub fn inputs(&self) -> &[Plan] {
        &self.0.inputs
    }

    /// Its columns. Their order is a convenience, and has no meaning.
    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    /// The ids of its columns.
    pub fn column_set(&self) -> &ColumnSet {
        &self.0.column_set
    }

    /// The columns that it reads from an enclosing query. Only a correlated subquery has any.
    pub fn outer_columns(&self) -> &ColumnSet {
        &self.0.outer_columns
    }

    /// The optimizer's estimate of its rows. It may size a buffer, and never decides an answer.
    pub fn estimated_rows(&self) -> Option<f64> {
        self.0.estimated_rows
    }

    /// The same plan with an estimate, which equality ignores.
    pub fn with_estimated_rows(mut self, rows: f64) -> Plan {
        Arc::make_mut(&mut self.0).estimated_rows = Some(rows);
        self
    }

    /// The same operator over each input's replacement.
    pub fn map_inputs(&self, map: impl FnMut(&Plan) -> Plan) -> Plan {
        let inputs: Vec<Plan> = with_stack(|| self.inputs().iter().map(map).collect());
        let unchanged = inputs.iter().zip(self.inputs()).all(|(new, old)| Arc::ptr_eq(&new.0, &old.0));
        if unchanged { self.clone() } else { Plan::new(self.operator().clone(), inputs) }
    }

    /// The plans of the subqueries in its own operator's expressions.
    pub fn subqueries(&self) -> impl Iterator<Item = &Plan> {
        let parts = self.operator().expressions().into_iter().filter(|expr| expr.has_subquery()).flat_map(Expr::parts);
        parts.filter_map(|part| if let Op::Subquery(subquery) = part.op() { Some(&subquery.plan) } else { None })
    }

    /// The plan and all below it, each before its inputs. The input of a shared subplan comes once, and
    /// subqueries are not entered.
    pub fn nodes(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        let mut seen = std::collections::BTreeSet::new();
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            if !matches!(node.operator(), Operator::Shared(id) if !seen.insert(*id)) {
                pending.extend(node.inputs().iter().rev());
            }
            Some(node)
        })
    }
}

fn flatten(conditions: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
    conditions.into_iter().flat_map(|condition| condition.conjuncts().to_vec()).collect()
}

impl PartialEq for Plan {
    fn eq(&self, other: &Plan) -> bool {
        let (a, b) = (&self.0, &other.0);
        // One id has one input. To compare it at each use would take time exponential in the depth of sharing.
        let same_inputs = || matches!(a.operator, Operator::Shared(_)) || a.inputs == b.inputs;
        Arc::ptr_eq(a, b) || (a.hash == b.hash && with_stack(|| a.operator == b.operator && same_inputs()))
    }
}

impl Eq for Plan {}

impl Hash for Plan {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        with_stack(|| self.inputs.clear());
    }
}

/// A column of a query's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// The name that Spark gives it. Names may repeat.
    pub name: String,
    /// The plan's column that holds it. Columns may repeat.
    pub column: Column,
}

/// A whole query. Its rows are in order only if the plan's root is a sort or a limit.
#[derive(Clone, Debug)]
pub struct Query {
    /// The rows. It may have more columns than `outputs`, such as those that it is sorted by.
    pub plan: Plan,
    /// The result's columns, in order.
    pub outputs: Vec<Output>,
    /// The columns of all the leaves under relations that a hint asks to broadcast.
    pub broadcast_hints: ColumnSet,
    /// The source of columns that the plan does not have yet.
    pub allocator: ColumnAllocator,
}

impl Query {
    /// The result's schema in the working layout, with every field nullable.
    pub fn arrow_schema(&self) -> arrow::datatypes::SchemaRef {
        let field =
            |output: &Output| arrow::datatypes::Field::new(&output.name, output.column.data_type.to_arrow(), true);
        Arc::new(arrow::datatypes::Schema::new(self.outputs.iter().map(field).collect::<Vec<_>>()))
    }
}
