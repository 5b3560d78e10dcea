//! Every kind of join, by every strategy and on every kind of key, against a nested loop.

use planforge_ir::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixture::*;

/// Rows of an id, a number for the residual, and a key made of each number given, or of NULLs here and there.
fn rows(kind: &KeyKind, numbers: impl Iterator<Item = i64>, null_share: f64, random: &mut StdRng) -> Vec<Row> {
    let row = |(id, number)| {
        let mut row = vec![Value::Integer(id), Value::Integer(random.random_range(0..4))];
        row.extend((kind.key)(number));
        row[1..].iter_mut().filter(|_| random.random_bool(null_share)).for_each(|value| *value = Value::Null);
        row
    };
    (0..).zip(numbers).map(row).collect()
}

/// The ids that a join returns, and its mark.
fn expected(kind: &JoinKind, pairs: &[(usize, usize)], sizes: [usize; 2]) -> Vec<Row> {
    let id = |row: usize| Value::Integer(row as i64);
    let mut matched = sizes.map(|size| vec![false; size]);
    pairs.iter().for_each(|&(left, right)| (matched[0][left], matched[1][right]) = (true, true));
    let ids =
        |side: usize, wanted: bool| (0..sizes[side]).filter(|&row| matched[side][row] == wanted).collect::<Vec<_>>();
    let alone = |side, wanted| ids(side, wanted).into_iter().map(|row| vec![id(row)]).collect();
    match kind {
        JoinKind::Semi | JoinKind::Anti => alone(0, *kind == JoinKind::Semi),
        JoinKind::RightSemi | JoinKind::RightAnti => alone(1, *kind == JoinKind::RightSemi),
        JoinKind::Mark(_) => (0..sizes[0]).map(|row| vec![id(row), Value::Boolean(matched[0][row])]).collect(),
        _ => (pairs.iter().map(|&(left, right)| vec![id(left), id(right)]))
            .chain(ids(0, false).into_iter().filter(|_| kind.pads_right()).map(|row| vec![id(row), Value::Null]))
            .chain(ids(1, false).into_iter().filter(|_| kind.pads_left()).map(|row| vec![Value::Null, id(row)]))
            .collect(),
    }
}

#[derive(Clone, Copy, Debug)]
enum Strategy {
    OneTable,
    Partitioned,
    NestedLoop,
}

struct Case<'a> {
    keys: &'a KeyKind,
    sides: [Vec<Row>; 2],
    /// Whether the keys are null-safe, and whether there is a residual.
    variants: &'a [(bool, bool)],
    strategies: &'a [Strategy],
}

fn check(Case { keys: key_kind, sides, variants, strategies }: Case) {
    use JoinKind::*;
    let mut fixture = Fixture::new();
    let types = [&[DataType::Int64, DataType::Int64], &key_kind.types[..]].concat();
    let [left, right] = [0, 1].map(|side| fixture.table(&types, &sides[side]));
    let mark = fixture.allocator.fresh("mark", DataType::Boolean);
    let shown = [left.columns()[0].clone(), right.columns()[0].clone(), mark.clone()];
    for &(null_safe, has_residual) in variants {
        let matches = |&(l, r): &(usize, usize)| {
            let (l, r) = (&sides[0][l], &sides[1][r]);
            compare(&l[2..], &r[2..]).is_eq()
                && (null_safe || !l[2..].iter().any(Value::is_null))
                && (!has_residual || l[1].compare(&r[1]).is_some_and(|order| order.is_lt()))
        };
        let sizes = [sides[0].len(), sides[1].len()];
        let pairs: Vec<_> = (0..sizes[0]).flat_map(|l| (0..sizes[1]).map(move |r| (l, r))).filter(matches).collect();
        let key = |position| JoinKey { left: column(&left, position), right: column(&right, position), null_safe };
        let keys: Vec<JoinKey> = (2..types.len()).map(key).collect();
        let residual = Vec::from_iter(has_residual.then(|| call("<", [column(&left, 1), column(&right, 1)])));
        let kinds = [Inner, Left, Right, Full, Semi, Anti, RightSemi, RightAnti, Mark(mark.clone())];
        for (number, kind) in kinds.into_iter().enumerate() {
            for strategy in strategies {
                let hash_join = HashJoin { kind: kind.clone(), keys: keys.clone(), residual: residual.clone() };
                let split = |side: &Plan| {
                    let keys = (2..types.len()).map(|position| column(side, position)).collect();
                    over(Operator::Exchange(Distribution::Hash(keys)), side.clone())
                };
                let shared = vec![left.clone(), over(Operator::Exchange(Distribution::Shared), right.clone())];
                let plan = match strategy {
                    Strategy::OneTable => Plan::new(Operator::HashJoin(hash_join), shared),
                    Strategy::Partitioned => {
                        Plan::new(Operator::HashJoin(hash_join), vec![split(&left), split(&right)])
                    }
                    Strategy::NestedLoop => {
                        let conditions = keys.iter().map(JoinKey::condition).chain(residual.clone()).collect();
                        Plan::new(Operator::NestedLoopJoin(Join { kind: kind.clone(), conditions }), shared)
                    }
                };
                let outputs: Vec<Column> = shown.iter().filter(|c| plan.columns().contains(c)).cloned().collect();
                let threads = 1 + 2 * ((number + usize::from(has_residual)) % 2);
                let case = format!("{} {kind:?} {strategy:?} {null_safe} {has_residual} {sizes:?}", key_kind.name);
                assert_same_bag(try_run(&plan, &outputs, threads).unwrap(), expected(&kind, &pairs, sizes), &case);
            }
        }
    }
}

