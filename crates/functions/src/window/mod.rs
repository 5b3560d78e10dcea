//! Window functions on Arrow arrays. The rows are sorted once, and every call then works on ranges of row numbers.

mod aggregate;
mod arrangement;
mod frames;
mod offset;
mod ranking;
#[cfg(test)]
mod tests;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_empty_array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, filter, take};
use planforge_ir::{Column, Error, Expr, FrameBound, Result, Window, WindowFunction};

use self::arrangement::Arrangement;
pub(crate) use self::frames::Frames;
use self::frames::Side;
use crate::{Evaluator, Predicate};

/// A window compiled once against a batch layout.
#[derive(Debug)]
pub struct WindowEvaluator {
    partition: Vec<usize>,
    order: Vec<(usize, SortOptions)>,
    calls: Vec<Call>,
}

#[derive(Debug)]
struct Call {
    function: WindowFunction,
    arguments: Expressions,
    filter: Option<Predicate>,
    /// The default of `lead`, or the values of those of a frame's bounds that have one.
    others: Expressions,
}

/// Expressions that can be computed for some of the rows, without a copy of the columns that they do not read.
#[derive(Debug)]
struct Expressions {
    inputs: Vec<usize>,
    evaluator: Evaluator,
}

impl Expressions {
    fn new(exprs: &[Expr], input: &[Column]) -> Result<Expressions> {
        let is_read = |column: &Column| exprs.iter().any(|expr| expr.columns().contains(column.id));
        let (inputs, read): (Vec<usize>, Vec<Column>) =
            input.iter().cloned().enumerate().filter(|(_, column)| is_read(column)).unzip();
        Ok(Expressions { inputs, evaluator: Evaluator::new(exprs, &read)? })
    }

    fn of_all(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        self.evaluator.evaluate(&Vec::from_iter(self.inputs.iter().map(|&input| columns[input].clone())), rows)
    }

    fn of_some(&self, columns: &[ArrayRef], kept: &BooleanBuffer) -> Result<Vec<ArrayRef>> {
        let inputs = self.inputs.iter().map(|&input| only(&columns[input], kept));
        self.evaluator.evaluate(&inputs.collect::<Result<Vec<_>>>()?, kept.count_set_bits())
    }
}

fn check_rows(rows: usize) -> Result<()> {
    i32::try_from(rows).map(drop).map_err(|_| Error::not_implemented("A window over more than 2147483647 rows at once"))
}

fn only(array: &ArrayRef, kept: &BooleanBuffer) -> Result<ArrayRef> {
    Ok(filter(array, &BooleanArray::new(kept.clone(), None))?)
}

/// The rows that are not NULL, unless all are such.
fn present(array: &ArrayRef) -> Option<BooleanBuffer> {
    array.logical_nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.into_inner())
}

/// The values in these rows, and NULL where there is no row.
fn pick(values: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    if let Some(lists) = values.as_list_opt::<i32>() {
        crate::aggregate::check_elements(
            rows.iter().flatten().map(|row| lists.value_length(row as usize) as usize).sum(),
        )?;
    }
    Ok(if values.is_empty() { new_null_array(values.data_type(), rows.len()) } else { take(values, rows, None)? })
}

impl WindowEvaluator {
    /// `input[i]` is the column in `columns[i]`.
    pub fn new(window: &Window, input: &[Column]) -> Result<WindowEvaluator> {
        let place = |key: &Column| {
            let place = input.iter().position(|column| column.id == key.id);
            place.ok_or_else(|| Error::internal(format!("A window's input lacks its key `{}`.", key.name)))
        };
        let order = window.order.iter().map(|key| {
            Ok((place(&key.column)?, SortOptions { descending: key.descending, nulls_first: key.nulls_first }))
        });
        Ok(WindowEvaluator {
            partition: window.partition.iter().map(place).collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
            calls: window.calls.iter().map(|call| Call::new(&call.function, input)).collect::<Result<_>>()?,
        })
    }

