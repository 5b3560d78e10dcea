//! A select list with the HAVING, DISTINCT and ORDER BY above it. They are bound together, because the upper ones can
//! read columns and call aggregates that the list does not select.

use std::collections::{HashMap, HashSet};
use std::mem;

use planforge_ir::{Column, ColumnId, ColumnSet, DataType, Error, Expr, Plan, Projection, Result, SortKey};

use crate::aggregate::{Aggregates, in_order};
use crate::binder::{Binder, Bound};
use crate::frame::{Clause, Frame};
use crate::generator::Generator;
use crate::grouping::Groups;
use crate::nested::{check_comparable, check_orderable};
use crate::scope::unresolved_column;
use crate::select_list::{Item, item_at, reusable_items};
use crate::title::short_title;
use crate::unresolved::{Direction, Expression, ExpressionKind, Grouping, Name, Ordering, Relation, RelationKind};
use crate::window::PendingWindow;

/// The clauses that stand directly on one another, in SQL's order.
struct Clauses<'a> {
    input: &'a Relation,
    items: Option<&'a [Expression]>,
    grouping: Option<&'a Grouping>,
    having: Option<&'a Expression>,
    qualify: Option<&'a Expression>,
    is_distinct: bool,
    /// The keys of any repartitioning, which must resolve as those of ORDER BY do.
    partitioning: Vec<&'a Expression>,
    ordering: Option<&'a Ordering>,
}

impl Clauses<'_> {
    fn of(top: &Relation) -> Clauses<'_> {
        let mut clauses = Clauses {
            input: top,
            items: None,
            grouping: None,
            having: None,
            qualify: None,
            is_distinct: false,
            partitioning: Vec::new(),
            ordering: None,
        };
        if let RelationKind::Sort(input, ordering) = clauses.input.kind() {
            (clauses.input, clauses.ordering) = (input, Some(ordering));
        }
        while let RelationKind::Repartition(input, keys) = clauses.input.kind() {
            clauses.input = input;
            clauses.partitioning.extend(keys);
        }
        if let RelationKind::Distinct(input) = clauses.input.kind() {
            (clauses.input, clauses.is_distinct) = (input, true);
        }
        if let RelationKind::Qualify(input, condition) = clauses.input.kind() {
            (clauses.input, clauses.qualify) = (input, Some(condition));
        }
        if let RelationKind::Having(input, condition) = clauses.input.kind() {
            (clauses.input, clauses.having) = (input, Some(condition));
        }
        match clauses.input.kind() {
            RelationKind::Project(input, items) => Clauses { input, items: Some(items), ..clauses },
            RelationKind::Aggregate(input, grouping, items) => {
                Clauses { input, items: Some(items), grouping: Some(grouping), ..clauses }
            }
            _ => clauses,
        }
    }
}

/// The rows of `plan` without repeats in these columns.
pub(crate) fn distinct(plan: Plan, mut columns: Vec<Column>) -> Plan {
    let mut seen = HashSet::new();
    columns.retain(|column| seen.insert(column.id));
    plan.aggregate(columns, Vec::new())
}

