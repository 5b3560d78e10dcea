//! `planforge rules`: lists the rules, checks them, and says what one did with a query.

mod check;
pub mod why;

use planforge::Session;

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
    /// Look for tables on which a rule changes an answer, and test declared facts against the tables given
    Check(check::Arguments),
    /// Show where a rule fired on a query and whether it won, or what stopped it
    Why(why::Arguments),
}

pub fn execute(command: &Command) -> Result<(), Failure> {
    match command {
        Command::List { session } => list(&session.session()?),
        Command::Check(arguments) => check::execute(arguments),
        Command::Why(arguments) => why::execute(arguments),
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
