//! Creates, writes and drops tables of files. A statement that fails leaves the session and the table as they were.

use std::path::Path;

use planforge_backend_spark::Destination;
use planforge_binder::unresolved::{Name, Relation, RelationKind};
use planforge_binder::{CatalogEntry, ColumnDefinition, Files, Lifetime};
use planforge_ir::{Error, EvalMode, Operator, Result, TableRef, Value};
use planforge_sql::{IfExists, Matching, TableDefinition, TableName};
use planforge_storage::{Context, Format, Location, Replaced, SaveMode, Source, Writer, check_writable};

use super::insert::{default_expression, whole_insert};
use super::partitions::keys_of;
use crate::Session;
use crate::memory::field_of;
use crate::rows::Running;

impl Session {
    pub(super) fn context(&self) -> Context {
        self.namespace.catalog.context(self.settings.mode)
    }

    pub(super) fn open(&self, name: &Name, source: &Source) -> Result<TableRef> {
        match source.format {
            Format::Jdbc => self.namespace.catalog.database(source)?.open(),
            _ => planforge_storage::open(&name.text, source, &self.context()),
        }
    }

    /// Checks that files can be read. Inferring the columns of CSV and JSON reads all of them, so it is done once.
    pub(super) fn existing_files(&self, name: &Name, source: &Source) -> Result<Source> {
        if source.paths.is_empty() && source.format != Format::Jdbc {
            let error = Error::new("UNABLE_TO_INFER_SCHEMA", format!("`{}` names no files.", name.text));
            return Err(error.at(name.span).with_help("add OPTIONS (path '…')"));
        }
        let (table, source) = (self.namespace.catalog.open(&name.text, source, self.settings.mode)?, source.clone());
        let is_inferred = source.schema.is_none() && matches!(source.format, Format::Csv | Format::Json);
        Ok(if is_inferred { with_columns_of(&table, source) } else { source })
    }

    pub(super) fn create_table(&mut self, table: &TableDefinition) -> Result<Vec<String>> {
        let TableDefinition { name, source, columns, partitioned_by, query } = table;
        if source.format == Format::Jdbc {
            return self.create_database_table(table);
        }
        if columns.is_empty() && query.is_none() {
            if let Some(column) = partitioned_by.first() {
                let message = "The partitions of existing files are found by themselves: leave PARTITIONED BY out.";
                return Err(Error::new("SPECIFY_PARTITION_IS_NOT_ALLOWED", message).at(column.span));
            }
            let source = self.existing_files(name, source)?;
            let source =
                with_columns_of(&self.namespace.catalog.open(&name.text, &source, self.settings.mode)?, source);
            self.namespace.catalog.insert(&name.text, CatalogEntry::Files(Files { source, ..Files::default() }));
            return Ok(Vec::new());
        }
        let mut files = Files { columns: columns.clone(), ..self.placed(name, source)? };
        let mut warnings = Vec::new();
        if let Some(query) = query.as_ref().filter(|_| self.is_remote()) {
            let is_empty =
                Path::new(&files.source.paths[0]).read_dir().is_ok_and(|mut entries| entries.next().is_none());
            let mode = if is_empty { SaveMode::Append } else { SaveMode::ErrorIfExists };
            let written = self.save_on_cluster(query, (&mut files.source, Destination::Path), partitioned_by, mode);
            warnings = written
                .map_err(|error| if error.class() == "PATH_ALREADY_EXISTS" { taken(&files.source) } else { error })?;
        } else if let Some(query) = query {
            let writer = vacant(&files.source)?;
            warnings = self.write_query(writer, query, &mut files.source, partitioned_by, &Replaced::Everything)?;
        } else {
            columns.iter().try_for_each(|column| self.default_of(column).map(drop))?;
            move_last(&mut files.columns, partitioned_by, |column| &column.name.text)?;
            files.source.schema = Some(files.columns.iter().map(ColumnDefinition::field).collect());
            files.source.partition_fields = partitioned_by.len();
            files.source = self.prepare_folder(name, &files)?;
        }
        self.namespace.catalog.insert(&name.text, CatalogEntry::Files(files));
        Ok(warnings)
    }

    /// A new table's files, which are in the warehouse unless they have a path.
    fn placed(&self, name: &Name, source: &Source) -> Result<Files> {
        let mut files = Files { source: source.clone(), is_managed: source.paths.is_empty(), ..Files::default() };
        if files.is_managed {
            if name.text.is_empty() || !name.text.chars().all(|own| own.is_alphanumeric() || own == '_') {
                let message = format!("`{}` cannot name a table's folder: use letters, digits and _.", name.text);
                return Err(Error::new("INVALID_SCHEMA_OR_RELATION_NAME", message).at(name.span));
            }
            files
                .source
                .paths
                .push(Location::parse(self.settings.warehouse())?.join(&name.text.to_lowercase()).to_string());
        }
        Ok(files)
    }

