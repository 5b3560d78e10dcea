//! Runs a workload's queries on every entrant. A time is recorded only if every run of the query gave a right answer.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use planforge_benchmarks::{Answer, Case, Query, Reference, Tolerance, Workload};

use crate::floor;
use crate::options::{Backend, Options};
use crate::peers::{self, Peer};
use crate::planforge::{Binary, Invocation, Planned, Server};
use crate::report::{Outcome, Row, Shuffled, Source, Timing};
use crate::stopwatch::Usage;

/// Rule files that only offer alternatives, so that every query still has a feasible plan without them.
pub const OPTIONAL_RULES: [&str; 4] =
    ["partition-pruning", "broadcast-join", "two-phase-aggregation", "aggregate-before-join"];

/// Our Polars backend's crate with the joins in written order, and its own optimizer.
const AS_WRITTEN: &str = "Polars crate, as written";
/// The runs of each form of a query whose plan a shuffle changes.
const SHUFFLED_RUNS: usize = 5;

/// The rules that one of a backend's columns runs without.
enum Variant {
    Without(String),
    WithoutShownRule,
}

/// Our backends and the peers, set up for one workload.
pub struct Contest<'a> {
    options: &'a Options,
    backends: Vec<(Backend, Invocation)>,
    /// The same for each backend, after its column with all rules.
    variants: Vec<Variant>,
    as_written: Option<Invocation>,
    data: PathBuf,
    /// Has none of the user's rules, so that a wrong one shows.
    other_plans: Invocation,
    pub peers: Vec<Peer>,
    /// PySpark on each of our servers, and on Spark itself.
    clients: Vec<(Peer, Option<Server>)>,
}

/// What the answers to one query must match.
struct References {
    ours: Vec<(Source, Reference)>,
    peers: Vec<(Source, Reference)>,
}

impl<'a> Contest<'a> {
    /// Peers take part if `python` is given.
    pub fn new(options: &'a Options, binary: &Binary, python: Option<&Path>, workload: &Workload) -> Result<Self> {
        let invocation = |backend| Invocation::new(binary, workload, backend, options);
        let mut variants = Vec::new();
        variants
            .extend(workload.cases.iter().any(|case| case.shown_rule.is_some()).then_some(Variant::WithoutShownRule));
        for rule in &options.without {
            let rules = if rule == "each" { invocation(Backend::Native).rule_files()? } else { [rule.clone()].into() };
            variants.extend(rules.into_iter().map(Variant::Without));
        }
        let has_rival = |backend| python.is_some() && !workload.has_one_peer && options.backends.contains(&backend);
        let mut names = peers::NAMES[..if workload.has_one_peer { 1 } else { peers::NAMES.len() }].to_vec();
        names.extend(has_rival(Backend::Datafusion).then_some(peers::TUNED));
        let start = |python| names.iter().map(move |name| Peer::start(python, name, workload, options.threads.get()));
        let with_rules = |&backend: &Backend| {
            (backend, invocation(backend).with("--rules", workload.rules.iter().chain(&options.rules)))
        };
        let backends = Vec::from_iter(options.backends.iter().map(with_rules));
        let mut clients = Vec::new();
        for (backend, invocation) in backends.iter().filter(|_| options.client) {
            let server = invocation.serve()?;
            clients.push((
                Peer::client(&format!("planforge {backend}, through PySpark"), &server.url, workload)?,
                Some(server),
            ));
        }
        if let Some(url) = options.remote.as_ref().filter(|_| options.backends.contains(&Backend::Spark)) {
            clients.push((Peer::client("Spark, original text", url, workload)?, None));
        }
        Ok(Self {
            options,
            backends,
            clients,
            variants,
            data: workload.data.clone(),
            as_written: has_rival(Backend::Polars)
                .then(|| invocation(Backend::Polars).with("--set", ["planforge.planAsWritten=true"])),
            other_plans: invocation(Backend::Native).with("--disable-rule", OPTIONAL_RULES),
            peers: python.into_iter().flat_map(start).collect::<Result<_>>()?,
        })
    }

    /// The names of the entrants, in the order of a [`Row`]'s outcomes.
    pub fn entrants(&self) -> Vec<String> {
        let ours = self.backends.iter().flat_map(|(backend, _)| {
            let variants = self.variants.iter().map(move |variant| match variant {
                Variant::Without(rule) => format!("planforge {backend}, without {rule}"),
                Variant::WithoutShownRule => format!("planforge {backend}, rule off"),
            });
            [format!("planforge {backend}")].into_iter().chain(variants)
        });
        let others = self.clients.iter().map(|(client, _)| client).chain(&self.peers).map(|peer| peer.name.as_str());
        let others = self.as_written.iter().map(|_| AS_WRITTEN).chain(others);
        ours.chain(others.chain(self.options.floor.then_some(floor::NAME)).map(str::to_owned)).collect()
    }

