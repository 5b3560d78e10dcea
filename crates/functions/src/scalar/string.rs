//! Functions that measure strings or build new ones. Lengths count characters.

use arrow::array::ArrayRef;
use planforge_ir::DataType::{Binary, Int32, Int64, String as Text};
use planforge_ir::{Error, EvalMode, Expr, Result};

use super::substring::{byte_offset, part};
use crate::coercion::{literal_integer, text_or_binary};
use crate::definition::{Definition, Failure, MANY, Nulls, function, generic};
use crate::kernel::{Call, LONGEST, Operand, join_into};
use crate::registry::typed_call;

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        measure("length", "The number of characters, or of a binary's bytes.")
            .aliases(&["char_length", "character_length", "len"])
            .kernel(|call| match call.arg_type(0) {
                Binary => size(call, 1),
                _ => {
                    let texts = call.texts(0);
                    call.numbers(|row| texts.at(row).chars().count() as i32)
                }
            }),
        measure("octet_length", "The number of bytes.").kernel(|call| size(call, 1)),
        measure("bit_length", "The number of bits.").kernel(|call| size(call, 8)),
        function("lower", [Text], Text, "The string in lower case.")
            .aliases(&["lcase"])
            .kernel(|call| change_case(call, str::make_ascii_lowercase, str::to_lowercase)),
        function("upper", [Text], Text, "The string in upper case.")
            .aliases(&["ucase"])
            .kernel(|call| change_case(call, str::make_ascii_uppercase, str::to_uppercase)),
        function(
            "initcap",
            [Text],
            Text,
            "The string in lower case, with a capital at its start and after each space.",
        )
        .kernel(|call| rewrite(call, |_, text, out| capitalize(text, out))),
        generic("concat", 0..=MANY, "The strings or binaries, one after another.", |args, mode| {
            let data_type = text_or_binary(&args);
            typed_call("concat", args, std::slice::from_ref(&data_type), data_type.clone(), mode)
        })
        .aliases(&["||"])
        .kernel(concat),
        function("concat_ws", [Text], Text, "The later strings that are not NULL, with the first between them.")
            .arity(1..=MANY)
            .nulls(Nulls::Custom(|nullable| nullable[0]))
            .kernel(concat_with_separator),
        generic("reverse", 1..=1, "The characters, or a binary's bytes, from last to first.", |args, mode| {
            let data_type = text_or_binary(&args);
            typed_call("reverse", args, std::slice::from_ref(&data_type), data_type.clone(), mode)
        })
        .kernel(reverse),
        function("repeat", [Text, Int32], Text, "The string so many times.").fails(Failure::Raises).kernel(repeat),
        function("space", [Int32], Text, "So many spaces.").fails_by(|call| unless_short(&call.args()[0])).kernel(
            |call| {
                let counts = call.values::<i32>(0);
                call.strings(|row, out| out.extend(std::iter::repeat_n(' ', counts.at(row).max(0) as usize)))
            },
        ),
        padding("lpad", "The string cut to a length, or filled up to it on the left with spaces or another string.")
            .kernel(|call| pad(call, true)),
        padding("rpad", "`lpad`, filling on the right.").kernel(|call| pad(call, false)),
        function("replace", [Text, Text, Text], Text, "The string with each second one removed, or made the third.")
            .arity(2..=3)
            .kernel(replace),
        function(
            "translate",
            [Text, Text, Text],
            Text,
            "The string with each character of the second made the one at its place in the third, or removed.",
        )
        .kernel(translate),
        generic(
            "overlay",
            3..=4,
            "The string with the second put at a position, in place of as many characters or an optional number.",
            |args, mode| {
                refuse_binary("overlay", &args[..2])?;
                typed_call("overlay", args, &[Text, Text, Int32], Text, mode)
            },
        )
        .kernel(overlay),
        function("ascii", [Text], Int32, "The code point of the first character, or 0.").kernel(|call| {
            let texts = call.texts(0);
            call.numbers(|row| texts.at(row).chars().next().map_or(0, |first| first as i32))
        }),
        function("chr", [Int64], Text, "The character with a code, modulo 256. A negative code gives none.")
            .aliases(&["char"])
            .kernel(|call| {
                let codes = call.values::<i64>(0);
                call.strings(|row, out| out.extend((codes.at(row) >= 0).then(|| char::from(codes.at(row) as u8))))
            }),
    ]
}

fn measure(name: &'static str, doc: &'static str) -> Definition {
    generic(name, 1..=1, doc, move |args, mode| {
        let data_type = text_or_binary(&args);
        typed_call(name, args, &[data_type], Int32, mode)
    })
}

fn size(call: &Call, units_per_byte: i32) -> Result<ArrayRef> {
    let bytes = call.args[0].bytes();
    call.numbers(|row| (bytes.at(row).len() as i32).wrapping_mul(units_per_byte))
}

/// Writes a string for the first argument's in each row.
fn rewrite(call: &Call, write: impl Fn(usize, &str, &mut String)) -> Result<ArrayRef> {
    let texts = call.texts(0);
    call.strings(|row, out| write(row, texts.at(row), out))
}

