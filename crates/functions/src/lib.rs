//! What each SQL function and cast means: signature, nullability and Arrow kernel.
//!
//! A scalar function is one entry in a module of `scalar`. [`resolve`] types calls of it, [`safety`] and
//! [`is_nullable`] answer the optimizer's questions about them, and an [`Evaluator`] runs them. Calls are
//! resolved for UTC, and [`localize`] moves them to another time zone.

pub mod aggregate;
mod analysis;
mod calendar;
mod cast;
mod coercion;
mod decimal;
mod definition;
#[cfg(test)]
mod edge_values;
mod evaluator;
pub mod explode;
mod java_regex;
pub mod json;
mod kernel;
pub mod layout;
mod nullability;
pub mod opaque;
mod registry;
mod scalar;
pub mod text;
mod time_pattern;
mod type_name;
pub mod vector;
pub mod window;
mod zone;

pub use analysis::{Safety, depends_on_mode, guarded, is_nullable, propagates_nulls, safety};
pub use cast::cast;
pub use coercion::{check_ordered, common_type, comparison_type, is_same_structure};
pub use evaluator::{Evaluator, Predicate, fold, has_free_parameter};
pub use nullability::{Nullabilities, Nullability};
pub use registry::{Description, descriptions, resolve, scalar_names, signature, written_as};
pub use scalar::logic::once;
pub use scalar::nested::lambda_parameters;
pub use type_name::{type_json, type_name};
pub use zone::{Localizer, Zone, localize, unlocalize};

/// Internal scalar for decorrelation: `resolve("single_row", [count: BIGINT, value], _)` is `value`, and fails with
/// SCALAR_SUBQUERY_TOO_MANY_ROWS where count > 1 (a NULL count is no rows).
pub const SINGLE_ROW: &str = "single_row";

/// Internal scalar for the text that `LIKE ANY` and `LIKE ALL` write once for each pattern: its argument, if that may be copied.
pub const LIKE_OPERAND: &str = "like_operand";

/// A one-to-one mapping in which each bit depends on all: the last step of the SplitMix64 generator.
#[inline]
pub fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
