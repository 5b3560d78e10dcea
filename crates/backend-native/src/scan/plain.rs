//! Parquet's PLAIN encoding, decoded straight into the working layout.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BinaryViewArray, make_array, make_view};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, DataType as ArrowType};
use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::errors::Result;
use parquet::schema::types::ColumnDescriptor;
use planforge_ir::DataType;

use super::damaged;

/// How a stored value becomes one of the working layout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    Copy32,
    Copy64,
    /// A signed integer of 32 bits to one of 64.
    Widen,
    /// A decimal of this many big-endian bytes.
    Decimal64(usize),
    Decimal128(usize),
    View,
}

impl Conversion {
    /// The conversion for a column whose type fits the wanted one, if it is one of the common ones.
    pub fn find(column: &ColumnDescriptor, wanted: &DataType) -> Option<Conversion> {
        use ConvertedType::{DATE, DECIMAL, INT_8, INT_16, INT_32, INT_64, NONE, TIMESTAMP_MICROS};
        let in_micros = match column.logical_type_ref() {
            Some(LogicalType::Timestamp(timestamp)) => matches!(timestamp.unit, TimeUnit::MICROS),
            _ => column.converted_type() == TIMESTAMP_MICROS,
        };
        let length = usize::try_from(column.type_length()).unwrap_or(0);
        Some(match (column.physical_type(), column.converted_type(), wanted.to_arrow()) {
            (Type::INT32, NONE | INT_8 | INT_16 | INT_32 | DATE, ArrowType::Int32 | ArrowType::Date32)
            | (Type::FLOAT, _, ArrowType::Float32) => Conversion::Copy32,
            (Type::INT32, NONE | INT_32 | DECIMAL, ArrowType::Int64 | ArrowType::Decimal64(..)) => Conversion::Widen,
            (Type::INT64, NONE | INT_64 | DECIMAL, ArrowType::Int64 | ArrowType::Decimal64(..))
            | (Type::DOUBLE, _, ArrowType::Float64) => Conversion::Copy64,
            (Type::INT64, _, ArrowType::Timestamp(..)) if in_micros => Conversion::Copy64,
            (Type::FIXED_LEN_BYTE_ARRAY, DECIMAL, ArrowType::Decimal64(..)) if (1..=8).contains(&length) => {
                Conversion::Decimal64(length)
            }
            (Type::FIXED_LEN_BYTE_ARRAY, DECIMAL, ArrowType::Decimal128(..)) if (1..=16).contains(&length) => {
                Conversion::Decimal128(length)
            }
            (Type::BYTE_ARRAY, _, ArrowType::Utf8View | ArrowType::BinaryView) => Conversion::View,
            _ => return None,
        })
    }
}

/// A cursor over encoded values.
pub struct Plain {
    data: Buffer,
    position: usize,
    conversion: Conversion,
    /// Whether all of `data` is ASCII, once that has been asked.
    ascii: Option<bool>,
}

impl Plain {
    pub fn new(data: Bytes, conversion: Conversion) -> Plain {
        Plain { data: data.into(), position: 0, conversion, ascii: None }
    }

    /// The next values, or only those at some ascending indices among them.
    pub fn read(&mut self, count: usize, indices: Option<&[u32]>, data_type: &ArrowType) -> Result<ArrayRef> {
        let is_as_stored = indices.is_none() && cfg!(target_endian = "little");
        let values = match self.conversion {
            Conversion::Copy32 if is_as_stored => self.share(4, count)?,
            Conversion::Copy64 if is_as_stored => self.share(8, count)?,
            Conversion::Copy32 => self.little_endian(count, indices, i32::from_le_bytes)?,
            Conversion::Copy64 => self.little_endian(count, indices, i64::from_le_bytes)?,
            Conversion::Widen => self.little_endian(count, indices, |bytes| i64::from(i32::from_le_bytes(bytes)))?,
            Conversion::Decimal64(size) => {
                self.big_endian(size, count, indices, |bytes| i64::from_be_bytes(bytes) >> (64 - 8 * size))?
            }
            Conversion::Decimal128(size) => {
                self.big_endian(size, count, indices, |bytes| i128::from_be_bytes(bytes) >> (128 - 8 * size))?
            }
            Conversion::View => return self.views(count, indices, data_type),
        };
        let data = ArrayData::builder(data_type.clone()).len(indices.map_or(count, <[u32]>::len)).add_buffer(values);
        Ok(make_array(data.align_buffers(true).build()?))
    }

