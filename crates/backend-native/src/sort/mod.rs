//! Sorting and top-n, on keys in Arrow's row format, whose bytes compare as the rows do.
//!
//! Each thread keeps only the rows that can still be among the best, and sorts them into runs. Their merge is a single
//! unit of work, so the stages after it see the result in order.

mod merge;

use std::ops::Range;
use std::sync::Mutex;

use arrow::array::UInt32Array;
use arrow::compute::SortOptions;
use arrow::row::{OwnedRow, RowConverter, Rows, SortField};
use planforge_functions::opaque;
use planforge_ir::{DataType, Result, SortKey};
use planforge_memory::{Pile, Reservation};

use crate::batch::{BATCH_ROWS, Batch, Pending, indices_where};
use crate::pipeline::{Emit, Flow, Source, Stage, Stateless, Worker, lock};
use crate::transform::Limit;
use crate::workspace::Workspace;

/// What sorting a row takes, besides copies of it.
const ROW_BYTES: usize = 40;
const RUN_ROWS: usize = 1 << 20;

/// A stage that takes rows, and the source of those with some ranks.
pub struct Sort {
    keys: Vec<usize>,
    converter: RowConverter,
    ranks: Range<usize>,
    runs: Mutex<Vec<Pile>>,
    workspace: Workspace,
}

impl Sort {
    /// `keys` has the position of each column of `order`.
    pub fn new(order: &[SortKey], keys: Vec<usize>, ranks: Range<u64>, workspace: Workspace) -> Result<Sort> {
        let field = |key: &SortKey| {
            let options = SortOptions { descending: key.descending, nulls_first: key.nulls_first };
            let data_type = if key.column.data_type.is_nested() { &DataType::Binary } else { &key.column.data_type };
            SortField::new_with_options(data_type.to_arrow(), options)
        };
        let converter = RowConverter::new(order.iter().map(field).collect())?;
        let narrow = |rank: u64| usize::try_from(rank).unwrap_or(usize::MAX);
        Ok(Sort { keys, converter, ranks: narrow(ranks.start)..narrow(ranks.end), runs: Mutex::default(), workspace })
    }

    fn encode(&self, batch: &Batch) -> Result<Rows> {
        let keys: Vec<_> = self.keys.iter().map(|&key| opaque::key(&batch.columns[key])).collect::<Result<_>>()?;
        Ok(self.converter.convert_columns(&keys)?)
    }

    /// The indices of the best rows, as many as can be in the result, in order. Ties keep their order.
    fn best(&self, keys: &Rows) -> Vec<u32> {
        const PREFIX: usize = size_of::<u128>();
        let entry = |row: usize| {
            let (bytes, mut prefix) = (keys.row(row).data(), [0; PREFIX]);
            let length = bytes.len().min(PREFIX);
            prefix[..length].copy_from_slice(&bytes[..length]);
            let prefix = u128::from_be_bytes(prefix);
            ([(prefix >> 64) as u64, prefix as u64], row as u32, bytes.len() > PREFIX)
        };
        let compare = |a: &([u64; 2], u32, bool), b: &([u64; 2], u32, bool)| {
            let rest = || match a.2 || b.2 {
                true => keys.row(a.1 as usize).cmp(&keys.row(b.1 as usize)),
                false => std::cmp::Ordering::Equal,
            };
            a.0.cmp(&b.0).then_with(rest).then(a.1.cmp(&b.1))
        };
        let mut entries: Vec<_> = (0..keys.num_rows()).map(entry).collect();
        if self.ranks.end < entries.len() {
            entries.select_nth_unstable_by(self.ranks.end, compare);
            entries.truncate(self.ranks.end);
        }
        entries.sort_unstable_by(compare);
        entries.iter().map(|entry| entry.1).collect()
    }
}

impl Stage for Sort {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        let room = self.workspace.account.reserve(0, "a run of rows")?;
        Ok(Box::new(Candidates { sort: self, pending: Pending::default(), room, cutoff: None }))
    }
}

struct Candidates<'a> {
    sort: &'a Sort,
    pending: Pending,
    room: Reservation,
    /// The key of the worst row kept, once there are enough.
    cutoff: Option<OwnedRow>,
}

impl Worker for Candidates<'_> {
    fn push(&mut self, mut batch: Batch, emit: Emit) -> Flow {
        if let Some(cutoff) = &self.cutoff {
            let better = indices_where(self.sort.encode(&batch)?.iter().map(|key| key < cutoff.row()));
            if better.is_empty() {
                return Ok(());
            }
            batch = batch.take(&better.into())?;
        }
        self.pending.push(batch.compact());
        if self.pending.rows() >= self.sort.ranks.end.saturating_mul(2).max(BATCH_ROWS)
            && let Some(all) = self.pending.drain()?
        {
            let keys = self.sort.encode(&all)?;
            let best = self.sort.best(&keys);
            self.cutoff = best.last().map(|&row| keys.row(row as usize).owned());
            self.pending.push(all.take(&best.into())?.compact());
        }
        let bytes = 3 * self.pending.bytes() + ROW_BYTES * self.pending.rows();
        if bytes > self.sort.workspace.share || self.pending.rows() >= RUN_ROWS {
            return self.finish(emit);
        }
        Ok(self.room.resize(bytes)?)
    }

    fn finish(&mut self, _: Emit) -> Flow {
        let Some(all) = self.pending.drain()?.map(Batch::compact) else { return Ok(()) };
        let run = self.sort.workspace.pile();
        for rows in self.sort.best(&self.sort.encode(&all)?).chunks(BATCH_ROWS) {
            run.push(all.take(&UInt32Array::from(rows.to_vec()))?)?;
        }
        lock(&self.sort.runs).push(run);
        Ok(self.room.resize(0)?)
    }
}

impl Source for Sort {
    fn open(&self) -> Result<usize> {
        Ok(1)
    }

    fn read(&self, _: usize, emit: Emit) -> Flow {
        let mut runs = std::mem::take(&mut *lock(&self.runs));
        let batch_bytes = runs.iter().map(|run| 2 * run.bytes() / run.len().max(1)).max().unwrap_or(0).max(1);
        let at_once = (self.workspace.share / batch_bytes).max(2);
        let _room = self.workspace.account.reserve(batch_bytes * at_once.min(runs.len()), "a batch of each run")?;
        while runs.len() > at_once {
            let mut longer = Vec::new();
            for some in runs.chunks(at_once) {
                let run = self.workspace.pile();
                self.merge(some, &mut |batch| {
                    run.push(batch)?;
                    emit(Batch { columns: Vec::new(), rows: 0 })
                })?;
                longer.push(run);
            }
            runs = longer;
        }
        let wanted = Limit::new(self.ranks.start as u64..self.ranks.end as u64);
        self.merge(&runs, &mut |batch| wanted.apply(batch, emit))
    }
}
