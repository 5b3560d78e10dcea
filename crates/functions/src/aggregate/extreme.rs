//! `min` and `max`, in Spark's order. Of equal values the first is kept.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, new_null_array};
use arrow::compute::cast;
use planforge_ir::{AggregateCall, DataType, EvalMode, Result};

use super::groups::{Seen, drain, fold_valid, for_each_valid, grow};
use super::{Accumulator, Definition, itself};
use crate::definition::Failure;
use crate::kernel::{Native, Operand, primitive, with_native};

pub(super) const MIN: Definition = Definition {
    name: "min",
    aliases: &[],
    doc: "The least value that is not NULL.",
    arity: 1..=1,
    typing: Some(|args, _| Ok((args.clone(), args[0].data_type().clone(), EvalMode::Ansi))),
    counts: false,
    ignores_duplicates: true,
    failure: |_| Failure::Never,
    partials: itself,
    merge: "min",
    accumulator: accumulator::<false>,
};

pub(super) const MAX: Definition = Definition {
    name: "max",
    doc: "The greatest value that is not NULL.",
    merge: "max",
    accumulator: accumulator::<true>,
    ..MIN
};

fn accumulator<const GREATEST: bool>(call: &AggregateCall) -> Box<dyn Accumulator> {
    let data_type = call.data_type.clone();
    with_native!(&call.data_type,
        T => Box::new(FixedWidth::<T, GREATEST> { best: Vec::new(), seen: Seen::default(), data_type }),
        _ => Box::new(VariableWidth::<GREATEST> { best: Vec::new(), bytes: 0, data_type })
    )
}

struct FixedWidth<T, const GREATEST: bool> {
    best: Vec<T>,
    seen: Seen,
    data_type: DataType,
}

impl<T: Native, const GREATEST: bool> FixedWidth<T, GREATEST> {
    const WORST: T = if GREATEST { T::LOWEST } else { T::HIGHEST };

    #[inline]
    fn better(best: T, value: T) -> T {
        let improves = if GREATEST { best.precedes(value) } else { value.precedes(best) };
        if improves { value } else { best }
    }
}

impl<T: Native, const GREATEST: bool> Accumulator for FixedWidth<T, GREATEST> {
    fn update(&mut self, args: &[ArrayRef], groups: &[u32], group_count: usize) -> Result<()> {
        grow(&mut self.best, group_count, Self::WORST);
        let best = self.best.as_mut_slice();
        for_each_valid(&args[0], groups, |group, value| best[group] = Self::better(best[group], value));
        self.seen.mark(&args[0], groups, group_count);
        Ok(())
    }

    fn update_single(&mut self, args: &[ArrayRef], _rows: usize) -> Result<()> {
        grow(&mut self.best, 1, Self::WORST);
        self.best[0] = fold_valid(&args[0], self.best[0], Self::better);
        self.seen.mark_single(&args[0]);
        Ok(())
    }

    fn finish(&mut self, group_count: usize) -> Result<ArrayRef> {
        let (mut best, nulls) = (drain(&mut self.best, group_count, Self::WORST), self.seen.finish(group_count));
        // The starting value is outside a decimal's precision, which another engine may check even under a NULL.
        if let Some(nulls) = &nulls {
            (!nulls.inner()).set_indices().for_each(|group| best[group] = T::default());
        }
        Ok(primitive(best, nulls, &self.data_type))
    }

    fn size(&self) -> usize {
        self.best.capacity() * size_of::<T>() + self.seen.size()
    }
}

/// For strings and binaries, and for booleans by way of their names, which are in the same order.
struct VariableWidth<const GREATEST: bool> {
    best: Vec<Option<Box<[u8]>>>,
    bytes: usize,
    data_type: DataType,
}

impl<const GREATEST: bool> VariableWidth<GREATEST> {
    fn offer(&mut self, array: &ArrayRef, group_of: impl Fn(usize) -> usize, group_count: usize) -> Result<()> {
        grow(&mut self.best, group_count, None);
        let values = match self.data_type {
            DataType::String | DataType::Binary => Operand::array(array.clone()),
            _ => Operand::array(cast(array, &DataType::String.to_arrow())?),
        };
        for (row, value) in values.bytes().array.iter().enumerate() {
            let (Some(value), best) = (value, &mut self.best[group_of(row)]) else { continue };
            if best.as_deref().is_none_or(|best| if GREATEST { value > best } else { value < best }) {
                self.bytes += value.len();
                self.bytes -= best.replace(value.into()).map_or(0, |replaced| replaced.len());
            }
        }
        Ok(())
    }
}

impl<const GREATEST: bool> Accumulator for VariableWidth<GREATEST> {
    fn update(&mut self, args: &[ArrayRef], groups: &[u32], group_count: usize) -> Result<()> {
        self.offer(&args[0], |row| groups[row] as usize, group_count)
    }

    fn update_single(&mut self, args: &[ArrayRef], _rows: usize) -> Result<()> {
        self.offer(&args[0], |_| 0, 1)
    }

    fn finish(&mut self, group_count: usize) -> Result<ArrayRef> {
        self.bytes = 0;
        let best: BinaryViewArray = drain(&mut self.best, group_count, None).into_iter().collect();
        Ok(match self.data_type {
            DataType::Binary => Arc::new(best),
            DataType::Null => new_null_array(&self.data_type.to_arrow(), best.len()),
            _ => cast(&best.to_string_view()?, &self.data_type.to_arrow())?,
        })
    }

    fn size(&self) -> usize {
        self.best.capacity() * size_of::<Option<Box<[u8]>>>() + self.bytes
    }
}
