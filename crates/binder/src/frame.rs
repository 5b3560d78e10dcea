//! What an expression can read, and which meaning of a name wins in each clause.

use std::collections::HashMap;

use planforge_ir::{Column, ColumnId, Error, Expr, Result};

use crate::aggregate::Aggregates;
use crate::binder::{Binder, Bound};
use crate::scope::{Attribute, Scope, unresolved_column};
use crate::unresolved::{Name, Relation};

/// Where an expression stands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Clause {
    /// Outside any query's rows: in VALUES or LIMIT, say. No subquery can stand here.
    #[default]
    Scalar,
    Where,
    On,
    Select,
    GroupBy,
    Having,
    OrderBy,
    /// The ORDER BY of an aggregate, which may call more aggregates.
    GroupedOrderBy,
}

/// A use of a column, kept so that one that turns out not to be grouped by can be shown.
pub(crate) struct Reference {
    pub column: ColumnId,
    pub name: Vec<Name>,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub clause: Clause,
    /// The columns of the FROM clause.
    pub input: Scope,
    /// The select list. While that is being bound, only its aliases so far.
    pub outputs: Scope,
    /// The column of each grouping key. A computed one is here only if an equal expression can take its place.
    pub keys: HashMap<Expr, Column>,
    /// Whether an alias hides a column that a computed key reads.
    pub has_shadowed_key: bool,
    pub aggregates: Aggregates,
    /// The subqueries of the select list. One that GROUP BY repeats must get the same columns, to be the same key.
    pub subqueries: Vec<(Relation, Bound)>,
    /// Whether an aggregate's arguments are being bound.
    pub is_in_aggregate: bool,
    /// The columns read outside aggregates since this was last emptied.
    pub references: Vec<Reference>,
}

/// From where a name is looked up.
#[derive(Clone, Copy)]
struct Viewpoint {
    is_in_aggregate: bool,
    is_in_subquery: bool,
}

impl Frame {
    pub fn new(clause: Clause, input: Scope) -> Frame {
        Frame { clause, input, ..Frame::default() }
    }

    fn resolve(&mut self, name: &[Name], from: Viewpoint) -> Result<Option<Attribute>> {
        let found = self.find(name, from)?.cloned();
        self.references.extend(found.iter().map(|found| Reference { column: found.column.id, name: name.to_vec() }));
        Ok(found)
    }

    fn find(&self, name: &[Name], from: Viewpoint) -> Result<Option<&Attribute>> {
        let input = self.input.find(name);
        let is_key = |found: &Attribute| self.keys.contains_key(&Expr::column(&found.column));
        match self.clause {
            Clause::Select if matches!(input, Ok(None)) && !from.is_in_subquery => self.lateral_alias(name, from),
            Clause::GroupBy if matches!(input, Ok(None)) && !from.is_in_subquery => self.outputs.find(name),
            Clause::Having if matches!(input, Ok(Some(found)) if is_key(found)) => input,
            Clause::Having | Clause::OrderBy | Clause::GroupedOrderBy if !from.is_in_aggregate => {
                match (self.outputs.find(name), input) {
                    (Ok(None), input) | (Err(_), input @ Ok(Some(_))) => input,
                    (Err(ambiguous), _) if self.clause != Clause::Having => {
                        Err(Error::new("UNRESOLVED_COLUMN.WITH_SUGGESTION", ambiguous.message()))
                    }
                    (output, _) => output,
                }
            }
            _ => input,
        }
    }

    fn lateral_alias(&self, name: &[Name], from: Viewpoint) -> Result<Option<&Attribute>> {
        let (class, fault) = match self.outputs.find(name) {
            Err(_) => ("AMBIGUOUS_LATERAL_COLUMN_ALIAS", "is ambiguous"),
            Ok(Some(_)) if from.is_in_aggregate => {
                ("UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_AGGREGATE_FUNC", "cannot be read by an aggregate")
            }
            found => return found,
        };
        Err(Error::new(class, format!("The lateral column alias {} {fault}.", Name::quoted(name))))
    }
}

impl Binder<'_> {
    /// The column with this name, in the query itself or else in the one around it.
    pub fn attribute(&mut self, name: &[Name]) -> Result<Attribute> {
        let is_in_aggregate = self.frame.is_in_aggregate;
        if let Some(found) = self.frame.resolve(name, Viewpoint { is_in_aggregate, is_in_subquery: false })? {
            return Ok(found);
        }
        let mut scopes = vec![&self.frame.input, &self.frame.outputs];
        if let Some(outer) = self.context.outer.filter(|_| self.frame.clause != Clause::Scalar) {
            let outer = &mut self.enclosing[outer];
            let from = Viewpoint { is_in_aggregate: is_in_aggregate || outer.is_in_aggregate, is_in_subquery: true };
            if let Some(found) = outer.resolve(name, from)? {
                return Ok(found);
            }
            scopes.push(&outer.input);
        }
        Err(unresolved_column(name, &scopes))
    }
}
