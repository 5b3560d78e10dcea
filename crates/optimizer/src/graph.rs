//! The e-graph. A class is one bag of rows over one set of column ids, and a node is an operator, with its conditions
//! and columns interned, over classes.
//!
//! Rules see a class as its representative, which is a whole plan, and build their results over such plans.

use egg::{Analysis, DidMerge, EGraph, Id, Language};
use foldhash::HashMap;
use indexmap::IndexSet;
use planforge_ir::{Operator, Plan, with_stack};
use smallvec::SmallVec;

use crate::rule_set::RuleId;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Node {
    operator: usize,
    inputs: SmallVec<[Id; 2]>,
}

impl Language for Node {
    type Discriminant = usize;

    fn discriminant(&self) -> usize {
        self.operator
    }

    fn matches(&self, other: &Node) -> bool {
        self.operator == other.operator && self.inputs.len() == other.inputs.len()
    }

    fn children(&self) -> &[Id] {
        &self.inputs
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.inputs
    }
}

/// A node, by the order in which it was added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId(usize);

/// The firing that made a node.
#[derive(Clone, Copy)]
pub(crate) struct Derivation {
    pub rule: RuleId,
    pub matched: MemberId,
}

/// An alternative that a rule gave for a node.
pub(crate) struct Offer {
    pub derivation: Derivation,
    /// The node at its root.
    pub member: MemberId,
    /// Whether the class had it already, and not as another rule's result for the same node.
    pub was_known: bool,
}

pub(crate) struct Member {
    /// The operator over its inputs' representatives.
    pub plan: Plan,
    pub class: Id,
    pub inputs: SmallVec<[Id; 2]>,
    pub derivation: Option<Derivation>,
}

/// Keeps each class's live nodes, oldest first. The first is the representative.
#[derive(Default)]
struct LiveMembers;

impl Analysis<Node> for LiveMembers {
    type Data = Vec<MemberId>;

    fn make(_: &mut EGraph<Node, Self>, _: &Node, _: Id) -> Vec<MemberId> {
        Vec::new()
    }

    fn merge(&mut self, into: &mut Vec<MemberId>, from: Vec<MemberId>) -> DidMerge {
        into.extend(from);
        into.sort();
        // No class's list depends on those of its inputs, so nothing needs to be worked out again.
        DidMerge(false, false)
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    egraph: EGraph<Node, LiveMembers>,
    operators: IndexSet<Operator, foldhash::fast::RandomState>,
    members: Vec<Member>,
    classes: HashMap<Plan, Id>,
    offers: Vec<Offer>,
}

impl Graph {
    /// Adds whatever is new of a plan, and gives its class.
    pub fn add(&mut self, plan: &Plan, derivation: Option<Derivation>) -> Id {
        if let Some(class) = self.class_of(plan) {
            return class;
        }
        let inputs: SmallVec<[Id; 2]> =
            with_stack(|| plan.inputs().iter().map(|input| self.add(input, derivation)).collect());
        let operator = self.operators.insert_full(plan.operator().clone()).0;
        let class = self.egraph.add(Node { operator, inputs: inputs.clone() });
        if self.egraph[class].data.is_empty() {
            self.egraph[class].data.push(MemberId(self.members.len()));
            self.members.push(Member { plan: plan.clone(), class, inputs, derivation });
        }
        self.classes.insert(plan.clone(), class);
        class
    }

    /// Records that a plan has the same rows as the node that a rule matched. False if that was known.
    pub fn offer(&mut self, plan: &Plan, derivation: Derivation) -> bool {
        let class = self.add(plan, Some(derivation));
        let is_root = |id: &&MemberId| {
            let Member { plan: own, inputs, .. } = self.member(**id);
            own.operator() == plan.operator()
                && inputs
                    .iter()
                    .map(|input| Some(self.find(*input)))
                    .eq(plan.inputs().iter().map(|input| self.class_of(input)))
        };
        let member = *self.members(class).iter().find(is_root).unwrap_or(&self.members(class)[0]);
        let is_new = self.egraph.union(self.member(derivation.matched).class, class);
        let is_twin = self.member(member).derivation.is_some_and(|first| first.matched == derivation.matched);
        self.offers.push(Offer { derivation, member, was_known: !is_new && !is_twin });
        is_new
    }

    pub fn offers(&self) -> &[Offer] {
        &self.offers
    }

    /// A node, the node that it was made from, and so on.
    pub fn lineage(&self, id: MemberId) -> impl Iterator<Item = MemberId> {
        std::iter::successors(Some(id), |id| Some(self.member(*id).derivation?.matched))
    }

    pub fn class_count(&self) -> usize {
        self.egraph.number_of_classes()
    }

    /// Merges two classes, and leaves only the nodes of the second alive.
    pub fn supersede(&mut self, class: Id, better: Id) {
        if self.find(class) != self.find(better) {
            self.egraph[class].data.clear();
            self.egraph.union(better, class);
        }
    }

    /// Merges the classes that have become equal through their inputs.
    pub fn rebuild(&mut self) {
        // egg times this for its log, and the real clock would first calibrate itself, for up to 200 ms.
        quanta::with_clock(&quanta::Clock::mock().0, || self.egraph.rebuild());
    }

    pub fn find(&self, class: Id) -> Id {
        self.egraph.find(class)
    }

    pub fn class_of(&self, plan: &Plan) -> Option<Id> {
        self.classes.get(plan).map(|class| self.find(*class))
    }

    pub fn members(&self, class: Id) -> &[MemberId] {
        &self.egraph[class].data
    }

    pub fn member(&self, id: MemberId) -> &Member {
        &self.members[id.0]
    }

    pub fn representative(&self, class: Id) -> &Plan {
        &self.member(self.members(class)[0]).plan
    }

    /// The live nodes of a plan's class, or the plan alone if it is in none.
    pub fn alternatives(&self, plan: &Plan) -> Vec<Plan> {
        match self.class_of(plan) {
            Some(class) => self.members(class).iter().map(|id| self.member(*id).plan.clone()).collect(),
            None => vec![plan.clone()],
        }
    }

    /// The number of nodes ever added.
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// The node that was added at this place in order, if there are so many.
    pub fn nth(&self, place: usize) -> Option<MemberId> {
        (place < self.size()).then_some(MemberId(place))
    }
}
