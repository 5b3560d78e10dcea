//! Scalar expressions in Spark SQL. Each comes out as a primary expression, so precedence never matters.

use planforge_functions::{self as functions, Zone};
use planforge_ir::{DataType, Error, EvalMode, Expr, Function, Op, Result, Value, with_stack};

use super::RAISED;
use super::spelling::{column, identifier, literal, string, type_name, wall_clock};

/// Our own functions that take a field of a time or an interval, each with the field's name in `extract`.
const FIELDS: [(&str, &str); 9] = [
    ("interval_days", "DAY"),
    ("interval_hours", "HOUR"),
    ("interval_minutes", "MINUTE"),
    ("interval_months", "MONTH"),
    ("interval_seconds", "SECOND"),
    ("interval_years", "YEAR"),
    ("iso_weekday", "DAYOFWEEK_ISO"),
    ("second_with_fraction", "SECOND"),
    ("year_of_week", "YEAROFWEEK"),
];

/// Our own names for overloads of Spark's functions.
const OVERLOADS: [(&str, &str); 3] =
    [("concat_arrays", "concat"), ("fractional_timestamp_seconds", "timestamp_seconds"), ("reverse_array", "reverse")];

const TRY_OPERATORS: [(&str, &str); 5] =
    [("%", "try_mod"), ("*", "try_multiply"), ("+", "try_add"), ("-", "try_subtract"), ("/", "try_divide")];

/// The settings of the session that will read the text.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub mode: EvalMode,
    pub zone: Zone,
}

/// The refusal of what was written, in a view, under settings that the session no longer has.
pub(super) fn other_setting(name: &str, setting: &str) -> Error {
    Error::not_implemented(format_args!("On Spark, `{name}` in another {setting} than the session's"))
}

fn raise(class: &str, message: &str) -> String {
    format!("raise_error({})", string(&format!("{RAISED}{class}: {message}")))
}

fn text_of(expr: &Expr) -> Option<&str> {
    if let Value::String(text) = expr.as_literal()? { Some(text) } else { None }
}

