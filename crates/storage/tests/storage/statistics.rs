//! What footers say of columns whose true figures follow from how they were made.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use planforge_ir::{ColumnStatistics, Value};

use crate::{in_groups_of, open, write_file};

const ROWS: i64 = 40_000;

fn statistics(array: ArrayRef, dictionary_bytes: usize) -> ColumnStatistics {
    let folder = tempfile::tempdir().unwrap();
    let properties = in_groups_of(10_000).set_dictionary_page_size_limit(dictionary_bytes);
    write_file(&folder.path().join("t.parquet"), vec![("x", array)], properties);
    let table = open(folder.path());
    table.column_statistics(&table.all_partitions(), 0).unwrap()
}

fn scattered(row: i64, domain: u64) -> i64 {
    let mixed = (row as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (((mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) % domain) as i64
}

#[test]
fn distinct_values_are_estimated_within_a_quarter() {
    let check = |name: &str, dictionary_bytes, value: &dyn Fn(i64) -> i64| {
        let truth = (0..ROWS).map(value).collect::<std::collections::HashSet<_>>().len() as f64;
        let array = Arc::new(Int64Array::from_iter_values((0..ROWS).map(value)));
        let estimate = statistics(array, dictionary_bytes).distinct.unwrap();
        assert!((0.75..1.25).contains(&(estimate / truth)), "{name}: {estimate} for {truth}");
    };
    check("a key", 1 << 20, &|row| row * 10);
    check("a sorted key in runs", 1 << 20, &|row| row / 4 * 100);
    check("the same, with a dictionary that fills", 8 << 10, &|row| row / 4 * 100);
    check("a few sparse codes", 1 << 20, &|row| scattered(row, 7) * 1000);
    check("more codes than a row group holds", 1 << 20, &|row| scattered(row, 20_000) * 1000);
}

#[test]
fn strings_have_bounds_nulls_and_a_length() {
    let names = (0..ROWS).map(|row| [Some("ant"), Some("zebra"), Some("é"), None][row as usize % 4]);
    let found = statistics(Arc::new(names.collect::<StringArray>()), 1 << 20);
    assert_eq!(found.bounds, Some((Value::String("ant".into()), Value::String("é".into()))));
    assert_eq!((found.nulls, found.distinct), (Some(10_000), Some(3.0)));
    assert!((found.mean_length.unwrap() - 10.0 / 3.0).abs() < 0.01);
}

#[test]
fn a_partition_that_is_not_asked_for_is_not_opened() {
    let root = tempfile::tempdir().unwrap();
    for part in ["p=1/a", "p=2/a", "p=3/a"] {
        write_file(&root.path().join(part), vec![("x", Arc::new(Int64Array::from(vec![4, 6])))], in_groups_of(9));
    }
    std::fs::write(root.path().join("p=3/a"), "garbage").unwrap();
    let table = open(root.path());
    let sound = [0, 1].into_iter().collect();
    assert_eq!((table.rows(&sound).unwrap(), table.guess_rows(&sound)), (4, 4.0));
    assert_eq!(table.column_statistics(&sound, 0).unwrap().bounds, Some((Value::Integer(4), Value::Integer(6))));
    assert_eq!(table.column_statistics(&table.all_partitions(), 1).unwrap().distinct, Some(3.0));
    assert!(table.column_statistics(&table.all_partitions(), 0).unwrap_err().message().contains("p=3/a"));
}
