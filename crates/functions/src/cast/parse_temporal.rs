//! Strings as dates, timestamps and intervals, in the lenient forms that Spark's casts take.

use std::ops::RangeInclusive;

use arrow::array::timezone::Tz;
use chrono::{DateTime, Offset, TimeDelta, TimeZone, Utc};
use planforge_ir::{DataType, IntervalUnit};

use super::parse::{sign, trim};
use super::{fields, separator, unit};
use crate::calendar::{self, CivilDate, MICROS_PER_SECOND};

/// The part of a string that is not read yet.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn eat(&mut self, mark: char) -> bool {
        self.0.strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn digits(&mut self) -> &str {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    fn number(&mut self, length: RangeInclusive<usize>) -> Option<i64> {
        Some(self.digits()).filter(|digits| length.contains(&digits.len()))?.parse().ok()
    }

    /// The microseconds of the digits after a point, which are cut and not rounded.
    fn fraction(&mut self) -> i64 {
        self.digits().bytes().chain([b'0'; 6]).take(6).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
    }

    /// `[±]yyyy[-m[-d]]`, after which only a full date may go on.
    fn date(&mut self, longest_year: usize) -> Option<i32> {
        let negative;
        (negative, self.0) = sign(self.0);
        let year = self.number(4..=longest_year)? as i32;
        let mut part = || match self.0.is_empty() {
            true => Some(1),
            false => self.eat('-').then(|| self.number(1..=2))?.map(|number| number as i32),
        };
        CivilDate { year: if negative { -year } else { year }, month: part()?, day: part()? }.days()
    }

    /// `h[:m[:s[.fraction]]]`, after which only a full time may go on.
    fn time(&mut self) -> Option<i64> {
        let hour = self.number(1..=2).filter(|hour| *hour < 24)?;
        let mut part = || match self.0.is_empty() {
            true => Some(0),
            false => self.eat(':').then(|| self.number(1..=2))?.filter(|number| *number < 60),
        };
        let seconds = hour * 3600 + part()? * 60 + part()?;
        Some(seconds * MICROS_PER_SECOND + if self.eat('.') { self.fraction() } else { 0 })
    }
}

pub(super) fn date(text: &str) -> Option<i32> {
    let mut cursor = Cursor(trim(text));
    cursor.date(7).filter(|_| cursor.0.is_empty() || cursor.0.starts_with([' ', 'T']))
}

/// A zone in the text is applied to an instant, and only checked for a wall-clock time.
pub(super) fn timestamp(text: &str, is_instant: bool) -> Option<i64> {
    let mut cursor = Cursor(trim(text));
    let is_time_alone = cursor.eat('T') || cursor.0.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(':');
    let days = if is_time_alone { None } else { Some(cursor.date(6)?) };
    let time = match days {
        Some(_) if cursor.0.is_empty() => 0,
        Some(_) => (cursor.eat(' ') || cursor.eat('T')).then(|| cursor.time())??,
        None => cursor.time().filter(|_| is_instant)?,
    };
    let zone = Zone::parse(cursor.0.trim())?;
    let today = || {
        let now = Utc::now().timestamp_micros();
        Some(calendar::date_of(now + zone.offset(now)?))
    };
    let days = days.or_else(today)?;
    let offset = if is_instant { zone.offset(calendar::timestamp(days, time).unwrap_or(0))? } else { 0 };
    calendar::timestamp(days, time - offset)
}

enum Zone {
    Fixed(i64),
    Region(Tz),
}

impl Zone {
    /// The three-letter names that Java keeps for old programs, beyond those of the time zone database.
    const SHORT_NAMES: &str = "ACT Australia/Darwin AET Australia/Sydney AGT America/Argentina/Buenos_Aires \
        ART Africa/Cairo AST America/Anchorage BET America/Sao_Paulo BST Asia/Dhaka CAT Africa/Harare \
        CNT America/St_Johns CST America/Chicago CTT Asia/Shanghai EAT Africa/Addis_Ababa ECT Europe/Paris \
        IET America/Indiana/Indianapolis IST Asia/Kolkata JST Asia/Tokyo MIT Pacific/Apia NET Asia/Yerevan \
        NST Pacific/Auckland PLT Asia/Karachi PNT America/Phoenix PRT America/Puerto_Rico PST America/Los_Angeles \
        SST Pacific/Guadalcanal VST Asia/Ho_Chi_Minh";

