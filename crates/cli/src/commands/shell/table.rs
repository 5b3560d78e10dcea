//! A result as a table that fits the terminal. A long value is wrapped and never cut, and what is left out is counted.

use std::io::Write;

use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};
use planforge::Rows;

use crate::failure::Failure;
use crate::formats::{cell, visible};

/// A column of wider values is not squeezed below this, padding included.
const LEAST_WIDTH: u16 = 14;
const PADDING: u16 = 2;

pub fn write(rows: Rows, most_rows: usize, width: u16, sink: &mut dyn Write) -> Result<(), Failure> {
    let (schema, mut lines, mut count) = (rows.schema(), Vec::<Vec<String>>::new(), 0);
    for batch in rows.spelled()? {
        let batch = batch?;
        for row in 0..batch.num_rows().min(most_rows - lines.len()) {
            let shown = |column| visible(cell(column, row).as_deref().unwrap_or("NULL"));
            lines.push(batch.columns().iter().map(shown).collect());
        }
        count += batch.num_rows();
    }
    let names = Vec::from_iter(schema.fields().iter().map(|field| visible(field.name())));
    let table_of = |columns: usize| {
        let mut table = Table::new();
        table.set_header(&names[..columns]).add_rows(lines.iter().map(|line| &line[..columns]));
        table
    };
    let natural = table_of(names.len()).column_max_content_widths();
    let least = Vec::from_iter(natural.iter().map(|own| own.max(&1).saturating_add(PADDING).min(LEAST_WIDTH)));
    let edges = least.iter().scan(1, |edge, own| {
        *edge += usize::from(*own) + 1;
        Some(*edge)
    });
    let columns = edges.take_while(|edge| *edge <= width.into()).count().max(1);

    let mut table = table_of(columns);
    table.load_style(UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    for ((column, field), least) in table.column_iter_mut().zip(schema.fields()).zip(least) {
        column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least)));
        if field.data_type().is_numeric() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let hidden_columns =
        if columns < names.len() { format!(", {}", part(columns, names.len(), "column")) } else { String::new() };
    Ok(writeln!(sink, "{table}\n{}{hidden_columns}", part(lines.len(), count, "row"))?)
}

fn part(shown: usize, all: usize, noun: &str) -> String {
    let whole = format!("{all} {noun}{}", if all == 1 { "" } else { "s" });
    if shown < all { format!("{shown} of {whole}") } else { whole }
}
