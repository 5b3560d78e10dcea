//! Interval constants in all of Spark's spellings: `INTERVAL 1 YEAR 2 MONTHS`, `INTERVAL '1 day'` and
//! `INTERVAL '1 2:30' DAY TO MINUTE`. The type spans exactly the units that are written.

use planforge_ir::IntervalUnit::{Day, Hour, Minute, Month, Second, Year};
use planforge_ir::{DataType, Error, IntervalUnit, Result, Value};
use sqlparser::tokenizer::Token;

use crate::literal::invalid_typed_literal;
use crate::tokens::Lexeme;

const SECOND: i128 = 1_000_000;

/// Each unit's name, the field that it counts towards, and its length in months or microseconds. The first six are
/// in the order of the fields.
const UNITS: [(&str, IntervalUnit, i128); 9] = [
    ("year", Year, 12),
    ("month", Month, 1),
    ("day", Day, 86_400 * SECOND),
    ("hour", Hour, 3_600 * SECOND),
    ("minute", Minute, 60 * SECOND),
    ("second", Second, SECOND),
    ("week", Day, 7 * 86_400 * SECOND),
    ("millisecond", Second, 1_000),
    ("microsecond", Second, 1),
];

#[derive(Clone, Copy)]
pub(crate) struct Unit {
    pub field: IntervalUnit,
    length: i128,
}

impl Unit {
    /// The unit with this name, in the singular or the plural.
    pub fn named(word: &str) -> Option<Unit> {
        let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
        let (_, field, length) = *UNITS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(singular))?;
        Some(Unit { field, length })
    }

    /// The months or microseconds in an amount without a sign. Only seconds can have a fraction.
    fn measure(self, amount: &str) -> Option<i128> {
        let (whole, fraction) = match amount.split_once('.') {
            Some(parts) if self.length == SECOND => parts,
            _ => (amount, ""),
        };
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) || fraction.len() > 9 || whole.len() + fraction.len() == 0 {
            return None;
        }
        let microseconds: i128 = format!("{fraction:0<6.6}").parse().ok()?;
        Some(i128::from(format!("0{whole}").parse::<u64>().ok()?) * self.length + microseconds)
    }
}

/// One amount and its unit.
struct Term<'a> {
    sign: i128,
    amount: &'a str,
    unit: Unit,
}

/// The constant that follows the word INTERVAL, and how many tokens it takes. `None` if the word is only a name.
pub(crate) fn constant(lexemes: &[Lexeme]) -> Option<(Result<(Value, DataType)>, usize)> {
    let unit_at = |place: usize| Unit::named(lexemes.get(place)?.word()?);
    let mut terms = Vec::new();
    let mut taken = 0;
    while let Some(first) = lexemes.get(taken) {
        let place = taken + usize::from(matches!(first.token, Token::Plus | Token::Minus));
        let Some(unit) = unit_at(place + 1) else { break };
        let (Token::Number(amount, _) | Token::SingleQuotedString(amount)) = &lexemes[place].token else { break };
        let (sign, amount) = split_sign(amount);
        terms.push(Term { sign: if first.token == Token::Minus { -sign } else { sign }, amount, unit });
        taken = place + 2;
    }
    let last = unit_at(taken + 1).filter(|_| lexemes[taken].is("to"));
    Some(match (terms.as_slice(), last, &lexemes.first()?.token) {
        ([], _, Token::SingleQuotedString(text)) => (from_text(text), 1),
        ([], ..) => return None,
        ([term], Some(last), _) => (from_fields(term, last.field), taken + 2),
        _ => (from_terms(&terms), taken),
    })
}

fn split_sign(amount: &str) -> (i128, &str) {
    let amount = amount.trim();
    (if amount.starts_with('-') { -1 } else { 1 }, amount.strip_prefix(['+', '-']).unwrap_or(amount).trim_start())
}

/// `'1 year 2 months'`.
fn from_text(text: &str) -> Result<(Value, DataType)> {
    let invalid = || invalid_typed_literal("INTERVAL", text);
    let mut words = text.split_whitespace().peekable();
    words.next_if(|word| word.eq_ignore_ascii_case("interval"));
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        let (sign, amount) = split_sign(word);
        let amount = if amount.is_empty() { words.next().ok_or_else(invalid)? } else { amount };
        terms.push(Term { sign, amount, unit: words.next().and_then(Unit::named).ok_or_else(invalid)? });
    }
    from_terms(&terms).map_err(|error| invalid().with_help(error.message()))
}

fn from_terms(terms: &[Term]) -> Result<(Value, DataType)> {
    let mut total: i128 = 0;
    for Term { sign, amount, unit } in terms {
        let length = unit.measure(amount).ok_or_else(|| match amount.contains('.') && unit.length != SECOND {
            true => Error::new("INVALID_INTERVAL_FORMAT.INVALID_FRACTION", "Only seconds can have a fraction."),
            false => Error::new("INVALID_INTERVAL_FORMAT.INVALID_VALUE", format!("'{amount}' is not a number.")),
        })?;
        total = total.saturating_add(sign * length);
    }
    let fields = || terms.iter().map(|term| term.unit.field);
    match fields().min().zip(fields().max()).map(|(first, last)| interval_type(first, last)) {
        Some(Some(data_type)) => checked(total, data_type),
        Some(None) => Err(Error::new("INVALID_INTERVAL_FORMAT", "Cannot mix year-month and day-time fields.")),
        None => Err(Error::new("INVALID_INTERVAL_FORMAT.INPUT_IS_EMPTY", "The interval is empty.")),
    }
}

/// `'1 2:30' DAY TO MINUTE`.
fn from_fields(term: &Term, last: IntervalUnit) -> Result<(Value, DataType)> {
    let first = term.unit.field;
    let Some(data_type) = interval_type(first, last).filter(|_| first < last) else {
        let message = format!("There is no interval from {first} to {last}.");
        return Err(Error::new("INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION", message));
    };
    let total = || {
        let (mut total, mut rest, mut bound) = (0, term.amount, i128::MAX);
        for &(_, field, length) in &UNITS[first as usize..=last as usize] {
            let separator = match field {
                Year => '-',
                Day => ' ',
                _ => ':',
            };
            let amount;
            (amount, rest) = if field == last { (rest, "") } else { rest.split_once(separator)? };
            total += Unit { field, length }.measure(amount).filter(|measured| *measured < bound)?;
            bound = length;
        }
        Some(total)
    };
    let total = total().ok_or_else(|| {
        Error::new("INVALID_INTERVAL_FORMAT.INTERVAL_PARSING", format!("'{}' is not an {data_type}.", term.amount))
    })?;
    checked(term.sign * total, data_type)
}

/// The type `INTERVAL first TO last`, if there is one.
pub(crate) fn interval_type(first: IntervalUnit, last: IntervalUnit) -> Option<DataType> {
    match (first, last) {
        _ if first > last => None,
        (_, Year | Month) => Some(DataType::YearMonthInterval(first, last)),
        (Year | Month, _) => None,
        _ => Some(DataType::DayTimeInterval(first, last)),
    }
}

fn checked(total: i128, data_type: DataType) -> Result<(Value, DataType)> {
    let value = match data_type {
        DataType::YearMonthInterval(..) => i32::try_from(total).map(i64::from),
        _ => i64::try_from(total),
    };
    let too_long = |_| Error::new("INVALID_INTERVAL_FORMAT.ARITHMETIC_EXCEPTION", "The interval is too long.");
    Ok((Value::Integer(value.map_err(too_long)?), data_type))
}
