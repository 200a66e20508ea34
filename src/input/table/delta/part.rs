//! One Parquet file as rows of its table: without the deleted ones, and with the table's columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::Field;
use arrow::util::bit_util::unset_bit;
use parking_lot::Mutex;

use super::log::{DataFile, Log};
use super::schema::{Stored, conform};
use crate::cell::Batch;
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::filter::ColumnStatistics;
use crate::input::format::{
    Chunk, Cutter, Decoded, EachBatch, GroupStatistics, Opening, ParquetPart, Part, Piece, ReadOptions, Request,
    Shared, Size, Skipped, wanted_among, wrong_piece,
};
use crate::input::storage::{Blob, damaged};
use crate::runtime::{CompressedBlock, Runtime, SpillWriter};
use crate::value::Column;
use crate::wording::{counted, quoted};

/// How much larger than its file the rows are guessed to be, until that is opened.
const COMPRESSION_RATIO: u64 = 4;

/// What the files of one table share.
pub(super) struct Common {
    pub log: Log,
    options: ReadOptions,
    shared: Shared,
    /// Most files have their columns as the last one did.
    last_stored: Mutex<Arc<Vec<Stored>>>,
    writer: Mutex<SpillWriter>,
}

impl Common {
    pub fn new(log: Log, options: &ReadOptions, runtime: &Runtime) -> Self {
        let options = ReadOptions { ignores_annotations: false, ..options.clone() };
        Self {
            log,
            options,
            shared: Shared::default(),
            last_stored: Mutex::default(),
            writer: runtime.spill_writer().into(),
        }
    }
}

pub(super) struct DeltaPart {
    file: DataFile,
    blob: Blob,
    common: Arc<Common>,
    /// A file that the filter rules out is never opened.
    opened: Mutex<Option<Arc<Opened>>>,
}

struct Opened {
    parquet: ParquetPart,
    stored: Arc<Vec<Stored>>,
    /// A bit for each row, which is set unless it is deleted. `None` if no row is.
    live: Option<CompressedBlock>,
}

impl Opened {
    /// The file's own columns that supply these, in ascending order.
    fn own_columns(&self, columns: &[usize]) -> Vec<usize> {
        let mut own: Vec<usize> = columns.iter().filter_map(|&column| Some(self.stored[column].as_ref()?.0)).collect();
        own.sort_unstable();
        own.dedup();
        own
    }

    /// Which of the piece's rows to decode, given which of its live ones are `wanted`.
    fn selection(
        &self,
        piece: &Piece,
        wanted: Option<&BooleanBuffer>,
        runtime: &Runtime,
    ) -> Result<Option<BooleanBuffer>> {
        let (Some(live), Piece::Rows { rows, .. }) = (&self.live, piece) else { return Ok(wanted.cloned()) };
        let first = usize::try_from(self.parquet.first_row(piece, runtime)?).map_err(|_| wrong_piece())?;
        let live = BooleanBuffer::new(Buffer::from_vec(live.decompress()?), first, rows.len());
        wanted_among(live, wanted).map(Some)
    }
}

impl DeltaPart {
    pub fn new(file: DataFile, blob: Blob, common: Arc<Common>) -> Self {
        Self { file, blob, common, opened: Mutex::default() }
    }

    fn opened(&self, runtime: &Runtime) -> Result<Arc<Opened>> {
        let mut opened = self.opened.lock();
        match &*opened {
            Some(opened) => Ok(opened.clone()),
            None => Ok(opened.insert(self.open(runtime).map_err(|error| self.blob.explain(error))?.into()).clone()),
        }
    }

    fn open(&self, runtime: &Runtime) -> Result<Opened> {
        let Common { log, options, shared, last_stored, .. } = &*self.common;
        let opening = &mut Opening { options, keys: &[], remarks: &mut Remarks::default(), shared, runtime };
        let parquet = ParquetPart::open(self.blob.clone(), opening)?;
        let rows = parquet.size().map_or(0, |size| size.rows);
        if let Some(logged) = self.file.rows.filter(|&logged| logged != rows) {
            return Err(damaged(format!("it has {}, but its table's log says {logged}", counted(rows, "row"))));
        }
        let stored = log.schema.stored(&parquet.fields(runtime)?, parquet.columns())?;
        let live = self.file.deletions.has_vector().then(|| self.live_rows(rows, runtime)).transpose()?;
        let mut last = last_stored.lock();
        if **last != stored {
            *last = stored.into();
        }
        Ok(Opened { parquet, stored: last.clone(), live })
    }

    fn deleted_count(&self) -> u64 {
        self.file.deletions.cardinality().ok().flatten().unwrap_or(0)
    }

    fn live_rows(&self, rows: u64, runtime: &Runtime) -> Result<CompressedBlock> {
        let count = self.deleted_count();
        let bytes = usize::try_from(count.saturating_mul(size_of::<u64>() as u64).saturating_add(rows / 4))
            .unwrap_or(usize::MAX);
        runtime.make_room(bytes, || format!("a deletion vector of {}", counted(count, "row")))?;
        let _permit = runtime.budget.acquire(bytes);
        let deleted = self.common.log.deleted_rows(&self.file, runtime)?;
        if deleted.len() as u64 != count || deleted.iter().any(|&row| row >= rows) {
            return Err(damaged("its deletion vector does not fit it".into()));
        }
        let mut live = vec![u8::MAX; rows.div_ceil(8) as usize];
        deleted.into_iter().for_each(|row| unset_bit(&mut live, row as usize));
        self.common.writer.lock().store_compressed(&live)
    }

