//! Cached tables and views. Their rows are computed once, and again after something that they came of has changed.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use planforge_binder::unresolved::{Name, Relation, RelationKind};
use planforge_binder::{CachedRows, Declaration, HeldRows, Key, Lifetime, Reads, Script};
use planforge_ir::{Limit, Operator, Query, Result};
use planforge_sql::{IfExists, TableName};
use planforge_storage::Location;

use super::definition::temporary_view;
use crate::Session;
use crate::memory::MemoryTable;
use crate::namespace::relation_of;
use crate::rows::Running;

/// How the names of the views start that hold cached DataFrames.
pub(super) const UNLISTED: &str = "cached dataframe ";

/// A bound query whose cached rows are all there.
pub(super) struct Prepared {
    pub logical: Query,
    pub reads: Reads,
    pub declared: Vec<Declaration>,
    pub warnings: Vec<String>,
}

impl Session {
    pub(super) fn cache(
        &mut self,
        table: &TableName,
        query: Option<&Relation>,
        is_lazy: bool,
        script: Option<Arc<Script>>,
    ) -> Result<Vec<String>> {
        let mut table = table.clone();
        if let Some(query) = query {
            self.define_view(temporary_view(table.name.clone(), query), IfExists::Fail, script)?;
            table.is_qualified = false;
        }
        let (key, _) = self.namespace.find(&table)?;
        self.namespace.catalog.cached.entry(key.clone()).or_default();
        if is_lazy {
            return Ok(Vec::new());
        }
        self.fill(&key).inspect_err(|_| {
            self.namespace.catalog.cached.remove(&key);
            if query.is_some() {
                self.namespace.catalog.remove(key.1, &key.0);
            }
        })
    }

    /// The key of a view with the same rows, which its first reader computes and later ones reuse.
    pub(crate) fn cache_relation(&mut self, relation: &Relation) -> Result<Key> {
        // A frame can be handed to any session, and must not find another frame's rows there.
        static FRAMES: AtomicU64 = AtomicU64::new(0);
        let name = format!("{UNLISTED}{}", FRAMES.fetch_add(1, Ordering::Relaxed));
        self.create_view(&name, relation, IfExists::Replace)?;
        let key = (name, Lifetime::Temporary);
        self.namespace.catalog.cached.entry(key.clone()).or_default();
        Ok(key)
    }

    /// Frees the rows of a relation that names a cached view or table. It can still be read.
    pub(crate) fn uncache_relation(&mut self, relation: &Relation) {
        let RelationKind::Table(parts) = relation.kind() else { return };
        let table = |name: &Name| TableName { name: name.clone(), is_qualified: parts.len() > 1 };
        if let Some((key, _)) = parts.last().and_then(|name| self.namespace.find(&table(name)).ok()) {
            self.namespace.catalog.cached.remove(&key);
        }
    }

    /// Binds a query after computing the cached rows that it needs, but for those of `filling`. Also gives the
    /// warnings of that work.
    pub(super) fn bind_to_run(&self, query: &Relation, filling: Option<&Key>) -> Result<(Query, Reads, Vec<String>)> {
        let Prepared { logical, reads, warnings, .. } = self.prepare(query, filling)?;
        planforge_binder::check_columns(&logical, query)?;
        Ok((logical, reads, warnings))
    }

    /// The same for a query that may have no columns.
    pub(super) fn prepare(&self, query: &Relation, filling: Option<&Key>) -> Result<Prepared> {
        let (catalog, mut warnings) = (&self.namespace.catalog, Vec::new());
        loop {
            let (logical, reads, declared) = planforge_binder::bind_frame(query, catalog, self.settings.mode)?;
            let is_empty = |key: &&Key| catalog.cached.get(*key).is_some_and(|slot| slot.get().is_none());
            match reads.names.iter().filter(|key| Some(*key) != filling).find(is_empty) {
                Some(key) => warnings.extend(self.fill(key)?),
                None => return Ok(Prepared { logical, reads, declared, warnings }),
            }
        }
    }

    fn fill(&self, key: &Key) -> Result<Vec<String>> {
        let slot = self.namespace.catalog.cached.get(key).filter(|slot| slot.get().is_none());
        let Some(slot) = slot else { return Ok(Vec::new()) };
        let (cached, warnings) = self.compute(&key.0, &relation_of(key), Some(key))?;
        slot.get_or_init(|| cached);
        Ok(warnings)
    }

    /// Runs a query to hold its rows, and gives its warnings too.
    pub(super) fn compute(
        &self,
        name: &str,
        query: &Relation,
        filling: Option<&Key>,
    ) -> Result<(CachedRows, Vec<String>)> {
        let Prepared { logical, reads, declared, warnings } = self.prepare(query, filling)?;
        planforge_binder::check_columns(&logical, query)?;
        let order = match logical.plan.operator() {
            Operator::Limit(Limit { order, .. }) | Operator::Sort(order) => order.clone(),
            _ => Vec::new(),
        };
        let is_numbered = !order.is_empty();
        let (table, warnings) = if self.is_remote() {
            (self.keep_on_cluster(name, logical, order)?, warnings)
        } else {
            let Running { batches, outputs, warnings, notices } = self.execute(&logical, &reads, warnings)?;
            let table = MemoryTable::collect(name, &outputs, is_numbered, &self.resources.memory, batches)?;
            (table, [warnings, notices.take()].concat())
        };
        let nullability = declared.into_iter().map(|(nullability, _)| nullability).collect();
        let (rows, reads) = (HeldRows { table, is_numbered, nullability }, Reads { opened: Vec::new(), ..reads });
        Ok((CachedRows { rows, reads }, warnings))
    }

    pub(super) fn refresh(&mut self, table: &TableName) -> Result<()> {
        let (key, _) = self.namespace.find(table)?;
        self.namespace.catalog.expire(|reads| reads.names.contains(&key));
        Ok(())
    }

    /// Drops the cached rows that came of files in, at or around a path.
    pub(super) fn expire_path(&mut self, path: &str) {
        self.namespace.catalog.expire(|reads| touches(reads, path));
    }
}

/// Whether some of the files that were read lie in, at or around a path.
pub(super) fn touches(reads: &Reads, path: &str) -> bool {
    let changed = resolved(path);
    reads.paths.iter().map(|read| resolved(read)).any(|read| read.starts_with(&changed) || changed.starts_with(read))
}

/// One spelling for all paths of a place. For a glob it is the folder above its first pattern.
fn resolved(path: &str) -> PathBuf {
    let fixed = path.find(['*', '?', '[', '{']).map_or(path, |place| &path[..path[..place].rfind('/').unwrap_or(0)]);
    let Ok(location) = Location::parse(if fixed.is_empty() { "." } else { fixed }) else { return fixed.into() };
    let Some(local) = location.local() else { return location.to_string().into() };
    local.canonicalize().or_else(|_| std::path::absolute(local)).unwrap_or_else(|_| local.to_owned())
}
