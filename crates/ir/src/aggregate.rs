//! Grouping and aggregate calls.

use crate::{Column, DataType, Expr, Function};

/// A call of an aggregate function of the registry. `count(*)` is `count` without arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    /// The function, and what it does on overflow.
    pub function: Function,
    /// Its arguments, evaluated only on the rows that pass `filter`.
    pub args: Vec<Expr>,
    /// Whether equal arguments count once.
    pub distinct: bool,
    /// `FILTER (WHERE …)`.
    pub filter: Option<Expr>,
    /// The type of its result.
    pub data_type: DataType,
}

impl AggregateCall {
    /// Its arguments and its filter.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(&self.filter)
    }

    /// The same call with each argument and the filter replaced.
    pub fn map_expressions(&self, mut map: impl FnMut(&Expr) -> Expr) -> AggregateCall {
        let args = self.args.iter().map(&mut map).collect();
        AggregateCall { args, filter: self.filter.as_ref().map(map), data_type: self.data_type.clone(), ..*self }
    }
}

/// An aggregate call, and the column that takes its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedAggregate {
    /// The result.
    pub column: Column,
    /// The call.
    pub call: AggregateCall,
}

/// One row for each group. Without keys there is exactly one group, even of no rows.
///
/// NULLs group together, and so do all NaNs and the two zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// Columns of the input, which keep their ids.
    pub keys: Vec<Column>,
    /// What is computed for each group.
    pub aggregates: Vec<NamedAggregate>,
}
