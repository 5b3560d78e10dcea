//! Programs that are installed from conda-forge into the user's cache folder, unless the PATH has them.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::{command, run};

/// The tests take the path of SeaweedFS, their S3 server, from this variable, and otherwise look on the PATH.
pub const SEAWEED_VARIABLE: &str = "PLANFORGE_WEED";

/// A package's program, or None if there is no way to install it.
pub fn program(package: &str, name: &str) -> Result<Option<PathBuf>> {
    if let Some(found) = on_path(name) {
        return Ok(Some(found));
    }
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = cache.context("there is no home folder")?.join("planforge").join(package);
    let program = folder.join("bin").join(name);
    if !program.exists() {
        let Some(installer) = ["micromamba", "mamba", "conda"].into_iter().find_map(on_path) else {
            eprintln!("{package} is missing. Put `{name}` on the PATH, or `micromamba` to have it installed.");
            return Ok(None);
        };
        let channel = ["--override-channels", "--channel", "conda-forge"];
        run(command(installer)
            .args(["create", "--yes", "--quiet", "--prefix"])
            .arg(&folder)
            .args(channel)
            .arg(package))?;
    }
    Ok(Some(program))
}

/// Without it, the tests of S3 fail and the others still run.
pub fn seaweed() -> Result<Option<PathBuf>> {
    env::var_os(SEAWEED_VARIABLE).map_or_else(|| program("seaweedfs", "weed"), |given| Ok(Some(given.into())))
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}
