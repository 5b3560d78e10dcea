//! The direct parts of unresolved relations and expressions, and rewrites that reach into bound subqueries.

use std::collections::HashMap;

use planforge_ir::{Expr, Op, Operator, Plan, SharedId, Subquery, with_stack};

use crate::unresolved::{
    Call, Edit, Expression, ExpressionKind, Grouping, JoinConstraint, Ordering, Relation, RelationKind,
};

/// A relation's inputs and expressions, but for those that must be constants.
pub(crate) fn relation_parts(relation: &Relation) -> (Vec<&Relation>, Vec<&Expression>) {
    let (input, expressions): (&Relation, Vec<&Expression>) = match relation.kind() {
        RelationKind::Unit
        | RelationKind::Table(_)
        | RelationKind::Read(_)
        | RelationKind::Held(_)
        | RelationKind::Foreign(_)
        | RelationKind::Values(_) => {
            return Default::default();
        }
        RelationKind::TableFunction(_, args) => return (Vec::new(), args.iter().collect()),
        RelationKind::Join { left, right, constraint, .. } => {
            let condition = if let JoinConstraint::On(condition) = constraint { vec![condition] } else { Vec::new() };
            return (vec![left, right], condition);
        }
        RelationKind::UnionByName(left, right, _) => return (vec![left, right], Vec::new()),
        RelationKind::SetOperation { inputs, .. } => return (inputs.iter().collect(), Vec::new()),
        RelationKind::With(definitions, body) => {
            return (definitions.iter().map(|definition| &definition.query).chain([body]).collect(), Vec::new());
        }
        RelationKind::Filter(input, condition)
        | RelationKind::Having(input, condition)
        | RelationKind::Qualify(input, condition) => (input, vec![condition]),
        RelationKind::Project(input, items)
        | RelationKind::Aggregate(input, Grouping::All, items)
        | RelationKind::Repartition(input, items) => (input, items.iter().collect()),
        RelationKind::Aggregate(input, Grouping::Keys(keys) | Grouping::Sets(keys, _), items) => {
            (input, keys.iter().chain(items).collect())
        }
        RelationKind::Sort(input, Ordering::Keys(keys)) => (input, keys.iter().map(|key| &key.expression).collect()),
        RelationKind::LateralView(input, view) => (input, vec![&view.generator]),
        RelationKind::Pivot(input, pivot) => {
            (input, pivot.keys.iter().flatten().chain([&pivot.column]).chain(&pivot.aggregates).collect())
        }
        RelationKind::Unpivot(input, unpivot) => {
            let values = unpivot.groups.iter().flat_map(|(columns, _)| columns);
            (input, unpivot.keys.iter().flatten().chain(values).collect())
        }
        RelationKind::Edit(input, Edit::WithColumns(columns)) => {
            (input, columns.iter().map(|(_, value)| value).collect())
        }
        RelationKind::Edit(input, _)
        | RelationKind::Alias { input, .. }
        | RelationKind::Distinct(input)
        | RelationKind::Sort(input, Ordering::All(_))
        | RelationKind::Limit { input, .. }
        | RelationKind::Sample(input, ..)
        | RelationKind::Broadcast(input, _) => (input, Vec::new()),
    };
    (vec![input], expressions)
}

/// An expression's operands, and its query if it is a subquery.
pub(crate) fn expression_parts(expression: &Expression) -> (Vec<&Expression>, Option<&Relation>) {
    fn of_call(call: &Call) -> impl Iterator<Item = &Expression> {
        call.args.iter().chain(&call.filter).chain(call.within_group.iter().map(|key| &key.expression))
    }
    let operands = match expression.kind() {
        ExpressionKind::Column(_)
        | ExpressionKind::Star(_)
        | ExpressionKind::StarExcept(..)
        | ExpressionKind::Literal(..)
        | ExpressionKind::TypedLiteral(..) => Vec::new(),
        ExpressionKind::Call(call) => of_call(call).collect(),
        ExpressionKind::Over(call, window) => {
            of_call(call).chain(&window.partition).chain(window.order.iter().map(|key| &key.expression)).collect()
        }
        ExpressionKind::Foreign(_, args, window) => {
            let order = window.iter().flat_map(|window| &window.order).map(|key| &key.expression);
            args.iter().chain(window.iter().flat_map(|window| &window.partition)).chain(order).collect()
        }
        ExpressionKind::Row(fields) => fields.iter().collect(),
        ExpressionKind::Subscript(value, key) => vec![value, key],
        ExpressionKind::WithField(value, _, new) => [value].into_iter().chain(new).collect(),
        ExpressionKind::Cast { input, .. }
        | ExpressionKind::Alias(input, _)
        | ExpressionKind::MultiAlias(input, _)
        | ExpressionKind::Field(input, _)
        | ExpressionKind::Lambda(_, input) => vec![input],
        ExpressionKind::ScalarSubquery(query) | ExpressionKind::Exists(query) => return (Vec::new(), Some(query)),
        ExpressionKind::InSubquery(value, query) => return (vec![value], Some(query)),
    };
    (operands, None)
}

/// Applies a function to every whole expression of a plan, and of the plans of its subqueries.
pub(crate) struct Rewrite<'a> {
    map: &'a dyn Fn(&Expr) -> Expr,
    shared: HashMap<SharedId, Plan>,
}

impl<'a> Rewrite<'a> {
    pub fn new(map: &'a dyn Fn(&Expr) -> Expr) -> Rewrite<'a> {
        Rewrite { map, shared: HashMap::new() }
    }

    pub fn plan(&mut self, plan: &Plan) -> Plan {
        let id = if let Operator::Shared(id) = plan.operator() { Some(*id) } else { None };
        if let Some(done) = id.and_then(|id| self.shared.get(&id)) {
            return done.clone();
        }
        let inputs = with_stack(|| plan.inputs().iter().map(|input| self.plan(input)).collect());
        let done = Plan::new(plan.operator().map_expressions(|expr| self.expr(expr)), inputs);
        self.shared.extend(id.map(|id| (id, done.clone())));
        done
    }

    pub fn expr(&mut self, expr: &Expr) -> Expr {
        let entered = self.subqueries(expr);
        (self.map)(&entered)
    }

    fn subqueries(&mut self, expr: &Expr) -> Expr {
        if !expr.has_subquery() {
            return expr.clone();
        }
        let args = with_stack(|| expr.args().iter().map(|arg| self.subqueries(arg)).collect());
        let Op::Subquery(subquery) = expr.op() else { return expr.with_args(args) };
        let subquery = Subquery { plan: self.plan(&subquery.plan), ..subquery.clone() };
        Expr::new(Op::Subquery(subquery), args, expr.data_type().clone())
    }
}
