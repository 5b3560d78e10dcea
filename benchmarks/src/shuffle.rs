//! The same query with the tables of each FROM list in another order.

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::Query;

const AFTER_FROM: [Keyword; 9] = {
    use Keyword::{EXCEPT, GROUP, HAVING, INTERSECT, LIMIT, ORDER, UNION, WHERE, WINDOW};
    [WHERE, GROUP, HAVING, WINDOW, ORDER, LIMIT, UNION, INTERSECT, EXCEPT]
};

impl Query {
    /// A list under an outermost `SELECT *` stays, since its order is that of the result's columns.
    pub fn shuffled(&self) -> Result<Query> {
        let tokens = Tokenizer::new(&GenericDialect, &self.unlimited_sql).with_unescape(false).tokenize()?;
        let unlimited_sql = shuffle(&mut tokens.into_iter(), true, &mut StdRng::seed_from_u64(0));
        Ok(Query { unlimited_sql, ..self.clone() })
    }
}

/// The text up to the parenthesis that closes this level.
fn shuffle(tokens: &mut dyn Iterator<Item = Token>, is_outermost: bool, random: &mut StdRng) -> String {
    let (mut text, mut list) = (String::new(), Vec::<String>::new());
    loop {
        let token = tokens.next().filter(|token| *token != Token::RParen);
        let keyword = if let Some(Token::Word(word)) = &token { word.keyword } else { Keyword::NoKeyword };
        if !list.is_empty() && (token.is_none() || AFTER_FROM.contains(&keyword)) {
            let written = list.clone();
            while list == written && written.iter().any(|table| *table != written[0]) {
                list.shuffle(random);
            }
            text += &format!(" {} ", Vec::from_iter(list.iter().map(|table| table.trim())).join(", "));
            list.clear();
        }
        let piece = match token {
            None => return text,
            Some(Token::Comma) if !list.is_empty() => {
                list.push(String::new());
                continue;
            }
            Some(Token::LParen) => format!("({})", shuffle(tokens, false, random)),
            // A comment at the end of a table would swallow the comma after it.
            Some(Token::Whitespace(_)) => " ".to_owned(),
            Some(other) => other.to_string(),
        };
        let starts_list = keyword == Keyword::FROM && !(is_outermost && text.trim_end().ends_with('*'));
        *list.last_mut().unwrap_or(&mut text) += &piece;
        list.extend(starts_list.then(String::new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tables_of_a_from_list_change_places() {
        let shuffled = |sql| Query::sorted_by_first("q", sql, 0).shuffled().unwrap().unlimited_sql;
        assert_eq!(
            shuffled("select x, 'it''s' from (select * from a, b) s, c join d on f(k, j) where x in (1, 2)"),
            "select x, 'it''s' from c join d on f(k, j), (select * from b, a ) s where x in (1, 2)"
        );
        assert_eq!(shuffled("select * from a, b"), "select * from a, b");
    }
}
