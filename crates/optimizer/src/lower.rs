//! The plainest physical form of a logical join or aggregate, for those that no rule has implemented.

use planforge_ir::{Distribution, Expr, HashJoin, Join, JoinKind, Operator, Plan};

use crate::conditions::equi_keys;
use crate::context::Context;
use crate::facts::Memo;

pub(crate) fn lower(plan: &Plan, context: &Context) -> Plan {
    lower_node(plan, context, &Memo::default())
}

fn lower_node(plan: &Plan, context: &Context, done: &Memo<Plan, Plan>) -> Plan {
    done.get(plan.clone(), || {
        let lowered = plan.map_inputs(|input| lower_node(input, context, done));
        let place = |side: usize, distribution| require(distribution, lowered.inputs()[side].clone(), context);
        let physical = match lowered.operator() {
            Operator::Join(join) => physical_join(join, lowered.inputs(), place),
            Operator::Aggregate(aggregate) => {
                let input = place(0, hashed(aggregate.keys.iter().map(Expr::column).collect()));
                Plan::new(Operator::HashAggregate(aggregate.clone()), vec![input])
            }
            _ => lowered,
        };
        plan.estimated_rows().into_iter().fold(physical, Plan::with_estimated_rows)
    })
}

fn physical_join(join: &Join, inputs: &[Plan], place: impl Fn(usize, Distribution) -> Plan) -> Plan {
    let (keys, residual) = equi_keys(&join.conditions, inputs[0].column_set(), inputs[1].column_set());
    if !keys.is_empty() {
        let (left, right) = keys.iter().map(|key| (key.left.clone(), key.right.clone())).unzip();
        let inputs = vec![place(0, hashed(left)), place(1, hashed(right))];
        return Plan::new(Operator::HashJoin(HashJoin { kind: join.kind.clone(), keys, residual }), inputs);
    }
    let inputs = match join.kind {
        JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => {
            vec![inputs[0].clone(), place(1, Distribution::Broadcast)]
        }
        _ => vec![place(0, Distribution::Single), place(1, Distribution::Single)],
    };
    Plan::new(Operator::NestedLoopJoin(join.clone()), inputs)
}

/// Rows that are equal in no keys at all must all be on one worker.
pub(crate) fn hashed(keys: Vec<Expr>) -> Distribution {
    if keys.is_empty() { Distribution::Single } else { Distribution::Hash(keys) }
}

/// The input under an exchange, unless the backend places those itself.
pub(crate) fn require(distribution: Distribution, input: Plan, context: &Context) -> Plan {
    if !context.settings.profile.abilities.exchanges {
        return input;
    }
    let rows = input.estimated_rows();
    rows.into_iter().fold(Plan::new(Operator::Exchange(distribution), vec![input]), Plan::with_estimated_rows)
}
