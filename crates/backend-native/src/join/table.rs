//! A join's table of build rows, and what each kind of join makes of the pairs that a probe finds in it.
//!
//! Probes only read it, apart from marking the build rows that matched, so any number of threads can share it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{BooleanArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use planforge_ir::{JoinKind, Result};
use planforge_memory::{Pile, Reservation};

use super::index::{Hits, JoinIndex, Lists};
use super::{JoinPlan, Side, drops_unmatched_probe_rows, returns_lone_build_rows};
use crate::batch::{BATCH_ROWS, Batch, gather, indices_where};
use crate::keys::flattened;
use crate::pipeline::{Emit, Flow, Halt};
use crate::workspace::Workspace;

/// What a hashed index takes for a row.
const INDEX_BYTES: usize = 48;

/// The build side of a join, or one partition of it.
pub struct JoinTable {
    pub plan: Arc<JoinPlan>,
    /// The build columns that the join returns.
    returned: Batch,
    /// The build columns that the residual reads.
    tested: Batch,
    /// None if there is no row.
    index: Option<JoinIndex>,
    /// Whether each row has a match, for the kinds that ask.
    marks: Vec<AtomicBool>,
    /// Set when a probe ended early, after which the marks are not complete.
    abandoned: AtomicBool,
    _room: Reservation,
}

/// Probe rows in ascending order, each with a build row.
struct Pairs {
    probe: Vec<u32>,
    build: Vec<u32>,
}

impl JoinTable {
    /// The memory that it takes to build one of so many rows and bytes.
    pub fn bytes_for(rows: usize, bytes: usize) -> usize {
        2 * bytes + rows * INDEX_BYTES
    }

    pub fn of_pile(plan: &Arc<JoinPlan>, pile: &Pile, workspace: &Workspace) -> Result<JoinTable> {
        let room = workspace.account.reserve(JoinTable::bytes_for(pile.rows(), pile.bytes()), "its build side")?;
        JoinTable::new(plan, pile.batches().collect::<Result<_>>()?, room)
    }

    pub fn new(plan: &Arc<JoinPlan>, batches: Vec<Batch>, mut room: Reservation) -> Result<JoinTable> {
        let all = if batches.is_empty() { Batch::empty(&plan.build.types) } else { Batch::concat(&batches)?.compact() };
        drop(batches);
        room.resize(all.bytes() + all.rows * INDEX_BYTES)?;
        let index = (all.rows > 0)
            .then(|| JoinIndex::new(flattened(&all.select(&plan.build.keys))?, &plan.null_safe))
            .transpose()?;
        let marked_rows = if returns_lone_build_rows(&plan.kind) { all.rows } else { 0 };
        Ok(JoinTable {
            plan: plan.clone(),
            returned: all.select(&plan.build.returned),
            tested: all.select(&plan.build.tested),
            index,
            marks: (0..marked_rows).map(|_| AtomicBool::new(false)).collect(),
            abandoned: AtomicBool::new(false),
            _room: room,
        })
    }

    pub fn rows(&self) -> usize {
        self.returned.rows
    }

    /// Whether no probe row can add to the result.
    pub fn is_fruitless(&self) -> bool {
        self.index.is_none() && drops_unmatched_probe_rows(&self.plan.kind)
    }

    /// Emits what the join gives for some probe rows.
    pub fn probe(&self, batch: &Batch, emit: Emit) -> Flow {
        let flow = if self.is_fruitless() { Err(Halt::Enough) } else { self.probe_rows(batch, emit) };
        if flow.is_err() {
            self.abandoned.store(true, Relaxed);
        }
        flow
    }

    fn probe_rows(&self, batch: &Batch, emit: Emit) -> Flow {
        let mut matched = Vec::new();
        self.pair(batch, &mut matched, emit)?;
        self.plan.settle(batch, &matched, emit)
    }

    /// Emits the pairs that the join returns. If it asks which probe rows have a match, those are marked in `matched`.
    pub fn pair(&self, batch: &Batch, matched: &mut Vec<bool>, emit: Emit) -> Flow {
        let JoinPlan { kind, probe, .. } = &*self.plan;
        let asks_matched = *kind == JoinKind::Semi || !drops_unmatched_probe_rows(kind);
        matched.resize(if asks_matched { batch.rows } else { 0 }, false);
        let Some(index) = &self.index else { return Ok(()) };
        let hits = index.find(&flattened(&batch.select(&probe.keys))?);
        match (&self.plan.residual, &index.lists) {
            (None, _) if !kind.returns_right() => hits.rows.iter().for_each(|&row| matched[row as usize] = true),
            (None, Lists::Grouped { starts, rows }) if !kind.returns_left() => self.mark_lists(&hits, starts, rows),
            (_, lists) => {
                let (returned, tested) = (batch.select(&probe.returned), batch.select(&probe.tested));
                for_each_pairs(hits, lists, &mut |pairs| {
                    let pairs = self.passing(pairs, &tested, matched)?;
                    if asks_matched {
                        pairs.probe.iter().for_each(|&row| matched[row as usize] = true);
                    }
                    if !self.marks.is_empty() {
                        pairs.build.iter().for_each(|&row| self.marks[row as usize].store(true, Relaxed));
                    }
                    emit(match kind.returns_left() && kind.returns_right() {
                        true => pairs.rows_of(&returned, &self.returned)?,
                        false => Batch { columns: Vec::new(), rows: 0 },
                    })
                })?;
            }
        }
        Ok(())
    }

