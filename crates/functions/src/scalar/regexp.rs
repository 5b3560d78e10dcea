//! Functions of regular expressions. The pattern is the second argument, and is compiled once if it is a constant.

use arrow::array::ArrayRef;
use planforge_ir::DataType::{self, Boolean, Int32, String as Text};
use planforge_ir::{Error, Expr, Result, Value};
use regex::Captures;

use super::substring::byte_offset;
use crate::coercion::{constant, literal_integer, literal_text};
use crate::definition::{Definition, Failure, Kernel, generic};
use crate::java_regex::JavaRegex;
use crate::kernel::{Call, LONGEST, Texts};
use crate::registry::{resolve, typed_call};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        define("rlike", 2..=2, &[Text], Boolean, "Whether a regular expression matches anywhere in the string.")
            .aliases(&["regexp", "regexp_like"])
            .fails_by(|call| failure(call, |_| true))
            .prepared(|expr| prepare(expr, is_match)),
        define(
            "regexp_extract",
            2..=3,
            &[Text, Text, Int32],
            Text,
            "A group of the first match, by default the first. It is empty without a match.",
        )
        .fails_by(|call| {
            let group = call.args().get(2).map_or(Some(1), literal_integer);
            failure(call, |regex| group.is_some_and(|group| (0..=regex.groups() as i64).contains(&group)))
        })
        .prepared(|expr| prepare(expr, extract)),
        generic(
            "regexp_substr",
            2..=2,
            "The first match, or NULL if there is none or it is empty.",
            |mut args, mode| {
                args.push(Expr::literal(Value::Integer(0), Int32));
                let found = resolve("regexp_extract", args, mode)?;
                resolve("nullif", vec![found, Expr::literal(Value::String("".into()), Text)], mode)
            },
        ),
        define("regexp_count", 2..=2, &[Text], Int32, "The number of matches.")
            .fails_by(|call| failure(call, |_| true))
            .prepared(|expr| prepare(expr, count)),
        define("regexp_instr", 2..=3, &[Text, Text, Int32], Int32, "The position of the first match, or 0.")
            .fails_by(|call| failure(call, |_| true))
            .prepared(|expr| prepare(expr, position)),
        define(
            "regexp_replace",
            3..=4,
            &[Text, Text, Text, Int32],
            Text,
            "The string with each match replaced, from an optional position. `$1` is the first group.",
        )
        .fails_by(|call| {
            let replacement = literal_text(&call.args()[2]);
            failure(call, |regex| replacement.is_some_and(|text| expand(text, regex, None, &mut String::new())))
        })
        .prepared(|expr| prepare(expr, replace)),
    ]
}

fn define(
    name: &'static str,
    arity: std::ops::RangeInclusive<usize>,
    parameters: &'static [DataType],
    result: DataType,
    doc: &'static str,
) -> Definition {
    generic(name, arity, doc, move |args, mode| {
        let call = typed_call(name, args, parameters, result.clone(), mode)?;
        if let Some(Value::Integer(start @ ..=0)) = call.args().get(3).map(|start| constant(name, start)).transpose()? {
            let message = format!("`{name}` counts positions from 1, but was given {start}.");
            return Err(Error::new("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", message));
        }
        match constant_regex(&call) {
            Some(Err(error)) if error.class() == "NOT_IMPLEMENTED" => Err(error),
            _ => Ok(call),
        }
    })
}

fn constant_regex(call: &Expr) -> Option<Result<JavaRegex>> {
    literal_text(&call.args()[1]).map(JavaRegex::new)
}

fn failure(call: &Expr, others_are_valid: impl Fn(&JavaRegex) -> bool) -> Failure {
    let regex = constant_regex(call).and_then(Result::ok);
    Failure::Raises.unless(regex.is_some_and(|regex| regex.is_total() && others_are_valid(&regex)))
}

/// The regular expression of each row of a batch.
struct Regexes<'a> {
    constant: Option<&'a JavaRegex>,
    patterns: Texts<'a>,
    latest: Option<(&'a str, JavaRegex)>,
}

impl Regexes<'_> {
    fn at(&mut self, row: usize) -> Result<&JavaRegex> {
        if let Some(constant) = self.constant {
            return Ok(constant);
        }
        let pattern = self.patterns.at(row);
        let latest = match self.latest.take() {
            Some(latest) if latest.0 == pattern => latest,
            _ => (pattern, JavaRegex::new(pattern)?),
        };
        Ok(&self.latest.insert(latest).1)
    }
}

