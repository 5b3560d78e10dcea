//! Installs the peer engines from PyPI, and talks to one long-lived Python process for each. `peers/peer.py` describes
//! the protocol.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Error, Result, ensure};
use planforge_benchmarks::{Answer, Workload};
use serde::de::DeserializeOwned;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::stopwatch::Usage;
use crate::tools;

const SCRIPT: &str = include_str!("../../../peers/peer.py");
const REWRITE: &str = include_str!("../../../peers/rewrite.py");
const REQUIREMENTS: &str = include_str!("../../../peers/requirements.txt");

/// The peers. The first one's answers are the reference.
pub const NAMES: [&str; 3] = ["DuckDB", "DataFusion", "Polars"];
/// One more, beside our DataFusion backend.
pub const TUNED: &str = "DataFusion, our settings";

/// Makes `folder` a virtual environment with the pinned peers, unless it is one, and returns its interpreter.
pub fn install(folder: &Path) -> Result<PathBuf> {
    let python = folder.join("bin").join("python");
    let receipt = folder.join("installed.txt");
    if !python.exists() || !fs::read_to_string(&receipt).is_ok_and(|installed| installed == REQUIREMENTS) {
        eprintln!("Installing the peers into {}", folder.display());
        let created = tools::run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(folder));
        created.context("--peers needs python3 with its venv module")?;
        let pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"];
        tools::run(Command::new(&python).args(pip).args(REQUIREMENTS.lines()))?;
        fs::write(receipt, REQUIREMENTS)?;
    }
    Ok(python)
}

/// Gives a workload a copy of its files that `writer` has written, which is kept beside them.
pub fn rewrite(python: &Path, writer: &str, workload: &mut Workload) -> Result<()> {
    let mut copy = workload.data.clone().into_os_string();
    copy.push(format!("-{writer}"));
    planforge_benchmarks::keep(copy.as_ref(), |staged| {
        tools::run(Command::new(python).args(["-I", "-c", REWRITE, writer]).args([&workload.data, staged]))
    })?;
    (workload.data, workload.title) = (copy.into(), format!("{}, written by {writer}", workload.title));
    Ok(())
}

/// An engine that has a workload's tables open.
pub struct Peer {
    pub name: String,
    pub version: String,
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start(python: &Path, name: &str, workload: &Workload, threads: usize) -> Result<Self> {
        let engine = name.split(',').next().map(str::to_lowercase);
        Peer::launch(python, name, workload, json!({ "engine": engine, "tuned": name == TUNED, "threads": threads }))
    }

    /// The PySpark client, in one session on the Spark Connect server at this address.
    pub fn client(name: &str, url: &str, workload: &Workload) -> Result<Self> {
        Peer::launch(
            &planforge_benchmarks::spark::python()?,
            name,
            workload,
            json!({ "engine": "pyspark", "remote": url }),
        )
    }

    fn launch(python: &Path, name: &str, workload: &Workload, mut setup: serde_json::Value) -> Result<Self> {
        let mut tables = workload.more_tables.clone();
        for entry in fs::read_dir(&workload.data)? {
            let path = entry?.path();
            tables.push((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), path));
        }
        let mut command = Command::new(python);
        let mut process = command.args(["-I", "-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).context("no pipes to the peer")?;
        let mut peer =
            Self { name: name.to_owned(), version: String::new(), process, requests, replies: BufReader::new(replies) };
        setup["tables"] = json!(tables);
        peer.version = peer.ask(&setup)?;
        Ok(peer)
    }

    /// Runs `sql` once.
    pub fn run(&mut self, sql: &str) -> Result<(Usage, Answer)> {
        let answer = NamedTempFile::new()?;
        let usage = self.ask(&json!({ "sql": sql, "answer": answer.path() }))?;
        Ok((usage, Answer::from_arrow(File::open(answer.path())?)?))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &serde_json::Value) -> Result<T> {
        let mut reply = String::new();
        let replied = writeln!(self.requests, "{request}").is_ok() && self.replies.read_line(&mut reply)? > 0;
        ensure!(replied, "the process of {} has ended", self.name);
        serde_json::from_str::<Result<T, String>>(&reply)?.map_err(Error::msg)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // It fails only if the process has ended already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
