//! Aggregates whose answers an engine's own functions would get wrong.

use planforge_functions::aggregate;
use planforge_ir::{Aggregate, AggregateCall, DataType, EvalMode, Expr, NamedAggregate, Operator, Plan, Value};

use crate::leaves::samples;
use crate::{Builder, ENGINES, at, bigint, call, integers};

const LARGEST: i128 = 10i128.pow(38) - 1;

fn of(name: &str, args: impl Into<Vec<Expr>>, distinct: bool, filter: Option<Expr>) -> AggregateCall {
    aggregate::resolve(name, args.into(), distinct, filter, EvalMode::Ansi).unwrap()
}

impl Builder {
    /// Groups by the first `keys` columns.
    fn aggregate(
        &mut self,
        operator: fn(Aggregate) -> Operator,
        input: &Plan,
        keys: usize,
        calls: Vec<AggregateCall>,
    ) -> Plan {
        let named = |call: AggregateCall| NamedAggregate { column: self.column(call.data_type.clone()), call };
        let aggregates = calls.into_iter().map(named).collect();
        Plan::new(operator(Aggregate { keys: input.columns()[..keys].to_vec(), aggregates }), vec![input.clone()])
    }

    fn group(&mut self, input: &Plan, keys: usize, calls: impl Into<Vec<AggregateCall>>) -> Plan {
        self.aggregate(Operator::HashAggregate, input, keys, calls.into())
    }
}

#[test]
fn every_type_is_grouped_and_has_extremes() {
    let mut builder = Builder::default();
    for (data_type, [small, large]) in samples() {
        let rows = [&large, &Value::Null, &small, &large].map(|value| vec![value.clone()]);
        let input = builder.values(&[data_type], &rows);
        let calls = [("min", false), ("max", false), ("count", true)]
            .map(|(name, distinct)| of(name, [at(&input, 0)], distinct, None));
        let whole = builder.group(&input, 0, calls.clone());
        builder.expect(&whole, &[vec![small.clone(), large.clone(), Value::Integer(2)]]);
        let groups = builder.group(&input, 1, calls);
        let group = |key: Value, count| vec![key.clone(), key.clone(), key, Value::Integer(count)];
        builder.expect(&groups, &[group(small, 1), group(large, 1), group(Value::Null, 0)]);
    }
}

#[test]
fn distinct_and_filter() {
    let mut builder = Builder::default();
    let input =
        builder.values(&[DataType::Int64, DataType::Int64], &integers(&[[1, 0], [1, 2], [1, 2], [1, 3], [2, 0]]));
    let (positive, quotient) = (Some(call(">", [at(&input, 1), bigint(0)])), call("div", [bigint(6), at(&input, 1)]));
    let calls = [
        of("count", [], false, positive.clone()),
        of("sum", [quotient.clone()], false, positive.clone()),
        of("sum", [quotient.clone()], true, positive.clone()),
        of("count", [quotient], true, positive),
        of("count", [at(&input, 0), at(&input, 1)], true, None),
        of("sum", [bigint(2)], false, None),
    ];
    let mut expected = integers(&[[1, 3, 8, 5, 2, 3, 8], [2, 0, 0, 0, 0, 1, 2]]);
    expected[1][2..4].fill(Value::Null);
    let groups = builder.group(&input, 1, calls.clone());
    builder.expect(&groups, &expected);

    let nothing = builder.group(&input.filter([Expr::boolean(false)]), 0, calls);
    builder.expect(
        &nothing,
        &[[Some(0), None, None, Some(0), Some(0), None].map(|v| v.map_or(Value::Null, Value::Integer)).into()],
    );
}

#[test]
fn sums_are_exact_and_overflow_only_at_the_end() {
    let mut builder = Builder::default();
    let mut sum = |data_type, values: &[Value]| {
        let input = builder.values(&[data_type], &values.iter().map(|value| vec![value.clone()]).collect::<Vec<_>>());
        builder.group(&input, 0, [of("sum", [at(&input, 0)], false, None)])
    };
    let fits = sum(DataType::Int64, &[i64::MAX, i64::MAX, -i64::MAX].map(Value::Integer));
    let overflows = sum(DataType::Int64, &[i64::MAX, 1].map(Value::Integer));
    let wide_fits = sum(DataType::Decimal(38, 0), &[-LARGEST, LARGEST - 5, -1].map(Value::Decimal));
    let wraps_around = sum(DataType::Decimal(38, 0), &[LARGEST; 3].map(Value::Decimal));
    builder.expect(&fits, &integers(&[[i64::MAX]]));
    builder.expect_error(&overflows, "ARITHMETIC_OVERFLOW", "");
    builder.expect(&wide_fits, &[vec![Value::Decimal(-6)]]);
    builder.expect_error(&wraps_around, "ARITHMETIC_OVERFLOW", "");
}

#[test]
fn groups_over_many_batches_with_a_constant_key() {
    let mut builder = Builder::default();
    let range = builder.range(0, 30_000, 1);
    let keys = [bigint(1), call("%", [at(&range, 0), bigint(2)]), at(&range, 0)];
    let keys = keys.map(|expr| planforge_ir::Projection { column: builder.column(DataType::Int64), expr });
    let input = range.project(keys.into());
    let groups = builder.group(&input, 2, [of("max", [at(&input, 2)], false, None)]);
    builder.expect(&groups, &integers(&[[1, 0, 29_998], [1, 1, 29_999]]));
}

/// So many distinct keys make DataFusion give up the partial phase midway.
#[test]
fn partial_states_merge() {
    let mut builder = Builder::default();
    let input = builder.range(0, 300_001, 1);
    let average = of("avg", [at(&input, 0)], false, Some(call(">=", [at(&input, 0), bigint(200_000)])));
    for (name, backend) in ENGINES {
        let operator =
            if backend.profile().abilities.exchanges { Operator::PartialAggregate } else { Operator::HashAggregate };
        let states = builder.aggregate(operator, &input, 1, aggregate::partials(&average).unwrap());
        let merged = builder.group(&states, 0, [aggregate::merge(&average, &states.columns()[1..])]);
        assert_eq!(builder.run(backend, &merged).unwrap(), [[Value::Float(250_000.0)]], "{name}");
    }
}
