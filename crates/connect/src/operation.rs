//! The responses of one execution, between the thread that makes them and the stream that sends them. The thread waits
//! while a few are unsent. Those that were sent stay until the client releases them, so that it can reattach.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures::Stream;
use planforge::{Error, Result};
use planforge_backend::Interrupt;
use planforge_connect_proto::ExecutePlanResponse;
use planforge_connect_proto::execute_plan_response::ResponseType;
use planforge_memory::lock;
use tonic::Status;

use crate::failure::status;

const MOST_UNSENT: usize = 3;
/// More than can be on its way to a client.
const MOST_RETAINED_BYTES: usize = 64 << 20;

pub struct Operation {
    /// What every response starts from: the ids of the session and the operation.
    blank: ExecutePlanResponse,
    pub tags: Vec<String>,
    pub interrupt: Interrupt,
    pub is_reattachable: bool,
    log: Mutex<Log>,
    changed: Condvar,
}

/// Responses are numbered from 0, and a response's id is its number.
#[derive(Default)]
struct Log {
    responses: VecDeque<ExecutePlanResponse>,
    /// The number of the first of those, and of the first that the reader has not taken.
    first: usize,
    next: usize,
    end: Option<Result<()>>,
    is_running: bool,
    /// How many readers there have been. Only the last may read.
    readers: usize,
    waker: Option<Waker>,
    detached: Option<Instant>,
}

impl Log {
    fn forget_until(&mut self, number: usize) {
        let count = number.min(self.next).saturating_sub(self.first);
        self.responses.drain(..count);
        self.first += count;
    }

    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

fn bytes(response: &ExecutePlanResponse) -> usize {
    if let Some(ResponseType::ArrowBatch(batch)) = &response.response_type { batch.data.len() } else { 0 }
}

impl Operation {
    pub fn new(blank: ExecutePlanResponse, tags: Vec<String>, is_reattachable: bool) -> Operation {
        let log = Mutex::new(Log { is_running: true, ..Log::default() });
        Operation { blank, tags, interrupt: Interrupt::default(), is_reattachable, log, changed: Condvar::new() }
    }

    pub fn id(&self) -> &str {
        &self.blank.operation_id
    }

    /// Adds a response once there is room for it.
    pub fn send(&self, fill: impl FnOnce(&mut ExecutePlanResponse)) -> Result<()> {
        let mut log = lock(&self.log);
        while log.first + log.responses.len() - log.next >= MOST_UNSENT && self.interrupt.check().is_ok() {
            log = self.changed.wait_timeout(log, Interrupt::PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
        }
        self.interrupt.check()?;
        let response_id = (log.first + log.responses.len()).to_string();
        let mut response = ExecutePlanResponse { response_id, ..self.blank.clone() };
        fill(&mut response);
        log.responses.push_back(response);
        while log.first < log.next && log.responses.iter().map(bytes).sum::<usize>() > MOST_RETAINED_BYTES {
            let second = log.first + 1;
            log.forget_until(second);
        }
        log.wake();
        Ok(())
    }

    /// Its thread has stopped.
    pub fn finish(&self, outcome: Result<()>) {
        let mut log = lock(&self.log);
        log.end.get_or_insert(outcome);
        log.is_running = false;
        log.wake();
    }

    pub fn is_running(&self) -> bool {
        lock(&self.log).is_running
    }

    /// Whether a client is reading its responses.
    pub fn is_attached(&self) -> bool {
        lock(&self.log).detached.is_none()
    }

    /// The responses after the one with this id, or all. Any earlier reader is cut off.
    pub fn attach(self: &Arc<Self>, last_seen: Option<&str>) -> Result<Reader> {
        let mut log = lock(&self.log);
        if let Some(Err(error)) = log.end.as_ref().filter(|_| log.responses.is_empty()) {
            return Err(error.clone());
        }
        let next = last_seen.map_or(Some(0), |id| id.parse::<usize>().ok()?.checked_add(1));
        log.next =
            next.filter(|next| (log.first..=log.first + log.responses.len()).contains(next)).ok_or_else(|| {
                Error::new("INVALID_CURSOR.POSITION_NOT_AVAILABLE", "The responses after that one are no longer held.")
            })?;
        (log.readers, log.detached) = (log.readers + 1, None);
        log.wake();
        Ok(Reader { operation: self.clone(), number: log.readers, has_ended: false })
    }

    /// The client has the response with this id, and all before it.
    pub fn release_until(&self, id: &str) {
        id.parse::<usize>().into_iter().for_each(|number| lock(&self.log).forget_until(number.saturating_add(1)));
    }

    /// Stops it and frees its responses, if no client has read them for so long.
    pub fn abandon_after(&self, patience: Duration) {
        let mut log = lock(&self.log);
        if log.detached.is_some_and(|since| since.elapsed() >= patience) {
            self.interrupt.raise();
            let message = "The operation was stopped, because its client did not come back in time.";
            log.end = Some(Err(Error::new("INVALID_HANDLE.OPERATION_ABANDONED", message)));
            (log.responses, log.first) = (VecDeque::new(), log.next);
        }
    }
}

/// One call's share of an operation's responses.
pub struct Reader {
    operation: Arc<Operation>,
    number: usize,
    has_ended: bool,
}

impl Stream for Reader {
    type Item = Result<ExecutePlanResponse, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Reader { operation, number, has_ended } = &mut *self;
        let mut log = lock(&operation.log);
        let end = match (log.responses.get(log.next - log.first).cloned(), &log.end) {
            _ if *has_ended => Ok(()),
            _ if log.readers != *number => {
                Err(Error::new("INVALID_CURSOR.DISCONNECTED", "Another call has reattached."))
            }
            (Some(response), _) => {
                log.next += 1;
                operation.changed.notify_all();
                return Poll::Ready(Some(Ok(response)));
            }
            (None, Some(end)) => end.clone(),
            (None, None) => {
                log.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
        };
        *has_ended = true;
        Poll::Ready(end.map_err(status).err().map(Err))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let mut log = lock(&self.operation.log);
        if log.readers == self.number {
            log.detached = Some(Instant::now());
        }
    }
}
