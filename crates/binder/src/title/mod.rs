//! The name that Spark gives a select item without an alias: the expression as Spark prints it, as in `(a + 1)`.

mod templates;

use std::collections::HashMap;
use std::slice;

use planforge_functions::{self as functions, Zone};
use planforge_ir::{DataType, EvalMode, Expr, IntervalUnit, Op, Value, print, with_stack};

use self::templates::template;
use crate::nested::field_name;
use crate::scope::Scope;
use crate::unresolved::{BoundSpec, Call, Direction, Expression, ExpressionKind, Name, SortItem, WindowSpec};

/// The longest title that printed plans use as a column's name.
const MAX_SHORT_LENGTH: usize = 32;

/// What every parameter of a lambda is printed as.
pub(crate) const LAMBDA_VARIABLE: &str = "namedlambdavariable()";

/// The functions that are casts, and are printed as their argument alone.
#[rustfmt::skip]
const CAST_FUNCTIONS: [&str; 12] = [
    "bigint", "binary", "boolean", "date", "decimal", "double", "float", "int", "smallint", "string", "timestamp",
    "tinyint",
];

/// What binding has shown of expressions whose text depends on more than how they are written. Each is known by its
/// address, which the copy that is kept here holds fast.
#[derive(Default)]
pub(crate) struct Titles {
    /// Whether what is being bound will need a title.
    pub is_noting: bool,
    texts: HashMap<usize, (Expression, String)>,
    types: HashMap<usize, (Expression, DataType)>,
}

fn address(expression: &Expression) -> usize {
    std::ptr::from_ref(expression.kind()).addr()
}

/// What printed plans call the column that holds an expression.
pub(crate) fn short_title(expression: &Expression) -> String {
    let text = Titles::default().title(expression);
    let text = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(&text);
    match expression.kind() {
        ExpressionKind::ScalarSubquery(_) => "subquery".to_owned(),
        ExpressionKind::Over(call, _) => call.name.key(),
        _ if text.len() <= MAX_SHORT_LENGTH => text.replace("count(1)", "count(*)"),
        ExpressionKind::Call(call) if call.name.text.starts_with(char::is_alphabetic) => call.name.key(),
        _ => "expr".to_owned(),
    }
}

impl Titles {
    /// Gives an expression its text.
    pub fn spell(&mut self, expression: &Expression, text: impl FnOnce() -> String) {
        if self.is_noting {
            self.texts.insert(address(expression), (expression.clone(), text()));
        }
    }

    /// Keeps what the title needs to know of an expression that was bound over `input`.
    pub fn note(&mut self, expression: &Expression, bound: &Expr, input: &Scope, zone: Zone) {
        if !self.is_noting {
            return;
        }
        self.types.insert(address(expression), (expression.clone(), bound.data_type().clone()));
        let outer = || {
            let Op::Subquery(subquery) = bound.op() else { return String::new() };
            let named = |id| input.attributes().iter().find(|attribute| attribute.column.id == id);
            let names = subquery.plan.outer_columns().iter().filter_map(named).map(|attribute| &*attribute.name);
            names.collect::<Vec<_>>().join(", ")
        };
        let text = match expression.kind() {
            ExpressionKind::TypedLiteral(..) | ExpressionKind::Literal(..) => literal(bound, zone),
            ExpressionKind::ScalarSubquery(_) => format!("scalarsubquery({})", outer()),
            ExpressionKind::Exists(_) => format!("exists({})", outer()),
            ExpressionKind::InSubquery(value, _) => format!("({} IN (listquery({})))", self.text(value), outer()),
            ExpressionKind::Call(call) if call.name.key() == "from_json" => match bound.data_type() {
                DataType::Map(..) => "entries".to_owned(),
                _ => return,
            },
            _ => return,
        };
        self.spell(expression, || text);
    }

    pub fn title(&self, item: &Expression) -> String {
        match item.kind() {
            ExpressionKind::Alias(_, alias) => alias.text.clone(),
            ExpressionKind::Column(name) if name.len() > 1 => field_name(item, 0),
            ExpressionKind::Cast { input, .. } if self.is_plain_column(input) => self.text(input),
            _ => self.text(item),
        }
    }

