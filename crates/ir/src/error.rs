//! The one error type of the product: Spark's error class, a message, and the place in the user's text.

use arrow::error::ArrowError;

/// A result whose failure is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A range of bytes in the text that the user wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// The smallest span that covers both.
    pub fn cover(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A refusal or a failure. It displays as `[CLASS] message`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("[{}] {}", .0.class, .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: &'static str,
    message: String,
    span: Option<Span>,
    file: Option<(String, String)>,
    help: Option<String>,
}

impl Error {
    /// An error of a class: Spark's, where Spark has one for this fault.
    pub fn new(class: &'static str, message: impl Into<String>) -> Error {
        Error(Box::new(Details { class, message: message.into(), span: None, file: None, help: None }))
    }

    /// The refusal of something that Spark can do and we cannot, such as "PIVOT".
    pub fn not_implemented(what: impl std::fmt::Display) -> Error {
        Error::new("NOT_IMPLEMENTED", format!("{what} is not supported."))
    }

    /// A broken invariant of our own, which no input should be able to cause.
    pub fn internal(message: impl Into<String>) -> Error {
        Error::new("INTERNAL_ERROR", message)
    }

    /// Gives the error a place, unless it already has a more exact one.
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Error {
        self.0.span = self.0.span.or(span.into());
        self
    }

    /// Replaces its place, as when the text at fault is quoted inside another.
    pub fn moved_to(mut self, span: Span) -> Error {
        self.0.span = Some(span);
        self
    }

    /// Says that the span lies in this file or earlier script, and not in the script being run.
    pub fn in_file(mut self, name: &str, text: &str) -> Error {
        if self.0.file.is_none() {
            let shown = crate::secrets::hidden(text);
            let at_fault = |text: &str| Some(text.get(self.0.span?.start..self.0.span?.end)?.to_owned());
            if self.0.class == "PARSE_SYNTAX_ERROR" && at_fault(&shown) != at_fault(text) {
                self.0.message = "Syntax error at or near a password.".to_owned();
            }
            self.0.file = Some((name.to_owned(), shown));
        }
        self
    }

    /// Adds a line on what to do about it.
    pub fn with_help(mut self, help: impl Into<String>) -> Error {
        self.0.help = Some(help.into());
        self
    }

    /// Suggests the candidate nearest to a misspelt name, if any is near.
    pub fn suggest<'a>(self, written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Error {
        match nearest_name(written, candidates) {
            Some(name) => self.with_help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// The error class, such as `DIVIDE_BY_ZERO`.
    pub fn class(&self) -> &'static str {
        self.0.class
    }

    /// The message, without the class.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the user's text the fault is.
    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// The name and text of the file that the span lies in, if that is not the script.
    pub fn file(&self) -> Option<(&str, &str)> {
        self.0.file.as_ref().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Error {
        Error::internal(error.to_string())
    }
}

/// The candidate that a misspelt name most likely stands for. Case is ignored, and the first wins a tie.
pub fn nearest_name<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let allowed = (written.chars().count() / 3).max(1) + 1;
    candidates
        .into_iter()
        .map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// What a panic said.
pub fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("unknown panic")
}
