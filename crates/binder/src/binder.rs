//! The state of binding one statement, and the walk over its relations.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::time::SystemTime;

use planforge_functions::{Localizer, Nullabilities, Zone};
use planforge_ir::{
    ColumnAllocator, ColumnId, Error, EvalMode, Limit, Operator, Output, Plan, Query, Result, SortKey, with_stack,
};

use crate::definition::BoundDefinition;
use crate::frame::{Clause, Frame};
use crate::scope::{Attribute, LOST_FRAME, Scope};
use crate::unresolved::{Expression, Name, Relation, RelationKind};
use crate::{Catalog, Lifetime, Reads};

/// Views and common table expressions that each read the one before twice double the plan at every step.
const MAX_RELATIONS: usize = 500_000;

/// A relation after binding.
#[derive(Clone)]
pub(crate) struct Bound {
    /// Its rows. The plan may have columns that the scope does not name.
    pub plan: Plan,
    pub scope: Scope,
    /// The order that its rows are meant to have. No operator establishes it until a limit or the root needs it.
    pub order: Vec<SortKey>,
}

impl Bound {
    /// Rows in no order, with each of the plan's columns under its own name.
    pub fn of(plan: Plan) -> Bound {
        Bound { scope: plan.columns().iter().map(Attribute::of).collect(), plan, order: Vec::new() }
    }

    /// The relation under a new qualifier, and with new names for all its columns if there are any.
    pub fn renamed(self, qualifier: Option<&Name>, names: &[Name]) -> Result<Bound> {
        let count = self.scope.visible().count();
        if !names.is_empty() && names.len() != count {
            let message = format!("The list names {} columns, but the relation has {count}.", names.len());
            return Err(Error::new("ASSIGNMENT_ARITY_MISMATCH", message).at(Name::span_of(names)));
        }
        let qualifier = qualifier.map(|name| name.key().into());
        let rename = |(place, attribute): (usize, &Attribute)| Attribute {
            qualifier: qualifier.clone(),
            name: names.get(place).map_or_else(|| attribute.name.clone(), |name| name.text.as_str().into()),
            frames: if names.is_empty() { attribute.frames.clone() } else { Vec::new() },
            ..attribute.clone()
        };
        Ok(Bound { scope: self.scope.visible().enumerate().map(rename).collect(), ..self })
    }
}

/// What the meaning of a relation depends on, besides the catalog.
#[derive(Clone)]
pub(crate) struct Context {
    pub mode: EvalMode,
    pub zone: Zone,
    /// The frame, among the enclosing ones, that a subquery can read. As in Spark, it sees only the nearest.
    pub outer: Option<usize>,
    /// The last common table expression in sight.
    pub definition: Option<usize>,
    /// Inside a view, the only temporary views in sight.
    pub temporaries: Option<Arc<BTreeSet<String>>>,
}

