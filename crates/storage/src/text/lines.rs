//! A file's text in pieces of whole lines, decompressed and decoded.

use std::io::{self, BufReader, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use planforge_ir::{Error, Result};

use crate::listing::DataFile;
use crate::options::{Options, unsupported};

/// The bytes that end a line unless `lineSep` names another. A CR and the LF after it are one line end.
pub(crate) const LINE_ENDS: [u8; 2] = *b"\n\r";
/// How far to read ahead for the end of a line.
const SLACK_BYTES: usize = 32 << 10;
const STREAM_BUFFER_BYTES: usize = 2 << 20;
/// The most that one record may take.
pub(super) const RECORD_BYTES: usize = 1 << 30;

/// How bytes stand for characters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Charset {
    Known(&'static Encoding),
    /// The web's encodings, which encoding_rs has, take these two for Windows-1252.
    Latin1,
    Ascii,
}

impl Charset {
    pub const UTF_8: Charset = Charset::Known(UTF_8);

    pub fn of(options: Options) -> Result<Charset> {
        let Some(name) = options.text("encoding").or(options.text("charset")) else { return Ok(Charset::UTF_8) };
        let label = name.to_lowercase();
        Ok(match label.replace(['-', '_'], "").as_str() {
            "iso88591" | "latin1" => Charset::Latin1,
            "usascii" | "ascii" => Charset::Ascii,
            "utf16" => Charset::Known(UTF_16BE),
            "utf32" | "utf32le" | "utf32be" => return Err(unsupported("encoding", name)),
            _ => Charset::Known(Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::new("INVALID_PARAMETER_VALUE.CHARSET", format!("There is no encoding named '{name}'."))
            })?),
        })
    }

    /// UTF-16 if the file starts with its byte order mark, and otherwise UTF-8.
    pub fn by_mark(file: &DataFile) -> Result<Charset> {
        match &first_bytes(file, 4)?[..] {
            b"\xFF\xFE\0\0" | b"\0\0\xFE\xFF" => {
                Err(Error::not_implemented(format_args!("The UTF-32 of {}", file.location)))
            }
            start => Ok(Charset::Known(Encoding::for_bom(start).map_or(UTF_8, |(encoding, _)| encoding))),
        }
    }

    /// The encoding, if a line's end cannot be found in its bytes.
    fn wide(self) -> Option<&'static Encoding> {
        if let Charset::Known(encoding) = self { Some(encoding).filter(|own| !own.is_ascii_compatible()) } else { None }
    }

    /// The text, and whether U+FFFD stands for bytes that are no character.
    fn decode(self, bytes: Vec<u8>) -> (String, bool) {
        match self {
            Charset::Known(encoding) if encoding != UTF_8 && encoding.is_ascii_compatible() => {
                let (text, is_lossy) = encoding.decode_without_bom_handling(&bytes);
                (text.into_owned(), is_lossy)
            }
            Charset::Latin1 => (encoding_rs::mem::decode_latin1(&bytes).into_owned(), false),
            Charset::Ascii if !bytes.is_ascii() => {
                (bytes.iter().map(|byte| if byte.is_ascii() { char::from(*byte) } else { '\u{FFFD}' }).collect(), true)
            }
            _ => match String::from_utf8(bytes) {
                Ok(text) => (text, false),
                Err(invalid) => (String::from_utf8_lossy(invalid.as_bytes()).into_owned(), true),
            },
        }
    }
}

/// Whether a file can be read from the middle.
pub(crate) fn is_splittable(file: &DataFile, charset: Charset) -> bool {
    compression(file).is_none() && charset.wide().is_none()
}

fn compression(file: &DataFile) -> Option<&'static str> {
    let name = file.location.name().to_lowercase();
    let ending = name.rsplit_once('.')?.1;
    ["gz", "deflate", "bz2", "lz4", "snappy", "xz", "zst", "zstd"].into_iter().find(|known| *known == ending)
}

pub(crate) struct Lines {
    file: DataFile,
    /// Without a stream, the file's own bytes are read from `unread` on.
    stream: Option<Box<dyn Read + Send>>,
    unread: u64,
    ahead: Vec<u8>,
    charset: Charset,
    ends: [u8; 2],
    is_at_start: bool,
    /// Whether any bytes were no character.
    pub is_lossy: bool,
}

impl Lines {
    /// From the first line that starts at the offset or after it. `expected` bytes will probably be asked for.
    pub fn open(file: &DataFile, charset: Charset, ends: [u8; 2], offset: u64, expected: usize) -> Result<Lines> {
        let (unread, is_at_start) = (offset.saturating_sub(1), offset == 0);
        let (stream, ahead) = (stream(file, charset)?, Vec::new());
        let mut lines =
            Lines { file: file.clone(), stream, unread, ahead, charset, ends, is_at_start, is_lossy: false };
        if file.size == 0 && file.location.kind()?.is_none() {
            return Err(crate::location::missing(&file.location));
        }
        if !is_at_start {
            lines.skip_line(expected)?;
        }
        Ok(lines)
    }

