//! `planforge optimize`: explains a script's last query.

use planforge::Details;

use crate::destination;
use crate::explanation::{dot, html, json, text};
use crate::failure::{Failure, warn};
use crate::options::{ScriptOptions, SessionOptions};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    script: ScriptOptions,
    /// How the plans are written
    #[arg(long, default_value = "text")]
    format: Format,
    /// Also show each pass and each firing of a rule
    #[arg(long)]
    trace: bool,
    /// Also show the backend's own form of the plan
    #[arg(long)]
    lowered: bool,
    /// Also run the query, and show what each operator did
    #[arg(long)]
    analyze: bool,
    #[command(flatten)]
    session: SessionOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Indented trees
    Text,
    /// One object
    Json,
    /// A graph for Graphviz
    Dot,
    /// One page with pictures, the rules behind the changes and the alternatives that lost
    Html,
    /// The plan for Spark, as SQL with hints
    Sql,
}

pub fn execute(arguments: &Arguments) -> Result<(), Failure> {
    if matches!(arguments.format, Format::Dot | Format::Sql)
        && (arguments.trace || arguments.lowered || arguments.analyze)
    {
        return Err(Failure::WrongCall("--format dot and sql have no place for --trace, --lowered or --analyze"));
    }
    let mut session = arguments.session.session()?;
    let query = arguments.script.last_query(&mut session)?;
    let mut details = Details::default();
    if arguments.format == Format::Sql {
        session.set_backend("spark")?;
    }
    details.lowered = arguments.lowered || arguments.format == Format::Sql;
    details.measures = arguments.analyze;
    details.trace = arguments.trace || matches!(arguments.format, Format::Dot | Format::Html);
    let explanation = session.explain_with(&query, details)?;
    warn(&explanation.warnings);
    destination::write_to(None, |sink| {
        Ok(match arguments.format {
            Format::Text => text::write(&explanation, sink),
            Format::Json => json::write(&explanation, sink),
            Format::Dot => dot::write(&explanation, sink),
            Format::Sql => sink.write_all(explanation.lowered.as_deref().unwrap_or_default().as_bytes()),
            Format::Html => html::write(&explanation, query.text(), sink),
        }?)
    })
}
