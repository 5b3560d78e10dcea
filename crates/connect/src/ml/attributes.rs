//! What a client asks of a model, by the names of Spark's methods.

use planforge::{Error, Result};
use planforge_connect_proto as proto;
use planforge_connect_proto::expression::Literal;
use planforge_connect_proto::expression::literal::LiteralType;
use planforge_connect_proto::fetch::method::args::ArgsType;
use planforge_connect_proto::ml_command_result::ResultType;
use planforge_ir::DataType;
use planforge_ml::{Clusters, Kind, Learned, Stage};
use serde_json::{Value, json};

use super::literals::{self, of_json, of_matrix, of_vector};
use super::{Models, info};
use crate::failure::{malformed, required};

/// Spark lists a size for each of the `k` that were asked for, however few points there are.
const MOST_SIZES: u64 = 1_000_000;

/// The id under which a client asks for what belongs to no model.
const HELPER: &str = "______ML_CONNECT_HELPER______";

/// The methods, with a dot between them.
pub fn path(fetch: &proto::Fetch) -> String {
    Vec::from_iter(fetch.methods.iter().map(|own| own.method.as_str())).join(".")
}

pub fn unknown(path: &str) -> Error {
    Error::not_implemented(format_args!("The attribute `{path}` of this model"))
}

pub fn fetch(models: &Models, fetch: &proto::Fetch) -> Result<ResultType> {
    let args = fetch.methods.iter().flat_map(|method| &method.args);
    let args = Vec::from_iter(
        args.filter_map(|arg| if let ArgsType::Param(own) = arg.args_type.as_ref()? { Some(own) } else { None }),
    );
    match required(fetch.obj_ref.as_ref())? {
        helper if helper.id == HELPER => {
            help(models, &path(fetch), &args.into_iter().map(literals::json).collect::<Result<Vec<_>>>()?)
        }
        model if path(fetch) == "summary" => match models.kept(model)?.trained_on {
            Some(_) => Ok(ResultType::Summary(format!("{}.summary", model.id))),
            None => Err(Error::new("INVALID_ML_ARGUMENT", "No training summary is available for this model.")),
        },
        model => attribute(&models.get(model)?, &path(fetch), &args).map(ResultType::Param),
    }
}

fn help(models: &Models, method: &str, args: &[Value]) -> Result<ResultType> {
    let (uid, labels) = match (method, args) {
        ("handleOverwrite", [Value::String(path), _]) => {
            models.allow_overwrite(path);
            return Ok(ResultType::Param(of_json(&true.into())));
        }
        ("stringIndexerModelFromLabels", [uid, labels]) => (uid, json!([labels])),
        ("stringIndexerModelFromLabelsArray", [uid, labels]) => (uid, labels.clone()),
        _ => return Err(Error::not_implemented(format_args!("`{method}` of pyspark.ml"))),
    };
    let mut model = Stage::new(Kind::StringIndexer, uid.as_str());
    model.learned = Some(Learned::Labels(serde_json::from_value(labels).map_err(malformed)?).into());
    Ok(ResultType::OperatorInfo(info(models.keep(model, None))))
}

fn attribute(model: &Stage, path: &str, args: &[&Literal]) -> Result<Literal> {
    let value = match (model.learned.as_deref().ok_or_else(|| unknown(path))?, path) {
        (_, "toString") => json!(format!("{:?}Model: uid={}", model.kind, model.uid)),
        (Learned::Moments(own, _), "mean")
        | (Learned::Moments(_, own), "std")
        | (Learned::Extremes(own, _), "originalMin")
        | (Learned::Extremes(_, own), "originalMax") => return Ok(of_vector(own)),
        (Learned::Labels(all), "labelsArray") => json!(all),
        (Learned::Labels(all), "labels") if all.len() == 1 => json!(all[0]),
        (Learned::Clusters(own), "clusterCenterMatrix") => return Ok(of_matrix(&own.centers)),
        (Learned::Clusters(own), "numFeatures") => json!(own.centers[0].len()),
        (Learned::Clusters(own), "hasSummary") => json!(own.summary.is_some()),
        (Learned::Clusters(_), "predict") => json!(model.predict(literals::vector(required(args.first())?)?)?),
        (Learned::Clusters(Clusters { summary: Some(summary), .. }), _) => match path {
            "summary.trainingCost" => json!(summary.cost),
            "summary.numIter" => json!(summary.iterations),
            "summary.k" | "summary.featuresCol" | "summary.predictionCol" => model.get(&path["summary.".len()..]),
            "summary.clusterSizes" if model.get("k").as_u64() > Some(MOST_SIZES) => {
                return Err(planforge::Error::not_implemented(format_args!(
                    "A list of over {MOST_SIZES} cluster sizes"
                )));
            }
            "summary.clusterSizes" => {
                let sizes = summary.sizes.iter().copied().chain(std::iter::repeat(0));
                let sizes = sizes.take(model.get("k").as_u64().unwrap_or_default() as usize);
                return Ok(literals::list(
                    &DataType::Int64,
                    sizes.map(|size| literals::of(LiteralType::Long(size as i64))),
                ));
            }
            _ => return Err(unknown(path)),
        },
        _ => return Err(unknown(path)),
    };
    Ok(of_json(&value))
}
