//! The Spark type of each column of a Parquet file. Arrow's type hints are ignored, because Spark ignores them.

use std::sync::Arc;

use arrow::datatypes::DataType as Arrow;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use planforge_ir::{DataType, Field, IntervalUnit, StructField};

use crate::file::same_name;

/// A top-level column of a file.
#[derive(Debug)]
pub(crate) struct StoredColumn {
    pub name: String,
    /// Its place among the top-level columns.
    pub root: usize,
    /// Its first leaf.
    pub leaf: usize,
    /// Its type, or what to call a type that we lack.
    pub data_type: Result<DataType, String>,
    pub has_nanoseconds: bool,
}

impl StoredColumn {
    /// Whether it is one leaf whose values are, unchanged, values of this type.
    pub fn is_plainly(&self, wanted: &DataType) -> bool {
        let is_interval = matches!(wanted, DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..));
        let fits = self.data_type.as_ref().is_ok_and(|stored| fits(stored, wanted));
        fits && !self.has_nanoseconds && !wanted.is_nested() && !is_interval
    }
}

/// Whether the footer shows that a leaf has a day before 1582-10-15 or a time before 1900, where the calendars differ.
fn has_early_dates(footer: &ParquetMetaData, leaf: usize) -> bool {
    let is_early = |chunk: &ColumnChunkMetaData| match (chunk.column_descr().converted_type(), chunk.statistics()) {
        (ConvertedType::DATE, Some(Statistics::Int32(days))) => days.min_opt().is_some_and(|day| *day < -141_427),
        (
            unit @ (ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS),
            Some(Statistics::Int64(times)),
        ) => {
            let a_second = if unit == ConvertedType::TIMESTAMP_MILLIS { 1_000 } else { 1_000_000 };
            times.min_opt().is_some_and(|time| *time < -2_208_988_800 * a_second)
        }
        _ => false,
    };
    footer.row_groups().iter().filter_map(|group| group.columns().get(leaf)).any(is_early)
}

pub(crate) fn stored_columns(footer: &ParquetMetaData) -> Vec<StoredColumn> {
    let file = footer.file_metadata();
    let schema = file.schema_descr();
    let note = |key: &str| file.key_value_metadata()?.iter().find(|pair| pair.key == key);
    let spark_schema: serde_json::Value = note("org.apache.spark.sql.parquet.row.metadata")
        .and_then(|pair| serde_json::from_str(pair.value.as_deref()?).ok())
        .unwrap_or_default();
    let julian = note("org.apache.spark.legacyDateTime").is_some() || note("org.apache.spark.legacyINT96").is_some();
    let is_of_spark_2 =
        note("org.apache.spark.version").and_then(|pair| pair.value.as_ref()).is_some_and(|own| own.starts_with("2."));
    let is_dated = |data_type: &DataType| matches!(data_type, DataType::Date | DataType::Timestamp);
    let shapes = std::cell::LazyCell::new(|| parquet_to_arrow_schema(schema, None).ok());
    let roots = Vec::from_iter((0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)));
    let (mut columns, mut leaf) = (Vec::new(), 0);
    for run in roots.chunk_by(|a, b| a == b) {
        let (root, top, leaves) = (run[0], schema.get_column_root(leaf), &schema.columns()[leaf..leaf + run.len()]);
        let declared = &spark_schema["fields"][root];
        let shape = || shapes.as_ref()?.fields().iter().find(|field| field.name() == top.name());
        let data_type = match top.get_basic_info().logical_type_ref() {
            _ if declared["metadata"]["__COLLATIONS"].is_object() => Err("collated STRING".to_owned()),
            Some(LogicalType::Variant { .. }) => Err("VARIANT".to_owned()),
            _ if declared["type"] == "variant" => Err("VARIANT".to_owned()),
            _ if !top.is_group() && leaves[0].max_rep_level() == 0 => leaf_type(&leaves[0], &declared["type"]),
            _ => shape()
                .ok_or_else(|| "oddly nested".to_owned())
                .and_then(|shape| nested_type(shape.data_type(), &declared["type"], &mut leaves.iter())),
        };
        let julian = julian || (is_of_spark_2 && (leaf..leaf + run.len()).any(|own| has_early_dates(footer, own)));
        let data_type = data_type.and_then(|data_type| match julian && data_type.contains(&is_dated) {
            true => Err(format!("legacy-calendar {data_type}")),
            false => Ok(data_type),
        });
        let has_nanoseconds = leaves.iter().any(|column| {
            matches!(column.logical_type_ref(), Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS)
        });
        columns.push(StoredColumn { name: top.name().to_owned(), root, leaf, data_type, has_nanoseconds });
        leaf += run.len();
    }
    columns
}

/// The parquet crate knows the old and new spellings of lists and maps, so the shape is taken from it.
fn nested_type(
    shape: &Arrow,
    declared: &serde_json::Value,
    leaves: &mut std::slice::Iter<ColumnDescPtr>,
) -> Result<DataType, String> {
    let mut inner = |shape: &Arrow, declared| nested_type(shape, declared, leaves);
    Ok(match shape {
        Arrow::List(element) => DataType::Array(Arc::new(inner(element.data_type(), &declared["elementType"])?)),
        Arrow::Map(entries, _) => match entries.data_type() {
            Arrow::Struct(pair) if pair.len() == 2 => DataType::Map(
                Arc::new(inner(pair[0].data_type(), &declared["keyType"])?),
                Arc::new(inner(pair[1].data_type(), &declared["valueType"])?),
            ),
            _ => return Err("oddly nested".to_owned()),
        },
        Arrow::Struct(fields) => {
            let fields = fields.iter().enumerate().map(|(place, field)| {
                let data_type = inner(field.data_type(), &declared["fields"][place]["type"])?;
                Ok(StructField { name: field.name().clone(), data_type })
            });
            DataType::Struct(fields.collect::<Result<_, String>>()?)
        }
        _ => leaf_type(leaves.next().ok_or("oddly nested")?, declared)?,
    })
}

