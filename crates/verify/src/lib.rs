//! Looks for wrong answers: a naive interpreter, generated tables and queries, and the checker of rules.
//!
//! A pass is evidence from so many trials, and no proof.

mod agreement;
pub mod cells;
mod check;
mod choices;
mod counterexample;
mod database;
mod difference;
mod examples;
mod facts;
pub mod generate;
mod interpreter;
mod latitude;
mod rows;
mod subqueries;
mod table;
mod unread;
mod values;
mod variations;
mod volatile;
mod window;

pub use agreement::{Leeway, Mismatch, first_out_of_order};
pub use check::{Verdict, check_rule};
pub use facts::{FactCheck, Finding, check_facts};
pub use interpreter::{Stop, interpret};
pub use latitude::{Latitude, Probe};
pub use rows::{Row, rows_of};
pub use unread::computes_unread_column;
