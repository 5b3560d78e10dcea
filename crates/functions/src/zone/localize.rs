//! Puts the session's time zone into an expression. An operation that depends on it becomes its zoned form, such as
//! `hour_in_zone(t, 'Asia/Tokyo')`, which runs the same kernel with `Call::zone` set. No rule or backend that knows the
//! plain operation can then mistake it for that.

use std::cell::RefCell;
use std::collections::HashSet;

use planforge_ir::DataType::{self, Array, Date, Map, String as Text, Struct, Timestamp, TimestampNtz};
use planforge_ir::{EvalMode, Expr, Function, Op, Value, with_stack};

use super::Zone;
use crate::analysis::root_failure;
use crate::coercion::literal_text;
use crate::definition::{Definition, Kernel, MANY, generic};
use crate::kernel::Call;
use crate::{cast, registry};

const ZONED_CAST: &str = "cast_in_zone";

/// Each function whose kernel reads `Call::zone`, and the name of its zoned form.
const ZONED: [(&str, &str); 16] = [
    ("+", "add_in_zone"),
    ("-", "subtract_in_zone"),
    ("hour", "hour_in_zone"),
    ("minute", "minute_in_zone"),
    ("second", "second_in_zone"),
    ("second_with_fraction", "second_with_fraction_in_zone"),
    ("months_between", "months_between_in_zone"),
    ("date_trunc", "date_trunc_in_zone"),
    ("date_format", "date_format_in_zone"),
    ("to_timestamp", "to_timestamp_in_zone"),
    ("timestampadd", "timestampadd_in_zone"),
    ("timestampdiff", "timestampdiff_in_zone"),
    ("current_timezone", "current_timezone_in_zone"),
    ("sequence", "sequence_in_zone"),
    ("to_json", "to_json_in_zone"),
    ("from_json", "from_json_in_zone"),
];

/// An expression that was resolved for UTC, with the same meaning in a zone. Doing it again changes nothing.
/// Subqueries' plans are not entered.
pub fn localize(expr: &Expr, zone: Zone) -> Expr {
    localize_rest(expr, zone, &|_| false)
}

/// [`localize`] for the steps of building an expression. It skips its earlier results, so a chain takes linear time.
#[derive(Default)]
pub struct Localizer {
    results: RefCell<HashSet<(Zone, Expr)>>,
}

impl Localizer {
    /// What [`localize`] gives.
    pub fn localize(&self, expr: &Expr, zone: Zone) -> Expr {
        let result = localize_rest(expr, zone, &|part| self.results.borrow().contains(&(zone, part.clone())));
        self.results.borrow_mut().insert((zone, result.clone()));
        result
    }
}

fn localize_rest(expr: &Expr, zone: Zone, is_done: &dyn Fn(&Expr) -> bool) -> Expr {
    if zone == Zone::UTC || matches!(expr.op(), Op::Column(_) | Op::Literal(_)) || is_done(expr) {
        return expr.clone();
    }
    let mut args: Vec<Expr> = with_stack(|| expr.args().iter().map(|arg| localize_rest(arg, zone, is_done)).collect());
    let Some(function) = zoned_form(expr, zone) else { return expr.with_args(args) };
    args.push(Expr::literal(Value::String(zone.to_string().into()), Text));
    Expr::new(Op::Call(function), args, expr.data_type().clone())
}

fn zoned_form(expr: &Expr, zone: Zone) -> Option<Function> {
    match *expr.op() {
        Op::Cast(mode) if !zone.is_utc() && affects_cast(expr.args()[0].data_type(), expr.data_type()) => {
            Some(Function { name: ZONED_CAST, mode })
        }
        Op::Call(Function { name: plain, mode }) => {
            let (_, name) = ZONED.into_iter().find(|(name, _)| *name == plain)?;
            let has_instants = expr.args().iter().chain([expr]).any(|part| holds_instants(part.data_type()));
            let is_affected = match plain {
                // These can write the zone's name.
                "current_timezone" | "date_format" => true,
                // A sequence of dates steps through their midnights.
                "sequence" => !zone.is_utc() && (has_instants || expr.data_type().contains(&|part| *part == Date)),
                _ => !zone.is_utc() && has_instants,
            };
            is_affected.then_some(Function { name, mode })
        }
        _ => None,
    }
}

fn holds_instants(data_type: &DataType) -> bool {
    data_type.contains(&|part| *part == Timestamp)
}

/// Whether the result of a cast depends on the zone.
pub(crate) fn affects_cast(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (Text | Date | TimestampNtz, Timestamp) | (Timestamp, Date | TimestampNtz) => true,
        (_, Text) => holds_instants(from),
        (Array(from), Array(to)) => affects_cast(from, to),
        (Map(key, value), Map(new_key, new_value)) => affects_cast(key, new_key) || affects_cast(value, new_value),
        (Struct(from), Struct(to)) => from.iter().zip(to.iter()).any(|(a, b)| affects_cast(&a.data_type, &b.data_type)),
        _ => false,
    }
}

/// The zoned forms of casts and of these functions.
pub(crate) fn zoned_definitions(plain: &[Definition]) -> Vec<Definition> {
    let functions = ZONED.into_iter().filter_map(|(plain_name, name)| {
        let plain = plain.iter().find(|definition| definition.name == plain_name)?;
        let resolve = move |mut args: Vec<Expr>, mode| {
            let zone = Zone::parse(args.pop().as_ref().and_then(literal_text).unwrap_or_default())?;
            Ok(localize(&registry::resolve(plain_name, args, mode)?, zone))
        };
        Some(generic(name, 1..=MANY, plain.doc, resolve).nulls(plain.nulls))
    });
    let cast = generic(ZONED_CAST, 2..=2, "A cast in a time zone.", |_, _| Err(registry::unknown(ZONED_CAST)));
    let complete =
        |form: Definition| form.internal().fails_by(|call| root_failure(&plain_form(call)).0).prepared(prepare);
    functions.chain([cast]).map(complete).collect()
}

/// The root operation for an engine whose own time zone is `zone`, unless it is meant for another.
pub fn unlocalize(expr: &Expr, zone: Zone) -> Option<Expr> {
    if !expr.op().name().is_some_and(|name| name.ends_with("_in_zone")) {
        return (zone == Zone::UTC || zoned_form(expr, zone).is_none()).then(|| expr.clone());
    }
    (literal_text(expr.args().last()?)? == zone.to_string()).then(|| plain_form(expr))
}

fn plain_form(zoned: &Expr) -> Expr {
    let mode = if let Op::Call(function) = zoned.op() { function.mode } else { EvalMode::Ansi };
    let plain = ZONED.into_iter().find(|(_, name)| Some(*name) == zoned.op().name());
    let op = plain.map_or(Op::Cast(mode), |(name, _)| Op::Call(Function { name, mode }));
    Expr::new(op, zoned.args()[..zoned.args().len() - 1].to_vec(), zoned.data_type().clone())
}

fn prepare(zoned: &Expr) -> Kernel {
    let plain = plain_form(zoned);
    let zone = Zone::parse(zoned.args().last().and_then(literal_text).unwrap_or_default());
    let kernel = match plain.op() {
        Op::Call(function) if let Some(definition) = registry::find(function.name) => definition.compile(&plain),
        _ => Ok(Box::new(cast::kernel) as Kernel),
    };
    Box::new(move |call| {
        let (args, nulls, live) = (&call.args[..plain.args().len()], call.nulls.clone(), call.live.clone());
        kernel.as_ref().map_err(Clone::clone)?(&Call { expr: &plain, args, zone: zone.clone()?, nulls, live, ..*call })
    })
}
