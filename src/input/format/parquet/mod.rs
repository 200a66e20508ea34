//! Parquet, a row group or a stretch of one at a time.

mod calendar;
mod estimate;
mod faults;
mod footer;
mod fragments;
mod group;
mod header;
mod layout;
mod legacy;
mod meter;
mod numbers;
mod obstacles;
mod passes;
mod snappy;
mod split;
mod statistics;
mod thrift;
mod wide_integers;

use std::ops::Range;
use std::sync::{Arc, Weak};

use arrow::datatypes::Fields;
use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::annotations::{self, RangeIndex};
use super::part::{Chunk, Cutter, Decoded, EachBatch, Part, Piece, Request, Size, Skipped, keep_wanted, wrong_piece};
use super::reader::{Format, Open, Opening, has_magic};
use crate::cell::Batch;
use crate::error::{Error, Result};
use crate::input::storage::{Blob, OpenBlob};
use crate::runtime::Runtime;
use crate::value::{Column, Zone};
use crate::wording::{mebibytes, quoted};
use estimate::{MemoryEstimate, is_modest};
use footer::{Findings, Footer, MAGIC};
use fragments::Fragments;
use group::{Ending, HUGE_PAGE, RowGroupSlice};
use layout::LayoutOptions;
use passes::read_in_passes;

pub(super) const FORMAT: Format = Format {
    name: "parquet",
    extensions: &["parquet", "parq", "pq"],
    // An encrypted file is recognised so that it can be refused by name.
    recognises: |start| has_magic(start, MAGIC) || has_magic(start, b"PARE"),
    open: Open::Binary(|blob, opening| Ok(Arc::new(ParquetPart::open(blob, opening)?))),
};

/// A row group is shared among threads only in stretches of at least this many rows.
const LEAST_STRETCH: usize = 1 << 16;
/// A column that takes less to decode has no block that the allocator would hand straight back to the system.
const SMALL_COLUMN: usize = 128 << 10;

/// The footer that was loaded last. A table's files are read in order, and keeping them all would grow with the table.
#[derive(Default)]
struct LastFooter(Mutex<Option<Arc<Footer>>>);

impl LastFooter {
    fn replace(&self, file: &OpenBlob, findings: &mut Findings, runtime: &Runtime) -> Result<Arc<Footer>> {
        let likely = self.0.lock().as_ref().map(|last| last.layout.clone());
        let footer = Arc::new(Footer::load(file, findings, likely, runtime)?);
        let _last = self.0.lock().replace(footer.clone());
        Ok(footer)
    }
}

pub(in crate::input) struct ParquetPart {
    blob: Blob,
    /// Alive while a thread reads the file, or while it is the table's last.
    footer: Mutex<Weak<Footer>>,
    last_footer: Arc<LastFooter>,
    findings: Findings,
    columns: Arc<Vec<Column>>,
    index: Option<RangeIndex>,
    group_rows: Box<[usize]>,
    /// For each row group, a hash of the sizes of its chunks. Those are often alike in a folder of small files, so a file's
    /// only group has the hash of the footer, with its statistics.
    group_hashes: Box<[u64]>,
    size: Size,
    /// The most memory that any row group could need.
    largest_estimate: MemoryEstimate,
}

impl ParquetPart {
    pub fn open(blob: Blob, opening: &mut Opening) -> Result<Self> {
        let Opening { options, runtime, .. } = *opening;
        let last_footer = opening.shared.state::<LastFooter>();
        let zone = options.conventions.zone.unwrap_or(Zone::UTC);
        let mut findings = Findings {
            options: LayoutOptions { ignores_annotations: options.ignores_annotations, zone, int96_types: Vec::new() },
            obstacles: None,
            fragments: opening.shared.state::<Fragments>().of_file(runtime),
        };
        let footer = last_footer.replace(&blob.open()?, &mut findings, runtime)?;
        let (mut size, mut largest_estimate) = (Size::default(), MemoryEstimate::default());
        for group in footer.groups() {
            let estimate: MemoryEstimate =
                group.columns().iter().map(|chunk| MemoryEstimate::at_most(chunk, group)).sum();
            largest_estimate = std::cmp::max_by_key(largest_estimate, estimate, |estimate| estimate.pages);
            size.rows = size.rows.saturating_add(group.num_rows() as u64);
            size.bytes = size.bytes.saturating_add(estimate.encoded);
        }
        let mut columns = footer.layout.fields.iter().map(|field| annotations::column(field)).collect();
        let index = RangeIndex::add(&footer.layout.declared, size.rows, &mut columns, options, opening.remarks);
        Ok(Self {
            blob,
            footer: Arc::downgrade(&footer).into(),
            last_footer,
            findings,
            columns: opening.shared.columns(columns),
            index,
            group_rows: footer.groups().iter().map(|group| group.num_rows() as usize).collect(),
            group_hashes: footer
                .groups()
                .iter()
                .map(|group| {
                    let sizes =
                        group.columns().iter().flat_map(|chunk| [chunk.compressed_size(), chunk.uncompressed_size()]);
                    if footer.groups().len() == 1 {
                        footer.hash
                    } else {
                        sizes.fold(0, |hash, size| xxh3_64_with_seed(&size.to_le_bytes(), hash))
                    }
                })
                .collect(),
            size,
            largest_estimate,
        })
    }

