//! Results as the text of case files. The product's own casts to string play no part.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, DurationMicrosecondType, Float32Type, Float64Type, TimestampMicrosecondType};
use arrow::util::display::array_value_to_string;
use planforge_ir::MICROS_PER_DAY;

/// Each row's cells, with tabs between them. The batch has the layout that results are exported in.
pub fn lines(batch: &RecordBatch) -> Vec<String> {
    let line = |row| batch.columns().iter().map(|column| cell(column, row)).collect::<Vec<_>>().join("\t");
    (0..batch.num_rows()).map(line).collect()
}

fn cells(column: &ArrayRef) -> Vec<String> {
    (0..column.len()).map(|row| cell(column, row)).collect()
}

fn cell(column: &ArrayRef, row: usize) -> String {
    match column.data_type() {
        data_type if column.is_null(row) || data_type.is_null() => "NULL".to_owned(),
        DataType::Float32 | DataType::Float64 => {
            let narrow = column.as_primitive_opt::<Float32Type>().map(|narrow| f64::from(narrow.value(row)));
            let wide = narrow.unwrap_or_else(|| column.as_primitive::<Float64Type>().value(row));
            format!("{wide:?}").replace("inf", "Infinity")
        }
        DataType::Timestamp(..) => {
            let time = column.as_primitive::<TimestampMicrosecondType>().value_as_datetime(row);
            let text = time.map(|time| time.format("%Y-%m-%d %H:%M:%S%.6f").to_string().replace(".000000", ""));
            text.unwrap_or_else(|| "(out of range)".to_owned())
        }
        DataType::List(_) => format!("[{}]", cells(&column.as_list::<i32>().value(row)).join(", ")),
        DataType::Map(..) => {
            let entries = column.as_map().value(row);
            let pairs = cells(entries.column(0)).into_iter().zip(cells(entries.column(1)));
            format!("[{}]", Vec::from_iter(pairs.map(|(key, value)| format!("[{key}, {value}]"))).join(", "))
        }
        DataType::Struct(_) => {
            format!(
                "{{{}}}",
                Vec::from_iter(column.as_struct().columns().iter().map(|field| cell(field, row))).join(", ")
            )
        }
        DataType::Duration(_) => duration(column.as_primitive::<DurationMicrosecondType>().value(row)),
        DataType::Binary => format!("b'{}'", column.as_binary::<i32>().value(row).escape_ascii()),
        _ => escaped(&array_value_to_string(column, row).unwrap_or_else(|error| error.to_string())),
    }
}

/// As Python prints it, which is what records Spark's answers: `-1 day, 23:00:00`.
fn duration(micros: i64) -> String {
    let (days, rest) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
    let seconds = rest / 1_000_000;
    let time = format!("{}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60, rest % 1_000_000);
    let time = time.trim_end_matches(".000000");
    match days {
        0 => time.to_owned(),
        -1 | 1 => format!("{days} day, {time}"),
        _ => format!("{days} days, {time}"),
    }
}

fn escaped(text: &str) -> String {
    if text.is_empty() {
        return "(empty)".to_owned();
    }
    let text = text.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r");
    let rest = text.trim_start_matches(' ');
    let middle = rest.trim_end_matches(' ');
    ["\\s".repeat(text.len() - rest.len()), middle.to_owned(), "\\s".repeat(rest.len() - middle.len())].concat()
}
