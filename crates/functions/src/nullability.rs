//! The nullability that Spark declares in a schema. It goes by the form of an expression alone, and may allow a NULL
//! that never comes. It never denies one that does.

use std::collections::HashMap;

use planforge_ir::{AggregateCall, Column, ColumnId, DataType, EvalMode, Expr, Op, Value, with_stack};

use crate::analysis::{is_case_value, root_is_nullable};
use crate::coercion::literal_text;
use crate::definition::Failure;
use crate::{aggregate, cast};

/// The functions that Spark declares nullable whatever their arguments are.
#[rustfmt::skip]
const ALWAYS_NULLABLE: &[&str] = &[
    "%", "/", "acos", "acosh", "array_join", "asin", "asinh", "atan", "atanh", "bround", "cbrt", "ceil", "cos", "cosh",
    "cot", "csc", "date_trunc", "degrees", "div", "exp", "expm1", "floor", "format_number", "from_json", "pmod", "radians",
    "rint", "round", "sec", "sign", "sin", "sinh", "sqrt", "tan", "tanh", "to_json", "trunc",
];

/// The functions whose result holds only what their first argument does.
#[rustfmt::skip]
const REARRANGING: &[&str] = &[
    "array_distinct", "array_except", "array_remove", "array_sort", "filter", "map_filter", "reverse_array", "shuffle",
    "slice", "sort_array",
];

/// Whether a value can be NULL, and the same for each of its parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nullability {
    /// Whether the value itself can be.
    pub is_nullable: bool,
    /// That of an array's element, of a map's key and value, or of a struct's fields.
    pub parts: Vec<Nullability>,
}

impl Nullability {
    /// NULL wherever the type allows one.
    pub fn anywhere(data_type: &DataType) -> Nullability {
        Nullability::uniform(data_type, true)
    }

    /// No NULL at any depth.
    pub fn nowhere(data_type: &DataType) -> Nullability {
        Nullability::uniform(data_type, false)
    }

    fn uniform(data_type: &DataType, is_nullable: bool) -> Nullability {
        let part = |data_type: &DataType| Nullability::uniform(data_type, is_nullable);
        let parts = match data_type {
            DataType::Array(element) => vec![part(element)],
            DataType::Map(key, value) => vec![Nullability { is_nullable: false, ..part(key) }, part(value)],
            DataType::Struct(fields) => fields.iter().map(|field| part(&field.data_type)).collect(),
            _ => Vec::new(),
        };
        Nullability { is_nullable, parts }
    }

    /// Exactly the NULLs that a value has.
    pub fn of_value(value: &Value, data_type: &DataType) -> Nullability {
        let parts = match (value, data_type) {
            (Value::List(items), DataType::Array(element)) => {
                vec![Nullability::any_of(element, items.iter().map(|item| Nullability::of_value(item, element)))]
            }
            (Value::List(entries), DataType::Map(key, value)) => {
                let entry = crate::layout::entry_type(key, value);
                Nullability::any_of(&entry, entries.iter().map(|item| Nullability::of_value(item, &entry))).parts
            }
            (Value::List(items), DataType::Struct(fields)) => {
                items.iter().zip(fields.iter()).map(|(item, of)| Nullability::of_value(item, &of.data_type)).collect()
            }
            _ => Nullability::nowhere(data_type).parts,
        };
        Nullability { is_nullable: value.is_null(), parts }
    }

    /// That of a value that is one of several.
    pub fn any_of(data_type: &DataType, choices: impl IntoIterator<Item = Nullability>) -> Nullability {
        choices.into_iter().fold(Nullability::nowhere(data_type), Nullability::or)
    }

    fn or(self, other: Nullability) -> Nullability {
        let parts = self.parts.into_iter().zip(other.parts).map(|(own, other)| own.or(other)).collect();
        Nullability { is_nullable: self.is_nullable || other.is_nullable, parts }
    }

    /// The same, and NULL itself if `is_nullable` says so.
    pub fn or_null(self, is_nullable: bool) -> Nullability {
        Nullability { is_nullable: self.is_nullable || is_nullable, ..self }
    }

    fn required(self) -> Nullability {
        Nullability { is_nullable: false, ..self }
    }
}

/// What is declared of some columns. Any other can be NULL anywhere.
#[derive(Clone, Debug, Default)]
pub struct Nullabilities(HashMap<ColumnId, Nullability>);

impl Nullabilities {
    /// Replaces what is declared of a column.
    pub fn set(&mut self, column: &Column, nullability: Nullability) {
        self.0.insert(column.id, nullability);
    }

    /// That of a column.
    pub fn get(&self, column: &Column) -> Nullability {
        self.0.get(&column.id).cloned().unwrap_or_else(|| Nullability::anywhere(&column.data_type))
    }

