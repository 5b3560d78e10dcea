//! ROLLUP, CUBE and GROUPING SETS. Each row is repeated once for each set, with NULL for the keys that the set lacks,
//! and the repeats are told apart by the set's id: a number with a bit for each key that is missing. Where the
//! aggregates split, only the finest groups are repeated, and a ROLLUP repeats nothing.

use std::collections::{HashMap, HashSet};

use planforge_functions::{self as functions, aggregate};
use planforge_ir::{
    Column, ColumnSet, Comparison, DataType, Error, Explode, Expr, NamedAggregate, Op, Operator, Plan, Projection,
    Result, Span, Union, Value,
};

use crate::aggregate::unsupported_syntax;
use crate::binder::Binder;
use crate::expression::check_arity;
use crate::frame::Clause;
use crate::grouping::Groups;
use crate::scope::{Attribute, Scope};
use crate::unresolved::Call;
use crate::walk::Rewrite;

/// A ROLLUP of more keys is not worth a plan with an aggregate for each.
const LONGEST_ROLLUP: usize = 12;

/// The sets of one aggregate.
pub(crate) struct Sets {
    /// The id of each. A set that is written twice gives its groups twice.
    ids: Vec<i64>,
    /// For each key, the column that holds it or NULL above the aggregate. That is the key's own if all sets have it.
    pub outputs: Vec<Column>,
    id: Column,
}

/// A call of `grouping` or `grouping_id`, and the column that takes its result.
pub(crate) struct GroupingCall {
    pub column: Column,
    args: Vec<Expr>,
    span: Option<Span>,
}

impl Sets {
    /// The expression over what the keys become.
    pub fn above(&self, keys: &[Column], expr: &Expr) -> Expr {
        let output = |column: &Column| Some(Expr::column(&self.outputs[keys.iter().position(|key| key == column)?]));
        Rewrite::new(&|expr: &Expr| expr.substitute(&output)).expr(expr)
    }

    /// Whether the id has the bit of the key at this place.
    fn lacks(&self, id: i64, place: usize) -> bool {
        (id >> (self.outputs.len() - 1 - place)) & 1 == 1
    }

    /// Whether a row's set has the key at this place.
    fn has(&self, place: usize) -> Expr {
        let mut ids: Vec<i64> = self.ids.iter().copied().filter(|id| !self.lacks(*id, place)).collect();
        ids.sort_unstable();
        ids.dedup();
        let literal = |id: &i64| Expr::literal(Value::Integer(*id), DataType::Int64);
        match ids.as_slice() {
            [] => Expr::boolean(false),
            [id] => Expr::compare(Comparison::Equal, Expr::column(&self.id), literal(id)),
            _ => Expr::predicate(Op::In, [Expr::column(&self.id)].into_iter().chain(ids.iter().map(literal)).collect()),
        }
    }
}

