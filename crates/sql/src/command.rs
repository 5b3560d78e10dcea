//! Reads one statement. sqlparser rejects most of Spark's statements, so their clauses are read here, word by word,
//! and only the queries, expressions and types inside are left to it.

mod create;
mod insert;
mod report;
mod setting;
mod words;

use std::collections::HashMap;

use planforge_binder::Lifetime;
use planforge_binder::unresolved::Expression;
use planforge_ir::{Error, Result};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use words::Words;

use crate::source::Source;
use crate::tokens::Lexeme;
use crate::{Statement, StatementKind};

/// The first words of Spark's other statements.
#[rustfmt::skip]
const MISSING_STATEMENTS: [&str; 15] = [
    "ADD", "ALTER", "BEGIN", "CALL", "COMMENT", "DECLARE", "DELETE", "EXECUTE", "GRANT", "LIST", "LOAD", "MERGE",
    "REPLACE", "REVOKE", "UPDATE",
];

/// The first words of the statements that are no queries.
#[rustfmt::skip]
const VERBS: [&str; 18] = [
    "ANALYZE", "CACHE", "CLEAR CACHE", "CREATE", "DESC", "DESCRIBE", "DROP", "EXPLAIN", "INSERT", "MSCK REPAIR TABLE",
    "REFRESH", "REPAIR TABLE", "RESET", "SET", "SHOW", "TRUNCATE", "UNCACHE", "USE",
];

/// The statement with these tokens, unless there are none.
pub(crate) fn statement(
    script: &str,
    lexemes: &[Lexeme],
    arguments: &HashMap<usize, Expression>,
) -> Result<Option<Statement>> {
    let (Some(first), Some(last)) = (lexemes.first(), lexemes.last()) else { return Ok(None) };
    let mut words = Words { script, arguments, rest: lexemes, end: last.span.end };
    let kind = words.statement()?;
    if !words.rest.is_empty() {
        return Err(words.expected("the end of the statement"));
    }
    Ok(Some(Statement { kind, span: first.span.cover(last.span) }))
}

impl Words<'_> {
    fn statement(&mut self) -> Result<StatementKind> {
        self.refuse("The statement", &MISSING_STATEMENTS)?;
        Ok(match self.take_any(&VERBS) {
            None => self.query_or_insert()?,
            Some("ANALYZE") => self.analyze()?,
            Some("CACHE") => self.cache()?,
            Some("CLEAR CACHE") => StatementKind::ClearCache,
            Some("CREATE") => self.create()?,
            Some("DESC" | "DESCRIBE") => StatementKind::Report(self.describe()?),
            Some("DROP") => self.drop_statement()?,
            Some("EXPLAIN") => StatementKind::Report(self.explain()?),
            Some("INSERT") => self.insert(&[])?,
            Some("REFRESH") if self.take("TABLE") => StatementKind::Refresh(self.table_name()?),
            Some("REFRESH") => StatementKind::RefreshPath(self.optional_string().ok_or(self.unsupported("REFRESH"))?),
            Some("RESET") => self.reset()?,
            Some("SET") => self.set()?,
            Some("SHOW") => StatementKind::Report(self.show()?),
            Some("TRUNCATE") => {
                self.require("TABLE")?;
                StatementKind::Truncate(self.table_name()?, self.constant_partition()?)
            }
            Some("UNCACHE") => {
                self.require("TABLE")?;
                StatementKind::Uncache { if_exists: self.take("IF EXISTS"), name: self.table_name()? }
            }
            Some("USE") => {
                self.take_any(&["DATABASE", "SCHEMA", "NAMESPACE"]);
                self.default_schema()?;
                StatementKind::UseDefault
            }
            Some(_) => {
                let name = self.table_name()?;
                self.take_any(&["ADD PARTITIONS", "DROP PARTITIONS", "SYNC PARTITIONS"]);
                StatementKind::Refresh(name)
            }
        })
    }

    /// Takes the name of a schema, of which there is one.
    fn default_schema(&mut self) -> Result<()> {
        let parts = self.parts()?;
        let name = parts.iter().map(|part| part.text.to_lowercase()).collect::<Vec<_>>().join(".");
        if matches!(name.as_str(), "default" | "spark_catalog.default" | "spark_catalog") {
            return Ok(());
        }
        let error = Error::new("SCHEMA_NOT_FOUND", format!("The schema `{name}` cannot be found."));
        Err(error.at(parts[0].span).with_help("there is one schema, `default`"))
    }

    fn drop_statement(&mut self) -> Result<StatementKind> {
        let object = self.take_any(&["TABLE", "VIEW", "FUNCTION", "TEMPORARY FUNCTION", "TEMP FUNCTION"]);
        let object = object.ok_or(self.unsupported("DROP"))?;
        let (if_exists, name) = (self.take("IF EXISTS"), self.table_name()?);
        Ok(match object {
            "TABLE" => {
                // There is no trash folder to pass by.
                self.take("PURGE");
                StatementKind::DropTable { name, if_exists }
            }
            "VIEW" => StatementKind::DropView { name, if_exists },
            "FUNCTION" => StatementKind::DropFunction { name: name.name, lifetime: Lifetime::Permanent, if_exists },
            _ => StatementKind::DropFunction { name: name.name, lifetime: Lifetime::Temporary, if_exists },
        })
    }

    fn cache(&mut self) -> Result<StatementKind> {
        let is_lazy = self.take("LAZY");
        self.require("TABLE")?;
        let name = self.table_name()?;
        if self.take("OPTIONS") {
            // The one option is the storage level, which changes no answer.
            self.options()?;
        }
        let query = (self.take("AS") || !self.rest.is_empty()).then(|| self.query()).transpose()?;
        Ok(StatementKind::Cache { name, query, is_lazy })
    }

    fn analyze(&mut self) -> Result<StatementKind> {
        if !self.take("TABLE") {
            return Err(self.unsupported("ANALYZE"));
        }
        let name = self.table_name()?;
        self.partition()?;
        self.require("COMPUTE STATISTICS")?;
        let (clause, mut columns) = (self.take_any(&["NOSCAN", "FOR ALL COLUMNS", "FOR COLUMNS"]), Vec::new());
        while clause == Some("FOR COLUMNS") && (columns.is_empty() || self.take_token(&Token::Comma)) {
            columns.push(self.name()?);
        }
        Ok(StatementKind::Analyze { name, columns, is_unscanned: clause == Some("NOSCAN") })
    }
}

impl Source<'_> {
    /// Takes `COMMENT '…'` if it comes next.
    pub fn comment(&self, parser: &mut Parser) -> Result<bool> {
        let is_comment = crate::cursor::take(parser, "COMMENT");
        if is_comment {
            self.check(parser, |parser| parser.parse_literal_string())?;
        }
        Ok(is_comment)
    }
}