    /// Makes the folder of a table with declared columns, unless the table names files that are there. Gives the
    /// source with the partition columns that those have.
    fn prepare_folder(&self, name: &Name, Files { source, is_managed, .. }: &Files) -> Result<Source> {
        check_writable(source)?;
        if !is_managed {
            match self.open(name, source) {
                Err(error) if error.class() == "PATH_NOT_FOUND" => {}
                opened => return Ok(with_columns_of(&opened?, source.clone())),
            }
        }
        vacant(source)?.clear(source, &Replaced::Everything, &self.context())?;
        Ok(source.clone())
    }

    /// A column's default, which must be a constant.
    pub(super) fn default_of(&self, column: &ColumnDefinition) -> Result<Value> {
        let row = Relation::new(RelationKind::Values(vec![vec![default_expression(column)]]), None);
        let bound = planforge_binder::bind(&row, &self.namespace.catalog, EvalMode::Ansi).map_err(|error| {
            let message =
                format!("The default of `{}` is no constant of its type. {}", column.name.text, error.message());
            Error::new("INVALID_DEFAULT_VALUE.DATA_TYPE", message)
        })?;
        match bound.plan.operator() {
            Operator::Values(values) => Ok(values.rows[0][0].clone()),
            _ => Err(Error::internal("VALUES did not bind to constants.")),
        }
    }

    /// Forgets a name. The files go too if they are in the warehouse.
    pub(super) fn drop_name(&mut self, name: &TableName, is_view: bool, if_exists: bool) -> Result<()> {
        let Some(((key, lifetime), entry)) = self.namespace.to_drop(name, is_view, if_exists)? else { return Ok(()) };
        if let CatalogEntry::Files(Files { source, is_managed: true, .. }) = entry.clone() {
            Writer::begin(&source.paths[0])?.remove()?;
            self.expire_path(&source.paths[0]);
        }
        self.namespace.catalog.remove(lifetime, &key);
        Ok(())
    }

    /// Writes a query's rows to the target's one path.
    pub(crate) fn save(
        &mut self,
        query: &Relation,
        target: &Source,
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        if target.format == Format::Jdbc {
            return self.save_in_database(query, target, partitioned_by, mode);
        }
        let [path] = &target.paths[..] else { return Err(Error::new("PATH_NOT_FOUND", "A write needs one path.")) };
        if self.is_remote() {
            return self.save_on_cluster(query, (&mut target.clone(), Destination::Path), partitioned_by, mode);
        }
        let writer = Writer::begin(path)?;
        let replaced = match (mode, writer.exists()?) {
            (SaveMode::Ignore, true) => return Ok(Vec::new()),
            (SaveMode::ErrorIfExists, true) => {
                let error = Error::new("PATH_ALREADY_EXISTS", format!("The path {path} already exists."));
                return Err(error.with_help("write in the mode overwrite or append"));
            }
            (SaveMode::Overwrite, _) => self.overwritten(target, vec![None; partitioned_by.len()])?,
            _ => Replaced::Nothing,
        };
        self.write_query(writer, query, &mut target.clone(), partitioned_by, &replaced)
    }

