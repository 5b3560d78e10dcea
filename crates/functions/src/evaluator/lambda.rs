//! Lambdas. The body is a program of its own, whose rows are the elements that it is applied to. What it reads from
//! outside reaches the kernel as more arguments, after the call's own.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, take};
use planforge_ir::{Column, ColumnAllocator, DataType, Expr, Op, Result, with_stack};

use super::program::{Input, Program};
use super::run::Run;
use crate::kernel::{BATCH_PARTS, Call, Operand, parts_of};

/// The columns and the outer lambdas' parameters that the lambdas among a call's arguments read, each once.
pub(super) fn captures(call: &Expr) -> Vec<&Expr> {
    let mut found = Vec::new();
    for lambda in call.args().iter().filter(|arg| matches!(arg.op(), Op::Lambda(_))) {
        collect_free(lambda, &mut Vec::new(), &mut found);
    }
    found
}

/// Whether it reads a parameter of a lambda that is outside it.
pub fn has_free_parameter(expr: &Expr) -> bool {
    let mut found = Vec::new();
    collect_free(expr, &mut Vec::new(), &mut found);
    found.iter().any(|leaf| matches!(leaf.op(), Op::Parameter(_)))
}

fn collect_free<'a>(expr: &'a Expr, bound: &mut Vec<&'a Column>, found: &mut Vec<&'a Expr>) {
    let outer = bound.len();
    match expr.op() {
        Op::Parameter(parameter) if bound.iter().any(|own| own.id == parameter.id) => {}
        Op::Column(_) | Op::Parameter(_) if !found.contains(&expr) => found.push(expr),
        Op::Lambda(parameters) => bound.extend(parameters),
        _ => {}
    }
    with_stack(|| expr.args().iter().for_each(|arg| collect_free(arg, bound, found)));
    bound.truncate(outer);
}

/// One lambda of a call, compiled.
pub(crate) struct Lambda {
    program: Program,
    /// How many parameters it declares.
    pub arity: usize,
    /// The places among the kernel's arguments of what it reads from outside.
    captured: Vec<usize>,
}

impl Lambda {
    /// The lambda that is the call's argument at `place`.
    pub fn new(call: &Expr, place: usize) -> Result<Lambda> {
        let lambda = &call.args()[place];
        let parameters = if let Op::Lambda(parameters) = lambda.op() { &parameters[..] } else { &[] };
        let mut own = Vec::new();
        collect_free(lambda, &mut Vec::new(), &mut own);
        let (mut inputs, mut captured) = (Vec::from_iter(parameters.iter().map(|p| Input::Parameter(p.id))), vec![]);
        for (index, leaf) in captures(call).into_iter().enumerate().filter(|(_, leaf)| own.contains(leaf)) {
            inputs.extend(Input::of(leaf));
            captured.push(call.args().len() + index);
        }
        Ok(Lambda { program: Program::over(lambda.args(), &inputs)?, arity: parameters.len(), captured })
    }

    /// Its value for each set of arguments, of which it may take only the first few. `owners` has the call's row for
    /// each.
    pub fn apply(&self, call: &Call, arguments: &[ArrayRef], owners: &UInt32Array) -> Result<ArrayRef> {
        // Each set gets a copy of the arrays that are read from outside, so long ones go a few at a time.
        let read = self.captured.iter().map(|place| &call.args[*place]);
        let nested = Vec::from_iter(read.filter(|operand| operand.array.data_type().is_nested()));
        if nested.is_empty() || owners.is_empty() {
            return self.apply_at_once(call, arguments, owners);
        }
        let (mut pieces, mut start, mut parts) = (Vec::new(), 0, 0);
        for (end, owner) in (1..).zip(owners.values()) {
            for operand in &nested {
                let row = *owner as usize & operand.row_mask();
                parts += parts_of(&operand.array, row, row + 1);
            }
            if parts >= BATCH_PARTS || end == owners.len() {
                let own = Vec::from_iter(arguments[..self.arity].iter().map(|all| all.slice(start, end - start)));
                pieces.push(self.apply_at_once(call, &own, &owners.slice(start, end - start))?);
                (start, parts) = (end, 0);
            }
        }
        Ok(concat(&Vec::from_iter(pieces.iter().map(AsRef::as_ref)))?)
    }

    fn apply_at_once(&self, call: &Call, arguments: &[ArrayRef], owners: &UInt32Array) -> Result<ArrayRef> {
        let mut inputs = arguments[..self.arity].to_vec();
        for &place in &self.captured {
            inputs.push(match &call.args[place] {
                Operand { array, is_scalar: true } => take(array, &UInt32Array::from(vec![0; owners.len()]), None)?,
                Operand { array, .. } => take(array, owners, None)?,
            });
        }
        run(&self.program, &inputs, owners.len(), None)
    }
}

fn run(program: &Program, inputs: &[ArrayRef], rows: usize, live: Option<&BooleanBuffer>) -> Result<ArrayRef> {
    let root = program.roots[0];
    Run::new(program, inputs, rows).evaluate(root, live)?.into_array(program.nodes[root].expr.data_type(), rows)
}

/// The values of an expression that is built around one array. Only the live ones are meaningful, and can fail.
pub(crate) fn apply(
    build: impl FnOnce(Expr) -> Expr,
    array: ArrayRef,
    data_type: &DataType,
    live: Option<&BooleanBuffer>,
) -> Result<ArrayRef> {
    let (column, rows) = (ColumnAllocator::default().fresh("value", data_type.clone()), array.len());
    run(&Program::new(&[build(Expr::column(&column))], &[column])?, &[array], rows, live)
}
