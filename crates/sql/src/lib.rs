//! Spark SQL text to the unresolved plan. Every span is a range of bytes in the text that was given.
//!
//! The text is tokenized, its tokens are rewritten wherever sqlparser would misread Spark's syntax, sqlparser builds
//! its tree under our dialect, and the tree is lowered. Lowering names every field, so none is dropped unseen.

mod command;
mod dialect;
mod expression;
mod function;
mod hint;
mod interval;
mod literal;
mod query;
mod rewrite;
mod source;
mod statement;
mod syntax_error;
mod tokens;
mod types;

use planforge_binder::unresolved::Expression;
use planforge_ir::{Field, Result};
use source::Source;
use sqlparser::tokenizer::Token;
pub use statement::{IfExists, Statement, StatementKind};

/// The statements of a script.
pub fn parse(script: &str) -> Result<Vec<Statement>> {
    let tokens = tokens::tokenize(script)?;
    let statements = tokens.split(|lexeme| lexeme.token == Token::SemiColon);
    statements.filter_map(|lexemes| command::statement(script, lexemes).transpose()).collect()
}

/// The fields of a schema such as `id INT NOT NULL, page STRING`.
pub fn parse_schema(text: &str) -> Result<Vec<Field>> {
    Source::new(text, &tokens::tokenize(text)?)?.read(Source::schema)
}

/// One scalar expression.
pub fn parse_expression(text: &str) -> Result<Expression> {
    Source::new(text, &tokens::tokenize(text)?)?.read(|source, parser| {
        let parsed = source.check(parser, |parser| parser.parse_expr())?;
        source.expression(parsed)
    })
}
