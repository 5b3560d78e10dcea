//! A parsed statement, which keeps its script so that any later error can show its place.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use planforge_binder::Script;
use planforge_ir::{Error, Result, Span};
use planforge_sql::{Arguments, MAX_SCRIPT_BYTES, Report, StatementKind};

/// One statement of a script, ready for any session to run.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) kind: Arc<StatementKind>,
    pub(crate) origin: Origin,
    /// Of the whole script.
    pub(crate) parse_time: Duration,
}

/// Where a statement was written.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub script: Arc<Script>,
    pub span: Span,
}

impl Statement {
    /// The statements of a script. `name` is what errors call it, and a byte order mark is passed over.
    pub fn parse_script(name: &str, text: &str) -> Result<Vec<Statement>> {
        Statement::parse_with(name, text, &Arguments::default())
    }

    pub(crate) fn parse_with(name: &str, text: &str, arguments: &Arguments) -> Result<Vec<Statement>> {
        let start = Instant::now();
        let text = without_mark(text);
        let statements = planforge_sql::parse_with(text, arguments).map_err(|error| error.in_file(name, text))?;
        let script = Arc::new(Script { name: name.to_owned(), text: text.to_owned() });
        let parse_time = start.elapsed();
        let statement = |planforge_sql::Statement { kind, span }| Statement {
            kind: Arc::new(kind),
            origin: Origin { script: script.clone(), span },
            parse_time,
        };
        Ok(statements.into_iter().map(statement).collect())
    }

    /// Whether a script that is being typed ends with a semicolon, outside any string or comment, or is blank.
    pub fn is_terminated(script: &str) -> bool {
        planforge_sql::is_terminated(script)
    }

    /// As it was written.
    pub fn text(&self) -> &str {
        let Origin { script, span } = &self.origin;
        script.text.get(span.start..span.end).unwrap_or_default()
    }

    /// Whether it asks for rows, and changes nothing.
    pub fn is_query(&self) -> bool {
        matches!(*self.kind, StatementKind::Query(_))
    }

    /// Whether it is an EXPLAIN, whose one value is a text of several lines.
    pub fn is_explain(&self) -> bool {
        matches!(*self.kind, StatementKind::Report(Report::Explain(..)))
    }
}

impl Origin {
    /// An error that has no place of its own is put at the whole statement.
    pub fn locate(&self, error: Error) -> Error {
        if error.file().is_some() { error } else { error.at(self.span).in_file(&self.script.name, &self.script.text) }
    }
}

/// The text of a script or rule file, without a byte order mark. A failure names the file.
pub fn read_text(path: &Path) -> Result<String> {
    File::open(path).and_then(read_text_from).map_err(|cause| unreadable(path, &cause))
}

/// The same from a stream, of which it reads no more than a script may have.
pub fn read_text_from(stream: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if stream.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_SCRIPT_BYTES {
        return Err(io::Error::other(format!("it is longer than the limit of {} MB", MAX_SCRIPT_BYTES >> 20)));
    }
    Ok(without_mark(&io::read_to_string(&bytes[..])?).to_owned())
}

pub(crate) fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let path = path.display();
    match cause.kind() {
        io::ErrorKind::NotFound => Error::new("PATH_NOT_FOUND", format!("Path does not exist: {path}.")),
        _ => Error::new("FAILED_READ_FILE.NO_HINT", format!("Cannot read {path}: {cause}.")),
    }
}

fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
