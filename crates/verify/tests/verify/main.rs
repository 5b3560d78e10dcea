//! The checker's own tests.

mod conditions;
mod limits;
