//! UNION, INTERSECT and EXCEPT. Columns are matched by position, take their widest type, and the first input's names.

use planforge_functions as functions;
use planforge_ir::{Column, Comparison, DataType, Error, Expr, JoinKind, Operator, Plan, Projection, Result, Union};

use crate::binder::{Binder, Bound};
use crate::scope::Attribute;
use crate::select::distinct;
use crate::unresolved::{Relation, RelationKind, SetOperator};

impl Binder<'_> {
    pub fn set_operation(&mut self, operator: SetOperator, all: bool, inputs: &[Relation]) -> Result<Bound> {
        let (word, join) = match operator {
            SetOperator::Union => ("UNION", None),
            SetOperator::Intersect => ("INTERSECT", Some(JoinKind::Semi)),
            SetOperator::Except => ("EXCEPT", Some(JoinKind::Anti)),
        };
        if all && join.is_some() {
            return Err(Error::not_implemented(format_args!("{word} ALL")));
        }
        let inputs = if join.is_none() { union_branches(inputs, all) } else { inputs.iter().collect() };
        let mut bound: Vec<Bound> = Vec::with_capacity(inputs.len());
        let mut types: Vec<DataType> = Vec::new();
        for input in inputs {
            let next = self.relation(input)?;
            let own = next.scope.visible().map(|attribute| attribute.column.data_type.clone()).collect();
            types =
                if bound.is_empty() { own } else { self.widen(word, types, own).map_err(|e| e.at(input.span()))? };
            bound.push(next);
        }
        let first = bound.first().ok_or_else(|| Error::internal(format!("{word} has no input.")))?;
        let names: Vec<_> = first.scope.visible().map(|attribute| attribute.name.clone()).collect();
        let conformed = bound.into_iter().map(|input| self.conform(input, &types));
        let (mut plans, mut branches): (Vec<Plan>, Vec<Vec<Column>>) = conformed.collect::<Result<_>>()?;
        let (plan, columns) = if let Some(kind) = join {
            let (first, columns) = (plans.remove(0), branches.remove(0));
            let equal =
                |(a, b): (&Column, &Column)| Expr::compare(Comparison::NullSafeEqual, Expr::column(a), Expr::column(b));
            let sift = |plan: Plan, (other, branch): (Plan, &Vec<Column>)| {
                plan.join(kind.clone(), columns.iter().zip(branch.iter()).map(equal), other)
            };
            (plans.into_iter().zip(&branches).fold(first, sift), columns)
        } else {
            let fresh = names.iter().zip(types).map(|(name, data_type)| self.allocator.fresh(name.clone(), data_type));
            let columns: Vec<Column> = fresh.collect();
            (Plan::new(Operator::Union(Union { columns: columns.clone(), branches }), plans), columns)
        };
        let scope =
            names.into_iter().zip(&columns).map(|(name, column)| Attribute::named(name, column.clone())).collect();
        Ok(Bound { plan: if all { plan } else { distinct(plan, columns) }, scope, order: Vec::new() })
    }

    fn widen(&self, word: &str, earlier: Vec<DataType>, next: Vec<DataType>) -> Result<Vec<DataType>> {
        if earlier.len() != next.len() {
            let message =
                format!("The first input of {word} has {} columns, but this has {}.", earlier.len(), next.len());
            return Err(Error::new("NUM_COLUMNS_MISMATCH", message));
        }
        let common = |(position, (earlier, next)): (usize, (&DataType, &DataType))| {
            functions::common_type(earlier, next, self.context.mode).ok_or_else(|| {
                let message = format!("Column {position} of {word} is {next} here, but {earlier} in an earlier input.");
                Error::new("INCOMPATIBLE_COLUMN_TYPE", message)
            })
        };
        (1..).zip(earlier.iter().zip(&next)).map(common).collect()
    }

    /// A relation's plan, and its columns cast to these types.
    pub fn conform(&mut self, bound: Bound, types: &[DataType]) -> Result<(Plan, Vec<Column>)> {
        let mut columns = bound.scope.columns();
        let mut casts = Vec::new();
        for (column, to) in columns.iter_mut().zip(types).filter(|(column, to)| column.data_type != **to) {
            let expr = functions::cast(Expr::column(column), to, self.context.mode)?;
            *column = self.allocator.fresh(column.name.clone(), to.clone());
            casts.push(Projection { column: column.clone(), expr });
        }
        Ok((bound.plan.extend(casts), columns))
    }
}

/// The inputs of a union, with those of the unions directly under it. A union that removes repeats does so for all
/// below it too.
fn union_branches(inputs: &[Relation], keeps_repeats: bool) -> Vec<&Relation> {
    let mut pending: Vec<&Relation> = inputs.iter().rev().collect();
    let mut branches = Vec::new();
    while let Some(input) = pending.pop() {
        match input.kind() {
            RelationKind::SetOperation { operator: SetOperator::Union, all, inputs } if *all || !keeps_repeats => {
                pending.extend(inputs.iter().rev());
            }
            _ => branches.push(input),
        }
    }
    branches
}
