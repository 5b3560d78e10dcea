//! Runs plans on Polars' streaming engine. It gets a lazy plan with our join order and build sides, and what it
//! has no operator for is composed from those that it has.

mod aggregate;
mod bridge;
mod constant;
mod costs;
mod describe;
mod execution;
mod expression;
mod join;
mod lowering;
mod mapping;
mod reduction;
mod scan;

use planforge_backend::{Backend, BatchStream, Meter, Resources};
use planforge_ir::{Abilities, Operator, Plan, Profile, Query, Result};
use planforge_lowering::Feeds;

use crate::lowering::Lowered;

/// The backend that Polars' operators run.
///
/// Polars has one pool of threads for the whole process, so the first query's [`Resources::threads`] holds for all.
#[derive(Clone, Copy, Debug, Default)]
pub struct PolarsBackend;

impl Backend for PolarsBackend {
    fn profile(&self) -> Profile {
        // Every join has one table that all threads build and probe, however large it is.
        let abilities = Abilities {
            exchanges: false,
            partial_aggregates: false,
            common_subexpressions: false,
            ..Profile::default().abilities
        };
        Profile { abilities, costs: costs::COSTS, broadcast_limit: u64::MAX }
    }

    fn describe(&self, query: &Query, resources: &Resources) -> Result<String> {
        let feeds = Feeds::new(query, resources);
        if feeds.is_all_native() {
            return feeds.describe_native();
        }
        execution::size_thread_pool(resources);
        describe::describe(Lowered::new(query, resources, None)?, query)
    }

    fn handed_back(&self, query: &Query) -> Result<Vec<Plan>> {
        Feeds::new(query, &Resources::default())
            .handed_back(|plan| matches!(plan.operator(), Operator::Window(_) | Operator::Explode(_)))
    }

    /// All queries share one pool of threads, which the waiting ones could fill.
    fn runs_nested(&self) -> bool {
        false
    }

    fn bounds_memory(&self) -> bool {
        false
    }

    fn start(&self, query: &Query, resources: &Resources, meter: Option<&Meter>) -> Result<BatchStream> {
        let feeds = Feeds::new(query, resources);
        if feeds.is_all_native() {
            return feeds.execute_native(meter);
        }
        execution::size_thread_pool(resources);
        execution::start(Lowered::new(query, resources, meter)?, query, resources.interrupt.clone())
    }
}
