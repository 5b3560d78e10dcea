//! Builds the planforge binary, and drives it through its command line alone, as a user would.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use planforge_benchmarks::{Answer, Workload};
use serde::Deserialize;

use crate::options::{Backend, Options};
use crate::stopwatch::{self, Usage};
use crate::tools;

/// The binary under test.
pub struct Binary {
    path: PathBuf,
    /// Its version, and how it was built.
    pub description: String,
}

impl Binary {
    /// The one given with `--bin`, or else a release build.
    pub fn obtain(options: &Options) -> Result<Self> {
        let (path, origin) = match &options.bin {
            Some(path) => (path.clone(), "given with --bin, not built by the harness".to_owned()),
            None => build(options.needs_engines())?,
        };
        let version = tools::read(Command::new(&path).arg("--version"))?;
        Ok(Self { path, description: format!("{version} ({origin})") })
    }
}

/// Returns the binary and how it was built.
fn build(with_engines: bool) -> Result<(PathBuf, String)> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // xtask selects the same two packages to build the harness, so both get the same features of Arrow, built once.
    cargo.args(["build", "--release", "--locked", "--bin", "planforge"]);
    cargo.args(["--package", "planforge-cli", "--package", "planforge-benchmarks"]);
    let kind = if with_engines {
        cargo.arg("--all-features");
        "release build with all features"
    } else if let Some(settings) = env::var_os("PLANFORGE_QUICK_SETTINGS") {
        cargo.arg("--config").arg(settings);
        "quick build, slower than a release build, without the DataFusion and Polars backends"
    } else {
        "release build without the DataFusion and Polars backends"
    };
    let messages = tools::read(cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()))?;
    let executable = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    let path = messages.lines().rev().find_map(executable).context("cargo built no binary")?;
    let commit = tools::read(Command::new("git").args(["describe", "--always", "--dirty"]));
    let compiler = tools::read(Command::new("rustc").arg("--version"));
    let facts = [Ok(kind.to_owned()), commit.map(|commit| format!("commit {commit}")), compiler];
    Ok((path, facts.into_iter().flatten().collect::<Vec<_>>().join("; ")))
}

/// The binary with one choice of tables, backend and rules.
#[derive(Clone)]
pub struct Invocation {
    program: PathBuf,
    arguments: Vec<OsString>,
    timeout_seconds: u64,
}

/// A running `planforge serve`.
pub struct Server {
    process: Child,
    pub url: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        // It fails only if the process has ended already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// What `optimize --format json` says.
#[derive(Deserialize)]
pub struct Planned {
    pub after: serde_json::Value,
    pub planning_ms: f64,
    pub handed_back: Vec<String>,
}

impl Planned {
    /// The operators and their estimates. Which of two columns of one name is numbered depends on the query's text.
    pub fn outline(&self) -> Vec<[&serde_json::Value; 2]> {
        self.operators().map(|node| [&node["operator"], &node["rows"]]).collect()
    }

    /// Each column that a scan reads, with its table.
    pub fn columns_read(&self) -> BTreeSet<(String, String)> {
        let scans = self.operators().filter(|node| node["operator"] == "Scan");
        let lists = scans.filter_map(|scan| scan["detail"].as_str()?.split_once(']')?.0.split_once(" ["));
        let name = |column: &str| column.split('#').next().unwrap_or(column).to_owned();
        lists.flat_map(|(table, list)| list.split(", ").map(move |column| (table.to_owned(), name(column)))).collect()
    }

