//! An aggregate compiled against its input's layout, and the groups that it has seen.

use arrow::array::ArrayRef;
use foldhash::HashMap;
use indexmap::IndexMap;
use planforge_functions::aggregate::{Accumulator, accumulator};
use planforge_functions::{Evaluator, Predicate};
use planforge_ir::{AggregateCall, Column, ColumnId, ColumnSet, Expr, Result};

use super::grouper::Grouper;
use crate::batch::Batch;

/// What is computed. The result has the keys, then a column for each call.
pub struct Aggregation {
    pub keys: Vec<usize>,
    calls: Vec<AggregateCall>,
    feeds: Vec<Feed>,
}

/// The calls that share a filter, whose arguments are evaluated together on the rows that pass it.
struct Feed {
    filter: Option<Predicate>,
    /// The positions of the columns that the arguments read.
    inputs: Vec<usize>,
    arguments: Evaluator,
    calls: Vec<usize>,
}

impl Aggregation {
    pub fn new(keys: Vec<usize>, calls: Vec<AggregateCall>, layout: &[Column]) -> Result<Aggregation> {
        let mut by_filter: IndexMap<&Option<Expr>, Vec<usize>> = IndexMap::new();
        for (place, call) in calls.iter().enumerate() {
            accumulator(call)?;
            by_filter.entry(&call.filter).or_default().push(place);
        }
        let places: HashMap<ColumnId, usize> = layout.iter().map(|column| column.id).zip(0..).collect();
        let feed = |(filter, members): (&Option<Expr>, Vec<usize>)| {
            let arguments: Vec<Expr> = members.iter().flat_map(|&call| calls[call].args.clone()).collect();
            let ids = ColumnSet::from_iter(arguments.iter().flat_map(|argument| argument.columns().iter()));
            let inputs = Vec::from_iter(ids.iter().filter_map(|id| places.get(&id).copied()));
            let read = Vec::from_iter(inputs.iter().map(|place| layout[*place].clone()));
            let filter = filter.as_ref().map(|filter| Predicate::new(filter.conjuncts(), layout)).transpose()?;
            Ok(Feed { filter, inputs, arguments: Evaluator::new(&arguments, &read)?, calls: members })
        };
        let feeds = by_filter.into_iter().map(feed).collect::<Result<_>>()?;
        Ok(Aggregation { keys, calls, feeds })
    }
}

/// The state of some groups of one aggregation, which each method must be given.
pub struct Groups {
    grouper: Grouper,
    accumulators: Vec<Box<dyn Accumulator>>,
}

impl Groups {
    /// No groups yet, of at most about this many rows.
    pub fn new(aggregation: &Aggregation, rows: usize) -> Result<Groups> {
        let accumulators = aggregation.calls.iter().map(accumulator).collect::<Result<_>>()?;
        Ok(Groups { grouper: Grouper::new(rows), accumulators })
    }

    /// The number of distinct keys.
    pub fn len(&self) -> usize {
        self.grouper.len()
    }

    pub fn is_ascending(&self) -> bool {
        self.grouper.is_ascending()
    }

    /// About the memory that they take.
    pub fn bytes(&self) -> usize {
        self.grouper.bytes() + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>()
    }

    pub fn update(&mut self, aggregation: &Aggregation, batch: &Batch) -> Result<()> {
        if aggregation.keys.is_empty() {
            return self.accumulate(aggregation, batch, None, 1);
        }
        let groups = self.grouper.assign(&batch.select(&aggregation.keys))?;
        self.accumulate(aggregation, batch, Some(&groups), self.len())
    }

    /// A row for each group, if there is any. No group is left.
    pub fn drain(&mut self, aggregation: &Aggregation) -> Result<Option<Batch>> {
        let keys = match aggregation.keys.is_empty() {
            true => Some(Batch { columns: Vec::new(), rows: 1 }),
            false => self.grouper.drain()?,
        };
        keys.map(|keys| self.results(keys)).transpose()
    }

    /// The result if each row were a group of its own. There must be no group.
    pub fn each_alone(&mut self, aggregation: &Aggregation, batch: &Batch) -> Result<Batch> {
        let groups: Vec<u32> = (0..batch.rows as u32).collect();
        self.accumulate(aggregation, batch, Some(&groups), batch.rows)?;
        self.results(batch.select(&aggregation.keys))
    }

    fn results(&mut self, mut keys: Batch) -> Result<Batch> {
        for accumulator in &mut self.accumulators {
            keys.columns.push(accumulator.finish(keys.rows)?);
        }
        Ok(keys)
    }

    fn accumulate(&mut self, plan: &Aggregation, batch: &Batch, groups: Option<&[u32]>, count: usize) -> Result<()> {
        for feed in &plan.feeds {
            let mut inputs = batch.select(&feed.inputs);
            let mut passing_groups: Option<Vec<u32>> = None;
            if let Some(filter) = &feed.filter {
                let passed = filter.evaluate(&batch.columns, batch.rows)?;
                inputs = inputs.filter(&passed)?;
                passing_groups = groups.map(|groups| passed.set_indices().map(|row| groups[row]).collect());
            }
            if inputs.rows == 0 {
                continue;
            }
            let arguments = feed.arguments.evaluate(&inputs.columns, inputs.rows)?;
            let mut rest: &[ArrayRef] = &arguments;
            for &call in &feed.calls {
                let own;
                (own, rest) = rest.split_at(plan.calls[call].args.len());
                match passing_groups.as_deref().or(groups) {
                    Some(groups) => self.accumulators[call].update(own, groups, count)?,
                    None => self.accumulators[call].update_single(own, inputs.rows)?,
                }
            }
        }
        Ok(())
    }
}