fn change_case(call: &Call, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Result<ArrayRef> {
    rewrite(call, |_, text, out| {
        if text.is_ascii() {
            out.push_str(text);
            ascii(out);
        } else {
            *out = unicode(text);
        }
    })
}

fn capitalize(text: &str, out: &mut String) {
    for word in text.split_inclusive(' ') {
        let Some(first) = word.chars().next() else { continue };
        push_title_case(first, out);
        // The whole word is lowered, since the form of a sigma depends on what comes before it.
        out.extend(word.to_lowercase().chars().skip(first.to_lowercase().count()));
    }
}

/// The standard library has no title case, which is upper case but for digraphs, ligatures, Georgian and iotas.
fn push_title_case(letter: char, out: &mut String) {
    match letter {
        'Ǆ'..='ǌ' => out.push(['ǅ', 'ǈ', 'ǋ'][(letter as usize - 'Ǆ' as usize) / 3]),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        'ა'..='ჿ' | 'ᾼ' | 'ῌ' | 'ῼ' => out.push(letter),
        'ᾀ'..='ᾯ' => out.extend(char::from_u32(letter as u32 | 8)),
        'ᾳ' | 'ῃ' | 'ῳ' => out.extend(char::from_u32(letter as u32 + 9)),
        'ŉ' => out.extend(letter.to_uppercase()),
        _ => {
            let mut upper = letter.to_uppercase();
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase).map(|rest| if rest == 'ι' { '\u{345}' } else { rest }));
        }
    }
}

fn concat(call: &Call) -> Result<ArrayRef> {
    if *call.data_type() == Binary {
        let parts: Vec<_> = call.args.iter().map(Operand::bytes).collect();
        return call.binaries(|row, out| parts.iter().for_each(|part| out.extend_from_slice(part.at(row))));
    }
    let parts: Vec<_> = call.args.iter().map(Operand::texts).collect();
    call.strings(|row, out| out.extend(parts.iter().map(|part| part.at(row))))
}

fn concat_with_separator(call: &Call) -> Result<ArrayRef> {
    let (separators, parts) = (call.texts(0), call.args[1..].iter().map(Operand::texts).collect::<Vec<_>>());
    call.try_strings(|row, out| {
        let Some(separator) = separators.get(row) else { return Ok(false) };
        join_into(out, parts.iter().filter_map(|part| part.get(row)), separator);
        Ok(true)
    })
}

fn reverse(call: &Call) -> Result<ArrayRef> {
    if *call.data_type() == Binary {
        let bytes = call.args[0].bytes();
        return call.binaries(|row, out| out.extend(bytes.at(row).iter().rev()));
    }
    rewrite(call, |_, text, out| out.extend(text.chars().rev()))
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let (texts, counts) = (call.texts(0), call.values::<i32>(1));
    call.try_strings(|row, out| {
        let (text, count) = (texts.at(row), counts.at(row).max(0) as usize);
        if text.len() * count > LONGEST {
            return Err(call.too_long());
        }
        *out = text.repeat(count);
        Ok(true)
    })
}

fn refuse_binary(name: &str, args: &[Expr]) -> Result<()> {
    match text_or_binary(args) {
        Binary => Err(Error::not_implemented(format_args!("`{name}` of a BINARY"))),
        _ => Ok(()),
    }
}

fn padding(name: &'static str, doc: &'static str) -> Definition {
    let resolve = move |args: Vec<Expr>, mode: EvalMode| {
        refuse_binary(name, &args.iter().step_by(2).cloned().collect::<Vec<_>>())?;
        typed_call(name, args, &[Text, Int32, Text], Text, mode)
    };
    generic(name, 2..=3, doc, resolve).fails_by(|call| unless_short(&call.args()[1]))
}

/// A length from a column must stay behind its guard, since each row could take gigabytes.
fn unless_short(length: &Expr) -> Failure {
    Failure::Raises.unless(literal_integer(length).is_some_and(|length| length <= LONGEST as i64 / 4))
}

fn pad(call: &Call, on_left: bool) -> Result<ArrayRef> {
    let (texts, lengths, fillers) = (call.texts(0), call.values::<i32>(1), call.text_or(2, " "));
    call.try_strings(|row, out| {
        let (text, length, filler) = (texts.at(row), lengths.at(row).max(0) as usize, fillers(row));
        let text = &text[..byte_offset(text, length)];
        let (missing, period) = (length - text.chars().count(), filler.chars().count().max(1));
        if text.len() + missing / period * filler.len() > LONGEST {
            return Err(call.too_long());
        }
        out.push_str(if on_left { "" } else { text });
        out.extend(filler.chars().cycle().take(missing));
        out.push_str(if on_left { text } else { "" });
        Ok(true)
    })
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (sought, replacements) = (call.texts(1), call.text_or(2, ""));
    rewrite(call, |row, text, out| {
        if sought.at(row).is_empty() {
            return out.push_str(text);
        }
        join_into(out, text.split(sought.at(row)), replacements(row));
    })
}

/// To Spark, a replacement by NUL is a removal.
fn translate(call: &Call) -> Result<ArrayRef> {
    let (sought, replacements) = (call.texts(1), call.texts(2));
    rewrite(call, |row, text, out| {
        out.extend(text.chars().filter_map(|character| match sought.at(row).chars().position(|c| c == character) {
            Some(place) => replacements.at(row).chars().nth(place).filter(|replacement| *replacement != '\0'),
            None => Some(character),
        }))
    })
}

fn overlay(call: &Call) -> Result<ArrayRef> {
    let (patches, positions, lengths) = (call.texts(1), call.values::<i32>(2), call.values_or(3, -1));
    rewrite(call, |row, text, out| {
        let (patch, position) = (patches.at(row), positions.at(row));
        let length = if lengths.at(row) < 0 { patch.chars().count() as i32 } else { lengths.at(row) };
        let after = part(text, position.saturating_add(length).max(-i32::MAX), i32::MAX);
        out.extend([part(text, 1, position.saturating_sub(1)), patch, after]);
    })
}
