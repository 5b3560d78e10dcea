//! LIKE and the other tests of one string against another. A constant pattern is compiled once, and one without `_`
//! is matched by searching for its literal pieces.

use arrow::array::ArrayRef;
use memchr::memmem::{self, Finder};
use planforge_ir::DataType::{Boolean, String as Text};
use planforge_ir::{Error, EvalMode, Expr, Result, Value};

use crate::coercion::{constant, implicit, literal_text, text_or_binary};
use crate::definition::{Definition, Failure, Kernel, generic};
use crate::kernel::Call;
use crate::registry::{call, resolve, typed_call};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        generic(
            "like",
            2..=3,
            "Whether a string matches a pattern of `%` and `_`, with an optional escape character.",
            like,
        )
        .fails_by(|call| Failure::Raises.unless(constant_pattern(call).is_some()))
        .prepared(prepare),
        generic("ilike", 2..=3, "`like`, ignoring case.", |mut args, mode| {
            for arg in &mut args[..2] {
                *arg = resolve("lower", vec![arg.clone()], mode)?;
            }
            if let Some(Ok(pattern)) = args[1].args()[0].as_literal().map(|_| crate::fold(&args[1])) {
                args[1] = Expr::literal(pattern, Text);
            }
            like(args, mode)
        }),
        search("startswith", "Whether the first string starts with the second.")
            .kernel(|call| test(call, <[u8]>::starts_with)),
        search("endswith", "Whether the first string ends with the second.")
            .kernel(|call| test(call, <[u8]>::ends_with)),
        search("contains", "Whether the first string holds the second.").kernel(|call| {
            if !call.args[1].is_scalar {
                return test(call, |text, part| memmem::find(text, part).is_some());
            }
            let part = call.args[1].bytes();
            let finder = Finder::new(part.at(0));
            test(call, |text, _| finder.find(text).is_some())
        }),
    ]
}

/// A test of two strings or two binaries.
fn search(name: &'static str, doc: &'static str) -> Definition {
    generic(name, 2..=2, doc, move |args, mode| {
        let data_type = text_or_binary(&args);
        typed_call(name, args, &[data_type], Boolean, mode)
    })
}

fn test(call: &Call, test: impl Fn(&[u8], &[u8]) -> bool) -> Result<ArrayRef> {
    let (text, part) = (call.args[0].bytes(), call.args[1].bytes());
    call.booleans(|row| test(text.at(row), part.at(row)))
}

fn like(args: Vec<Expr>, mode: EvalMode) -> Result<Expr> {
    let mut args: Vec<Expr> = args.into_iter().map(|arg| implicit("like", arg, &Text, mode)).collect::<Result<_>>()?;
    if let Some(escape) = args.get(2) {
        match constant("like", escape).unwrap_or(Value::Null) {
            Value::String(escape) if &*escape == "\\" => args.truncate(2),
            Value::String(escape) if escape.chars().count() == 1 => {
                args[2] = Expr::literal(Value::String(escape), Text)
            }
            _ => {
                return Err(Error::new(
                    "INVALID_ESCAPE_CHAR",
                    format!("The escape must be one constant character, not {escape}."),
                ));
            }
        }
    }
    Ok(call("like", args, Boolean, EvalMode::Ansi))
}

fn escape(call: &Expr) -> char {
    call.args().get(2).and_then(literal_text).and_then(|escape| escape.chars().next()).unwrap_or('\\')
}

fn constant_pattern(call: &Expr) -> Option<Vec<Token>> {
    tokenize(literal_text(&call.args()[1])?, escape(call)).ok()
}

