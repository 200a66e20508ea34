//! The batches of a query, which a thread of its own reads a few ahead. A cancelled run leaves that thread behind.

use std::sync::mpsc::{Receiver, sync_channel};

use crate::error::{Error, Result, catch_panic};
use crate::runtime::Progress;

/// It ends only when the database says so; any other stop is an error.
pub(super) struct Answer<T> {
    /// `None` once it has ended.
    receiver: Option<Receiver<Result<Option<T>>>>,
    progress: Progress,
    cancel: Box<dyn FnMut() + Send>,
}

impl<T: Send + 'static> Answer<T> {
    /// `read` passes on each batch, for as long as they are wanted. `cancel` is called if the answer is dropped early.
    pub fn start(
        read: impl FnOnce(&dyn Fn(T) -> bool) -> Result<()> + Send + 'static,
        cancel: impl FnMut() + Send + 'static,
        progress: &Progress,
    ) -> Result<Self> {
        let (sender, receiver) = sync_channel(4);
        let run = move || {
            let ended = catch_panic(Error::input, || read(&|batch| sender.send(Ok(Some(batch))).is_ok()));
            drop(sender.send(ended.map(|()| None)));
        };
        std::thread::Builder::new().spawn(run).map_err(Error::resource)?;
        Ok(Self { receiver: Some(receiver), progress: progress.clone(), cancel: Box::new(cancel) })
    }
}

impl<T> Iterator for Answer<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let message = match self.progress.wait_for(self.receiver.as_ref()?) {
            Ok(message) => message.unwrap_or_else(|| Err(Error::internal("a query's thread ended"))),
            Err(interruption) => return Some(Err(interruption)),
        };
        self.receiver.take_if(|_| !matches!(message, Ok(Some(_))));
        message.transpose()
    }
}

impl<T> Drop for Answer<T> {
    fn drop(&mut self) {
        if self.receiver.take().is_some() {
            (self.cancel)();
        }
    }
}
