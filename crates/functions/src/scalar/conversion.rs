//! Functions that stand for casts.

use planforge_ir::DataType::Date;
use planforge_ir::Error;

use crate::cast;
use crate::definition::{Definition, generic};

pub(super) fn definitions() -> Vec<Definition> {
    vec![generic("to_date", 1..=2, "The value as a date.", |args, mode| match &args[..] {
        [value] => cast(value.clone(), &Date, mode),
        _ => Err(Error::not_implemented("`to_date` with a pattern")),
    })]
}
