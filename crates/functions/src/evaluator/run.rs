//! One program on one batch.
//!
//! Guards copy nothing. Each node is told which rows reach it and gives a value for all rows, of which only those are
//! meaningful, and only those can fail. A node that no row reaches is not run.

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{filter, take};
use hashbrown::HashMap;
use planforge_ir::{Comparison, DataType, Foreign, Result, with_stack};

use super::program::{Application, Node, Program, Step};
use crate::Safety;
use crate::kernel::{Call, Operand, bitmap, compare, select};

/// The rows that reach a node. `None` stands for all.
type Reach<'a> = Option<&'a BooleanBuffer>;

pub(super) struct Run<'a> {
    nodes: &'a [Node],
    columns: &'a [ArrayRef],
    rows: usize,
    /// The shared nodes that have been computed on all rows.
    computed: HashMap<usize, Operand>,
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, columns: &'a [ArrayRef], rows: usize) -> Run<'a> {
        Run { nodes: &program.nodes, columns, rows, computed: HashMap::new() }
    }

    pub fn evaluate(&mut self, index: usize, reach: Reach) -> Result<Operand> {
        let node = &self.nodes[index];
        if !node.args.is_empty() && (self.rows == 0 || reach.is_some_and(bitmap::is_empty)) {
            return Ok(Operand::null(node.expr.data_type()));
        }
        if let Some(operand) = self.computed.get(&index) {
            return Ok(operand.clone());
        }
        let keep = node.is_shared && (reach.is_none() || node.safety == Safety::Safe);
        let operand = with_stack(|| self.compute(node, reach.filter(|_| !keep)))?;
        if keep {
            self.computed.insert(index, operand.clone());
        }
        Ok(operand)
    }

    fn compute(&mut self, node: &Node, reach: Reach) -> Result<Operand> {
        let rows = self.rows;
        Ok(match &node.step {
            Step::Column(place) => Operand::array(self.columns[*place].clone()),
            Step::Constant(operand) => operand.clone(),
            Step::Connective(decisive) => self.connective(*decisive, &node.args, reach)?,
            Step::Not => {
                let arg = self.evaluate(node.args[0], reach)?;
                Operand::booleans(!&arg.bits(rows), arg.valid(rows))
            }
            Step::IsNull(wanted) => {
                let valid = self.evaluate(node.args[0], reach)?.valid(rows).unwrap_or_else(|| self.all(None));
                Operand::booleans(if *wanted { !&valid } else { valid }, None)
            }
            Step::Compare(comparison) => self.comparison(*comparison, node, reach)?,
            Step::In => self.in_list(node, reach)?,
            Step::InSet(set) => set.contains(&self.evaluate(node.args[0], reach)?, operand_type(node), rows, reach)?,
            Step::Case => self.case(node, reach)?,
            Step::Coalesce => self.coalesce(node, reach)?,
            Step::Apply(application) => self.apply(application, node, reach)?,
            Step::Foreign(function) => self.foreign(function, node, reach)?,
        })
    }

    fn all(&self, reach: Reach) -> BooleanBuffer {
        reach.cloned().unwrap_or_else(|| BooleanBuffer::new_set(self.rows))
    }

    fn connective(&mut self, decisive: bool, args: &[usize], reach: Reach) -> Result<Operand> {
        let mut open = reach.cloned();
        let mut never_null = None;
        for &arg in args {
            let term = self.evaluate(arg, open.as_ref())?;
            never_null = bitmap::both(never_null.as_ref(), term.valid(self.rows).as_ref());
            let still_open = bitmap::within(!&term.is(decisive, self.rows), open.as_ref());
            if bitmap::is_empty(open.insert(still_open)) {
                break;
            }
        }
        let open = self.all(open.as_ref());
        let decided = !&open;
        let valid = never_null.map(|never_null| &never_null | &decided);
        Ok(Operand::booleans(if decisive { decided } else { open }, valid))
    }

    /// The arguments of an operation. As in Spark, those of a strict one are not reached after one that is NULL.
    fn arguments(
        &mut self,
        args: impl Iterator<Item = usize>,
        is_strict: bool,
        reach: Reach,
    ) -> Result<(Vec<Operand>, Option<BooleanBuffer>)> {
        let (mut operands, mut valid) = (Vec::new(), None);
        for arg in args {
            let operand = if valid.is_some() && self.nodes[arg].safety != Safety::Safe {
                self.evaluate(arg, bitmap::both(reach, valid.as_ref()).as_ref())?
            } else {
                self.evaluate(arg, reach)?
            };
            if is_strict {
                valid = bitmap::both(valid.as_ref(), operand.valid(self.rows).as_ref());
            }
            operands.push(operand);
        }
        Ok((operands, valid))
    }

    fn comparison(&mut self, comparison: Comparison, node: &Node, reach: Reach) -> Result<Operand> {
        let is_strict = comparison != Comparison::NullSafeEqual;
        let (args, valid) = self.arguments(node.args.iter().copied(), is_strict, reach)?;
        let holds = compare(comparison, &args[0], &args[1], operand_type(node), self.rows)?;
        if is_strict {
            return Ok(Operand::booleans(holds, valid));
        }
        let [left, right] = [0, 1].map(|side| self.all(args[side].valid(self.rows).as_ref()));
        Ok(Operand::booleans(&(&holds & &(&left & &right)) | &!&(&left | &right), None))
    }

    fn in_list(&mut self, node: &Node, reach: Reach) -> Result<Operand> {
        let rows = self.rows;
        let sought = self.evaluate(node.args[0], reach)?;
        let sought_valid = sought.valid(rows);
        let (mut found, mut never_null) = (BooleanBuffer::new_unset(rows), None);
        for &arg in &node.args[1..] {
            let open = (!self.nodes[arg].args.is_empty())
                .then(|| bitmap::within(!&found, bitmap::both(reach, sought_valid.as_ref()).as_ref()));
            let candidate = self.evaluate(arg, open.as_ref())?;
            let valid = candidate.valid(rows);
            let equal = compare(Comparison::Equal, &sought, &candidate, operand_type(node), rows)?;
            found = &found | &bitmap::within(equal, valid.as_ref());
            never_null = bitmap::both(never_null.as_ref(), valid.as_ref());
        }
        let known = never_null.map(|never_null| &never_null | &found);
        Ok(Operand::booleans(found, bitmap::both(known.as_ref(), sought_valid.as_ref())))
    }

    fn case(&mut self, node: &Node, reach: Reach) -> Result<Operand> {
        let (mut open, mut arms) = (reach.cloned(), Vec::new());
        for arm in node.args.chunks_exact(2) {
            let taken = bitmap::within(self.evaluate(arm[0], open.as_ref())?.is(true, self.rows), open.as_ref());
            if !bitmap::is_empty(&taken) {
                open = Some(bitmap::within(!&taken, open.as_ref()));
                let value = self.evaluate(arm[1], Some(&taken))?;
                arms.push((taken, value));
            }
        }
        self.choose(node, arms, open.as_ref())
    }

    fn coalesce(&mut self, node: &Node, reach: Reach) -> Result<Operand> {
        let (mut open, mut arms) = (reach.cloned(), Vec::new());
        for &arg in &node.args[..node.args.len() - 1] {
            let value = self.evaluate(arg, open.as_ref())?;
            let taken = self.all(bitmap::both(value.valid(self.rows).as_ref(), open.as_ref()).as_ref());
            if !bitmap::is_empty(&taken) {
                open = Some(bitmap::within(!&taken, open.as_ref()));
                arms.push((taken, value));
            }
        }
        self.choose(node, arms, open.as_ref())
    }

    /// Merges the arms with the node's last argument, which takes the rows that are still open.
    fn choose(&mut self, node: &Node, mut arms: Vec<(BooleanBuffer, Operand)>, open: Reach) -> Result<Operand> {
        let otherwise = match arms.pop_if(|_| open.is_some_and(bitmap::is_empty)) {
            Some((_, last_arm)) => last_arm,
            None => self.evaluate(node.args[node.args.len() - 1], open)?,
        };
        if arms.is_empty() {
            return Ok(otherwise);
        }
        Ok(Operand::array(select(&arms, &otherwise, node.expr.data_type(), self.rows)?))
    }

    /// It gets a copy of the rows that reach it, since it knows nothing of guards.
    fn foreign(&mut self, function: &Foreign, node: &Node, reach: Reach) -> Result<Operand> {
        let rows = reach.map_or(self.rows, BooleanBuffer::count_set_bits);
        if rows == 0 {
            return Ok(Operand::null(node.expr.data_type()));
        }
        let args = self.arguments(node.args.iter().copied(), false, reach)?.0.into_iter().zip(node.expr.args());
        let args = args.map(|(arg, of)| arg.into_array(of.data_type(), self.rows)).collect::<Result<Vec<_>>>()?;
        let Some(reach) = reach.filter(|_| rows < self.rows) else {
            return (function.kernel)(&args, rows).map(Operand::array);
        };
        let reached = BooleanArray::new(reach.clone(), None);
        let args = args.iter().map(|arg| filter(arg, &reached)).collect::<Result<Vec<_>, _>>()?;
        let mut next = 0..;
        let places = UInt32Array::from_iter(reach.iter().map(|is_reached| is_reached.then(|| next.next())?));
        Ok(Operand::array(take(&(function.kernel)(&args, rows)?, &places, None)?))
    }

    fn apply(&mut self, application: &Application, node: &Node, reach: Reach) -> Result<Operand> {
        let &Application { mode, raises, is_strict, last_argument_first, stops_at_null, .. } = application;
        let (mut args, valid) = if last_argument_first {
            self.arguments(node.args.iter().rev().copied(), stops_at_null, reach)?
        } else {
            self.arguments(node.args.iter().copied(), stops_at_null, reach)?
        };
        let valid = valid.filter(|_| is_strict);
        if last_argument_first {
            args.reverse();
        }
        let live = bitmap::both(reach, valid.as_ref());
        if self.rows == 0 || live.as_ref().is_some_and(bitmap::is_empty) {
            return Ok(Operand::null(node.expr.data_type()));
        }
        let is_scalar = node.safety != Safety::Volatile && args.iter().all(|arg| arg.is_scalar);
        let (rows, nulls, live) =
            if is_scalar { (1, None, None) } else { (self.rows, valid.map(NullBuffer::new), live) };
        let call = Call { expr: &node.expr, args: &args, rows, mode, zone: crate::Zone::UTC, raises, nulls, live };
        let array = (application.kernel)(&call)?;
        // A kernel may hand back its argument, which can be a scalar even below a volatile node.
        Ok(Operand { is_scalar: is_scalar || array.len() != self.rows, array })
    }
}

fn operand_type(node: &Node) -> &DataType {
    node.expr.args()[0].data_type()
}
