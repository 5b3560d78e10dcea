//! Constants of every type, ranges, limits, unions and shared subplans.

use planforge_ir::{
    DataType, Expr, HashJoin, IntervalUnit, JoinKey, JoinKind, Limit, Op, Operator, Plan, Projection, Range, SharedId,
    SortKey, Union, Value,
};

use crate::{Builder, ENGINES, RESOURCES, at, bigint, call, integers};

/// Each type, with a smaller and a larger value.
pub fn samples() -> Vec<(DataType, [Value; 2])> {
    use DataType::*;
    let integers = [
        Int8,
        Int16,
        Int32,
        Int64,
        Date,
        Timestamp,
        TimestampNtz,
        YearMonthInterval(IntervalUnit::Year, IntervalUnit::Month),
        DayTimeInterval(IntervalUnit::Day, IntervalUnit::Second),
    ];
    let mut samples: Vec<_> = integers.map(|data_type| (data_type, [-7, 100].map(Value::Integer))).into();
    samples.extend([Float32, Float64].map(|data_type| (data_type, [-1.5, f64::NAN].map(Value::Float))));
    samples.extend([
        (Boolean, [false, true].map(Value::Boolean)),
        (Decimal(15, 2), [-125, 99].map(Value::Decimal)),
        (Decimal(38, 6), [-(10i128.pow(37)), 10i128.pow(30)].map(Value::Decimal)),
        (String, ["a", "a string too long to lie in a view"].map(|text| Value::String(text.into()))),
        (Binary, [[0], [255]].map(|bytes| Value::Binary(bytes.into()))),
    ]);
    samples
}

impl Builder {
    pub fn range(&mut self, start: i64, end: i64, step: i64) -> Plan {
        Plan::new(Operator::Range(Range { column: self.column(DataType::Int64), start, end, step }), Vec::new())
    }
}

fn by_first(plan: &Plan, descending: bool, nulls_first: bool) -> Vec<SortKey> {
    vec![SortKey { column: plan.columns()[0].clone(), descending, nulls_first }]
}

fn limit(plan: &Plan, count: Option<u64>, offset: u64, order: Vec<SortKey>) -> Plan {
    Plan::new(Operator::Limit(Limit { count, offset, order }), vec![plan.clone()])
}

#[test]
fn every_type_is_sorted_compared_and_joined() {
    let mut builder = Builder::default();
    let void = (DataType::Null, [Value::Null, Value::Null]);
    for (data_type, [small, large]) in samples().into_iter().chain([void]) {
        let types = [data_type.clone()];
        let rows = [vec![large.clone()], vec![Value::Null], vec![small.clone()]];
        let plan = builder.values(&types, &rows);
        let sorted = Plan::new(Operator::Sort(by_first(&plan, true, true)), vec![plan.clone()]);
        builder.expect(&sorted, &[rows[1].clone(), rows[0].clone(), rows[2].clone()]);
        builder.expect(&limit(&plan, Some(2), 0, by_first(&plan, false, false)), &[rows[2].clone(), rows[0].clone()]);

        let only_large = if large.is_null() { &[] } else { &rows[..1] };
        let [small, large] = [small, large].map(|value| Expr::literal(value, data_type.clone()));
        builder.expect(
            &plan.clone().filter([Expr::compare(planforge_ir::Comparison::Greater, at(&plan, 0), small)]),
            only_large,
        );
        builder.expect(
            &plan.clone().filter([Expr::predicate(Op::In, vec![at(&plan, 0), large.clone(), large])]),
            only_large,
        );

        let other = builder.values(&types, &rows[..2]);
        let keys = vec![JoinKey { left: at(&plan, 0), right: at(&other, 0), null_safe: false }];
        let join = Operator::HashJoin(HashJoin { kind: JoinKind::Semi, keys, residual: Vec::new() });
        builder.expect(&Plan::new(join, vec![plan, other]), only_large);
    }
}

