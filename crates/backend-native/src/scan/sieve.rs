//! The tests that a scan puts its rows through: its own conditions, and the filters that joins send back.
//!
//! Tests that cannot fail run first, in the order that has so far dropped most rows for the least decoding. Each of
//! the others sees only rows that passed all conditions written before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, new_null_array};
use planforge_functions::{Predicate, Safety, safety};
use planforge_ir::{Column, Expr, Result};

use crate::join::{JoinFilter, KeySet};

/// A test of some columns, by their position among those that the scan reads.
pub struct Sieve {
    pub columns: Vec<usize>,
    test: Test,
    seen: AtomicU64,
    passed: AtomicU64,
}

enum Test {
    Safe(Predicate),
    /// Conditions that can fail or are volatile.
    Guarded(Predicate),
    Join(Arc<JoinFilter>),
}

impl Sieve {
    /// Sieves for conditions, with the safe ones on the same columns together.
    pub fn for_conditions(conditions: &[Expr], layout: &[Column]) -> Result<Vec<Sieve>> {
        let mut groups: Vec<(bool, Vec<Expr>)> = Vec::new();
        for condition in conditions {
            let is_safe = safety(condition) == Safety::Safe;
            match groups.iter_mut().find(|(safe, group)| is_safe && *safe && group[0].columns() == condition.columns())
            {
                Some((_, group)) => group.push(condition.clone()),
                None => groups.push((is_safe, vec![condition.clone()])),
            }
        }
        let sieve = |(is_safe, group): (bool, Vec<Expr>)| {
            let (columns, read): (Vec<usize>, Vec<Column>) =
                layout.iter().cloned().enumerate().filter(|(_, column)| group[0].columns().contains(column.id)).unzip();
            let predicate = Predicate::new(&group, &read)?;
            Ok(Sieve::new(columns, if is_safe { Test::Safe(predicate) } else { Test::Guarded(predicate) }))
        };
        groups.into_iter().map(sieve).collect()
    }

    pub fn for_join(column: usize, filter: Arc<JoinFilter>) -> Sieve {
        Sieve::new(vec![column], Test::Join(filter))
    }

    fn new(columns: Vec<usize>, test: Test) -> Sieve {
        Sieve { columns, test, seen: AtomicU64::new(0), passed: AtomicU64::new(0) }
    }

    /// Whether the scan may leave it out.
    pub fn is_optional(&self) -> bool {
        matches!(self.test, Test::Join(_))
    }

    /// The keys that a join has sent.
    pub fn keys(&self) -> Option<&KeySet> {
        if let Test::Join(filter) = &self.test { filter.keys() } else { None }
    }

    /// Whether it may be tried on the values of a dictionary, which the rows that reach it need not have.
    pub fn suits_dictionaries(&self) -> bool {
        self.columns.len() == 1 && !matches!(self.test, Test::Guarded(_))
    }

    /// Its place in the order, given what it costs a row. The lowest goes first.
    pub fn rank(&self, cost: f64) -> f64 {
        let (seen, passed) = (self.seen.load(Relaxed) as f64, self.passed.load(Relaxed) as f64);
        let dropped = ((seen - passed).max(0.0) + 1.0) / (seen + 2.0);
        if matches!(self.test, Test::Guarded(_)) { f64::INFINITY } else { cost / dropped }
    }

    pub fn record(&self, seen: usize, passed: usize) {
        self.seen.fetch_add(seen as u64, Relaxed);
        self.passed.fetch_add(passed as u64, Relaxed);
    }

    /// The rows that pass, given the values of its columns.
    pub fn passing(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        Ok(match (&self.test, self.keys()) {
            (Test::Safe(predicate) | Test::Guarded(predicate), _) => {
                let passed = predicate.evaluate(columns, rows)?;
                let mut rows = Vec::with_capacity(passed.count_set_bits());
                rows.extend(passed.set_indices_u32());
                rows
            }
            (Test::Join(_), Some(keys)) => keys.passing(&columns[0]),
            (Test::Join(_), None) => (0..rows as u32).collect(),
        })
    }

    /// A bit for each value of a dictionary that passes, and after those one for NULL.
    pub fn verdicts(&self, dictionary: &ArrayRef) -> Result<Vec<u32>> {
        let null =
            self.passing(&[new_null_array(dictionary.data_type(), 1)], 1)?.first().map(|_| dictionary.len() as u32);
        let mut words = vec![0; dictionary.len() / 32 + 1];
        for code in self.passing(std::slice::from_ref(dictionary), dictionary.len())?.into_iter().chain(null) {
            words[code as usize / 32] |= 1 << (code % 32);
        }
        Ok(words)
    }
}
