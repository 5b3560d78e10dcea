//! Parquet's hybrid of run-length encoding and bit packing, which holds dictionary codes and definition levels.

use arrow::buffer::{BooleanBuffer, Buffer};
use bytes::Bytes;
use parquet::errors::Result;

use super::damaged;
use crate::simd::{Unpacker, accelerated};

pub const SLACK: usize = 16;
const WORD_BITS: usize = 56;

/// A cursor over encoded values.
pub struct Hybrid {
    data: Bytes,
    width: usize,
    unpacker: Option<Unpacker>,
    /// Where the next run starts.
    next: usize,
    run: Run,
    /// How many values of the run are left.
    left: usize,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// The bit at which the next value starts.
    Packed(usize),
}

impl Hybrid {
    pub fn new(data: Bytes, width: u8) -> Result<Hybrid> {
        if width > 32 {
            return Err(damaged("dictionary codes are wider than 32 bits"));
        }
        Ok(Hybrid {
            data,
            width: width.into(),
            unpacker: Unpacker::new(width.into()),
            next: 0,
            run: Run::Repeated(0),
            left: 0,
        })
    }

    /// The next values. The vector has room for [`SLACK`] more.
    pub fn read(&mut self, count: usize) -> Result<Vec<u32>> {
        let (mut values, mut done) = (vec![0; count + SLACK], 0);
        let (data, width, unpacker) = (self.data.clone(), self.width, self.unpacker);
        accelerated(
            #[inline(always)]
            || {
                while done < count {
                    let length = self.available()?.min(count - done);
                    let target = &mut values[done..];
                    match self.run {
                        // Most runs are short, and writing past one's end spares a loop that would be mispredicted.
                        Run::Repeated(value) if length <= SLACK => target[..SLACK].fill(value),
                        Run::Repeated(value) => target[..length].fill(value),
                        Run::Packed(bit) => unpack(&data, bit, width, unpacker.as_ref(), target, length),
                    }
                    self.advance(length);
                    done += length;
                }
                values.truncate(count);
                Ok(values)
            },
        )
    }

    /// So many values of one bit each, unless all are set.
    pub fn into_bits(mut self, count: usize) -> Result<Option<BooleanBuffer>> {
        // It grows with the runs, since a damaged count could be any size.
        let (mut unset, mut done) = (Vec::<u64>::new(), 0);
        let data = self.data.clone();
        while done < count {
            let length = self.available()?.min(count - done);
            if !matches!(self.run, Run::Repeated(1)) {
                unset.resize(unset.len().max((done + length) / 64 + 2).max(count.min(1 << 20) / 64 + 2), 0);
                for start in (0..length).step_by(WORD_BITS) {
                    let bits = if let Run::Packed(bit) = self.run { word_at(&data, bit + start) } else { 0 };
                    let (bits, place) = (!bits & ((1 << WORD_BITS.min(length - start)) - 1), done + start);
                    unset[place / 64] |= bits << (place % 64);
                    unset[place / 64 + 1] |= bits >> 1 >> (63 - place % 64);
                }
            }
            self.advance(length);
            done += length;
        }
        if unset.iter().all(|word| *word == 0) {
            return Ok(None);
        }
        unset.resize(count / 64 + 2, 0);
        Ok(Some(BooleanBuffer::new(Buffer::from_iter(unset.into_iter().map(|word| (!word).to_le())), 0, count)))
    }

    /// Of the next values, those at some ascending indices. The others are not unpacked.
    pub fn read_some(&mut self, count: usize, mut indices: &[u32]) -> Result<Vec<u32>> {
        let mut values = Vec::with_capacity(indices.len());
        let mut passed = 0;
        while passed < count {
            let length = self.available()?.min(count - passed);
            let inside;
            (inside, indices) = indices.split_at(indices.partition_point(|&index| (index as usize) < passed + length));
            let (data, width) = (&self.data[..], self.width);
            match self.run {
                Run::Repeated(value) => values.resize(values.len() + inside.len(), value),
                Run::Packed(bit) => values
                    .extend(inside.iter().map(|&index| value_at(data, bit + (index as usize - passed) * width, width))),
            }
            self.advance(length);
            passed += length;
        }
        Ok(values)
    }

    #[inline(always)]
    fn advance(&mut self, count: usize) {
        self.left -= count;
        if let Run::Packed(bit) = &mut self.run {
            *bit += count * self.width;
        }
    }

    /// How many values are left in a run that has some.
    #[inline(always)]
    fn available(&mut self) -> Result<usize> {
        while self.left == 0 {
            let header = self.header()?;
            let rest = &self.data[self.next..];
            if header & 1 == 0 {
                let bytes = self.width.div_ceil(8);
                if bytes > rest.len() {
                    return Err(damaged("a run is cut short"));
                }
                self.run = Run::Repeated(value_at(rest, 0, 8 * bytes));
                self.left = header >> 1;
                self.next += bytes;
            } else {
                self.run = Run::Packed(8 * self.next);
                self.left = 8 * (header >> 1);
                let bytes = (header >> 1) * self.width;
                // Some writers leave out the padding of the last run.
                if bytes > rest.len() {
                    self.left = 8 * rest.len() / self.width;
                }
                self.next += bytes.min(rest.len());
            }
        }
        Ok(self.left)
    }

    #[inline(always)]
    fn header(&mut self) -> Result<usize> {
        let mut header = 0;
        for shift in (0..35).step_by(7) {
            let byte = *self.data.get(self.next).ok_or_else(|| damaged("a page has too few values"))?;
            self.next += 1;
            header |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(header);
            }
        }
        Err(damaged("a run is too long"))
    }
}

/// At least [`WORD_BITS`] bits from a place on, with zeros beyond the end.
#[inline(always)]
fn word_at(data: &[u8], bit: usize) -> u64 {
    let rest = &data[bit / 8..];
    let word = match rest.first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word >> (bit % 8)
}

#[inline(always)]
fn value_at(data: &[u8], bit: usize, width: usize) -> u32 {
    (word_at(data, bit) & ((1 << width) - 1)) as u32
}

/// Unpacks so many values, and may overwrite seven more.
#[inline(always)]
fn unpack(data: &[u8], bit: usize, width: usize, unpacker: Option<&Unpacker>, values: &mut [u32], count: usize) {
    let mut done = 0;
    while done < count {
        let start = bit + done * width;
        match unpacker {
            Some(unpacker) if start.is_multiple_of(8) && start / 8 + width + Unpacker::MARGIN <= data.len() => {
                let mut rest = &data[start / 8..];
                while done < count && rest.len() >= width + Unpacker::MARGIN {
                    values[done..done + 8].copy_from_slice(&unpacker.group(rest));
                    (rest, done) = (&rest[width..], done + 8);
                }
            }
            _ => {
                values[done] = value_at(data, start, width);
                done += 1;
            }
        }
    }
}
