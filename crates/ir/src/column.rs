//! Columns and sets of them. A column is its id: the name is only for people.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::DataType;

/// What tells the columns of a query apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

/// A column. Equality, order and hash are those of its id.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its identity.
    pub id: ColumnId,
    /// What printed plans call it.
    pub name: Arc<str>,
    /// The type of its values.
    pub data_type: DataType,
}

impl PartialEq for Column {
    fn eq(&self, other: &Column) -> bool {
        self.id == other.id
    }
}

impl Eq for Column {}

impl PartialOrd for Column {
    fn partial_cmp(&self, other: &Column) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Column {
    fn cmp(&self, other: &Column) -> std::cmp::Ordering {
        self.id.cmp(&other.id)
    }
}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// Hands out the columns of one query.
#[derive(Clone, Debug, Default)]
pub struct ColumnAllocator {
    next: u32,
}

impl ColumnAllocator {
    /// A column that the query does not have yet.
    pub fn fresh(&mut self, name: impl Into<Arc<str>>, data_type: DataType) -> Column {
        self.next += 1;
        Column { id: ColumnId(self.next), name: name.into(), data_type }
    }
}

/// A set of column ids, iterated in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColumnSet(SmallVec<[ColumnId; 4]>);

impl ColumnSet {
    /// Whether the set has no member.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = ColumnId> + '_ {
        self.0.iter().copied()
    }

    /// Whether `id` is a member.
    pub fn contains(&self, id: ColumnId) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    /// Adds a member.
    pub fn insert(&mut self, id: ColumnId) {
        if let Err(place) = self.0.binary_search(&id) {
            self.0.insert(place, id);
        }
    }

    /// Whether every member is in `other`.
    pub fn is_subset(&self, other: &ColumnSet) -> bool {
        self.len() <= other.len() && self.iter().all(|id| other.contains(id))
    }

    /// Whether some member is in `other`.
    pub fn intersects(&self, other: &ColumnSet) -> bool {
        let (small, large) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        small.iter().any(|id| large.contains(id))
    }

    /// The members of either.
    pub fn union(&self, other: &ColumnSet) -> ColumnSet {
        self.iter().chain(other.iter()).collect()
    }

    /// The members of both.
    pub fn intersection(&self, other: &ColumnSet) -> ColumnSet {
        ColumnSet(self.iter().filter(|id| other.contains(*id)).collect())
    }

    /// The members that `other` lacks.
    pub fn difference(&self, other: &ColumnSet) -> ColumnSet {
        ColumnSet(self.iter().filter(|id| !other.contains(*id)).collect())
    }
}

impl Extend<ColumnId> for ColumnSet {
    fn extend<I: IntoIterator<Item = ColumnId>>(&mut self, ids: I) {
        self.0.extend(ids);
        self.0.sort();
        self.0.dedup();
    }
}

impl FromIterator<ColumnId> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(ids: I) -> ColumnSet {
        let mut set = ColumnSet::default();
        set.extend(ids);
        set
    }
}

impl<'a> FromIterator<&'a Column> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = &'a Column>>(columns: I) -> ColumnSet {
        columns.into_iter().map(|column| column.id).collect()
    }
}
