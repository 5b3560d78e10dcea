//! ARRAY, MAP and STRUCT types. They are read before the parser sees them, and it gets one name for each.

use planforge_ir::{DataType, Error, Result, StructField};
use sqlparser::tokenizer::Token;

use crate::rewrite::interval_type_length;
use crate::tokens::Lexeme;
use crate::types::named_type;

/// Types are compared, printed and dropped by recursion.
const MAX_DEPTH: usize = DataType::MAX_DEPTH;

/// The nested type that these tokens begin with, and how many of them it takes.
pub(crate) fn nested_type(lexemes: &[Lexeme]) -> Option<(Result<DataType>, usize)> {
    let [name, opener, ..] = lexemes else { return None };
    if !matches!(opener.token, Token::Lt | Token::Neq) || !["array", "map", "struct"].iter().any(|word| name.is(word)) {
        return None;
    }
    let mut reader = Reader { rest: lexemes, closed: 0, fault: None };
    let data_type = reader.data_type(0);
    let length = lexemes.len() - reader.rest.len();
    match (data_type, reader.fault) {
        (_, Some(fault)) if fault.class() == TOO_DEEP => Some((Err(fault), length)),
        (Some(data_type), fault) if reader.closed == 0 => Some((fault.map_or(Ok(data_type), Err), length)),
        _ => None,
    }
}

const TOO_DEEP: &str = "FAILED_TO_PARSE_TOO_COMPLEX";

/// Each of its steps gives None for what has not the shape of a type, such as the comparison `map < 3`.
struct Reader<'a> {
    rest: &'a [Lexeme],
    /// How many more types the last token closes, as `>>` does.
    closed: usize,
    /// What is wrong with a type inside, if the whole turns out to be one.
    fault: Option<Error>,
}

impl<'a> Reader<'a> {
    fn take_if(&mut self, test: impl FnOnce(&Lexeme) -> bool) -> Option<&'a Lexeme> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| self.closed == 0 && test(first))?;
        self.rest = rest;
        Some(first)
    }

    fn take(&mut self, token: Token) -> Option<&'a Lexeme> {
        self.take_if(|next| next.token == token)
    }

    fn close(&mut self) -> Option<()> {
        if self.closed == 0 {
            self.closed = match &self.take_if(|_| true)?.token {
                Token::Gt => 1,
                Token::ShiftRight => 2,
                Token::CustomBinaryOperator(operator) if operator == ">>>" => 3,
                _ => return None,
            };
        }
        self.closed -= 1;
        Some(())
    }

    fn data_type(&mut self, depth: usize) -> Option<DataType> {
        let words = interval_type_length(self.rest).unwrap_or(1);
        let first = self.rest.first()?;
        let name: Vec<&str> = (0..words).map(|_| self.take_if(|_| true)?.word()).collect::<Option<_>>()?;
        let name = name.join(" ").to_uppercase();
        if depth > MAX_DEPTH {
            self.fault = Some(
                Error::new(TOO_DEEP, format!("The type is nested too deeply: the limit is {MAX_DEPTH} levels."))
                    .at(first.span),
            );
            return None;
        }
        if name == "STRUCT" && self.take(Token::Neq).is_some() {
            return Some(DataType::Struct([].into()));
        }
        if self.take(Token::Lt).is_none() {
            return self.flat_type(&name, first);
        }
        let data_type = match name.as_str() {
            "ARRAY" => DataType::Array(self.data_type(depth + 1)?.into()),
            "MAP" => {
                let key = self.data_type(depth + 1)?;
                self.take(Token::Comma)?;
                DataType::Map(key.into(), self.data_type(depth + 1)?.into())
            }
            "STRUCT" => {
                let mut fields = Vec::new();
                let has_fields = matches!(self.rest.first()?.token, Token::Word(_));
                while has_fields && (fields.is_empty() || self.take(Token::Comma).is_some()) {
                    fields.push(self.field(depth + 1)?);
                }
                DataType::Struct(fields.into())
            }
            _ => return None,
        };
        self.close().map(|()| data_type)
    }

    fn flat_type(&mut self, name: &str, first: &Lexeme) -> Option<DataType> {
        let mut sizes = Vec::new();
        while self.take(if sizes.is_empty() { Token::LParen } else { Token::Comma }).is_some() {
            sizes.push(self.take_if(|next| matches!(next.token, Token::Number(..)))?.token.to_string());
        }
        if !sizes.is_empty() {
            self.take(Token::RParen)?;
        }
        Some(named_type(name, &sizes).unwrap_or_else(|error| {
            self.fault.get_or_insert(error.at(first.span));
            DataType::Null
        }))
    }

    /// `name [:] type [NOT NULL] [COMMENT '…']`
    fn field(&mut self, depth: usize) -> Option<StructField> {
        let Token::Word(name) = &self.take_if(|_| true)?.token else { return None };
        self.take(Token::Colon);
        let data_type = self.data_type(depth)?;
        if self.take_if(|next| next.is("not")).is_some() {
            self.take_if(|next| next.is("null"))?;
        }
        if self.take_if(|next| next.is("comment")).is_some() {
            self.take_if(|next| matches!(next.token, Token::SingleQuotedString(_)))?;
        }
        Some(StructField { name: name.value.clone(), data_type })
    }
}
