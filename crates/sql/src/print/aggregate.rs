//! Aggregates and window functions in Spark SQL. Our own partial, merging and ordered ones are composed from Spark's.

use planforge_ir::{
    AggregateCall, DataType, Error, EvalMode, Expr, Frame, FrameBound, Op, Result, Value, Window, WindowFunction,
};

use super::expression::{Dialect, other_setting};
use super::order_by;
use super::spelling::{column, type_name};

/// The clauses that follow each of Spark's aggregates within one of ours.
struct Clauses {
    distinct: &'static str,
    filter: String,
    over: String,
}

impl Clauses {
    fn call(&self, name: &str, args: &[String]) -> String {
        self.call_with(name, args, "", "")
    }

    fn call_with(&self, name: &str, args: &[String], order: &str, nulls: &str) -> String {
        let Clauses { distinct, filter, over } = self;
        let order = if order.is_empty() { String::new() } else { format!(" WITHIN GROUP (ORDER BY {order})") };
        format!("{name}({distinct}{}){order}{filter}{nulls}{over}", args.join(", "))
    }
}

fn is_set(call: &AggregateCall, place: usize) -> bool {
    call.args.get(place).and_then(Expr::as_literal) == Some(&Value::Boolean(true))
}

impl Dialect {
    /// `over` is its window, if it has one.
    pub fn aggregate(self, call: &AggregateCall, over: Option<&str>) -> Result<String> {
        let (name, mode, mut args) = (call.function.name, call.function.mode, self.all(&call.args)?);
        let mut filter = call.filter.as_ref();
        let skips_nulls = |filter: &&Expr| *filter.op() == Op::IsNotNull && filter.args() == call.args;
        if matches!(name, "first" | "last") && filter.take_if(|filter| skips_nulls(filter)).is_some() {
            args.push("true".to_owned());
        }
        let clauses = Clauses {
            distinct: if call.distinct { "DISTINCT " } else { "" },
            filter: self.all(filter)?.iter().map(|filter| format!(" FILTER (WHERE {filter})")).collect(),
            over: over.map(|over| format!(" OVER ({over})")).unwrap_or_default(),
        };
        let typed = |text: String| {
            format!(
                "{}({text} AS {})",
                if mode == EvalMode::Try { "TRY_CAST" } else { "CAST" },
                type_name(&call.data_type)
            )
        };
        let sorted = |place: usize| format!("{} {}", args[0], if is_set(call, place) { "DESC" } else { "ASC" });
        Ok(match name {
            "count" if args.is_empty() => clauses.call(name, &["1".to_owned()]),
            "sum" | "avg" if mode == EvalMode::Try => clauses.call(&format!("try_{name}"), &args),
            "sum" | "avg" if mode != self.mode && call.data_type.is_numeric() && !call.data_type.is_float() => {
                return Err(other_setting(name, "ANSI mode"));
            }
            "partial_sum" if *call.args[0].data_type() == DataType::Int64 => {
                clauses.call("sum", &[typed(args[0].clone())])
            }
            "partial_sum" | "merge_sum" => {
                typed(clauses.call(if mode == EvalMode::Try { "try_sum" } else { "sum" }, &args))
            }
            "merge_count" => format!("coalesce({}, 0L)", clauses.call("sum", &args)),
            "merge_avg" => {
                format!("try_divide({}, {})", typed(clauses.call("sum", &args[..1])), clauses.call("sum", &args[1..]))
            }
            "merge_sets" => format!("array_distinct(flatten({}))", clauses.call("collect_list", &args)),
            "collect_list" | "collect_set" if args.len() == 2 => {
                clauses.call_with(name, &args[..1], "", " RESPECT NULLS")
            }
            "mode" => clauses.call(name, &[args[0].clone(), "true".to_owned()]),
            "ordered_mode" => clauses.call_with("mode", &[], &sorted(1), ""),
            "percentile_cont" | "percentile_disc" => clauses.call_with(name, &args[1..2], &sorted(2), ""),
            "percentile_approx" => typed(clauses.call(name, &args)),
            _ if name == "top" || name.starts_with("ordered_") => ordered(call, &args, &clauses)?,
            _ => clauses.call(name, &args),
        })
    }

