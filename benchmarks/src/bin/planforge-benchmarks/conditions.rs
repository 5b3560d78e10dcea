//! Puts the machine, the versions, the method and the checks of a run into words.

use std::{env, fs, thread};

use crate::contest::OPTIONAL_RULES;
use crate::options::{Backend, Options};
use crate::peers::{Peer, TUNED};
use crate::planforge::Binary;
use crate::report::{Conditions, Row, Source};

pub fn describe(options: &Options, binary: &Binary, peers: &[Peer], rows: &[Row]) -> Conditions {
    let mut method = format!(
        "Each time is a median (runs: {}, after one to warm up; threads: {}), on files in the page cache. \
         planforge's is that of the whole `planforge run --format arrow` process, with start-up, footers and planning.",
        options.runs, options.threads
    );
    if !peers.is_empty() {
        method += " The peers get the same SQL and files and plan for themselves. They are timed warm and in process, \
                   with their metadata caches on, until the whole result is in memory.";
    }
    if options.client {
        method += " Through PySpark, a time is that of `spark.sql(text).toArrow()`, in one session for all queries.";
    }
    if options.backends.contains(&Backend::Spark) {
        method += " Spark gets the original text in that way, over temporary views, on the same server as our plans. Each \
                   planforge process opens a session of its own there.";
    }
    let peer_versions =
        peers.iter().filter(|peer| peer.name != TUNED).map(|peer| format!("{} {}", peer.name, peer.version));
    Conditions {
        command: env::args()
            .skip(1)
            .fold("cargo xtask bench".to_owned(), |line, word| format!("{line} {}", without_secrets(&word))),
        date: chrono::Utc::now().date_naive().to_string(),
        machine: machine(),
        versions: [binary.description.clone()].into_iter().chain(peer_versions).collect(),
        method,
        checks: checks(rows),
    }
}

/// A remote's parameters may hold a token.
fn without_secrets(word: &str) -> &str {
    word.split(';').next().filter(|start| start.contains("sc://")).unwrap_or(word)
}

fn checks(rows: &[Row]) -> String {
    let count = |source| rows.iter().filter(|row| row.checked_against.contains(&source)).count();
    let mut sentences = vec!["A query has a time only if every run of it passed.".to_owned()];
    if count(Source::Published) > 0 {
        sentences.push("All answers were compared with the TPC's, within the TPC's tolerances.".into());
    }
    if count(Source::Duckdb) > 0 {
        sentences.push(
            "planforge's answers were compared with DuckDB's to one part in a million or six decimal places, and the \
             other peers' at least within the TPC's tolerances."
                .into(),
        );
    }
    let (other, same) = (count(Source::OtherPlan), count(Source::SamePlan));
    if other + same > 0 {
        sentences.push(format!(
            "Answers were compared only with those of the same binary on the native backend, without LIMIT and without \
             the rules {}, which gave another plan for {other} of {} queries. That misses a fault that both plans \
             share: --peers or TPC-H at --scale 1 checks against outside answers.",
            OPTIONAL_RULES.join(", "),
            other + same
        ));
    }
    sentences.push("Each query was planned three times, and had to get the same plan.".into());
    sentences.join(" ")
}

/// The processor and the memory are known on Linux only.
fn machine() -> String {
    let field = |file: &str, name: &str| {
        let text = fs::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
    };
    let kibibytes = field("/proc/meminfo", "MemTotal").and_then(|size| size.strip_suffix(" kB")?.parse::<f64>().ok());
    let facts = [
        field("/proc/cpuinfo", "model name"),
        thread::available_parallelism().ok().map(|cores| format!("{cores} logical cores")),
        kibibytes.map(|size| format!("{:.0} GiB of memory", size / f64::from(1 << 20))),
        Some(format!("{} {}", env::consts::OS, env::consts::ARCH)),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
