//! Computes sibling aggregates in one pass: those with the same keys over the same joins of the same tables, which differ
//! in their other conditions and their calls. The one aggregate sees the rows that any of them would, and each call
//! gets a FILTER for its own.

mod block;

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
use planforge_functions::{Safety, aggregate, guarded};
use planforge_ir::{
    AggregateCall, Column, Comparison, DataType, EvalMode, Expr, JoinKind, NamedAggregate, Operator, Plan, Projection,
    Scan, ScanColumn, Value,
};

use self::block::Block;
use crate::conditions::respects_equality;
use crate::context::Context;
use crate::facts::Memo;

/// What a value that is read is taken to weigh, whatever its type.
const VALUE_BYTES: f64 = 6.0;
/// Each further sibling makes every row dearer.
const MOST_SIBLINGS: usize = 32;
/// Apart, each scan may skip more than the model knows. So the one pass must cost less than this share of them all.
const MARGIN: f64 = 0.8;

/// `None` if there is nothing to fuse. The result is not normalized.
pub(crate) fn fuse_aggregates(plan: &Plan, context: &Context) -> Option<Plan> {
    let is_hinted = |block: &Block| block.plan.nodes().any(|node| context.facts.is_hinted(node));
    let aggregates =
        IndexSet::<&Plan>::from_iter(plan.nodes().filter(|node| matches!(node.operator(), Operator::Aggregate(_))));
    let mut by_tables = IndexMap::<_, Vec<Block>>::new();
    for block in aggregates
        .iter()
        .filter(|_| aggregates.len() > 1)
        .filter_map(|node| Block::of(node))
        .filter(|block| !is_hinted(block))
    {
        by_tables.entry(block.tables()).or_default().push(block);
    }
    let families =
        by_tables.into_values().filter(|blocks| blocks.len() > 1).flat_map(|blocks| families(blocks, context));
    let fused = families.filter(|family| family.len() > 1).filter_map(|family| Fusion::of(&family).plans(context));
    let replacements: HashMap<Plan, Plan> = fused.flatten().collect();
    (!replacements.is_empty()).then(|| replace(plan, &replacements, &Memo::default()))
}

fn replace(plan: &Plan, replacements: &HashMap<Plan, Plan>, done: &Memo<Plan, Plan>) -> Plan {
    done.get(plan.clone(), || {
        replacements.get(plan).cloned().unwrap_or_else(|| plan.map_inputs(|input| replace(input, replacements, done)))
    })
}

/// Blocks over the same tables, sorted into siblings, all over one set of columns.
fn families(blocks: Vec<Block>, context: &Context) -> Vec<Vec<Block>> {
    let (mut columns, mut families) = (HashMap::default(), Vec::<Vec<Block>>::new());
    for block in blocks {
        let block = block
            .renamed(|scan, field, own| columns.entry((scan, field)).or_insert_with(|| context.copy_of(own)).clone());
        match families.iter_mut().find(|family| family.len() < MOST_SIBLINGS && family[0].is_sibling_of(&block)) {
            Some(family) => family.push(block),
            None => families.push(vec![block]),
        }
    }
    families
}

struct Fusion<'a> {
    blocks: &'a [Block],
    scans: Vec<Scan>,
    common: Vec<Expr>,
    /// For each block, its other conditions, if it has any.
    own: Vec<Option<Expr>>,
}

