//! Binds scalar expressions in the current frame. Every type and cast is the function registry's decision.

use std::ops::RangeInclusive;
use std::time::UNIX_EPOCH;

use planforge_functions::{self as functions, Safety};
use planforge_ir::{Column, Comparison, DataType, Error, EvalMode, Expr, Op, Result, SubqueryKind, Value, with_stack};

use crate::aggregate::unsupported_syntax;
use crate::binder::Binder;
use crate::frame::Clause;
use crate::generator::GENERATORS;
use crate::title::LAMBDA_VARIABLE;
use crate::unresolved::{Call, Expression, ExpressionKind, Name};
use crate::window::is_window_function;

/// The functions that may be written without parentheses.
const BARE_FUNCTIONS: [&str; 6] =
    ["current_date", "current_time", "current_timestamp", "current_user", "session_user", "user"];

/// The functions that give the start of the statement, and in which type.
const CLOCK_FUNCTIONS: [(&str, DataType); 5] = [
    ("curdate", DataType::Date),
    ("current_date", DataType::Date),
    ("current_timestamp", DataType::Timestamp),
    ("localtimestamp", DataType::TimestampNtz),
    ("now", DataType::Timestamp),
];

/// The words that Spark takes for a date or a timestamp, and how many days from today each lies.
const SPECIAL_DAYS: [(&str, i64); 3] = [("today", 0), ("tomorrow", 1), ("yesterday", -1)];

pub(crate) fn is_volatile(expr: &Expr) -> bool {
    functions::safety(expr) == Safety::Volatile
}

/// Whether it has one value, which can be known while binding.
pub(crate) fn is_constant(expr: &Expr) -> bool {
    let is_plain = !expr.has_subquery() && !expr.is_costly() && !is_volatile(expr);
    expr.columns().is_empty() && is_plain && !functions::has_free_parameter(expr)
}

pub(crate) fn text_literal(text: &str) -> Expr {
    Expr::literal(Value::String(text.into()), DataType::String)
}

