//! Single values to and from text, as Spark's CSV and JSON files and its casts have them. Nothing here allocates for
//! a value.

use planforge_ir::{Error, Result};

use crate::Zone;
use crate::cast::{format, parse_temporal};
use crate::time_pattern::{Moment, TimePattern};

/// What files hold by default. A date or a wall-clock time leaves out the sections that it has no fields for.
const DEFAULT_PATTERN: &str = "yyyy-MM-dd['T'HH:mm:ss.SSS][XXXXX]";

/// The way that a file spells dates or timestamps, as its `dateFormat` or `timestampFormat` says, and their zone.
#[derive(Clone, Debug)]
pub struct TimeFormat {
    pattern: Option<TimePattern>,
    zone: Zone,
}

impl TimeFormat {
    /// Without a pattern, it reads all that a cast does.
    pub fn for_reading(pattern: Option<&str>, zone: Zone) -> Result<TimeFormat> {
        Ok(TimeFormat { pattern: pattern.map(TimePattern::for_reading).transpose()?, zone })
    }

    /// Without a pattern, it writes ISO 8601 to the millisecond.
    pub fn for_writing(pattern: Option<&str>, zone: Zone) -> Result<TimeFormat> {
        let pattern = TimePattern::for_writing(pattern.unwrap_or(DEFAULT_PATTERN))?;
        if pattern.has('z') && zone.abbreviation(0).is_none() {
            return Err(unknown_abbreviation(zone));
        }
        Ok(TimeFormat { pattern: Some(pattern), zone })
    }

    /// Days since 1970-01-01.
    pub fn parse_date(&self, text: &str) -> Option<i32> {
        match &self.pattern {
            Some(pattern) => Some(pattern.read(text).ok()?.days),
            None => parse_temporal::date(text),
        }
    }

    /// An instant in microseconds. A zone in the text takes the place of the format's.
    pub fn parse_timestamp(&self, text: &str) -> Option<i64> {
        match &self.pattern {
            Some(pattern) => pattern.read(text).ok()?.instant(self.zone),
            None => parse_temporal::instant(text, self.zone),
        }
    }

    /// A wall-clock time in microseconds. A text with a zone is none.
    pub fn parse_timestamp_ntz(&self, text: &str) -> Option<i64> {
        match &self.pattern {
            Some(pattern) => pattern.read(text).ok().filter(|reading| !reading.has_zone())?.wall_clock(),
            None => parse_temporal::wall_clock(text, false),
        }
    }

    /// Appends a DATE.
    pub fn write_date(&self, days: i32, out: &mut String) {
        self.write(Moment::Date(days), out);
    }

    /// Appends a TIMESTAMP.
    pub fn write_timestamp(&self, micros: i64, out: &mut String) {
        self.write(Moment::Instant(micros, self.zone), out);
    }

    /// Appends a TIMESTAMP_NTZ.
    pub fn write_timestamp_ntz(&self, micros: i64, out: &mut String) {
        self.write(Moment::WallClock(micros), out);
    }

    fn write(&self, moment: Moment, out: &mut String) {
        match (&self.pattern, moment) {
            (Some(pattern), _) => _ = pattern.write(moment, out),
            (None, Moment::Date(days)) => write_date(days, out),
            (None, Moment::WallClock(micros)) => write_timestamp(micros, Zone::UTC, out),
            (None, Moment::Instant(micros, zone)) => write_timestamp(micros, zone, out),
        }
    }
}

pub(crate) fn unknown_abbreviation(zone: Zone) -> Error {
    Error::not_implemented(format_args!("`z` in a time pattern, for the zone {zone},"))
        .with_help("`VV` writes the zone's name, and `XXX` its offset")
}

/// Appends a DOUBLE as Java spells it: `1.0`, `1.0E10`, `NaN`.
pub fn write_double(value: f64, out: &mut String) {
    _ = format::float(value, out);
}

/// Appends a FLOAT in the same way.
pub fn write_float(value: f32, out: &mut String) {
    _ = format::float(value, out);
}

/// Appends a DATE as a cast to STRING does.
pub fn write_date(days: i32, out: &mut String) {
    _ = format::date(days, out);
}

/// Appends a TIMESTAMP as a cast to STRING does. In UTC, that serves for a TIMESTAMP_NTZ too.
pub fn write_timestamp(micros: i64, zone: Zone, out: &mut String) {
    _ = format::timestamp(zone.to_local(micros), out);
}
