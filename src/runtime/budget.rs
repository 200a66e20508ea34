use std::cell::Cell;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::allocator::release_freed_memory;
use crate::error::{Error, Result, catch_panic};
use crate::wording::mebibytes;

const MIB: usize = 1 << 20;
/// Code, stacks and the fixed cost of the libraries.
const BASELINE: usize = 16 * MIB;
/// The libraries for remote tables spread the code over this many more pages, most of all in a binary that was just
/// written, which Linux maps in larger pieces. That comes out of what can spill, so no limit on inputs depends on it.
const MORE_CODE: usize = 13 * MIB;
const LEAST_PER_THREAD: usize = 5 * MIB;
const MOST_PER_THREAD: usize = 64 * MIB;
/// How many copies of one record may be alive on its way from a file to a report.
const COPIES_OF_A_RECORD: usize = 5;

/// A batch should have room for 32 numbers in each column.
const LEAST_PER_COLUMN: usize = 32 * 12;

const MOST_RECORD_BYTES: usize = 64 * MIB;

thread_local! {
    /// Whether this thread is inside [`Budget::with_permit`].
    static IS_COVERED: Cell<bool> = const { Cell::new(false) };
}

/// Divides the memory cap.
///
/// ```text
/// | baseline, slack | 1/4: threads' own buffers | 3/4: flexible          |
///                                               | permits ->  <- pages   |
/// ```
///
/// A thread sizes its buffers from `per_thread`, and takes a [`Permit`] for anything larger: Parquet
/// pages, a partition being matched, a huge record. What permits leave of the flexible part holds
/// scratch pages, which go to disk when it is full. The flexible part does not depend on the number
/// of threads, so neither does the size of the largest input that is accepted.
pub(crate) struct Budget {
    pub threads: usize,
    pub per_thread: usize,
    /// What every thread can have at once for matching one partition, and again for sorting one key's rows.
    pub per_task: usize,
    /// A partition that needs more to be matched is split. It does not depend on the number of threads.
    pub largest_partition: usize,
    /// The bytes of text to hand to a thread at once.
    pub per_piece: usize,
    /// Tests set this to take the paths of large inputs with small ones.
    pub force_spill: bool,
    flexible: usize,
    permits: Mutex<Permits>,
    released: Condvar,
}

struct Permits {
    limit: usize,
    granted: usize,
    /// How many of the permits that are out are larger than every thread could have at once.
    oversized: usize,
    /// What a [`Loan`] has taken from the limit.
    lent: usize,
}

impl Budget {
    pub fn new(memory: usize, threads: usize, force_spill: bool) -> Self {
        let usable = memory - BASELINE - memory / 16;
        let threads = threads.min(usable / 4 / LEAST_PER_THREAD).max(1);
        let flexible = usable - usable / 4;
        let limit = flexible / 2;
        let per_thread = (usable / 4 / threads).min(MOST_PER_THREAD);
        let per_task = |threads: usize| if force_spill { 4096 } else { (limit / threads / 2).min(256 * MIB) };
        Self {
            threads,
            per_thread,
            per_task: per_task(threads),
            largest_partition: per_task(threads.min(2)),
            per_piece: if force_spill { 512 } else { (per_thread / 24).min(MIB / 2) },
            flexible,
            force_spill,
            permits: Permits { limit, granted: 0, oversized: 0, lent: 0 }.into(),
            released: Condvar::new(),
        }
    }

    /// The most that scratch pages may hold.
    pub fn for_pages(&self) -> usize {
        let Permits { limit, lent, .. } = *self.permits.lock();
        if self.force_spill { 0 } else { (self.flexible - limit - lent).saturating_sub(MORE_CODE) }
    }

    /// The largest permit that [`super::Runtime::make_room`] can make possible.
    pub fn largest_permit(&self) -> usize {
        self.flexible
    }

    /// The most for Parquet pages that are decoded side by side. More are read in passes.
    pub fn for_one_pass(&self) -> usize {
        (self.flexible / 8 * 7).saturating_sub(MORE_CODE)
    }

    /// A permit that every thread can have at once.
    pub fn fair_permit(&self) -> usize {
        if self.force_spill { 0 } else { self.flexible / 2 / self.threads }
    }

    /// The most that a batch should take once encoded. It stays in cache, unless that would leave it so few rows that
    /// the work for each of its columns outweighs the work for their cells.
    pub fn per_batch(&self, columns: usize) -> usize {
        (columns * LEAST_PER_COLUMN).clamp(self.per_thread / 16, self.per_thread / 8 * 3)
    }

    pub fn largest_record(&self) -> usize {
        (self.flexible / 2 / COPIES_OF_A_RECORD).min(MOST_RECORD_BYTES)
    }

    pub fn check_record(&self, bytes: usize) -> Result<()> {
        if bytes > MOST_RECORD_BYTES {
            return Err(past_the_limit());
        }
        self.check_permit(bytes * COPIES_OF_A_RECORD * 2, || format!("a record of {}", mebibytes(bytes)))
    }

    /// The error for a record that has outgrown `largest_record` without ending.
    pub fn endless_record(&self) -> Error {
        if self.largest_record() == MOST_RECORD_BYTES {
            return past_the_limit();
        }
        let what = format!("a record of over {} (the limit is 64 MiB)", mebibytes(self.largest_record()));
        too_small(&what, MOST_RECORD_BYTES * COPIES_OF_A_RECORD * 2)
    }

