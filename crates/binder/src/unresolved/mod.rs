//! The plan that every front end builds: relations and expressions that hold names in place of columns, and no
//! types. Nodes are immutable and cheap to clone, so that a DataFrame can build on another.

mod expression;
mod foreign;
mod grouping_sets;
mod relation;
mod reshape;
mod window;

pub use expression::{Call, Expression, ExpressionKind};
pub use foreign::{ForeignRoutine, ForeignTable, Occasion};
pub use grouping_sets::GroupingSets;
use planforge_ir::{Error, Result, Span};
pub use relation::{
    Definition, Direction, Grouping, JoinConstraint, Ordering, Relation, RelationKind, SetOperator, SortItem,
};
pub use reshape::{Edit, LateralView, Pivot, Unpivot};
pub use window::{BoundSpec, FrameSpec, WindowSpec};

/// How the qualifier of a frame's columns starts. No one writes this.
const FRAME: &str = "\0frame ";

/// An identifier as it was written. Lookups ignore its case.
#[derive(Clone, Debug)]
pub struct Name {
    /// The identifier, without quotes.
    pub text: String,
    /// Its place in the script, if it came from one.
    pub span: Option<Span>,
}

impl Name {
    /// A name that came from no script.
    pub fn new(text: impl Into<String>) -> Name {
        Name { text: text.into(), span: None }
    }

    /// The qualifier of the columns that come, under their own names, from the [`Edit::Tag`] with this number. It makes
    /// PySpark's `df.a`.
    pub fn of_frame(tag: i64) -> Name {
        Name::new(format!("{FRAME}{tag}"))
    }

    /// The number, if it is such a qualifier.
    pub(crate) fn frame(&self) -> Option<i64> {
        self.text.strip_prefix(FRAME)?.parse().ok()
    }

    /// The place of a name of several parts.
    pub fn span_of(parts: &[Name]) -> Option<Span> {
        parts.iter().filter_map(|part| part.span).reduce(Span::cover)
    }

    /// A name of several parts as messages write it, such as `` `t`.`x` ``.
    pub fn quoted(parts: &[Name]) -> String {
        let written = parts.iter().filter(|part| part.frame().is_none());
        written.map(|part| format!("`{}`", part.text)).collect::<Vec<_>>().join(".")
    }

    /// The `t` of `default.t` or `spark_catalog.default.t`. There is no other schema.
    pub fn in_default_schema(parts: &[Name]) -> Option<&Name> {
        let (last, qualifier) = parts.split_last()?;
        let keys: Vec<String> = qualifier.iter().map(Name::key).collect();
        (keys == ["default"] || keys == ["spark_catalog", "default"]).then_some(last)
    }

    /// What lookups go by.
    pub(crate) fn key(&self) -> String {
        self.text.to_lowercase()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Name) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Name {}

impl std::hash::Hash for Name {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// The parts of `a.b`. A part with a dot in it stands in backticks, and any other character needs none.
pub fn name_parts(text: &str) -> Result<Vec<Name>> {
    let malformed = || {
        let message = format!("The name {text:?} has an empty part, or backticks that are not around a whole part.");
        Error::new("INVALID_ATTRIBUTE_NAME_SYNTAX", message)
    };
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        let (part, after) = match rest.strip_prefix('`') {
            Some(quoted) => {
                let mut is_open = true;
                let is_past = |character| {
                    is_open ^= character == '`';
                    !is_open && character != '`'
                };
                let end = quoted.find(is_past).unwrap_or(quoted.len());
                let inside = quoted[..end].strip_suffix('`').filter(|_| !is_open).ok_or_else(malformed)?;
                (inside.replace("``", "`"), &quoted[end..])
            }
            None => match rest.split_at(rest.find(['.', '`']).unwrap_or(rest.len())) {
                ("", _) => return Err(malformed()),
                (plain, after) => (plain.to_owned(), after),
            },
        };
        parts.push(Name::new(part));
        if after.is_empty() {
            return Ok(parts);
        }
        rest = after.strip_prefix('.').ok_or_else(malformed)?;
    }
}
