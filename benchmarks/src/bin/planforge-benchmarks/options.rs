//! The options of `cargo xtask bench`.

use std::fmt;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use planforge_benchmarks::tpch::{self, Parameters};
use planforge_benchmarks::{Workload, growth, jobs, log, rules, skew, spilling, tpcds};

use crate::stopwatch::Stopwatch;

/// Times planforge on generated data, and checks every answer before it reports a time.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask bench", args_conflicts_with_subcommands = true)]
pub struct Options {
    /// What to run.
    #[arg(long = "workload", value_name = "WORKLOAD", value_delimiter = ',', default_value = "tpch")]
    pub workloads: Vec<WorkloadName>,
    /// The scale factor. At 1, TPC-H's lineitem has six million rows.
    #[arg(long, default_value_t = 1.0)]
    pub scale: f64,
    /// The values in the TPC-H queries.
    #[arg(long, default_value = "validation")]
    pub parameters: Parameters,
    /// Run only these queries, by number or name.
    #[arg(long = "query", value_name = "QUERY", value_delimiter = ',')]
    pub queries: Vec<String>,
    /// The backends to time. The two engines take long to build.
    #[arg(long = "backend", value_name = "BACKEND", value_delimiter = ',', default_value = "native")]
    pub backends: Vec<Backend>,
    /// Also time DuckDB, DataFusion and Polars planning for themselves. Needs python3.
    #[arg(long)]
    pub peers: bool,
    /// Also time each backend through `planforge serve` and the PySpark client. Needs python3.
    #[arg(long)]
    pub client: bool,
    /// The Spark Connect server of the spark backend [default: one is started, which needs Java 17].
    #[arg(long, value_name = "sc://HOST:PORT")]
    pub remote: Option<String>,
    /// Start that server on a standalone cluster of so many workers, each with one core.
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "remote")]
    pub workers: usize,
    /// Load a rule file, or a folder of them.
    #[arg(long, value_name = "PATH")]
    pub rules: Vec<PathBuf>,
    /// Time each backend both with and without this rule or rule file. `each` stands for every built-in file in turn.
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub without: Vec<String>,
    /// Also plan each query with its FROM lists shuffled, and compare the times if the plan differs.
    #[arg(long)]
    pub shuffle: bool,
    /// Also let each query take turns on one thread and on all, and compare the times.
    #[arg(long)]
    pub one_thread: bool,
    /// Timed runs of each query, after one to warm up.
    #[arg(long, default_value = "5")]
    pub runs: NonZeroUsize,
    /// Threads for every engine.
    #[arg(long, default_value_t = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN))]
    pub threads: NonZeroUsize,
    /// planforge's --memory-limit. The peers get none.
    #[arg(long, value_name = "SIZE")]
    pub memory_limit: Option<String>,
    /// Have this library write the Parquet files again, with its defaults. Needs python3.
    #[arg(long, value_parser = ["pyarrow", "duckdb"])]
    pub writer: Option<String>,
    /// Also time reading and decompressing just the columns that each query needs.
    #[arg(long)]
    pub floor: bool,
    /// Stop and fail a planforge process that takes longer than this.
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    pub timeout: NonZeroU64,
    /// Time this planforge binary instead of building one.
    #[arg(long, value_name = "PATH")]
    pub bin: Option<PathBuf>,
    /// Where to write the table, JSON and chart [default: bench/results in cargo's target folder].
    #[arg(long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    #[command(subcommand)]
    pub internal: Option<Internal>,
}

/// How the harness calls itself.
#[derive(Debug, Subcommand)]
pub enum Internal {
    #[command(hide = true)]
    Stopwatch(Stopwatch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum WorkloadName {
    /// The 22 TPC-H queries.
    Tpch,
    /// The 99 TPC-DS queries. Needs python3, to fetch their texts.
    Tpcds,
    /// A query for each kind of rule, with the rule on and off.
    Rules,
    /// A year of daily files whose footers lack bounds for the time, with and without `examples/log.rules`.
    Log,
    /// The same on files that have those bounds.
    LogWithBounds,
    /// Daily jobs over ten million orders.
    Jobs,
    /// Reading a CSV file of 1 GB.
    Csv,
    /// Joins and aggregates with even keys, and with 90% of the rows on one.
    Skew,
    /// An aggregate, a join, a sort and a window of all of lineitem, for `--memory-limit`.
    Spilling,
    /// Many columns, union branches, IN values and partitions, and ten times as many.
    Growth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    Native,
    Datafusion,
    Polars,
    Spark,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Options {
    /// Generates a workload's data under `cache` unless it is there, and keeps the chosen queries.
    pub fn prepare(&self, name: WorkloadName, cache: &Path) -> Result<Workload> {
        let mut workload = match name {
            WorkloadName::Tpch => tpch::workload(cache, self.scale, self.parameters)?,
            WorkloadName::Tpcds => tpcds::workload(cache, self.scale)?,
            WorkloadName::Rules => rules::workload(cache, self.scale)?,
            WorkloadName::Log => log::workload(cache, self.scale, false)?,
            WorkloadName::LogWithBounds => log::workload(cache, self.scale, true)?,
            WorkloadName::Jobs => jobs::workload(cache, self.scale)?,
            WorkloadName::Growth => growth::workload(cache, self.scale)?,
            WorkloadName::Skew => skew::workload(cache, self.scale)?,
            WorkloadName::Spilling => spilling::workload(cache, self.scale)?,
            WorkloadName::Csv => jobs::csv_workload(cache, self.scale)?,
        };
        if !self.queries.is_empty() {
            workload.cases.retain(|case| self.queries.iter().any(|choice| selects(choice, &case.query.name)));
            // A few queries must not overwrite the report on all of them.
            workload.name += "-selection";
        }
        if self.backends.contains(&Backend::Spark) {
            workload.name += "-spark";
        }
        if self.one_thread {
            workload.name += "-one-thread";
        }
        if !self.without.is_empty() {
            workload.name += "-without";
        }
        if self.threads != Options::parse_from([""]).threads {
            workload.name += &format!("-{}-threads", self.threads);
        }
        self.memory_limit.iter().chain(&self.writer).for_each(|choice| workload.name += &format!("-{choice}"));
        Ok(workload)
    }

    pub fn needs_engines(&self) -> bool {
        self.backends.iter().any(|backend| matches!(backend, Backend::Datafusion | Backend::Polars))
    }
}

/// Whether `--query choice` means the query `name`. `7`, `q7` and `q07` all mean `q07`, and `14` means `q14a` and
/// `q14b`.
pub fn selects(choice: &str, name: &str) -> bool {
    let (choice, name) = (choice.trim_start_matches(['q', 'Q', '0']), name.trim_start_matches(['q', '0']));
    choice == name || (choice.parse::<u32>().is_ok() && name.strip_suffix(char::is_alphabetic) == Some(choice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_chosen_by_number_or_name() {
        assert!(["1", "q1", "Q01"].iter().all(|choice| selects(choice, "q01")));
        assert!(!selects("1", "q10") && !selects("10", "q01"));
        assert!(selects("14", "q14b") && selects("q14a", "q14a") && !selects("14a", "q14b"));
        assert!(selects("broadcast-join", "broadcast-join"));
    }

    #[test]
    fn only_engine_backends_need_the_slow_build() {
        let needs_engines = |line: &str| Options::parse_from(line.split(' ')).needs_engines();
        assert!(!needs_engines("bench --scale 0.1 --workload tpch,rules --without broadcast-join"));
        assert!(needs_engines("bench --backend native,polars"));
        assert!(!needs_engines("bench --peers"));
    }
}
