//! How a command ends early, and the messages that go to standard error.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use arrow::error::ArrowError;
use planforge::Error;

pub enum Failure {
    /// A statement or option was refused, or failed.
    Refused(Error),
    /// The results could not be written.
    Output(io::Error),
    /// The arguments are wrong in a way that their parser cannot see.
    WrongCall(&'static str),
}

impl Failure {
    /// Whether the reader, such as `head`, has all that it wants.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Failure::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn report(self) -> ExitCode {
        match self {
            _ if self.is_closed_pipe() => ExitCode::SUCCESS,
            Failure::Output(cause) => {
                Failure::Refused(Error::new("TASK_WRITE_FAILED", format!("Cannot write the result: {cause}."))).report()
            }
            Failure::Refused(error) => {
                show(diagnostic(&error));
                ExitCode::FAILURE
            }
            Failure::WrongCall(message) => {
                show(Group::with_title(Level::ERROR.primary_title(message)));
                ExitCode::from(2)
            }
        }
    }
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| show(Group::with_title(Level::WARNING.primary_title(warning))));
}

fn diagnostic(error: &Error) -> Group<'_> {
    let mut group = Group::with_title(Level::ERROR.primary_title(error.message()).id(error.class()));
    if let (Some(span), Some((name, text))) = (error.span(), error.file()) {
        let start = text.floor_char_boundary(span.start);
        let place = start..text.ceil_char_boundary(span.end).max(start);
        group = group.element(Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(place)));
    }
    group.elements(error.help().map(|help| Level::HELP.message(help)))
}

fn show(group: Group<'_>) {
    let mut stderr = io::stderr();
    let coloured = stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    // If standard error is closed too, nobody is left to tell.
    let _ = writeln!(stderr, "{}", renderer.render(&[group]));
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Refused(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Failure {
        match error {
            ArrowError::IoError(_, cause) => Failure::Output(cause),
            other => Failure::Refused(other.into()),
        }
    }
}
