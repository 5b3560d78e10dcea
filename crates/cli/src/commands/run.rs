//! `planforge run`: runs every statement of a script, in order, and stops at the first that fails.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::destination;
use crate::explanation::text;
use crate::failure::{Failure, warn};
use crate::formats::{self, Format};
use crate::options::{ScriptOptions, SessionOptions};
use crate::ticker::Ticker;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    script: ScriptOptions,
    /// How results are written
    #[arg(long, default_value = "table")]
    format: Format,
    /// Write to this file, which a failure leaves as it was
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Do only the planning that execution cannot do without
    #[arg(long)]
    no_optimize: bool,
    /// After each statement, show its plan with what each operator did, on standard error
    #[arg(long)]
    analyze: bool,
    #[command(flatten)]
    session: SessionOptions,
}

pub fn execute(arguments: &Arguments) -> Result<(), Failure> {
    arguments.session.check_remote_is_used()?;
    let mut session = arguments.session.session()?;
    session.set_optimizing(!arguments.no_optimize);
    session.set_measuring(arguments.analyze);
    let statements = arguments.script.statements()?;
    let is_seen = arguments.output.is_none() && io::stdout().is_terminal();
    destination::write_to(arguments.output.as_deref(), |sink| {
        // Once the reader has gone, the statements that change something must still run.
        let mut has_reader = true;
        for (place, statement) in statements.iter().enumerate() {
            if !has_reader && statement.is_query() {
                continue;
            }
            let mut ticker = Ticker::start(session.progress());
            let rows = session.run(statement)?;
            if !rows.warnings().is_empty() {
                ticker.stop();
                warn(rows.warnings());
                ticker = Ticker::start(session.progress());
            }
            let notices = rows.notices();
            let written = if arguments.format == Format::Table && statement.is_explain() {
                formats::write_lines(rows, &mut ticker.before(sink, is_seen))
            } else if arguments.format == Format::Table || place + 1 == statements.len() {
                arguments.format.write(rows, &mut ticker.before(sink, is_seen))
            } else {
                rows.discard().map(drop).map_err(Failure::from)
            };
            match written.and_then(|()| Ok(sink.flush()?)) {
                Err(failure) if failure.is_closed_pipe() => has_reader = false,
                other => other?,
            }
            ticker.stop();
            warn(&notices.take());
            if let Some(plan) = session.take_measured_plan()? {
                // If standard error is closed, nobody is left to tell.
                let _ = text::write_measured(&plan, &mut io::stderr().lock());
            }
        }
        Ok(())
    })
}
