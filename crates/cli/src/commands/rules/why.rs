//! `planforge rules why`: what one rule did with a script's last query.

use std::io::{self, Write};

use planforge::{Firing, Miss, Outcome, Why};

use crate::destination;
use crate::explanation::text::write_diff;
use crate::failure::{Failure, warn};
use crate::options::{ScriptOptions, SessionOptions};

/// Of a rule that fires all over a large plan, `optimize --trace` shows the rest.
const FIRINGS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rule's name
    rule: String,
    #[command(flatten)]
    script: ScriptOptions,
    #[command(flatten)]
    session: SessionOptions,
}

pub fn execute(Arguments { rule, script, session }: &Arguments) -> Result<(), Failure> {
    let mut session = session.session()?;
    let query = script.last_query(&mut session)?;
    let (why, warnings) = session.why(rule, &query)?;
    warn(&warnings);
    destination::write_to(None, |sink| Ok(write(rule, why, sink)?))
}

pub fn write(rule: &str, why: Why, sink: &mut dyn Write) -> io::Result<()> {
    match why {
        Why::Fired(firings) => write_firings(rule, firings, sink),
        Why::Missed(miss) => write_miss(rule, &miss, sink),
        Why::Hidden { by, diff } => {
            let other = by.map_or("Another rule".to_owned(), |by| format!("`{by}`"));
            writeln!(sink, "`{rule}` did not fire. {other} comes first, and leaves no place for this:\n")?;
            write_diff(&diff, sink)
        }
        Why::Absent(pattern) => {
            writeln!(sink, "`{rule}` did not fire. Nothing in the plan is like its pattern, {pattern}.")
        }
        _ => writeln!(sink, "`{rule}` did not fire, because it is switched off."),
    }
}

fn write_firings(rule: &str, mut firings: Vec<Firing>, sink: &mut dyn Write) -> io::Result<()> {
    let rank = |firing: &Firing| match firing.outcome {
        Outcome::Used => 0.0,
        Outcome::Lost { cost, .. } => cost.milliseconds(),
        _ => f64::INFINITY,
    };
    firings.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    if firings[0].outcome != Outcome::Known {
        firings.retain(|firing| firing.outcome != Outcome::Known);
    }
    let used = firings.iter().filter(|firing| firing.outcome == Outcome::Used).count();
    let ending = match firings[0].outcome {
        Outcome::Used if used == firings.len() => String::new(),
        Outcome::Used => format!(", and the plan uses {used}"),
        Outcome::Known => ", but only made what other rules had".to_owned(),
        _ => ", and lost".to_owned(),
    };
    writeln!(sink, "`{rule}` fired {} time{}{ending}.", firings.len(), if firings.len() == 1 { "" } else { "s" })?;
    for firing in firings.iter().take(FIRINGS_SHOWN) {
        match firing.outcome {
            Outcome::Used => writeln!(sink, "\nUsed:")?,
            Outcome::Lost { cost, best } => {
                writeln!(sink, "\nLost: the best plan with it costs {cost}, and the chosen one {best}.")?
            }
            _ => writeln!(sink, "\nKnown:")?,
        }
        write_diff(&firing.diff, sink)?;
    }
    match firings.len().saturating_sub(FIRINGS_SHOWN) {
        0 => Ok(()),
        more => writeln!(sink, "\n`optimize --trace` shows the other {more}."),
    }
}

fn write_miss(rule: &str, Miss { place, clause, reason, values, .. }: &Miss, sink: &mut dyn Write) -> io::Result<()> {
    writeln!(sink, "`{rule}` did not fire. The nearest match:\n")?;
    place.iter().try_for_each(|line| writeln!(sink, "    {line}"))?;
    writeln!(sink, "\n{clause}: {reason}")?;
    let width = super::column_width(values.iter().map(|(name, _)| &**name));
    values.iter().try_for_each(|(name, value)| writeln!(sink, "    {name:width$}  {value}"))
}
