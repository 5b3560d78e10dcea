//! Arrays and maps as kernels see them. A kernel reads ranges of a flat array of items, and answers with the places
//! of the items that it picks, so one loop serves every element type.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, is_null, nullif, take};
use arrow::datatypes::DataType as Arrow;
use planforge_ir::{Error, Result};

use super::{Call, Operand};
use crate::layout;

/// The most items in the arrays of one batch. Picking that many takes 4 GB.
const MOST_ITEMS: usize = 1 << 28;
/// The most parts of nested values that one batch copies from its input's rows, unless one row has more.
pub(crate) const BATCH_PARTS: usize = 1 << 20;

pub(crate) fn check_size(items: usize) -> Result<()> {
    if items <= MOST_ITEMS {
        return Ok(());
    }
    let message = format!("{items} elements are more than the {MOST_ITEMS} that arrays can hold.");
    Err(Error::new("COLLECTION_SIZE_LIMIT_EXCEEDED.PARAMETER", message))
}

/// The number of elements and entries, at any depth, in some rows.
pub(crate) fn parts_of(array: &dyn Array, start: usize, end: usize) -> usize {
    let within = |offsets: &[i32], values: &dyn Array| {
        let (start, end) = (offsets[start] as usize, offsets[end] as usize);
        end - start + parts_of(values, start, end)
    };
    match array.data_type() {
        Arrow::List(_) => within(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        Arrow::Map(..) => within(array.as_map().offsets(), array.as_map().entries()),
        Arrow::Struct(_) => array.as_struct().columns().iter().map(|field| parts_of(field, start, end)).sum(),
        _ => 0,
    }
}

/// An array or map operand.
pub(crate) struct Lists {
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    item_nulls: Option<NullBuffer>,
    row_mask: usize,
    /// The elements or entries of all rows.
    pub items: ArrayRef,
}

impl Lists {
    pub fn of(operand: &Operand) -> Lists {
        let (offsets, items) = layout::items_of(&operand.array);
        // A slice of a batch still holds the items of the whole.
        let (first, last) = (offsets[0], offsets[operand.array.len()]);
        let items = items.slice(first as usize, (last - first) as usize);
        let offsets =
            if first == 0 { offsets.clone() } else { OffsetBuffer::new(offsets.iter().map(|at| at - first).collect()) };
        let nulls = operand.array.nulls().cloned();
        Lists { offsets, nulls, item_nulls: items.logical_nulls(), row_mask: operand.row_mask(), items }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row & self.row_mask))
    }

    /// The places of a row's items. A NULL has none.
    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        let at = row & self.row_mask;
        if self.is_null(row) { 0..0 } else { self.offsets[at] as usize..self.offsets[at + 1] as usize }
    }

    #[inline]
    pub fn is_null_item(&self, place: usize) -> bool {
        self.item_nulls.as_ref().is_some_and(|nulls| nulls.is_null(place))
    }

    /// A field of items that are structs: 0 for a map's keys, and 1 for its values.
    pub fn field(&self, place: usize) -> Result<ArrayRef> {
        field(&self.items, place)
    }

    /// The same rows with other items, one for each of these.
    pub fn with_items(&self, layout: &Arrow, items: ArrayRef) -> Result<ArrayRef> {
        layout::list(layout, self.offsets.clone(), items, self.nulls.clone())
    }

    /// A list for each of so many rows, which holds no items but those of the live ones.
    pub fn only(self, live: Option<&BooleanBuffer>, rows: usize) -> Result<Lists> {
        let is_live = |row: usize| live.is_none_or(|live| live.value(row));
        let kept = |row: usize| if is_live(row) { self.range(row) } else { 0..0 };
        let count = (0..rows).map(|row| kept(row).len()).sum();
        if self.offsets.len() == rows + 1 && count == self.items.len() {
            return Ok(self);
        }
        check_size(count)?;
        let places = UInt32Array::from_iter_values((0..rows).flat_map(kept).map(|place| place as u32));
        let items = take(&self.items, &places, None)?;
        Ok(Lists {
            offsets: OffsetBuffer::from_lengths((0..rows).map(|row| kept(row).len())),
            nulls: self.nulls.as_ref().map(|_| (0..rows).map(|row| !self.is_null(row)).collect()),
            item_nulls: items.logical_nulls(),
            row_mask: usize::MAX,
            items,
        })
    }

    /// The row of each item.
    pub fn owners(&self) -> UInt32Array {
        let lengths = self.offsets.lengths().enumerate();
        UInt32Array::from_iter_values(lengths.flat_map(|(row, length)| std::iter::repeat_n(row as u32, length)))
    }
}

/// A field of structs, which is NULL where they are.
pub(crate) fn field(structs: &ArrayRef, place: usize) -> Result<ArrayRef> {
    let column = structs.as_struct().column(place);
    let nulls = NullBuffer::union(structs.nulls(), column.nulls());
    if nulls.as_ref().map_or(0, NullBuffer::null_count) <= column.logical_null_count() {
        return Ok(column.clone());
    }
    Ok(nullif(column, &is_null(structs)?)?)
}