impl<'a> Fusion<'a> {
    fn of(blocks: &'a [Block]) -> Fusion<'a> {
        let is_common = |condition: &&Expr| blocks.iter().all(|block| block.conditions.contains(condition));
        let own = blocks.iter().map(|block| {
            let own = Vec::from_iter(block.conditions.iter().filter(|condition| !is_common(condition)).cloned());
            (!own.is_empty()).then(|| Expr::and(own))
        });
        let scans = blocks[0].scans.iter().enumerate().map(|(place, scan)| {
            let columns: IndexSet<&ScanColumn> = blocks.iter().flat_map(|block| &block.scans[place].columns).collect();
            Scan { columns: columns.into_iter().cloned().collect(), ..scan.clone() }
        });
        let common = blocks[0].conditions.iter().filter(is_common).cloned().collect();
        Fusion { blocks, scans: scans.collect(), common, own: own.collect() }
    }

    /// Whether a block's own conditions keep or drop whole groups.
    fn picks_groups(&self, place: usize) -> bool {
        let keys = self.blocks[place].plain_keys();
        self.own[place]
            .as_ref()
            .is_none_or(|own| !keys.is_empty() && own.columns().is_subset(&keys) && respects_equality(own))
    }

    /// Whether a block's call may be computed for the groups of the others too.
    fn needs_no_filter(&self, place: usize, call: &AggregateCall) -> bool {
        let is_wanted_by = |other: usize| {
            self.picks_groups(other) && self.blocks[other].aggregates.iter().any(|named| named.call == *call)
        };
        self.picks_groups(place)
            && (aggregate::safety(call) == Safety::Safe || (0..self.blocks.len()).all(is_wanted_by))
    }

    fn pays(&self, context: &Context) -> bool {
        let costs = &context.settings.profile.costs;
        let rows_of = |scan: &Scan| context.estimates.of(&Plan::new(Operator::Scan(scan.clone()), Vec::new())).rows;
        let reading = |scans: &[Scan]| -> f64 {
            scans
                .iter()
                .map(|scan| {
                    rows_of(scan) * (scan.columns.len() as f64 * VALUE_BYTES * costs.scan_byte + costs.probe_row)
                })
                .sum()
        };
        let rows: f64 = self.blocks.iter().map(|block| context.estimates.of(&block.plan.inputs()[0]).rows).sum();
        let rows = rows.min(self.scans.iter().map(rows_of).fold(0.0, f64::max));
        let filtered = Vec::from_iter((0..self.blocks.len()).filter(|place| !self.picks_groups(*place)));
        let flags: IndexSet<&Expr> = filtered.iter().flat_map(|place| &self.own[*place]).collect();
        let calls = filtered.iter().map(|place| self.blocks[*place].aggregates.len());
        let nodes: usize = flags.into_iter().map(Expr::size).chain(calls).sum();
        let apart: f64 = self.blocks.iter().map(|block| reading(&block.scans)).sum();
        reading(&self.scans) + rows * nodes as f64 * costs.expression_node < MARGIN * apart
    }

    /// Each block's aggregate, with what takes its place.
    fn plans(&self, context: &Context) -> Option<Vec<(Plan, Plan)>> {
        self.pays(context).then_some(())?;
        let mut computed = IndexMap::<Expr, Column>::new();
        let mut column_for = |name: &str, value: &Expr| {
            let fresh = || context.fresh_column(name, value.data_type());
            value.as_column().cloned().unwrap_or_else(|| computed.entry(value.clone()).or_insert_with(fresh).clone())
        };
        let (mut keys, mut calls) = (IndexSet::new(), IndexMap::<AggregateCall, Column>::new());
        let mut result_of = |name: &str, call: AggregateCall| {
            let data_type = call.data_type.clone();
            Expr::column(calls.entry(call).or_insert_with(|| context.fresh_column(name, &data_type)))
        };
        let mut readers = Vec::new();
        for (place, block) in self.blocks.iter().enumerate() {
            let mut items = Vec::new();
            for (column, value) in &block.keys {
                let key = column_for(&column.name, value);
                items.push(Projection { column: column.clone(), expr: Expr::column(&key) });
                keys.insert(key);
            }
            let flag = self.own[place].as_ref().map(|own| Expr::column(&column_for("passes", own)));
            for NamedAggregate { column, call } in &block.aggregates {
                let flag = flag.clone().filter(|_| !self.needs_no_filter(place, call));
                let filter = flag.into_iter().chain(call.filter.clone()).reduce(guarded);
                items.push(Projection {
                    column: column.clone(),
                    expr: result_of(&column.name, AggregateCall { filter, ..call.clone() }),
                });
            }
            let has_group = match &self.own[place] {
                _ if block.keys.is_empty() => None,
                own if self.picks_groups(place) => own.clone(),
                _ => {
                    let rows =
                        result_of("rows", aggregate::resolve("count", Vec::new(), false, flag, EvalMode::Ansi).ok()?);
                    Some(Expr::compare(Comparison::Greater, rows, Expr::literal(Value::Integer(0), DataType::Int64)))
                }
            };
            readers.push((block.plan.clone(), has_group, items));
        }
        let computed = computed.into_iter().map(|(expr, column)| Projection { column, expr }).collect();
        let calls = calls.into_iter().map(|(call, column)| NamedAggregate { column, call }).collect();
        let shared = context.share(self.rows()?.extend(computed).aggregate(keys.into_iter().collect(), calls));
        Some(
            readers
                .into_iter()
                .map(|(plan, has_group, items)| (plan, shared.clone().filter(has_group).project(items)))
                .collect(),
        )
    }

    /// The rows that any block aggregates.
    fn rows(&self) -> Option<Plan> {
        let scans = self.scans.iter().map(|scan| Plan::new(Operator::Scan(scan.clone()), Vec::new()));
        let any = self.own.iter().cloned().collect::<Option<IndexSet<Expr>>>().map(Expr::or);
        Some(
            scans
                .reduce(|left, right| left.join(JoinKind::Inner, [], right))?
                .filter(self.common.iter().cloned().chain(any)),
        )
    }
}
