//! Functions and tables that a front end brings along with their code, such as a user's Python.

use std::fmt;
use std::sync::Arc;

use planforge_functions::Zone;
use planforge_ir::{Expr, Interrupt, Result, TableRef};

/// The circumstances of the query that is being bound. A view that holds foreign code is bound anew for each.
#[derive(Clone, Debug, Default)]
pub struct Occasion {
    /// The session time zone.
    pub zone: Zone,
    /// What stops the query.
    pub interrupt: Interrupt,
}

type Resolve = dyn Fn(Vec<Expr>, &Occasion) -> Result<Expr> + Send + Sync;
type Open = dyn Fn(&Occasion) -> Result<TableRef> + Send + Sync;

/// A function that types its own calls.
#[derive(Clone)]
pub struct ForeignRoutine {
    /// What the names of columns call it.
    pub name: String,
    /// The names of its last arguments, which are passed by keyword.
    pub keywords: Vec<String>,
    /// Whether it is an aggregate. Its one argument is then each group's rows, as an array of structs.
    pub is_aggregate: bool,
    /// Makes a call of it.
    pub resolve: Arc<Resolve>,
}

/// Opens a table for one query.
#[derive(Clone)]
pub struct ForeignTable(pub Arc<Open>);

impl PartialEq for ForeignRoutine {
    fn eq(&self, other: &ForeignRoutine) -> bool {
        Arc::ptr_eq(&self.resolve, &other.resolve)
    }
}

impl PartialEq for ForeignTable {
    fn eq(&self, other: &ForeignTable) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for ForeignRoutine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for ForeignTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ForeignTable")
    }
}
