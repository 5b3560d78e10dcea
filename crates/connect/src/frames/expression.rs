//! A client's columns as unresolved expressions.

use std::sync::Arc;

use planforge::{Error, Result};
use planforge_binder::unresolved::{
    BoundSpec, Call, Direction, Expression, ExpressionKind, FrameSpec, Name, SortItem, WindowSpec, name_parts,
};
use planforge_connect_proto::expression::window::WindowFrame;
use planforge_connect_proto::expression::window::window_frame::{FrameBoundary, FrameType, frame_boundary::Boundary};
use planforge_connect_proto::expression::{self as parts, ExprType, cast, sort_order};
use planforge_connect_proto::subquery_expression::SubqueryType;
use planforge_connect_proto::{self as proto, types};
use planforge_ir::{DataType, Value};

use super::Converter;
use super::build::{alias, ascending, constant, expression, int, long, plain_call};
use super::literal::literal;
use crate::failure::{malformed, required};
use crate::schema;

impl<'a> Converter<'a> {
    pub(super) fn expressions(&mut self, all: &'a [proto::Expression]) -> Result<Vec<Expression>> {
        all.iter().map(|own| self.expression(own)).collect()
    }

    /// An expression that a message must have.
    pub(super) fn part(&mut self, part: Option<&'a proto::Expression>) -> Result<Expression> {
        self.expression(required(part)?)
    }

    /// The qualifier for the columns of the frame with this plan id.
    pub(super) fn frame(&mut self, plan_id: Option<i64>) -> Vec<Name> {
        self.named.extend(plan_id);
        plan_id.into_iter().map(Name::of_frame).collect()
    }

    pub(super) fn expression(&mut self, written: &'a proto::Expression) -> Result<Expression> {
        let kind = match required(written.expr_type.as_ref())? {
            ExprType::Literal(value) => return literal(value),
            ExprType::UnresolvedAttribute(own) if own.is_metadata_column() => {
                return Err(Error::not_implemented("`metadataColumn`"));
            }
            ExprType::UnresolvedAttribute(own) => {
                ExpressionKind::Column([self.frame(own.plan_id), name_parts(&own.unparsed_identifier)?].concat())
            }
            ExprType::UnresolvedStar(star) => {
                let target = star.unparsed_target.as_deref().and_then(|target| target.strip_suffix(".*"));
                ExpressionKind::Star(
                    [self.frame(star.plan_id), target.map(name_parts).transpose()?.unwrap_or_default()].concat(),
                )
            }
            ExprType::UnresolvedNamedLambdaVariable(own) if own.name_parts.is_empty() => {
                return Err(malformed("a variable has no name"));
            }
            ExprType::UnresolvedNamedLambdaVariable(own) => {
                ExpressionKind::Column(own.name_parts.iter().map(Name::new).collect())
            }
            ExprType::UnresolvedFunction(own)
                if matches!(&*own.function_name, "distributed_sequence_id" | "monotonically_increasing_id") =>
            {
                return Ok(row_id(&own.function_name));
            }
            ExprType::UnresolvedFunction(own)
                if matches!(&*own.function_name, "array_to_vector" | "vector_to_array") =>
            {
                return crate::ml::vector_function(&self.expressions(&own.arguments)?);
            }
            ExprType::UnresolvedFunction(own) => ExpressionKind::Call(Call {
                distinct: own.is_distinct,
                ..self.call(&own.function_name, &own.arguments)?
            }),
            ExprType::CallFunction(own) => ExpressionKind::Call(self.call(&own.function_name, &own.arguments)?),
            ExprType::ExpressionString(own) => {
                return planforge_sql::parse_select_item(&own.expression)
                    .map_err(|error| error.in_file("<expr>", &own.expression));
            }
            ExprType::Alias(own) => return self.alias(own),
            ExprType::Cast(own) => return self.cast(own),
            ExprType::SortOrder(own) => return self.part(own.child.as_deref()),
            ExprType::LambdaFunction(own) => {
                let names = own.arguments.iter().map(|variable| Name::new(variable.name_parts.join("."))).collect();
                ExpressionKind::Lambda(names, self.part(own.function.as_deref())?)
            }
            ExprType::Window(window) => self.window(window)?,
            ExprType::UnresolvedExtractValue(own) => {
                ExpressionKind::Subscript(self.part(own.child.as_deref())?, self.part(own.extraction.as_deref())?)
            }
            ExprType::UpdateFields(own) => {
                let value = own.value_expression.as_deref().map(|value| self.expression(value)).transpose()?;
                ExpressionKind::WithField(
                    self.part(own.struct_expression.as_deref())?,
                    name_parts(&own.field_name)?,
                    value,
                )
            }
            ExprType::SubqueryExpression(own) => self.subquery(own)?,
            ExprType::UnresolvedRegex(_) => return Err(Error::not_implemented("`colRegex` outside a select list")),
            ExprType::CommonInlineUserDefinedFunction(own) => self.python_call(own)?,
            ExprType::NamedArgumentExpression(_) => return Err(Error::not_implemented("A named argument")),
            ExprType::DirectShufflePartitionId(_) => return Err(Error::not_implemented("`repartitionById`")),
            ExprType::MergeAction(_) | ExprType::TypedAggregateExpression(_) | ExprType::Extension(_) => {
                return Err(Error::not_implemented("An expression of Scala, or of an extension,"));
            }
        };
        Ok(expression(kind))
    }

