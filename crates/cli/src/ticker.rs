//! Shows on a terminal how far a long statement is.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use planforge::{Progress, Step};

/// A quicker statement shows nothing.
const QUIET: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(100);

/// A line on standard error, which is cleared when this is stopped or dropped.
pub struct Ticker(Option<(Sender<()>, JoinHandle<()>)>);

impl Ticker {
    pub fn start(progress: Progress) -> Ticker {
        let (sender, stopped) = channel();
        let tick = move || {
            let (start, line) = (Instant::now(), ProgressBar::new_spinner());
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if start.elapsed() >= QUIET {
                    let step = |Step { number, of, done }| format!(", step {number} of {of}: {:.0}%", done * 100.0);
                    let (seconds, step) = (start.elapsed().as_secs(), progress.step().map(step).unwrap_or_default());
                    line.set_message(format!("Running for {seconds} s{step}"));
                    line.tick();
                }
            }
            line.finish_and_clear();
        };
        let thread = io::stderr().is_terminal().then(|| thread::Builder::new().spawn(tick).ok());
        Ticker(thread.flatten().map(|thread| (sender, thread)))
    }

    pub fn stop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }

    /// A sink that stops it before the first byte, if `is_seen` says that the bytes go to the terminal.
    pub fn before<'a>(&'a mut self, sink: &'a mut dyn Write, is_seen: bool) -> impl Write {
        Watched { ticker: is_seen.then_some(self), sink }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Watched<'a> {
    ticker: Option<&'a mut Ticker>,
    sink: &'a mut dyn Write,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.ticker.take().into_iter().for_each(Ticker::stop);
        self.sink.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
