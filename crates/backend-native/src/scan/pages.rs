//! Decodes a flat column chunk whose pages are PLAIN or dictionary-encoded, for only the rows that are wanted.
//!
//! A read never crosses the end of a page. A page is decompressed only when a row of it is wanted.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType as ArrowType;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::column::Decoded;
use super::file::OpenFile;
use super::hybrid::{Hybrid, SLACK};
use super::plain::{Conversion, Plain};
use super::{damaged, snappy};
use crate::batch::gather;
use crate::simd::{accelerated, spread};

/// Unless fewer than one row in so many is wanted, it is quicker to unpack all codes.
const SPARSE: usize = 12;

/// A cursor over a column chunk.
pub struct PageDecoder {
    pages: SerializedPageReader<OpenFile>,
    /// Whether the pages come still compressed, by Snappy.
    is_snappy: bool,
    conversion: Conversion,
    data_type: ArrowType,
    optional: bool,
    dictionary: Option<ArrayRef>,
    /// The current page, once a row of it has been wanted.
    page: Option<OpenPage>,
    /// How many rows of the current page lie ahead.
    left: usize,
    /// How many rows have been skipped that the page has not yet been moved past.
    skipped: usize,
}

struct OpenPage {
    /// Which of the rows ahead are not NULL, unless all of the page are.
    present: Option<BooleanBuffer>,
    values: Values,
}

enum Values {
    Plain(Plain),
    Codes(Hybrid, ArrayRef),
}

impl PageDecoder {
    /// Whether the footer lists only encodings that this decoder knows.
    pub fn supports(chunk: &ColumnChunkMetaData) -> bool {
        #[allow(deprecated)]
        const BIT_PACKED: Encoding = Encoding::BIT_PACKED;
        let column = chunk.column_descr();
        // Java writers list BIT_PACKED for levels that are not there at all.
        let packs_levels = column.max_def_level() > 0 && !chunk.encodings().any(|encoding| encoding == Encoding::RLE);
        let is_known = |encoding| match encoding {
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY | Encoding::RLE => true,
            other => other == BIT_PACKED && !packs_levels,
        };
        let is_flat = column.max_rep_level() == 0 && column.max_def_level() <= 1;
        is_flat && chunk.encodings().next().is_some() && chunk.encodings().all(is_known)
    }

    pub fn new(
        file: &OpenFile,
        chunk: &ColumnChunkMetaData,
        conversion: Conversion,
        data_type: ArrowType,
    ) -> Result<Self> {
        let (is_snappy, optional) =
            (chunk.compression() == Compression::SNAPPY, chunk.column_descr().max_def_level() > 0);
        let as_stored = || chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build();
        let chunk = if is_snappy { &as_stored()? } else { chunk };
        let pages = SerializedPageReader::new(Arc::new(file.clone()), chunk, chunk.num_values() as usize, None)?;
        Ok(PageDecoder {
            pages,
            is_snappy,
            conversion,
            data_type,
            optional,
            dictionary: None,
            page: None,
            left: 0,
            skipped: 0,
        })
    }

    /// How many rows the next read may cover: at least one.
    pub fn available(&mut self) -> Result<usize> {
        while self.left == 0 {
            if self.page.take().is_none() && self.skipped > 0 {
                self.pages.skip_next_page()?;
            }
            let next = self.pages.peek_next_page()?.ok_or_else(|| damaged("a column has too few rows"))?;
            (self.left, self.skipped) = (next.num_levels.unwrap_or(0), 0);
            if self.left == 0 {
                self.pages.skip_next_page()?;
            }
        }
        Ok(self.left)
    }

    pub fn skip(&mut self, rows: usize) {
        self.left -= rows;
        self.skipped += rows;
    }

