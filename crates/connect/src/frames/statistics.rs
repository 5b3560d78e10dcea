//! `describe`, `summary` and `stat`, each as the aggregate that it stands for.

use planforge::{Error, FrameColumn, Result};
use planforge_binder::unresolved::{
    Call, Edit, Expression, ExpressionKind, Grouping, JoinConstraint, Name, Pivot, Relation, RelationKind, WindowSpec,
};
use planforge_connect_proto as proto;
use planforge_ir::{DataType, JoinKind, Value};

use super::build::{
    alias, call, cast, column, constant, double, expression, int, long, plain_call, project, relation, renamed, text,
    totals, written_column,
};
use super::{Converter, Input};
use crate::failure::malformed;

pub(super) const DESCRIPTION: [&str; 5] = ["count", "mean", "stddev", "min", "max"];
const SUMMARY: [&str; 8] = ["count", "mean", "stddev", "min", "25%", "50%", "75%", "max"];

fn statistic(name: &str, value: Expression, data_type: &DataType) -> Result<Expression> {
    let number = match data_type {
        DataType::String => {
            expression(ExpressionKind::Cast { input: value.clone(), to: DataType::Float64, is_try: true })
        }
        _ => value.clone(),
    };
    let percent = name.strip_suffix('%').and_then(|digits| digits.parse::<f64>().ok());
    let statistic = match (name.to_lowercase().as_str(), percent) {
        (_, Some(percent)) => call("percentile_approx", [number, double(percent / 100.0)]),
        (own @ ("approx_count_distinct" | "count" | "max" | "min"), _) => call(own, [value]),
        (own @ ("mean" | "stddev"), _) => call(own, [number]),
        ("count_distinct", _) => {
            expression(ExpressionKind::Call(Call { distinct: true, ..plain_call("count", [value]) }))
        }
        _ => {
            return Err(Error::new(
                "UNRECOGNIZED_STATISTIC",
                format!("`{name}` is no statistic that `summary` knows."),
            ));
        }
    };
    Ok(cast(statistic, DataType::String))
}

impl<'a> Converter<'a> {
    /// A row for each statistic, of the columns that are numbers or strings.
    pub(super) fn summary(&mut self, input: &'a Input, names: &[String], statistics: &[String]) -> Result<Relation> {
        let mut input = self.input(input)?;
        if !names.is_empty() {
            input = project(input, names.iter().map(|name| written_column(name)).collect::<Result<Vec<_>>>()?);
        }
        let all = self.state.host.describe(&input)?;
        let is_summarized =
            |(_, own): &(usize, &FrameColumn)| own.data_type.is_numeric() || own.data_type == DataType::String;
        let columns = Vec::from_iter(all.iter().enumerate().filter(is_summarized));
        let statistics =
            if statistics.is_empty() { SUMMARY.to_vec() } else { statistics.iter().map(String::as_str).collect() };
        let mut cells = Vec::new();
        for name in &statistics {
            cells.push(text(name));
            for (place, own) in &columns {
                cells.push(statistic(name, column(&format!("c{place}")), &own.data_type)?);
            }
        }
        let places = |count: usize| (0..count).map(|place| format!("c{place}"));
        let stack = call(
            "stack",
            [int(statistics.len() as i32)].into_iter().chain(places(cells.len()).map(|name| column(&name))),
        );
        let one_row = renamed(totals(renamed(input, places(all.len())), cells.clone()), places(cells.len()));
        Ok(renamed(
            project(one_row, [stack]),
            ["summary"].into_iter().chain(columns.iter().map(|(_, own)| own.name.as_str())),
        ))
    }

    /// The values of a column of numbers, as doubles.
    fn numbers(&self, input: &Relation, name: &str) -> Result<Expression> {
        let value = written_column(name)?;
        match &self.state.host.describe(&project(input.clone(), [value.clone()]))?[0].data_type {
            own if own.is_numeric() => Ok(cast(value, DataType::Float64)),
            other => Err(Error::new(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                format!("`{name}` is {other}, and no number."),
            )),
        }
    }