    fn call(&mut self, name: &str, arguments: &'a [proto::Expression]) -> Result<Call> {
        let mut args = self.expressions(arguments)?;
        let name = match (name, &mut args[..]) {
            ("when", _) => "case",
            ("==", _) => "=",
            ("product", _) => return Err(Error::not_implemented("The function `product`")),
            ("in", [value]) => {
                return Ok(plain_call(
                    "and",
                    [
                        Expression::call("isnull", vec![value.clone()], None),
                        constant(Value::Boolean(false), DataType::Boolean),
                    ],
                ));
            }
            ("from_json", [_, declared, ..]) => {
                if let ExpressionKind::Literal(Value::String(text), _) = declared.kind() {
                    *declared = constant(Value::Null, schema::parse(text)?.0);
                }
                name
            }
            _ => name,
        };
        Ok(plain_call(name, args))
    }

    pub(super) fn alias(&mut self, named: &'a parts::Alias) -> Result<Expression> {
        let value = self.part(named.expr.as_deref())?;
        match &named.name[..] {
            [name] => Ok(alias(value, name)),
            names => Ok(expression(ExpressionKind::MultiAlias(value, names.iter().map(Name::new).collect()))),
        }
    }

    /// A cast of a named column keeps the name.
    fn cast(&mut self, cast: &'a parts::Cast) -> Result<Expression> {
        let (to, _) = match required(cast.cast_to_type.as_ref())? {
            cast::CastToType::Type(to) => types::decode(Some(to))?,
            cast::CastToType::TypeStr(text) => schema::parse(text)?,
        };
        if matches!(cast.eval_mode(), cast::EvalMode::Ansi | cast::EvalMode::Legacy) {
            return Err(Error::not_implemented("A cast in a mode of its own"));
        }
        let input = self.part(cast.expr.as_deref())?;
        let value = expression(ExpressionKind::Cast {
            input: input.unnamed(),
            to,
            is_try: cast.eval_mode() == cast::EvalMode::Try,
        });
        Ok(if let ExpressionKind::Alias(_, name) = input.kind() { alias(value, &name.text) } else { value })
    }

