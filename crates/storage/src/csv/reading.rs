//! The ways in which a person may mean a column of a CSV file. Each is strict, so that `007` is no number, and a column
//! is read in the first way that fits all its values.

use arrow::array::ArrayRef;
use arrow::datatypes::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use planforge_functions::Zone;
use planforge_ir::{DataType, MICROS_PER_DAY};

use super::column::{Column, boolean};
use super::values::{self, Numeral};

/// What people and programs write for a missing number or date.
const MARKERS: [&str; 10] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N", "-", "?"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Boolean,
    Integer,
    /// `1234.5`
    Number,
    /// `1,234.5`
    Grouped,
    /// `1.234,5`
    DecimalComma,
    Date(First),
    Time(First),
    Text,
}

/// The part that a date starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum First {
    Year,
    Day,
    Month,
}

impl Reading {
    /// All but text, in order of preference.
    pub const TYPED: [Reading; 11] = [
        Reading::Boolean,
        Reading::Integer,
        Reading::Number,
        Reading::Grouped,
        Reading::DecimalComma,
        Reading::Date(First::Year),
        Reading::Date(First::Day),
        Reading::Date(First::Month),
        Reading::Time(First::Year),
        Reading::Time(First::Day),
        Reading::Time(First::Month),
    ];

    pub fn data_type(self) -> DataType {
        match self {
            Reading::Boolean => DataType::Boolean,
            Reading::Integer => DataType::Int64,
            Reading::Number | Reading::Grouped | Reading::DecimalComma => DataType::Float64,
            Reading::Date(_) => DataType::Date,
            Reading::Time(_) => DataType::Timestamp,
            Reading::Text => DataType::String,
        }
    }

    /// The text has no blanks around it.
    pub fn fits(self, text: &str) -> bool {
        match self {
            Reading::Boolean => boolean(text).is_some(),
            Reading::Integer => integer(text).is_some(),
            Reading::Number => number(text).is_some(),
            Reading::Grouped => grouped(text, ',', '.').is_some(),
            Reading::DecimalComma => grouped(text, '.', ',').is_some(),
            Reading::Date(first) => date(text, first).is_some(),
            Reading::Time(first) => time(text, first, Zone::default()).is_some(),
            Reading::Text => true,
        }
    }

    pub fn convert(self, column: &mut Column, zone: Zone) -> ArrayRef {
        let to = &self.data_type();
        match self {
            Reading::Boolean => column.booleans(|text| boolean(text.trim())),
            Reading::Integer => column.primitives::<Int64Type>(to, padded(integer)),
            Reading::Number => column.primitives::<Float64Type>(to, padded(number)),
            Reading::Grouped => column.primitives::<Float64Type>(to, |text| grouped(text.trim(), ',', '.')),
            Reading::DecimalComma => column.primitives::<Float64Type>(to, |text| grouped(text.trim(), '.', ',')),
            Reading::Date(first) => column.primitives::<Date32Type>(to, padded(|text| date(text, first))),
            Reading::Time(first) => {
                column.primitives::<TimestampMicrosecondType>(to, padded(|text| time(text, first, zone)))
            }
            Reading::Text => column.strings(),
        }
    }
}

/// Blanks are looked for only when a value fails.
#[inline(always)]
fn padded<T>(parse: impl Fn(&str) -> Option<T>) -> impl Fn(&str) -> Option<T> {
    move |text| parse(text).or_else(|| parse(text.trim()))
}

pub(super) fn is_marker(text: &str) -> bool {
    MARKERS.contains(&text)
}

pub(super) fn is_typed(text: &str) -> bool {
    Reading::TYPED.iter().any(|reading| reading.fits(text.trim()))
}

