//! EXISTS and IN, as semi, anti and mark joins.
//!
//! IN has three values. It is true if a row matches, and otherwise NULL if a row might, which further joins find out.
//! Those are left out where neither side can be NULL.

use planforge_ir::{Comparison, DataType, Expr, JoinKind, Op, Operator, Plan, Result, Subquery, SubqueryKind};

use super::{Decorrelator, Uncorrelated, is_null};

/// The rows of a subquery, and the conditions of each join to them.
struct Probes {
    rows: Plan,
    matches: Vec<Expr>,
    might_match: Vec<Vec<Expr>>,
}

impl Decorrelator<'_> {
    /// Keeps the outer rows on which the test is true, or if it is negated, false.
    pub(super) fn keep_members(
        &mut self,
        outer: &mut Plan,
        subquery: &Subquery,
        values: &[Expr],
        is_negated: bool,
    ) -> Result<()> {
        let Probes { rows, matches, might_match } = self.probes(outer, subquery, values, is_negated)?;
        let kind = if is_negated { JoinKind::Anti } else { JoinKind::Semi };
        for conditions in [matches].into_iter().chain(might_match) {
            *outer = outer.clone().join(kind.clone(), conditions, rows.clone());
        }
        Ok(())
    }

    /// Gives the outer rows the columns from which the test's value follows, and gives that value.
    pub(super) fn mark_members(&mut self, outer: &mut Plan, subquery: &Subquery, values: &[Expr]) -> Result<Expr> {
        let Probes { rows, matches, might_match } = self.probes(outer, subquery, values, true)?;
        let mut mark = |name, conditions: Vec<Expr>| {
            let column = self.context.fresh_column(name, &DataType::Boolean);
            *outer = outer.clone().join(JoinKind::Mark(column.clone()), conditions, rows.clone());
            Expr::column(&column)
        };
        let found = mark("found", matches);
        if might_match.is_empty() {
            return Ok(found);
        }
        let unknown = Expr::or(might_match.into_iter().map(|conditions| mark("unknown", conditions)));
        let arms = vec![found, Expr::boolean(true), unknown, Expr::null(DataType::Boolean), Expr::boolean(false)];
        Ok(Expr::predicate(Op::Case, arms))
    }

    fn probes(&mut self, outer: &mut Plan, subquery: &Subquery, values: &[Expr], heeds_nulls: bool) -> Result<Probes> {
        let plan = if subquery.kind == SubqueryKind::Exists { any_row_of(&subquery.plan) } else { &subquery.plan };
        let Uncorrelated { plan: rows, conditions } = self.uncorrelated(outer, plan)?;
        let sides = [outer.clone(), rows.clone()];
        let (mut equalities, mut nulls) = (Vec::new(), Vec::new());
        for (value, column) in values.iter().zip(subquery.columns.iter().map(Expr::column)) {
            let nullable = [&column, value].into_iter().filter(|side| self.context.facts.is_nullable(side, &sides));
            nulls.push(if heeds_nulls { nullable.map(is_null).collect() } else { Vec::new() });
            equalities.push(Expr::compare(Comparison::Equal, value.clone(), column.clone()));
        }
        let might_match: Vec<Vec<Expr>> = match nulls.as_slice() {
            _ if nulls.iter().all(Vec::is_empty) => Vec::new(),
            // Each of these reads one side, so it needs no pairs of rows.
            [nulls] => nulls.iter().map(|test| vec![test.clone()]).collect(),
            _ => {
                let not_different =
                    |(equal, nulls): (&Expr, &Vec<Expr>)| Expr::or([equal].into_iter().chain(nulls).cloned());
                vec![equalities.iter().zip(&nulls).map(not_different).collect()]
            }
        };
        let tied = |tests: Vec<Expr>| [conditions.clone(), tests].concat();
        let rows = if might_match.is_empty() { rows } else { self.context.share(rows) };
        Ok(Probes { rows, matches: tied(equalities), might_match: might_match.into_iter().map(tied).collect() })
    }
}

/// The plan without those of its top operators that have a row exactly if their input has.
fn any_row_of(mut plan: &Plan) -> &Plan {
    loop {
        match plan.operator() {
            Operator::Project(_) => {}
            Operator::Aggregate(aggregate) if !aggregate.keys.is_empty() => {}
            Operator::Limit(limit) if limit.offset == 0 && limit.count != Some(0) => {}
            _ => return plan,
        }
        plan = &plan.inputs()[0];
    }
}
