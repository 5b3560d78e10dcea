//! Numbers a column's strings.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Int64Type;
use planforge_binder::unresolved::{Expression, ExpressionKind, Grouping, Relation, RelationKind};
use planforge_ir::{DataType, Result};

use crate::engine::{call, cast, column, type_of};
use crate::{Engine, Learned, Stage, illegal, invalid_data};

impl Stage {
    /// The names of an indexer's inputs, each with that of its output.
    pub(crate) fn indexed_columns(&self) -> Result<Vec<(String, String)>> {
        let has = |name| self.parameters.contains_key(name);
        let (inputs, outputs) = match (has("inputCol"), has("inputCols")) {
            (true, false) if !has("outputCols") => (vec![self.text("inputCol")?], vec![self.text("outputCol")?]),
            (false, true) => (self.texts("inputCols")?, self.texts("outputCols")?),
            _ => return Err(illegal("StringIndexer needs either inputCol and outputCol, or inputCols and outputCols")),
        };
        match inputs.len() == outputs.len() {
            true => Ok(inputs.into_iter().zip(outputs).collect()),
            false => Err(illegal("StringIndexer needs as many outputCols as inputCols")),
        }
    }
}

/// A column of strings or numbers, as strings.
pub fn strings(engine: &dyn Engine, input: &Relation, name: &str) -> Result<Expression> {
    match type_of(engine, input, &column(name)?)? {
        own if own == DataType::String || own.is_numeric() => Ok(cast(column(name)?, DataType::String)),
        other => Err(illegal(format_args!("The column `{name}` must hold strings or numbers, and is {other}"))),
    }
}

pub fn fit(stage: &Stage, engine: &dyn Engine, input: &Relation) -> Result<Learned> {
    let order = stage.text("stringOrderType")?;
    let labels = |(name, _): (String, String)| {
        let label = strings(engine, input, &name)?;
        let items = vec![
            label.clone(),
            Expression::call("count", vec![Expression::new(ExpressionKind::Star(Vec::new()), None)], None),
        ];
        let mut counts = Vec::new();
        for batch in engine
            .start(&Relation::new(RelationKind::Aggregate(input.clone(), Grouping::Keys(vec![label]), items), None))?
        {
            let batch = batch?;
            let pairs =
                batch.column(0).as_string_view().iter().zip(batch.column(1).as_primitive::<Int64Type>().values());
            counts.extend(pairs.filter_map(|(label, count)| Some((label?.to_owned(), *count))));
        }
        counts.sort();
        match order.as_str() {
            "frequencyDesc" => counts.sort_by_key(|(_, count)| -count),
            "frequencyAsc" => counts.sort_by_key(|(_, count)| *count),
            "alphabetDesc" => counts.reverse(),
            _ => {}
        }
        Ok(counts.into_iter().map(|(label, _)| label).collect())
    };
    stage.indexed_columns()?.into_iter().map(labels).collect::<Result<_>>().map(Learned::Labels)
}

/// What becomes of NULL, and of a string that has no number.
#[derive(Clone, Copy)]
pub enum Unseen {
    Fails,
    IsNull,
    GetsNext,
}

pub fn index(strings: Expression, labels: &[String], unseen: Unseen) -> Expression {
    let numbers: HashMap<String, f64> =
        labels.iter().enumerate().map(|(place, own)| (own.clone(), place as f64)).collect();
    let next = labels.len() as f64;
    call("index_string", vec![strings], (DataType::Float64, matches!(unseen, Unseen::IsNull)), move |columns| {
        let number = |label: Option<&str>| match (label.and_then(|label| numbers.get(label)), unseen) {
            (Some(number), _) => Ok(Some(*number)),
            (None, Unseen::GetsNext) => Ok(Some(next)),
            (None, Unseen::IsNull) => Ok(None),
            (None, Unseen::Fails) => Err(invalid_data(format_args!("Unseen label: {}", label.unwrap_or("NULL")))
                .with_help("set handleInvalid to skip or keep")),
        };
        Ok(Arc::new(columns[0].as_string_view().iter().map(number).collect::<Result<Float64Array>>()?) as ArrayRef)
    })
}
