//! `pyspark.ml`. A client keeps each stage's parameters and sends them with every request, and we keep what models have learned.

mod attributes;
mod literals;
mod saving;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use planforge::{Error, Result};
use planforge_binder::unresolved::{Expression, ExpressionKind, Relation, RelationKind};
use planforge_connect_proto::expression::literal::LiteralType;
use planforge_connect_proto::ml_command::{Command, write};
use planforge_connect_proto::ml_command_result::{MlOperatorInfo, ResultType, ml_operator_info};
use planforge_connect_proto::ml_relation::{MlType, transform};
use planforge_connect_proto::{self as proto};
use planforge_ir::Value;
use planforge_memory::lock;
use planforge_ml::{Kind, Stage, store, vectors};
use planforge_storage::Location;
use uuid::Uuid;

pub use self::saving::place_of_write;
use crate::failure::{malformed, required};
use crate::frames::written_column;
use crate::state::State;

/// One session's models, by the ids that its client knows them by.
#[derive(Clone, Default)]
pub struct Models {
    fitted: Arc<Mutex<HashMap<String, Kept>>>,
    saving: Arc<Mutex<saving::Saving>>,
}

#[derive(Clone)]
struct Kept {
    model: Stage,
    /// A 4.0 client does not send this again when it asks for the predictions of a summary.
    trained_on: Option<Relation>,
}

impl Models {
    fn get(&self, reference: &proto::ObjectRef) -> Result<Stage> {
        Ok(self.kept(reference)?.model)
    }

    fn kept(&self, reference: &proto::ObjectRef) -> Result<Kept> {
        let missing =
            || Error::new("CONNECT_ML.CACHE_INVALID", "The model is not one of this session's, or was deleted.");
        lock(&self.fitted).get(&reference.id).cloned().ok_or_else(missing)
    }

    fn keep(&self, model: Stage, trained_on: Option<Relation>) -> ml_operator_info::Type {
        let id = Uuid::new_v4().to_string();
        lock(&self.fitted).insert(id.clone(), Kept { model, trained_on });
        ml_operator_info::Type::ObjRef(proto::ObjectRef { id })
    }
}

fn operator(written: &proto::MlOperator, parameters: Option<&proto::MlParams>) -> Result<Stage> {
    Stage::new(Kind::of_class(&written.name)?.0, Some(&written.uid)).with(literals::parameters(parameters)?)
}

