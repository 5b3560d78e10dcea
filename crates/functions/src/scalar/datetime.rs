//! Functions of dates and timestamps, in UTC.

use planforge_ir::DataType::{Date, Int32};

use crate::calendar::CivilDate;
use crate::definition::{Definition, function};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        function("year", [Date], Int32, "The year.").kernel(|call| call.map(|days| CivilDate::of(days).year)),
        function("month", [Date], Int32, "The month, from 1.")
            .kernel(|call| call.map(|days| CivilDate::of(days).month)),
        function("day", [Date], Int32, "The day of the month, from 1.")
            .aliases(&["dayofmonth"])
            .kernel(|call| call.map(|days| CivilDate::of(days).day)),
        function("date_add", [Date, Int32], Date, "The date so many days later.")
            .kernel(|call| call.zip(i32::wrapping_add)),
        function("date_sub", [Date, Int32], Date, "The date so many days earlier.")
            .kernel(|call| call.zip(i32::wrapping_sub)),
    ]
}
