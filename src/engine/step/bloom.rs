//! A set of hashes that is small because it may be wrong.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::Result;
use crate::runtime::{Reservation, Runtime};

/// A Bloom filter. A key that it wrongly lets through is only counted needlessly.
pub(super) struct BloomFilter {
    words: Vec<AtomicU64>,
    _memory: Reservation,
}

impl BloomFilter {
    pub fn new(keys: u64, runtime: &Runtime) -> Result<Self> {
        let words = keys.clamp(64, (runtime.budget.for_pages() as u64 / 128).max(64)).next_power_of_two() as usize;
        let memory = runtime.charge(words * 8, || "a filter of keys".into())?;
        Ok(Self { words: (0..words).map(|_| AtomicU64::new(0)).collect(), _memory: memory })
    }

    fn locate(&self, hash: u64) -> (&AtomicU64, u64) {
        (
            &self.words[(hash >> 18) as usize & (self.words.len() - 1)],
            1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63),
        )
    }

    pub fn insert(&self, hash: u64) {
        let (word, bits) = self.locate(hash);
        word.fetch_or(bits, Ordering::Relaxed);
    }

    pub fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = self.locate(hash);
        word.load(Ordering::Relaxed) & bits == bits
    }
}
