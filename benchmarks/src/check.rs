//! Decides whether an answer is right. It accepts every order and every choice among tied rows that SQL allows, and
//! nothing else.

use anyhow::{Result, bail, ensure};

use crate::{Answer, Cell, Query};

/// How far a column's values may be from the expected ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// One part in a million, or a rounding to six decimal places, which is how Spark delivers an average or a ratio.
    /// Integers and text must be equal.
    Millionth,
    /// An equal value.
    Exact,
    /// Equal text but for spaces around it, which a padded table loses.
    Trimmed,
    /// The TPC's rule for sums of money: within 100.
    Sum,
    /// The TPC's rule for averages and ratios: within 1% once rounded to two places.
    Ratio,
    /// An integer of which the expected value lacks the last two digits.
    Hundreds,
}

impl Tolerance {
    fn accepts(self, actual: &Cell, expected: &Cell) -> bool {
        match (actual, expected) {
            (Cell::Text(actual), Cell::Text(expected)) if self == Self::Trimmed => actual.trim() == expected.trim(),
            (Cell::Integer(actual), Cell::Integer(expected)) if self == Self::Hundreds => actual / 100 == *expected,
            (Cell::Number(actual), Cell::Number(expected)) => self.accepts_number(*actual, *expected),
            (Cell::Integer(integer), Cell::Number(number)) | (Cell::Number(number), Cell::Integer(integer)) => {
                *integer as f64 == *number
            }
            _ => actual == expected,
        }
    }

    fn accepts_number(self, actual: f64, expected: f64) -> bool {
        if !expected.is_finite() {
            return actual == expected || (actual.is_nan() && expected.is_nan());
        }
        let cents = |value: f64| (value * 100.0).round();
        match self {
            Self::Millionth => (actual - expected).abs() <= (expected.abs() * 1e-6).max(0.500_001e-6),
            Self::Sum => (actual - expected).abs() <= 100.0,
            Self::Ratio => (cents(actual) - cents(expected)).abs() <= cents(expected).abs() / 100.0,
            Self::Exact | Self::Trimmed | Self::Hundreds => actual == expected,
        }
    }
}

/// An answer that is taken to be right.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The rows. They may run past the query's limit, and must if rows tie across it.
    pub answer: Answer,
    /// A tolerance for each column.
    pub tolerances: Vec<Tolerance>,
}

impl Reference {
    /// A reference that holds every column to [`Tolerance::Millionth`].
    pub fn strict(answer: Answer) -> Self {
        Self { tolerances: vec![Tolerance::Millionth; answer.columns], answer }
    }

    /// Fails with the first difference if `actual` is not a right answer to `query`.
    pub fn check(&self, query: &Query, actual: &Answer) -> Result<()> {
        let expected = &self.answer;
        ensure!(actual.columns == expected.columns, "{} columns, expected {}", actual.columns, expected.columns);
        let count = expected.rows.len().min(query.limit.unwrap_or(usize::MAX));
        ensure!(actual.rows.len() == count, "{} rows, expected {count}", actual.rows.len());

        let mut rows = (1..).zip(&actual.rows);
        for tied in expected.rows.chunk_by(|a, b| query.sort_columns.iter().all(|&column| a[column] == b[column])) {
            let mut unmatched: Vec<_> = tied.iter().collect();
            for (number, row) in rows.by_ref().take(tied.len()) {
                match unmatched.iter().position(|candidate| self.matching_cells(row, candidate) == row.len()) {
                    Some(position) => unmatched.remove(position),
                    None => {
                        let nearest = unmatched.iter().max_by_key(|candidate| self.matching_cells(row, candidate));
                        bail!("row {number} is {}, expected {}", show(row), show(nearest.unwrap_or(&&tied[0])))
                    }
                };
            }
        }
        Ok(())
    }

    fn matching_cells(&self, actual: &[Cell], expected: &[Cell]) -> usize {
        let cells = self.tolerances.iter().zip(actual).zip(expected);
        cells.filter(|((tolerance, actual), expected)| tolerance.accepts(actual, expected)).count()
    }
}

