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
use std::sync::LazyLock;

use clap::{CommandFactory, Parser};

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let backends = Vec::from_iter(planforge::available_backends().chain(["spark"]));
    format!("{} (backends: {})", env!("CARGO_PKG_VERSION"), backends.join(", "))
});

const EXAMPLES: &str = "\
Examples:
  planforge run --data tables -e 'select count(*) from sales'
  planforge optimize --data tables --rules team.rules report.sql
  planforge compare --data tables report.sql
  planforge rules check team.rules
  planforge shell --data tables
  planforge serve --data tables";

/// A programmable query optimizer for Spark SQL
#[derive(Parser)]
#[command(name = "planforge", version = VERSION.as_str(), after_help = EXAMPLES)]
enum Command {
    /// Show a query's plan before and after optimization
    #[command(
        after_help = "Examples:\n  planforge optimize --data tables report.sql\n  planforge optimize --data tables --format html report.sql > plan.html"
    )]
    Optimize(commands::optimize::Arguments),
    /// Run a script of statements
    #[command(
        after_help = "Examples:\n  planforge run --table sales=sales.csv -e 'select count(*) from sales'\n  planforge run --data tables --format csv --output out.csv report.sql"
    )]
    Run(commands::run::Arguments),
    /// List the rules, check them, or see why one did or did not fire
    #[command(subcommand)]
    #[command(
        after_help = "Examples:\n  planforge rules list\n  planforge rules check team.rules\n  planforge rules why prune-partitions --data tables report.sql"
    )]
    Rules(commands::rules::Command),
    /// Run a query on every backend and unoptimized, and see whether all agree
    #[command(after_help = "Examples:\n  planforge compare --data tables --rules team.rules report.sql")]
    Compare(commands::compare::Arguments),
    /// Answer PySpark programs, as a Spark Connect server
    #[command(
        after_help = "Examples:\n  planforge serve --data tables &\n  SPARK_REMOTE=sc://127.0.0.1:15002 python job.py"
    )]
    Serve(commands::serve::Arguments),
    /// Type statements at a prompt, with history and completion
    #[command(after_help = "Examples:\n  planforge shell --data tables --rules team.rules")]
    Shell(commands::shell::Arguments),
    /// Print the script by which a shell completes these commands and their flags
    #[command(
        after_help = "Examples:\n  planforge completions bash > ~/.local/share/bash-completion/completions/planforge"
    )]
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !planforge::is_reader_panic(panic) {
            print(panic);
        }
    }));
    let outcome = match Command::parse() {
        Command::Optimize(arguments) => commands::optimize::execute(&arguments),
        Command::Run(arguments) => commands::run::execute(&arguments),
        Command::Rules(command) => commands::rules::execute(&command),
        Command::Compare(arguments) => commands::compare::execute(&arguments),
        Command::Serve(arguments) => commands::serve::execute(&arguments),
        Command::Shell(arguments) => commands::shell::execute(&arguments),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "planforge", &mut script);
            destination::write_to(None, |sink| Ok(sink.write_all(&script)?))
        }
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