    /// `cov` or `corr`, by its name, its aggregate and its value where that has none. To both, NULL is 0.
    pub(super) fn comoment(
        &mut self,
        input: &'a Input,
        names: [&str; 2],
        (name, function, none): (&str, &str, f64),
    ) -> Result<Relation> {
        let input = self.input(input)?;
        let args = names.iter().map(|name| Ok(call("coalesce", [self.numbers(&input, name)?, double(0.0)])));
        let value = call("coalesce", [call(function, args.collect::<Result<Vec<_>>>()?), double(none)]);
        Ok(totals(input, [alias(value, name)]))
    }

    pub(super) fn quantiles(&mut self, request: &'a proto::StatApproxQuantile) -> Result<Relation> {
        let (input, doubles) = (self.input(&request.input)?, DataType::Array(DataType::Float64.into()));
        let fractions = constant(
            Value::List(request.probabilities.iter().map(|own| Value::Float(*own)).collect()),
            doubles.clone(),
        );
        let accuracy = int((1.0 / request.relative_error).ceil().max(1.0) as i32);
        let each = request.cols.iter().map(|name| {
            let values = call("nanvl", [self.numbers(&input, name)?, constant(Value::Null, DataType::Float64)]);
            let found = call("percentile_approx", [values, fractions.clone(), accuracy.clone()]);
            Ok(call("coalesce", [found, constant(Value::List([].into()), doubles.clone())]))
        });
        let all = call("array", each.collect::<Result<Vec<_>>>()?);
        Ok(totals(input, [alias(all, "approx_quantile")]))
    }

    pub(super) fn crosstab(&mut self, frame: &proto::Relation, request: &'a proto::StatCrosstab) -> Result<Relation> {
        let label =
            |name| Result::<_>::Ok(call("coalesce", [cast(written_column(name)?, DataType::String), text("null")]));
        let pivot = Pivot {
            keys: Some(vec![alias(label(&request.col1)?, &format!("{}_{}", request.col1, request.col2))]),
            column: call("replace", [label(&request.col2)?, text("`"), text("")]),
            values: Vec::new(),
            aggregates: vec![call("count", [int(1)])],
        };
        let input = self.input(&request.input)?;
        Ok(relation(RelationKind::Edit(self.pivot(frame, input, pivot)?, Edit::FillNulls(long(0), Vec::new()))))
    }

    /// Exactly the values with the support. Spark may give rarer ones too.
    pub(super) fn frequent_items(&mut self, request: &'a proto::StatFreqItems) -> Result<Relation> {
        let (input, support) = (self.input(&request.input)?, request.support.unwrap_or(0.01));
        let of_column = |name: &String| {
            let (value, count) = (written_column(name)?, call("count", [int(1)]));
            let total = expression(ExpressionKind::Over(plain_call("sum", [count.clone()]), WindowSpec::default()));
            let is_frequent = call(">=", [count, call("*", [total, double(support)])]);
            let items = vec![alias(value.clone(), "item"), alias(is_frequent, "is_frequent")];
            let counted = relation(RelationKind::Aggregate(input.clone(), Grouping::Keys(vec![value]), items));
            let found = Call {
                filter: Some(column("is_frequent")),
                ignore_nulls: Some(false),
                ..Call::plain(Name::new("collect_list"), vec![column("item")])
            };
            Ok(totals(counted, [alias(expression(ExpressionKind::Call(found)), &format!("{name}_freqItems"))]))
        };
        let beside = |left, right| {
            relation(RelationKind::Join { left, right, kind: JoinKind::Inner, constraint: JoinConstraint::None })
        };
        let each = request.cols.iter().map(of_column).collect::<Result<Vec<_>>>()?;
        each.into_iter().reduce(beside).ok_or_else(|| malformed("`freqItems` names no column"))
    }
}
