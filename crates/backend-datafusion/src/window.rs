//! Windows: DataFusion spreads, sorts and divides the rows, and our kernels compute the values.
//!
//! It calls a function once for each of its partitions, which costs microseconds. So it is told to partition by a
//! bucket of ours, and to sort that by the window's keys.

use std::any::Any;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use arrow::compute::SortOptions;
use arrow::datatypes::{Field, FieldRef};
use datafusion_common::Result;
use datafusion_expr::{LimitEffect, PartitionEvaluator, WindowFrame};
use datafusion_physical_expr::window::{StandardWindowExpr, StandardWindowFunctionExpr, WindowExpr};
use datafusion_physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use datafusion_physical_plan::windows::WindowAggExec;
use planforge_functions::window::WindowEvaluator;
use planforge_ir::print::Names;
use planforge_ir::{Column, ColumnSet, DataType, Expr, Operator, Plan, Window, WindowCall};
use planforge_lowering::{Kernel, KernelOperator, hash_rows};

use crate::error::external;
use crate::expression::{call, field};
use crate::lowering::{Lowering, Node};
use crate::unordered::UnorderedExec;

const BUCKET_BITS: u32 = 8;

impl Lowering<'_> {
    pub fn window(&mut self, plan: &Plan, wanted: &ColumnSet) -> Result<Node> {
        let narrowed = KernelOperator::narrowed(plan.operator(), wanted);
        let Some(operator @ Operator::Window(window)) = &narrowed else { return self.lower(&plan.inputs()[0], wanted) };
        let mut input = self.lower(&plan.inputs()[0], &wanted.union(&operator.columns_read()))?;
        let mut buckets = Vec::new();
        if !window.partition.is_empty() {
            input = self.with_bucket(input, &window.partition)?;
            buckets.push(field(&input.plan.schema(), input.columns.len() - 1));
        }
        let scope = input.scope();
        let partition = window.partition.iter().map(|column| (column, SortOptions::default()));
        let order = (window.order.iter())
            .map(|key| (&key.column, SortOptions { descending: key.descending, nulls_first: key.nulls_first }));
        let keys = partition.chain(order);
        let keys = keys.map(|(column, options)| Ok(PhysicalSortExpr::new(scope.key(&Expr::column(column))?, options)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let function = |call: &WindowCall| {
            let alone = Window { calls: vec![call.clone()], ..window.clone() };
            let read = Operator::Window(alone.clone()).columns_read();
            let (columns, arguments): (Vec<Column>, Vec<_>) =
                scope.columns.iter().filter(|(column, _)| read.contains(column.id)).cloned().unzip();
            let kernel = Arc::new(KernelWindow {
                evaluator: Arc::new(WindowEvaluator::new(&alone, &columns).map_err(external)?),
                label: format!("kernel[{}]", Names::default().line(&Operator::Window(alone)).detail),
                field: Arc::new(Field::new(self.name(&call.column), call.column.data_type.to_arrow(), true)),
                arguments: keys.iter().map(|key| key.expr.clone()).chain(arguments).collect(),
                keys: keys.len(),
            });
            Ok(Arc::new(StandardWindowExpr::new(kernel, &buckets, &keys, Arc::new(WindowFrame::new(None))))
                as Arc<dyn WindowExpr>)
        };
        let functions = window.calls.iter().map(function).collect::<Result<_>>()?;
        let plan = Arc::new(WindowAggExec::try_new(functions, input.plan, true)?);
        // A sort from above that moved below it would reorder the rows of a bucket.
        Ok(Node { plan: Arc::new(UnorderedExec::new(plan)), columns: operator.output_columns(&[&input.columns]) })
    }

    /// The rows with a last column in which those of one partition are alike.
    fn with_bucket(&mut self, input: Node, partition: &[Column]) -> Result<Node> {
        let scope = input.scope();
        let kernel = Kernel::new("bucket", DataType::Int32, |keys, rows| {
            let buckets = hash_rows(keys, rows)?.into_iter().map(|hash| (hash >> (u64::BITS - BUCKET_BITS)) as i32);
            Ok(Arc::new(Int32Array::from_iter_values(buckets)))
        });
        let bucket = call(kernel, partition.iter().map(|key| scope.column(key)).collect::<Result<_>>()?);
        let column = self.naming.fresh("bucket", DataType::Int32);
        self.project(input, scope.columns.into_iter().chain([(column, bucket)]).collect())
    }
}

#[derive(Clone, Debug)]
struct KernelWindow {
    evaluator: Arc<WindowEvaluator>,
    label: String,
    field: FieldRef,
    /// The keys that the rows are sorted by, and then the columns that the call reads.
    arguments: Vec<PhysicalExprRef>,
    keys: usize,
}

impl StandardWindowFunctionExpr for KernelWindow {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn field(&self) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn name(&self) -> &str {
        &self.label
    }

    fn expressions(&self) -> Vec<PhysicalExprRef> {
        self.arguments.clone()
    }

    fn create_evaluator(&self) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn limit_effect(&self) -> LimitEffect {
        LimitEffect::Unknown
    }
}

impl PartitionEvaluator for KernelWindow {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let (keys, columns) = arguments.split_at(self.keys);
        Ok(self.evaluator.evaluate_sorted(columns, keys, rows).map_err(external)?.swap_remove(0))
    }
}
