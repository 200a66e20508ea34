//! Sequences of byte strings that may outgrow memory, and a sort for them.

use crate::cell::{Cells, push_header};
use crate::error::Result;
use crate::runtime::{Block, PAGE_BYTES, Runtime, SpillWriter};

const BLOCK_BYTES: usize = 4 * PAGE_BYTES;

/// A list of byte strings that spills when it is long. Items stay in the order in which they were pushed.
#[derive(Default)]
pub(crate) struct Run {
    blocks: Vec<Block>,
    tail: Vec<u8>,
    pub len: u64,
    largest_item: usize,
}

impl Run {
    /// Adds an item made of `parts`, end to end.
    pub fn push<const N: usize>(&mut self, parts: [&[u8]; N], spill_writer: &mut SpillWriter) -> Result<()> {
        let length = parts.iter().map(|part| part.len()).sum();
        if self.tail.len() + length + 5 > BLOCK_BYTES {
            self.seal(spill_writer)?;
        }
        push_header(length, &mut self.tail);
        parts.iter().for_each(|part| self.tail.extend_from_slice(part));
        (self.len, self.largest_item) = (self.len + 1, self.largest_item.max(length));
        if length > BLOCK_BYTES { self.seal(spill_writer) } else { Ok(()) }
    }

    fn seal(&mut self, spill_writer: &mut SpillWriter) -> Result<()> {
        if !self.tail.is_empty() {
            self.blocks.push(spill_writer.store(&self.tail)?);
            self.tail.clear();
            self.tail.shrink_to(BLOCK_BYTES);
        }
        Ok(())
    }

    /// Moves its last items to scratch space too, so that it takes no memory of its own.
    pub fn close(&mut self, spill_writer: &mut SpillWriter) -> Result<()> {
        self.seal(spill_writer).map(|()| self.tail = Vec::new())
    }

    pub fn clear(&mut self) {
        self.blocks.clear();
        self.tail.clear();
        (self.len, self.largest_item) = (0, 0);
    }

    pub fn cursor(&self) -> Result<Cursor<'_>> {
        let mut cursor = Cursor { run: self, blocks_read: 0, block: Vec::new(), item: 0..0, ended: false };
        cursor.advance()?;
        Ok(cursor)
    }

    pub fn for_each(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut cursor = self.cursor()?;
        while let Some(item) = cursor.item() {
            each(item)?;
            cursor.advance()?;
        }
        Ok(())
    }
}

pub(crate) struct Cursor<'a> {
    run: &'a Run,
    blocks_read: usize,
    /// Empty once the cursor has reached the run's tail.
    block: Vec<u8>,
    item: std::ops::Range<usize>,
    ended: bool,
}

impl Cursor<'_> {
    fn bytes(&self) -> &[u8] {
        if self.blocks_read > self.run.blocks.len() { &self.run.tail } else { &self.block }
    }

    #[inline]
    pub fn item(&self) -> Option<&[u8]> {
        (!self.ended).then(|| &self.bytes()[self.item.clone()])
    }

    pub fn advance(&mut self) -> Result<()> {
        loop {
            if let Some(cell) = Cells(&self.bytes()[self.item.end..]).next() {
                let end = self.item.end + cell.0.len();
                self.item = end - cell.bytes().len()..end;
                return Ok(());
            }
            if self.blocks_read > self.run.blocks.len() {
                self.ended = true;
                return Ok(());
            }
            self.block.clear();
            if let Some(block) = self.run.blocks.get(self.blocks_read) {
                block.read(&mut self.block)?;
            }
            (self.blocks_read, self.item) = (self.blocks_read + 1, 0..0);
        }
    }
}

/// Sorts byte strings within the budget's `per_task`: in memory if they fit, else by merging sorted runs.
pub(crate) struct Sorter<'a> {
    runtime: &'a Runtime,
    bytes: Vec<u8>,
    /// Each item's first eight bytes, which settle most comparisons, and its range in `bytes`.
    items: Vec<(u64, u32, u32)>,
    runs: Vec<Run>,
    spill_writer: SpillWriter,
}

impl<'a> Sorter<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        Self { runtime, bytes: Vec::new(), items: Vec::new(), runs: Vec::new(), spill_writer: runtime.spill_writer() }
    }

    /// Adds the item that `fill` appends.
    pub fn push(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = self.bytes.len();
        fill(&mut self.bytes);
        let mut prefix = [0; 8];
        prefix.iter_mut().zip(&self.bytes[start..]).for_each(|(byte, &given)| *byte = given);
        self.items.push((u64::from_be_bytes(prefix), start as u32, self.bytes.len() as u32));
        if self.bytes.len() + self.items.len() * 16 > self.runtime.budget.per_task / 2 {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.runtime.progress.check()?;
        let mut run = Run::default();
        self.drain_into(&mut run)?;
        run.close(&mut self.spill_writer)?;
        self.runs.push(run);
        Ok(())
    }

    fn drain_into(&mut self, run: &mut Run) -> Result<()> {
        let bytes = |&(_, start, end): &(u64, u32, u32)| &self.bytes[start as usize..end as usize];
        self.items.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| bytes(a).cmp(bytes(b))));
        self.items.drain(..).try_for_each(|item| run.push([bytes(&item)], &mut self.spill_writer))?;
        self.bytes.clear();
        Ok(())
    }

    /// Replaces the contents of `out` with the items in order, and starts afresh.
    pub fn finish(&mut self, out: &mut Run) -> Result<()> {
        out.clear();
        if self.runs.is_empty() {
            return self.drain_into(out);
        }
        self.spill()?;
        (self.bytes, self.items) = Default::default();
        let mut runs = std::collections::VecDeque::from(std::mem::take(&mut self.runs));
        let per_cursor = BLOCK_BYTES + runs.iter().map(|run| run.largest_item).max().unwrap_or(0);
        let ways = (self.runtime.budget.per_task / per_cursor).max(2);
        while runs.len() > ways {
            let mut merged = Run::default();
            self.merge(&runs.drain(..ways).collect::<Vec<_>>(), &mut merged)?;
            merged.close(&mut self.spill_writer)?;
            runs.push_back(merged);
        }
        self.merge(runs.make_contiguous(), out)
    }

    fn merge(&mut self, runs: &[Run], out: &mut Run) -> Result<()> {
        // Kept in descending order, so that the least is at the end.
        let mut cursors = runs.iter().map(Run::cursor).collect::<Result<Vec<_>>>()?;
        let mut order: Vec<usize> = (0..cursors.len()).collect();
        order.sort_by(|&a, &b| cursors[b].item().cmp(&cursors[a].item()));
        while let Some(least) = order.pop() {
            let Some(item) = cursors[least].item() else { continue };
            out.push([item], &mut self.spill_writer)?;
            cursors[least].advance()?;
            order.insert(order.partition_point(|&other| cursors[other].item() > cursors[least].item()), least);
            if out.len.is_multiple_of(1 << 16) {
                self.runtime.progress.check()?;
            }
        }
        Ok(())
    }
}
