//! Expressions as a graph of nodes, in which equal parts that are not volatile are one node, and constant parts that
//! do not fail are already values.

use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use planforge_ir::{Column, ColumnId, Comparison, DataType, Error, EvalMode, Expr, Foreign, Op, Result, with_stack};

use super::lambda::captures;
use super::membership::ConstantSet;
use super::run::Run;
use crate::analysis::{Safety, root_failure, root_safety, safety};
use crate::definition::{Definition, Kernel};
use crate::kernel::Operand;
use crate::{cast, registry};

pub(super) struct Program {
    pub nodes: Vec<Node>,
    pub roots: Vec<usize>,
}

pub(super) struct Node {
    pub expr: Expr,
    pub step: Step,
    pub args: Vec<usize>,
    /// Of the node with all that is below it.
    pub safety: Safety,
    pub is_shared: bool,
}

pub(super) enum Step {
    Column(usize),
    Constant(Operand),
    /// AND or OR, by the value that decides it: false for AND.
    Connective(bool),
    Not,
    IsNull(bool),
    Compare(Comparison),
    In,
    InSet(ConstantSet),
    Case,
    Coalesce,
    Apply(Application),
    Foreign(Arc<Foreign>),
}

pub(super) struct Application {
    pub kernel: Kernel,
    pub mode: EvalMode,
    pub raises: bool,
    pub is_strict: bool,
    pub last_argument_first: bool,
    pub stops_at_null: bool,
}

/// What a program reads from one of the arrays that it is given.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Input {
    Column(ColumnId),
    Parameter(ColumnId),
}

impl Input {
    pub fn of(leaf: &Expr) -> Option<Input> {
        match leaf.op() {
            Op::Column(column) => Some(Input::Column(column.id)),
            Op::Parameter(parameter) => Some(Input::Parameter(parameter.id)),
            _ => None,
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.roots.iter().map(|&root| &self.nodes[root].expr)).finish()
    }
}

impl Program {
    pub fn new(exprs: &[Expr], layout: &[Column]) -> Result<Program> {
        Program::over(exprs, &Vec::from_iter(layout.iter().map(|column| Input::Column(column.id))))
    }

    pub fn over(exprs: &[Expr], inputs: &[Input]) -> Result<Program> {
        let mut compiler = Compiler {
            program: Program { nodes: Vec::new(), roots: Vec::new() },
            places: inputs.iter().enumerate().rev().map(|(place, input)| (*input, place)).collect(),
            known: HashMap::new(),
        };
        let roots = exprs.iter().map(|expr| compiler.add(expr)).collect::<Result<_>>()?;
        Ok(Program { roots, ..compiler.program })
    }
}

struct Compiler<'a> {
    program: Program,
    places: HashMap<Input, usize>,
    known: HashMap<&'a Expr, usize>,
}

impl<'a> Compiler<'a> {
    fn add(&mut self, expr: &'a Expr) -> Result<usize> {
        if let Some(&index) = self.known.get(expr) {
            let node = &mut self.program.nodes[index];
            node.is_shared = !node.args.is_empty();
            return Ok(index);
        }
        let set = ConstantSet::of(expr);
        let args = if set.is_some() { &expr.args()[..1] } else { expr.args() };
        let args: Vec<usize> = with_stack(|| {
            let args = args.iter().chain(captures(expr));
            args.map(|arg| if let Op::Lambda(_) = arg.op() { Ok(self.add_lambda(arg)) } else { self.add(arg) })
                .collect::<Result<_>>()
        })?;
        let step = set.map_or_else(|| self.step(expr), |set| Ok(Step::InSet(set)))?;

        let nodes = &mut self.program.nodes;
        let safety = args.iter().map(|&arg| nodes[arg].safety).fold(root_safety(expr), Safety::max);
        let is_constant = !args.is_empty() && args.iter().all(|&arg| matches!(nodes[arg].step, Step::Constant(_)));
        let index = nodes.len();
        nodes.push(Node { expr: expr.clone(), step, args, safety, is_shared: false });
        if safety != Safety::Volatile {
            self.known.insert(expr, index);
            if is_constant && !expr.is_costly() {
                self.precompute(index);
            }
        }
        Ok(index)
    }

    /// The call's kernel runs the body, so the node only holds the argument's place and lends it the body's safety.
    fn add_lambda(&mut self, lambda: &Expr) -> usize {
        let step = Step::Constant(Operand::null(&DataType::Null));
        let node = Node { expr: lambda.clone(), step, args: Vec::new(), safety: safety(lambda), is_shared: false };
        self.program.nodes.push(node);
        self.program.nodes.len() - 1
    }

    /// A constant that fails stays as it is, since no row may reach it.
    fn precompute(&mut self, index: usize) {
        if let Ok(Operand { array, .. }) = Run::new(&self.program, &[], 1).evaluate(index, None) {
            let node = &mut self.program.nodes[index];
            (node.step, node.safety) = (Step::Constant(Operand { array, is_scalar: true }), Safety::Safe);
            node.args.clear();
        }
    }

    fn step(&self, expr: &Expr) -> Result<Step> {
        let apply = |kernel, definition: Option<&Definition>| {
            let (failure, mode) = root_failure(expr);
            let is_strict = definition.is_none_or(Definition::is_strict);
            let last_argument_first = definition.is_some_and(|own| own.last_argument_first);
            let stops_at_null = is_strict || definition.is_some_and(|own| own.stops_at_null);
            let raises = failure.raises(mode);
            Step::Apply(Application { kernel, mode, raises, is_strict, last_argument_first, stops_at_null })
        };
        let missing = || Error::internal(format!("{expr} cannot be evaluated on this input."));
        Ok(match expr.op() {
            Op::Column(_) | Op::Parameter(_) => {
                Step::Column(*Input::of(expr).and_then(|input| self.places.get(&input)).ok_or_else(missing)?)
            }
            Op::Literal(value) => Step::Constant(Operand::scalar(value, expr.data_type())?),
            Op::And => Step::Connective(false),
            Op::Or => Step::Connective(true),
            Op::Not => Step::Not,
            Op::IsNull => Step::IsNull(true),
            Op::IsNotNull => Step::IsNull(false),
            Op::Compare(comparison) => Step::Compare(*comparison),
            Op::In => Step::In,
            Op::Case => Step::Case,
            Op::Coalesce => Step::Coalesce,
            Op::Cast(_) => apply(Box::new(cast::kernel), None),
            Op::Call(function) => {
                let definition = registry::find(function.name).ok_or_else(missing)?;
                apply(definition.compile(expr)?, Some(definition))
            }
            Op::Foreign(function) => Step::Foreign(function.clone()),
            Op::Subquery(_) | Op::Lambda(_) => return Err(missing()),
        })
    }
}
