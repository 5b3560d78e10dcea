//! The shell's own commands. Each is one line that starts with a dot.

use std::io::{self, Write};

use planforge::{Error, Result};

pub enum Command<'a> {
    Backend(&'a str),
    /// With no text, of the last query.
    Plan(&'a str),
    Why(&'a str),
    Rules(&'a str),
    Reload,
    Rows(usize),
    Timing(bool),
    Help,
    Quit,
}

/// Each one's name, argument and meaning.
const COMMANDS: [(&str, &str, &str); 9] = [
    (".backend", "NAME", "Run on another engine"),
    (".plan", "[QUERY]", "Show the plans of a query, or of the last one"),
    (".why", "RULE", "Say what a rule did with the last query"),
    (".rules", "PATH", "Add the rules of a file or folder"),
    (".reload", "", "Read the rule files again"),
    (".rows", "N", "Show at most so many rows of a result"),
    (".timing", "on|off", "Show each statement's time"),
    (".help", "", "List these commands"),
    (".quit", "", "Leave, as Ctrl-D does"),
];

pub fn is_command(input: &str) -> bool {
    input.trim_start().starts_with('.')
}

pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|(name, ..)| *name)
}

pub fn write_help(sink: &mut dyn Write) -> io::Result<()> {
    COMMANDS.iter().try_for_each(|(name, argument, meaning)| writeln!(sink, "{name:9}{argument:9}{meaning}"))
}

impl Command<'_> {
    /// None for SQL.
    pub fn parse(input: &str) -> Result<Option<Command<'_>>> {
        if !is_command(input) {
            return Ok(None);
        }
        let line = input.trim().trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        Ok(Some(match (name, argument.trim()) {
            (".plan", sql) => Command::Plan(sql),
            (".reload", "") => Command::Reload,
            (".help", "") => Command::Help,
            (".quit", "") => Command::Quit,
            (_, "") => return Err(misused(name)),
            (".backend", backend) => Command::Backend(backend),
            (".why", rule) => Command::Why(rule),
            (".rules", path) => Command::Rules(path),
            (".rows", count) if let Ok(count) = count.parse() => Command::Rows(count),
            (".timing", state @ ("on" | "off")) => Command::Timing(state == "on"),
            _ => return Err(misused(name)),
        }))
    }
}

fn misused(name: &str) -> Error {
    match COMMANDS.iter().find(|(known, ..)| *known == name) {
        Some((_, argument, _)) => {
            Error::new("INVALID_SHELL_COMMAND", format!("Write it as `{}`.", format!("{name} {argument}").trim_end()))
        }
        None => Error::new("INVALID_SHELL_COMMAND", format!("There is no command `{name}`.")).suggest(name, names()),
    }
}
