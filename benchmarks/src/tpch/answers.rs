//! The TPC's answers at scale 1, as tpchgen carries them, and the tolerance that the TPC grants each column.

use anyhow::{Context, Result, ensure};

use crate::Tolerance::{self, Exact, Hundreds, Ratio, Sum, Trimmed};
use crate::{Answer, Cell, Reference};

/// By query. Sums of quantities and of ones and zeros are no money, so they are exact.
pub(super) const TOLERANCES: [&[Tolerance]; 22] = [
    &[Trimmed, Trimmed, Exact, Sum, Sum, Sum, Ratio, Ratio, Ratio, Exact],
    &[Exact, Trimmed, Trimmed, Exact, Trimmed, Trimmed, Trimmed, Trimmed],
    &[Exact, Sum, Trimmed, Exact],
    &[Trimmed, Exact],
    &[Trimmed, Sum],
    &[Sum],
    &[Trimmed, Trimmed, Exact, Sum],
    &[Exact, Ratio],
    &[Trimmed, Exact, Sum],
    &[Exact, Trimmed, Sum, Exact, Trimmed, Trimmed, Trimmed, Trimmed],
    &[Exact, Sum],
    &[Trimmed, Exact, Exact],
    &[Exact, Exact],
    &[Ratio],
    &[Exact, Trimmed, Trimmed, Trimmed, Sum],
    &[Trimmed, Trimmed, Exact, Exact],
    &[Sum],
    &[Trimmed, Exact, Exact, Trimmed, Exact, Exact],
    &[Sum],
    &[Trimmed, Trimmed],
    &[Trimmed, Exact],
    &[Trimmed, Exact, Sum],
];

/// The published answer to query `number`, counted from 1.
pub(super) fn published(number: usize) -> Result<Reference> {
    let table = tpchgen::q_and_a::answers_sf1::answer(number as i32).context("tpchgen lacks an answer")?;
    let mut tolerances = TOLERANCES[number - 1].to_vec();
    if number == 11 {
        // tpchgen's copy of this answer has lost the last two digits of every part key.
        tolerances[0] = Hundreds;
    }
    let lines = table.lines().filter(|line| !line.trim().is_empty()).skip(1);
    let rows = lines.map(|line| parse_row(line, &tolerances).with_context(|| format!("answer {number}: {line}")));
    Ok(Reference { answer: Answer { columns: tolerances.len(), rows: rows.collect::<Result<_>>()? }, tolerances })
}

fn parse_row(line: &str, tolerances: &[Tolerance]) -> Result<Vec<Cell>> {
    let fields: Vec<_> = line.split('|').map(str::trim).collect();
    ensure!(fields.len() == tolerances.len(), "expected {} columns", tolerances.len());
    let cell = |(field, tolerance): (&str, &Tolerance)| {
        Ok(match tolerance {
            Trimmed => Cell::Text(field.to_owned()),
            Hundreds if field.is_empty() => Cell::Integer(0),
            _ if field.contains('.') => Cell::Number(field.parse()?),
            _ => Cell::Integer(field.parse()?),
        })
    };
    fields.into_iter().zip(tolerances).map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_answer_has_the_number_of_rows_that_the_tpc_states() {
        let rows = (1..=22).map(|number| published(number).unwrap().answer.rows.len());
        let stated = [4, 100, 10, 5, 5, 1, 4, 2, 175, 20, 1048, 2, 42, 1, 1, 18314, 1, 57, 1, 186, 100, 7];
        assert_eq!(rows.collect::<Vec<_>>(), stated);
    }

    #[test]
    fn a_country_code_stays_text() {
        let first = &published(22).unwrap().answer.rows[0];
        assert_eq!(first, &[Cell::Text("13".into()), Cell::Integer(888), Cell::Number(6_737_713.99)]);
    }
}
