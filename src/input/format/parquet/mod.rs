//! Parquet, a row group or a stretch of one at a time.

mod calendar;
mod faults;
mod footer;
mod legacy;
mod obstacles;
mod pages;
mod thrift;

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use ::parquet::arrow::ProjectionMask;
use ::parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use ::parquet::errors::ParquetError;
use ::parquet::file::reader::{ChunkReader, Length};
use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::annotations::{self, RangeIndex};
use super::part::{Cutter, Decoded, EachBatch, Part, Piece, Request, Size, batch_rows, keep_wanted, wrong_piece};
use super::reader::{Format, Open, Opening, has_magic};
use crate::cell::{Batch, BatchBuilder, Cells, Rows};
use crate::error::Result;
use crate::input::storage::{Blob, OpenBlob};
use crate::runtime::Runtime;
use crate::value::{Column, Zone};
use crate::wording::{mebibytes, quoted};
use faults::invalid;
use footer::{Footer, FooterOptions, MAGIC};
use pages::MemoryEstimate;

pub(super) const FORMAT: Format = Format {
    name: "parquet",
    extensions: &["parquet", "parq", "pq"],
    // An encrypted file is recognised so that it can be refused by name.
    recognises: |start| has_magic(start, MAGIC) || has_magic(start, b"PARE"),
    open: Open::Binary(|blob, opening| Ok(Arc::new(ParquetPart::open(blob, opening)?))),
};

/// A row group is shared among threads only in stretches of at least this many rows.
const LEAST_STRETCH: usize = 1 << 16;

/// The footer that was used last, with the number of its file. A table's files are read in order,
/// so one is enough, and keeping them all would grow with the table.
type FooterCache = Mutex<Option<(usize, Arc<Footer>)>>;

struct ParquetPart {
    blob: Blob,
    number: usize,
    cache: Arc<FooterCache>,
    columns: Arc<Vec<Column>>,
    footer_options: FooterOptions,
    index: Option<RangeIndex>,
    size: Size,
    /// The most memory that any row group could need.
    largest_estimate: MemoryEstimate,
}

impl ParquetPart {
    fn open(blob: Blob, opening: &mut Opening) -> Result<Self> {
        let Opening { options, number, runtime, .. } = *opening;
        let cache = opening.shared.state::<FooterCache>();
        let zone = options.conventions.zone.unwrap_or(Zone::UTC);
        let mut footer_options =
            FooterOptions { ignores_annotations: options.ignores_annotations, zone, int96_types: Vec::new() };
        let footer = Footer::load(&blob.open()?, &mut footer_options, runtime)?;
        let (mut size, mut largest_estimate) = (Size::default(), MemoryEstimate::default());
        for group in footer.groups() {
            let estimate: MemoryEstimate =
                group.columns().iter().map(|chunk| MemoryEstimate::at_most(chunk, group)).sum();
            largest_estimate = std::cmp::max_by_key(largest_estimate, estimate, |estimate| estimate.pages);
            size.rows = size.rows.saturating_add(group.num_rows() as u64);
            size.bytes = size.bytes.saturating_add(estimate.encoded);
        }
        let mut columns = footer.fields.iter().map(|field| annotations::column(field)).collect();
        let index = RangeIndex::add(&footer.declared, size.rows, &mut columns, options, opening.notes);
        *cache.lock() = Some((number, footer.into()));
        Ok(Self {
            blob,
            number,
            cache,
            columns: opening.shared.columns(columns),
            footer_options,
            index,
            size,
            largest_estimate,
        })
    }

    fn footer(&self, file: &OpenBlob, runtime: &Runtime) -> Result<Arc<Footer>> {
        let mut cache = self.cache.lock();
        cache.take_if(|(number, _)| *number != self.number);
        if let Some((_, footer)) = &*cache {
            return Ok(footer.clone());
        }
        let footer = Arc::new(Footer::load(file, &mut self.footer_options.clone(), runtime)?);
        Ok(cache.insert((self.number, footer)).1.clone())
    }

