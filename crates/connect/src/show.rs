//! The first rows of a frame, laid out exactly as Spark's `show` and `_repr_html_` do it. Java counts a string's length in
//! UTF-16 units, and so does this.

use std::ops::RangeInclusive;

use planforge::{Host, Result};
use planforge_binder::unresolved::Relation;
use planforge_functions::{self as functions, Zone};
use planforge_ir::{DataType, EvalMode, Expr, Value, print};

use crate::frames::{first_rows, values_of};

const LEAST_WIDTH: usize = 3;

/// The characters that Spark takes to fill two cells.
const WIDE: [RangeInclusive<u16>; 8] = [
    0x1100..=0x115F,
    0x2E80..=0xA4CF,
    0xAC00..=0xD7A3,
    0xF900..=0xFAFF,
    0xFE10..=0xFE19,
    0xFE30..=0xFE6F,
    0xFF00..=0xFF60,
    0xFFE0..=0xFFE6,
];

pub struct Excerpt {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// Cells that may be cut stand at the right.
    is_truncated: bool,
    has_more: bool,
}

impl Excerpt {
    /// At most so many rows, with cells cut to `truncate` characters if that is positive.
    pub fn of(host: &Host, frame: Relation, count: i32, truncate: i32) -> Result<Excerpt> {
        let (count, (_, zone)) = (count.clamp(0, i32::MAX - 1), host.mode_and_zone());
        let (columns, mut rows) = values_of(host, &first_rows(frame, count + 1))?;
        let has_more = rows.len() > count as usize;
        rows.truncate(count as usize);
        let cells = |row: &Vec<Value>| {
            let cell = |(value, of): (&Value, &planforge::FrameColumn)| {
                Ok(cut(escaped(&spelling(value, &of.data_type, zone)?), truncate))
            };
            row.iter().zip(&columns).map(cell).collect()
        };
        let header = columns.iter().map(|column| escaped(&column.name)).collect();
        Ok(Excerpt {
            header,
            rows: rows.iter().map(cells).collect::<Result<_>>()?,
            is_truncated: truncate > 0,
            has_more,
        })
    }

    fn footer(&self) -> String {
        match self.rows.len() {
            _ if !self.has_more => String::new(),
            1 => "only showing top 1 row".to_owned(),
            count => format!("only showing top {count} rows"),
        }
    }

    pub fn table(&self) -> String {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let widths = Vec::from_iter((0..self.header.len()).map(|place| widest(lines().map(|line| &line[place]))));
        let rule = format!("+{}+\n", Vec::from_iter(widths.iter().map(|width| "-".repeat(*width))).join("+"));
        let line = |cells: &Vec<String>| {
            let cells = cells.iter().zip(&widths).map(|(cell, width)| padded(cell, *width, self.is_truncated));
            format!("|{}|\n", Vec::from_iter(cells).join("|"))
        };
        format!(
            "{rule}{}{rule}{}{rule}{}",
            line(&self.header),
            String::from_iter(self.rows.iter().map(line)),
            self.footer()
        )
    }

    pub fn records(&self) -> String {
        let (names, values) = (widest(self.header.iter()), widest(self.rows.iter().flatten()));
        let record = |(number, row): (usize, &Vec<String>)| {
            let line = |(name, value): (&String, &String)| {
                format!(" {} | {} \n", padded(name, names, false), padded(value, values, false))
            };
            let lines = String::from_iter(self.header.iter().zip(row).map(line));
            let title = format!("-RECORD {number}");
            format!("{title}{}\n{lines}", "-".repeat((names + values + 5).saturating_sub(title.len())))
        };
        match self.rows.is_empty() {
            true => "(0 rows)".to_owned(),
            false => String::from_iter(self.rows.iter().enumerate().map(record)) + &self.footer(),
        }
    }

