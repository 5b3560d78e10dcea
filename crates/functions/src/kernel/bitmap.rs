//! Builds bitmaps a word at a time. A test fills 64 bytes, which vectorises, and a multiplication packs eight at once.

use arrow::buffer::{BooleanBuffer, Buffer};

#[inline]
fn pack(flags: &[u8; 64]) -> u64 {
    let gather = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks::<8>().0.iter().enumerate().fold(0, |word, (place, bytes)| word | gather(bytes) << (8 * place))
}

#[inline]
fn word(answers: impl Iterator<Item = bool>) -> u64 {
    let mut flags = [0; 64];
    for (flag, answer) in flags.iter_mut().zip(answers) {
        *flag = u8::from(answer);
    }
    pack(&flags)
}

fn from_words(words: Vec<u64>, rows: usize) -> BooleanBuffer {
    BooleanBuffer::new(Buffer::from_vec(words), 0, rows)
}

pub(crate) fn filled(rows: usize, value: bool) -> BooleanBuffer {
    if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// Tests every value.
pub(crate) fn of_each<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let (chunks, rest) = values.as_chunks::<64>();
    let mut words = Vec::with_capacity(chunks.len() + 1);
    words.extend(chunks.iter().map(|chunk| word(chunk.iter().map(|&value| test(value)))));
    words.push(word(rest.iter().map(|&value| test(value))));
    from_words(words, values.len())
}

/// Tests every pair.
pub(crate) fn of_pairs<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
    let ((chunks, rest), (other_chunks, other_rest)) = (left.as_chunks::<64>(), right.as_chunks::<64>());
    let mut words = Vec::with_capacity(chunks.len() + 1);
    words.extend(chunks.iter().zip(other_chunks).map(|(a, b)| word(a.iter().zip(b).map(|(&a, &b)| test(a, b)))));
    words.push(word(rest.iter().zip(other_rest).map(|(&a, &b)| test(a, b))));
    from_words(words, left.len())
}

/// Tests only the rows in `among`, for a test that costs more than finding them. The others are unset.
pub(crate) fn of_rows(
    rows: usize,
    among: Option<&BooleanBuffer>,
    mut test: impl FnMut(usize) -> bool,
) -> BooleanBuffer {
    let Some(among) = among else { return BooleanBuffer::collect_bool(rows, test) };
    let words = among.bit_chunks().iter_padded().enumerate().map(|(index, mut pending)| {
        let mut word = 0;
        while pending != 0 {
            let bit = pending.trailing_zeros();
            word |= u64::from(test(index * 64 + bit as usize)) << bit;
            pending &= pending - 1;
        }
        word
    });
    from_words(words.collect(), rows)
}

/// The rows in both, where `None` stands for all rows.
pub(crate) fn both(a: Option<&BooleanBuffer>, b: Option<&BooleanBuffer>) -> Option<BooleanBuffer> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a & b),
        _ => a.or(b).cloned(),
    }
}

/// The rows of `rows` that are also in `limit`, where `None` stands for all rows.
pub(crate) fn within(rows: BooleanBuffer, limit: Option<&BooleanBuffer>) -> BooleanBuffer {
    match limit {
        Some(limit) => &rows & limit,
        None => rows,
    }
}

pub(crate) fn is_empty(rows: &BooleanBuffer) -> bool {
    rows.set_indices().next().is_none()
}
