//! Reads a table once from end to end, and then chosen rows of it again.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::opened::Table;
use super::place::Place;
use crate::cell::{Batch, BatchBuilder, Cell, Cells, Vector};
use crate::error::Result;
use crate::exception::{Exception, ExceptionKind, Remarks};
use crate::input::format::{
    Decoded, EachBatch, Feed, Irregular, NumberedPiece, Piece, Request, RowOffsets, blame, keep_wanted,
};
use crate::input::storage::changed_while_read;
use crate::runtime::{Reservation, Runtime};

/// The first read of a table, which all threads share.
pub(crate) struct Scan<'a> {
    pub(super) table: &'a Table,
    pub(super) runtime: &'a Runtime,
    pub(super) feed: Feed<'a>,
    expected_rows: Option<u64>,
    /// The columns of the first read, and those of the second if there will be one.
    first: Vec<usize>,
    second: Option<&'a [usize]>,
    /// How many of the first read's last columns may come pre-encoded.
    pre_encoded: usize,
    as_lines: AtomicBool,
    is_recording: bool,

    watches: Vec<Watch<'a>>,
    done: Mutex<Done>,
}

/// Counts the cells of one column that could be either of two values.
pub(crate) struct Watch<'a> {
    /// The column's place in the first read. It must not be pre-encoded.
    pub position: usize,
    pub detail: String,
    pub is_ambiguous: Box<dyn Fn(Cell) -> bool + Send + Sync + 'a>,
}

#[derive(Default)]
struct Done {
    /// By watch.
    ambiguous: Vec<u64>,
    pieces: Vec<Option<Kept>>,
    rows: u64,
    irregular: Irregular,
    offset_bytes: usize,
    /// The charge for the pieces and their offsets.
    memory: Option<Reservation>,
}

/// What the first read remembers of a piece.
struct Kept {
    part: usize,
    rows: usize,
    place: Place,
    row_offsets: Option<RowOffsets>,
}

/// Where a batch starts: in which piece, and at which of its rows.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub piece: usize,
    pub row: usize,
}

impl Position {
    /// The position of a later row of the batch, as one number.
    #[inline]
    pub fn of(self, row: usize) -> u64 {
        (self.piece as u64) << 32 | (self.row + row) as u64
    }
}

impl<'a> Scan<'a> {
    pub fn new(table: &'a Table, first: &[usize], second: Option<&'a [usize]>, runtime: &'a Runtime) -> Self {
        Self {
            table,
            runtime,
            feed: table.feed(runtime),
            expected_rows: table.size().map(|size| size.rows),
            first: first.to_vec(),
            second,
            pre_encoded: 0,
            as_lines: false.into(),
            is_recording: true,

            watches: Vec::new(),
            done: Mutex::default(),
        }
    }

    /// Lets the last `count` columns come as one column of encoded cells. See [`Request::pre_encoded`].
    pub fn pre_encoding(self, count: usize) -> Self {
        Self { pre_encoded: if count > 1 { count } else { 0 }, ..self }
    }

    /// Keeps no copy of compressed text. If a second read is needed after all, [`Scanned::recover`] makes one.
    pub fn unrecorded(self) -> Self {
        Self { is_recording: !self.table.can_be_read_again(), ..self }
    }

    pub fn watching(mut self, watches: Vec<Watch<'a>>) -> Self {
        self.done.get_mut().ambiguous = vec![0; watches.len()];
        Self { watches, ..self }
    }

    /// Lets them come as lines from the next piece on, or no longer. The table must have a [`Table::line_format`].
    pub fn allow_lines(&self, as_lines: bool) {
        self.as_lines.store(as_lines, Ordering::Relaxed);
    }

