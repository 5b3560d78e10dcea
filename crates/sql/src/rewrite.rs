//! Rewrites a statement's tokens into ones that sqlparser reads as Spark reads the original.

use std::collections::HashMap;

use planforge_binder::unresolved::{Expression, ExpressionKind};
use planforge_ir::{DataType, Result, Span};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::tokenizer::{Token, Word};

use crate::interval::{self, Unit};
use crate::tokens::Lexeme;
use crate::types::plain_type;

/// The words that the parser may act on. Every other is a plain name, which keeps out other databases' syntax, and
/// lets a column be called `top` or `date`.
#[rustfmt::skip]
const KEYWORDS: &[Keyword] = &[
    ALL, AND, ANTI, AS, ASC, BETWEEN, BOTH, BY, CASE, CROSS, DESC, DISTINCT, ELSE, END, ESCAPE, EXCEPT, FALSE, FIRST,
    FOR, FROM, FULL, GROUP, HAVING, ILIKE, IN, INNER, INTERSECT, IS, JOIN, LAST, LATERAL, LEADING, LEFT, LIKE, LIMIT,
    MINUS, NATURAL, NOT, NULL, NULLS, OFFSET, ON, OR, ORDER, OUTER, PLACING, REGEXP, RIGHT, RLIKE, SELECT, SEMI, THEN,
    TRAILING, TRUE, UNION, UNKNOWN, USING, VALUES, WHEN, WHERE, WITH,
];

/// The functions whose arguments have a syntax of their own.
const SPECIAL_CALLS: &[Keyword] = &[CAST, EXISTS, EXTRACT, OVERLAY, POSITION, SUBSTR, SUBSTRING, TRIM, TRY_CAST];

/// Makes one token of each constant or type of several words, and plain names of words that are no keyword here.
/// A constant becomes a placeholder, and is entered in `constants` under its first byte.
pub(crate) fn merge_words(lexemes: &[Lexeme], constants: &mut HashMap<usize, Expression>) -> Result<Vec<Lexeme>> {
    let mut merged: Vec<Lexeme> = Vec::with_capacity(lexemes.len());
    let mut rest = lexemes;
    while let [first, following @ ..] = rest {
        let previous = merged.last();
        let span_of = |length: usize| first.span.cover(rest[length - 1].span);
        let (token, length) = match first.word() {
            None => (first.token.clone(), 1),
            Some(word) if previous.is_some_and(|previous| previous.token == Token::Period) => (plain_name(word), 1),
            Some(word) => match (constant(word, following), interval_type_length(rest)) {
                (Some((kind, length)), _) => {
                    let span = span_of(length + 1);
                    constants.insert(span.start, Expression::new(kind.map_err(|error| error.at(span))?, span));
                    (Token::Placeholder(String::new()), length + 1)
                }
                (_, Some(length)) => {
                    (plain_name(&rest[..length].iter().filter_map(Lexeme::word).collect::<Vec<_>>().join(" ")), length)
                }
                _ if starts_with(rest, ["timestamp", "without", "time", "zone"]) => (plain_name("timestamp_ntz"), 4),
                // sqlparser's own way to read DIV copies the left operand, which is quadratic in a chain.
                _ if first.keyword() == DIV && previous.is_some_and(ends_operand) => {
                    (Token::CustomBinaryOperator("div".to_owned()), 1)
                }
                _ if is_keyword(first.keyword(), following) => (first.token.clone(), 1),
                _ => (plain_name(word), 1),
            },
        };
        merged.push(Lexeme { token, span: span_of(length) });
        rest = &rest[length..];
    }
    Ok(merged)
}

fn starts_with<const N: usize>(lexemes: &[Lexeme], words: [&str; N]) -> bool {
    lexemes.len() >= N && lexemes.iter().zip(words).all(|(lexeme, word)| lexeme.is(word))
}

fn plain_name(text: &str) -> Token {
    Token::Word(Word { value: text.to_owned(), quote_style: None, keyword: NoKeyword })
}

fn is_keyword(keyword: Keyword, following: &[Lexeme]) -> bool {
    match following.first().map(|next| &next.token) {
        Some(Token::LParen) if keyword == FILTER => following.get(1).is_some_and(|next| next.keyword() == WHERE),
        Some(Token::LParen) if keyword == OVERLAY => has_placing(following),
        Some(Token::LParen) if SPECIAL_CALLS.contains(&keyword) => true,
        _ => KEYWORDS.contains(&keyword),
    }
}

/// Whether these arguments are `(text PLACING …)`, and not a plain list.
fn has_placing(arguments: &[Lexeme]) -> bool {
    let mut depth = 0;
    let ends_first = |lexeme: &&Lexeme| {
        depth += i32::from(lexeme.token == Token::LParen) - i32::from(lexeme.token == Token::RParen);
        depth == 0 || depth == 1 && lexeme.keyword() == PLACING
    };
    arguments.iter().find(ends_first).is_some_and(|lexeme| lexeme.keyword() == PLACING)
}

/// The constant that this word begins, and how many of the following tokens it takes.
fn constant(word: &str, following: &[Lexeme]) -> Option<(Result<ExpressionKind>, usize)> {
    if word.eq_ignore_ascii_case("interval") {
        let (literal, length) = interval::constant(following)?;
        return Some((literal.map(|(value, data_type)| ExpressionKind::Literal(value, data_type)), length));
    }
    let Token::SingleQuotedString(text) = &following.first()?.token else { return None };
    let data_type = plain_type(word)?;
    matches!(data_type, DataType::Date | DataType::Timestamp | DataType::TimestampNtz)
        .then(|| (Ok(ExpressionKind::TypedLiteral(data_type, text.clone())), 1))
}

