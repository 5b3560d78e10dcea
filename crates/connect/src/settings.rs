//! `spark.conf`. Beside the session's settings it holds those that only PySpark reads, and a program's own.

use std::collections::BTreeMap;

use planforge::{Error, Result};
use planforge_backend::Interrupt;
use planforge_connect_proto::KeyValue;
use planforge_connect_proto::config_request::operation::OpType;

use crate::sessions::Client;
use crate::state::State;

/// What PySpark asks for, with the values that it gets unless it sets others.
const CLIENTS: &[(&str, &str)] = &[
    ("spark.python.sql.dataFrameDebugging.enabled", "false"),
    ("spark.sql.connect.serverStacktrace.enabled", "false"),
    ("spark.sql.execution.arrow.maxRecordsPerBatch", "10000"),
    ("spark.sql.execution.arrow.pyspark.enabled", "true"),
    ("spark.sql.execution.arrow.pyspark.fallback.enabled", "true"),
    ("spark.sql.execution.arrow.pyspark.selfDestruct.enabled", "false"),
    ("spark.sql.execution.arrow.useLargeVarTypes", "false"),
    ("spark.sql.execution.pandas.convertToArrowArraySafely", "true"),
    ("spark.sql.execution.pandas.inferPandasDictAsMap", "false"),
    ("spark.sql.execution.pandas.structHandlingMode", "legacy"),
    ("spark.sql.execution.pyspark.binaryAsBytes", "true"),
    ("spark.sql.execution.pythonUDF.arrow.enabled", "true"),
    ("spark.sql.execution.pythonUDTF.arrow.enabled", "false"),
    ("spark.sql.pyspark.inferNestedDictAsStruct.enabled", "false"),
    ("spark.sql.pyspark.jvmStacktrace.enabled", "false"),
    ("spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled", "false"),
    ("spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled", "false"),
    ("spark.sql.repl.eagerEval.enabled", "false"),
    ("spark.sql.repl.eagerEval.maxNumRows", "20"),
    ("spark.sql.repl.eagerEval.truncate", "20"),
    ("spark.sql.session.localRelationBatchOfChunksSizeBytes", "1073741824"),
    ("spark.sql.session.localRelationCacheThreshold", "1048576"),
    ("spark.sql.session.localRelationChunkSizeBytes", "16777216"),
    ("spark.sql.session.localRelationChunkSizeRows", "10000"),
    ("spark.sql.session.localRelationSizeLimit", "3221225472"),
    ("spark.sql.stackTracesInDataFrameContext", "1"),
];

/// Defaults that the session has no use for, and a program may still read. The first two ask for plans uncompressed.
const DEFAULTS: [(&str, &str); 4] = [
    ("spark.connect.session.planCompression.defaultAlgorithm", "NONE"),
    ("spark.connect.session.planCompression.threshold", "-1"),
    ("spark.sql.adaptive.enabled", "true"),
    ("spark.sql.shuffle.partitions", "200"),
];

fn is_clients(key: &str) -> bool {
    CLIENTS.iter().any(|(known, _)| *known == key)
        || !["spark.", "planforge.", "fs."].iter().any(|start| key.starts_with(start))
}

fn all(state: &State) -> BTreeMap<String, String> {
    let defaults = CLIENTS.iter().chain(&DEFAULTS).map(|(key, value)| (key.to_string(), value.to_string()));
    defaults.chain(state.host.settings()).chain(state.client_settings.clone()).collect()
}

fn change(state: &mut State, key: String, value: Option<String>) -> Result<()> {
    match value {
        _ if !is_clients(&key) => return state.host.configure(&key, value.as_deref()),
        Some(value) => state.client_settings.insert(key, value),
        None => state.client_settings.remove(&key),
    };
    Ok(())
}

pub fn answer(client: &Client, request: OpType) -> Result<Vec<KeyValue>> {
    client.change(&Interrupt::default(), |state| {
        let known = all(state);
        let find = |key: String, default: Option<String>| KeyValue { value: known.get(&key).cloned().or(default), key };
        let get = |key: String| match find(key, None) {
            KeyValue { key, value: None } => {
                Err(Error::new("SQL_CONF_NOT_FOUND", format!("The setting `{key}` has no value.")))
            }
            found => Ok(found),
        };
        Ok(match request {
            OpType::Set(set) => {
                set.pairs.into_iter().try_for_each(|pair| change(state, pair.key, pair.value)).map(|()| Vec::new())?
            }
            OpType::Unset(unset) => {
                unset.keys.into_iter().try_for_each(|key| change(state, key, None)).map(|()| Vec::new())?
            }
            OpType::Get(request) => request.keys.into_iter().map(get).collect::<Result<_>>()?,
            OpType::GetOption(request) => request.keys.into_iter().map(|key| find(key, None)).collect(),
            OpType::GetWithDefault(request) => {
                request.pairs.into_iter().map(|pair| find(pair.key, pair.value)).collect()
            }
            OpType::GetAll(request) => {
                let unprefixed = |(key, value): (&String, &String)| {
                    Some(KeyValue { key: key.strip_prefix(request.prefix())?.to_owned(), value: Some(value.clone()) })
                };
                known.iter().filter_map(unprefixed).collect()
            }
            OpType::IsModifiable(request) => {
                let modifiable = |key: String| KeyValue {
                    value: Some((key.starts_with("spark.") && known.contains_key(&key)).to_string()),
                    key,
                };
                request.keys.into_iter().map(modifiable).collect()
            }
        })
    })
}
