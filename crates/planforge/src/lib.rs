//! A programmable query optimizer for Spark SQL. A [`Session`] plans a query by rules that are plain text, and runs
//! the plan on one of several engines, each of which gives Spark's answer.
//!
//! ```
//! let mut session = planforge::Session::new()?;
//! let rows = session.sql("SELECT k, sum(v) FROM VALUES (1, 2), (1, 3), (2, 4) AS t(k, v) GROUP BY k")?;
//! let batches = rows.collect::<planforge::Result<Vec<_>>>()?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
//! # Ok::<(), planforge::Error>(())
//! ```

mod assignment;
mod backends;
mod comparison;
pub mod dataframe;
mod explanation;
mod memory;
pub mod ml;
mod namespace;
mod rows;
mod rules;
mod session;
mod settings;
mod statement;

pub use arrow;
pub use backends::{available_backends, backend_names};
pub use comparison::{Agreement, Comparison, Disagreement, Run};
pub use dataframe::{Column, DataFrame};
pub use explanation::{Details, Explanation};
pub use planforge_backend::{Progress, Step};
pub use planforge_ir::print::{Diff, Line, Measures, Reading, Tree};
pub use planforge_ir::{Error, Interrupt, Result, Span};
pub use planforge_optimizer::{Alternative, Choice, Cost, Firing, GraphSize, Miss, Outcome, Pass, Trace, Why};
pub use planforge_storage::is_reader_panic;
pub use planforge_verify::{FactCheck, Finding, Verdict};
pub use rows::{Notices, Rows};
pub use rules::RuleSummary;
pub use session::Session;
#[doc(hidden)]
pub use session::host::{FrameColumn, Host};
pub use statement::{Statement, read_text, read_text_from};