impl Binder<'_> {
    pub fn select(&mut self, top: &Relation) -> Result<Bound> {
        let clauses = Clauses::of(top);
        let Bound { mut plan, mut scope, order: input_order } = self.relation(clauses.input)?;
        if let Some(Grouping::Sets(..)) = clauses.grouping {
            (plan, scope) = self.with_column_for_each_name(plan, scope);
        }
        self.frame = Frame::new(Clause::Select, scope);
        let everything = [Expression::new(ExpressionKind::Star(Vec::new()), None)];
        let mut items = self.items(clauses.items.unwrap_or(&everything), &plan)?;
        self.frame.outputs = items.iter().map(|item| item.attribute.clone()).collect();

        let is_grouped = clauses.grouping.is_some() || !self.frame.aggregates.calls.is_empty();
        let groups = is_grouped.then(|| self.groups(clauses.grouping, &mut items, &plan)).transpose()?;
        let above_groups = |binder: &mut Self, expr: Expr| match &groups {
            Some(groups) => binder.above(groups, &expr),
            None => Ok(expr),
        };
        self.frame.clause = if is_grouped { Clause::Having } else { Clause::Where };
        let having = clauses.having.map(|having| {
            // Unlike WHERE, HAVING takes whatever can be cast to BOOLEAN.
            let cast = ExpressionKind::Cast { input: having.clone(), to: DataType::Boolean, is_try: false };
            self.expression(&Expression::new(cast, having.span())).and_then(|bound| above_groups(self, bound))
        });
        let mut having = having.transpose()?;
        if let Some(having) = having.as_ref().filter(|_| !self.frame.windows.calls.is_empty()) {
            self.check_no_window(having, &items)?;
        }
        let qualify = clauses.qualify.map(|condition| self.qualify(condition, groups.as_ref())).transpose()?;
        self.frame.clause = if is_grouped { Clause::GroupedOrderBy } else { Clause::OrderBy };
        clauses.partitioning.iter().try_for_each(|key| self.expression(key).map(drop))?;
        let (order, sort_values) = match clauses.ordering {
            Some(ordering) => self.sort_keys(ordering, &items, &plan, clauses.is_distinct, above_groups)?,
            None if is_grouped || clauses.is_distinct || !clauses.partitioning.is_empty() => Default::default(),
            None => (input_order.clone(), Vec::new()),
        };

        let levels = self.grouping_values(groups.as_ref())?;
        let Frame { input, outputs: mut scope, aggregates, windows, .. } = mem::take(&mut self.frame);
        let reaches = self.reaches_back && !is_grouped && !clauses.is_distinct;
        scope.earlier = reaches.then(|| input.into());
        let kept = Vec::from_iter(ids(plan.columns()).filter(|_| reaches));
        let arrival = if is_grouped { &[][..] } else { &input_order };
        if let Some(groups) = groups {
            plan = self.grouped(plan, groups, aggregates, &input_order).extend(levels);
        }
        let columns = scope.columns();
        let (mut computed, mut generators) = (Vec::new(), Vec::new());
        let late: ColumnSet = items.iter().filter(|item| item.is_late).map(|item| &item.attribute.column).collect();
        for Item { attribute, computed: expr, generator, .. } in items {
            computed.extend(expr.map(|expr| Projection { expr, column: attribute.column }));
            generators.extend(generator);
        }
        if !windows.calls.is_empty() || !generators.is_empty() {
            let early = having.take_if(|having| !having.columns().intersects(&late));
            plan = supply(plan, &mut computed, early.iter()).filter(early);
            plan = self.generated_and_windowed(plan, generators, windows.calls, arrival, &mut computed)?;
        }
        // Where it can, HAVING runs first, and so guards the items: `sum(a) / sum(b) … HAVING sum(b) <> 0`.
        let early = having.take_if(|having| computed.iter().all(|item| !having.columns().contains(item.column.id)));
        let results: HashSet<ColumnId> =
            ids(&columns).chain(order.iter().map(|key| key.column.id)).chain(kept).collect();
        let read_later = sort_values
            .iter()
            .map(|value| &value.expr)
            .chain(&having)
            .chain(&qualify)
            .flat_map(|expr| expr.columns().iter());
        let needed = read_later.chain(results.iter().copied()).collect();
        plan = compute(plan.filter(early), computed, needed).filter(having.into_iter().chain(qualify));
        if clauses.is_distinct {
            check_comparable(&columns)?;
            plan = distinct(plan, columns);
        }
        Ok(Bound { plan: compute(plan, sort_values, results), scope, order })
    }

    fn qualify(&mut self, written: &Expression, groups: Option<&Groups>) -> Result<Expr> {
        let (selected, aggregates) = (self.frame.windows.calls.len(), self.frame.aggregates.calls.len());
        self.frame.clause = Clause::Qualify;
        self.frame.references.clear();
        let condition = self.condition(written)?;
        if self.frame.windows.calls.is_empty() {
            let message = "QUALIFY needs a window function, in its condition or in the select list.";
            return Err(Error::new("QUALIFY_REQUIRES_WINDOW_FUNCTION", message).at(written.span()));
        }
        let Some(groups) = groups else {
            let error = || Error::new("MISSING_GROUP_BY", "QUALIFY calls an aggregate, but the query has no groups.");
            return if self.frame.aggregates.calls.len() > aggregates {
                Err(error().at(written.span()))
            } else {
                Ok(condition)
            };
        };
        let condition = self.above(groups, &condition)?;
        let references = mem::take(&mut self.frame.references);
        self.windows_above(groups, selected, &references)
            .map_err(|name| unresolved_column(&name, &[&self.frame.outputs]))?;
        Ok(condition)
    }

    /// HAVING chooses the rows that windows see, so it cannot read their results.
    fn check_no_window(&self, having: &Expr, items: &[Item]) -> Result<()> {
        let is_read = |item: &&Item| item.is_late && having.columns().contains(item.attribute.column.id);
        items.iter().find(is_read).map_or(Ok(()), |item| {
            let column = item.attribute.column.id;
            let reference = self.frame.references.iter().find(|reference| reference.column == column);
            let name = reference.map_or_else(|| vec![Name::new(&*item.attribute.name)], |found| found.name.clone());
            Err(unresolved_column(&name, &[&self.frame.input]).with_help("HAVING comes before window functions"))
        })
    }

    /// The aggregate of rows that come in this order.
    fn grouped(&mut self, plan: Plan, groups: Groups, aggregates: Aggregates, order: &[SortKey]) -> Plan {
        let calls = in_order(aggregates.calls, order);
        let read = calls.iter().flat_map(|named| named.call.expressions());
        let needed = ids(&groups.keys).chain(read.flat_map(|expr| expr.columns().iter())).collect();
        let plan = compute(plan, groups.computed, needed);
        match &groups.sets {
            Some(sets) => self.aggregate_sets(plan, &groups.keys, sets, calls),
            None if groups.keys.is_empty() => plan.aggregate(groups.keys, calls).filter(aggregates.has_rows),
            None => plan.aggregate(groups.keys, calls),
        }
    }

    /// The plan with the generators' rows, and then the windows over them, each with the `pending` items that it reads.
    fn generated_and_windowed(
        &mut self,
        mut plan: Plan,
        generators: Vec<Generator>,
        mut windows: Vec<PendingWindow>,
        arrival: &[SortKey],
        pending: &mut Vec<Projection>,
    ) -> Result<Plan> {
        for mut generator in generators {
            plan = supply(plan, pending, generator.arguments_mut().into_iter().map(|argument| &*argument));
            plan = self.generate(plan, generator);
        }
        plan = supply(plan, pending, windows.iter_mut().flat_map(PendingWindow::expressions_mut).map(|expr| &*expr));
        if windows.iter().any(|window| plan.outer_columns().contains(window.column.id)) {
            return Err(Error::not_implemented("A generator or a window over an item that has a window function")
                .with_help("select the item in a subquery"));
        }
        Ok(self.windows(plan, windows, arrival))
    }

    /// The keys of an ORDER BY, and how to compute those that are not columns yet.
    fn sort_keys(
        &mut self,
        ordering: &Ordering,
        items: &[Item],
        input: &Plan,
        is_distinct: bool,
        above_groups: impl Fn(&mut Self, Expr) -> Result<Expr>,
    ) -> Result<(Vec<SortKey>, Vec<Projection>)> {
        let (mut order, mut values, mut seen) = (Vec::<SortKey>::new(), Vec::new(), HashSet::new());
        let mut sort_by = |column: Column, Direction { descending, nulls_first }| {
            order.extend(seen.insert(column.id).then_some(SortKey { column, descending, nulls_first }));
        };
        let selected: HashSet<ColumnId> = items.iter().map(|item| item.attribute.column.id).collect();
        let reusable = reusable_items(items);
        let keys = match ordering {
            Ordering::Keys(keys) => keys.as_slice(),
            Ordering::All(direction) => {
                match self.frame.outputs.find(&[Name::new("all")])? {
                    Some(named_all) => sort_by(named_all.column.clone(), *direction),
                    None => items.iter().for_each(|item| sort_by(item.attribute.column.clone(), *direction)),
                }
                &[]
            }
        };
        for key in keys {
            if let Some(item) = item_at(&key.expression, items, "ORDER_BY_POS_OUT_OF_RANGE")? {
                sort_by(item.attribute.column.clone(), key.direction);
                continue;
            }
            self.frame.references.clear();
            let expr = self.expression(&key.expression)?;
            let expr = above_groups(self, expr)?;
            let expr = expr.replace(&mut |part| Some(Expr::column(&items[*reusable.get(part)?].attribute.column)));
            let is_key = |id| self.frame.keys.values().any(|key| key.id == id);
            let is_local =
                |id| selected.contains(&id) || input.column_set().contains(id) || self.frame.produces(id) || is_key(id);
            if let Some(lost) = expr.columns().iter().find(|id| is_distinct && !selected.contains(id) && is_local(*id))
            {
                let written = [Name { text: short_title(&key.expression), span: key.expression.span() }];
                let reference = self.frame.references.iter().find(|reference| reference.column == lost);
                return Err(unresolved_column(reference.map_or(&written, |found| &found.name), &[&self.frame.outputs])
                    .with_help("with DISTINCT, ORDER BY can read only what is selected"));
            }
            let column = expr.as_column().filter(|column| is_local(column.id)).cloned().unwrap_or_else(|| {
                let column = self.allocator.fresh(short_title(&key.expression), expr.data_type().clone());
                values.push(Projection { column: column.clone(), expr: expr.clone() });
                column
            });
            sort_by(column, key.direction);
        }
        order.iter().try_for_each(|key| check_orderable(&key.column.data_type))?;
        Ok((order, values))
    }
}