    fn operators(&self) -> impl Iterator<Item = &serde_json::Value> {
        let mut pending = vec![&self.after];
        std::iter::from_fn(move || {
            pending.pop().inspect(|node| pending.extend(node["inputs"].as_array().into_iter().flatten()))
        })
    }
}

impl Invocation {
    /// With the built-in rules only.
    pub fn new(binary: &Binary, workload: &Workload, backend: Backend, options: &Options) -> Self {
        let bare = Self { program: binary.path.clone(), arguments: Vec::new(), timeout_seconds: options.timeout.get() };
        let tables = workload
            .more_tables
            .iter()
            .map(|(name, path)| OsString::from_iter([name.as_ref(), "=".as_ref(), path.as_os_str()]));
        bare.with("--data", [&workload.data])
            .with("--table", tables)
            .with("--backend", [backend.to_string()])
            .with("--remote", options.remote.iter().filter(|_| backend == Backend::Spark))
            .with("--memory-limit", &options.memory_limit)
            .with("--threads", [options.threads.to_string()])
    }

    /// A copy that also passes `option` once with each of `values`.
    pub fn with(&self, option: &str, values: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let mut copy = self.clone();
        copy.arguments.extend(values.into_iter().flat_map(|value| [option.into(), value.into()]));
        copy
    }

    pub fn on_one_thread(&self) -> Self {
        let mut copy = self.clone();
        let place = copy.arguments.iter().position(|argument| argument == "--threads");
        place.into_iter().for_each(|place| copy.arguments[place + 1] = "1".into());
        copy
    }

    /// Times one whole `planforge run` process.
    pub fn run(&self, sql: &str) -> Result<(Usage, Answer)> {
        let (usage, output) = self.call("run", "arrow", sql)?;
        Ok((usage, Answer::from_arrow(&output[..]).context("the output is no Arrow stream")?))
    }

    /// Starts `planforge serve` on any free port.
    pub fn serve(&self) -> Result<Server> {
        let mut command = Command::new(&self.program);
        let mut process =
            command.args(["serve", "--port", "0"]).args(&self.arguments).stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(process.stderr.take().context("no pipe from the server")?).lines();
        let first = lines.next().transpose()?.unwrap_or_default();
        let url = first
            .strip_prefix("Listening on ")
            .with_context(|| format!("the server did not start: {first}"))?
            .to_owned();
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(|line| eprintln!("{line}")));
        Ok(Server { process, url })
    }

    /// The stems of the rule files.
    pub fn rule_files(&self) -> Result<BTreeSet<String>> {
        let list = tools::read(Command::new(&self.program).args(["rules", "list"]))?;
        let stem = |line: &str| Some(Path::new(line.split_whitespace().nth(2)?).file_stem()?.to_str()?.to_owned());
        Ok(list.lines().filter_map(stem).collect())
    }

    pub fn plan_once(&self, sql: &str) -> Result<Planned> {
        Ok(serde_json::from_slice(&self.call("optimize", "json", sql)?.1)?)
    }

    /// Plans in three processes, fails unless they agree, and returns the one with the median planning time.
    pub fn plan(&self, sql: &str) -> Result<Planned> {
        let mut plans = (0..3).map(|_| self.plan_once(sql)).collect::<Result<Vec<Planned>>>()?;
        ensure!(plans.iter().all(|plan| plan.after == plans[0].after), "planning again gave another plan");
        plans.sort_by(|a, b| a.planning_ms.total_cmp(&b.planning_ms));
        Ok(plans.swap_remove(1))
    }

    /// Runs the query once more, for the factor by which each operator's estimate is off.
    pub fn estimate_errors(&self, sql: &str) -> Result<Vec<f64>> {
        let mut analyzing = self.clone();
        analyzing.arguments.push("--analyze".into());
        let planned = analyzing.plan_once(sql)?;
        Ok(planned.operators().filter_map(|node| node["actual"]["estimate_error"].as_f64()).collect())
    }

    fn call(&self, subcommand: &str, format: &str, sql: &str) -> Result<(Usage, Vec<u8>)> {
        // An argument holds at most 128 KB.
        let script = tempfile::NamedTempFile::new()?;
        std::fs::write(&script, sql)?;
        let mut command = Command::new(&self.program);
        command.args([subcommand, "--format", format]).arg(script.path()).args(&self.arguments);
        stopwatch::measure(&command, self.timeout_seconds)
    }
}
