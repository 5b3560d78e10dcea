//! A whole rule file: its version, its tables and its rules.

use planforge_ir::{Error, Result, Span};

use crate::reader::{self, Form};
use crate::{Rule, TableDeclaration, Vocabulary, check};

/// The newest version of the format. A file without `(version N)` is of version 1.
pub const FORMAT_VERSION: u32 = 1;

/// A parsed and checked file.
#[derive(Clone, Debug)]
pub struct RuleFile {
    /// Its path, as the user gave it.
    pub name: String,
    /// Its text, which all spans refer to.
    pub text: String,
    /// The tables that it declares.
    pub tables: Vec<TableDeclaration>,
    /// Its rules, in order.
    pub rules: Vec<Rule>,
}

impl RuleFile {
    /// Parses and checks a file. An error knows the file and the place.
    pub fn parse(name: &str, text: &str, vocabulary: &Vocabulary) -> Result<RuleFile> {
        let mut file = RuleFile { name: name.to_owned(), text: text.to_owned(), tables: Vec::new(), rules: Vec::new() };
        let added = reader::read(text).and_then(|forms| forms.iter().try_for_each(|form| file.add(form, vocabulary)));
        added.map_err(|error| error.in_file(name, text))?;
        Ok(file)
    }

    /// The file's name without its folder and extension.
    pub fn stem(&self) -> &str {
        std::path::Path::new(&self.name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(&self.name)
    }

    /// What is written at a place, on one line.
    pub fn quote(&self, span: Span) -> String {
        let lines = self.text[span.start..span.end].lines();
        let code = lines.map(|line| if line.contains('"') { line } else { line.split(';').next().unwrap_or(line) });
        code.map(str::trim).collect::<Vec<_>>().join(" ")
    }

    /// The number of the line on which a place starts.
    pub fn line(&self, span: Span) -> usize {
        self.text[..span.start].matches('\n').count() + 1
    }

    /// The error for a rule of `other` that has the name of this file's `first`.
    pub fn duplicate(&self, first: &Rule, second: &Rule, other: &RuleFile) -> Error {
        Error::new("RULE_ALREADY_EXISTS", format!("There is already a rule `{}`.", second.name))
            .at(second.span)
            .with_help(format!("the first is at {}:{}; give this one another name", self.name, self.line(first.span)))
            .in_file(&other.name, &other.text)
    }

    fn add(&mut self, form: &Form, vocabulary: &Vocabulary) -> Result<()> {
        match form.call() {
            Some(("rule", _, args)) => {
                let rule = check::rule(form, args, vocabulary)?;
                if let Some(first) = self.rules.iter().find(|first| first.name == rule.name) {
                    return Err(self.duplicate(first, &rule, self));
                }
                self.rules.push(rule);
            }
            Some(("table", _, args)) => {
                let table = TableDeclaration::parse(form, args)?;
                if self.tables.iter().any(|first| first.name.eq_ignore_ascii_case(&table.name)) {
                    let message = format!("The table `{}` is declared twice.", table.name);
                    return Err(args[0].error("TABLE_OR_VIEW_ALREADY_EXISTS", message));
                }
                self.tables.push(table);
            }
            Some(("version", _, args)) => check_version(form, args)?,
            Some((name, head, _)) => {
                let error = head.error("RULE_UNKNOWN_NAME", format!("A file holds rules and tables, not `{name}`."));
                return Err(error.suggest(name, ["rule", "table", "version"]));
            }
            None => return Err(form.malformed("Expected (rule …) or (table …).")),
        }
        Ok(())
    }
}

fn check_version(form: &Form, args: &[Form]) -> Result<()> {
    let version = if let [number] = args { number.word().and_then(|word| word.parse::<u32>().ok()) } else { None };
    match version {
        Some(1..=FORMAT_VERSION) => Ok(()),
        Some(version) => Err(form.error(
            "RULE_VERSION_UNSUPPORTED",
            format!("This file is of version {version}, and this planforge reads up to version {FORMAT_VERSION}."),
        )),
        None => Err(form.malformed("A version is written as (version 1).")),
    }
}
