//! Runs plans on DataFusion. It gets a physical plan with our join order, build sides, join modes and aggregate
//! phases, and adds only what running that plan takes.

mod accumulator;
mod aggregate;
mod constant;
mod costs;
mod describe;
mod error;
mod execution;
mod explode;
mod expression;
mod feed;
mod join;
mod lowering;
mod metered;
mod reader;
mod scan;
mod unordered;
mod window;

use planforge_backend::{Backend, BatchStream, Meter, Resources};
use planforge_ir::{Abilities, Operator, Plan, Profile, Query, Result};
use planforge_lowering::Feeds;

/// DataFusion walks plans by recursion, in planning and in running them. Untouched stack costs no memory.
const STACK_BYTES: usize = 128 << 20;

/// The backend that DataFusion's operators run.
#[derive(Clone, Copy, Debug, Default)]
pub struct DataFusionBackend;

impl Backend for DataFusionBackend {
    fn profile(&self) -> Profile {
        let abilities = Abilities { common_subexpressions: false, ..Profile::default().abilities };
        // One thread builds a broadcast table, so partitioning pays sooner than where all build it together.
        Profile { abilities, costs: costs::COSTS, broadcast_limit: 32 << 20 }
    }

    fn describe(&self, query: &Query, resources: &Resources) -> Result<String> {
        let feeds = Feeds::new(query, resources);
        if feeds.is_all_native() {
            return feeds.describe_native();
        }
        stacker::grow(STACK_BYTES, || {
            let plan = lowering::lower(query, resources, None)?;
            Ok(describe::describe(plan.as_ref()))
        })
    }

    fn handed_back(&self, query: &Query) -> Result<Vec<Plan>> {
        Feeds::new(query, &Resources::default()).handed_back(|plan| matches!(plan.operator(), Operator::Explode(_)))
    }

    fn start(&self, query: &Query, resources: &Resources, meter: Option<&Meter>) -> Result<BatchStream> {
        let feeds = Feeds::new(query, resources);
        if feeds.is_all_native() {
            return feeds.execute_native(meter);
        }
        let plan = stacker::grow(STACK_BYTES, || lowering::lower(query, resources, meter))?;
        Ok(Box::new(execution::Execution::start(plan, resources, query)?))
    }
}
