//! Explodes, which run as our code on each batch.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::record_batch::RecordBatch;
use datafusion_common::Result;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::PhysicalExprRef;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use planforge_backend::Resources;
use planforge_ir::{ColumnSet, Plan};
use planforge_lowering::KernelOperator;

use crate::error::external;
use crate::feed::{adopted, properties};
use crate::lowering::{Lowering, Node};

impl Lowering<'_> {
    pub fn explode(&mut self, plan: &Plan, wanted: &ColumnSet) -> Result<Node> {
        let input = self.lower(&plan.inputs()[0], &wanted.union(&plan.operator().columns_read()))?;
        let operator = Arc::new(KernelOperator::new(plan.operator(), &input.columns, wanted).map_err(external)?);
        let columns = operator.output.clone();
        Ok(Node { plan: Arc::new(KernelExec::new(operator, self.schema(&columns), input.plan)), columns })
    }
}

struct KernelExec {
    operator: Arc<KernelOperator>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl KernelExec {
    fn new(operator: Arc<KernelOperator>, schema: SchemaRef, input: Arc<dyn ExecutionPlan>) -> KernelExec {
        let properties = properties(schema, input.properties().partitioning.partition_count());
        KernelExec { operator, input, properties }
    }
}

impl fmt::Debug for KernelExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for KernelExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name(), self.operator.label)
    }
}

impl ExecutionPlan for KernelExec {
    fn name(&self) -> &str {
        "KernelExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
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
        Ok(Arc::new(KernelExec::new(self.operator.clone(), self.schema(), inputs.swap_remove(0))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let input = self.input.execute(partition, context)?;
        let (operator, schema) = (self.operator.clone(), self.schema());
        let run = move |batch: Result<RecordBatch>| -> Result<_> {
            let results = operator.run(vec![batch?], &Resources::with_threads(NonZeroUsize::MIN)).map_err(external)?;
            let schema = schema.clone();
            Ok(stream::iter(results.map(move |batch| adopted(batch, &schema))))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), input.map(run).try_flatten())))
    }
}
