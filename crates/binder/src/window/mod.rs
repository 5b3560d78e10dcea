//! Calls with OVER. Each is bound to the column that will hold its result, and is computed above any aggregate.

mod bounds;
mod function;

use std::collections::HashMap;
use std::mem;

use planforge_functions::aggregate::depends_on_order;
use planforge_ir::{
    Column, ColumnId, Error, Expr, FrameBound, Operator, Plan, Projection, Result, SortKey, Window, WindowCall,
    WindowFunction,
};

pub(crate) use self::function::is_window_function;
use crate::binder::Binder;
use crate::expression::is_volatile;
use crate::frame::Clause;
use crate::nested::{check_orderable, has_map};
use crate::title::short_title;
use crate::unresolved::{Call, Direction, Expression, Name, WindowSpec};

/// A call whose keys are not columns yet.
pub(crate) struct PendingWindow {
    pub column: Column,
    partition: Vec<Expr>,
    order: Vec<Ordered>,
    function: WindowFunction,
}

impl PendingWindow {
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.partition.iter_mut().chain(self.order.iter_mut().map(|(key, _)| key));
        keys.chain(self.function.expressions_mut())
    }
}

/// The calls with OVER of one SELECT.
#[derive(Default)]
pub(crate) struct Windows {
    /// Each after those that it reads.
    pub calls: Vec<PendingWindow>,
    by_call: HashMap<(Vec<Expr>, Vec<Ordered>, WindowFunction), Column>,
    reads_aggregate: HashMap<ColumnId, bool>,
}

impl Windows {
    pub fn produces(&self, column: ColumnId) -> bool {
        self.reads_aggregate.contains_key(&column)
    }

    /// Whether the call behind a column reads an aggregate. `None` for the column of no call.
    pub fn reads_aggregate(&self, column: ColumnId) -> Option<bool> {
        self.reads_aggregate.get(&column).copied()
    }
}

