//! Which row groups a condition leaves.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array, StringArray, TimestampMillisecondArray, UInt32Array};
use planforge_ir::Comparison::{Equal, Greater, Less, NotEqual, NullSafeEqual};
use planforge_ir::{ColumnAllocator, Comparison, DataType, EvalMode, Expr, Op, Scan, ScanColumn, Value};
use planforge_storage::ParquetTable;

use crate::{in_groups_of, open, write_file};

/// Of a column in groups of two rows, whose strings have bounds of at most two bytes.
fn kept(array: &ArrayRef, condition: impl Fn(Expr) -> Expr) -> Vec<usize> {
    let folder = tempfile::tempdir().unwrap();
    let properties = in_groups_of(2).set_statistics_truncate_length(Some(2));
    write_file(&folder.path().join("t.parquet"), vec![("x", array.clone())], properties);
    let table = open(folder.path());
    let column = ColumnAllocator::default().fresh("x", table.fields()[0].data_type.clone());
    let conditions = vec![condition(Expr::column(&column))];
    let columns = vec![ScanColumn { field: 0, column }];
    let scan = Scan { partitions: table.all_partitions(), table, columns, conditions };
    scan.table.downcast::<ParquetTable>().unwrap().files(0)[0].row_groups_for(&scan).unwrap()
}

fn is(x: Expr, comparison: Comparison, value: Value) -> Expr {
    let literal = Expr::literal(value, x.data_type().clone());
    Expr::compare(comparison, x, literal)
}

fn not(condition: Expr) -> Expr {
    Expr::predicate(Op::Not, vec![condition])
}

fn among(x: Expr, values: &[Value]) -> Expr {
    let items = values.iter().map(|value| Expr::literal(value.clone(), DataType::Int32));
    Expr::predicate(Op::In, std::iter::once(x).chain(items).collect())
}

/// The groups are 1 to 3, only 5, 5 and NULL, and only NULL.
fn integers() -> ArrayRef {
    Arc::new(Int32Array::from(vec![Some(1), Some(3), Some(5), Some(5), Some(5), None, None, None]))
}

#[test]
fn conditions_are_judged_in_three_valued_logic() {
    let (integers, n) = (&integers(), Value::Integer);
    assert_eq!(kept(integers, |x| is(x, Equal, n(2))), [0]);
    assert_eq!(kept(integers, |x| is(x, Greater, n(3))), [1, 2]);
    assert_eq!(kept(integers, |x| not(is(x, Less, n(3)))), [0, 1, 2]);
    assert_eq!(kept(integers, |x| is(x, NotEqual, n(5))), [0]);
    assert_eq!(kept(integers, |x| not(is(x, NullSafeEqual, n(5)))), [0, 2, 3]);
    assert_eq!(kept(integers, |x| is(x, NullSafeEqual, Value::Null)), [2, 3]);
    assert_eq!(kept(integers, |x| Expr::predicate(Op::IsNotNull, vec![x])), [0, 1, 2]);
    assert_eq!(kept(integers, |x| among(x, &[n(0), n(4), n(5)])), [1, 2]);
    assert_eq!(kept(integers, |x| not(among(x, &[n(1), n(3), n(5)]))), [0]);
    assert_eq!(kept(integers, |x| not(among(x, &[n(9), Value::Null]))), [0; 0]);
    assert_eq!(
        kept(integers, |x| Expr::or([is(x.clone(), Less, n(2)), Expr::predicate(Op::IsNull, vec![x])])),
        [0, 2, 3]
    );
    assert_eq!(kept(integers, |x| not(Expr::and([is(x.clone(), Greater, n(0)), is(x, Less, n(4))]))), [1, 2]);
}

#[test]
fn only_casts_that_keep_order_are_seen_through() {
    let cast = |x, to| Expr::new(Op::Cast(EvalMode::Legacy), vec![x], to);
    assert_eq!(kept(&integers(), |x| is(cast(x, DataType::Int64), Less, Value::Integer(5))), [0]);
    assert_eq!(kept(&integers(), |x| is(cast(x, DataType::Decimal(11, 1)), Greater, Value::Decimal(35))), [1, 2]);
    let wrapping: ArrayRef = Arc::new(Int32Array::from(vec![100, 200]));
    assert_eq!(kept(&wrapping, |x| is(cast(x, DataType::Int8), Less, Value::Integer(0))), [0]);
    assert_eq!(kept(&wrapping, |x| Expr::predicate(Op::IsNull, vec![cast(x, DataType::Decimal(2, 0))])), [0]);
}

#[test]
fn bounds_are_read_in_their_own_order_and_unit() {
    let floats: ArrayRef = Arc::new(Float64Array::from(vec![1.0, f64::NAN, -0.0, -1.0]));
    assert!(kept(&floats, |x| is(x, Greater, Value::Float(9.0))).contains(&0));
    assert_eq!(kept(&floats, |x| is(x, Equal, Value::Float(0.0))), [1]);
    let unsigned: ArrayRef = Arc::new(UInt32Array::from(vec![1, u32::MAX, 2, 3]));
    assert_eq!(kept(&unsigned, |x| is(x, Greater, Value::Integer(9))), [0]);
    let milliseconds: ArrayRef = Arc::new(TimestampMillisecondArray::from(vec![1, 2, 3, 4]));
    assert_eq!(kept(&milliseconds, |x| is(x, Greater, Value::Integer(2500))), [1]);
    let strings: ArrayRef = Arc::new(StringArray::from(vec!["abc", "abd", "b", "é"]));
    assert_eq!(kept(&strings, |x| is(x, Equal, Value::String("abd".into()))), [0]);
    assert_eq!(kept(&strings, |x| is(x, Greater, Value::String("z".into()))), [1]);
}