    /// That of an expression over the columns.
    pub fn of(&mut self, expr: &Expr) -> Nullability {
        let mut args: Vec<Nullability> = Vec::with_capacity(expr.args().len());
        for arg in expr.args() {
            if let (Op::Lambda(parameters), Some("transform"), [array]) = (arg.op(), expr.op().name(), &args[..]) {
                let index = Nullability::nowhere(&DataType::Int32);
                parameters
                    .iter()
                    .zip(array.parts.iter().chain([&index]))
                    .for_each(|(to, own)| self.set(to, own.clone()));
            }
            args.push(with_stack(|| self.of(arg)));
        }
        let is_forced = match expr.op() {
            Op::Column(column) | Op::Parameter(column) => return self.get(column),
            Op::Literal(value) => return Nullability::of_value(value, expr.data_type()),
            Op::Call(function) if function.name == "[]" => return subscript(expr, function.mode, args.swap_remove(0)),
            Op::Call(function) => ALWAYS_NULLABLE.contains(&function.name),
            Op::Cast(mode) => *mode == EvalMode::Try || cast_is_nullable(expr.args()[0].data_type(), expr.data_type()),
            _ => false,
        };
        let is_nullable = is_forced || root_is_nullable(expr, &|place| args[place].is_nullable);
        let parts = parts(expr, args).unwrap_or_else(|| Nullability::anywhere(expr.data_type()).parts);
        Nullability { is_nullable, parts }
    }

    /// That of an aggregate's result.
    pub fn of_aggregate(&mut self, call: &AggregateCall) -> Nullability {
        let keeps_nulls = call.args.get(1).and_then(Expr::as_literal) == Some(&Value::Boolean(false));
        let parts = match call.function.name.trim_start_matches("ordered_") {
            "collect_list" | "collect_set" => vec![self.of(&call.args[0]).required().or_null(keeps_nulls)],
            "first" | "last" | "max" | "max_by" | "merge_sets" | "min" | "min_by" | "mode" => {
                self.of(&call.args[0]).parts
            }
            "percentile" | "percentile_approx" => Nullability::nowhere(&call.data_type).parts,
            _ => Nullability::anywhere(&call.data_type).parts,
        };
        Nullability { is_nullable: aggregate::value_on_no_rows(call).is_null(), parts }
    }
}

/// Spark declares a cast nullable if it would be with ANSI mode off.
fn cast_is_nullable(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Float32 | DataType::Float64 | DataType::Decimal(..), _) if to.is_integer() => true,
        _ => !from.is_nested() && cast::failure(from, to) == Failure::Nulls,
    }
}

fn subscript(expr: &Expr, mode: EvalMode, Nullability { is_nullable, mut parts }: Nullability) -> Nullability {
    let field = |data_type: &DataType, mut parts: Vec<Nullability>| {
        let (DataType::Struct(fields), Some(name)) = (data_type, literal_text(&expr.args()[1])) else { return None };
        Some(parts.swap_remove(fields.iter().position(|field| field.name == name)?))
    };
    let found = match expr.args()[0].data_type() {
        DataType::Array(_) if expr.args()[1].data_type().is_integer() => parts.pop().map(|element| {
            element.or_null(mode != EvalMode::Ansi || expr.args()[1].as_literal().is_none_or(Value::is_null))
        }),
        DataType::Array(of) => parts.pop().and_then(|element| {
            Some(Nullability {
                is_nullable: false,
                parts: vec![field(of, element.parts)?.or_null(element.is_nullable)],
            })
        }),
        DataType::Map(..) => parts.pop().map(|value| value.or_null(true)),
        other => field(other, parts),
    };
    found.unwrap_or_else(|| Nullability::anywhere(expr.data_type())).or_null(is_nullable)
}

/// Those of a nested result, unless they can all be NULL.
fn parts(expr: &Expr, mut args: Vec<Nullability>) -> Option<Vec<Nullability>> {
    let (data_type, count) = (expr.data_type(), args.len());
    let every_other = |start: usize| args.iter().skip(start).step_by(2).cloned();
    Some(match (expr.op().name(), data_type) {
        _ if !data_type.is_nested() => Vec::new(),
        (None, _) if matches!(expr.op(), Op::Lambda(_)) => args.pop()?.parts,
        (Some("case"), _) => {
            let values = args.into_iter().enumerate().filter(|(place, _)| is_case_value(*place, count));
            Nullability::any_of(data_type, values.map(|(_, value)| value)).parts
        }
        (Some("array_union" | "coalesce" | "concat_arrays" | "map_concat"), _) => {
            Nullability::any_of(data_type, args).parts
        }
        (Some(name), _) if REARRANGING.contains(&name) => args.swap_remove(0).parts,
        (Some("array"), DataType::Array(element)) => vec![Nullability::any_of(element, args)],
        (Some("array_repeat"), _) => vec![args.swap_remove(0)],
        (Some("array_compact"), _) => vec![args.swap_remove(0).parts.pop()?.required()],
        (Some("flatten"), _) => args.swap_remove(0).parts.pop()?.parts,
        (Some("element_at"), _) => args.swap_remove(0).parts.pop()?.parts,
        (Some("transform"), _) => vec![args.pop()?],
        (Some("named_struct"), _) => every_other(1).collect(),
        (Some("map"), DataType::Map(key, value)) => {
            vec![Nullability::any_of(key, every_other(0)).required(), Nullability::any_of(value, every_other(1))]
        }
        (Some("map_from_arrays"), _) => vec![args[0].parts.pop()?.required(), args[1].parts.pop()?],
        (Some("map_entries"), _) => vec![args.pop()?.required()],
        (Some("arrays_zip"), DataType::Array(entry)) => vec![Nullability::anywhere(entry).required()],
        (Some("sequence" | "split"), _) => Nullability::nowhere(data_type).parts,
        _ => return None,
    })
}
