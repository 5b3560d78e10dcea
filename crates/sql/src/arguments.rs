//! The values of a statement's parameter markers, `:name` and `?`. A value takes its marker's place as an expression,
//! and is never read as SQL.

use std::collections::{BTreeMap, HashMap};

use planforge_binder::unresolved::Expression;
use planforge_ir::{Error, Result};
use sqlparser::tokenizer::Token;

use crate::tokens::Lexeme;

/// What the parameter markers of a script stand for.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// For `:name`.
    pub named: BTreeMap<String, Expression>,
    /// For each `?`, in order.
    pub positional: Vec<Expression>,
}

impl Arguments {
    /// The tokens with a placeholder for each marker, and the value of each by its first byte.
    pub(crate) fn mark(&self, lexemes: Vec<Lexeme>) -> Result<(Vec<Lexeme>, HashMap<usize, Expression>)> {
        let (mut marked, mut values) = (Vec::<Lexeme>::with_capacity(lexemes.len()), HashMap::new());
        let mut positional = self.positional.iter();
        for lexeme in lexemes {
            let (value, span) = match (&lexeme.token, &marked[..]) {
                (Token::Placeholder(text), _) if text == "?" && !self.positional.is_empty() => {
                    let error = || Error::new("UNBOUND_SQL_PARAMETER", "There are more markers than arguments.");
                    (positional.next().ok_or_else(|| error().at(lexeme.span))?, lexeme.span)
                }
                (Token::Word(word), [before @ .., colon @ Lexeme { token: Token::Colon, .. }])
                    if let Some(value) = self.named.get(&word.value)
                        && is_marker(before.last(), colon, &lexeme) =>
                {
                    let span = colon.span.cover(lexeme.span);
                    marked.pop();
                    (value, span)
                }
                _ => {
                    marked.push(lexeme);
                    continue;
                }
            };
            values.insert(span.start, value.clone().at(span));
            marked.push(Lexeme { token: Token::Placeholder(String::new()), span });
        }
        Ok((marked, values))
    }
}

/// The colon of `STRUCT<a:int>` touches a word on its left too.
fn is_marker(before: Option<&Lexeme>, colon: &Lexeme, name: &Lexeme) -> bool {
    let touches = |before: &Lexeme| matches!(before.token, Token::Word(_)) && before.span.end == colon.span.start;
    colon.span.end == name.span.start && !before.is_some_and(touches)
}
