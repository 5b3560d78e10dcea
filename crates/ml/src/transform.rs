//! The columns that a stage adds to a relation.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use planforge_binder::unresolved::{Expression, ExpressionKind, Relation, RelationKind};
use planforge_ir::{DataType, Result};

use crate::engine::{call, cast, column, named, select};
use crate::indexer::{self, Unseen};
use crate::kmeans::Centers;
use crate::points::push_finite;
use crate::vectors::{Vector, Vectors};
use crate::{Engine, Kind, Learned, Stage, assembler, illegal, scalers};

/// The conditions that rows must pass, and the new columns with their names.
#[derive(Default)]
struct Addition {
    conditions: Vec<Expression>,
    columns: Vec<(String, Expression)>,
}

impl Stage {
    /// The input with the stage's outputs after its own columns.
    pub fn transform(&self, engine: &dyn Engine, input: &Relation) -> Result<Relation> {
        let one = |parameter, value| {
            Result::<_>::Ok(Addition { columns: vec![(self.text(parameter)?, value)], ..Addition::default() })
        };
        let scaled = || Result::<_>::Ok((vec![self.vectors(engine, input, "inputCol")?], (DataType::vector(), true)));
        let Addition { conditions, columns } = match self.learned.as_deref().cloned() {
            None if self.kind == Kind::VectorAssembler => self.assembled(engine, input)?,
            None => {
                return Err(illegal(format_args!("{:?} transforms nothing unless it is a fitted model", self.kind)));
            }
            Some(Learned::Moments(means, deviations)) => {
                let (means, scales) = ((self.get("withMean") == true).then_some(means), self.get("withStd") == true);
                let factor = |own: f64| {
                    if !scales {
                        1.0
                    } else if own == 0.0 {
                        0.0
                    } else {
                        1.0 / own
                    }
                };
                let (factors, (args, returns)) = (Vec::from_iter(deviations.into_iter().map(factor)), scaled()?);
                let kernel = move |columns: &[ArrayRef]| scalers::standardize(&columns[0], means.as_deref(), &factors);
                one("outputCol", call("standardize", args, returns, kernel))?
            }
            Some(Learned::Extremes(least, greatest)) => {
                let (range, (args, returns)) = (self.range()?, scaled()?);
                let kernel = move |columns: &[ArrayRef]| scalers::rescale(&columns[0], (&least, &greatest), range);
                one("outputCol", call("rescale", args, returns, kernel))?
            }
            Some(Learned::Labels(labels)) => self.indexed(engine, input, &labels)?,
            Some(Learned::Clusters(clusters)) => {
                let predictor = Predictor::new(&clusters.centers, self.is_cosine())?;
                let args = vec![self.vectors(engine, input, "featuresCol")?];
                one(
                    "predictionCol",
                    call("nearest_center", args, (DataType::Int32, false), move |own| predictor.all(&own[0])),
                )?
            }
        };
        let existing = engine.columns(input)?;
        if let Some((name, _)) = columns.iter().find(|(name, _)| existing.iter().any(|own| own.name == *name)) {
            return Err(illegal(format_args!("Output column {name} already exists")));
        }
        let rows = conditions
            .into_iter()
            .fold(input.clone(), |rows, own| Relation::new(RelationKind::Filter(rows, own), None));
        let added = columns.into_iter().map(|(name, value)| named(value, &name));
        Ok(select(&rows, [Expression::new(ExpressionKind::Star(Vec::new()), None)].into_iter().chain(added).collect()))
    }

    /// The cluster of one point.
    pub fn predict(&self, point: Vector) -> Result<usize> {
        let Some(Learned::Clusters(clusters)) = self.learned.as_deref() else {
            return Err(illegal("Only a KMeansModel predicts"));
        };
        Predictor::new(&clusters.centers, self.is_cosine())?.one(point, &mut Vec::new())
    }

    fn assembled(&self, engine: &dyn Engine, input: &Relation) -> Result<Addition> {
        let (names, invalid) = (self.texts("inputCols")?, self.text("handleInvalid")?);
        let columns = names.iter().map(|name| column(name)).collect::<Result<Vec<_>>>()?;
        if columns.is_empty() {
            return Err(illegal("VectorAssembler needs at least one column"));
        }
        let (mut args, mut conditions, test) =
            (Vec::new(), Vec::new(), |name, arg: &Expression| Expression::call(name, vec![arg.clone()], None));
        for ((name, value), field) in names.iter().zip(&columns).zip(engine.columns(&select(input, columns.clone()))?) {
            conditions.push(test("isnotnull", value));
            conditions.extend(field.data_type.is_float().then(|| test("not", &test("isnan", value))));
            args.push(match field.data_type {
                own if own.is_vector() => value.clone(),
                own if own.is_numeric() || own == DataType::Boolean => cast(value.clone(), DataType::Float64),
                other => return Err(illegal(format_args!("Data type {other} of column {name} is not supported"))),
            });
        }
        conditions.retain(|_| invalid == "skip");
        let kernel = move |columns: &[ArrayRef]| assembler::assemble(columns, &names, invalid == "keep");
        Ok(Addition {
            conditions,
            columns: vec![(self.text("outputCol")?, call("assemble", args, (DataType::vector(), true), kernel))],
        })
    }

    /// As in Spark, a column that the input lacks is passed over: it may be a label, which only training data has.
    fn indexed(&self, engine: &dyn Engine, input: &Relation, labels: &[Vec<String>]) -> Result<Addition> {
        let (mut addition, invalid, pairs) =
            (Addition::default(), self.text("handleInvalid")?, self.indexed_columns()?);
        if pairs.len() != labels.len() {
            return Err(illegal(format_args!(
                "The model has labels for {} columns, not {}",
                labels.len(),
                pairs.len()
            )));
        }
        for ((name, output), labels) in pairs.into_iter().zip(labels) {
            let strings = match indexer::strings(engine, input, &name) {
                Err(error) if error.class().starts_with("UNRESOLVED_COLUMN") => continue,
                found => found?,
            };
            if invalid == "skip" {
                let number = indexer::index(strings.clone(), labels, Unseen::IsNull);
                addition.conditions.push(Expression::call("isnotnull", vec![number], None));
            }
            let unseen = if invalid == "keep" { Unseen::GetsNext } else { Unseen::Fails };
            addition.columns.push((output, indexer::index(strings, labels, unseen)));
        }
        Ok(addition)
    }
}

struct Predictor {
    centers: Centers,
    dimensions: usize,
    is_cosine: bool,
}

impl Predictor {
    fn new(centers: &[Vec<f64>], is_cosine: bool) -> Result<Predictor> {
        let prepared = |center: &Vec<f64>| {
            let mut values = Vec::new();
            push_finite(Vector::dense(center), is_cosine, &mut values).map(|()| values)
        };
        let table = Centers::new(&centers.iter().map(prepared).collect::<Result<Vec<_>>>()?);
        Ok(Predictor { centers: table, dimensions: centers[0].len(), is_cosine })
    }

    fn one(&self, point: Vector, values: &mut Vec<f64>) -> Result<usize> {
        values.clear();
        point.check_size(self.dimensions)?;
        push_finite(point, self.is_cosine, values)?;
        Ok(self.centers.nearest(values).0)
    }

    fn all(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let (points, mut values) = (Vectors::new(column)?, Vec::new());
        let nearest = points.iter().map(|point| Ok(self.one(point?, &mut values)? as i32));
        Ok(Arc::new(Int32Array::from(nearest.collect::<Result<Vec<_>>>()?)))
    }
}
