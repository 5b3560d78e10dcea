//! Development commands. This crate stays quick to build, and starts cargo for all that is not.

mod conda;
mod debian;
mod parsers;
mod spark;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{self, Command};

use anyhow::{Context, Result};
use clap::Parser;

const QUICK_SETTINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../.cargo/quick.toml");

/// Development commands for planforge.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time planforge on generated data, and check its answers. `bench --help` lists the options.
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
    /// Fit the costs of all three backends to times on this machine, and write them into their crates.
    Calibrate,
    /// Make a stripped archive and a Python wheel of the binary. Needs python3.
    Dist {
        /// With DataFusion and Polars, which take long to build.
        #[arg(long)]
        all_features: bool,
    },
    /// Run the examples in PySpark's docstrings against the server. Needs python3 and Java 17.
    #[command(disable_help_flag = true)]
    Doctests {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
    /// Make an example's data, and run its PySpark job on planforge. Needs python3.
    Example {
        /// Which one.
        #[arg(value_parser = ["rfm", "segmentation"])]
        name: String,
        /// The rows of its input.
        #[arg(long, default_value_t = 1_000_000)]
        rows: u64,
    },
    /// Look for wrong answers with generated queries. `fuzz --help` lists the options.
    #[command(disable_help_flag = true)]
    Fuzz {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
    /// Feed the parsers of rules, SQL, CSV and JSON with cargo-fuzz. Needs a C++ compiler.
    FuzzParsers {
        /// Which ones.
        #[arg(value_parser = parsers::TARGETS, default_values = parsers::TARGETS)]
        targets: Vec<String>,
        /// How long each is fed.
        #[arg(long, default_value_t = 60)]
        seconds: u64,
    },
    /// Check the licences of all dependencies, with cargo-deny.
    Licences,
    /// Write Apache Spark's answers into case files. Needs python3 and Java 17.
    Record {
        /// The .slt files.
        #[arg(required = true)]
        files: Vec<OsString>,
    },
    /// Run all tests, on all backends. Needs python3 and Java 17.
    Test {
        /// Passed on to `cargo test`, such as a part of a test's name.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

/// Which release build to make.
#[derive(Clone, Copy)]
enum Build {
    /// Without the engines, and with the settings of `.cargo/quick.toml`.
    Quick,
    Native,
    WithEngines,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench { options } => bench(&options),
        Task::Calibrate => {
            run(&mut command(build("planforge-calibration", "planforge-calibration", Build::WithEngines)?))
        }
        Task::Dist { all_features } => {
            let binary =
                build("planforge-cli", "planforge", if all_features { Build::WithEngines } else { Build::Native })?;
            let mut script = command(spark::environment("packing", "wheel==0.48.0")?);
            script.arg(spark::script("dist.py")).arg(binary).arg(target()?.join("dist"));
            run(script.args(all_features.then_some("--all-features")))
        }
        Task::Doctests { options } => {
            run(cargo().args(["build", "--locked", "--package", "planforge-cli"]))?;
            let binary = target()?.join("debug").join("planforge");
            run(command(spark::python()?).arg(spark::script("doctests.py")).arg("--bin").arg(binary).args(options))
        }
        Task::Example { name, rows } => {
            run(pipelines("example.py", Build::Quick)?.args([name, format!("--rows={rows}")]))
        }
        Task::Fuzz { options } => fuzz(&options),
        Task::FuzzParsers { targets, seconds } => parsers::fuzz(&targets, seconds),
        Task::Licences => {
            let checker = conda::program("cargo-deny", "cargo-deny")?.context("the licences are not checked")?;
            run(command(checker).args(["--workspace", "--locked", "check", "licenses"]))
        }
        Task::Record { files } => run(command(spark::python()?).arg(spark::script("record.py")).args(files)),
        Task::Test { arguments } => {
            let server = conda::seaweed()?.map(|program| (conda::SEAWEED_VARIABLE, program));
            debian::install_databases()?;
            let spark =
                [(spark::VARIABLE, spark::python_with_extras()?), (spark::OLD_CLIENT_VARIABLE, spark::old_client()?)];
            run(cargo()
                .args(["test", "--workspace", "--all-features", "--locked"])
                .args(arguments)
                .envs(server)
                .envs(spark))
        }
    }
}

/// A script that runs whole programs against a release build.
fn pipelines(script: &str, kind: Build) -> Result<Command> {
    debian::install_databases()?;
    let (python, binary) = (spark::python_with_extras()?, build("planforge-cli", "planforge", kind)?);
    let mut script_command = command(python);
    script_command.arg("-B").arg(spark::script("../benchmarks/pipelines").join(script));
    script_command.arg("--bin").arg(binary).arg("--home").arg(target()?.join("bench"));
    Ok(script_command)
}

fn bench(options: &[OsString]) -> Result<()> {
    if has(options, &["--workload", "pipelines"]) || has(options, &["--workload=pipelines"]) {
        return run(pipelines("bench.py", Build::Native)?.args(options));
    }
    let mentions =
        |words: &[&str]| options.iter().any(|option| words.iter().any(|word| option.to_string_lossy().contains(word)));
    let is_quick = (is_below_scale_one(options) || mentions(&["--help"])) && !mentions(&["datafusion", "polars"]);
    let kind = if is_quick { Build::Quick } else { Build::Native };
    let mut build = release("planforge-benchmarks", "planforge-benchmarks", kind);
    if !mentions(&["datafusion", "polars", "--bin", "--help"]) {
        // One build of both keeps the cores busier than two, and the harness finds its own done.
        build.args(["--bin", "planforge"]);
    }
    run(&mut build)?;
    let needs_spark = mentions(&["spark", "--client"]);
    let python = needs_spark.then(spark::python).transpose()?.map(|python| (spark::VARIABLE, python));
    let quick = is_quick.then_some(("PLANFORGE_QUICK_SETTINGS", QUICK_SETTINGS));
    run(command(target()?.join("release").join("planforge-benchmarks")).args(options).envs(python).envs(quick))
}

fn is_below_scale_one(options: &[OsString]) -> bool {
    let words = options.iter().filter_map(|option| option.to_str()).flat_map(|option| option.splitn(2, '='));
    let scale = words.skip_while(|word| *word != "--scale").nth(1);
    scale.and_then(|scale| scale.parse::<f64>().ok()).is_some_and(|scale| scale < 1.0)
}

fn has(options: &[OsString], words: &[&str]) -> bool {
    options.windows(words.len()).any(|given| given == words)
}

fn fuzz(options: &[OsString]) -> Result<()> {
    let has = |words| has(options, words);
    let is_light = has(&["--backend", "native"]) || has(&["--backend=native"]) || has(&["--help"]);
    let kind = if is_light { Build::Native } else { Build::WithEngines };
    let mut hunter = command(build("planforge-hunter", "planforge-hunter", kind)?);
    if has(&["--spark"]) {
        hunter.env(spark::VARIABLE, spark::python()?).env("PLANFORGE_SPARK_SCRIPT", spark::script("answer.py"));
    }
    run(hunter.args(options))
}

/// Builds a package's program for release, and gives its path.
fn build(package: &str, name: &str, kind: Build) -> Result<PathBuf> {
    run(&mut release(package, name, kind))?;
    Ok(target()?.join("release").join(name))
}

fn release(package: &str, name: &str, kind: Build) -> Command {
    // With the packages that the harness selects, so that all builds get the same features of Arrow and the engines.
    let packages = ["planforge-benchmarks", "planforge-cli", package].map(|name| ["--package", name]);
    let mut build = cargo();
    build.args(["build", "--release", "--locked", "--bin", name]).args(packages.concat());
    match kind {
        Build::Quick => build.args(["--config", QUICK_SETTINGS]),
        Build::Native => &mut build,
        Build::WithEngines => build.arg("--all-features"),
    };
    build
}

/// Cargo's target folder.
fn target() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask is not in a target folder")?.to_owned())
}

fn cargo() -> Command {
    command(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// A command without the variables in which `cargo run` describes this crate. Some build scripts watch them, so a
/// build started from here would otherwise redo one started from a shell.
fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Exits with the command's code if it fails, since it has said why.
fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    if !status.success() {
        process::exit(status.code().unwrap_or(1));
    }
    Ok(())
}
