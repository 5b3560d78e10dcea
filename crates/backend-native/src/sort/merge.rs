//! Merges sorted runs, with one batch of each in memory. Of rows that tie, those of earlier runs come first.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use arrow::array::Array;
use arrow::compute::interleave;
use arrow::row::Rows;
use planforge_ir::Result;
use planforge_memory::Pile;

use super::Sort;
use crate::batch::{BATCH_ROWS, Batch};
use crate::pipeline::{Emit, Flow};

/// A run's next row.
struct Cursor {
    run: usize,
    /// The place of the row's batch in the run, and among the sources of the next result.
    place: usize,
    source: usize,
    keys: Rows,
    row: usize,
}

/// The greatest is the one whose row comes first.
impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        other.keys.row(other.row).cmp(&self.keys.row(self.row)).then(other.run.cmp(&self.run))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.run == other.run
    }
}

impl Eq for Cursor {}

impl Sort {
    pub(super) fn merge(&self, runs: &[Pile], emit: Emit) -> Flow {
        if let [only] = runs {
            return only.batches().try_for_each(|batch| emit(batch?));
        }
        let cursor = |run: usize, place: usize, sources: &mut Vec<Batch>| -> Result<Box<Cursor>> {
            let batch = runs[run].get(place)?;
            let keys = self.encode(&batch)?;
            sources.push(batch);
            Ok(Box::new(Cursor { run, place, source: sources.len() - 1, keys, row: 0 }))
        };
        let mut sources = Vec::new();
        let filled = (0..runs.len()).filter(|run| !runs[*run].is_empty());
        let mut cursors: BinaryHeap<_> = filled.map(|run| cursor(run, 0, &mut sources)).collect::<Result<_>>()?;
        while !cursors.is_empty() {
            let mut rows = Vec::with_capacity(BATCH_ROWS);
            while rows.len() < BATCH_ROWS
                && let Some(mut first) = cursors.peek_mut()
            {
                rows.push((first.source, first.row));
                first.row += 1;
                if first.row < first.keys.num_rows() {
                    continue;
                }
                if first.place + 1 < runs[first.run].len() {
                    *first = cursor(first.run, first.place + 1, &mut sources)?;
                } else {
                    // Only a cursor that stands on a row can be compared.
                    first.row -= 1;
                    PeekMut::pop(first);
                }
            }
            let column = |position: usize| {
                interleave(&Vec::from_iter(sources.iter().map(|batch| &*batch.columns[position] as &dyn Array)), &rows)
            };
            let columns = (0..sources[0].columns.len()).map(column).collect::<Result<_, _>>()?;
            emit(Batch { columns, rows: rows.len() })?;
            let mut open = cursors.into_vec();
            sources = open.iter().map(|cursor| sources[cursor.source].clone()).collect();
            open.iter_mut().enumerate().for_each(|(source, cursor)| cursor.source = source);
            cursors = open.into();
        }
        Ok(())
    }
}
