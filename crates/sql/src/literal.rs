//! Numbers, strings and binary constants, with the types and escapes that Spark gives them.

use planforge_ir::{DataType, Error, Result, Value};

/// What may follow a number's digits to give its type.
pub(crate) const NUMBER_SUFFIXES: [&str; 6] = ["BD", "D", "F", "L", "S", "Y"];

/// A number with any sign and suffix, such as `-1.5BD`.
pub(crate) fn number(written: &str) -> Result<(Value, DataType)> {
    let upper = written.to_ascii_uppercase();
    let (digits, suffix) =
        NUMBER_SUFFIXES.iter().find_map(|suffix| Some((upper.strip_suffix(suffix)?, *suffix))).unwrap_or((&upper, ""));
    let malformed = || Error::new("PARSE_SYNTAX_ERROR", format!("Syntax error at or near '{written}'."));
    let double: f64 = digits.parse().map_err(|_| malformed())?;
    let whole = digits.parse::<i64>().ok();
    let integer = |fits: fn(i64) -> bool| whole.filter(|value| fits(*value)).map(Value::Integer);
    let float = |value: f64| value.is_finite().then_some(Value::Float(value));
    let (value, data_type) = match suffix {
        "Y" | "S" | "L" if digits.contains(['.', 'E']) => return Err(malformed()),
        "Y" => (integer(|value| i8::try_from(value).is_ok()), DataType::Int8),
        "S" => (integer(|value| i16::try_from(value).is_ok()), DataType::Int16),
        "" if whole.is_some_and(|value| i32::try_from(value).is_ok()) => (whole.map(Value::Integer), DataType::Int32),
        "" | "L" if whole.is_some() || suffix == "L" => (whole.map(Value::Integer), DataType::Int64),
        "F" => (float(digits.parse::<f32>().map_err(|_| malformed())?.into()), DataType::Float32),
        "" | "D" if digits.contains('E') || suffix == "D" => (float(double), DataType::Float64),
        _ => return decimal(digits),
    };
    let out_of_range = format!("Numeric literal {digits} is outside the valid range for {data_type}.");
    Ok((value.ok_or_else(|| Error::new("INVALID_NUMERIC_LITERAL_RANGE", out_of_range))?, data_type))
}

fn decimal(written: &str) -> Result<(Value, DataType)> {
    let exact = || {
        let (mantissa, exponent) = written.split_once('E').unwrap_or((written, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = i64::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        let zeros = u32::try_from(scale.min(0).unsigned_abs()).ok()?;
        let digits = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(10_i128.checked_pow(zeros)?)?;
        let scale = u8::try_from(scale.max(0)).ok()?;
        let precision = scale.max(digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1);
        (precision <= DataType::MAX_PRECISION).then_some((Value::Decimal(digits), DataType::Decimal(precision, scale)))
    };
    exact().ok_or_else(|| {
        Error::new("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", format!("The decimal {written} has over 38 digits."))
    })
}

/// The bytes of `X'…'`.
pub(crate) fn binary(hex: &str) -> Result<(Value, DataType)> {
    let digits: Option<Vec<u8>> = hex.chars().map(|digit| Some(digit.to_digit(16)? as u8)).collect();
    let digits = digits.ok_or_else(|| invalid_typed_literal("X", hex))?;
    let bytes = digits.rchunks(2).rev().map(|pair| pair.iter().fold(0, |byte, digit| byte * 16 + digit));
    Ok((Value::Binary(bytes.collect()), DataType::Binary))
}

pub(crate) fn invalid_typed_literal(type_name: &str, text: &str) -> Error {
    Error::new("INVALID_TYPED_LITERAL", format!("The value of the typed literal \"{type_name}\" is invalid: '{text}'."))
}

/// The value of the text between a string's quotes.
pub(crate) fn unescape(written: &str, quote: char) -> String {
    // An escape names a UTF-16 unit, and two of them can make one character.
    let mut units: Vec<u16> = Vec::with_capacity(written.len());
    let mut characters = written.chars();
    while let Some(mut character) = characters.next() {
        if character == quote {
            characters.next();
        } else if character == '\\' {
            let rest = characters.as_str();
            if let Some((code, length)) = numeric_escape(rest) {
                characters = rest[length..].chars();
                let Some(named) = char::from_u32(code) else {
                    units.push(u16::try_from(code).unwrap_or(char::REPLACEMENT_CHARACTER as u16));
                    continue;
                };
                character = named;
            } else {
                character = match characters.next().unwrap_or('\\') {
                    '0' => '\0',
                    'b' => '\u{8}',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'Z' => '\u{1a}',
                    // These keep their backslash, for LIKE to see.
                    wildcard @ ('%' | '_') => {
                        units.push(b'\\'.into());
                        wildcard
                    }
                    other => other,
                };
            }
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

/// The code and the length of `uXXXX`, `UXXXXXXXX` or three octal digits.
fn numeric_escape(text: &str) -> Option<(u32, usize)> {
    let (digits, radix) = match text.bytes().next()? {
        b'u' => (1..5, 16),
        b'U' => (1..9, 16),
        b'0' | b'1' => (0..3, 8),
        _ => return None,
    };
    let length = digits.end;
    let code = text.get(digits)?.chars().try_fold(0, |code, digit| Some(code * radix + digit.to_digit(radix)?))?;
    Some((code, length))
}
