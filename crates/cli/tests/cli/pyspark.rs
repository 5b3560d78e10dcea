//! A running `planforge serve`, and PySpark programs that talk to it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io, thread};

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
        let mut process = folder.command(&["serve", "--port", "0"]).args(arguments).spawn().unwrap();
        let (mut messages, mut first) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        messages.read_line(&mut first).unwrap();
        thread::spawn(move || io::copy(&mut messages, &mut io::sink()));
        let url = first.trim().strip_prefix("Listening on ").expect(&first).to_owned();
        Server { process, url, folder }
    }

    fn python(&self, name: &str) -> Command {
        let mut command = Command::new(planforge_benchmarks::spark::python().unwrap());
        command.arg("-B").arg(script(name)).current_dir(self.folder.path("")).stdin(Stdio::null());
        command.env("SPARK_REMOTE", &self.url).env("SERVER_PID", self.process.id().to_string());
        command.env("TZ", "UTC").env("PYTHONUTF8", "1").env_remove("SPARK_CONNECT_AUTHENTICATE_TOKEN");
        command
    }

    /// A function of `checks.py`.
    pub fn check(&self, name: &str) -> Command {
        let mut command = self.python("checks.py");
        command.arg(name);
        command
    }

    /// Runs a program of `programs`, which must print what it prints on Spark.
    #[track_caller]
    pub fn run(&self, name: &str, with_old_client: bool) {
        let (scratch, mut command) = (Folder::new(), self.python(&format!("programs/{name}.py")));
        command.envs(with_old_client.then(|| ("PYTHONPATH", env::var_os("PLANFORGE_OLD_CLIENT").unwrap())));
        let (printed, expected) = (output(command.arg(scratch.path(""))), script(&format!("programs/{name}.expected")));
        assert!(printed == fs::read_to_string(expected).unwrap(), "{name} printed:\n{printed}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
