//! CSV files as Spark reads them, with its options and defaults. [`detect`] reads them as a person expects instead.

mod column;
mod detected;
mod dialect;
mod evidence;
mod reading;
mod records;
mod sniff;
mod spelling;
mod values;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use planforge_ir::{DataType, Error, Field, Result};

pub(crate) use self::column::excerpt;
use self::column::{Blanks, Column};
pub(crate) use self::detected::detect;
pub(crate) use self::dialect::{Dialect, delimiter};
use self::records::Records;
use self::spelling::Spelling;
use crate::directory::Directory;
use crate::file::same_name;
use crate::options::Options;
use crate::text::{self, BATCH_ROWS, Block, Charset, Decoded, Decoder, Extent, Framing, Mode, Opened, TextFile};
use crate::{Context, Source, parallel};

/// Spark's default for `maxColumns`.
const MOST_COLUMNS: usize = 20480;

#[derive(Debug)]
struct Csv {
    dialect: Dialect,
    spelling: Spelling,
    blanks: Blanks,
    has_header: bool,
    /// Whether each file's header must have the columns' names.
    checks_header: bool,
    /// Whether a record's width counts only if all its columns are read.
    prunes: bool,
    most_columns: usize,
    most_characters: Option<usize>,
    /// The columns of a record, in order.
    names: Vec<String>,
}

pub(crate) fn open(directory: &Directory, source: &Source, context: &Context) -> Result<Opened> {
    let (options, mut notices) = (Options(&source.options), Vec::new());
    options.allow_only("singleVariantColumn", &[])?;
    let dialect = Dialect::of(options)?;
    let records = if dialect.spans_lines { Extent::Quoted(dialect.clone()) } else { Extent::Line };
    let framing = Arc::new(Framing { charset: Charset::of(options)?, ends: dialect.ends, records });
    let text = |name| options.text(name).unwrap_or_default().to_owned();
    let mut csv = Csv {
        spelling: Spelling::of(options, context.zone)?,
        blanks: Blanks { null: text("nullValue"), empty: text("emptyValue") },
        has_header: options.flag("header", false)?,
        checks_header: !options.flag("enforceSchema", true)?,
        prunes: options.flag("columnPruning", context.prunes_csv_columns && !dialect.spans_lines)?,
        most_columns: options.number("maxColumns")?.unwrap_or(MOST_COLUMNS),
        most_characters: options.number::<i64>("maxCharsPerColumn")?.and_then(|most| most.try_into().ok()),
        dialect,
        names: Vec::new(),
    };
    options.number::<f64>("samplingRatio")?;
    let fields = match directory.declared_stored(source) {
        Some(declared) => declared,
        None => csv.infer(directory, &framing, options.flag("inferSchema", false)?, context.threads)?,
    };
    if let Some(Field { name, data_type, .. }) = fields.iter().find(|field| field.data_type.is_nested()) {
        let message = format!("A CSV file cannot hold the column `{name}`, which is {data_type}.");
        return Err(Error::new("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", message));
    }
    let corrupt = text::corrupt_column(options, context);
    csv.names = fields.iter().map(|field| field.name.clone()).filter(|name| name != corrupt).collect();
    let mode = Mode::of(options, &mut notices);
    Ok(Opened { fields, framing, decoder: Box::new(csv), mode, corrupt_column: Some(corrupt.to_owned()), notices })
}

impl Csv {
    fn infer(&self, directory: &Directory, framing: &Arc<Framing>, types: bool, threads: usize) -> Result<Vec<Field>> {
        if directory.listed_files().next().is_none() {
            return Err(text::no_files("CSV", directory));
        }
        let Some(first) = self.first_record(directory, framing)? else { return Ok(Vec::new()) };
        let mut inferred = vec![DataType::Null; first.len()];
        if types {
            let parts = TextFile::parts(directory.all_files()?, framing);
            let of_part = |blocks: Box<dyn Iterator<Item = Result<Block>> + Send>| {
                let mut own = vec![DataType::Null; first.len()];
                blocks.into_iter().try_for_each(|block| self.observe(&block?, &mut own))?;
                Ok(own)
            };
            for own in parallel::map(&parts, threads, |part| of_part(part.blocks()?))? {
                inferred = inferred.into_iter().zip(own).map(|(a, b)| self.spelling.merge(a, b)).collect();
            }
        }
        let names = if self.has_header { first } else { vec![String::new(); first.len()] };
        let field = |(name, data_type)| Field {
            name,
            data_type: if data_type == DataType::Null { DataType::String } else { data_type },
            nullable: true,
        };
        Ok(column_names(&names).into_iter().zip(inferred).map(field).collect())
    }

    /// Its cells, with an empty text for NULL.
    fn first_record(&self, directory: &Directory, framing: &Arc<Framing>) -> Result<Option<Vec<String>>> {
        for file in directory.listed_files() {
            for part in TextFile::parts([file], framing) {
                for block in part.blocks()? {
                    let block = block?;
                    let records = self.split(&block, &mut { block.start }, 1)?;
                    let Some(record) = records.rows.first() else { continue };
                    let cell = |place| Column::new(&records, place, &self.blanks).text(record).unwrap_or_default();
                    return Ok(Some((0..record.width()).map(|place| cell(place).to_owned()).collect()));
                }
            }
        }
        Ok(None)
    }

