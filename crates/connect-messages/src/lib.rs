//! The messages and the service of Spark Connect, generated from Apache Spark's own definitions.

pub mod codec;

pub use generated::*;

#[allow(missing_docs, deprecated, clippy::all)]
mod generated {
    tonic::include_proto!("spark.connect");
}
