//! Sets of hashes that are small because they may be wrong. They choose a row's way through the engine, never its outcome.

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

use crate::error::Result;
use crate::runtime::{Reservation, Runtime, in_huge_pages};

/// A Bloom filter. A key that it wrongly lets through only takes a slower way.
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

/// A set of hashes that is wrong about one time in ten thousand, at three or four bytes each.
/// A Bloom filter that good would be larger, and would need a locked instruction for each insertion.
pub(super) struct DigestSet {
    /// Sixteen bits of each hash, in the first free slot from where its other bits point.
    slots: Vec<AtomicU16>,

    _memory: Reservation,
}

impl DigestSet {
    const MOST_PROBES: usize = 128;

    /// `None` if so many `rows` do not fit in memory.
    pub fn new(rows: u64, runtime: &Runtime) -> Option<Self> {
        let budget = &runtime.budget;
        let most = if budget.force_spill { 1024 } else { budget.for_pages() as u64 / 16 * 15 / 2 };
        let slots = rows.saturating_mul(2).min(most).min(u32::MAX.into()) as usize + Self::MOST_PROBES;
        Self::can_hold(slots, rows).then(|| {
            let (memory, mut zeros) = (runtime.scratch.charge(2 * slots), in_huge_pages(slots));
            zeros.resize_with(slots, AtomicU16::default);
            Self { slots: zeros, _memory: memory }
        })
    }

    fn can_hold(slots: usize, rows: u64) -> bool {
        rows <= slots as u64 / 4 * 3
    }

    /// Whether it is still of use after so many were inserted.
    pub fn holds(&self, rows: u64) -> bool {
        Self::can_hold(self.slots.len(), rows)
    }

    /// Two threads may take one slot at once. The hash that is lost then seems absent.
    pub fn insert(&self, hashes: &[u64]) {
        self.find(hashes, |_, free, tag| free.into_iter().for_each(|slot| slot.store(tag, Ordering::Relaxed)));
    }

    /// Appends the indices of the hashes that seem absent.
    pub fn absent(&self, hashes: &[u64], out: &mut Vec<usize>) {
        self.find(hashes, |index, free, _| out.extend(free.map(|_| index)));
    }

    /// Calls `each` with a hash's index, the free slot that it would take unless it is present, and its tag.
    #[inline(always)]
    fn find(&self, hashes: &[u64], mut each: impl FnMut(usize, Option<&AtomicU16>, u16)) {
        const AT_ONCE: usize = 128;
        let home = |hash: u64| (((hash >> 32) * (self.slots.len() - Self::MOST_PROBES) as u64) >> 32) as usize;
        for (chunk, first) in hashes.chunks(AT_ONCE).zip((0..).step_by(AT_ONCE)) {
            // This loop has no branch to mispredict, so its cache misses overlap.
            std::hint::black_box(
                chunk.iter().fold(0, |all, &hash| all ^ self.slots[home(hash)].load(Ordering::Relaxed)),
            );
            for (&hash, index) in chunk.iter().zip(first..) {
                let tag = (hash as u16).max(1);
                for slot in &self.slots[home(hash)..][..Self::MOST_PROBES] {
                    let found = slot.load(Ordering::Relaxed);
                    if found == 0 || found == tag {
                        each(index, (found == 0).then_some(slot), tag);
                        break;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_filter_tells_nearly_every_new_row_from_the_known_ones() {
        let (runtime, mut random) = (Runtime::for_tests(false), fastrand::Rng::with_seed(1));
        let hashes: Vec<u64> = (0..100_000).map(|_| random.u64(..)).collect();
        let (filter, mut absent) = (DigestSet::new(50_000, &runtime).unwrap(), Vec::new());
        filter.insert(&hashes[..50_000]);
        filter.absent(&hashes, &mut absent);
        assert!(absent[0] >= 50_000 && absent.len() > 49_990);
        assert!(filter.holds(60_000) && !filter.holds(90_000) && DigestSet::new(1 << 40, &runtime).is_none());
    }
}