    /// Writes a query's rows as a table. An append matches columns by name, and an overwrite makes the table anew.
    pub(crate) fn save_as_table(
        &mut self,
        query: &Relation,
        name: &str,
        target: &Source,
        partitioned_by: &[Name],
        mode: SaveMode,
    ) -> Result<Vec<String>> {
        let table = TableName { name: Name::new(name), is_qualified: true };
        if self.is_clusters(&table) {
            return self.save_on_cluster(
                query,
                (&mut target.clone(), Destination::NewTable(name)),
                partitioned_by,
                mode,
            );
        }
        if self.is_remote() && mode == SaveMode::Overwrite {
            return Err(Error::not_implemented(format_args!(
                "On Spark, replacing `{name}`, which is not in the cluster's catalog,"
            )));
        }
        let if_exists = if mode == SaveMode::ErrorIfExists { IfExists::Fail } else { IfExists::Skip };
        let is_new = self.namespace.admits(Lifetime::Permanent, &table.name, if_exists)?;
        let old = match mode {
            _ if is_new => None,
            SaveMode::Ignore | SaveMode::ErrorIfExists => return Ok(Vec::new()),
            SaveMode::Append | SaveMode::Overwrite => Some(self.namespace.files(&table, "saveAsTable")?.clone()),
        };
        if target.format == Format::Jdbc && (mode != SaveMode::Append || is_new) {
            let warnings = self.save_in_database(query, target, partitioned_by, mode)?;
            self.namespace
                .catalog
                .insert(name, CatalogEntry::Files(Files { source: target.clone(), ..Files::default() }));
            return Ok(warnings);
        }
        if let (SaveMode::Append, Some(old)) = (mode, &old) {
            let opened = self.open(&table.name, &old.source)?;
            let keys = keys_of(&opened).iter().map(|key| Name::new(&key.name));
            let is_elsewhere = !target.paths.is_empty() && target.paths != old.source.paths;
            if is_elsewhere || !partitioned_by.is_empty() && !keys.eq(partitioned_by.iter().cloned()) {
                let message = format!("The table `{name}` has another location or other partition columns.");
                return Err(Error::new("UNSUPPORTED_INSERT.NOT_ALLOWED", message));
            }
            return self.insert(&planforge_sql::Insert { table, ..whole_insert(query, name, false, Matching::Name) });
        }
        let mut files = self.placed(&table.name, target)?;
        let is_own = old.as_ref().is_some_and(|old| old.source.paths == files.source.paths);
        let (writer, replaced) = match mode {
            SaveMode::Overwrite if is_own || !files.is_managed => {
                (Writer::begin(&files.source.paths[0])?, Replaced::Everything)
            }
            SaveMode::Append if !files.is_managed => (Writer::begin(&files.source.paths[0])?, Replaced::Nothing),
            _ => (vacant(&files.source)?, Replaced::Everything),
        };
        let warnings = self.write_query(writer, query, &mut files.source, partitioned_by, &replaced)?;
        self.namespace.catalog.insert(name, CatalogEntry::Files(files));
        Ok(warnings)
    }

    /// Writes a query's rows, and gives the target their columns: a folder named `k=007` does not say that it is text.
    fn write_query(
        &mut self,
        writer: Writer,
        query: &Relation,
        target: &mut Source,
        partitioned_by: &[Name],
        replaced: &Replaced,
    ) -> Result<Vec<String>> {
        let (mut logical, reads, warnings) = self.bind_to_run(query, None)?;
        move_last(&mut logical.outputs, partitioned_by, |output| &output.name)?;
        target.schema = Some(logical.outputs.iter().map(field_of).collect());
        target.partition_fields = partitioned_by.len();
        check_writable(target)?;
        let running = self.execute(&logical, &reads, warnings)?;
        self.write(writer, target, replaced, running)
    }

    pub(super) fn write(
        &mut self,
        writer: Writer,
        target: &Source,
        replaced: &Replaced,
        Running { mut batches, warnings, notices, .. }: Running,
    ) -> Result<Vec<String>> {
        let mut target = target.clone();
        self.settings.complete(&mut target);
        writer.write(
            &target,
            replaced,
            &self.context(),
            (self.resources.threads, &self.resources.memory),
            &mut batches,
        )?;
        self.expire_path(&target.paths[0]);
        Ok([warnings, notices.take()].concat())
    }
}

/// The source with the columns that it has now, whatever its files and folders will say after a write.
pub(super) fn with_columns_of(table: &TableRef, source: Source) -> Source {
    Source {
        schema: Some(table.fields().to_vec()),
        partition_fields: table.partition_field_count(),
        shown_order: Some(table.shown_order()).filter(|order| !order.is_sorted()),
        ..source
    }
}

fn vacant(source: &Source) -> Result<Writer> {
    let writer = Writer::begin(&source.paths[0])?;
    if writer.is_vacant()? { Ok(writer) } else { Err(taken(source)) }
}

fn taken(source: &Source) -> Error {
    let message = format!("Cannot create a table at {}, which exists and is not empty.", source.paths[0]);
    Error::new("LOCATION_ALREADY_EXISTS", message).with_help("choose another place, or remove it")
}

pub(super) fn move_last<T>(columns: &mut [T], partitioned_by: &[Name], name_of: impl Fn(&T) -> &String) -> Result<()> {
    for (moved, Name { text, span }) in partitioned_by.iter().enumerate() {
        match columns.iter().position(|column| name_of(column).to_lowercase() == text.to_lowercase()) {
            Some(place) if place + moved < columns.len() => columns[place..].rotate_left(1),
            Some(_) => {
                let message = format!("The partition column `{text}` is named twice.");
                return Err(Error::new("COLUMN_ALREADY_EXISTS", message).at(*span));
            }
            None => {
                let error = Error::new("COLUMN_NOT_DEFINED_IN_TABLE", format!("The table has no column `{text}`."));
                return Err(error.at(*span).suggest(text, columns.iter().map(|column| name_of(column).as_str())));
            }
        }
    }
    Ok(())
}
