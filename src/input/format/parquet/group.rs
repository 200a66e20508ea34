//! Decodes a stretch of one row group, in batches that fit in memory.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use ::parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use ::parquet::basic::Type as Physical;
use ::parquet::column::page::{PageIterator, PageReader};
use ::parquet::errors::ParquetError;
use ::parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use ::parquet::file::reader::{ChunkReader, Length};
use ::parquet::file::serialized_reader::SerializedPageReader;
use arrow::buffer::BooleanBuffer;

use super::estimate::{MemoryEstimate, is_modest};
use super::faults::invalid;
use super::footer::Footer;
use super::header::{Headers, PageKind};
use super::meter::{Meter, MeteredPages, Setback};
use super::split::{SplitPages, Splitting};
use crate::cell::Batch;
use crate::error::Result;
use crate::input::format::part::{EachBatch, batch_rows, keep_wanted};
use crate::input::storage::{OpenBlob, changed_while_read};
use crate::runtime::Runtime;

/// A meter keeps a number for each batch, so a longer read is made of several.
const MOST_METERED_BATCHES: usize = 1 << 14;

/// A page of this size is worth a piece of its own.
pub(super) const HUGE_PAGE: usize = 16 << 20;

/// A stretch of one row group.
pub(super) struct RowGroupSlice<'a> {
    pub file: OpenBlob,
    pub footer: &'a Footer,
    pub index: usize,
    pub rows: Range<usize>,
    /// Whether to try to split large pages.
    pub splits: bool,
    pub runtime: &'a Runtime,
}

/// How a read ended.
#[must_use]
pub(super) enum Ending {
    Complete,
    /// It met a page that cannot be split, after this many of the stretch's rows. The page may still be read whole.
    Unsplittable {
        done: usize,
    },
}

impl RowGroupSlice<'_> {
    fn metadata(&self) -> &RowGroupMetaData {
        &self.footer.groups()[self.index]
    }

    /// Estimates the memory for each of `columns`. Page headers are read only if whole chunks would be too much.
    pub fn estimates(&self, columns: &[usize]) -> Result<Vec<MemoryEstimate>> {
        let (metadata, budget) = (self.metadata(), &self.runtime.budget);
        let chunks = |column: usize| metadata.columns()[self.footer.layout.leaves[column].clone()].iter();
        let whole: Vec<MemoryEstimate> = columns
            .iter()
            .map(|&column| chunks(column).map(|chunk| MemoryEstimate::at_most(chunk, metadata)).sum())
            .collect();
        if is_modest(whole.iter().copied().sum(), budget) {
            return Ok(whole);
        }
        // The decoder may accept a page header that we cannot parse. If the whole chunk fits in memory, it is left to
        // try.
        let estimate = |chunk| {
            MemoryEstimate::by_page(chunk, metadata, &self.file, self.splits).or_else(|damage| {
                let whole = MemoryEstimate::at_most(chunk, metadata);
                if whole.pages <= budget.largest_permit() { Ok(whole) } else { Err(damage) }
            })
        };
        columns.iter().map(|&column| chunks(column).map(estimate).sum()).collect()
    }

    /// Passes on the `wanted` rows of `columns`, whose `estimate` this is.
    ///
    /// Batches are first sized by the average row. Where the meter finds one too heavy, the read starts again at the
    /// same row: with smaller batches for a while, or with more memory if a single row needs that.
    pub fn read(
        &self,
        columns: &[usize],
        mut estimate: MemoryEstimate,
        wanted: Option<&BooleanBuffer>,
        each: EachBatch,
    ) -> Result<Ending> {
        let budget = &self.runtime.budget;
        if wanted.is_some_and(|wanted| wanted.len() != self.rows.len()) {
            return Err(changed_while_read());
        }
        let usual_rows = batch_rows(estimate.per_row, columns.len(), budget);
        let usual_allowance =
            (budget.per_thread / 4).max(2 * usual_rows * estimate.per_row.min(budget.largest_record()));
        let mut allowance = usual_allowance;
        let is_skewed = estimate.skew > usual_allowance / 2;
        // A meter weighs rows that lie together, so a batch of scattered ones needs room for the worst case.
        let worst_case = estimate.permit(budget).saturating_add(estimate.skew);
        let selects = wanted.is_some_and(|wanted| wanted.count_set_bits() < wanted.len() / 16)
            && (!is_skewed || worst_case <= budget.fair_permit());
        let is_metered = is_skewed && !selects;
        estimate.pages += if is_skewed && selects { estimate.skew } else { 0 };

        let mut rest = wanted.map_or(0..self.rows.len(), span_of_set_bits);
        let (mut rows_at_once, mut small_until) = (usual_rows, 0);
        while !rest.is_empty() {
            if rest.start >= small_until {
                rows_at_once = usual_rows;
            }
            let most_rows = if is_metered { rows_at_once * MOST_METERED_BATCHES } else { rest.len() };
            let end =
                rest.end.min(rest.start + most_rows).min(if rest.start < small_until { small_until } else { rest.end });
            let rows = self.rows.start + rest.start..self.rows.start + end;
            let meter =
                Arc::new(Meter::new(rows.clone(), rows_at_once, if is_metered { allowance } else { usize::MAX }));
            let heavy_rows = if allowance > usual_allowance { budget.for_record(allowance / 2) } else { 0 };
            let _permit = budget.acquire(estimate.permit(budget).saturating_add(heavy_rows));
            let pages = Pages { slice: self, meter: meter.clone() };

            // After a selected row, the read could start again at any row up to the next one.
            let selected = wanted.filter(|_| selects).map(|wanted| wanted.slice(rest.start, rows.len()));
            let (first, mut selected_rows) = (rest.start, selected.iter().flat_map(BooleanBuffer::set_indices));
            let read = pages.decode(columns, rows, selected.as_ref(), rows_at_once, &mut |batch| {
                let start = rest.start;
                rest.start = selected_rows.nth(batch.rows - 1).map_or(start + batch.rows, |row| first + row + 1);
                each(keep_wanted(batch, start, wanted.filter(|_| !selects))?)
            });
            let setback = meter.setback.lock().take();
            match setback {
                None => rest.start = read.map(|()| end)?,
                Some(Setback::Overweight { heaviest_row, .. }) if heaviest_row > allowance / 2 => {
                    // A value may take less once it is encoded, which is when a row is measured exactly.
                    if heaviest_row / 2 > budget.largest_record() {
                        budget.check_record(heaviest_row)?;
                    }
                    allowance = 3 * heaviest_row;
                    if budget.for_record(allowance / 2) > 0 {
                        budget.check_unforeseen()?;
                    }
                }
                Some(Setback::Overweight { end, heaviest_row }) => {
                    rows_at_once = (allowance / heaviest_row.max(1)).min(rows_at_once / 2).max(1);
                    // Starting again may cost as much as the rows so far, so each try waits for a share of as many.
                    small_until = small_until.max(end + usual_rows.max(end / 4) - self.rows.start);
                }
                Some(Setback::Unsplittable) => return Ok(Ending::Unsplittable { done: rest.start }),
            }
        }
        Ok(Ending::Complete)
    }

    /// The rows at which the row group's largest chunk starts a huge page. A read that starts anywhere else must first
    /// unpack the page up to there.
    pub fn starts_of_huge_pages(&self) -> Option<Vec<usize>> {
        let chunk = self.metadata().columns().iter().max_by_key(|chunk| chunk.uncompressed_size())?;
        let (mut starts, mut row) = (Vec::new(), 0);
        for page in Headers::new(chunk, &self.file) {
            let page = page.ok()?;
            if page.kind != PageKind::Dictionary && page.values > 0 {
                starts.extend((page.uncompressed >= HUGE_PAGE).then_some(row));
                row += page.values;
            }
        }
        Some(starts).filter(|starts| starts.len() > 1 && row == self.metadata().num_rows() as usize)
    }
}

