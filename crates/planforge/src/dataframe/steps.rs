//! The steps that make one frame of another.

use planforge_binder::unresolved::{
    Edit, Expression, JoinConstraint, Name, Ordering, RelationKind, SetOperator, Unpivot,
};
use planforge_ir::{Error, JoinKind, Result};

use super::column::{expressions, name_parts, sort_items};
use super::functions::lit;
use super::{Column, DataFrame, Operand, SortKey, names};

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinType {
    /// The pairs that match.
    Inner,
    /// Those, and the other rows of the left side, padded with NULLs.
    Left,
    /// Those, and the other rows of the right side.
    Right,
    /// Those, and the other rows of both sides.
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
}

/// A count of rows. Spark takes it as an INT.
fn row_count(count: usize) -> Result<Option<Expression>> {
    let count = i32::try_from(count).map_or_else(|_| lit(i64::try_from(count).unwrap_or(i64::MAX)), lit);
    count.expression.map(Some)
}

impl DataFrame {
    /// These columns. With an aggregate among them, all rows form one group.
    pub fn select(&self, columns: impl IntoIterator<Item = impl Into<Column>>) -> DataFrame {
        self.then(|input| Ok(RelationKind::Project(input, expressions(columns)?)))
    }

    /// The rows on which the condition is true.
    pub fn filter(&self, condition: Column) -> DataFrame {
        self.then(|input| Ok(RelationKind::Filter(input, condition.expression?)))
    }

    fn edit(&self, edit: Result<Edit>) -> DataFrame {
        self.then(|input| Ok(RelationKind::Edit(input, edit?)))
    }

    /// Replaces the column of this name, or adds one at the end.
    pub fn with_column(&self, name: &str, value: Column) -> DataFrame {
        self.with_columns([(name, value)])
    }

    /// Replaces or adds several columns at once.
    pub fn with_columns(&self, columns: impl IntoIterator<Item = (impl AsRef<str>, Column)>) -> DataFrame {
        let named =
            columns.into_iter().map(|(name, value)| Ok((Name::new(name.as_ref()), value.expression?.unnamed())));
        self.edit(named.collect::<Result<_>>().map(Edit::WithColumns))
    }

    /// Renames a column, if there is one of that name.
    pub fn with_column_renamed(&self, old: &str, new: &str) -> DataFrame {
        self.edit(Ok(Edit::Rename(vec![(Name::new(old), Name::new(new))])))
    }