    pub(super) fn check_permit(&self, bytes: usize, what: impl FnOnce() -> String) -> Result<()> {
        if bytes > self.flexible { Err(too_small(&what(), bytes)) } else { Ok(()) }
    }

    /// The permit to acquire while handling records of up to `bytes`. Ordinary ones fit a thread's own buffers.
    pub fn for_record(&self, bytes: usize) -> usize {
        if bytes * COPIES_OF_A_RECORD < self.per_thread / 2 { 0 } else { bytes * COPIES_OF_A_RECORD }
    }

    pub(super) fn widen_permits(&self, bytes: usize, what: impl FnOnce() -> String) -> Result<()> {
        self.check_permit(bytes, what)?;
        let mut permits = self.permits.lock();
        let for_every_thread = bytes.saturating_mul(self.threads).min(self.for_one_pass());
        permits.limit = permits.limit.max(bytes).max(for_every_thread);
        Ok(())
    }

    /// Waits until `bytes` are free; asking for more than there is waits for all of it.
    /// A thread holds one permit at a time, which is what rules out a deadlock.
    pub fn acquire(&self, bytes: usize) -> Permit<'_> {
        let mut permits = self.permits.lock();
        let bytes = if IS_COVERED.get() { 0 } else { bytes.min(permits.limit) };
        while bytes > 0 && permits.granted + bytes > permits.limit {
            self.released.wait(&mut permits);
        }
        permits.granted += bytes;
        let is_oversized = bytes > permits.limit / self.threads;
        permits.oversized += usize::from(is_oversized);
        drop(permits);
        // It reaches into the other threads' shares, where the allocator still keeps what they have freed.
        if is_oversized {
            release_freed_memory();
        }
        Permit { budget: self, bytes, is_oversized }
    }

    /// Runs `work` under one permit of `bytes`, which stands in for all those that it asks for.
    /// This is how a thread reads two tables at once without waiting for itself.
    pub fn with_permit<T>(&self, bytes: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _permit = self.acquire(bytes);
        IS_COVERED.set(true);
        let result = catch_panic(Error::internal, work);
        IS_COVERED.set(false);
        result
    }

    /// Lends out the room of the permits, but for one of `foreseen` bytes for each thread. No thread may hold one now.
    pub fn lend(&self, foreseen: usize) -> Loan<'_> {
        let permits = &mut *self.permits.lock();
        permits.lent = permits.limit.saturating_sub(foreseen.saturating_mul(self.threads).max(permits.limit / 8));
        permits.limit -= permits.lent;
        Loan { budget: self, bytes: permits.lent }
    }

    /// Fails inside [`Self::with_permit`] and during a [`Loan`], which allow for no more than was foreseen.
    pub fn check_unforeseen(&self) -> Result<()> {
        if IS_COVERED.get() || self.permits.lock().lent > 0 {
            Err(Error::resource("a row or a page is larger than was foreseen"))
        } else {
            Ok(())
        }
    }
}

fn past_the_limit() -> Error {
    Error::input("a record is larger than the limit of 64 MiB")
}

fn too_small(what: &str, flexible: usize) -> Error {
    let memory = (flexible.saturating_mul(4) / 3).saturating_add(BASELINE + MIB) / 15 * 16;
    let memory = memory.checked_next_multiple_of(16 * MIB).unwrap_or(memory);
    Error::resource(format!("{what} does not fit in memory; it needs --memory {} or more", mebibytes(memory)))
}

/// Memory that the permits do without, until this is dropped.
pub(crate) struct Loan<'a> {
    budget: &'a Budget,
    pub bytes: usize,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let permits = &mut *self.budget.permits.lock();
        permits.limit += std::mem::take(&mut permits.lent);
    }
}

/// The right to use some memory for a while. Dropping it lets a waiting thread go on.
pub(crate) struct Permit<'a> {
    budget: &'a Budget,
    bytes: usize,
    /// More than every thread could keep at once.
    is_oversized: bool,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut permits = self.budget.permits.lock();
        if self.bytes > 0 && permits.oversized > 0 {
            MutexGuard::unlocked(&mut permits, release_freed_memory);
        }
        permits.granted -= self.bytes;
        permits.oversized -= usize::from(self.is_oversized);
        self.budget.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::parse_size;

    #[test]
    fn the_memory_that_an_error_names_is_enough() {
        for record in [5 * MIB, 17 * MIB + 1, 64 * MIB] {
            let message = Budget::new(64 * MIB, 2, false).check_record(record).unwrap_err().to_string();
            let named = message.split("--memory ").nth(1).unwrap().split(' ').next().unwrap();
            Budget::new(parse_size(named).unwrap() as usize, 64, false).check_record(record).unwrap();
        }
    }

    #[test]
    fn threads_take_turns_before_they_take_the_room_of_the_code() {
        let budget = Budget::new(96 * MIB, 4, false);
        budget.widen_permits(budget.flexible / 3, String::new).unwrap();
        let limit = budget.permits.lock().limit;
        assert!(limit > budget.flexible / 2 && limit + MORE_CODE <= budget.flexible);
    }

    #[test]
    fn the_shares_never_exceed_the_cap() {
        for (memory, threads) in [(64_000_000, 1), (64_000_000, 500), (512 * MIB, 2), (512 * MIB, 64)] {
            let budget = Budget::new(memory, threads, false);
            assert!(BASELINE + budget.threads * budget.per_thread + budget.flexible <= memory);
            assert!(budget.per_thread >= LEAST_PER_THREAD);
        }
    }
}