    /// Runs one query on all entrants, and advances `progress` by one for each.
    pub fn run(&mut self, case: &Case, progress: &ProgressBar) -> Row {
        let (query, runs) = (&case.query, self.options.runs.get());
        let mut row = Row { name: query.name.clone(), checked_against: Vec::new(), outcomes: Vec::new() };
        progress.set_message(format!("{}: reference answer", query.name));
        let references = self.references(case);
        row.checked_against.extend(references.iter().flat_map(|found| &found.ours).map(|(source, _)| *source));

        let mut entrants = self.entrants().into_iter();
        let mut record = |measure: &mut dyn FnMut(&References) -> Result<Outcome>| {
            progress.set_message(format!("{}: {}", query.name, entrants.next().unwrap_or_default()));
            let outcome = match &references {
                Ok(references) => measure(references).map_err(|error| format!("{error:#}")),
                Err(error) => Err(format!("{error:#}")),
            };
            row.outcomes.push(outcome.unwrap_or_else(|reason| Outcome::Failed { reason }));
            progress.inc(1);
        };
        for (backend, invocation) in &self.backends {
            let mut usual: Option<(Planned, Timing)> = None;
            record(&mut |references| {
                let planned = invocation.plan(&query.sql())?;
                let mut timing = time(query, runs, &references.ours, |sql| invocation.run(sql))?;
                (timing.planning_ms, timing.handed_back) = (Some(planned.planning_ms), planned.handed_back.clone());
                if *backend != Backend::Spark {
                    timing.estimate_errors = invocation.estimate_errors(&query.sql())?;
                }
                if self.options.shuffle {
                    timing.shuffled = Some(shuffle(query, &planned, invocation, &references.ours)?);
                }
                if self.options.one_thread {
                    timing.on_one_and_all = Some(on_one_and_all(query, runs, invocation, &references.ours)?);
                }
                Ok(Outcome::Timed(usual.insert((planned, timing)).1.clone()))
            });
            for variant in &self.variants {
                let (disabled, is_shown) = match variant {
                    Variant::Without(rule) => (Some(rule), false),
                    Variant::WithoutShownRule => (case.shown_rule.as_ref(), true),
                };
                let invocation = invocation.with("--disable-rule", disabled);
                record(&mut |references| {
                    let Planned { after, planning_ms, .. } = invocation.plan_once(&query.sql())?;
                    let same = usual.as_ref().filter(|(planned, _)| planned.after == after);
                    // An engine may take no exchanges or partial states from us, and so has no use for some rules.
                    let must_differ = is_shown && disabled.is_some() && *backend == Backend::Native;
                    ensure!(!must_differ || same.is_none(), "the plan is the same with the rule and without it");
                    let timing = match same {
                        Some((_, timing)) => Timing::of(timing.runs.clone()),
                        None => time(query, runs, &references.ours, |sql| invocation.run(sql))?,
                    };
                    Ok(Outcome::Timed(Timing {
                        planning_ms: Some(planning_ms),
                        plan_differs: Some(same.is_none()),
                        ..timing
                    }))
                });
            }
        }
        if let Some(invocation) = &self.as_written {
            record(&mut |references| {
                time(query, runs, &references.ours, |sql| invocation.run(sql)).map(Outcome::Timed)
            });
        }
        for (client, _) in &mut self.clients {
            record(&mut |references| time(query, runs, &references.ours, |sql| client.run(sql)).map(Outcome::Timed));
        }
        for peer in &mut self.peers {
            record(&mut |references| time(query, runs, &references.peers, |sql| peer.run(sql)).map(Outcome::Timed));
        }
        if self.options.floor {
            record(&mut |_| {
                let columns = self.backends[0].1.plan_once(&query.sql())?.columns_read();
                let runs = (0..runs).map(|_| floor::measure(&self.data, &columns, self.options.threads.get()));
                Ok(Outcome::Timed(Timing::of(runs.collect::<Result<_>>()?)))
            });
        }
        row
    }

