//! Limits, sorts, unions and shared subplans, and how a query ends early.

use planforge_backend::{Backend, Resources};
use planforge_backend_native::NativeBackend;
use planforge_ir::*;

use crate::fixture::*;

fn limit(count: Option<u64>, offset: u64, order: &[SortKey], input: &Plan) -> Plan {
    over(Operator::Limit(Limit { count, offset, order: order.to_vec() }), input.clone())
}

fn union(fixture: &mut Fixture, inputs: Vec<Plan>) -> Plan {
    let branches = inputs.iter().map(|input| vec![input.columns()[0].clone()]).collect();
    Plan::new(Operator::Union(Union { columns: vec![fixture.allocator.fresh("u", DataType::Int64)], branches }), inputs)
}

#[test]
fn limits_take_the_right_number_and_stop_their_input() {
    let mut fixture = Fixture::new();
    let (endless, range) = (fixture.range(i64::MAX), fixture.range(300_000));
    assert_eq!(run(&limit(Some(3), 4095, &[], &endless), 1), integers(4095..4098));
    assert_eq!(run(&limit(Some(5000), 7, &[], &endless), 3).len(), 5000);
    assert_eq!(run(&limit(Some(0), 0, &[], &endless), 3), integers([]));
    assert_eq!(run(&limit(None, 299_990, &[], &range), 3).len(), 10);
    assert_eq!(run(&limit(Some(u64::MAX), 400_000, &[], &range), 3), integers([]));
    let rare = endless.clone().filter([call("=", [column(&endless, 0), bigint(200_000)])]);
    assert_eq!(run(&limit(Some(1), 0, &[], &rare), 3), integers([200_000]));
}

#[test]
fn an_aggregate_after_a_limit_still_finishes() {
    let mut fixture = Fixture::new();
    let limited = limit(Some(10), 0, &[], &fixture.range(i64::MAX));
    let count =
        fixture.aggregate(Operator::PartialAggregate, &[], vec![aggregate_call("count", &[], false, None)], limited);
    let sum = vec![aggregate_call("sum", &[column(&count, 0)], false, None)];
    assert_eq!(run(&fixture.aggregate(Operator::HashAggregate, &[], sum, count), 3), integers([10]));
}

#[test]
fn sorts_and_top_n_agree_with_sparks_order() {
    let floats = [f64::NAN, -f64::NAN, 0.0, -0.0, f64::INFINITY, -1.5];
    let row = |id: i64| {
        let float = floats.get(id as usize * 5 % 7).map_or(Value::Null, |&float| Value::Float(float));
        vec![float, Value::String(format!("a long common prefix {}", id * 7919 % 1000).into()), Value::Integer(id)]
    };
    let mut rows: Vec<Row> = (0..30_000).map(row).collect();
    let mut fixture = Fixture::new();
    let table = fixture.table(&[DataType::Float64, DataType::String, DataType::Int64], &rows);
    rows.sort_by(|a, b| compare(a, b));
    for descending in [false, true] {
        let key = |column: &Column| SortKey { column: column.clone(), descending, nulls_first: !descending };
        let order: Vec<SortKey> = table.columns().iter().map(key).collect();
        assert!(run(&over(Operator::Sort(order.clone()), table.clone()), 3) == rows);
        for (count, offset, threads) in [(1, 0, 1), (10, 4280, 3), (100, 29_950, 2)] {
            let expected: Vec<Row> = rows.iter().skip(offset).take(count).cloned().collect();
            assert_eq!(run(&limit(Some(count as u64), offset as u64, &order, &table), threads), expected);
        }
        rows.reverse();
    }
}

#[test]
fn union_branches_come_in_their_order() {
    let mut fixture = Fixture::new();
    let inputs = [5000, 0, 2, 1].map(|end| fixture.range(end)).to_vec();
    assert_eq!(run(&union(&mut fixture, inputs), 4), integers((0..5000).chain([0, 1, 0])));
}

#[test]
fn a_shared_subplan_is_computed_once() {
    let mut fixture = Fixture::new();
    // Which rows this limit keeps depends on the threads' timing, so two computations would often differ.
    let shared = over(Operator::Shared(SharedId(1)), limit(Some(50_000), 0, &[], &fixture.range(i64::MAX)));
    let both = union(&mut fixture, vec![shared.clone(), shared]);
    let rows = run(&both, 4);
    assert_same_bag(rows[..50_000].to_vec(), rows[50_000..].to_vec(), "the two readings");
    let text = NativeBackend.describe(&query(&both, both.columns()), &Resources::default()).unwrap();
    assert_eq!((text.matches("Range").count(), text.matches("Rows of subplan 1").count()), (1, 2), "{text}");
}

#[test]
fn a_range_reaches_the_ends_of_bigint() {
    let column = Fixture::new().allocator.fresh("id", DataType::Int64);
    let range = Plan::new(Operator::Range(Range { column, start: i64::MAX, end: i64::MIN, step: -i64::MAX }), vec![]);
    assert_eq!(run(&range, 2), integers([i64::MAX, 0, -i64::MAX]));
}

#[test]
fn an_error_ends_the_stream_and_the_work() {
    let mut fixture = Fixture::new();
    let endless = fixture.range(i64::MAX);
    let divisor = call("-", [column(&endless, 0), bigint(200_000)]);
    let plan = fixture.extend(endless, call("/", [bigint(1), divisor]));
    let mut stream = start(&plan, plan.columns(), 3).unwrap();
    assert_eq!(stream.find_map(Result::err).unwrap().class(), "DIVIDE_BY_ZERO");
    assert!(stream.next().is_none());
}

#[test]
fn dropping_the_stream_stops_the_work() {
    let mut fixture = Fixture::new();
    let endless = fixture.range(i64::MAX);
    let mut rows = start(&endless, endless.columns(), 3).unwrap();
    assert!(rows.next().unwrap().unwrap().num_rows() > 0);
    drop(rows);
    let count = vec![aggregate_call("count", &[], false, None)];
    let count = fixture.aggregate(Operator::HashAggregate, &[], count, endless);
    drop(start(&count, count.columns(), 3).unwrap());
}
