//! A leaf whose rows our own code reads, on threads that may block.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion_common::Result;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::{EquivalenceProperties, Partitioning, PhysicalExprRef};
use datafusion_physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion_physical_plan::stream::RecordBatchReceiverStream;
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use planforge_lowering::Feed;

use crate::error::external;
use crate::lowering::{Lowering, Node};

/// The batches that a partition reads ahead.
const WAITING_BATCHES: usize = 2;

impl Lowering<'_> {
    pub fn feed(&mut self, feed: Feed) -> Node {
        self.is_fed = true;
        let threads = if self.keeps_file_order { 1 } else { self.configuration.execution.target_partitions };
        let (columns, partitions) = (feed.columns.clone(), feed.splits.len().clamp(1, threads));
        let properties = properties(self.schema(&columns), partitions);
        Node { plan: Arc::new(FeedExec { feed, properties }), columns }
    }
}

/// Those of rows of which nothing is known.
pub fn properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (nothing, spread) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(nothing, spread, EmissionType::Incremental, Boundedness::Bounded))
}

/// A batch of ours under the names that DataFusion expects.
pub fn adopted(batch: planforge_ir::Result<RecordBatch>, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.map_err(external)?.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

struct FeedExec {
    feed: Feed,
    properties: Arc<PlanProperties>,
}

impl fmt::Debug for FeedExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for FeedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: kernel[{}]", self.name(), self.feed.label)
    }
}

impl ExecutionPlan for FeedExec {
    fn name(&self) -> &str {
        "FeedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let partitions = self.properties.partitioning.partition_count();
        let splits: Vec<_> = self.feed.splits.iter().skip(partition).step_by(partitions).cloned().collect();
        let mut stream = RecordBatchReceiverStream::builder(self.schema(), WAITING_BATCHES);
        let (sender, schema) = (stream.tx(), self.schema());
        stream.spawn_blocking(move || {
            for split in splits {
                for batch in split.read().map_err(external)? {
                    if sender.blocking_send(Ok(adopted(batch, &schema)?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        });
        Ok(stream.build())
    }
}