    /// Answers are fetched without the query's limit, to learn all rows that tie across it.
    fn references(&mut self, case: &Case) -> Result<References> {
        let published = Vec::from_iter(case.published.clone().map(|reference| (Source::Published, reference)));
        let mut references = References { ours: published.clone(), peers: published };
        let sql = &case.query.unlimited_sql;
        if let Some(duckdb) = self.peers.first_mut() {
            let strict = Reference::strict(duckdb.run(sql).context("no reference answer from DuckDB")?.1);
            let mut tolerances = case.peer_tolerances.as_ref().unwrap_or(&strict.tolerances).clone();
            tolerances.resize(strict.answer.columns, tolerances.last().copied().unwrap_or(Tolerance::Millionth));
            references.peers.push((Source::Duckdb, Reference { tolerances, ..strict.clone() }));
            references.ours.push((Source::Duckdb, strict));
        } else if case.published.is_none() {
            let (_, answer) = self.other_plans.run(sql).context("no reference answer from another plan")?;
            let differs = self.other_plans.plan(sql)?.after != self.backends[0].1.plan(&case.query.sql())?.after;
            let source = if differs { Source::OtherPlan } else { Source::SamePlan };
            references.ours.push((source, Reference::strict(answer)));
        }
        Ok(references)
    }
}

fn checked(query: &Query, references: &[(Source, Reference)], (usage, answer): (Usage, Answer)) -> Result<Usage> {
    for (source, reference) in references {
        reference.check(query, &answer).with_context(|| format!("the answer differs from {}", source.name()))?;
    }
    Ok(usage)
}

/// The two forms take turns, so that a slow spell of the machine hits both.
fn shuffle(
    query: &Query,
    usual: &Planned,
    invocation: &Invocation,
    references: &[(Source, Reference)],
) -> Result<Shuffled> {
    let forms = [query.sql(), query.shuffled()?.sql()];
    if invocation.plan_once(&forms[1])?.outline() == usual.outline() {
        return Ok(Shuffled::SamePlan);
    }
    let mut best = [f64::MAX; 2];
    for form in [0, 1].repeat(SHUFFLED_RUNS) {
        best[form] = best[form].min(checked(query, references, invocation.run(&forms[form])?)?.seconds);
    }
    Ok(Shuffled::Seconds(best[0], best[1]))
}

/// The median seconds on one thread and on all. They take turns, as a shuffled query does.
fn on_one_and_all(
    query: &Query,
    runs: usize,
    invocation: &Invocation,
    references: &[(Source, Reference)],
) -> Result<[f64; 2]> {
    let (ways, mut usages) = ([invocation.on_one_thread(), invocation.clone()], [Vec::new(), Vec::new()]);
    for way in [0, 1].repeat(runs) {
        usages[way].push(checked(query, references, ways[way].run(&query.sql())?)?);
    }
    Ok(usages.map(|runs| Timing::of(runs).median_seconds))
}

/// One run to warm up and `runs` that count, each checked against every reference.
fn time(
    query: &Query,
    runs: usize,
    references: &[(Source, Reference)],
    mut run: impl FnMut(&str) -> Result<(Usage, Answer)>,
) -> Result<Timing> {
    let mut checked_run = || checked(query, references, run(&query.sql())?);
    checked_run()?;
    Ok(Timing::of((0..runs).map(|_| checked_run()).collect::<Result<_>>()?))
}

#[cfg(test)]
mod tests {
    use planforge_benchmarks::Cell;

    use super::*;

    /// Times an engine that takes the given seconds and gives the given value on each call. The right value is 1.
    fn time_calls(calls: [(f64, i128); 4]) -> Result<Timing> {
        let answer = |value| Answer { columns: 1, rows: vec![vec![Cell::Integer(value)]] };
        let query = Query { name: "q".into(), unlimited_sql: String::new(), sort_columns: Vec::new(), limit: None };
        let mut calls = calls.into_iter();
        time(&query, 3, &[(Source::Duckdb, Reference::strict(answer(1)))], |_| {
            let (seconds, value) = calls.next().unwrap();
            Ok((Usage { seconds, cpu_seconds: seconds, peak_bytes: None }, answer(value)))
        })
    }

    #[test]
    fn the_time_is_the_median_without_the_warm_up() {
        assert_eq!(time_calls([(90.0, 1), (7.0, 1), (1.0, 1), (2.0, 1)]).unwrap().median_seconds, 2.0);
    }

    #[test]
    fn one_wrong_run_forfeits_the_time() {
        let error = time_calls([(1.0, 1), (1.0, 1), (1.0, 1), (1.0, 2)]).unwrap_err();
        assert_eq!(format!("{error:#}"), "the answer differs from DuckDB's: row 1 is (2), expected (1)");
    }
}
