//! Deals the queries out to rounds, and watches those processes.

use std::io::{self, BufRead, BufReader, IsTerminal};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};

use crate::options::Options;
use crate::report::{Finding, Report};
use crate::round::Message;

const ROUND: u64 = 1_000;
/// A query that takes so long hangs.
const PATIENCE: Duration = Duration::from_secs(120);
/// Polars' threads and the rows of its batches, for one round after another.
const POLARS: [(u32, u32); 4] = [(2, 100_000), (1, 2), (3, 1), (2, 3)];

pub fn hunt(options: &Options) -> Result<Report> {
    crate::round::rules(options)?;
    let jobs = options.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from);
    // Spark is slow to start and to warm up, so it is not started again.
    let length = options.queries.div_ceil(jobs as u64).clamp(1, if options.spark { u64::MAX } else { ROUND });
    let (start, end) = (Instant::now(), options.from.saturating_add(options.queries));
    let rounds = Mutex::new((options.from..end).step_by(length as usize).map(|first| first..end.min(first + length)));
    let supervisor = Supervisor { options, report: Mutex::default(), scratch: tempfile::tempdir()? };
    let work = || {
        while let Some(mut numbers) = { lock(&rounds).next() } {
            while !numbers.is_empty() && !supervisor.has_enough() {
                numbers.start = supervisor.round(numbers.clone())?;
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..jobs).map(|_| scope.spawn(work)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|_| bail!("a supervisor panicked")))
    })?;
    let mut report = std::mem::take(&mut *lock(&supervisor.report));
    report.findings.sort_by_key(|finding| finding.number);
    report.seconds = start.elapsed().as_secs_f64();
    Ok(report)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Supervisor<'a> {
    options: &'a Options,
    report: Mutex<Report>,
    /// The rounds' files go with it, even those of one that was killed.
    scratch: tempfile::TempDir,
}

impl Supervisor<'_> {
    fn has_enough(&self) -> bool {
        lock(&self.report).findings.len() >= self.options.findings
    }

    /// Gives the number of the first query that it did not get to.
    fn round(&self, numbers: Range<u64>) -> Result<u64> {
        let (threads, batch_rows) = POLARS[(numbers.start / ROUND) as usize % POLARS.len()];
        let mut child = Command::new(env::current_exe()?)
            .args(env::args_os().skip(1))
            .args([format!("--from={}", numbers.start), format!("--round-until={}", numbers.end)])
            .envs([("POLARS_MAX_THREADS", threads.to_string()), ("POLARS_IDEAL_MORSEL_SIZE", batch_rows.to_string())])
            .env("TMPDIR", self.scratch.path())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a round")?;
        let ((sender, lines), output) = (channel(), child.stdout.take().context("a round has no output")?);
        planforge_ir::spawn_detached(thread::Builder::new(), move || {
            let _ = BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        })?;
        let mut running = None;
        let hangs = loop {
            match lines.recv_timeout(PATIENCE) {
                Ok(line) => match serde_json::from_str(&line)? {
                    Message::Running(number, sql) => running = Some((number, sql)),
                    Message::Done(report) => self.add(*report),
                },
                Err(silence) => break silence == RecvTimeoutError::Timeout,
            }
            if self.has_enough() {
                break false;
            }
        };
        if hangs || self.has_enough() {
            child.kill()?;
        }
        let status = child.wait()?;
        match running {
            _ if status.success() || self.has_enough() => Ok(numbers.end),
            Some((number, sql)) if status.code() != Some(1) => {
                let summary = format!(
                    "{} in {sql}",
                    if hangs { "it hangs".to_owned() } else { format!("it ends with {status}") }
                );
                lock(&self.report).findings.push(Finding { number, summary });
                Ok(number + 1)
            }
            _ => bail!("a round could not go on"),
        }
    }

    fn add(&self, part: Report) {
        let mut report = lock(&self.report);
        report.merge(part);
        if io::stderr().is_terminal() {
            eprint!("{} queries, {} disagreements\r", report.queries, report.findings.len());
        }
    }
}
