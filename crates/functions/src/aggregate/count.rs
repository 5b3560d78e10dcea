//! `count`, and the sum of partial counts.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use planforge_ir::{DataType, EvalMode, Result};

use super::groups::{drain, fold_valid, for_each_valid, grow};
use super::{Accumulator, Definition, itself};
use crate::definition::{Failure, MANY};
use crate::kernel::primitive;

pub(super) const COUNT: Definition = Definition {
    name: "count",
    aliases: &[],
    doc: "The number of rows on which no argument is NULL.",
    arity: 0..=MANY,
    typing: Some(|args, _| Ok((args, DataType::Int64, EvalMode::Ansi))),
    counts: true,
    ignores_duplicates: false,
    failure: |_| Failure::Never,
    partials: itself,
    merge: "merge_count",
    accumulator: |_| Box::new(Count::new(false)),
};

pub(super) const MERGE_COUNT: Definition =
    Definition { name: "merge_count", typing: None, accumulator: |_| Box::new(Count::new(true)), ..COUNT };

pub(super) struct Count {
    counts: Vec<i64>,
    /// Whether the argument holds counts to add up.
    merges: bool,
}

impl Count {
    pub fn new(merges: bool) -> Count {
        Count { counts: Vec::new(), merges }
    }

    pub fn drain(&mut self, group_count: usize) -> Vec<i64> {
        drain(&mut self.counts, group_count, 0)
    }
}

fn any_null(args: &[ArrayRef]) -> Option<NullBuffer> {
    let nulls = args.iter().fold(None, |nulls, arg| NullBuffer::union(nulls.as_ref(), arg.logical_nulls().as_ref()));
    nulls.filter(|nulls| nulls.null_count() > 0)
}

impl Accumulator for Count {
    fn update(&mut self, args: &[ArrayRef], groups: &[u32], group_count: usize) -> Result<()> {
        grow(&mut self.counts, group_count, 0);
        let counts = self.counts.as_mut_slice();
        match any_null(args) {
            _ if self.merges => for_each_valid(&args[0], groups, |group, count: i64| counts[group] += count),
            None => groups.iter().for_each(|&group| counts[group as usize] += 1),
            Some(nulls) => nulls.valid_indices().for_each(|row| counts[groups[row] as usize] += 1),
        }
        Ok(())
    }

    fn update_single(&mut self, args: &[ArrayRef], rows: usize) -> Result<()> {
        grow(&mut self.counts, 1, 0);
        self.counts[0] += match self.merges {
            true => fold_valid(&args[0], 0, |total, count: i64| total + count),
            false => (rows - any_null(args).map_or(0, |nulls| nulls.null_count())) as i64,
        };
        Ok(())
    }

    fn finish(&mut self, group_count: usize) -> Result<ArrayRef> {
        Ok(primitive(self.drain(group_count), None, &DataType::Int64))
    }

    fn size(&self) -> usize {
        self.counts.capacity() * size_of::<i64>()
    }
}
