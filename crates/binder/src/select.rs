//! A select list with the HAVING, DISTINCT and ORDER BY above it. They are bound together, because the upper ones can
//! read columns and call aggregates that the list does not select.

use std::collections::{HashMap, HashSet};
use std::mem;

use planforge_functions::aggregate::is_aggregate;
use planforge_ir::{Column, ColumnId, DataType, Error, Expr, Plan, Projection, Result, SortKey, Value};

use crate::binder::{Binder, Bound};
use crate::expression::is_volatile;
use crate::frame::{Clause, Frame, Reference};
use crate::scope::{Attribute, unresolved_column};
use crate::title::{short_title, title};
use crate::unresolved::{Direction, Expression, ExpressionKind, Grouping, Name, Ordering, Relation, RelationKind};

/// The clauses that stand directly on one another, in SQL's order.
struct Clauses<'a> {
    input: &'a Relation,
    items: Option<&'a [Expression]>,
    grouping: Option<&'a Grouping>,
    having: Option<&'a Expression>,
    is_distinct: bool,
    ordering: Option<&'a Ordering>,
}

impl Clauses<'_> {
    fn of(top: &Relation) -> Clauses<'_> {
        let mut clauses =
            Clauses { input: top, items: None, grouping: None, having: None, is_distinct: false, ordering: None };
        if let RelationKind::Sort(input, ordering) = clauses.input.kind() {
            (clauses.input, clauses.ordering) = (input, Some(ordering));
        }
        if let RelationKind::Distinct(input) = clauses.input.kind() {
            (clauses.input, clauses.is_distinct) = (input, true);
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

/// A bound item of a select list.
pub(crate) struct Item {
    pub attribute: Attribute,
    /// What must be computed above any aggregate to fill its column. `None` if the column is there already.
    pub computed: Option<Expr>,
    /// Whether it depends on an aggregate.
    pub is_aggregated: bool,
    pub references: Vec<Reference>,
}

/// The item that an integer literal in GROUP BY or ORDER BY stands for. `class` is that of a position out of range.
pub(crate) fn item_at<'a>(key: &Expression, items: &'a [Item], class: &'static str) -> Result<Option<&'a Item>> {
    let ExpressionKind::Literal(Value::Integer(position), DataType::Int32) = key.kind() else { return Ok(None) };
    let item = usize::try_from(position - 1).ok().and_then(|place| items.get(place));
    item.map(Some).ok_or_else(|| {
        let message = format!("Position {position} is not in the select list (valid range is [1, {}]).", items.len());
        Error::new(class, message).at(key.span())
    })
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
        let Bound { mut plan, scope, order: input_order } = self.relation(clauses.input)?;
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
        self.frame.clause = if is_grouped { Clause::GroupedOrderBy } else { Clause::OrderBy };
        let (order, sort_values) = match clauses.ordering {
            Some(ordering) => self.sort_keys(ordering, &items, &plan, clauses.is_distinct, above_groups)?,
            None if is_grouped || clauses.is_distinct => Default::default(),
            None => (input_order, Vec::new()),
        };

        let Frame { outputs: scope, aggregates, .. } = mem::take(&mut self.frame);
        if let Some(groups) = groups {
            let read = aggregates.calls.iter().flat_map(|named| named.call.expressions());
            let needed = ids(&groups.keys).chain(read.flat_map(|expr| expr.columns().iter())).collect();
            plan = compute(plan, groups.computed, needed).aggregate(groups.keys, aggregates.calls);
        }
        let columns = scope.columns();
        let projection = |item: Item| Some(Projection { expr: item.computed?, column: item.attribute.column });
        let computed: Vec<Projection> = items.into_iter().filter_map(projection).collect();
        // Where it can, HAVING runs first, and so guards the items: `sum(a) / sum(b) … HAVING sum(b) <> 0`.
        let early = having.take_if(|having| computed.iter().all(|item| !having.columns().contains(item.column.id)));
        let results: HashSet<ColumnId> = ids(&columns).chain(order.iter().map(|key| key.column.id)).collect();
        let read_later =
            sort_values.iter().map(|value| &value.expr).chain(&having).flat_map(|expr| expr.columns().iter());
        let needed = read_later.chain(results.iter().copied()).collect();
        plan = compute(plan.filter(early), computed, needed).filter(having);
        if clauses.is_distinct {
            plan = distinct(plan, columns);
        }
        Ok(Bound { plan: compute(plan, sort_values, results), scope, order })
    }

    fn items(&mut self, list: &[Expression], input: &Plan) -> Result<Vec<Item>> {
        let mut items: Vec<Item> = Vec::with_capacity(list.len());
        // For the column of each item so far, whether it depends on an aggregate.
        let mut earlier: HashMap<ColumnId, bool> = HashMap::new();
        for expression in list {
            if let ExpressionKind::Star(qualifier) = expression.kind() {
                let span = expression.span();
                items.extend(self.frame.input.star(qualifier).map_err(|error| error.at(span))?.into_iter().map(
                    |attribute| {
                        let name = vec![Name { text: attribute.name.to_string(), span }];
                        let references = vec![Reference { column: attribute.column.id, name }];
                        Item { attribute, computed: None, is_aggregated: false, references }
                    },
                ));
                continue;
            }
            let (value, alias) = match expression.kind() {
                ExpressionKind::Alias(value, alias) => (value, Some(alias)),
                _ => (expression, None),
            };
            let expr = match value.kind() {
                ExpressionKind::Call(call) if is_aggregate(&call.name.key()) => {
                    self.aggregate(value, call, alias).map_err(|error| error.at(value.span()))?
                }
                _ => self.expression(value)?,
            };
            let aggregates = &self.frame.aggregates;
            let is_aggregated =
                expr.columns().iter().any(|id| aggregates.produces(id) || earlier.get(&id) == Some(&true));
            let is_local = |id| input.column_set().contains(id) || aggregates.produces(id) || earlier.contains_key(&id);
            let (column, computed) = match expr.as_column().filter(|column| is_local(column.id)) {
                Some(column) => (column.clone(), None),
                None => {
                    let name = alias.map_or_else(|| short_title(value), |alias| alias.text.clone());
                    (self.allocator.fresh(name, expr.data_type().clone()), Some(expr))
                }
            };
            earlier.insert(column.id, is_aggregated);
            let mut attribute = Attribute::named(title(expression).into(), column);
            if alias.is_some() {
                self.frame.outputs.push(attribute.clone());
            } else if let ExpressionKind::Column(name) = value.kind() {
                attribute.qualifier = self.frame.input.find(name)?.and_then(|found| found.qualifier.clone());
            }
            items.push(Item { attribute, computed, is_aggregated, references: mem::take(&mut self.frame.references) });
        }
        Ok(items)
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
        let (mut order, mut values, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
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
            let is_local = |id| {
                selected.contains(&id)
                    || input.column_set().contains(id)
                    || self.frame.aggregates.produces(id)
                    || is_key(id)
            };
            if let Some(lost) = expr.columns().iter().find(|id| is_distinct && !selected.contains(id) && is_local(*id))
            {
                let written = [Name { text: title(&key.expression), span: key.expression.span() }];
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
        Ok((order, values))
    }
}

/// Whether a column that holds this expression can take the place of an equal one. A constant stays, because some
/// arguments must be literals.
pub(crate) fn is_reusable(expr: &Expr) -> bool {
    !expr.columns().is_empty() && !is_volatile(expr)
}

/// The place of each computed item that can stand for an equal expression. The first of equal items wins.
pub(crate) fn reusable_items(items: &[Item]) -> HashMap<Expr, usize> {
    let entry = |(place, item): (usize, &Item)| Some((item.computed.clone().filter(is_reusable)?, place));
    items.iter().enumerate().rev().filter_map(entry).collect()
}

fn ids(columns: &[Column]) -> impl Iterator<Item = ColumnId> {
    columns.iter().map(|column| column.id)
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
