//! Estimates of rows, bytes and distinct values. They decide what pays, and never what is right.

mod column;
mod join;
mod selectivity;
mod stored;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use planforge_ir::{
    Aggregate, Column, ColumnId, ColumnSet, ColumnStatistics, Error, Expr, NamedAggregate, Op, Operator, Plan, Result,
    Scan, Subquery, Union, Value, with_stack,
};

use self::column::ColumnEstimate;
use crate::Handicap;
use crate::cost::Size;
use crate::facts::{Memo, as_join};

/// How many pieces a partial aggregate is taken to leave of each group. A plan does not depend on the machine.
const PIECES: f64 = 2.0;
/// The elements of an array that is not written out.
const USUAL_ELEMENTS: f64 = 4.0;
/// The share of groups whose sum or count is over twice the mean.
const OUTLIERS: f64 = 0.02;
/// Keeps the product of very many tables finite.
const MOST_ROWS: f64 = 1e100;

#[derive(Clone, Default)]
pub(crate) struct Estimate {
    pub rows: f64,
    columns: BTreeMap<ColumnId, ColumnEstimate>,
}

impl Estimate {
    pub fn size(&self) -> Size {
        Size { rows: self.rows, bytes: self.rows * self.columns.values().map(|column| column.width).sum::<f64>() }
    }

    /// The number of groups. Columns of one table together have no more values than that table has rows left.
    pub fn groups<'a>(&self, keys: impl IntoIterator<Item = &'a Expr>) -> f64 {
        let mut by_source = BTreeMap::<ColumnId, (f64, f64)>::new();
        for key in keys {
            let key = self.expr(key);
            let (product, _) = by_source.entry(key.source.id).or_insert((1.0, key.source.rows_left));
            *product *= key.distinct + key.nulls.ceil();
        }
        by_source.values().map(|(product, rows)| product.min(*rows).max(1.0)).product::<f64>().min(self.rows.max(1.0))
    }

    /// Whether the rows of a group come close together, so that one thread meets them all while the group is in its cache.
    pub fn is_clustered_by(&self, keys: &[Column]) -> bool {
        keys.iter().filter_map(|key| self.columns.get(&key.id)).any(|key| key.is_clustered)
    }

    /// The same relation with another number of rows, of which `share` of those it had are among them.
    fn resized(mut self, rows: f64, share: f64) -> Estimate {
        self.columns.values_mut().for_each(|column| column.thin(self.rows, share));
        self.rows = if self.rows == 0.0 && rows == 0.0 { 0.0 } else { rows.clamp(1.0, MOST_ROWS) };
        self
    }

    fn with_rows(self, rows: f64) -> Estimate {
        let share = rows / self.rows.max(1.0);
        self.resized(rows, share)
    }
}

/// Estimates each plan once.
#[derive(Default)]
pub(crate) struct Estimator {
    /// Whether partitions have been pruned, so that the files of those left may be opened.
    is_pruned: Cell<bool>,
    /// Columns that only a condition on their scan reads, and that so take no room above it.
    transient: RefCell<ColumnSet>,
    known: Memo<Plan, Rc<Estimate>>,
    failure: RefCell<Option<Error>>,
    handicap: Handicap,
}

impl Estimator {
    pub fn with(handicap: Handicap) -> Estimator {
        Estimator { handicap, ..Estimator::default() }
    }

    /// From now on, estimates read the footers of all the partitions that a scan names.
    pub fn open_files(&self, plan: &Plan, needed: &ColumnSet) {
        let (mut tested, mut carried) = (Vec::new(), Vec::new());
        for node in plan.nodes() {
            let is_on_scan = matches!(node.operator(), Operator::Filter(_)) && node.inputs()[0].inputs().is_empty();
            if is_on_scan { &mut tested } else { &mut carried }.extend(node.operator().columns_read().iter());
        }
        let carried = needed.iter().chain(carried).collect();
        self.transient.replace(ColumnSet::from_iter(tested).difference(&carried));
        self.is_pruned.set(true);
        self.known.clear();
    }

    /// The first file that could not be read.
    pub fn failure(&self) -> Option<Error> {
        self.failure.take()
    }

    pub fn of(&self, plan: &Plan) -> Rc<Estimate> {
        self.known.get(plan.clone(), || {
            let mut estimate = self.derive(plan);
            if !matches!(plan.operator(), Operator::Scan(_) | Operator::Filter(_) | Operator::Project(_)) {
                estimate.columns.values_mut().for_each(|column| column.is_clustered = false);
            }
            Rc::new(estimate)
        })
    }

