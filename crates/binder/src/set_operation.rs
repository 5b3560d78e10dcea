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
        // Spark widens a chain one input at a time, so in `1, '2.5', 0.5` the string is cast to BIGINT first.
        let mut steps: Vec<Vec<DataType>> = Vec::new();
        let mut bound: Vec<(Bound, usize)> = Vec::with_capacity(inputs.len());
        for input in inputs {
            let next = self.relation(input)?;
            let own = next.scope.visible().map(|attribute| attribute.column.data_type.clone()).collect();
            let types = match steps.last() {
                Some(earlier) => self.widen(word, earlier, own).map_err(|error| error.at(input.span()))?,
                None => own,
            };
            if steps.last() != Some(&types) {
                steps.push(types);
            }
            bound.push((next, steps.len() - 1));
        }
        let (first, _) = bound.first().ok_or_else(|| Error::internal(format!("{word} has no input.")))?;
        let names: Vec<Attribute> = first.scope.visible().cloned().collect();
        let conformed = bound.into_iter().map(|(input, step)| self.conform(input, &steps[step..]));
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
            let fresh = names
                .iter()
                .zip(&branches[0])
                .map(|(named, first)| self.allocator.fresh(named.name.clone(), first.data_type.clone()));
            let columns: Vec<Column> = fresh.collect();
            (Plan::new(Operator::Union(Union { columns: columns.clone(), branches }), plans), columns)
        };
        let scope = names
            .into_iter()
            .zip(&columns)
            .map(|(named, column)| Attribute { column: column.clone(), ..named })
            .collect();
        Ok(Bound { plan: if all { plan } else { distinct(plan, columns) }, scope, order: Vec::new() })
    }

    fn widen(&self, word: &str, earlier: &[DataType], next: Vec<DataType>) -> Result<Vec<DataType>> {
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

    /// A relation's plan, and its columns cast to each of these lists of types in turn.
    pub fn conform(&mut self, bound: Bound, steps: &[Vec<DataType>]) -> Result<(Plan, Vec<Column>)> {
        let mut columns = bound.scope.columns();
        let mut casts = Vec::new();
        for (place, column) in columns.iter_mut().enumerate() {
            let cast = |expr, types: &Vec<DataType>| functions::cast(expr, &types[place], self.context.mode);
            let expr = steps.iter().try_fold(Expr::column(column), cast)?;
            if expr.as_column().is_none() {
                *column = self.allocator.fresh(column.name.clone(), expr.data_type().clone());
                casts.push(Projection { column: column.clone(), expr });
            }
        }
        Ok((bound.plan.extend(casts), columns))
    }
}

/// The inputs of a chain of unions. A union that removes repeats does so for all before it too.
fn union_branches(mut inputs: &[Relation], keeps_repeats: bool) -> Vec<&Relation> {
    let mut branches = Vec::new();
    while let [first, later @ ..] = inputs
        && let RelationKind::SetOperation { operator: SetOperator::Union, all, inputs: earlier } = first.kind()
        && (*all || !keeps_repeats)
    {
        branches.extend(later.iter().rev());
        inputs = earlier;
    }
    inputs.iter().chain(branches.into_iter().rev()).collect()
}