impl Binder<'_> {
    /// Binds `call` with its window, which is all of `expression`.
    pub fn over(
        &mut self,
        expression: &Expression,
        call: &Call,
        spec: &WindowSpec,
        alias: Option<&Name>,
    ) -> Result<Expr> {
        if let Some(value) = self.registered(expression, call, Some(spec))? {
            return Ok(value);
        }
        self.check_window_place()?;
        let was_in_window = mem::replace(&mut self.frame.is_in_window, true);
        let bound = self.window_parts(call, spec);
        self.frame.is_in_window = was_in_window;
        let (partition, order, function) = bound?;
        let read = || partition.iter().chain(order.iter().map(|(key, _)| key)).chain(function.expressions());
        read().try_for_each(|expr| self.check_no_parameter(expr, "A window function"))?;
        let key = (partition.clone(), order.clone(), function.clone());
        if let Some(same) = self.frame.windows.by_call.get(&key).filter(|_| !read().any(is_volatile)) {
            return Ok(Expr::column(same));
        }
        let name = alias.map_or_else(|| short_title(expression), |alias| alias.text.clone());
        let column = self.allocator.fresh(name, function.data_type());
        let reads_aggregate =
            read().flat_map(|expr| expr.columns().iter()).any(|id| self.frame.aggregates.produces(id));
        let windows = &mut self.frame.windows;
        windows.by_call.insert(key, column.clone());
        windows.reads_aggregate.insert(column.id, reads_aggregate);
        windows.calls.push(PendingWindow { column: column.clone(), partition, order, function });
        Ok(Expr::column(&column))
    }

    fn check_window_place(&self) -> Result<()> {
        let (class, place) = match self.frame.clause {
            _ if self.frame.is_in_aggregate => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "inside an aggregate"),
            Clause::Select | Clause::Qualify => return Ok(()),
            Clause::Where | Clause::Having => ("WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE", "in WHERE or HAVING"),
            Clause::GroupBy => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "in GROUP BY"),
            Clause::On => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "in a join condition"),
            Clause::OrderBy | Clause::GroupedOrderBy => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "in ORDER BY"),
            Clause::Scalar | Clause::Reshape => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "here"),
        };
        Err(Error::new(class, format!("A window function cannot stand {place}."))
            .with_help("select it in a subquery, and use its column"))
    }

    fn window_parts(&mut self, call: &Call, spec: &WindowSpec) -> Result<(Vec<Expr>, Vec<Ordered>, WindowFunction)> {
        let mut partition = Vec::with_capacity(spec.partition.len());
        for written in &spec.partition {
            let key = self.expression(written)?;
            if has_map(key.data_type()) {
                let message = format!("Rows cannot be partitioned by {}.", key.data_type());
                return Err(Error::new("EXPRESSION_TYPE_IS_NOT_ORDERABLE", message).at(written.span()));
            }
            partition.push(key);
        }
        let mut order = Vec::with_capacity(spec.order.len());
        for item in &spec.order {
            let key = self.expression(&item.expression)?;
            check_orderable(key.data_type()).map_err(|error| error.at(item.expression.span()))?;
            order.push((key, item.direction));
        }
        let function = self.window_function(call, spec, &order)?;
        Ok((partition, order, function))
    }

    /// The plan with the calls' columns: one operator for each partition and order, and a further one for a call that
    /// reads another. `arrival` is the order of the plan's rows, which settles ties.
    pub fn windows(&mut self, plan: Plan, calls: Vec<PendingWindow>, arrival: &[SortKey]) -> Plan {
        let mut depths: HashMap<ColumnId, usize> = HashMap::new();
        let mut layers: Vec<Vec<PendingWindow>> = Vec::new();
        for mut call in calls {
            let read = call.expressions_mut().flat_map(|expr| expr.columns().iter().collect::<Vec<_>>());
            let depth = read.filter_map(|id| Some(depths.get(&id)? + 1)).max().unwrap_or(0);
            depths.insert(call.column.id, depth);
            layers.resize_with(layers.len().max(depth + 1), Vec::new);
            layers[depth].push(call);
        }
        layers.into_iter().fold(plan, |plan, layer| self.window_layer(plan, layer, arrival))
    }

    fn window_layer(&mut self, plan: Plan, calls: Vec<PendingWindow>, arrival: &[SortKey]) -> Plan {
        let mut computed: Vec<Projection> = Vec::new();
        let mut column_of = |expr: &Expr| -> Column {
            let held = expr.as_column().filter(|column| plan.column_set().contains(column.id));
            let earlier = computed.iter().find(|earlier| earlier.expr == *expr && !is_volatile(expr));
            held.or(earlier.map(|earlier| &earlier.column)).cloned().unwrap_or_else(|| {
                let column = self.allocator.fresh("key", expr.data_type().clone());
                computed.push(Projection { column: column.clone(), expr: expr.clone() });
                column
            })
        };
        let mut windows: Vec<Window> = Vec::new();
        for PendingWindow { column, partition, order: written, mut function, .. } in calls {
            let mut partition: Vec<Column> =
                partition.iter().filter(|key| key.as_literal().is_none()).map(&mut column_of).collect();
            partition.sort();
            partition.dedup();
            let mut order: Vec<SortKey> = Vec::new();
            for (key, Direction { descending, nulls_first }) in &written {
                let column = column_of(key);
                if order.iter().all(|earlier| earlier.column != column) {
                    order.push(SortKey { column, descending: *descending, nulls_first: *nulls_first });
                }
            }
            if let WindowFunction::Aggregate(_, frame) | WindowFunction::Nth { frame, .. } = &mut function
                && let ([(key, _)], [sorted]) = (written.as_slice(), order.as_slice())
                && key.as_literal().is_none()
            {
                for bound in [&mut frame.start, &mut frame.end] {
                    if let FrameBound::Value(value) = bound {
                        *value = value.replace(&mut |part| (part == key).then(|| Expr::column(&sorted.column)));
                    }
                }
            }
            for expr in function.expressions_mut() {
                if expr.has_subquery() || is_volatile(expr) {
                    *expr = Expr::column(&column_of(expr));
                }
            }
            if depends_on_position(&function) {
                let unused = arrival.iter().filter(|key| order.iter().all(|earlier| earlier.column != key.column));
                order.extend(unused.cloned().collect::<Vec<_>>());
            }
            let call = WindowCall { column, function };
            match windows.iter_mut().find(|window| window.partition == partition && window.order == order) {
                Some(window) => window.calls.push(call),
                None => windows.push(Window { partition, order, calls: vec![call] }),
            }
        }
        windows.into_iter().fold(plan.extend(computed), |plan, window| Plan::new(Operator::Window(window), vec![plan]))
    }
}

/// Whether the order among ties matters to a function that does not look at peers.
fn depends_on_position(function: &WindowFunction) -> bool {
    let bounds = || function.frame().into_iter().flat_map(|frame| [&frame.start, &frame.end]);
    match function {
        WindowFunction::RowNumber | WindowFunction::Ntile(_) | WindowFunction::Lead { .. } => true,
        _ if bounds().any(|bound| matches!(bound, FrameBound::Peers | FrameBound::Value(_))) => false,
        WindowFunction::Aggregate(call, _) => {
            depends_on_order(call) || bounds().any(|bound| *bound != FrameBound::Unbounded)
        }
        function => matches!(function, WindowFunction::Nth { .. }),
    }
}

/// A key of a window's ORDER BY.
type Ordered = (Expr, Direction);
