//! How much memory it takes to decode a column chunk.
//!
//! The footer gives only a chunk's total, and the library does not expose page sizes, so for large
//! chunks this reads the page headers, which are in Thrift's compact protocol.

use std::io::{self, BufReader, Read};

use ::parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::faults::invalid;
use super::thrift::{I32, STRUCT, Thrift};
use crate::error::Result;
use crate::input::storage::OpenBlob;
use crate::runtime::Budget;

/// The reader's own state and buffers for one leaf.
const PER_LEAF: usize = 4 << 10;
/// A view or a number, and its levels.
const PER_VALUE: usize = 20;

#[derive(Clone, Copy, Default)]
pub(super) struct MemoryEstimate {
    /// The pages that are in memory at once.
    pub pages: usize,
    /// The share of `pages` that is for a page not yet decompressed. Only one column at a time has such a page.
    compressed: usize,
    pub largest_page: usize,
    /// What each row of a batch adds.
    pub per_row: usize,
    /// A guess at the size of all the values once encoded.
    pub encoded: u64,
}

impl MemoryEstimate {
    /// Allows for the whole chunk at once.
    pub fn at_most(chunk: &ColumnChunkMetaData, group: &RowGroupMetaData) -> Self {
        let size = |bytes: i64| bytes.clamp(0, 1 << 44) as usize;
        let (uncompressed, values, rows) =
            (size(chunk.uncompressed_size()), size(chunk.num_values()), size(group.num_rows()).max(1));
        let fixed = values.saturating_mul(size(chunk.column_descr().type_length().into())).min(1 << 44);
        let expanded = uncompressed.max(size(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))).max(fixed);
        Self {
            pages: PER_LEAF + uncompressed + size(chunk.compressed_size()) + (values * 16).min(uncompressed * 4),
            compressed: 0,
            largest_page: uncompressed,
            per_row: (expanded + values * PER_VALUE).div_ceil(rows),
            encoded: (expanded + values * 4) as u64,
        }
    }

    /// Allows for the dictionary, the page being decompressed, and the one before it that a batch still points into.
    pub fn by_page(chunk: &ColumnChunkMetaData, group: &RowGroupMetaData, file: &OpenBlob) -> Result<Self> {
        let whole = Self::at_most(chunk, group);
        let (mut position, length) = chunk.byte_range();
        let end = position.saturating_add(length);
        let (mut dictionary, mut pages, mut previous, mut largest_page, mut per_value) = (0, 0, 0, 0, 0);
        let mut compressed = 0;
        while position < end {
            let mut thrift = Thrift { input: BufReader::with_capacity(256, file.from(position)), read: 0 };
            let page = thrift.page_header().map_err(|cause| invalid(format!("a page header: {cause}")))?;
            position += thrift.read + page.compressed as u64;
            largest_page = largest_page.max(page.uncompressed);
            (pages, compressed) = (pages.max(previous + page.uncompressed), compressed.max(page.compressed));
            if page.is_dictionary {
                dictionary = page.uncompressed + page.values * 16;
            } else {
                (previous, per_value) = (page.uncompressed, per_value.max(page.uncompressed / page.values.max(1)));
            }
        }
        let values_per_row = (chunk.num_values() / group.num_rows().max(1)).clamp(1, 1 << 20) as usize;
        let per_row = whole.per_row.max(per_value * values_per_row);
        Ok(Self {
            pages: whole.pages.min(PER_LEAF + dictionary + pages + compressed),
            compressed,
            largest_page,
            per_row,
            ..whole
        })
    }

    /// The permit for decoding: the pages, and the copies of a row that may be as large as a page.
    pub fn permit(self, budget: &Budget) -> usize {
        self.pages
            + budget.for_record(self.largest_page.max(self.per_row).min(self.per_row * 64).min(budget.largest_record()))
    }
}

impl std::iter::Sum for MemoryEstimate {
    fn sum<I: Iterator<Item = Self>>(estimates: I) -> Self {
        estimates.fold(Self::default(), |a, b| Self {
            pages: a.pages.saturating_add(b.pages).saturating_sub(a.compressed.min(b.compressed)),
            compressed: a.compressed.max(b.compressed),
            largest_page: a.largest_page.max(b.largest_page),
            per_row: a.per_row.saturating_add(b.per_row).min(1 << 50),
            encoded: a.encoded.saturating_add(b.encoded),
        })
    }
}

#[derive(Default)]
struct PageHeader {
    is_dictionary: bool,
    uncompressed: usize,
    compressed: usize,
    values: usize,
}

impl<R: Read> Thrift<R> {
    fn page_header(&mut self) -> io::Result<PageHeader> {
        let (mut page, mut id) = (PageHeader::default(), 0);
        while let Some(kind) = self.field(&mut id)? {
            match (id, kind) {
                (1, I32) => page.is_dictionary = self.size()? == 2,
                (2, I32) => page.uncompressed = self.size()?,
                (3, I32) => page.compressed = self.size()?,
                // The headers of data pages and of dictionaries all start with their count of values.
                (5 | 7 | 8, STRUCT) => {
                    let mut inner = 0;
                    while let Some(kind) = self.field(&mut inner)? {
                        if (inner, kind) == (1, I32) { page.values = self.size()? } else { self.skip(kind, 8)? }
                    }
                }
                _ => self.skip(kind, 8)?,
            }
        }
        Ok(page)
    }
}
