//! One statement's text and tokens. sqlparser's tree has places only at its leaves, so the place of anything larger is
//! found here, by stepping over the tokens around a leaf.

use std::collections::HashMap;

use planforge_binder::unresolved::{Expression, Name};
use planforge_ir::{Error, Result, Span};
use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::dialect::SparkGrammar;
use crate::hint::broadcast_hints;
use crate::rewrite::{merge_words, spell_out};
use crate::tokens::{Lexeme, bytes};

/// How deep parentheses, calls and subqueries may nest. A chain of operators does not count.
const MAX_NESTING: usize = 2_000;

pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// The tokens that are in the text, and then one for its end.
    pub lexemes: Vec<Lexeme>,
    /// What the parser reads.
    pub spelt: Vec<Lexeme>,
    /// For each token, the opening parenthesis around it.
    openers: Vec<Option<usize>>,
    /// For each opening parenthesis, the closing one.
    closers: HashMap<usize, usize>,
    /// What each placeholder stands for, by its first byte.
    pub constants: HashMap<usize, Expression>,
    /// The broadcast hints of each SELECT, by the word's first byte.
    pub hints: HashMap<usize, Vec<Vec<Name>>>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, lexemes: &[Lexeme]) -> Result<Source<'a>> {
        let mut hints: HashMap<usize, Vec<_>> = HashMap::new();
        let mut code: Vec<Lexeme> = Vec::with_capacity(lexemes.len() + 1);
        for lexeme in lexemes {
            match (lexeme.hint(), code.last().filter(|last| last.keyword() == Keyword::SELECT)) {
                (None, _) => code.push(lexeme.clone()),
                (Some(comment), Some(select)) => {
                    let found = broadcast_hints(comment).map_err(|error| error.at(lexeme.span))?;
                    hints.entry(select.span.start).or_default().extend(found);
                }
                (Some(_), None) => {
                    return Err(Error::new("PARSE_SYNTAX_ERROR", "A hint must directly follow SELECT.").at(lexeme.span));
                }
            }
        }
        let end = code.last().map_or(0, |last| last.span.end);
        code.push(Lexeme { token: Token::EOF, span: Span { start: end, end } });
        let mut constants = HashMap::new();
        let lexemes = merge_words(&code, &mut constants)?;
        let (mut open, mut openers, mut closers) = (Vec::new(), Vec::new(), HashMap::new());
        for (place, lexeme) in lexemes.iter().enumerate() {
            openers.push(open.last().copied());
            match lexeme.token {
                Token::LParen => open.push(place),
                Token::RParen => closers.extend(open.pop().map(|opener| (opener, place))),
                _ => {}
            }
        }
        Ok(Source { text, spelt: spell_out(&lexemes), lexemes, openers, closers, constants, hints })
    }

    /// Runs `read`, which must take all the tokens.
    pub fn read<T>(&self, read: impl FnOnce(&Self, &mut Parser) -> Result<T>) -> Result<T> {
        // sqlparser's tree is as deep as a chain of ORs is long, and is dropped by recursion.
        let stack = (1 << 20) + 256 * self.spelt.len();
        stacker::maybe_grow(stack, 2 * stack, || {
            let mut parser = Source::parser(&self.spelt);
            let value = read(self, &mut parser)?;
            self.check(&mut parser, |parser| parser.expect_token(&Token::EOF))?;
            Ok(value)
        })
    }

    pub fn parser(lexemes: &[Lexeme]) -> Parser<'static> {
        let tokens = lexemes.iter().map(Lexeme::located).collect();
        Parser::new(&SparkGrammar).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens)
    }

    /// The place of the token that the parser would take next.
    pub fn next_span(&self, parser: &Parser) -> Span {
        self.spelt[parser.index().min(self.spelt.len() - 1)].span
    }

    /// The index of the first token that starts at this byte or later.
    pub fn place_at(&self, offset: usize) -> usize {
        self.lexemes.partition_point(|lexeme| lexeme.span.start < offset).min(self.lexemes.len() - 1)
    }

    /// The span with some more tokens before it and after it.
    pub fn widen(&self, span: Span, before: usize, after: usize) -> Span {
        let first = self.place_at(span.start).saturating_sub(before);
        let last = (self.place_at(span.end) + after).saturating_sub(1).min(self.lexemes.len() - 1);
        span.cover(self.lexemes[first].span).cover(self.lexemes[last].span)
    }

    /// The nearest parentheses around the start of a span, with all that is in them.
    pub fn parenthesized(&self, span: Span) -> Span {
        self.openers[self.place_at(span.start)].and_then(|opener| self.group(opener)).unwrap_or(span)
    }

    /// A name with the parentheses that follow it.
    pub fn with_arguments(&self, name: Span) -> Span {
        self.group(self.place_at(name.end)).map_or(name, |arguments| name.cover(arguments))
    }

    fn group(&self, opener: usize) -> Option<Span> {
        Some(self.lexemes[opener].span.cover(self.lexemes[*self.closers.get(&opener)?].span))
    }

    pub fn name(&self, ident: Ident) -> Result<Name> {
        if matches!(ident.quote_style, None | Some('`')) {
            return Ok(Name { text: ident.value, span: Some(bytes(ident.span)) });
        }
        // The parser takes a string for a name, and forgets its place.
        let token = Token::SingleQuotedString(ident.value);
        let found = self.lexemes.iter().rfind(|lexeme| lexeme.token == token).unwrap_or(&self.lexemes[0]);
        Err(self.syntax_error(found.span).with_help("a name is quoted with backticks"))
    }

    pub fn names(&self, name: ObjectName) -> Result<Vec<Name>> {
        let part = |part| match part {
            ObjectNamePart::Identifier(ident) => self.name(ident),
            ObjectNamePart::Function(function) => Err(self.syntax_error(bytes(function.name.span))),
        };
        name.0.into_iter().map(part).collect()
    }

    /// A name that must have one part.
    pub fn single_name(&self, name: ObjectName) -> Result<Name> {
        <[Name; 1]>::try_from(self.names(name)?).map(|[name]| name).map_err(|parts| {
            Error::not_implemented(format_args!("The qualified name {}", Name::quoted(&parts)))
                .at(Name::span_of(&parts))
        })
    }
}
