//! Python environments, which are kept in cargo's target folder, and the scripts that run in them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{command, run, target};

/// The tests and the benchmarks take the interpreter's path from this variable.
pub const VARIABLE: &str = "PLANFORGE_SPARK_PYTHON";
/// And from this one the folder of the oldest client that the server answers.
pub const OLD_CLIENT_VARIABLE: &str = "PLANFORGE_OLD_CLIENT";

const REQUIREMENTS: &str =
    "pyspark==4.3.0 pandas==3.1.2 pyarrow==27.0.0 grpcio==1.86.1 grpcio-status==1.86.1 zstandard==0.26.0";
/// What the examples plot with, and what k-means is timed against.
const EXTRAS: &str = "matplotlib==3.11.2 scikit-learn==1.9.1";
const OLD_CLIENT: &str = "pyspark-client==4.0.1";

/// The interpreter, which is installed if it is missing.
pub fn python() -> Result<PathBuf> {
    environment("spark", REQUIREMENTS)
}

/// The interpreter of an environment that has just these packages.
pub fn environment(name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = target()?.join(name);
    let (python, receipt) = (folder.join("bin").join("python"), folder.join("installed.txt"));
    if !fs::read_to_string(&receipt).is_ok_and(|installed| installed == requirements) {
        run(command("python3").args(["-m", "venv", "--clear"]).arg(&folder))?;
        run(command(&python).args(["-m", "pip", "install", "--quiet"]).args(requirements.split(' ')))?;
        fs::write(receipt, requirements)?;
    }
    Ok(python)
}

/// The same, with what the examples and their benchmark need besides.
pub fn python_with_extras() -> Result<PathBuf> {
    let (python, receipt) = (python()?, target()?.join("spark").join("extras.txt"));
    if !fs::read_to_string(&receipt).is_ok_and(|installed| installed == EXTRAS) {
        run(command(&python).args(["-m", "pip", "install", "--quiet"]).args(EXTRAS.split(' ')))?;
        fs::write(receipt, EXTRAS)?;
    }
    Ok(python)
}

/// The folder of that client, which is installed if it is missing. It runs on the same interpreter.
pub fn old_client() -> Result<PathBuf> {
    let (python, folder) = (python()?, target()?.join("spark").join(OLD_CLIENT));
    if !folder.join("pyspark").exists() {
        run(command(python)
            .args(["-m", "pip", "install", "--quiet", "--no-deps", OLD_CLIENT, "--target"])
            .arg(&folder))?;
    }
    Ok(folder)
}

pub fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}
