//! A lazy DataFrame in the shape of PySpark's. It builds the plan that the same query in SQL has, and so gives the
//! same answers, column names and errors.
//!
//! A [`DataFrame`] is only a plan, and is cheap to clone. Its steps cannot fail: a mistake in one is reported by the
//! first action, which is also what takes the [`Session`].
//!
//! ```
//! use planforge::dataframe::functions::{col, sum};
//!
//! let session = planforge::Session::new()?;
//! let totals = session
//!     .range(0, 10)
//!     .with_column("parity", col("id") % 2)
//!     .group_by(["parity"])
//!     .agg([sum("id").alias("total")])
//!     .filter(col("total").gt(20));
//! assert_eq!(totals.columns(&session)?, ["parity", "total"]);
//! assert_eq!(totals.count(&session)?, 1);
//! # Ok::<(), planforge::Error>(())
//! ```

mod actions;
mod column;
pub mod functions;
mod grouped;
mod operand;
mod reader;
mod steps;
mod window;
mod writer;

pub use column::{Column, SortKey};
pub use grouped::GroupedData;
pub use operand::Operand;
use planforge_binder::unresolved::{Name, Relation, RelationKind};
use planforge_ir::{Error, Result};
use planforge_sql::StatementKind;
pub use planforge_storage::SaveMode;
pub use reader::Reader;
pub use steps::JoinType;
pub use window::Window;
pub use writer::Writer;

use crate::Session;

/// The plan of a table. Nothing is read until an action such as [`collect`](DataFrame::collect) asks for it.
#[derive(Clone, Debug)]
#[must_use = "a DataFrame does nothing until an action runs it"]
pub struct DataFrame {
    /// Or the first mistake that was made in building it.
    relation: Result<Relation>,
}

impl DataFrame {
    fn of(kind: Result<RelationKind>) -> DataFrame {
        DataFrame { relation: kind.map(|kind| Relation::new(kind, None)) }
    }

    pub(crate) fn over(relation: Relation) -> DataFrame {
        DataFrame { relation: Ok(relation) }
    }

    pub(crate) fn relation(&self) -> Result<Relation> {
        self.relation.clone()
    }

    /// One more step over this frame.
    fn then(&self, step: impl FnOnce(Relation) -> Result<RelationKind>) -> DataFrame {
        DataFrame::of(self.relation().and_then(step))
    }
}

/// Names that are taken as they are, with any dot or backtick.
fn names(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Name> {
    texts.into_iter().map(|text| Name::new(text.as_ref())).collect()
}

impl Session {
    /// Starts to describe files to read.
    pub fn read(&self) -> Reader {
        Reader::new()
    }

    /// A table or a view. Its name is looked up by each action.
    pub fn table(&self, name: &str) -> DataFrame {
        DataFrame::of(column::name_parts(name).map(RelationKind::Table))
    }

    /// A BIGINT column `id` of the numbers from `start` up to `end`, which is left out.
    pub fn range(&self, start: i64, end: i64) -> DataFrame {
        let bounds = column::expressions([functions::lit(start), functions::lit(end)]);
        DataFrame::of(bounds.map(|bounds| RelationKind::TableFunction(Name::new("range"), bounds)))
    }

    /// One SQL query, as a frame to build on. [`sql`](Session::sql) runs any statement at once.
    pub fn query(&self, sql: &str) -> DataFrame {
        let relation = planforge_sql::parse(sql).and_then(|statements| match statements.as_slice() {
            [planforge_sql::Statement { kind: StatementKind::Query(relation), .. }] => Ok(relation.clone()),
            _ => Err(Error::new("PARSE_SYNTAX_ERROR", "A DataFrame is made of exactly one query.")),
        });
        DataFrame { relation: relation.map_err(|error| error.in_file("<query>", sql)) }
    }
}
