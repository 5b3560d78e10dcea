//! Threads that nobody joins. Dropping the handle of one that is just ending can read its stack after that was freed,
//! which crashes the process (glibc's bug 19951).

use std::sync::mpsc::channel;
use std::thread::Builder;

/// Starts a thread, whose work begins only once its handle is gone.
pub fn spawn_detached(thread: Builder, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let (_until_return, gate) = channel::<()>();
    drop(thread.spawn(move || {
        let _ = gate.recv();
        work();
    })?);
    Ok(())
}
