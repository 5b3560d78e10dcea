//! An operator that passes its rows on and hides what DataFusion knows of their order. On input that is sorted
//! or constant in a key, an aggregate would finish groups a few at a time, which our accumulators cannot do.
//! No sort moves below it.

use std::fmt;
use std::sync::Arc;

use datafusion_common::Result;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::{EquivalenceProperties, PhysicalExprRef};
use datafusion_physical_plan::aggregates::{AggregateExec, GroupClusteringMode};
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

pub fn finishes_groups_early(operator: &dyn ExecutionPlan) -> bool {
    operator
        .downcast_ref::<AggregateExec>()
        .is_some_and(|own| *own.group_clustering_mode() != GroupClusteringMode::None)
}

/// The plan with this operator below every aggregate.
pub fn hide_order_from_groups(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let hidden = plan.transform_up(|operator| match operator.downcast_ref::<AggregateExec>() {
        Some(_) => operator.map_children(|input| Ok(Transformed::yes(Arc::new(UnorderedExec::new(input)) as _))),
        None => Ok(Transformed::no(operator)),
    });
    Ok(hidden?.data)
}

#[derive(Debug)]
pub struct UnorderedExec {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl UnorderedExec {
    pub fn new(input: Arc<dyn ExecutionPlan>) -> UnorderedExec {
        let nothing = EquivalenceProperties::new(input.schema());
        let properties = Arc::new(PlanProperties::clone(input.properties()).with_eq_properties(nothing));
        UnorderedExec { input, properties }
    }
}

impl DisplayAs for UnorderedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for UnorderedExec {
    fn name(&self) -> &str {
        "UnorderedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(UnorderedExec::new(inputs.swap_remove(0))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }
}
