//! Decompresses Snappy's block format, which is the largest cost of scanning such files.
//!
//! The parquet crate's codec clears its output first, copies pages that did not compress, and takes output that ends
//! early for zeros. This one does none of that, and is faster on the short elements that columns of numbers give.

use std::ops::Range;

use bytes::Bytes;
use parquet::errors::Result;

use super::damaged;
use crate::simd::accelerated;

/// The longest copy.
const LONGEST: usize = 64;
/// The bytes that are moved at once.
const STEP: usize = 16;
/// More than a round of the fast loop touches of either buffer.
const MARGIN: usize = 2 * LONGEST;
const STRETCH: usize = 1024;

/// The bytes that a block stands for.
pub fn decompress(block: Bytes) -> Result<Bytes> {
    decode(block).ok_or_else(|| damaged("a page is not valid Snappy"))
}

fn decode(block: Bytes) -> Option<Bytes> {
    let mut read = block.iter().take(5).position(|&byte| byte < 0x80)? + 1;
    let size = block[..read].iter().rev().fold(0, |size, &byte| size << 7 | u64::from(byte & 0x7f));
    // No element gives more than 64 bytes for 3, so a damaged size cannot claim much memory.
    let size = usize::try_from(size).ok().filter(|size| size / 22 <= block.len())?;
    if let Some((Element::Literal(bytes), end)) = element(&block, read)
        && (bytes.len(), end) == (size, block.len())
    {
        return Some(block.slice_ref(bytes));
    }
    let (mut output, mut rounds) = (Vec::with_capacity(size), Rounds { places: 0..0, lengths: [0; STRETCH] });
    loop {
        read = decode_common(&block, read, &mut output, &mut rounds);
        if read == block.len() || output.len() > size {
            return (output.len() == size).then(|| output.into());
        }
        let next;
        (next, read) = element(&block, read)?;
        match next {
            Element::Literal(bytes) => output.extend_from_slice(bytes),
            Element::Copy { distance, length } => {
                let start = output.len().checked_sub(distance).filter(|_| distance > 0)?;
                let end = output.len() + length;
                while output.len() < end {
                    output.extend_from_within(start..output.len().min(start + end - output.len()));
                }
            }
        }
    }
}

enum Element<'a> {
    Literal(&'a [u8]),
    /// It repeats itself if it is longer than its distance.
    Copy {
        distance: usize,
        length: usize,
    },
}

/// The element that starts at a place, and where it ends.
#[inline(always)]
fn element(block: &[u8], start: usize) -> Option<(Element<'_>, usize)> {
    let (&tag, rest) = block.get(start..)?.split_first()?;
    let (kind, upper) = (tag & 3, usize::from(tag >> 2));
    let extra = [upper.saturating_sub(59), 1, 2, 4][usize::from(kind)];
    let (number, rest) = rest.split_at_checked(extra)?;
    let number = number.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte));
    let end = start + 1 + extra;
    Some(match kind {
        0 => {
            let bytes = rest.get(..=if extra == 0 { upper } else { number })?;
            (Element::Literal(bytes), end + bytes.len())
        }
        1 => (Element::Copy { distance: (upper >> 3) << 8 | number, length: (upper & 7) + 4 }, end),
        _ => (Element::Copy { distance: number, length: upper + 1 }, end),
    })
}

/// What a tag says of a copy with a distance of one or two bytes. For other tags the distance comes out as 0.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct ShortCopy {
    length: u16,
    /// The distance's bits in the two bytes after the tag, and those in the tag itself.
    mask: u16,
    high_bits: u16,
}

static SHORT_COPIES: [ShortCopy; 256] = {
    let mut copies = [ShortCopy { length: 1, mask: 0, high_bits: 0 }; 256];
    let mut upper = 0;
    while upper < 64 {
        copies[4 * upper as usize + 1] =
            ShortCopy { length: (upper & 7) + 4, mask: 0xff, high_bits: (upper >> 3) << 8 };
        copies[4 * upper as usize + 2] = ShortCopy { length: upper + 1, mask: 0xffff, high_bits: 0 };
        upper += 1;
    }
    copies
};

