//! Spark's data types, and the Arrow layouts that hold them.

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{self as arrow_types, TimeUnit};

/// A field of an interval type, from the largest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum IntervalUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// The type of a column or an expression. Whether it can be NULL depends on the place, and is not part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// `VOID`, the type of a bare NULL.
    Null,
    /// `BOOLEAN`.
    Boolean,
    /// `TINYINT`.
    Int8,
    /// `SMALLINT`.
    Int16,
    /// `INT`.
    Int32,
    /// `BIGINT`.
    Int64,
    /// `FLOAT`.
    Float32,
    /// `DOUBLE`.
    Float64,
    /// `DECIMAL(precision, scale)`, with `scale <= precision <= 38`.
    Decimal(u8, u8),
    /// `STRING`, ordered by its UTF-8 bytes.
    String,
    /// `BINARY`.
    Binary,
    /// `DATE`, in days since 1970-01-01.
    Date,
    /// `TIMESTAMP`, an instant in microseconds since the epoch.
    Timestamp,
    /// `TIMESTAMP_NTZ`, a wall-clock time in microseconds.
    TimestampNtz,
    /// `INTERVAL first TO last` over years and months, in months.
    YearMonthInterval(IntervalUnit, IntervalUnit),
    /// `INTERVAL first TO last` over days to seconds, in microseconds.
    DayTimeInterval(IntervalUnit, IntervalUnit),
    /// `ARRAY<element>`.
    Array(Arc<DataType>),
    /// `MAP<key, value>`. Its keys are distinct and not NULL, and keep their order.
    Map(Arc<DataType>, Arc<DataType>),
    /// `STRUCT<name: type, …>`.
    Struct(Arc<[StructField]>),
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructField {
    /// Its name, which another field may have too.
    pub name: String,
    /// Its type.
    pub data_type: DataType,
}

impl DataType {
    /// The most digits that a decimal has.
    pub const MAX_PRECISION: u8 = 38;
    /// The most digits of a decimal that is held in 64 bits.
    pub const MAX_NARROW_PRECISION: u8 = 18;

    /// The struct in which Spark keeps a vector of `pyspark.ml`: 0 for a sparse one or 1 for a dense one, a sparse one's
    /// size and indices, and the values.
    pub fn vector() -> DataType {
        static VECTOR: LazyLock<DataType> = LazyLock::new(|| {
            let [indices, values] = [DataType::Int32, DataType::Float64].map(|element| DataType::Array(element.into()));
            let fields =
                [("type", DataType::Int8), ("size", DataType::Int32), ("indices", indices), ("values", values)];
            DataType::Struct(fields.map(|(name, data_type)| StructField { name: name.into(), data_type }).into())
        });
        VECTOR.clone()
    }

    /// Whether this is that struct. Any with its fields counts as a vector, as one from a Parquet file must.
    pub fn is_vector(&self) -> bool {
        matches!(self, DataType::Struct(fields) if fields.len() == 4) && *self == DataType::vector()
    }

    /// Whether this is one of the four integer types.
    pub fn is_integer(&self) -> bool {
        matches!(self, DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64)
    }

    /// Whether this is FLOAT or DOUBLE.
    pub fn is_float(&self) -> bool {
        matches!(self, DataType::Float32 | DataType::Float64)
    }