const ALL_VARIANTS: &[(bool, bool)] = &[(false, false), (false, true), (true, false), (true, true)];
const ALL_STRATEGIES: &[Strategy] = &[Strategy::OneTable, Strategy::Partitioned, Strategy::NestedLoop];

#[test]
fn every_kind_strategy_and_key() {
    let random = &mut StdRng::seed_from_u64(1);
    for keys in &key_kinds() {
        let builds = [
            rows(keys, (0..60).map(|n| n * 7 % 40), 0.1, random),
            rows(keys, (10..50).rev(), 0.1, random),
            rows(keys, 4..44, 0.0, random),
        ];
        for build in builds {
            let sides = [rows(keys, (0..90).map(|n| n % 30 * 2 + n % 4 / 3), 0.1, random), build];
            check(Case { keys, sides, variants: ALL_VARIANTS, strategies: ALL_STRATEGIES });
        }
    }
}

#[test]
fn empty_sides_and_keys_that_are_all_null() {
    let (random, keys) = (&mut StdRng::seed_from_u64(2), &key_kinds()[0]);
    for (left, right, null_share) in [(0, 5, 0.0), (5, 0, 0.0), (0, 0, 0.0), (5, 5, 1.0)] {
        let sides = [left, right].map(|size| rows(keys, 0..size, null_share, random));
        check(Case { keys, sides, variants: ALL_VARIANTS, strategies: ALL_STRATEGIES });
    }
}

#[test]
fn sides_large_enough_to_be_split() {
    let random = &mut StdRng::seed_from_u64(3);
    for (number, keys) in key_kinds().iter().enumerate() {
        let large = if number == 0 { 30_000 } else { 8500 };
        let mut sides = [
            rows(keys, (0..large).map(|n| n % 200), 0.01, random),
            rows(keys, (0..24).map(|n| n * n % 230), 0.1, random),
        ];
        sides.rotate_left(number % 2);
        let variants = &[ALL_VARIANTS[number % 4]];
        check(Case { keys, sides, variants, strategies: &[Strategy::OneTable, Strategy::Partitioned] });
    }
}

#[test]
fn a_key_with_more_rows_than_a_batch() {
    let (random, keys) = (&mut StdRng::seed_from_u64(4), &key_kinds()[0]);
    let sides = [rows(keys, 0..3, 0.0, random), rows(keys, (0..5000).map(|_| 1), 0.0, random)];
    check(Case { keys, sides, variants: &ALL_VARIANTS[..2], strategies: ALL_STRATEGIES });
}

fn hash_join(kind: JoinKind, keys: (Expr, Expr), left: &Plan, right: &Plan) -> Plan {
    let keys = vec![JoinKey { left: keys.0, right: keys.1, null_safe: false }];
    Plan::new(Operator::HashJoin(HashJoin { kind, keys, residual: Vec::new() }), vec![left.clone(), right.clone()])
}

#[test]
fn computed_keys_and_no_columns() {
    let mut fixture = Fixture::new();
    let (left, right) = (fixture.range(300_000), fixture.range(4));
    let keys = (call("%", [column(&left, 0), bigint(10)]), call("*", [column(&right, 0), bigint(4)]));
    let join = hash_join(JoinKind::Inner, keys, &left, &right);
    assert_eq!(try_run(&join, &[], 3).unwrap(), vec![Row::new(); 90_000]);
    let cross = Operator::NestedLoopJoin(Join { kind: JoinKind::Inner, conditions: Vec::new() });
    assert_eq!(try_run(&Plan::new(cross, vec![fixture.range(5000), right]), &[], 2).unwrap().len(), 20_000);
}

#[test]
fn a_filter_does_not_pass_a_limit_or_reach_a_padded_side() {
    let mut fixture = Fixture::new();
    let table = fixture.table(&[DataType::Int64], &integers(0..100));
    let wanted = fixture.table(&[DataType::Int64], &integers([3, 50]));
    let keep_wanted = |input: &Plan| hash_join(JoinKind::Semi, (column(&table, 0), column(&wanted, 0)), input, &wanted);

    let order = vec![SortKey { column: table.columns()[0].clone(), descending: false, nulls_first: true }];
    let first_ten = over(Operator::Limit(Limit { count: Some(10), offset: 0, order }), table.clone());
    assert_eq!(run(&keep_wanted(&first_ten), 2), integers([3]));

    let all = fixture.range(100);
    let outer = hash_join(JoinKind::Left, (column(&all, 0), column(&table, 0)), &all, &table);
    let divisor = call("coalesce", [call("+", [column(&table, 0), bigint(1)]), bigint(0)]);
    let fails_if_padded = outer.filter([call(">=", [call("%", [bigint(1), divisor]), bigint(0)])]);
    assert_eq!(try_run(&keep_wanted(&fails_if_padded), all.columns(), 2).unwrap(), integers([3, 50]));
}
