//! Turns tpchgen's templates into 22 single statements, by filling in parameters and adding the row limits.

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::Query;

/// Which values fill the templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Parameters {
    /// Those for which the TPC publishes answers at scale 1.
    Validation,
    /// A second set within the ranges that the TPC allows.
    Other,
}

/// What a template lacks. Parameter values are separated by `|`.
struct Completion {
    validation: &'static str,
    other: &'static str,
    sort_columns: &'static [usize],
    limit: Option<usize>,
}

const fn all(validation: &'static str, other: &'static str, sort_columns: &'static [usize]) -> Completion {
    Completion { validation, other, sort_columns, limit: None }
}

impl Completion {
    const fn first(self, rows: usize) -> Self {
        Self { limit: Some(rows), ..self }
    }
}

/// Stands for query 11's share of the stock value, which shrinks as the scale grows.
const FRACTION: &str = "FRACTION";

const COMPLETIONS: [Completion; 22] = [
    all("90", "71", &[0, 1]),
    all("15|BRASS|EUROPE", "37|COPPER|ASIA", &[0, 2, 1, 3]).first(100),
    all("BUILDING|1995-03-15", "MACHINERY|1995-03-22", &[1, 2]).first(10),
    all("1993-07-01", "1996-02-01", &[0]),
    all("ASIA|1994-01-01", "AMERICA|1996-01-01", &[1]),
    all("1994-01-01|0.06|24", "1997-01-01|0.03|25", &[]),
    all("FRANCE|GERMANY", "JAPAN|PERU", &[0, 1, 2]),
    all("BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", "INDIA|ASIA|PROMO BRUSHED COPPER", &[0]),
    all("green", "salmon", &[0, 1]),
    all("1993-10-01", "1994-06-01", &[2]).first(20),
    all("GERMANY|FRACTION", "CANADA|FRACTION", &[1]),
    all("MAIL|SHIP|1994-01-01", "TRUCK|FOB|1996-01-01", &[0]),
    all("special|requests", "pending|deposits", &[1, 0]),
    all("1995-09-01", "1997-04-01", &[]),
    all("1996-01-01", "1994-08-01", &[0]),
    all(
        "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
        "Brand#21|SMALL PLATED|7|12|18|26|31|38|44|50",
        &[3, 0, 1, 2],
    ),
    all("Brand#23|MED BOX", "Brand#42|LG CAN", &[]),
    all("300", "313", &[4, 3]).first(100),
    all("Brand#12|Brand#23|Brand#34|1|10|20", "Brand#51|Brand#14|Brand#43|6|17|25", &[]),
    all("forest|1994-01-01|CANADA", "lemon|1996-01-01|KENYA", &[0]),
    all("SAUDI ARABIA", "VIETNAM", &[1, 0]).first(100),
    all("13|31|23|29|30|18|17", "11|15|20|22|26|28|33", &[0]),
];

/// The queries in order, named `q01` to `q22`, for data of the given scale.
pub fn queries(parameters: Parameters, scale: f64) -> Result<Vec<Query>> {
    let fraction = format!("{:.12}", 0.0001 / scale);
    let query = |(number, completion): (i32, &Completion)| {
        let values = match parameters {
            Parameters::Validation => completion.validation,
            Parameters::Other => completion.other,
        };
        let values = values.replace(FRACTION, fraction.trim_end_matches('0'));
        let template = tpchgen::q_and_a::queries::query(number).context("tpchgen lacks a query")?;
        Ok(Query {
            name: format!("q{number:02}"),
            unlimited_sql: fill(&single_statement(template)?, &values),
            sort_columns: completion.sort_columns.to_vec(),
            limit: completion.limit,
        })
    };
    (1..).zip(&COMPLETIONS).map(query).collect()
}

/// Drops the interval precision, which Spark lacks, and turns a view that is created, read and dropped into a CTE.
fn single_statement(template: &str) -> Result<String> {
    let template = template.replace("day (3)", "day").replace(":s", "0");
    let mut statements = template.split(';').map(str::trim);
    let first = statements.next().context("an empty template")?;
    let Some(view) = first.strip_prefix("create view ") else { return Ok(first.to_owned()) };
    let (heading, definition) = view.split_once('\n').context("a view without a definition")?;
    let query = statements.next().context("a view without a query")?;
    Ok(format!("with {heading} (\n{definition}\n)\n{query}"))
}

fn fill(template: &str, values: &str) -> String {
    let values: Vec<_> = values.split('|').collect();
    // Backwards, or `:1` would take the start of `:10`.
    let numbered = values.iter().enumerate().rev();
    numbered.fold(template.to_owned(), |sql, (index, value)| sql.replace(&format!(":{}", index + 1), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sql(number: usize, parameters: Parameters, scale: f64) -> String {
        queries(parameters, scale).unwrap()[number - 1].sql().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_query_is_one_statement_without_placeholders() {
        for number in 1..=22 {
            let texts = [Parameters::Validation, Parameters::Other].map(|parameters| sql(number, parameters, 1.0));
            assert_ne!(texts[0], texts[1]);
            for text in texts {
                assert!(!text.contains([':', ';']) && !text.contains("(3)"), "{text}");
            }
        }
    }

    #[test]
    fn every_value_has_a_placeholder() {
        for (number, completion) in (1..).zip(&COMPLETIONS) {
            let template = tpchgen::q_and_a::queries::query(number).unwrap();
            for values in [completion.validation, completion.other] {
                assert!(template.contains(&format!(":{}", values.split('|').count())), "query {number}");
            }
        }
    }

    #[test]
    fn the_tenth_placeholder_is_not_the_first() {
        assert!(sql(16, Parameters::Validation, 1.0).contains("(49, 14, 23, 45, 19, 3, 36, 9)"));
    }

    #[test]
    fn the_fraction_follows_the_scale() {
        for (scale, fraction) in [(0.01, "* 0.01 "), (1.0, "* 0.0001 "), (10.0, "* 0.00001 ")] {
            assert!(sql(11, Parameters::Other, scale).contains(fraction), "scale {scale}");
        }
    }

    #[test]
    fn the_view_becomes_a_cte() {
        let text = sql(15, Parameters::Validation, 1.0);
        assert!(text.starts_with("with revenue0 (supplier_no, total_revenue) as ( select"), "{text}");
        assert!(text.ends_with("s_suppkey") && !text.contains("view"), "{text}");
    }

    #[test]
    fn five_queries_are_limited() {
        let limits = (1..=22).filter_map(|number| {
            let text = sql(number, Parameters::Validation, 1.0);
            text.split_once(" limit ").map(|(_, rows)| (number, rows.parse().unwrap()))
        });
        assert_eq!(limits.collect::<Vec<_>>(), [(2, 100), (3, 10), (10, 20), (18, 100), (21, 100)]);
    }
}
