//! A tree of joins as a graph: what is joined, and on which conditions.
//!
//! Inner joins may come in any order. A left, semi, anti or mark join keeps its right side whole, and may come at any
//! point after the relations that its conditions read. A right join is a left one with its sides swapped.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;
use planforge_ir::{Column, ColumnId, ColumnSet, Comparison, Expr, Join, JoinKind, Op, Operator, Plan};

use crate::conditions::{is_deterministic, is_safe};
use crate::context::Context;

/// A set of vertices, with a bit for each.
pub(super) type Set = u64;

pub(super) fn members(set: Set) -> impl DoubleEndedIterator<Item = usize> {
    (0..(Set::BITS - set.leading_zeros()) as usize).filter(move |vertex| set >> vertex & 1 == 1)
}

pub(super) struct Vertex {
    pub plan: Plan,
    /// The join whose right side it is, unless that is an inner one, and the vertices that must be on its left.
    pub attachment: Option<(Join, Set)>,
}

#[derive(Default)]
pub(super) struct Region {
    pub vertices: Vec<Vertex>,
    /// Sets of columns that are all equal, each with its vertex. No vertex has two in one set.
    equal: Vec<Vec<(usize, Column)>>,
    /// The other conditions of inner joins, in order, each with the vertices that must be joined before it runs.
    conditions: Vec<(Expr, Set)>,
    owners: HashMap<ColumnId, usize>,
}

impl Region {
    /// The region whose topmost join is this one, if it has any order to choose.
    pub fn at(plan: &Plan, context: &Context) -> Option<Region> {
        let (mut region, mut conditions) = (Region::default(), Vec::new());
        region.collect(plan, Set::BITS as usize, context.facts.is_hinted(plan), context, &mut conditions)?;
        (region.vertices.len() > 2).then(|| region.with_conditions(&conditions))
    }

    /// Adds at most `room` vertices. `None` if two of them have a column in common.
    fn collect(
        &mut self,
        plan: &Plan,
        room: usize,
        is_all_hinted: bool,
        context: &Context,
        conditions: &mut Vec<(Expr, Set)>,
    ) -> Option<Set> {
        let is_whole = room < 2 || (!is_all_hinted && context.facts.is_hinted(plan));
        let (Operator::Join(join), [left, right], false) = (plan.operator(), plan.inputs(), is_whole) else {
            return self.add_vertex(plan, None);
        };
        let mirrored = Join { kind: JoinKind::Left, conditions: join.conditions.clone() };
        let (join, left, right) =
            if join.kind == JoinKind::Right { (&mirrored, right, left) } else { (join, left, right) };
        let is_movable = matches!(join.kind, JoinKind::Inner | JoinKind::Left) || !join.kind.returns_right();
        if !is_movable || !join.conditions.iter().all(is_deterministic) {
            return self.add_vertex(plan, None);
        }
        let left = self.collect(left, room - 1, is_all_hinted, context, conditions)?;
        if join.kind == JoinKind::Inner {
            let right = self.collect(right, room - left.count_ones() as usize, is_all_hinted, context, conditions)?;
            conditions.extend(join.conditions.iter().map(|condition| (condition.clone(), left | right)));
            return Some(left | right);
        }
        let needs = match self.owners_of(&plan.operator().columns_read()) {
            read if read != 0 && join.conditions.iter().all(is_safe) => read,
            _ => left,
        };
        if let JoinKind::Mark(mark) = &join.kind {
            self.owners.insert(mark.id, self.vertices.len());
        }
        Some(left | self.add_vertex(right, Some((join.clone(), needs)))?)
    }

    fn add_vertex(&mut self, plan: &Plan, attachment: Option<(Join, Set)>) -> Option<Set> {
        let vertex = self.vertices.len();
        self.vertices.push(Vertex { plan: plan.clone(), attachment });
        plan.columns().iter().all(|column| self.owners.insert(column.id, vertex).is_none()).then_some(1 << vertex)
    }

    fn owners_of(&self, columns: &ColumnSet) -> Set {
        columns.iter().filter_map(|id| self.owners.get(&id)).fold(0, |set, vertex| set | 1 << vertex)
    }

