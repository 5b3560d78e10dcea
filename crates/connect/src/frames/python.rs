//! A program's own functions in its frames.

use std::sync::Arc;

use planforge::{Error, Result};
use planforge_binder::unresolved::{Expression, ExpressionKind, Grouping, Relation, RelationKind};
use planforge_connect_proto::common_inline_user_defined_function::Function as Code;
use planforge_connect_proto::expression::ExprType;
use planforge_connect_proto::{self as proto, types};
use planforge_ir::StructField;
use planforge_python::{Function, Input, Shape};

use super::Converter;
use super::build::{alias, call, column, expression, project, relation};
use crate::failure::{malformed, required};
use crate::state::State;

type Written = proto::CommonInlineUserDefinedFunction;

const OF_EXPRESSIONS: [Shape; 4] = [Shape::Row, Shape::Columns, Shape::ColumnIterator, Shape::Aggregate];
const CONVERTS_SAFELY: &str = "spark.sql.execution.pandas.convertToArrowArraySafely";

/// A function that can stand in an expression.
pub fn function(state: &State, written: &Written) -> Result<Function> {
    function_of(state, written, &OF_EXPRESSIONS)
}

fn function_of(state: &State, written: &Written, shapes: &[Shape]) -> Result<Function> {
    let name = written.function_name.clone();
    let Code::PythonUdf(code) = required(written.function.as_ref())? else {
        return Err(Error::not_implemented(format_args!("The Java or Scala function `{name}`")));
    };
    if state.host.remote().is_some() {
        return Err(Error::not_implemented(format_args!("On Spark, the Python function `{name}`"))
            .with_help("use a local backend"));
    }
    let function = Function {
        name,
        kind: code.eval_type,
        command: code.command.clone(),
        python_version: code.python_ver.clone(),
        returns: types::decode(code.output_type.as_ref())?.0,
        is_deterministic: written.deterministic,
        keywords: Vec::new(),
        converts_safely: !state
            .client_settings
            .get(CONVERTS_SAFELY)
            .is_some_and(|own| own.eq_ignore_ascii_case("false")),
        workers: state.workers.clone(),
    };
    match shapes.contains(&function.shape()?.0) && !written.is_distinct {
        true => Ok(function),
        false => Err(Error::not_implemented(format_args!("The Python function `{}` in this place", function.name))),
    }
}

impl<'a> Converter<'a> {
    pub(super) fn python_call(&mut self, written: &'a Written) -> Result<ExpressionKind> {
        let (mut function, mut args) = (function(self.state, written)?, Vec::new());
        for argument in &written.arguments {
            args.push(match &argument.expr_type {
                Some(ExprType::NamedArgumentExpression(named)) => {
                    function.keywords.push(named.key.clone());
                    self.part(named.value.as_deref())?
                }
                _ if !function.keywords.is_empty() => {
                    return Err(malformed("an argument without a name follows one with"));
                }
                _ => self.expression(argument)?,
            });
        }
        Ok(ExpressionKind::Foreign(function.routine()?, args, None))
    }

    /// `mapInPandas` and `mapInArrow`. The input is a query of its own, since the function may read all of it.
    pub(super) fn map_partitions(&mut self, step: &'a proto::MapPartitions) -> Result<Relation> {
        let function = function_of(self.state, required(step.func.as_ref())?, &[Shape::Mapping])?;
        if step.is_barrier() {
            return Err(Error::not_implemented("The barrier mode"));
        }
        let (input, host) = (self.input(&step.input)?, self.state.host.snapshot());
        let fields =
            host.describe(&input)?.into_iter().map(|own| StructField { name: own.name, data_type: own.data_type });
        let input =
            Input { fields: fields.collect(), start: Arc::new(move |interrupt| host.start_inner(&input, interrupt)) };
        Ok(relation(RelationKind::Foreign(function.table(input)?)))
    }

    /// `applyInPandas` and `applyInArrow`: each group's rows become an array, of which the function makes another.
    pub(super) fn map_groups(&mut self, step: &'a proto::GroupMap) -> Result<Relation> {
        let routine = function_of(self.state, required(step.func.as_ref())?, &[Shape::Group])?.routine()?;
        let keys = Vec::from_iter(self.expressions(&step.grouping_expressions)?.iter().map(Expression::unnamed));
        let rows = call("collect_list", [call("struct", [expression(ExpressionKind::Star(Vec::new()))])]);
        let (grouping, items) = (Grouping::Keys(Grouping::keys_of(&keys)), keys.into_iter().chain([rows]));
        let (items, mut args): (Vec<_>, Vec<_>) = items
            .enumerate()
            .map(|(place, item)| (alias(item, &format!("_{place}")), column(&format!("_{place}"))))
            .unzip();
        args.rotate_right(1);
        let groups = relation(RelationKind::Aggregate(self.input(&step.input)?, grouping, items));
        let results = project(groups, [alias(expression(ExpressionKind::Foreign(routine, args, None)), "results")]);
        Ok(project(results, [call("inline", [column("results")])]))
    }
}
