//! The scalar functions, a module for each family. To add one, add an entry to its family's list.

mod arithmetic;
mod datetime;
mod decimal_arithmetic;
mod logic;
mod pattern;
mod string;
mod temporal_arithmetic;

use crate::definition::Definition;

pub(crate) fn definitions() -> Vec<Definition> {
    let families =
        [logic::definitions, arithmetic::definitions, string::definitions, pattern::definitions, datetime::definitions];
    families.into_iter().flat_map(|family| family()).collect()
}
