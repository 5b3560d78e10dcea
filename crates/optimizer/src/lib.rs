//! The rule-driven e-graph optimizer.