    pub fn html(&self) -> String {
        let line = |tag: &str, cells: &[String]| {
            let cells = Vec::from_iter(cells.iter().map(html_escape::encode_double_quoted_attribute));
            format!("<tr><{tag}>{}</{tag}></tr>\n", cells.join(&format!("</{tag}><{tag}>")))
        };
        let (rows, end) =
            (String::from_iter(self.rows.iter().map(|row| line("td", row))), if self.has_more { "\n" } else { "" });
        format!("<table border='1'>\n{}{rows}</table>\n{}{end}", line("th", &self.header), self.footer())
    }
}

/// Unlike a cast to a string, this writes NULL in capitals, bytes in hexadecimal and decimals without an exponent.
fn spelling(value: &Value, data_type: &DataType, zone: Zone) -> Result<String> {
    let listed = |items: &mut dyn Iterator<Item = Result<String>>, between| {
        Result::<_>::Ok(items.collect::<Result<Vec<_>>>()?.join(between))
    };
    Ok(match (value, data_type) {
        (Value::String(text), _) => text.to_string(),
        (Value::Binary(bytes), _) => {
            format!("[{}]", listed(&mut bytes.iter().map(|byte| Ok(format!("{byte:02X}"))), " ")?)
        }
        (Value::List(items), DataType::Array(of)) => {
            format!("[{}]", listed(&mut items.iter().map(|item| spelling(item, of, zone)), ", ")?)
        }
        (Value::List(items), DataType::Struct(fields)) if !data_type.is_vector() => {
            let mut items = items.iter().zip(fields.iter()).map(|(item, of)| spelling(item, &of.data_type, zone));
            format!("{{{}}}", listed(&mut items, ", ")?)
        }
        (Value::List(entries), DataType::Map(key, value)) => {
            let mut entries = entries.iter().map(|entry| {
                let pair = if let Value::List(pair) = entry { &pair[..] } else { &[] };
                listed(&mut pair.iter().zip([key, value]).map(|(item, of)| spelling(item, of, zone)), " -> ")
            });
            format!("{{{}}}", listed(&mut entries, ", ")?)
        }
        (Value::Null | Value::Boolean(_) | Value::Decimal(_), _) => print::literal(value, data_type),
        _ if data_type.is_integer() => print::literal(value, data_type),
        _ => {
            let cast =
                functions::cast(Expr::literal(value.clone(), data_type.clone()), &DataType::String, EvalMode::Ansi)?;
            spelling(&functions::fold(&functions::localize(&cast, zone))?, &DataType::String, zone)?
        }
    })
}

/// With Spark's escapes for the characters that would break a line.
pub fn escaped(text: &str) -> String {
    let escapes = [
        ('\n', "\\n"),
        ('\r', "\\r"),
        ('\t', "\\t"),
        ('\x0C', "\\f"),
        ('\x08', "\\b"),
        ('\x0B', "\\v"),
        ('\x07', "\\a"),
    ];
    escapes.into_iter().fold(text.to_owned(), |text, (character, escape)| text.replace(character, escape))
}

fn cut(text: String, most: i32) -> String {
    let units = Vec::from_iter(text.encode_utf16());
    let start = |length: usize| {
        String::from_iter(char::decode_utf16(units[..length].iter().copied()).map(|own| own.unwrap_or('?')))
    };
    match usize::try_from(most) {
        Ok(most @ 1..4) if units.len() > most => start(most),
        Ok(most @ 4..) if units.len() > most => start(most - 3) + "...",
        _ => text,
    }
}

fn width(text: &str) -> usize {
    text.encode_utf16().map(|unit| 1 + usize::from(WIDE.iter().any(|range| range.contains(&unit)))).sum()
}

fn widest<'a>(cells: impl Iterator<Item = &'a String>) -> usize {
    cells.map(|cell| width(cell)).fold(LEAST_WIDTH, usize::max)
}

fn padded(cell: &str, to: usize, at_right: bool) -> String {
    let gap = " ".repeat(to - width(cell));
    if at_right { gap + cell } else { format!("{cell}{gap}") }
}
