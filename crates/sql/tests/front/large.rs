//! Generated queries that are long or deep neither overflow a test thread's small stack nor lose their shape.

use planforge_ir::Operator;

use crate::fixture::bound;

fn repeated(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

#[test]
fn a_chain_of_ors_is_one_flat_list() {
    let chain = repeated(20_000, " OR ", |n| format!("a = {n}"));
    let query = bound(&format!("SELECT a FROM t WHERE {chain}")).unwrap();
    assert_eq!(query.plan.operator().expressions()[0].disjuncts().len(), 20_000);
    assert_eq!(bound(&format!("SELECT a FROM t WHERE {chain} OR )")).unwrap_err().class(), "PARSE_SYNTAX_ERROR");
}

#[test]
fn a_chain_of_unions_is_one_union() {
    let query = bound(&repeated(3_000, " UNION ALL ", |n| format!("SELECT {n}"))).unwrap();
    assert!(matches!(query.plan.operator(), Operator::Union(union) if union.branches.len() == 3_000));
}

#[test]
fn a_long_sum_binds() {
    let query = bound(&format!("SELECT {} FROM t", repeated(5_000, " + ", |_| "a".to_owned()))).unwrap();
    assert_eq!(query.plan.operator().expressions()[0].size(), 9_999);
}

#[test]
fn thousands_of_columns_bind() {
    let inner = repeated(4_000, ", ", |n| format!("a + {n} AS c{n}"));
    let outer = repeated(4_000, ", ", |n| format!("c{n} + 1, sum(c{n})"));
    let query = bound(&format!("SELECT {outer} FROM (SELECT {inner} FROM t) GROUP BY ALL ORDER BY ALL")).unwrap();
    assert_eq!(query.outputs.len(), 8_000);
}

#[test]
fn a_chain_of_definitions_binds_each_once() {
    let chain = repeated(1_000, ", ", |n| format!("s{} AS (SELECT a + a AS a FROM s{n})", n + 1));
    let query = bound(&format!("WITH s0 AS (SELECT a FROM t), {chain} SELECT * FROM s1000")).unwrap();
    assert_eq!(query.plan.nodes().count(), 1_001);
}

#[test]
fn nesting_is_deep_but_bounded() {
    let nested = |depth| format!("{}t{}", "SELECT a FROM (".repeat(depth) + "SELECT a FROM ", ")".repeat(depth));
    assert_eq!(bound(&nested(300)).unwrap().outputs.len(), 1);
    let parentheses = format!("SELECT {}1{}", "(".repeat(10_000), ")".repeat(10_000));
    assert_eq!(bound(&parentheses).unwrap_err().class(), "FAILED_TO_PARSE_TOO_COMPLEX");
}