    /// Whether this is an integer, floating-point or decimal type.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, DataType::Decimal(..))
    }

    /// Whether this is an array, a map or a struct.
    pub fn is_nested(&self) -> bool {
        matches!(self, DataType::Array(_) | DataType::Map(..) | DataType::Struct(_))
    }

    /// How many nested types may stand inside one another.
    pub const MAX_DEPTH: usize = 100;

    /// How many do in this one.
    pub fn depth(&self) -> usize {
        match self {
            DataType::Array(element) => 1 + element.depth(),
            DataType::Map(key, value) => 1 + key.depth().max(value.depth()),
            DataType::Struct(fields) => 1 + fields.iter().map(|field| field.data_type.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// Whether the test holds of this type or of one inside it.
    pub fn contains(&self, test: &dyn Fn(&DataType) -> bool) -> bool {
        test(self)
            || match self {
                DataType::Array(element) => element.contains(test),
                DataType::Map(key, value) => key.contains(test) || value.contains(test),
                DataType::Struct(fields) => fields.iter().any(|field| field.data_type.contains(test)),
                _ => false,
            }
    }

    /// A nested type's layout, given that of the types in it. All but a map's keys are nullable.
    fn nested_layout(&self, layout: fn(&DataType) -> arrow_types::DataType) -> arrow_types::DataType {
        use arrow_types::{DataType as Arrow, Field};
        let field = |name: &str, data_type| Field::new(name, layout(data_type), true);
        match self {
            DataType::Array(element) => Arrow::List(Arc::new(field("element", element))),
            DataType::Map(key, value) => {
                let entry = vec![field("key", key).with_nullable(false), field("value", value)];
                Arrow::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
            }
            DataType::Struct(fields) => {
                Arrow::Struct(fields.iter().map(|own| field(&own.name, &own.data_type)).collect())
            }
            _ => layout(self),
        }
    }

    /// The working layout, which kernels take and backends return: strings are views, and a decimal of
    /// up to 18 digits has 64 bits.
    pub fn to_arrow(&self) -> arrow_types::DataType {
        use arrow_types::DataType as Arrow;
        match *self {
            DataType::Null => Arrow::Null,
            DataType::Boolean => Arrow::Boolean,
            DataType::Int8 => Arrow::Int8,
            DataType::Int16 => Arrow::Int16,
            DataType::Int32 => Arrow::Int32,
            DataType::Int64 => Arrow::Int64,
            DataType::Float32 => Arrow::Float32,
            DataType::Float64 => Arrow::Float64,
            DataType::Decimal(precision, scale) if precision <= Self::MAX_NARROW_PRECISION => {
                Arrow::Decimal64(precision, scale as i8)
            }
            DataType::Decimal(precision, scale) => Arrow::Decimal128(precision, scale as i8),
            DataType::String => Arrow::Utf8View,
            DataType::Binary => Arrow::BinaryView,
            DataType::Date => Arrow::Date32,
            DataType::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            DataType::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
            DataType::YearMonthInterval(..) => Arrow::Interval(arrow_types::IntervalUnit::YearMonth),
            DataType::DayTimeInterval(..) => Arrow::Duration(TimeUnit::Microsecond),
            DataType::Array(_) | DataType::Map(..) | DataType::Struct(_) => self.nested_layout(DataType::to_arrow),
        }
    }

    /// The layout that Spark itself hands to Arrow clients, and that results are given to users in.
    pub fn to_exported_arrow(&self) -> arrow_types::DataType {
        match *self {
            DataType::Decimal(precision, scale) => arrow_types::DataType::Decimal128(precision, scale as i8),
            DataType::String => arrow_types::DataType::Utf8,
            DataType::Binary => arrow_types::DataType::Binary,
            _ if self.is_nested() => self.nested_layout(DataType::to_exported_arrow),
            _ => self.to_arrow(),
        }
    }
}

impl fmt::Display for IntervalUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"][*self as usize])
    }
}

/// The type as Spark SQL spells it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            DataType::Null => "VOID",
            DataType::Boolean => "BOOLEAN",
            DataType::Int8 => "TINYINT",
            DataType::Int16 => "SMALLINT",
            DataType::Int32 => "INT",
            DataType::Int64 => "BIGINT",
            DataType::Float32 => "FLOAT",
            DataType::Float64 => "DOUBLE",
            DataType::Decimal(precision, scale) => return write!(f, "DECIMAL({precision},{scale})"),
            DataType::String => "STRING",
            DataType::Binary => "BINARY",
            DataType::Date => "DATE",
            DataType::Timestamp => "TIMESTAMP",
            DataType::TimestampNtz => "TIMESTAMP_NTZ",
            DataType::Array(element) => return write!(f, "ARRAY<{element}>"),
            DataType::Map(key, value) => return write!(f, "MAP<{key}, {value}>"),
            DataType::Struct(fields) => {
                let fields = Vec::from_iter(fields.iter().map(|field| format!("{}: {}", field.name, field.data_type)));
                return write!(f, "STRUCT<{}>", fields.join(", "));
            }
            DataType::YearMonthInterval(first, last) | DataType::DayTimeInterval(first, last) => {
                return if first == last {
                    write!(f, "INTERVAL {first}")
                } else {
                    write!(f, "INTERVAL {first} TO {last}")
                };
            }
        })
    }
}