fn show(row: &[Cell]) -> String {
    format!("({})", row.iter().map(Cell::to_string).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::Tolerance::*;
    use super::*;

    #[test]
    fn each_tolerance_has_its_bounds() {
        let text = |text: &str| Cell::Text(text.into());
        let (number, integer) = (Cell::Number, Cell::Integer);
        let cases = [
            (Millionth, number(1_000_000.9), number(1e6), true),
            (Millionth, number(1_000_001.1), number(1e6), false),
            (Millionth, number(0.049985), number(0.0499853), true),
            (Millionth, number(0.049986), number(0.0499853), false),
            (Millionth, integer(6_000_001), integer(6_000_000), false),
            (Millionth, integer(6_000_001), number(6e6), false),
            (Millionth, number(6e6), integer(6_000_000), true),
            (Millionth, number(f64::NAN), number(1.0), false),
            (Millionth, number(1.0), number(f64::INFINITY), false),
            (Millionth, Cell::Null, number(0.0), false),
            (Millionth, Cell::Null, Cell::Null, true),
            (Millionth, text("13"), integer(13), false),
            (Millionth, text(" a"), text("a"), false),
            (Trimmed, text(" a"), text("a"), true),
            (Exact, number(632.88), number(632.87), false),
            (Sum, number(348_406.054), number(348_406.02), true),
            (Sum, number(348_507.0), number(348_406.02), false),
            (Ratio, number(0.0344), number(0.03), true),
            (Ratio, number(0.0351), number(0.03), false),
            (Ratio, number(16.54), number(16.38), true),
            (Ratio, number(16.55), number(16.38), false),
            (Hundreds, integer(129_760), integer(1297), true),
            (Hundreds, integer(129_800), integer(1297), false),
        ];
        for (tolerance, actual, expected, accepted) in cases {
            assert_eq!(tolerance.accepts(&actual, &expected), accepted, "{tolerance:?}: {actual} for {expected}");
        }
    }

    fn answer(rows: &[[i128; 2]]) -> Answer {
        Answer { columns: 2, rows: rows.iter().map(|row| row.map(Cell::Integer).to_vec()).collect() }
    }

    /// Checks against four rows, of which the middle two tie on the first column.
    fn check(sort_columns: &[usize], limit: Option<usize>, actual: &Answer) -> Result<(), String> {
        let query = Query { name: "q".into(), unlimited_sql: String::new(), sort_columns: sort_columns.into(), limit };
        let reference = Reference::strict(answer(&[[1, 10], [2, 20], [2, 21], [3, 30]]));
        reference.check(&query, actual).map_err(|error| error.to_string())
    }

    #[test]
    fn only_tied_rows_may_swap() {
        assert_eq!(check(&[0], None, &answer(&[[1, 10], [2, 21], [2, 20], [3, 30]])), Ok(()));
        assert!(check(&[0, 1], None, &answer(&[[1, 10], [2, 21], [2, 20], [3, 30]])).is_err());
        assert!(check(&[0], None, &answer(&[[2, 20], [1, 10], [2, 21], [3, 30]])).is_err());
        assert_eq!(check(&[], None, &answer(&[[3, 30], [2, 20], [1, 10], [2, 21]])), Ok(()));
    }

    #[test]
    fn a_limit_may_keep_any_tied_row_but_no_invented_one() {
        assert_eq!(check(&[0], Some(2), &answer(&[[1, 10], [2, 21]])), Ok(()));
        assert!(check(&[0], Some(2), &answer(&[[1, 10], [2, 22]])).is_err());
        assert!(check(&[0], Some(2), &answer(&[[1, 10], [3, 30]])).is_err());
    }

    #[test]
    fn a_row_cannot_stand_in_for_its_tie() {
        assert!(check(&[0], None, &answer(&[[1, 10], [2, 20], [2, 20], [3, 30]])).is_err());
    }

    #[test]
    fn a_wrong_cell_or_shape_is_named() {
        let failure = |limit, actual| check(&[0], limit, &actual).unwrap_err();
        assert_eq!(failure(None, answer(&[[1, 10], [2, 20], [2, 21], [3, 31]])), "row 4 is (3, 31), expected (3, 30)");
        assert_eq!(failure(None, answer(&[])), "0 rows, expected 4");
        assert_eq!(failure(Some(1), answer(&[[1, 10], [2, 20]])), "2 rows, expected 1");
        assert_eq!(failure(Some(0), Answer { columns: 1, rows: Vec::new() }), "1 columns, expected 2");
    }
}
