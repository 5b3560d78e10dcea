//! Strings that are parts of other strings, made without copying or checking their bytes again.
#![allow(unsafe_code)]

use arrow::array::{ByteView, MAX_INLINE_VIEW_LEN, StringViewArray, make_view};
use arrow::buffer::NullBuffer;

/// For each row, `part` of the string at `row & row_mask` in `source`.
#[inline]
pub(super) fn parts<'a>(
    source: &'a StringViewArray,
    row_mask: usize,
    rows: usize,
    nulls: Option<NullBuffer>,
    part: impl Fn(usize, &'a str) -> &'a str,
) -> StringViewArray {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == rows));
    let views = (0..rows).map(|row| {
        let whole = source.value(row & row_mask);
        let part = part(row, whole);
        if part.len() <= MAX_INLINE_VIEW_LEN as usize {
            return make_view(part.as_bytes(), 0, 0);
        }
        let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        assert!(start <= whole.len() && part.len() <= whole.len() - start, "a part must lie within its string");
        let view = ByteView::from(source.views()[row & row_mask]);
        make_view(part.as_bytes(), view.buffer_index, view.offset + start as u32)
    });
    let views: Vec<u128> = views.collect();
    // SAFETY: each view is of a `str`, and so of valid UTF-8. A short one holds its bytes. A long one was checked to
    // lie within a string of `source`, which is therefore long too, and it points into that string's buffer.
    unsafe { StringViewArray::new_unchecked(views.into(), source.data_buffers().to_vec().into(), nulls) }
}
