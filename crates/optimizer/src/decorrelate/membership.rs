//! EXISTS and IN, as semi, anti and mark joins.
//!
//! IN is true if a row matches. NOT IN is true if no row even might, which takes further joins unless neither side can
//! be NULL. Where standard SQL has NULL for either, Spark has false, and so do we.

use planforge_ir::{Comparison, DataType, Expr, JoinKind, Operator, Plan, Result, Subquery, SubqueryKind};

use super::{Decorrelator, Uncorrelated, is_null};

/// The rows of a subquery, and the conditions of each join to them.
struct Probes {
    rows: Plan,
    joins: Vec<Vec<Expr>>,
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
        let Probes { rows, joins } = self.probes(outer, subquery, values, is_negated)?;
        let kind = if is_negated { JoinKind::Anti } else { JoinKind::Semi };
        for conditions in joins {
            *outer = outer.clone().join(kind.clone(), conditions, rows.clone());
        }
        Ok(())
    }

    /// Gives the outer rows the columns from which the test's value follows, and gives that value.
    pub(super) fn mark_members(
        &mut self,
        outer: &mut Plan,
        subquery: &Subquery,
        values: &[Expr],
        is_negated: bool,
    ) -> Result<Expr> {
        let Probes { rows, joins } = self.probes(outer, subquery, values, is_negated)?;
        Ok(Expr::or(joins.into_iter().map(|conditions| {
            let mark = self.context.fresh_column("found", &DataType::Boolean);
            *outer = outer.clone().join(JoinKind::Mark(mark.clone()), conditions, rows.clone());
            Expr::column(&mark)
        })))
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
        Ok(Probes { rows, joins: [equalities].into_iter().chain(might_match).map(tied).collect() })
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
