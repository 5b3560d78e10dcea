//! The messages and the service of Spark Connect, generated from Apache Spark's own definitions, and what both a client
//! and a server need to read and write them.

pub mod batches;
pub mod codec;
pub mod types;

pub use generated::*;

#[allow(missing_docs, deprecated, clippy::all)]
mod generated {
    tonic::include_proto!("spark.connect");
}
