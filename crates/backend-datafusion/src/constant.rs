//! The leaves that read no table: constant rows and ranges.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::SchemaRef;
use arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion_common::Result;
use datafusion_datasource::memory::MemorySourceConfig;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::streaming::{PartitionStream, StreamingTableExec};
use planforge_functions::layout;
use planforge_ir::{Range, Values};

use crate::error::external;
use crate::lowering::{Lowering, Node};

impl Lowering<'_> {
    pub fn values(&mut self, values: &Values) -> Result<Node> {
        let schema = self.schema(&values.columns);
        let arrays = values.columns.iter().enumerate().map(|(index, column)| {
            layout::array_of(values.rows.iter().map(|row| &row[index]), &column.data_type).map_err(external)
        });
        let options = RecordBatchOptions::new().with_row_count(Some(values.rows.len()));
        let batch = RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_>>()?, &options)?;
        let plan = MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None)?;
        Ok(Node { plan, columns: values.columns.clone() })
    }

    pub fn range(&mut self, range: &Range) -> Result<Node> {
        let columns = vec![range.column.clone()];
        let schema = self.schema(&columns);
        let sequence = Arc::new(Sequence { range: range.clone(), schema: schema.clone() });
        let plan = StreamingTableExec::try_new(schema, vec![sequence], None, [], false, None)?;
        Ok(Node { plan: Arc::new(plan), columns })
    }
}

#[derive(Debug)]
struct Sequence {
    range: Range,
    schema: SchemaRef,
}

impl PartitionStream for Sequence {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (Range { start, step, .. }, rows, schema) = (self.range.clone(), self.range.rows(), self.schema.clone());
        let batch_rows = context.session_config().batch_size();
        let batches = (0..rows).step_by(batch_rows).map(move |first| {
            let indices = first..rows.min(first.saturating_add(batch_rows as u64));
            // Every value fits, although its distance from the start may not.
            let values = indices.map(|index| start.wrapping_add(step.wrapping_mul(index as i64)));
            Ok(RecordBatch::try_new(schema.clone(), vec![Arc::new(Int64Array::from_iter_values(values))])?)
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches)))
    }
}
