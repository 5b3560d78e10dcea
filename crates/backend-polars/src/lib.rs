//! Runs plans on Polars.
