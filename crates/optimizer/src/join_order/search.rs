//! Finds a region's cheapest tree: exactly, over all pairs of connected sets of vertices (DPccp), or greedily where
//! those are too many.

use std::rc::Rc;

use foldhash::HashMap;
use planforge_ir::{Expr, JoinKind, Plan};

use super::region::{Region, Set, members};
use crate::conditions::standard_form;
use crate::context::Context;
use crate::cost::{CostModel, Size};
use crate::estimate::Estimate;

/// The most pairs that the exact search looks at.
const MOST_PAIRS: usize = 8_000;

/// The best known way to join a set.
struct Best {
    /// Made once for the set, so that all its trees are compared on one size.
    estimate: Rc<Estimate>,
    size: Size,
    cost: f64,
    sides: Option<(Set, Set)>,
}

struct Search<'a> {
    region: &'a Region,
    model: CostModel<'a>,
    rows: Vec<f64>,
    neighbours: Vec<Set>,
    best: HashMap<Set, Best>,
}

pub(super) fn best_tree(region: &Region, context: &Context) -> Plan {
    let estimates: Vec<_> = region.vertices.iter().map(|vertex| context.estimates.of(&vertex.plan)).collect();
    let rows: Vec<f64> = estimates.iter().map(|estimate| estimate.rows).collect();
    let leaf = |(vertex, estimate): (usize, Rc<Estimate>)| {
        (1 << vertex, Best { size: estimate.size(), estimate, cost: 0.0, sides: None })
    };
    let mut search = Search {
        region,
        model: CostModel(&context.settings.profile.costs),
        neighbours: region.neighbours(&rows),
        rows,
        best: estimates.into_iter().enumerate().map(leaf).collect(),
    };
    if context.settings.as_written {
        search.in_written_order();
        return search.tree(region.all(), false);
    }
    for (left, right) in search.connected_pairs().unwrap_or_default() {
        search.try_join(left, right);
    }
    if !search.best.contains_key(&region.all()) {
        search.greedy();
    }
    search.tree(region.all(), true)
}

/// The subsets of a set but for the empty one, each after its own subsets.
fn subsets(set: Set) -> impl Iterator<Item = Set> {
    std::iter::successors(Some(0), move |subset: &Set| Some(subset.wrapping_sub(set) & set).filter(|next| *next != 0))
        .skip(1)
}

/// A vertex and all before it.
fn up_to(vertex: usize) -> Set {
    Set::MAX >> (Set::BITS as usize - 1 - vertex)
}