    /// If the line goes on for more than so many bytes, nothing is left to take: it and the next are for other readers.
    fn skip_line(&mut self, most: usize) -> Result<()> {
        let (mut ahead, mut wanted) = (Vec::new(), if self.file.location.local().is_none() { most } else { 0 });
        while memchr::memchr2(self.ends[0], self.ends[1], &ahead).is_none() {
            if ahead.len() > most || !self.fill(&mut ahead, wanted + SLACK_BYTES)? {
                self.unread = self.unread.max(self.file.size);
                return Ok(());
            }
            wanted = ahead.len();
        }
        self.ahead = ahead;
        self.take_bytes(1).map(drop)
    }

    /// Where the next line starts, in a file that is splittable.
    pub fn offset(&self) -> u64 {
        self.unread - self.ahead.len() as u64
    }

    /// The fewest lines that take at least so many bytes. It is empty at the file's end.
    pub fn take(&mut self, least: usize) -> Result<String> {
        let mut bytes = self.take_bytes(least)?;
        if std::mem::take(&mut self.is_at_start) && bytes.starts_with(b"\xEF\xBB\xBF") {
            bytes.drain(..3);
        }
        let (text, is_lossy) = self.charset.decode(bytes);
        // That is all that the transcoder shows of a file that ends inside a character.
        let is_cut = self.charset.wide().is_some() && text.ends_with(char::REPLACEMENT_CHARACTER);
        self.is_lossy |= is_lossy || is_cut;
        Ok(text)
    }

    /// All that is left.
    pub fn take_all(&mut self) -> Result<String> {
        let mut text = self.take(STREAM_BUFFER_BYTES)?;
        loop {
            match self.take(STREAM_BUFFER_BYTES)? {
                more if more.is_empty() => return Ok(text),
                _ if text.len() > RECORD_BYTES => return Err(self.too_long()),
                more => text += &more,
            }
        }
    }

    pub fn too_long(&self) -> Error {
        self.file.location.failure("read", "a record is longer than 1 GB")
    }

    fn take_bytes(&mut self, least: usize) -> Result<Vec<u8>> {
        let Some(mut from) = least.checked_sub(1) else { return Ok(Vec::new()) };
        let mut bytes = std::mem::take(&mut self.ahead);
        loop {
            // What follows a CR must be in sight.
            let searched = bytes.get(from..bytes.len().saturating_sub(1)).unwrap_or_default();
            if let Some(end) = memchr::memchr2(self.ends[0], self.ends[1], searched).map(|at| from + at) {
                let is_pair = self.ends == LINE_ENDS && bytes[end..].starts_with(b"\r\n");
                self.ahead = bytes.split_off(end + 1 + usize::from(is_pair));
                return Ok(bytes);
            }
            if bytes.len() > RECORD_BYTES {
                return Err(self.too_long());
            }
            from += searched.len();
            let wanted = least.saturating_sub(bytes.len()) + SLACK_BYTES + bytes.len().saturating_sub(least);
            if !self.fill(&mut bytes, wanted)? {
                return Ok(bytes);
            }
        }
    }

    /// Whether there was more to read.
    fn fill(&mut self, bytes: &mut Vec<u8>, wanted: usize) -> Result<bool> {
        let (before, place) = (bytes.len(), &self.file.location);
        match &mut self.stream {
            Some(stream) => {
                bytes.reserve(wanted);
                let failed = |cause: io::Error| cause.downcast().unwrap_or_else(|cause| place.failure("read", cause));
                stream.take(wanted as u64).read_to_end(bytes).map_err(failed)?;
            }
            None if self.unread >= self.file.size => {}
            None => place.append(self.unread..self.file.size.min(self.unread + wanted as u64), bytes)?,
        }
        self.unread += (bytes.len() - before) as u64;
        Ok(bytes.len() > before)
    }
}

fn stream(file: &DataFile, charset: Charset) -> Result<Option<Box<dyn Read + Send>>> {
    if is_splittable(file, charset) || file.size == 0 {
        return Ok(None);
    }
    let bytes = bytes_of(file)?;
    Ok(Some(match charset.wide() {
        Some(encoding) => {
            Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).build(bytes))
        }
        None => bytes,
    }))
}

/// The first bytes of a file's content, as many as it has of them.
fn first_bytes(file: &DataFile, count: u64) -> Result<Vec<u8>> {
    if compression(file).is_none() {
        return Ok(file.location.get(0..count.min(file.size))?.into());
    }
    let mut bytes = Vec::new();
    bytes_of(file)?.take(count).read_to_end(&mut bytes).map_err(|cause| file.location.failure("read", cause))?;
    Ok(bytes)
}

fn bytes_of(file: &DataFile) -> Result<Box<dyn Read + Send>> {
    let capacity = STREAM_BUFFER_BYTES.min(file.size as usize + 1);
    let raw = BufReader::with_capacity(capacity, Ranges { file: file.clone(), offset: 0 });
    Ok(match compression(file) {
        None => Box::new(raw),
        Some("gz") => Box::new(MultiGzDecoder::new(raw)),
        Some("deflate") => Box::new(ZlibDecoder::new(raw)),
        Some(other) => {
            return Err(Error::not_implemented(format_args!("The {other} compression of {}", file.location)));
        }
    })
}

/// A file read from start to end, a range at a time.
struct Ranges {
    file: DataFile,
    offset: u64,
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.file.size.min(self.offset + buffer.len() as u64);
        let bytes = self.file.location.get(self.offset..end).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.offset = end;
        Ok(bytes.len())
    }
}
