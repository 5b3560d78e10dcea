//! The rule-driven e-graph optimizer.
//!
//! Rules are text, matched and applied in an e-graph. What depends on more than a class can know is a Rust pass:
//! decorrelation, column pruning, sharing and join order. Budgets count work and never time, so the same input always
//! gives the same plan.

mod conditions;
mod context;
mod cost;
mod decorrelate;
mod estimate;
mod extract;
mod facts;
mod graph;
mod join_order;
mod lower;
mod prune;
mod record;
mod rewrite;
mod rule_set;
mod share;
mod vocabulary;

use planforge_ir::{ColumnSet, EvalMode, Limit, Operator, Plan, Profile, Query, Result, SortKey};
use planforge_rule_language::Phase;

use crate::context::Context;
use crate::estimate::Estimator;
use crate::graph::Graph;
pub use crate::rule_set::RuleSet;
pub use crate::vocabulary::signatures as vocabulary;

/// Pruning removes projections, which lets rules fire, which leaves columns unread. This many rounds are made at most.
const NORMALIZE_ROUNDS: usize = 3;

/// What a plan depends on, besides the query and the rules.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The backend.
    pub profile: Profile,
    /// `Ansi` or `Legacy`.
    pub mode: EvalMode,
    /// `spark.sql.autoBroadcastJoinThreshold` in bytes, if the user set it. A negative one means never.
    pub broadcast_threshold: Option<i64>,
}

/// A physical plan, and how it came about.
#[derive(Clone, Debug)]
pub struct Optimized {
    /// The plan, with estimates.
    pub query: Query,
    /// The rules that shaped it, in the order in which they first did.
    pub rules_applied: Vec<String>,
    /// Those, and the rules whose alternatives lost on cost.
    pub rules_fired: Vec<String>,
    /// What the user should know of rules that misbehaved.
    pub warnings: Vec<String>,
}

/// The two sides of a firing. Those of a scalar rule are projections of the expression over its input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rewrite {
    /// What the rule matched.
    pub before: Plan,
    /// What it made.
    pub after: Plan,
}

/// Finds the cheapest physical plan that the rules can reach.
pub fn optimize(query: &Query, rules: &RuleSet, settings: &Settings) -> Result<Optimized> {
    let context = Context::new(query, rules, settings);
    context.finish(query, physical_plan(query, &context)?)
}

/// Each firing of a rule while a query is planned, whether or not its result wins. The rule is tried before all
/// others, so that none hides it.
pub fn rewrites(query: &Query, rules: &RuleSet, settings: &Settings, rule: &str) -> Result<Vec<Rewrite>> {
    let mut context = Context::new(query, rules, settings);
    context.watched = rules.enabled().find(|(_, enabled)| enabled.name == rule).map(|(id, _)| id);
    physical_plan(query, &context)?;
    Ok(context.rewrites.take())
}

fn physical_plan(query: &Query, context: &Context) -> Result<Plan> {
    let order = order_of(&query.plan);
    let needed = query.outputs.iter().map(|output| &output.column).chain(order.iter().map(|key| &key.column)).collect();

    let plan = decorrelate::decorrelate(&query.plan, context)?;
    let plan = normalize_and_prune(&plan, &needed, context);
    let plan = share::share_subplans(&plan, context);
    context.estimates.open_files(&plan, &needed);
    let plan = join_order::order_joins(&plan, context);

    let mut graph = Graph::default();
    let root = graph.add(&plan, None);
    rewrite::saturate(&mut graph, Phase::Explore, context);
    rewrite::saturate(&mut graph, Phase::Implement, context);
    let plan = extract::cheapest(&graph, root, context)?;

    Ok(in_order(lower::lower(&plan, context), order))
}

/// A physical plan by only what execution cannot do without.
pub fn lower(query: &Query, settings: &Settings) -> Result<Query> {
    let rules = RuleSet::default();
    let context = Context::new(query, &rules, settings);
    let plan = lower::lower(&decorrelate::decorrelate(&query.plan, &context)?, &context);
    Ok(context.finish(query, plan)?.query)
}

/// The same plan with estimates, for printing. No file of a partitioned table is opened.
pub fn estimate(plan: &Plan) -> Result<Plan> {
    let estimates = Estimator::default();
    let plan = estimates.annotate(plan);
    estimates.failure().map_or(Ok(plan), Err)
}

fn normalize_and_prune(plan: &Plan, needed: &ColumnSet, context: &Context) -> Plan {
    let mut plan = prune::prune_columns(plan, needed);
    for _ in 0..NORMALIZE_ROUNDS {
        let normal = rewrite::normalize(&plan, context);
        plan = prune::prune_columns(&normal, needed);
        if plan == normal {
            break;
        }
    }
    plan
}

fn order_of(root: &Plan) -> &[SortKey] {
    match root.operator() {
        Operator::Sort(order) | Operator::Limit(Limit { order, .. }) => order,
        _ => &[],
    }
}

/// Rules see bags, so whatever they made of the root, the order that the query asks for is put back.
fn in_order(plan: Plan, order: &[SortKey]) -> Plan {
    let unsorted = if let Operator::Sort(_) = plan.operator() { &plan.inputs()[0] } else { &plan };
    if order_of(unsorted).starts_with(order) {
        return unsorted.clone();
    }
    let sorted = Plan::new(Operator::Sort(order.to_vec()), vec![unsorted.clone()]);
    plan.estimated_rows().into_iter().fold(sorted, Plan::with_estimated_rows)
}
