//! The threads that make a run's requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use object_store::ObjectStore;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};

use crate::error::{Error, Result};
use crate::runtime::{Progress, Reservation, Runtime};

/// What the buffers of one connection take.
const BYTES_PER_REQUEST: usize = 1 << 20;
/// The code of the clients, and the certificates that they trust.
const FIXED_BYTES: usize = 6 << 20;

/// One for each run, shared by all its tables.
pub(super) struct Network {
    executor: Option<tokio::runtime::Runtime>,
    pub handle: Handle,
    /// How many downloads one table may have under way before they are needed.
    pub requests: usize,
    /// By the bucket's URL. Making a client loads the system's certificates, which is slow.
    pub stores: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
    progress: Progress,
    _memory: Reservation,
}

impl Network {
    pub fn of(runtime: &Runtime) -> Result<Arc<Self>> {
        runtime.shared(|| {
            let threads = runtime.budget.threads.div_ceil(2).min(4);
            let executor = Builder::new_multi_thread().worker_threads(threads).enable_all().build();
            let executor = executor.map_err(Error::resource)?;
            let requests = (runtime.budget.largest_permit() / 24 / BYTES_PER_REQUEST).clamp(2, 16);
            Ok(Self {
                handle: executor.handle().clone(),
                executor: Some(executor),
                requests,
                stores: Mutex::default(),
                progress: runtime.progress.clone(),
                _memory: runtime.scratch.charge(FIXED_BYTES + 2 * requests * BYTES_PER_REQUEST),
            })
        })
    }

    /// Starts `work`, and returns what waits for its result.
    pub fn start<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: F,
    ) -> impl FnOnce() -> Result<T> + use<T, F> {
        let ((sender, result), progress) = (sync_channel(1), self.progress.clone());
        self.handle.spawn(async move { drop(sender.send(work.await)) });
        move || progress.wait_for(&result)?.ok_or_else(|| Error::internal("a request was lost"))
    }

    pub fn wait<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T> {
        self.start(work)()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // Downloads that nobody waits for any more are abandoned.
        self.executor.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}
