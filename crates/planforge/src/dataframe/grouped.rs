//! Groups, subtotals and pivots.

use arrow::array::AsArray;
use planforge_binder::unresolved::{Grouping, GroupingSets, Pivot, RelationKind};
use planforge_ir::{Error, Result};

use super::column::expressions;
use super::functions::{col, count, lit};
use super::{Column, DataFrame, Operand};
use crate::Session;

/// Spark's `spark.sql.pivotMaxValues`.
const MAX_PIVOT_VALUES: usize = 10_000;

/// A frame's groups, which [`agg`](GroupedData::agg) makes a frame of.
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupedData {
    input: DataFrame,
    keys: Vec<Column>,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Plain,
    Rollup,
    Cube,
    /// The column and its values.
    Pivot(Column, Vec<Column>),
}

impl DataFrame {
    fn grouped(&self, keys: impl IntoIterator<Item = impl Into<Column>>, shape: Shape) -> GroupedData {
        GroupedData { input: self.clone(), keys: keys.into_iter().map(Into::into).collect(), shape }
    }

    /// A group for each value of the keys.
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        self.grouped(keys, Shape::Plain)
    }

    /// Groups by each prefix of the keys.
    pub fn rollup(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        self.grouped(keys, Shape::Rollup)
    }

    /// Groups by each subset of the keys.
    pub fn cube(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        self.grouped(keys, Shape::Cube)
    }

    /// One row of aggregates over all rows.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Column>) -> DataFrame {
        self.group_by(Vec::<Column>::new()).agg(aggregates)
    }
}

impl GroupedData {
    /// A row for each group, with its keys and then these aggregates.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Column>) -> DataFrame {
        self.input.then(|input| {
            let (items, aggregates) = (expressions(self.keys.clone())?, expressions(aggregates)?);
            let keys = Grouping::keys_of(&items);
            let units = || keys.iter().map(|key| vec![key.clone()]).collect();
            let grouping = match &self.shape {
                Shape::Plain => Grouping::Keys(keys),
                Shape::Rollup => GroupingSets::rollup(units()).into(),
                Shape::Cube => GroupingSets::cube(units())?.into(),
                Shape::Pivot(column, values) => {
                    let (column, values) = (column.expression.clone()?, expressions(values.clone())?);
                    return Ok(RelationKind::Pivot(input, Pivot { keys: Some(items), column, values, aggregates }));
                }
            };
            Ok(RelationKind::Aggregate(input, grouping, [items, aggregates].concat()))
        })
    }

    /// A row for each group, with its keys and its number of rows as `count`.
    pub fn count(&self) -> DataFrame {
        self.agg([count(lit(1)).alias("count")])
    }

    /// Has each aggregate computed once for each of these values of a column, in a column named after the value.
    pub fn pivot(&self, column: impl Into<Column>, values: impl IntoIterator<Item = impl Operand>) -> GroupedData {
        let misuse = match self.shape {
            Shape::Plain => None,
            Shape::Pivot(..) => Some(Error::new("REPEATED_CLAUSE", "`pivot` can be used only once.")),
            Shape::Rollup | Shape::Cube => {
                Some(Error::new("UNSUPPORTED_FEATURE.PIVOT_AFTER_GROUP_BY", "`pivot` can only follow `group_by`."))
            }
        };
        let input = misuse.map_or_else(|| self.input.clone(), |misuse| self.input.then(|_| Err(misuse)));
        input.grouped(self.keys.clone(), Shape::Pivot(column.into(), values.into_iter().map(lit).collect()))
    }

    /// A [`pivot`](GroupedData::pivot) on all values of the column, in their order. It runs a query to find them.
    pub fn pivot_all(&self, session: &Session, column: impl Into<Column>) -> Result<GroupedData> {
        let column = column.into();
        let distinct = self.input.select([column.clone().alias("value")]).distinct();
        let ordered = distinct.select([col("value").cast("string").alias("text")]).order_by(["value"]);
        let mut values = Vec::new();
        for batch in ordered.limit(MAX_PIVOT_VALUES + 1).collect(session)? {
            values.extend(batch.column(0).as_string::<i32>().iter().map(lit));
        }
        if values.len() > MAX_PIVOT_VALUES {
            let message = format!("The pivot column has more than {MAX_PIVOT_VALUES} values.");
            return Err(Error::new("PIVOT_VALUE_LIMIT_EXCEEDED", message).with_help("list the values with `pivot`"));
        }
        Ok(self.pivot(column, values))
    }
}
