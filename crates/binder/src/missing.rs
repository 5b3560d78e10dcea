//! A DataFrame's `na`: filling, dropping and replacing values.

use std::collections::HashMap;

use planforge_ir::{Column, Comparison, DataType, Error, Expr, Op, Projection, Result, Value};

use crate::binder::{Binder, Bound};
use crate::edit::named_columns;
use crate::frame::Frame;
use crate::scope::{Attribute, Scope, unresolved_column};
use crate::unresolved::{Expression, Name, Relation};

impl Binder<'_> {
    /// As in Spark, a field of a struct is passed over.
    pub fn fill_nulls(&mut self, input: &Relation, value: &Expression, names: &[Vec<Name>]) -> Result<Bound> {
        let (bound, value) = (self.relation(input)?, self.lone_constant(value)?);
        let mut places = all_unless_named(&bound.scope, names);
        for name in names {
            places.extend(place_of(&bound.scope, name)?);
        }
        let suited = places.into_iter().filter(|place| suits(&value, &bound.scope.attributes()[*place].column));
        let values = suited.map(|place| (place, value.clone())).collect();
        self.filled(bound, &values)
    }

    pub fn fill_each(&mut self, input: &Relation, fills: &[(Vec<Name>, Expression)]) -> Result<Bound> {
        let (bound, mut values) = (self.relation(input)?, HashMap::new());
        for (name, value) in fills {
            values.insert(place_of_whole(&bound.scope, name)?, self.lone_constant(value)?);
        }
        self.filled(bound, &values)
    }

    pub fn replace_values(
        &mut self,
        input: &Relation,
        pairs: &[(Expression, Expression)],
        names: &[Vec<Name>],
    ) -> Result<Bound> {
        let bound = self.relation(input)?;
        let pairs = pairs.iter().map(|(old, new)| Ok((self.lone_constant(old)?, self.lone_constant(new)?)));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let mut places = all_unless_named(&bound.scope, names);
        for name in names {
            places.push(place_of_whole(&bound.scope, name)?);
        }
        let mut values = HashMap::new();
        for place in places {
            let (column, mut arms) = (&bound.scope.attributes()[place].column, Vec::new());
            let to = &column.data_type;
            for (old, new) in pairs.iter().filter(|(old, _)| suits(old, column)) {
                let old = if *to == DataType::Float32 { self.cast(old.clone(), to)? } else { old.clone() };
                let new = match new.as_literal() {
                    Some(Value::Null) => Expr::literal(Value::Null, to.clone()),
                    _ => self.cast(new.clone(), to)?,
                };
                arms.extend([self.apply("=", vec![Expr::column(column), old])?, new]);
            }
            if !arms.is_empty() {
                arms.push(Expr::column(column));
                values.insert(place, self.apply("case", arms)?);
            }
        }
        Ok(self.with_values(bound, values))
    }

    fn lone_constant(&mut self, value: &Expression) -> Result<Expr> {
        self.frame = Frame::default();
        self.expression(value)
    }

    fn filled(&mut self, bound: Bound, fills: &HashMap<usize, Expr>) -> Result<Bound> {
        let mut values = HashMap::new();
        for (place, Attribute { column, .. }) in bound.scope.attributes().iter().enumerate() {
            let Some(fill) = fills.get(&place) else { continue };
            let present = match column.data_type.is_float() {
                true => self.apply("case", vec![self.has_value(column)?, Expr::column(column)])?,
                false => Expr::column(column),
            };
            values.insert(place, self.apply("coalesce", vec![present, self.cast(fill.clone(), &column.data_type)?])?);
        }
        Ok(self.with_values(bound, values))
    }

    /// The visible columns, with new values in some of their places.
    fn with_values(&mut self, bound: Bound, mut values: HashMap<usize, Expr>) -> Bound {
        let (mut attributes, mut computed) = (Vec::new(), Vec::new());
        for (place, own) in bound.scope.attributes().iter().enumerate().filter(|(_, own)| !own.is_hidden) {
            let Some(expr) = values.remove(&place) else {
                attributes.push(own.clone());
                continue;
            };
            let column = self.allocator.fresh(own.name.clone(), expr.data_type().clone());
            attributes.push(Attribute::of(&column));
            computed.push(Projection { column, expr });
        }
        self.edited(Bound { plan: bound.plan.extend(computed), ..bound }, attributes)
    }

    pub fn drop_nulls(&mut self, input: &Relation, least: Option<usize>, names: &[Name]) -> Result<Bound> {
        let bound = self.relation(input)?;
        let columns = named_columns(&bound.scope, names)?;
        let present: Vec<Expr> = columns.iter().map(|column| self.has_value(column)).collect::<Result<_>>()?;
        let condition = match least.unwrap_or(present.len()) {
            0 => return Ok(bound),
            1 => Expr::or(present),
            least if least == present.len() => Expr::and(present),
            least => {
                let number = |value: usize| Expr::literal(Value::Integer(value as i64), DataType::Int64);
                let least = number(least.min(present.len() + 1));
                let count = present.into_iter().try_fold(number(0), |count, is_present| {
                    self.apply("+", vec![count, self.cast(is_present, &DataType::Int64)?])
                })?;
                Expr::compare(Comparison::GreaterOrEqual, count, least)
            }
        };
        Ok(Bound { plan: bound.plan.filter([condition]), ..bound })
    }

    /// To `fillna` and `dropna`, NaN is missing too.
    fn has_value(&self, column: &Column) -> Result<Expr> {
        let mut terms = vec![Expr::predicate(Op::IsNotNull, vec![Expr::column(column)])];
        if column.data_type.is_float() {
            terms.push(Expr::predicate(Op::Not, vec![self.apply("isnan", vec![Expr::column(column)])?]));
        }
        Ok(Expr::and(terms))
    }
}

/// Whether a constant is of a column's kind. All numbers are of one.
fn suits(value: &Expr, column: &Column) -> bool {
    *value.data_type() == column.data_type || (value.data_type().is_numeric() && column.data_type.is_numeric())
}

fn all_unless_named(scope: &Scope, names: &[Vec<Name>]) -> Vec<usize> {
    if names.is_empty() { (0..scope.attributes().len()).collect() } else { Vec::new() }
}

/// `None` for a field of a struct.
fn place_of(scope: &Scope, name: &[Name]) -> Result<Option<usize>> {
    let (place, fields) = scope.locate(name)?.ok_or_else(|| unresolved_column(name, &[scope]))?;
    Ok(fields.is_empty().then_some(place))
}

fn place_of_whole(scope: &Scope, name: &[Name]) -> Result<usize> {
    place_of(scope, name)?.ok_or_else(|| {
        let message = format!("Values cannot be replaced in the nested column {}.", Name::quoted(name));
        Error::new("UNSUPPORTED_FEATURE.REPLACE_NESTED_COLUMN", message)
    })
}
