//! Scratch space: bytes that are kept in pages of memory while the budget lasts, and then in spill files.
//!
//! The files have no name, so only this process can open them and none outlives it, however it ends.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::positioned::{read_at, write_at};
use crate::error::{Error, ErrorKind, Result};
use crate::wording::printable;

pub(crate) const PAGE_BYTES: usize = 32 << 10;

/// A buffer of `PAGE_BYTES`. Pages are recycled, since touching fresh memory costs more than spilling.
pub(crate) type Page = Vec<u8>;

/// The pool of pages that all threads share, and the folder that spill files go to when the pool is full.
pub(crate) struct Scratch {
    folder: PathBuf,
    pages: Mutex<Pages>,
    spilled: AtomicU64,
}

struct Pages {
    free: Vec<Page>,
    held: usize,
    limit: usize,
}

impl Pages {
    /// Counts memory that is not in pages, and frees as many of the idle ones.
    fn take(&mut self, count: usize) {
        self.held += count;
        self.free.truncate(self.free.len().saturating_sub(count));
    }
}

impl Scratch {
    pub fn new(folder: PathBuf, memory: usize) -> Arc<Self> {
        let pages = Pages { free: Vec::new(), held: 0, limit: memory / PAGE_BYTES };
        Arc::new(Self { folder, pages: pages.into(), spilled: 0.into() })
    }

    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.spilled.load(Ordering::Relaxed)
    }

    pub(super) fn limit_pages(&self, memory: usize) {
        let mut pages = self.pages.lock();
        pages.limit = memory / PAGE_BYTES;
        let spare = pages.limit.saturating_sub(pages.held);
        pages.free.truncate(spare);
    }

    /// An empty page, which the caller counts among its own buffers until it hands the page to a [`SpillWriter`].
    pub fn page(&self) -> Page {
        let recycled = self.pages.lock().free.pop();
        recycled.unwrap_or_else(|| Vec::with_capacity(PAGE_BYTES))
    }

    pub fn recycle(&self, mut page: Page) {
        if page.capacity() == PAGE_BYTES {
            page.clear();
            self.pages.lock().free.push(page);
        }
    }

    /// Counts `count` pages as held, if that fills no more than `1 / share` of the budget.
    fn try_reserve(self: &Arc<Self>, count: usize, share: usize) -> Option<Reservation> {
        let mut pages = self.pages.lock();
        (pages.held + count <= pages.limit / share).then(|| {
            pages.held += count;
            Reservation { scratch: self.clone(), count, pages: Vec::new() }
        })
    }

    /// Counts memory that cannot spill against the pages, so that more of those go to disk.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Reservation {
        let mut reservation = Reservation { scratch: self.clone(), count: 0, pages: Vec::new() };
        reservation.grow_to(bytes);
        reservation
    }

    /// A new spill file, which is deleted when it is dropped.
    pub fn file(&self) -> Result<File> {
        log::debug!("spilling to a new file in {}", printable(&self.folder.to_string_lossy()));
        tempfile::tempfile_in(&self.folder).map_err(|cause| self.failure(cause))
    }

    pub fn failure(&self, cause: io::Error) -> Error {
        let folder = self.folder.display();
        Error::new(
            ErrorKind::Output,
            format!("cannot spill to {folder}: {cause}; free some space or name another --temp-dir"),
        )
        .caused_by(cause)
    }
}

/// A share of the page budget, and the pages that fill it. Dropping it gives both back.
pub(crate) struct Reservation {
    scratch: Arc<Scratch>,
    count: usize,
    pages: Vec<Page>,
}

impl Reservation {
    /// Like `grow_to`, unless that would fill more than so many `eighths` of the budget.
    pub fn try_grow_to(&mut self, bytes: usize, eighths: usize) -> bool {
        let (mut pages, more) = (self.scratch.pages.lock(), bytes.div_ceil(PAGE_BYTES).saturating_sub(self.count));
        let fits = more == 0 || pages.held + more <= pages.limit / 8 * eighths;
        if fits {
            pages.take(more);
            self.count += more;
        }
        fits
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let fewer = self.count.saturating_sub(bytes.div_ceil(PAGE_BYTES));
        self.scratch.pages.lock().held -= fewer;
        self.count -= fewer;
    }

