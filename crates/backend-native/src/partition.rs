//! The hash exchange: holds an input split by the hash of its keys, so that equal keys are in one partition.
//!
//! A small input stays whole in the first partition, which keeps its order and spares the work. A partition that is too
//! large for one thread's memory can be split again, by the next bits of the hash.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::UInt32Array;
use planforge_ir::Result;
use planforge_memory::Pile;

use crate::batch::{BATCH_ROWS, Batch, Pending};
use crate::keys::hash_rows;
use crate::pipeline::{Emit, Flow, Stage, Worker};
use crate::workspace::Workspace;

const MOST_BITS: u32 = 6;
/// With fewer, a split would too often leave two keys together.
const FEWEST_BITS: u32 = 3;
/// How many rows a thread gathers before it splits them, so that the pieces are not tiny.
const SPLIT_ROWS: usize = 8 * BATCH_ROWS;
const SMALL_ROWS: usize = 2 * BATCH_ROWS;

/// The rows that have been pushed to it.
pub struct Partitions {
    keys: Vec<usize>,
    /// The bits of the hash that choose the partition, counted from the highest.
    bits: Range<u32>,
    pub parts: Vec<Pile>,
    unsplit: Pile,
    rows: AtomicUsize,
    pub workspace: Workspace,
}

impl Partitions {
    /// Splits by the columns at these positions.
    pub fn new(keys: Vec<usize>, workspace: &Workspace) -> Partitions {
        Partitions::by_bits(0..if keys.is_empty() { 0 } else { MOST_BITS }, keys, workspace)
    }

    fn by_bits(bits: Range<u32>, keys: Vec<usize>, workspace: &Workspace) -> Partitions {
        let parts = (0..1 << bits.len()).map(|_| workspace.pile()).collect();
        Partitions { keys, bits, parts, unsplit: workspace.pile(), rows: 0.into(), workspace: workspace.clone() }
    }

    /// Ends the input of exchanges that must be split alike, and gives their number of partitions.
    pub fn seal(exchanges: &[&Partitions]) -> Result<usize> {
        let small = exchanges.iter().all(|exchange| exchange.rows.load(Relaxed) <= SMALL_ROWS);
        for exchange in exchanges {
            match small {
                true => exchange.unsplit.batches().try_for_each(|batch| exchange.parts[0].push(batch?))?,
                false => exchange.add(exchange.unsplit.batches())?,
            }
            exchange.unsplit.clear();
        }
        Ok(if small { 1 } else { exchanges[0].parts.len() })
    }

    /// The piles that have all the rows so far.
    pub fn piles(&self) -> Vec<&Pile> {
        self.parts.iter().chain([&self.unsplit]).collect()
    }

    /// A partition that takes so many bytes to work on, in parts. `None` if its rows all have one key, as far as a
    /// split can tell.
    pub fn divide(&self, partition: usize, bytes: usize) -> Result<Option<Partitions>> {
        let (pile, wanted) = (&self.parts[partition], (2 * bytes / self.workspace.share.max(1)).max(1).ilog2() + 1);
        let bits = self.bits.end..self.bits.end + wanted.clamp(FEWEST_BITS, MOST_BITS);
        if self.keys.is_empty() || bits.end > u64::BITS || pile.rows() < 2 {
            return Ok(None);
        }
        let finer = Partitions::by_bits(bits, self.keys.clone(), &self.workspace);
        finer.add(pile.batches())?;
        if finer.parts.iter().any(|part| part.rows() == pile.rows()) {
            return Ok(None);
        }
        pile.clear();
        Ok(Some(finer))
    }

    /// A partition in the same parts as one of another exchange.
    pub fn divide_like(&self, partition: usize, other: &Partitions) -> Result<Partitions> {
        let finer = Partitions::by_bits(other.bits.clone(), self.keys.clone(), &self.workspace);
        finer.add(self.parts[partition].batches())?;
        self.parts[partition].clear();
        Ok(finer)
    }

    /// Splits some batches.
    pub fn add(&self, batches: impl Iterator<Item = Result<Batch>>) -> Result<()> {
        let mut pending = Pending::default();
        for batch in batches {
            pending.push(batch?);
            if self.is_due(&pending) {
                self.split(&mut pending)?;
            }
        }
        self.split(&mut pending)
    }

    fn is_due(&self, pending: &Pending) -> bool {
        self.keys.is_empty() || pending.rows() >= SPLIT_ROWS || 2 * pending.bytes() > self.workspace.share
    }

    fn split(&self, pending: &mut Pending) -> Result<()> {
        let Some(batch) = pending.drain()? else { return Ok(()) };
        self.rows.fetch_max(SMALL_ROWS + 1, Relaxed);
        if self.keys.is_empty() {
            return self.parts[0].push(batch);
        }
        let hashes = hash_rows(&batch.select(&self.keys).columns, batch.rows)?;
        let expected = batch.rows / self.parts.len() * 5 / 4;
        let mut rows: Vec<Vec<u32>> = self.parts.iter().map(|_| Vec::with_capacity(expected)).collect();
        let (shift, mask) = (u64::BITS - self.bits.end, self.parts.len() - 1);
        for (row, hash) in hashes.iter().enumerate() {
            rows[(hash >> shift) as usize & mask].push(row as u32);
        }
        let mut pieces = self.parts.iter().zip(rows).filter(|(_, rows)| !rows.is_empty());
        pieces.try_for_each(|(part, rows)| part.push(batch.take(&UInt32Array::from(rows))?))
    }
}

impl Stage for Partitions {
    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        Ok(Box::new(Splitter { partitions: self, pending: Pending::default() }))
    }
}

struct Splitter<'a> {
    partitions: &'a Partitions,
    pending: Pending,
}

impl Worker for Splitter<'_> {
    fn push(&mut self, batch: Batch, emit: Emit) -> Flow {
        self.partitions.rows.fetch_add(batch.rows, Relaxed);
        self.pending.push(batch);
        if self.partitions.is_due(&self.pending) { self.finish(emit) } else { Ok(()) }
    }

    fn finish(&mut self, _: Emit) -> Flow {
        if self.partitions.rows.load(Relaxed) > SMALL_ROWS {
            return Ok(self.partitions.split(&mut self.pending)?);
        }
        Ok(self.pending.drain()?.map_or(Ok(()), |batch| self.partitions.unsplit.push(batch))?)
    }
}
