//! Looks for tables on which a rule changes an answer.
//!
//! The two sides of each firing are run by a naive interpreter on small generated tables. A pass is evidence from so
//! many trials, and no proof.

mod check;
mod counterexample;
mod database;
mod interpreter;
mod rows;
mod table;
mod values;
mod variations;

pub use check::{Verdict, check_rule};
