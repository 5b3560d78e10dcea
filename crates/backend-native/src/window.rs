//! Window functions, over one partition of a hash exchange at a time. Each holds whole partitions of the window.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::record_batch::RecordBatch;
use planforge_backend::{BatchStream, Resources};
use planforge_functions::window::WindowEvaluator;
use planforge_ir::{Column, Operator, Result, Window};

use crate::batch::Batch;
use crate::buffer::Replay;
use crate::lower::positions;
use crate::output::{self, Deliver, ResultStream};
use crate::partition::Partitions;
use crate::pipeline::{Emit, Flow, Graph, Pipeline, Source, Stage};
use crate::scheduler;
use crate::workspace::Workspace;

/// What sorting a row and finding its frame take.
const ROW_BYTES: usize = 40;

/// The source of an input's rows with a further column for each call.
pub struct WindowSource {
    pub evaluator: WindowEvaluator,
    pub input: Arc<Partitions>,
}

impl Source for WindowSource {
    fn open(&self) -> Result<usize> {
        Partitions::seal(&[&self.input])
    }

    fn read(&self, partition: usize, emit: Emit) -> Flow {
        self.evaluate(&self.input, partition, emit)
    }
}

impl WindowSource {
    fn evaluate(&self, input: &Partitions, partition: usize, emit: Emit) -> Flow {
        let (pile, Workspace { account, share }) = (&input.parts[partition], &input.workspace);
        if pile.is_empty() {
            return Ok(());
        }
        let bytes = 2 * pile.bytes() + ROW_BYTES * pile.rows();
        if bytes > *share
            && let Some(finer) = input.divide(partition, bytes)?
        {
            return (0..finer.parts.len()).try_for_each(|part| self.evaluate(&finer, part, emit));
        }
        let _room = account.reserve(bytes, "the rows of one partition")?;
        let all = Batch::concat(&pile.batches().collect::<Result<Vec<_>>>()?)?.compact();
        pile.clear();
        let result = Batch { columns: self.evaluator.evaluate(&all.columns, all.rows)?, rows: all.rows };
        drop(all);
        result.chunks().try_for_each(emit)
    }
}

/// Runs a window for another engine. The batches have the columns `input`, and the result has the calls' after those.
pub fn run_window(
    window: &Window,
    input: &[Column],
    batches: Vec<RecordBatch>,
    resources: &Resources,
) -> Result<BatchStream> {
    let workspace = Workspace::new(resources, "Window", None);
    let rows = workspace.pile();
    for batch in batches {
        let (_, columns, count) = batch.into_parts();
        Batch { columns, rows: count }.chunks().try_for_each(|chunk| rows.push(chunk))?;
    }
    let partitions = Arc::new(Partitions::new(positions(&window.partition, input)?, &workspace));
    let source = Arc::new(WindowSource { evaluator: WindowEvaluator::new(window, input)?, input: partitions.clone() });
    let (sender, receiver) = output::channel(resources);
    let schema = schema_of(&Operator::Window(window.clone()).output_columns(&[input]));
    let mut graph = Graph::new();
    let mut add = |source: Arc<dyn Source>, stage: Arc<dyn Stage>| graph.add_node(Pipeline::new(source, vec![stage]));
    let splitting = add(Arc::new(Replay(Arc::new(rows))), partitions);
    let evaluating = add(source, Arc::new(Deliver { schema, sender: sender.clone() }));
    graph.add_edge(splitting, evaluating, ());
    Ok(Box::new(ResultStream::new(receiver, scheduler::start(graph, resources, sender)?)))
}

fn schema_of(columns: &[Column]) -> SchemaRef {
    let fields = columns.iter().map(|column| Field::new(&*column.name, column.data_type.to_arrow(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
