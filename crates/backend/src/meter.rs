//! Collects what each operator of a running plan does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use planforge_ir::print::Measures;
use planforge_ir::{Limit, Operator, Plan};

/// The gauges of one run.
#[derive(Default)]
pub struct Meter(Mutex<HashMap<Plan, (Gauge, u64)>>);

/// What one operator has done so far.
#[derive(Clone, Debug, Default)]
pub struct Gauge(Arc<Mutex<Measures>>);

impl Meter {
    /// The gauge for one use of an operator. Equal subplans share theirs.
    pub fn gauge(&self, plan: &Plan) -> Gauge {
        let mut gauges = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (gauge, uses) = gauges.entry(plan.clone()).or_default();
        *uses += 1;
        gauge.clone()
    }

    /// What each operator of the plan did, at each of its uses on average.
    pub fn measures(&self, root: &Plan) -> HashMap<Plan, Measures> {
        let gauges = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let average = |(plan, (gauge, uses)): (&Plan, &(Gauge, u64))| {
            let mut each = gauge.update(|all| *all);
            each.rows /= uses;
            each.time = each.time.map(|time| time.div_f64(*uses as f64));
            each.bytes = each.bytes.map(|bytes| bytes / uses);
            each.spilled_bytes /= uses;
            [&mut each.files, &mut each.row_groups].into_iter().flatten().for_each(|reading| reading.read /= uses);
            (plan.clone(), each)
        };
        let mut measures: HashMap<Plan, Measures> = gauges.iter().map(average).collect();
        for limit in root
            .nodes()
            .filter(|node| matches!(node.operator(), Operator::Limit(Limit { order, .. }) if order.is_empty()))
        {
            let is_full = |Limit { count, .. }: &Limit| measures.get(limit).map(|own| own.rows) >= *count;
            if matches!(limit.operator(), Operator::Limit(own) if is_full(own)) {
                streaming_into(limit).for_each(|node| _ = measures.get_mut(node).map(|own| own.is_cut_short = true));
            }
        }
        measures
    }
}

/// The operators whose rows reach this one without being held on the way.
fn streaming_into(plan: &Plan) -> impl Iterator<Item = &Plan> {
    let mut pending = Vec::from_iter(plan.inputs());
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(match node.operator() {
            Operator::HashJoin(_) | Operator::NestedLoopJoin(_) => &node.inputs()[..1],
            Operator::HashAggregate(_) | Operator::Window(_) | Operator::Shared(_) | Operator::Limit(_) => &[],
            _ => node.inputs(),
        });
        Some(node)
    })
}

impl Gauge {
    /// Reads or changes the figures.
    pub fn update<T>(&self, change: impl FnOnce(&mut Measures) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Counts rows that it has given.
    pub fn add_rows(&self, rows: usize) {
        self.update(|measures| measures.rows += rows as u64);
    }

    /// Counts time that one thread has spent in it.
    pub fn add_time(&self, time: Duration) {
        self.update(|measures| *measures.time.get_or_insert_default() += time);
    }

    /// Counts bytes that it holds.
    pub fn add_bytes(&self, bytes: usize) {
        self.update(|measures| *measures.bytes.get_or_insert_default() += bytes as u64);
    }

    /// Counts files that a scan reads.
    pub fn add_files(&self, files: usize) {
        self.update(|measures| measures.files.get_or_insert_default().read += files as u64);
    }

    /// Counts row groups that a scan reads.
    pub fn add_row_groups(&self, row_groups: usize) {
        self.update(|measures| measures.row_groups.get_or_insert_default().read += row_groups as u64);
    }
}