    /// The plan with an estimate at each node, those of subqueries too.
    pub fn annotate(&self, plan: &Plan) -> Plan {
        self.annotate_node(plan, &Memo::default())
    }

    fn annotate_node(&self, plan: &Plan, done: &Memo<Plan, Plan>) -> Plan {
        done.get(plan.clone(), || {
            let operator = plan.operator().map_expressions(|expr| self.annotate_subqueries(expr, done));
            let inputs = plan.inputs().iter().map(|input| self.annotate_node(input, done)).collect();
            Plan::new(operator, inputs).with_estimated_rows(self.of(plan).rows)
        })
    }

    fn annotate_subqueries(&self, expr: &Expr, done: &Memo<Plan, Plan>) -> Expr {
        let op = match expr.op() {
            _ if !expr.has_subquery() => return expr.clone(),
            Op::Subquery(inner) => {
                Op::Subquery(Subquery { plan: self.annotate_node(&inner.plan, done), ..inner.clone() })
            }
            op => op.clone(),
        };
        let args = with_stack(|| expr.args().iter().map(|arg| self.annotate_subqueries(arg, done)).collect());
        Expr::new(op, args, expr.data_type().clone())
    }

    fn derive(&self, plan: &Plan) -> Estimate {
        let inputs: Vec<Rc<Estimate>> = plan.inputs().iter().map(|input| self.of(input)).collect();
        let input = || Estimate::clone(&inputs[0]);
        if let Some((kind, conditions)) = as_join(plan.operator()) {
            return join::join(kind, &conditions, &inputs[0], &inputs[1]);
        }
        match plan.operator() {
            Operator::Scan(scan) => self.filtered_scan(self.scan(scan), scan, &scan.conditions),
            Operator::Values(values) => unknown(plan.columns(), values.rows.len() as f64),
            Operator::Range(range) => unknown(plan.columns(), range.rows() as f64),
            Operator::Filter(conditions) => match plan.inputs()[0].operator() {
                Operator::Scan(scan) if scan.conditions.is_empty() => self.filtered_scan(input(), scan, conditions),
                _ => input().filtered(conditions),
            },
            Operator::Project(items) => Estimate {
                rows: inputs[0].rows,
                columns: items.iter().map(|item| (item.column.id, inputs[0].expr(&item.expr))).collect(),
            },
            Operator::Aggregate(all) | Operator::HashAggregate(all) => grouped(all, &inputs[0], 1.0),
            Operator::PartialAggregate(all) if inputs[0].is_clustered_by(&all.keys) => grouped(all, &inputs[0], 1.0),
            Operator::PartialAggregate(all) => grouped(all, &inputs[0], PIECES),
            Operator::Limit(limit) => {
                let rest = (inputs[0].rows - limit.offset as f64).max(0.0);
                input().with_rows(limit.count.map_or(rest, |count| rest.min(count as f64)))
            }
            Operator::Window(_) => with_new_columns(input(), plan),
            Operator::Explode(explode) => {
                let length = match (explode.array.as_literal(), explode.array.op().name()) {
                    (Some(Value::List(elements)), _) => elements.len() as f64,
                    (_, Some("array")) => explode.array.args().len() as f64,
                    _ => USUAL_ELEMENTS,
                };
                let mut exploded = with_new_columns(input().resized(inputs[0].rows * length, 1.0), plan);
                if let Some(element) =
                    exploded.columns.get_mut(&explode.element.id).filter(|_| explode.array.columns().is_empty())
                {
                    (element.domain, element.distinct) = (length.max(1.0), length.max(1.0));
                }
                exploded
            }
            Operator::Union(union) => united(union, &inputs),
            _ => input(),
        }
    }

    fn filtered_scan(&self, whole: Estimate, scan: &Scan, conditions: &[Expr]) -> Estimate {
        match self.is_pruned.get() && !conditions.is_empty() {
            true => whole.of_stored(scan, conditions, &self.transient.borrow()),
            false => whole.filtered(conditions),
        }
    }

