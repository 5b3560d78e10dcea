//! A session as the Spark Connect server drives it: by unresolved plans. None of this is public API.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use arrow::array::RecordBatch;
use planforge_backend::{BatchStream, Interrupt, Progress};
use planforge_binder::unresolved::{Name, Relation, RelationKind};
use planforge_binder::{Catalog, CatalogEntry, Declaration, GLOBAL_VIEWS, HeldRows, Key, Lifetime, View};
use planforge_functions::{Nullability, Zone, layout};
use planforge_ir::{ColumnAllocator, DataType, Error, EvalMode, Output, Query, Result};
use planforge_ml::Engine;
use planforge_sql::{Arguments, IfExists, StatementKind};
use planforge_storage::{Format, Location, SaveMode, Source};

use super::cache::Prepared;
use super::definition::temporary_view;
use super::engine::OnSession;
use crate::memory::MemoryTable;
use crate::{Details, Explanation, Rows, Session, Statement};

/// More rows are read by several threads, and so keep their order only by their numbers.
const MOST_UNNUMBERED_ROWS: usize = 100_000;

/// A column of a frame, as Spark describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub data_type: DataType,
    /// Where it may hold NULL.
    pub nullability: Nullability,
    /// What a program has attached to it, as JSON.
    pub metadata: Option<Arc<str>>,
}

/// A session, with what a server needs beyond the public API.
pub struct Host(pub Session);

impl Deref for Host {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.0
    }
}

impl FrameColumn {
    /// A column without metadata.
    pub fn new(name: &str, data_type: DataType, nullability: Nullability) -> FrameColumn {
        FrameColumn { name: name.to_owned(), data_type, nullability, metadata: None }
    }
}

fn columns(query: &Query, declared: Vec<Declaration>) -> Vec<FrameColumn> {
    let column = |(Output { name, column }, (nullability, metadata)): (&Output, _)| FrameColumn {
        metadata,
        ..FrameColumn::new(name, column.data_type.clone(), nullability)
    };
    query.outputs.iter().zip(declared).map(column).collect()
}

impl Host {
    /// A session for a new client, which starts as this one is.
    pub fn for_client(&self) -> Host {
        let mut session = self.fork();
        session.resources.progress = Progress::default();
        session.spark.renew();
        session.follow_cluster();
        Host(session)
    }

    /// The session as it is now, for work that changes nothing and must hold up no other.
    pub fn snapshot(&self) -> Host {
        Host(self.fork())
    }

    /// The host and the port of the cluster, if that is the backend.
    pub fn remote(&self) -> Option<(&str, u16)> {
        self.spark.remote().filter(|_| self.is_remote()).map(|address| address.host_and_port())
    }

    /// Its names.
    pub fn catalog(&self) -> &Catalog {
        &self.namespace.catalog
    }

    /// Its names, to be changed.
    pub fn catalog_mut(&mut self) -> &mut Catalog {
        &mut self.namespace.catalog
    }

    /// The ANSI mode and the time zone.
    pub fn mode_and_zone(&self) -> (EvalMode, Zone) {
        (self.settings.mode, self.settings.zone)
    }

    /// Every setting that has a value.
    pub fn settings(&self) -> BTreeMap<String, String> {
        self.0.settings.all()
    }

    /// `SET`, or without a value `RESET`.
    pub fn configure(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        let initial = self.initial.clone();
        self.change(|settings| match value {
            Some(value) => settings.set(key, value),
            None => settings.with_reset(key, &initial).map(|reset| *settings = reset),
        })
    }

    /// The one statement of a text, and its relation if it is a query.
    pub fn parse(text: &str, arguments: &Arguments) -> Result<(Statement, Option<Relation>)> {
        let [statement] =
            <[Statement; 1]>::try_from(Statement::parse_with("<sql>", text, arguments)?).map_err(|all| {
                match all.len() {
                    0 => Error::new("PARSE_EMPTY_STATEMENT", "Syntax error, unexpected empty statement."),
                    _ => Error::new("PARSE_SYNTAX_ERROR", "Syntax error: only one statement can be run at a time."),
                }
            })?;
        let relation =
            if let StatementKind::Query(relation) = &*statement.kind { Some(relation.clone()) } else { None };
        Ok((statement, relation))
    }

    /// A relation's columns. Nothing is run.
    pub fn describe(&self, relation: &Relation) -> Result<Vec<FrameColumn>> {
        let (query, _, declared) = planforge_binder::bind_frame(relation, self.catalog(), self.0.settings.mode)?;
        Ok(columns(&query, declared))
    }

    /// A relation's logical plan, in which names do not count.
    pub fn logical_plan(&self, relation: &Relation) -> Result<Query> {
        Ok(planforge_binder::bind_frame(relation, self.catalog(), self.0.settings.mode)?.0)
    }

