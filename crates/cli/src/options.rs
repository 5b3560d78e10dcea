//! The arguments that subcommands share: where the script is, and how the session is set up.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use planforge::{Error, Session, Statement};

use crate::failure::{Failure, warn};

/// More workers than this are a slip of the keyboard, and would exhaust the system's threads.
const MOST_THREADS: usize = 4096;

#[derive(clap::Args)]
pub struct ScriptOptions {
    /// The script's file, or - for standard input
    file: Option<PathBuf>,
    /// The script itself
    #[arg(short = 'e', value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    sql: Option<String>,
}

impl ScriptOptions {
    pub fn statements(&self) -> Result<Vec<Statement>, Failure> {
        let (name, text) = match (&self.sql, &self.file) {
            (Some(sql), _) => ("<sql>".to_owned(), sql.clone()),
            (_, Some(file)) if file.as_os_str() != "-" => (file.display().to_string(), planforge::read_text(file)?),
            (_, None) if io::stdin().is_terminal() => {
                return Err(Failure::WrongCall("give a script: a FILE, - for standard input, or -e SQL"));
            }
            _ => ("<stdin>".to_owned(), standard_input()?),
        };
        Ok(Statement::parse_script(&name, &text)?)
    }

    /// The script's last query, after the statements before it that set things up. No query is run.
    pub fn last_query(&self, session: &mut Session) -> Result<Statement, Failure> {
        let mut statements = self.statements()?;
        let Some(last) = statements.iter().rposition(Statement::is_query) else {
            return Err(Error::new("NO_QUERY", "The script has no query.").into());
        };
        for statement in statements[..last].iter().filter(|statement| !statement.is_query()) {
            warn(session.run(statement)?.warnings());
        }
        Ok(statements.swap_remove(last))
    }
}

fn standard_input() -> planforge::Result<String> {
    planforge::read_text_from(io::stdin())
        .map_err(|cause| Error::new("FAILED_READ_FILE.NO_HINT", format!("Cannot read standard input: {cause}.")))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Session")]
pub struct SessionOptions {
    /// Make each file or folder in DIR a table
    #[arg(long, value_name = "DIR")]
    data: Vec<PathBuf>,
    /// Make a file or folder of Parquet, CSV or JSON a table
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    table: Vec<(String, String)>,
    /// The engine that runs the plan
    #[arg(long, default_value = "native", value_parser = PossibleValuesParser::new(planforge::backend_names()))]
    backend: String,
    /// The Spark Connect server of the spark backend [default under that backend: $SPARK_REMOTE]
    #[arg(long, value_name = "sc://HOST:PORT")]
    remote: Option<String>,
    /// Add the rules of a file, or of the *.rules files in a folder
    #[arg(long, value_name = "PATH")]
    rules: Vec<PathBuf>,
    /// Switch off a rule, or all the rules of a file by its stem
    #[arg(long, value_name = "NAME")]
    disable_rule: Vec<String>,
    /// Change one of Spark's settings
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// The number of worker threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroUsize>,
    /// The memory that a query may use, such as 512MB [default: 60% of the machine's or container's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<usize>,
    /// The folder for rows that do not fit that [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    spill_dir: Option<PathBuf>,
}

impl SessionOptions {
    pub fn backend(&self) -> &str {
        &self.backend
    }

    pub fn names_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn names_tables(&self) -> bool {
        !self.data.is_empty() || !self.table.is_empty()
    }

    /// Refuses a remote that nothing would use, since the user expects the work to happen there.
    pub fn check_remote_is_used(&self) -> Result<(), Failure> {
        match self.remote.is_some() && self.backend != "spark" {
            true => Err(Failure::WrongCall("--remote needs --backend spark")),
            false => Ok(()),
        }
    }

    pub fn session(&self) -> planforge::Result<Session> {
        let mut session = Session::new()?;
        session.set_backend(&self.backend)?;
        let from_environment =
            || std::env::var("SPARK_REMOTE").ok().filter(|url| self.backend == "spark" && !url.is_empty());
        self.remote.clone().or_else(from_environment).iter().try_for_each(|url| session.set_remote(url))?;
        self.data.iter().try_for_each(|folder| session.add_data_folder(folder))?;
        self.table.iter().for_each(|(name, path)| session.add_table(name, path));
        self.rules.iter().try_for_each(|path| session.add_rules(path))?;
        self.disable_rule.iter().try_for_each(|name| session.disable_rule(name))?;
        self.set.iter().try_for_each(|(key, value)| session.set(key, value))?;
        if let Some(threads) = self.threads {
            session.set_threads(threads);
        }
        self.memory_limit.into_iter().for_each(|bytes| session.set_memory_limit(bytes));
        self.spill_dir.iter().try_for_each(|folder| session.set_spill_folder(folder))?;
        Ok(session)
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("it needs a name, an equals sign and a value"),
    }
}

fn size(text: &str) -> Result<usize, &'static str> {
    let has_unit = text.ends_with(char::is_alphabetic);
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok().filter(|bytes| has_unit && *bytes > 0);
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or("it must be a size with a unit, such as 512MB or 1.5GB")
}

fn thread_count(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MOST_THREADS);
    count.ok_or_else(|| format!("it must be a number from 1 to {MOST_THREADS}"))
}
