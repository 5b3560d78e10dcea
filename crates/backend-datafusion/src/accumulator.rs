//! Our aggregate functions as DataFusion's. A call's partial state is its own result, which DataFusion never
//! merges: the plan has another call for that.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::{FilterBuilder, prep_null_mask_filter};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{DataFusionError, Result, ScalarValue};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};
use planforge_functions::aggregate;
use planforge_ir::{AggregateCall, Error};

use crate::error::external;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct KernelAggregate {
    call: AggregateCall,
    /// Not the function's bare name, by which DataFusion's rules recognise their own `min`, `max` and `count`.
    name: String,
    signature: Signature,
}

impl KernelAggregate {
    pub fn new(call: AggregateCall) -> KernelAggregate {
        let name = format!("kernel_{}", call.function.name);
        KernelAggregate { call, name, signature: Signature::variadic_any(Volatility::Immutable) }
    }
}

impl AggregateUDFImpl for KernelAggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.call.data_type.to_arrow())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(args.name, self.call.data_type.to_arrow(), true))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(State::new(&self.call)?))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(State::new(&self.call)?))
    }
}

struct State {
    call: AggregateCall,
    accumulator: Box<dyn aggregate::Accumulator>,
    group_count: usize,
    groups: Vec<u32>,
}

impl State {
    fn new(call: &AggregateCall) -> Result<State> {
        let accumulator = aggregate::accumulator(call).map_err(external)?;
        Ok(State { call: call.clone(), accumulator, group_count: 0, groups: Vec::new() })
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(f)
    }
}

/// DataFusion asks for these only when it is short of memory.
fn unsupported<T>(request: &str) -> Result<T> {
    Err(DataFusionError::ResourcesExhausted(format!("an aggregate would have to {request}")))
}

impl GroupsAccumulator for State {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        if u32::try_from(group_count).is_err() {
            return Err(external(Error::not_implemented("An aggregate with over 2^32 groups on one thread")));
        }
        self.group_count = group_count;
        self.groups.clear();
        let mut arguments = values[..self.call.args.len()].to_vec();
        if let Some(filter) = filter {
            let filter = if filter.null_count() > 0 { prep_null_mask_filter(filter) } else { filter.clone() };
            self.groups.extend(filter.values().set_indices().map(|row| groups[row] as u32));
            let passed = FilterBuilder::new(&filter).build();
            arguments = arguments.iter().map(|argument| passed.filter(argument)).collect::<Result<_, _>>()?;
        } else {
            self.groups.extend(groups.iter().map(|&group| group as u32));
        }
        self.accumulator.update(&arguments, &self.groups, group_count).map_err(external)
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        match groups {
            EmitTo::First(count) if count != self.group_count => unsupported("finish only some groups"),
            _ => self.accumulator.finish(std::mem::take(&mut self.group_count)).map_err(external),
        }
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![GroupsAccumulator::evaluate(self, groups)?])
    }

    fn merge_batch(&mut self, _: &[ArrayRef], _: &[usize], _: usize) -> Result<()> {
        unsupported("merge states")
    }

    /// DataFusion gives up a partial aggregate that does not shrink its input, and makes each row a group.
    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let groups: Vec<usize> = (0..values[0].len()).collect();
        let mut rows = State::new(&self.call)?;
        GroupsAccumulator::update_batch(&mut rows, values, &groups, filter, groups.len())?;
        GroupsAccumulator::state(&mut rows, EmitTo::All)
    }

    fn size(&self) -> usize {
        self.accumulator.size() + self.groups.capacity() * size_of::<u32>()
    }
}

impl Accumulator for State {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.accumulator.update_single(&values[..self.call.args.len()], values[0].len()).map_err(external)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.accumulator.finish(1).map_err(external)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![Accumulator::evaluate(self)?])
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        unsupported("merge states")
    }

    fn size(&self) -> usize {
        self.accumulator.size()
    }
}
