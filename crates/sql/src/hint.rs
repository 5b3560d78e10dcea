//! The hints in `SELECT /*+ … */`. Only a broadcast hint is kept: no other can change an answer.

use planforge_binder::unresolved::Name;
use planforge_ir::{Error, Result};
use sqlparser::tokenizer::Token;

use crate::tokens::tokenize;

/// For each broadcast hint in a comment, the relations that it names.
pub(crate) fn broadcast_hints(comment: &str) -> Result<Vec<Vec<Name>>> {
    let malformed = || Error::new("PARSE_SYNTAX_ERROR", format!("Syntax error in the hint '{}'.", comment.trim()));
    let mut hints: Vec<Vec<Name>> = Vec::new();
    let (mut depth, mut is_broadcast) = (0_usize, false);
    for lexeme in tokenize(comment).map_err(|_| malformed())? {
        if depth == 0 && lexeme.word().is_some() {
            is_broadcast = ["broadcast", "broadcastjoin", "mapjoin"].iter().any(|name| lexeme.is(name));
            hints.extend(is_broadcast.then(Vec::new));
            continue;
        }
        match (lexeme.token, hints.last_mut().filter(|_| is_broadcast)) {
            (Token::LParen, _) => depth += 1,
            (Token::RParen, _) => depth = depth.checked_sub(1).ok_or_else(malformed)?,
            (Token::Word(word), Some(names)) => names.push(Name::new(word.value)),
            (Token::SingleQuotedString(text), Some(names)) => names.push(Name::new(text)),
            (Token::Period, Some(names)) => drop(names.pop()),
            _ => {}
        }
    }
    if depth == 0 { Ok(hints) } else { Err(malformed()) }
}
