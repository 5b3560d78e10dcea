//! Finds tables and their files, in name order and with Spark's rules for what to skip. No file is opened.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use planforge_ir::{Error, Result};

/// A folder that has data files directly in it.
pub(crate) struct Leaf {
    /// The names of the folders that lead to it from the table's root.
    pub folders: Vec<String>,
    /// Each file's path and size.
    pub files: Vec<(PathBuf, u64)>,
}

/// Each file or folder in a `--data` folder, as table name and path. Opens nothing.
pub fn list_tables(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let table = |(name, path): (String, PathBuf)| match name.rsplit_once('.') {
        Some((stem, extension)) if extension.eq_ignore_ascii_case("parquet") || !path.is_dir() => {
            (stem.to_owned(), path)
        }
        _ => (name, path),
    };
    Ok(visible_entries(folder)?.into_iter().map(table).collect())
}

/// The data files at or under a path.
pub(crate) fn leaves(root: &Path) -> Result<Vec<Leaf>> {
    let metadata = fs::metadata(root).map_err(|cause| listing_error(root, &cause))?;
    if !metadata.is_dir() {
        return Ok(vec![Leaf { folders: Vec::new(), files: vec![(root.to_owned(), metadata.len())] }]);
    }
    let mut leaves = Vec::new();
    walk(root, &mut Vec::new(), &mut leaves)?;
    Ok(leaves)
}

fn walk(folder: &Path, folders: &mut Vec<String>, leaves: &mut Vec<Leaf>) -> Result<()> {
    let mut files = Vec::new();
    for (name, path) in visible_entries(folder)? {
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_dir() => {
                refuse_loop(&path, folders.len() + 1)?;
                folders.push(name);
                walk(&path, folders, leaves)?;
                folders.pop();
            }
            // Spark passes over empty files, and those that Hadoop is still copying.
            Ok(metadata) if metadata.len() == 0 || name.ends_with("._COPYING_") => {}
            Ok(metadata) => files.push((path, metadata.len())),
            // A dangling link to a file is a fault only for a query that needs its partition.
            Err(cause) if cause.kind() == ErrorKind::NotFound && !name.contains('=') => files.push((path, 0)),
            Err(cause) => return Err(listing_error(&path, &cause)),
        }
    }
    if !files.is_empty() {
        leaves.push(Leaf { folders: folders.clone(), files });
    }
    Ok(())
}

fn refuse_loop(folder: &Path, depth: usize) -> Result<()> {
    if !folder.is_symlink() {
        return Ok(());
    }
    let target = folder.canonicalize().map_err(|cause| listing_error(folder, &cause))?;
    let mut walked = folder.ancestors().skip(1).take(depth);
    if walked.any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target))) {
        let message = format!("The link {} leads back to a folder that holds it.", folder.display());
        return Err(Error::new("CONFLICTING_DIRECTORY_STRUCTURES", message));
    }
    Ok(())
}

fn visible_entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).map_err(|cause| listing_error(folder, &cause))? {
        let entry = entry.map_err(|cause| listing_error(folder, &cause))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let hidden = name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
        if !hidden {
            entries.push((name, entry.path()));
        }
    }
    entries.sort();
    Ok(entries)
}

fn listing_error(path: &Path, cause: &io::Error) -> Error {
    match cause.kind() {
        ErrorKind::NotFound => Error::new("PATH_NOT_FOUND", format!("Path does not exist: {}.", path.display())),
        _ => Error::new("FAILED_READ_FILE.NO_HINT", format!("Cannot list {}: {cause}.", path.display())),
    }
}