fn info(r#type: ml_operator_info::Type) -> MlOperatorInfo {
    MlOperatorInfo { r#type: Some(r#type), ..Default::default() }
}

pub fn run(state: &State, command: &proto::MlCommand) -> Result<proto::MlCommandResult> {
    let (models, engine) = (&state.models, state.host.engine());
    let result = match required(command.command.as_ref())? {
        Command::Fit(fit) => {
            let estimator = operator(required(fit.estimator.as_ref())?, fit.params.as_ref())?;
            let rows = state.convert(required(fit.dataset.as_ref())?)?;
            let model = estimator.fit(&engine, &rows)?;
            let has_summary = model.kind == Kind::KMeans;
            Some(ResultType::OperatorInfo(info(models.keep(model, has_summary.then_some(rows)))))
        }
        Command::Evaluate(own) => {
            let evaluator = operator(required(own.evaluator.as_ref())?, own.params.as_ref())?;
            let score = evaluator.evaluate(&engine, &state.convert(required(own.dataset.as_ref())?)?)?;
            Some(ResultType::Param(literals::of(LiteralType::Double(score))))
        }
        Command::Fetch(fetch) => Some(attributes::fetch(models, fetch)?),
        Command::Write(own) => {
            let stage = match required(own.r#type.as_ref())? {
                write::Type::Operator(written) => operator(written, own.params.as_ref())?,
                write::Type::ObjRef(model) => models.get(model)?.with(literals::parameters(own.params.as_ref())?)?,
            };
            if own.options.get("format").is_some_and(|format| format != "internal") {
                return Err(Error::not_implemented("Saving a model in another format than Spark's own"));
            }
            store::publish(&models.place(&own.path), own.should_overwrite(), |folder| stage.write(folder))?;
            models.publish_if_whole().map(|()| None)?
        }
        Command::Read(read) => {
            Some(ResultType::OperatorInfo(load(models, required(read.operator.as_ref())?, &read.path)?))
        }
        Command::Delete(delete) => {
            let mut ids = Vec::from_iter(delete.obj_refs.iter().map(|model| model.id.as_str()));
            ids.retain(|id| delete.evict_only() || lock(&models.fitted).remove(*id).is_some());
            Some(ResultType::OperatorInfo(info(ml_operator_info::Type::ObjRef(proto::ObjectRef { id: ids.join(",") }))))
        }
        Command::CleanCache(_) => {
            let count = lock(&models.fitted).drain().count();
            Some(ResultType::Param(literals::of(LiteralType::Integer(count as i32))))
        }
        Command::CreateSummary(_) | Command::GetCacheInfo(_) | Command::GetModelSize(_) => {
            return Err(Error::not_implemented("Inspecting the cache of models"));
        }
    };
    Ok(proto::MlCommandResult { result_type: result })
}

fn load(models: &Models, wanted: &proto::MlOperator, path: &str) -> Result<MlOperatorInfo> {
    Kind::of_class(&wanted.name)?;
    let stage = Stage::read(&Location::parse(path)?)?;
    if stage.class() != wanted.name {
        return Err(Error::new(
            "INVALID_ML_ARGUMENT",
            format!("{path} holds a {}, and no {}.", stage.class(), wanted.name),
        ));
    }
    let (uid, params) = (Some(stage.uid.clone()), Some(literals::of_parameters(stage.parameters())));
    let r#type =
        if stage.learned.is_some() { models.keep(stage, None) } else { ml_operator_info::Type::Name(stage.class()) };
    Ok(MlOperatorInfo { uid, params, ..info(r#type) })
}

/// A transformation, or the rows of a model's summary.
pub fn relation<'a>(
    state: &State,
    written: &'a proto::MlRelation,
    convert: impl FnOnce(&'a proto::Relation) -> Result<Relation>,
) -> Result<Relation> {
    match required(written.ml_type.as_ref())? {
        MlType::Transform(step) => {
            let stage = match required(step.operator.as_ref())? {
                transform::Operator::Transformer(own) => operator(own, step.params.as_ref())?,
                transform::Operator::ObjRef(own) => {
                    state.models.get(own)?.with(literals::parameters(step.params.as_ref())?)?
                }
            };
            stage.transform(&state.host.engine(), &convert(required(step.input.as_deref())?)?)
        }
        MlType::Fetch(fetch) => {
            let Kept { model, trained_on } = state.models.kept(required(fetch.obj_ref.as_ref())?)?;
            let predictions = match written.model_summary_dataset.as_deref() {
                Some(sent) => convert(sent)?,
                None => model.transform(&state.host.engine(), required(trained_on.as_ref())?)?,
            };
            match attributes::path(fetch).as_str() {
                "summary.predictions" => Ok(predictions),
                "summary.cluster" => {
                    let cluster = written_column(model.get("predictionCol").as_str().unwrap_or_default())?;
                    Ok(Relation::new(RelationKind::Project(predictions, vec![cluster]), None))
                }
                other => Err(attributes::unknown(other)),
            }
        }
    }
}

/// `array_to_vector` has one argument, and `vector_to_array` also the type of the elements.
pub fn vector_function(args: &[Expression]) -> Result<Expression> {
    match args {
        [array] => Ok(vectors::from_array(array.clone())),
        [vector, element] if let ExpressionKind::Literal(Value::String(element), _) = element.kind() => {
            vectors::to_array(vector.clone(), element)
        }
        _ => Err(malformed("a function of vectors has the wrong arguments")),
    }
}
