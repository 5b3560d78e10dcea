//! Parquet's hybrid of run-length encoding and bit packing, which holds dictionary codes and definition levels.

use bytes::Bytes;
use parquet::errors::Result;

use super::damaged;

/// A cursor over encoded values.
pub struct Hybrid {
    data: Bytes,
    width: usize,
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
        Ok(Hybrid { data, width: width.into(), next: 0, run: Run::Repeated(0), left: 0 })
    }

    /// Passes the next values if they are one run of this value, and says whether they were.
    pub fn skip_if_all(&mut self, value: u32, count: usize) -> Result<bool> {
        self.available()?;
        let all = matches!(self.run, Run::Repeated(repeated) if repeated == value) && self.left >= count;
        if all {
            self.advance(count);
        }
        Ok(all)
    }

    /// The next values.
    pub fn read(&mut self, count: usize) -> Result<Vec<u32>> {
        let mut values = vec![0; count];
        let mut rest = &mut values[..];
        while !rest.is_empty() {
            let part;
            (part, rest) = rest.split_at_mut(self.available()?.min(rest.len()));
            match self.run {
                Run::Repeated(value) => part.fill(value),
                Run::Packed(bit) => unpack(&self.data, bit, self.width, part),
            }
            self.advance(part.len());
        }
        Ok(values)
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

    fn advance(&mut self, count: usize) {
        self.left -= count;
        if let Run::Packed(bit) = &mut self.run {
            *bit += count * self.width;
        }
    }

    /// How many values are left in a run that has some.
    #[inline]
    fn available(&mut self) -> Result<usize> {
        while self.left == 0 {
            let header = self.header()?;
            let rest = &self.data[self.next..];
            if header & 1 == 0 {
                let bytes = rest.get(..self.width.div_ceil(8)).ok_or_else(|| damaged("a run is cut short"))?;
                self.run = Run::Repeated(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)));
                self.left = header >> 1;
                self.next += bytes.len();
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

    #[inline]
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

#[inline(always)]
fn value_at(data: &[u8], bit: usize, width: usize) -> u32 {
    let rest = &data[bit / 8..];
    let word = match rest.first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (word >> (bit % 8) & ((1 << width) - 1)) as u32
}

fn unpack(data: &[u8], bit: usize, width: usize, values: &mut [u32]) {
    let one_by_one = |values: &mut [u32], bit: usize| {
        values.iter_mut().enumerate().for_each(|(index, value)| *value = value_at(data, bit + index * width, width));
    };
    let unaligned = (0..8).position(|index| (bit + index * width).is_multiple_of(8)).unwrap_or(0).min(values.len());
    let (head, values) = values.split_at_mut(unaligned);
    one_by_one(head, bit);
    let bit = bit + unaligned * width;
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_groups::<$width>(&data[bit / 8..], values),)*
                _ => 0,
            }
        };
    }
    let done = by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
    one_by_one(&mut values[done..], bit + done * width);
}

/// Unpacks groups of eight values, with every shift a constant, and gives the number of values done.
fn unpack_groups<const WIDTH: usize>(data: &[u8], values: &mut [u32]) -> usize {
    let mut done = 0;
    for (index, group) in values.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let Some(bytes) = data.get(index * WIDTH..).and_then(|rest| rest.get(..WIDTH + 8)) else { break };
        *group = std::array::from_fn(|place| value_at(bytes, place * WIDTH, WIDTH));
        done += 8;
    }
    done
}
