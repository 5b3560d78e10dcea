//! Runs a talk with a database on a thread of its own, so that callers need no runtime and may be inside any.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use planforge_ir::{Error, Interrupt, Result};

use crate::Database;
use crate::connection::Connection;

/// What a talk sends, as it comes. Dropping it closes the connection.
pub struct Task<T> {
    /// `None` says that all is sent.
    results: Option<Receiver<Result<Option<T>>>>,
    dropped: Interrupt,
}

pub struct Sender<T>(SyncSender<Result<Option<T>>>);

impl<T> Sender<T> {
    /// Waits while the reader is behind.
    pub fn send(&self, item: T) -> Result<()> {
        self.0.send(Ok(Some(item))).map_err(|_| Error::internal("Nobody reads a database's rows any more."))
    }
}

impl Database {
    pub(crate) fn start<T: Send + 'static>(
        &self,
        talk: impl AsyncFnOnce(&Database, &mut Connection, &Sender<T>) -> Result<()> + Send + 'static,
    ) -> Result<Task<T>> {
        let (database, dropped, (sender, results)) = (self.clone(), Interrupt::default(), sync_channel(2));
        let task = Task { results: Some(results), dropped: dropped.clone() };
        let no_thread = |cause| Error::internal(format!("Cannot start a thread for a database: {cause}"));
        let run = move || {
            let sender = Sender(sender);
            let work = async {
                let mut connection = Connection::open(&database).await?;
                talk(&database, &mut connection, &sender).await?;
                connection.close().await;
                Ok(None)
            };
            let stopped = async {
                loop {
                    tokio::time::sleep(Interrupt::PATIENCE).await;
                    database.interrupt.check().and(dropped.check())?;
                }
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(no_thread);
            let outcome = runtime.and_then(|runtime| {
                runtime.block_on(async {
                    tokio::select! {
                        outcome = work => outcome,
                        outcome = stopped => outcome,
                    }
                })
            });
            // If nobody listens, nobody needs to know.
            let _ = sender.0.send(outcome);
        };
        planforge_ir::spawn_detached(std::thread::Builder::new().name("planforge-database".to_owned()), run)
            .map_err(no_thread)?;
        Ok(task)
    }

    /// Waits for a talk that has one result.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        talk: impl AsyncFnOnce(&Database, &mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut task =
            self.start(async move |database, connection, sender| sender.send(talk(database, connection).await?))?;
        let answer = task.next().unwrap_or_else(|| Err(Error::internal("A database gave no answer.")));
        task.by_ref().for_each(drop);
        answer
    }
}

impl<T> Iterator for Task<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.results.as_ref()?.recv();
        let next = next.unwrap_or_else(|_| Err(Error::internal("A database's thread has panicked."))).transpose();
        self.results.take_if(|_| !matches!(next, Some(Ok(_))));
        next
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.dropped.raise();
    }
}