    fn is_plain_column(&self, expression: &Expression) -> bool {
        matches!(expression.kind(), ExpressionKind::Column(_)) && !self.texts.contains_key(&address(expression))
    }

    fn type_of(&self, expression: &Expression) -> Option<&DataType> {
        self.types.get(&address(expression)).map(|(_, data_type)| data_type)
    }

    fn text(&self, expression: &Expression) -> String {
        let mut text = String::new();
        self.write(expression, &mut text);
        text
    }

    fn write(&self, expression: &Expression, text: &mut String) {
        if let Some((_, spelt)) = self.texts.get(&address(expression)) {
            return text.push_str(spelt);
        }
        with_stack(|| match expression.kind() {
            ExpressionKind::Column(name) => text.extend(name.last().map(|last| last.text.as_str())),
            ExpressionKind::Alias(value, alias) => text.push_str(&format!("{} AS {}", self.text(value), alias.text)),
            ExpressionKind::MultiAlias(value, _) => self.write(value, text),
            ExpressionKind::Star(_) | ExpressionKind::StarExcept(..) => text.push('*'),
            ExpressionKind::Literal(value, data_type) => {
                text.push_str(&literal(&Expr::literal(value.clone(), data_type.clone()), Zone::default()))
            }
            ExpressionKind::TypedLiteral(data_type, written) => text.push_str(&format!("{data_type} '{written}'")),
            ExpressionKind::Call(call) => self.write_call(call, text),
            ExpressionKind::Over(call, window) => {
                self.write_call(call, text);
                text.push_str(&format!(" OVER ({})", self.window(call, window)));
            }
            ExpressionKind::Foreign(routine, args, window) => {
                let mut shown = Vec::from_iter(args.iter().map(|arg| self.text(arg)));
                for (arg, keyword) in shown.iter_mut().rev().zip(routine.keywords.iter().rev()) {
                    *arg = format!("{keyword} => {arg}");
                }
                text.push_str(&format!("{}({})", routine.name, shown.join(", ")));
                let call = Call::plain(Name::new("collect_list"), Vec::new());
                text.extend(window.iter().map(|window| format!(" OVER ({})", self.window(&call, window))));
            }
            ExpressionKind::Cast { input, to, .. } if to.is_nested() => self.write(input, text),
            ExpressionKind::Cast { input, to, is_try } => {
                text.push_str(if *is_try { "TRY_CAST(" } else { "CAST(" });
                self.write(input, text);
                text.push_str(&format!(" AS {to})"));
            }
            ExpressionKind::Row(fields) => {
                let field = |(place, field)| format!("{}, {}", field_name(field, place), self.text(field));
                let fields: Vec<String> = fields.iter().enumerate().map(field).collect();
                text.push_str(&format!("named_struct({})", fields.join(", ")));
            }
            ExpressionKind::Subscript(value, key) => self.write_member(value, &self.text(key), is_text(key), text),
            ExpressionKind::Field(value, name) => self.write_member(value, &name.text, true, text),
            ExpressionKind::WithField(value, _, None) => {
                self.fill("update_fields({}, dropfield())", slice::from_ref(value), text)
            }
            ExpressionKind::WithField(value, _, Some(new)) => {
                self.fill("update_fields({}, WithField({}))", &[value.clone(), new.clone()], text)
            }
            ExpressionKind::Lambda(parameters, body) => {
                let parameters = format!(", {LAMBDA_VARIABLE}").repeat(parameters.len());
                text.push_str(&format!("lambdafunction({}{parameters})", self.text(body)));
            }
            ExpressionKind::ScalarSubquery(_) => text.push_str("scalarsubquery()"),
            ExpressionKind::Exists(_) => text.push_str("exists()"),
            ExpressionKind::InSubquery(value, _) => self.fill("({} IN (listquery()))", slice::from_ref(value), text),
        });
    }

    fn write_member(&self, value: &Expression, key: &str, is_name: bool, text: &mut String) {
        self.write(value, text);
        let is_field = is_name && !matches!(self.type_of(value), Some(DataType::Map(..)));
        text.push_str(&if is_field { format!(".{key}") } else { format!("[{key}]") });
    }

