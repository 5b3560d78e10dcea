//! The physical operators. One that the backend cannot run is not built, and so its rule does not fire.

use planforge_ir::{
    Aggregate, Column, DataType, Distribution, Expr, HashJoin, Join, JoinKey, JoinKind, NamedAggregate, Operator, Plan,
    Scan, Value,
};
use planforge_rule_language::Access;

use super::datum::{Partitions, Table};
use super::operators::{parts, scan_parts};
use super::tables::scan_of;
use super::{Constructor, Datum, Word};
use crate::conditions::{equi_keys, standard_form};
use crate::lower::{hashed, require};
use crate::rewrite::Place;

fn join(at: &Place, kind: &JoinKind, operator: Operator, inputs: [Plan; 2]) -> Option<Plan> {
    let can_run = kind.returns_left() || at.context.settings.profile.abilities.right_semi_joins;
    can_run.then(|| Plan::new(operator, inputs.into()))
}

pub(super) fn operators() -> Vec<Constructor> {
    let operators = [
        word!(
            "filtered-scan TABLE PARTITIONS COLUMNS CONDITIONS",
            "A scan that applies conditions as it reads.",
            |at, table: Table, partitions: Partitions, columns: Vec<Column>, conditions: Vec<Expr>| -> Plan {
                let scan =
                    Scan { conditions: standard_form(&conditions), ..scan_of(at, &table, &partitions, &columns)? };
                Some(Plan::new(Operator::Scan(scan), Vec::new()))
            }
        )
        .matching(parts!(Operator::Scan(scan) if !scan.conditions.is_empty(), _ =>
            scan_parts(scan).0, scan_parts(scan).1, scan_parts(scan).2, scan.conditions)),
        word!(
            "hash-join KIND KEYS CONDITIONS LEFT RIGHT",
            "A join that builds a table of RIGHT and probes it with LEFT.",
            |at, kind: JoinKind, keys: Vec<JoinKey>, residual: Vec<Expr>, left: Plan, right: Plan| -> Plan {
                join(at, &kind.clone(), Operator::HashJoin(HashJoin { kind, keys, residual }), [left, right])
            }
        )
        .matching(
            parts!(Operator::HashJoin(join), inputs => join.kind, join.keys, join.residual, inputs[0], inputs[1]),
        ),
        word!(
            "nested-loop-join KIND CONDITIONS LEFT RIGHT",
            "A join that holds RIGHT and tests every pair.",
            |at, kind: JoinKind, conditions: Vec<Expr>, left: Plan, right: Plan| -> Plan {
                join(at, &kind.clone(), Operator::NestedLoopJoin(Join { kind, conditions }), [left, right])
            }
        )
        .matching(parts!(Operator::NestedLoopJoin(join), inputs => join.kind, join.conditions, inputs[0], inputs[1])),
        word!(
            "hash-aggregate KEYS AGGREGATES INPUT",
            "An aggregate whose input has each group on one worker.",
            |_, keys: Vec<Column>, aggregates: Vec<NamedAggregate>, input: Plan| -> Plan {
                Some(Plan::new(Operator::HashAggregate(Aggregate { keys, aggregates }), vec![input]))
            }
        )
        .matching(parts!(Operator::HashAggregate(all), inputs => all.keys, all.aggregates, inputs[0])),
        word!(
            "partial-aggregate KEYS AGGREGATES INPUT",
            "An aggregate that may give a group in any number of pieces.",
            |at, keys: Vec<Column>, aggregates: Vec<NamedAggregate>, input: Plan| -> Plan {
                let operator = Operator::PartialAggregate(Aggregate { keys, aggregates });
                at.context.settings.profile.abilities.partial_aggregates.then(|| Plan::new(operator, vec![input]))
            }
        )
        .matching(parts!(Operator::PartialAggregate(all), inputs => all.keys, all.aggregates, inputs[0])),
        word!(
            "require DISTRIBUTION INPUT",
            "An exchange, or just INPUT on a backend that places its own.",
            |at, distribution: Distribution, input: Plan| -> Plan {
                let can_run =
                    distribution != Distribution::Shared || at.context.settings.profile.abilities.shared_tables;
                can_run.then(|| require(distribution, input, at.context))
            }
        )
        .matching(parts!(Operator::Exchange(distribution), inputs => distribution, inputs[0])),
        word!(
            "hashed-by KEYS",
            "The distribution that brings rows with equal keys together. Without keys, `single`.",
            |_, keys: Vec<Expr>| -> Distribution { Some(hashed(keys)) }
        )
        .matching(|datum| match datum {
            Datum::Distribution(Distribution::Hash(keys)) => Some(vec![super::Value::into_datum(keys.clone())]),
            _ => None,
        }),
    ];
    let physical = |operator: Constructor| Constructor { word: operator.word.only(Access::ImplementPhase), ..operator };
    operators.into_iter().map(physical).collect()
}

pub(super) fn helpers() -> Vec<Word> {
    vec![
        word!(
            "equi-keys CONDITIONS LEFT RIGHT",
            "The equalities between the sides as join keys, and the other conditions.",
            |_, conditions: Vec<Expr>, left: Plan, right: Plan| -> (Vec<JoinKey>, Vec<Expr>) {
                Some(equi_keys(&conditions, left.column_set(), right.column_set()))
            }
        ),
        word!("left-keys KEYS", "The left side of each join key.", |_, keys: Vec<JoinKey>| -> Vec<Expr> {
            Some(keys.into_iter().map(|key| key.left).collect())
        }),
        word!("right-keys KEYS", "The right side of each join key.", |_, keys: Vec<JoinKey>| -> Vec<Expr> {
            Some(keys.into_iter().map(|key| key.right).collect())
        }),
        word!(
            "$broadcast-limit",
            "`spark.sql.autoBroadcastJoinThreshold` in bytes, or else the backend's own limit.",
            |at| -> Expr {
                let settings = at.context.settings;
                let limit =
                    settings.broadcast_threshold.map_or(settings.profile.broadcast_limit as f64, |set| set as f64);
                Some(Expr::literal(Value::Float(limit), DataType::Float64))
            }
        ),
    ]
}
