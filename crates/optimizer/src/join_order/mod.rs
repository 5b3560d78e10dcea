//! Orders joins by cost. Rules for commutativity and associativity would fill the e-graph, so each region of joins is
//! searched as a graph, and the e-graph is seeded with its best tree. Rules then choose each join's sides and method.

mod region;
mod search;

use planforge_ir::Plan;

use self::region::Region;
use crate::context::Context;
use crate::facts::Memo;

pub(crate) fn order_joins(plan: &Plan, context: &Context) -> Plan {
    order(plan, context, &Memo::default())
}

fn order(plan: &Plan, context: &Context, done: &Memo<Plan, Plan>) -> Plan {
    done.get(plan.clone(), || match Region::at(plan, context) {
        Some(mut region) => {
            region.vertices.iter_mut().for_each(|vertex| vertex.plan = order(&vertex.plan, context, done));
            search::best_tree(&region, context)
        }
        None => plan.map_inputs(|input| order(input, context, done)),
    })
}
