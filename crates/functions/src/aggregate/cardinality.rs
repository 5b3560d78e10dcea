//! `approx_count_distinct`. A group keeps its values' hashes, and so is counted exactly, until they take as much room
//! as a HyperLogLog sketch, which it then becomes. The result does not depend on the order or the splitting of rows.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use foldhash::quality::FixedState;
use hashbrown::HashTable;
use planforge_ir::{AggregateCall, DataType, Error, EvalMode, Expr, Result, Value};

use super::groups::{for_each_complete, for_each_valid};
use super::summary::{self, Summary, words};
use super::{Definition, literal, plain_call, refuse_maps};
use crate::coercion::constant;
use crate::kernel::{Native, Operand, primitive, with_native};
use crate::scramble;
use crate::{layout, opaque};

const DEFAULT_DEVIATION: f64 = 0.05;
/// With eight times the registers that a deviation calls for, nearly all estimates are within it, and not two in three.
const SPARE_BITS: u32 = 3;
const MOST_BITS: u32 = 26;

pub(super) fn definitions() -> Vec<Definition> {
    let function = Definition {
        name: "approx_count_distinct",
        doc: "An estimate of the number of different values, within a relative standard deviation, by default 0.05.",
        arity: 1..=2,
        typing: Some(typed),
        on_no_rows: || Value::Integer(0),
        ignores_duplicates: true,
        ..summary::function::<Cardinality>()
    };
    summary::phases::<Cardinality>(function.on_no_rows).into_iter().chain([function]).collect()
}

fn typed(name: &'static str, mut args: Vec<Expr>, mode: EvalMode) -> Result<AggregateCall> {
    refuse_maps(format_args!("`{name}`"), &args)?;
    if let Some(deviation) = args.get_mut(1) {
        if deviation.as_literal().is_none()
            || !matches!(deviation.data_type(), DataType::Float64 | DataType::Decimal(..))
        {
            let message = format!("The relative standard deviation of `{name}` must be a DOUBLE or DECIMAL literal.");
            return Err(Error::new("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", message));
        }
        let value = constant(name, &crate::cast(deviation.clone(), &DataType::Float64, mode)?)?;
        *deviation = Expr::literal(value, DataType::Float64);
    }
    Cardinality::new(&args[1..])?;
    Ok(plain_call(name, EvalMode::Ansi, &args, DataType::Int64))
}

struct Cardinality {
    /// How many of a hash's bits choose its register.
    bits: u32,
}

#[derive(Clone)]
enum Sketch {
    Hashes(HashTable<u64>),
    /// For each register, the latest place of the first set bit among the other bits of its hashes, from 1.
    Registers(Box<[u8]>),
}

impl Default for Sketch {
    fn default() -> Sketch {
        Sketch::Hashes(HashTable::new())
    }
}

impl Cardinality {
    #[inline]
    fn mark(&self, registers: &mut [u8], hash: u64) {
        let place = (hash << self.bits).leading_zeros().min(u64::BITS - self.bits) as u8 + 1;
        let register = &mut registers[(hash >> (u64::BITS - self.bits)) as usize];
        *register = place.max(*register);
    }

    #[inline]
    fn insert(&self, sketch: &mut Sketch, hash: u64) {
        match sketch {
            Sketch::Registers(registers) => self.mark(registers, hash),
            Sketch::Hashes(hashes) => {
                hashes.entry(hash, |known| *known == hash, |known| *known).or_insert(hash);
                if hashes.len() * size_of::<u64>() > 1 << self.bits {
                    let mut registers = vec![0; 1 << self.bits];
                    hashes.iter().for_each(|&hash| self.mark(&mut registers, hash));
                    *sketch = Sketch::Registers(registers.into());
                }
            }
        }
    }
}