fn prepare(expr: &Expr, kernel: fn(&Call, Regexes) -> Result<ArrayRef>) -> Kernel {
    let constant = constant_regex(expr).and_then(Result::ok);
    Box::new(move |call| kernel(call, Regexes { constant: constant.as_ref(), patterns: call.texts(1), latest: None }))
}

fn is_match(call: &Call, mut regexes: Regexes) -> Result<ArrayRef> {
    let (texts, first_error) = (call.texts(0), std::cell::OnceCell::new());
    let test = |row| {
        let answer = regexes.at(row).and_then(|regex| regex.is_match(texts.at(row)));
        answer.map_err(|error| first_error.set(error)).ok()
    };
    call.try_booleans(test, |_| first_error.get().cloned().unwrap_or_else(|| call.unresolved()))
}

fn extract(call: &Call, mut regexes: Regexes) -> Result<ArrayRef> {
    let (texts, groups) = (call.texts(0), call.values_or::<i32>(2, 1));
    call.try_strings(|row, out| {
        let regex = regexes.at(row)?;
        let Some(captures) = regex.matches(texts.at(row))?.next() else { return Ok(true) };
        let group = usize::try_from(groups.at(row)).ok().filter(|group| *group <= regex.groups()).ok_or_else(|| {
            let message = format!("{} has no group {}.", call.show(1, row), groups.at(row));
            Error::new("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", message)
        })?;
        out.extend(captures.get(group).map(|found| found.as_str()));
        Ok(true)
    })
}

fn count(call: &Call, mut regexes: Regexes) -> Result<ArrayRef> {
    let texts = call.texts(0);
    call.checked_numbers(|row| Ok(Some(regexes.at(row)?.matches(texts.at(row))?.count() as i32)))
}

fn position(call: &Call, mut regexes: Regexes) -> Result<ArrayRef> {
    let texts = call.texts(0);
    call.checked_numbers(|row| {
        let start = regexes.at(row)?.matches(texts.at(row))?.next().map(|captures| captures.get_match().start());
        Ok(Some(start.map_or(0, |start| texts.at(row)[..start].chars().count() as i32 + 1)))
    })
}

fn replace(call: &Call, mut regexes: Regexes) -> Result<ArrayRef> {
    let (texts, replacements, starts) = (call.texts(0), call.texts(2), call.values_or::<i32>(3, 1));
    call.try_strings(|row, out| {
        let skipped = starts.at(row).max(1) as usize - 1;
        let (kept, text) = texts.at(row).split_at(byte_offset(texts.at(row), skipped));
        let (regex, mut copied) = (regexes.at(row)?, 0);
        out.push_str(kept);
        if skipped > 0 && text.is_empty() {
            return Ok(true);
        }
        for captures in regex.matches(text)? {
            let found = captures.get_match();
            out.push_str(&text[copied..found.start()]);
            copied = found.end();
            if replacements.at(row).contains("${") {
                return Err(Error::not_implemented("A named group in a replacement"));
            }
            if !expand(replacements.at(row), regex, Some(&captures), out) {
                let message = format!("In {}, `$` must name a group, and `\\` escape something.", call.show(2, row));
                return Err(Error::new("INVALID_REGEXP_REPLACE", message));
            }
            if out.len() > LONGEST {
                break;
            }
        }
        out.push_str(&text[copied..]);
        Ok(true)
    })
}

/// Writes the replacement of a match, or answers false if it is malformed. A `$` takes all the digits that name a group.
fn expand(replacement: &str, regex: &JavaRegex, captures: Option<&Captures>, out: &mut String) -> bool {
    let mut rest = replacement.chars().peekable();
    let with_digit = |group: usize, digit: char| {
        Some(group * 10 + digit.to_digit(10)? as usize).filter(|group| *group <= regex.groups())
    };
    while let Some(character) = rest.next() {
        match character {
            '\\' if rest.peek().is_none() => return false,
            '\\' => out.extend(rest.next()),
            '$' => {
                let Some(mut group) = rest.next().and_then(|digit| with_digit(0, digit)) else { return false };
                while let Some(longer) = rest.peek().and_then(|digit| with_digit(group, *digit)) {
                    group = longer;
                    rest.next();
                }
                out.extend(captures.and_then(|captures| captures.get(group)).map(|found| found.as_str()));
            }
            _ => out.push(character),
        }
    }
    true
}
