//! Scalers and clustering, as `pyspark.ml` has them and under its names for their parameters. Either side loads what the
//! other has saved.
//!
//! ```
//! use planforge::ml::{Pipeline, Stage};
//!
//! let session = planforge::Session::new()?;
//! let points = session.query("SELECT * FROM VALUES (0, 1), (1, 0), (9, 8), (8, 9) AS t(x, y)");
//! let stages = vec![Stage::vector_assembler(["x", "y"], "features")?, Stage::kmeans(2)?.with("seed", 7)?];
//! let model = Pipeline { stages }.fit(&session, &points)?;
//! assert_eq!(model.stages[1].summary().map(|summary| summary.cost), Some(2.0));
//! assert!(Stage::clustering_evaluator().evaluate(&session, &model.transform(&session, &points)?)? > 0.9);
//! # Ok::<(), planforge::Error>(())
//! ```

use planforge_ir::Result;
pub use planforge_ml::Summary;
use planforge_ml::vectors::Vector;
use planforge_ml::{Kind, Learned, store};
use planforge_storage::Location;
use serde_json::Value;

use crate::session::engine::OnSession;
use crate::{DataFrame, Session};

/// An estimator, the model that [`fit`](Stage::fit) makes of one, a transformer or an evaluator.
#[derive(Clone, Debug)]
pub struct Stage(planforge_ml::Stage);

/// Stages, each of which gets the rows that the one before gives.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    /// In their order.
    pub stages: Vec<Stage>,
}

impl Stage {
    fn new(kind: Kind) -> Stage {
        Stage(planforge_ml::Stage::new(kind, None))
    }

    /// Puts columns of numbers, booleans and vectors together into one of vectors.
    pub fn vector_assembler(inputs: impl IntoIterator<Item = impl Into<String>>, output: &str) -> Result<Stage> {
        let inputs = Vec::<String>::from_iter(inputs.into_iter().map(Into::into));
        Stage::new(Kind::VectorAssembler).with("inputCols", inputs)?.with("outputCol", output)
    }

    /// Divides each feature by its standard deviation, and with `withMean` first subtracts its mean.
    pub fn standard_scaler(input: &str, output: &str) -> Result<Stage> {
        Stage::new(Kind::StandardScaler).with("inputCol", input)?.with("outputCol", output)
    }

    /// Brings each feature into the range from `min` to `max`.
    pub fn min_max_scaler(input: &str, output: &str) -> Result<Stage> {
        Stage::new(Kind::MinMaxScaler).with("inputCol", input)?.with("outputCol", output)
    }

    /// Numbers a column's strings, the most frequent first.
    pub fn string_indexer(input: &str, output: &str) -> Result<Stage> {
        Stage::new(Kind::StringIndexer).with("inputCol", input)?.with("outputCol", output)
    }

    /// Finds `k` clusters in the column `features`, and adds each row's as `prediction`.
    pub fn kmeans(k: usize) -> Result<Stage> {
        Stage::new(Kind::KMeans).with("k", k)
    }

    /// Judges clusters by their silhouette.
    pub fn clustering_evaluator() -> Stage {
        Stage::new(Kind::ClusteringEvaluator)
    }

    /// The same with one of Spark's parameters set to a number, a boolean, a string or a list of strings.
    pub fn with(self, parameter: &str, value: impl Into<Value>) -> Result<Stage> {
        self.0.with([(parameter.to_owned(), value.into())]).map(Stage)
    }

    /// The model. A stage that has nothing to learn stays as it is.
    pub fn fit(&self, session: &Session, rows: &DataFrame) -> Result<Stage> {
        self.0.fit(&OnSession(session), &rows.relation()?).map(Stage)
    }

    /// The rows with the stage's output. Nothing is run.
    pub fn transform(&self, session: &Session, rows: &DataFrame) -> Result<DataFrame> {
        self.0.transform(&OnSession(session), &rows.relation()?).map(DataFrame::over)
    }

    /// An evaluator's score.
    pub fn evaluate(&self, session: &Session, rows: &DataFrame) -> Result<f64> {
        self.0.evaluate(&OnSession(session), &rows.relation()?)
    }

    /// The cluster in which a k-means model puts one point.
    pub fn predict(&self, point: &[f64]) -> Result<usize> {
        self.0.predict(Vector::dense(point))
    }

    /// The centers of a k-means model.
    pub fn cluster_centers(&self) -> Option<&[Vec<f64>]> {
        if let Learned::Clusters(own) = self.0.learned.as_deref()? { Some(&own.centers) } else { None }
    }

    /// How fitting a k-means model went. One that was loaded does not know.
    pub fn summary(&self) -> Option<&Summary> {
        if let Learned::Clusters(own) = self.0.learned.as_deref()? { own.summary.as_ref() } else { None }
    }

    /// The means and the standard deviations that a standard scaler has learned.
    pub fn mean_and_std(&self) -> Option<(&[f64], &[f64])> {
        if let Learned::Moments(mean, std) = self.0.learned.as_deref()? { Some((mean, std)) } else { None }
    }

    /// The least and the greatest values that a min-max scaler has learned.
    pub fn original_range(&self) -> Option<(&[f64], &[f64])> {
        if let Learned::Extremes(least, greatest) = self.0.learned.as_deref()? { Some((least, greatest)) } else { None }
    }

    /// The strings that an indexer has learned of each of its columns, in the order of their numbers.
    pub fn labels(&self) -> Option<&[Vec<String>]> {
        if let Learned::Labels(all) = self.0.learned.as_deref()? { Some(all) } else { None }
    }

    /// Writes it to a folder or a URL. On a local disk a reader finds all of it, or what was there before.
    pub fn save(&self, path: &str, overwrites: bool) -> Result<()> {
        store::publish(path, overwrites, |folder| self.0.write(folder))
    }

    /// Reads one that was saved.
    pub fn load(path: &str) -> Result<Stage> {
        planforge_ml::Stage::read(&Location::parse(path)?).map(Stage)
    }
}

impl Pipeline {
    /// The same with each estimator's model in its place.
    pub fn fit(&self, session: &Session, rows: &DataFrame) -> Result<Pipeline> {
        let mut fitted = Pipeline::default();
        for stage in &self.stages {
            fitted.stages.push(stage.fit(session, &fitted.transform(session, rows)?)?);
        }
        Ok(fitted)
    }

    /// The rows with the outputs of all stages.
    pub fn transform(&self, session: &Session, rows: &DataFrame) -> Result<DataFrame> {
        self.stages.iter().try_fold(rows.clone(), |rows, stage| stage.transform(session, &rows))
    }

    /// Writes it as [`Stage::save`] does.
    pub fn save(&self, path: &str, overwrites: bool) -> Result<()> {
        let stages = Vec::from_iter(self.stages.iter().map(|stage| &stage.0));
        store::publish(path, overwrites, |folder| store::write_pipeline(&stages, folder))
    }

    /// Reads one that was saved.
    pub fn load(path: &str) -> Result<Pipeline> {
        Ok(Pipeline { stages: store::read_pipeline(&Location::parse(path)?)?.into_iter().map(Stage).collect() })
    }
}
