//! The product's tests, on every backend that the build has. They are one binary, because each binary that links
//! the engines costs a long link.

mod cases;
mod cells;
mod cluster;
mod comparisons;
mod database_server;
mod databases;
mod declarations;
mod errors;
mod examples;
mod folder;
mod formats;
mod measures;
mod models;
mod object_store;
mod object_store_writes;
mod order;
mod patterns;
mod pictures;
mod plans;
mod pyspark;
mod python;
mod reading;
mod rule_checks;
mod rule_files;
mod rule_language;
mod s3_server;
mod server;
mod snapshots;
mod spilling;
mod statistics;
mod tables;
mod tutorial;
mod why;
mod writing;
