//! Spark's patterns of dates and times, such as `yyyy-MM-dd HH:mm`, in English and UTC. A field that is not listed
//! here is refused.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use planforge_ir::{Error, Result};

use crate::calendar::{self, CivilDate, DAY_NAMES, MICROS_PER_SECOND, MONTH_NAMES};

/// The letters that can be written, and how often each may be repeated.
const WRITTEN: [(&str, usize); 6] = [("y", 6), ("ME", 4), ("DXZ", 3), ("dHhKkmsQ", 2), ("a", 1), ("S", 9)];
/// The letters that can also be read.
const READ: &str = "yMdHhmsSaXZ";

enum Item {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

pub(crate) struct TimePattern(Vec<Item>);

fn unsupported(what: impl fmt::Display, pattern: &str) -> Error {
    Error::not_implemented(format_args!("{what} in the time pattern '{pattern}'"))
}

impl TimePattern {
    pub fn for_writing(pattern: &str) -> Result<TimePattern> {
        let (mut characters, mut items, mut is_quoted) = (pattern.chars().peekable(), Vec::new(), false);
        while let Some(character) = characters.next() {
            match character {
                '\'' if characters.next_if_eq(&'\'').is_some() => items.push(Item::Literal('\'')),
                '\'' => is_quoted = !is_quoted,
                _ if !is_quoted && (character.is_ascii_alphabetic() || "[]{}#".contains(character)) => {
                    let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
                    if !WRITTEN.iter().any(|(letters, most)| letters.contains(character) && count <= *most) {
                        return Err(unsupported(format_args!("`{}`", character.to_string().repeat(count)), pattern));
                    }
                    items.push(Item::Field(character, count));
                }
                _ => items.push(Item::Literal(character)),
            }
        }
        if is_quoted || pattern.contains("'''") {
            return Err(unsupported("An open quote, or a run of three,", pattern));
        }
        Ok(TimePattern(items))
    }

    pub fn for_reading(pattern: &str) -> Result<TimePattern> {
        let parsed = TimePattern::for_writing(pattern)?;
        let mut seen = String::new();
        for item in &parsed.0 {
            let &Item::Field(letter, count) = item else { continue };
            let rivals = ["Hh", "Ha", "XZ"].into_iter().filter(|pair| pair.contains(letter));
            let is_repeated = seen.contains(letter) || rivals.flat_map(str::chars).any(|rival| seen.contains(rival));
            if !READ.contains(letter) || is_repeated || (letter, count) == ('X', 1) {
                return Err(unsupported(format_args!("Reading `{}`", letter.to_string().repeat(count)), pattern));
            }
            seen.push(letter);
        }
        Ok(parsed)
    }

    pub fn write(&self, micros: i64, out: &mut String) -> fmt::Result {
        let (days, time) = (calendar::date_of(micros), calendar::time_of(micros));
        let (date, seconds) = (CivilDate::of(days), (time / MICROS_PER_SECOND) as i32);
        let hour = seconds / 3600;
        self.0.iter().try_for_each(|item| {
            let (letter, count) = match *item {
                Item::Literal(character) => return out.write_char(character),
                Item::Field(letter, count) => (letter, count),
            };
            let name = |name: &'static str| if count == 4 { name } else { &name[..3] };
            let number = match (letter, count) {
                ('E', _) => return out.write_str(name(DAY_NAMES[calendar::weekday(days) as usize])),
                ('M', 3..) => return out.write_str(name(MONTH_NAMES[date.month as usize - 1])),
                ('a', _) => return out.write_str(if hour < 12 { "AM" } else { "PM" }),
                ('X', _) => return out.write_str("Z"),
                ('Z', _) => return out.write_str("+0000"),
                ('S', _) => return write!(out, "{:.count$}", format!("{:06}000", time % MICROS_PER_SECOND)),
                ('y', 2) => date.year.abs() % 100,
                ('y', _) => {
                    let exceeds = count >= 4 && date.year >= 10_i32.pow(count as u32);
                    out.extend(exceeds.then_some('+').or((date.year < 0).then_some('-')));
                    date.year.abs()
                }
                ('Q', _) => date.quarter(),
                ('M', _) => date.month,
                ('D', _) => date.day_of_year(),
                ('d', _) => date.day,
                ('H', _) => hour,
                ('h', _) => (hour + 11) % 12 + 1,
                ('K', _) => hour % 12,
                ('k', _) => (hour + 23) % 24 + 1,
                ('m', _) => seconds / 60 % 60,
                _ => seconds % 60,
            };
            write!(out, "{number:0count$}")
        })
    }

