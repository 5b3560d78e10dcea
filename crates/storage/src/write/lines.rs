//! Files with a record a line: CSV, JSON and text. A compressed file is a gzip member a piece.

use std::io::Write;

use arrow::array::{ArrayRef, AsArray};
use flate2::Compression;
use flate2::write::GzEncoder;
use planforge_functions::{Zone, json};
use planforge_ir::{Error, Field, Result, StructField};

use super::csv::Csv;
use super::parts::Encoding;
use super::{codec, write_error};
use crate::options::{Options, invalid};
use crate::{Context, Format};

const CODECS: [(&str, &str, bool); 3] = [("none", "", false), ("uncompressed", "", false), ("gzip", ".gz", true)];
const MISSING_CODECS: [&str; 5] = ["bzip2", "deflate", "lz4", "snappy", "zstd"];

pub(super) struct Lines<'a> {
    records: Records<'a>,
    line_end: &'a str,
    charset: Charset,
    is_compressed: bool,
    ending: String,
}

enum Records<'a> {
    Csv(Box<Csv<'a>>),
    Json(Vec<StructField>, Box<json::Options>),
    Text,
}

#[derive(Clone, Copy)]
enum Charset {
    Utf8,
    /// With a byte order mark or without, and the bytes of a code unit.
    Utf16(bool, fn(u16) -> [u8; 2]),
    /// The characters up to this one, a byte each.
    Below(char),
    Other(&'static encoding_rs::Encoding),
}

impl<'a> Lines<'a> {
    pub fn new(format: Format, fields: &'a [Field], options: Options<'a>, context: &Context) -> Result<Lines<'a>> {
        let zone = options.text("timeZone").map_or(Ok(context.zone), Zone::parse)?;
        let line_end = options.text("lineSep").unwrap_or("\n");
        if line_end.is_empty() {
            return Err(invalid("lineSep", line_end, "at least one character"));
        }
        let (name, records) = match format {
            Format::Csv => ("csv", Records::Csv(Csv::new(fields, options, line_end, zone)?.into())),
            Format::Json => {
                let field = |own: &Field| StructField { name: own.name.clone(), data_type: own.data_type.clone() };
                let options = json::Options::new(&|name| options.text(name).map(str::to_owned), zone)?;
                ("json", Records::Json(fields.iter().map(field).collect(), options.into()))
            }
            Format::Text => ("txt", Records::Text),
            Format::Parquet | Format::Jdbc | Format::Detect => {
                return Err(Error::internal("This format has no lines."));
            }
        };
        let (compressed, is_compressed) = codec(options, &CODECS, &MISSING_CODECS)?;
        let charset = Charset::named(options.text("encoding").or(options.text("charset")).unwrap_or("UTF-8"))?;
        Ok(Lines { records, line_end, charset, is_compressed, ending: format!(".{name}{compressed}") })
    }

    fn bytes(&self, text: String) -> Result<Vec<u8>> {
        let bytes = self.charset.encode(text)?;
        if !self.is_compressed {
            return Ok(bytes);
        }
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        member.write_all(&bytes).and_then(|()| member.finish()).map_err(|cause| write_error("gzip", cause))
    }
}

impl Encoding for Lines<'_> {
    type Piece = Vec<u8>;
    type Open = ();

    fn ending(&self) -> &str {
        &self.ending
    }

    fn encode(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u8>> {
        let mut text = String::new();
        match &self.records {
            Records::Csv(csv) => csv.write(columns, rows, &mut text)?,
            Records::Json(fields, options) => {
                let writer = json::Writer::new(fields, columns, options)?;
                for row in 0..rows {
                    writer.write(row, &mut text);
                    text.push_str(self.line_end);
                }
            }
            Records::Text => {
                text.extend(columns[0].as_string_view().iter().flat_map(|line| [line.unwrap_or(""), self.line_end]));
            }
        }
        self.bytes(text)
    }

    fn start(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let mut text = if matches!(self.charset, Charset::Utf16(true, _)) { "\u{feff}".into() } else { String::new() };
        if let Records::Csv(csv) = &self.records {
            csv.write_header(&mut text);
        }
        *bytes = self.bytes(text)?;
        Ok(())
    }

    fn append(&self, (): &mut (), piece: Vec<u8>, bytes: &mut Vec<u8>) -> Result<()> {
        *bytes = piece;
        Ok(())
    }

    fn finish(&self, (): (), _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

impl Charset {
    fn named(name: &str) -> Result<Charset> {
        Ok(match name.to_lowercase().as_str() {
            "utf-8" | "utf8" => Charset::Utf8,
            "utf-16" => Charset::Utf16(true, u16::to_be_bytes),
            "utf-16be" => Charset::Utf16(false, u16::to_be_bytes),
            "utf-16le" => Charset::Utf16(false, u16::to_le_bytes),
            "us-ascii" | "ascii" => Charset::Below('\u{7f}'),
            "iso-8859-1" | "latin1" => Charset::Below('\u{ff}'),
            _ => match encoding_rs::Encoding::for_label(name.as_bytes()).filter(|own| own.output_encoding() == *own) {
                Some(encoding) => Charset::Other(encoding),
                None => {
                    let message = format!("Files cannot be written in the encoding `{name}`.");
                    return Err(Error::new("INVALID_PARAMETER_VALUE.CHARSET", message));
                }
            },
        })
    }

    fn encode(self, text: String) -> Result<Vec<u8>> {
        let lacking = match self {
            Charset::Utf8 => return Ok(text.into_bytes()),
            Charset::Utf16(_, bytes) => return Ok(text.encode_utf16().flat_map(bytes).collect()),
            Charset::Below(last) => match text.chars().find(|character| *character > last) {
                None => return Ok(text.chars().map(|character| character as u8).collect()),
                lacking => lacking,
            },
            Charset::Other(encoding) => match encoding.encode(&text) {
                (bytes, _, false) => return Ok(bytes.into_owned()),
                _ => text.chars().find(|character| encoding.encode(character.encode_utf8(&mut [0; 4])).2),
            },
        };
        let message = format!("The files' encoding has no {:?}.", lacking.unwrap_or_default());
        Err(Error::new("MALFORMED_CHARACTER_CODING", message))
    }
}
