//! Runs plans built by hand, and compares their rows with those of naive loops and of the parquet crate's reader.

mod aggregates;
mod fixture;
mod joins;
mod pipelines;
mod scans;
