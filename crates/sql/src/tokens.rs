//! Text to tokens as Spark reads them: strings are unescaped, a number keeps its suffix, and of all comments only
//! hints remain.

use planforge_ir::{Error, Result, Span};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use crate::dialect::SparkTokens;
use crate::literal::{NUMBER_SUFFIXES, unescape};

/// A token and the bytes that it was read from.
#[derive(Clone, Debug)]
pub(crate) struct Lexeme {
    pub token: Token,
    pub span: Span,
}

impl Lexeme {
    /// The text of a word that is not in backticks.
    pub fn word(&self) -> Option<&str> {
        bare_word(&self.token)
    }

    /// Whether it is this word, in any case.
    pub fn is(&self, word: &str) -> bool {
        self.word().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    pub fn keyword(&self) -> Keyword {
        if let Token::Word(word) = &self.token { word.keyword } else { Keyword::NoKeyword }
    }

    /// The text inside `/*+ … */`.
    pub fn hint(&self) -> Option<&str> {
        match &self.token {
            Token::Whitespace(Whitespace::MultiLineComment(comment)) => comment.strip_prefix('+'),
            _ => None,
        }
    }

    /// The token for the parser, with byte offsets in place of columns, so that its tree and errors carry those.
    pub fn located(&self) -> TokenWithSpan {
        let location = |offset: usize| Location::new(1, offset as u64);
        TokenWithSpan::at(self.token.clone(), location(self.span.start), location(self.span.end))
    }
}

/// The text of a word that is not in backticks.
pub(crate) fn bare_word(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

/// The bytes of a span that the parser took from [`Lexeme::located`].
pub(crate) fn bytes(span: sqlparser::tokenizer::Span) -> Span {
    Span { start: span.start.column as usize, end: span.end.column as usize }
}

/// The longest script. Its tokens take up to some hundred times its length.
pub const MAX_SCRIPT_BYTES: usize = 32 << 20;

pub(crate) fn tokenize(text: &str) -> Result<Vec<Lexeme>> {
    if text.len() > MAX_SCRIPT_BYTES {
        let message = format!("The script is too long: the limit is {} MB.", MAX_SCRIPT_BYTES >> 20);
        return Err(Error::new("FAILED_TO_PARSE_TOO_COMPLEX", message));
    }
    let mut lexemes = Vec::new();
    let mut start = Some(text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len());
    while let Some(offset) = start {
        start = tokenize_from(text, offset, &mut lexemes)?;
    }
    Ok(lexemes)
}

/// Stops at a comment that Spark ends elsewhere than the tokenizer does, and gives the offset to go on from.
fn tokenize_from(text: &str, offset: usize, lexemes: &mut Vec<Lexeme>) -> Result<Option<usize>> {
    let mut cursor = Cursor { text, offset, location: Location::new(1, 1) };
    let mut tokens = Vec::new();
    let outcome =
        Tokenizer::new(&SparkTokens, &text[offset..]).with_unescape(false).tokenize_with_location_into_buf(&mut tokens);
    for TokenWithSpan { token, span } in tokens {
        let span = Span { start: cursor.offset, end: cursor.advance_to(span.end) };
        if matches!(token, Token::Whitespace(Whitespace::SingleLineComment { .. })) {
            let end = span.start + comment_length(&text[span.start..]);
            if !text[end.min(span.end)..end.max(span.end)].trim().is_empty() {
                return Ok(Some(end));
            }
        }
        let written = &text[span.start..span.end];
        let lexeme = Lexeme { token: decode(token, written), span };
        if let Some(previous) = lexemes.last_mut().filter(|previous| previous.span.end == span.start)
            && let Some(token) = glue(&previous.token, &lexeme.token, written)
        {
            *previous = Lexeme { token, span: previous.span.cover(span) };
        } else if !matches!(lexeme.token, Token::Whitespace(_)) || lexeme.hint().is_some() {
            lexemes.push(lexeme);
        }
    }
    let rest = &text[cursor.offset..];
    outcome.map(|()| None).map_err(|error| {
        let class = if rest.starts_with("/*") { "UNCLOSED_BRACKETED_COMMENT" } else { "PARSE_SYNTAX_ERROR" };
        let end = cursor.offset + rest.lines().next().map_or(0, str::len);
        Error::new(class, format!("Syntax error: {}.", error.message.trim_end_matches('.')))
            .at(Span { start: cursor.offset, end })
    })
}

/// A `--` comment ends at a carriage return too, but not at a line feed after a backslash.
fn comment_length(text: &str) -> usize {
    let is_end = |(place, ending): &(usize, &str)| *ending == "\r" || !text[..*place].ends_with('\\');
    text.match_indices(['\r', '\n']).find(is_end).map_or(text.len(), |(place, _)| place)
}

/// Turns the tokenizer's lines and columns, which only ever grow, into byte offsets.
struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
}

impl Cursor<'_> {
    fn advance_to(&mut self, target: Location) -> usize {
        let mut characters = self.text[self.offset..].chars();
        while self.location < target
            && let Some(character) = characters.next()
        {
            let Location { line, column } = self.location;
            self.location =
                if character == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
            self.offset += character.len_utf8();
        }
        self.offset
    }
}

fn decode(token: Token, written: &str) -> Token {
    // A raw string has no escape, not even for its quote: r'a''b' is r'a' and then 'b'.
    let raw = |text: String, quote: char| match text.split_once(&format!("{quote}{quote}")) {
        Some((raw, rest)) => format!("{raw}{}", unescape(rest, quote)),
        None => text,
    };
    match token {
        Token::SingleQuotedString(text) => Token::SingleQuotedString(unescape(&text, '\'')),
        Token::DoubleQuotedString(text) => Token::SingleQuotedString(unescape(&text, '"')),
        Token::SingleQuotedRawStringLiteral(text) => Token::SingleQuotedString(raw(text, '\'')),
        Token::DoubleQuotedRawStringLiteral(text) => Token::SingleQuotedString(raw(text, '"')),
        Token::Word(word) if word.quote_style.is_some() => Token::make_word(&word.value.replace("``", "`"), Some('`')),
        Token::Number(..) => Token::Number(written.to_owned(), false),
        // To Spark, 0x1F is a name.
        Token::HexStringLiteral(_) if written.starts_with('0') => Token::make_word(written, None),
        other => other,
    }
}

/// The one token that Spark reads where sqlparser reads these two, which touch.
fn glue(first: &Token, second: &Token, written: &str) -> Option<Token> {
    match (first, second) {
        (Token::Number(digits, _), _) if bare_word(second).is_some() => {
            let text = format!("{digits}{written}");
            let is_suffix = NUMBER_SUFFIXES.iter().any(|suffix| suffix.eq_ignore_ascii_case(written));
            Some(if is_suffix || digits.contains('.') {
                Token::Number(text, false)
            } else {
                Token::make_word(&text, None)
            })
        }
        (Token::ShiftRight, Token::Gt) => Some(Token::CustomBinaryOperator(">>>".to_owned())),
        (Token::ExclamationMark, Token::Gt) => Some(Token::LtEq),
        (Token::ExclamationMark, Token::Lt) => Some(Token::GtEq),
        _ => None,
    }
}
