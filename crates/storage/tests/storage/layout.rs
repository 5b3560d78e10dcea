//! Folders, partition values and schemas.

use std::fs;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Int32Array, RecordBatch, StringViewArray, Time64MicrosecondArray, TimestampNanosecondArray,
};
use parquet::file::metadata::KeyValue;
use planforge_ir::{DataType, Error, Field, Table, Value};
use planforge_storage::{ParquetTable, write_table};
use tempfile::TempDir;

use crate::{in_groups_of, open, write_file};

fn one() -> ArrayRef {
    Arc::new(Int32Array::from(vec![1]))
}

/// A file of one row in each of these folders.
fn folders(names: &[&str]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for name in names {
        write_file(&root.path().join(name).join("part.parquet"), vec![("x", one())], in_groups_of(1));
    }
    root
}

fn refusal(root: &TempDir) -> Error {
    ParquetTable::open("t", root.path()).unwrap_err()
}

fn first_values(table: &dyn Table) -> Vec<Value> {
    table.partitions().iter().map(|partition| partition.values[0].clone()).collect()
}

#[test]
fn partition_types_are_inferred_as_in_spark() {
    for (names, data_type) in [
        (&["p=01", "p=-2", "p=__HIVE_DEFAULT_PARTITION__"][..], DataType::Int32),
        (&["p=1", "p=3000000000"], DataType::Int64),
        (&["p=1", "p=100000000000000000000"], DataType::Decimal(21, 0)),
        (&["p=1e3"], DataType::Decimal(4, 0)),
        (&["p=1", "p=1.5", "p=7d"], DataType::Float64),
        (&["p=3000000000", "p=1.5"], DataType::String),
        (&["p=2024-02-29"], DataType::Date),
        (&["p=2023-02-29"], DataType::String),
        (&["p=2024-02-29", "p=2024-02-29 01%3A02%3A03"], DataType::Timestamp),
        (&["p=2024-02-29", "p=1"], DataType::String),
        (&["p=true", "p=inf"], DataType::String),
    ] {
        assert_eq!(open(folders(names).path()).fields()[1].data_type, data_type, "{names:?}");
    }
}

#[test]
fn folders_with_one_value_are_one_partition() {
    let root = folders(&["p=01", "p=1/nested", "p=2", "_temporary/p=3", ".p=4"]);
    let table = open(root.path());
    assert_eq!(first_values(&*table), [Value::Integer(1), Value::Integer(2)]);
    assert_eq!(table.rows(&[0].into_iter().collect()).unwrap(), 2);
}

