//! Measures one process from start to exit.
//!
//! Linux counts the memory of the parent at the time of spawning into a child's peak, and the harness holds data and
//! answers. So a fresh, small copy of the harness starts the process and holds the clock.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

/// What the error of a process that took too long says.
pub const STOPPED: &str = "stopped after";

/// What one run of a query took.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Peak resident memory. Unknown for a peer, whose process outlives the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<u64>,
}

/// Runs `command`'s program and arguments, and returns its usage and standard output.
pub fn measure(command: &Command, timeout_seconds: u64) -> Result<(Usage, Vec<u8>)> {
    let mut stopwatch = Command::new(env::current_exe()?);
    stopwatch.args(["stopwatch", &timeout_seconds.to_string(), "--"]);
    let output = stopwatch.arg(command.get_program()).args(command.get_args()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let line_end = output.stdout.iter().position(|byte| *byte == b'\n').context("the stopwatch gave no usage")?;
    Ok((serde_json::from_slice(&output.stdout[..line_end])?, output.stdout[line_end + 1..].to_vec()))
}

/// The arguments of the small copy.
#[derive(Debug, clap::Args)]
pub struct Stopwatch {
    timeout_seconds: u64,
    program: PathBuf,
    arguments: Vec<OsString>,
}

impl Stopwatch {
    /// Writes the usage as a line of JSON, and then all that the program wrote.
    pub fn run(&self) -> Result<()> {
        let start = Instant::now();
        let spawned = Command::new(&self.program).args(&self.arguments).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {}", self.program.display()))?;
        let mut pipe = child.stdout.take().context("no pipe from the process")?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut output = Vec::new();
            sender.send(pipe.read_to_end(&mut output).map(|_| output))
        });
        let Ok(output) = receiver.recv_timeout(Duration::from_secs(self.timeout_seconds)) else {
            child.kill()?;
            child.wait()?;
            bail!("{STOPPED} {} s; --timeout allows more", self.timeout_seconds);
        };
        let exit = child.wait4()?;
        let usage = Usage {
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: (exit.rusage.utime + exit.rusage.stime).as_secs_f64(),
            peak_bytes: Some(exit.rusage.maxrss),
        };
        ensure!(exit.status.success(), "the process ended with {}", exit.status);
        println!("{}", serde_json::to_string(&usage)?);
        io::stdout().write_all(&output?)?;
        Ok(io::stdout().flush()?)
    }
}