    /// The fields of its columns, with the numbers that the file gives them.
    pub fn fields(&self, runtime: &Runtime) -> Result<Fields> {
        Ok(self.footer(&self.blob.open()?, runtime)?.layout.fields.clone())
    }

    fn footer(&self, file: &OpenBlob, runtime: &Runtime) -> Result<Arc<Footer>> {
        let mut own = self.footer.lock();
        let footer = match own.upgrade() {
            Some(footer) => footer,
            None => self.last_footer.replace(file, &mut self.findings.clone(), runtime)?,
        };
        *own = Arc::downgrade(&footer);
        Ok(footer)
    }

    /// Makes room for decoding these columns of a row group, and returns the permit that it takes.
    fn make_room(&self, group: &RowGroupSlice, columns: &[usize]) -> Result<usize> {
        let (estimates, runtime) = (group.estimates(columns)?, group.runtime);
        for (estimate, &column) in estimates.iter().zip(columns) {
            let (page, name) = (estimate.largest_page, &self.columns[column].name);
            runtime.make_room(estimate.pages, || {
                format!("a Parquet page of {} in column {}", mebibytes(page), quoted(name))
            })?;
        }
        let total: MemoryEstimate = estimates.into_iter().sum();
        if fits_at_once(total, columns.len(), runtime) {
            runtime.make_room(total.permit(&runtime.budget).min(runtime.budget.largest_permit()), String::new)?;
        }
        Ok(total.permit(&runtime.budget))
    }

    fn read(&self, group: &RowGroupSlice, request: Request, each: EachBatch) -> Result<Ending> {
        let estimates = group.estimates(request.columns)?;
        let total: MemoryEstimate = estimates.iter().copied().sum();
        match fits_at_once(total, request.columns.len(), group.runtime) {
            true => group.read(request.columns, total, request.rows, each),
            false => read_in_passes(group, &self.columns, request.columns, &estimates, request.rows, each),
        }
    }

    pub fn pieces(&self, runtime: &Runtime) -> Result<Vec<Piece>> {
        let threads = runtime.budget.threads;
        let is_shared = threads > 1 && self.group_rows.len() < 3 * threads;
        let mut pieces = Vec::new();
        for (group, &rows) in self.group_rows.iter().enumerate().filter(|&(_, &rows)| rows > 0) {
            let mut bounds = if is_shared { self.starts_of_shares(group, runtime)? } else { vec![0] };
            bounds.push(rows);
            pieces.extend(bounds.windows(2).map(|ends| Piece::Rows { group, rows: ends[0]..ends[1] }));
        }
        Ok(pieces)
    }

    /// The first row of each piece of a row group that all threads share.
    fn starts_of_shares(&self, index: usize, runtime: &Runtime) -> Result<Vec<usize>> {
        if self.largest_estimate.largest_page >= HUGE_PAGE {
            let file = self.blob.open()?;
            let footer = self.footer(&file, runtime)?;
            let group = RowGroupSlice { file, footer: &footer, index, rows: 0..0, splits: true, runtime };
            if let Some(mut starts) = group.starts_of_huge_pages() {
                starts[0] = 0;
                return Ok(starts);
            }
        }
        let rows = self.group_rows[index];
        let stretch = rows.div_ceil(runtime.budget.threads.min(rows / LEAST_STRETCH).max(1));
        Ok((0..rows).step_by(stretch).collect())
    }
}

/// Whether all the columns can be read side by side.
fn fits_at_once(estimate: MemoryEstimate, columns: usize, runtime: &Runtime) -> bool {
    let budget = &runtime.budget;
    // Small blocks come from a thread's own heap, which stays as large as it has been. So each must keep to its share.
    let is_of_small_blocks = estimate.pages < columns * SMALL_COLUMN;
    let most = if is_of_small_blocks { budget.fair_permit().min(budget.for_one_pass()) } else { budget.for_one_pass() };
    estimate.pages <= most && budget.fair_permit() > 0
}

