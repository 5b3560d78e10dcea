//! What an expression can read, and which meaning of a name wins in each clause.

use std::collections::HashMap;

use planforge_ir::{Column, ColumnId, Error, Expr, Result};

use crate::aggregate::Aggregates;
use crate::binder::{Binder, Bound};
use crate::grouping_sets::GroupingCall;
use crate::scope::{Attribute, Scope, splits, unresolved_column};
use crate::title::Titles;
use crate::unresolved::{Expression, Name, Relation};
use crate::window::Windows;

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
    Qualify,
    /// In a generator of FROM, or among the keys and values of PIVOT and UNPIVOT.
    Reshape,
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
    pub windows: Windows,
    /// Whether a call with OVER is being bound.
    pub is_in_window: bool,
    pub groupings: Vec<GroupingCall>,
    /// The parameters of the lambdas being bound, outermost first.
    pub parameters: Vec<Column>,
    /// The lambdas so far. One that is written again must get the same parameters, to be the same expression.
    pub lambdas: Vec<(Expression, Vec<Column>)>,
    pub titles: Titles,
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

    /// Whether a call of an aggregate, a window function or `grouping` fills the column.
    pub fn produces(&self, id: ColumnId) -> bool {
        self.aggregates.produces(id)
            || self.windows.produces(id)
            || self.groupings.iter().any(|call| call.column.id == id)
    }

    fn resolve<'n>(&mut self, name: &'n [Name], from: Viewpoint) -> Result<Option<(Attribute, &'n [Name])>> {
        for (start, fields) in splits(name) {
            if let Some(found) = self.find(start, from)?.cloned() {
                self.references.push(Reference { column: found.column.id, name: name.to_vec() });
                return Ok(Some((found, fields)));
            }
        }
        Ok(None)
    }

    fn find(&self, name: &[Name], from: Viewpoint) -> Result<Option<&Attribute>> {
        let input = self.input.find(name);
        let is_key = |found: &Attribute| self.keys.contains_key(&Expr::column(&found.column));
        let is_grouped = !self.keys.is_empty() || !self.aggregates.calls.is_empty();
        match self.clause {
            Clause::Select if matches!(input, Ok(None)) && !from.is_in_subquery => self.lateral_alias(name, from),
            Clause::GroupBy | Clause::Qualify if matches!(input, Ok(None)) && !from.is_in_subquery => {
                self.outputs.find(name)
            }
            Clause::Qualify
                if is_grouped && !from.is_in_aggregate && !matches!(input, Ok(Some(found)) if is_key(found)) =>
            {
                self.outputs.find(name)?.map_or(input, |output| Ok(Some(output)))
            }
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
            Ok(Some(_)) if self.is_in_window => {
                ("UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_WINDOW", "cannot be read by a window function")
            }
            found => return found,
        };
        Err(Error::new(class, format!("The lateral column alias {} {fault}.", Name::quoted(name))))
    }
}

impl Binder<'_> {
    /// The column that the name starts with, in the query itself or else in the one around it, and the fields after it.
    pub fn attribute<'n>(&mut self, name: &'n [Name]) -> Result<(Attribute, &'n [Name])> {
        let is_in_aggregate = self.frame.is_in_aggregate;
        if let Some(found) = self.frame.resolve(name, Viewpoint { is_in_aggregate, is_in_subquery: false })? {
            return Ok(found);
        }
        let is_reaching = matches!(self.frame.clause, Clause::Where | Clause::OrderBy);
        let first = self.frame.input.earlier.as_deref().filter(|_| is_reaching);
        for earlier in std::iter::successors(first, |scope| scope.earlier.as_deref()) {
            if let Some((place, fields)) = earlier.locate(name)? {
                return Ok((earlier.attributes()[place].clone(), fields));
            }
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