/// Whether digits start with a zero or a plus that a number would lose, as postcodes and telephone numbers do.
#[inline(always)]
pub(super) fn is_code(text: &str) -> bool {
    match text.as_bytes() {
        [b'0', next, ..] | [b'-', b'0', next, ..] => next.is_ascii_digit(),
        [b'+', digits @ ..] => digits.len() > 6 && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

#[inline(always)]
fn integer(text: &str) -> Option<i64> {
    values::integer(text).filter(|_| !is_code(text))
}

#[inline(always)]
fn number(text: &str) -> Option<f64> {
    Numeral::read(text).and_then(|numeral| numeral.double()).or_else(|| rare_number(text)).filter(|_| !is_code(text))
}

/// A whole number that a double would round is an identifier.
fn rare_number(text: &str) -> Option<f64> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_long = digits.len() > 15 && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_word = matches!(digits, "NaN" | "nan" | "inf" | "Inf" | "Infinity");
    text.parse().ok().filter(|number: &f64| is_word || (number.is_finite() && !is_long))
}

/// A number whose whole part may be in groups of three.
fn grouped(text: &str, separator: char, point: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(point).unwrap_or((text, ""));
    let mut groups = whole.strip_prefix(['+', '-']).unwrap_or(whole).split(separator);
    let lead = groups.next()?;
    let may_group = (1..=3).contains(&lead.len()) && lead != "0";
    if text.len() > 40 || fraction.contains(separator) || !groups.all(|group| may_group && group.len() == 3) {
        return None;
    }
    let (mut plain, mut length) = ([0; 40], 0);
    for byte in text.bytes().filter(|byte| char::from(*byte) != separator) {
        plain[length] = if char::from(byte) == point { b'.' } else { byte };
        length += 1;
    }
    number(str::from_utf8(&plain[..length]).ok()?)
}

fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    (lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

#[inline(always)]
fn date(text: &str, first: First) -> Option<i32> {
    values::iso_date(text.as_bytes()).filter(|_| first == First::Year).or_else(|| rare_date(text, first))
}

/// Nobody writes the month first with points.
fn rare_date(text: &str, first: First) -> Option<i32> {
    let mark = text.chars().find(|character| !character.is_ascii_digit()).filter(|mark| "-/.".contains(*mark))?;
    let (a, rest) = text.split_once(mark)?;
    let (b, c) = rest.split_once(mark)?;
    let (year, month, day) = match first {
        First::Year => (a, b, c),
        First::Day => (c, b, a),
        First::Month if mark == '.' => return None,
        First::Month => (c, a, b),
    };
    values::days(digits(year, 4..=4)?, digits(month, 1..=2)?, digits(day, 1..=2)?)
}

#[inline(always)]
fn time(text: &str, first: First, zone: Zone) -> Option<i64> {
    let (plain, is_utc) = text.strip_suffix('Z').map_or((text, false), |plain| (plain, true));
    match values::iso_time(plain.as_bytes()).filter(|_| first == First::Year) {
        Some(local) => Some(if is_utc { local } else { zone.to_instant(local) }),
        None => rare_time(text, first, zone),
    }
}

/// A date alone, or with `H:mm[:ss[.fraction]]` and then AM, PM or an offset.
fn rare_time(text: &str, first: First, zone: Zone) -> Option<i64> {
    let (day, rest) = text.split_once([' ', 'T']).unwrap_or((text, "0:00"));
    let (clock, suffix) = rest.split_at(rest.find(|next| !matches!(next, '0'..='9' | ':' | '.')).unwrap_or(rest.len()));
    let (hour, rest) = clock.split_once(':')?;
    let (minute, rest) = rest.split_once(':').unwrap_or((rest, "00"));
    let (second, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
    let (hour, offset) = match (digits(hour, 1..=2)?, suffix.trim_start()) {
        (hour, "") => (hour, None),
        (hour @ 1..=12, "AM" | "am") => (hour % 12, None),
        (hour @ 1..=12, "PM" | "pm") => (hour % 12 + 12, None),
        (hour, "Z" | "UTC") => (hour, Some(0)),
        (hour, offset) => (hour, Some(offset_micros(offset)?)),
    };
    let clock = values::time_of_day(hour, digits(minute, 2..=2)?, digits(second, 2..=2)?)?;
    let local = i64::from(date(day, first)?) * MICROS_PER_DAY + clock + values::micros(fraction.as_bytes())?;
    Some(offset.map_or_else(|| zone.to_instant(local), |offset| local - offset))
}

/// `+01`, `+0100` or `+01:00`.
fn offset_micros(text: &str) -> Option<i64> {
    let (hours, rest) = text.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if rest.is_empty() { "00" } else { rest.strip_prefix(':').unwrap_or(rest) };
    let micros = values::time_of_day(digits(hours, 2..=2)?, digits(minutes, 2..=2)?, 0)?;
    Some(if text.starts_with('-') { -micros } else { micros })
}
