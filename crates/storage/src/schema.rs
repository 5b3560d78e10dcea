//! The Spark type of each column of a Parquet file. Arrow's type hints are ignored, because Spark ignores them.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use planforge_ir::DataType;

/// A top-level column of a file.
#[derive(Debug)]
pub(crate) struct StoredColumn {
    pub name: String,
    /// Its first leaf.
    pub leaf: usize,
    /// Its type, or what to call a type that we lack.
    pub data_type: Result<DataType, String>,
}

pub(crate) fn stored_columns(file: &FileMetaData) -> Vec<StoredColumn> {
    let schema = file.schema_descr();
    let note = |key: &str| file.key_value_metadata()?.iter().find(|pair| pair.key == key);
    let spark_schema: serde_json::Value = note("org.apache.spark.sql.parquet.row.metadata")
        .and_then(|pair| serde_json::from_str(pair.value.as_deref()?).ok())
        .unwrap_or_default();
    let julian = note("org.apache.spark.legacyDateTime").is_some() || note("org.apache.spark.legacyINT96").is_some();
    let mut columns = Vec::new();
    for (leaf, column) in schema.columns().iter().enumerate() {
        let root = schema.get_column_root_idx(leaf);
        if leaf > 0 && schema.get_column_root_idx(leaf - 1) == root {
            continue;
        }
        // Spark stores an interval as a plain integer and a collated string as a plain string.
        let declared = &spark_schema["fields"][root];
        let interval = declared["type"].as_str().filter(|name| name.starts_with("interval"));
        let data_type = match (column_type(column), interval) {
            _ if schema.get_column_root(leaf).is_group() || column.max_rep_level() > 0 => Err("nested".to_owned()),
            _ if declared["metadata"]["__COLLATIONS"].is_object() => Err("collated STRING".to_owned()),
            (_, Some(interval)) => Err(interval.to_uppercase()),
            (Ok(time @ (DataType::Date | DataType::Timestamp)), _) if julian => Err(format!("legacy-calendar {time}")),
            (data_type, None) => data_type,
        };
        columns.push(StoredColumn { name: schema.get_column_root(leaf).name().to_owned(), leaf, data_type });
    }
    columns
}

fn column_type(column: &ColumnDescriptor) -> Result<DataType, String> {
    use ConvertedType as Converted;
    Ok(match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        (_, _, Some(LogicalType::Unknown)) => DataType::Null,
        (Type::INT64, _, Some(LogicalType::Timestamp(timestamp))) => match timestamp.unit {
            TimeUnit::NANOS => return Err("nanosecond TIMESTAMP".to_owned()),
            _ if timestamp.is_adjusted_to_u_t_c => DataType::Timestamp,
            _ => DataType::TimestampNtz,
        },
        (_, _, Some(LogicalType::Time(_))) => return Err("TIME".to_owned()),
        (_, Converted::DECIMAL, _) => match (column.type_precision(), column.type_scale()) {
            (precision @ 1..=38, scale) if (0..=precision).contains(&scale) => {
                DataType::Decimal(precision as u8, scale as u8)
            }
            (precision, scale) => return Err(format!("DECIMAL({precision},{scale})")),
        },
        (Type::BOOLEAN, ..) => DataType::Boolean,
        (Type::FLOAT, ..) => DataType::Float32,
        (Type::DOUBLE, ..) => DataType::Float64,
        (Type::INT96, ..) | (_, Converted::TIMESTAMP_MILLIS | Converted::TIMESTAMP_MICROS, _) => DataType::Timestamp,
        (_, Converted::INT_8, _) => DataType::Int8,
        (_, Converted::INT_16 | Converted::UINT_8, _) => DataType::Int16,
        (_, Converted::INT_32 | Converted::UINT_16, _) | (Type::INT32, Converted::NONE, None) => DataType::Int32,
        (_, Converted::INT_64 | Converted::UINT_32, _) | (Type::INT64, Converted::NONE, None) => DataType::Int64,
        (_, Converted::UINT_64, _) => DataType::Decimal(20, 0),
        (_, Converted::DATE, _) => DataType::Date,
        (_, Converted::UTF8 | Converted::ENUM | Converted::JSON, _) => DataType::String,
        (_, Converted::BSON, _) | (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, Converted::NONE, None) => {
            DataType::Binary
        }
        (_, _, Some(logical)) => return Err(format!("{logical:?}").to_uppercase()),
        (_, converted, None) => return Err(converted.to_string()),
    })
}

/// Whether a file's values of one type are, unchanged, values of a table's type.
pub(crate) fn fits(stored: &DataType, wanted: &DataType) -> bool {
    use DataType::{Decimal, Float32, Float64, Int8, Int16, Int32, Int64, Timestamp, TimestampNtz};
    match (stored, wanted) {
        (Int8, Int16 | Int32 | Int64) | (Int16, Int32 | Int64) | (Int32, Int64) | (Float32, Float64) => true,
        (Timestamp, TimestampNtz) | (TimestampNtz, Timestamp) => true,
        (Decimal(precision, scale), Decimal(wanted_precision, wanted_scale)) => {
            scale == wanted_scale && precision <= wanted_precision
        }
        _ => stored == wanted,
    }
}