/// The harmonic mean of the registers, in which the empty ones are weighted by a series that removes the bias at low
/// counts. With 64-bit hashes no count is high enough to need a correction.
fn estimate(registers: &[u8]) -> f64 {
    let mut counts = [0.0; u64::BITS as usize + 1];
    registers.iter().for_each(|&register| counts[usize::from(register)] += 1.0);
    let size = registers.len() as f64;
    let filled = counts[1..].iter().rev().fold(0.0, |sum, count| (sum + count) / 2.0);
    let (mut power, mut empty) = (counts[0] / size, counts[0] / size);
    for exponent in 0..32 {
        power *= power;
        empty += power * f64::from(1u32 << exponent);
    }
    size * size / (2.0 * std::f64::consts::LN_2 * (filled + size * empty))
}

impl Summary for Cardinality {
    const PHASES: [&'static str; 3] = ["partial_cardinality", "merge_cardinality", "finish_cardinality"];
    const HEAP_SIZE: Option<fn(&Sketch) -> usize> = Some(|sketch| match sketch {
        Sketch::Hashes(hashes) => hashes.allocation_size(),
        Sketch::Registers(registers) => registers.len(),
    });
    type State = Sketch;

    fn new(parameters: &[Expr]) -> Result<Cardinality> {
        let deviation = if let Some(&Value::Float(given)) = literal(parameters, 0) { given } else { DEFAULT_DEVIATION };
        match (2.0 * (1.106 / deviation).log2()).ceil() as u32 {
            ..4 => {
                let message =
                    "The relative standard deviation of `approx_count_distinct` must be above 0, and at most 0.39.";
                Err(Error::new("FAILED_FUNCTION_CALL", message))
            }
            bits @ 4..=MOST_BITS => Ok(Cardinality { bits: (bits + SPARE_BITS).min(MOST_BITS) }),
            _ => {
                Err(Error::not_implemented("`approx_count_distinct` with a relative standard deviation below 0.00014"))
            }
        }
    }

    fn add(&self, states: &mut [Sketch], inputs: &[ArrayRef], groups: &[u32]) -> Result<()> {
        let hasher = FixedState::default();
        let data_type = layout::spark_type(inputs[0].data_type()).unwrap_or(DataType::Binary);
        with_native!(&data_type, T => for_each_valid(&inputs[0], groups, |group, value: T| {
            self.insert(&mut states[group], scramble(scramble((value.key() >> 64) as u64) ^ value.key() as u64));
        }), _ => match data_type {
            DataType::Null => {}
            DataType::Boolean => {
                return self.add(states, &[arrow::compute::cast(&inputs[0], &DataType::Int8.to_arrow())?], groups);
            }
            _ => {
                let values = Operand::array(opaque::key(&inputs[0])?);
                let values = values.bytes();
                for_each_complete(inputs, groups, |group, row| {
                    self.insert(&mut states[group], scramble(hasher.hash_one(values.array.value(row))));
                });
            }
        });
        Ok(())
    }

    /// Registers end with an odd byte, which tells them from hashes.
    fn write(&self, state: Sketch, bytes: &mut Vec<u8>) {
        match state {
            Sketch::Hashes(hashes) => bytes.extend(hashes.iter().flat_map(|hash| hash.to_le_bytes())),
            Sketch::Registers(registers) => bytes.extend(registers.iter().chain(&[0])),
        }
    }

    fn merge(&self, state: &mut Sketch, bytes: &[u8]) {
        if bytes.len().is_multiple_of(2) {
            return words(bytes).for_each(|hash| self.insert(state, hash));
        }
        let mut merged: Box<[u8]> = bytes[..bytes.len() - 1].into();
        match state {
            Sketch::Hashes(hashes) => hashes.iter().for_each(|&hash| self.mark(&mut merged, hash)),
            Sketch::Registers(own) => {
                merged.iter_mut().zip(own).for_each(|(merged, own)| *merged = (*own).max(*merged))
            }
        }
        *state = Sketch::Registers(merged);
    }

    fn finish(&self, states: Vec<Sketch>, _: &AggregateCall) -> Result<ArrayRef> {
        let count = |sketch| match sketch {
            Sketch::Hashes(hashes) => hashes.len() as i64,
            Sketch::Registers(registers) => estimate(&registers).round() as i64,
        };
        Ok(primitive(states.into_iter().map(count).collect(), None, &DataType::Int64))
    }
}
