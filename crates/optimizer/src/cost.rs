//! What an operator costs on a backend, in rough nanoseconds of processor time.

use planforge_ir::{Costs, Distribution, Expr, Op, Operator, Plan, Scan};

use crate::estimate::Estimator;

/// The bytes of a table that still fit the processor's caches, and how many doublings on nothing does.
const CACHED_BYTES: f64 = 1e6;
const DOUBLINGS_TO_UNCACHED: f64 = 5.0;
/// What a hash table needs for a row, besides the row.
const ENTRY_BYTES: f64 = 16.0;

/// A probe row without a match misses the cache less often: it fetches no key and no row, and a filter may spare it.
const FRUITLESS_MISSES: f64 = 0.25;
/// How many times dearer work is taken to be that only one thread can do.
const IDLE_THREADS: f64 = 3.0;

/// How many plain operations a call of a foreign function counts for.
const FOREIGN_CALL: f64 = 500.0;

fn weight(expr: &Expr) -> f64 {
    let calls = || expr.parts().filter(|part| matches!(part.op(), Op::Foreign(_))).count();
    expr.size() as f64 + if expr.is_costly() { calls() as f64 * FOREIGN_CALL } else { 0.0 }
}

/// How much a relation holds.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub rows: f64,
    pub bytes: f64,
}

/// Whether an operator works on one partition of an exchange at a time, which fits the cache.
pub(crate) fn is_partitioned(plan: &Plan) -> bool {
    matches!(plan.inputs().last().map(Plan::operator), Some(Operator::Exchange(Distribution::Hash(_))))
}

#[derive(Clone, Copy)]
pub(crate) struct CostModel<'a>(pub &'a Costs);

impl CostModel<'_> {
    /// The cost of a plan's root alone, given the sizes of its inputs and its result.
    pub fn operator(self, plan: &Plan, inputs: &[Size], output: Size, estimates: &Estimator) -> f64 {
        let (costs, operator, is_partitioned) = (self.0, plan.operator(), is_partitioned(plan));
        let nodes = operator.expressions().into_iter().map(weight).fold(0.0, |sum, weight| sum + weight);
        let evaluate = |rows: f64| rows * nodes * costs.expression_node;
        let copy = output.bytes * costs.copy_byte + output.rows * costs.expression_node;
        let sort = || inputs[0].rows * output.rows.max(2.0).log2() * costs.expression_node;
        match operator {
            Operator::Scan(scan) => {
                let whole = Operator::Scan(Scan { conditions: Vec::new(), ..scan.clone() });
                let whole = estimates.of(&Plan::new(whole, Vec::new())).size();
                whole.bytes * costs.scan_byte + evaluate(whole.rows)
            }
            Operator::Values(_) | Operator::Range(_) | Operator::Shared(_) => copy,
            Operator::Filter(_) | Operator::Project(_) | Operator::Explode(_) => evaluate(inputs[0].rows) + copy,
            Operator::Join(_) | Operator::HashJoin(_) => self.hash_join(inputs[0], inputs[1], output, is_partitioned),
            Operator::NestedLoopJoin(_) => self.nested_loop_join(inputs[0], inputs[1], output),
            Operator::Aggregate(all) | Operator::HashAggregate(all) | Operator::PartialAggregate(all) => {
                let is_partial = matches!(operator, Operator::PartialAggregate(_));
                let is_local = is_partial && estimates.of(&plan.inputs()[0]).is_clustered_by(&all.keys);
                let miss = if is_partitioned || is_local { 0.0 } else { self.miss(output) };
                let further = all.keys.len().checked_sub(1);
                let look_up = further.map_or(0.0, |keys| costs.group_row + keys as f64 * costs.further_key + miss);
                // The set of a DISTINCT is one table, and without keys one thread fills it.
                let sets = all.aggregates.iter().filter(|named| named.call.distinct).count() as f64;
                let threads = if all.keys.is_empty() { IDLE_THREADS } else { 1.0 };
                let look_up = look_up + sets * threads * (costs.group_row + costs.new_group + self.miss(inputs[0]));
                inputs[0].rows * look_up + evaluate(inputs[0].rows) + output.rows * costs.new_group
            }
            Operator::Limit(_) | Operator::Sort(_) => sort() + copy,
            Operator::Window(_) => inputs[0].bytes * costs.exchange_byte + sort() + evaluate(output.rows) + copy,
            Operator::Union(_) => 0.0,
            Operator::Exchange(Distribution::Hash(_) | Distribution::Single) => {
                (output.bytes + output.rows * ENTRY_BYTES / 2.0) * costs.exchange_byte
            }
            Operator::Exchange(Distribution::Broadcast | Distribution::Shared) => output.bytes * costs.broadcast_byte,
        }
    }

    pub fn hash_join(self, probe: Size, build: Size, output: Size, is_partitioned: bool) -> f64 {
        let miss = if is_partitioned { 0.0 } else { self.miss(build) };
        let hits = probe.rows.min(output.rows);
        build.rows * self.0.build_row
            + (build.rows + probe.rows) * self.0.probe_row
            + (build.rows + hits + (probe.rows - hits) * FRUITLESS_MISSES) * miss
            + (build.bytes + output.bytes) * self.0.copy_byte
            + output.rows * self.0.probe_row
    }

    pub fn nested_loop_join(self, left: Size, right: Size, output: Size) -> f64 {
        left.rows * right.rows * self.0.loop_pair + right.rows * self.0.build_row + output.bytes * self.0.copy_byte
    }

    /// What a look-up costs more because of the size of its table.
    fn miss(self, table: Size) -> f64 {
        let doublings = ((table.bytes + table.rows * ENTRY_BYTES) / CACHED_BYTES).max(1.0).log2();
        self.0.cache_miss * (doublings / DOUBLINGS_TO_UNCACHED).min(1.0)
    }
}
