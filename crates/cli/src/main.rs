//! The `planforge` command line. Results go to standard output and all else to standard error. It exits with 0 on
//! success, 1 on a refusal or failure, and 2 on a wrong call.

mod allocator;
mod commands;
mod destination;
mod explanation;
mod failure;
mod formats;
mod options;
mod ticker;

use std::process::ExitCode;

use clap::Parser;

/// A programmable query optimizer for Spark SQL
#[derive(Parser)]
#[command(name = "planforge", version)]
enum Command {
    /// Show a query's plan before and after optimization
    Optimize(commands::optimize::Arguments),
    /// Run a script of statements
    Run(commands::run::Arguments),
    /// List the rules, check them, or see why one did or did not fire
    #[command(subcommand)]
    Rules(commands::rules::Command),
    /// Run a query on every backend and unoptimized, and see whether all agree
    Compare(commands::compare::Arguments),
    /// Answer PySpark programs, as a Spark Connect server
    Serve(commands::serve::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Optimize(arguments) => commands::optimize::execute(&arguments),
        Command::Run(arguments) => commands::run::execute(&arguments),
        Command::Rules(command) => commands::rules::execute(&command),
        Command::Compare(arguments) => commands::compare::execute(&arguments),
        Command::Serve(arguments) => commands::serve::execute(&arguments),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