fn prepare(expr: &Expr) -> Kernel {
    let (escape, pattern) = (escape(expr), constant_pattern(expr).map(Pattern::new));
    Box::new(move |call| {
        let texts = call.texts(0);
        if let Some(pattern) = &pattern {
            return call.booleans(|row| pattern.matches(texts.at(row)));
        }
        let (patterns, mut latest) = (call.texts(1), None);
        let test = |row| {
            let written = patterns.at(row);
            if latest.as_ref().is_none_or(|(text, _)| *text != written) {
                latest = Some((written, Pattern::new(tokenize(written, escape).ok()?)));
            }
            latest.as_ref().map(|(_, pattern)| pattern.matches(texts.at(row)))
        };
        call.try_booleans(test, |row| {
            let class = tokenize(patterns.at(row), escape).err().unwrap_or("INVALID_FORMAT");
            Error::new(
                class,
                format!("In the pattern {}, `{escape}` must come before `%`, `_` or itself.", call.show(1, row)),
            )
        })
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Literal(char),
    AnyCharacter,
    AnyText,
}

/// The tokens, or the class of the error.
fn tokenize(pattern: &str, escape: char) -> Result<Vec<Token>, &'static str> {
    let (mut characters, mut tokens) = (pattern.chars(), Vec::new());
    while let Some(character) = characters.next() {
        tokens.push(match character {
            _ if character == escape => match characters.next() {
                Some(escaped) if escaped == escape || escaped == '%' || escaped == '_' => Token::Literal(escaped),
                Some(_) => return Err("INVALID_FORMAT.ESC_IN_THE_MIDDLE"),
                None => return Err("INVALID_FORMAT.ESC_AT_THE_END"),
            },
            '%' => Token::AnyText,
            '_' => Token::AnyCharacter,
            _ => Token::Literal(character),
        });
    }
    Ok(tokens)
}

enum Pattern {
    Exact(String),
    /// `prefix%middle%middle%suffix`
    Pieces {
        prefix: String,
        middles: Vec<Finder<'static>>,
        suffix: String,
    },
    General(Vec<Token>),
}

impl Pattern {
    fn new(tokens: Vec<Token>) -> Pattern {
        if tokens.contains(&Token::AnyCharacter) {
            return Pattern::General(tokens);
        }
        let literal = |token: &Token| if let Token::Literal(character) = token { Some(*character) } else { None };
        let mut pieces =
            tokens.split(|token| *token == Token::AnyText).map(|piece| piece.iter().filter_map(literal).collect());
        let prefix: String = pieces.next().unwrap_or_default();
        let Some(suffix) = pieces.next_back() else { return Pattern::Exact(prefix) };
        Pattern::Pieces { prefix, middles: pieces.map(|piece| Finder::new(&piece).into_owned()).collect(), suffix }
    }

    #[inline]
    fn matches(&self, text: &str) -> bool {
        // Most strings differ at once, which a loop finds sooner than a call of memcmp.
        let same = |a: &[u8], b: &String| a.iter().zip(b.as_bytes()).all(|(a, b)| a == b);
        match self {
            Pattern::Exact(wanted) => text == wanted,
            Pattern::General(tokens) => backtrack(tokens, text),
            Pattern::Pieces { prefix, middles, suffix } => {
                let Some(between) = text.len().checked_sub(prefix.len() + suffix.len()) else { return false };
                let (start, rest) = text.as_bytes().split_at(prefix.len());
                let (rest, end) = rest.split_at(between);
                let after = |rest: &'_ [u8], middle: &Finder| Some(middle.find(rest)? + middle.needle().len());
                same(start, prefix)
                    && same(end, suffix)
                    && middles.iter().try_fold(rest, |rest, middle| rest.get(after(rest, middle)?..)).is_some()
            }
        }
    }
}

/// On a mismatch only the latest `%` takes one more character, so the time is at most the product of the lengths.
fn backtrack(mut tokens: &[Token], text: &str) -> bool {
    let (mut rest, mut retry) = (text.chars(), None);
    loop {
        if let [Token::AnyText, after @ ..] = tokens {
            (tokens, retry) = (after, Some((after, rest.clone())));
            continue;
        }
        match (tokens.first(), rest.next()) {
            (None, None) => return true,
            (Some(&token), Some(next)) if token == Token::AnyCharacter || token == Token::Literal(next) => {
                tokens = &tokens[1..]
            }
            _ => {
                let Some((after, start)) = &mut retry else { return false };
                if start.next().is_none() {
                    return false;
                }
                (tokens, rest) = (*after, start.clone());
            }
        }
    }
}
