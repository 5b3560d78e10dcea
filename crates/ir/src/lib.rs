//! The intermediate representation that every front end builds and every backend runs.
//!
//! Nothing in it is implicit: each cast, result type, NULL order and fail-or-NULL choice is written
//! down. Columns are told apart by id, and an operator's result is a bag of rows over a set of ids.

mod aggregate;
mod column;
mod detached;
mod error;
mod expr;
mod foreign;
mod interrupt;
mod operator;
mod plan;
pub mod print;
mod profile;
mod secrets;
mod table;
mod types;
mod validate;
mod value;
mod window;

pub use aggregate::{Aggregate, AggregateCall, NamedAggregate};
pub use column::{Column, ColumnAllocator, ColumnId, ColumnSet};
pub use detached::spawn_detached;
pub use error::{Error, Result, Span, nearest_name, panic_message};
pub use expr::{Comparison, EvalMode, Expr, Function, Op, Subquery, SubqueryKind};
pub use foreign::{Foreign, ForeignKernel, Traits};
pub use interrupt::Interrupt;
pub use operator::{
    Distribution, Explode, HashJoin, Join, JoinKey, JoinKind, Limit, Operator, Projection, Range, Scan, ScanColumn,
    SharedId, SortKey, Union, Values,
};
pub use plan::{Output, Plan, Query};
pub use profile::{Abilities, Costs, Profile};
pub use table::{
    ColumnStatistics, ColumnSummary, Field, Partition, PartitionSet, Sample, Split, Summary, Table, TableRef,
};
pub use types::{DataType, IntervalUnit, StructField};
pub use validate::{fault, validate};
pub use value::{MICROS_PER_DAY, Value};
pub use window::{Frame, FrameBound, Window, WindowCall, WindowFunction};

/// Runs one step of a recursion over a user's query, on a new stack segment if this one is nearly full.
pub fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}
