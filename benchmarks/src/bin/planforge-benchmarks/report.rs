//! What a benchmark found. It is written as JSON as it stands, and the table and the chart show nothing else.

use serde::Serialize;

use crate::stopwatch::Usage;

/// The results of one workload.
#[derive(Debug, Serialize)]
pub struct Report {
    pub title: String,
    pub conditions: Conditions,
    pub entrants: Vec<String>,
    pub queries: Vec<Row>,
}

/// What a reader needs to judge or repeat the figures.
#[derive(Debug, Default, Serialize)]
pub struct Conditions {
    pub command: String,
    pub date: String,
    pub machine: String,
    pub versions: Vec<String>,
    pub method: String,
    pub checks: String,
}

impl Conditions {
    /// Each under its heading.
    pub fn paragraphs(&self) -> [(&'static str, String); 5] {
        [
            ("Command", self.command.clone()),
            ("Machine", format!("{}, on {}.", self.machine, self.date)),
            ("Versions", format!("{}.", self.versions.join(", "))),
            ("Method", self.method.clone()),
            ("Checks", self.checks.clone()),
        ]
    }
}

/// One query, with an outcome for each entrant.
#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    /// What planforge's answers were compared with.
    pub checked_against: Vec<Source>,
    pub outcomes: Vec<Outcome>,
}

/// Where a reference answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Published,
    Duckdb,
    /// The same binary, with a plan that differs from the first entrant's.
    OtherPlan,
    /// The same binary, which found the same plan although rules were switched off.
    SamePlan,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Published => "the published one",
            Self::Duckdb => "DuckDB's",
            Self::OtherPlan => "that of another plan",
            Self::SamePlan => "that of an earlier run",
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Timed(Timing),
    Failed { reason: String },
}

impl Outcome {
    pub fn timing(&self) -> Option<&Timing> {
        match self {
            Self::Timed(timing) => Some(timing),
            Self::Failed { .. } => None,
        }
    }
}

/// What became of a query with its FROM lists shuffled.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shuffled {
    SamePlan,
    /// Another plan, and the best times as written and shuffled.
    Seconds(f64, f64),
}

/// The runs of a query that was answered rightly.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    pub median_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planning_ms: Option<f64>,
    /// For a run without a rule: whether the plan differs from the one with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_differs: Option<bool>,
    /// The factor by which each operator's estimate was off.
    #[serde(skip)]
    pub estimate_errors: Vec<f64>,
    /// The operators that the engine left to the native backend.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub handed_back: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shuffled: Option<Shuffled>,
    /// The median seconds on one thread and on all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_one_and_all: Option<[f64; 2]>,
    pub runs: Vec<Usage>,
}

impl Timing {
    /// Sums up one run or more.
    pub fn of(runs: Vec<Usage>) -> Self {
        let mut seconds: Vec<_> = runs.iter().map(|run| run.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        Self {
            median_seconds: seconds[(runs.len() - 1) / 2].midpoint(seconds[runs.len() / 2]),
            peak_bytes: runs.iter().filter_map(|run| run.peak_bytes).max(),
            planning_ms: None,
            plan_differs: None,
            estimate_errors: Vec::new(),
            handed_back: Vec::new(),
            shuffled: None,
            on_one_and_all: None,
            runs,
        }
    }
}

impl Report {
    /// An entrant's timing of each query.
    pub fn timings(&self, entrant: usize) -> impl Iterator<Item = Option<&Timing>> {
        self.queries.iter().map(move |row| row.outcomes[entrant].timing())
    }

    /// The sum of an entrant's medians. One that failed a query has no total.
    pub fn total_seconds(&self, entrant: usize) -> Option<f64> {
        self.timings(entrant).map(|timing| Some(timing?.median_seconds)).sum()
    }

    /// The query, the entrant and the reason of each failure.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.queries.iter().flat_map(|row| {
            row.outcomes.iter().zip(&self.entrants).filter_map(|(outcome, entrant)| match outcome {
                Outcome::Failed { reason } => Some((row.name.as_str(), entrant.as_str(), reason.as_str())),
                Outcome::Timed(_) => None,
            })
        })
    }
}

/// A duration in milliseconds, with a decimal place only where it matters.
pub fn milliseconds(seconds: f64) -> String {
    format!("{:.*}", usize::from(seconds < 0.1), seconds * 1e3)
}
