//! Apache Spark's own Connect server, on loopback.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

const SCRIPT: &str = include_str!("../../xtask/spark_server.py");

/// The interpreter that has PySpark, which `cargo xtask` installs.
pub fn python() -> Result<PathBuf> {
    let path = env::var_os("PLANFORGE_SPARK_PYTHON")
        .context("PLANFORGE_SPARK_PYTHON is not set: start this with `cargo xtask`")?;
    Ok(path.into())
}

/// It stops when this is dropped, or this process ends.
pub struct Spark {
    process: Child,
    /// Its address.
    pub url: String,
}

impl Spark {
    /// Starts it with the options of `xtask/spark_server.py`.
    pub fn start(options: &[String]) -> Result<Spark> {
        let mut command = Command::new(python()?);
        let mut process =
            command.args(["-I", "-c", SCRIPT]).args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut url = String::new();
        BufReader::new(process.stdout.take().context("no pipe from Spark")?).read_line(&mut url)?;
        ensure!(!url.is_empty(), "Spark did not start");
        Ok(Spark { process, url: url.trim().to_owned() })
    }
}

impl Drop for Spark {
    fn drop(&mut self) {
        // Waiting closes its standard input. That fails only if it has ended already.
        let _ = self.process.wait();
    }
}
