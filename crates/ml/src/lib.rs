//! The stages of `pyspark.ml` that cluster customers. A stage is a kind, Spark's parameters for it, and what it has learned.
//!
//! A transformation only adds to an unresolved plan. Fitting runs a query through an [`Engine`].

mod assembler;
mod engine;
mod fitting;
mod indexer;
mod kind;
mod kmeans;
mod points;
mod scalers;
mod silhouette;
mod stage;
pub mod store;
mod transform;
pub mod vectors;

pub use engine::{Batches, Engine};
pub use kind::Kind;
use planforge_ir::Error;
pub use stage::{Clusters, Learned, Parameters, Stage, Summary};

/// The error for a parameter or a column that a stage cannot work with.
fn illegal(fault: impl std::fmt::Display) -> Error {
    Error::new("INVALID_ML_ARGUMENT", format!("{fault}."))
}

/// The error for a value in the data.
fn invalid_data(fault: impl std::fmt::Display) -> Error {
    Error::new("INVALID_ML_DATA", format!("{fault}."))
}
