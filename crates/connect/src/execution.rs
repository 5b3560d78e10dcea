//! Runs a client's plan, and sends its schema and then its rows as they come.

use std::mem;

use arrow::array::{Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use planforge::{Error, Result};
use planforge_connect_proto::execute_plan_response::{ArrowBatch, ResponseType, ResultComplete};
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::{self as proto, batches};

use crate::failure::required;
use crate::operation::Operation;
use crate::sessions::Client;
use crate::{catalog, commands, schema};

/// Rows are gathered or cut into messages of about so many bytes. Each costs the client a call that releases it.
const MESSAGE_BYTES: usize = 2 << 20;

pub fn execute(client: &Client, operation: &Operation, plan: &proto::Plan) -> Result<()> {
    match required(plan.op_type.as_ref())? {
        proto::plan::OpType::Root(frame) => send_rows(client, operation, frame)?,
        proto::plan::OpType::Command(command) => {
            if let Some(result) = commands::run(client, &operation.interrupt, required(command.command_type.as_ref())?)?
            {
                operation.send(|response| response.response_type = Some(result))?;
            }
        }
        proto::plan::OpType::CompressedOperation(_) => return Err(Error::not_implemented("A compressed plan")),
    }
    if operation.is_reattachable {
        operation.send(|response| response.response_type = Some(ResponseType::ResultComplete(ResultComplete {})))?;
    }
    Ok(())
}

fn send_rows(client: &Client, operation: &Operation, frame: &proto::Relation) -> Result<()> {
    let answer = match &frame.rel_type {
        Some(RelType::Catalog(request)) => {
            Some(client.change(&operation.interrupt, |state| catalog::answer(state, frame, request))?)
        }
        _ => None,
    };
    let state = client.snapshot(&operation.interrupt);
    let (columns, mut rows) = state.host.start_frame(&answer.map_or_else(|| state.convert(frame), Ok)?)?;
    (state.warn)(rows.warnings());
    operation.send(|response| response.schema = Some(schema::message(&columns)))?;
    let places = Vec::from_iter(0..columns.len());
    let mut outbox = Outbox {
        operation,
        schema: rows.schema().project(&places)?.into(),
        batches: Vec::new(),
        bytes: 0,
        sent_rows: None,
    };
    rows.try_for_each(|batch| outbox.add(batch?.project(&places)?))?;
    (state.warn)(&rows.notices().take());
    // A client needs one message even of no rows.
    if outbox.sent_rows.is_none() && outbox.batches.is_empty() {
        outbox.batches.push(RecordBatch::new_empty(outbox.schema.clone()));
    }
    outbox.flush()
}

struct Outbox<'a> {
    operation: &'a Operation,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    bytes: usize,
    sent_rows: Option<i64>,
}

impl Outbox<'_> {
    fn add(&mut self, batch: RecordBatch) -> Result<()> {
        let sizes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        let (bytes, rows) = (sizes.sum::<Result<usize, _>>()?, batch.num_rows());
        let step = rows.div_ceil(bytes.div_ceil(MESSAGE_BYTES).max(1)).max(1);
        for start in (0..rows).step_by(step) {
            self.batches.push(batch.slice(start, step.min(rows - start)));
            self.bytes += bytes / rows * step + 256;
            if self.bytes >= MESSAGE_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let batches = mem::take(&mut self.batches);
        if batches.is_empty() {
            return Ok(());
        }
        // A client takes only one batch from a message.
        let (rows, start) = (concat_batches(&self.schema, &batches)?, self.sent_rows.unwrap_or(0));
        let (row_count, data) = (rows.num_rows() as i64, batches::encode(&self.schema, &[rows])?);
        let batch = ArrowBatch { row_count, data, start_offset: Some(start), ..Default::default() };
        (self.bytes, self.sent_rows) = (0, Some(start + row_count));
        self.operation.send(|response| response.response_type = Some(ResponseType::ArrowBatch(batch)))
    }
}
