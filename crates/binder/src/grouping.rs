//! GROUP BY. Its keys become columns, and whatever stands above the aggregate is made to read only those and the
//! aggregates' results.

use std::collections::{HashMap, HashSet};
use std::mem;

use planforge_ir::{Column, ColumnId, ColumnSet, DataType, Error, Expr, Op, Plan, Projection, Result};

use crate::binder::Binder;
use crate::expression::is_volatile;
use crate::frame::{Clause, Reference};
use crate::generator::Generator;
use crate::grouping_sets::Sets;
use crate::nested::has_map;
use crate::scope::unresolved_column;
use crate::select_list::{Item, is_reusable, item_at, reusable_items};
use crate::title::short_title;
use crate::unresolved::{Expression, ExpressionKind, Grouping, Name};
use crate::window::PendingWindow;

/// The keys of an aggregate.
#[derive(Default)]
pub(crate) struct Groups {
    pub keys: Vec<Column>,
    /// The keys that must be computed below the aggregate.
    pub computed: Vec<Projection>,
    pub sets: Option<Sets>,
    /// The columns of the input that are gone above it.
    lost: ColumnSet,
}

impl Binder<'_> {
    /// Binds the keys, and rewrites the items to stand above the aggregate.
    pub fn groups(&mut self, grouping: Option<&Grouping>, items: &mut [Item], input: &Plan) -> Result<Groups> {
        let keys = self.written_keys(grouping, items)?;
        let places: HashMap<ColumnId, usize> = (items.iter().enumerate())
            .filter(|(_, item)| item.computed.is_some())
            .map(|(place, item)| (item.attribute.column.id, place))
            .collect();
        let definitions: Vec<Option<Expr>> = items.iter().map(|item| item.computed.clone()).collect();
        let reusable = reusable_items(items);
        let (mut groups, mut seen) = (Groups::default(), HashSet::new());
        let (has_sets, mut columns) = (matches!(grouping, Some(Grouping::Sets(..))), Vec::with_capacity(keys.len()));
        let late: ColumnSet = items.iter().filter(|item| item.is_late).map(|item| &item.attribute.column).collect();
        for (written, name) in keys {
            if written.columns().intersects(&late) {
                if self.frame.windows.calls.is_empty() {
                    return Err(Error::not_implemented("GROUP BY a generator's column")
                        .at(name.span)
                        .with_help("move the generator to a LATERAL VIEW"));
                }
                let message = "GROUP BY refers to an item that has a window function.";
                return Err(Error::new("UNSUPPORTED_EXPR_FOR_OPERATOR", message).at(name.span));
            }
            let expr = written.substitute(&|column| definitions[*places.get(&column.id)?].clone());
            if expr.columns().iter().any(|id| places.contains_key(&id)) {
                let class = "UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_GROUP_BY";
                return Err(Error::new(class, "A key cannot read a lateral column alias.").at(name.span));
            }
            let place = written.as_column().and_then(|column| places.get(&column.id)).or_else(|| reusable.get(&expr));
            // A set without a constant key gives NULL for the item that is written like it.
            let alike = || definitions.iter().position(|item| item.as_ref() == Some(&expr));
            let constant = (has_sets && !is_volatile(&expr)).then(alike).flatten();
            let place = place.or(constant.as_ref());
            let value = self.key_value(&expr).map_err(|error| error.at(name.span))?;
            let column = match (value.as_column().filter(|column| input.column_set().contains(column.id)), place) {
                _ if self.frame.keys.contains_key(&expr) => {
                    columns.push(self.frame.keys[&expr].id);
                    continue;
                }
                (Some(column), _) => column.clone(),
                (None, Some(place)) => {
                    items[*place].computed = None;
                    items[*place].attribute.column.clone()
                }
                (None, None) => self.allocator.fresh(name.text, expr.data_type().clone()),
            };
            if is_reusable(&expr) {
                self.frame
                    .keys
                    .extend(commuted(&expr).into_iter().chain([expr.clone()]).map(|same| (same, column.clone())));
            }
            columns.push(column.id);
            if seen.insert(column.id) {
                groups.keys.push(column.clone());
                groups.computed.extend(Some(Projection { column, expr: value }).filter(|key| !key.is_kept()));
            }
        }
        groups.lost = input.column_set().iter().filter(|id| !seen.contains(id)).collect();
        if let Some(Grouping::Sets(_, sets)) = grouping {
            let members = |set: &Vec<usize>| set.iter().filter_map(|place| columns.get(*place).copied()).collect();
            let sets = self.sets(&groups.keys, &sets.iter().map(members).collect::<Vec<_>>())?;
            self.frame.keys.extend(sets.outputs.iter().map(|output| (Expr::column(output), output.clone())));
            groups.sets = Some(sets);
        }
        let read: ColumnSet = groups.computed.iter().flat_map(|key| key.expr.columns().iter()).collect();
        self.frame.has_shadowed_key = self.frame.input.visible().any(|attribute| {
            read.contains(attribute.column.id)
                && !matches!(self.frame.outputs.find(&[Name::new(&*attribute.name)]), Ok(None))
        });
        let ungrouped = |name: Vec<Name>| {
            let class = match grouping {
                _ if !groups.keys.is_empty() => "MISSING_AGGREGATION",
                Some(Grouping::All) => "UNRESOLVED_ALL_IN_GROUP_BY",
                _ => "MISSING_GROUP_BY",
            };
            let message = format!("The column {} is neither grouped by nor aggregated.", Name::quoted(&name));
            Error::new(class, message).at(Name::span_of(&name)).with_help("add it to GROUP BY, or aggregate it")
        };
        for item in items.iter_mut() {
            let value = item.computed.clone().unwrap_or_else(|| Expr::column(&item.attribute.column));
            let value = self.over_keys(&groups, &value, &item.references).map_err(ungrouped)?;
            match (&mut item.computed, value.as_column()) {
                (Some(computed), _) => *computed = value,
                (None, column) => item.attribute.column = column.unwrap_or(&item.attribute.column).clone(),
            }
            for argument in item.generator.iter_mut().flat_map(Generator::arguments_mut) {
                *argument = self.over_keys(&groups, argument, &item.references).map_err(ungrouped)?;
            }
        }
        let references: Vec<Reference> = items.iter_mut().flat_map(|item| mem::take(&mut item.references)).collect();
        self.windows_above(&groups, 0, &references).map_err(ungrouped)?;
        self.frame.outputs = items.iter().map(|item| item.attribute.clone()).collect();
        Ok(groups)
    }

    /// What is grouped by for a key. Maps with the same entries are one group, whatever their order.
    fn key_value(&self, key: &Expr) -> Result<Expr> {
        match key.data_type() {
            DataType::Map(_, value) if !has_map(value) => {
                let steps = ["map_entries", "sort_array", "map_from_entries"];
                steps.into_iter().try_fold(key.clone(), |value, function| self.apply(function, vec![value]))
            }
            other if has_map(other) => Err(Error::not_implemented(format_args!("Grouping by {other}"))),
            _ => Ok(key.clone()),
        }
    }

    /// Rewrites the frame's windows from the `first` on to stand above the aggregate.
    pub fn windows_above(&mut self, groups: &Groups, first: usize, references: &[Reference]) -> Result<(), Vec<Name>> {
        let mut windows = self.frame.windows.calls.split_off(first);
        for expr in windows.iter_mut().flat_map(PendingWindow::expressions_mut) {
            *expr = self.over_keys(groups, expr, references)?;
        }
        self.frame.windows.calls.extend(windows);
        Ok(())
    }

    /// Each key, in which an alias or a position reads its item's column, with a name and a place for it.
    fn written_keys(&mut self, grouping: Option<&Grouping>, items: &[Item]) -> Result<Vec<(Expr, Name)>> {
        self.frame.clause = Clause::GroupBy;
        let column_of = |item: &Item| Expr::column(&item.attribute.column);
        let keys = match grouping {
            None => return Ok(Vec::new()),
            Some(Grouping::Keys(keys) | Grouping::Sets(keys, _)) => keys,
            Some(Grouping::All) => {
                let all = [Name::new("all")];
                let keys = match self.frame.input.find(&all)? {
                    Some(named_all) => vec![Expr::column(&named_all.column)],
                    None => items.iter().filter(|item| !item.is_aggregated).map(column_of).collect(),
                };
                return Ok(keys.into_iter().map(|key| (key, all[0].clone())).collect());
            }
        };
        let aggregated: ColumnSet =
            items.iter().filter(|item| item.is_aggregated).map(|item| &item.attribute.column).collect();
        let mut bind = |key: &Expression| {
            let (expr, class) = match item_at(key, items, "GROUP_BY_POS_OUT_OF_RANGE")? {
                Some(item) => (column_of(item), "GROUP_BY_POS_AGGREGATE"),
                None => (self.expression(key)?, "GROUP_BY_AGGREGATE"),
            };
            if expr.columns().intersects(&aggregated) {
                return Err(Error::new(class, "GROUP BY refers to an item that has an aggregate.").at(key.span()));
            }
            Ok((expr, Name { text: short_title(key), span: key.span() }))
        };
        let keys = keys.iter().map(&mut bind).collect();
        self.frame.references.clear();
        keys
    }

    /// An expression of HAVING or ORDER BY that was just bound, rewritten to stand above the aggregate.
    pub fn above(&self, groups: &Groups, expr: &Expr) -> Result<Expr> {
        self.over_keys(groups, expr, &self.frame.references).map_err(|name| {
            unresolved_column(&name, &[&self.frame.outputs]).with_help("it is neither grouped by nor aggregated")
        })
    }

    /// The expression with keys in place of their definitions, or else the name of a column that is not grouped by.
    fn over_keys(&self, groups: &Groups, expr: &Expr, references: &[Reference]) -> Result<Expr, Vec<Name>> {
        let expr = self.with_keys(groups, expr);
        let lost = expr.columns().intersection(&groups.lost);
        if lost.is_empty() {
            return Ok(groups.sets.as_ref().map(|sets| sets.above(&groups.keys, &expr)).unwrap_or(expr));
        }
        let reference = references.iter().find(|reference| lost.contains(reference.column));
        Err(reference.map_or_else(|| vec![Name::new("*")], |reference| reference.name.clone()))
    }

    fn with_keys(&self, groups: &Groups, expr: &Expr) -> Expr {
        expr.replace(&mut |part| {
            if let Some(key) = self.frame.keys.get(part) {
                return Some(Expr::column(key));
            }
            // AND and OR are flat, so the key `a AND b` is no part of `a AND b AND c`.
            let keys = matches!(part.op(), Op::And | Op::Or).then_some(&groups.computed)?;
            let is_among_terms =
                |key: &Expr| key.op() == part.op() && key.args().iter().all(|term| part.args().contains(term));
            let key = keys.iter().find(|key| is_among_terms(&key.expr) && is_reusable(&key.expr))?;
            let others = part.args().iter().filter(|term| !key.expr.args().contains(term)).cloned();
            Some(
                self.with_keys(
                    groups,
                    &part.with_args([Expr::column(&key.column)].into_iter().chain(others).collect()),
                ),
            )
        })
    }

    /// In HAVING a key wins over an alias, even as a whole expression: after `SELECT -a AS a … GROUP BY -a`, `a` is the
    /// alias, but `-a` is the key.
    pub fn shadowed_key(&mut self, expression: &Expression) -> Option<Expr> {
        let frame = &self.frame;
        let is_compound = matches!(expression.kind(), ExpressionKind::Call(_) | ExpressionKind::Cast { .. });
        if frame.clause != Clause::Having || frame.is_in_aggregate || !is_compound || !frame.has_shadowed_key {
            return None;
        }
        let references = mem::take(&mut self.frame.references);
        self.frame.clause = Clause::Where;
        let over_input = self.expression(expression);
        (self.frame.clause, self.frame.references) = (Clause::Having, references);
        over_input.ok().filter(|expr| self.frame.keys.contains_key(expr))
    }
}

/// `b + a` for `a + b`, or `b > a` for `a < b`, which Spark takes for the same key.
fn commuted(expr: &Expr) -> Option<Expr> {
    let [left, right] = expr.args() else { return None };
    let (left, right) = (left.clone(), right.clone());
    match expr.op() {
        Op::Compare(comparison) => Some(Expr::compare(comparison.mirrored(), right, left)),
        op if matches!(op.name()?, "+" | "*") && left.data_type() == right.data_type() => {
            Some(expr.with_args(vec![right, left]))
        }
        _ => None,
    }
}