    pub fn grow_to(&mut self, bytes: usize) {
        let more = bytes.div_ceil(PAGE_BYTES).saturating_sub(self.count);
        self.scratch.pages.lock().take(more);
        self.count += more;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pages.drain(..).for_each(|page| self.scratch.recycle(page));
        self.scratch.pages.lock().held -= self.count;
    }
}

/// Where a stretch of bytes lies in a file, and what it must hash to.
#[derive(Clone, Copy, Default)]
pub(crate) struct FileRange {
    offset: u64,
    length: u64,
    checksum: u64,
}

impl FileRange {
    const BYTES: usize = 24;

    fn to_bytes(self) -> [[u8; 8]; 3] {
        [self.offset, self.length, self.checksum].map(u64::to_le_bytes)
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Self { offset: word(0), length: word(1), checksum: word(2) }
    }

    fn read(self, file: &File, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + self.length as usize, 0);
        let failure =
            |cause: &dyn std::fmt::Display| Error::resource(format!("cannot read a spill file back: {cause}"));
        read_at(file, self.offset, &mut out[start..]).map_err(|cause| failure(&cause).caused_by(cause))?;
        if xxh3_64(&out[start..]) != self.checksum {
            return Err(failure(&"its checksum is wrong; the disk may be faulty"));
        }
        Ok(())
    }
}

/// Sealed bytes, in memory or on disk.
pub(crate) enum Block {
    Memory(Reservation),
    Disk(Arc<File>, FileRange),
}

impl Block {
    /// Appends the bytes to `out`.
    pub fn read(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Memory(reservation) => reservation.pages.iter().for_each(|page| out.extend_from_slice(page)),
            Self::Disk(file, range) => range.read(file, out)?,
        }
        Ok(())
    }
}

/// A compressed block.
pub(crate) struct CompressedBlock(Block);

impl CompressedBlock {
    pub fn decompress(&self) -> Result<Vec<u8>> {
        let mut compressed = Vec::new();
        self.0.read(&mut compressed)?;
        lz4_flex::decompress_size_prepended(&compressed).map_err(Error::internal)
    }
}

/// Blocks from one [`SpillWriter`], in no particular order.
///
/// Each block on disk ends with the range of the one before it, so a list of any size needs no index.
#[derive(Default)]
pub(crate) struct BlockList {
    in_memory: Vec<Block>,
    on_disk: Option<(Arc<File>, FileRange)>,
    pub bytes: u64,
}

impl BlockList {
    /// The room that a page must leave free to be appended without growing.
    pub const LINK_BYTES: usize = FileRange::BYTES;

    /// Appends the blocks to `buffer` one by one, calling `each` after every one.
    pub fn read(&self, buffer: &mut Vec<u8>, mut each: impl FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        for block in &self.in_memory {
            block.read(buffer)?;
            each(buffer)?;
        }
        let Some((file, mut range)) = self.on_disk.clone() else { return Ok(()) };
        while range.length > 0 {
            range.read(&file, buffer)?;
            let link = buffer.len() - FileRange::BYTES;
            range = FileRange::from_bytes(&buffer[link..]);
            buffer.truncate(link);
            each(buffer)?;
        }
        Ok(())
    }
}

/// Stores one thread's blocks: in memory while pages are free, and otherwise in a spill file.
/// The file is created at the first spill, and deleted when the writer and all its blocks are dropped.
pub(crate) struct SpillWriter {
    pub scratch: Arc<Scratch>,
    file: Option<Arc<File>>,
    end: u64,
}

impl SpillWriter {
    pub fn new(scratch: Arc<Scratch>) -> Self {
        Self { scratch, file: None, end: 0 }
    }

