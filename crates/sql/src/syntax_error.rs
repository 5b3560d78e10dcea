//! Why a statement did not parse: either it uses syntax of Spark's that we lack, which is then named, or it is wrong.

use planforge_ir::{Error, Result, Span};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::source::{MAX_NESTING, Source};
use crate::tokens::Lexeme;

/// Runs of tokens that give away a feature, and its name. They are looked for only after a failure, so that a valid
/// query can use the same words as names.
const MISSING_SYNTAX: [(&str, &str); 8] = [
    ("COLLATE", "COLLATE"),
    ("AS OF", "Time travel (AS OF)"),
    ("SELECT TRANSFORM (", "SELECT TRANSFORM"),
    ("INSERT INTO", "INSERT inside a query"),
    ("INSERT OVERWRITE", "INSERT inside a query"),
    ("=>", "A named argument"),
    ("|>", "The pipe operator"),
    ("TIME '", "The type TIME"),
];

pub(crate) fn too_deep(span: Span) -> Error {
    Error::new(
        "FAILED_TO_PARSE_TOO_COMPLEX",
        format!("The statement is nested too deeply: the limit is {MAX_NESTING} levels."),
    )
    .at(span)
}

impl Source<'_> {
    /// Runs one step of the parser.
    pub fn check<T>(&self, parser: &mut Parser, step: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
        step(parser).map_err(|error| {
            let stopped = self.next_span(parser);
            if error == ParserError::RecursionLimitExceeded {
                return too_deep(stopped);
            }
            let Failure { offset, expected } = Failure::of(error, stopped.start);
            let span = self.lexemes[self.place_at(offset)].span;
            expected.map_or_else(|| self.syntax_error(span), |expected| self.expected_at(span, &expected))
        })
    }

    /// The error for text that stands where something else was wanted.
    pub fn expected_at(&self, span: Span, wanted: &str) -> Error {
        let error = self.syntax_error(self.lexemes[self.place_at(span.start)].span);
        if error.class() == "PARSE_SYNTAX_ERROR" { error.with_help(format!("expected {wanted}")) } else { error }
    }

    /// The error for text that cannot stand at this place.
    pub fn syntax_error(&self, span: Span) -> Error {
        self.missing_syntax(span)
            .or_else(|| self.trailing_comma(span))
            .or_else(|| self.empty_list(span))
            .unwrap_or_else(|| {
                let near = match &self.text[span.start..span.end] {
                    "" => "end of input".to_owned(),
                    text => format!("'{}'", text.lines().next().unwrap_or(text)),
                };
                Error::new("PARSE_SYNTAX_ERROR", format!("Syntax error at or near {near}.")).at(span)
            })
    }

    /// The parser may take a feature's first words for names before it fails, so they can lie a little way back.
    fn missing_syntax(&self, failure: Span) -> Option<Error> {
        const LOOK_BACK: usize = 6;
        let is = |lexeme: &Lexeme, part: &str| {
            let written = &self.text[lexeme.span.start..lexeme.span.end];
            written.eq_ignore_ascii_case(part) || part == "'" && written.starts_with(part)
        };
        let place = self.place_at(failure.start);
        (place.saturating_sub(LOOK_BACK)..=place).find_map(|start| {
            MISSING_SYNTAX.iter().find_map(|(tokens, feature)| {
                let run = self.lexemes.get(start..start + tokens.split(' ').count())?;
                let span = run.iter().map(|lexeme| lexeme.span).reduce(Span::cover);
                let is_found = run.iter().zip(tokens.split(' ')).all(|(lexeme, part)| is(lexeme, part));
                is_found.then(|| Error::not_implemented(feature).at(span))
            })
        })
    }

    fn empty_list(&self, failure: Span) -> Option<Error> {
        let [.., word, opener, closer] = &self.lexemes[..=self.place_at(failure.start)] else { return None };
        let is_empty = word.keyword() == Keyword::IN && opener.token == Token::LParen && closer.token == Token::RParen;
        let span = opener.span.cover(closer.span);
        is_empty.then(|| Error::new("INVALID_SQL_SYNTAX.EMPTY_IN_PREDICATE", "IN needs at least one value.").at(span))
    }

    fn trailing_comma(&self, failure: Span) -> Option<Error> {
        let [.., comma, from] = &self.lexemes[..=self.place_at(failure.start)] else { return None };
        let is_trailing = comma.token == Token::Comma && from.keyword() == Keyword::FROM;
        is_trailing.then(|| Error::new("TRAILING_COMMA_IN_SELECT", "The select list ends with a comma.").at(comma.span))
    }
}

struct Failure {
    offset: usize,
    expected: Option<String>,
}

impl Failure {
    /// The parser's errors are only text, as in "Expected: ), found: x at Line: 1, Column: 7".
    fn of(error: ParserError, stopped: usize) -> Failure {
        let ParserError::ParserError(message) = error else { return Failure { offset: stopped, expected: None } };
        let offset = message.rsplit_once(" at Line: 1, Column: ").and_then(|(_, offset)| offset.parse().ok());
        let expected = message.strip_prefix("Expected").and_then(|rest| rest.split_once(", found"));
        let expected = expected.map(|(expected, _)| match expected.trim_start_matches([':', ' ']) {
            "EOF" => "the end of the statement".to_owned(),
            other => other.to_owned(),
        });
        Failure { offset: offset.unwrap_or(stopped), expected }
    }
}
