//! What one client's requests read and change. Frames are known by the id that the client gives each plan.

use std::any::Any;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use planforge::{Host, Result};
use planforge_binder::unresolved::{Name, Relation, RelationKind};
use planforge_binder::{HeldRows, Key};
use planforge_connect_proto as proto;
use planforge_memory::lock;
use planforge_python::Workers;

use crate::artifacts::Artifacts;
use crate::frames::{Converter, plan_id};
use crate::ml::Models;

/// For how many frames the outcome of reading data to plan them is kept.
const MOST_REMEMBERED: usize = 64;

pub struct State {
    pub host: Host,
    /// The settings that only the client reads.
    pub client_settings: BTreeMap<String, String>,
    pub checkpoints: HashMap<String, HeldRows>,
    pub artifacts: Arc<Mutex<Artifacts>>,
    pub workers: Workers,
    pub models: Models,
    pub warn: fn(&[String]),
    persisted: HashMap<Option<i64>, Arc<Persisted>>,
    remembered: Arc<Mutex<VecDeque<Remembered>>>,
}

struct Persisted {
    frame: proto::Relation,
    key: Key,
    level: proto::StorageLevel,
}

type Remembered = (proto::Relation, Box<dyn Any + Send>);

impl State {
    pub fn new(host: Host, artifacts: Arc<Mutex<Artifacts>>, warn: fn(&[String])) -> State {
        let (client_settings, checkpoints, workers, models, persisted, remembered) = Default::default();
        State { host, client_settings, checkpoints, artifacts, workers, models, warn, persisted, remembered }
    }

    pub fn snapshot(&self) -> State {
        State {
            host: self.host.snapshot(),
            client_settings: self.client_settings.clone(),
            checkpoints: self.checkpoints.clone(),
            artifacts: self.artifacts.clone(),
            workers: self.workers.clone(),
            models: self.models.clone(),
            warn: self.warn,
            persisted: self.persisted.clone(),
            remembered: self.remembered.clone(),
        }
    }

    /// A frame's unresolved plan.
    pub fn convert(&self, frame: &proto::Relation) -> Result<Relation> {
        Converter::new(self).relation(frame)
    }

    /// What `find` gave for this frame not long ago, or gives now. A client sends a frame again with each one built on it.
    pub fn remember<T: Clone + Send + 'static>(
        &self,
        frame: &proto::Relation,
        find: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let recall = |all: &mut VecDeque<Remembered>| {
            let found = all.remove(all.iter().position(|(own, _)| plan_id(own).is_some() && own == frame)?)?;
            all.push_front(found);
            all[0].1.downcast_ref::<T>().cloned()
        };
        let known = recall(&mut lock(&self.remembered));
        known.map_or_else(
            || {
                let found = find()?;
                let mut all = lock(&self.remembered);
                all.push_front((frame.clone(), Box::new(found.clone())));
                all.truncate(MOST_REMEMBERED);
                Ok(found)
            },
            Ok,
        )
    }

    /// The key of a frame's cache and the level that was asked for, if it has one.
    pub fn cache_of(&self, frame: &proto::Relation) -> Option<(&Key, proto::StorageLevel)> {
        let persisted = self.persisted.get(&plan_id(frame)).filter(|persisted| persisted.frame == *frame)?;
        self.host.catalog().cached.contains_key(&persisted.key).then_some((&persisted.key, persisted.level))
    }

    pub fn persist(&mut self, frame: &proto::Relation, level: proto::StorageLevel) -> Result<()> {
        if self.cache_of(frame).is_none() {
            let input = self.convert(frame)?;
            let columns = (0..self.host.describe(&input)?.len()).map(|place| Name::new(format!("c{place}"))).collect();
            let key =
                self.host.cache_frame(&Relation::new(RelationKind::Alias { input, name: None, columns }, None))?;
            self.unpersist(frame);
            self.persisted.insert(plan_id(frame), Arc::new(Persisted { frame: frame.clone(), key, level }));
        }
        Ok(())
    }

    /// The frames that were cached on top of it keep their rows.
    pub fn unpersist(&mut self, frame: &proto::Relation) {
        if let Some(persisted) = self.persisted.remove(&plan_id(frame)) {
            self.host.catalog_mut().forget(&persisted.key);
        }
    }
}
