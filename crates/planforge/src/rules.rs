//! A session's rules: the built-in ones, which a process loads once, and the user's files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use planforge_ir::{Error, Result};
use planforge_optimizer::RuleSet;

use crate::statement::{read_text, unreadable};

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub set: RuleSet,
    pub load_time: Duration,
}

impl Rules {
    pub fn built_in() -> Result<Rules> {
        static BUILT_IN: LazyLock<Result<Rules>> = LazyLock::new(|| {
            let (start, mut set) = (Instant::now(), RuleSet::default());
            planforge_rules::FILES.iter().try_for_each(|(name, text)| set.load(name, text))?;
            Ok(Rules { set, load_time: start.elapsed() })
        });
        BUILT_IN.clone()
    }

    /// Adds all the rules at a path, or none.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let (start, mut set) = (Instant::now(), self.set.clone());
        for file in rule_files(path)? {
            set.load(&file.display().to_string(), &read_text(&file)?.replace("\r\n", "\n"))?;
        }
        self.set = set;
        self.load_time += start.elapsed();
        Ok(())
    }
}

fn rule_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|cause| unreadable(path, &cause))?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".rules") && !name.starts_with('.')
    });
    files.sort();
    if files.is_empty() {
        return Err(Error::new("PATH_NOT_FOUND", format!("There is no *.rules file in {}.", path.display())));
    }
    Ok(files)
}
