//! Spark SQL text to the unresolved plan. Every span is a range of bytes in the text that was given.
//!
//! The text is tokenized, and its tokens are rewritten wherever sqlparser would misread Spark's syntax. Clauses are read
//! here in the order of Spark's grammar. sqlparser builds the tree of each scalar expression under our dialect, and that
//! tree is lowered. Lowering names every field, so none is dropped unseen.

mod arguments;
mod command;
mod cursor;
mod dialect;
mod expression;
mod fold;
mod from;
mod function;
mod grouping;
mod hint;
mod interval;
mod literal;
mod nested_type;
pub mod print;
mod query;
mod reshape;
mod rewrite;
mod select;
mod source;
mod statement;
mod syntax_error;
mod tokens;
mod types;
mod window;

pub use arguments::Arguments;
use planforge_binder::unresolved::Expression;
use planforge_ir::{DataType, Field, Result, StructField};
use source::Source;
use sqlparser::tokenizer::Token;
pub use statement::{
    IfExists, Insert, Matching, PartitionValue, Report, Statement, StatementKind, TableDefinition, TableName,
};
pub use tokens::MAX_SCRIPT_BYTES;

/// The statements of a script.
pub fn parse(script: &str) -> Result<Vec<Statement>> {
    parse_with(script, &Arguments::default())
}

/// The same as [`parse`], with values for its parameter markers.
pub fn parse_with(script: &str, arguments: &Arguments) -> Result<Vec<Statement>> {
    let (tokens, values) = arguments.mark(tokens::tokenize(script)?)?;
    let statements = tokens.split(|lexeme| lexeme.token == Token::SemiColon);
    statements.filter_map(|lexemes| command::statement(script, lexemes, &values).transpose()).collect()
}

/// Whether the script has no statement that lacks its semicolon, and no string or comment that lacks its end.
pub fn is_terminated(script: &str) -> bool {
    tokens::tokenize(script).is_ok_and(|tokens| tokens.last().is_none_or(|last| last.token == Token::SemiColon))
}

/// The fields of a schema such as `id INT NOT NULL, page STRING`, or of a type such as `STRUCT<id: INT>`.
pub fn parse_schema(text: &str) -> Result<Vec<Field>> {
    let source = Source::new(text, &tokens::tokenize(text)?)?;
    if let Some(DataType::Struct(fields)) = source.types.get(&source.lexemes[0].span.start)
        && source.lexemes.len() == 2
    {
        let field =
            |own: &StructField| Field { name: own.name.clone(), data_type: own.data_type.clone(), nullable: true };
        return Ok(fields.iter().map(field).collect());
    }
    source.read(Source::schema)
}

/// A type such as `ARRAY<INT>`. A schema such as `id INT, page STRING` is a struct.
pub fn parse_type(text: &str) -> Result<DataType> {
    let source = Source::new(text, &tokens::tokenize(text)?)?;
    if matches!(source.lexemes.get(1), None | Some(tokens::Lexeme { token: Token::EOF | Token::LParen, .. })) {
        return source.read(Source::read_type);
    }
    let fields = source.read(Source::schema)?.into_iter();
    Ok(DataType::Struct(fields.map(|Field { name, data_type, .. }| StructField { name, data_type }).collect()))
}

/// One scalar expression.
pub fn parse_expression(text: &str) -> Result<Expression> {
    Source::new(text, &tokens::tokenize(text)?)?.read(Source::read_expression)
}

/// One item of a select list: `*`, or an expression with any alias.
pub fn parse_select_item(text: &str) -> Result<Expression> {
    Source::new(text, &tokens::tokenize(text)?)?.read(Source::select_item)
}