    fn write_call(&self, call: &Call, text: &mut String) {
        let Call { name, args, distinct, filter, ignore_nulls, within_group } = call;
        let name = name.key();
        match (name.as_str(), args.as_slice()) {
            ("count", [only]) if !distinct && matches!(only.kind(), ExpressionKind::Star(_)) => {
                text.push_str("count(1)")
            }
            (cast, [input]) if CAST_FUNCTIONS.contains(&cast) => self.write(input, text),
            (functions::LIKE_OPERAND, [input]) => self.write(input, text),
            ("+" | "-", [left, right]) if self.is_moment(left) => self.write_shift(&name, left, right, text),
            ("+", [left, right]) if self.is_moment(right) => self.write_shift(&name, right, left, text),
            ("*", [factor, interval]) if self.is_interval(interval) => {
                self.fill("({} * {})", &[interval.clone(), factor.clone()], text)
            }
            // The operator has the same name, but that is not written before its operand.
            ("negative", [value])
                if value.span().is_none_or(|value| call.name.span.is_some_and(|own| own.end <= value.start)) =>
            {
                self.fill("negative({})", args, text)
            }
            ("mode", [_, flag]) if let ExpressionKind::Literal(Value::Boolean(is_ordered), _) = flag.kind() => {
                self.fill(if *is_ordered { "mode() WITHIN GROUP (ORDER BY {} DESC)" } else { "mode({})" }, args, text)
            }
            ("assert_true", [test]) => {
                self.fill("assert_true({}, '{}' is not true!)", &[test.clone(), test.clone()], text)
            }
            ("to_char" | "to_varchar", [value, _]) if self.is_moment(value) => {
                self.fill("date_format({}, {})", args, text)
            }
            _ => self.fill(&template(&name, args.len(), *distinct), args, text),
        }
        if name == "nth_value" && *ignore_nulls == Some(true) {
            text.push_str(" ignore nulls");
        }
        if let [first, ..] = within_group.as_slice() {
            let order = match name.as_str() {
                "listagg" | "string_agg" => self.order(within_group),
                // Spark prints the direction of `mode` the other way round.
                _ if first.direction.descending != (name == "mode") => format!("{} DESC", self.text(&first.expression)),
                _ => self.text(&first.expression),
            };
            text.push_str(&format!(" WITHIN GROUP (ORDER BY {order})"));
        }
        if let Some(filter) = filter {
            self.fill(" FILTER (WHERE {})", slice::from_ref(filter), text);
        }
    }

    fn is_moment(&self, expression: &Expression) -> bool {
        matches!(self.type_of(expression), Some(DataType::Date | DataType::Timestamp | DataType::TimestampNtz))
    }

