//! Benchmark workloads: their data, their queries, and what counts as a right answer to each.

mod answer;
mod check;
mod dataset;
pub mod growth;
pub mod jobs;
pub mod log;
mod query;
pub mod rules;
mod shuffle;
pub mod skew;
pub mod spark;
pub mod spilling;
pub mod tpcds;
pub mod tpch;
mod workload;

pub use answer::{Answer, Cell};
pub use check::{Reference, Tolerance};
pub use dataset::keep;
pub use query::Query;
pub use workload::{Case, Workload};
