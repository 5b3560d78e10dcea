//! One statement's text and tokens. sqlparser's tree has places only at its leaves, so the place of anything larger is
//! found here, by stepping over the tokens around a leaf.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use planforge_binder::unresolved::{Expression, Name, WindowSpec};
use planforge_ir::{DataType, Error, Result, Span};
use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::dialect::SparkGrammar;
use crate::fold::{Folded, fold};
use crate::hint::{self, Hint};
use crate::rewrite::merge_words;
use crate::syntax_error::too_deep;
use crate::tokens::{Lexeme, bytes};

/// How deep parentheses, calls and subqueries may nest. A chain of operators does not count.
pub(crate) const MAX_NESTING: usize = 2_000;

pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// The tokens that are in the text, and then one for its end.
    pub lexemes: Vec<Lexeme>,
    /// What the parser reads: the same, with one token for each subquery and each window specification.
    pub spelt: Vec<Lexeme>,
    /// The tokens of each subquery.
    pub queries: Folded,
    /// The tokens of each window specification.
    pub window_specs: Folded,
    /// The named windows that can be used at the place that is being read, the innermost last.
    pub windows: RefCell<Vec<(Name, WindowSpec)>>,
    /// How many operators stand above the expression that is being read.
    pub depth: Cell<usize>,
    /// What each name stands for that was left for a nested type, by its first byte.
    pub types: HashMap<usize, DataType>,
    /// For each token, the opening parenthesis around it.
    openers: Vec<Option<usize>>,
    /// For each opening parenthesis, the closing one.
    closers: HashMap<usize, usize>,
    /// What each placeholder stands for, by its first byte.
    pub constants: HashMap<usize, Expression>,
    /// The hints of each SELECT, by the word's first byte.
    pub hints: HashMap<usize, Vec<Hint>>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, lexemes: &[Lexeme]) -> Result<Source<'a>> {
        let mut hints: HashMap<usize, Vec<_>> = HashMap::new();
        let mut code: Vec<Lexeme> = Vec::with_capacity(lexemes.len() + 1);
        for lexeme in lexemes {
            match (lexeme.hint(), code.last().filter(|last| last.keyword() == Keyword::SELECT)) {
                (None, _) => code.push(lexeme.clone()),
                (Some(comment), Some(select)) => {
                    let found = hint::hints(comment, lexeme.span).map_err(|error| error.at(lexeme.span))?;
                    hints.entry(select.span.start).or_default().extend(found);
                }
                (Some(_), None) => {
                    return Err(Error::new("PARSE_SYNTAX_ERROR", "A hint must directly follow SELECT.").at(lexeme.span));
                }
            }
        }
        let end = code.last().map_or(0, |last| last.span.end);
        code.push(Lexeme { token: Token::EOF, span: Span { start: end, end } });
        let (mut constants, mut types) = (HashMap::new(), HashMap::new());
        let lexemes = merge_words(&code, &mut constants, &mut types)?;
        let (mut open, mut openers, mut closers) = (Vec::new(), Vec::new(), HashMap::new());
        for (place, lexeme) in lexemes.iter().enumerate() {
            openers.push(open.last().copied());
            match lexeme.token {
                Token::LParen if open.len() == MAX_NESTING => return Err(too_deep(lexeme.span)),
                Token::LParen => open.push(place),
                Token::RParen => closers.extend(open.pop().map(|opener| (opener, place))),
                _ => {}
            }
        }
        let (mut queries, mut window_specs) = (Folded::new(), Folded::new());
        let spelt = fold(&lexemes, &mut queries, &mut window_specs);
        let (windows, depth) = (RefCell::default(), Cell::new(0));
        Ok(Source {
            text,
            lexemes,
            spelt,
            queries,
            window_specs,
            windows,
            depth,
            types,
            openers,
            closers,
            constants,
            hints,
        })
    }

    /// Runs `read`, which must take all the tokens.
    pub fn read<T>(&self, read: impl FnOnce(&Self, &mut Parser) -> Result<T>) -> Result<T> {
        self.with_stack_for_tree(|| {
            let mut parser = Source::parser(&self.spelt);
            let value = read(self, &mut parser)?;
            self.check(&mut parser, |parser| parser.expect_token(&Token::EOF))?;
            Ok(value)
        })
    }

    /// sqlparser's tree is as deep as a chain of operators is long, and is dropped by recursion.
    pub fn with_stack_for_tree<T>(&self, step: impl FnOnce() -> T) -> T {
        let stack = (1 << 20) + 256 * self.lexemes.len();
        stacker::maybe_grow(stack, 2 * stack, step)
    }

    pub fn parser(lexemes: &[Lexeme]) -> Parser<'static> {
        Source::parser_of(lexemes.iter().map(Lexeme::located).collect())
    }

    pub fn parser_of(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
        Parser::new(&SparkGrammar).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens)
    }

    /// The place of the token that the parser would take next.
    pub fn next_span(&self, parser: &Parser) -> Span {
        match parser.token_at(parser.index()) {
            TokenWithSpan { token: Token::EOF, .. } => self.lexemes[self.lexemes.len() - 1].span,
            next => bytes(next.span),
        }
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
