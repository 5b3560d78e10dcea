//! Runs plans on DataFusion.
