//! What the rules did while one query was planned.

use indexmap::IndexSet;

use crate::rule_set::RuleId;

#[derive(Clone, Default)]
pub(crate) struct Record {
    /// The rules that shaped the plan.
    pub applied: IndexSet<RuleId>,
    /// The rules that made anything.
    pub fired: IndexSet<RuleId>,
    /// The rules that are no longer tried, because they would not stop.
    pub suspended: IndexSet<RuleId>,
    pub warnings: IndexSet<String>,
}

impl Record {
    pub fn apply(&mut self, rule: RuleId) {
        self.fired.insert(rule);
        self.applied.insert(rule);
    }

    /// Takes back a rule's first firing, which turned out to change nothing.
    pub fn withdraw(&mut self, rule: RuleId) {
        self.fired.shift_remove(&rule);
        self.applied.shift_remove(&rule);
    }
}
