//! Makes saving a pipeline all or nothing. A client does that in steps: it asks to clear the path, writes the metadata as a
//! frame of text, and then saves each stage. The steps go to a temporary folder, which takes the path's place once it is whole.

use std::fs;
use std::path::Path;

use planforge::Result;
use planforge_binder::unresolved::Relation;
use planforge_connect_proto as proto;
use planforge_connect_proto::relation::RelType;
use planforge_ir::Value;
use planforge_memory::lock;
use planforge_ml::store::{self, unwritable};
use planforge_storage::Location;
use tempfile::TempDir;

use super::Models;
use crate::frames::{first_rows, values_of};
use crate::state::State;

#[derive(Default)]
pub struct Saving {
    /// The path that the client has asked to clear.
    cleared: Option<String>,
    /// A pipeline's path, and its files so far.
    pending: Option<(String, TempDir)>,
}

impl Models {
    pub(super) fn allow_overwrite(&self, path: &str) {
        lock(&self.saving).cleared = Some(path.trim_end_matches('/').to_owned());
    }

    /// Where a write to this path goes for now.
    pub(super) fn place(&self, path: &str) -> String {
        let redirected = |(root, files): &(String, TempDir)| {
            let rest = path.strip_prefix(root)?.trim_start_matches('/').strip_prefix("stages/")?;
            Some(files.path().join("stages").join(rest).display().to_string())
        };
        lock(&self.saving).pending.as_ref().and_then(redirected).unwrap_or_else(|| path.to_owned())
    }

    pub fn publish_if_whole(&self) -> Result<()> {
        let whole = lock(&self.saving).pending.take_if(|(_, files)| is_whole(files.path()));
        whole.iter().try_for_each(|(path, files)| {
            store::publish(path, true, |folder| copy(files.path(), folder).map_err(unwritable))
        })
    }
}

/// Where a frame's files go. If they are a pipeline's metadata, that begins to be saved.
pub fn place_of_write(
    state: &State,
    operation: &proto::WriteOperation,
    frame: &Relation,
    path: &str,
) -> Result<String> {
    let place = state.models.place(path);
    let is_one_file =
        matches!(operation.input.as_ref().and_then(|own| own.rel_type.as_ref()), Some(RelType::Repartition(_)));
    let Some(root) =
        path.strip_suffix("/metadata").filter(|_| place == path && is_one_file && operation.source() == "text")
    else {
        return Ok(place);
    };
    let (root, mut saving) = (root.trim_end_matches('/'), lock(&state.models.saving));
    let overwrites = saving.cleared.take().is_some_and(|cleared| cleared == root);
    let is_pipeline = |value: &Value| {
        let Value::String(text) = value else { return false };
        serde_json::from_str(text).is_ok_and(|json| store::stage_folders(&json).is_some())
    };
    if !overwrites && !values_of(&state.host, &first_rows(frame.clone(), 1))?.1.concat().iter().any(is_pipeline) {
        return Ok(place);
    }
    if !overwrites && Location::parse(root)?.kind()?.is_some() && !Location::parse(root)?.list()?.is_empty() {
        return Err(store::already_exists(root));
    }
    let (_, files) = saving.pending.insert((root.to_owned(), tempfile::tempdir().map_err(unwritable)?));
    Ok(files.path().join("metadata").display().to_string())
}

fn is_whole(folder: &Path) -> bool {
    let metadata = Location::parse(&folder.to_string_lossy()).and_then(|place| store::metadata(&place));
    metadata.is_ok_and(|json| {
        store::stage_folders(&json).unwrap_or_default().iter().all(|stage| is_whole(&folder.join(stage)))
    })
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    from.read_dir()?.try_for_each(|entry| {
        let (from, to) = entry.map(|entry| (entry.path(), to.join(entry.file_name())))?;
        if from.is_dir() { copy(&from, &to) } else { fs::copy(from, &to).and_then(|_| fs::File::open(to)?.sync_all()) }
    })
}