    fn parse(name: &str) -> Option<Zone> {
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if offset.is_empty() || name == "Z" {
            return Some(Zone::Fixed(0));
        }
        if !offset.starts_with(['+', '-']) {
            let region = Self::SHORT_NAMES.split(' ').skip_while(|word| *word != name || name.len() != 3).nth(1);
            return region.unwrap_or(name).parse().ok().map(Zone::Region);
        }
        let (negative, offset) = sign(offset);
        let mut cursor = Cursor(offset);
        let packed = matches!(offset.len(), 4 | 6) && !offset.contains(':');
        let mut seconds = 0;
        for (place, factor) in [3600, 60, 1].into_iter().enumerate() {
            let part = match place {
                _ if packed => Cursor(offset.get(2 * place..2 * place + 2).unwrap_or("00")).number(2..=2)?,
                0 => cursor.number(1..=2)?,
                _ if cursor.eat(':') => cursor.number(place..=2)?,
                _ => 0,
            };
            seconds += Some(part).filter(|part| *part < 60)? * factor;
        }
        let is_valid = (packed || cursor.0.is_empty()) && seconds <= 18 * 3600;
        is_valid.then_some(Zone::Fixed(if negative { -seconds } else { seconds } * MICROS_PER_SECOND))
    }

    /// At a wall-clock time. One that is skipped or repeated takes the offset from before the change.
    fn offset(&self, local: i64) -> Option<i64> {
        match self {
            Zone::Fixed(offset) => Some(*offset),
            Zone::Region(region) => {
                let local = DateTime::from_timestamp_micros(local)?.naive_utc();
                let day_before =
                    || region.offset_from_local_datetime(&local.checked_sub_signed(TimeDelta::days(1))?).earliest();
                let offset = region.offset_from_local_datetime(&local).earliest().or_else(day_before)?;
                Some(i64::from(offset.fix().local_minus_utc()) * MICROS_PER_SECOND)
            }
        }
    }
}

/// `[±]1 2:03`, alone or as in `INTERVAL [±]'1 2:03' DAY TO MINUTE`, with the fields of `data_type`.
pub(super) fn interval(text: &str, data_type: &DataType, first: IntervalUnit, last: IntervalUnit) -> Option<i128> {
    let text = trim(text);
    let (outer_negative, body) = match text.split('\'').collect::<Vec<_>>()[..] {
        [body] => (false, body),
        [keyword, body, written_fields] => {
            let keyword = keyword.trim_end();
            let words = keyword.strip_suffix(['+', '-']).unwrap_or(keyword).split_whitespace();
            let written_type = words.chain(written_fields.split_whitespace()).collect::<Vec<_>>().join(" ");
            written_type.eq_ignore_ascii_case(&data_type.to_string()).then_some((keyword.ends_with('-'), body))?
        }
        _ => return None,
    };
    let (negative, body) = sign(body);
    let (mut cursor, mut ticks, mut larger_unit) = (Cursor(body), 0, i128::MAX);
    for field in fields(first, last) {
        let count = if field == first {
            cursor.number(1..=18)
        } else {
            cursor.eat(separator(field)).then(|| cursor.number(1..=2))?
        };
        ticks += Some(i128::from(count?) * i128::from(unit(field))).filter(|part| *part < larger_unit)?;
        larger_unit = unit(field).into();
    }
    if last == IntervalUnit::Second && cursor.eat('.') {
        ticks += i128::from(cursor.fraction());
    }
    cursor.0.is_empty().then_some(if negative == outer_negative { ticks } else { -ticks })
}