    /// Estimates the memory for each of `columns`, and says whether that allows for whole chunks. Page headers are read
    /// only if whole chunks would be too much.
    fn estimates(
        &self,
        group: &RowGroupSlice,
        columns: &[usize],
        runtime: &Runtime,
    ) -> Result<(Vec<MemoryEstimate>, bool)> {
        let metadata = &group.footer.groups()[group.index];
        let chunks = |column: usize| metadata.columns()[group.footer.leaves[column].clone()].iter();
        let whole: Vec<MemoryEstimate> = columns
            .iter()
            .map(|&column| chunks(column).map(|chunk| MemoryEstimate::at_most(chunk, metadata)).sum())
            .collect();
        if whole.iter().copied().sum::<MemoryEstimate>().pages <= runtime.budget.fair_permit() {
            return Ok((whole, true));
        }
        // The decoder may accept a page header that we cannot parse. If the whole chunk fits in memory, it is left to
        // try.
        let estimate = |chunk| {
            MemoryEstimate::by_page(chunk, metadata, &group.file).or_else(|damage| {
                let whole = MemoryEstimate::at_most(chunk, metadata);
                if whole.pages <= runtime.budget.largest_permit() { Ok(whole) } else { Err(damage) }
            })
        };
        let by_page = columns.iter().map(|&column| chunks(column).map(estimate).sum());
        Ok((by_page.collect::<Result<_>>()?, false))
    }

    /// Reads a few columns at a time into scratch space, and then puts the rows together again.
    fn read_in_passes(
        &self,
        group: &RowGroupSlice,
        columns: &[usize],
        estimates: &[MemoryEstimate],
        batch_rows: usize,
        runtime: &Runtime,
        each: EachBatch,
    ) -> Result<()> {
        let (mut spill_writer, mut rows, mut passes, mut first) =
            (runtime.spill_writer(), Rows::default(), Vec::new(), 0);
        while first < columns.len() {
            let fitting = estimates[first..].iter().scan(0, |total: &mut usize, estimate| {
                *total += estimate.pages;
                (*total <= runtime.budget.fair_permit()).then_some(())
            });
            let (pass, mut blocks) = (first..first + fitting.count().max(1), Vec::new());
            let _permit = runtime
                .budget
                .acquire(estimates[pass.clone()].iter().copied().sum::<MemoryEstimate>().permit(&runtime.budget));
            group.read(&columns[pass.clone()], None, batch_rows, &mut |batch| {
                runtime.progress.check()?;
                let mut bytes = Vec::new();
                batch.in_slices(&runtime.budget, &mut |batch| rows.append(&batch, &mut bytes))?;
                blocks.push(spill_writer.store_compressed(&bytes)?);
                Ok(())
            })?;
            first = pass.end;
            passes.push((pass, blocks));
        }
        let _permit =
            runtime.budget.acquire(runtime.budget.for_record(estimates.iter().map(|estimate| estimate.per_row).sum()));
        for index in 0..passes[0].1.len() {
            let mut batch = Batch { columns: Vec::new(), rows: 0 };
            for (pass, blocks) in &passes {
                let mut builder =
                    BatchBuilder::new(columns[pass.clone()].iter().map(|&column| &self.columns[column].kind));
                let bytes = blocks.get(index).ok_or_else(|| invalid("its columns differ in length"))?.decompress()?;
                builder.push_rows(Cells(&bytes));
                let built = builder.finish()?;
                batch = Batch { columns: [batch.columns, built.columns].concat(), rows: built.rows };
            }
            each(batch)?;
        }
        Ok(())
    }
}

/// Whether all the columns can be read side by side.
fn fits_at_once(estimate: MemoryEstimate, runtime: &Runtime) -> bool {
    estimate.pages <= runtime.budget.largest_permit() / 8 * 7 && runtime.budget.fair_permit() > 0
}

