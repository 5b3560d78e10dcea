//! Runs the queries by which a stage learns or judges.

use planforge_binder::unresolved::{Expression, ExpressionKind, Relation};
use planforge_ir::{DataType, Result, Value};

use crate::engine::{cast, column, select, type_of};
use crate::points::Points;
use crate::{Engine, Kind, Learned, Stage, illegal, indexer, kmeans, scalers, silhouette};

impl Stage {
    /// The model. A stage that has nothing to learn stays as it is.
    pub fn fit(&self, engine: &dyn Engine, input: &Relation) -> Result<Stage> {
        let vectors = || engine.start(&select(input, vec![self.vectors(engine, input, "inputCol")?]));
        let learned = match self.kind {
            _ if self.learned.is_some() => return Ok(self.clone()),
            Kind::VectorAssembler | Kind::ClusteringEvaluator => return Ok(self.clone()),
            Kind::StandardScaler => scalers::moments(vectors()?)?,
            Kind::MinMaxScaler => self.range().and_then(|_| scalers::extremes(vectors()?))?,
            Kind::StringIndexer => indexer::fit(self, engine, input)?,
            Kind::KMeans => {
                let settings = kmeans::Settings {
                    k: self.number("k") as usize,
                    most_iterations: self.number("maxIter") as usize,
                    tolerance: self.number("tol"),
                    rounds: (self.get("initMode") != "random").then(|| self.number("initSteps") as usize),
                    seed: self.get("seed").as_i64().unwrap_or_default() as u64,
                    is_cosine: self.is_cosine(),
                };
                Learned::Clusters(kmeans::fit(&self.points(engine, input, None)?, &settings)?)
            }
        };
        Ok(Stage { learned: Some(learned.into()), ..self.clone() })
    }

    /// The silhouette of rows that have their clusters.
    pub fn evaluate(&self, engine: &dyn Engine, input: &Relation) -> Result<f64> {
        if self.kind != Kind::ClusteringEvaluator {
            return Err(illegal(format_args!("{:?} is no evaluator", self.kind)));
        }
        silhouette::silhouette(&self.points(
            engine,
            input,
            Some(numbers(engine, input, &self.text("predictionCol")?)?),
        )?)
    }

    pub(crate) fn is_cosine(&self) -> bool {
        self.get("distanceMeasure") == "cosine"
    }

    pub(crate) fn range(&self) -> Result<[f64; 2]> {
        let [low, high] = ["min", "max"].map(|name| self.number(name));
        if low < high {
            Ok([low, high])
        } else {
            Err(illegal(format_args!("The min {low} must be below the max {high}")))
        }
    }

    fn points(&self, engine: &dyn Engine, input: &Relation, label: Option<Expression>) -> Result<Points> {
        let weight = match self.text("weightCol").ok().filter(|name| !name.is_empty()) {
            Some(name) => numbers(engine, input, &name)?,
            None => Expression::new(ExpressionKind::Literal(Value::Float(1.0), DataType::Float64), None),
        };
        let items = [self.vectors(engine, input, "featuresCol")?, weight].into_iter().chain(label).collect();
        Points::collect(engine, engine.start(&select(input, items))?, self.is_cosine())
    }

    /// The column that a parameter names. Features may also be arrays of floats.
    pub(crate) fn vectors(&self, engine: &dyn Engine, input: &Relation, parameter: &str) -> Result<Expression> {
        let name = self.text(parameter)?;
        match type_of(engine, input, &column(&name)?)? {
            own if own.is_vector() => column(&name),
            DataType::Array(element) if element.is_float() && parameter == "featuresCol" => {
                Ok(cast(column(&name)?, DataType::Array(DataType::Float64.into())))
            }
            other => Err(illegal(format_args!("The column `{name}` must hold vectors, and is {other}"))
                .with_help("make them with VectorAssembler")),
        }
    }
}

fn numbers(engine: &dyn Engine, input: &Relation, name: &str) -> Result<Expression> {
    match type_of(engine, input, &column(name)?)? {
        own if own.is_numeric() => Ok(cast(column(name)?, DataType::Float64)),
        other => Err(illegal(format_args!("The column `{name}` must hold numbers, and is {other}"))),
    }
}
