//! Functions that cut a string into an array or a map, and join an array into a string.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, AsArray, StringViewBuilder};
use planforge_ir::DataType::{self, Array, Int32, String as Text};
use planforge_ir::{Error, EvalMode, Expr, Result, Value};

use super::array_type;
use super::map::finish_map;
use crate::coercion::{implicit, literal_integer, literal_text};
use crate::definition::{Definition, Failure, Kernel, function};
use crate::java_regex::JavaRegex;
use crate::kernel::{Call, join_into};
use crate::registry::resolve;

pub(super) fn definitions() -> Vec<Definition> {
    let strings = || array_type(Text);
    vec![
        function(
            "split",
            [Text, Text, Int32],
            strings(),
            "The parts between the matches of a regular expression, and at most so many if a limit is given.",
        )
        .arity(2..=3)
        .fails_by(|call| Failure::Raises.unless(is_total(&call.args()[1], 0)))
        .prepared(|expr| prepare(expr, split)),
        function("regexp_extract_all", [Text, Text, Int32], strings(), "A group of each match, by default the first.")
            .arity(2..=3)
            .fails_by(|call| {
                let group = call.args().get(2).map_or(Some(1), literal_integer);
                Failure::Raises.unless(group.is_some_and(|group| is_total(&call.args()[1], group)))
            })
            .prepared(|expr| prepare(expr, extract_all)),
        function(
            "str_to_map",
            [Text],
            DataType::Map(Text.into(), Text.into()),
            "A map of a string, cut into entries and then keys and values by regular expressions: `,` and `:`.",
        )
        .arity(1..=3)
        .fails(Failure::Raises)
        .prepared(|expr| prepare(expr, to_map)),
        function(
            "array_join",
            [strings(), Text],
            Text,
            "The elements with a string between them. A NULL is left out, or written as an optional string.",
        )
        .arity(2..=3)
        .kernel(join),
    ]
}

/// `concat_ws` with arrays among its arguments, whose elements count as arguments.
pub(super) fn join_all(args: &[Expr], mode: EvalMode) -> Result<Expr> {
    let parts = args[1..].iter().map(|arg| match arg.data_type() {
        Array(_) => {
            let nothing = Expr::literal(Value::List([].into()), array_type(Text));
            resolve("coalesce", vec![implicit("concat_ws", arg.clone(), &array_type(Text), mode)?, nothing], mode)
        }
        _ => resolve("array", vec![implicit("concat_ws", arg.clone(), &Text, mode)?], mode),
    });
    let separator = implicit("concat_ws", args[0].clone(), &Text, mode)?;
    resolve("array_join", vec![resolve("concat_arrays", parts.collect::<Result<_>>()?, mode)?, separator], mode)
}

fn join(call: &Call) -> Result<ArrayRef> {
    let (lists, separators) = (call.lists(0), call.texts(1));
    let (elements, fillers) = (lists.items.as_string_view(), call.args.get(2).map(|filler| filler.texts()));
    call.strings(|row, out| {
        let text = |place| if lists.is_null_item(place) { Some(fillers?.at(row)) } else { Some(elements.value(place)) };
        join_into(out, lists.range(row).filter_map(text), separators.at(row));
    })
}

/// Whether the argument is a regular expression that has this group, and matches every string without an error.
fn is_total(pattern: &Expr, group: i64) -> bool {
    let regex = literal_text(pattern).and_then(|pattern| JavaRegex::new(pattern).ok());
    regex.is_some_and(|regex| regex.is_total() && (0..=regex.groups() as i64).contains(&group))
}

struct Pattern {
    text: String,
    regex: JavaRegex,
    /// The one character that it matches, if it is so simple.
    character: Option<char>,
}

impl Pattern {
    fn new(text: &str) -> Result<Pattern> {
        let character = match *text.chars().take(3).collect::<Vec<_>>() {
            [plain] if !".$|()[{^?*+\\".contains(plain) => Some(plain),
            ['\\', escaped] if escaped.is_ascii_punctuation() => Some(escaped),
            _ => None,
        };
        Ok(Pattern { text: text.to_owned(), regex: JavaRegex::new(text)?, character })
    }