fn ids(columns: &[Column]) -> impl Iterator<Item = ColumnId> {
    columns.iter().map(|column| column.id)
}

/// Adds to a plan those of the `pending` columns that these expressions need.
fn supply<'a>(plan: Plan, pending: &mut Vec<Projection>, readers: impl Iterator<Item = &'a Expr>) -> Plan {
    let mut needed: HashSet<ColumnId> = readers.flat_map(|expr| expr.columns().iter()).collect();
    for projection in pending.iter().rev() {
        if needed.contains(&projection.column.id) {
            needed.extend(projection.expr.columns().iter());
        }
    }
    let added = pending.extract_if(.., |projection| needed.contains(&projection.column.id)).collect();
    needed.extend(ids(plan.columns()));
    compute(plan, added, needed)
}

/// Adds columns to a plan, and keeps only those of its own that are `needed`. An added column may read those before
/// it, and then takes a projection of its own.
fn compute(plan: Plan, added: Vec<Projection>, mut needed: HashSet<ColumnId>) -> Plan {
    let mut depths: HashMap<ColumnId, usize> = HashMap::new();
    let mut layers: Vec<Vec<Projection>> = Vec::new();
    for projection in added {
        let depth = projection.expr.columns().iter().filter_map(|id| Some(depths.get(&id)? + 1)).max().unwrap_or(0);
        depths.insert(projection.column.id, depth);
        layers.resize_with(layers.len().max(depth + 1), Vec::new);
        layers[depth].push(projection);
    }
    let mut last_reads: HashMap<ColumnId, usize> = needed.drain().map(|id| (id, usize::MAX)).collect();
    for (depth, layer) in layers.iter().enumerate().rev() {
        for id in layer.iter().flat_map(|projection| projection.expr.columns().iter()) {
            last_reads.entry(id).or_insert(depth);
        }
    }
    layers.into_iter().enumerate().fold(plan, |plan, (depth, layer)| {
        let kept = plan.columns().iter().filter(|column| last_reads.get(&column.id).is_some_and(|last| *last > depth));
        let projections = kept.map(Projection::keep).chain(layer).collect();
        plan.project(projections)
    })
}