    /// The time, if the whole text fits the pattern. What the pattern lacks is as on 1970-01-01 at midnight.
    pub fn read(&self, text: &str) -> Option<i64> {
        let (mut reader, mut date, mut time) = (Reader(text), CivilDate { year: 1970, month: 1, day: 1 }, 0);
        for (index, item) in self.0.iter().enumerate() {
            let (letter, count) = match *item {
                Item::Literal(character) => {
                    reader.one_of(&[&*character.encode_utf8(&mut [0; 4])])?;
                    continue;
                }
                Item::Field(letter, count) => (letter, count),
            };
            // A number of no fixed width leaves their digits to the fixed ones that follow it at once.
            let reserved = self.0[index + 1..].iter().map_while(Item::fixed_width).sum();
            let mut number = |range: RangeInclusive<i64>| {
                let digits = match item.fixed_width() {
                    Some(width) => reader.take(width),
                    None => reader.digits(1, reserved),
                };
                digits?.parse().ok().filter(|number| range.contains(number))
            };
            match (letter, count) {
                ('y', 2) => date.year = 2000 + number(0..=99)? as i32,
                ('y', _) => date.year = reader.year(count, reserved)?,
                ('M', 3) => date.month = reader.one_of(&MONTH_NAMES.map(|name| &name[..3]))? as i32 + 1,
                ('M', 4) => date.month = reader.one_of(&MONTH_NAMES)? as i32 + 1,
                ('M', _) => date.month = number(1..=12)? as i32,
                ('d', _) => date.day = number(1..=31)? as i32,
                ('H', _) => time += number(0..=23)? * calendar::MICROS_PER_HOUR,
                ('h', _) => time += number(1..=12)? % 12 * calendar::MICROS_PER_HOUR,
                ('a', _) => time += reader.one_of(&["AM", "PM"])? as i64 * 12 * calendar::MICROS_PER_HOUR,
                ('m', _) => time += number(0..=59)? * calendar::MICROS_PER_MINUTE,
                ('s', _) => time += number(0..=59)? * MICROS_PER_SECOND,
                ('S', _) => {
                    let digits = reader.take(reader.run().clamp(1, count))?;
                    time += format!("{digits:0<6.6}").parse::<i64>().ok()?;
                }
                _ => time -= reader.offset(letter == 'X', letter == 'X' && count == 3)?,
            }
        }
        calendar::timestamp(date.days()?, time).filter(|_| reader.0.is_empty())
    }
}

impl Item {
    fn fixed_width(&self) -> Option<usize> {
        match *self {
            Item::Field('y' | 'M' | 'd' | 'H' | 'h' | 'm' | 's', 2) => Some(2),
            Item::Field('S', 1) => Some(1),
            _ => None,
        }
    }
}

/// The part of a string that is not read yet.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    /// The place of the word that comes next, in any case.
    fn one_of(&mut self, words: &[&str]) -> Option<usize> {
        let comes_next = |word: &&str| self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let place = words.iter().position(comes_next)?;
        self.0 = &self.0[words[place].len()..];
        Some(place)
    }

    /// How many digits come next.
    fn run(&self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn take(&mut self, count: usize) -> Option<&'a str> {
        let digits;
        (digits, self.0) = self.0.split_at_checked(count).filter(|_| count <= self.run())?;
        Some(digits)
    }

    fn digits(&mut self, fewest: usize, reserved: usize) -> Option<&'a str> {
        self.take(self.run().saturating_sub(reserved).clamp(fewest, 19))
    }

    /// Under four or more letters, a year has a plus sign exactly if it has more digits.
    fn year(&mut self, letters: usize, reserved: usize) -> Option<i32> {
        let sign = self.one_of(&["+", "-"]);
        let digits = self.digits(letters, reserved)?;
        let (year, needs_plus): (i32, _) = (digits.parse().ok()?, letters >= 4 && digits.len() > letters);
        match sign {
            Some(1) => (year != 0).then_some(-year),
            _ => (sign.is_some() == needs_plus).then_some(year),
        }
    }

    /// In microseconds east of UTC.
    fn offset(&mut self, may_be_z: bool, has_colon: bool) -> Option<i64> {
        if may_be_z && self.one_of(&["Z"]).is_some() {
            return Some(0);
        }
        let sign = [1, -1][self.one_of(&["+", "-"])?];
        let hours: i64 = self.take(2)?.parse().ok()?;
        self.one_of(&[if has_colon { ":" } else { "" }])?;
        let minutes = hours * 60 + self.take(2)?.parse::<i64>().ok().filter(|minutes| *minutes < 60)?;
        (minutes <= 18 * 60).then_some(sign * minutes * calendar::MICROS_PER_MINUTE)
    }
}
