//! A cursor over a statement's tokens. Queries, expressions and types among them go to the parser proper.

use std::collections::HashMap;

use planforge_binder::unresolved::{Expression, Name, Relation};
use planforge_ir::{DataType, Error, Result, Span};
use sqlparser::tokenizer::Token;

use crate::TableName;
use crate::source::Source;
use crate::tokens::Lexeme;

#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub script: &'a str,
    /// The value of each parameter marker, by its first byte.
    pub arguments: &'a HashMap<usize, Expression>,
    pub rest: &'a [Lexeme],
    /// The byte after the statement.
    pub end: usize,
}

impl<'a> Words<'a> {
    /// The place of the next token.
    pub fn span(&self) -> Span {
        self.rest.first().map_or(Span { start: self.end, end: self.end }, |next| next.span)
    }

    /// The tokens as they are written, with what lies between them.
    pub fn text(&self, lexemes: &[Lexeme]) -> &'a str {
        let span = lexemes.iter().map(|lexeme| lexeme.span).reduce(Span::cover).unwrap_or_default();
        &self.script[span.start..span.end]
    }

    pub fn advance(&mut self, count: usize) -> &'a [Lexeme] {
        let taken;
        (taken, self.rest) = self.rest.split_at(count.min(self.rest.len()));
        taken
    }

    /// Whether these words, which spaces separate, all come next.
    pub fn comes(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| self.rest.get(ahead).is_some_and(|next| next.is(word)))
    }

    /// Takes these words if they all come next.
    pub fn take(&mut self, words: &str) -> bool {
        self.comes(words) && !self.advance(words.split(' ').count()).is_empty()
    }

    /// Takes the first of these phrases that comes next.
    pub fn take_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.take(phrase))
    }

    pub fn require(&mut self, words: &str) -> Result<()> {
        if self.take(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    pub fn is_at(&self, token: &Token) -> bool {
        self.rest.first().is_some_and(|next| next.token == *token)
    }

    pub fn take_token(&mut self, token: &Token) -> bool {
        self.is_at(token) && !self.advance(1).is_empty()
    }

    pub fn expected(&self, what: &str) -> Error {
        let near = self.rest.get(..1).map_or("end of input".to_owned(), |next| format!("'{}'", self.text(next)));
        Error::new("PARSE_SYNTAX_ERROR", format!("Syntax error at or near {near}."))
            .at(self.span())
            .with_help(format!("expected {what}"))
    }

    /// The refusal of a statement that starts with `verb` and goes on with the next word.
    pub fn unsupported(&self, verb: &str) -> Error {
        match self.rest.first().and_then(Lexeme::word) {
            Some(word) => Error::not_implemented(format_args!("{verb} {}", word.to_uppercase())).at(self.span()),
            None => self.expected("a keyword"),
        }
    }

    /// Refuses any of these phrases, if it comes next.
    pub fn refuse(&self, kind: &str, phrases: &[&str]) -> Result<()> {
        let found = phrases.iter().find(|phrase| self.comes(phrase));
        found.map_or(Ok(()), |phrase| Err(Error::not_implemented(format_args!("{kind} {phrase}")).at(self.span())))
    }

    pub fn name(&mut self) -> Result<Name> {
        let Some(Lexeme { token: Token::Word(word), span }) = self.rest.first() else {
            return Err(self.expected("a name"));
        };
        self.advance(1);
        Ok(Name { text: word.value.clone(), span: Some(*span) })
    }

    /// `a.b.c`.
    pub fn parts(&mut self) -> Result<Vec<Name>> {
        let mut parts = vec![self.name()?];
        while self.take_token(&Token::Period) {
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        let parts = self.parts()?;
        match (&parts[..], Name::in_default_schema(&parts)) {
            ([name], _) | (_, Some(name)) => Ok(TableName { name: name.clone(), is_qualified: parts.len() > 1 }),
            _ => Err(Error::not_implemented(format_args!("The qualified name {}", Name::quoted(&parts)))
                .at(Name::span_of(&parts))
                .with_help("there is one schema, `default`")),
        }
    }

    /// Takes a string if one comes next.
    pub fn optional_string(&mut self) -> Option<String> {
        let Token::SingleQuotedString(text) = &self.rest.first()?.token else { return None };
        self.advance(1);
        Some(text.clone())
    }

    pub fn string(&mut self) -> Result<String> {
        self.optional_string().ok_or_else(|| self.expected("a string"))
    }

    /// Takes `COMMENT '…'` if it comes next.
    pub fn comment(&mut self) -> Result<Option<String>> {
        self.take("COMMENT").then(|| self.string()).transpose()
    }

    /// `(item, …)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.take_token(&Token::LParen) {
            return Err(self.expected("("));
        }
        let mut items = vec![item(self)?];
        while self.take_token(&Token::Comma) {
            items.push(item(self)?);
        }
        if self.take_token(&Token::RParen) { Ok(items) } else { Err(self.expected("a comma or )")) }
    }

    /// Takes tokens up to a comma, a closing parenthesis or one of these words, outside all brackets.
    pub fn until(&mut self, words: &[&str], is_type: bool) -> &'a [Lexeme] {
        let mut depth = 0;
        let ends = |lexeme: &Lexeme| {
            let is_end = matches!(lexeme.token, Token::Comma | Token::RParen) || words.iter().any(|w| lexeme.is(w));
            let is_outside = depth <= 0;
            depth += match &lexeme.token {
                Token::LParen | Token::LBracket => 1,
                Token::RParen | Token::RBracket => -1,
                Token::Lt if is_type => 1,
                Token::Gt if is_type => -1,
                Token::ShiftRight if is_type => -2,
                Token::CustomBinaryOperator(operator) if is_type && operator == ">>>" => -3,
                _ => 0,
            };
            is_outside && is_end
        };
        let length = self.rest.iter().position(ends).unwrap_or(self.rest.len());
        self.advance(length)
    }

    /// Whether a query comes next, perhaps in parentheses.
    pub fn is_at_query(&self) -> bool {
        let first = self.rest.iter().position(|lexeme| lexeme.token != Token::LParen).unwrap_or(self.rest.len());
        let [word, next, ..] = &self.rest[first..] else { return false };
        let is_listed = matches!(next.token, Token::Comma | Token::RParen);
        !is_listed && ["SELECT", "WITH", "VALUES", "FROM", "TABLE"].iter().any(|start| word.is(start))
    }

    /// Takes all that is left as a query.
    pub fn query(&mut self) -> Result<Relation> {
        let lexemes = self.advance(self.rest.len());
        let query = self.source(lexemes, "a query")?.read(Source::query)?;
        Ok(Relation::new(
            query.kind().clone(),
            lexemes.iter().map(|lexeme| lexeme.span).reduce(planforge_ir::Span::cover),
        ))
    }

    pub fn expression(&self, lexemes: &[Lexeme]) -> Result<Expression> {
        self.source(lexemes, "a value")?.read(Source::read_expression)
    }

    pub fn data_type(&self, lexemes: &[Lexeme]) -> Result<DataType> {
        self.source(lexemes, "a type")?.read(Source::read_type)
    }

    fn source(&self, lexemes: &[Lexeme], what: &str) -> Result<Source<'a>> {
        if lexemes.is_empty() {
            return Err(self.expected(what));
        }
        let mut source = Source::new(self.script, lexemes)?;
        source.constants.extend(self.arguments.clone());
        Ok(source)
    }
}
