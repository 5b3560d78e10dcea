//! Runs a graph of pipelines on threads. An idle thread joins the first pipeline that is ready and has units left.
//!
//! At least one thread runs each pipeline's stages, even if there is no unit. After a failure or a cancellation no
//! pipeline starts, so none ever sees the half-made result of another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;

use petgraph::Direction;
use planforge_backend::{Resources, Step, WORK_LIMIT_EXCEEDED};
use planforge_ir::{Error, Result, panic_message, with_stack};

use crate::batch::{BATCH_ROWS, Batch};
use crate::output::ResultSender;
use crate::pipeline::{Flow, Graph, Halt, Pipeline, Worker, lock, order};

/// Threads at work. Dropping it stops them, and waits for that.
pub struct Run {
    control: Arc<Control>,
    threads: Vec<JoinHandle<()>>,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.control.stop();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
        self.control.resources.progress.report(None);
    }
}

/// Starts the threads. The first failure goes to `results`, which is dropped when the last thread ends.
pub fn start(graph: Graph, resources: &Resources, results: ResultSender) -> Result<Run> {
    let links: Vec<(usize, Vec<usize>)> = order(&graph)?
        .into_iter()
        .map(|node| {
            let successors = graph.neighbors(node).map(|successor| successor.index()).collect();
            (graph.neighbors_directed(node, Direction::Incoming).count(), successors)
        })
        .collect();
    let mut steps = 0;
    let mut next_step = |pipeline: &Pipeline| {
        steps += usize::from(!pipeline.is_standby);
        steps
    };
    let slots = (graph.into_nodes_edges().0.into_iter().zip(links))
        .map(|(node, (waiting_for, successors))| Slot {
            job: Some(Arc::new(Job {
                step: next_step(&node.weight),
                pipeline: node.weight,
                units: 0.into(),
                next_unit: 0.into(),
            })),
            opened: false,
            threads: 0,
            waiting_for,
            successors,
        })
        .collect();
    let control = Arc::new(Control {
        slots: Mutex::new(slots),
        changed: Condvar::new(),
        stopped: false.into(),
        resources: resources.clone(),
        steps,
        work: 0.into(),
    });
    let mut run = Run { control, threads: Vec::new() };
    for _ in 0..resources.threads.get() {
        let (control, results) = (run.control.clone(), results.clone());
        let work = move || {
            if let Err(error) = control.work()
                && control.stop()
            {
                let _ = results.send(Err(error));
            }
        };
        match std::thread::Builder::new().name("planforge-worker".to_owned()).spawn(work) {
            Ok(thread) => run.threads.push(thread),
            Err(_) if !run.threads.is_empty() => break,
            Err(cause) => return Err(Error::internal(format!("Cannot start a thread: {cause}"))),
        }
    }
    Ok(run)
}

struct Job {
    pipeline: Pipeline,
    /// Its number as people see it.
    step: usize,
    /// None are offered until the source is open.
    units: AtomicUsize,
    next_unit: AtomicUsize,
}

struct Slot {
    /// Gone once it has finished, which frees the tables that only it used.
    job: Option<Arc<Job>>,
    opened: bool,
    threads: usize,
    waiting_for: usize,
    successors: Vec<usize>,
}

impl Slot {
    fn wants_thread(&self) -> bool {
        let has_units = |job: &Job| !job.pipeline.is_serial && job.next_unit.load(Relaxed) < job.units.load(Relaxed);
        self.waiting_for == 0 && self.job.as_deref().is_some_and(|job| !self.opened || has_units(job))
    }
}

struct Control {
    slots: Mutex<Vec<Slot>>,
    changed: Condvar,
    stopped: AtomicBool,
    resources: Resources,
    steps: usize,
    /// Counted only under a limit.
    work: AtomicU64,
}

impl Control {
    /// Stops all work, and says whether this call was the first to.
    fn stop(&self) -> bool {
        let first = !self.stopped.swap(true, Relaxed);
        self.wake();
        first
    }

    /// Taking the lock first keeps a thread from missing the change between its check and its wait.
    fn wake(&self) {
        drop(lock(&self.slots));
        self.changed.notify_all();
    }

    fn work(&self) -> Result<()> {
        while let Some((index, job, opens)) = self.join_pipeline() {
            catch_unwind(AssertUnwindSafe(|| self.run(&job, opens))).unwrap_or_else(|payload| {
                Err(Error::internal(format!("A worker thread panicked: {}", panic_message(payload.as_ref()))))
            })?;
            self.leave_pipeline(index);
        }
        Ok(())
    }

