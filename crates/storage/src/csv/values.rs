//! Numbers, dates and times in their usual spellings, read without allocating. `None` means that the text is spelt
//! otherwise, and a slower parser may still take it.

use chrono::NaiveDate;
use planforge_ir::MICROS_PER_DAY;

const POWERS_OF_TEN: [u64; 19] = {
    let mut powers = [1; 19];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Up to 18 digits, with or without a minus and a point.
pub(super) struct Numeral {
    is_negative: bool,
    digits: u64,
    scale: usize,
}

impl Numeral {
    #[inline(always)]
    pub fn read(text: &str) -> Option<Numeral> {
        let (is_negative, bytes) = match text.as_bytes() {
            [b'-', rest @ ..] => (true, rest),
            bytes => (false, bytes),
        };
        if bytes.len() > 18 || !bytes.last()?.is_ascii_digit() {
            return None;
        }
        let (mut digits, mut scale) = (0, 0);
        for (at, byte) in bytes.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ 0..10 => digits = digits * 10 + u64::from(digit),
                _ if *byte == b'.' && scale == 0 => scale = bytes.len() - at - 1,
                _ => return None,
            }
        }
        Some(Numeral { is_negative, digits, scale })
    }

    #[inline(always)]
    pub fn integer(&self) -> Option<i64> {
        self.scaled(0)
    }

    /// Its digits at a scale that loses none.
    #[inline(always)]
    pub fn scaled(&self, scale: usize) -> Option<i64> {
        let digits = (self.digits as i64).checked_mul(*POWERS_OF_TEN.get(scale.checked_sub(self.scale)?)? as i64)?;
        Some(if self.is_negative { -digits } else { digits })
    }

    /// Both operands are exact, so the one division rounds correctly.
    #[inline(always)]
    pub fn double(&self) -> Option<f64> {
        let magnitude = self.digits as i64 as f64 / POWERS_OF_TEN[self.scale] as i64 as f64;
        (self.digits < 1 << 53).then_some(if self.is_negative { -magnitude } else { magnitude })
    }
}

#[inline(always)]
pub(super) fn integer(text: &str) -> Option<i64> {
    Numeral::read(text).and_then(|numeral| numeral.integer()).or_else(|| text.parse().ok())
}

/// Java's `BigDecimal`, rounded half up. Commas are passed over, as in Spark.
pub(super) fn decimal(text: &str, scale: u8) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let symbols = |text| str::bytes(text).filter(|byte| *byte != b',');
    let all = || symbols(whole).chain(symbols(fraction));
    if all().next().is_none() || !all().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let kept = symbols(whole).count() as i64 + i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale);
    let Ok(kept) = usize::try_from(kept) else { return Some(0) };
    // More than 38 further zeros overflow whatever is not zero.
    let mut digits = all().chain([b'0'; 40]).map(|byte| i128::from(byte - b'0'));
    let value = digits.by_ref().take(kept).try_fold(0i128, |value, digit| value.checked_mul(10)?.checked_add(digit))?;
    let value = value.checked_add(i128::from(digits.next() >= Some(5)))?;
    Some(if mantissa.starts_with('-') { -value } else { value })
}

#[inline(always)]
fn two(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() & ones.is_ascii_digit()).then(|| u32::from(tens - b'0') * 10 + u32::from(ones - b'0'))
}

#[inline(always)]
pub(super) fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days())
}

/// `yyyy-MM-dd`.
#[inline(always)]
pub(super) fn iso_date(bytes: &[u8]) -> Option<i32> {
    let [a, b, c, d, b'-', e, f, b'-', g, h] = *bytes else { return None };
    days(two(a, b)? * 100 + two(c, d)?, two(e, f)?, two(g, h)?)
}

/// `yyyy-MM-dd HH:mm:ss`, also with a `T` or a fraction, in microseconds on the wall clock.
#[inline(always)]
pub(super) fn iso_time(bytes: &[u8]) -> Option<i64> {
    let (date, rest) = bytes.split_at_checked(10)?;
    let [b' ' | b'T', a, b, b':', c, d, b':', e, f, ref fraction @ ..] = *rest else { return None };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] => micros(digits)?,
        _ => return None,
    };
    Some(i64::from(iso_date(date)?) * MICROS_PER_DAY + time_of_day(two(a, b)?, two(c, d)?, two(e, f)?)? + micros)
}

#[inline(always)]
pub(super) fn time_of_day(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from((hour * 60 + minute) * 60 + second) * 1_000_000)
}

/// The digits of a fraction of a second.
#[inline]
pub(super) fn micros(digits: &[u8]) -> Option<i64> {
    let is_sound = (1..=9).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    is_sound.then(|| (0..6).fold(0, |micros, at| micros * 10 + digits.get(at).map_or(0, |byte| i64::from(byte - b'0'))))
}
