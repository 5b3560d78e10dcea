//! CSV files as a person expects them to be read. What had to be decided is said in a notice, and a row that does not
//! fit what was decided stops the query: no value becomes NULL unannounced.

use std::sync::Arc;

use planforge_functions::Zone;
use planforge_ir::{Field, Result};

use super::column::{Blanks, Column, excerpt};
use super::evidence::Evidence;
use super::reading::{Reading, is_marker};
use super::records::{Quoting, Record, Records};
use super::sniff::{Shape, sniff};
use super::{Dialect, Faults, column_names, places, uneven_width};
use crate::directory::Directory;
use crate::file::same_name;
use crate::text::{self, BATCH_ROWS, Block, Charset, Decoded, Decoder, Extent, Framing, Incident, LINE_ENDS};
use crate::text::{Mode, Opened, Remark, TextFile};
use crate::{Context, Location, parallel};

const SNIFFED_BYTES: usize = 256 << 10;
/// Up to this size, types are inferred from all rows. Beyond it, from so many samples spread over the files.
const WHOLE_BYTES: u64 = 16 << 20;
const SAMPLES: u64 = 32;
const SAMPLE_BYTES: usize = 128 << 10;
/// A file that cannot be read from the middle gives one longer sample.
const STREAM_SAMPLE_BYTES: usize = 2 << 20;
/// What people write at the start of a row that sums the others up.
const TOTALS: [&str; 8] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计"];
/// How far down a file its header is looked for.
const PREAMBLE_ROWS: usize = 200;
const HELP: &str = "CREATE TEMP VIEW … USING csv takes declared columns, inferSchema over all rows, and lenient modes";

#[derive(Debug)]
struct Detected {
    dialect: Dialect,
    header: Option<Vec<String>>,
    /// The first file, and how many records stand above its table.
    preamble: (Location, usize),
    names: Vec<String>,
    readings: Vec<Reading>,
    blanks: Blanks,
    zone: Zone,
}

pub(crate) fn detect(directory: &Directory, context: &Context) -> Result<Opened> {
    let files = Vec::from_iter(directory.listed_files());
    let first = files.first().ok_or_else(|| text::no_files("CSV", directory))?;
    let lines = Framing { charset: Charset::by_mark(first)?, ends: LINE_ENDS, records: Extent::Line };
    let head = TextFile::new(first, &Arc::new(lines.clone())).sample(0, SNIFFED_BYTES)?;
    if head.is_lossy || head.text.bytes().take(64).any(|byte| byte == 0) {
        return Err(text::not_utf8(&head));
    }
    let mut notices = Vec::new();
    let Shape { dialect, header, width, preamble } =
        sniff(&head.text, &first.location.to_string(), &mut notices).ok_or_else(|| text::no_files("CSV", directory))?;
    let framing = Arc::new(Framing { records: Extent::Quoted(dialect.clone()), ..lines });
    let names = column_names(header.as_ref().unwrap_or(&vec![String::new(); width]));
    let mut csv = Detected {
        dialect,
        header,
        preamble: (first.location.clone(), preamble),
        names,
        readings: Vec::new(),
        blanks: Blanks::default(),
        zone: context.zone,
    };
    let total: u64 = files.iter().map(|file| file.size).sum();
    let found = if total <= WHOLE_BYTES {
        parallel::map(&TextFile::parts(files, &framing), context.threads, |part| csv.observe(part.blocks()?))?
    } else {
        let starts = files.iter().scan(0, |end, file| Some(std::mem::replace(end, *end + file.size)));
        let starts = Vec::from_iter(starts);
        let sample = |offset: u64| {
            let place = starts.partition_point(|start| *start <= offset) - 1;
            match TextFile::new(files[place], &framing).is_split() {
                true => (place, offset - starts[place], SAMPLE_BYTES),
                false => (place, 0, STREAM_SAMPLE_BYTES),
            }
        };
        let mut samples = Vec::from_iter((0..SAMPLES).map(|index| sample(total / SAMPLES * index)));
        samples.dedup();
        parallel::map(&samples, context.threads, |&(place, offset, bytes)| {
            csv.observe([TextFile::new(files[place], &framing).sample(offset, bytes)])
        })?
    };
    let merged =
        |place: usize| found.iter().fold(Evidence::default(), |sum, own: &Vec<Evidence>| sum.merge(&own[place]));
    let evidence = Vec::from_iter((0..width).map(merged));
    let certain = Vec::from_iter(evidence.iter().filter_map(Evidence::certain));
    for (evidence, name) in evidence.iter().zip(&csv.names) {
        let (reading, doubt) = evidence.decide(csv.dialect.delimiter[0], &certain);
        notices.extend(doubt.map(|doubt| format!("The column `{name}` of {} {doubt}.", directory.place)));
        csv.readings.push(reading);
    }
    let field = |(name, reading): (&String, &Reading)| Field {
        name: name.clone(),
        data_type: reading.data_type(),
        nullable: true,
    };
    let fields = csv.names.iter().zip(&csv.readings).map(field).collect();
    Ok(Opened { fields, framing, decoder: Box::new(csv), mode: Mode::Detected(HELP), corrupt_column: None, notices })
}

