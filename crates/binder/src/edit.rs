//! The steps of a DataFrame that depend on its columns.

use std::collections::{HashMap, HashSet};
use std::slice;

use planforge_ir::{
    Column, Comparison, DataType, Error, Expr, Operator, Plan, Result, SortKey, Value, Window, WindowCall,
    WindowFunction,
};

use crate::Key;
use crate::binder::{Binder, Bound};
use crate::nested::check_comparable;
use crate::scope::{Attribute, Scope, unresolved_column};
use crate::unresolved::{Edit, Expression, ExpressionKind, Name, Relation, RelationKind};

impl Binder<'_> {
    pub fn edit(&mut self, input: &Relation, edit: &Edit) -> Result<Bound> {
        match edit {
            Edit::WithColumns(columns) => self.with_columns(input, columns),
            Edit::Rename(pairs) => {
                let bound = self.relation(input)?;
                let mut attributes = Vec::from_iter(bound.scope.visible().cloned());
                let mut places: HashMap<String, Vec<usize>> = HashMap::new();
                for (place, attribute) in attributes.iter().enumerate() {
                    places.entry(attribute.name.to_lowercase()).or_default().push(place);
                }
                for (from, to) in pairs {
                    for place in places.remove(&from.key()).unwrap_or_default() {
                        let attribute = &mut attributes[place];
                        *attribute = Attribute {
                            metadata: attribute.metadata.take(),
                            ..Attribute::named(to.text.as_str().into(), attribute.column.clone())
                        };
                        places.entry(to.key()).or_default().push(place);
                    }
                }
                Ok(self.edited(bound, attributes))
            }
            Edit::Annotate(all) => {
                let bound = self.relation(input)?;
                let mut attributes = bound.scope.attributes().to_vec();
                for (name, metadata) in all {
                    bound
                        .scope
                        .places_of(slice::from_ref(name))
                        .for_each(|place| attributes[place].metadata = Some(metadata.clone()));
                }
                Ok(with_names(bound, attributes))
            }
            Edit::Drop(names) | Edit::DropEach(names) => {
                let bound = self.relation(input)?;
                if let Edit::DropEach(_) = edit {
                    names.iter().try_for_each(|name| bound.scope.find(name).map(drop))?;
                }
                let dropped: HashSet<usize> = names.iter().flat_map(|name| bound.scope.places_of(name)).collect();
                let kept = bound.scope.attributes().iter().enumerate().filter(|(place, _)| !dropped.contains(place));
                let kept = kept.map(|(_, attribute)| attribute.clone()).collect();
                Ok(self.edited(bound, kept))
            }
            Edit::DropDuplicates(names) => self.drop_duplicates(input, names),
            Edit::FillNulls(value, names) => self.fill_nulls(input, value, names),
            Edit::FillEach(fills) => self.fill_each(input, fills),
            Edit::Replace(pairs, names) => self.replace_values(input, pairs, names),
            Edit::DropNulls(least, names) => self.drop_nulls(input, *least, names),
            Edit::Split(from, to, seed) => self.split(input, *from, *to, *seed),
            Edit::Tail(count) => self.tail(input, *count),
            Edit::Tag(tag) => {
                let bound = self.relation(input)?;
                let mut attributes = bound.scope.attributes().to_vec();
                let visible = attributes.iter_mut().filter(|attribute| !attribute.is_hidden);
                visible.enumerate().for_each(|(place, attribute)| attribute.frames.push((*tag, place)));
                Ok(with_names(bound, attributes))
            }
            Edit::Cached(key) => self.cached_frame(input, key),
        }
    }

    /// The same rows under other names, of which a filter or a sort may still read the old ones.
    pub fn edited(&self, bound: Bound, attributes: Vec<Attribute>) -> Bound {
        let mut scope = Scope::from_iter(attributes);
        scope.earlier = self.reaches_back.then(|| bound.scope.into());
        Bound { scope, ..bound }
    }

    /// The input is bound even if its rows are cached, for the names that it gives them.
    fn cached_frame(&mut self, input: &Relation, key: &Key) -> Result<Bound> {
        let bound = self.relation(input)?;
        let Some(slot) = self.catalog.cached.get(key).filter(|_| !self.reaches_back) else { return Ok(bound) };
        self.reads.names.insert(key.clone());
        let Some(cached) = slot.get() else { return Ok(bound) };
        let held = self.held_rows(&cached.rows);
        let types = |scope: &Scope| Vec::from_iter(scope.columns().into_iter().map(|column| column.data_type));
        if types(&held.scope) != types(&bound.scope)
            || bound.scope.attributes().iter().any(|each| each.is_hidden && !each.frames.is_empty())
        {
            return Ok(bound);
        }
        let named = bound.scope.visible().zip(held.scope.columns());
        Ok(Bound { scope: named.map(|(named, column)| Attribute { column, ..named.clone() }).collect(), ..held })
    }

    /// Selects every column and then the new ones, and moves each of those to the place of its namesakes.
    fn with_columns(&mut self, input: &Relation, columns: &[(Name, Expression)]) -> Result<Bound> {
        let mut seen = HashSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !seen.insert(name.key())) {
            return Err(Error::new("COLUMN_ALREADY_EXISTS", format!("The column `{}` is given twice.", name.text)));
        }
        let named = columns
            .iter()
            .map(|(name, value)| Expression::new(ExpressionKind::Alias(value.unnamed(), name.clone()), value.span()));
        let items = [Expression::new(ExpressionKind::Star(Vec::new()), None)].into_iter().chain(named).collect();
        let bound = self.select(&Relation::new(RelationKind::Project(input.clone(), items), None))?;
        let all = bound.scope.attributes();
        let (old, new) = all.split_at(all.len() - columns.len());
        let key = |of: &Attribute| of.name.to_lowercase();
        let namesakes: HashMap<String, &Attribute> = new.iter().map(|each| (key(each), each)).collect();
        let taken: HashSet<String> = old.iter().map(key).collect();
        let replaced = old.iter().map(|each| namesakes.get(&key(each)).copied().unwrap_or(each));
        let attributes = replaced.chain(new.iter().filter(|each| !taken.contains(&key(each)))).cloned().collect();
        Ok(with_names(bound, attributes))
    }

    /// Of rows that come in an order, the first stays.
    fn drop_duplicates(&mut self, input: &Relation, names: &[Name]) -> Result<Bound> {
        let Bound { plan, scope, order } = self.relation(input)?;
        let mut keys = named_columns(&scope, names)?;
        check_comparable(&keys)?;
        keys.sort();
        keys.dedup();
        if scope.visible().all(|attribute| keys.binary_search(&attribute.column).is_ok()) {
            let scope = scope.visible().cloned().collect();
            return Ok(Bound { plan: plan.aggregate(keys, Vec::new()), scope, order: Vec::new() });
        }
        let (plan, number) = self.numbered(plan, keys, order);
        let first = Expr::literal(Value::Integer(1), DataType::Int32);
        let plan = plan.filter([Expr::compare(Comparison::Equal, Expr::column(&number), first)]);
        Ok(Bound { plan, scope, order: Vec::new() })
    }

    /// The plan with each row's number in its partition, and the column of that.
    pub fn numbered(&mut self, plan: Plan, partition: Vec<Column>, order: Vec<SortKey>) -> (Plan, Column) {
        let column = self.allocator.fresh("row_number", DataType::Int32);
        let calls = vec![WindowCall { column: column.clone(), function: WindowFunction::RowNumber }];
        (Plan::new(Operator::Window(Window { partition, order, calls }), vec![plan]), column)
    }
}

/// The same rows under other names, with the same earlier ones in reach.
fn with_names(bound: Bound, attributes: Vec<Attribute>) -> Bound {
    let mut scope = Scope::from_iter(attributes);
    scope.earlier = bound.scope.earlier;
    Bound { scope, ..bound }
}

/// Every column with one of these names, or without names all.
pub(crate) fn named_columns(scope: &Scope, names: &[Name]) -> Result<Vec<Column>> {
    let mut columns = if names.is_empty() { scope.columns() } else { Vec::new() };
    for name in names.iter().map(slice::from_ref) {
        let earlier = columns.len();
        columns.extend(scope.places_of(name).map(|place| scope.attributes()[place].column.clone()));
        if columns.len() == earlier {
            return Err(unresolved_column(name, &[scope]));
        }
    }
    Ok(columns)
}
