//! A scratch folder in which the `planforge` binary is called as a user would call it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

pub struct Folder(tempfile::TempDir);

/// A call that has ended.
pub struct Call(pub Output);

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// With `data/shops` (3 rows) and `data/sales` (6 rows, partitioned by `year` from 2023 to 2025).
    pub fn with_tables() -> Folder {
        let folder = Folder::new();
        let script = "
            CREATE TABLE shops USING parquet LOCATION 'data/shops' AS
            SELECT * FROM VALUES (1, 'north'), (2, 'south'), (3, 'east') AS v(shop, name);
            CREATE TABLE sales USING parquet PARTITIONED BY (year) LOCATION 'data/sales' AS
            SELECT * FROM VALUES (1, 10, 2023), (2, 20, 2023), (1, 30, 2024), (2, 40, 2024), (1, 50, 2025), (3, 60, 2025)
            AS v(shop, amount, year)";
        folder.call(&["run", "-e", script]).succeeds();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, in order.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = self.path(name).read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_planforge"));
        command.args(arguments).current_dir(&self.0);
        // No test may reach a developer's own buckets.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env_remove("SPARK_REMOTE").env_remove("SPARK_CONNECT_AUTHENTICATE_TOKEN");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn call(&self, arguments: &[&str]) -> Call {
        Call(self.command(arguments).output().unwrap())
    }

    pub fn call_with_input(&self, arguments: &[&str], input: &str) -> Call {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Call(child.wait_with_output().unwrap())
    }

    /// Runs a script over the tables in `data`, for CSV.
    pub fn query(&self, backend: &str, sql: &str) -> Call {
        self.call(&["run", "--data", "data", "--backend", backend, "--format", "csv", "-e", sql])
    }
}

impl Call {
    /// Its standard output, given that it exited with 0 and said nothing else.
    #[track_caller]
    pub fn succeeds(&self) -> String {
        assert_eq!((self.0.status.code(), self.message().as_str()), (Some(0), ""));
        String::from_utf8_lossy(&self.0.stdout).into_owned()
    }

    /// Its standard output, given that it exited with 0 and that its warnings have all these parts.
    #[track_caller]
    pub fn succeeds_saying(&self, parts: &[&str]) -> String {
        let message = self.message();
        assert_eq!(self.0.status.code(), Some(0), "{message}");
        for part in parts {
            assert!(message.contains(part), "`{part}` is not in:\n{message}");
        }
        String::from_utf8_lossy(&self.0.stdout).into_owned()
    }

    /// Checks that it exited with this code and no result, and that its message has all these parts.
    #[track_caller]
    pub fn fails(&self, code: i32, parts: &[&str]) {
        let message = self.message();
        assert_eq!(self.0.status.code(), Some(code), "{message}");
        assert_eq!(String::from_utf8_lossy(&self.0.stdout), "");
        for part in parts {
            assert!(message.contains(part), "`{part}` is not in:\n{message}");
        }
    }

    fn message(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into_owned()
    }
}
