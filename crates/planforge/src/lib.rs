//! A programmable query optimizer for Spark SQL.
