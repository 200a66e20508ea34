//! What one run may use: threads, memory and scratch space, with its progress and cancellation.

mod allocator;
mod budget;
mod positioned;
mod progress;
mod pull;
mod resources;
mod scratch;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

pub(crate) use allocator::{in_huge_pages, tune_allocator};
pub(crate) use budget::{Budget, Loan, Permit};
pub(crate) use positioned::{read_at, write_at};
pub use progress::Progress;
pub(crate) use pull::{Next, pull};
pub use resources::Resources;
pub(crate) use resources::parse_size;
pub(crate) use scratch::{Block, BlockList, CompressedBlock, PAGE_BYTES, Page, Reservation, Scratch, SpillWriter};

use crate::error::{Error, Result, catch_panic};
use crate::wording::{counted, mebibytes};

/// What one item of a list takes once it is parsed, with the copies that comparing and explaining it make.
const BYTES_PER_ITEM: usize = 160;

/// What one column of a table takes in the plan and the result, and again in each thread that reads it.
const BYTES_PER_COLUMN: usize = 600;

/// The budget, scratch space and worker threads that every stage of one run shares.
pub(crate) struct Runtime {
    pub budget: Budget,
    pub scratch: Arc<Scratch>,
    pub progress: Progress,
    workers: rayon::ThreadPool,
    a_worker_failed: AtomicBool,
    /// How many of the workers take part. Very wide tables leave room for fewer than there are.
    active: AtomicUsize,
    /// Held by the one thread that may parse a long list.
    parsing: Mutex<()>,
    services: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    /// The nanoseconds in which the workers ran, and those for which one held a lock that all of them need.
    parallel_nanos: AtomicU64,
    locked_nanos: AtomicU64,
}

impl Runtime {
    pub fn new(resources: &Resources) -> Result<Self> {
        let budget = resources.budget()?;
        let (own, pages) = (mebibytes(budget.per_thread), mebibytes(budget.for_pages()));
        log::debug!("{} threads with {own} each, and {pages} of pages before spilling", budget.threads);
        let scratch = Scratch::new(resources.scratch_folder()?, budget.for_pages());
        let workers = rayon::ThreadPoolBuilder::new().num_threads(budget.threads).build().map_err(|cause| {
            Error::resource(format!("cannot start {} threads: {cause}", budget.threads)).caused_by(cause)
        })?;
        let progress = resources.progress.clone();
        let (a_worker_failed, parsing, services, parallel_nanos, locked_nanos) = Default::default();
        Ok(Self {
            active: budget.threads.into(),
            budget,
            scratch,
            progress,
            workers,
            a_worker_failed,
            parsing,
            services,
            parallel_nanos,
            locked_nanos,
        })
    }

    /// The run's one `T`, such as its connections, which is made when it is first needed.
    pub fn shared<T: Any + Send + Sync>(&self, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut services = self.services.lock();
        if let Some(known) = services.iter().find_map(|service| service.clone().downcast().ok()) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        services.push(made.clone());
        Ok(made)
    }

    pub fn spill_writer(&self) -> SpillWriter {
        SpillWriter::new(self.scratch.clone())
    }

    /// Makes sure that a permit of `bytes` can be had, at the cost of spilling sooner.
    pub fn make_room(&self, bytes: usize, what: impl FnOnce() -> String) -> Result<()> {
        self.budget.widen_permits(bytes, what)?;
        self.scratch.limit_pages(self.budget.for_pages());
        Ok(())
    }

    /// Accounts for something that grows with the input but cannot spill, until the result is dropped.
    pub fn charge(&self, bytes: usize, what: impl FnOnce() -> String) -> Result<Reservation> {
        self.budget.check_permit(bytes.saturating_mul(4), what)?;
        Ok(self.scratch.charge(bytes))
    }

    /// Accounts for the columns of one of two tables, until the result is dropped.
    pub fn charge_columns(&self, columns: usize) -> Result<Reservation> {
        let each = columns.max(1) * BYTES_PER_COLUMN;
        let mut memory = self.charge(2 * each, || format!("a table of {}", counted(columns as u64, "column")))?;
        let threads = (self.budget.largest_permit() / 4 / each - 1).min(self.budget.threads);
        self.active.fetch_min(threads, Ordering::Relaxed);
        memory.grow_to((1 + threads) * each);
        Ok(memory)
    }

