//! The hash exchange: holds an input split by the hash of its keys, so that equal keys are in one partition.
//!
//! A small input stays whole in the first partition, which keeps its order and spares the work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::array::UInt32Array;
use planforge_ir::Result;

use crate::batch::{BATCH_ROWS, Batch, Pending};
use crate::keys::hash_rows;
use crate::pipeline::{Emit, Flow, Stage, Worker, lock};

const PARTITION_BITS: u32 = 6;
const PARTITIONS: usize = 1 << PARTITION_BITS;
/// How many rows a thread gathers before it splits them, so that the pieces are not tiny.
const SPLIT_ROWS: usize = 8 * BATCH_ROWS;
const SMALL_ROWS: usize = 2 * BATCH_ROWS;

/// The rows that have been pushed to it.
pub struct Partitions {
    keys: Vec<usize>,
    parts: Vec<Mutex<Vec<Batch>>>,
    unsplit: Mutex<Vec<Batch>>,
    rows: AtomicUsize,
}

impl Partitions {
    /// Splits by the columns at these positions.
    pub fn new(keys: Vec<usize>) -> Partitions {
        let parts = (0..PARTITIONS).map(|_| Mutex::default()).collect();
        Partitions { keys, parts, unsplit: Mutex::default(), rows: AtomicUsize::new(0) }
    }

    /// Ends the input of exchanges that must be split alike, and gives their number of partitions.
    pub fn seal(exchanges: &[&Partitions]) -> Result<usize> {
        let small = exchanges.iter().all(|exchange| exchange.rows.load(Relaxed) <= SMALL_ROWS);
        for exchange in exchanges {
            let unsplit = std::mem::take(&mut *lock(&exchange.unsplit));
            if small {
                *lock(&exchange.parts[0]) = unsplit;
            } else if !unsplit.is_empty() {
                exchange.split(&Batch::concat(&unsplit)?)?;
            }
        }
        Ok(if small { 1 } else { PARTITIONS })
    }

    /// Takes the rows of a partition.
    pub fn drain(&self, partition: usize) -> Vec<Batch> {
        std::mem::take(&mut lock(&self.parts[partition]))
    }

    /// All the rows so far, in no order.
    pub fn batches(&self) -> Vec<Batch> {
        self.parts.iter().chain([&self.unsplit]).flat_map(|part| lock(part).clone()).collect()
    }

    fn split(&self, batch: &Batch) -> Result<()> {
        if self.keys.is_empty() {
            lock(&self.parts[0]).push(batch.clone().compact());
            return Ok(());
        }
        let hashes = hash_rows(&batch.select(&self.keys).columns, batch.rows)?;
        let expected = batch.rows / PARTITIONS * 5 / 4;
        let mut rows: Vec<Vec<u32>> = (0..PARTITIONS).map(|_| Vec::with_capacity(expected)).collect();
        for (row, hash) in hashes.iter().enumerate() {
            rows[(hash >> (u64::BITS - PARTITION_BITS)) as usize].push(row as u32);
        }
        for (part, rows) in self.parts.iter().zip(rows).filter(|(_, rows)| !rows.is_empty()) {
            let piece = batch.take(&UInt32Array::from(rows))?.compact();
            lock(part).push(piece);
        }
        Ok(())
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
        if self.pending.rows() >= SPLIT_ROWS { self.finish(emit) } else { Ok(()) }
    }

    fn finish(&mut self, _: Emit) -> Flow {
        match self.pending.drain()? {
            Some(batch) if self.partitions.rows.load(Relaxed) > SMALL_ROWS => self.partitions.split(&batch)?,
            Some(batch) => lock(&self.partitions.unsplit).push(batch.compact()),
            None => {}
        }
        Ok(())
    }
}
