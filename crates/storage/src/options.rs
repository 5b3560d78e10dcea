//! Spark's reading options as typed values. Their names match in any case, and unknown ones are ignored, as in Spark.

use std::collections::BTreeMap;
use std::str::FromStr;

use planforge_ir::{Error, Result};

/// Options by their names in lower case.
#[derive(Clone, Copy)]
pub struct Options<'a>(pub &'a BTreeMap<String, String>);

impl<'a> Options<'a> {
    /// An option as it was written.
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0.get(&name.to_lowercase()).map(String::as_str)
    }

    /// One that is true or false.
    pub fn flag(self, name: &str, default: bool) -> Result<bool> {
        match self.text(name) {
            None => Ok(default),
            Some(text) => text.to_lowercase().parse().map_err(|_| invalid(name, text, "true or false")),
        }
    }

    /// One that is a number.
    pub fn number<T: FromStr>(self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| text.parse().map_err(|_| invalid(name, text, "a number"))).transpose()
    }

    /// An empty text turns the character off.
    pub fn character(self, name: &str, default: Option<u8>) -> Result<Option<u8>> {
        let Some(text) = self.text(name) else { return Ok(default) };
        match text.as_bytes() {
            [] | [0] => Ok(None),
            [byte] => Ok(Some(*byte)),
            _ if text.chars().count() == 1 => Err(unsupported(name, text)),
            _ => {
                let message = format!("The option {name} takes one character, and not '{text}'.");
                Err(Error::new("OPTION_VALUE_EXCEEDS_ONE_CHARACTER", message))
            }
        }
    }

    /// Refuses an option that would change answers, unless it has one of these values.
    pub fn allow_only(self, name: &str, values: &[&str]) -> Result<()> {
        match self.text(name) {
            Some(text) if !values.iter().any(|value| value.eq_ignore_ascii_case(text)) => Err(unsupported(name, text)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn unsupported(name: &str, value: &str) -> Error {
    Error::not_implemented(format_args!("The option {name} '{}'", value.escape_debug()))
}

pub(crate) fn invalid(name: &str, value: &str, expected: &str) -> Error {
    Error::new("INVALID_OPTIONS", format!("The option {name} must be {expected}, and not '{value}'."))
}
