//! Decompresses Snappy's block format, which is the largest cost of scanning such files.
//!
//! The parquet crate's codec clears its output first, copies pages that did not compress, and takes output that ends
//! early for zeros. This one does none of that, and is faster on the short elements that columns of numbers give.

use bytes::Bytes;
use parquet::errors::Result;

use super::damaged;

/// The longest copy.
const LONGEST: usize = 64;
/// The bytes that are moved at once.
const STEP: usize = 16;
/// More than a round of the fast loop touches of either buffer.
const MARGIN: usize = 2 * LONGEST;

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
    let mut output = Vec::with_capacity(size);
    loop {
        read = decode_common(&block, read, &mut output);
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

/// Decodes short literals and copies that do not overlap themselves, away from the buffers' ends. It gives the place
/// of the first other element.
#[allow(unsafe_code)]
fn decode_common(block: &[u8], mut read: usize, output: &mut Vec<u8>) -> usize {
    let (input, target, mut written) = (block.as_ptr(), output.as_mut_ptr(), output.len());
    let (read_limit, write_limit) = (block.len().saturating_sub(MARGIN), output.capacity().saturating_sub(MARGIN));
    // SAFETY: a round starts over MARGIN bytes before the end of both buffers, and reads at most STEP + 4 bytes of the
    // block and writes at most STEP + LONGEST. A copy starts inside the output, because its distance is at most
    // `written`. Steps are untyped moves, and may carry uninitialised bytes past the new `written`, but not before it:
    // a copy is no longer than its distance, so the bytes that count come from before the old one.
    unsafe {
        while read < read_limit && written < write_limit {
            let mut tag = usize::from(*input.add(read));
            if tag & 3 == 0 {
                let length = (tag >> 2) + 1;
                if length > STEP {
                    break;
                }
                input.add(read + 1).copy_to(target.add(written), STEP);
                tag = usize::from(*input.add(read + 1 + length));
                written += length;
                read += 1 + length;
            }
            let copy = SHORT_COPIES[tag];
            let after = u16::from_le_bytes(input.add(read + 1).cast::<[u8; 2]>().read());
            let (distance, length) = (usize::from(after & copy.mask | copy.high_bits), usize::from(copy.length));
            if distance < length || distance > written {
                break;
            }
            let (from, to) = (target.add(written - distance), target.add(written));
            from.copy_to(to, STEP);
            if length > STEP {
                from.add(STEP).copy_to(to.add(STEP), LONGEST - STEP);
            }
            written += length;
            read += 1 + (tag & 3);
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
            let kind = if plain.is_empty() { 0 } else { random.random_range(0..4) };
            let length: usize = random.random_range([1..80, 4..12, 1..65, 1..65][kind].clone());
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
