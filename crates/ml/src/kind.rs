//! The kinds of stages: their names in Spark, and their parameters.

use planforge_ir::{Error, Result};
use serde_json::Value;

use crate::illegal;

/// A kind of stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    VectorAssembler,
    StandardScaler,
    MinMaxScaler,
    StringIndexer,
    KMeans,
    ClusteringEvaluator,
}

/// What a parameter can be, and its default if it has one.
#[derive(Clone, Copy)]
pub(crate) enum Values {
    Text(Option<&'static str>),
    Texts,
    /// One of these, of which the first is the default.
    Choice(&'static [&'static str]),
    Flag(bool),
    /// With the least.
    Whole(i64, i64),
    Real(f64, f64),
}

use Values::*;

const INPUT: (&str, Values) = ("inputCol", Text(None));
/// Its default follows from the stage's uid.
const OUTPUT: (&str, Values) = ("outputCol", Text(None));
const INVALID: (&str, Values) = ("handleInvalid", Choice(&["error", "skip", "keep"]));
const FEATURES: (&str, Values) = ("featuresCol", Text(Some("features")));
const PREDICTION: (&str, Values) = ("predictionCol", Text(Some("prediction")));
const WEIGHT: (&str, Values) = ("weightCol", Text(None));

impl Kind {
    const ALL: [Kind; 6] = [
        Kind::VectorAssembler,
        Kind::StandardScaler,
        Kind::MinMaxScaler,
        Kind::StringIndexer,
        Kind::KMeans,
        Kind::ClusteringEvaluator,
    ];

    /// Whether it is fitted before it transforms.
    pub fn learns(self) -> bool {
        !matches!(self, Kind::VectorAssembler | Kind::ClusteringEvaluator)
    }

    /// Spark's class for it, or for its model.
    pub fn class(self, is_model: bool) -> String {
        let package = match self {
            Kind::KMeans => "clustering",
            Kind::ClusteringEvaluator => "evaluation",
            _ => "feature",
        };
        format!("org.apache.spark.ml.{package}.{self:?}{}", if is_model { "Model" } else { "" })
    }

    /// The kind with this class, and whether the class is that of its model.
    pub fn of_class(class: &str) -> Result<(Kind, bool)> {
        let mut all = Kind::ALL.into_iter().flat_map(|kind| [(kind, false), (kind, kind.learns())]);
        all.find(|(kind, is_model)| kind.class(*is_model) == class)
            .ok_or_else(|| Error::not_implemented(format_args!("`{}`", class.replace("org.apache.spark", "pyspark"))))
    }

    pub(crate) fn parameters(self) -> &'static [(&'static str, Values)] {
        match self {
            Kind::VectorAssembler => &[("inputCols", Texts), OUTPUT, INVALID],
            Kind::StandardScaler => &[INPUT, OUTPUT, ("withMean", Flag(false)), ("withStd", Flag(true))],
            Kind::MinMaxScaler => &[INPUT, OUTPUT, ("min", Real(0.0, f64::MIN)), ("max", Real(1.0, f64::MIN))],
            Kind::StringIndexer => &[
                INPUT,
                OUTPUT,
                ("inputCols", Texts),
                ("outputCols", Texts),
                INVALID,
                ("stringOrderType", Choice(&["frequencyDesc", "frequencyAsc", "alphabetDesc", "alphabetAsc"])),
            ],
            Kind::KMeans => &[
                FEATURES,
                PREDICTION,
                WEIGHT,
                ("k", Whole(2, 2)),
                ("maxIter", Whole(20, 0)),
                ("tol", Real(1e-4, 0.0)),
                ("initMode", Choice(&["k-means||", "random"])),
                ("initSteps", Whole(2, 1)),
                ("seed", Whole(0, i64::MIN)),
                ("distanceMeasure", Choice(&["euclidean", "cosine"])),
                // These three choose among Spark's ways to the same result.
                ("solver", Choice(&["auto", "row", "block"])),
                ("maxBlockSizeInMB", Real(0.0, 0.0)),
                // Without a default, so that Spark 4.0, which lacks it, loads what is saved here.
                ("intermediateStorageLevel", Text(None)),
            ],
            Kind::ClusteringEvaluator => &[
                FEATURES,
                PREDICTION,
                WEIGHT,
                ("metricName", Choice(&["silhouette"])),
                ("distanceMeasure", Choice(&["squaredEuclidean", "cosine"])),
            ],
        }
    }

    pub(crate) fn values(self, name: &str) -> Result<Values> {
        let found = self.parameters().iter().find(|(own, _)| *own == name).map(|(_, values)| *values);
        found.ok_or_else(|| {
            illegal(format_args!("{self:?} has no parameter `{name}`"))
                .suggest(name, self.parameters().iter().map(|own| own.0))
        })
    }
}

impl Values {
    pub fn default(self) -> Option<Value> {
        match self {
            Text(text) => text.map(Value::from),
            Texts => None,
            Choice(all) => Some(all[0].into()),
            Flag(flag) => Some(flag.into()),
            Whole(number, _) => Some(number.into()),
            Real(number, _) => Some(number.into()),
        }
    }

    /// The value in its one spelling, or else what it must be.
    pub fn admit(self, value: Value) -> std::result::Result<Value, String> {
        let (admitted, wanted) = match self {
            Text(_) => (value.is_string().then_some(value), "a string".to_owned()),
            Texts => {
                let is_list = value.as_array().is_some_and(|all| all.iter().all(Value::is_string));
                (is_list.then_some(value), "a list of strings".to_owned())
            }
            Choice(all) => {
                let found = all.iter().find(|own| value.as_str().is_some_and(|text| own.eq_ignore_ascii_case(text)));
                (found.map(|own| Value::from(*own)), format!("one of {}", all.join(", ")))
            }
            Flag(_) => (value.as_bool().map(Value::from), "true or false".to_owned()),
            Whole(_, i64::MIN) => (value.as_i64().map(Value::from), "a whole number".to_owned()),
            Whole(_, least) => {
                let fitting = value.as_i64().filter(|own| (least..=i32::MAX.into()).contains(own));
                (fitting.map(Value::from), format!("a whole number from {least}"))
            }
            Real(_, least) => {
                let wanted = if least == f64::MIN { "a number".to_owned() } else { format!("a number from {least}") };
                (value.as_f64().filter(|own| *own >= least).map(Value::from), wanted)
            }
        };
        admitted.ok_or(wanted)
    }
}