    /// The next rows, or only those at some ascending indices among them.
    pub fn read(&mut self, rows: usize, selection: Option<&[u32]>) -> Result<Decoded> {
        let page = match self.page.take() {
            Some(page) => page,
            None => self.open_page()?,
        };
        let page = self.page.insert(page);
        while self.skipped > 0 {
            let rows = self.skipped.min(1 << 16);
            page.read(rows, Some(&[]), &self.data_type)?;
            self.skipped -= rows;
        }
        self.left -= rows;
        page.read(rows, selection, &self.data_type)
    }

    fn open_page(&mut self) -> Result<OpenPage> {
        let split = |mut data: Bytes, length: usize| match length <= data.len() {
            true => Ok((data.split_to(length), data)),
            false => Err(damaged("a page's levels run past its end")),
        };
        let (encoding, (levels, data)) = match self.pages.get_next_page()? {
            Some(Page::DataPage { buf, encoding, .. }) if !self.optional => {
                (encoding, (Bytes::new(), self.decompressed(buf)?))
            }
            Some(Page::DataPage { buf, encoding, def_level_encoding: Encoding::RLE, .. }) => {
                let buf = self.decompressed(buf)?;
                let length = buf.first_chunk().map_or(0, |&length| u32::from_le_bytes(length));
                (encoding, split(split(buf, 4)?.1, length as usize)?)
            }
            Some(Page::DataPageV2 {
                buf, encoding, def_levels_byte_len, rep_levels_byte_len, is_compressed, ..
            }) => {
                let (levels, data) = split(split(buf, rep_levels_byte_len as usize)?.1, def_levels_byte_len as usize)?;
                (encoding, (levels, if is_compressed { self.decompressed(data)? } else { data }))
            }
            _ => return Err(damaged("a page is not of the kind that the footer says")),
        };
        let values = match encoding {
            Encoding::PLAIN => Values::Plain(Plain::new(data, self.conversion)),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                // A page of NULLs alone may lack even the width.
                let width = data.first().copied().unwrap_or(0);
                Values::Codes(Hybrid::new(data.slice(data.len().min(1)..), width)?, self.dictionary()?)
            }
            _ => return Err(damaged("a page has an encoding that the footer does not list")),
        };
        let present = if self.optional { Hybrid::new(levels, 1)?.into_bits(self.skipped + self.left)? } else { None };
        Ok(OpenPage { present, values })
    }

    /// Some writers store nothing at all for no values.
    fn decompressed(&self, data: Bytes) -> Result<Bytes> {
        if self.is_snappy && !data.is_empty() { snappy::decompress(data) } else { Ok(data) }
    }

    fn dictionary(&mut self) -> Result<ArrayRef> {
        if self.dictionary.is_none()
            && let Some(Page::DictionaryPage { buf, num_values, .. }) = self.pages.take_deferred_dictionary()?
        {
            self.dictionary = Some(Plain::new(self.decompressed(buf)?, self.conversion).read(
                num_values as usize,
                None,
                &self.data_type,
            )?);
        }
        self.dictionary.clone().ok_or_else(|| damaged("a column lacks its dictionary"))
    }
}

impl OpenPage {
    fn read(&mut self, rows: usize, selection: Option<&[u32]>, data_type: &ArrowType) -> Result<Decoded> {
        let Some(ahead) = &mut self.present else { return self.values.read(rows, selection, data_type) };
        let present = ahead.slice(0, rows);
        *ahead = ahead.slice(rows, ahead.len() - rows);
        let stored = present.count_set_bits();
        match (&mut self.values, selection) {
            (values, _) if stored == rows => values.read(rows, selection, data_type),
            (values, Some([])) => values.read(stored, selection, data_type),
            (Values::Codes(codes, dictionary), _) if selection.is_none_or(|some| SPARSE * some.len() >= rows) => {
                let mut codes = checked(codes.read(stored)?, dictionary)?;
                codes.resize(stored + SLACK, 0);
                let mut codes = spread(&codes, &bytes_of(&present), dictionary.len() as u32);
                codes.truncate(rows);
                let codes = selection.map(|some| gather(&codes, some)).unwrap_or(codes);
                Ok(Decoded::Coded { dictionary: dictionary.clone(), codes, may_be_null: true })
            }
            (values, None) => padded(values.read(stored, None, data_type)?, present),
            (values, Some(selection)) => {
                let (places, present) = places_among(&present, selection);
                padded(values.read(stored, Some(&places), data_type)?, present)
            }
        }
    }
}

