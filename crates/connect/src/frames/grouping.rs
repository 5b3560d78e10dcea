//! `groupBy`, `rollup`, `cube`, `groupingSets` and `pivot`.

use planforge::{Error, Result};
use planforge_binder::unresolved::{Expression, Grouping, GroupingSets, Ordering, Pivot, Relation, RelationKind};
use planforge_connect_proto as proto;
use planforge_connect_proto::aggregate::GroupType;

use super::Converter;
use super::build::{alias, ascending, column, constant, first_rows, project, relation, values_of};
use super::literal::literal;
use crate::failure::{malformed, required};

/// Spark's `spark.sql.pivotMaxValues`.
const MAX_PIVOT_VALUES: i32 = 10_000;

impl<'a> Converter<'a> {
    pub(super) fn aggregate(&mut self, frame: &proto::Relation, aggregate: &'a proto::Aggregate) -> Result<Relation> {
        let (items, aggregates) =
            (self.expressions(&aggregate.grouping_expressions)?, self.expressions(&aggregate.aggregate_expressions)?);
        let keys = Grouping::keys_of(&items);
        let units = || keys.iter().map(|key| vec![key.clone()]).collect();
        let grouping = match aggregate.group_type() {
            GroupType::Groupby => Grouping::Keys(keys),
            GroupType::Rollup => GroupingSets::rollup(units()).into(),
            GroupType::Cube => GroupingSets::cube(units())?.into(),
            GroupType::GroupingSets => {
                let add = |sets: GroupingSets, set: &'a proto::aggregate::GroupingSets| {
                    Result::<_>::Ok(sets.chain(GroupingSets::one(
                        self.expressions(&set.grouping_set)?.iter().map(Expression::unnamed).collect(),
                    )))
                };
                aggregate.grouping_sets.iter().try_fold(GroupingSets::none(keys), add)?.into()
            }
            GroupType::Pivot => {
                let pivot = required(aggregate.pivot.as_ref())?;
                let (column, values) =
                    (self.part(pivot.col.as_ref())?, pivot.values.iter().map(literal).collect::<Result<_>>()?);
                let input = self.input(&aggregate.input)?;
                return self.pivot(frame, input, Pivot { keys: Some(items), column, values, aggregates });
            }
            GroupType::Unspecified => return Err(malformed("a grouping is of no known kind")),
        };
        Ok(relation(RelationKind::Aggregate(self.input(&aggregate.input)?, grouping, [items, aggregates].concat())))
    }

    /// Without values, it runs a query for all that the column has.
    pub(super) fn pivot(&self, frame: &proto::Relation, input: Relation, mut pivot: Pivot) -> Result<Relation> {
        if pivot.values.is_empty() {
            pivot.values = self.state.remember(frame, || {
                let distinct =
                    relation(RelationKind::Distinct(project(input.clone(), [alias(pivot.column.clone(), "value")])));
                let sorted = relation(RelationKind::Sort(distinct, Ordering::Keys(vec![ascending(column("value"))])));
                let (columns, rows) = values_of(&self.state.host, &first_rows(sorted, MAX_PIVOT_VALUES + 1))?;
                if rows.len() > MAX_PIVOT_VALUES as usize {
                    let message = format!("The pivot column has more than {MAX_PIVOT_VALUES} values.");
                    return Err(
                        Error::new("PIVOT_VALUE_LIMIT_EXCEEDED", message).with_help("list the values in `pivot`")
                    );
                }
                Ok(rows.into_iter().flatten().map(|value| constant(value, columns[0].data_type.clone())).collect())
            })?;
        }
        Ok(relation(RelationKind::Pivot(input, pivot)))
    }
}
