//! The statements of a script, as the session that executes them needs to see them.

use planforge_binder::ViewDefinition;
use planforge_binder::unresolved::{Name, Relation};
use planforge_ir::Span;

/// One statement of a script.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it asks for.
    pub kind: StatementKind,
    /// Its text, without the semicolon.
    pub span: Span,
}

/// What a statement asks for.
#[derive(Clone, Debug)]
pub enum StatementKind {
    /// The rows of a query.
    Query(Relation),
    /// `CREATE [TEMPORARY] VIEW … AS`.
    CreateView {
        /// The view.
        view: ViewDefinition,
        /// What to do if the name is taken.
        if_exists: IfExists,
    },
    /// `CREATE TEMPORARY VIEW … USING parquet OPTIONS (path '…')`.
    CreateFileView {
        /// The view.
        name: Name,
        /// The Parquet file or folder.
        path: String,
        /// What to do if the name is taken.
        if_exists: IfExists,
    },
    /// `CREATE TABLE … USING parquet`.
    CreateTable {
        /// The table.
        name: Name,
        /// The columns of `PARTITIONED BY`.
        partitioned_by: Vec<Name>,
        /// `LOCATION`, or the option `path`.
        location: Option<String>,
        /// The rows to write. Without a query the files are already there.
        query: Option<Relation>,
        /// What to do if the name is taken.
        if_exists: IfExists,
    },
    /// `DROP VIEW`.
    DropView {
        /// The view.
        name: Name,
        /// Whether a missing view is no error.
        if_exists: bool,
    },
    /// `DROP TABLE`.
    DropTable {
        /// The table.
        name: Name,
        /// Whether a missing table is no error.
        if_exists: bool,
    },
    /// `SET key=value`.
    Set {
        /// The setting.
        key: String,
        /// The text after the equals sign, trimmed.
        value: String,
    },
}

/// What a CREATE statement does when its name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// It fails.
    Fail,
    /// `OR REPLACE`.
    Replace,
    /// `IF NOT EXISTS`.
    Skip,
}