    /// Starts a query. If it has no columns, its rows have one all the same.
    pub fn start_frame(&self, relation: &Relation) -> Result<(Vec<FrameColumn>, Rows)> {
        let Prepared { logical, reads, declared, warnings } = self.prepare(relation, None)?;
        let rows = match logical.outputs.is_empty() {
            true => {
                let filler = planforge_sql::parse_expression("true")?;
                self.rows_of(&Relation::new(RelationKind::Project(relation.clone(), vec![filler]), None))?
            }
            false => Rows::new(self.execute(&logical, &reads, warnings)?, self.0.settings.zone),
        };
        Ok((columns(&logical, declared), rows))
    }

    /// What models are fitted on.
    pub fn engine(&self) -> impl Engine {
        OnSession(self)
    }

    /// Starts a query that another one reads while it runs. Where the backend cannot, the native one stands in.
    pub fn start_inner(&self, relation: &Relation, interrupt: &Interrupt) -> Result<BatchStream> {
        let mut inner = self.snapshot();
        inner.resources.progress = Progress::default();
        inner.set_interrupt(interrupt.clone());
        if !self.backend.runs_nested() {
            inner.set_backend(crate::backends::DEFAULT)?;
        }
        OnSession(&inner).start(relation)
    }

    /// A relation's plan before and after optimization.
    pub fn explain_frame(&self, relation: &Relation) -> Result<Explanation> {
        self.explain_relation(relation, Details::default())
    }

    /// The files that a relation reads.
    pub fn input_files(&self, relation: &Relation) -> Result<Vec<Location>> {
        let (_, reads, _) = planforge_binder::bind_frame(relation, self.catalog(), self.0.settings.mode)?;
        let files = reads.opened.iter().filter(|(source, _)| source.format != Format::Jdbc);
        let files = files.map(|(source, _)| planforge_storage::list_files(source, &self.context()));
        Ok(files.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The same files, with their columns if it takes reading them all to find those.
    pub fn pin(&self, source: &Source) -> Result<Source> {
        self.existing_files(&Name::new(source.paths.join(", ")), source)
    }

    /// Holds rows of these columns, which come in any Arrow layout.
    pub fn hold(&self, columns: &[FrameColumn], batches: Vec<RecordBatch>) -> Result<HeldRows> {
        let mut allocator = ColumnAllocator::default();
        let output =
            |own: &FrameColumn| Output { name: own.name.clone(), column: allocator.fresh("", own.data_type.clone()) };
        let outputs = Vec::from_iter(columns.iter().map(output));
        let is_numbered = batches.iter().map(RecordBatch::num_rows).sum::<usize>() > MOST_UNNUMBERED_ROWS;
        let working = batches.into_iter().map(|batch| {
            let arrays = batch
                .columns()
                .iter()
                .zip(columns)
                .map(|(array, own)| Ok(("", layout::to_working(array, &own.data_type)?)));
            Ok(RecordBatch::try_from_iter(arrays.collect::<Result<Vec<_>>>()?)?)
        });
        let table = MemoryTable::collect("local rows", &outputs, is_numbered, &self.resources.memory, working)?;
        Ok(HeldRows { table, is_numbered, nullability: columns.iter().map(|own| own.nullability.clone()).collect() })
    }

    /// Runs a query, and holds its rows.
    pub fn checkpoint(&self, relation: &Relation) -> Result<HeldRows> {
        Ok(self.compute("checkpoint", relation, None)?.0.rows)
    }

    /// The key of a cache for a relation whose columns' names differ. [`Catalog::forget`] frees it.
    pub fn cache_frame(&mut self, relation: &Relation) -> Result<Key> {
        self.cache_relation(relation)
    }

    /// Names a relation as a temporary view, which all sessions see if it is global.
    pub fn name_frame(&mut self, relation: &Relation, name: &str, is_global: bool, replaces: bool) -> Result<()> {
        if !is_global {
            return self.create_view(name, relation, if replaces { IfExists::Replace } else { IfExists::Fail });
        }
        let full_name = format!("{GLOBAL_VIEWS}.{name}");
        if !replaces && self.catalog().get(Lifetime::Permanent, &full_name).is_some() {
            return Err(Error::new("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", format!("`{name}` already exists.")));
        }
        let view =
            View::new(temporary_view(Name::new(&full_name), relation), self.catalog(), self.0.settings.mode, None)?;
        self.catalog_mut().insert(&full_name, CatalogEntry::View(view));
        Ok(())
    }

    /// Writes a relation's rows to the target's path, or as a table.
    pub fn write_frame(
        &mut self,
        relation: &Relation,
        (target, table): (&Source, Option<&str>),
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        match table {
            Some(name) => self.save_as_table(relation, name, target, partitioned_by, mode),
            None => self.save(relation, target, partitioned_by, mode),
        }
    }

    /// Adds a relation's rows to a table by position, or replaces its rows with them.
    pub fn insert_frame(
        &mut self,
        relation: &Relation,
        target: (&Source, &str),
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        self.insert_into(relation, target, partitioned_by, mode)
    }
}
