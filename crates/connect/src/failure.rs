//! Our errors as the statuses from which PySpark raises its own exceptions. It goes by the names of Spark's Java classes.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use planforge::{Error, Result};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// A status travels in headers, twice, and a client takes only 8 KB of those.
const MAX_MESSAGE_BYTES: usize = 1500;

const ANALYSIS: &str = "org.apache.spark.sql.AnalysisException";
const DATE_TIME: &str = "java.time.DateTimeException";
const RUNTIME: &str = "org.apache.spark.SparkRuntimeException";

/// The exception for each class of error. Any other is a fault of the query that analysis finds.
#[rustfmt::skip]
const EXCEPTIONS: &[(&str, &[&str])] = &[
    ("org.apache.spark.sql.catalyst.parser.ParseException", &[
        "INVALID_SQL_SYNTAX", "INVALID_TYPED_LITERAL", "PARSE_EMPTY_STATEMENT", "PARSE_SYNTAX_ERROR",
        "UNCLOSED_BRACKETED_COMMENT", "UNSUPPORTED_DATATYPE",
    ]),
    ("java.lang.ArithmeticException", &[
        "ARITHMETIC_OVERFLOW", "BINARY_ARITHMETIC_OVERFLOW", "CAST_OVERFLOW", "CAST_OVERFLOW_IN_TABLE_INSERT",
        "DATETIME_OVERFLOW", "DIVIDE_BY_ZERO", "INTERVAL_ARITHMETIC_OVERFLOW", "INTERVAL_DIVIDED_BY_ZERO",
        "NUMERIC_OUT_OF_SUPPORTED_RANGE", "NUMERIC_VALUE_OUT_OF_RANGE", "REMAINDER_BY_ZERO",
    ]),
    ("java.lang.NumberFormatException", &["CAST_INVALID_INPUT"]),
    ("java.lang.ArrayIndexOutOfBoundsException", &["INVALID_ARRAY_INDEX", "INVALID_ARRAY_INDEX_IN_ELEMENT_AT"]),
    ("java.lang.UnsupportedOperationException", &["NOT_IMPLEMENTED"]),
    ("java.lang.IllegalArgumentException", &[
        "CANNOT_DECODE_URL", "CODEC_NOT_AVAILABLE", "CONVERSION_INVALID_INPUT", "ILLEGAL_DAY_OF_WEEK",
        "ILLEGAL_SEQUENCE_BOUNDARIES", "INVALID_CONF_VALUE", "INVALID_INTERVAL_FORMAT", "INVALID_ML_ARGUMENT",
        "INVALID_URL", "NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION",
    ]),
    (DATE_TIME, &[
        "CANNOT_PARSE_TIMESTAMP", "DATETIME_FIELD_OUT_OF_BOUNDS", "INVALID_FRACTION_OF_SECOND", "INVALID_TIMEZONE",
    ]),
    ("org.apache.spark.api.python.PythonException", &[planforge_python::EXCEPTION, "PYTHON_VERSION_MISMATCH"]),
    ("org.apache.spark.SparkUpgradeException", &["INCONSISTENT_BEHAVIOR_CROSS_VERSION"]),
    ("org.apache.spark.SparkNoSuchElementException", &["SQL_CONF_NOT_FOUND"]),
    ("org.apache.spark.sql.connect.common.InvalidPlanInput", &["CONNECT_INVALID_PLAN"]),
    (RUNTIME, &[
        "COLLECTION_SIZE_LIMIT_EXCEEDED", "DUPLICATED_MAP_KEY", "EXCEED_LIMIT_LENGTH", "INVALID_DATETIME_PATTERN",
        "INVALID_INDEX_OF_ZERO", "INVALID_PARAMETER_VALUE", "INVALID_PARTITION_VALUE", "LOCATION_ALREADY_EXISTS",
        "MALFORMED_CHARACTER_CODING", "MAP_KEY_VALUE_DIFF_SIZES", "NULL_MAP_KEY", "SCALAR_SUBQUERY_TOO_MANY_ROWS",
        "USER_RAISED_EXCEPTION",
    ]),
    ("org.apache.spark.SparkException", &[
        "CANNOT_MERGE_SCHEMAS", "COMPARATOR_RETURNS_NULL", "CONNECTION_FAILED", "FAILED_READ_FILE", "INTERNAL_ERROR",
        "INVALID_CURSOR", "INVALID_HANDLE", "INVALID_REGEXP_REPLACE", "MALFORMED_CSV_RECORD", "MALFORMED_RECORD_IN_PARSING",
        "NO_REMOTE", "OPERATION_CANCELED", "SPARK_FAILED", "SPILL_FAILED", "TASK_WRITE_FAILED", "UNABLE_TO_ACQUIRE_MEMORY",
        "UNAUTHENTICATED", "CONNECT_ML", "FAILED_JDBC", "INVALID_ML_DATA", "PYTHON_NOT_FOUND", "PYTHON_WORKER_DIED",
    ]),
];

fn exception(error: &Error) -> &'static str {
    let main = error.class().split('.').next().unwrap_or_default();
    let is_cast_to =
        |types: &[&str]| main == "CAST_INVALID_INPUT" && types.iter().any(|to| error.message().contains(to));
    match EXCEPTIONS.iter().find(|(_, classes)| classes.contains(&main)) {
        _ if is_cast_to(&["valid DATE", "valid TIMESTAMP", "to \"DATE", "to \"TIMESTAMP"]) => DATE_TIME,
        _ if is_cast_to(&["valid BOOLEAN", "to \"BOOLEAN"]) => RUNTIME,
        found => found.map_or(ANALYSIS, |(exception, _)| exception),
    }
}

/// The message, with the line of SQL that is at fault and any advice.
fn text(error: &Error) -> String {
    if error.class() == planforge_python::EXCEPTION {
        // The end of a traceback says most.
        let traceback = error.message();
        return traceback[traceback.ceil_char_boundary(traceback.len().saturating_sub(MAX_MESSAGE_BYTES))..].to_owned();
    }
    let mut text = error.to_string();
    text.extend(error.help().map(|help| format!("\nHelp: {help}")));
    if let (Some(span), Some((_, script))) = (error.span(), error.file())
        && let Some((before, rest)) = script.split_at_checked(span.start)
    {
        let (start, number) = (before.rsplit('\n').next().unwrap_or_default(), before.split('\n').count());
        let place = format!("line {number}, position {}", start.chars().count());
        text.push_str(&format!("\n== SQL ({place}) ==\n{start}{}", rest.lines().next().unwrap_or_default()));
    }
    text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
    text
}

pub fn status(error: Error) -> Status {
    let exception = exception(&error);
    let metadata = [("classes", serde_json::json!([exception]).to_string()), ("errorClass", error.class().to_owned())];
    let metadata = HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value)));
    Status::with_error_details(
        Code::Internal,
        text(&error),
        ErrorDetails::with_error_info(exception, "org.apache.spark", metadata),
    )
}

/// A panic is a bug of ours, and must fail only the request that met it.
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("The server panicked: its log says where.")))
}

/// The error for a message that no right client sends.
pub fn malformed(fault: impl std::fmt::Display) -> Error {
    Error::new("CONNECT_INVALID_PLAN.CANNOT_PARSE", format!("The plan is not valid: {fault}."))
}

/// A part that a message must have.
pub fn required<T>(part: Option<T>) -> Result<T> {
    part.ok_or_else(|| malformed("a part of it is missing, or is of a later Spark"))
}
