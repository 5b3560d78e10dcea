//! Embeds the rule files, so that adding one needs no list edited.

use std::{env, fs, io, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut paths =
        fs::read_dir(env::current_dir()?)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    let entry = |path: &Path| format!("({:?}, include_str!({path:?})),", path.file_name().unwrap_or_default());
    let entries: String = paths.iter().map(|path| entry(path)).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), format!("&[{entries}]"))?)
}
