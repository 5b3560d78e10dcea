//! A stage's parameters, and what it has learned.

use std::sync::Arc;

use planforge_ir::Result;
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::{Kind, illegal};

/// Values by Spark's names for them.
pub type Parameters = Map<String, Value>;

/// An estimator, a model, a transformer or an evaluator.
#[derive(Clone, Debug)]
pub struct Stage {
    /// Its kind.
    pub kind: Kind,
    /// What tells it from the other stages of a pipeline.
    pub uid: String,
    /// Those that were set.
    pub(crate) parameters: Parameters,
    /// What fitting has found, if it is a model.
    pub learned: Option<Arc<Learned>>,
}

/// What a model knows.
#[derive(Clone, Debug, PartialEq)]
pub enum Learned {
    /// Each feature's mean and sample standard deviation.
    Moments(Vec<f64>, Vec<f64>),
    /// Each feature's least and greatest value.
    Extremes(Vec<f64>, Vec<f64>),
    /// Each column's strings, in the order of their numbers.
    Labels(Vec<Vec<String>>),
    /// The outcome of k-means.
    Clusters(Clusters),
}

/// The outcome of k-means.
#[derive(Clone, Debug, PartialEq)]
pub struct Clusters {
    /// At least one, all of one length.
    pub centers: Vec<Vec<f64>>,
    /// A model that was loaded has none.
    pub summary: Option<Summary>,
}

/// How fitting went.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How often the centers were moved.
    pub iterations: usize,
    /// The weighted sum of squared distances to the centers, before they were last moved.
    pub cost: f64,
    /// The rows of each of the `k` clusters.
    pub sizes: Vec<u64>,
}

impl Stage {
    /// One with the default parameters, and a new uid unless it is given one.
    pub fn new(kind: Kind, uid: Option<&str>) -> Stage {
        let fresh = || format!("{kind:?}_{:.12}", Uuid::new_v4().simple().to_string());
        Stage { kind, uid: uid.map_or_else(fresh, str::to_owned), parameters: Parameters::new(), learned: None }
    }

    /// The same with these parameters set. NULL leaves one as it is.
    pub fn with(mut self, parameters: impl IntoIterator<Item = (String, Value)>) -> Result<Stage> {
        for (name, value) in parameters.into_iter().filter(|(_, value)| !value.is_null()) {
            let wrong = |wanted| {
                illegal(format_args!("The parameter {name} of {:?} must be {wanted}, and not {value}", self.kind))
            };
            let admitted = self.kind.values(&name)?.admit(value.clone()).map_err(wrong)?;
            self.parameters.insert(name, admitted);
        }
        Ok(self)
    }

    /// Those that were set.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// Spark's class for it.
    pub fn class(&self) -> String {
        self.kind.class(self.learned.is_some())
    }

    pub(crate) fn default_of(&self, name: &str) -> Option<Value> {
        match name {
            "outputCol" => Some(format!("{}__output", self.uid).into()),
            _ => self.kind.values(name).ok()?.default(),
        }
    }

    /// A parameter's value or its default, and otherwise NULL.
    pub fn get(&self, name: &str) -> Value {
        self.parameters.get(name).cloned().or_else(|| self.default_of(name)).unwrap_or_default()
    }

    pub(crate) fn text(&self, name: &str) -> Result<String> {
        self.get(name).as_str().map(str::to_owned).ok_or_else(|| self.lacking(name))
    }

    pub(crate) fn texts(&self, name: &str) -> Result<Vec<String>> {
        serde_json::from_value(self.get(name)).map_err(|_| self.lacking(name))
    }

    pub(crate) fn number(&self, name: &str) -> f64 {
        self.get(name).as_f64().unwrap_or_default()
    }

    fn lacking(&self, name: &str) -> planforge_ir::Error {
        illegal(format_args!("{:?} needs the parameter {name}", self.kind))
    }
}