/// The bits from the start of a byte, with none set after them.
fn bytes_of(bits: &BooleanBuffer) -> Vec<u8> {
    let words = Vec::from_iter(bits.bit_chunks().iter_padded().map(u64::to_le_bytes));
    let mut bytes = words.into_flattened();
    bytes.truncate(bits.len().div_ceil(8));
    bytes
}

/// Only values that are not NULL are stored. For the selected rows, the places of those, and which they are.
fn places_among(present: &BooleanBuffer, selection: &[u32]) -> (Vec<u32>, BooleanBuffer) {
    accelerated(
        #[inline(always)]
        || {
            let (mut words, mut before) = (Vec::with_capacity(present.len() / 64 + 1), 0);
            for word in present.bit_chunks().iter_padded() {
                words.push((word, before));
                before += word.count_ones();
            }
            let (mut places, mut count) = (vec![0; selection.len()], 0);
            let mut chosen = vec![0u64; selection.len().div_ceil(64)];
            for (index, &row) in selection.iter().enumerate() {
                let (word, before) = words[row as usize / 64];
                let is_present = word >> (row % 64) & 1;
                places[count] = before + (word & ((1 << (row % 64)) - 1)).count_ones();
                count += is_present as usize;
                chosen[index / 64] |= (is_present << (index % 64)).to_le();
            }
            places.truncate(count);
            (places, BooleanBuffer::new(chosen.into(), 0, selection.len()))
        },
    )
}

/// Puts the stored values at the rows that are present, and NULL at the others.
fn padded(stored: Decoded, present: BooleanBuffer) -> Result<Decoded> {
    let over_rows = |mut values: Vec<u32>, filler: u32| {
        values.resize(values.len() + SLACK, 0);
        let mut values = spread(&values, &bytes_of(&present), filler);
        values.truncate(present.len());
        values
    };
    Ok(match stored {
        _ if present.count_set_bits() == present.len() => stored,
        Decoded::Values(values) => {
            let indices = over_rows((0..values.len() as u32).collect(), 0);
            Decoded::Values(take(&values, &UInt32Array::new(indices.into(), Some(NullBuffer::new(present))), None)?)
        }
        Decoded::Coded { dictionary, codes, .. } => {
            Decoded::Coded { codes: over_rows(codes, dictionary.len() as u32), dictionary, may_be_null: true }
        }
    })
}

fn checked(codes: Vec<u32>, dictionary: &ArrayRef) -> Result<Vec<u32>> {
    let greatest = accelerated(
        #[inline(always)]
        || codes.iter().fold(0, |greatest, &code| code.max(greatest)),
    );
    let is_inside = codes.is_empty() || (greatest as usize) < dictionary.len();
    if is_inside { Ok(codes) } else { Err(damaged("a code is not in its dictionary")) }
}

impl Values {
    fn read(&mut self, count: usize, indices: Option<&[u32]>, data_type: &ArrowType) -> Result<Decoded> {
        let (codes, dictionary) = match self {
            Values::Plain(plain) => return Ok(Decoded::Values(plain.read(count, indices, data_type)?)),
            Values::Codes(codes, dictionary) => (codes, dictionary.clone()),
        };
        let codes = match indices {
            None => codes.read(count)?,
            Some(indices) if SPARSE * indices.len() < count => codes.read_some(count, indices)?,
            Some(indices) => gather(&codes.read(count)?, indices),
        };
        Ok(Decoded::Coded { codes: checked(codes, &dictionary)?, dictionary, may_be_null: false })
    }
}
