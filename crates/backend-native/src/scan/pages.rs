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
use super::hybrid::Hybrid;
use super::plain::{Conversion, Plain};
use super::{damaged, snappy};
use crate::batch::gather;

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
    levels: Option<Hybrid>,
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
        Ok(OpenPage { levels: self.optional.then(|| Hybrid::new(levels, 1)).transpose()?, values })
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
        let Some(levels) = &mut self.levels else { return self.values.read(rows, selection, data_type) };
        if levels.skip_if_all(1, rows)? {
            return self.values.read(rows, selection, data_type);
        }
        let levels = levels.read(rows)?;
        // Only values that are not NULL are stored, so a row's place among them is the number before it.
        let mut stored = 0;
        let mut place_of = |&level: &u32| {
            stored += level & 1;
            stored - (level & 1)
        };
        let mut places: Vec<u32> = levels.iter().map(&mut place_of).collect();
        let levels = match selection {
            Some(selection) => {
                places = gather(&places, selection);
                gather(&levels, selection)
            }
            None => levels,
        };
        let valid = BooleanBuffer::collect_bool(levels.len(), |row| levels[row] & 1 == 1);
        let wanted: Option<Vec<u32>> = selection.map(|_| valid.set_indices().map(|row| places[row]).collect());
        let dense = self.values.read(stored as usize, wanted.as_deref(), data_type)?;
        let nulls = NullBuffer::new(valid);
        if nulls.null_count() == 0 {
            return Ok(dense);
        }
        Ok(match dense {
            Decoded::Values(values) => {
                let indices = spread(0.., &nulls, 0);
                Decoded::Values(take(&values, &UInt32Array::new(indices.into(), Some(nulls)), None)?)
            }
            Decoded::Coded { dictionary, codes } => {
                let codes = spread(codes.values().iter().copied(), &nulls, dictionary.len() as u32);
                Decoded::Coded { dictionary, codes: UInt32Array::new(codes.into(), Some(nulls)) }
            }
        })
    }
}

/// Puts values at the rows that are not NULL, and a filler at the others.
fn spread(values: impl Iterator<Item = u32>, nulls: &NullBuffer, filler: u32) -> Vec<u32> {
    let mut spread = vec![filler; nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| spread[row] = value);
    spread
}

impl Values {
    fn read(&mut self, count: usize, indices: Option<&[u32]>, data_type: &ArrowType) -> Result<Decoded> {
        let (codes, dictionary) = match self {
            Values::Plain(plain) => return Ok(Decoded::Values(plain.read(count, indices, data_type)?)),
            Values::Codes(codes, dictionary) => (codes, dictionary.clone()),
        };
        let codes = match indices {
            None => codes.read(count)?,
            Some(indices) if 2 * indices.len() < count => codes.read_some(count, indices)?,
            Some(indices) => gather(&codes.read(count)?, indices),
        };
        let size = dictionary.len() as u32;
        if codes.iter().fold(false, |outside, &code| outside | (code >= size)) {
            return Err(damaged("a code is not in its dictionary"));
        }
        Ok(Decoded::Coded { dictionary, codes: codes.into() })
    }
}
