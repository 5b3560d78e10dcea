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
    let name_width = column_width(rules.iter().map(|rule| &*rule.name));
    let file_width = column_width(rules.iter().map(|rule| &*rule.file));
    destination::write_to(None, |sink| {
        for rule in &rules {
            let (name, phase, file, sentence) = (&rule.name, rule.phase, &rule.file, &rule.sentence);
            writeln!(sink, "{name:name_width$}  {phase:9}  {file:file_width$}  {sentence}")?;
        }
        Ok(())
    })
}

/// That of the longest text. One that is longer than a line sticks out.
fn column_width<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(|text| text.chars().count()).filter(|width| *width <= 120).max().unwrap_or(0)
}
