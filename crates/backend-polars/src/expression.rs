//! Scalar expressions: Polars' own where they are portable, and otherwise a call of our kernel.

use std::sync::{Arc, OnceLock};

use planforge_functions::layout;
use planforge_ir::{Column, Comparison, DataType, Error, Expr, Op, Result, Value};
use planforge_lowering::{Kernel, is_portable};
use polars::prelude::{self as pl, IntoColumn, PlSmallStr, PolarsError, Scalar, Series};

use crate::bridge::{from_arrow, internal, polars_type, to_arrow};
use crate::lowering::Lowering;

/// The first error of one of our kernels in a query. Polars passes on only an error's text, and rewords that.
pub type Failure = Arc<OnceLock<Error>>;

/// Keeps one of our errors, and gives one for Polars to stop on.
pub fn reported(failure: &Failure, error: Error) -> PolarsError {
    PolarsError::ComputeError(failure.get_or_init(|| error).to_string().into())
}

impl Lowering<'_> {
    pub fn name(&mut self, column: &Column) -> PlSmallStr {
        PlSmallStr::from_str(&self.naming.name(column))
    }

    pub fn column(&mut self, column: &Column) -> pl::Expr {
        pl::Expr::Column(self.name(column))
    }

    /// An expression that reads no column may give one value for all rows.
    pub fn expr(&mut self, expr: &Expr) -> Result<pl::Expr> {
        let args = expr.args();
        Ok(match is_portable(expr).then(|| expr.op()) {
            Some(Op::Column(column)) => self.column(column),
            Some(Op::Literal(value)) => literal(value, expr.data_type())?,
            Some(Op::And) => self.connect(args, pl::Expr::and)?,
            Some(Op::Or) => self.connect(args, pl::Expr::or)?,
            // Polars makes a comparison with NULL a count of all rows and a repeat, which panics if it is stopped early.
            Some(Op::Compare(comparison)) if !args.iter().any(|arg| arg.as_literal() == Some(&Value::Null)) => {
                // Between a constant and a column of one value, it gives only as many rows as the left one has.
                match args[0].columns().is_empty() {
                    true => operator(comparison.mirrored())(self.expr(&args[1])?, self.expr(&args[0])?),
                    false => self.connect(args, operator(*comparison))?,
                }
            }
            Some(Op::Not) => self.expr(&args[0])?.not(),
            Some(Op::IsNull) => self.expr(&args[0])?.is_null(),
            Some(Op::IsNotNull) => self.expr(&args[0])?.is_not_null(),
            Some(Op::In) => {
                let list =
                    series(PlSmallStr::EMPTY, args[1..].iter().filter_map(Expr::as_literal), args[0].data_type())?;
                self.expr(&args[0])?.is_in(pl::lit(Scalar::new_list(list)), false)
            }
            _ => self.call_on_columns(Kernel::of_expr(expr)?),
        })
    }

    /// An expression to join, group or sort by.
    pub fn key(&mut self, expr: &Expr) -> Result<pl::Expr> {
        let (key, data_type) = (self.expr(expr)?, expr.data_type());
        if !data_type.contains(&DataType::is_float) {
            return Ok(key);
        }
        Ok(self.call(Kernel::normalize_floats(data_type), vec![(key, data_type.clone())]))
    }

    /// One or more operands, joined from the left.
    pub fn connect(&mut self, operands: &[Expr], join: fn(pl::Expr, pl::Expr) -> pl::Expr) -> Result<pl::Expr> {
        operands[1..].iter().try_fold(self.expr(&operands[0])?, |left, right| Ok(join(left, self.expr(right)?)))
    }

    pub fn call_on_columns(&mut self, (kernel, columns): (Kernel, Vec<Column>)) -> pl::Expr {
        let arguments = columns.into_iter().map(|column| (self.column(&column), column.data_type)).collect();
        self.call(kernel, arguments)
    }

    pub fn call(&self, kernel: Kernel, arguments: Vec<(pl::Expr, DataType)>) -> pl::Expr {
        let (mut inputs, types): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        if inputs.is_empty() {
            // A function learns the number of rows only from an input.
            inputs.push(pl::first().as_expr());
        }
        self.function(&kernel.to_string(), inputs, polars_type(kernel.data_type()), move |inputs| {
            let rows = inputs.iter().map(pl::Column::len).find(|&rows| rows != 1).unwrap_or(1);
            let arrays = inputs.iter().zip(&types).map(|(input, data_type)| {
                let input = if input.len() == rows { input.clone() } else { input.new_from_index(0, rows) };
                to_arrow(input.as_materialized_series(), data_type)
            });
            let result = kernel.run(&arrays.collect::<Result<Vec<_>>>()?, rows)?;
            from_arrow(PlSmallStr::EMPTY, &result, kernel.data_type())
        })
    }

    /// A user function of each row by itself, over one or more inputs.
    pub fn function(
        &self,
        label: &str,
        inputs: Vec<pl::Expr>,
        data_type: pl::DataType,
        body: impl Fn(&[pl::Column]) -> Result<Series> + Send + Sync + 'static,
    ) -> pl::Expr {
        let (failure, interrupt) = (self.failure.clone(), self.resources.interrupt.clone());
        // Polars cannot be stopped from outside, but it stops when a function fails.
        let run = move |inputs: &mut [pl::Column]| match interrupt.check().and_then(|()| body(inputs)) {
            Ok(result) => Ok(result.with_name(inputs[0].name().clone()).into_column()),
            Err(error) => Err(reported(&failure, error)),
        };
        let field =
            move |_: &pl::Schema, inputs: &[pl::Field]| Ok(pl::Field::new(inputs[0].name.clone(), data_type.clone()));
        let mut function = pl::map_multiple(run, inputs, field);
        if let pl::Expr::AnonymousFunction { fmt_str, .. } = &mut function {
            **fmt_str = label.into();
        }
        function
    }
}

fn operator(comparison: Comparison) -> fn(pl::Expr, pl::Expr) -> pl::Expr {
    match comparison {
        Comparison::Equal => pl::Expr::eq,
        Comparison::NotEqual => pl::Expr::neq,
        Comparison::Less => pl::Expr::lt,
        Comparison::LessOrEqual => pl::Expr::lt_eq,
        Comparison::Greater => pl::Expr::gt,
        Comparison::GreaterOrEqual => pl::Expr::gt_eq,
        Comparison::NullSafeEqual => pl::Expr::eq_missing,
    }
}

pub fn series<'a>(
    name: PlSmallStr,
    values: impl IntoIterator<Item = &'a Value>,
    data_type: &DataType,
) -> Result<Series> {
    from_arrow(name, &layout::array_of(values, data_type)?, data_type)
}

pub fn literal(value: &Value, data_type: &DataType) -> Result<pl::Expr> {
    let single = series(PlSmallStr::EMPTY, [value], data_type)?;
    Ok(pl::lit(Scalar::new(polars_type(data_type), single.get(0).map_err(internal)?.into_static())))
}