    fn is_interval(&self, expression: &Expression) -> bool {
        matches!(self.type_of(expression), Some(DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..)))
    }

    /// A date or a timestamp, plus or minus something.
    fn write_shift(&self, sign: &str, moment: &Expression, other: &Expression, text: &mut String) {
        let is_date = self.type_of(moment) == Some(&DataType::Date);
        let template = match (self.type_of(other), sign) {
            (Some(days), "+") if is_date && days.is_integer() => "date_add({}, {})".to_owned(),
            (Some(days), _) if is_date && days.is_integer() => "date_sub({}, {})".to_owned(),
            (Some(DataType::DayTimeInterval(IntervalUnit::Day, IntervalUnit::Day)), "+") if is_date => {
                "date_add({}, extractansiintervaldays({}))".to_owned()
            }
            (Some(DataType::DayTimeInterval(IntervalUnit::Day, IntervalUnit::Day)), _) if is_date => {
                "date_add({}, (- extractansiintervaldays({})))".to_owned()
            }
            (Some(DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..)), _) => format!("{{}} {sign} {{}}"),
            _ => format!("({{}} {sign} {{}})"),
        };
        self.fill(&template, &[moment.clone(), other.clone()], text);
    }

    fn order(&self, keys: &[SortItem]) -> String {
        let key = |SortItem { expression, direction: Direction { descending, nulls_first } }: &SortItem| {
            let (direction, nulls) =
                (if *descending { "DESC" } else { "ASC" }, if *nulls_first { "FIRST" } else { "LAST" });
            format!("{} {direction} NULLS {nulls}", self.text(expression))
        };
        keys.iter().map(key).collect::<Vec<_>>().join(", ")
    }

    /// A window, with the frame that it has if none is written.
    fn window(&self, call: &Call, WindowSpec { partition, order, frame }: &WindowSpec) -> String {
        let mut parts = Vec::new();
        if !partition.is_empty() {
            let keys: Vec<String> = partition.iter().map(|key| self.text(key)).collect();
            parts.push(format!("PARTITION BY {}", keys.join(", ")));
        }
        if !order.is_empty() {
            parts.push(format!("ORDER BY {}", self.order(order)));
        }
        let bound = |bound: &BoundSpec| {
            let distance = |written: &Option<Expression>| {
                written.as_ref().map_or("UNBOUNDED".to_owned(), |written| self.text(written))
            };
            match bound {
                BoundSpec::Preceding(written) => format!("{} PRECEDING", distance(written)),
                BoundSpec::CurrentRow => "CURRENT ROW".to_owned(),
                BoundSpec::Following(written) => format!("{} FOLLOWING", distance(written)),
            }
        };
        parts.push(match (frame, call.name.key().as_str()) {
            (Some(frame), _) => {
                let unit = if frame.is_range { "RANGE" } else { "ROWS" };
                format!("{unit} BETWEEN {} AND {}", bound(&frame.start), bound(&frame.end))
            }
            (None, name @ ("lag" | "lead")) => {
                let rows = call.args.get(1).map_or("1".to_owned(), |rows| self.text(rows));
                let rows = rows.parse::<i64>().ok().filter(|_| name == "lag").map_or(rows, |rows| (-rows).to_string());
                format!("ROWS BETWEEN {rows} FOLLOWING AND {rows} FOLLOWING")
            }
            (None, "row_number" | "rank" | "dense_rank" | "percent_rank" | "ntile") => {
                "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".to_owned()
            }
            (None, _) if order.is_empty() => "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING".to_owned(),
            (None, _) => "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".to_owned(),
        });
        parts.join(" ")
    }

    fn fill(&self, template: &str, args: &[Expression], text: &mut String) {
        for (place, piece) in template.split("{}").enumerate() {
            if let Some(arg) = place.checked_sub(1).and_then(|place| args.get(place)) {
                self.write(arg, text);
            }
            text.push_str(piece);
        }
    }
}

fn is_text(expression: &Expression) -> bool {
    matches!(expression.kind(), ExpressionKind::Literal(Value::String(_), _))
}

fn literal(constant: &Expr, zone: Zone) -> String {
    let data_type = constant.data_type();
    let as_string = || {
        functions::fold(&functions::localize(
            &functions::cast(constant.clone(), &DataType::String, EvalMode::Ansi)?,
            zone,
        ))
    };
    let is_cast = data_type.is_float()
        || matches!(
            data_type,
            DataType::Timestamp
                | DataType::TimestampNtz
                | DataType::YearMonthInterval(..)
                | DataType::DayTimeInterval(..)
        );
    match is_cast.then(as_string).and_then(Result::ok).as_ref().or(constant.as_literal()) {
        Some(Value::String(text)) if *data_type == DataType::Timestamp => format!("TIMESTAMP '{text}'"),
        Some(Value::String(text)) if *data_type == DataType::TimestampNtz => format!("TIMESTAMP_NTZ '{text}'"),
        Some(Value::String(text)) => text.to_string(),
        Some(Value::Decimal(digits)) if let Some(text) = scientific(*digits, data_type) => text,
        value => print::literal(value.unwrap_or(&Value::Null), data_type),
    }
}

/// Java writes a decimal with an exponent if its first digit lies more than six places after the point.
fn scientific(digits: i128, data_type: &DataType) -> Option<String> {
    let DataType::Decimal(_, scale) = data_type else { return None };
    let (sign, text) = (if digits < 0 { "-" } else { "" }, digits.unsigned_abs().to_string());
    let (first, rest) = text.split_at(1);
    let (point, exponent) = (if rest.is_empty() { "" } else { "." }, rest.len() as i32 - i32::from(*scale));
    (exponent < -6).then(|| format!("{sign}{first}{point}{rest}E{exponent}"))
}
