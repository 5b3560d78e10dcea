//! From our physical plan to a lazy frame, an operator at a time.
//!
//! A lowered plan has exactly its columns, under the names that `Naming` gives. Polars counts rows by columns,
//! so a plan without any has one that nothing reads.

use std::collections::{BTreeMap, BTreeSet};

use planforge_backend::{Gauge, Meter, Resources};
use planforge_functions::{Safety, safety};
use planforge_ir::{
    Column, ColumnSet, DataType, Error, Expr, Limit, Operator, Plan, Projection, Query, Result, SharedId, SortKey,
    Union, with_stack,
};
use planforge_lowering::{Feeds, Kernel, Naming, lists_small_tables, split_conditions};
use polars::prelude::{self as pl, IdxSize, LazyFrame, OptFlags, PlSmallStr, SortMultipleOptions, UnionArgs};

use crate::bridge::internal;
use crate::expression::Failure;

/// A query as Polars gets it.
pub struct Lowered {
    pub rows: LazyFrame,
    /// The name of the column that holds each of the query's outputs.
    pub outputs: Vec<PlSmallStr>,
    pub failure: Failure,
    /// Whether the order of its rows must be kept.
    pub is_ordered: bool,
    /// The table of each scan, by the path of its first file.
    pub tables: BTreeMap<String, String>,
}

pub struct Lowering<'a> {
    query: &'a Query,
    meter: Option<&'a Meter>,
    feeds: Feeds<'a>,
    pub is_fed: bool,
    pub resources: Resources,
    pub naming: Naming,
    pub failure: Failure,
    pub tables: BTreeMap<String, String>,
    /// The columns that some operator reads or the query returns.
    pub read: ColumnSet,
    shared: BTreeMap<SharedId, LazyFrame>,
}

impl Lowered {
    pub fn new(query: &Query, resources: &Resources, meter: Option<&Meter>) -> Result<Lowered> {
        let naming = Naming::new(query);
        let mut ids = Vec::from_iter(query.outputs.iter().map(|output| output.column.id));
        query.plan.nodes().for_each(|node| ids.extend(node.operator().columns_read().iter()));
        let read = ColumnSet::from_iter(ids);
        let mut lowering = Lowering {
            query,
            meter,
            feeds: Feeds::new(query, resources),
            is_fed: false,
            resources: resources.clone(),
            naming,
            failure: Failure::default(),
            tables: BTreeMap::new(),
            read,
            shared: BTreeMap::new(),
        };
        let rows = lowering.lower(&query.plan)?;
        let outputs = query.outputs.iter().map(|output| lowering.name(&output.column)).collect();
        let is_output = |column: &&Column| query.outputs.iter().any(|output| output.column == **column);
        let columns: Vec<Column> = query.plan.columns().iter().filter(is_output).cloned().collect();
        // Expressions are already simplified, and what is computed once is already decided.
        let redundant = OptFlags::SIMPLIFY_EXPR | OptFlags::COMM_SUBEXPR_ELIM | OptFlags::COMM_SUBPLAN_ELIM;
        let redundant = if resources.engine_plans { OptFlags::empty() } else { redundant };
        let flags = (OptFlags::default() - redundant) | OptFlags::STREAMING;
        let rows = lowering.keep(rows, &columns).with_optimizations(flags);
        let is_ordered = matches!(query.plan.operator(), Operator::Sort(_) | Operator::Limit(_))
            || (lowering.is_fed && lists_small_tables(&query.plan));
        Ok(Lowered { rows, outputs, is_ordered, failure: lowering.failure, tables: lowering.tables })
    }
}

