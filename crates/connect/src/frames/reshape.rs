//! The steps that choose or rearrange columns and rows: `select`, `unpivot`, `to` and the samples.

use planforge::{Error, FrameColumn, Result};
use planforge_binder::unresolved::{
    Edit, Expression, ExpressionKind, LateralView, Name, Relation, RelationKind, Unpivot, name_parts,
};
use planforge_connect_proto::expression::{ExprType, UnresolvedRegex};
use planforge_connect_proto::{self as proto, types};
use planforge_functions as functions;
use planforge_ir::{DataType, EvalMode, Expr, Value};

use super::Converter;
use super::build::{alias, annotated, call, cast, column, constant, double, expression, long, project, relation};
use super::expression::metadata;
use super::literal::literal;
use crate::failure::required;
use crate::schema;

/// Names for the columns that a step needs for itself. No client sends one.
const CHANCE: &str = "\0chance";
const COPY: &str = "\0copy";
/// The most times that a sample with replacement may take a row on average.
const MOST_COPIES: f64 = 500.0;

impl<'a> Converter<'a> {
    pub(super) fn project(&mut self, select: &'a proto::Project) -> Result<Relation> {
        let regex = |own: &'a proto::Expression| {
            if let Some(ExprType::UnresolvedRegex(regex)) = &own.expr_type { Some(regex) } else { None }
        };
        let plain = select.expressions.iter().filter(|own| regex(own).is_none()).map(|own| self.expression(own));
        let mut plain = plain.collect::<Result<Vec<_>>>()?.into_iter();
        let input = if select.input.is_some() { self.input(&select.input)? } else { relation(RelationKind::Unit) };
        let mut items = Vec::new();
        for own in &select.expressions {
            match regex(own) {
                Some(regex) => items.extend(self.matching_columns(regex, &input)?),
                None => items.extend(plain.next()),
            }
        }
        let aliases = select
            .expressions
            .iter()
            .filter_map(|own| if let Some(ExprType::Alias(alias)) = &own.expr_type { Some(&**alias) } else { None });
        Ok(annotated(project(input, items), metadata(aliases)))
    }

    /// Only a name in backticks is a pattern.
    fn matching_columns(&self, regex: &UnresolvedRegex, input: &Relation) -> Result<Vec<Expression>> {
        let Some(pattern) = regex.col_name.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) else {
            return Ok(vec![expression(ExpressionKind::Column(name_parts(&regex.col_name)?))]);
        };
        let (mut found, text) = (Vec::new(), |text: &str| Expr::literal(Value::String(text.into()), DataType::String));
        for FrameColumn { name, .. } in self.state.host.describe(input)? {
            let test =
                functions::resolve("rlike", vec![text(&name), text(&format!("(?i)^(?:{pattern})$"))], EvalMode::Ansi)?;
            found.extend((functions::fold(&test)? == Value::Boolean(true)).then(|| column(&name)));
        }
        Ok(found)
    }

    pub(super) fn unpivot(&mut self, unpivot: &'a proto::Unpivot) -> Result<Relation> {
        let values = unpivot.values.as_ref().map(|own| self.expressions(&own.values)).transpose()?;
        if values.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::new("UNPIVOT_REQUIRES_VALUE_COLUMNS", "`unpivot` needs a column to turn into rows."));
        }
        let step = Unpivot {
            keys: Some(self.expressions(&unpivot.ids)?),
            groups: values.into_iter().flatten().map(|value| (vec![value], None)).collect(),
            name_column: Name::new(&unpivot.variable_column_name),
            value_columns: vec![Name::new(&unpivot.value_column_name)],
            include_nulls: true,
        };
        Ok(relation(RelationKind::Unpivot(self.input(&unpivot.input)?, step)))
    }

    /// `to`: columns are matched by name, and cast as an INSERT would.
    pub(super) fn conform(&mut self, request: &'a proto::ToSchema) -> Result<Relation> {
        let input = self.input(&request.input)?;
        let own = self.state.host.describe(&input)?;
        let item = |wanted: FrameColumn| {
            let FrameColumn { name, data_type: to, nullability, .. } = wanted;
            let value = match own.iter().find(|own| own.name.to_lowercase() == name.to_lowercase()) {
                None if nullability.is_nullable => constant(Value::Null, to),
                None => column(&name),
                Some(own) if own.nullability.is_nullable && !nullability.is_nullable => {
                    return Err(Error::new(
                        "NULLABLE_COLUMN_OR_FIELD",
                        format!("`{name}` is nullable, and is required not to be."),
                    ));
                }
                Some(FrameColumn { data_type: from, .. }) if *from == to => column(&name),
                Some(FrameColumn { data_type: from, .. }) if from.is_nested() => {
                    return Err(Error::not_implemented("`to` with another nested type"));
                }
                Some(FrameColumn { data_type: from, .. }) if is_assignable(from, &to) => cast(column(&name), to),
                Some(FrameColumn { data_type: from, .. }) => {
                    return Err(Error::new(
                        "INVALID_COLUMN_OR_FIELD_DATA_TYPE",
                        format!("`{name}` is {from}, and is required to be {to}."),
                    ));
                }
            };
            Ok(alias(value, &name))
        };
        let items = schema::columns(types::decode(request.schema.as_ref())?).into_iter().map(item);
        Ok(project(input, items.collect::<Result<Vec<_>>>()?))
    }

    pub(super) fn sample(&mut self, sample: &'a proto::Sample) -> Result<Relation> {
        let (input, share) = (self.input(&sample.input)?, sample.upper_bound - sample.lower_bound);
        Ok(relation(match sample.with_replacement() {
            true => return with_replacement(input, share, sample.seed),
            false if sample.deterministic_order || sample.lower_bound > 0.0 => {
                RelationKind::Edit(input, Edit::Split(sample.lower_bound, sample.upper_bound, sample.seed()))
            }
            false => RelationKind::Sample(input, share, sample.seed),
        }))
    }

    pub(super) fn sample_by(&mut self, sample: &'a proto::StatSampleBy) -> Result<Relation> {
        let (stratum, mut arms) = (self.part(sample.col.as_ref())?, Vec::new());
        for own in &sample.fractions {
            if !(0.0..=1.0).contains(&own.fraction) {
                return Err(Error::new(
                    "INVALID_TABLESAMPLE_FRACTION",
                    format!("The fraction {} is not between 0 and 1.", own.fraction),
                ));
            }
            arms.extend([
                call("<=>", [stratum.clone(), literal(required(own.stratum.as_ref())?)?]),
                double(own.fraction),
            ]);
        }
        let share = if arms.is_empty() { double(0.0) } else { call("case", arms) };
        Ok(relation(RelationKind::Filter(
            self.input(&sample.input)?,
            call("<", [call("rand", sample.seed.map(long)), share]),
        )))
    }
}

