//! What the cluster does besides answering a query: it writes files and tables, keeps rows, and runs statements on its
//! own catalog.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use planforge_backend::Interrupt;
use planforge_connect_proto::command::CommandType;
use planforge_connect_proto::execute_plan_response::ResponseType;
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::write_operation::{self, SaveType, save_table::TableSaveMethod};
use planforge_connect_proto::{self as proto, batches};
use planforge_ir::{Error, Field, Output, Query, Result, TableRef};
use planforge_storage::{SaveMode, Source};

use crate::statement::sql;
use crate::table::{Place, absolute, format_name};
use crate::{SparkBackend, numbered};

/// Where a write goes.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    /// The one path of its source.
    Path,
    /// A table of the cluster's catalog, as by `saveAsTable`.
    NewTable(&'a str),
    /// One that exists there, as by `insertInto`.
    Table(&'a str),
}

impl SparkBackend {
    /// The last result that a command gives.
    fn command(&self, command: CommandType, interrupt: &Interrupt) -> Result<Option<ResponseType>> {
        let plan = proto::plan::OpType::Command(proto::Command { command_type: Some(command) });
        self.client()?.execute(plan, interrupt)?.try_fold(None, |last, response| {
            let is_result = |own: &ResponseType| {
                matches!(own, ResponseType::SqlCommandResult(_) | ResponseType::CheckpointCommandResult(_))
            };
            Ok(response?.response_type.filter(is_result).or(last))
        })
    }

    /// Writes a physical plan's rows, in the format and with the options of `target`.
    pub fn write(
        &self,
        query: &Query,
        (target, destination): (&Source, Destination),
        partitioned_by: Vec<String>,
        mode: SaveMode,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let table = |name: &str, method: TableSaveMethod| {
            SaveType::Table(write_operation::SaveTable { table_name: name.to_owned(), save_method: method.into() })
        };
        let mut options = target.options.clone();
        let save_type = match destination {
            Destination::Path => SaveType::Path(absolute(&target.paths[0])?),
            Destination::NewTable(name) => {
                options.extend(
                    target.paths.first().map(|path| absolute(path)).transpose()?.map(|path| ("path".to_owned(), path)),
                );
                table(name, TableSaveMethod::SaveAsTable)
            }
            Destination::Table(name) => table(name, TableSaveMethod::InsertInto),
        };
        let mode = match mode {
            SaveMode::Append => write_operation::SaveMode::Append,
            SaveMode::Overwrite => write_operation::SaveMode::Overwrite,
            SaveMode::ErrorIfExists => write_operation::SaveMode::ErrorIfExists,
            SaveMode::Ignore => write_operation::SaveMode::Ignore,
        };
        let operation = proto::WriteOperation {
            input: Some(self.message("", query)?),
            source: Some(format_name(target.format).to_owned()),
            save_type: Some(save_type),
            mode: mode.into(),
            partitioning_columns: partitioned_by,
            options,
            ..Default::default()
        };
        self.command(CommandType::WriteOperation(operation), interrupt).map(drop)
    }

    /// Has the cluster compute a physical plan's rows, and keep them as long as the table lives.
    pub fn keep(&self, name: &str, query: &Query, interrupt: &Interrupt) -> Result<TableRef> {
        let command = proto::CheckpointCommand {
            relation: Some(self.message("", &numbered(query))?),
            local: true,
            eager: true,
            storage_level: None,
        };
        let Some(ResponseType::CheckpointCommandResult(proto::CheckpointCommandResult { relation: Some(kept) })) =
            self.command(CommandType::CheckpointCommand(command), interrupt)?
        else {
            return Err(Error::internal("Spark did not say where it keeps the rows."));
        };
        let field =
            |own: &Output| Field { name: own.name.clone(), data_type: own.column.data_type.clone(), nullable: true };
        let fields = query.outputs.iter().map(field);
        Ok(self.table_at(name, Place::Kept(kept), fields.collect(), None))
    }

    /// Runs a statement that is `start`, and then any physical plan. Gives its rows, if it has any columns.
    pub fn statement(
        &self,
        start: &str,
        query: Option<&Query>,
        interrupt: &Interrupt,
    ) -> Result<Option<(SchemaRef, Vec<RecordBatch>)>> {
        let input = query.map_or_else(|| Ok(sql(start.to_owned())), |query| self.message(start, query))?;
        let result = self.command(
            CommandType::SqlCommand(proto::SqlCommand { input: Some(input), ..Default::default() }),
            interrupt,
        )?;
        let Some(ResponseType::SqlCommandResult(result)) = result else { return Ok(None) };
        let Some(RelType::LocalRelation(rows)) = result.relation.and_then(|relation| relation.rel_type) else {
            return Ok(None);
        };
        Ok(rows.data.map(|data| batches::decode(&data)).transpose()?.filter(|(schema, _)| !schema.fields().is_empty()))
    }
}
