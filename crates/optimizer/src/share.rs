//! Computes a subplan once where a query has it twice, as when it names a view twice.

use std::hash::BuildHasher;
use std::mem::discriminant;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use planforge_ir::{Column, Expr, Operator, Plan, Projection, with_stack};

use crate::conditions::is_deterministic;
use crate::context::Context;
use crate::facts::Memo;

/// How many different subplans of one shape a new one is compared with.
const CANDIDATES: usize = 8;

/// A join that stays in its place can be ordered with those around it, and gets their filters. So holding its result
/// must cost less than this share of reading its tables again.
const MARGIN: f64 = 0.05;

/// Shares aggregates and windows, which hold their results anyway. That also makes `total = (SELECT max(total) …)` hold
/// of sums of doubles, whose last digits differ from one evaluation to the next.
pub(crate) fn share_results(plan: &Plan, context: &Context) -> Plan {
    let holds_result = |node: &Plan| matches!(node.operator(), Operator::Aggregate(_) | Operator::Window(_));
    share(plan, &holds_result, &|_| true, context).unwrap_or_else(|| plan.clone())
}

/// Shares the joins for which that pays, if there are any.
pub(crate) fn share_joins(plan: &Plan, context: &Context) -> Option<Plan> {
    let costs = &context.settings.profile.costs;
    let bytes = |node: &Plan| context.estimates.of(node).size().bytes;
    let pays = |join: &Plan| {
        let read: f64 = join.nodes().filter(|node| matches!(node.operator(), Operator::Scan(_))).map(bytes).sum();
        let is_shared = |node: &Plan| matches!(node.operator(), Operator::Shared(_));
        !join.nodes().any(is_shared) && bytes(join) * costs.exchange_byte < MARGIN * read * costs.scan_byte
    };
    share(plan, &|node| matches!(node.operator(), Operator::Join(_)), &pays, context)
}

type Test<'a> = &'a dyn Fn(&Plan) -> bool;

fn share(plan: &Plan, is_candidate: Test, pays: Test, context: &Context) -> Option<Plan> {
    let mut repeats = Repeats::default();
    repeats.find(plan, is_candidate, pays);
    (!repeats.originals.is_empty()).then(|| repeats.rewrite(plan, context))
}

#[derive(Default)]
struct Repeats {
    shapes: Memo<Plan, u64>,
    visited: HashSet<Plan>,
    by_shape: HashMap<u64, Vec<Plan>>,
    /// For each subplan that comes more than once, the first of its kind.
    originals: HashMap<Plan, Plan>,
    rewritten: Memo<Plan, Plan>,
}

impl Repeats {
    fn find(&mut self, plan: &Plan, is_candidate: Test, pays: Test) {
        if !self.visited.insert(plan.clone()) {
            return;
        }
        if is_candidate(plan) {
            let shape = self.shape(plan);
            let earlier = self.by_shape.entry(shape).or_default();
            let same = |first: &&Plan| is_copy(plan, first, &mut HashMap::default());
            if let Some(first) = earlier.iter().rev().take(CANDIDATES).find(same).filter(|first| pays(first)) {
                self.originals.extend([(first.clone(), first.clone()), (plan.clone(), first.clone())]);
                return;
            }
            earlier.push(plan.clone());
        }
        with_stack(|| plan.inputs().iter().for_each(|input| self.find(input, is_candidate, pays)));
    }

    /// A hash that ignores the columns' ids.
    fn shape(&self, plan: &Plan) -> u64 {
        self.shapes.get(plan.clone(), || {
            let inputs: Vec<u64> = plan.inputs().iter().map(|input| self.shape(input)).collect();
            let expressions = plan.operator().expressions();
            let literals: Vec<_> = expressions.into_iter().flat_map(Expr::parts).map(Expr::as_literal).collect();
            let table = if let Operator::Scan(scan) = plan.operator() { Some(&scan.table) } else { None };
            FixedState::default().hash_one((discriminant(plan.operator()), table, literals, inputs))
        })
    }

    fn rewrite(&self, plan: &Plan, context: &Context) -> Plan {
        self.rewritten.get(plan.clone(), || match self.originals.get(plan) {
            Some(first) if first != plan => {
                let rename = |(column, source): (&Column, _)| Projection { column: column.clone(), expr: source };
                let items = plan.columns().iter().zip(first.columns().iter().map(Expr::column)).map(rename);
                self.rewrite(first, context).project(items.collect())
            }
            Some(_) => context.share(plan.map_inputs(|input| self.rewrite(input, context))),
            None => plan.map_inputs(|input| self.rewrite(input, context)),
        })
    }
}

/// Whether two plans must give the same rows, and differ only in their columns' ids. `names` collects the pairs.
fn is_copy(copy: &Plan, original: &Plan, names: &mut HashMap<Column, Column>) -> bool {
    let (ours, theirs) = (copy.columns(), original.columns());
    let same_inputs = |names: &mut HashMap<Column, Column>| match copy.operator() {
        Operator::Shared(_) => true,
        _ => copy.inputs().iter().zip(original.inputs()).all(|(ours, theirs)| is_copy(ours, theirs, names)),
    };
    if ours.len() != theirs.len() || copy.inputs().len() != original.inputs().len() {
        return false;
    }
    with_stack(|| same_inputs(names))
        && copy.operator().expressions().into_iter().all(is_deterministic)
        && ours.iter().zip(theirs).all(|(ours, theirs)| {
            ours.data_type == theirs.data_type && names.entry(ours.clone()).or_insert_with(|| theirs.clone()) == theirs
        })
        && copy.operator().rename_columns(&|column| names.get(column).unwrap_or(column).clone()) == *original.operator()
}
