//! Spark Connect's messages, and what both a client and a server need to put types and rows into them.

pub mod batches;
pub mod types;

pub use planforge_connect_messages::*;
