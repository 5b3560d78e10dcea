//! What runs as our code on whole frames: feeds, windows and explodes. Polars moves nothing through such a step.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use arrow::record_batch::{RecordBatch, RecordBatchOptions};
use planforge_backend::{BatchStream, Resources};
use planforge_ir::{Column, DataType, Plan, Result, Value};
use planforge_lowering::{Feed, KernelOperator};
use polars::prelude::{self as pl, DataFrame, IntoColumn, LazyFrame, OptFlags, PlSmallStr, Scalar};

use crate::bridge::{from_arrow, internal, polars_type, to_arrow};
use crate::expression::{literal, reported};
use crate::lowering::Lowering;

/// The rows that Polars' streaming engine takes at a time from a frame in memory.
const MORSEL_ROWS: usize = 100_000;
const MOST_BLANK_ROWS: usize = 1 << 28;

type Fields = Vec<(PlSmallStr, DataType)>;

impl Lowering<'_> {
    /// Polars streams no source but its own. So it gets blank rows, a morsel of them for each split, and a step that
    /// reads the split on seeing the first.
    pub fn feed(&mut self, feed: Feed, plan: &Plan) -> Result<LazyFrame> {
        self.is_fed = true;
        let Feed { label, columns, splits } = feed;
        let stride = (MOST_BLANK_ROWS / splits.len().max(1)).clamp(1, MORSEL_ROWS);
        let number = self.fresh("number");
        let blank = self.blank_rows(splits.len() * stride)?.with_row_index(number.clone(), None);
        let rows = self.map(blank, &format!("kernel[{label}]"), OptFlags::STREAMING, &columns, move |frame| {
            let numbers = frame.column(&number).and_then(pl::Column::idx).map_err(internal)?;
            let firsts =
                numbers.into_no_null_iter().map(|number| number as usize).filter(|number| number % stride == 0);
            let due: Vec<_> = firsts.map(|number| splits[number / stride].clone()).collect();
            Ok(Box::new(
                due.into_iter()
                    .flat_map(|split| split.read().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))),
            ))
        });
        self.padded_to(rows, &columns, plan)
    }

    pub fn kernel_operator(&mut self, plan: &Plan, input: LazyFrame) -> Result<LazyFrame> {
        let given = plan.inputs()[0].columns();
        let Some(operator) = KernelOperator::narrowed(plan.operator(), &self.read) else {
            return self.padded_to(input, given, plan);
        };
        let read: Vec<Column> = given.iter().filter(|column| self.read.contains(column.id)).cloned().collect();
        let operator = KernelOperator::new(&operator, &read, &self.read_above(plan))?;
        let flags = if operator.partition().is_some() { OptFlags::empty() } else { OptFlags::STREAMING };
        let (input, fields, resources) = (self.keep(input, &read), self.fields(&read), self.resources.clone());
        let (label, output) = (operator.label.clone(), operator.output.clone());
        let run = move |frame: DataFrame| run(&operator, &frame, &fields, &resources);
        let rows = self.map(input, &label, flags, &output, run);
        self.padded_to(rows, &output, plan)
    }

    fn fields(&mut self, columns: &[Column]) -> Fields {
        columns.iter().map(|column| (self.name(column), column.data_type.clone())).collect()
    }

    /// The plan's columns, with NULL for those that are not present, which nothing reads.
    fn padded_to(&mut self, rows: LazyFrame, present: &[Column], plan: &Plan) -> Result<LazyFrame> {
        let value = |column: &Column| match present.contains(column) {
            true => Ok((column.clone(), self.column(column))),
            false => Ok((column.clone(), literal(&Value::Null, &column.data_type)?)),
        };
        let values = plan.columns().iter().map(value).collect::<Result<_>>()?;
        Ok(self.select(rows, values))
    }

    /// Replaces each frame by the batches that `body` gives for it, which have these columns.
    fn map(
        &mut self,
        rows: LazyFrame,
        label: &str,
        flags: OptFlags,
        columns: &[Column],
        body: impl Fn(DataFrame) -> Result<BatchStream> + Send + Sync + 'static,
    ) -> LazyFrame {
        let (fields, row, failure) = (self.fields(columns), self.fresh("row"), self.failure.clone());
        let types = fields.iter().map(|(name, data_type)| (name.clone(), polars_type(data_type)));
        let schema = Arc::new(pl::Schema::from_iter(types.chain([(row.clone(), pl::DataType::Boolean)])));
        let empty = DataFrame::empty_with_schema(&schema);
        let all = move |input| {
            let mut all = empty.clone();
            for batch in body(input)? {
                all.vstack_mut_owned(frame_of(&batch?, &fields, &row)?).map_err(internal)?;
            }
            all.rechunk_mut();
            Ok(all)
        };
        let function = move |input| all(input).map_err(|error| reported(&failure, error));
        let schema = move |_: &pl::Schema| Ok(schema.clone());
        let plan = pl::DslBuilder::from(rows.logical_plan).map(function, flags, Some(Arc::new(schema)), label.into());
        LazyFrame::from(plan.build())
    }
}

/// The batch's columns, and one more that keeps the number of rows if there are none.
fn frame_of(batch: &RecordBatch, fields: &Fields, row: &PlSmallStr) -> Result<DataFrame> {
    let columns = fields.iter().zip(batch.columns());
    let columns =
        columns.map(|((name, data_type), array)| Ok(from_arrow(name.clone(), array, data_type)?.into_column()));
    let row = pl::Column::new_scalar(row.clone(), Scalar::from(true), batch.num_rows());
    DataFrame::new(batch.num_rows(), columns.chain([Ok(row)]).collect::<Result<_>>()?).map_err(internal)
}

fn run(operator: &KernelOperator, frame: &DataFrame, fields: &Fields, resources: &Resources) -> Result<BatchStream> {
    let batch = |offset: usize| {
        let part = frame.slice(offset as i64, MORSEL_ROWS);
        let arrays = fields.iter().map(|(name, data_type)| {
            to_arrow(part.column(name).map_err(internal)?.as_materialized_series(), data_type)
        });
        let schema = fields.iter().map(|(name, data_type)| Field::new(name.as_str(), data_type.to_arrow(), true));
        let schema = Arc::new(Schema::new(schema.collect::<Vec<_>>()));
        let options = RecordBatchOptions::new().with_row_count(Some(part.height()));
        Ok(RecordBatch::try_new_with_options(schema, arrays.collect::<Result<_>>()?, &options)?)
    };
    operator.run((0..frame.height()).step_by(MORSEL_ROWS).map(batch).collect::<Result<_>>()?, resources)
}