    pub fn window_call(self, window: &Window, function: &WindowFunction) -> Result<String> {
        let partition = Vec::from_iter(window.partition.iter().map(column)).join(", ");
        let mut over = Vec::from_iter((!partition.is_empty()).then(|| format!("PARTITION BY {partition}")));
        let is_whole = |frame: &Frame| (&frame.start, &frame.end) == (&FrameBound::Unbounded, &FrameBound::Unbounded);
        let is_unordered = matches!(function, WindowFunction::Aggregate(_, frame) if is_whole(frame));
        match window.order.is_empty() {
            true if is_unordered => {}
            true => over.push("ORDER BY true".to_owned()),
            false => over.push(order_by(&window.order, "")),
        }
        if let Some(frame) = function.frame().filter(|_| !(is_unordered && window.order.is_empty())) {
            let is_range = [&frame.start, &frame.end]
                .iter()
                .any(|bound| matches!(bound, FrameBound::Peers | FrameBound::Value(_)));
            let (start, end) =
                (self.bound(window, &frame.start, "PRECEDING")?, self.bound(window, &frame.end, "FOLLOWING")?);
            over.push(format!("{} BETWEEN {start} AND {end}", if is_range { "RANGE" } else { "ROWS" }));
        }
        let (over, nulls) = (over.join(" "), |ignores: &bool| if *ignores { " IGNORE NULLS" } else { "" });
        let (args, nulls) = match function {
            WindowFunction::Aggregate(call, _) => return self.aggregate(call, Some(&over)),
            WindowFunction::Ntile(buckets) => (buckets.to_string(), ""),
            WindowFunction::Lead { value, rows, default, ignore_nulls } => {
                (format!("{}, {}, {}", self.expr(value)?, rows.abs(), self.expr(default)?), nulls(ignore_nulls))
            }
            WindowFunction::Nth { value, place, ignore_nulls, .. } => {
                (format!("{}, {place}", self.expr(value)?), nulls(ignore_nulls))
            }
            _ => (String::new(), ""),
        };
        Ok(format!("{}({args}){nulls} OVER ({over})", function.name()))
    }

    fn bound(self, window: &Window, bound: &FrameBound, end: &str) -> Result<String> {
        let side = |is_behind| if is_behind { "PRECEDING" } else { "FOLLOWING" };
        let value = match bound {
            FrameBound::Unbounded => return Ok(format!("UNBOUNDED {end}")),
            FrameBound::Value(value) if value.as_column() != Some(&window.order[0].column) => value,
            FrameBound::Rows(rows) if *rows != 0 => return Ok(format!("{} {}", rows.abs(), side(*rows < 0))),
            _ => return Ok("CURRENT ROW".to_owned()),
        };
        let shift = |part: &Expr| {
            let goes_down = match part.op().name()? {
                "-" | "date_sub" | "subtract_in_zone" => true,
                "+" | "add_in_zone" | "date_add" => false,
                _ => return None,
            };
            part.args()[1].columns().is_empty().then(|| (part.args()[1].clone(), goes_down))
        };
        let (distance, goes_down) =
            value.parts().find_map(shift).ok_or_else(|| Error::not_implemented("On Spark, this RANGE frame"))?;
        Ok(format!("{} {}", self.expr(&distance)?, side(goes_down != window.order[0].descending)))
    }
}

/// An aggregate whose last arguments are sort keys, and a string of their directions.
fn ordered(call: &AggregateCall, args: &[String], clauses: &Clauses) -> Result<String> {
    let Some(Value::String(directions)) = call.args.last().and_then(Expr::as_literal) else {
        return Err(Error::internal("An ordered aggregate has lost its directions."));
    };
    let directions = Vec::from_iter(directions.split(", "));
    let (own, keys) = args[..args.len() - 1].split_at(args.len() - 1 - directions.len());
    let all_are = |wanted: &str| directions.iter().all(|direction| *direction == wanted);
    let by_keys = |greatest| {
        clauses
            .call(if greatest { "max_by" } else { "min_by" }, &[own[0].clone(), format!("struct({})", keys.join(", "))])
    };
    let values = || {
        let fields = keys.iter().enumerate().map(|(place, key)| format!(", 'k{place}', {key}"));
        let rows =
            clauses.call("collect_list", &[format!("named_struct('v', {}{})", own[0], String::from_iter(fields))]);
        let arms = String::from_iter(directions.iter().enumerate().map(|(place, direction)| ranking(place, direction)));
        format!("array_sort({rows}, (a, b) -> CASE {arms}ELSE 0 END).v")
    };
    Ok(match call.function.name {
        "top" => clauses.call(
            if directions[0].starts_with("DESC") { "max_by" } else { "min_by" },
            &[own[0].clone(), keys[0].clone(), own[1].clone()],
        ),
        "ordered_listagg" => {
            let order = keys.iter().zip(&directions).map(|(key, direction)| format!("{key} {direction}"));
            clauses.call_with("listagg", own, &Vec::from_iter(order).join(", "), "")
        }
        name @ ("ordered_first" | "ordered_last") if all_are("ASC NULLS FIRST") => by_keys(name == "ordered_last"),
        name @ ("ordered_first" | "ordered_last") if all_are("DESC NULLS LAST") => by_keys(name == "ordered_first"),
        "ordered_first" => format!("try_element_at({}, 1)", values()),
        "ordered_last" => format!("try_element_at({}, -1)", values()),
        _ if own.len() == 2 => values(),
        _ => format!("array_compact({})", values()),
    })
}

/// The arms of a comparator of `a` and `b` that one key decides.
fn ranking(place: usize, direction: &str) -> String {
    let (a, b) = (format!("a.k{place}"), format!("b.k{place}"));
    let (less, null) =
        (if direction.starts_with("DESC") { 1 } else { -1 }, if direction.ends_with("FIRST") { -1 } else { 1 });
    format!(
        "WHEN NOT {a} <=> {b} THEN CASE WHEN {a} IS NULL THEN {null} WHEN {b} IS NULL THEN {} WHEN {a} < {b} THEN {less} ELSE {} END ",
        -null, -less
    )
}
