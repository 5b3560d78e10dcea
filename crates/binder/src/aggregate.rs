//! Aggregate calls. Each is bound to the column that will hold its result, and equal calls share one.

use std::collections::{HashMap, HashSet};

use planforge_functions::{self as functions, aggregate::OrderKey};
use planforge_ir::{
    AggregateCall, Column, ColumnAllocator, ColumnId, Error, Expr, NamedAggregate, Op, Result, SortKey,
};

use crate::binder::Binder;
use crate::expression::is_volatile;
use crate::frame::Clause;
use crate::title::short_title;
use crate::unresolved::{Call, Direction, Expression, ExpressionKind, Name, SortItem};

/// The aggregates that take IGNORE NULLS and RESPECT NULLS, and whether they ignore NULLs without either.
const NULL_TREATMENTS: [(&str, bool); 8] = [
    ("any_value", false),
    ("array_agg", true),
    ("collect_list", true),
    ("collect_set", true),
    ("first", false),
    ("first_value", false),
    ("last", false),
    ("last_value", false),
];

/// The aggregates that one query calls.
#[derive(Default)]
pub(crate) struct Aggregates {
    pub calls: Vec<NamedAggregate>,
    /// Whether a group has rows, if foreign code is to get them. As in Spark, that never gets the group of no rows.
    pub has_rows: Option<Expr>,
    by_call: HashMap<AggregateCall, Column>,
    columns: HashSet<ColumnId>,
}

impl Aggregates {
    pub fn produces(&self, column: ColumnId) -> bool {
        self.columns.contains(&column)
    }

    fn add(&mut self, call: AggregateCall, name: String, allocator: &mut ColumnAllocator) -> Expr {
        Expr::column(self.by_call.entry(call).or_insert_with_key(|call| {
            let column = allocator.fresh(name, call.data_type.clone());
            self.columns.insert(column.id);
            self.calls.push(NamedAggregate { column: column.clone(), call: call.clone() });
            column
        }))
    }
}