impl Part for ParquetPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Option<Size> {
        Some(self.size)
    }

    fn prepare(&self, columns: &[usize], runtime: &Runtime) -> Result<usize> {
        if is_modest(self.largest_estimate, &runtime.budget) {
            return Ok(self.largest_estimate.permit(&runtime.budget));
        }
        let columns = self.index.as_ref().and_then(|index| index.others(columns)).unwrap_or(columns);
        let file = self.blob.open()?;
        let footer = self.footer(&file, runtime)?;
        let mut largest = 0;
        for index in 0..footer.groups().len() {
            let group = RowGroupSlice { file: file.clone(), footer: &footer, index, rows: 0..0, splits: true, runtime };
            largest = self.make_room(&group, columns)?.max(largest);
        }
        Ok(largest)
    }

    fn ranges(&self, columns: &[usize], skipped: &Skipped, runtime: &Runtime) -> Result<Option<Vec<Range<u64>>>> {
        let footer = self.footer(&self.blob.open()?, runtime)?;
        let leaves: Vec<_> =
            columns.iter().filter_map(|&column| footer.layout.leaves.get(column).cloned()).flatten().collect();
        let groups = footer.groups().iter().enumerate().filter(|&(index, _)| !skipped.has_group(index));
        Ok(Some(groups.flat_map(|(_, group)| leaves.iter().map(|&leaf| footer::pages(group.column(leaf)))).collect()))
    }

    fn statistics(&self, columns: &[usize], runtime: &Runtime) -> Result<Vec<super::part::GroupStatistics>> {
        statistics::read(&self.blob.open()?, &self.columns, columns, runtime)
    }

    fn groups(&self, _: &Runtime) -> Result<Vec<(usize, u64)>> {
        Ok(self.group_rows.iter().copied().zip(self.group_hashes.iter().copied()).collect())
    }

    fn chunks(&self, group: usize, columns: &[usize], runtime: &Runtime) -> Result<Vec<Option<Chunk>>> {
        let footer = self.footer(&self.blob.open()?, runtime)?;
        let chunk = |&column: &usize| {
            let leaves = &footer.groups()[group].columns()[footer.layout.leaves.get(column)?.clone()];
            let packing = leaves.iter().flat_map(|leaf| [leaf.compression_codec() as i64, leaf.num_values()]);
            let decoding = packing.fold(footer.layout.decoding(column), |hash, number| {
                xxh3_128_with_seed(&hash.to_le_bytes(), number as u64)
            });
            // The decoder starts at any offset that is given for a dictionary, even one that cannot be right.
            let is_plain = leaves.iter().all(|leaf| leaf.dictionary_page_offset().is_none_or(|offset| offset > 0));
            is_plain.then(|| Chunk { ranges: leaves.iter().map(footer::pages).collect(), decoding })
        };
        Ok(columns.iter().map(chunk).collect())
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        Ok(Box::new(self.pieces(runtime)?.into_iter()))
    }

    fn first_row(&self, piece: &Piece, _: &Runtime) -> Result<u64> {
        let Piece::Rows { group, rows } = piece else { return Err(wrong_piece()) };
        Ok(self.group_rows[..*group].iter().map(|&rows| rows as u64).sum::<u64>() + rows.start as u64)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        if let Some(index) = self.index.as_ref().filter(|index| index.others(request.columns).is_some()) {
            let first_row = self.first_row(&piece, runtime)?;
            return index.append(first_row, request, each, |request, each| self.decode(piece, request, runtime, each));
        }
        let Piece::Rows { group: index, rows } = piece else { return Err(wrong_piece()) };
        if request.columns.is_empty() {
            each(keep_wanted(Batch { columns: Vec::new(), rows: rows.len() }, 0, request.rows)?)?;
            return Ok(Decoded::default());
        }
        let file = self.blob.open()?;
        let footer = self.footer(&file, runtime)?;
        let mut group = RowGroupSlice { file, footer: &footer, index, rows, splits: true, runtime };
        if let Ending::Unsplittable { done } = self.read(&group, request, each)? {
            log::debug!("a Parquet page cannot be split, so the rest of its row group is read in whole pages");
            runtime.budget.check_unforeseen()?;
            (group.rows.start, group.splits) = (group.rows.start + done, false);
            self.make_room(&group, request.columns)?;
            let wanted = request.rows.map(|wanted| wanted.slice(done, group.rows.len()));
            let Ending::Complete = self.read(&group, Request { rows: wanted.as_ref(), ..request }, each)? else {
                return Err(Error::internal("a page was split twice"));
            };
        }
        Ok(Decoded::default())
    }
}
