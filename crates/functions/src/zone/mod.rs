//! Time zones, named as Java names them, and the passage between instants and wall-clock times in one.

mod localize;
#[cfg(test)]
mod tests;

use std::fmt;

use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, OffsetName, Tz};
use planforge_ir::{Error, Result};

pub use self::localize::{Localizer, localize, unlocalize};
pub(crate) use self::localize::{affects_cast, zoned_definitions};
use crate::calendar::{self, CivilDate, MICROS_PER_DAY, MICROS_PER_SECOND};

/// The three-letter names that Java keeps for old programs.
const SHORT_NAMES: &str = "ACT Australia/Darwin AET Australia/Sydney AGT America/Argentina/Buenos_Aires \
    ART Africa/Cairo AST America/Anchorage BET America/Sao_Paulo BST Asia/Dhaka CAT Africa/Harare \
    CNT America/St_Johns CST America/Chicago CTT Asia/Shanghai EAT Africa/Addis_Ababa ECT Europe/Paris \
    EST -05:00 HST -10:00 IET America/Indiana/Indianapolis IST Asia/Kolkata JST Asia/Tokyo MIT Pacific/Apia \
    MST -07:00 NET Asia/Yerevan NST Pacific/Auckland PLT Asia/Karachi PNT America/Phoenix PRT America/Puerto_Rico \
    PST America/Los_Angeles SST Pacific/Guadalcanal VST Asia/Ho_Chi_Minh";

/// The abbreviations on which Java and the time zone database agree.
const ABBREVIATIONS: &str = "UTC GMT BST WET WEST CET CEST EET EEST MSK IST JST KST HKT AEST AEDT AWST NZST NZDT \
    SAST EST EDT CST CDT MST MDT PST PDT AKST AKDT HST";

/// The longest name that is not a region's: `UTC+08:00:00`.
const LONGEST_SPELLING: usize = 12;

/// A time zone. It is displayed as it was written, and is UTC by default.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Zone {
    rules: Rules,
    /// Padded with zeros, and empty for a region that is written by its own name.
    spelling: [u8; LONGEST_SPELLING],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Rules {
    /// Seconds east of UTC.
    Fixed(i32),
    Region(Tz),
}

impl Default for Zone {
    fn default() -> Zone {
        Zone::UTC
    }
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Zone = Zone { rules: Rules::Fixed(0), spelling: *b"UTC\0\0\0\0\0\0\0\0\0" };

