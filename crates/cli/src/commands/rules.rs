//! `planforge rules`: lists the rules, and checks them.

use std::path::PathBuf;

use planforge::{Error, Session, Verdict};

use crate::destination;
use crate::failure::Failure;
use crate::options::SessionOptions;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each rule's name, phase, file and sentence
    List {
        #[command(flatten)]
        session: SessionOptions,
    },
    /// Look for tables on which a rule changes an answer
    Check {
        /// Rule files, or folders of them [default: the built-in rules]
        paths: Vec<PathBuf>,
    },
}

pub fn execute(command: &Command) -> Result<(), Failure> {
    match command {
        Command::List { session } => list(&session.session()?),
        Command::Check { paths } => check(paths),
    }
}

fn list(session: &Session) -> Result<(), Failure> {
    let rules = session.rules();
    let name_width = rules.iter().map(|rule| rule.name.chars().count()).max().unwrap_or(0);
    let file_width = rules.iter().map(|rule| rule.file.chars().count()).max().unwrap_or(0);
    destination::write_to(None, |sink| {
        for rule in &rules {
            let (name, phase, file, sentence) = (&rule.name, rule.phase, &rule.file, &rule.sentence);
            writeln!(sink, "{name:name_width$}  {phase:9}  {file:file_width$}  {sentence}")?;
        }
        Ok(())
    })
}

fn check(paths: &[PathBuf]) -> Result<(), Failure> {
    let mut session = Session::new()?;
    let built_in = if paths.is_empty() { 0 } else { session.rules().len() };
    paths.iter().try_for_each(|path| session.add_rules(path))?;
    let (rules, mut failed) = (session.rules().split_off(built_in), 0);
    destination::write_to(None, |sink| {
        for name in rules.iter().map(|rule| &rule.name) {
            let verdict = session.check_rule(name)?;
            failed += usize::from(!matches!(verdict, Verdict::Passed { .. }));
            match verdict {
                Verdict::Passed { firings, trials } => {
                    writeln!(sink, "passed     {name}: no difference in {trials} trials of {firings} firing(s)")?;
                }
                Verdict::Wrong(proof) => write!(sink, "wrong      {name}\n{proof}")?,
                Verdict::Unchecked(reason) => writeln!(sink, "unchecked  {name}: {reason}")?,
            }
            sink.flush()?;
        }
        Ok(())
    })?;
    let message = format!("{failed} of {} rules are wrong or unchecked.", rules.len());
    if failed == 0 { Ok(()) } else { Err(Error::new("RULE_CHECK_FAILED", message).into()) }
}