fn interval_type_length(lexemes: &[Lexeme]) -> Option<usize> {
    let is_unit = |place: usize| lexemes.get(place).and_then(Lexeme::word).and_then(Unit::named).is_some();
    (lexemes[0].is("interval") && is_unit(1)).then(|| if is_unit(3) && lexemes[2].is("to") { 4 } else { 2 })
}

fn ends_operand(lexeme: &Lexeme) -> bool {
    match &lexeme.token {
        Token::Word(word) => matches!(word.keyword, NoKeyword | NULL | TRUE | FALSE | END | FIRST | LAST | OFFSET),
        Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => true,
        Token::Placeholder(_) | Token::RParen => true,
        _ => false,
    }
}

/// Spells out the short forms that sqlparser lacks: `VALUES 1, 2`, `VALUES … AS t` or `TABLE t` as a whole query, and
/// `TRIM(BOTH FROM s)`. An added token has an empty span.
pub(crate) fn spell_out(lexemes: &[Lexeme]) -> Vec<Lexeme> {
    let mut added: HashMap<usize, Vec<Token>> = HashMap::new();
    let mut spelt = Vec::with_capacity(lexemes.len());
    let select_all = || [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")];
    for (place, lexeme) in lexemes.iter().enumerate() {
        let (before, following) = (&lexemes[..place], &lexemes[place + 1..]);
        let is_values = lexeme.keyword() == VALUES && begins_value(following);
        let is_table = lexeme.is("table")
            && matches!(following.first(), Some(Lexeme { token: Token::Word(word), .. }) if word.keyword == NoKeyword);
        let is_query = (is_values || is_table) && begins_query(before);
        if is_query {
            added.entry(place).or_default().extend(select_all());
        }
        if is_values && (is_query || before.last().is_some_and(|last| begins_relation(last, before))) {
            for (start, end) in bare_rows(lexemes, place + 1) {
                added.entry(start).or_default().push(Token::LParen);
                added.entry(end).or_default().push(Token::RParen);
            }
        }
        let span = Span { start: lexeme.span.start, end: lexeme.span.start };
        spelt.extend(added.remove(&place).into_iter().flatten().map(|token| Lexeme { token, span }));
        let is_bare_from = lexeme.keyword() == FROM
            && matches!(before, [.., trim, _, side] if trim.keyword() == TRIM && matches!(side.keyword(), BOTH | LEADING | TRAILING));
        if !(is_bare_from || is_table && is_query) {
            spelt.push(lexeme.clone());
        }
    }
    spelt
}

fn begins_query(before: &[Lexeme]) -> bool {
    let is_set_operator = |lexeme: &Lexeme| matches!(lexeme.keyword(), UNION | INTERSECT | EXCEPT | MINUS);
    match before {
        [] => true,
        [.., operator, last] if matches!(last.keyword(), ALL | DISTINCT) => is_set_operator(operator),
        [.., last] => {
            matches!(last.token, Token::LParen | Token::RParen) || last.keyword() == AS || is_set_operator(last)
        }
    }
}

/// After a comma, `values - 1` is arithmetic unless the list is a FROM clause's.
fn begins_relation(last: &Lexeme, before: &[Lexeme]) -> bool {
    let clause = || before.iter().map(Lexeme::keyword).rfind(|keyword| matches!(keyword, SELECT | FROM | BY));
    matches!(last.keyword(), FROM | JOIN) || last.token == Token::Comma && clause() == Some(FROM)
}

fn begins_value(lexemes: &[Lexeme]) -> bool {
    let [first, second, ..] = lexemes else { return false };
    match &first.token {
        Token::LParen | Token::Minus => true,
        Token::RParen => false,
        Token::Word(word) if word.keyword == NoKeyword => second.token == Token::LParen,
        Token::Word(word) => {
            matches!(word.keyword, NULL | TRUE | FALSE | CASE) || SPECIAL_CALLS.contains(&word.keyword)
        }
        _ => ends_operand(first),
    }
}

/// The rows of a VALUES list that are not in parentheses, each as its first token and the one after its last.
fn bare_rows(lexemes: &[Lexeme], mut start: usize) -> Vec<(usize, usize)> {
    let mut rows = Vec::new();
    let (mut depth, mut outer_tokens) = (0_usize, 0);
    for (place, lexeme) in lexemes.iter().enumerate().skip(start) {
        let ends_row = match &lexeme.token {
            Token::Comma | Token::RParen | Token::EOF => true,
            Token::Word(word) => {
                let continues = matches!(word.keyword, AND | OR | NOT | IS | IN | BETWEEN | LIKE | ILIKE | RLIKE)
                    || matches!(word.keyword, WHEN | THEN | ELSE | END);
                place > start && !continues && ends_operand(&lexemes[place - 1])
            }
            _ => false,
        };
        if depth == 0 && ends_row {
            if outer_tokens > 1 || lexemes[start].token != Token::LParen {
                rows.push((start, place));
            }
            if lexeme.token != Token::Comma {
                break;
            }
            (start, outer_tokens) = (place + 1, 0);
            continue;
        }
        outer_tokens += usize::from(depth == 0);
        depth = depth + usize::from(lexeme.token == Token::LParen) - usize::from(lexeme.token == Token::RParen);
    }
    rows
}
