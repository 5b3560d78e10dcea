//! Every kind of join in every form, against the definition of a join.

use planforge_ir::{DataType, Distribution, Expr, HashJoin, Join, JoinKey, JoinKind, Operator, Plan, Value};

use crate::{Builder, ENGINES, Rows, at, bigint, call};

const TYPES: [DataType; 3] = [DataType::Float64, DataType::String, DataType::Int64];

fn rows(floats: &[Option<f64>], strings: &[Option<&str>]) -> Rows {
    let pairs = floats.iter().flat_map(|float| strings.iter().map(move |string| (float, string)));
    let row = |((float, string), index): ((&Option<f64>, &Option<&str>), i64)| {
        let string = string.map_or(Value::Null, |string| Value::String(string.into()));
        vec![
            float.map_or(Value::Null, Value::Float),
            string,
            if index % 5 == 4 { Value::Null } else { Value::Integer(index % 5) },
        ]
    };
    pairs.zip(0..).map(row).collect()
}

fn inputs() -> [(Rows, Rows); 3] {
    let left = rows(&[Some(0.0), Some(f64::NAN), None, Some(1.0)], &[Some(""), None, Some("a")]);
    let right = rows(&[None, Some(-0.0), Some(-f64::NAN), Some(0.0), Some(2.0)], &[None, Some("")]);
    [(left.clone(), right.clone()), (left, Rows::new()), (Rows::new(), right)]
}

fn kinds(builder: &mut Builder) -> [JoinKind; 9] {
    use JoinKind::*;
    [Inner, Left, Right, Full, Semi, Anti, RightSemi, RightAnti, Mark(builder.column(DataType::Boolean))]
}

fn by_definition(
    kind: &JoinKind,
    left: &Rows,
    right: &Rows,
    width: usize,
    matches: impl Fn(&[Value], &[Value]) -> bool,
) -> Rows {
    let left_matches = |row: &&Vec<Value>| right.iter().any(|other| matches(row, other));
    let right_matches = |row: &&Vec<Value>| left.iter().any(|other| matches(other, row));
    match kind {
        JoinKind::Semi | JoinKind::Anti => {
            left.iter().filter(|row| left_matches(row) == (*kind == JoinKind::Semi)).cloned().collect()
        }
        JoinKind::RightSemi | JoinKind::RightAnti => {
            right.iter().filter(|row| right_matches(row) == (*kind == JoinKind::RightSemi)).cloned().collect()
        }
        JoinKind::Mark(_) => {
            left.iter().map(|row| [&row[..], &[Value::Boolean(left_matches(&row))]].concat()).collect()
        }
        _ => {
            let nulls = vec![Value::Null; width];
            let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).filter(|(a, b)| matches(a, b));
            let lone_left = left.iter().filter(|row| kind.pads_right() && !left_matches(row)).map(|row| (row, &nulls));
            let lone_right =
                right.iter().filter(|row| kind.pads_left() && !right_matches(row)).map(|row| (&nulls, row));
            pairs.chain(lone_left).chain(lone_right).map(|(a, b)| [&a[..], b].concat()).collect()
        }
    }
}

/// The second fails on a right row that the first rejects.
fn residual(left: &Plan, right: &Plan) -> Vec<Expr> {
    let quotient = call("div", [bigint(4), at(right, 2)]);
    vec![call("<", [at(left, 2), at(right, 2)]), call(">", [quotient, at(left, 2)])]
}

fn passes_residual(left: &[Value], right: &[Value]) -> bool {
    matches!((&left[2], &right[2]), (Value::Integer(a), Value::Integer(b)) if a < b && 4 / b > *a)
}

#[test]
fn hash_joins() {
    let mut builder = Builder::default();
    for (left_rows, right_rows) in inputs() {
        let (left, right) = (builder.values(&TYPES, &left_rows), builder.values(&TYPES, &right_rows));
        for kind in kinds(&mut builder) {
            for (null_safe, has_residual) in
                [[false; 2], [true; 2], [false, true]].into_iter().flat_map(|n| [(n, false), (n, true)])
            {
                let key = |place: usize| JoinKey {
                    left: at(&left, place),
                    right: at(&right, place),
                    null_safe: null_safe[place],
                };
                let residual = if has_residual { residual(&left, &right) } else { Vec::new() };
                let join = Operator::HashJoin(HashJoin { kind: kind.clone(), keys: vec![key(0), key(1)], residual });
                let expected = by_definition(&kind, &left_rows, &right_rows, TYPES.len(), |a, b| {
                    let equal =
                        |i: usize| a[i].compare(&b[i]).map_or(null_safe[i] && a[i] == b[i], |order| order.is_eq());
                    equal(0) && equal(1) && (!has_residual || passes_residual(a, b))
                });
                builder.expect(&Plan::new(join.clone(), vec![left.clone(), right.clone()]), &expected);

                let one_table = Plan::new(Operator::Exchange(Distribution::Shared), vec![right.clone()]);
                let rows = builder.run(ENGINES[0].1, &Plan::new(join, vec![left.clone(), one_table])).unwrap();
                let count = |rows: &Rows, row| rows.iter().filter(|other| *other == row).count();
                assert!(
                    rows.len() == expected.len() && rows.iter().all(|row| count(&rows, row) == count(&expected, row))
                );
            }
        }
    }
}

#[test]
fn nested_loop_joins() {
    let mut builder = Builder::default();
    for (left_rows, right_rows) in inputs() {
        let sides = [builder.values(&TYPES, &left_rows), builder.values(&TYPES, &right_rows)];
        for kind in kinds(&mut builder) {
            let join = |conditions| {
                Plan::new(Operator::NestedLoopJoin(Join { kind: kind.clone(), conditions }), sides.to_vec())
            };
            let expected = |matches| by_definition(&kind, &left_rows, &right_rows, TYPES.len(), matches);
            builder.expect(
                &join(residual(&sides[0], &sides[1])),
                &expected(passes_residual as fn(&[Value], &[Value]) -> bool),
            );
            builder.expect(&join(Vec::new()), &expected(|_, _| true));
        }
    }
}

#[test]
fn joins_of_inputs_without_columns() {
    let mut builder = Builder::default();
    let (left_rows, right_rows) = (vec![Vec::new(); 3], vec![Vec::new(); 2]);
    let sides = vec![builder.values(&[], &left_rows), builder.values(&[], &right_rows)];
    for kind in kinds(&mut builder) {
        for matches in [false, true] {
            let join = Join { kind: kind.clone(), conditions: vec![Expr::boolean(matches)] };
            let expected = by_definition(&kind, &left_rows, &right_rows, 0, |_, _| matches);
            builder.expect(&Plan::new(Operator::NestedLoopJoin(join), sides.clone()), &expected);
        }
    }
}