impl Lowering<'_> {
    pub fn lower(&mut self, plan: &Plan) -> Result<LazyFrame> {
        let gauge = self.meter.map(|meter| meter.gauge(plan));
        let rows = self.lower_operator(plan, gauge.as_ref())?;
        Ok(gauge.into_iter().fold(rows, counted))
    }

    fn lower_operator(&mut self, plan: &Plan, gauge: Option<&Gauge>) -> Result<LazyFrame> {
        if let Operator::Shared(id) = plan.operator()
            && let Some(rows) = self.shared.get(id)
        {
            return Ok(self.keep(rows.clone(), plan.columns()));
        }
        if let Some(feed) = self.feeds.of(plan, &self.read)? {
            return self.feed(feed, plan);
        }
        let inputs = with_stack(|| plan.inputs().iter().map(|input| self.lower(input)).collect::<Result<Vec<_>>>())?;
        let input = |index: usize| inputs[index].clone();
        let rows = match plan.operator() {
            Operator::Scan(scan) => self.scan(scan, plan.columns(), gauge)?,
            Operator::Values(values) => return self.values(values),
            Operator::Range(range) => return self.range(range),
            Operator::Filter(conditions) => self.filter(input(0), conditions)?,
            Operator::Project(projections) => return self.project(input(0), projections),
            Operator::Limit(limit) => return self.limit(input(0), limit),
            Operator::Sort(order) => return self.sort(input(0), order, false),
            Operator::Union(union) => return self.union(union, inputs),
            Operator::Shared(id) => self.shared.entry(*id).or_insert(input(0).cache()).clone(),
            Operator::HashJoin(join) => self.hash_join(join, plan, input(0), input(1))?,
            Operator::NestedLoopJoin(join) => self.nested_loop_join(join, plan, input(0), input(1))?,
            Operator::HashAggregate(aggregate) => return self.aggregate(aggregate, input(0)),
            Operator::Window(_) | Operator::Explode(_) => return self.kernel_operator(plan, input(0)),
            Operator::Join(_) | Operator::Aggregate(_) | Operator::PartialAggregate(_) | Operator::Exchange(_) => {
                return Err(Error::internal("Polars was given an operator that its profile does not admit."));
            }
        };
        Ok(self.keep(rows, plan.columns()))
    }

    /// The columns that the query returns, or that an operator outside a subplan reads.
    pub fn read_above(&self, subplan: &Plan) -> ColumnSet {
        let mut read: ColumnSet = self.query.outputs.iter().map(|output| &output.column).collect();
        let (mut pending, mut entered) = (vec![&self.query.plan], BTreeSet::new());
        while let Some(node) = pending.pop() {
            if node != subplan && !matches!(node.operator(), Operator::Shared(id) if !entered.insert(*id)) {
                read.extend(node.operator().columns_read().iter());
                pending.extend(node.inputs());
            }
        }
        read
    }

    /// A name that no other column has.
    pub fn fresh(&mut self, name: &str) -> PlSmallStr {
        let column = self.naming.fresh(name, DataType::Null);
        self.name(&column)
    }

    /// Only these columns.
    pub fn keep(&mut self, rows: LazyFrame, columns: &[Column]) -> LazyFrame {
        if columns.is_empty() {
            let row = self.fresh("row");
            return rows.with_column(pl::lit(true).alias(row.clone())).select([pl::Expr::Column(row)]);
        }
        rows.select(columns.iter().map(|column| self.column(column)).collect::<Vec<_>>())
    }

    /// Exactly these columns with these values, on as many rows as there were.
    pub fn select(&mut self, rows: LazyFrame, values: Vec<(Column, pl::Expr)>) -> LazyFrame {
        let reads_rows =
            values.iter().any(|(_, value)| value.into_iter().any(|part| matches!(part, pl::Expr::Column(_))));
        let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let named = |(column, value): (&Column, pl::Expr)| {
            if value == self.column(column) { value } else { value.alias(self.name(column)) }
        };
        let values: Vec<pl::Expr> = columns.iter().zip(values).map(named).collect();
        // A selection of constants alone has one row.
        if reads_rows { rows.select(values) } else { self.keep(extend(rows, values), &columns) }
    }

    pub fn project(&mut self, rows: LazyFrame, projections: &[Projection]) -> Result<LazyFrame> {
        let values = projections.iter().map(|item| Ok((item.column.clone(), self.expr(&item.expr)?)));
        let values = values.collect::<Result<_>>()?;
        Ok(shield_volatile(self.select(rows, values), projections.iter().map(|item| &item.expr)))
    }

    /// The rows on which all conditions are true, perhaps with more columns.
    pub fn filter(&mut self, mut rows: LazyFrame, conditions: &[Expr]) -> Result<LazyFrame> {
        let (safe, guarded) = split_conditions(conditions);
        // Polars would test even a kernel against the bounds of a row group, and those leave NaN out.
        let reads_floats =
            |condition: &Expr| condition.parts().filter_map(Expr::as_column).any(|column| column.data_type.is_float());
        let (mut pinned, movable): (Vec<Expr>, Vec<Expr>) = safe.iter().cloned().partition(reads_floats);
        pinned.extend_from_slice(guarded);
        if !movable.is_empty() {
            rows = rows.filter(self.connect(&movable, pl::Expr::and)?);
        }
        self.pinned_filter(rows, &pinned)
    }

    /// A filter that stays where it is: Polars moves none below the step that computes its column.
    fn pinned_filter(&mut self, rows: LazyFrame, conditions: &[Expr]) -> Result<LazyFrame> {
        if conditions.is_empty() {
            return Ok(rows);
        }
        let passes = self.fresh("passes");
        let test = match conditions {
            [only] if safety(only) == Safety::Safe => self.expr(only)?,
            _ => self.call_on_columns(Kernel::of_conditions(conditions)?),
        };
        Ok(shield_volatile(rows.with_column(test.alias(passes.clone())).filter(pl::Expr::Column(passes)), conditions))
    }

    fn limit(&mut self, rows: LazyFrame, limit: &Limit) -> Result<LazyFrame> {
        let offset = IdxSize::try_from(limit.offset).unwrap_or(IdxSize::MAX);
        let count = limit.count.and_then(|count| IdxSize::try_from(count).ok()).unwrap_or(IdxSize::MAX);
        Ok(self.sort(rows, &limit.order, true)?.slice(offset.into(), count.min(IdxSize::MAX - offset)))
    }

    fn sort(&mut self, rows: LazyFrame, order: &[SortKey], is_limited: bool) -> Result<LazyFrame> {
        let is_first =
            |(place, key): &(usize, &SortKey)| order[..*place].iter().all(|other| other.column != key.column);
        let mut order: Vec<&SortKey> = order.iter().enumerate().filter(is_first).map(|(_, key)| key).collect();
        if order.is_empty() {
            return Ok(rows);
        }
        let mut keys = order.iter().map(|key| self.key(&Expr::column(&key.column))).collect::<Result<Vec<_>>>()?;
        // Polars' top-k of one key fails on a decimal and on an empty batch, so it gets a second that breaks no tie.
        if let [only] = order[..]
            && is_limited
        {
            keys.push(self.column(&only.column).is_null());
            order.push(only);
        }
        let options = SortMultipleOptions::default()
            .with_order_descending_multi(order.iter().map(|key| key.descending))
            .with_nulls_last_multi(order.iter().map(|key| !key.nulls_first));
        Ok(rows.sort_by_exprs(keys, options))
    }

    fn union(&mut self, union: &Union, inputs: Vec<LazyFrame>) -> Result<LazyFrame> {
        let branches = inputs.into_iter().zip(&union.branches).map(|(rows, branch)| {
            let values = union.columns.iter().zip(branch).map(|(to, from)| (to.clone(), self.column(from)));
            (rows, values.collect())
        });
        let branches = branches.collect();
        self.concatenate(branches, &union.columns)
    }

    /// The rows of any number of frames, each of which comes with its value for each of the columns.
    pub fn concatenate(
        &mut self,
        branches: Vec<(LazyFrame, Vec<(Column, pl::Expr)>)>,
        columns: &[Column],
    ) -> Result<LazyFrame> {
        let row = columns.is_empty().then(|| (self.naming.fresh("row", DataType::Boolean), pl::lit(true)));
        let select = |(rows, mut values): (_, Vec<_>)| {
            values.extend(row.clone());
            self.select(rows, values)
        };
        let mut frames: Vec<LazyFrame> = branches.into_iter().map(select).collect();
        match frames.len() {
            0 => self.empty(columns),
            1 => Ok(frames.swap_remove(0)),
            _ => pl::concat(frames, UnionArgs { maintain_order: false, ..UnionArgs::default() }).map_err(internal),
        }
    }
}

/// The frame with these named values too, of which there may be none.
pub fn extend(rows: LazyFrame, values: Vec<pl::Expr>) -> LazyFrame {
    if values.is_empty() { rows } else { rows.with_columns(values) }
}

/// The same rows, through a step that Polars moves no filter or limit below.
pub fn without_pushdown(rows: LazyFrame) -> LazyFrame {
    rows.map(Ok, OptFlags::STREAMING, None, Some("NO PUSHDOWN"))
}

/// The same rows, which Polars' streaming engine does not count itself. No filter or limit moves below the count.
fn counted(rows: LazyFrame, gauge: Gauge) -> LazyFrame {
    let count = move |frame: pl::DataFrame| {
        gauge.add_rows(frame.height());
        Ok(frame)
    };
    rows.map(count, OptFlags::STREAMING, None, Some("COUNT ROWS"))
}

/// Keeps later filters from changing which rows a volatile expression among these is evaluated on.
fn shield_volatile<'a>(rows: LazyFrame, exprs: impl IntoIterator<Item = &'a Expr>) -> LazyFrame {
    if exprs.into_iter().any(|expr| safety(expr) == Safety::Volatile) { without_pushdown(rows) } else { rows }
}