impl Binder<'_> {
    /// Binds `call`, which is all of `expression`.
    pub fn aggregate(&mut self, expression: &Expression, call: &Call, alias: Option<&Name>) -> Result<Expr> {
        if self.frame.is_in_aggregate {
            return Err(Error::new("NESTED_AGGREGATE_FUNCTION", "An aggregate cannot stand inside another."));
        }
        let outer = self.context.outer;
        let earlier_local = self.frame.references.len();
        let earlier_outer = outer.map_or(0, |outer| self.enclosing[outer].references.len());
        self.frame.is_in_aggregate = true;
        let bound = self.aggregate_call(call);
        self.frame.is_in_aggregate = false;
        let bound = bound?;
        let reads_local = self.frame.references.drain(earlier_local..).count() > 0;
        let outer =
            outer.map(|outer| &mut self.enclosing[outer]).filter(|outer| outer.references.len() > earlier_outer);
        // An aggregate of only outer columns belongs to the outer query.
        let owner = match outer {
            None => &mut self.frame,
            Some(outer) if !reads_local && outer.clause == Clause::Having && !outer.is_in_aggregate => {
                outer.references.truncate(earlier_outer);
                outer
            }
            Some(_) if reads_local => {
                let class = "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.AGGREGATE_FUNCTION_MIXED_OUTER_LOCAL_REFERENCES";
                return Err(Error::new(class, "An aggregate cannot read both its own query's columns and outer ones."));
            }
            Some(_) => {
                let class = "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.CORRELATED_REFERENCE";
                return Err(Error::new(class, "An aggregate of outer columns can stand only under the outer HAVING."));
            }
        };
        let (class, place) = match owner.clause {
            Clause::Select | Clause::Having | Clause::Qualify | Clause::GroupedOrderBy => {
                let name = alias.map_or_else(|| short_title(expression), |alias| alias.text.clone());
                return Ok(owner.aggregates.add(bound, name, &mut self.allocator));
            }
            Clause::Where => ("INVALID_WHERE_CONDITION", "in WHERE"),
            Clause::GroupBy => ("GROUP_BY_AGGREGATE", "in GROUP BY"),
            Clause::On => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "in a join condition"),
            Clause::OrderBy => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "in the ORDER BY of a query that has no groups"),
            Clause::Scalar | Clause::Reshape => ("UNSUPPORTED_EXPR_FOR_OPERATOR", "here"),
        };
        Err(Error::new(class, format!("An aggregate cannot stand {place}.")))
    }

    /// The call of an aggregate, which may stand in a window.
    pub fn aggregate_call(&mut self, call: &Call) -> Result<AggregateCall> {
        let Call { name, args, distinct, filter, ignore_nulls, within_group } = call;
        let function = name.key();
        let counts_rows = function == "count" && !distinct;
        let mut args = match args.iter().map(Expression::kind).collect::<Vec<_>>()[..] {
            [ExpressionKind::Star(qualifier)] if counts_rows && qualifier.is_empty() => Vec::new(),
            [ExpressionKind::Literal(value, _)] if counts_rows && !value.is_null() => Vec::new(),
            [ExpressionKind::Star(_)] if counts_rows => {
                let class = "INVALID_USAGE_OF_STAR_WITH_TABLE_IDENTIFIER_IN_COUNT";
                return Err(
                    Error::new(class, "count(t.*) is not allowed.").with_help("use count(*), or list the columns")
                );
            }
            [] if function == "count" => {
                return Err(Error::new("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "count needs an argument, or `*`."));
            }
            _ => self.arguments(args)?,
        };
        if self.frame.is_in_aggregate && args.iter().any(is_volatile) {
            let class = "AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION";
            return Err(Error::new(class, "The argument of an aggregate cannot be nondeterministic."));
        }
        match (ignore_nulls, NULL_TREATMENTS.iter().find(|(name, _)| *name == function)) {
            (None, _) => {}
            (Some(_), None) => return Err(refuse_syntax(&function, null_treatment(call))),
            (Some(ignores), Some((_, by_default))) if ignores == by_default && args.len() == 1 => {}
            (Some(ignores), Some(_)) if matches!(args.len(), 1 | 2) => {
                args.truncate(1);
                args.push(Expr::boolean(*ignores));
            }
            (Some(_), Some(_)) => {}
        }
        let filter = filter.as_ref().map(|filter| self.condition(filter)).transpose()?;
        if filter.as_ref().is_some_and(is_volatile) {
            let class = "INVALID_AGGREGATE_FILTER.NON_DETERMINISTIC";
            return Err(Error::new(class, "The FILTER of an aggregate cannot be nondeterministic."));
        }
        let mut order = Vec::with_capacity(within_group.len());
        for SortItem { expression, direction: Direction { descending, nulls_first } } in within_group {
            let value = self.expression(expression)?;
            order.push(OrderKey { value, descending: *descending, nulls_first: *nulls_first });
        }
        let mode = self.context.mode;
        let bound = match order.is_empty() {
            true => functions::aggregate::resolve(&function, args, *distinct, filter, mode)?,
            false => functions::aggregate::resolve_within_group(&function, args, &order, *distinct, filter, mode)?,
        };
        bound.expressions().try_for_each(|expr| self.check_no_parameter(expr, "An aggregate"))?;
        Ok(bound.map_expressions(|expr| self.localized(expr.clone())))
    }

    /// What is computed for many rows at once cannot read the parameter of a lambda around it.
    pub fn check_no_parameter(&self, expr: &Expr, what: &str) -> Result<()> {
        let is_outside = |part: &Expr| matches!(part.op(), Op::Parameter(read) if self.frame.parameters.contains(read));
        if !self.frame.parameters.is_empty() && expr.parts().any(is_outside) {
            return Err(Error::not_implemented(format_args!("{what} of a lambda's parameter")));
        }
        Ok(())
    }
}

/// The calls, with those such as `first` and `collect_list` made to see their rows in this order.
pub(crate) fn in_order(calls: Vec<NamedAggregate>, order: &[SortKey]) -> Vec<NamedAggregate> {
    if order.is_empty() {
        return calls;
    }
    let key = |key: &SortKey| OrderKey {
        value: Expr::column(&key.column),
        descending: key.descending,
        nulls_first: key.nulls_first,
    };
    let order: Vec<OrderKey> = order.iter().map(key).collect();
    let ordered =
        |NamedAggregate { column, call }| NamedAggregate { column, call: functions::aggregate::in_order(call, &order) };
    calls.into_iter().map(ordered).collect()
}

/// Refuses the clauses of an aggregate on a function that is none.
pub(crate) fn unsupported_syntax(call: &Call, treats_nulls: bool) -> Result<()> {
    let syntax = match call {
        Call { distinct: true, .. } => "DISTINCT",
        Call { filter: Some(_), .. } => "FILTER",
        Call { ignore_nulls: Some(_), .. } if !treats_nulls => null_treatment(call),
        _ if !call.within_group.is_empty() => "WITHIN GROUP",
        _ => return Ok(()),
    };
    Err(refuse_syntax(&call.name.key(), syntax))
}

fn null_treatment(call: &Call) -> &'static str {
    if call.ignore_nulls == Some(true) { "IGNORE NULLS" } else { "RESPECT NULLS" }
}

fn refuse_syntax(function: &str, syntax: &str) -> Error {
    let message = format!("The function `{function}` does not support {syntax}.");
    Error::new("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", message)
}
