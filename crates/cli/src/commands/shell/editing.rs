//! The line editor: when an input is whole, what Tab offers, and what history keeps.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs, io, mem};

use arrow::array::AsArray;
use planforge::{Session, Statement};
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::{FileHistory, History};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::command;
use crate::failure::warn;

const USUAL_WIDTH: u16 = 80;
const HISTORY_ENTRIES: usize = 1000;
/// An input with one of these words may hold a credential, and is not written to the history's file.
const SECRET_WORDS: [&str; 4] = ["jdbc", "password", "secret", "token"];

pub struct Prompt<'a> {
    session: &'a RefCell<Session>,
    history: FileHistory,
    file: Option<PathBuf>,
    /// The terminal's, when the last input ended.
    pub width: u16,
}

impl Prompt<'_> {
    pub fn new(session: &RefCell<Session>) -> io::Result<Prompt<'_>> {
        let (mut history, file) = (FileHistory::new(), history_file());
        history.set_max_len(HISTORY_ENTRIES).map_err(io::Error::other)?;
        if let Some(Err(cause)) = file.as_ref().filter(|file| file.exists()).map(|file| history.load(file)) {
            warn(&[format!("The history cannot be read: {cause}.")]);
        }
        Ok(Prompt { session, history, file, width: USUAL_WIDTH })
    }

    /// The next whole input, or None after Ctrl-D. Ctrl-C drops what was typed.
    pub fn read(&mut self, prompt: &str) -> io::Result<Option<String>> {
        match self.edit(prompt) {
            Ok(input) => {
                if let Err(cause) = self.remember(&input) {
                    warn(&[format!("The history cannot be saved: {cause}.")]);
                    self.file = None;
                }
                Ok(Some(input))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(other) => Err(io::Error::other(other)),
        }
    }

    /// An editor takes Ctrl-C's signal for as long as it exists, so none is kept while a statement runs.
    fn edit(&mut self, prompt: &str) -> rustyline::Result<String> {
        let config = Config::builder().completion_type(CompletionType::List).build();
        let mut editor = Editor::with_history(config, mem::take(&mut self.history))?;
        editor.set_helper(Some(Names(self.session)));
        let input = editor.readline(prompt);
        self.history = mem::take(editor.history_mut());
        self.width = editor.dimensions().map_or(USUAL_WIDTH, |(columns, _)| columns);
        input
    }

    fn remember(&mut self, input: &str) -> rustyline::Result<()> {
        let lowered = input.to_lowercase();
        if !SECRET_WORDS.iter().any(|word| lowered.contains(word))
            && self.history.add(input)?
            && let Some(file) = &self.file
        {
            file.parent().into_iter().try_for_each(fs::create_dir_all)?;
            self.history.append(file)?;
        }
        Ok(())
    }
}

fn history_file() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("planforge/history"))
}

struct Names<'a>(&'a RefCell<Session>);

impl Names<'_> {
    /// One column of a report. A table that cannot be opened has no names to offer.
    fn listed(&self, report: &str, column: usize) -> Vec<String> {
        let batches = self.0.borrow_mut().sql(report).and_then(planforge::Rows::spelled).into_iter().flatten();
        let columns = Vec::from_iter(batches.map_while(Result::ok).map(|batch| batch.column(column).clone()));
        columns.iter().flat_map(|names| names.as_string::<i32>().iter().flatten().map(str::to_owned)).collect()
    }

    /// Tables, functions, and the columns of the tables that the input names. No other table is opened.
    fn in_sql(&self, input: &str) -> Vec<String> {
        let (tables, input) = (self.listed("SHOW TABLES", 1), input.to_lowercase());
        let named = tables.iter().filter(|table| input.contains(&table.to_lowercase()));
        let columns = named.flat_map(|table| self.listed(&format!("SHOW COLUMNS IN {}", quoted(table)), 0));
        let names = columns.chain(tables.iter().cloned());
        let written = names.map(|name| if name.chars().all(is_bare) { name } else { quoted(&name) });
        written.chain(self.listed("SHOW FUNCTIONS", 0)).collect()
    }
}

fn is_bare(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl Completer for Names<'_> {
    type Candidate = String;

    fn complete(&self, input: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &input[..cursor];
        let last_word = typed.trim_end_matches(|own: char| !own.is_whitespace()).len();
        let (start, names) = match typed[..last_word].trim() {
            "" if command::is_command(typed) => (last_word, command::names().map(str::to_owned).collect()),
            ".backend" => (last_word, planforge::backend_names().map(str::to_owned).collect()),
            ".why" => (last_word, self.0.borrow().rules().into_iter().map(|rule| rule.name).collect()),
            ".rules" => {
                let (start, paths) = FilenameCompleter::new().complete_path(input, cursor)?;
                return Ok((start, paths.into_iter().map(|path| path.replacement).collect()));
            }
            _ => {
                let before = typed.trim_end_matches(|own: char| own.is_alphanumeric() || own == '_');
                (before.strip_suffix('`').unwrap_or(before).len(), self.in_sql(input))
            }
        };
        let plain = |name: &str| name.trim_start_matches('`').to_lowercase();
        let begun = plain(&typed[start..]);
        // A name from a file must not steer the terminal.
        let fits = |name: &String| plain(name).starts_with(&begun) && !name.contains(char::is_control);
        Ok((start, BTreeSet::from_iter(names.into_iter().filter(fits)).into_iter().collect()))
    }
}

impl Validator for Names<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_whole = command::is_command(context.input()) || Statement::is_terminated(context.input());
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Names<'_> {
    type Hint = String;
}

impl Highlighter for Names<'_> {}

impl Helper for Names<'_> {}
