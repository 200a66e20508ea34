//! Picks the rows that sinks see as a sample of each table.

use std::sync::atomic::{AtomicU64, Ordering};

use super::sink::Dispatcher;
use crate::error::Result;
use crate::row::RowCoder;

pub(super) struct Sampler {
    side: usize,
    pub size: u64,
    seen: AtomicU64,
}

impl Sampler {
    pub fn new(side: usize, size: u64) -> Self {
        Self { side, size, seen: 0.into() }
    }

    /// The highest hash to offer from the next `rows`. It only falls, so it never excludes a row of the final sample.
    pub fn threshold(&self, rows: usize) -> u64 {
        sample_threshold(self.size, self.seen.fetch_add(rows as u64, Ordering::Relaxed) + rows as u64)
    }

    /// The threshold for the rows that have been counted.
    pub fn latest(&self) -> u64 {
        sample_threshold(self.size, self.seen.load(Ordering::Relaxed))
    }

    #[cold]
    pub fn offer(&self, coder: &RowCoder, row: usize, hash: u64, dispatcher: &mut Dispatcher) -> Result<()> {
        let mut cells = Vec::new();
        coder.push_row(row, &mut cells);
        dispatcher.sampled(self.side, hash, &cells)
    }
}

/// The highest hash in a sample of about `size` out of `total`.
pub(crate) fn sample_threshold(size: u64, total: u64) -> u64 {
    if total <= size { u64::MAX } else { u64::MAX / total * size }
}