    /// Passes the bytes of some values of one size, and gives all bytes from their start.
    fn advance(&mut self, size: usize, count: usize) -> Result<&[u8]> {
        let rest = &self.data[self.position..];
        if count > rest.len() / size {
            return Err(damaged("a page has too few values"));
        }
        self.position += count * size;
        Ok(rest)
    }

    /// The page's own bytes, which are copied later only if they are not aligned.
    fn share(&mut self, size: usize, count: usize) -> Result<Buffer> {
        let start = self.position;
        self.advance(size, count)?;
        Ok(self.data.slice_with_length(start, size * count))
    }

    fn little_endian<const SIZE: usize, T: ArrowNativeType>(
        &mut self,
        count: usize,
        indices: Option<&[u32]>,
        convert: impl Fn([u8; SIZE]) -> T,
    ) -> Result<Buffer> {
        let values = &self.advance(SIZE, count)?.as_chunks::<SIZE>().0[..count];
        Ok(Buffer::from_vec::<T>(match indices {
            None => values.iter().map(|&value| convert(value)).collect(),
            Some(indices) => indices.iter().map(|&index| convert(values[index as usize])).collect(),
        }))
    }

    /// `convert` gets a value's bytes followed by arbitrary ones.
    fn big_endian<const WIDE: usize, T: ArrowNativeType>(
        &mut self,
        size: usize,
        count: usize,
        indices: Option<&[u32]>,
        convert: impl Fn([u8; WIDE]) -> T,
    ) -> Result<Buffer> {
        let data = self.advance(size, count)?;
        let value = |index: usize| {
            let rest = &data[index * size..];
            let padded = || std::array::from_fn(|place| rest.get(place).copied().unwrap_or(0));
            convert(rest.first_chunk().copied().unwrap_or_else(padded))
        };
        Ok(Buffer::from_vec::<T>(match indices {
            None => (0..count).map(value).collect(),
            Some(indices) => indices.iter().map(|&index| value(index as usize)).collect(),
        }))
    }

    #[allow(unsafe_code)]
    fn views(&mut self, count: usize, indices: Option<&[u32]>, data_type: &ArrowType) -> Result<ArrayRef> {
        let data = self.data.as_slice();
        let cut_short = || damaged("a string runs past the end of its page");
        if count > data.len() / 4 || data.len() > i32::MAX as usize {
            return Err(cut_short());
        }
        let mut position = self.position;
        let mut next = || {
            let (length, rest) = data.get(position..)?.split_first_chunk()?;
            let string = rest.get(..u32::from_le_bytes(*length) as usize)?;
            position += 4 + string.len();
            Some((string, position - string.len()))
        };
        let mut views = Vec::with_capacity(indices.map_or(count, <[u32]>::len));
        let mut wanted = indices.map(|indices| indices.iter().copied().peekable());
        for index in 0..count as u32 {
            let (string, offset) = next().ok_or_else(cut_short)?;
            if wanted.as_mut().is_none_or(|wanted| wanted.next_if_eq(&index).is_some()) {
                views.push(make_view(string, 0, offset as u32));
            }
        }
        self.position = position;
        // SAFETY: each view was made by `make_view` from a slice of the one buffer, with that slice's offset.
        let bytes = unsafe { BinaryViewArray::new_unchecked(views.into(), [self.data.clone()].into(), None) };
        if *data_type == ArrowType::BinaryView {
            return Ok(Arc::new(bytes));
        }
        // One pass over the page is many times faster than a check of each string.
        if *self.ascii.get_or_insert_with(|| data.is_ascii()) {
            // SAFETY: every slice of ASCII bytes is UTF-8.
            return Ok(Arc::new(unsafe { bytes.to_string_view_unchecked() }));
        }
        Ok(Arc::new(bytes.to_string_view()?))
    }
}