pub(crate) struct Binder<'a> {
    pub catalog: &'a Catalog,
    pub allocator: ColumnAllocator,
    pub context: Context,
    /// What the expression being bound can read.
    pub frame: Frame,
    /// The frames of the expressions whose subqueries are being bound.
    pub enclosing: Vec<Frame>,
    pub definitions: Vec<BoundDefinition>,
    pub shared_subplans: u32,
    /// The views being bound, outermost first.
    pub views: Vec<(String, Lifetime)>,
    /// The temporary views that the statement itself names.
    pub named_temporaries: BTreeSet<String>,
    pub reads: Reads,
    /// The SQL functions being inlined, outermost first.
    pub routines: Vec<String>,
    /// The names that hints above this point ask to broadcast.
    pub hinted: Vec<String>,
    /// The one moment that all of the statement's clock functions give.
    pub started: SystemTime,
    /// Whether projections keep their inputs' columns, for a filter or a sort above that reads one.
    pub reaches_back: bool,
    /// What is declared of the columns of held rows.
    pub declared: Nullabilities,
    pub localizer: Localizer,
    broadcast: Vec<ColumnId>,
    relations: usize,
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a Catalog, mode: EvalMode) -> Binder<'a> {
        Binder {
            catalog,
            allocator: ColumnAllocator::default(),
            context: Context { mode, zone: catalog.zone, outer: None, definition: None, temporaries: None },
            frame: Frame::default(),
            enclosing: Vec::new(),
            definitions: Vec::new(),
            shared_subplans: 0,
            views: Vec::new(),
            named_temporaries: BTreeSet::new(),
            reads: Reads::default(),
            routines: Vec::new(),
            hinted: Vec::new(),
            started: SystemTime::now(),
            reaches_back: false,
            declared: Nullabilities::default(),
            localizer: Localizer::default(),
            broadcast: Vec::new(),
            relations: 0,
        }
    }

    pub fn finish(self, Bound { mut plan, scope, order }: Bound) -> Query {
        let is_sorted = order.is_empty() || matches!(plan.operator(), Operator::Limit(limit) if limit.order == order);
        if !is_sorted {
            plan = Plan::new(Operator::Sort(order), vec![plan]);
        }
        let output =
            |attribute: &Attribute| Output { name: attribute.name.to_string(), column: attribute.column.clone() };
        let outputs = scope.visible().map(output).collect();
        Query { plan, outputs, broadcast_hints: self.broadcast.into_iter().collect(), allocator: self.allocator }
    }

    /// Binds a whole query. Few read a column that a projection has left out, so only a second try keeps those.
    pub fn query(&mut self, query: &Relation) -> Result<Bound> {
        let views = self.views.clone();
        match self.relation(query) {
            Err(error) if error.class().starts_with("UNRESOLVED_COLUMN") || error.class() == LOST_FRAME => {
                let reads = Reads {
                    opened: mem::take(&mut self.reads.opened),
                    paths: mem::take(&mut self.reads.paths),
                    ..Reads::default()
                };
                *self = Binder { views, reads, reaches_back: true, ..Binder::new(self.catalog, self.context.mode) };
                self.relation(query)
            }
            bound => bound,
        }
    }

    pub fn relation(&mut self, relation: &Relation) -> Result<Bound> {
        self.relations += 1;
        if self.relations > MAX_RELATIONS {
            let what = format!("A query that expands to over {MAX_RELATIONS} operators");
            return Err(Error::not_implemented(what).at(relation.span()));
        }
        with_stack(|| match relation.kind() {
            RelationKind::Unit => Ok(Bound::of(Plan::unit())),
            RelationKind::Table(name) => self.named(name.last(), |binder| binder.table(name)),
            RelationKind::TableFunction(name, args) => self.table_function(name, args),
            RelationKind::Values(rows) => self.values(rows),
            RelationKind::Alias { input, name, columns } => {
                self.named(name.as_ref(), |binder| binder.relation(input)?.renamed(name.as_ref(), columns))
            }
            RelationKind::Filter(input, condition) => self.filter(input, condition),
            RelationKind::Project(..)
            | RelationKind::Aggregate(..)
            | RelationKind::Having(..)
            | RelationKind::Qualify(..)
            | RelationKind::Distinct(_)
            | RelationKind::Repartition(..)
            | RelationKind::Sort(..) => self.select(relation),
            RelationKind::Limit { input, count, offset } => self.limit(input, count.as_ref(), offset.as_ref()),
            RelationKind::Join { left, right, kind, constraint } => self.join(left, right, kind, constraint),
            RelationKind::SetOperation { operator, all, inputs } => self.set_operation(*operator, *all, inputs),
            RelationKind::With(definitions, body) => self.with(definitions, body),
            RelationKind::Broadcast(input, names) => self.hint(input, names),
            RelationKind::Read(source) => self.read(source),
            RelationKind::Held(rows) => Ok(self.held_rows(rows)),
            RelationKind::Foreign(table) => self.foreign_table(table),
            RelationKind::LateralView(input, view) => self.lateral_view(input, view),
            RelationKind::Pivot(input, pivot) => self.pivot(input, pivot),
            RelationKind::Unpivot(input, unpivot) => self.unpivot(input, unpivot),
            RelationKind::Sample(input, fraction, seed) => self.sample(input, *fraction, *seed),
            RelationKind::UnionByName(left, right, allows_missing) => self.union_by_name(left, right, *allows_missing),
            RelationKind::Edit(input, edit) => self.edit(input, edit),
        })
        .map_err(|error| error.at(relation.span()))
    }

    /// Binds a relation that was written in another context.
    pub fn relation_in(&mut self, context: Context, relation: &Relation) -> Result<Bound> {
        let (context, hinted) = (mem::replace(&mut self.context, context), mem::take(&mut self.hinted));
        let bound = self.relation(relation);
        (self.context, self.hinted) = (context, hinted);
        bound
    }

    fn filter(&mut self, input: &Relation, condition: &Expression) -> Result<Bound> {
        let Bound { plan, scope, order } = self.relation(input)?;
        self.frame = Frame::new(Clause::Where, scope);
        let plan = plan.filter([self.condition(condition)?]);
        Ok(Bound { plan, scope: mem::take(&mut self.frame.input), order })
    }

    fn limit(&mut self, input: &Relation, count: Option<&Expression>, offset: Option<&Expression>) -> Result<Bound> {
        let mut bound = self.relation(input)?;
        let count = count.map(|count| self.row_count(count)).transpose()?;
        let offset = offset.map_or(Ok(0), |offset| self.row_count(offset))?;
        if count.is_some() || offset > 0 {
            let limit = Limit { count, offset, order: bound.order.clone() };
            bound.plan = Plan::new(Operator::Limit(limit), vec![bound.plan]);
        }
        Ok(bound)
    }

    fn hint(&mut self, input: &Relation, names: &[Name]) -> Result<Bound> {
        let earlier = self.hinted.len();
        self.hinted.extend(names.iter().map(Name::key));
        let bound = self.relation(input)?;
        self.hinted.truncate(earlier);
        if names.is_empty() {
            self.mark_broadcast(&bound.plan);
        }
        Ok(bound)
    }

    /// Binds a relation that a hint can name. No hint from above reaches inside it.
    fn named(&mut self, name: Option<&Name>, bind: impl FnOnce(&mut Self) -> Result<Bound>) -> Result<Bound> {
        let hinted = mem::take(&mut self.hinted);
        let bound = bind(self)?;
        self.hinted = hinted;
        if name.is_some_and(|name| self.hinted.contains(&name.key())) {
            self.mark_broadcast(&bound.plan);
        }
        Ok(bound)
    }

    fn mark_broadcast(&mut self, plan: &Plan) {
        let leaves = plan.nodes().filter(|node| node.inputs().is_empty());
        self.broadcast.extend(leaves.flat_map(|leaf| leaf.column_set().iter()));
    }
}