#[test]
fn conflicting_layouts_are_refused() {
    for (names, class) in [
        (&["a=1", "b=1"][..], "CONFLICTING_PARTITION_COLUMN_NAMES"),
        (&["a=1", "a=2/b=1"], "CONFLICTING_PARTITION_COLUMN_NAMES"),
        (&["x/a=1", "y/a=1"], "CONFLICTING_DIRECTORY_STRUCTURES"),
        (&["", "a=1"], "CONFLICTING_DIRECTORY_STRUCTURES"),
        (&["a=1/A=2"], "COLUMN_ALREADY_EXISTS"),
        (&["a="], "EMPTY_PARTITION_VALUE"),
        (&["plain"], "UNABLE_TO_INFER_SCHEMA"),
    ] {
        assert_eq!(refusal(&folders(names)).class(), class, "{names:?}");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_unless_they_loop() {
    use std::os::unix::fs::symlink;
    let (root, elsewhere) = (folders(&["p=1"]), folders(&[""]));
    symlink(&elsewhere, root.path().join("p=2")).unwrap();
    let table = open(root.path());
    assert_eq!(table.rows(&table.all_partitions()).unwrap(), 2);

    symlink("gone", elsewhere.path().join("dangling.parquet")).unwrap();
    let table = open(root.path());
    assert_eq!(table.rows(&[0].into_iter().collect()).unwrap(), 1);
    assert!(table.rows(&table.all_partitions()).unwrap_err().message().contains("dangling.parquet"));

    symlink(&root, elsewhere.path().join("back")).unwrap();
    assert!(refusal(&root).message().contains("p=2/back"));
}

#[test]
fn a_damaged_first_file_fails_only_its_own_partition() {
    let root = folders(&["p=1", "p=2"]);
    fs::write(root.path().join("p=1/part.parquet"), "garbage").unwrap();
    let table = open(root.path());
    assert_eq!(table.rows(&[1].into_iter().collect()).unwrap(), 1);
    assert!(table.rows(&table.all_partitions()).unwrap_err().message().contains("p=1/part.parquet"));

    fs::write(root.path().join("p=2/part.parquet"), "garbage").unwrap();
    assert!(refusal(&root).message().contains("p=1/part.parquet"));
}

#[test]
fn only_a_lone_file_proves_a_column_free_of_nulls() {
    assert!(!open(folders(&["p=1"]).path()).fields()[0].nullable);
    assert!(open(folders(&["p=1", "p=2"]).path()).fields()[0].nullable);
}

#[test]
fn a_column_that_we_would_misread_is_refused_by_name() {
    let time: ArrayRef = Arc::new(Time64MicrosecondArray::from(vec![1]));
    let nanoseconds: ArrayRef = Arc::new(TimestampNanosecondArray::from(vec![1]));
    for (name, array, class) in [("clock", time, "NOT_IMPLEMENTED"), ("moment", nanoseconds, "PARQUET_TYPE_ILLEGAL")] {
        let root = tempfile::tempdir().unwrap();
        write_file(&root.path().join("p=1/part.parquet"), vec![(name, array), ("x", one())], in_groups_of(1));
        let error = refusal(&root);
        assert!(error.class() == class && error.message().contains(&format!("`{name}`")), "{error}");
    }
}

#[test]
fn any_partition_value_stays_in_the_folder_and_comes_back() {
    let texts = ["../../up", "/root", "..", "a%2Fb", "x=y", "é 日", "line\nbreak", "007"];
    let field = |name: &str, data_type| Field { name: name.to_owned(), data_type, nullable: true };
    let fields = vec![field("x", DataType::Int32), field("../p", DataType::String)];
    let columns: [(_, ArrayRef); 2] = [
        ("x", Arc::new(Int32Array::from_iter_values(0..8))),
        ("p", Arc::new(StringViewArray::from_iter_values(texts))),
    ];
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("t");
    write_table(&path, &fields, 1, &mut [Ok(RecordBatch::try_from_iter(columns).unwrap())].into_iter()).unwrap();

    assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
    assert!(path.join("%2E.%2Fp=é 日").is_dir() && path.join("%2E.%2Fp=..%2F..%2Fup").is_dir());
    let values = first_values(&ParquetTable::open_with_schema("t", &path, fields, 1).unwrap());
    assert_eq!(values.len(), texts.len());
    assert!(texts.into_iter().all(|text| values.contains(&Value::String(text.into()))), "{values:?}");
}

#[test]
fn early_dates_of_spark_2_are_refused() {
    let root = tempfile::tempdir().unwrap();
    let opened = |version: &str, day: i32| {
        let (path, note) =
            (root.path().join("t.parquet"), KeyValue::new("org.apache.spark.version".into(), version.to_owned()));
        let days: ArrayRef = Arc::new(arrow::array::Date32Array::from(vec![0, day]));
        write_file(&path, vec![("day", days)], in_groups_of(1).set_key_value_metadata(Some(vec![note])));
        ParquetTable::open("t", &path).map(drop).map_err(|error| error.class())
    };
    // That is 1582-10-15.
    assert_eq!(opened("2.4.8", -141_427), Ok(()));
    assert_eq!(opened("2.4.8", -141_428), Err("NOT_IMPLEMENTED"));
    assert_eq!(opened("3.5.0", -141_428), Ok(()));
}