    /// Passes batches to `each` until the table ends. Every thread calls this, and gets a share.
    pub fn read(&self, mut each: impl FnMut(Batch, Position) -> Result<()>) -> Result<()> {
        let mut writer = self.runtime.spill_writer();
        self.feed.drain(|NumberedPiece { index, part, piece }| {
            let place = self.second.map(|columns| match piece {
                Piece::Text { offset: None, .. } if !self.is_recording => Ok(Place::Unrecorded),
                _ => Place::of(&piece, self.table, columns, &mut writer, self.runtime),
            });
            let place = place.transpose()?;
            let (rows, row_offsets) =
                self.read_piece(part, piece, &mut |batch, row| each(batch, Position { piece: index, row }))?;
            if let Some(place) = place {
                let done = &mut *self.done.lock();
                done.pieces.resize_with(done.pieces.len().max(index + 1), || None);
                // They only save time, so a table that is too long goes on without them.
                let row_offsets = row_offsets.filter(|_| done.offset_bytes < self.runtime.budget.for_pages() / 16);
                done.offset_bytes += row_offsets.as_ref().map_or(0, RowOffsets::memory);
                let bytes = done.offset_bytes + done.pieces.capacity() * size_of::<Kept>();
                done.memory.get_or_insert_with(|| self.runtime.scratch.charge(0)).grow_to(bytes);
                done.pieces[index] = Some(Kept { part, rows, place, row_offsets });
            }
            Ok(())
        })
    }

    /// Passes on each batch with the number of its first row in the piece, and counts the piece as read.
    /// Returns how many rows it has, and where they lie.
    pub(super) fn read_piece(
        &self,
        part: usize,
        piece: Piece,
        each: &mut dyn FnMut(Batch, usize) -> Result<()>,
    ) -> Result<(usize, Option<RowOffsets>)> {
        let mut rows = 0;
        let Decoded { irregular, row_offsets } = self.decode(part, piece, &mut |batch| {
            let first = rows;
            rows += batch.rows;
            self.watch(&batch)?;
            each(batch, first)
        })?;
        self.count(rows, irregular);
        Ok((rows, row_offsets))
    }

    pub(super) fn decode(&self, part: usize, piece: Piece, each: EachBatch) -> Result<Decoded> {
        let (columns, pre_encoded) = self.first.split_at(self.first.len() - self.pre_encoded);
        let as_lines = self.as_lines.load(Ordering::Relaxed);
        self.table.decode(
            part,
            piece,
            Request { pre_encoded, as_lines, ..Request::all_rows(columns) },
            self.runtime,
            each,
        )
    }

    /// Counts rows that were settled without being read here.
    pub fn count_unread(&self, rows: usize) {
        self.count(rows, Irregular::default());
    }

    pub(super) fn count(&self, rows: usize, irregular: Irregular) {
        let mut done = self.done.lock();
        done.rows += rows as u64;
        done.irregular.add(irregular);
        self.runtime.progress.reach(self.expected_rows.map_or(0.0, |all| done.rows as f64 / all.max(1) as f64));
    }

    pub(super) fn watch(&self, batch: &Batch) -> Result<()> {
        for (place, watch) in self.watches.iter().enumerate() {
            let (cells, kind) = (
                Vector::new(&batch.columns[watch.position])?.into_cells(),
                &self.table.columns[self.first[watch.position]].kind,
            );
            let _room = self.runtime.room_for_items(cells.cells().map(|cell| cell.items(kind)).max().unwrap_or(0))?;
            let count = cells.cells().filter(|&cell| (watch.is_ambiguous)(cell)).count();
            self.done.lock().ambiguous[place] += count as u64;
        }
        Ok(())
    }