    /// Makes room for the values of lists and documents with so many items, until the result is dropped. They take up to
    /// a hundred times as much as their cells, so threads take turns at long ones. The holder must ask for no permit.
    #[inline]
    pub fn room_for_items(&self, items: usize) -> Result<Option<(Reservation, MutexGuard<'_, ()>)>> {
        self.room_for_pair([items, 0])
    }

    /// The same for two rows that are compared.
    #[inline]
    pub fn room_for_pair(&self, items: [usize; 2]) -> Result<Option<(Reservation, MutexGuard<'_, ()>)>> {
        let bytes = items[0].saturating_add(items[1]).saturating_mul(BYTES_PER_ITEM);
        if bytes <= self.budget.per_thread / 2 {
            return Ok(None);
        }
        let most = items[0].max(items[1]);
        let what = || format!("a row whose lists or documents have {}", counted(most as u64, "item"));
        // A row may meet its like later in the run, so a refusal names the memory for two.
        self.budget
            .check_permit(bytes.saturating_add(bytes / 2), what)
            .or_else(|_| self.budget.check_permit(most.saturating_mul(3 * BYTES_PER_ITEM), what))?;
        let turn = self.parsing.lock();
        Ok(Some((self.scratch.charge(bytes), turn)))
    }

    /// Runs `work` once on every thread that takes part, and returns all their results or the first failure.
    /// Called from one of those threads, it runs `work` on that one alone.
    pub fn on_each_thread<T: Send>(&self, work: impl Fn() -> Result<T> + Sync) -> Result<Vec<T>> {
        if self.workers.current_thread_index().is_some() {
            return Ok(vec![catch_panic(Error::internal, work)?]);
        }
        let start = Instant::now();
        let results = self.workers.broadcast(|worker| {
            let result =
                (worker.index() < self.active.load(Ordering::Relaxed)).then(|| catch_panic(Error::internal, &work))?;
            Some(result.inspect_err(|_| self.a_worker_failed.store(true, Ordering::Relaxed)))
        });
        self.a_worker_failed.store(false, Ordering::Relaxed);
        self.parallel_nanos.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        allocator::release_freed_memory();
        let (mut values, mut failures) = (Vec::new(), Vec::new());
        for result in results.into_iter().flatten() {
            match result {
                Ok(value) => values.push(value),
                Err(error) => failures.push(error),
            }
        }
        failures.into_iter().min_by_key(Error::rank).map_or(Ok(values), Err)
    }

    /// Runs `work`, for which the caller holds a lock that all the workers need, and counts its time as serial.
    pub fn serially<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        if self.workers.current_thread_index().is_some() {
            self.locked_nanos.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        result
    }

    /// How much of the `elapsed` time more cores would not shorten.
    pub fn serial_time(&self, elapsed: Duration) -> Duration {
        let [parallel, locked] =
            [&self.parallel_nanos, &self.locked_nanos].map(|nanos| Duration::from_nanos(nanos.load(Ordering::Relaxed)));
        elapsed.saturating_sub(parallel) + locked
    }

    /// Whether a worker should take another task. Once one has failed, the others' results are dropped.
    pub fn should_continue(&self) -> Result<bool> {
        self.progress.check()?;
        Ok(!self.a_worker_failed.load(Ordering::Relaxed))
    }
}

/// Hands each of a list of tasks to one worker, in order.
pub(crate) struct Queue<T> {
    tasks: Mutex<std::vec::IntoIter<T>>,
    total: usize,
    taken: AtomicUsize,
}

impl<T> Queue<T> {
    pub fn new(tasks: impl IntoIterator<Item = T>) -> Self {
        let tasks: Vec<T> = tasks.into_iter().collect();
        Self { total: tasks.len(), tasks: tasks.into_iter().into(), taken: 0.into() }
    }

    /// The next task. Also reports the share of tasks taken as the progress of the current step.
    pub fn next(&self, runtime: &Runtime) -> Result<Option<T>> {
        runtime.progress.reach(self.taken.fetch_add(1, Ordering::Relaxed) as f64 / self.total.max(1) as f64);
        self.take(runtime)
    }

    /// The next task, for a step whose progress is told otherwise.
    pub fn take(&self, runtime: &Runtime) -> Result<Option<T>> {
        Ok(if runtime.should_continue()? { self.tasks.lock().next() } else { None })
    }
}

#[cfg(test)]
impl Runtime {
    pub fn for_tests(force_spill: bool) -> Self {
        let mut resources = Resources::default().memory(256 << 20).threads(2);
        resources.force_spill = force_spill;
        Self::new(&resources).unwrap()
    }
}
