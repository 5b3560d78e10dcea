//! Rows that our own code feeds to an engine: those of a table that reads its own files, and those of a subplan that
//! must run in order, which no engine promises.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use planforge_backend::{Backend, BatchStream, Meter, Resources};
use planforge_backend_native::{NativeBackend, numbers_rows};
use planforge_functions::Predicate;
use planforge_ir::print::Names;
use planforge_ir::{Column, ColumnSet, Operator, Output, Plan, Query, Result, Scan, Split};

/// A source of rows.
pub struct Feed {
    /// What it does, for people.
    pub label: String,
    /// The columns of its batches, of which there may be none.
    pub columns: Vec<Column>,
    /// Its parts, in order. Reading one blocks the thread.
    pub splits: Vec<Arc<dyn Split>>,
}

/// Finds the subplans of a query that are fed.
#[derive(Clone, Copy)]
pub struct Feeds<'a> {
    query: &'a Query,
    resources: &'a Resources,
    has_seeds: bool,
}

impl<'a> Feeds<'a> {
    /// For the subplans of this query.
    pub fn new(query: &'a Query, resources: &'a Resources) -> Feeds<'a> {
        Feeds { query, resources, has_seeds: query.plan.nodes().any(|node| numbers_rows(node.operator())) }
    }

    /// Whether nothing is left for an engine. A shared subplan below a seeded call counts so, as the engine and the
    /// native backend could not share its rows.
    pub fn is_all_native(&self) -> bool {
        let shares = |plan: &Plan| plan.nodes().any(|node| matches!(node.operator(), Operator::Shared(_)));
        let mut seeded = self.query.plan.nodes().filter(|node| numbers_rows(node.operator()));
        self.has_seeds && (is_in_order(&self.query.plan) || seeded.any(shares))
    }

    /// The plan of a query that [`Feeds::is_all_native`].
    pub fn describe_native(&self) -> Result<String> {
        Ok(format!(
            "Run natively, so that seeded values repeat:\n{}",
            NativeBackend.describe(self.query, self.resources)?
        ))
    }

    /// The rows of a query that [`Feeds::is_all_native`].
    pub fn execute_native(&self, meter: Option<&Meter>) -> Result<BatchStream> {
        NativeBackend.start(self.query, self.resources, meter)
    }

    /// The operators that are fed, and those that the engine `lacks`.
    pub fn handed_back(&self, lacks: impl Fn(&Plan) -> bool) -> Result<Vec<Plan>> {
        let (root, mut found) = (&self.query.plan, Vec::new());
        let is_seeded = |plan: &&Plan| self.has_seeds && (is_in_order(plan) || (*plan == root && self.is_all_native()));
        let seeded: Vec<&Plan> = root.nodes().filter(is_seeded).flat_map(Plan::nodes).collect();
        for node in root.nodes().filter(|node| !matches!(node.operator(), Operator::Exchange(_))) {
            if lacks(node) || seeded.contains(&node) || self.of(node, node.column_set())?.is_some() {
                found.push(node.clone());
            }
        }
        Ok(found)
    }

    /// The wanted columns of a subplan, unless the engine is to compute them.
    pub fn of(&self, plan: &Plan, wanted: &ColumnSet) -> Result<Option<Feed>> {
        match plan.operator() {
            _ if self.has_seeds && is_in_order(plan) => self.native(plan, wanted).map(Some),
            Operator::Scan(scan) => table(scan, wanted),
            _ => Ok(None),
        }
    }

    fn native(&self, plan: &Plan, wanted: &ColumnSet) -> Result<Feed> {
        let columns: Vec<Column> = plan.columns().iter().filter(|column| wanted.contains(column.id)).cloned().collect();
        let outputs = columns.iter().map(|column| Output { name: column.name.to_string(), column: column.clone() });
        let query = Query { plan: plan.clone(), outputs: outputs.collect(), ..self.query.clone() };
        let (memory, interrupt) = (self.resources.memory.clone(), self.resources.interrupt.clone());
        let resources = Resources { memory, interrupt, ..Resources::with_threads(NonZeroUsize::MIN) };
        let line = Names::of([plan]).line(plan.operator()).to_string();
        let label = format!("run natively on one thread, so that seeded values repeat: {line}");
        Ok(Feed { label, columns, splits: vec![Arc::new(Subplan(query, resources))] })
    }
}

/// Whether it is a seeded call, or only passes the rows of one on: a LIMIT above must pick the same rows each time.
fn is_in_order(mut plan: &Plan) -> bool {
    while !numbers_rows(plan.operator()) {
        plan = match plan.operator() {
            Operator::Filter(_) | Operator::Project(_) | Operator::Explode(_) => &plan.inputs()[0],
            Operator::Limit(limit) if limit.order.is_empty() => &plan.inputs()[0],
            _ => return false,
        };
    }
    true
}

struct Subplan(Query, Resources);

impl Split for Subplan {
    fn read(&self) -> Result<BatchStream> {
        NativeBackend.execute(&self.0, &self.1)
    }
}

fn table(scan: &Scan, wanted: &ColumnSet) -> Result<Option<Feed>> {
    let read = scan.conditions.iter().fold(wanted.clone(), |read, condition| read.union(condition.columns()));
    let columns = scan.columns.iter().filter(|item| read.contains(item.column.id)).cloned().collect();
    let scan = Scan { columns, ..scan.clone() };
    let Some(mut splits) = scan.table.splits(&scan)? else { return Ok(None) };
    let layout: Vec<Column> = scan.columns.iter().map(|item| item.column.clone()).collect();
    let (kept, columns): (Vec<usize>, Vec<Column>) =
        layout.iter().cloned().enumerate().filter(|(_, column)| wanted.contains(column.id)).unzip();
    if !scan.conditions.is_empty() {
        let test = Arc::new(Test { predicate: Predicate::new(&scan.conditions, &layout)?, kept });
        splits = splits.into_iter().map(|split| Arc::new(Filtered { split, test: test.clone() }) as _).collect();
    }
    Ok(Some(Feed { label: Names::default().line(&Operator::Scan(scan)).to_string(), columns, splits }))
}

struct Test {
    predicate: Predicate,
    kept: Vec<usize>,
}

impl Test {
    fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let passed = BooleanArray::new(self.predicate.evaluate(batch.columns(), batch.num_rows())?, None);
        Ok(filter_record_batch(&batch.project(&self.kept)?, &passed)?)
    }
}

struct Filtered {
    split: Arc<dyn Split>,
    test: Arc<Test>,
}

impl Split for Filtered {
    fn read(&self) -> Result<BatchStream> {
        let test = self.test.clone();
        let batches = self.split.read()?.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
        Ok(Box::new(batches.map(move |batch| test.apply(&batch?))))
    }
}