/// A round is a copy, with any literal of up to four bytes before it. This has, for each place of a stretch of the
/// block, the bytes that a round would take if it started there, or 0.
///
/// Where an element starts depends on the one before, so a decoder mostly waits for loads. These lengths are found for
/// all places at once, and leave one load a round to wait for.
struct Rounds {
    places: Range<usize>,
    lengths: [u8; STRETCH],
}

impl Rounds {
    /// The block must go on for five bytes after the places.
    fn cover(&mut self, block: &[u8], places: Range<usize>) {
        let lengths = &mut self.lengths[..places.len()];
        let [tags, a, b, c, d] = [0, 2, 3, 4, 5].map(|ahead| &block[places.start + ahead..][..lengths.len()]);
        accelerated(
            #[inline(always)]
            || {
                let mask = |holds: bool| 0u8.wrapping_sub(holds.into());
                for (length, ((((&tag, a), b), c), d)) in
                    lengths.iter_mut().zip(tags.iter().zip(a).zip(b).zip(c).zip(d))
                {
                    let literal = mask(tag & 3 == 0);
                    let after = a & mask(tag == 0) | b & mask(tag == 4) | c & mask(tag == 8) | d & mask(tag == 12);
                    let kind = (after | tag & !literal) & 3;
                    *length = ((((tag >> 2) + 2) & literal) + 1 + kind) & mask(kind != 0);
                }
            },
        );
        self.places = places;
    }
}

/// For the first tag of a round, the bytes of its literal, and those with the tag.
static SHORT_LITERALS: [[u8; 2]; 256] = {
    let mut literals = [[0; 2]; 256];
    (literals[0], literals[4], literals[8], literals[12]) = ([1, 2], [2, 3], [3, 4], [4, 5]);
    literals
};

/// A literal of one byte, which is left open, and a copy of seven from eight back: the next of sorted 64-bit keys.
const NEXT_KEY: u32 = 0x080d_0000;