    /// Renames all columns, in order.
    pub fn to_df(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> DataFrame {
        self.then(|input| Ok(RelationKind::Alias { input, name: None, columns: names(columns) }))
    }

    /// Leaves out these columns, which are named as by [`col`](super::functions::col). One that is not there is passed
    /// over.
    pub fn drop(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> DataFrame {
        self.edit(columns.into_iter().map(|name| name_parts(name.as_ref())).collect::<Result<_>>().map(Edit::Drop))
    }

    /// Gives the frame a name that qualifies its columns, as in `col("orders.id")`.
    pub fn alias(&self, name: &str) -> DataFrame {
        self.then(|input| Ok(RelationKind::Alias { input, name: Some(Name::new(name)), columns: Vec::new() }))
    }

    /// Joins on equal values in columns that both frames have, and that the result has once.
    pub fn join(&self, other: &DataFrame, on: impl IntoIterator<Item = impl AsRef<str>>, how: JoinType) -> DataFrame {
        let on = names(on);
        self.joined(other, Ok(if on.is_empty() { JoinConstraint::None } else { JoinConstraint::Using(on) }), how)
    }

    /// Joins on any condition. [`alias`](DataFrame::alias) tells apart columns of one name.
    pub fn join_on(&self, other: &DataFrame, condition: Column, how: JoinType) -> DataFrame {
        self.joined(other, condition.expression.map(JoinConstraint::On), how)
    }

    /// Every pair of rows.
    pub fn cross_join(&self, other: &DataFrame) -> DataFrame {
        self.joined(other, Ok(JoinConstraint::None), JoinType::Inner)
    }

    fn joined(&self, other: &DataFrame, constraint: Result<JoinConstraint>, how: JoinType) -> DataFrame {
        let kind = match how {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::Semi => JoinKind::Semi,
            JoinType::Anti => JoinKind::Anti,
        };
        self.then(|left| Ok(RelationKind::Join { left, right: other.relation()?, kind, constraint: constraint? }))
    }

    /// Asks that a join builds its table from this frame.
    pub fn broadcast(&self) -> DataFrame {
        self.then(|input| Ok(RelationKind::Broadcast(input, Vec::new())))
    }

    /// The rows in an order.
    pub fn order_by(&self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> DataFrame {
        self.then(|input| match sort_items(keys)? {
            items if items.is_empty() => Err(Error::new("CANNOT_BE_EMPTY", "`order_by` needs at least one column.")),
            items => Ok(RelationKind::Sort(input, Ordering::Keys(items))),
        })
    }

    /// At most so many rows.
    pub fn limit(&self, count: usize) -> DataFrame {
        self.then(|input| Ok(RelationKind::Limit { input, count: row_count(count)?, offset: None }))
    }

    /// The rows after the first so many.
    pub fn offset(&self, count: usize) -> DataFrame {
        self.then(|input| Ok(RelationKind::Limit { input, count: None, offset: row_count(count)? }))
    }

    fn combined(&self, other: &DataFrame, operator: SetOperator, all: bool) -> DataFrame {
        self.then(|first| Ok(RelationKind::SetOperation { operator, all, inputs: vec![first, other.relation()?] }))
    }

    /// `UNION ALL`: the rows of both frames, with columns matched by position.
    pub fn union(&self, other: &DataFrame) -> DataFrame {
        self.combined(other, SetOperator::Union, true)
    }

    /// The rows of both frames, with columns matched by name. If it is allowed, a column that one lacks is NULL there.
    pub fn union_by_name(&self, other: &DataFrame, allow_missing_columns: bool) -> DataFrame {
        self.then(|first| Ok(RelationKind::UnionByName(first, other.relation()?, allow_missing_columns)))
    }

    /// `INTERSECT`.
    pub fn intersect(&self, other: &DataFrame) -> DataFrame {
        self.combined(other, SetOperator::Intersect, false)
    }

    /// `INTERSECT ALL`.
    pub fn intersect_all(&self, other: &DataFrame) -> DataFrame {
        self.combined(other, SetOperator::Intersect, true)
    }

    /// `EXCEPT`.
    pub fn subtract(&self, other: &DataFrame) -> DataFrame {
        self.combined(other, SetOperator::Except, false)
    }

    /// `EXCEPT ALL`.
    pub fn except_all(&self, other: &DataFrame) -> DataFrame {
        self.combined(other, SetOperator::Except, true)
    }

    /// Each row once.
    pub fn distinct(&self) -> DataFrame {
        self.then(|input| Ok(RelationKind::Distinct(input)))
    }

    /// Any one of the rows that are alike in these columns.
    pub fn drop_duplicates(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> DataFrame {
        self.edit(Ok(Edit::DropDuplicates(names(columns))))
    }

    /// Puts a constant for NULL in every column whose type it suits: a number, a string or a boolean.
    pub fn fill_nulls(&self, value: impl Operand) -> DataFrame {
        self.edit(lit(value).expression.map(|value| Edit::FillNulls(value, Vec::new())))
    }

    /// Puts a constant for NULL in each of these columns.
    pub fn fill_nulls_in(&self, values: impl IntoIterator<Item = (impl AsRef<str>, impl Operand)>) -> DataFrame {
        let named =
            values.into_iter().map(|(name, value)| Ok((vec![Name::new(name.as_ref())], lit(value).expression?)));
        self.edit(named.collect::<Result<_>>().map(Edit::FillEach))
    }

    /// The rows without a NULL or a NaN.
    pub fn drop_nulls(&self) -> DataFrame {
        self.edit(Ok(Edit::DropNulls(None, Vec::new())))
    }

    /// The rows that have a value in all of these columns, or with `at_least` in so many. NaN is no value.
    pub fn drop_nulls_in(
        &self,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        at_least: Option<usize>,
    ) -> DataFrame {
        match names(columns) {
            none if none.is_empty() => self.filter(lit(at_least.unwrap_or(0) == 0)),
            columns => self.edit(Ok(Edit::DropNulls(at_least, columns))),
        }
    }

    /// Each row with this chance. One seed gives the same rows again.
    pub fn sample(&self, fraction: f64, seed: Option<i64>) -> DataFrame {
        self.then(|input| {
            if !(0.0..=1.0).contains(&fraction) {
                let message = format!("The sampling fraction ({fraction}) must be between 0 and 1.");
                return Err(Error::new("INVALID_TABLESAMPLE_FRACTION", message));
            }
            Ok(RelationKind::Sample(input, fraction, seed))
        })
    }

    /// A row for each row and each of the `values`, with the `ids`, that column's name and its value. NULLs stay.
    pub fn unpivot(
        &self,
        ids: impl IntoIterator<Item = impl Into<Column>>,
        values: impl IntoIterator<Item = impl Into<Column>>,
        name_column: &str,
        value_column: &str,
    ) -> DataFrame {
        self.then(|input| {
            let unpivot = Unpivot {
                keys: Some(expressions(ids)?),
                groups: expressions(values)?.into_iter().map(|value| (vec![value], None)).collect(),
                name_column: Name::new(name_column),
                value_columns: vec![Name::new(value_column)],
                include_nulls: true,
            };
            Ok(RelationKind::Unpivot(input, unpivot))
        })
    }
}