    pub(super) fn sort_items(&mut self, keys: &'a [parts::SortOrder]) -> Result<Vec<SortItem>> {
        let item = |key: &'a parts::SortOrder| {
            let descending = key.direction() == sort_order::SortDirection::Descending;
            let nulls_first = match key.null_ordering() {
                sort_order::NullOrdering::SortNullsUnspecified => !descending,
                order => order == sort_order::NullOrdering::SortNullsFirst,
            };
            Ok(SortItem {
                expression: self.part(key.child.as_deref())?,
                direction: Direction { descending, nulls_first },
            })
        };
        keys.iter().map(item).collect()
    }

    fn window(&mut self, window: &'a parts::Window) -> Result<ExpressionKind> {
        let function = self.part(window.window_function.as_deref())?;
        let (partition, order) = (self.expressions(&window.partition_spec)?, self.sort_items(&window.order_spec)?);
        let frame = window.frame_spec.as_deref().map(|frame| self.window_frame(frame)).transpose()?;
        // A range over all of a partition needs no order.
        let is_whole =
            |own: &FrameSpec| (&own.start, &own.end) == (&BoundSpec::Preceding(None), &BoundSpec::Following(None));
        let frame =
            frame.map(|own| FrameSpec { is_range: own.is_range && !(order.is_empty() && is_whole(&own)), ..own });
        let window = WindowSpec { partition, order, frame };
        match function.kind() {
            ExpressionKind::Call(call) => Ok(ExpressionKind::Over(call.clone(), window)),
            ExpressionKind::Foreign(routine, args, None) => {
                Ok(ExpressionKind::Foreign(routine.clone(), args.clone(), Some(window)))
            }
            _ => Err(Error::new(
                "UNSUPPORTED_EXPR_FOR_WINDOW",
                "`over` must directly follow an aggregate or a window function.",
            )),
        }
    }

    fn window_frame(&mut self, frame: &'a WindowFrame) -> Result<FrameSpec> {
        let mut bound = |boundary: Option<&'a FrameBoundary>, unbounded: BoundSpec| {
            Ok(match required(required(boundary)?.boundary.as_ref())? {
                Boundary::CurrentRow(_) => BoundSpec::CurrentRow,
                Boundary::Unbounded(_) => unbounded,
                Boundary::Value(value) => {
                    let value = self.expression(value)?;
                    // An INT suits more keys than a BIGINT does: the days of a range over dates, for one.
                    BoundSpec::Following(Some(match value.kind() {
                        ExpressionKind::Literal(Value::Integer(offset), DataType::Int64) => {
                            i32::try_from(*offset).map_or_else(|_| long(*offset), int)
                        }
                        _ => value,
                    }))
                }
            })
        };
        let start: Result<_> = bound(frame.lower.as_deref(), BoundSpec::Preceding(None));
        let end = bound(frame.upper.as_deref(), BoundSpec::Following(None))?;
        Ok(FrameSpec { is_range: frame.frame_type() == FrameType::Range, start: start?, end })
    }

    fn subquery(&mut self, subquery: &'a proto::SubqueryExpression) -> Result<ExpressionKind> {
        // It is out of sight while it is converted, so that no plan can name itself.
        let frame = self.references.remove(&subquery.plan_id).ok_or_else(|| malformed("a subquery names no frame"))?;
        let query = self.relation(frame)?;
        self.references.insert(subquery.plan_id, frame);
        Ok(match subquery.subquery_type() {
            SubqueryType::Scalar => ExpressionKind::ScalarSubquery(query),
            SubqueryType::Exists => ExpressionKind::Exists(query),
            SubqueryType::In => {
                let mut values = self.expressions(&subquery.in_subquery_values)?;
                ExpressionKind::InSubquery(
                    if values.len() == 1 { values.remove(0) } else { expression(ExpressionKind::Row(values)) },
                    query,
                )
            }
            SubqueryType::TableArg | SubqueryType::Unknown => return Err(Error::not_implemented("`asTable`")),
        })
    }
}

/// The names that these aliases give metadata to.
pub(super) fn metadata<'a>(aliases: impl IntoIterator<Item = &'a parts::Alias>) -> Vec<(Name, Arc<str>)> {
    aliases
        .into_iter()
        .filter_map(|own| Some((Name::new(own.name.first()?), own.metadata.as_deref()?.into())))
        .collect()
}

/// All rows are one partition, so their numbers from 0 serve as increasing ids.
fn row_id(name: &str) -> Expression {
    let order = vec![ascending(constant(Value::Boolean(true), DataType::Boolean))];
    let number =
        expression(ExpressionKind::Over(plain_call("row_number", []), WindowSpec { order, ..WindowSpec::default() }));
    alias(Expression::call("-", vec![number, long(1)], None), &format!("{name}()"))
}