    /// Marks all rows of the keys that were hit. A key's rows are marked together, so its first stands for all.
    fn mark_lists(&self, hits: &Hits, starts: &[u32], rows: &[u32]) {
        for &number in &hits.numbers {
            let list = list_of(number, starts, rows);
            if list.first().is_some_and(|&first| !self.marks[first as usize].load(Relaxed)) {
                list.iter().for_each(|&row| self.marks[row as usize].store(true, Relaxed));
            }
        }
    }

    /// The pairs that satisfy the residual. Where one match settles a probe row, its further pairs are not tested.
    fn passing(&self, mut pairs: Pairs, tested: &Batch, matched: &[bool]) -> Result<Pairs> {
        let Some(residual) = &self.plan.residual else { return Ok(pairs) };
        if !self.plan.kind.returns_right() {
            let settled = pairs.probe.iter().take_while(|&&row| matched[row as usize]).count();
            pairs.probe.drain(..settled);
            pairs.build.drain(..settled);
        }
        if pairs.probe.is_empty() {
            return Ok(pairs);
        }
        let probe = tested.take(&pairs.probe.clone().into())?;
        let both = beside(probe, self.tested.take(&pairs.build.clone().into())?);
        let passed: Vec<u32> = residual.evaluate(&both.columns, both.rows)?.set_indices_u32().collect();
        Ok(Pairs { probe: gather(&pairs.probe, &passed), build: gather(&pairs.build, &passed) })
    }

    /// Emits, after all probes, the build rows in a range that the join returns without a partner.
    pub fn emit_lone_rows(&self, rows: Range<usize>, emit: Emit) -> Flow {
        if !returns_lone_build_rows(&self.plan.kind) || self.abandoned.load(Relaxed) {
            return Ok(());
        }
        let wanted = self.plan.kind == JoinKind::RightSemi;
        rows.clone().step_by(BATCH_ROWS).try_for_each(|start| {
            let marks = &self.marks[start..rows.end.min(start + BATCH_ROWS)];
            let chosen = indices_where(marks.iter().map(|mark| mark.load(Relaxed) == wanted));
            let lone = take_ascending(&self.returned.slice(start, marks.len()), chosen)?;
            emit(beside(nulls(&self.plan.probe, lone.rows), lone))
        })
    }
}

impl JoinPlan {
    /// Emits what the join gives for some probe rows besides their pairs, once it is known which have a match.
    pub(super) fn settle(&self, batch: &Batch, matched: &[bool], emit: Emit) -> Flow {
        let returned = || batch.select(&self.probe.returned);
        let rows_where =
            |wanted: bool| take_ascending(&returned(), indices_where(matched.iter().map(|&m| m == wanted)));
        match self.kind {
            JoinKind::Semi => emit(rows_where(true)?),
            JoinKind::Anti => emit(rows_where(false)?),
            JoinKind::Left | JoinKind::Full => {
                let unmatched = rows_where(false)?;
                emit(beside(unmatched.clone(), nulls(&self.build, unmatched.rows)))
            }
            JoinKind::Mark(_) => {
                let mark = Arc::new(BooleanArray::new(BooleanBuffer::from(matched), None));
                emit(beside(returned(), Batch { columns: vec![mark], rows: batch.rows }))
            }
            JoinKind::Inner | JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => Ok(()),
        }
    }
}

impl Pairs {
    fn rows_of(self, probe: &Batch, build: &Batch) -> Result<Batch> {
        let is_whole =
            self.probe.len() == probe.rows && self.probe.iter().zip(0..).fold(true, |all, (&a, b)| all & (a == b));
        let probe = if is_whole { probe.clone() } else { probe.take(&self.probe.into())? };
        Ok(beside(probe, build.take(&self.build.into())?))
    }
}

/// Hands over all pairs with equal keys, about a batch at a time however many rows a key has.
fn for_each_pairs(hits: Hits, lists: &Lists, take: &mut dyn FnMut(Pairs) -> Flow) -> Flow {
    let (starts, rows) = match lists {
        Lists::Identity => return take(Pairs { probe: hits.rows, build: hits.numbers }),
        Lists::Unique(rows) => return take(Pairs { build: gather(rows, &hits.numbers), probe: hits.rows }),
        Lists::Grouped { starts, rows } => (starts, rows),
    };
    let room = || Pairs { probe: Vec::with_capacity(BATCH_ROWS), build: Vec::with_capacity(BATCH_ROWS) };
    let mut pairs = room();
    for (&row, &number) in hits.rows.iter().zip(&hits.numbers) {
        for &build_row in list_of(number, starts, rows) {
            if pairs.probe.len() == BATCH_ROWS {
                take(std::mem::replace(&mut pairs, room()))?;
            }
            pairs.probe.push(row);
            pairs.build.push(build_row);
        }
    }
    take(pairs)
}

fn list_of<'a>(number: u32, starts: &[u32], rows: &'a [u32]) -> &'a [u32] {
    &rows[starts[number as usize] as usize..starts[number as usize + 1] as usize]
}

fn take_ascending(batch: &Batch, rows: Vec<u32>) -> Result<Batch> {
    if rows.len() == batch.rows { Ok(batch.clone()) } else { batch.take(&UInt32Array::from(rows)) }
}

fn beside(mut left: Batch, right: Batch) -> Batch {
    left.columns.extend(right.columns);
    left
}

/// The padding for the returned columns of a side.
fn nulls(side: &Side, rows: usize) -> Batch {
    let column = |&position: &usize| new_null_array(&side.types[position].to_arrow(), rows);
    Batch { columns: side.returned.iter().map(column).collect(), rows }
}
