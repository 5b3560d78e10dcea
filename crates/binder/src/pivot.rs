//! PIVOT, which is an aggregate with a column for each value, and UNPIVOT, which is a generator.

use std::collections::{HashMap, HashSet};
use std::mem;

use planforge_functions::aggregate;
use planforge_ir::{
    AggregateCall, Column, Comparison, DataType, Error, Expr, NamedAggregate, Op, Plan, Projection, Result, Value,
};

use crate::aggregate::in_order;
use crate::binder::{Binder, Bound};
use crate::constant::wider_type;
use crate::expression::{is_constant, text_literal};
use crate::frame::{Clause, Frame};
use crate::nested::has_map;
use crate::scope::{Attribute, Scope};
use crate::title::short_title;
use crate::unresolved::{Expression, ExpressionKind, Pivot, Relation, Unpivot};
use crate::walk::expression_parts;

impl Binder<'_> {
    pub fn pivot(&mut self, input: &Relation, pivot: &Pivot) -> Result<Bound> {
        let Bound { plan, scope, order } = self.relation(input)?;
        self.frame = Frame::new(Clause::Reshape, scope);
        let mut computed = Vec::new();
        let read = pivot.aggregates.iter().chain([&pivot.column]);
        let mut scope = self.kept_columns(pivot.keys.as_deref(), read, &plan, &mut computed)?;
        let mut keys = scope.columns();
        keys.sort();
        keys.dedup();
        if let Some(key) = keys.iter().find(|key| has_map(&key.data_type)) {
            return Err(Error::not_implemented(format_args!("Grouping by the map `{}`", key.name)));
        }
        let compared = self.expression(&pivot.column)?;
        if has_map(compared.data_type()) {
            let message = format!("PIVOT cannot compare values of {}.", compared.data_type());
            return Err(Error::new("INCOMPARABLE_PIVOT_COLUMN", message).at(pivot.column.span()));
        }
        let compared = self.held(compared, &short_title(&pivot.column), &plan, &mut computed);
        let values = pivot
            .values
            .iter()
            .map(|value| self.pivot_value(value, &compared.data_type).map_err(|error| error.at(value.span())));
        let values: Vec<(String, Expr)> = values.collect::<Result<_>>()?;
        (self.frame.clause, self.frame.titles.is_noting) = (Clause::Select, true);
        let measures = pivot.aggregates.iter().map(|measure| self.measure(measure, &plan));
        let measures: Vec<(String, Expr)> = measures.collect::<Result<_>>()?;
        let mut calls = mem::take(&mut self.frame).aggregates.calls;
        let matches = |value: &Expr| Expr::compare(Comparison::NullSafeEqual, Expr::column(&compared), value.clone());
        let name = |value: &str, measure: &str| match measures.len() {
            1 => value.to_owned(),
            _ => format!("{value}_{measure}"),
        };

        let mut plan = plan.extend(computed);
        let (mut cells, mut results) = (Vec::new(), Vec::new());
        // Spark has two plans. With only numbers and booleans, a cell without rows is NULL, even for a count.
        let is_plain = |(_, measure): &(String, Expr)| {
            measure.data_type().is_numeric() || *measure.data_type() == DataType::Boolean
        };
        if measures.iter().all(is_plain) {
            let mut finest = keys.clone();
            finest.extend(Some(compared.clone()).filter(|compared| !keys.contains(compared)));
            plan = plan.aggregate(finest, in_order(calls, &order));
            for (value_name, value) in &values {
                for (measure_name, measure) in &measures {
                    let call = aggregate::resolve(
                        "max",
                        vec![measure.clone()],
                        false,
                        Some(matches(value)),
                        self.context.mode,
                    )?;
                    let column = self.allocator.fresh(name(value_name, measure_name), call.data_type.clone());
                    scope.push(Attribute::of(&column));
                    cells.push(NamedAggregate { column, call });
                }
            }
            return Ok(Bound { plan: plan.aggregate(keys, cells), scope, order: Vec::new() });
        }
        // In the other, a cell is the aggregate of no rows, and `first` and `last` pass over NULLs.
        for NamedAggregate { call, .. } in
            calls.iter_mut().filter(|named| matches!(named.call.function.name, "first" | "last"))
        {
            let has_value = Expr::predicate(Op::IsNotNull, vec![call.args[0].clone()]);
            call.filter = Some(Expr::and(call.filter.take().into_iter().chain([has_value])));
        }
        for (value_name, value) in &values {
            let mut copies = HashMap::new();
            for NamedAggregate { column, call } in &calls {
                let filter = Some(Expr::and([matches(value)].into_iter().chain(call.filter.clone())));
                let copy = self.allocator.fresh(column.name.clone(), column.data_type.clone());
                copies.insert(column.id, Expr::column(&copy));
                cells.push(NamedAggregate { column: copy, call: AggregateCall { filter, ..call.clone() } });
            }
            for (measure_name, measure) in &measures {
                let column = self.allocator.fresh(name(value_name, measure_name), measure.data_type().clone());
                scope.push(Attribute::of(&column));
                results
                    .push(Projection { column, expr: measure.substitute(&|column| copies.get(&column.id).cloned()) });
            }
        }
        let plan = plan.aggregate(keys, in_order(cells, &order));
        Ok(Bound { plan: plan.extend(results), scope, order: Vec::new() })
    }

    /// The name of a value's column, and the value as the type of what it is compared with.
    fn pivot_value(&mut self, written: &Expression, to: &DataType) -> Result<(String, Expr)> {
        let value = self.expression(written)?;
        if !is_constant(&value) {
            return Err(Error::new("NON_LITERAL_PIVOT_VALUES", "The values of PIVOT must be constants."));
        }
        let cast = self.cast(value.clone(), to).map_err(|_| {
            let message = format!("The value is {}, but what PIVOT compares it with is {to}.", value.data_type());
            Error::new("PIVOT_VALUE_DATA_TYPE_MISMATCH", message)
        })?;
        let name = match written.kind() {
            ExpressionKind::Alias(_, alias) => alias.text.clone(),
            _ => match self.fold(&self.cast(value, &DataType::String)?)? {
                Value::String(text) => text.to_string(),
                _ => "null".to_owned(),
            },
        };
        Ok((name, Expr::literal(self.fold(&cast)?, to.clone())))
    }

    /// An aggregate of PIVOT, with its name.
    fn measure(&mut self, written: &Expression, input: &Plan) -> Result<(String, Expr)> {
        let expr = self.expression(written)?;
        let is_misplaced = !self.frame.windows.calls.is_empty() || !self.frame.groupings.is_empty();
        if is_misplaced || expr.columns().intersects(input.column_set()) {
            let message = "PIVOT can read a column only inside an aggregate.";
            return Err(Error::new("MISSING_AGGREGATION", message).at(written.span()));
        }
        Ok((self.frame.titles.title(written), expr))
    }

    pub fn unpivot(&mut self, input: &Relation, unpivot: &Unpivot) -> Result<Bound> {
        let Bound { plan, scope, order } = self.relation(input)?;
        self.frame = Frame::new(Clause::Reshape, scope);
        let mut computed = Vec::new();
        let read = unpivot.groups.iter().flat_map(|(columns, _)| columns);
        let mut scope = self.kept_columns(unpivot.keys.as_deref(), read, &plan, &mut computed)?;
        let mut rows: Vec<Vec<Expr>> = Vec::new();
        for (columns, name) in &unpivot.groups {
            let own = || columns.iter().map(|column| self.frame.titles.title(column)).collect::<Vec<_>>().join("_");
            let mut row = vec![text_literal(&name.as_ref().map_or_else(own, |name| name.text.clone()))];
            row.extend(self.arguments(columns)?);
            rows.push(row);
        }
        if unpivot.groups.is_empty() {
            let others = unread(&self.frame.input, unpivot.keys.iter().flatten())?;
            rows.extend(others.visible().map(|other| vec![text_literal(&other.name), Expr::column(&other.column)]));
        }
        if rows.is_empty() {
            return Err(Error::new("UNPIVOT_REQUIRES_VALUE_COLUMNS", "UNPIVOT needs a column to turn into rows."));
        }
        let width = unpivot.value_columns.len();
        if let Some(row) = rows.iter().find(|row| row.len() != width + 1) {
            let message = format!("UNPIVOT names {width} value columns, but a group has {}.", row.len() - 1);
            return Err(Error::new("UNPIVOT_VALUE_SIZE_MISMATCH", message));
        }
        let mode = self.context.mode;
        for place in 1..=width {
            let common = rows.iter().map(|row| row[place].data_type()).try_fold(DataType::Null, |so_far, next| {
                wider_type(&so_far, next, mode).ok_or_else(|| {
                    let message = format!("The values of UNPIVOT have no common type: {so_far} and {next}.");
                    Error::new("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", message)
                })
            })?;
            for row in &mut rows {
                row[place] = self.cast(row[place].clone(), &common)?;
            }
        }
        let names = [&unpivot.name_column].into_iter().chain(&unpivot.value_columns).map(|name| name.text.clone());
        let generator = self.stack(rows, names.collect())?;
        scope.extend(generator.columns.iter().map(Attribute::of));
        let has_value = |column| Expr::predicate(Op::IsNotNull, vec![Expr::column(column)]);
        let condition = (!unpivot.include_nulls).then(|| Expr::or(generator.columns[1..].iter().map(has_value)));
        Ok(Bound { plan: self.generate(plan.extend(computed), generator).filter(condition), scope, order })
    }

    /// The keys if there are any, and otherwise the columns that `read` does not name.
    fn kept_columns<'e>(
        &mut self,
        keys: Option<&[Expression]>,
        read: impl Iterator<Item = &'e Expression>,
        input: &Plan,
        computed: &mut Vec<Projection>,
    ) -> Result<Scope> {
        let Some(keys) = keys else { return unread(&self.frame.input, read) };
        let mut attribute = |key: &Expression| {
            let value = self.expression(key)?;
            let name = self.frame.titles.title(key);
            Ok(Attribute::named(name.as_str().into(), self.held(value, &name, input, computed)))
        };
        keys.iter().map(&mut attribute).collect()
    }

    /// A column that holds the value, which is added to `computed` unless the input has it.
    fn held(&mut self, expr: Expr, name: &str, input: &Plan, computed: &mut Vec<Projection>) -> Column {
        expr.as_column().filter(|column| input.column_set().contains(column.id)).cloned().unwrap_or_else(|| {
            let column = self.allocator.fresh(name, expr.data_type().clone());
            computed.push(Projection { column: column.clone(), expr });
            column
        })
    }
}

/// The attributes that none of the expressions names. Two names of one column count apart.
fn unread<'e>(scope: &Scope, read: impl Iterator<Item = &'e Expression>) -> Result<Scope> {
    let (mut pending, mut named) = (Vec::from_iter(read), HashSet::new());
    while let Some(expression) = pending.pop() {
        if let ExpressionKind::Column(name) = expression.kind() {
            named.extend(scope.locate(name)?.map(|(place, _)| place));
        }
        pending.extend(expression_parts(expression).0);
    }
    let kept = scope.attributes().iter().enumerate().filter(|(place, each)| !each.is_hidden && !named.contains(place));
    Ok(kept.map(|(_, attribute)| attribute.clone()).collect())
}
