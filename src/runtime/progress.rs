//! The progress of a run, and its cancellation.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, ErrorKind, Result, catch_panic};

/// Lets another thread watch a run and cancel it. Clones share their state.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Progress(Arc<SharedProgress>);

#[derive(Debug, Default)]
struct SharedProgress {
    cancelled: Arc<AtomicBool>,
    position: Mutex<ProgressState>,
}

#[derive(Debug, Default)]
struct ProgressState {
    step: &'static str,
    span: Range<f64>,
    fraction: f64,
    /// The index of the dataset in hand, and how many follow it.
    datasets: (usize, usize),
}

impl Progress {
    /// Makes the run stop soon with [`ErrorKind::Interrupted`], leaving earlier results as they were.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    /// An estimate of the share of the work that is done, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        let ProgressState { fraction, datasets: (before, after), .. } = *self.0.position.lock();
        (before as f64 + fraction) / (before + 1 + after) as f64
    }

    /// A few words on what the run is doing, for people.
    pub fn step(&self) -> String {
        self.0.position.lock().step.to_string()
    }

    /// The flag that cancels the run when it is set. Setting a flag is all that a signal handler can safely do.
    pub(crate) fn cancellation(&self) -> Arc<AtomicBool> {
        self.0.cancelled.clone()
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.0.cancelled.load(Ordering::Relaxed) {
            true => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            false => Ok(()),
        }
    }

    /// The next message, or `None` once there are no more. Cancelling the run ends the wait.
    pub(crate) fn wait_for<T>(&self, messages: &Receiver<T>) -> Result<Option<T>> {
        loop {
            self.check()?;
            match messages.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) => {}
                message => return Ok(message.ok()),
            }
        }
    }

    /// Runs a library's `work` on a thread of its own, which is left behind if the run is cancelled.
    pub(crate) fn cancellable<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, result) = sync_channel(1);
        let run = move || drop(sender.send(catch_panic(Error::input, work)));
        std::thread::Builder::new().spawn(run).map_err(Error::resource)?;
        self.wait_for(&result)?.ok_or_else(|| Error::internal("a thread ended"))?
    }

    pub(crate) fn begin_dataset(&self, index: usize, count: usize) {
        *self.0.position.lock() = ProgressState { datasets: (index, count - index - 1), ..ProgressState::default() };
    }

    /// Starts a step that runs from where the last one ended to `until`, a share of the dataset's work.
    pub(crate) fn begin(&self, step: &'static str, until: f64) {
        let mut position = self.0.position.lock();
        position.step = step;
        position.fraction = position.fraction.max(position.span.end);
        position.span = position.span.end..until.max(position.span.end);
    }

    /// Starts the dataset's steps again. The fraction stands still until they catch up with it.
    pub(crate) fn start_over(&self) {
        self.0.position.lock().span = 0.0..0.0;
    }

    /// Runs `work`, which takes no time worth showing, and undoes the progress that it reports.
    pub(crate) fn without_advancing<T>(&self, work: impl FnOnce() -> T) -> T {
        let fraction = self.0.position.lock().fraction;
        let result = work();
        self.0.position.lock().fraction = fraction;
        result
    }

    pub(crate) fn reach(&self, share_of_step: f64) {
        let mut position = self.0.position.lock();
        let Range { start, end } = position.span;
        position.fraction = position.fraction.max(start + (end - start) * share_of_step.min(1.0));
    }
}