    fn column(&self, column: usize, batch: &Batch, own: &[usize], opened: &Opened) -> Result<ArrayRef> {
        let Column { name, kind } = &self.columns()[column];
        let array = match (&opened.stored[column], self.file.partition.iter().find(|(own, _)| *own == column)) {
            (Some((index, stored)), _) => {
                conform(&batch.columns[own.partition_point(|other| other < index)], stored, kind)
            }
            (None, Some((_, value))) => {
                value.to_array(batch.rows).map_err(|cause| Error::input(cause.to_string())).and_then(|array| {
                    conform(&array, &Column::from_arrow(&Field::new("", array.data_type().clone(), true)).kind, kind)
                })
            }
            (None, None) => Ok(Arc::new(NullArray::new(batch.rows)) as _),
        };
        array.map_err(|error| error.within(format!("column {}", quoted(name))))
    }
}

impl Part for DeltaPart {
    fn columns(&self) -> &[Column] {
        &self.common.log.schema.columns
    }

    fn size(&self) -> Option<Size> {
        let bytes = self.file.bytes.saturating_mul(COMPRESSION_RATIO);
        let guess = Size { rows: self.file.rows.unwrap_or(bytes / 8 / self.columns().len().max(1) as u64), bytes };
        let size = self.opened.lock().as_ref().and_then(|opened| opened.parquet.size()).unwrap_or(guess);
        Some(Size { rows: size.rows.saturating_sub(self.deleted_count()), ..size })
    }

    fn prepare(&self, columns: &[usize], runtime: &Runtime) -> Result<usize> {
        let opened = self.opened(runtime)?;
        opened.parquet.prepare(&opened.own_columns(columns), runtime)
    }

    fn ranges(&self, columns: &[usize], skipped: &Skipped, runtime: &Runtime) -> Result<Option<Vec<Range<u64>>>> {
        let opened = self.opened(runtime)?;
        opened.parquet.ranges(&opened.own_columns(columns), skipped, runtime)
    }

    fn known(&self, column: usize) -> ColumnStatistics {
        self.file
            .column_statistics
            .iter()
            .find(|(own, _)| *own == column)
            .map_or(ColumnStatistics::UNKNOWN, |(_, known)| known.clone())
    }

    fn statistics(&self, columns: &[usize], runtime: &Runtime) -> Result<Vec<GroupStatistics>> {
        let opened = self.opened(runtime)?;
        let own = |&column: &usize| {
            let is_as_stored =
                |own: &usize| opened.parquet.columns()[*own].kind.shares_cells_with(&self.columns()[column].kind);
            opened.stored[column].as_ref().map(|&(own, _)| own).filter(is_as_stored)
        };
        let mut groups = opened.parquet.statistics(&columns.iter().filter_map(own).collect::<Vec<_>>(), runtime)?;
        for group in &mut groups {
            let mut found = std::mem::take(&mut group.column_statistics).into_iter();
            let known = |column: &usize| own(column).and_then(|_| found.next()).unwrap_or_else(|| self.known(*column));
            group.column_statistics = columns.iter().map(known).collect();
        }
        Ok(groups)
    }

    fn groups(&self, runtime: &Runtime) -> Result<Vec<(usize, u64)>> {
        let opened = self.opened(runtime)?;
        if opened.live.is_some() { Ok(Vec::new()) } else { opened.parquet.groups(runtime) }
    }

    fn chunks(&self, group: usize, columns: &[usize], runtime: &Runtime) -> Result<Vec<Option<Chunk>>> {
        let opened = self.opened(runtime)?;
        let own: Vec<usize> = columns.iter().filter_map(|&column| Some(opened.stored[column].as_ref()?.0)).collect();
        let mut chunks = opened.parquet.chunks(group, &own, runtime)?.into_iter();
        let chunk = |&column: &usize| {
            // The fields of a struct are taken by the names that the log has for them.
            let ((_, stored), chunk) = (opened.stored[column].as_ref()?, chunks.next()??);
            let renaming =
                if stored.is_nested() { xxhash_rust::xxh3::xxh3_128(format!("{stored:?}").as_bytes()) } else { 0 };
            Some(Chunk { decoding: chunk.decoding ^ renaming, ..chunk })
        };
        Ok(columns.iter().map(chunk).collect())
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        Ok(Box::new(self.opened(runtime)?.parquet.pieces(runtime)?.into_iter()))
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let opened = self.opened(runtime)?;
        let (own, selection) = (opened.own_columns(request.columns), opened.selection(&piece, request.rows, runtime)?);
        opened.parquet.decode(
            piece,
            Request { columns: &own, rows: selection.as_ref(), ..request },
            runtime,
            &mut |batch| {
                // With no column of its own to read, a whole row group comes at once.
                batch.in_slices(&runtime.budget, &mut |batch| {
                    let columns = request.columns.iter().map(|&column| self.column(column, &batch, &own, &opened));
                    each(Batch { columns: columns.collect::<Result<_>>()?, rows: batch.rows })
                })
            },
        )
    }
}
