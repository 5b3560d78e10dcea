//! The benchmark harness behind `cargo xtask bench`. It exits with 1 if planforge failed a query or gave a wrong answer.

mod chart;
mod conditions;
mod contest;
mod floor;
mod options;
mod peers;
mod planforge;
mod report;
mod stopwatch;
mod summary;
mod table;
mod tools;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use planforge_benchmarks::Workload;
use planforge_benchmarks::spark::Spark;

use crate::contest::Contest;
use crate::options::{Backend, Internal, Options};
use crate::planforge::Binary;
use crate::report::Report;

fn main() -> ExitCode {
    let mut options = Options::parse();
    let result = match &options.internal {
        Some(Internal::Stopwatch(stopwatch)) => stopwatch.run(),
        None => bench(&mut options),
    };
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn bench(options: &mut Options) -> Result<()> {
    let home = target_folder()?.join("bench");
    let output = options.output.clone().unwrap_or_else(|| home.join("results"));
    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;

    // The build can take an hour, so all that can fail quickly comes before it.
    let mut workloads = prepare_workloads(options, &home)?;
    let python = options.peers.then(|| peers::install(&home.join("peers"))).transpose()?;
    if let Some(writer) = &options.writer {
        let python = peers::install(&home.join("peers"))?;
        workloads.iter_mut().try_for_each(|workload| peers::rewrite(&python, writer, workload))?;
    }
    let binary = Binary::obtain(options)?;

    let needs_spark = options.backends.contains(&Backend::Spark) && options.remote.is_none();
    let shape = [format!("--threads={}", options.threads), format!("--workers={}", options.workers)];
    let spark = needs_spark.then(|| Spark::start(&shape)).transpose()?;
    options.remote = spark.as_ref().map(|spark| spark.url.clone()).or(options.remote.take());
    let mut failures = 0;
    for workload in &workloads {
        let report = measure(options, &binary, python.as_deref(), workload)?;
        publish(&report, &output, &workload.name)?;
        let is_fault = |entrant: &str, reason: &str| {
            entrant.starts_with("planforge") && !(entrant.contains(", without") && reason.contains(stopwatch::STOPPED))
        };
        failures += report.failures().filter(|(_, entrant, reason)| is_fault(entrant, reason)).count();
    }
    ensure!(failures == 0, "{failures} of the measurements failed, for the reasons in the report");
    Ok(())
}

/// The harness lies in `TARGET/PROFILE`, wherever cargo was told to put that.
fn target_folder() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("the harness is not in a target folder")?.to_owned())
}

/// Also saves the query texts, for whoever wants to look at one's plan.
fn prepare_workloads(options: &Options, home: &Path) -> Result<Vec<Workload>> {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.set_message(format!("Generating data at scale {}", options.scale));
    spinner.enable_steady_tick(Duration::from_millis(100));
    let prepared = options.workloads.iter().map(|name| options.prepare(*name, &home.join("data")));
    let mut workloads = prepared.collect::<Result<Vec<_>>>()?;
    for choice in &options.queries {
        let mut cases = workloads.iter().flat_map(|workload| &workload.cases);
        ensure!(
            cases.any(|case| options::selects(choice, &case.query.name)),
            "no chosen workload has a query {choice}"
        );
    }
    workloads.retain(|workload| !workload.cases.is_empty());
    for workload in &workloads {
        let folder = home.join("queries").join(&workload.name);
        fs::create_dir_all(&folder)?;
        for case in &workload.cases {
            fs::write(folder.join(format!("{}.sql", case.query.name)), case.query.sql() + "\n")?;
        }
    }
    Ok(workloads)
}

fn measure(options: &Options, binary: &Binary, python: Option<&Path>, workload: &Workload) -> Result<Report> {
    eprintln!("Running {}", workload.name);
    let mut contest = Contest::new(options, binary, python, workload)?;
    let entrants = contest.entrants();
    let progress = ProgressBar::new((workload.cases.len() * entrants.len()) as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?);
    let queries: Vec<_> = workload.cases.iter().map(|case| contest.run(case, &progress)).collect();
    progress.finish_and_clear();
    let conditions = conditions::describe(options, binary, &contest.peers, &queries);
    Ok(Report { title: workload.title.clone(), conditions, entrants, queries })
}

fn publish(report: &Report, folder: &Path, name: &str) -> Result<()> {
    let table = table::markdown(report);
    let json = serde_json::to_string_pretty(report)? + "\n";
    for (extension, text) in [("md", &table), ("json", &json), ("svg", &chart::svg(report)?)] {
        let path = folder.join(format!("{name}.{extension}"));
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!("{table}");
    eprintln!("Wrote {}.{{md,json,svg}}", folder.join(name).display());
    Ok(())
}