impl Detected {
    /// Each file must have the first one's header.
    fn skip_preamble(&self, block: &Block, at: &mut usize) -> Result<()> {
        let Some(header) = &self.header else {
            let (first, count) = &self.preamble;
            Records::split(&self.dialect, &block.text, at, if block.position.file == *first { *count } else { 0 });
            return Ok(());
        };
        for count in 0..PREAMBLE_ROWS {
            let records = Records::split(&self.dialect, &block.text, at, 1);
            match records.rows.first() {
                None if count == 0 => return Ok(()),
                Some(record) if self.is_header(&records, record, header) => return Ok(()),
                // Further down than in the first file, only a title may stand: this could be a row.
                Some(record) if count >= self.preamble.1 && !self.is_title(&records, record) => break,
                _ => {}
            }
        }
        let cause = format!("it does not have the first file's header, {}", excerpt(&header.join(", ")));
        Err(block.position.file.failure("read", cause).with_help("give it as a table of its own"))
    }

    fn is_title(&self, records: &Records, record: &Record) -> bool {
        records.texts(record).filter(|text| !text.trim().is_empty()).count() < self.names.len().min(2)
    }

    fn is_header(&self, records: &Records, record: &Record, header: &[String]) -> bool {
        self.is_even(records, record)
            && records.texts(record).zip(header).all(|(own, name)| same_name(own.trim(), name))
    }

    #[inline]
    fn is_even(&self, records: &Records, record: &Record) -> bool {
        let width = self.names.len();
        record.width() == width
            || (record.width() > width && records.texts(record).skip(width).all(|text| text.trim().is_empty()))
    }

    /// The next records that have a value, and where those without are.
    fn split<'a>(&self, block: &'a Block, at: &mut usize) -> Result<(Records<'a>, Vec<usize>)> {
        if block.is_first && *at == block.start {
            self.skip_preamble(block, at)?;
        }
        let mut records = Records::split(&self.dialect, &block.text, at, BATCH_ROWS);
        let is_empty = |record: &&Record| record.width() > 1 && records.texts(record).all(str::is_empty);
        let empty = Vec::from_iter(records.rows.iter().filter(is_empty).map(|record| record.range().start));
        if !empty.is_empty() {
            records.rows.retain(|record| empty.binary_search(&record.range().start).is_err());
        }
        Ok((records, empty))
    }

    /// Faulty records are left for the scan to report. A sample has some if it starts or ends inside quotes.
    fn observe(&self, blocks: impl IntoIterator<Item = Result<Block>>) -> Result<Vec<Evidence>> {
        let mut evidence = vec![Evidence::default(); self.names.len()];
        for block in blocks {
            let block = block?;
            let mut at = block.start;
            while at < block.text.len() {
                let Ok((mut records, _)) = self.split(&block, &mut at) else { break };
                let is_sound = |record: &&Record| record.quoting != Quoting::Open && self.is_even(&records, record);
                records.rows = records.rows.iter().filter(is_sound).copied().collect();
                for (place, evidence) in evidence.iter_mut().enumerate() {
                    Column::new(&records, place, &self.blanks).texts().for_each(|text| evidence.observe(text.trim()));
                }
            }
        }
        Ok(evidence)
    }
}

impl Decoder for Detected {
    fn decode(&self, block: &Block, at: &mut usize, fields: &[&Field]) -> Result<Decoded> {
        let (records, empty) = self.split(block, at)?;
        let (mut faults, mut columns, mut markers) = (Faults::default(), Vec::new(), Vec::new());
        for (row, record) in records.rows.iter().enumerate() {
            let starts_as = |header: &&Vec<String>| records.cell(record, 0).is_some_and(|first| first == header[0]);
            if record.quoting == Quoting::Open {
                faults.add(&[row], |_| "a quote is not closed".to_owned());
            } else if !self.is_even(&records, record) {
                let (line, width) = (&block.text[record.range()], self.names.len());
                faults.add(&[row], |_| format!("{}: {}", uneven_width(record.width(), width), excerpt(line)));
            } else if let Some(header) = self.header.as_ref().filter(starts_as)
                && header.len() > 1
                && self.is_header(&records, record, header)
            {
                faults.add(&[row], |_| "it repeats the header".to_owned());
            }
        }
        for (field, place) in fields.iter().zip(places(&self.names, fields)?) {
            let mut column = Column::new(&records, place, &self.blanks);
            columns.push(self.readings[place].convert(&mut column, self.zone));
            for &row in &column.misfits {
                match column.text(&records.rows[row]).unwrap_or_default().trim() {
                    "" => {}
                    text if is_marker(text) => markers.push((row, text, &field.name)),
                    _ => faults.add(&[row], |row| {
                        column.cause(row, &field.name, format_args!("{} like those that were sampled", field.data_type))
                    }),
                }
            }
        }
        let mut decoded = faults.into_decoded(columns, &records);
        if let Some((row, text, name)) = markers.iter().min() {
            let (offset, cause) = (records.rows[*row].range().start, format!("'{text}' in the column `{name}`"));
            decoded.remarks.push(Remark { incident: Incident::Marker, count: markers.len(), offset, cause });
        }
        if let Some(last) = records.rows.last().filter(|_| block.text[*at..].trim_start().is_empty())
            && let Some(label) = records.texts(last).find(|text| !text.is_empty())
            && TOTALS.iter().any(|total| same_name(total, label.trim_matches([' ', ':'])))
        {
            let (offset, cause) = (last.range().start, format!("it starts with {}", excerpt(label)));
            decoded.remarks.push(Remark { incident: Incident::Total, count: 1, offset, cause });
        }
        if let Some(&offset) = empty.first() {
            let cause = "it has only delimiters".to_owned();
            decoded.remarks.push(Remark { incident: Incident::Empty, count: empty.len(), offset, cause });
        }
        Ok(decoded)
    }
}
