//! Debian's MariaDB and PostgreSQL on loopback. All tests share one of each, which stops with this process.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use planforge_benchmarks::spark::python;

pub struct Database {
    /// With the user and the password.
    pub url: String,
    _process: Child,
}

pub static MARIADB: LazyLock<Database> = LazyLock::new(|| Database::start("mariadb"));
pub static POSTGRESQL: LazyLock<Database> = LazyLock::new(|| Database::start("postgresql"));

pub fn both() -> [&'static Database; 2] {
    [&MARIADB, &POSTGRESQL]
}

impl Database {
    fn start(kind: &str) -> Database {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../xtask/database_server.py");
        let mut command = Command::new(python().unwrap());
        let mut process = command.arg(script).arg(kind).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("jdbc:"), "{kind} did not start");
        Database { url: url.trim().to_owned(), _process: process }
    }

    pub fn is_mariadb(&self) -> bool {
        self.url.starts_with("jdbc:mysql")
    }

    pub fn password(&self) -> &str {
        self.url.rsplit('=').next().unwrap()
    }

    /// What makes a table of ours stand for one of its own.
    pub fn clauses(&self, table: &str, more_options: &str) -> String {
        format!("USING jdbc OPTIONS (url '{}', dbtable '{table}'{more_options})", self.url)
    }

    /// A script that has the database run some statements.
    pub fn running(&self, statements: &str) -> String {
        let statements = statements.replace('\'', "\\'");
        let options = format!("url '{}', query 'SELECT 1 AS one', sessionInitStatement '{statements}'", self.url);
        format!("CREATE OR REPLACE TEMPORARY VIEW run USING jdbc OPTIONS ({options});")
    }
}
