//! The scalar functions, a module for each family. To add one, add an entry to its family's list.

mod arithmetic;
mod bitwise;
mod cleaning;
mod conversion;
mod datetime;
mod decimal_arithmetic;
mod encoding;
mod format_number;
mod hash;
mod interval;
pub(crate) mod logic;
mod math;
pub(crate) mod nested;
mod number_template;
mod pattern;
mod printf;
mod regexp;
mod rounding;
mod string;
mod substring;
mod temporal_arithmetic;
mod timestamp;
mod url;

use crate::definition::Definition;

pub(crate) fn definitions() -> Vec<Definition> {
    let families = [
        logic::definitions,
        arithmetic::definitions,
        rounding::definitions,
        math::definitions,
        bitwise::definitions,
        string::definitions,
        substring::definitions,
        pattern::definitions,
        regexp::definitions,
        datetime::definitions,
        timestamp::definitions,
        interval::definitions,
        hash::definitions,
        encoding::definitions,
        url::definitions,
        cleaning::definitions,
        printf::definitions,
        format_number::definitions,
        number_template::definitions,
        conversion::definitions,
        nested::definitions,
    ];
    let mut definitions: Vec<_> = families.into_iter().flat_map(|family| family()).collect();
    definitions.extend(crate::zone::zoned_definitions(&definitions));
    definitions
}