/// The items at these places, or NULL where there is no place.
pub(crate) fn gather(items: &ArrayRef, places: impl IntoIterator<Item = Option<usize>>) -> Result<ArrayRef> {
    let places: UInt32Array = places.into_iter().map(|place| place.map(|place| place as u32)).collect();
    if items.is_empty() {
        return Ok(new_null_array(items.data_type(), places.len()));
    }
    Ok(take(items, &places, None)?)
}

/// The items that a kernel has chosen, each by its source and its place there.
#[derive(Default)]
pub(crate) struct Picks {
    pub places: Vec<(usize, usize)>,
}

impl Picks {
    const NULL: (usize, usize) = (usize::MAX, 0);

    #[inline]
    pub fn push(&mut self, source: usize, place: usize) {
        self.places.push((source, place));
    }

    #[inline]
    pub fn extend(&mut self, source: usize, places: impl Iterator<Item = usize>) {
        self.places.extend(places.map(|place| (source, place)));
    }

    pub fn nulls(&mut self, count: usize) -> Result<()> {
        check_size(self.places.len() + count)?;
        self.places.extend(std::iter::repeat_n(Picks::NULL, count));
        Ok(())
    }

    /// There must be a source.
    pub fn gather(mut self, sources: &[&ArrayRef]) -> Result<ArrayRef> {
        if sources.len() == 1 || self.places.is_empty() {
            return gather(sources[0], self.places.iter().map(|&pick| (pick != Picks::NULL).then_some(pick.1)));
        }
        let null = new_null_array(sources[0].data_type(), 1);
        let mut arrays: Vec<&dyn Array> = sources.iter().map(|source| source.as_ref()).collect();
        for pick in self.places.iter_mut().filter(|pick| **pick == Picks::NULL) {
            arrays.resize(sources.len() + 1, &null);
            pick.0 = sources.len();
        }
        Ok(interleave(&arrays, &self.places)?)
    }
}

/// How many items each row of a result has, and which rows are NULL.
pub(crate) struct Shape {
    pub offsets: OffsetBuffer<i32>,
    pub nulls: Option<NullBuffer>,
}

impl Call<'_> {
    pub fn lists(&self, index: usize) -> Lists {
        Lists::of(&self.args[index])
    }

    /// An array or map argument with the items of live rows alone.
    pub fn live_lists(&self, index: usize) -> Result<Lists> {
        self.lists(index).only(self.live.as_ref(), self.rows)
    }

    /// Has `write` add each live row's items, and answer how many there are in all by then, or `None` for NULL. It
    /// adds nothing to a row that is NULL.
    pub fn shape(&self, mut write: impl FnMut(usize) -> Result<Option<usize>>) -> Result<Shape> {
        let (mut offsets, mut valid) = (Vec::with_capacity(self.rows + 1), vec![false; self.rows]);
        offsets.push(0);
        for (row, valid) in valid.iter_mut().enumerate() {
            let end = if self.is_live(row) { write(row)? } else { None };
            check_size(end.unwrap_or(0))?;
            *valid = end.is_some();
            offsets.push(end.map_or(offsets[row], |end| end as i32));
        }
        let nulls = valid.contains(&false).then(|| valid.into());
        Ok(Shape { offsets: OffsetBuffer::new(offsets.into()), nulls })
    }

    pub fn finish_lists(&self, shape: Shape, items: ArrayRef) -> Result<ArrayRef> {
        layout::list(&self.data_type().to_arrow(), shape.offsets, items, shape.nulls)
    }

    /// Picks each live row's items from the sources. `pick` answers false for NULL.
    pub fn pick(&self, sources: &[&ArrayRef], pick: impl FnMut(usize, &mut Picks) -> Result<bool>) -> Result<ArrayRef> {
        let (shape, picks) = self.picks(pick)?;
        self.finish_lists(shape, picks.gather(sources)?)
    }

    pub fn picks(&self, mut pick: impl FnMut(usize, &mut Picks) -> Result<bool>) -> Result<(Shape, Picks)> {
        let mut picks = Picks::default();
        let shape = self.shape(|row| {
            let start = picks.places.len();
            let answer = pick(row, &mut picks);
            if !matches!(answer, Ok(true)) {
                picks.places.truncate(start);
            }
            Ok(answer?.then_some(picks.places.len()))
        })?;
        Ok((shape, picks))
    }

    /// One item for each live row, or NULL.
    pub fn pick_one(&self, items: &ArrayRef, mut pick: impl FnMut(usize) -> Option<usize>) -> Result<ArrayRef> {
        gather(items, (0..self.rows).map(|row| if self.is_live(row) { pick(row) } else { None }))
    }
}