    /// A first read that only finds the pieces.
    pub fn skim(self) -> Result<Scanned<'a>> {
        let runtime = self.runtime;
        runtime.progress.without_advancing(|| runtime.on_each_thread(|| self.read(|_, _| Ok(()))))?;
        Ok(self.finish())
    }

    /// Ends the first read.
    pub fn finish(self) -> Scanned<'a> {
        let Done { pieces, rows, irregular, ambiguous, memory, .. } = self.done.into_inner();
        let Irregular { separators_only, comments, dropped, repaired, doubtful } = irregular;
        let mut remarks = Remarks::from_iter([
            Exception::skipped_lines(separators_only, "rows of separators alone"),
            Exception::skipped_lines(comments, "comments"),
            Exception::new(
                ExceptionKind::Ambiguous,
                doubtful,
                "cell",
                "NULL or text, since the file quotes everything",
            ),
        ]);
        let watched = self.watches.into_iter().zip(ambiguous);
        remarks.extend(
            watched.map(|(watch, cells)| Exception::new(ExceptionKind::Ambiguous, cells, "cell", watch.detail)),
        );
        let pieces = pieces.into_iter().flatten().collect();
        Scanned {
            table: self.table,
            runtime: self.runtime,
            columns: self.second.unwrap_or_default(),
            pieces,
            rows,
            malformed: dropped + repaired,
            empty_rows: separators_only,
            remarks,
            _memory: memory,
        }
    }
}

/// A table that has been read once, and whose rows can be read again by position.
pub(crate) struct Scanned<'a> {
    table: &'a Table,
    runtime: &'a Runtime,
    columns: &'a [usize],
    pieces: Vec<Kept>,
    pub rows: u64,
    /// The rows that a lenient mode dropped, padded or cut.
    pub malformed: u64,
    /// The lines of separators alone that were skipped.
    pub empty_rows: u64,
    pub remarks: Remarks,
    _memory: Option<Reservation>,
}

impl Scanned<'_> {
    /// Reads the table once more if it was not recorded, so that its rows can be read again.
    pub fn recover(&mut self) -> Result<()> {
        if self.pieces.iter().any(|kept| matches!(kept.place, Place::Unrecorded)) {
            log::debug!("unpacking a table again, for the rows of its duplicate keys");
            let again = Scan::new(self.table, &[], Some(self.columns), self.runtime).skim()?;
            if !again.piece_rows().eq(self.piece_rows()) {
                return Err(changed_while_read());
            }
            (self.pieces, self._memory) = (again.pieces, again._memory);
        }
        Ok(())
    }

    pub fn piece_rows(&self) -> impl Iterator<Item = usize> {
        self.pieces.iter().map(|kept| kept.rows)
    }

    /// Passes the `wanted` rows of a piece to `each`, in order.
    pub fn read_again(&self, piece: usize, wanted: &BooleanBuffer, each: EachBatch) -> Result<()> {
        let (kept, mut missing) = (&self.pieces[piece], wanted.count_set_bits());
        let read = self.decode(kept, wanted, &mut |batch| {
            missing = missing.checked_sub(batch.rows).ok_or_else(changed_while_read)?;
            each(batch)
        });
        let whole = read.and_then(|()| if missing == 0 { Ok(()) } else { Err(changed_while_read()) });
        whole.map_err(|error| blame(error, &self.table.parts[kept.part].name))
    }

    fn decode(&self, kept: &Kept, wanted: &BooleanBuffer, each: EachBatch) -> Result<()> {
        let budget = &self.runtime.budget;
        let _permit = kept.place.bytes().map(|length| budget.acquire(budget.for_record(length)));
        let near = kept.row_offsets.as_ref().and_then(|row_offsets| row_offsets.around(wanted));
        let (ranges, wanted) = near.as_ref().map_or((None, wanted), |(ranges, wanted)| (Some(&ranges[..]), wanted));
        if let Place::Cells { bytes, .. } = &kept.place {
            let mut builder = BatchBuilder::new(self.columns.iter().map(|&index| &self.table.columns[index].kind));
            builder.push_rows(Cells(&bytes.decompress()?));
            return keep_wanted(builder.finish()?, 0, Some(wanted))?.in_slices(budget, each);
        }
        let piece = kept.place.piece(&self.table.parts[kept.part], ranges)?;
        let rows = Some(wanted).filter(|wanted| wanted.count_set_bits() < wanted.len());
        self.table
            .decode(kept.part, piece, Request { rows, ..Request::all_rows(self.columns) }, self.runtime, each)
            .map(drop)
    }
}