impl Binder<'_> {
    /// An alias makes no new column, but a set may have one of two names for a column and lack the other.
    pub fn with_column_for_each_name(&mut self, plan: Plan, scope: Scope) -> (Plan, Scope) {
        let (mut taken, mut columns, mut copies) = (HashSet::new(), HashMap::new(), Vec::new());
        let mut own = Scope::default();
        for attribute in scope.attributes() {
            let Attribute { name, column, .. } = attribute;
            let column = columns.entry((column.id, name.to_lowercase())).or_insert_with(|| {
                if taken.insert(column.id) {
                    return column.clone();
                }
                let copy = self.allocator.fresh(name.clone(), column.data_type.clone());
                copies.push(Projection { column: copy.clone(), expr: Expr::column(column) });
                copy
            });
            own.push(Attribute { column: column.clone(), ..attribute.clone() });
        }
        own.earlier = scope.earlier;
        (plan.extend(copies), own)
    }

    /// `members` has the keys of each set.
    pub fn sets(&mut self, keys: &[Column], members: &[ColumnSet]) -> Result<Sets> {
        if keys.len() > 64 {
            return Err(Error::new("GROUPING_SIZE_LIMIT_EXCEEDED", "Grouping sets can have at most 64 keys."));
        }
        let id = |set: &ColumnSet| keys.iter().fold(0, |id: i64, key| (id << 1) | i64::from(!set.contains(key.id)));
        let output = |key: &Column| match members.iter().all(|set| set.contains(key.id)) {
            true => key.clone(),
            false => self.allocator.fresh(key.name.clone(), key.data_type.clone()),
        };
        let outputs = keys.iter().map(output).collect();
        let column = self.allocator.fresh("grouping_id", DataType::Int64);
        Ok(Sets { ids: members.iter().map(id).collect(), outputs, id: column })
    }

    /// Binds `grouping` or `grouping_id`, before the keys are known.
    pub fn grouping_call(&mut self, call: &Call) -> Result<Expr> {
        unsupported_syntax(call, false)?;
        let (name, span) = (call.name.key(), call.name.span);
        if !matches!(self.frame.clause, Clause::Select | Clause::Having | Clause::Qualify | Clause::GroupedOrderBy) {
            return Err(no_sets(span));
        }
        if self.frame.is_in_aggregate {
            return Err(Error::not_implemented(format_args!("`{name}` inside an aggregate")));
        }
        let earlier = self.frame.references.len();
        let args = self.arguments(&call.args)?;
        self.frame.references.truncate(earlier);
        let data_type = match name.as_str() {
            "grouping" => check_arity(&name, &args, 1..=1).map(|()| DataType::Int8)?,
            _ => DataType::Int64,
        };
        let is_same = |earlier: &&GroupingCall| earlier.args == args && earlier.column.data_type == data_type;
        if let Some(same) = self.frame.groupings.iter().find(is_same) {
            return Ok(Expr::column(&same.column));
        }
        let column = self.allocator.fresh(name, data_type);
        self.frame.groupings.push(GroupingCall { column: column.clone(), args, span });
        Ok(Expr::column(&column))
    }

    /// What fills the columns of the frame's calls of `grouping` and `grouping_id`, above the aggregate.
    pub fn grouping_values(&self, groups: Option<&Groups>) -> Result<Vec<Projection>> {
        let value = |GroupingCall { column, args, span }: &GroupingCall| {
            let (keys, sets) =
                groups.and_then(|groups| Some((&groups.keys, groups.sets.as_ref()?))).ok_or_else(|| no_sets(*span))?;
            let place = |arg: &Expr| {
                let column = self.frame.keys.get(arg).or(arg.as_column())?;
                keys.iter().zip(&sets.outputs).position(|(key, output)| key == column || output == column)
            };
            let expr = if column.data_type == DataType::Int8 {
                let message = "The argument of `grouping` must be one of the keys.";
                let place = place(&args[0]).ok_or_else(|| Error::new("GROUPING_COLUMN_MISMATCH", message).at(*span))?;
                let bit = |bit| Expr::literal(Value::Integer(bit), DataType::Int8);
                Expr::new(Op::Case, vec![sets.has(place), bit(0), bit(1)], DataType::Int8)
            } else if args.is_empty() || args.iter().map(place).eq((0..keys.len()).map(Some)) {
                Expr::column(&sets.id)
            } else {
                let message = "The arguments of `grouping_id` must be all the keys in their order, or none.";
                return Err(Error::new("GROUPING_ID_COLUMN_MISMATCH", message).at(*span));
            };
            Ok(Projection { column: column.clone(), expr })
        };
        self.frame.groupings.iter().map(value).collect()
    }

    pub fn aggregate_sets(&mut self, plan: Plan, keys: &[Column], sets: &Sets, calls: Vec<NamedAggregate>) -> Plan {
        let literal = |id: &i64| Value::Integer(*id);
        if let [only] = sets.ids.as_slice()
            && keys == sets.outputs
        {
            let id = Projection { column: sets.id.clone(), expr: Expr::literal(literal(only), DataType::Int64) };
            return plan.aggregate(keys.to_vec(), calls).extend(vec![id]);
        }
        let is_rollup = (2..=LONGEST_ROLLUP).contains(&keys.len())
            && (0..=keys.len()).map(|level| (1 << level) - 1).eq(sets.ids.iter().copied());
        let (plan, calls) = match self.partial_groups(&plan, keys, &calls) {
            Some((finest, merges)) if is_rollup && finest.outer_columns().is_empty() => {
                return self.rolled_up(finest, keys, sets, merges);
            }
            finest => finest.unwrap_or((plan, calls)),
        };
        let mut distinct = sets.ids.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let position = (distinct.len() < sets.ids.len()).then(|| self.allocator.fresh("set", DataType::Int32));
        let array = Value::List(sets.ids.iter().map(literal).collect());
        let array = Expr::literal(array, DataType::Array(DataType::Int64.into()));
        let explode = Explode { array, position: position.clone(), element: sets.id.clone(), outer: false };
        let nulled = keys.iter().zip(&sets.outputs).enumerate().filter(|(_, (key, output))| key != output);
        let nulled = nulled.map(|(place, (key, output))| {
            let arms = vec![sets.has(place), Expr::column(key), Expr::null(key.data_type.clone())];
            Projection { column: output.clone(), expr: Expr::new(Op::Case, arms, key.data_type.clone()) }
        });
        let plan = Plan::new(Operator::Explode(explode), vec![plan]).extend(nulled.collect());
        plan.aggregate(sets.outputs.iter().cloned().chain([sets.id.clone()]).chain(position).collect(), calls)
    }

    /// Where all aggregates split, the groups of these keys with partial states, and the calls that merge those. An
    /// aggregate without keys would invent a row.
    fn partial_groups(
        &mut self,
        plan: &Plan,
        keys: &[Column],
        calls: &[NamedAggregate],
    ) -> Option<(Plan, Vec<NamedAggregate>)> {
        let is_steady = |named: &NamedAggregate| aggregate::safety(&named.call) != functions::Safety::Volatile;
        let can_merge =
            |named: &NamedAggregate| self.catalog.cluster.is_none() || aggregate::splits_in_sql(&named.call);
        let partials =
            calls.iter().map(|named| aggregate::partials(&named.call).filter(|_| is_steady(named) && can_merge(named)));
        let partials = partials.collect::<Option<Vec<_>>>().filter(|_| !keys.is_empty())?;
        let (mut early, mut merges): (Vec<NamedAggregate>, _) = (Vec::new(), Vec::with_capacity(calls.len()));
        for (NamedAggregate { column, call }, partials) in calls.iter().zip(partials) {
            let mut states = Vec::with_capacity(partials.len());
            for partial in partials {
                let place = early.iter().position(|earlier| earlier.call == partial).unwrap_or_else(|| {
                    let state = self.allocator.fresh(partial.function.name, partial.data_type.clone());
                    early.push(NamedAggregate { column: state, call: partial });
                    early.len() - 1
                });
                states.push(early[place].column.clone());
            }
            merges.push(NamedAggregate { column: column.clone(), call: aggregate::merge(call, &states) });
        }
        Some((plan.clone().aggregate(keys.to_vec(), early), merges))
    }

    /// A union of the sets of a ROLLUP, each of which merges the groups of the one before. Those of the first are given.
    fn rolled_up(&mut self, finest: Plan, keys: &[Column], sets: &Sets, mut merges: Vec<NamedAggregate>) -> Plan {
        let results = merges.iter().map(|named| named.column.clone());
        let columns: Vec<Column> = sets.outputs.iter().cloned().chain([sets.id.clone()]).chain(results).collect();
        let (mut groups, mut branches, mut inputs) = (self.share(finest), Vec::new(), Vec::new());
        for (level, id) in sets.ids.iter().enumerate() {
            let (kept, dropped) = keys.split_at(keys.len() - level);
            if let Some((coarser, calls)) =
                (level > 0 && kept.len() > 1).then(|| self.partial_groups(&groups, kept, &merges)).flatten()
            {
                (groups, merges) = (self.share(coarser), calls);
            }
            let mut fresh = |like: &Column| self.allocator.fresh(like.name.clone(), like.data_type.clone());
            let null = |key: &Column| Projection { column: fresh(key), expr: Expr::null(key.data_type.clone()) };
            let mut constants: Vec<Projection> = dropped.iter().map(null).collect();
            constants.push(Projection {
                column: fresh(&sets.id),
                expr: Expr::literal(Value::Integer(*id), DataType::Int64),
            });
            let calls = Vec::from_iter(
                merges.iter().map(|named| NamedAggregate { column: fresh(&named.column), ..named.clone() }),
            );
            let own = kept
                .iter()
                .chain(constants.iter().map(|item| &item.column))
                .chain(calls.iter().map(|named| &named.column));
            branches.push(own.cloned().collect());
            // The total is grouped by its id, since it has no row if there are no others.
            inputs.push(match kept {
                [] => {
                    let id = constants.split_off(dropped.len());
                    groups.clone().extend(id.clone()).aggregate(vec![id[0].column.clone()], calls).extend(constants)
                }
                _ => groups.clone().aggregate(kept.to_vec(), calls).extend(constants),
            });
        }
        Plan::new(Operator::Union(Union { columns, branches }), inputs)
    }
}

fn no_sets(span: Option<Span>) -> Error {
    let message = "`grouping` and `grouping_id` can stand only above ROLLUP, CUBE or GROUPING SETS.";
    Error::new("UNSUPPORTED_GROUPING_EXPRESSION", message).at(span)
}
