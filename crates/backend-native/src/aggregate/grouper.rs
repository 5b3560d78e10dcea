//! Numbers groups densely, in order of first appearance.
//!
//! It starts with the cheapest index that holds the keys seen, and rebuilds it from the groups' keys when a batch
//! does not fit: a wider range, a first NULL, a longer string.

use arrow::array::Array;
use planforge_functions::layout::normalize_floats;
use planforge_ir::Result;

use crate::batch::{Batch, Pending};
use crate::keys::{KeyRange, KeyTable, LongStrings, Packing, flattened, integers};

/// The groups of one or more key columns.
pub struct Grouper {
    index: Index,
    /// The key of each group.
    keys: Pending,
    /// The widest range of one integer key that is indexed directly.
    direct_span: u64,
    /// The greatest key, while no batch has reached below those before it.
    climbed_to: Option<i64>,
}

enum Index {
    Empty,
    Direct(Direct),
    Hashed(Hashed),
}

/// For each integer of a range, its group's number plus one.
struct Direct {
    range: KeyRange,
    slots: Vec<u32>,
}

struct Hashed {
    packing: Packing,
    strings: LongStrings,
    table: KeyTable,
}

impl Hashed {
    fn insert(&mut self, keys: &Batch, fresh: &mut Vec<u32>) -> Vec<u32> {
        self.table.insert(&self.packing.pack(keys, |string| self.strings.intern(string)), fresh)
    }
}

impl Grouper {
    /// A grouper for at most about this many rows.
    pub fn new(rows: usize) -> Grouper {
        let direct_span = rows.saturating_mul(16).clamp(1 << 12, 1 << 21) as u64;
        Grouper { index: Index::Empty, keys: Pending::default(), direct_span, climbed_to: Some(i64::MIN) }
    }

    pub fn len(&self) -> usize {
        self.keys.rows()
    }

    /// Whether the keys have come in ascending order, so that those seen will hardly come again.
    pub fn is_ascending(&self) -> bool {
        self.climbed_to.is_some() && matches!(self.index, Index::Direct(_))
    }

    /// With the second copy of the keys that draining makes.
    pub fn bytes(&self) -> usize {
        2 * self.keys.bytes()
            + match &self.index {
                Index::Empty => 0,
                Index::Direct(direct) => size_of_val(&direct.slots[..]),
                Index::Hashed(hashed) => hashed.table.bytes() + hashed.strings.bytes(),
            }
    }

    /// The group of each row.
    pub fn assign(&mut self, keys: &Batch) -> Result<Vec<u32>> {
        let (mut fresh, flat) = (Vec::new(), flattened(keys)?);
        let groups = match self.assign_directly(&flat, &mut fresh) {
            Some(groups) => groups,
            None => self.assign_by_hash(&flat, &mut fresh)?,
        };
        if !fresh.is_empty() {
            self.keys.push(keys.take(&fresh.into())?.compact());
        }
        Ok(groups)
    }

    /// The key of each group, if there is any, with one NaN and one zero. No group is left.
    pub fn drain(&mut self) -> Result<Option<Batch>> {
        (self.index, self.climbed_to) = (Index::Empty, Some(i64::MIN));
        let normalized = |keys: Batch| Batch { columns: keys.columns.iter().map(normalize_floats).collect(), ..keys };
        Ok(self.keys.drain()?.map(normalized).map(Batch::compact))
    }

    fn assign_directly(&mut self, keys: &Batch, fresh: &mut Vec<u32>) -> Option<Vec<u32>> {
        let values = match (&keys.columns[..], &self.index) {
            ([key], Index::Empty | Index::Direct(_)) if key.null_count() == 0 => integers(key)?,
            _ => return None,
        };
        let (mut count, wanted) = (self.len() as u32, KeyRange::of(&values)?);
        self.climbed_to = self.climbed_to.filter(|greatest| *greatest <= wanted.min).map(|_| wanted.max);
        let Direct { range, slots } = self.direct_index(wanted)?;
        // Without branches, since on clustered keys whether a row starts a group is hard to predict.
        let mut groups = vec![0; values.len()];
        fresh.resize(values.len(), 0);
        let known = count;
        for (row, (&key, group)) in values.iter().zip(&mut groups).enumerate() {
            let slot = &mut slots[range.offset(key) as usize];
            let is_new = *slot == 0;
            fresh[(count - known) as usize] = row as u32;
            count += u32::from(is_new);
            *slot = std::hint::select_unpredictable(is_new, count, *slot);
            *group = *slot - 1;
        }
        fresh.truncate((count - known) as usize);
        Some(groups)
    }

    /// The direct index, grown to hold a range, unless it would be too large.
    fn direct_index(&mut self, wanted: KeyRange) -> Option<&mut Direct> {
        let old = if let Index::Direct(old) = &self.index { Some(old) } else { None };
        let needed = old.map_or(wanted, |old| old.range.cover(wanted));
        if needed.span() > self.direct_span {
            return None;
        }
        if old.is_none_or(|old| needed.span() > old.range.span()) {
            let spare = needed.span().min(self.direct_span - needed.span()) as i64;
            let range = match old {
                None => needed,
                Some(old) if needed.max > old.range.max => KeyRange { max: needed.max.saturating_add(spare), ..needed },
                Some(_) => KeyRange { min: needed.min.saturating_sub(spare), ..needed },
            };
            let mut slots = vec![0; range.span() as usize];
            if let Some(old) = old {
                slots[range.offset(old.range.min) as usize..][..old.slots.len()].copy_from_slice(&old.slots);
            }
            self.index = Index::Direct(Direct { range, slots });
        }
        if let Index::Direct(direct) = &mut self.index { Some(direct) } else { None }
    }

    fn assign_by_hash(&mut self, keys: &Batch, fresh: &mut Vec<u32>) -> Result<Vec<u32>> {
        let packing = match &mut self.index {
            Index::Hashed(hashed) => match hashed.packing.widened_for(keys) {
                None => return Ok(hashed.insert(keys, fresh)),
                Some(wider) => wider,
            },
            _ => Packing::default().widened_for(keys).unwrap_or_default(),
        };
        let mut hashed = Hashed { table: KeyTable::new(packing.width()), packing, strings: LongStrings::default() };
        if let Some(known) = self.keys.drain()? {
            hashed.insert(&flattened(&known)?, &mut Vec::new());
            self.keys.push(known);
        }
        let groups = hashed.insert(keys, fresh);
        self.index = Index::Hashed(hashed);
        Ok(groups)
    }
}