fn is_assignable(from: &DataType, to: &DataType) -> bool {
    let is_time = |own: &DataType| matches!(own, DataType::Date | DataType::Timestamp | DataType::TimestampNtz);
    *from == DataType::Null
        || *to == DataType::String
        || (from.is_numeric() && to.is_numeric())
        || (is_time(from) && is_time(to))
}

/// Each row is copied once for every step of Poisson's distribution function that lies below a random number.
fn with_replacement(input: Relation, mean: f64, seed: Option<i64>) -> Result<Relation> {
    if !(0.0..=MOST_COPIES).contains(&mean) {
        return Err(Error::new(
            "INVALID_TABLESAMPLE_FRACTION",
            format!("The fraction {mean} is not between 0 and {MOST_COPIES}."),
        ));
    }
    let (mut steps, mut chance, mut total) = (Vec::new(), (-mean).exp(), 0.0);
    while (steps.len() as f64) < mean || chance > 1e-17 {
        total += chance;
        steps.push(Value::Float(total));
        chance *= mean / steps.len() as f64;
    }
    let is_below =
        expression(ExpressionKind::Lambda(vec![Name::new("step")], call("<=", [column("step"), column(CHANCE)])));
    let copies =
        call("filter", [constant(Value::List(steps.into()), DataType::Array(DataType::Float64.into())), is_below]);
    let drawn =
        relation(RelationKind::Edit(input, Edit::WithColumns(vec![(Name::new(CHANCE), call("rand", seed.map(long)))])));
    let view =
        LateralView { generator: call("explode", [copies]), outer: false, name: None, columns: vec![Name::new(COPY)] };
    let own = Edit::Drop([CHANCE, COPY].map(|name| vec![Name::new(name)]).to_vec());
    Ok(relation(RelationKind::Edit(relation(RelationKind::LateralView(drawn, view)), own)))
}
