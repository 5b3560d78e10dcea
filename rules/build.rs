//! Embeds the rule files, so that adding one needs no list edited.

use std::{env, fs, io, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=.");
    let mut paths =
        fs::read_dir(env::current_dir()?)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    // Checkouts that share a target folder share this list too, so it must not name the folder of one.
    let entry = |name| format!(r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {name:?}))),"#);
    let entries: String = paths.iter().filter_map(|path| path.file_name()).map(entry).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), format!("&[{entries}]"))?)
}
