//! Aggregates by every strategy and on every kind of key, against sorting and counting.

use std::collections::BTreeSet;

use planforge_functions::aggregate::{merge, partials};
use planforge_ir::*;

use crate::fixture::*;

fn two_phases(fixture: &mut Fixture, keys: &[Column], calls: &[AggregateCall], input: Plan) -> Plan {
    let parts: Vec<Vec<AggregateCall>> = calls.iter().map(|call| partials(call).unwrap()).collect();
    let partial = fixture.aggregate(Operator::PartialAggregate, keys, parts.concat(), input);
    let mut states = partial.columns()[keys.len()..].iter().cloned();
    let merged = |(call, parts): (_, &Vec<_>)| merge(call, &states.by_ref().take(parts.len()).collect::<Vec<_>>());
    let merges = calls.iter().zip(&parts).map(merged).collect();
    let exchange = over(Operator::Exchange(Distribution::Hash(keys.iter().map(Expr::column).collect())), partial);
    fixture.aggregate(Operator::HashAggregate, keys, merges, exchange)
}

#[test]
fn every_strategy_and_key() {
    for kind in key_kinds() {
        // The keys grow, and NULLs come late, so that the index must be rebuilt on the way.
        let row = |id: i64| {
            let mut row = (kind.key)(if id < 4096 { id % 4 } else { id * 7 % (id / 8) });
            if id > 14_000 && id % 11 == 0 {
                let position = id as usize % row.len();
                row[position] = Value::Null;
            }
            [row, vec![Value::Integer(id % 13)]].concat()
        };
        let mut rows: Vec<Row> = (0..20_000).map(row).collect();
        let (mut fixture, width) = (Fixture::new(), kind.types.len());
        let table = fixture.table(&[&kind.types[..], &[DataType::Int64]].concat(), &rows);
        let (keys, value) = (&table.columns()[..width], column(&table, width));

        rows.sort_by(|a, b| compare(a, b));
        let summary = |group: &[Row]| {
            let number = |row: &Row| if let Value::Integer(number) = row[width] { number } else { unreachable!() };
            let values: Vec<i64> = group.iter().map(number).collect();
            let remainders = values.iter().filter(|&&value| value != 0).map(|value| 100 % value).reduce(|a, b| a + b);
            let results = [Some(values.len() as i64), remainders, Some(BTreeSet::from_iter(&values).len() as i64)];
            [&group[0][..width], &results.map(|result| result.map_or(Value::Null, Value::Integer))].concat()
        };
        let expected: Vec<Row> = rows.chunk_by(|a, b| compare(&a[..width], &b[..width]).is_eq()).map(summary).collect();

        let guard = call("<>", [value.clone(), bigint(0)]);
        let calls = vec![
            aggregate_call("count", &[], false, None),
            aggregate_call("sum", &[call("%", [bigint(100), value.clone()])], false, Some(guard)),
            aggregate_call("count", &[value], true, None),
        ];
        let gathered = over(Operator::Exchange(Distribution::Single), table.clone());
        for (input, threads) in [(gathered, 1), (table.clone(), 3)] {
            let plan = fixture.aggregate(Operator::HashAggregate, keys, calls.clone(), input);
            assert_same_bag(run(&plan, threads), expected.clone(), kind.name);
        }
        let plan = two_phases(&mut fixture, keys, &calls[..2], table.clone());
        assert_same_bag(run(&plan, 2), expected.iter().map(|row| row[..width + 2].to_vec()).collect(), kind.name);
    }
}

#[test]
fn partial_aggregates_that_flush_or_give_up() {
    const ROWS: i64 = 600_000;
    for rows_a_group in [1, 2] {
        let mut fixture = Fixture::new();
        let range = fixture.range(ROWS);
        let keyed = fixture.extend(range.clone(), call("div", [column(&range, 0), bigint(rows_a_group)]));
        let count = aggregate_call("count", &[], false, None);
        let groups = two_phases(&mut fixture, &keyed.columns()[1..], std::slice::from_ref(&count), keyed.clone());
        let calls = vec![count, aggregate_call("sum", &[column(&groups, 0)], false, None)];
        let sizes = fixture.aggregate(Operator::HashAggregate, &groups.columns()[1..], calls, groups.clone());
        let groups = ROWS / rows_a_group;
        assert_eq!(run(&sizes, 1), [[rows_a_group, groups, groups * (groups - 1) / 2].map(Value::Integer)]);
    }
}

#[test]
fn without_keys_there_is_one_group_even_of_no_rows() {
    for (rows, sum) in [(0, Value::Null), (300_000, Value::Integer(300_000 * 299_999 / 2))] {
        let mut fixture = Fixture::new();
        let range = fixture.range(rows);
        let calls =
            vec![aggregate_call("count", &[], false, None), aggregate_call("sum", &[column(&range, 0)], false, None)];
        let split = two_phases(&mut fixture, &[], &calls, range.clone());
        for plan in [split, fixture.aggregate(Operator::HashAggregate, &[], calls, range)] {
            assert_eq!(run(&plan, 3), [[Value::Integer(rows), sum.clone()]]);
            assert_eq!(try_run(&plan, &[], 3).unwrap(), [Row::new()]);
        }
    }
}

#[test]
fn with_keys_no_rows_give_no_group_and_few_keep_their_order() {
    let mut fixture = Fixture::new();
    for (rows, expected) in [(vec![], vec![]), (vec![9, 2, 9, 700, 2, 5], vec![9, 2, 700, 5])] {
        let table = fixture.table(&[DataType::Int64], &integers(rows));
        assert_eq!(run(&two_phases(&mut fixture, table.columns(), &[], table.clone()), 3), integers(expected));
    }
}
