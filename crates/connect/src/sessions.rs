//! The clients' sessions, from their first request until they are released or expire. Each has its own views, settings
//! and cached rows. Tables are shared: a session takes in the others' changes before a request, and hands on its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use planforge::{Error, Host, Result};
use planforge_backend::Interrupt;
use planforge_binder::Catalog;
use planforge_memory::lock;
use uuid::Uuid;

use crate::artifacts::Artifacts;
use crate::operation::Operation;
use crate::state::State;
use crate::{Options, SWEEP};

/// A user's id and a session's.
pub type SessionKey = (String, String);

pub struct Sessions {
    template: Host,
    tables: Arc<Mutex<Arc<Catalog>>>,
    open: Mutex<HashMap<SessionKey, Arc<Client>>>,
    session_timeout: Duration,
    reattach_timeout: Duration,
    warn: fn(&[String]),
    set_idle: fn(bool),
}

/// One client's session.
pub struct Client {
    /// By which the client notices that its session is another one now.
    pub server_side_id: String,
    pub artifacts: Arc<Mutex<Artifacts>>,
    /// With the shared tables as it last saw them.
    state: Mutex<(State, Arc<Catalog>)>,
    tables: Arc<Mutex<Arc<Catalog>>>,
    operations: Mutex<HashMap<String, Arc<Operation>>>,
    last_used: Mutex<Instant>,
}

impl Sessions {
    pub fn new(template: Host, options: &Options) -> Sessions {
        let tables = Arc::new(Mutex::new(Arc::new(template.catalog().clone())));
        let &Options { session_timeout, reattach_timeout, warn, set_idle, .. } = options;
        Sessions { template, tables, open: Mutex::default(), session_timeout, reattach_timeout, warn, set_idle }
    }

    pub fn find(&self, key: &SessionKey) -> Option<Arc<Client>> {
        lock(&self.open).get(key).inspect(|client| *lock(&client.last_used) = Instant::now()).cloned()
    }

    /// The session, which is begun unless the client has seen one before.
    pub fn enter(&self, key: SessionKey, seen: Option<&str>) -> Result<Arc<Client>> {
        let (seen, mut open) = (seen.filter(|id| !id.is_empty()), lock(&self.open));
        if seen.is_some() && open.get(&key).map(|client| client.server_side_id.as_str()) != seen {
            let error =
                Error::new("INVALID_HANDLE.SESSION_CHANGED", "The session has expired, or the server was restarted.");
            return Err(error.with_help("start a new session"));
        }
        let client = open.entry(key).or_insert_with(|| {
            let artifacts = Arc::<Mutex<Artifacts>>::default();
            let state = State::new(self.template.for_client(), artifacts.clone(), self.warn);
            Arc::new(Client {
                server_side_id: Uuid::new_v4().to_string(),
                artifacts,
                state: Mutex::new((state, Arc::new(self.template.catalog().clone()))),
                tables: self.tables.clone(),
                operations: Mutex::default(),
                last_used: Mutex::new(Instant::now()),
            })
        });
        *lock(&client.last_used) = Instant::now();
        Ok(client.clone())
    }

    pub fn close(&self, key: &SessionKey) -> Option<Arc<Client>> {
        let client = lock(&self.open).remove(key);
        client.inspect(|client| drop(client.interrupt(|_| true)))
    }

    fn all(&self) -> Vec<(SessionKey, Arc<Client>)> {
        lock(&self.open).iter().map(|(key, client)| (key.clone(), client.clone())).collect()
    }

    /// Stops the queries that were abandoned, and closes the sessions that have expired.
    pub fn sweep(&self) {
        let mut is_idle = true;
        for (key, client) in self.all() {
            is_idle &=
                lock(&client.last_used).elapsed() > SWEEP && !client.operations().iter().any(|own| own.is_running());
            for operation in client.operations() {
                operation.abandon_after(if operation.is_reattachable { self.reattach_timeout } else { Duration::ZERO });
                match operation.is_attached() {
                    true => *lock(&client.last_used) = Instant::now(),
                    false if !operation.is_reattachable && !operation.is_running() => client.release(operation.id()),
                    false => {}
                }
            }
            if lock(&client.last_used).elapsed() > self.session_timeout {
                self.close(&key);
            }
        }
        (self.set_idle)(is_idle);
    }

    pub fn interrupt_all(&self) {
        self.all().iter().for_each(|(_, client)| drop(client.interrupt(|_| true)));
    }

    /// Waits for all work to stop, so that each write has cleared its unfinished files away.
    pub fn close_all(&self, patience: Duration) {
        let (start, clients) =
            (Instant::now(), Vec::from_iter(self.all().iter().filter_map(|(key, _)| self.close(key))));
        while start.elapsed() < patience
            && clients.iter().flat_map(|client| client.operations()).any(|own| own.is_running())
        {
            std::thread::sleep(Interrupt::PATIENCE);
        }
    }
}

impl Client {
    fn catch_up(&self, (state, seen): &mut (State, Arc<Catalog>)) {
        let shared = lock(&self.tables).clone();
        if !Arc::ptr_eq(&shared, seen) {
            state.host.catalog_mut().follow(seen, &shared);
            *seen = shared;
        }
    }

    /// A copy of its state, for work that changes none.
    pub fn snapshot(&self, interrupt: &Interrupt) -> State {
        let mut own = lock(&self.state);
        self.catch_up(&mut own);
        let mut state = own.0.snapshot();
        state.host.set_interrupt(interrupt.clone());
        state
    }

    /// Changes its state. Its other requests wait meanwhile.
    pub fn change<T>(&self, interrupt: &Interrupt, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut own = lock(&self.state);
        self.catch_up(&mut own);
        let before = own.0.host.catalog().clone();
        own.0.host.set_interrupt(interrupt.clone());
        let outcome = interrupt.check().and_then(|()| change(&mut own.0));
        Arc::make_mut(&mut lock(&self.tables)).follow(&before, own.0.host.catalog());
        outcome
    }

    pub fn register(&self, operation: &Arc<Operation>) -> Result<()> {
        let mut operations = lock(&self.operations);
        if operations.contains_key(operation.id()) {
            return Err(Error::new("INVALID_HANDLE.OPERATION_ALREADY_EXISTS", "An operation with this id exists."));
        }
        operations.insert(operation.id().to_owned(), operation.clone());
        Ok(())
    }

    pub fn operation(&self, id: &str) -> Option<Arc<Operation>> {
        lock(&self.operations).get(id).cloned()
    }

    fn operations(&self) -> Vec<Arc<Operation>> {
        lock(&self.operations).values().cloned().collect()
    }

    /// Stops an operation, and forgets it.
    pub fn release(&self, id: &str) {
        lock(&self.operations).remove(id).iter().for_each(|operation| operation.interrupt.raise());
    }

    /// Stops the running operations that pass a test, and gives their ids.
    pub fn interrupt(&self, is_meant: impl Fn(&Operation) -> bool) -> Vec<String> {
        let meant = self.operations().into_iter().filter(|operation| operation.is_running() && is_meant(operation));
        meant.inspect(|operation| operation.interrupt.raise()).map(|operation| operation.id().to_owned()).collect()
    }
}
