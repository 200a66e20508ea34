//! How much memory it takes to decode a column chunk.
//!
//! The footer gives only a chunk's total, so for large chunks this reads the page headers.

use ::parquet::basic::{Encoding, Type as Physical};
use ::parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::faults::invalid;
use super::header::{DELTA_LENGTHS, Headers, PageKind};
use super::meter::value_bytes;
use super::split::Splitting;
use crate::error::Result;
use crate::input::storage::OpenBlob;
use crate::runtime::Budget;

/// The reader's own state and buffers for one leaf.
const PER_LEAF: usize = 4 << 10;
/// Its buffer for the indices into a dictionary.
const PER_DICTIONARY: usize = 4 << 10;
/// No size is taken to be larger, so that sums of them cannot overflow.
const ENDLESS: usize = 1 << 44;

#[derive(Clone, Copy, Default)]
pub(super) struct MemoryEstimate {
    /// The pages that are in memory at once.
    pub pages: usize,
    /// The share of `pages` that is for a page not yet decompressed. Only one column at a time has such a page.
    compressed: usize,
    pub largest_page: usize,
    /// What a row of average size adds to a batch.
    pub per_row: usize,
    /// The most that a batch of rows far from the average could add.
    pub skew: usize,
    /// A guess at the size of all the values once encoded.
    pub encoded: u64,
}

impl MemoryEstimate {
    /// Allows for the whole chunk at once.
    pub fn at_most(chunk: &ColumnChunkMetaData, group: &RowGroupMetaData) -> Self {
        let (leaf, size) = (chunk.column_descr(), |bytes: i64| bytes.clamp(0, ENDLESS as i64) as usize);
        let (uncompressed, values, rows) =
            (size(chunk.uncompressed_size()), size(chunk.num_values()), size(group.num_rows()).max(1));
        let fixed = values.saturating_mul(size(leaf.type_length().into())).min(ENDLESS);
        let expanded = uncompressed.max(size(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))).max(fixed);
        let (is_viewed, decoded) =
            (leaf.physical_type() == Physical::BYTE_ARRAY, values.saturating_mul(value_bytes(leaf)).min(ENDLESS));
        let skew = match leaf.max_rep_level() {
            _ if is_viewed && chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY) => ENDLESS,
            0 => 0,
            _ => decoded,
        };
        Self {
            pages: own_bytes(chunk)
                + uncompressed
                + size(chunk.compressed_size())
                + (values * 16).min(uncompressed * 4),
            compressed: 0,
            largest_page: uncompressed,
            per_row: (decoded + if is_viewed { expanded } else { 0 }).div_ceil(rows),
            skew,
            encoded: (expanded + values * 4) as u64,
        }
    }

    /// Allows for the dictionary, the page being decompressed, and the one before it that a batch still points into.
    pub fn by_page(
        chunk: &ColumnChunkMetaData,
        group: &RowGroupMetaData,
        file: &OpenBlob,
        splits: bool,
    ) -> Result<Self> {
        let (whole, splitting) = (Self::at_most(chunk, group), Splitting::of(chunk).filter(|_| splits));
        let is_viewed = chunk.column_type() == Physical::BYTE_ARRAY;
        let (mut dictionary, mut pages, mut previous, mut largest_page, mut compressed, mut all) = (0, 0, 0, 0, 0, 0);
        for page in Headers::new(chunk, file) {
            let page = page.map_err(|cause| invalid(format!("a page header: {cause}")))?;
            all += if page.kind == PageKind::Dictionary { 0 } else { page.uncompressed };
            largest_page = largest_page.max(page.uncompressed);
            if let Some(splitting) = splitting.filter(|splitting| splitting.applies_to(&page)) {
                pages = pages.max(std::mem::take(&mut previous) + splitting.memory(&page));
                continue;
            }
            compressed = compressed.max(page.compressed);
            if page.kind == PageKind::Dictionary {
                dictionary = page.uncompressed + page.values * if is_viewed { 16 } else { 8 };
            } else {
                let lengths = if DELTA_LENGTHS.contains(&page.encoding) { page.values * 8 } else { 0 };
                pages = pages.max(previous + page.uncompressed + lengths);
                previous = page.uncompressed + lengths;
            }
        }
        // A batch of views keeps every page that it touches.
        let kept = if is_viewed { all.saturating_sub(pages) } else { 0 };
        let pages = whole.pages.min(own_bytes(chunk) + dictionary + pages + compressed);
        Ok(Self { pages, compressed, largest_page, skew: whole.skew + kept, ..whole })
    }

    /// The permit for decoding: the pages, and the copies of a row that may be as large as a page.
    pub fn permit(self, budget: &Budget) -> usize {
        let row = self.largest_page.max(self.per_row).min(self.per_row * 64).min(budget.largest_record());
        self.pages.saturating_add(budget.for_record(row))
    }
}

fn own_bytes(chunk: &ColumnChunkMetaData) -> usize {
    PER_LEAF + chunk.dictionary_page_offset().map_or(0, |_| PER_DICTIONARY)
}

/// Whether an estimate that allows for whole chunks is small enough that page headers need not be read.
pub(super) fn is_modest(estimate: MemoryEstimate, budget: &Budget) -> bool {
    estimate.pages <= budget.fair_permit() / 2
}

impl std::iter::Sum for MemoryEstimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), |a, b| Self {
            pages: a.pages.saturating_add(b.pages).saturating_sub(a.compressed.min(b.compressed)),
            compressed: a.compressed.max(b.compressed),
            largest_page: a.largest_page.max(b.largest_page),
            per_row: a.per_row.saturating_add(b.per_row).min(1 << 50),
            skew: a.skew.saturating_add(b.skew),
            encoded: a.encoded.saturating_add(b.encoded),
        })
    }
}
