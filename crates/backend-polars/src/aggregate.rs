//! Aggregates, in three steps: compute the arguments, let Polars reduce them, and make our results from that.
//!
//! Polars streams only its own reductions. They give a call's partial states, which our accumulator then merges
//! and checks. For a call without such states, Polars collects each group's arguments for our accumulator.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::filter;
use planforge_functions::aggregate::{self, accumulator};
use planforge_ir::print::Names;
use planforge_ir::{Aggregate, AggregateCall, Column, DataType, Expr, Result, Value};
use planforge_lowering::{Kernel, only_where, term_by_term};
use polars::prelude::{self as pl, LazyFrame, PlSmallStr};

use crate::bridge::{from_arrow, internal, polars_type, to_arrow};
use crate::expression::literal;
use crate::lowering::{Lowering, extend};

/// The first two steps of an aggregate, as they are put together. Nothing is in either twice.
pub struct Steps<'a, 'query> {
    pub lowering: &'a mut Lowering<'query>,
    pub has_keys: bool,
    arguments: Vec<(Expr, PlSmallStr, pl::Expr)>,
    reductions: Vec<(pl::Expr, PlSmallStr)>,
}

impl Lowering<'_> {
    pub fn aggregate(&mut self, aggregate: &Aggregate, input: LazyFrame) -> Result<LazyFrame> {
        let keys = aggregate.keys.iter().map(|key| self.key(&Expr::column(key))).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<(Column, pl::Expr)> =
            aggregate.keys.iter().map(|key| (key.clone(), self.column(key))).collect();
        let mut steps =
            Steps { lowering: self, has_keys: !keys.is_empty(), arguments: Vec::new(), reductions: Vec::new() };
        for named in &aggregate.aggregates {
            // A call whose result nothing reads must not fail the query.
            let is_read = steps.lowering.read.contains(named.column.id);
            let result =
                if is_read { steps.result(&named.call)? } else { literal(&Value::Null, &named.call.data_type)? };
            results.push((named.column.clone(), result));
        }
        let rows = extend(input, steps.arguments.into_iter().map(|(_, name, value)| value.alias(name)).collect());
        let reductions: Vec<_> = steps.reductions.into_iter().map(|(reduction, name)| reduction.alias(name)).collect();
        let groups = match (keys.is_empty(), reductions.is_empty()) {
            (true, true) => self.blank_rows(1)?,
            (true, false) => rows.select(reductions),
            (false, _) => rows.group_by(keys).agg(reductions),
        };
        Ok(self.select(groups, results))
    }
}

impl Steps<'_, '_> {
    /// A column of the first step. Even a constant needs one, or Polars would reduce a single value.
    pub fn argument(&mut self, expr: &Expr) -> Result<pl::Expr> {
        if let Some(column) = expr.as_column() {
            return Ok(self.lowering.column(column));
        }
        if let Some((_, name, _)) = self.arguments.iter().find(|(known, ..)| known == expr) {
            return Ok(pl::Expr::Column(name.clone()));
        }
        let name = self.lowering.fresh("argument");
        self.arguments.push((expr.clone(), name.clone(), self.lowering.expr(expr)?));
        Ok(pl::Expr::Column(name))
    }

    /// A column of the second step.
    pub fn reduce(&mut self, name: &str, reduction: pl::Expr) -> pl::Expr {
        let place = self.reductions.iter().position(|(known, _)| *known == reduction).unwrap_or_else(|| {
            self.reductions.push((reduction, self.lowering.fresh(name)));
            self.reductions.len() - 1
        });
        pl::Expr::Column(self.reductions[place].1.clone())
    }

    fn result(&mut self, call: &AggregateCall) -> Result<pl::Expr> {
        if let Some(result) = self.reduction(call)? {
            return Ok(result);
        }
        let Some(partials) = aggregate::partials(call) else { return self.collected(call) };
        let (mut columns, mut states) = (Vec::new(), Vec::new());
        for partial in &partials {
            let Some(state) = self.reduction(partial)? else { return self.collected(call) };
            columns.push(self.lowering.naming.fresh("state", partial.data_type.clone()));
            states.push((state, partial.data_type.clone()));
        }
        let merge = aggregate::merge(call, &columns);
        let kernel = Kernel::new(merge.function.name, call.data_type.clone(), move |states, rows| {
            accumulate(&merge, states, &(0..rows as u32).collect::<Vec<_>>(), rows)
        });
        Ok(self.lowering.call(kernel, states))
    }

    fn collected(&mut self, call: &AggregateCall) -> Result<pl::Expr> {
        let passes = call.filter.as_ref().map_or_else(|| Expr::boolean(true), term_by_term);
        let exprs = call.args.iter().map(|arg| only_where(call.filter.as_ref(), arg)).chain([passes]);
        let fields = exprs.enumerate().map(|(place, expr)| Ok(self.argument(&expr)?.alias(place.to_string())));
        // In order, so that the lists of two calls in one group line up.
        let rows = pl::as_struct(fields.collect::<Result<_>>()?).implode(true);
        let lists = self.reduce("rows", rows);
        let (label, call) = (format!("kernel[{}]", Names::default().aggregate(call)), call.clone());
        Ok(self.lowering.function(&label, vec![lists], polars_type(&call.data_type), move |inputs| {
            from_arrow(PlSmallStr::EMPTY, &accumulate_lists(&call, &inputs[0])?, &call.data_type)
        }))
    }
}

/// The call's result for each of `count` groups, of which row `i` belongs to `groups[i]`.
pub fn accumulate(call: &AggregateCall, arguments: &[ArrayRef], groups: &[u32], count: usize) -> Result<ArrayRef> {
    let mut accumulator = accumulator(call)?;
    accumulator.update(arguments, groups, count)?;
    accumulator.finish(count)
}

/// The call's result for each list of structs, whose fields are the arguments and then the filter's value.
fn accumulate_lists(call: &AggregateCall, lists: &pl::Column) -> Result<ArrayRef> {
    let lists = lists.list().map_err(internal)?.rechunk();
    let offsets = lists.downcast_as_array().offsets();
    let rows = lists.get_inner().slice(*offsets.first(), offsets.range() as usize);
    let fields = rows.struct_().map_err(internal)?.fields_as_series();
    let passes = to_arrow(&fields[call.args.len()], &DataType::Boolean)?;
    let passes = passes.as_boolean();
    let groups = offsets.lengths().zip(0..).flat_map(|(length, group)| std::iter::repeat_n(group, length));
    let groups: Vec<u32> =
        groups.zip(passes).filter(|(_, passes)| *passes == Some(true)).map(|(group, _)| group).collect();
    let arguments =
        call.args.iter().zip(&fields).map(|(arg, field)| Ok(filter(&to_arrow(field, arg.data_type())?, passes)?));
    accumulate(call, &arguments.collect::<Result<Vec<_>>>()?, &groups, lists.len())
}