/// Spark stores an interval as a plain integer, and names its type in a note of its own.
fn leaf_type(column: &ColumnDescriptor, declared: &serde_json::Value) -> Result<DataType, String> {
    use IntervalUnit::{Day, Hour, Minute, Month, Second, Year};
    let Some(units) = declared.as_str().and_then(|name| name.strip_prefix("interval ")) else {
        return column_type(column);
    };
    let unit =
        |name| [Year, Month, Day, Hour, Minute, Second].into_iter().find(|unit| same_name(&unit.to_string(), name));
    let (first, last) = units.split_once(" to ").unwrap_or((units, units));
    match (unit(first).zip(unit(last)), column.physical_type()) {
        (Some((first, last)), Type::INT32) if last <= Month => Ok(DataType::YearMonthInterval(first, last)),
        (Some((first, last)), Type::INT64) if first >= Day => Ok(DataType::DayTimeInterval(first, last)),
        _ => Err(format!("INTERVAL {}", units.to_uppercase())),
    }
}

fn column_type(column: &ColumnDescriptor) -> Result<DataType, String> {
    use ConvertedType as Converted;
    Ok(match (column.physical_type(), column.converted_type(), column.logical_type_ref()) {
        (_, _, Some(LogicalType::Unknown)) => DataType::Null,
        (Type::INT64, _, Some(LogicalType::Timestamp(time))) if time.is_adjusted_to_u_t_c => DataType::Timestamp,
        (Type::INT64, _, Some(LogicalType::Timestamp(_))) => DataType::TimestampNtz,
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

/// Whether a file's values of one type can be read as a table's type without loss. Structs match by their fields' names.
pub(crate) fn converts(stored: &DataType, wanted: &DataType) -> bool {
    use DataType::{Array, Binary, Date, Decimal, Float64, Int8, Int16, Int32, Int64, Map, Null, String, Struct};
    match (stored, wanted) {
        (Null, _) | (String, Binary) | (Binary, String) | (Int8 | Int16 | Int32, Float64) => true,
        (Date, DataType::TimestampNtz) => true,
        (Int8 | Int16 | Int32, Decimal(precision, scale)) => precision - scale >= 10,
        (Int64, Decimal(precision, scale)) => precision - scale >= 20,
        (Decimal(precision, scale), Decimal(wanted_precision, wanted_scale)) => {
            scale <= wanted_scale && precision - scale <= wanted_precision - wanted_scale
        }
        (Array(stored), Array(wanted)) => converts(stored, wanted),
        (Map(key, value), Map(wanted_key, wanted_value)) => converts(key, wanted_key) && converts(value, wanted_value),
        (Struct(stored), Struct(wanted)) => wanted.iter().all(|wanted| {
            let mut named = stored.iter().filter(|field| same_name(&field.name, &wanted.name));
            named.next().is_none_or(|field| converts(&field.data_type, &wanted.data_type)) && named.next().is_none()
        }),
        _ => fits(stored, wanted),
    }
}

/// Adds another file's columns, as `mergeSchema` does, or says which two types clash.
pub(crate) fn merge(fields: &mut Vec<Field>, more: Vec<Field>) -> Result<(), String> {
    for field in more {
        match fields.iter_mut().find(|known| same_name(&known.name, &field.name)) {
            Some(known) => {
                let clash = || format!("`{}` is both {} and {}", field.name, known.data_type, field.data_type);
                known.data_type = merged(&known.data_type, &field.data_type).ok_or_else(clash)?;
            }
            None => fields.push(field),
        }
    }
    Ok(())
}

fn merged(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Array, Decimal, Map, Null, Struct};
    Some(match (a, b) {
        (Null, other) | (other, Null) => other.clone(),
        (Decimal(a, scale), Decimal(b, other_scale)) if scale == other_scale => Decimal(*a.max(b), *scale),
        (Array(a), Array(b)) => Array(Arc::new(merged(a, b)?)),
        (Map(a, a_value), Map(b, b_value)) => Map(Arc::new(merged(a, b)?), Arc::new(merged(a_value, b_value)?)),
        (Struct(a), Struct(b)) => {
            let mut fields = a.to_vec();
            for field in b.iter() {
                match fields.iter_mut().find(|known| same_name(&known.name, &field.name)) {
                    Some(known) => known.data_type = merged(&known.data_type, &field.data_type)?,
                    None => fields.push(field.clone()),
                }
            }
            Struct(fields.into())
        }
        _ => return (a == b).then(|| a.clone()),
    })
}

/// Spark takes a column that was written without a type, since it holds only NULL, for an INT.
pub(crate) fn without_void(data_type: &DataType) -> DataType {
    let inner = |data_type: &DataType| Arc::new(without_void(data_type));
    let field = |field: &StructField| StructField { data_type: without_void(&field.data_type), ..field.clone() };
    match data_type {
        DataType::Null => DataType::Int32,
        DataType::Array(element) => DataType::Array(inner(element)),
        DataType::Map(key, value) => DataType::Map(inner(key), inner(value)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}
