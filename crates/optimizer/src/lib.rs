//! The rule-driven e-graph optimizer.
//!
//! Rules are text, matched and applied in an e-graph. What depends on more than a class can know is a Rust pass:
//! decorrelation, column pruning, sharing and join order. Budgets count work and never time, so the same input always
//! gives the same plan.

mod conditions;
mod context;
mod cost;
mod costly;
mod decorrelate;
mod determination;
mod estimate;
mod extract;
mod facts;
mod fuse;
mod graph;
mod handicap;
mod join_order;
mod journal;
mod lower;
mod prune;
mod record;
mod rewrite;
mod rule_set;
mod share;
mod subexpressions;
mod trace;
mod twins;
mod vocabulary;
mod watch;
mod why;

use planforge_ir::{ColumnSet, Costs, EvalMode, Limit, Operator, Plan, Profile, Query, Result, SortKey};
use planforge_rule_language::Phase;

use crate::context::Context;
use crate::cost::CostModel;
use crate::estimate::Estimator;
pub use crate::extract::Cost;
use crate::graph::Graph;
pub use crate::handicap::Handicap;
pub use crate::journal::Journal;
pub use crate::rule_set::RuleSet;
pub use crate::trace::{Alternative, Choice, Firing, GraphSize, Outcome, Pass, Trace};
pub use crate::vocabulary::signatures as vocabulary;
pub use crate::watch::{Rewrite, Rewrites, rewrites};
pub use crate::why::{Miss, Why, why};

/// Pruning removes projections, which lets rules fire, which leaves columns unread. This many rounds are made at most.
const NORMALIZE_ROUNDS: usize = 3;

/// The pass that takes the cheapest plan out of the e-graph.
const EXTRACT: &str = "extract";

/// What a plan depends on, besides the query and the rules.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The backend.
    pub profile: Profile,
    /// `Ansi` or `Legacy`.
    pub mode: EvalMode,
    /// `spark.sql.autoBroadcastJoinThreshold` in bytes, if the user set it. A negative one means never.
    pub broadcast_threshold: Option<i64>,
    /// Whether joins keep their written order, and no choice is made by cost.
    pub as_written: bool,
    /// Only tests of the optimizer give it one.
    pub handicap: Handicap,
}

impl Settings {
    /// Those of a session in which nothing else is set.
    pub fn new(profile: Profile, mode: EvalMode) -> Settings {
        Settings { profile, mode, broadcast_threshold: None, as_written: false, handicap: Handicap::default() }
    }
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

/// Finds the cheapest physical plan that the rules can reach.
pub fn optimize(query: &Query, rules: &RuleSet, settings: &Settings) -> Result<Optimized> {
    let context = Context::new(query, rules, settings);
    context.finish(query, physical_plan(query, &context)?)
}

/// The same as [`optimize`], with what happened on the way.
pub fn trace(query: &Query, rules: &RuleSet, settings: &Settings) -> Result<(Optimized, Journal)> {
    let mut context = Context::new(query, rules, settings).with_journal(query);
    Ok((context.finish(query, physical_plan(query, &context)?)?, context.take_journal(query)))
}

fn physical_plan(query: &Query, context: &Context) -> Result<Plan> {
    let needed = &needed_columns(query);
    let plan = normal_query(query, context)?;
    if context.settings.as_written {
        let plan = context.after("order joins", join_order::order_joins(&plan, context));
        return Ok(in_order(lower::lower(&plan, context), order_of(&query.plan)));
    }
    let mut plan = context.after("share subplans", share::share_results(&plan, context));
    context.estimates.open_files(&plan, needed);
    context.end_pass("read footers", None, None);
    if let Some(fused) = fuse::fuse_aggregates(&plan, context) {
        plan = normal_plan(&context.after("fuse aggregates", fused), needed, context);
        context.estimates.open_files(&plan, needed);
    }
    let plan = share::share_joins(&plan, context).map_or(plan, |shared| context.after("share joins", shared));
    let plan = context.after("order joins", join_order::order_joins(&plan, context));

    let mut graph = Graph::default();
    let root = graph.add(&plan, None);
    rewrite::saturate(&mut graph, Phase::Explore, context);
    rewrite::saturate(&mut graph, Phase::Implement, context);
    let plan = extract::cheapest(&graph, root, context)?;

    let plan = context.after(EXTRACT, in_order(lower::lower(&plan, context), order_of(&query.plan)));
    Ok(subexpressions::hoist(&plan, context).map_or(plan, |hoisted| context.after("share subexpressions", hoisted)))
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

/// The nanoseconds that a physical plan is estimated to take. They are linear in the costs.
pub fn cost(physical: &Query, costs: &Costs) -> f64 {
    let estimates = Estimator::default();
    estimates.open_files(&physical.plan, &needed_columns(physical));
    let size = |plan: &Plan| estimates.of(plan).size();
    let own = |node: &Plan| {
        CostModel(costs).operator(node, &Vec::from_iter(node.inputs().iter().map(size)), size(node), &estimates)
    };
    physical.plan.nodes().map(own).sum()
}

fn normal_query(query: &Query, context: &Context) -> Result<Plan> {
    let plan = context.after("decorrelate", decorrelate::decorrelate(&query.plan, context)?);
    let plan = costly::call_once(&plan, context).map_or(plan, |once| context.after("share costly calls", once));
    Ok(normal_plan(&plan, &needed_columns(query), context))
}

/// Prunes and normalizes in turn.
fn normal_plan(plan: &Plan, needed: &ColumnSet, context: &Context) -> Plan {
    let pruned = |plan: &Plan| context.after("prune columns", prune::prune_columns(plan, needed, &context.facts));
    let mut plan = pruned(plan);
    for _ in 0..NORMALIZE_ROUNDS {
        let normal = rewrite::normalize(&plan, context);
        plan = pruned(&normal);
        if plan == normal {
            break;
        }
    }
    plan
}

fn needed_columns(query: &Query) -> ColumnSet {
    let sorted_by = order_of(&query.plan).iter().map(|key| &key.column);
    query.outputs.iter().map(|output| &output.column).chain(sorted_by).collect()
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
