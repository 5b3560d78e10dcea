//! The session: the tables, rules, settings and backend under which statements are planned and run.

mod cache;
mod cluster;
mod comparison;
mod database;
mod definition;
pub(crate) mod engine;
pub(crate) mod host;
mod insert;
mod inspection;
mod measuring;
mod partitions;
mod report;
mod statistics;
mod tables;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use planforge_backend::{Backend, Pool, Progress, Resources};
use planforge_backend_spark::SparkBackend;
use planforge_binder::Reads;
use planforge_binder::unresolved::Relation;
use planforge_ir::{Error, Interrupt, Query, Result};
use planforge_optimizer::Optimized;
use planforge_sql::StatementKind;

use crate::namespace::Namespace;
use crate::rows::Running;
use crate::rules::Rules;
use crate::settings::Settings;
use crate::{Notices, Rows, Statement, backends};

/// Plans and runs Spark SQL. Views, tables and settings that a statement makes last as long as the session.
pub struct Session {
    namespace: Namespace,
    rules: Rules,
    settings: Settings,
    /// What RESET goes back to: the settings without those of SET statements.
    initial: Settings,
    backend: Arc<dyn Backend>,
    /// The session on a cluster, whether or not it is the backend.
    spark: SparkBackend,
    resources: Resources,
    optimizing: bool,
    last_run: Option<measuring::LastRun>,
}

impl Session {
    /// A session with the built-in rules, the native backend, all cores and no tables.
    pub fn new() -> Result<Session> {
        Ok(Session {
            namespace: Namespace::default(),
            rules: Rules::new(),
            settings: Settings::default(),
            initial: Settings::default(),
            backend: backends::named(backends::DEFAULT)?,
            spark: SparkBackend::default(),
            resources: Resources::default(),
            optimizing: true,
            last_run: None,
        })
    }

    /// A session that starts as this one is. It shares the memory pool and the cached rows.
    fn fork(&self) -> Session {
        Session {
            namespace: self.namespace.clone(),
            rules: self.rules.clone(),
            settings: self.settings.clone(),
            initial: self.initial.clone(),
            backend: self.backend.clone(),
            spark: self.spark.clone(),
            resources: self.resources.clone(),
            optimizing: self.optimizing,
            last_run: None,
        }
    }

    /// Runs a script, and gives the rows of its last statement.
    pub fn sql(&mut self, script: &str) -> Result<Rows> {
        let mut rows = Rows::none(Vec::new());
        for statement in Statement::parse_script("<sql>", script)? {
            rows.discard()?;
            rows = self.run(&statement)?;
        }
        Ok(rows)
    }

    /// Starts a query, or carries out any other statement.
    pub fn run(&mut self, statement: &Statement) -> Result<Rows> {
        self.start(statement).map_err(|error| statement.origin.locate(error))
    }

    fn start(&mut self, statement: &Statement) -> Result<Rows> {
        match &*statement.kind {
            _ if let Some(rows) = self.forward(statement)? => Ok(rows),
            StatementKind::Query(relation) => Ok(self.rows_of(relation)?.located(statement.origin.clone())),
            StatementKind::Report(report) => self.report(report),
            _ => self.define(statement).map(Rows::none),
        }
    }

    /// Starts a query.
    pub(crate) fn rows_of(&self, relation: &Relation) -> Result<Rows> {
        let (logical, reads, notices) = self.bind_to_run(relation, None)?;
        Ok(Rows::new(self.execute(&logical, &reads, notices)?, self.settings.zone))
    }

    pub(crate) fn bind(&self, relation: &Relation) -> Result<Query> {
        planforge_binder::bind(relation, &self.namespace.catalog, self.settings.mode)
    }

    fn execute(&self, logical: &Query, reads: &Reads, earlier: Vec<String>) -> Result<Running> {
        let Optimized { query: physical, mut warnings, .. } = self.optimize(logical)?;
        if self.resources.memory.given_limit().is_some() && !self.backend.bounds_memory() {
            warnings.push("This backend does not keep to the memory limit.".to_owned());
        }
        let batches = self.start_plan(&physical)?;
        let notices = Notices(reads.opened.iter().map(|(_, table)| table.clone()).collect());
        Ok(Running { batches, outputs: physical.outputs, warnings: [earlier, warnings].concat(), notices })
    }

    fn planning(&self) -> planforge_optimizer::Settings {
        self.planning_for(&*self.backend)
    }