impl Search<'_> {
    fn around(&self, set: Set) -> Set {
        members(set).fold(0, |all, vertex| all | self.neighbours[vertex]) & !set
    }

    /// Adds each connected set that extends `set` without any of `excluded`. `None` if there are too many.
    fn grow(&self, set: Set, excluded: Set, found: &mut Vec<Set>) -> Option<()> {
        let next = self.around(set) & !excluded;
        subsets(next).try_for_each(|more| {
            found.push(set | more);
            (found.len() <= MOST_PAIRS).then_some(())?;
            self.grow(set | more, excluded | next, found)
        })
    }

    /// Each pair of disjoint connected sets with a link between them, once, the smaller unions first.
    fn connected_pairs(&self) -> Option<Vec<(Set, Set)>> {
        let (mut sets, mut pairs) = (Vec::new(), Vec::new());
        for vertex in members(self.region.all()).rev() {
            sets.push(1 << vertex);
            self.grow(1 << vertex, up_to(vertex), &mut sets)?;
        }
        for set in sets {
            let excluded = set | up_to(set.trailing_zeros() as usize);
            let next = self.around(set) & !excluded;
            let mut partners = Vec::new();
            for vertex in members(next) {
                partners.push(1 << vertex);
                self.grow(1 << vertex, excluded | (next & up_to(vertex)), &mut partners)?;
            }
            pairs.extend(partners.into_iter().map(|partner| (set, partner)));
            (pairs.len() <= MOST_PAIRS).then_some(())?;
        }
        pairs.sort_by_key(|(left, right)| (left | right).count_ones());
        Some(pairs)
    }

    /// Joins the two linked trees with the smallest result, until one is left.
    fn greedy(&mut self) {
        let mut trees: Vec<Set> = members(self.region.all()).map(|vertex| 1 << vertex).collect();
        loop {
            let pairs = trees.iter().enumerate().flat_map(|(place, a)| trees[place + 1..].iter().map(|b| (*a, *b)));
            let (linked, apart): (Vec<_>, Vec<_>) = pairs.partition(|(a, b)| self.around(*a) & b != 0);
            let smallest = [linked, apart].into_iter().find_map(|pairs| {
                let sized = pairs.into_iter().filter_map(|(a, b)| Some((self.try_join(a, b)?, a | b)));
                sized.min_by(|a, b| a.0.total_cmp(&b.0))
            });
            let Some((_, joined)) = smallest else { return };
            trees.retain(|tree| tree & joined == 0);
            trees.push(joined);
        }
    }

    /// Joins one vertex after another to the first. One that no equality links to those so far waits for its turn.
    fn in_written_order(&mut self) {
        let mut joined: Set = 1;
        loop {
            let rest = members(self.region.all() & !joined).map(|vertex| 1 << vertex);
            let (linked, apart): (Vec<Set>, _) = rest.partition(|next| self.region.has_key_between(joined, *next));
            match [linked, apart].concat().into_iter().find(|next| self.try_join(joined, *next).is_some()) {
                Some(next) => joined |= next,
                None => return,
            }
        }
    }

    /// Records the join of two sets if it is the best for their union. Gives its rows, unless it is not allowed.
    fn try_join(&mut self, a: Set, b: Set) -> Option<f64> {
        let (left, right) = if self.region.attachment(a).is_some() { (b, a) } else { (a, b) };
        let attachment = self.region.attachment(right);
        if self.region.attachment(left).is_some() || attachment.is_some_and(|(_, needs)| needs & !left != 0) {
            return None;
        }
        let (first, second) = (self.best.get(&left)?, self.best.get(&right)?);
        let known = self.best.get(&(left | right));
        let estimate = known.map(|known| known.estimate.clone()).unwrap_or_else(|| {
            let (kind, conditions, _) = self.step(left, right);
            Rc::new(first.estimate.join(&kind, &conditions, &second.estimate))
        });
        let size = known.map_or_else(|| estimate.size(), |known| known.size);
        let has_key = self.region.has_key_between(left, right);
        let own_cost = |probe: Size, build: Size| match has_key {
            true => self.model.hash_join(probe, build, size, false),
            false => self.model.nested_loop_join(probe, build, size),
        };
        let cost = first.cost + second.cost + own_cost(first.size, second.size).min(own_cost(second.size, first.size));
        if known.is_none_or(|known| cost < known.cost) {
            self.best.insert(left | right, Best { estimate, size, cost, sides: Some((left, right)) });
        }
        Some(size.rows)
    }

    /// The kind and conditions of the join of two sets, and the conditions of a filter above it.
    fn step(&self, left: Set, right: Set) -> (JoinKind, Vec<Expr>, Vec<Expr>) {
        let due = standard_form(&self.region.conditions_between(left, right, &self.rows));
        match self.region.attachment(right) {
            Some((join, _)) => (join.kind.clone(), join.conditions.clone(), due),
            None => (JoinKind::Inner, due, Vec::new()),
        }
    }

    fn tree(&self, set: Set, builds_smaller: bool) -> Plan {
        let Some((left, right)) = self.best[&set].sides else {
            return self.region.vertices[set.trailing_zeros() as usize].plan.clone();
        };
        let (kind, conditions, above) = self.step(left, right);
        let mut sides = [left, right];
        if builds_smaller && kind == JoinKind::Inner && self.best[&left].size.rows < self.best[&right].size.rows {
            sides.reverse();
        }
        let [left, right] = sides.map(|side| self.tree(side, builds_smaller));
        left.join(kind, conditions, right).filter(above)
    }
}
