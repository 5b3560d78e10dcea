//! Stages and pipelines in Spark's own layout: a line of JSON in `metadata`, what a model has learned as Parquet in `data`,
//! and a pipeline's stages in `stages`. The JSON's `sparkVersion` is the format's version.

mod data;

use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use planforge_ir::{Error, Result};
use planforge_storage::{EntryKind, Location, Writer};
use serde_json::{Value, json};

use crate::{Kind, Parameters, Stage};

/// The Spark whose layout is written.
const SPARK_VERSION: &str = "4.3.0";
/// Earlier ones kept a model's data and defaults otherwise.
const OLDEST_VERSION: u32 = 3;

/// Makes a folder appear whole, or not at all.
pub fn publish(path: &str, overwrites: bool, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let writer = Writer::begin(path)?;
    if !overwrites && writer.exists()? {
        return Err(already_exists(path));
    }
    writer.replace_with(fill)
}

/// The refusal to replace what is at a path.
pub fn already_exists(path: &str) -> Error {
    Error::new("PATH_ALREADY_EXISTS", format!("The path {path} already exists.")).with_help("use write().overwrite()")
}

/// The error for a file that cannot be made.
pub fn unwritable(cause: std::io::Error) -> Error {
    Error::new("TASK_WRITE_FAILED", format!("Cannot write a model: {cause}."))
}

fn damaged(place: &Location, fault: impl std::fmt::Display) -> Error {
    Error::new("FAILED_READ_FILE.NO_HINT", format!("{place} is no saved model: {fault}."))
}

fn write_metadata(folder: &Path, class: &str, uid: &str, [set, defaults]: [Value; 2]) -> Result<()> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let json = json!({
        "class": class, "timestamp": now, "sparkVersion": SPARK_VERSION, "uid": uid, "paramMap": set, "defaultParamMap": defaults,
    });
    let folder = folder.join("metadata");
    fs::create_dir_all(&folder).map_err(unwritable)?;
    let mut file = fs::File::create(folder.join("part-00000")).map_err(unwritable)?;
    std::io::Write::write_all(&mut file, format!("{json}\n").as_bytes())
        .and_then(|()| file.sync_all())
        .map_err(unwritable)
}

/// The JSON of what is saved at a place.
pub fn metadata(place: &Location) -> Result<Value> {
    let folder = place.join("metadata");
    if !matches!(folder.kind()?, Some(EntryKind::Folder)) {
        return Err(Error::new("PATH_NOT_FOUND", format!("There is no saved model at {place}.")));
    }
    let mut files = folder.list_files()?.into_iter().filter(|(name, size)| *size > 0 && !name.starts_with(['.', '_']));
    let (name, size) = files.next().ok_or_else(|| damaged(place, "its metadata is empty"))?;
    let json: Value =
        serde_json::from_slice(&folder.join(&name).get(0..size)?).map_err(|cause| damaged(place, cause))?;
    match json["sparkVersion"].as_str().and_then(|version| version.split('.').next()?.parse::<u32>().ok()) {
        Some(OLDEST_VERSION..) => Ok(json),
        _ => Err(Error::not_implemented(format_args!("A model of a Spark before {OLDEST_VERSION}, as at {place},"))),
    }
}

impl Stage {
    /// Writes its files under a new folder.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let names = self.kind.parameters().iter().map(|(name, _)| *name);
        let defaults = Parameters::from_iter(names.filter_map(|name| Some((name.to_owned(), self.default_of(name)?))));
        write_metadata(folder, &self.class(), &self.uid, [self.parameters.clone().into(), defaults.into()])?;
        self.learned.iter().try_for_each(|learned| data::write(learned, &folder.join("data")))
    }

    /// Reads one that we or Spark have saved.
    pub fn read(place: &Location) -> Result<Stage> {
        let json = metadata(place)?;
        let (kind, is_model) =
            Kind::of_class(json["class"].as_str().ok_or_else(|| damaged(place, "it names no class"))?)?;
        let stage = Stage::new(kind, json["uid"].as_str());
        let listed = |key: &str| json[key].as_object().cloned().unwrap_or_default();
        // What was a default then must still hold.
        let is_other = |(name, value): &(String, Value)| stage.default_of(name).as_ref() != Some(value);
        let defaults = Vec::from_iter(listed("defaultParamMap").into_iter().filter(is_other));
        let learned = is_model.then(|| data::read(kind, &place.join("data"))).transpose()?;
        let learned =
            learned.map(|own| own.ok_or_else(|| damaged(place, "its data is not that of its class"))).transpose()?;
        Ok(Stage { learned: learned.map(Into::into), ..stage.with(defaults)?.with(listed("paramMap"))? })
    }
}

/// The folders of a pipeline's stages, below its own, given its JSON. None if that is no pipeline's.
pub fn stage_folders(metadata: &Value) -> Option<Vec<String>> {
    let uids = metadata["paramMap"]["stageUids"].as_array()?;
    let digits = uids.len().to_string().len();
    let folder = |(place, uid): (usize, &Value)| {
        Some(format!("stages/{place:0digits$}_{}", uid.as_str().filter(|own| !own.contains('/'))?))
    };
    uids.iter().enumerate().map(folder).collect()
}

/// Writes a pipeline as PySpark does, under a new folder. It is a model if none of its stages is still to be fitted.
pub fn write_pipeline(stages: &[&Stage], folder: &Path) -> Result<()> {
    let is_model = stages.iter().all(|stage| stage.learned.is_some() || !stage.kind.learns());
    let name = if is_model { "PipelineModel" } else { "Pipeline" };
    let set = json!({"stageUids": Vec::from_iter(stages.iter().map(|stage| &stage.uid)), "language": "Python"});
    let folders =
        stage_folders(&json!({"paramMap": set})).ok_or_else(|| crate::illegal("A stage's uid has a slash"))?;
    let uid = format!("{name}_{:.12}", uuid::Uuid::new_v4().simple().to_string());
    write_metadata(folder, &format!("pyspark.ml.pipeline.{name}"), &uid, [set, json!({})])?;
    stages.iter().zip(folders).try_for_each(|(stage, own)| stage.write(&folder.join(own)))
}

/// The stages of a pipeline, with those of any pipelines among them. A single stage counts as a pipeline of one.
pub fn read_pipeline(place: &Location) -> Result<Vec<Stage>> {
    match stage_folders(&metadata(place)?) {
        Some(folders) => {
            Ok(folders.iter().map(|own| read_pipeline(&place.join(own))).collect::<Result<Vec<_>>>()?.concat())
        }
        None => Ok(vec![Stage::read(place)?]),
    }
}