#[test]
fn ranges_and_limits() {
    let mut builder = Builder::default();
    let wide = builder.range(i64::MIN, i64::MAX, i64::MAX);
    builder.expect(&wide, &integers(&[[i64::MIN], [-1], [i64::MAX - 1]]));
    let none = builder.range(0, 5, -1);
    builder.expect(&none, &[]);

    let plan = builder.range(300_000, 0, -3);
    let ascending = || by_first(&plan, false, true);
    builder.expect(&limit(&plan, Some(2), 1, ascending()), &integers(&[[6], [9]]));
    builder.expect(&limit(&plan, Some(0), 0, ascending()), &[]);
    builder.expect(&limit(&plan, Some(u64::MAX), 99_999, ascending()), &integers(&[[300_000]]));
    let last = limit(&plan, None, 99_998, ascending()).filter([call(">", [at(&plan, 0), bigint(0)])]);
    builder.expect(&last, &integers(&[[299_997], [300_000]]));
    builder.expect(&limit(&plan, Some(3), 0, Vec::new()).project(Vec::new()), &[vec![], vec![], vec![]]);
}

#[test]
fn constants_keep_the_number_of_rows() {
    let mut builder = Builder::default();
    let branches = vec![builder.range(0, 2, 1), Plan::unit()];
    let union = Plan::new(Operator::Union(Union { columns: Vec::new(), branches: vec![Vec::new(); 2] }), branches);
    let constants = [bigint(7), call("+", [bigint(1), bigint(2)])];
    let constants = constants.map(|expr| Projection { column: builder.column(DataType::Int64), expr });
    builder.expect(&union.project(constants.into()), &integers(&[[7, 3]; 3]));
}

#[test]
fn a_shared_subplan_gives_every_reader_the_same_rows() {
    let mut builder = Builder::default();
    let any_two = limit(&builder.range(0, 100_000, 1), Some(2), 0, Vec::new());
    let shared = Plan::new(Operator::Shared(SharedId(1)), vec![any_two]);
    let copy =
        shared.clone().project(vec![Projection { column: builder.column(DataType::Int64), expr: at(&shared, 0) }]);
    let keys = vec![JoinKey { left: at(&shared, 0), right: at(&copy, 0), null_safe: false }];
    let join = HashJoin { kind: JoinKind::Inner, keys, residual: Vec::new() };
    builder.expect(&Plan::new(Operator::HashJoin(join), vec![shared, copy]).project(Vec::new()), &[vec![], vec![]]);
}

#[test]
fn a_fallible_condition_stays_above_the_join_that_guards_it() {
    let mut builder = Builder::default();
    let (left, right) = (builder.range(0, 3, 1), builder.range(1, 3, 1));
    let divides = call("=", [call("div", [bigint(2), at(&left, 0)]), bigint(1)]);
    let keys = vec![JoinKey { left: at(&left, 0), right: at(&right, 0), null_safe: false }];
    let join = Operator::HashJoin(HashJoin { kind: JoinKind::Inner, keys, residual: Vec::new() });
    builder.expect(&Plan::new(join, vec![left.clone(), right]).filter([divides.clone()]), &integers(&[[2, 2]]));
    builder.expect_error(&left.filter([divides]), "DIVIDE_BY_ZERO", "zero");
}

#[test]
fn a_filter_stays_above_a_volatile_expression() {
    let mut builder = Builder::default();
    let range = builder.range(0, 10, 1);
    let random = Projection { column: builder.column(DataType::Float64), expr: call("rand", []) };
    let rows = range.clone().project(vec![Projection::keep(&range.columns()[0]), random]);
    let query = builder.query(&rows.filter([call(">", [at(&range, 0), bigint(4)])]));
    for (name, backend) in ENGINES {
        let text = backend.describe(&query, &RESOURCES).unwrap().to_lowercase();
        assert!(text.find("filter").unwrap() < text.find("kernel[rand").unwrap(), "{name}:\n{text}");
    }
}
