//! The batches of one side of a segment that have been read, and not yet passed.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::ArrayRef;

use super::order::{Ends, KeyOrder};
use crate::cell::{Batch, weight};
use crate::error::Result;
use crate::row::{RowCoder, key_hash};

/// What a row takes in a window, beside its values: its key, its hash, and an entry in the search.
const BYTES_PER_ROW: usize = 128;

pub(super) struct Loaded<'a> {
    pub coder: RowCoder<'a>,
    pub columns: Vec<ArrayRef>,
    /// Only the source's keys are all encoded and hashed. Most of the target's are compared with them by column.
    pub hashes: Vec<u64>,
    /// The rows of the source whose keys may be in either side's sample.
    pub sampled: Vec<usize>,
    /// The rows whose key a neighbour has or, at either end of the segment, may have. Ascending, perhaps repeated.
    pub repeats: Vec<usize>,
    /// The rows of the source that have matched.
    pub matched: Vec<Range<usize>>,
    /// The number of its first row in the segment.
    pub first_row: usize,
}

impl<'a> Loaded<'a> {
    pub fn new(coder: RowCoder<'a>) -> Self {
        Self {
            coder,
            columns: Vec::new(),
            hashes: Vec::new(),
            sampled: Vec::new(),
            repeats: Vec::new(),
            matched: Vec::new(),
            first_row: 0,
        }
    }

    /// Replaces its contents with a batch, which has rows.
    pub fn load(&mut self, batch: Batch, may_be_pre_encoded: bool) -> Result<()> {
        if may_be_pre_encoded {
            self.coder.load_maybe_pre_encoded(&batch)?
        } else {
            self.coder.load(&batch)?
        }
        self.coder.convert_values();
        self.columns = batch.columns;
        self.hashes.clear();
        if self.coder.encodes_keys {
            self.hashes.extend((0..batch.rows).map(|row| key_hash(self.coder.key(row))));
        }
        self.repeats.clear();
        self.matched.clear();
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.coder.rows
    }

    /// `key` is a buffer.
    pub fn hash(&self, row: usize, key: &mut Vec<u8>) -> u64 {
        self.hashes.get(row).copied().unwrap_or_else(|| {
            self.coder.key_into(row, key);
            key_hash(key)
        })
    }
}

#[derive(Default)]
pub(super) struct Window<'a> {
    pub batches: VecDeque<Loaded<'a>>,
    /// The first row of the first batch that has not been passed.
    pub next: usize,
    /// The rows of the segment that have been passed, and those that have been read.
    pub passed: usize,
    pub read: usize,
    pub has_ended: bool,
    pub ends: Ends,
    /// The rows at the segment's ends may be settled, since the caller will check the borders for a repeated key.
    pub settles_ends: bool,
}

impl<'a> Window<'a> {
    /// Returns whether the keys still ascend.
    pub fn push(&mut self, mut batch: Loaded<'a>, order: &KeyOrder) -> bool {
        let Loaded { coder, repeats, .. } = &mut batch;
        let [mut first, mut last] = [Vec::new(), Vec::new()];
        coder.key_into(0, &mut first);
        coder.key_into(coder.rows - 1, &mut last);
        let across = self.ends.as_ref().map_or(Ordering::Equal, |[_, before]| order.compare(before, &first));
        if across.is_eq() && !(self.settles_ends && self.ends.is_none()) {
            self.mark_last_row();
            repeats.push(0);
        }
        let orders = order.of_neighbours(|key| coder.canonical(key)).unwrap_or_else(|| {
            coder.encode_keys();
            (1..coder.rows).map(|row| order.compare(coder.key(row - 1), coder.key(row))).collect()
        });
        let has = |wanted: Ordering| orders.iter().fold(false, |found, &order| found | (order == wanted));
        if has(Ordering::Equal) {
            repeats.extend((0..orders.len()).filter(|&row| orders[row].is_eq()).flat_map(|row| [row, row + 1]));
        }
        let ascends = across.is_le() && !has(Ordering::Greater);
        self.ends.get_or_insert([first, Vec::new()])[1] = last;
        self.read += batch.rows();
        self.batches.push_back(batch);
        ascends
    }

    pub fn bytes(&self) -> usize {
        let bytes = |batch: &Loaded| batch.columns.iter().map(|column| weight(column) * 2).sum::<usize>();
        self.batches.iter().map(|batch| bytes(batch) + batch.rows() * BYTES_PER_ROW).sum()
    }

    pub fn end(&mut self) {
        if !self.settles_ends {
            self.mark_last_row();
        }
        self.has_ended = true;
    }

    fn mark_last_row(&mut self) {
        if let Some(last) = self.batches.back_mut() {
            last.repeats.push(last.rows() - 1);
        }
    }

    /// The rows of the first batch that may be passed now. The last row that was read waits until its neighbour is known.
    pub fn ready(&self) -> Range<usize> {
        let waits = usize::from(self.batches.len() == 1 && !self.has_ended);
        self.next..self.batches.front().map_or(0, |first| first.rows() - waits)
    }

    /// Passes `rows` that are ready. Returns the first batch if they were its last.
    pub fn advance(&mut self, rows: usize) -> Option<Loaded<'a>> {
        (self.next, self.passed) = (self.next + rows, self.passed + rows);
        let done = self.batches.pop_front_if(|first| first.rows() == self.next)?;
        self.next = 0;
        Some(done)
    }
}