    pub fn all(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.vertices.len())
    }

    /// Each condition comes with the vertices that were below it.
    fn with_conditions(mut self, conditions: &[(Expr, Set)]) -> Region {
        let mut earlier: Vec<(&Expr, Set)> = Vec::new();
        for (condition, below) in conditions {
            let mut needs = match self.owners_of(condition.columns()) {
                0 => self.all(),
                read => read,
            };
            if !is_safe(condition) {
                let guards = earlier.iter().filter(|(guard, _)| guard.columns().intersects(condition.columns()));
                needs = guards.fold(needs, |needs, (_, guard_needs)| needs | guard_needs);
                if self.depends_on_attached(condition, *below) {
                    needs |= below;
                }
            }
            earlier.push((condition, needs));
            if self.add_equality(condition).is_none() {
                self.conditions.push((condition.clone(), needs));
            }
        }
        self
    }

    /// Whether an attached vertex gives the condition a column, or tests one of its columns. That is how a subquery
    /// looks by now: the first may fail for too many rows, and the second may be a guard.
    fn depends_on_attached(&self, condition: &Expr, vertices: Set) -> bool {
        let read = self.owners_of(condition.columns());
        members(vertices).any(|vertex| {
            let is_tested = |join: &Join| join.conditions.iter().any(|on| on.columns().intersects(condition.columns()));
            self.attachment(1 << vertex).is_some_and(|(join, _)| read >> vertex & 1 == 1 || is_tested(join))
        })
    }

    /// Records `a = b`, if both are columns of inner vertices and no vertex gets two columns in one set.
    fn add_equality(&mut self, condition: &Expr) -> Option<()> {
        let (Op::Compare(Comparison::Equal), [a, b]) = (condition.op(), condition.args()) else { return None };
        let set_of = |expr: &Expr| {
            let member = (*self.owners.get(&expr.as_column()?.id)?, expr.as_column()?.clone());
            let known = self.equal.iter().find(|set| set.contains(&member));
            self.vertices[member.0].attachment.is_none().then(|| known.cloned().unwrap_or(vec![member]))
        };
        let (first, second) = (set_of(a)?, set_of(b)?);
        if first == second && a != b {
            return Some(());
        }
        if vertices_of(&first) & vertices_of(&second) != 0 {
            return None;
        }
        self.equal.retain(|set| *set != first && *set != second);
        self.equal.push([first, second].concat());
        Some(())
    }

    /// For each vertex, those that a condition links it to. Parts with no link are chained by their smallest vertices.
    pub fn neighbours(&self, rows: &[f64]) -> Vec<Set> {
        let attached = self.vertices.iter().enumerate();
        let attached = attached.filter_map(|(place, vertex)| Some(vertex.attachment.as_ref()?.1 | 1 << place));
        let conditions = self.conditions.iter().map(|(_, needs)| *needs);
        let mut links: Vec<Set> =
            self.equal.iter().map(|set| vertices_of(set)).chain(conditions).chain(attached).collect();
        let mut parts = UnionFind::new(self.vertices.len());
        for link in &links {
            members(*link).for_each(|vertex| _ = parts.union(link.trailing_zeros() as usize, vertex));
        }
        let mut by_size: Vec<usize> = members(self.all()).filter(|v| self.vertices[*v].attachment.is_none()).collect();
        by_size.sort_by(|a, b| rows[*a].total_cmp(&rows[*b]));
        let apart = by_size.iter().filter(|vertex| parts.union(by_size[0], **vertex));
        links.extend(apart.map(|vertex| 1 << by_size[0] | 1 << vertex));
        let around =
            |vertex: usize| links.iter().filter(|link| *link >> vertex & 1 == 1).fold(0, |all, link| all | link);
        members(self.all()).map(|vertex| around(vertex) & !(1 << vertex)).collect()
    }

    /// The conditions of inner joins that can run once these two sets are joined, and could not before.
    pub fn conditions_between(&self, left: Set, right: Set, rows: &[f64]) -> Vec<Expr> {
        let crosses = |set: &&Vec<(usize, Column)>| vertices_of(set) & left != 0 && vertices_of(set) & right != 0;
        let crossing: Vec<_> = self.equal.iter().filter(crosses).collect();
        // Columns that come from one table are estimated as one key, and the largest table gains most from a filter.
        let merit = |vertex: usize| {
            (crossing.iter().filter(|set| vertices_of(set) >> vertex & 1 == 1).count(), rows[vertex] as u64)
        };
        let pick = |set: &[(usize, Column)], side: Set| {
            let on_side = set.iter().filter(|(vertex, _)| side >> vertex & 1 == 1);
            on_side.max_by_key(|(vertex, _)| merit(*vertex)).map(|(_, column)| Expr::column(column))
        };
        let equalities = crossing
            .iter()
            .filter_map(|set| Some(Expr::compare(Comparison::Equal, pick(set, left)?, pick(set, right)?)));
        let has_run = |needs: Set, side: Set| side.count_ones() > 1 && needs & !side == 0;
        let due = |needs: Set| has_run(needs, left | right) && !has_run(needs, left) && !has_run(needs, right);
        let others = self.conditions.iter().filter(|(_, needs)| due(*needs)).map(|(condition, _)| condition.clone());
        equalities.chain(others).collect()
    }

    /// Whether some equality links the two sets.
    pub fn has_key_between(&self, left: Set, right: Set) -> bool {
        let spans = |condition: &Expr| {
            let (Op::Compare(Comparison::Equal | Comparison::NullSafeEqual), [a, b]) =
                (condition.op(), condition.args())
            else {
                return false;
            };
            let is_on = |expr: &Expr, side: Set| {
                self.owners_of(expr.columns()) != 0 && self.owners_of(expr.columns()) & !side == 0
            };
            (is_on(a, left) && is_on(b, right)) || (is_on(a, right) && is_on(b, left))
        };
        match self.attachment(right) {
            Some((join, _)) => join.conditions.iter().any(spans),
            None => {
                self.equal.iter().any(|set| vertices_of(set) & left != 0 && vertices_of(set) & right != 0)
                    || self.conditions.iter().any(|(condition, needs)| needs & !(left | right) == 0 && spans(condition))
            }
        }
    }

    /// The attachment of a set that is one vertex.
    pub fn attachment(&self, set: Set) -> Option<&(Join, Set)> {
        set.is_power_of_two().then(|| self.vertices[set.trailing_zeros() as usize].attachment.as_ref())?
    }
}

fn vertices_of(columns: &[(usize, Column)]) -> Set {
    columns.iter().fold(0, |set, (vertex, _)| set | 1 << vertex)
}
