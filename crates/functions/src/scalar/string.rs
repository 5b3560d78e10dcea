//! String functions. Positions and lengths count characters, from 1.

use arrow::array::ArrayRef;
use planforge_ir::DataType::{Binary, Int32, String as Text};
use planforge_ir::{Expr, Result};

use crate::coercion::implicit;
use crate::definition::{Definition, function, generic};
use crate::kernel::Call;
use crate::registry::call;

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        generic(
            "substring",
            2..=3,
            "The part from a position, which counts from the end if negative, of an optional length.",
            |args, mode| {
                let data_type = if *args[0].data_type() == Binary { Binary } else { Text };
                let args = args
                    .into_iter()
                    .zip([&data_type, &Int32, &Int32])
                    .map(|(arg, to)| implicit("substring", arg, to, mode));
                Ok(call("substring", args.collect::<Result<Vec<Expr>>>()?, data_type.clone(), mode))
            },
        )
        .aliases(&["substr"])
        .kernel(substring),
        function("lower", [Text], Text, "The string in lower case.").aliases(&["lcase"]).kernel(|call| {
            let texts = call.texts(0);
            call.strings(|row, out| out.push_str(&texts.at(row).to_lowercase()))
        }),
    ]
}

/// The byte at which a string's character with this index starts, or its length.
#[inline]
pub(super) fn byte_offset(text: &str, characters: usize) -> usize {
    let ascii = characters.min(text.len());
    if text.as_bytes()[..ascii].is_ascii() {
        return ascii;
    }
    text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
}

/// How many units `substring` skips and takes. A start before the string uses up some of the length.
#[inline]
fn window(position: i32, length: i32, total: impl FnOnce() -> usize) -> (usize, usize) {
    let start = if position < 0 { total() as i64 + i64::from(position) } else { i64::from(position.max(1)) - 1 };
    let end = start + i64::from(length);
    (start.max(0) as usize, (end - start.max(0)).max(0) as usize)
}

fn substring(call: &Call) -> Result<ArrayRef> {
    let (positions, lengths) = (call.values(1), call.values_or(2, i32::MAX));
    if *call.data_type() == Binary {
        let bytes = call.args[0].bytes();
        return call.binaries(|row, out| {
            let (skip, take) = window(positions.at(row), lengths.at(row), || bytes.at(row).len());
            out.extend(bytes.at(row).iter().skip(skip).take(take));
        });
    }
    call.substrings(|row, text| {
        let (skip, take) = window(positions.at(row), lengths.at(row), || text.chars().count());
        let rest = &text[byte_offset(text, skip)..];
        &rest[..byte_offset(rest, take)]
    })
}