pub(crate) fn check_arity(name: &str, args: &[Expr], arity: RangeInclusive<usize>) -> Result<()> {
    let wanted = match (*arity.start(), *arity.end()) {
        _ if arity.contains(&args.len()) => return Ok(()),
        (least, usize::MAX) => format!("{least} or more"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    let message = format!("The number of arguments of `{name}` must be {wanted}, and is {}.", args.len());
    Err(Error::new("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", message))
}

/// The fields of a row, or else the expression alone.
pub(crate) fn fields_of(expression: &Expression) -> &[Expression] {
    match expression.kind() {
        ExpressionKind::Row(fields) => fields,
        ExpressionKind::Call(call) if call.name.key() == "struct" => &call.args,
        _ => std::slice::from_ref(expression),
    }
}

impl Binder<'_> {
    pub fn expression(&mut self, expression: &Expression) -> Result<Expr> {
        if let Some(key) = self.shadowed_key(expression) {
            return Ok(key);
        }
        let bound = with_stack(|| match expression.kind() {
            ExpressionKind::Column(name) => self.column(expression, name),
            ExpressionKind::Literal(value, data_type) => Ok(Expr::literal(value.clone(), data_type.clone())),
            ExpressionKind::TypedLiteral(data_type, text) => self.typed_literal(data_type, text),
            ExpressionKind::Call(call) if functions::aggregate::is_aggregate(&call.name.key()) => {
                self.aggregate(expression, call, None)
            }
            ExpressionKind::Call(call) => self.registered(expression, call, None)?.map_or_else(|| self.call(call), Ok),
            ExpressionKind::Over(call, window) => self.over(expression, call, window, None),
            ExpressionKind::Foreign(routine, args, window) => self.foreign(routine, args, window.as_ref()),
            ExpressionKind::Cast { input, to, is_try } => {
                let input = self.expression(input)?;
                let mode = if *is_try { EvalMode::Try } else { self.context.mode };
                self.special_time(&input, to).unwrap_or_else(|| Ok(self.localized(functions::cast(input, to, mode)?)))
            }
            ExpressionKind::Subscript(value, key) => {
                let args = vec![self.expression(value)?, self.expression(key)?];
                self.apply("[]", args)
            }
            ExpressionKind::Field(value, name) => {
                let value = self.expression(value)?;
                self.field(value, &name.text).map_err(|error| error.at(name.span))
            }
            ExpressionKind::WithField(value, path, new) => {
                let (value, new) = (self.expression(value)?, new.as_ref().map(|new| self.expression(new)).transpose()?);
                self.with_field(value, path, new.as_ref())
            }
            ExpressionKind::Row(fields) => self.structure(fields),
            ExpressionKind::Alias(value, _) => self.expression(value),
            ExpressionKind::ScalarSubquery(query) => self.subquery(SubqueryKind::Scalar, &[], query),
            ExpressionKind::Exists(query) => self.subquery(SubqueryKind::Exists, &[], query),
            ExpressionKind::InSubquery(value, query) => self.subquery(SubqueryKind::In, fields_of(value), query),
            ExpressionKind::Lambda(..) => {
                let class = "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION";
                Err(Error::new(class, "A lambda can only be an argument of a function such as `transform`."))
            }
            ExpressionKind::MultiAlias(..) => Err(Error::new(
                "MULTI_ALIAS_WITHOUT_GENERATOR",
                "Only a generator in a select list takes several names.",
            )),
            ExpressionKind::Star(_) | ExpressionKind::StarExcept(..) => {
                Err(Error::new("INVALID_USAGE_OF_STAR_OR_REGEX", "`*` cannot stand here."))
            }
        });
        let bound = bound.map_err(|error| error.at(expression.span()))?;
        self.frame.titles.note(expression, &bound, &self.frame.input, self.context.zone);
        Ok(bound)
    }

    /// The expression of a WHERE, ON or FILTER clause.
    pub fn condition(&mut self, condition: &Expression) -> Result<Expr> {
        let bound = self.expression(condition)?;
        let class = match self.frame.clause {
            _ if *bound.data_type() == DataType::Boolean => return Ok(bound),
            _ if self.frame.is_in_aggregate => "INVALID_AGGREGATE_FILTER.NOT_BOOLEAN",
            Clause::On => "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE",
            _ => "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN",
        };
        Err(Error::new(class, format!("The condition is {}, and not BOOLEAN.", bound.data_type())).at(condition.span()))
    }

    /// A call's arguments, with any `*` among them expanded.
    pub fn arguments(&mut self, args: &[Expression]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(args.len());
        for arg in args {
            match self.star(arg)? {
                Some(members) => bound.extend(members.into_iter().map(|member| member.value)),
                None => bound.push(self.expression(arg)?),
            }
        }
        Ok(bound)
    }

    pub fn apply(&self, function: &str, args: Vec<Expr>) -> Result<Expr> {
        match CLOCK_FUNCTIONS.iter().find(|(name, _)| args.is_empty() && *name == function) {
            Some((_, data_type)) => self.clock(data_type),
            None if args.is_empty() && function == "unix_timestamp" => {
                self.apply(function, vec![self.clock(&DataType::Timestamp)?])
            }
            None => {
                let call = functions::resolve(function, args, self.context.mode)?;
                if call.data_type().depth() > DataType::MAX_DEPTH {
                    let what = format_args!("A value that is nested over {} levels deep", DataType::MAX_DEPTH);
                    return Err(Error::not_implemented(what));
                }
                Ok(self.localized(without_truth_test(call)))
            }
        }
    }

    pub fn cast(&self, expr: Expr, to: &DataType) -> Result<Expr> {
        Ok(self.localized(functions::cast(expr, to, self.context.mode)?))
    }

    /// The registry means UTC, so whatever it gives must pass through here.
    pub fn localized(&self, expr: Expr) -> Expr {
        if self.context.zone.is_utc() { expr } else { self.localizer.localize(&expr, self.context.zone) }
    }

    pub fn fold(&self, constant: &Expr) -> Result<Value> {
        constant.as_literal().map_or_else(|| functions::fold(constant), |value| Ok(value.clone()))
    }

    /// A constant as a literal of another type.
    fn converted(&self, constant: Expr, to: &DataType) -> Result<Expr> {
        let cast = self.localized(functions::cast(constant, to, EvalMode::Ansi)?);
        Ok(Expr::literal(self.fold(&cast)?, to.clone()))
    }

    fn clock(&self, data_type: &DataType) -> Result<Expr> {
        let micros = self.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
        self.converted(Expr::literal(Value::Integer(micros), DataType::Timestamp), data_type)
    }

    /// The date or timestamp that a literal such as 'today' stands for, if it is one.
    fn special_time(&self, written: &Expr, to: &DataType) -> Option<Result<Expr>> {
        let (Value::String(text), DataType::Date | DataType::Timestamp | DataType::TimestampNtz) =
            (written.as_literal()?, to)
        else {
            return None;
        };
        Some(match text.trim().to_lowercase().as_str() {
            "epoch" => Ok(Expr::literal(Value::Integer(0), to.clone())),
            "now" => self.clock(to),
            word => {
                let (_, days) = SPECIAL_DAYS.iter().find(|(known, _)| *known == word)?;
                let days = Expr::literal(Value::Integer(*days), DataType::Int32);
                let day = self.clock(&DataType::Date).and_then(|today| self.apply("date_add", vec![today, days]));
                day.and_then(|day| self.converted(day, to))
            }
        })
    }

    fn typed_literal(&self, data_type: &DataType, text: &str) -> Result<Expr> {
        let written = text_literal(text);
        self.special_time(&written, data_type).unwrap_or_else(|| self.converted(written, data_type)).map_err(|error| {
            let message = format!("The value of the typed literal \"{data_type}\" is invalid: '{text}'.");
            if error.class() == "NOT_IMPLEMENTED" { error } else { Error::new("INVALID_TYPED_LITERAL", message) }
        })
    }

    /// What a name stands for: a lambda's parameter or a column, with any fields after it. With it comes its text in a
    /// title.
    pub fn named_value(&mut self, name: &[Name]) -> Result<(Expr, String)> {
        let is_named =
            |parameter: &&Column| name.first().is_some_and(|first| first.key() == parameter.name.to_lowercase());
        let (mut value, mut text, fields) = match self.frame.parameters.iter().rev().find(is_named) {
            Some(parameter) => {
                let value = Expr::new(Op::Parameter(parameter.clone()), Vec::new(), parameter.data_type.clone());
                (value, LAMBDA_VARIABLE.to_owned(), &name[1..])
            }
            None => {
                let (found, fields) = self.attribute(name)?;
                (Expr::column(&found.column), name[name.len() - fields.len() - 1].text.clone(), fields)
            }
        };
        for field in fields {
            text = match value.data_type() {
                DataType::Map(..) => format!("{text}[{}]", field.text),
                _ => format!("{text}.{}", field.text),
            };
            value = self.field(value, &field.text).map_err(|error| error.at(field.span))?;
        }
        Ok((value, text))
    }

    fn column(&mut self, expression: &Expression, name: &[Name]) -> Result<Expr> {
        let error = match self.named_value(name) {
            Ok((value, text)) => {
                if value.as_column().is_none() {
                    self.frame.titles.spell(expression, || text);
                }
                return Ok(value);
            }
            Err(error) => error,
        };
        match name {
            _ if !error.class().starts_with("UNRESOLVED") => Err(error),
            [word] if word.key() == "grouping__id" => {
                self.grouping_call(&Call::plain(Name { text: "grouping_id".to_owned(), span: word.span }, Vec::new()))
            }
            [word] if BARE_FUNCTIONS.contains(&&*word.key()) => {
                self.frame.titles.spell(expression, || format!("{}()", word.key()));
                self.apply(&word.key(), Vec::new())
            }
            _ => Err(error),
        }
    }

    /// A call of anything but an aggregate, without OVER.
    pub fn call(&mut self, call: &Call) -> Result<Expr> {
        let (function, args) = (call.name.key(), call.args.as_slice());
        let has_rows = args.iter().all(|arg| matches!(arg.kind(), ExpressionKind::Row(_)));
        let bound = match (function.as_str(), args) {
            ("=" | "<=>", [row, _]) | ("in", [row, ..]) if has_rows => self.row_is_among(row, &args[1..])?,
            ("<>", [row, _]) if has_rows => {
                let is_equal = self.row_is_among(row, &args[1..])?;
                self.apply("not", vec![is_equal])?
            }
            ("struct", _) => self.structure(args)?,
            ("grouping" | "grouping_id", _) => self.grouping_call(call)?,
            (name, _) if is_window_function(name) => {
                return Err(Error::new(
                    "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE",
                    format!("`{name}` needs an OVER clause."),
                ));
            }
            (name, _) if GENERATORS.contains(&name) => return Err(self.misplaced_generator(name)),
            _ => self.plain_call(call, &function)?,
        };
        unsupported_syntax(call, false)?;
        Ok(bound)
    }

    fn plain_call(&mut self, call: &Call, function: &str) -> Result<Expr> {
        if let Some(inlined) = self.routine(call)? {
            return Ok(self.localized(inlined));
        }
        let function = if function == "extract" { "date_part" } else { function };
        let is_known = functions::signature(function).is_some();
        let mut args = match call.args.iter().any(|arg| matches!(arg.kind(), ExpressionKind::Lambda(..))) {
            true if is_known => self.arguments_with_lambdas(function, &call.args)?,
            true => Vec::new(),
            false => self.arguments(&call.args)?,
        };
        if let ("from_json", [_, schema, ..]) = (function, args.as_mut_slice()) {
            *schema =
                self.schema_argument(schema).map_err(|error| error.at(call.args.get(1).and_then(Expression::span)))?;
        }
        if function == "arrays_zip" {
            return self.arrays_zip(&call.args, args);
        }
        self.apply(function, args).map_err(|error| match error.class() {
            "INVALID_EXTRACT_FIELD" => error.at(call.args.first().and_then(Expression::span)),
            _ => error.at(call.name.span.filter(|_| !is_known)),
        })
    }

    fn misplaced_generator(&self, name: &str) -> Error {
        let class = match self.frame.clause {
            Clause::Select | Clause::Reshape => "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
            Clause::GroupBy => "UNSUPPORTED_EXPR_FOR_OPERATOR",
            _ => "UNSUPPORTED_GENERATOR.OUTSIDE_SELECT",
        };
        Error::new(
            class,
            format!("`{name}` gives rows, so it must be a whole item of a select list, or stand in FROM."),
        )
    }

    /// To Spark a row is a struct, in which NULL equals NULL: `(1, NULL) = (1, NULL)` is true.
    fn row_is_among(&mut self, row: &Expression, candidates: &[Expression]) -> Result<Expr> {
        let fields = self.arguments(fields_of(row))?;
        if candidates.len() > 1 && fields.iter().any(is_volatile) {
            return Err(Error::not_implemented("A nondeterministic row before IN"));
        }
        let mut alternatives = Vec::new();
        for candidate in candidates {
            let others = self.arguments(fields_of(candidate))?;
            if others.len() != fields.len() {
                let message = format!("A row of {} values is compared with one of {}.", fields.len(), others.len());
                return Err(Error::new("DATATYPE_MISMATCH.DATA_DIFF_TYPES", message).at(candidate.span()));
            }
            let equalities =
                fields.iter().zip(others).map(|(field, other)| self.apply("<=>", vec![field.clone(), other]));
            alternatives.push(Expr::and(equalities.collect::<Result<Vec<_>>>()?));
        }
        Ok(Expr::or(alternatives))
    }
}

/// Spark reads `x = false` as `NOT x`, and what an IN subquery gives for NULL depends on the NOTs above it.
fn without_truth_test(call: Expr) -> Expr {
    let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)), [a, b]) = (call.op(), call.args())
    else {
        return call;
    };
    for (tested, truth) in [(a, b), (b, a)] {
        if let Some(Value::Boolean(truth)) = truth.as_literal().filter(|_| tested.has_subquery()) {
            let is_same = *truth == (*comparison == Comparison::Equal);
            return if is_same { tested.clone() } else { Expr::predicate(Op::Not, vec![tested.clone()]) };
        }
    }
    call
}
