//! Casts of arrays, maps and structs: to others of their shape, part by part, and to strings.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use planforge_ir::{DataType, Error, EvalMode, Expr, Op, Result, Value};

use crate::definition::Failure;
use crate::evaluator::apply;
use crate::kernel::{Call, Operand, field};
use crate::layout::{self, item_type};

fn inner_types(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        DataType::Array(element) => vec![element],
        DataType::Map(key, value) => vec![key, value],
        DataType::Struct(fields) => fields.iter().map(|field| &field.data_type).collect(),
        _ => Vec::new(),
    }
}

/// The casts that one of a nested type is made of. `None` if it is of no such type, or the shapes differ.
pub(super) fn parts<'a>(from: &'a DataType, to: &'a DataType) -> Option<Vec<(&'a DataType, &'a DataType)>> {
    let sources = inner_types(from);
    let targets = if *to == DataType::String { vec![to; sources.len()] } else { inner_types(to) };
    let is_alike = *to == DataType::String || std::mem::discriminant(from) == std::mem::discriminant(to);
    (from.is_nested() && is_alike && sources.len() == targets.len()).then(|| sources.into_iter().zip(targets).collect())
}

/// A part without an answer is NULL in its place, and the whole never is.
pub(super) fn failure(parts: &[(&DataType, &DataType)]) -> Failure {
    let failures: Vec<Failure> = parts.iter().map(|(from, to)| super::failure(from, to)).collect();
    match failures.iter().all(|failure| *failure == Failure::Never) {
        true => Failure::Never,
        false if failures.contains(&Failure::Raises) => Failure::Raises,
        false => Failure::Wraps,
    }
}

/// Whether the cast could make a map's key NULL.
pub(super) fn loses_keys(from: &DataType, to: &DataType, mode: EvalMode) -> bool {
    if let (DataType::Map(from, _), DataType::Map(to, _)) = (from, to)
        && mode != EvalMode::Ansi
        && !from.is_nested()
        && (super::failure(from, to).gives_null(mode) || super::is_partial(from, to))
    {
        return true;
    }
    parts(from, to).is_some_and(|parts| parts.iter().any(|(from, to)| loses_keys(from, to, mode)))
}

/// Casts the first argument.
pub(super) fn kernel(call: &Call) -> Result<ArrayRef> {
    let (from, to) = (call.arg_type(0), call.data_type());
    let part = |array: ArrayRef, from: &DataType, to: &DataType, live: Option<&BooleanBuffer>| {
        if from == to {
            return Ok(array);
        }
        let cast = |value| crate::localize(&Expr::new(Op::Cast(call.mode), vec![value], to.clone()), call.zone);
        apply(cast, array, from, live)
    };
    let text = &DataType::String;
    if let DataType::Struct(fields) = from {
        let structs = call.args[0].clone().into_array(from, call.rows)?;
        if from.is_vector() && to == text {
            let vectors = (0..call.rows).map(|row| layout::value_at(&structs, row)).collect::<Result<Vec<_>>>()?;
            return call.strings(|row, out| {
                if let Value::List(fields) = &vectors[row] {
                    crate::vector::write(fields, out);
                }
            });
        }
        let columns = parts(from, to).ok_or_else(|| call.unresolved())?.into_iter().enumerate();
        let columns = columns.map(|(place, (from, to))| part(field(&structs, place)?, from, to, call.live.as_ref()));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if to != text {
            return layout::structure(&to.to_arrow(), columns, structs.nulls().cloned(), call.rows);
        }
        return call.strings(|row, out| {
            write_all(['{', '}'], 0..fields.len(), out, |place, out| out.push_str(text_at(&columns[place], row)))
        });
    }
    let lists = call.live_lists(0)?;
    match from {
        DataType::Array(element) if to == text => {
            let texts = part(lists.items.clone(), element, text, None)?;
            call.strings(|row, out| {
                write_all(['[', ']'], lists.range(row), out, |place, out| out.push_str(text_at(&texts, place)))
            })
        }
        DataType::Map(key, value) if to == text => {
            let (keys, values) = (part(lists.field(0)?, key, text, None)?, part(lists.field(1)?, value, text, None)?);
            let entry = |place, out: &mut String| out.extend([text_at(&keys, place), " -> ", text_at(&values, place)]);
            call.strings(|row, out| write_all(['{', '}'], lists.range(row), out, entry))
        }
        _ => {
            let items = part(lists.items.clone(), &item_type(from), &item_type(to), None)?;
            if matches!(to, DataType::Map(..)) && Operand::array(field(&items, 0)?).valid(items.len()).is_some() {
                return Err(Error::new("NULL_MAP_KEY", "The cast makes a map's key NULL."));
            }
            lists.with_items(&to.to_arrow(), items)
        }
    }
}

fn text_at(texts: &ArrayRef, place: usize) -> &str {
    if texts.is_null(place) { "null" } else { texts.as_string_view().value(place) }
}

fn write_all(
    [open, close]: [char; 2],
    places: std::ops::Range<usize>,
    out: &mut String,
    write: impl Fn(usize, &mut String),
) {
    out.push(open);
    for place in places.clone() {
        out.push_str(if place == places.start { "" } else { ", " });
        write(place, out);
    }
    out.push(close);
}