    /// Takes whole partitions, with their rows in any order. Gives the input's columns, with each partition together
    /// and in order, and then a column for each call. Peers keep the order that they came in.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        if rows == 0 {
            let results = self.calls.iter().map(|call| new_empty_array(&call.function.data_type().to_arrow()));
            return Ok(columns.iter().cloned().chain(results).collect());
        }
        check_rows(rows)?;
        let (order, arrangement) = arrangement::sort(columns, rows, &self.partition, &self.order)?;
        let mut columns = match order {
            Some(order) => columns.iter().map(|column| take(column, &order, None)).collect::<Result<_, _>>()?,
            None => columns.to_vec(),
        };
        for call in &self.calls {
            columns.push(self.compute(call, &columns, &arrangement)?);
        }
        Ok(columns)
    }

    /// Takes at least one whole partition, each together and in order. Gives a column for each call. `keys` stand for
    /// the partition columns and the order's, and have equal bits where those are equal.
    pub fn evaluate_sorted(&self, columns: &[ArrayRef], keys: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        check_rows(rows)?;
        let arrangement = Arrangement::of_sorted(keys, self.partition.len(), rows)?;
        self.calls.iter().map(|call| self.compute(call, columns, &arrangement)).collect()
    }

    fn compute(&self, call: &Call, columns: &[ArrayRef], arrangement: &Arrangement) -> Result<ArrayRef> {
        let rows = arrangement.rows();
        Ok(match &call.function {
            WindowFunction::RowNumber => ranking::row_number(arrangement),
            WindowFunction::Rank => ranking::rank(arrangement),
            WindowFunction::DenseRank => ranking::dense_rank(arrangement),
            WindowFunction::PercentRank => ranking::percent_rank(arrangement),
            WindowFunction::CumeDist => ranking::cume_dist(arrangement),
            WindowFunction::Ntile(buckets) => ranking::ntile(arrangement, *buckets),
            WindowFunction::Lead { rows: ahead, default, ignore_nulls, .. } => {
                let values = call.arguments.of_all(columns, rows)?.remove(0);
                let sources = offset::lead(&values, *ahead, *ignore_nulls, arrangement);
                match sources.nulls().filter(|_| !default.as_literal().is_some_and(|value| value.is_null())) {
                    None => pick(&values, &sources)?,
                    Some(found) => {
                        offset::or_default(&values, &sources, &call.others.of_some(columns, &!found.inner())?[0])?
                    }
                }
            }
            WindowFunction::Nth { place, ignore_nulls, frame, .. } => {
                let values = call.arguments.of_all(columns, rows)?.remove(0);
                let frames = self.frames(call, frame, columns, arrangement)?;
                offset::in_frame(values, frames, *ignore_nulls, |frame| frame.start.checked_add(place.checked_sub(1)?))?
            }
            WindowFunction::Aggregate(aggregate, frame) => {
                let mut frames = self.frames(call, frame, columns, arrangement)?;
                let arguments = match &call.filter {
                    None => call.arguments.of_all(columns, rows)?,
                    Some(filter) => {
                        let passed = filter.evaluate(columns, rows)?;
                        frames.keep(&passed);
                        call.arguments.of_some(columns, &passed)?
                    }
                };
                aggregate::evaluate(aggregate, frame, arguments, frames)?
            }
        })
    }

    fn frames(
        &self,
        call: &Call,
        frame: &planforge_ir::Frame,
        columns: &[ArrayRef],
        arrangement: &Arrangement,
    ) -> Result<Frames> {
        let mut values = call.others.of_all(columns, arrangement.rows())?.into_iter();
        let mut bound = |bound: &FrameBound, side: Side| match bound {
            FrameBound::Unbounded => Ok(frames::edges(&arrangement.partitions, side)),
            FrameBound::Peers => Ok(frames::edges(&arrangement.peers, side)),
            FrameBound::Rows(ahead) => Ok(frames::by_rows(arrangement, *ahead, side)),
            FrameBound::Value(_) => match (&self.order[..], values.next()) {
                (&[(key, options)], Some(value)) => frames::by_value(arrangement, &columns[key], options, &value, side),
                _ => Err(Error::internal("A RANGE frame with an offset needs one sort key.")),
            },
        };
        Ok(Frames::new(bound(&frame.start, Side::Start)?, bound(&frame.end, Side::End)?))
    }
}

impl Call {
    fn new(function: &WindowFunction, input: &[Column]) -> Result<Call> {
        let (arguments, filter, mut others) = match function {
            WindowFunction::Lead { value, default, .. } => (vec![value.clone()], None, vec![default.clone()]),
            WindowFunction::Nth { value, .. } => (vec![value.clone()], None, Vec::new()),
            WindowFunction::Aggregate(call, _) => (call.args.clone(), call.filter.as_ref(), Vec::new()),
            _ => (Vec::new(), None, Vec::new()),
        };
        for bound in function.frame().into_iter().flat_map(|frame| [&frame.start, &frame.end]) {
            if let FrameBound::Value(value) = bound {
                others.push(value.clone());
            }
        }
        Ok(Call {
            function: function.clone(),
            arguments: Expressions::new(&arguments, input)?,
            filter: filter.map(|filter| Predicate::new(filter.conjuncts(), input)).transpose()?,
            others: Expressions::new(&others, input)?,
        })
    }
}