/// From the first bit that is set to the last.
fn span_of_set_bits(bits: &BooleanBuffer) -> Range<usize> {
    let mut slices = bits.set_slices();
    slices.next().map_or(0..0, |(start, end)| start..slices.last().map_or(end, |(_, end)| end))
}

/// Gives the library the pages of each leaf, split and metered.
struct Pages<'a> {
    slice: &'a RowGroupSlice<'a>,
    meter: Arc<Meter>,
}

impl Pages<'_> {
    /// Decodes `rows` of the row group, or those of them that are `selected`.
    fn decode(
        &self,
        columns: &[usize],
        rows: Range<usize>,
        selected: Option<&BooleanBuffer>,
        rows_at_once: usize,
        each: EachBatch,
    ) -> Result<()> {
        let (layout, total) = (&self.slice.footer.layout, self.num_rows());
        let selection = match selected {
            Some(selected) => {
                let runs = selected.set_slices().map(|(start, end)| rows.start + start..rows.start + end);
                Some(RowSelection::from_consecutive_ranges(runs, rows.end))
            }
            None if rows.len() == total => None,
            None => Some(RowSelection::from_consecutive_ranges([rows.clone()].into_iter(), rows.end)),
        };
        let (expected, mut found) = (selected.map_or(rows.len(), BooleanBuffer::count_set_bits), 0);
        let levels = layout.levels(columns)?;
        let reader =
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, self, rows_at_once.min(total), selection);
        drop(levels);
        for batch in reader.map_err(invalid)? {
            let batch = batch.map_err(invalid)?;
            found += batch.num_rows();
            if found > expected {
                break;
            }
            let restored = batch.columns().iter().zip(columns).map(|(array, &column)| layout.restore(array, column));
            each(Batch { columns: restored.collect::<Result<_>>()?, rows: batch.num_rows() })?;
        }
        if found == expected { Ok(()) } else { Err(invalid("a row group does not hold the rows that it declares")) }
    }
}

impl RowGroups for Pages<'_> {
    fn num_rows(&self) -> usize {
        self.slice.metadata().num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> std::result::Result<Box<dyn PageIterator>, ParquetError> {
        let (chunk, file) = (self.slice.metadata().column(leaf), &self.slice.file);
        let mut pages: Box<dyn PageReader> =
            Box::new(SerializedPageReader::new(file.clone().into(), chunk, self.num_rows(), None)?);
        if let Some(splitting) = Splitting::of(chunk).filter(|_| self.slice.splits) {
            pages = Box::new(SplitPages::new(
                pages,
                Headers::new(chunk, file),
                splitting,
                self.meter.clone(),
                self.slice.footer.fragments.clone(),
            ));
        }
        let varies = chunk.column_type() == Physical::BYTE_ARRAY || chunk.column_descr().max_rep_level() > 0;
        if varies && self.meter.allowance < usize::MAX {
            pages =
                Box::new(MeteredPages { pages, leaf: chunk.column_descr_ptr(), meter: self.meter.clone(), rows: 0 });
        }
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.slice.metadata()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.slice.footer.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl PageIterator for OneChunk {}

impl Iterator for OneChunk {
    type Item = std::result::Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl Length for OpenBlob {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for OpenBlob {
    type T = BufReader<OpenBlob>;

    /// Only page headers are read this way, and they are short.
    fn get_read(&self, start: u64) -> std::result::Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, self.from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> std::result::Result<bytes::Bytes, ParquetError> {
        Ok(self.bytes(start, length)?.into())
    }
}
