//! `unionByName`. The result has the left side's columns, and then those that only the right has.

use std::collections::HashMap;

use planforge_functions as functions;
use planforge_ir::{DataType, Error, Expr, Op, Operator, Plan, Projection, Result, StructField, Union};

use crate::binder::{Binder, Bound};
use crate::scope::Attribute;
use crate::unresolved::Relation;

impl Binder<'_> {
    /// A union whose columns are matched by name, and so are the fields of their structs.
    pub fn union_by_name(&mut self, left: &Relation, right: &Relation, allows_missing: bool) -> Result<Bound> {
        let sides = [self.relation(left)?, self.relation(right)?];
        let own = |side: &Bound| -> Vec<StructField> {
            let field = |each: &Attribute| StructField {
                name: each.name.to_string(),
                data_type: each.column.data_type.clone(),
            };
            side.scope.visible().map(field).collect()
        };
        let fields = self.fields_by_name(&own(&sides[0]), &own(&sides[1]), allows_missing)?;
        let (mut plans, mut branches) = (Vec::new(), Vec::new());
        for Bound { plan, scope, .. } in sides {
            let values =
                Vec::from_iter(scope.visible().map(|each| (each.name.to_string(), Expr::column(&each.column))));
            let (mut branch, mut computed) = (Vec::new(), Vec::new());
            for (name, expr) in self.arranged(&values, &fields)? {
                branch.push(expr.as_column().cloned().unwrap_or_else(|| {
                    let column = self.allocator.fresh(name, expr.data_type().clone());
                    computed.push(Projection { column: column.clone(), expr });
                    column
                }));
            }
            plans.push(plan.extend(computed));
            branches.push(branch);
        }
        let columns = fields.into_iter().map(|field| self.allocator.fresh(field.name, field.data_type)).collect();
        Ok(Bound::of(Plan::new(Operator::Union(Union { columns, branches }), plans)))
    }

    fn fields_by_name(
        &self,
        left: &[StructField],
        right: &[StructField],
        allows_missing: bool,
    ) -> Result<Vec<StructField>> {
        let (on_left, on_right) = (by_name(left)?, by_name(right)?);
        let mut fields = Vec::with_capacity(left.len());
        for field in left {
            fields.push(match on_right.get(&field.name.to_lowercase()) {
                Some(other) => StructField {
                    name: field.name.clone(),
                    data_type: self.type_by_name(field, &field.data_type, &other.data_type, allows_missing)?,
                },
                None if allows_missing => field.clone(),
                None => {
                    let message = format!("The right side of the union has nothing named `{}`.", field.name);
                    let names = right.iter().map(|other| other.name.as_str());
                    return Err(Error::new("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", message).suggest(&field.name, names));
                }
            });
        }
        fields.extend(right.iter().filter(|field| !on_left.contains_key(&field.name.to_lowercase())).cloned());
        if let Some(extra) = fields.get(left.len()).filter(|_| !allows_missing) {
            let message = format!("The left side of the union has nothing named `{}`.", extra.name);
            return Err(Error::new("NUM_COLUMNS_MISMATCH", message));
        }
        Ok(fields)
    }

    fn type_by_name(
        &self,
        field: &StructField,
        left: &DataType,
        right: &DataType,
        allows_missing: bool,
    ) -> Result<DataType> {
        match (left, right) {
            _ if left == right => Ok(left.clone()),
            (DataType::Struct(left), DataType::Struct(right)) => {
                Ok(DataType::Struct(self.fields_by_name(left, right, allows_missing)?.into()))
            }
            (DataType::Array(left), DataType::Array(right)) => {
                Ok(DataType::Array(self.type_by_name(field, left, right, allows_missing)?.into()))
            }
            _ => functions::common_type(left, right, self.context.mode).ok_or_else(|| {
                let message = format!("`{}` is {left} on the left of the union, but {right} on the right.", field.name);
                Error::new("INCOMPATIBLE_COLUMN_TYPE", message)
            }),
        }
    }

    /// A value for each field: the one of its name as its type, or NULL.
    fn arranged(&mut self, values: &[(String, Expr)], fields: &[StructField]) -> Result<Vec<(String, Expr)>> {
        let values: HashMap<String, &Expr> = values.iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
        let mut arrange = |StructField { name, data_type }: &StructField| {
            let value = match values.get(&name.to_lowercase()) {
                Some(&value) => self.reshaped(value.clone(), data_type)?,
                None => Expr::null(data_type.clone()),
            };
            Ok((name.clone(), value))
        };
        fields.iter().map(&mut arrange).collect()
    }

    fn reshaped(&mut self, value: Expr, to: &DataType) -> Result<Expr> {
        match (value.data_type().clone(), to) {
            (from, _) if from == *to => Ok(value),
            (DataType::Struct(from), DataType::Struct(fields)) => {
                let arranged = self.arranged(&self.fields(&value, &from)?, fields)?;
                let is_null = Expr::predicate(Op::IsNull, vec![value]);
                Ok(Expr::new(Op::Case, vec![is_null, Expr::null(to.clone()), self.named_struct(arranged)?], to.clone()))
            }
            (DataType::Array(from), DataType::Array(element)) if from.is_nested() => {
                let parameter = self.allocator.fresh("element", (*from).clone());
                let body =
                    self.reshaped(Expr::new(Op::Parameter(parameter.clone()), Vec::new(), (*from).clone()), element)?;
                self.apply(
                    "transform",
                    vec![value, Expr::new(Op::Lambda(vec![parameter]), vec![body], (**element).clone())],
                )
            }
            _ => self.cast(value, to),
        }
    }
}

/// By their names in lower case.
fn by_name(fields: &[StructField]) -> Result<HashMap<String, &StructField>> {
    let mut named = HashMap::new();
    match fields.iter().find(|field| named.insert(field.name.to_lowercase(), *field).is_some()) {
        Some(field) => {
            Err(Error::new("COLUMN_ALREADY_EXISTS", format!("One side has two columns named `{}`.", field.name)))
        }
        None => Ok(named),
    }
}
