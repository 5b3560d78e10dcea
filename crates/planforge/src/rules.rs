//! A session's rules: the built-in ones, which a process loads once, and the user's files.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};

use planforge_ir::{Error, Result};
use planforge_optimizer::RuleSet;
use planforge_verify::Verdict;

use crate::statement::{read_text, unreadable};

/// What a rule says of itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleSummary {
    /// Its name.
    pub name: String,
    /// `scalar`, `normalize`, `explore` or `implement`.
    pub phase: &'static str,
    /// Its file: a built-in one's name, or the path that was given.
    pub file: String,
    /// Its sentence.
    pub sentence: String,
}

/// With the time that they took to load.
static BUILT_IN: LazyLock<(Result<RuleSet>, Duration)> = LazyLock::new(|| {
    let (start, mut set) = (Instant::now(), RuleSet::default());
    let loaded = planforge_rules::FILES.iter().try_for_each(|(name, text)| set.load(name, text));
    (loaded.map(|()| set), start.elapsed())
});

pub(crate) fn built_in() -> Result<&'static RuleSet> {
    BUILT_IN.0.as_ref().map_err(Error::clone)
}

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    /// None while they are just the built-in ones.
    changed: Option<RuleSet>,
    changes: Vec<Change>,
    files_time: Duration,
}

#[derive(Clone, Debug)]
enum Change {
    Load(PathBuf),
    Disable(String),
}

impl Rules {
    /// The built-in rules load on another thread, while this one parses its first query and reads footers.
    pub fn new() -> Rules {
        static STARTED: Once = Once::new();
        // Without a thread they load when they are needed.
        let load = || _ = LazyLock::force(&BUILT_IN);
        STARTED.call_once(|| drop(planforge_ir::spawn_detached(std::thread::Builder::new(), load)));
        Rules { changed: None, changes: Vec::new(), files_time: Duration::ZERO }
    }

    pub fn set(&self) -> Result<&RuleSet> {
        if let Some(set) = &self.changed { Ok(set) } else { built_in() }
    }

    /// Waits for them to be loaded.
    pub fn load_time(&self) -> Duration {
        BUILT_IN.1 + self.files_time
    }

    pub fn disable(&mut self, name: &str) -> Result<()> {
        let set = self.set()?.clone();
        self.changed.insert(set).disable(name)?;
        self.changes.push(Change::Disable(name.to_owned()));
        Ok(())
    }

    pub fn reloaded(&self) -> Result<Rules> {
        let mut rules = Rules::new();
        for change in &self.changes {
            match change {
                Change::Load(path) => rules.load(path)?,
                Change::Disable(name) => rules.disable(name)?,
            }
        }
        Ok(rules)
    }

    pub fn summaries(&self) -> Vec<RuleSummary> {
        let files = self.set().into_iter().flat_map(RuleSet::files);
        let rules = files.flat_map(|file| file.rules.iter().map(move |rule| (file, rule)));
        let summaries = rules.map(|(file, rule)| RuleSummary {
            name: rule.name.clone(),
            phase: rule.phase.name(),
            file: file.name.clone(),
            sentence: rule.sentence.clone(),
        });
        summaries.collect()
    }

    /// Checks a rule among the built-in ones alone, so that no other rule of the user's can have it blamed.
    pub fn check(&self, name: &str) -> Result<Verdict> {
        let (file, rule) = self.set()?.named(name)?;
        let mut set = built_in()?.clone();
        if set.named(name).is_err() {
            set.add_alone(file, rule);
        }
        planforge_verify::check_rule(&set, file, rule)
    }

    /// Adds all the rules at a path, or none.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let (mut set, start) = (self.set()?.clone(), Instant::now());
        for file in rule_files(path)? {
            set.load(&file.display().to_string(), &read_text(&file)?.replace("\r\n", "\n"))?;
        }
        self.changed = Some(set);
        self.changes.push(Change::Load(path.to_owned()));
        self.files_time += start.elapsed();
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
