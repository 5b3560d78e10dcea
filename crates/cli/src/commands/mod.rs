//! A module for each subcommand, with its arguments and its `execute`.

pub mod compare;
pub mod optimize;
pub mod rules;
pub mod run;
pub mod serve;
pub mod shell;
