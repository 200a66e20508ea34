//! Makes sure that no key that was settled in step occurs a second time.
//!
//! Every row of the source is either settled or left over, and so is every row of the target. So for any key,
//! the source's rows less its leftovers are the times that it was settled. If that is not 0, the source must have
//! the key once, and the target must have no leftover with it.
//!
//! Keys are counted by their hashes. Two keys with one hash can raise a false alarm, but cannot hide a true one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::Mutex;

use super::bloom::BloomFilter;
use crate::engine::Engine;
use crate::error::Result;
use crate::input::Scan;
use crate::plan::{SIDES, SOURCE, TARGET};
use crate::row::{RowCoder, key_hash};
use crate::runtime::{Block, PAGE_BYTES, Queue, Runtime, SpillWriter};
use crate::spill::{KeyGroup, Partition, Visitor, gather, join};

const BLOCK_BYTES: usize = 8 * PAGE_BYTES;

/// The hash of each row's key in the source, in no order.
#[derive(Default)]
pub(super) struct Hashes {
    blocks: Mutex<Vec<Block>>,
    bytes: AtomicUsize,
    /// Some were not kept, so the source's keys must be read again if they are needed.
    has_gaps: AtomicBool,
}

/// One thread's way to add to [`Hashes`].
pub(super) struct HashLog<'a> {
    hashes: &'a Hashes,
    buffer: Vec<u8>,
    writer: SpillWriter,
    in_memory: usize,
}

impl<'a> HashLog<'a> {
    pub fn new(hashes: &'a Hashes, runtime: &Runtime) -> Self {
        Self {
            hashes,
            buffer: Vec::new(),
            writer: runtime.spill_writer(),
            in_memory: runtime.budget.for_pages() / 8 * 3,
        }
    }

    /// While the source `ascends`, its hashes may never be needed, and so are not worth spilling.
    pub fn append(&mut self, hashes: &[u64], ascends: bool) -> Result<()> {
        let bytes = self.hashes.bytes.fetch_add(size_of_val(hashes), Relaxed);
        if ascends && bytes >= self.in_memory && !self.hashes.has_gaps.swap(true, Relaxed) {
            self.hashes.blocks.lock().clear();
        }
        if self.hashes.has_gaps.load(Relaxed) {
            return Ok(());
        }
        if self.buffer.len() + size_of_val(hashes) > BLOCK_BYTES {
            self.flush()?;
        }
        self.buffer.extend(hashes.iter().flat_map(|hash| hash.to_le_bytes()));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if !self.buffer.is_empty() && !self.hashes.has_gaps.load(Relaxed) {
            let block = self.writer.store(&self.buffer)?;
            self.hashes.blocks.lock().push(block);
        }
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }
}

impl Engine<'_> {
    /// If the source `ascends`, it repeats no settled key, and only those that the target left over are in doubt.
    pub(super) fn settled_keys_are_unique(
        &self,
        hashes: Hashes,
        leftovers: &[Vec<Partition>; 2],
        ascends: bool,
    ) -> Result<bool> {
        let count = |side: usize| leftovers[side].iter().map(|partition| partition.records).sum::<u64>();
        let in_doubt = ascends.then(|| BloomFilter::new(count(TARGET) * 4, self.runtime)).transpose()?;
        let records = count(SOURCE) + count(TARGET) + if ascends { 0 } else { hashes.bytes.load(Relaxed) as u64 / 8 };
        let partitions = self.fanout(records * 24, 2);

        let queue = Queue::new(
            SIDES.into_iter().flat_map(|side| leftovers[side].iter().map(move |partition| (side, partition))),
        );
        let left_over = self.runtime.on_each_thread(|| {
            let mut records = partitions.partitioner(self.runtime);
            while let Some((side, partition)) = queue.next(self.runtime)? {
                partition.for_each(|key, _| {
                    let hash = key_hash(key);
                    in_doubt.iter().filter(|_| side == TARGET).for_each(|filter| filter.insert(hash));
                    records.push(records.index_of(hash), &hash.to_le_bytes(), [&[side as u8]])
                })?;
            }
            records.finish()
        })?;

        let keys = &self.plan.sides[SOURCE].read[..self.plan.keys.len()];
        let again = hashes.has_gaps.into_inner().then(|| Scan::new(self.sides[SOURCE].table, keys, None, self.runtime));
        let blocks = Queue::new(if again.is_some() { Vec::new() } else { hashes.blocks.into_inner() });
        log::debug!(
            "counting the source's keys, {}",
            if again.is_some() { "read again" } else { "as they were logged" }
        );
        let in_source = self.runtime.on_each_thread(|| {
            let (mut records, mut bytes) = (partitions.partitioner(self.runtime), Vec::new());
            let mut add = |hash: u64| match in_doubt.as_ref().is_none_or(|filter| filter.may_contain(hash)) {
                true => records.push(records.index_of(hash), &hash.to_le_bytes(), []),
                false => Ok(()),
            };
            while let Some(block) = blocks.next(self.runtime)? {
                bytes.clear();
                block.read(&mut bytes)?;
                bytes.as_chunks().0.iter().try_for_each(|&hash| add(u64::from_le_bytes(hash)))?;
            }
            if let Some(scan) = &again {
                let mut coder = RowCoder::new(self.plan, SOURCE, self.runtime);
                scan.read(|batch, _| {
                    coder.load(&batch)?;
                    (0..batch.rows).try_for_each(|row| add(key_hash(coder.key(row))))?;
                    coder.unload();
                    Ok(())
                })?;
            }
            records.finish()
        })?;
        let repeated =
            join([gather(in_source), gather(left_over)], self.runtime, || Ok(Census { is_repeated: false }))?;
        Ok(!repeated.contains(&true))
    }
}

/// Sees, for each hash, the source's rows on one side and both tables' leftovers on the other.
struct Census {
    is_repeated: bool,
}

impl Visitor for Census {
    type Output = bool;

    #[inline]
    fn visit(&mut self, _: &[u8], group: KeyGroup) -> Result<()> {
        let mut left_over = [0; 2];
        let in_source = match group {
            KeyGroup::Unique([in_source, leftover]) => {
                leftover.into_iter().for_each(|side| left_over[usize::from(side[0])] += 1);
                u64::from(in_source.is_some())
            }
            KeyGroup::Several([in_source, leftovers]) => {
                leftovers.for_each(|side| {
                    left_over[usize::from(side[0])] += 1;
                    Ok(())
                })?;
                in_source.len
            }
        };
        let was_settled = in_source > left_over[SOURCE];
        self.is_repeated |= was_settled && (in_source > 1 || left_over[TARGET] > 0);
        Ok(())
    }

    fn finish(self) -> Result<bool> {
        Ok(self.is_repeated)
    }
}