    /// Waits for a pipeline to work on, and says whether this thread is its first.
    fn join_pipeline(&self) -> Option<(usize, Arc<Job>, bool)> {
        let mut slots = lock(&self.slots);
        while !self.stopped.load(Relaxed) && slots.iter().any(|slot| slot.job.is_some()) {
            if let Some((index, slot)) = slots.iter_mut().enumerate().find(|(_, slot)| slot.wants_thread()) {
                slot.threads += 1;
                return Some((index, slot.job.clone()?, !std::mem::replace(&mut slot.opened, true)));
            }
            slots = self.changed.wait(slots).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn leave_pipeline(&self, index: usize) {
        let mut slots = lock(&self.slots);
        slots[index].threads -= 1;
        if slots[index].threads == 0 {
            let finished = slots[index].job.take();
            for successor in std::mem::take(&mut slots[index].successors) {
                slots[successor].waiting_for -= 1;
            }
            self.changed.notify_all();
            drop((slots, finished));
        }
    }

    fn run(&self, job: &Job, opens: bool) -> Result<()> {
        let Pipeline { source, stages, .. } = &job.pipeline;
        if opens {
            job.units.store(source.open()?, Relaxed);
            self.wake();
        }
        let units = job.units.load(Relaxed);
        let mut workers = stages.iter().map(|stage| stage.worker()).collect::<Result<Vec<_>>>()?;
        loop {
            let unit = job.next_unit.fetch_add(1, Relaxed);
            if unit >= units || self.stopped.load(Relaxed) {
                break;
            }
            self.resources.interrupt.check()?;
            self.resources.progress.report(Some(Step {
                number: job.step,
                of: self.steps,
                done: unit as f64 / units as f64,
            }));
            let read = source.read(unit, &mut |batch| self.push(&mut workers, batch));
            if had_enough(read)? || self.signal(&mut workers, |worker, emit| worker.pause(emit))? {
                job.next_unit.fetch_max(units, Relaxed);
            }
        }
        if !self.stopped.load(Relaxed) {
            self.signal(&mut workers, |worker, emit| worker.finish(emit))?;
        }
        Ok(())
    }

    fn push(&self, workers: &mut [Box<dyn Worker + '_>], batch: Batch) -> Flow {
        if let Some(most) = self.resources.batch_rows.map(usize::from).filter(|most| batch.rows > *most) {
            let mut starts = (0..batch.rows).step_by(most);
            return starts.try_for_each(|start| self.push(workers, batch.slice(start, most.min(batch.rows - start))));
        }
        self.resources.interrupt.check()?;
        self.count_work(&batch)?;
        match workers.split_first_mut() {
            _ if self.stopped.load(Relaxed) => Err(Halt::Enough),
            Some((worker, rest)) if batch.rows > 0 => {
                with_stack(|| worker.push(batch, &mut |batch| self.push(rest, batch)))
            }
            _ => Ok(()),
        }
    }

    /// An empty batch stands for a full one that was tested in vain.
    fn count_work(&self, batch: &Batch) -> Result<()> {
        let Some(limit) = self.resources.work_limit else { return Ok(()) };
        let values = if batch.rows == 0 { BATCH_ROWS } else { batch.rows * batch.columns.len().max(1) };
        match self.work.fetch_add(values as u64, Relaxed) > limit {
            true => Err(Error::new(WORK_LIMIT_EXCEEDED, format!("The plan handles more than {limit} values."))),
            false => Ok(()),
        }
    }

    /// Tells each worker in turn, even those after a limit that has had enough, and says whether one had.
    fn signal(
        &self,
        mut workers: &mut [Box<dyn Worker + '_>],
        tell: impl Fn(&mut dyn Worker, &mut dyn FnMut(Batch) -> Flow) -> Flow,
    ) -> Result<bool> {
        let mut enough = false;
        while let Some((worker, rest)) = workers.split_first_mut() {
            enough |= had_enough(tell(worker.as_mut(), &mut |batch| self.push(rest, batch)))?;
            workers = rest;
        }
        Ok(enough)
    }
}

fn had_enough(flow: Flow) -> Result<bool> {
    match flow {
        Ok(()) => Ok(false),
        Err(Halt::Enough) => Ok(true),
        Err(Halt::Failed(error)) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::*;
    use crate::output::{ResultStream, channel};
    use crate::pipeline::{Emit, Source};

    struct Panicking;

    impl Source for Panicking {
        fn open(&self) -> Result<usize> {
            Ok(8)
        }

        fn read(&self, unit: usize, _: Emit) -> Flow {
            assert_ne!(unit, 5, "unlucky unit");
            Ok(())
        }
    }

    #[test]
    fn a_panic_becomes_one_error() {
        let resources = Resources::with_threads(NonZeroUsize::new(3).unwrap());
        let mut graph = Graph::new();
        let mut add = || graph.add_node(Pipeline::new(Arc::new(Panicking), vec![]));
        let (first, second) = (add(), add());
        graph.add_edge(first, second, ());
        let (sender, receiver) = channel(&resources);
        let run = start(graph, &resources, sender).unwrap();
        let results: Vec<_> = ResultStream::new(receiver, run).collect();
        assert!(matches!(&results[..], [Err(error)] if error.message().contains("unlucky unit")));
    }
}
