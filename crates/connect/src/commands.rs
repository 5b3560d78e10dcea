//! What a client asks for its effect: SQL statements, writes, views and checkpoints.

use planforge::{Error, Result, Rows};
use planforge_backend::Interrupt;
use planforge_binder::unresolved::{Name, name_parts};
use planforge_connect_proto::command::CommandType;
use planforge_connect_proto::execute_plan_response::{ResponseType, SqlCommandResult};
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::write_operation::{self, SaveType, save_table::TableSaveMethod};
use planforge_connect_proto::{self as proto, batches};
use planforge_storage::SaveMode;
use uuid::Uuid;

use crate::failure::required;
use crate::frames::{Converter, function, source};
use crate::ml;
use crate::sessions::Client;
use crate::state::State;

pub fn run(client: &Client, interrupt: &Interrupt, command: &CommandType) -> Result<Option<ResponseType>> {
    let refused = match command {
        CommandType::SqlCommand(command) => {
            let relation = Some(sql(client, interrupt, required(command.input.as_ref())?)?);
            return Ok(Some(ResponseType::SqlCommandResult(SqlCommandResult { relation })));
        }
        CommandType::WriteOperation(operation) => {
            return client.change(interrupt, |state| write(state, operation)).map(|()| None);
        }
        CommandType::CreateDataframeView(view) => {
            let name = single_name(&view.name)?;
            return client.change(interrupt, |state| {
                let frame = state.convert(required(view.input.as_ref())?)?;
                state.host.name_frame(&frame, &name, view.is_global, view.replace).map(|()| None)
            });
        }
        CommandType::CheckpointCommand(command) => {
            let (state, relation_id) = (client.snapshot(interrupt), Uuid::new_v4().to_string());
            let rows = state.host.checkpoint(&state.convert(required(command.relation.as_ref())?)?)?;
            client.change(interrupt, |state| Ok(state.checkpoints.insert(relation_id.clone(), rows)))?;
            let relation = Some(proto::CachedRemoteRelation { relation_id });
            return Ok(Some(ResponseType::CheckpointCommandResult(proto::CheckpointCommandResult { relation })));
        }
        CommandType::RemoveCachedRemoteRelationCommand(command) => {
            let id = &required(command.relation.as_ref())?.relation_id;
            return client.change(interrupt, |state| Ok(state.checkpoints.remove(id))).map(|_| None);
        }
        CommandType::RegisterFunction(written) => {
            return client.change(interrupt, |state| {
                let (name, routine) = (written.function_name.to_lowercase(), function(state, written)?.routine()?);
                let catalog = state.host.catalog_mut();
                let replaces = catalog.foreign.insert(name, routine).is_some();
                catalog.expire(|_| replaces);
                Ok(None)
            });
        }
        CommandType::MlCommand(command) => {
            return ml::run(&client.snapshot(interrupt), command)
                .map(|result| Some(ResponseType::MlCommandResult(result)));
        }
        CommandType::RegisterTableFunction(_) => "Registering a user-defined table function",
        CommandType::RegisterDataSource(_) => "Registering a Python data source",
        CommandType::WriteOperationV2(_) => "`writeTo`",
        CommandType::MergeIntoTableCommand(_) => "`mergeInto`",
        CommandType::PipelineCommand(_) => "A declarative pipeline",
        CommandType::GetResourcesCommand(_) | CommandType::CreateResourceProfileCommand(_) => "A resource profile",
        CommandType::ExecuteExternalCommand(_) | CommandType::Extension(_) => "An extension of Spark Connect",
        CommandType::WriteStreamOperationStart(_)
        | CommandType::StreamingQueryCommand(_)
        | CommandType::StreamingQueryManagerCommand(_)
        | CommandType::StreamingQueryListenerBusCommand(_) => "Structured Streaming",
    };
    Err(Error::not_implemented(refused))
}

/// The table that a name with any of `spark_catalog.default.` before it stands for.
pub fn single_name(text: &str) -> Result<String> {
    match &name_parts(text)?[..] {
        [name] => Ok(name.text.clone()),
        parts => Name::in_default_schema(parts).map(|name| name.text.clone()).ok_or_else(|| {
            Error::not_implemented(format_args!(
                "The name {}, which is not in the schema `default`,",
                Name::quoted(parts)
            ))
        }),
    }
}

/// The frame that `spark.sql` gives: a query itself, once it is known to be sound, or the rows of any other statement.
fn sql(client: &Client, interrupt: &Interrupt, frame: &proto::Relation) -> Result<proto::Relation> {
    let state = client.snapshot(interrupt);
    if let Some(RelType::Sql(sql)) = &frame.rel_type {
        let (statement, query) = Converter::new(&state).statement(sql)?;
        if let Some(query) = query {
            state.host.describe(&query).map_err(|error| error.in_file("<sql>", &sql.query))?;
            return Ok(frame.clone());
        }
        return local_frame(&state, client.change(interrupt, |state| state.host.run(&statement))?);
    }
    state.host.describe(&state.convert(frame)?).map(|_| frame.clone())
}

fn local_frame(state: &State, rows: Rows) -> Result<proto::Relation> {
    (state.warn)(rows.warnings());
    let schema = rows.schema();
    let data = batches::encode(&schema, &rows.collect::<Result<Vec<_>>>()?)?;
    Ok(proto::Relation {
        common: None,
        rel_type: Some(RelType::LocalRelation(proto::LocalRelation { data: Some(data), schema: None })),
    })
}

fn write(state: &mut State, operation: &proto::WriteOperation) -> Result<()> {
    let unsupported = [
        (operation.bucket_by.is_some(), "`bucketBy`"),
        (!operation.sort_column_names.is_empty(), "`sortBy`"),
        (!operation.clustering_columns.is_empty(), "`clusterBy`"),
        (operation.with_schema_evolution, "`withSchemaEvolution`"),
    ];
    if let Some((_, what)) = unsupported.iter().find(|(is_used, _)| *is_used) {
        return Err(Error::not_implemented(what));
    }
    let frame = state.convert(required(operation.input.as_ref())?)?;
    if operation.source() == "noop" {
        return state.host.start_frame(&frame)?.1.discard();
    }
    let mode = match operation.mode() {
        write_operation::SaveMode::Append => SaveMode::Append,
        write_operation::SaveMode::Overwrite => SaveMode::Overwrite,
        write_operation::SaveMode::Ignore => SaveMode::Ignore,
        write_operation::SaveMode::ErrorIfExists | write_operation::SaveMode::Unspecified => SaveMode::ErrorIfExists,
    };
    let (paths, table) = match &operation.save_type {
        Some(SaveType::Path(path)) => (std::slice::from_ref(path), None),
        Some(SaveType::Table(table)) => (&[][..], Some((single_name(&table.table_name)?, table.save_method()))),
        None => (&[][..], None),
    };
    let mut target = source(operation.source(), paths, &operation.options)?;
    if let [path] = &mut target.paths[..] {
        *path = ml::place_of_write(state, operation, &frame, path)?;
    }
    let partitioned_by = Vec::from_iter(operation.partitioning_columns.iter().map(Name::new));
    let warnings = match &table {
        Some((name, TableSaveMethod::InsertInto)) => {
            state.host.insert_frame(&frame, (&target, name), &partitioned_by, mode)?
        }
        _ => state.host.write_frame(
            &frame,
            (&target, table.as_ref().map(|(name, _)| name.as_str())),
            &partitioned_by,
            mode,
        )?,
    };
    (state.warn)(&warnings);
    state.models.publish_if_whole()
}