    /// Gives `add` at most `most` parts. As in Java, an empty match at the start cuts nothing off.
    fn split<'a>(&self, text: &'a str, most: usize, mut add: impl FnMut(&'a str)) -> Result<()> {
        if let Some(character) = self.character {
            text.splitn(most, character).for_each(add);
            return Ok(());
        }
        let mut start = 0;
        let cuts = self.regex.matches(text)?.map(|captures| captures.get_match().range());
        // To Spark, the empty pattern cuts only between characters.
        for cut in cuts.filter(|cut| cut.end > 0 && (cut.start < text.len() || !self.text.is_empty())).take(most - 1) {
            add(&text[start..cut.start]);
            start = cut.end;
        }
        add(&text[start..]);
        Ok(())
    }
}

/// The patterns of one argument: its constant, or else the latest row's.
struct Patterns<'a> {
    constant: Option<&'a Pattern>,
    latest: Option<Pattern>,
}

impl Patterns<'_> {
    fn of(&mut self, text: &str) -> Result<&Pattern> {
        if let Some(constant) = self.constant {
            return Ok(constant);
        }
        let latest = self.latest.take().filter(|latest| latest.text == text).map_or_else(|| Pattern::new(text), Ok)?;
        Ok(self.latest.insert(latest))
    }
}

fn prepare(expr: &Expr, kernel: fn(&Call, [Patterns; 2]) -> Result<ArrayRef>) -> Kernel {
    let constants = [(1, ","), (2, ":")].map(|(place, default)| {
        expr.args().get(place).map_or(Some(default), literal_text).and_then(|text| Pattern::new(text).ok())
    });
    Box::new(move |call| {
        kernel(call, constants.each_ref().map(|own| Patterns { constant: own.as_ref(), latest: None }))
    })
}

fn split(call: &Call, [mut patterns, _]: [Patterns; 2]) -> Result<ArrayRef> {
    let (texts, written, limits) = (call.texts(0), call.texts(1), call.values_or::<i32>(2, 0));
    let mut parts = StringViewBuilder::with_capacity(call.rows);
    let shape = call.shape(|row| {
        let most = if limits.at(row) > 0 { limits.at(row) as usize } else { usize::MAX };
        patterns.of(written.at(row))?.split(texts.at(row), most, |part| parts.append_value(part))?;
        Ok(Some(parts.len()))
    })?;
    call.finish_lists(shape, Arc::new(parts.finish()))
}

fn extract_all(call: &Call, [mut patterns, _]: [Patterns; 2]) -> Result<ArrayRef> {
    let (texts, written, groups) = (call.texts(0), call.texts(1), call.values_or::<i32>(2, 1));
    let mut parts = StringViewBuilder::with_capacity(call.rows);
    let shape = call.shape(|row| {
        let regex = &patterns.of(written.at(row))?.regex;
        for captures in regex.matches(texts.at(row))? {
            let group = usize::try_from(groups.at(row)).ok().filter(|group| *group <= regex.groups());
            let missing = || format!("{} has no group {}.", call.show(1, row), groups.at(row));
            let group = group.ok_or_else(|| Error::new("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", missing()))?;
            parts.append_value(captures.get(group).map_or("", |found| found.as_str()));
        }
        Ok(Some(parts.len()))
    })?;
    call.finish_lists(shape, Arc::new(parts.finish()))
}

fn to_map(call: &Call, [mut between, mut within]: [Patterns; 2]) -> Result<ArrayRef> {
    let (texts, outer, inner) = (call.texts(0), call.text_or(1, ","), call.text_or(2, ":"));
    let (mut keys, mut values, mut entries) = (StringViewBuilder::new(), StringViewBuilder::new(), Vec::new());
    let shape = call.shape(|row| {
        between.of(outer(row))?.split(texts.at(row), usize::MAX, |entry| entries.push(entry))?;
        for entry in entries.drain(..) {
            let mut sides = (None, None);
            within.of(inner(row))?.split(entry, 2, |side| match sides.0 {
                None => sides.0 = Some(side),
                Some(_) => sides.1 = Some(side),
            })?;
            keys.append_option(sides.0);
            values.append_option(sides.1);
        }
        Ok(Some(keys.len()))
    })?;
    finish_map(call, shape, Arc::new(keys.finish()), Arc::new(values.finish()))
}
