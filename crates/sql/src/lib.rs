//! Spark SQL text to the unresolved plan.