    fn scan(&self, scan: &Scan) -> Estimate {
        let Scan { table, partitions, .. } = scan;
        let may_open = self.is_pruned.get() || table.partition_field_count() == 0;
        let counted = may_open.then(|| self.noting_failure(table.rows(partitions))).flatten();
        let rows = counted.map_or_else(|| table.guess_rows(partitions), |rows| rows as f64);
        let rows = rows * self.handicap.factor(table);
        let transient = self.transient.borrow();
        let columns = scan.columns.iter().map(|read| {
            let statistics = counted.and_then(|_| self.noting_failure(table.column_statistics(partitions, read.field)));
            let mut statistics: ColumnStatistics = statistics.unwrap_or_default();
            if let Some(summary) = table.summary()
                && let Some(column) = &summary.columns[read.field]
            {
                let is_all = partitions.len() == table.partitions().len();
                let most = statistics.distinct.filter(|_| !is_all).unwrap_or(rows);
                statistics.distinct = Some((column.distinct as f64).min(most));
                let nulls = column.nulls as f64 / summary.rows.max(1) as f64 * rows;
                statistics.nulls = statistics.nulls.or(Some(nulls as u64));
            }
            let mut column = ColumnEstimate::stored(&read.column, &statistics, scan.columns[0].column.id, rows);
            column.width *= f64::from(!transient.contains(read.column.id));
            (read.column.id, column)
        });
        Estimate { rows, columns: columns.collect() }
    }

    fn noting_failure<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| _ = self.failure.borrow_mut().get_or_insert(error)).ok()
    }
}

/// The estimate with the columns that an operator adds to its input's.
fn with_new_columns(mut estimate: Estimate, plan: &Plan) -> Estimate {
    estimate.columns.extend(unknown(&plan.columns()[plan.inputs()[0].columns().len()..], estimate.rows).columns);
    estimate
}

/// A relation of whose columns nothing is known.
fn unknown(columns: &[Column], rows: f64) -> Estimate {
    let column = |column: &Column| (column.id, ColumnEstimate::unknown(&column.data_type, columns[0].id, rows));
    Estimate { rows, columns: columns.iter().map(column).collect() }
}

fn grouped(aggregate: &Aggregate, input: &Estimate, pieces: f64) -> Estimate {
    let keys: Vec<Expr> = aggregate.keys.iter().map(Expr::column).collect();
    let rows = (input.groups(&keys) * pieces).min(input.rows.max(1.0));
    let results: Vec<Column> = aggregate.aggregates.iter().map(|named| named.column.clone()).collect();
    let mut estimate = unknown(&results, rows);
    // A sum or a count spreads around its mean, and a bound in HAVING is often far from that.
    for NamedAggregate { column, call } in &aggregate.aggregates {
        let each = match call.function.name {
            "count" if !call.distinct => Some(1.0),
            "sum" => {
                input.expr(&call.args[0]).range.filter(|(low, _)| *low >= 0.0).map(|(low, high)| low.midpoint(high))
            }
            _ => None,
        };
        if let Some((each, own)) = each.zip(estimate.columns.get_mut(&column.id)) {
            (own.range, own.outliers) = (Some((0.0, 2.0 * each * input.rows / rows)), OUTLIERS);
        }
    }
    estimate.columns.extend(aggregate.keys.iter().zip(&keys).map(|(column, key)| (column.id, input.expr(key))));
    estimate
}

fn united(union: &Union, inputs: &[Rc<Estimate>]) -> Estimate {
    let rows = inputs.iter().map(|input| input.rows).sum();
    let mut estimate = unknown(&union.columns, rows);
    for (place, column) in union.columns.iter().enumerate() {
        let parts = union.branches.iter().zip(inputs).map(|(branch, input)| input.expr(&Expr::column(&branch[place])));
        let whole = parts.reduce(|mut whole, part| {
            // Branches that hold values of one table, or of one range, mostly hold the same ones.
            let overlaps = whole.range.zip(part.range).is_some_and(|(a, b)| a.0 <= b.1 && b.0 <= a.1);
            let is_alike = overlaps || (whole.range.is_none() && whole.domain == part.domain && whole.domain > 1.0);
            whole.domain = if is_alike { whole.domain.max(part.domain) } else { whole.domain + part.domain };
            whole.distinct = (whole.distinct + part.distinct).min(whole.domain);
            whole.range = whole.range.zip(part.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            (whole.nulls, whole.width) = (whole.nulls.max(part.nulls), whole.width.max(part.width));
            whole
        });
        if let Some((own, whole)) = estimate.columns.get_mut(&column.id).zip(whole) {
            *own = ColumnEstimate { source: own.source, ..whole };
        }
    }
    estimate
}