impl Part for ParquetPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Option<Size> {
        Some(self.size)
    }

    fn prepare(&self, columns: &[usize], runtime: &Runtime) -> Result<usize> {
        if self.largest_estimate.pages <= runtime.budget.fair_permit() {
            return Ok(self.largest_estimate.permit(&runtime.budget));
        }
        let columns = self.index.as_ref().and_then(|index| index.others(columns)).unwrap_or(columns);
        let file = self.blob.open()?;
        let footer = self.footer(&file, runtime)?;
        let mut largest = 0;
        for index in 0..footer.groups().len() {
            let (estimates, _) = self.estimates(
                &RowGroupSlice { file: file.clone(), footer: &footer, index, rows: 0..0 },
                columns,
                runtime,
            )?;
            let total: MemoryEstimate = estimates.iter().copied().sum();
            for (estimate, &column) in estimates.iter().zip(columns) {
                let what = || {
                    format!(
                        "a Parquet page of {} in column {}",
                        mebibytes(estimate.largest_page),
                        quoted(&self.columns[column].name)
                    )
                };
                runtime.make_room(estimate.pages, what)?;
            }
            largest = total.permit(&runtime.budget).max(largest);
            if fits_at_once(total, runtime) {
                runtime.make_room(total.permit(&runtime.budget).min(runtime.budget.largest_permit()), String::new)?;
            }
        }
        Ok(largest)
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        let footer = self.footer(&self.blob.open()?, runtime)?;
        let threads = runtime.budget.threads;
        let shares = if threads > 1 && footer.groups().len() < 3 * threads { threads } else { 1 };
        let mut pieces = Vec::new();
        for (group, metadata) in footer.groups().iter().enumerate() {
            let total = metadata.num_rows() as usize;
            let stretch = total.div_ceil(shares.min(total / LEAST_STRETCH).max(1)).max(1);
            pieces.extend(
                (0..total).step_by(stretch).map(|first| Piece::Rows { group, rows: first..total.min(first + stretch) }),
            );
        }
        Ok(Box::new(pieces.into_iter()))
    }

    fn first_row(&self, piece: &Piece, runtime: &Runtime) -> Result<u64> {
        let Piece::Rows { group, rows } = piece else { return Err(wrong_piece()) };
        let footer = self.footer(&self.blob.open()?, runtime)?;
        Ok(footer.groups()[..*group].iter().map(|group| group.num_rows() as u64).sum::<u64>() + rows.start as u64)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        if let Some(index) = self.index.as_ref().filter(|index| index.others(request.columns).is_some()) {
            let first_row = self.first_row(&piece, runtime)?;
            return index.append(first_row, request, each, |request, each| self.decode(piece, request, runtime, each));
        }
        let Piece::Rows { group: index, rows } = piece else { return Err(wrong_piece()) };
        let file = self.blob.open()?;
        let footer = self.footer(&file, runtime)?;
        let group = RowGroupSlice { file, footer: &footer, index, rows };
        let (estimates, whole_chunks) = self.estimates(&group, request.columns, runtime)?;
        let total: MemoryEstimate = estimates.iter().copied().sum();
        let batch_rows = batch_rows(total.per_row, &runtime.budget);
        let mut first = 0;
        let mut filtered = |batch: Batch| {
            first += batch.rows;
            each(keep_wanted(batch.clone(), first - batch.rows, request.rows)?)
        };
        if request.columns.is_empty() {
            filtered(Batch { columns: Vec::new(), rows: group.rows.len() })?;
        } else if !fits_at_once(total, runtime) {
            self.read_in_passes(&group, request.columns, &estimates, batch_rows, runtime, &mut filtered)?;
        } else {
            let _permit = runtime.budget.acquire(total.permit(&runtime.budget));
            // A batch of scattered rows keeps every page that it touches, so that needs room for them all.
            match request.rows.filter(|wanted| whole_chunks && wanted.count_set_bits() < wanted.len() / 16) {
                Some(wanted) => group.read(request.columns, Some(wanted), batch_rows, each)?,
                None => group.read(request.columns, None, batch_rows, &mut filtered)?,
            }
        }
        Ok(Decoded::default())
    }
}

/// A stretch of one row group.
struct RowGroupSlice<'a> {
    file: OpenBlob,
    footer: &'a Footer,
    index: usize,
    rows: Range<usize>,
}

impl RowGroupSlice<'_> {
    fn read(
        &self,
        columns: &[usize],
        wanted: Option<&BooleanBuffer>,
        batch_rows: usize,
        each: EachBatch,
    ) -> Result<()> {
        let total = self.footer.groups()[self.index].num_rows() as usize;
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.footer.reader.clone());
        let projection = ProjectionMask::roots(builder.parquet_schema(), columns.iter().copied());
        builder = builder.with_row_groups(vec![self.index]).with_projection(projection).with_batch_size(batch_rows);
        if let Some(wanted) = wanted {
            let runs = wanted.set_slices().map(|(start, end)| self.rows.start + start..self.rows.start + end);
            builder = builder.with_row_selection(RowSelection::from_consecutive_ranges(runs, total));
        } else if self.rows.len() < total {
            builder = builder
                .with_row_selection(RowSelection::from_consecutive_ranges([self.rows.clone()].into_iter(), total));
        }
        let (expected, mut found) = (wanted.map_or(self.rows.len(), BooleanBuffer::count_set_bits), 0);
        for batch in builder.build().map_err(invalid)? {
            let batch = batch.map_err(invalid)?;
            found += batch.num_rows();
            if found > expected {
                break;
            }
            let restored =
                batch.columns().iter().zip(columns).map(|(array, &column)| self.footer.restore(array, column));
            each(Batch { columns: restored.collect::<Result<_>>()?, rows: batch.num_rows() })?;
        }
        if found == expected { Ok(()) } else { Err(invalid("a row group does not hold the rows that it declares")) }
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