    fn observe(&self, block: &Block, types: &mut [DataType]) -> Result<()> {
        let mut at = block.start;
        self.split(block, &mut at, usize::from(self.has_header && block.is_first))?;
        while at < block.text.len() && types.iter().any(|data_type| *data_type != DataType::String) {
            let records = self.split(block, &mut at, BATCH_ROWS)?;
            for (place, so_far) in types.iter_mut().enumerate() {
                let column = Column::new(&records, place, &self.blanks);
                for text in column.texts().filter(|text| !text.is_empty()) {
                    if matches!(so_far, DataType::String) {
                        break;
                    }
                    *so_far = self.spelling.widen(so_far, text)?;
                }
            }
        }
        Ok(())
    }

    /// Spark's limits stop a query in every mode.
    fn split<'a>(&self, block: &'a Block, at: &mut usize, most: usize) -> Result<Records<'a>> {
        let records = Records::split(&self.dialect, &block.text, at, most);
        for record in &records.rows {
            let is_long = |most| records.texts(record).any(|text| text.len() > most && text.chars().count() > most);
            let option = match record.width() > self.most_columns {
                true => "maxColumns",
                false if self.most_characters.is_some_and(is_long) => "maxCharsPerColumn",
                false => continue,
            };
            let place = block.position.after(&block.text.as_bytes()[..record.range().start]);
            return Err(Error::new("MALFORMED_CSV_RECORD", format!("The record at {place} exceeds {option}.")));
        }
        Ok(records)
    }

    fn skip_header(&self, block: &Block, at: &mut usize, places: &[usize]) -> Result<()> {
        let records = self.split(block, at, 1)?;
        let Some(header) = records.rows.first().filter(|_| self.checks_header) else { return Ok(()) };
        let is_named = |place: &usize| same_name(records.cell(header, *place).unwrap_or_default(), &self.names[*place]);
        let conforms = match self.prunes && places.len() < self.names.len() {
            true => places.iter().all(is_named),
            false => header.width() == self.names.len() && (0..header.width()).all(|place| is_named(&place)),
        };
        let (found, expected) = (excerpt(&block.text[header.range()]), self.names.join(", "));
        let cause = format!("its header {found} does not name the columns {expected}");
        if conforms { Ok(()) } else { Err(block.position.file.failure("read", cause)) }
    }
}

impl Decoder for Csv {
    fn decode(&self, block: &Block, at: &mut usize, fields: &[&Field]) -> Result<Decoded> {
        let places = places(&self.names, fields)?;
        if self.has_header && block.is_first && *at == block.start {
            self.skip_header(block, at, &places)?;
        }
        let records = self.split(block, at, BATCH_ROWS)?;
        let mut faults = Faults::default();
        if !self.prunes || HashSet::<&usize>::from_iter(&places).len() == self.names.len() {
            let uneven = records.rows.iter().enumerate().filter(|(_, record)| record.width() != self.names.len());
            let rows = Vec::from_iter(uneven.map(|(row, _)| row));
            faults.add(&rows, |row| uneven_width(records.rows[row].width(), self.names.len()));
        }
        let mut columns = Vec::new();
        for (field, place) in fields.iter().zip(places) {
            let mut column = Column::new(&records, place, &self.blanks);
            columns.push(self.spelling.convert(&mut column, &field.data_type)?);
            faults.add(&column.misfits, |row| column.cause(row, &field.name, &field.data_type));
        }
        Ok(faults.into_decoded(columns, &records))
    }
}

/// The malformed rows of a batch.
#[derive(Default)]
struct Faults {
    rows: Vec<usize>,
    first: Option<(usize, String)>,
}

impl Faults {
    /// The rows are in order.
    fn add(&mut self, rows: &[usize], cause: impl Fn(usize) -> String) {
        if let Some(&row) = rows.first().filter(|row| self.first.as_ref().is_none_or(|(first, _)| *row < first)) {
            self.first = Some((row, cause(row)));
        }
        self.rows.extend(rows);
    }

    fn into_decoded(mut self, columns: Vec<arrow::array::ArrayRef>, records: &Records) -> Decoded {
        self.rows.sort_unstable();
        self.rows.dedup();
        let malformed = self.rows.into_iter().map(|row| (row, records.rows[row].range())).collect();
        let cause = self.first.map(|(_, cause)| cause).unwrap_or_default();
        Decoded { columns, rows: records.rows.len(), malformed, cause, remarks: Vec::new() }
    }
}

fn uneven_width(found: usize, expected: usize) -> String {
    format!("it has {found} field{}, and the table has {expected}", if found == 1 { "" } else { "s" })
}

fn places(names: &[String], fields: &[&Field]) -> Result<Vec<usize>> {
    let by_name: HashMap<&String, usize> = names.iter().enumerate().rev().map(|(place, name)| (name, place)).collect();
    let place = |field: &&Field| by_name.get(&field.name).copied();
    fields.iter().map(|field| place(field).ok_or_else(|| Error::internal("A CSV column has no place."))).collect()
}

/// As in Spark, a column without a name is `_c` and its place, and a repeated name has its place appended.
fn column_names(header: &[String]) -> Vec<String> {
    let mut counts = HashMap::new();
    header.iter().for_each(|name| *counts.entry(name.to_lowercase()).or_insert(0) += 1);
    let name = |(place, name): (usize, &String)| match counts[&name.to_lowercase()] {
        _ if name.is_empty() => format!("_c{place}"),
        1 => name.clone(),
        _ => format!("{name}{place}"),
    };
    header.iter().enumerate().map(name).collect()
}
