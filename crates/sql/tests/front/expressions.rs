//! Constants, precedence, and the names of a result's columns.

use std::time::UNIX_EPOCH;

use planforge_binder::bind_expression;
use planforge_ir::{ColumnAllocator, DataType, EvalMode, Expr, Value};
use planforge_sql::parse_expression;

use crate::fixture::{bound, cases};

fn expression(text: &str) -> Expr {
    let mut allocator = ColumnAllocator::default();
    let columns = [("a", DataType::Int32), ("b", DataType::Int32), ("p", DataType::Boolean), ("s", DataType::String)];
    let columns = columns.map(|(name, data_type)| allocator.fresh(name, data_type));
    let parsed = parse_expression(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    bind_expression(&parsed, &columns, EvalMode::Ansi).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn columns_have_the_names_and_types_that_spark_gives_them() {
    for case in cases(include_str!("columns.txt")) {
        let (item, wanted) = case.split_once("  =>  ").unwrap();
        let query = bound(&format!("SELECT {item} FROM t")).unwrap_or_else(|error| panic!("{item}: {error}"));
        let [output] = query.outputs.as_slice() else { panic!("{item} is not one column") };
        assert_eq!(format!("{}: {}", output.name, output.column.data_type), wanted);
    }
}

#[test]
fn strings_are_unescaped_as_in_spark() {
    for (written, value) in [
        (r"'it''s'", "it's"),
        (r"'it\'s'", "it's"),
        (r#""a""b""#, "a\"b"),
        (r#"'a' "b""#, "ab"),
        (r"'a\nb\qb\%\_\101\u0041\U00000041\Z\0\b\f\477'", "a\nbqb\\%\\_AAA\u{1a}\0\u{8}f477"),
        (r"'\uD83D\uDE00'", "😀"),
        (r"r'\d+'", r"\d+"),
        (r"R'\' 'x'", r"\x"),
        (r"r'a''b'", "ab"),
        (r"''", ""),
    ] {
        assert_eq!(expression(written).as_literal(), Some(&Value::String(value.into())), "{written}");
    }
}

#[test]
fn operators_group_as_in_spark() {
    for (written, explicit) in [
        ("a = b IS NULL", "(a = b) IS NULL"),
        ("a = b IN (true)", "(a = b) IN (true)"),
        ("p BETWEEN false AND a < b", "p BETWEEN false AND (a < b)"),
        ("a < b IS DISTINCT FROM a = b AND p", "((a < b) IS DISTINCT FROM (a = b)) AND p"),
        ("NOT a = b OR p AND ! p", "(NOT (a = b)) OR (p AND (NOT p))"),
        ("s || a * b", "s || (a * b)"),
        ("a + b || s", "(a + b) || s"),
        ("a + b DIV 2 * 3", "a + ((b DIV 2) * 3)"),
        ("-a::string", "-(CAST(a AS STRING))"),
        ("a -1", "a - (1)"),
        ("a<-1", "a < (-1)"),
        ("a !> b", "a <= b"),
        ("s NOT LIKE 'a' || s AND p", "(NOT (s LIKE ('a' || s))) AND p"),
        ("CASE a WHEN 1 THEN s END", "CASE WHEN a = 1 THEN s ELSE NULL END"),
        ("p IS NOT FALSE", "NOT (p <=> false)"),
        ("(a, s) IN ((1, 'x'), (2, NULL))", "a <=> 1 AND s <=> 'x' OR a <=> 2 AND s <=> NULL"),
        ("(a, b) <> (1, 2)", "NOT (a <=> 1 AND b <=> 2)"),
        ("substring(s FROM 2 FOR 3)", "substr(s, 2, 3)"),
    ] {
        assert_eq!(expression(written), expression(explicit), "{written}");
    }
}

#[test]
fn the_clock_is_read_once_for_a_statement() {
    let micros = || UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    let (before, both, after) = (micros(), expression("current_timestamp = now()"), micros());
    assert_eq!(both.args()[0], both.args()[1]);
    assert!(matches!(both.args()[0].as_literal(), Some(Value::Integer(now)) if (before..=after).contains(now)));
}