    /// A region such as `Asia/Shanghai`, an offset such as `+08:00` or `GMT+8`, or a short name such as `PST`.
    pub fn parse(name: &str) -> Result<Zone> {
        Zone::named(name).ok_or_else(|| {
            let message =
                format!("'{name}' is neither a region such as 'Asia/Shanghai' nor an offset such as '+08:00'.");
            Error::new("INVALID_TIMEZONE", message).suggest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()))
        })
    }

    pub(crate) fn named(name: &str) -> Option<Zone> {
        let after_prefix = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let rules = match after_prefix.unwrap_or(name) {
            _ if after_prefix == Some("") || name == "Z" => Rules::Fixed(0),
            offset if offset.starts_with(['+', '-']) => Rules::Fixed(offset_seconds(offset)?),
            _ if name.len() == 3
                && let Some(meaning) = SHORT_NAMES.split(' ').skip_while(|word| *word != name).nth(1) =>
            {
                Zone::named(meaning)?.rules
            }
            _ => return Some(Zone { rules: Rules::Region(name.parse().ok()?), spelling: [0; LONGEST_SPELLING] }),
        };
        let mut spelling = [0; LONGEST_SPELLING];
        spelling.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
        Some(Zone { rules, spelling })
    }

    /// Whether its clocks always show UTC.
    pub fn is_utc(&self) -> bool {
        matches!(self.rules, Rules::Fixed(0) | Rules::Region(Tz::Etc__UTC | Tz::Etc__GMT))
    }

    /// Microseconds east of UTC at an instant.
    #[inline]
    pub(crate) fn offset_at(&self, instant: i64) -> i64 {
        let seconds = match self.rules {
            Rules::Fixed(seconds) => seconds,
            Rules::Region(region) => region.offset_from_utc_datetime(&tabulated(instant)).fix().local_minus_utc(),
        };
        i64::from(seconds) * MICROS_PER_SECOND
    }

    /// The same at a wall-clock time. One that is skipped or repeated takes the offset from before the change.
    #[inline]
    pub(crate) fn offset_of_local(&self, local: i64) -> i64 {
        let Rules::Region(region) = self.rules else { return self.offset_at(local) };
        match region.offset_from_local_datetime(&tabulated(local)).earliest() {
            Some(offset) => i64::from(offset.fix().local_minus_utc()) * MICROS_PER_SECOND,
            None => self.offset_at(local.saturating_sub(MICROS_PER_DAY)),
        }
    }

    /// The wall-clock time at an instant, both in microseconds.
    #[inline]
    pub fn to_local(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant))
    }

    /// The instant of a wall-clock time. A skipped time moves on by the length of the gap, and a repeated one is the
    /// earlier of the two.
    #[inline]
    pub fn to_instant(&self, local: i64) -> i64 {
        local.saturating_sub(self.offset_of_local(local))
    }

    /// The instant of a time of a day, if it is in range.
    #[inline]
    pub(crate) fn instant_of(&self, days: i32, time: i64) -> Option<i64> {
        let local = i64::from(days).saturating_mul(MICROS_PER_DAY).saturating_add(time);
        calendar::timestamp(days, time - self.offset_of_local(local))
    }

    /// Changes the wall-clock time of an instant. Where the new time is repeated, it keeps its offset if it can.
    #[inline]
    pub(crate) fn adjust(&self, instant: i64, change: impl FnOnce(i64) -> Option<i64>) -> Option<i64> {
        let offset = self.offset_at(instant);
        let local = change(instant.checked_add(offset)?)?;
        let kept = local.checked_sub(offset)?;
        if self.offset_at(kept) == offset { Some(kept) } else { local.checked_sub(self.offset_of_local(local)) }
    }

    /// So many months later on the wall clock.
    pub(crate) fn add_months(&self, instant: i64, months: i64) -> Option<i64> {
        self.adjust(instant, |local| {
            calendar::timestamp(calendar::add_months(calendar::date_of(local), months)?, calendar::time_of(local))
        })
    }

    /// Later by a day-time interval, whose whole days pass on the wall clock and whose rest is elapsed time.
    #[inline]
    pub(crate) fn add_interval(&self, instant: i64, micros: i64) -> Option<i64> {
        let time = micros % MICROS_PER_DAY;
        if micros == time || matches!(self.rules, Rules::Fixed(_)) {
            return instant.checked_add(micros);
        }
        self.adjust(instant, |local| local.checked_add(micros - time))?.checked_add(time)
    }

    fn spelling(&self) -> &str {
        str::from_utf8(&self.spelling).unwrap_or_default().trim_end_matches('\0')
    }

    /// Java's name for it, in two parts: a region or a prefix such as `GMT`, and an offset if one follows.
    pub(crate) fn id(&self) -> (&str, Option<i32>) {
        match self.rules {
            Rules::Region(region) => (region.name(), None),
            Rules::Fixed(seconds) => {
                let prefix = ["UTC", "GMT", "UT"].into_iter().find(|prefix| self.spelling().starts_with(prefix));
                (prefix.unwrap_or(if seconds == 0 { "Z" } else { "" }), (seconds != 0).then_some(seconds))
            }
        }
    }

    /// Java's short name at an instant, which is that of today's summer or winter. `None` if it is not known.
    pub(crate) fn abbreviation(&self, instant: i64) -> Option<(&str, Option<i32>)> {
        const JANUARY_AND_JULY_2025: [i64; 2] = [1_736_899_200, 1_752_537_600];
        let region = match self.rules {
            Rules::Fixed(_) => return Some(self.id()),
            // The database counts Irish winter as daylight saving, and Java Irish summer.
            Rules::Region(Tz::Europe__Dublin | Tz::Eire) => return None,
            Rules::Region(region) => region,
        };
        let at = |instant| region.offset_from_utc_datetime(&tabulated(instant));
        let seasons = JANUARY_AND_JULY_2025.map(|seconds| at(seconds * MICROS_PER_SECOND));
        let season =
            seasons.iter().find(|season| season.dst_offset().is_zero() == at(instant).dst_offset().is_zero())?;
        Some((ABBREVIATIONS.split(' ').find(|known| Some(*known) == season.abbreviation())?, None))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.spelling().is_empty() { self.id().0 } else { self.spelling() })
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `±h`, `±hh`, `±hhmm`, `±hhmmss`, `±h:m` or `±h:mm:ss`, of at most 18 hours.
fn offset_seconds(text: &str) -> Option<i32> {
    let (sign, text) = text.split_at_checked(1)?;
    let mut parts = [""; 3];
    if text.contains(':') || text.len() <= 2 {
        parts.iter_mut().zip(text.splitn(3, ':').chain(["00"; 2])).for_each(|(part, text)| *part = text);
    } else {
        parts = [text.get(..2)?, text.get(2..4)?, text.get(4..).filter(|rest| !rest.is_empty()).unwrap_or("00")];
    }
    let seconds = parts.iter().zip([1, 1, 2]).try_fold(0, |sum, (part, fewest)| {
        let is_number = (fewest..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        Some(sum * 60 + part.parse::<i32>().ok().filter(|part| is_number && *part < 60)?)
    })?;
    (seconds <= 18 * 3600).then_some(if sign == "-" { -seconds } else { seconds })
}

/// A time with the same offset that lies within the database's tables. Those end with 2099 while the rules go on, so a
/// later year stands as a recent one with the same calendar.
#[inline]
fn tabulated(micros: i64) -> NaiveDateTime {
    const YEAR_1700: i64 = -8_520_336_000;
    const YEAR_2099: i64 = 4_070_908_800;
    let mut seconds = micros.div_euclid(MICROS_PER_SECOND).max(YEAR_1700);
    if seconds >= YEAR_2099 {
        let first_day = |year| CivilDate { year, month: 1, day: 1 }.days().unwrap_or_default();
        let layout = |year| (calendar::weekday(first_day(year)), first_day(year + 1) - first_day(year));
        let year = CivilDate::of(calendar::date_of(micros)).year;
        let own = layout(year);
        let twin = (2070..2099).rfind(|twin| layout(*twin) == own).unwrap_or(2098);
        seconds -= i64::from(first_day(year) - first_day(twin)) * (MICROS_PER_DAY / MICROS_PER_SECOND);
    }
    DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
}
