//! Joins, and the columns that USING and NATURAL merge.

use std::collections::HashSet;

use planforge_functions::{Safety, safety};
use planforge_ir::{Error, Expr, JoinKind, Projection, Result};

use crate::binder::{Binder, Bound};
use crate::frame::{Clause, Frame};
use crate::scope::{Attribute, Scope};
use crate::unresolved::{Edit, JoinConstraint, Name, Relation, RelationKind};

impl Binder<'_> {
    pub fn join(&mut self, left: &Relation, right: &Relation, kind: &JoinKind, on: &JoinConstraint) -> Result<Bound> {
        if !kind.returns_left() || matches!(kind, JoinKind::Mark(_)) {
            return Err(Error::not_implemented(format_args!("A {} join in a query", kind.name())));
        }
        let tags = [left, right].map(|side| match side.kind() {
            RelationKind::Edit(_, Edit::Tag(tag)) => Some(*tag),
            _ => None,
        });
        let (mut left, right) = (self.relation(left)?, self.relation(right)?);
        left.scope.earlier = None;
        let condition = match on {
            JoinConstraint::None => None,
            JoinConstraint::On(condition) => Some(condition),
            JoinConstraint::Using(names) => return self.join_using(left, right, kind, names),
            JoinConstraint::Natural => {
                let mut unpaired: HashSet<String> =
                    right.scope.visible().map(|each| each.name.to_lowercase()).collect();
                let names = left.scope.visible().map(|attribute| Name::new(&*attribute.name));
                let names: Vec<Name> = names.filter(|name| unpaired.remove(&name.key())).collect();
                return self.join_using(left, right, kind, &names);
            }
        };
        // In the condition, a frame that is one side wins over its use inside the other.
        let in_sight = [&left, &right].into_iter().enumerate().flat_map(|(side, bound)| {
            let lost = tags[1 - side].filter(|_| tags[0] != tags[1]);
            bound.scope.attributes().iter().cloned().map(move |mut attribute| {
                attribute.frames.retain(|(tag, _)| Some(*tag) != lost);
                attribute
            })
        });
        self.frame = Frame::new(Clause::On, in_sight.collect());
        let condition = condition.map(|written| {
            let bound = self.condition(written)?;
            if safety(&bound) == Safety::Volatile {
                let error = Error::new("INVALID_NON_DETERMINISTIC_EXPRESSIONS", "A join's condition cannot be random.");
                return Err(error.at(written.span()).with_help("compute the value in a subquery, and use its column"));
            }
            Ok(bound)
        });
        let condition = condition.transpose()?;
        let mut scope = left.scope;
        scope.extend(right.scope.attributes().iter().filter(|_| kind.returns_right()).cloned());
        Ok(Bound { plan: left.plan.join(kind.clone(), condition, right.plan), scope, order: Vec::new() })
    }

    /// Each key comes first, and once. The side whose key is left out keeps it under its qualifier.
    fn join_using(&mut self, left: Bound, right: Bound, kind: &JoinKind, names: &[Name]) -> Result<Bound> {
        let (mut scope, mut conditions, mut merged) = (Scope::default(), Vec::new(), Vec::new());
        let (mut left_keys, mut right_keys) = (HashSet::new(), HashSet::new());
        for name in names {
            let left_key = using_column(&left.scope, name, "left", &mut left_keys)?;
            let right_key = using_column(&right.scope, name, "right", &mut right_keys)?;
            let pair = vec![Expr::column(&left_key.column), Expr::column(&right_key.column)];
            conditions.push(self.apply("=", pair.clone()).map_err(|error| error.at(name.span))?);
            let (shown, hidden) = match kind {
                JoinKind::Full => {
                    let expr = self.apply("coalesce", pair)?;
                    let column = self.allocator.fresh(left_key.name.clone(), expr.data_type().clone());
                    let shown = Attribute::of(&column);
                    merged.push(Projection { column, expr });
                    (shown, vec![left_key, right_key])
                }
                JoinKind::Right => (right_key.clone(), vec![left_key]),
                JoinKind::Semi | JoinKind::Anti => (left_key.clone(), Vec::new()),
                _ => (left_key.clone(), vec![right_key]),
            };
            scope.push(shown);
            scope.extend(hidden.into_iter().map(|key| Attribute { is_hidden: true, ..key.clone() }));
        }
        let sides = [(&left.scope, &left_keys), (&right.scope, &right_keys)];
        for (side, keys) in sides.into_iter().take(1 + usize::from(kind.returns_right())) {
            let others = side.attributes().iter().enumerate().filter(|(place, _)| !keys.contains(place));
            scope.extend(others.map(|(_, attribute)| attribute.clone()));
        }
        Ok(Bound {
            plan: left.plan.join(kind.clone(), conditions, right.plan).extend(merged),
            scope,
            order: Vec::new(),
        })
    }
}

/// Finds a key on one side, and adds its place to `keys`. As in Spark, the first column of that name is the key.
fn using_column<'a>(scope: &'a Scope, name: &Name, side: &str, keys: &mut HashSet<usize>) -> Result<&'a Attribute> {
    let place = scope.places_of(std::slice::from_ref(name)).next().ok_or_else(|| {
        let message = format!("USING column `{}` cannot be resolved on the {side} side of the join.", name.text);
        Error::new("UNRESOLVED_USING_COLUMN_FOR_JOIN", message)
            .at(name.span)
            .suggest(&name.text, scope.visible().map(|attribute| &*attribute.name))
    })?;
    keys.insert(place);
    Ok(&scope.attributes()[place])
}