    /// Stores one block, in memory only while under half of the pages are taken. Blocks may outlive a stage, so they
    /// must leave room for partitions and reservations.
    pub fn store(&mut self, bytes: &[u8]) -> Result<Block> {
        match self.copy_to_memory(bytes, 2) {
            Some(block) => Ok(block),
            None => self.store_on_disk(bytes),
        }
    }

    pub fn store_on_disk(&mut self, bytes: &[u8]) -> Result<Block> {
        self.write(bytes).map(|(file, range)| Block::Disk(file, range))
    }

    /// Like `store`, with LZ4, for bytes that are bulky and read back at most once or twice.
    pub fn store_compressed(&mut self, bytes: &[u8]) -> Result<CompressedBlock> {
        self.store(&lz4_flex::compress_prepend_size(bytes)).map(CompressedBlock)
    }

    /// Moves the contents of `page`, which may have outgrown its size, onto `list`.
    pub fn append_page(&mut self, page: &mut Page, list: &mut BlockList) -> Result<()> {
        list.bytes += page.len() as u64;
        let held = match page.capacity() {
            PAGE_BYTES => self.scratch.try_reserve(1, 1).map(|mut reservation| {
                reservation.pages = vec![std::mem::replace(page, self.scratch.page())];
                Block::Memory(reservation)
            }),
            _ => self.copy_to_memory(page, 1),
        };
        match held {
            Some(block) => list.in_memory.push(block),
            None => {
                let previous = list.on_disk.as_ref().map(|&(_, range)| range).unwrap_or_default();
                page.extend_from_slice(previous.to_bytes().as_flattened());
                list.on_disk = Some(self.write(page)?);
            }
        }
        page.clear();
        if page.capacity() != PAGE_BYTES {
            *page = self.scratch.page();
        }
        Ok(())
    }

    fn copy_to_memory(&self, bytes: &[u8], share: usize) -> Option<Block> {
        let mut reservation = self.scratch.try_reserve(bytes.len().div_ceil(PAGE_BYTES), share)?;
        for chunk in bytes.chunks(PAGE_BYTES) {
            let mut page = self.scratch.page();
            page.extend_from_slice(chunk);
            reservation.pages.push(page);
        }
        Some(Block::Memory(reservation))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(Arc<File>, FileRange)> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(self.scratch.file()?)),
        };
        if Arc::strong_count(file) == 1 {
            // No block points into the file any more, so its space can be used again.
            self.end = 0;
        }
        write_at(file, self.end, bytes).map_err(|cause| self.scratch.failure(cause))?;
        let range = FileRange { offset: self.end, length: bytes.len() as u64, checksum: xxh3_64(bytes) };
        self.end += range.length;
        self.scratch.spilled.fetch_add(range.length, Ordering::Relaxed);
        Ok((file.clone(), range))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_list_returns_every_block_from_memory_and_disk() {
        let scratch = Scratch::new(std::env::temp_dir(), 3 * PAGE_BYTES);
        let (mut spill_writer, mut list, mut page) =
            (SpillWriter::new(scratch.clone()), BlockList::default(), scratch.page());
        let blocks: Vec<_> = (1..=8u8).map(|n| vec![n; usize::from(n) * 9000]).collect();
        for block in &blocks {
            page.extend_from_slice(block);
            spill_writer.append_page(&mut page, &mut list).unwrap();
        }
        let mut found = Vec::new();
        list.read(&mut Vec::new(), |block| {
            found.push(std::mem::take(block));
            Ok(())
        })
        .unwrap();
        found.sort();
        assert!(found == blocks && scratch.spilled_bytes() > 0);
    }

    #[test]
    fn a_damaged_spill_file_is_noticed() {
        let block = SpillWriter::new(Scratch::new(std::env::temp_dir(), 0)).store(b"some rows").unwrap();
        let Block::Disk(file, _) = &block else { panic!("nothing fits in no memory") };
        write_at(file, 2, b"X").unwrap();
        assert!(block.read(&mut Vec::new()).unwrap_err().to_string().contains("checksum"));
    }
}
