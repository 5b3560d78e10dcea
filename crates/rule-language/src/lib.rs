//! The parser and type checker of rule files.
//!
//! Loading refuses only what is malformed. Whether a rule is right is for the rule checker to find out.

mod check;
mod file;
mod reader;
mod rule;
mod table;
mod vocabulary;

pub use file::{FORMAT_VERSION, RuleFile};
pub use rule::{Callee, Constant, Example, Pattern, Phase, Rule, Slot, Step, Term, TermKind};
pub use table::{DeclaredCondition, TableDeclaration};
pub use vocabulary::{Access, JOIN_KINDS, Signature, Type, Vocabulary};