/// Decodes short literals and copies that do not overlap themselves, away from the buffers' ends. It gives the place
/// of the first other element.
#[allow(unsafe_code)]
fn decode_common(block: &[u8], mut read: usize, output: &mut Vec<u8>, rounds: &mut Rounds) -> usize {
    let (input, target, mut written) = (block.as_ptr(), output.as_mut_ptr(), output.len());
    let (read_limit, write_limit) = (block.len().saturating_sub(MARGIN), output.capacity().saturating_sub(MARGIN));
    // SAFETY: a round starts over MARGIN bytes before the end of both buffers, and reads at most STEP + 8 bytes of the
    // block and writes at most 4 + LONGEST. It starts at one of the places of `rounds`. A copy starts
    // inside the output, because its distance is at most `written`. Steps are untyped moves, and may carry
    // uninitialised bytes past the new `written`, but not before it: a copy is no longer than its distance, so the
    // bytes that count come from before the old one.
    unsafe {
        let word = |place: usize| u32::from_le_bytes(input.add(place).cast::<[u8; 4]>().read());
        'block: while read < read_limit && written < write_limit {
            if !rounds.places.contains(&read) {
                rounds.cover(block, read..read_limit.min(read + STRETCH));
            }
            let Range { start, end } = rounds.places;
            let lengths = rounds.lengths.as_ptr().wrapping_sub(start);
            while read < end && written < write_limit {
                let (round, first) = (usize::from(*lengths.wrapping_add(read)), word(read));
                if first & !0xff00 == NEXT_KEY && written >= 8 {
                    // A wide load of what was just stored would stall.
                    let key = u64::from_le_bytes(target.add(written - 8).cast::<[u8; 8]>().read()) & !0xff;
                    while read < read_limit && written < write_limit && word(read) & !0xff00 == NEXT_KEY {
                        let next = key | u64::from(*input.add(read + 1));
                        target.add(written).cast::<[u8; 8]>().write(next.to_le_bytes());
                        (read, written) = (read + 4, written + 8);
                    }
                    continue;
                }
                let tag = usize::from(first as u8);
                input.add(read + 1).copy_to(target.add(written), STEP);
                if round == 0 {
                    let length = (tag >> 2) + 1;
                    if length > STEP {
                        break 'block;
                    }
                    (read, written) = (read + 1 + length, written + length);
                    continue;
                }
                let [literal, before] = SHORT_LITERALS[tag].map(usize::from);
                written += literal;
                let copy = SHORT_COPIES[usize::from(*input.add(read + before))];
                let after = u16::from_le_bytes(input.add(read + before + 1).cast::<[u8; 2]>().read());
                let (distance, length) = (usize::from(after & copy.mask | copy.high_bits), usize::from(copy.length));
                if distance < length || distance > written {
                    read += before;
                    break 'block;
                }
                let (from, to) = (target.add(written - distance), target.add(written));
                from.copy_to(to, STEP);
                if length > STEP {
                    from.add(STEP).copy_to(to.add(STEP), LONGEST - STEP);
                }
                (read, written) = (read + round, written + length);
            }
        }
        output.set_len(written);
    }
    read
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// A block of random elements of every form, and what it stands for.
    fn sample(random: &mut StdRng) -> (Vec<u8>, Vec<u8>) {
        let (mut elements, mut plain) = (Vec::new(), Vec::<u8>::new());
        for _ in 0..random.random_range(0..200) {
            while plain.len() >= 8 && random.random_bool(0.3) {
                let key = [&[random.random()], &plain[plain.len() - 7..]].concat();
                elements.extend([0, key[0], 0x0d, 8]);
                plain.extend(key);
            }
            let longest = if random.random() { 6 } else { 80 };
            let kind = if plain.is_empty() { 0 } else { random.random_range(0..4) };
            let length: usize = random.random_range([1..longest, 4..12, 1..65, 1..65][kind].clone());
            if kind == 0 {
                let extra = random.random_range(0..5) * usize::from(length.is_multiple_of(3));
                let extra = extra.max(usize::from(length > 60));
                elements.push((if extra == 0 { length - 1 } else { 59 + extra } << 2) as u8);
                elements.extend(&(length - 1).to_le_bytes()[..extra]);
                plain.extend((0..length).map(|_| random.random::<u8>()));
                elements.extend(&plain[plain.len() - length..]);
                continue;
            }
            let reach = if random.random() { 70 } else { 2047 };
            let distance = random.random_range(1..=plain.len().min(reach));
            let upper = if kind == 1 { (distance >> 8) << 3 | (length - 4) } else { length - 1 };
            elements.push((upper << 2 | kind) as u8);
            elements.extend(&distance.to_le_bytes()[..1 << (kind - 1)]);
            (0..length).for_each(|_| plain.push(plain[plain.len() - distance]));
        }
        ([vec![plain.len() as u8 | 0x80, (plain.len() >> 7) as u8], elements].concat(), plain)
    }

    #[test]
    fn every_element_is_decoded_and_a_cut_block_refused() {
        let random = &mut StdRng::seed_from_u64(7);
        for _ in 0..500 {
            let (block, plain) = sample(random);
            assert_eq!(decode(block.clone().into()).unwrap(), plain);
            assert_eq!(decode(block[..random.random_range(0..block.len())].to_vec().into()), None);
        }
    }

    #[test]
    fn a_copy_from_nowhere_or_a_wrong_size_is_refused() {
        let block = |size: u8, distance: u8| {
            let copies = [[1, 4]; 100].concat();
            decode([&[size, 3, 12, 1, 2, 3, 4, 1, distance], &copies[..]].concat().into())
        };
        assert_eq!(block(0x98, 4).unwrap(), [[1, 2, 3, 4]; 102].concat());
        assert_eq!([block(0x98, 0), block(0x98, 5), block(0x97, 4), block(0x99, 4)], [None, None, None, None]);
        assert_eq!(decode(vec![0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0].into()), None);
    }
}
