//! `planforge optimize`: explains a script's last query, after the statements before it that set things up.
//! No query is run.

use std::io::{self, Write};
use std::time::Duration;

use planforge::{Error, Explanation, Statement, Tree};
use serde_json::{Value, json};

use crate::destination;
use crate::failure::{Failure, warn};
use crate::options::{ScriptOptions, SessionOptions};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    script: ScriptOptions,
    /// How the plans are written
    #[arg(long, default_value = "text")]
    format: Format,
    /// Also show the backend's own form of the plan
    #[arg(long)]
    lowered: bool,
    #[command(flatten)]
    session: SessionOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Indented trees
    Text,
    /// One object
    Json,
}

pub fn execute(arguments: &Arguments) -> Result<(), Failure> {
    let mut session = arguments.session.session()?;
    let statements = arguments.script.statements()?;
    let Some(last) = statements.iter().rposition(Statement::is_query) else {
        return Err(Error::new("NO_QUERY", "The script has no query to optimize.").into());
    };
    for statement in statements[..last].iter().filter(|statement| !statement.is_query()) {
        warn(session.run(statement)?.warnings());
    }
    let query = &statements[last];
    let explanation = if arguments.lowered { session.explain_lowered(query)? } else { session.explain(query)? };
    warn(&explanation.warnings);
    destination::write_to(None, |sink| match arguments.format {
        Format::Text => Ok(write_text(&explanation, sink)?),
        Format::Json => Ok(writeln!(sink, "{}", to_json(&explanation))?),
    })
}

fn write_text(explanation: &Explanation, sink: &mut dyn Write) -> io::Result<()> {
    let Explanation { before, after, lowered, rules_applied, planning_time, metadata_time, .. } = explanation;
    writeln!(sink, "Before\n{before}\nAfter\n{after}")?;
    if let Some(lowered) = lowered {
        writeln!(sink, "Lowered\n{}\n", lowered.trim_end())?;
    }
    writeln!(
        sink,
        "Rules applied: {}",
        if rules_applied.is_empty() { "none".into() } else { rules_applied.join(", ") }
    )?;
    let (planning, metadata) = (milliseconds(*planning_time), milliseconds(*metadata_time));
    writeln!(sink, "Planning time: {planning:.1} ms, and {metadata:.1} ms for the tables' metadata")
}

fn to_json(explanation: &Explanation) -> Value {
    let mut object = json!({
        "rules_applied": explanation.rules_applied,
        "warnings": explanation.warnings,
        "planning_ms": milliseconds(explanation.planning_time),
        "metadata_ms": milliseconds(explanation.metadata_time),
    });
    object["before"] = tree(&explanation.before);
    object["after"] = tree(&explanation.after);
    if let Some(lowered) = &explanation.lowered {
        object["lowered"] = lowered.as_str().into();
    }
    object
}

fn tree(node: &Tree) -> Value {
    let rows = node.rows.map(|rows| rows.ceil() as u64);
    let mut object = json!({ "operator": node.line.operator, "detail": node.line.detail, "rows": rows });
    object["inputs"] = node.inputs.iter().map(tree).collect();
    object
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
