//! The items of a select list: their columns, their names, and what each depends on.

use std::collections::HashMap;
use std::sync::Arc;
use std::{mem, slice};

use planforge_functions::aggregate::is_aggregate;
use planforge_ir::{ColumnId, DataType, Error, Expr, Plan, Result, Value};

use crate::binder::Binder;
use crate::expression::is_volatile;
use crate::frame::Reference;
use crate::generator::{Generator, generator_call};
use crate::scope::Attribute;
use crate::title::short_title;
use crate::unresolved::{Call, Expression, ExpressionKind, Name};

/// A bound item of a select list.
pub(crate) struct Item {
    pub attribute: Attribute,
    /// What must be computed above any aggregate to fill its column. `None` if the column is there already.
    pub computed: Option<Expr>,
    /// Whether it depends on an aggregate.
    pub is_aggregated: bool,
    /// Whether it depends on a window function or a generator, which are computed above any aggregate and its HAVING.
    pub is_late: bool,
    /// The generator of which it is the first column.
    pub generator: Option<Generator>,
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

/// The items so far.
struct List<'a> {
    input: &'a Plan,
    items: Vec<Item>,
    /// The place of the first item in each column.
    places: HashMap<ColumnId, usize>,
}

impl List<'_> {
    fn push(&mut self, item: Item) {
        self.places.entry(item.attribute.column.id).or_insert(self.items.len());
        self.items.push(item);
    }

    fn item_of(&self, column: ColumnId) -> Option<&Item> {
        self.places.get(&column).map(|place| &self.items[*place])
    }
}

impl Binder<'_> {
    pub fn items(&mut self, written: &[Expression], input: &Plan) -> Result<Vec<Item>> {
        let mut list = List { input, items: Vec::with_capacity(written.len()), places: HashMap::new() };
        for expression in written {
            self.add_items(expression, &mut list).map_err(|error| error.at(expression.span()))?;
        }
        Ok(list.items)
    }

    fn add_items(&mut self, expression: &Expression, list: &mut List) -> Result<()> {
        if let Some(members) = self.star(expression)? {
            let mut references = mem::take(&mut self.frame.references).into_iter().peekable();
            for member in members {
                let mut item = self.item(member.value.clone(), member.name.clone(), || member.name.to_string(), list);
                // A struct is read once, and that goes to its first field.
                item.references.extend(references.next_if(|read| member.value.columns().contains(read.column)));
                (item.attribute.qualifier, item.attribute.frames) = (member.qualifier, member.frames);
                item.attribute.metadata = member.metadata;
                list.push(item);
            }
            return Ok(());
        }
        let (value, names) = match expression.kind() {
            ExpressionKind::Alias(value, alias) => (value, slice::from_ref(alias)),
            ExpressionKind::MultiAlias(value, names) if generator_call(value).is_some() => (value, names.as_slice()),
            _ => (expression, &[][..]),
        };
        if let Some(call) = generator_call(value) {
            return self.add_generated(call, names, list);
        }
        let alias = names.first();
        self.frame.titles.is_noting = alias.is_none();
        let expr = match value.kind() {
            ExpressionKind::Call(call) if is_aggregate(&call.name.key()) => self.aggregate(value, call, alias),
            ExpressionKind::Over(call, window) => self.over(value, call, window, alias),
            _ => self.expression(value),
        };
        self.frame.titles.is_noting = false;
        let expr = expr.map_err(|error| error.at(value.span()))?;
        let short = || alias.map_or_else(|| short_title(value), |alias| alias.text.clone());
        let mut item = self.item(expr, self.frame.titles.title(expression).into(), short, list);
        item.references = mem::take(&mut self.frame.references);
        if let ExpressionKind::Column(name) = value.kind()
            && let Ok(Some(found)) = self.frame.input.find(name)
        {
            item.attribute.metadata = found.metadata.clone();
            if alias.is_none() {
                (item.attribute.qualifier, item.attribute.frames) = (found.qualifier.clone(), found.frames.clone());
            }
        }
        self.frame.outputs.extend(alias.map(|_| item.attribute.clone()));
        list.push(item);
        Ok(())
    }

    /// `short` gives what printed plans call its column, if it needs a new one.
    fn item(&mut self, expr: Expr, name: Arc<str>, short: impl FnOnce() -> String, list: &List) -> Item {
        let (is_aggregated, is_late) = self.dependence(&expr, list);
        let is_local =
            |id| list.input.column_set().contains(id) || self.frame.produces(id) || list.places.contains_key(&id);
        let (column, computed) = match expr.as_column().filter(|column| is_local(column.id)) {
            Some(column) => (column.clone(), None),
            None => (self.allocator.fresh(short(), expr.data_type().clone()), Some(expr)),
        };
        let attribute = Attribute::named(name, column);
        Item { attribute, computed, is_aggregated, is_late, generator: None, references: Vec::new() }
    }

    /// Whether the expression depends on an aggregate, and whether on a window function or a generator.
    fn dependence(&self, expr: &Expr, list: &List) -> (bool, bool) {
        let (mut is_aggregated, mut is_late) = (false, false);
        for id in expr.columns().iter() {
            let window = self.frame.windows.reads_aggregate(id);
            let earlier = list.item_of(id);
            is_aggregated |= window.unwrap_or_else(|| self.frame.produces(id));
            is_aggregated |= earlier.is_some_and(|item| item.is_aggregated);
            is_late |= window.is_some() || earlier.is_some_and(|item| item.is_late);
        }
        (is_aggregated, is_late)
    }

    fn add_generated(&mut self, call: &Call, names: &[Name], list: &mut List) -> Result<()> {
        let mut generator = self.generator(call, false, names)?;
        let is_aggregated = generator.arguments_mut().iter().any(|argument| self.dependence(argument, list).0);
        let columns = generator.columns.clone();
        let (mut generator, mut references) = (Some(generator), mem::take(&mut self.frame.references));
        for attribute in columns.iter().map(Attribute::of) {
            self.frame.outputs.extend(names.first().map(|_| attribute.clone()));
            let (generator, references) = (generator.take(), mem::take(&mut references));
            list.push(Item { attribute, computed: None, is_aggregated, is_late: true, generator, references });
        }
        generator.map_or(Ok(()), |_| Err(Error::not_implemented("A generator without columns")))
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
