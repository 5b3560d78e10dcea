//! What a client can ask of a frame without running it, and the marks that cache one.

use std::hash::BuildHasher;

use planforge::{Error, Result};
use planforge_backend::Interrupt;
use planforge_connect_proto::analyze_plan_request::Analyze;
use planforge_connect_proto::analyze_plan_response::{self as response, Result as Answer};
use planforge_connect_proto::relation::RelType;
use planforge_connect_proto::{self as proto, types};
use planforge_ir::Query;
use planforge_storage::Location;

use crate::failure::{malformed, required};
use crate::schema;
use crate::sessions::Client;

/// The release of Spark whose answers we give.
const SPARK_VERSION: &str = "4.3.0";

/// `MEMORY_AND_DISK_DESER`, which is what every level comes to here.
const DEFAULT_LEVEL: proto::StorageLevel =
    proto::StorageLevel { use_disk: true, use_memory: true, use_off_heap: false, deserialized: true, replication: 1 };

fn root(plan: &Option<proto::Plan>) -> Result<&proto::Relation> {
    match required(plan.as_ref().and_then(|plan| plan.op_type.as_ref()))? {
        proto::plan::OpType::Root(frame) => Ok(frame),
        proto::plan::OpType::Command(_) => Err(malformed("a command has no schema")),
        proto::plan::OpType::CompressedOperation(_) => Err(Error::not_implemented("A compressed plan")),
    }
}

pub fn analyze(client: &Client, request: &Analyze) -> Result<Answer> {
    let interrupt = Interrupt::default();
    let state = client.snapshot(&interrupt);
    let (host, convert) = (&state.host, |plan| state.convert(root(plan)?));
    Ok(match request {
        Analyze::Schema(own) => {
            Answer::Schema(response::Schema { schema: Some(schema::message(&host.describe(&convert(&own.plan)?)?)) })
        }
        Analyze::TreeString(own) => {
            let levels = usize::try_from(own.level()).ok().filter(|levels| *levels > 0).unwrap_or(usize::MAX);
            Answer::TreeString(response::TreeString {
                tree_string: schema::tree(&host.describe(&convert(&own.plan)?)?, levels),
            })
        }
        Analyze::Explain(own) => {
            let plans = host.explain_frame(&convert(&own.plan)?)?;
            let rules = if plans.rules_applied.is_empty() { "none".to_owned() } else { plans.rules_applied.join(", ") };
            let (before, after) = (plans.before, plans.after);
            let explain_string = format!(
                "== Analyzed Logical Plan ==\n{before}\n== Physical Plan ==\n{after}\nRules applied: {rules}\n"
            );
            Answer::Explain(response::Explain { explain_string })
        }
        Analyze::IsLocal(own) => {
            host.describe(&convert(&own.plan)?)?;
            Answer::IsLocal(response::IsLocal {
                is_local: matches!(root(&own.plan)?.rel_type, Some(RelType::LocalRelation(_))),
            })
        }
        Analyze::IsStreaming(own) => {
            convert(&own.plan).map(|_| Answer::IsStreaming(response::IsStreaming { is_streaming: false }))?
        }
        Analyze::InputFiles(own) => {
            let url = |file: &Location| match file.local().map(std::path::absolute) {
                Some(Ok(path)) => format!("file://{}", path.display()),
                _ => file.to_string(),
            };
            Answer::InputFiles(response::InputFiles {
                files: host.input_files(&convert(&own.plan)?)?.iter().map(url).collect(),
            })
        }
        Analyze::SparkVersion(_) => Answer::SparkVersion(response::SparkVersion { version: SPARK_VERSION.to_owned() }),
        Analyze::DdlParse(own) => {
            let (data_type, nullability) = schema::parse(&own.ddl_string)?;
            Answer::DdlParse(response::DdlParse { parsed: Some(types::encode(&data_type, &nullability)) })
        }
        Analyze::JsonToDdl(own) => Answer::JsonToDdl(response::JsonToDdl {
            ddl_string: schema::ddl(&schema::columns(schema::parse(&own.json_string)?)),
        }),
        Analyze::SameSemantics(own) => {
            let (first, second) = (convert(&own.target_plan)?, convert(&own.other_plan)?);
            let is_same = essence(host.logical_plan(&first)?) == essence(host.logical_plan(&second)?);
            Answer::SameSemantics(response::SameSemantics { result: is_same || first == second })
        }
        Analyze::SemanticHash(own) => {
            let hash =
                foldhash::fast::FixedState::default().hash_one(essence(host.logical_plan(&convert(&own.plan)?)?));
            Answer::SemanticHash(response::SemanticHash { result: hash as i32 })
        }
        Analyze::Persist(own) => {
            let (frame, level) = (required(own.relation.as_ref())?, own.storage_level.unwrap_or(DEFAULT_LEVEL));
            client.change(&interrupt, |state| state.persist(frame, level))?;
            Answer::Persist(response::Persist {})
        }
        Analyze::Unpersist(own) => {
            client.change(&interrupt, |state| required(own.relation.as_ref()).map(|frame| state.unpersist(frame)))?;
            Answer::Unpersist(response::Unpersist {})
        }
        Analyze::GetStorageLevel(own) => {
            let none = proto::StorageLevel { replication: 1, ..Default::default() };
            let level = state.cache_of(required(own.relation.as_ref())?).map_or(none, |(_, level)| level);
            Answer::GetStorageLevel(response::GetStorageLevel { storage_level: Some(level) })
        }
    })
}

/// A query without its names.
fn essence(query: Query) -> (planforge_ir::Plan, Vec<planforge_ir::Column>) {
    (query.plan, query.outputs.into_iter().map(|output| output.column).collect())
}
