//! A module for each subcommand, with its `Arguments` and its `execute`.

pub mod optimize;
pub mod run;