impl Dialect {
    pub fn all<'a>(self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<String>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn expr(self, expr: &Expr) -> Result<String> {
        let plain = functions::unlocalize(expr, self.zone);
        let expr = &plain.ok_or_else(|| other_setting(expr.op().name().unwrap_or_default(), "time zone"))?;
        let args = || with_stack(|| self.all(expr.args()));
        Ok(match expr.op() {
            Op::Column(own) | Op::Parameter(own) => column(own),
            Op::Literal(value) => literal(value, expr.data_type()),
            Op::And => format!("({})", args()?.join(" AND ")),
            Op::Or => format!("({})", args()?.join(" OR ")),
            Op::Not => format!("(NOT {})", args()?[0]),
            Op::IsNull => format!("({} IS NULL)", args()?[0]),
            Op::IsNotNull => format!("({} IS NOT NULL)", args()?[0]),
            Op::Compare(comparison) => format!("({})", args()?.join(&format!(" {} ", comparison.symbol()))),
            Op::In => {
                let args = args()?;
                format!("({} IN ({}))", args[0], args[1..].join(", "))
            }
            Op::Case => {
                let arm = |arm: &[String]| match arm {
                    [when, then] => format!("WHEN {when} THEN {then}"),
                    _ => format!("ELSE {}", arm[0]),
                };
                format!("CASE {} END", Vec::from_iter(args()?.chunks(2).map(arm)).join(" "))
            }
            Op::Coalesce => format!("coalesce({})", args()?.join(", ")),
            Op::Cast(mode) => self.cast(expr, *mode, &args()?[0])?,
            Op::Lambda(parameters) => {
                let names = Vec::from_iter(parameters.iter().map(column)).join(", ");
                format!("{} -> {}", if parameters.len() == 1 { names } else { format!("({names})") }, args()?[0])
            }
            Op::Call(function) if function.name == "[]" => with_stack(|| self.subscript(expr, function.mode))?,
            Op::Call(function) => self.call(expr, *function, args()?)?,
            Op::Foreign(function) => {
                let what = format_args!("On Spark or as SQL, the Python function or model `{}`", function.name);
                return Err(Error::not_implemented(what).with_help("use a local backend"));
            }
            Op::Subquery(_) => return Err(Error::internal("A subquery is left in a physical plan.")),
        })
    }

    fn cast(self, cast: &Expr, mode: EvalMode, value: &str) -> Result<String> {
        let to = type_name(cast.data_type());
        let tried = format!("TRY_CAST({value} AS {to})");
        match mode {
            EvalMode::Try => Ok(tried),
            EvalMode::Legacy if self.mode != mode => Err(other_setting("cast", "ANSI mode")),
            EvalMode::Ansi if self.mode != mode && functions::depends_on_mode(cast) => {
                let class = if *cast.args()[0].data_type() == DataType::String {
                    "CAST_INVALID_INPUT"
                } else {
                    "CAST_OVERFLOW"
                };
                let failure = raise(class, &format!("A value cannot be cast to {}.", cast.data_type()));
                Ok(format!("CASE WHEN {value} IS NOT NULL AND {tried} IS NULL THEN {failure} ELSE {tried} END"))
            }
            _ => Ok(format!("CAST({value} AS {to})")),
        }
    }

    fn subscript(self, expr: &Expr, mode: EvalMode) -> Result<String> {
        let (value, mut key) = (self.expr(&expr.args()[0])?, &expr.args()[1]);
        let is_map = matches!(expr.args()[0].data_type(), DataType::Map(..));
        if let (false, Some(name)) = (is_map, text_of(key)) {
            return Ok(format!("({value}).{}", identifier(name)));
        }
        // Spark cuts a wide index down itself, in any mode.
        if !is_map && *key.op() == Op::Cast(EvalMode::Legacy) && key.args()[0].data_type().is_integer() {
            key = &key.args()[0];
        }
        match mode {
            _ if is_map || mode == self.mode => Ok(format!("({value})[{}]", self.expr(key)?)),
            EvalMode::Ansi => Err(other_setting("[]", "ANSI mode")),
            _ => Ok(format!("get({value}, {})", self.expr(key)?)),
        }
    }

    fn call(self, expr: &Expr, Function { name, mode }: Function, mut args: Vec<String>) -> Result<String> {
        let find = |table: &[(&str, &'static str)]| table.iter().find(|(own, _)| *own == name).map(|(_, other)| *other);
        let is_other_mode = mode != self.mode
            && (functions::depends_on_mode(expr) || (name == "element_at" && mode == EvalMode::Legacy));
        let name = match mode {
            EvalMode::Try => find(&TRY_OPERATORS).map_or_else(|| format!("try_{name}"), str::to_owned),
            EvalMode::Legacy if is_other_mode && name == "element_at" => "try_element_at".to_owned(),
            _ if is_other_mode => return Err(other_setting(name, "ANSI mode")),
            _ => find(&OVERLOADS).unwrap_or(name).to_owned(),
        };
        if let Some(field) = find(&FIELDS) {
            return Ok(format!("extract({field} FROM {})", args[0]));
        }
        Ok(match (name.as_str(), expr.args()) {
            ("%" | "&" | "*" | "+" | "-" | "/" | "^" | "div" | "|", [_, _]) => {
                format!("({})", args.join(&format!(" {name} ")))
            }
            ("~", _) => format!("(~ {})", args[0]),
            ("like" | "ilike", [_, _, _]) => format!("({} {name} {} ESCAPE {})", args[0], args[1], args[2]),
            ("array" | "map", []) => literal(&Value::List([].into()), expr.data_type()),
            ("size", _) if self.mode == EvalMode::Legacy => format!("nullif(size({}), -1)", args[0]),
            ("wall_clock_in_utc", _) => wall_clock(&format!("unix_micros({})", args[0])),
            (functions::SINGLE_ROW, _) => {
                let failure = raise(
                    "SCALAR_SUBQUERY_TOO_MANY_ROWS",
                    "A subquery that is used as a value returned more than one row.",
                );
                format!("CASE WHEN {} > 1 THEN {failure} ELSE {} END", args[0], args[1])
            }
            ("json_field", [_, key]) => {
                let key = text_of(key).filter(|key| !key.is_empty() && !key.contains(['\'', '?', '*']));
                let key = key.ok_or_else(|| {
                    Error::not_implemented("On Spark, `json_tuple` of a name that is no plain constant")
                })?;
                format!("get_json_object({}, {})", args[0], string(&format!("$['{key}']")))
            }
            (name, written) => {
                match (name, written) {
                    ("timestampadd" | "timestampdiff", [unit, ..]) => {
                        args[0] = text_of(unit).unwrap_or_default().chars().filter(char::is_ascii_alphabetic).collect();
                    }
                    ("from_json", [_, schema, ..]) => args[1] = string(&type_name(schema.data_type())),
                    _ => {}
                }
                format!("{name}({})", args.join(", "))
            }
        })
    }
}
