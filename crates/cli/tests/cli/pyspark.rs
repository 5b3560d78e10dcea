//! A running `planforge serve`, and PySpark programs that talk to it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io, thread};

use planforge_benchmarks::spark::python;

use crate::folder::Folder;

pub struct Server {
    pub process: Child,
    pub url: String,
    pub folder: Folder,
}

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pyspark").join(name)
}

/// What a program prints, given that it succeeds.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

impl Server {
    pub fn start(arguments: &[&str]) -> Server {
        Server::start_in(Folder::new(), arguments)
    }

    pub fn start_in(folder: Folder, arguments: &[&str]) -> Server {
        Server::start_with(folder, arguments, &python().unwrap())
    }

    /// With this interpreter for its workers.
    pub fn start_with(folder: Folder, arguments: &[&str], python: &Path) -> Server {
        let mut command = folder.command(&["serve", "--port", "0"]);
        let mut process = command.args(arguments).env("PYSPARK_PYTHON", python).env("TZ", "UTC").spawn().unwrap();
        let (mut messages, mut first) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        messages.read_line(&mut first).unwrap();
        thread::spawn(move || io::copy(&mut messages, &mut io::sink()));
        let url = first.trim().strip_prefix("Listening on ").expect(&first).to_owned();
        Server { process, url, folder }
    }

    /// A script, by its path from `tests/pyspark`.
    pub fn python(&self, name: &str) -> Command {
        let mut command = Command::new(python().unwrap());
        command.arg("-B").arg(script(name)).current_dir(self.folder.path("")).stdin(Stdio::null());
        command.env("SPARK_REMOTE", &self.url).env("SERVER_PID", self.process.id().to_string());
        command.env("TZ", "UTC").env("PYTHONUTF8", "1").env_remove("SPARK_CONNECT_AUTHENTICATE_TOKEN");
        command
    }

    /// A function of `checks.py`.
    pub fn check(&self, name: &str) -> Command {
        self.check_of("checks.py", name)
    }

    pub fn check_of(&self, script: &str, name: &str) -> Command {
        let mut command = self.python(script);
        command.arg(name);
        command
    }

    /// Runs a program of `programs`, which must print what it prints on Spark.
    #[track_caller]
    pub fn run(&self, name: &str, with_old_client: bool) {
        let client = with_old_client.then(|| ("PYTHONPATH", env::var("PLANFORGE_OLD_CLIENT").unwrap()));
        self.run_with(name, client);
    }

    /// The same, with a variable in its environment.
    #[track_caller]
    pub fn run_with(&self, name: &str, variable: Option<(&str, String)>) {
        let (scratch, mut command) = (Folder::new(), self.python(&format!("programs/{name}.py")));
        command.envs(variable);
        let (printed, expected) = (output(command.arg(scratch.path(""))), script(&format!("programs/{name}.expected")));
        assert!(printed == fs::read_to_string(expected).unwrap(), "{name} printed:\n{printed}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
