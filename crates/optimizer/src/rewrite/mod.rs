//! Runs rules: matches their patterns, takes their steps, and builds their results.

mod budget;
mod evaluate;
mod literal;
mod matching;
mod normalize;
mod saturate;
mod scalar;

use std::cell::Cell;

use planforge_ir::{Expr, JoinKind, Plan, Projection, fault, with_stack};
use planforge_rule_language::Rule;

pub(crate) use self::literal::exactly;
use self::matching::Firing;
pub(crate) use self::normalize::normalize;
pub(crate) use self::saturate::saturate;
use crate::Rewrite;
use crate::context::Context;
use crate::graph::Graph;
use crate::rule_set::RuleId;
use crate::vocabulary::Datum;

/// Where a rule is tried.
pub(crate) struct Place<'a> {
    pub context: &'a Context<'a>,
    graph: &'a Graph,
    /// The inputs of the operator whose expression a scalar rule has matched.
    inputs: &'a [Plan],
    /// Whether a rule has asked about those, so that its result holds only here.
    has_asked: Cell<bool>,
}

impl<'a> Place<'a> {
    fn new(context: &'a Context<'a>, graph: &'a Graph, inputs: &'a [Plan]) -> Place<'a> {
        Place { context, graph, inputs, has_asked: Cell::new(false) }
    }

    pub fn inputs(&self) -> &[Plan] {
        self.has_asked.set(true);
        self.inputs
    }

    /// What a rule makes of a node, for each way in which it matches. A malformed result is left out, with a warning.
    fn results(&self, id: RuleId, rule: &Rule, node: &Plan) -> Vec<Plan> {
        let mut results = Vec::new();
        Firing::each(rule, self, Datum::Relation(node.clone()), &mut |result| {
            if let Datum::Relation(result) = result {
                let same_columns = result.column_set() == node.column_set();
                match self.fault(&result).or((!same_columns).then_some("it has other columns than what it replaces")) {
                    Some(fault) => self.refuse(id, fault),
                    None => results.push(result),
                }
            }
            false
        });
        results
            .iter()
            .filter(|result| *result != node)
            .for_each(|result| self.note(id, || [node, result].map(Plan::clone)));
        results
    }

    /// What a scalar rule makes of an expression, by the first way in which it matches.
    fn scalar_result(&self, id: RuleId, rule: &Rule, expr: &Expr) -> Option<Expr> {
        let mut found = None;
        Firing::each(rule, self, Datum::Scalar(expr.clone()), &mut |result| {
            if let Datum::Scalar(result) = result {
                found = literal::in_place_of(&result, expr.data_type());
                if found.is_none() {
                    self.refuse(id, &format!("it is {} and replaces {}", result.data_type(), expr.data_type()));
                }
            }
            true
        });
        if let Some(result) = found.as_ref().filter(|result| *result != expr) {
            self.note(id, || {
                let rows = self.inputs.iter().cloned().reduce(|left, right| left.join(JoinKind::Inner, [], right));
                let (rows, column) =
                    (rows.unwrap_or_else(Plan::unit), self.context.fresh_column("value", expr.data_type()));
                [expr, result]
                    .map(|side| rows.clone().extend(vec![Projection { column: column.clone(), expr: side.clone() }]))
            });
        }
        found
    }

    /// Keeps the first firings of the watched rule. The later ones of a rule that will not stop are huge.
    fn note(&self, id: RuleId, sides: impl FnOnce() -> [Plan; 2]) {
        const KEPT: usize = 8;
        if self.context.watched == Some(id) && self.context.rewrites.borrow().len() < KEPT {
            let [before, after] = sides();
            self.context.rewrites.borrow_mut().push(Rewrite { before, after });
        }
    }

    /// What is wrong with the nodes of a result that are new.
    fn fault(&self, plan: &Plan) -> Option<&'static str> {
        if self.graph.class_of(plan).is_some() {
            return None;
        }
        fault(plan).or_else(|| with_stack(|| plan.inputs().iter().find_map(|input| self.fault(input))))
    }

    fn refuse(&self, id: RuleId, reason: &str) {
        self.context.warn(format!("A result of the rule {} was not used: {reason}.", self.context.cite(id)));
    }
}
