//! One worker process, and the frames that pass between us: a tag, a length in 8 bytes, and so many bytes.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use planforge_ir::{Error, Interrupt, Result};

use crate::EXCEPTION;

/// The worker's modules, each after those that it imports.
const MODULES: [(&str, &str); 5] = [
    ("planforge_channel", include_str!("../worker/planforge_channel.py")),
    ("planforge_columns", include_str!("../worker/planforge_columns.py")),
    ("planforge_rows", include_str!("../worker/planforge_rows.py")),
    ("planforge_shapes", include_str!("../worker/planforge_shapes.py")),
    ("planforge_worker", include_str!("../worker/planforge_worker.py")),
];
const START: &str = include_str!("../worker/start.py");

/// What the code of a client must not find in its environment.
const WITHHELD: [&str; 2] = ["SPARK_CONNECT_AUTHENTICATE_TOKEN", "SPARK_REMOTE"];
/// As in Spark. Each thread has its own worker, and `hash` must be the same in all.
const DEFAULTS: [(&str, &str); 3] = [("OMP_NUM_THREADS", "1"), ("PYTHONHASHSEED", "0"), ("PYTHONUNBUFFERED", "1")];
/// How long a worker that has closed its socket may take to end.
const ENDING: Duration = Duration::from_secs(1);

const FAILED: u8 = b'X';

/// It is killed when this is dropped.
pub struct Process {
    child: Child,
    socket: UnixStream,
    /// Such as `3.12`.
    pub version: String,
}

pub fn interpreter() -> OsString {
    std::env::var_os("PYSPARK_PYTHON").filter(|name| !name.is_empty()).unwrap_or_else(|| "python3".into())
}

impl Process {
    pub fn start(interrupt: &Interrupt) -> Result<Process> {
        let mut process = Process::spawn().map_err(|cause| {
            Error::new("PYTHON_NOT_FOUND", format!("Cannot start {}: {cause}.", interpreter().display()))
                .with_help("set PYSPARK_PYTHON for the server to a Python that has pyspark, pandas and pyarrow")
        })?;
        process.write(&[serde_json::json!(MODULES).to_string().as_bytes(), b"\n"])?;
        process.version = String::from_utf8_lossy(&process.receive(interrupt)?.1).into_owned();
        Ok(process)
    }

    fn spawn() -> io::Result<Process> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(Interrupt::PATIENCE))?;
        let mut command = Command::new(interpreter());
        // What a function prints goes to our standard error. A terminal's Ctrl-C is for us alone.
        command.args(["-c", START]).stdin(Stdio::from(OwnedFd::from(theirs))).stdout(io::stderr()).process_group(0);
        command.envs(DEFAULTS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        WITHHELD.iter().for_each(|name| _ = command.env_remove(name));
        Ok(Process { child: command.spawn()?, socket, version: String::new() })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn send(&mut self, tag: u8, bytes: &[u8]) -> Result<()> {
        self.write(&[&[&[tag][..], &(bytes.len() as u64).to_le_bytes()].concat(), bytes])
    }

    fn write(&mut self, parts: &[&[u8]]) -> Result<()> {
        parts.iter().try_for_each(|part| self.socket.write_all(part)).map_err(|_| self.death())
    }

    /// The next frame, unless it tells of an exception.
    pub fn receive(&mut self, interrupt: &Interrupt) -> Result<(u8, Vec<u8>)> {
        let mut head = [0; 9];
        self.fill(&mut head, interrupt)?;
        let [tag, length @ ..] = head;
        let mut bytes = Vec::new();
        let length =
            usize::try_from(u64::from_le_bytes(length)).ok().filter(|own| bytes.try_reserve_exact(*own).is_ok());
        bytes.resize(length.ok_or_else(|| self.death())?, 0);
        self.fill(&mut bytes, interrupt)?;
        match tag {
            FAILED => Err(Error::new(EXCEPTION, String::from_utf8_lossy(&bytes))),
            _ => Ok((tag, bytes)),
        }
    }

    fn fill(&mut self, mut buffer: &mut [u8], interrupt: &Interrupt) -> Result<()> {
        let is_wait = |kind| matches!(kind, ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted);
        while !buffer.is_empty() {
            interrupt.check()?;
            match self.socket.read(buffer) {
                Ok(length @ 1..) => buffer = &mut buffer[length..],
                // A process that the worker has forked may hold the socket open after its death.
                Err(cause) if is_wait(cause.kind()) && self.is_alive() => {}
                _ => return Err(self.death()),
            }
        }
        Ok(())
    }

    fn death(&mut self) -> Error {
        let start = std::time::Instant::now();
        while self.is_alive() && start.elapsed() < ENDING {
            std::thread::sleep(Duration::from_millis(5));
        }
        let how = self.child.try_wait().ok().flatten().map_or("no exit status".to_owned(), |status| status.to_string());
        Error::new("PYTHON_WORKER_DIED", format!("The Python worker exited unexpectedly ({how})."))
            .with_help("the server's standard error may say why")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It fails only if the process has ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
