//! Scatters records into partitions by the hash of their keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::next_record;
use super::short::{copy, prefetch};
use crate::cell::{push_bytes, push_header, short_header};
use crate::error::Result;
use crate::runtime::{BlockList, Budget, PAGE_BYTES, Page, Runtime, SpillWriter};

/// The most partitions whose pages fit in `memory`.
pub(crate) fn most_partitions(memory: usize) -> usize {
    (memory / PAGE_BYTES).max(2)
}

/// Records that belong together, from any number of threads, in no order. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Partition {
    block_lists: Vec<Arc<BlockList>>,
    pub records: u64,
    pub largest_record: usize,
}

impl Partition {
    pub fn bytes(&self) -> u64 {
        self.block_lists.iter().map(|list| list.bytes).sum()
    }

    pub fn absorb(&mut self, other: Self) {
        self.block_lists.extend(other.block_lists);
        self.records += other.records;
        self.largest_record = self.largest_record.max(other.largest_record);
    }

    /// The shares that the threads wrote, which can be read at the same time.
    pub fn block_lists(&self) -> &[Arc<BlockList>] {
        &self.block_lists
    }

    /// Appends all the records to `out`.
    pub fn load(&self, out: &mut Vec<u8>) -> Result<()> {
        self.block_lists.iter().try_for_each(|list| list.read(out, |_| Ok(())))
    }

    pub fn for_each(&self, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.block_lists.iter().try_for_each(|list| Self::for_each_in(list, &mut each))
    }

    /// Passes on each key and body, holding one block at a time.
    pub fn for_each_in(list: &BlockList, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        list.read(&mut Vec::new(), |block| {
            let mut rest = &block[..];
            while let Some((key, body)) = next_record(&mut rest) {
                each(key, body)?;
            }
            block.clear();
            Ok(())
        })
    }
}

/// A number of partitions that all threads write to.
///
/// With a page for each thread and partition, more threads would mean fewer partitions. So where those pages would not
/// fit, a thread has only a small buffer for each partition, which it empties into a page that all threads share.
pub(crate) struct Fanout {
    count: usize,
    buffer_bytes: usize,
    shared: Option<Arc<SharedPages>>,
}

struct SharedPages {
    pages: Vec<Mutex<Page>>,
    /// The partitioners that have not finished. The last one empties the pages.
    writers: AtomicUsize,
}

