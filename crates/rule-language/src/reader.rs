//! Text to s-expressions, each with its place.

use planforge_ir::{Error, Result, Span};

/// The deepest nesting of parentheses, which bounds every later recursion over a rule.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(crate) struct Form {
    pub shape: Shape,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Word(String),
    Text(String),
    List(Vec<Form>),
}

impl Form {
    pub fn word(&self) -> Option<&str> {
        if let Shape::Word(word) = &self.shape { Some(word) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Shape::Text(text) = &self.shape { Some(text) } else { None }
    }

    /// A name, which needs quotes only if it is not one word.
    pub fn name(&self) -> Option<&str> {
        self.text().or(self.word().filter(|word| !word.starts_with(['?', '$'])))
    }

    /// The first word of a list, its form, and the rest of the list.
    pub fn call(&self) -> Option<(&str, &Form, &[Form])> {
        let Shape::List(items) = &self.shape else { return None };
        let (head, args) = items.split_first()?;
        Some((head.word()?, head, args))
    }

    pub fn error(&self, class: &'static str, message: impl Into<String>) -> Error {
        Error::new(class, message).at(self.span)
    }

    pub fn malformed(&self, message: impl Into<String>) -> Error {
        syntax_error(self.span, message)
    }
}

fn syntax_error(span: Span, message: impl Into<String>) -> Error {
    Error::new("RULE_SYNTAX_ERROR", message).at(span)
}

/// The top-level forms of a file.
pub(crate) fn read(text: &str) -> Result<Vec<Form>> {
    let mut open: Vec<(usize, Vec<Form>)> = Vec::new();
    let mut forms = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let mut end = start + first.len_utf8();
        let here = Span { start, end };
        match first {
            _ if first.is_whitespace() || first == '\u{feff}' => {}
            ';' => end = start + rest.find(['\n', '\r']).unwrap_or(rest.len()),
            '(' if open.len() == MAX_DEPTH => {
                return Err(syntax_error(here, format!("Parentheses nest at most {MAX_DEPTH} deep.")));
            }
            '(' => open.push((start, std::mem::take(&mut forms))),
            ')' => {
                let (start, outer) =
                    open.pop().ok_or_else(|| syntax_error(here, "This parenthesis closes nothing."))?;
                let items = std::mem::replace(&mut forms, outer);
                forms.push(Form { shape: Shape::List(items), span: Span { start, end } });
            }
            '"' | '\'' => {
                let (content, length) =
                    quoted(rest, first).ok_or_else(|| syntax_error(here, "This string is never closed."))?;
                end = start + length;
                forms.push(Form { shape: Shape::Text(content), span: Span { start, end } });
            }
            '“' | '”' | '‘' | '’' => {
                return Err(syntax_error(here, "This is a curly quote. Strings take straight ones: \"."));
            }
            _ => {
                end = start + rest.find(|c: char| c.is_whitespace() || "();\"".contains(c)).unwrap_or(rest.len());
                forms.push(Form { shape: Shape::Word(text[start..end].to_owned()), span: Span { start, end } });
            }
        }
        start = end;
    }
    match open.pop() {
        Some((start, _)) => Err(syntax_error(Span { start, end: start + 1 }, "This parenthesis is never closed.")),
        None => Ok(forms),
    }
}

/// The content and the length of the string that opens `text`. A backslash escapes only the quote and
/// itself, so that SQL's own escapes pass through an example unchanged.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let mut content = String::new();
    let mut chars = text.char_indices().skip(1).peekable();
    while let Some((place, c)) = chars.next() {
        match c {
            _ if c == quote => return Some((content, place + 1)),
            '\\' => {
                content.push(chars.next_if(|(_, next)| *next == quote || *next == '\\').map_or(c, |(_, next)| next))
            }
            '\r' if chars.peek().is_some_and(|(_, next)| *next == '\n') => {}
            _ => content.push(c),
        }
    }
    None
}
