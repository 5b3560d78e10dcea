//! Relations that turn rows into columns or columns into rows, and the steps of a DataFrame that depend on its columns.

use std::sync::Arc;

use super::{Expression, Name};
use crate::Key;

/// `LATERAL VIEW [OUTER] generator name AS columns`.
#[derive(Clone, Debug, PartialEq)]
pub struct LateralView {
    /// The call.
    pub generator: Expression,
    /// Whether a row for which it gives nothing stays.
    pub outer: bool,
    /// What qualifies its columns.
    pub name: Option<Name>,
    /// Their names, or none for the generator's own.
    pub columns: Vec<Name>,
}

/// `PIVOT (aggregates FOR column IN (values))`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pivot {
    /// What is grouped by. Without it, that is every column that the rest does not read.
    pub keys: Option<Vec<Expression>>,
    /// What is compared with the values. Several columns are a row.
    pub column: Expression,
    /// Constants or rows of them, each perhaps with an alias.
    pub values: Vec<Expression>,
    /// Each perhaps with an alias.
    pub aggregates: Vec<Expression>,
}

/// `UNPIVOT (value_columns FOR name_column IN (groups))`.
#[derive(Clone, Debug, PartialEq)]
pub struct Unpivot {
    /// What is kept. Without it, that is every column that no group has.
    pub keys: Option<Vec<Expression>>,
    /// For each row that is made, its columns, and its name unless that is made of theirs. None means each column that is
    /// not kept.
    pub groups: Vec<(Vec<Expression>, Option<Name>)>,
    /// Takes a group's name.
    pub name_column: Name,
    /// Take a group's columns.
    pub value_columns: Vec<Name>,
    /// Whether a row whose values are all NULL stays.
    pub include_nulls: bool,
}

/// A step of a DataFrame that SQL could not write without knowing the input's columns. Each means what PySpark's
/// method does.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// `withColumns`: each replaces the column of its name, or is added.
    WithColumns(Vec<(Name, Expression)>),
    /// `withColumnsRenamed`, from the first name to the second.
    Rename(Vec<(Name, Name)>),
    /// `drop`. A column that is not there is passed over.
    Drop(Vec<Vec<Name>>),
    /// The same, where each name must stand for at most one column.
    DropEach(Vec<Vec<Name>>),
    /// Gives the columns of each name this JSON as their metadata.
    Annotate(Vec<(Name, Arc<str>)>),
    /// `dropDuplicates`: any one of the rows that are alike in these columns.
    DropDuplicates(Vec<Name>),
    /// `fillna`: a literal for those among these columns, or among all, whose type it suits.
    FillNulls(Expression, Vec<Vec<Name>>),
    /// `fillna`: a literal for each of these columns, which is cast to its type.
    FillEach(Vec<(Vec<Name>, Expression)>),
    /// `replace`: each second literal for the first, in those among these columns, or among all, that it suits.
    Replace(Vec<(Expression, Expression)>, Vec<Vec<Name>>),
    /// `dropna`: keeps the rows with at least so many values, or all, among these columns, or all.
    DropNulls(Option<usize>, Vec<Name>),
    /// One part of `randomSplit`: the rows whose lot, by a seed, lies from the first share up to the second.
    Split(f64, f64, i64),
    /// `tail`: the last so many rows.
    Tail(u64),
    /// The same rows, whose columns [`Name::of_frame`] can now qualify.
    Tag(i64),
    /// The same rows, which are read from the cache with this key while there is one.
    Cached(Key),
}