    fn planning_for(&self, backend: &dyn Backend) -> planforge_optimizer::Settings {
        let Settings { mode, broadcast_threshold, as_written, .. } = self.settings;
        let usual = planforge_optimizer::Settings::new(backend.profile(), mode);
        planforge_optimizer::Settings { broadcast_threshold, as_written, ..usual }
    }

    fn optimize(&self, query: &Query) -> Result<Optimized> {
        let settings = self.planning();
        if self.optimizing {
            return planforge_optimizer::optimize(query, self.rules.set()?, &settings);
        }
        let query = planforge_optimizer::lower(query, &settings)?;
        Ok(Optimized { query, rules_applied: Vec::new(), rules_fired: Vec::new(), warnings: Vec::new() })
    }

    /// Names a file or folder of Parquet, CSV or JSON, in place of any table of that name. It is opened by the queries
    /// that name it.
    pub fn add_table(&mut self, name: &str, path: impl Into<PathBuf>) {
        self.namespace.add_path(name, &path.into());
    }

    /// Adds each file or folder in a folder as a table, named without its ending.
    pub fn add_data_folder(&mut self, folder: impl AsRef<Path>) -> Result<()> {
        self.namespace.add_folder(folder.as_ref())
    }

    /// Adds the rules of a file, or of every `*.rules` file in a folder.
    pub fn add_rules(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.rules.load(path.as_ref())
    }

    /// Reads again the files and folders of [`add_rules`](Session::add_rules). If one fails, the rules stay as they were.
    pub fn reload_rules(&mut self) -> Result<()> {
        self.rules = self.rules.reloaded()?;
        Ok(())
    }

    /// Switches off a rule, or all those of a file by its stem.
    pub fn disable_rule(&mut self, name: &str) -> Result<()> {
        self.rules.disable(name)
    }

    /// Changes one of Spark's settings, as `SET key=value` does. It is also what `RESET` goes back to.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.initial.set(key, value)?;
        self.change(|settings| settings.set(key, value))
    }

    fn change(&mut self, change: impl FnOnce(&mut Settings) -> Result<()>) -> Result<()> {
        change(&mut self.settings)?;
        self.resources.engine_plans = self.settings.as_written;
        self.settings.reading.threads = self.resources.threads.get();
        let catalog = &mut self.namespace.catalog;
        if (catalog.zone, &catalog.reading) != (self.settings.zone, &self.settings.reading) {
            catalog.expire(|reads| !reads.paths.is_empty());
        }
        (catalog.zone, catalog.reading) = (self.settings.zone, self.settings.reading.clone());
        self.follow_cluster();
        Ok(())
    }

    /// Chooses one of [`available_backends`](crate::available_backends), or `spark`. That one only plans until it has a
    /// [remote](Session::set_remote).
    pub fn set_backend(&mut self, name: &str) -> Result<()> {
        let is_remote = name == backends::SPARK;
        if !is_remote {
            self.backend = backends::named(name)?;
        }
        let was_remote = self.is_remote();
        self.namespace.catalog.expire(|_| is_remote != was_remote);
        self.namespace.catalog.cluster = is_remote.then(|| Arc::new(self.spark.clone()) as _);
        self.follow_cluster();
        Ok(())
    }

    /// Chooses how many worker threads a query may use.
    pub fn set_threads(&mut self, threads: NonZeroUsize) {
        self.resources.threads = threads;
        self.namespace.catalog.reading.threads = threads.get();
    }

    /// Bounds the memory of queries and cached rows, in bytes. Rows that are already cached keep the old bound.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.resources.memory = Pool::new(Some(bytes), Some(self.resources.memory.folder().to_owned()));
    }

    /// Chooses the folder for rows that do not fit the memory limit. The default is the system's temporary one.
    pub fn set_spill_folder(&mut self, folder: impl Into<PathBuf>) -> Result<()> {
        let folder = folder.into();
        if !folder.is_dir() {
            return Err(Error::new("PATH_NOT_FOUND", format!("There is no folder {} to spill to.", folder.display())));
        }
        self.resources.memory = Pool::new(self.resources.memory.given_limit(), Some(folder));
        Ok(())
    }

    /// Chooses what stops its work from now on.
    pub fn set_interrupt(&mut self, interrupt: Interrupt) {
        self.namespace.catalog.interrupt = interrupt.clone();
        self.resources.interrupt = interrupt;
    }

    /// What another thread can ask how far this session's query is.
    pub fn progress(&self) -> Progress {
        self.resources.progress.clone()
    }

    /// With `false`, planning does only what execution cannot do without.
    pub fn set_optimizing(&mut self, optimizing: bool) {
        self.optimizing = optimizing;
    }
}