impl Fanout {
    /// Up to `wanted` partitions, whose buffers take `1 / share` of the threads' own memory.
    pub fn new(wanted: usize, share: usize, budget: &Budget) -> Self {
        let (own, all) = (budget.per_thread / share, budget.per_thread / share * budget.threads);
        let count = wanted.clamp(1, most_partitions(all / 2).max(most_partitions(own)));
        if count <= most_partitions(own) && !budget.force_spill {
            return Self { count, buffer_bytes: PAGE_BYTES, shared: None };
        }
        let shared = SharedPages { pages: (0..count).map(|_| Mutex::default()).collect(), writers: 0.into() };
        Self { count, buffer_bytes: (own / 2 / count).min(PAGE_BYTES / 16), shared: Some(shared.into()) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// What it returns is whole only once it has been [gathered](gather) with what the others return.
    pub fn partitioner(&self, runtime: &Runtime) -> Partitioner {
        self.shared.iter().for_each(|shared| _ = shared.writers.fetch_add(1, Ordering::SeqCst));
        Partitioner {
            buffer_bytes: self.buffer_bytes,
            shared: self.shared.clone(),
            ..Partitioner::new(self.count, runtime)
        }
    }
}

/// Writes one thread's records to partitions, through a buffer for each.
pub(crate) struct Partitioner {
    open: Vec<OpenPage>,
    block_lists: Vec<BlockList>,
    spill_writer: SpillWriter,
    buffer_bytes: usize,
    shared: Option<Arc<SharedPages>>,
}

#[derive(Default)]
struct OpenPage {
    page: Page,
    records: u64,
    largest_record: usize,
}

impl Partitioner {
    /// Its buffers are whole pages, of its own.
    pub fn new(count: usize, runtime: &Runtime) -> Self {
        Self {
            open: (0..count).map(|_| OpenPage::default()).collect(),
            block_lists: (0..count).map(|_| BlockList::default()).collect(),
            spill_writer: runtime.spill_writer(),
            buffer_bytes: PAGE_BYTES,
            shared: None,
        }
    }

    /// Chooses a partition by the hash's high bits, which leaves the low ones for a hash table within the partition.
    #[inline]
    pub fn index_of(&self, hash: u64) -> usize {
        (((hash >> 32) * self.open.len() as u64) >> 32) as usize
    }

    /// Adds a record whose body is `parts`, end to end.
    #[inline(always)]
    pub fn push<const N: usize>(&mut self, index: usize, key: &[u8], parts: [&[u8]; N]) -> Result<()> {
        const HEADERS: usize = 10;
        let body: usize = parts.iter().map(|part| part.len()).sum();
        let room = key.len() + body + HEADERS + BlockList::LINK_BYTES;
        if self.open[index].page.capacity() - self.open[index].page.len() < room {
            self.turn_page(index, room)?;
        }
        let open = &mut self.open[index];
        open.records += 1;
        if let (Some(key_header), Some(body_header)) = (short_header(key.len()), short_header(body)) {
            let start = open.page.len();
            // Hundreds of pages are filled in turn, which is more than the hardware's prefetcher can follow.
            prefetch(&open.page, start + 128);
            let (spare, mut written) = (open.page.spare_capacity_mut(), 0);
            copy(&[key_header], spare, &mut written);
            copy(key, spare, &mut written);
            copy(&[body_header], spare, &mut written);
            for part in parts {
                copy(part, spare, &mut written);
            }
            // SAFETY: the `written` bytes after `start` were just filled. Growing the page part by part doubles the cost.
            unsafe { open.page.set_len(start + written) };
            return Ok(());
        }
        push_bytes(key, &mut open.page);
        push_header(body, &mut open.page);
        parts.iter().for_each(|part| open.page.extend_from_slice(part));
        if room > self.buffer_bytes {
            open.largest_record = open.largest_record.max(room);
            self.turn_page(index, 0)?;
        }
        Ok(())
    }

    /// Empties a partition's buffer, and makes `room` in it.
    #[cold]
    fn turn_page(&mut self, index: usize, room: usize) -> Result<()> {
        let (buffer, list) = (&mut self.open[index].page, &mut self.block_lists[index]);
        let writer = &mut self.spill_writer;
        match &self.shared {
            None if !buffer.is_empty() => writer.append_page(buffer, list)?,
            None if buffer.capacity() == 0 => *buffer = writer.scratch.page(),
            None => {}
            Some(_) if buffer.len() + BlockList::LINK_BYTES > PAGE_BYTES => {
                let mut large = std::mem::take(buffer);
                writer.append_page(&mut large, list)?;
                writer.scratch.recycle(large);
            }
            Some(shared) if !buffer.is_empty() => {
                let mut page = shared.pages[index].lock();
                let is_full = page.capacity() - page.len() < buffer.len() + BlockList::LINK_BYTES;
                let full = is_full.then(|| std::mem::replace(&mut *page, writer.scratch.page()));
                page.extend_from_slice(buffer);
                drop(page);
                buffer.clear();
                buffer.shrink_to(self.buffer_bytes);
                full.map_or(Ok(()), |page| seal(page, list, writer))?;
            }
            Some(_) => {}
        }
        buffer.reserve_exact(if room > 0 { room.max(self.buffer_bytes) } else { 0 });
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Partition>> {
        if let Some(shared) = self.shared.clone() {
            (0..self.open.len()).try_for_each(|index| self.turn_page(index, 0))?;
            if shared.writers.fetch_sub(1, Ordering::SeqCst) == 1 {
                for (open, page) in self.open.iter_mut().zip(&shared.pages) {
                    open.page = std::mem::take(&mut page.lock());
                }
            }
        }
        let close = |(open, mut list): (OpenPage, BlockList)| {
            seal(open.page, &mut list, &mut self.spill_writer)?;
            let block_lists = if list.bytes > 0 { vec![Arc::new(list)] } else { Vec::new() };
            Ok(Partition { block_lists, records: open.records, largest_record: open.largest_record })
        };
        self.open.into_iter().zip(self.block_lists).map(close).collect()
    }
}

fn seal(mut page: Page, list: &mut BlockList, writer: &mut SpillWriter) -> Result<()> {
    if !page.is_empty() {
        writer.append_page(&mut page, list)?;
    }
    writer.scratch.recycle(page);
    Ok(())
}

/// Unites the threads' shares of each partition.
pub(crate) fn gather(shares: impl IntoIterator<Item = Vec<Partition>>) -> Vec<Partition> {
    let mut all: Vec<Partition> = Vec::new();
    for share in shares {
        all.resize_with(share.len().max(all.len()), Partition::default);
        all.iter_mut().zip(share).for_each(|(whole, part)| whole.absorb(part));
    }
    all
}
