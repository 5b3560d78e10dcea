//! What a session can say of its plans and its rules.

use std::time::{Duration, Instant};

use planforge_binder::unresolved::Relation;
use planforge_ir::print::{Names, Tree};
use planforge_ir::{Error, Query, Result};
use planforge_optimizer::{Optimized, Why};
use planforge_sql::StatementKind;

use super::Session;
use crate::rules;
use crate::{Details, Explanation, FactCheck, RuleSummary, Statement, Verdict};

impl Session {
    /// Plans a query without running it.
    pub fn explain(&self, query: &Statement) -> Result<Explanation> {
        self.explain_with(query, Details::default())
    }

    /// The same as [`Session::explain`], with more details.
    pub fn explain_with(&self, query: &Statement, details: Details) -> Result<Explanation> {
        let explanation = relation(query).and_then(|relation| self.explain_relation(relation, details));
        let explanation = explanation.map_err(|error| query.origin.locate(error))?;
        Ok(Explanation { planning_time: explanation.planning_time + query.parse_time, ..explanation })
    }

    pub(crate) fn explain_relation(&self, relation: &Relation, details: Details) -> Result<Explanation> {
        let (load_time, start) = (self.rules.load_time(), Instant::now());
        let (logical, reads) =
            planforge_binder::bind_with_reads(relation, &self.namespace.catalog, self.settings.mode)?;
        let (Optimized { query: physical, rules_applied, rules_fired, warnings }, journal) =
            if details.trace && self.optimizing {
                let (optimized, journal) = planforge_optimizer::trace(&logical, self.rules.set()?, &self.planning())?;
                (optimized, Some(journal))
            } else {
                (self.optimize(&logical)?, None)
            };
        let elapsed = load_time + start.elapsed();
        let metadata_time: Duration = reads.opened.iter().map(|(_, table)| table.metadata_time()).sum();
        let rules = self.rules.set()?;
        let before = planforge_optimizer::estimate(&logical.plan)?;
        let mut names = Names::of([&before, &physical.plan]);
        Ok(Explanation {
            before: Tree::new(&before, &names),
            after: if details.measures { self.measure(&physical, &names)? } else { Tree::new(&physical.plan, &names) },
            lowered: details.lowered.then(|| self.backend.describe(&physical, &self.resources)).transpose()?,
            handed_back: self
                .backend
                .handed_back(&physical)?
                .iter()
                .map(|plan| names.line(plan.operator()).operator)
                .collect(),
            trace: journal.map(|journal| journal.in_words(&physical.plan, rules, &mut names)),
            rules_applied,
            rules_fired,
            warnings,
            planning_time: elapsed.saturating_sub(metadata_time),
            metadata_time,
        })
    }

    /// The built-in rules, and then those that were added.
    pub fn rules(&self) -> Vec<RuleSummary> {
        self.rules.summaries()
    }

    /// What a rule does with a query, and the warnings of planning it.
    pub fn why(&self, rule: &str, query: &Statement) -> Result<(Why, Vec<String>)> {
        self.rules.set()?.named(rule)?;
        let logical = relation(query).and_then(|relation| self.bind(relation));
        logical
            .and_then(|logical| planforge_optimizer::why(&logical, self.rules.set()?, &self.planning(), rule))
            .map_err(|error| query.origin.locate(error))
    }

    /// Looks for tables on which a rule changes an answer.
    pub fn check_rule(&self, name: &str) -> Result<Verdict> {
        self.rules.check(name)
    }

    /// Tests each key, NOT NULL and condition that the rule files declare against the session's tables.
    pub fn check_facts(&self) -> Result<Vec<FactCheck>> {
        let built_in = rules::built_in()?;
        let run = |query: &Query| {
            let physical = planforge_optimizer::optimize(query, built_in, &self.planning())?.query;
            self.backend.execute(&physical, &self.resources)?.collect()
        };
        let tables = self.rules.set()?.files().flat_map(|file| &file.tables).filter(|table| table.has_facts());
        Ok(tables.flat_map(|table| planforge_verify::check_facts(table, &self.namespace.catalog, &run)).collect())
    }
}

pub(super) fn relation(statement: &Statement) -> Result<&Relation> {
    match &*statement.kind {
        StatementKind::Query(relation) => Ok(relation),
        _ => Err(Error::not_implemented("Explaining or comparing a statement that is no query")),
    }
}
