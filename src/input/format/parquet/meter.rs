//! Weighs each batch before it is decoded.
//!
//! The library decodes a fixed number of rows at once, and a footer gives only their average size. A few rows may hold
//! most of a column, and a small page of repeats may expand without bound. So pages pass through a [`Meter`] on their way
//! to the decoder. It reads their levels, adds up what each batch will take, and stops the read if that is too much.

use std::ops::Range;
use std::sync::Arc;

use ::parquet::basic::{Encoding, Type as Physical};
use ::parquet::column::page::{Page, PageMetadata, PageReader};
use ::parquet::errors::{ParquetError, Result};
use ::parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use bytes::{Buf, Bytes};
use parking_lot::Mutex;

use super::numbers::{Deltas, Levels};

/// Why a read was stopped. It can go on from the same row with other settings.
#[derive(Clone, Copy)]
pub(super) enum Setback {
    /// The batch that ends before this row is too heavy.
    Overweight { end: usize, heaviest_row: usize },
    /// A page could not be split. It may still be read whole.
    Unsplittable,
}

/// The weights of one read's batches, over all of its columns.
pub(super) struct Meter {
    rows: Range<usize>,
    batch_rows: usize,
    /// The most that a batch may weigh.
    pub allowance: usize,
    weights: Mutex<Vec<usize>>,
    pub setback: Mutex<Option<Setback>>,
}

impl Meter {
    pub fn new(rows: Range<usize>, batch_rows: usize, allowance: usize) -> Self {
        Self { rows, batch_rows, allowance, weights: Mutex::default(), setback: Mutex::default() }
    }

    /// The error that carries a setback out through the library.
    pub fn stop(&self, setback: Setback) -> ParquetError {
        *self.setback.lock() = Some(setback);
        ParquetError::General("the read was stopped".into())
    }

    /// The first row after the batch of `row`. The rows that are skipped at the start count as one batch.
    fn end_of_batch(&self, row: usize) -> usize {
        match row.checked_sub(self.rows.start) {
            Some(offset) => self.rows.end.min(row + self.batch_rows - offset % self.batch_rows),
            None => self.rows.start,
        }
    }

    /// Adds to the batch of `row`.
    fn add(&self, row: usize, weight: usize, heaviest_row: usize) -> Result<()> {
        if !self.rows.contains(&row) {
            return Ok(());
        }
        let (weights, batch) = (&mut *self.weights.lock(), (row - self.rows.start) / self.batch_rows);
        weights.resize(weights.len().max(batch + 1), 0);
        weights[batch] = weights[batch].saturating_add(weight);
        if weights[batch] <= self.allowance {
            return Ok(());
        }
        let heaviest_row = heaviest_row.max(weights[batch] / self.batch_rows);
        Err(self.stop(Setback::Overweight { end: self.end_of_batch(row), heaviest_row }))
    }
}

/// What one value of a leaf takes in a batch, with its levels, and without the bytes that a view points to.
pub(super) fn value_bytes(leaf: &ColumnDescriptor) -> usize {
    4 + match leaf.physical_type() {
        Physical::BYTE_ARRAY => 16,
        Physical::BOOLEAN | Physical::INT32 | Physical::FLOAT => 4,
        Physical::FIXED_LEN_BYTE_ARRAY => leaf.type_length().max(8) as usize,
        _ => 8,
    }
}

/// One leaf's pages, weighed as they are read.
pub(super) struct MeteredPages {
    pub pages: Box<dyn PageReader>,
    pub leaf: ColumnDescPtr,
    pub meter: Arc<Meter>,
    /// How many rows have begun in the earlier pages.
    pub rows: usize,
}

impl MeteredPages {
    fn weigh(&mut self, page: &Page) -> Result<()> {
        let (meter, leaf, mut left) = (&self.meter, &self.leaf, page.num_values() as usize);
        let (mut repetitions, mut definitions, values) = sections(page, leaf).unwrap_or_default();
        // A view keeps its page in memory, and a shared prefix is written out for each value.
        let is_viewed = leaf.physical_type() == Physical::BYTE_ARRAY;
        let per_value = value_bytes(leaf) + if is_viewed { page.buffer().len() / left.max(1) } else { 0 };
        let mut prefixes =
            (is_viewed && page.encoding() == Encoding::DELTA_BYTE_ARRAY).then(|| Deltas::new(values)).flatten();

        let mut end = meter.end_of_batch(self.rows.saturating_sub(1));
        let (mut weight, mut row_weight, mut heaviest_row) = (0usize, 0usize, 0);
        while let Some((level, run)) = repetitions.peek().filter(|_| left > 0) {
            let mut count = run.min(left);
            if level == 0 {
                if self.rows >= end {
                    meter.add(
                        self.rows.saturating_sub(1),
                        std::mem::take(&mut weight),
                        std::mem::take(&mut heaviest_row),
                    )?;
                    end = if self.rows < meter.rows.end { meter.end_of_batch(self.rows) } else { usize::MAX };
                }
                count = if prefixes.is_some() { 1 } else { count.min(end - self.rows) };
                (self.rows, row_weight) = (self.rows + count, 0);
            }
            let shared = prefixes.as_mut().map_or(0, |prefixes| {
                let present = definitions.count(leaf.max_def_level() as u64, count);
                prefixes.take(present).map(|length| length.max(0) as usize).sum()
            });
            weight = weight.saturating_add(count * per_value + shared);
            row_weight = row_weight.saturating_add(per_value * if level == 0 { 1 } else { count } + shared);
            heaviest_row = heaviest_row.max(row_weight);
            repetitions.consume(count);
            left -= count;
        }
        meter.add(self.rows.saturating_sub(1), weight, heaviest_row)
    }
}

/// A data page's repetition levels, definition levels and values. Without them, each value is weighed as a row.
fn sections(page: &Page, leaf: &ColumnDescriptor) -> Option<(Levels, Levels, Bytes)> {
    let mut bytes = page.buffer().clone();
    let mut levels = |highest: i16, encoding: Encoding, length: Option<u32>| {
        let length = match length {
            None if highest == 0 => 0,
            None => bytes.try_get_u32_le().ok().filter(|_| encoding == Encoding::RLE)?,
            Some(length) => length,
        };
        (length as usize <= bytes.len()).then(|| Levels::new(bytes.split_to(length as usize), highest))
    };
    let (repetitions, definitions) = match *page {
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => (
            levels(leaf.max_rep_level(), rep_level_encoding, None)?,
            levels(leaf.max_def_level(), def_level_encoding, None)?,
        ),
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => (
            levels(leaf.max_rep_level(), Encoding::RLE, Some(rep_levels_byte_len))?,
            levels(leaf.max_def_level(), Encoding::RLE, Some(def_levels_byte_len))?,
        ),
        Page::DictionaryPage { .. } => return None,
    };
    Some((repetitions, definitions, bytes))
}

impl PageReader for MeteredPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let page = self.pages.get_next_page()?;
        page.iter().filter(|page| page.is_data_page()).try_for_each(|page| self.weigh(page))?;
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.rows += self.pages.peek_next_page()?.and_then(|page| page.num_rows.or(page.num_levels)).unwrap_or(0);
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for MeteredPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
