//! Reads a table once from end to end, and then chosen rows of it again.
//!
//! Files are read again where they lie. What cannot be, such as a pipe or compressed text, is
//! recorded in scratch space on the way.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::opened::Table;
use crate::cell::{Batch, BatchBuilder, Cells, Rows};
use crate::error::Result;
use crate::input::format::{
    Cut, Decoded, EachBatch, Feed, Irregular, Piece, Request, Stretches, blame, keep_wanted, wrong_piece,
};
use crate::input::storage::{changed_while_read, read_error};
use crate::runtime::{CompressedBlock, Reservation, Runtime, SpillWriter};
use crate::wording::counted;

/// The first read of a table, which all threads share.
pub(crate) struct Scan<'a> {
    table: &'a Table,
    runtime: &'a Runtime,
    feed: Feed<'a>,
    /// The columns of the first read, and those of the second if there will be one.
    first: Vec<usize>,
    second: Option<&'a [usize]>,
    /// How many of the first read's last columns may come pre-encoded.
    pre_encoded: usize,
    done: Mutex<Done>,
}

#[derive(Default)]
struct Done {
    pieces: Vec<Option<Kept>>,
    rows: u64,
    irregular: Irregular,
    stretch_bytes: usize,
    /// The charge for the pieces and their stretches.
    memory: Option<Reservation>,
}

/// What the first read remembers of a piece.
struct Kept {
    member: usize,
    rows: usize,
    place: Place,
    stretches: Option<Stretches>,
}

/// Where a piece is found again: in its file, or in scratch space.
enum Place {
    Rows {
        group: usize,
        rows: Range<usize>,
    },
    InFile {
        offset: u64,
        length: usize,
        line: u64,
    },
    Text {
        bytes: CompressedBlock,
        length: usize,
        line: u64,
    },
    /// The encoded rows of the second read.
    Cells {
        bytes: CompressedBlock,
        length: usize,
    },
}

/// Where a batch starts: in which piece, and at which of its rows.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub piece: usize,
    pub row: usize,
}

impl<'a> Scan<'a> {
    pub fn new(table: &'a Table, first: &[usize], second: Option<&'a [usize]>, runtime: &'a Runtime) -> Self {
        Self {
            table,
            runtime,
            feed: table.feed(runtime),
            first: first.to_vec(),
            second,
            pre_encoded: 0,
            done: Mutex::default(),
        }
    }

    /// Lets the last `count` columns come as one column of encoded cells. See [`Request::pre_encoded`].
    pub fn pre_encoding(self, count: usize) -> Self {
        Self { pre_encoded: if count > 1 { count } else { 0 }, ..self }
    }

    /// Passes batches to `each` until the table ends. Every thread calls this, and gets a share.
    pub fn read(&self, mut each: impl FnMut(Batch, Position) -> Result<()>) -> Result<()> {
        let (mut spill_writer, expected) = (self.runtime.spill_writer(), self.table.size());
        let (columns, pre_encoded) = self.first.split_at(self.first.len() - self.pre_encoded);
        self.feed.drain(|Cut { index, part: member, piece }| {
            let place = self.second.map(|columns| self.keep(&piece, columns, &mut spill_writer)).transpose()?;
            let mut rows = 0;
            let Decoded { irregular, stretches } = self.table.decode(
                member,
                piece,
                Request { pre_encoded, ..Request::all_rows(columns) },
                self.runtime,
                &mut |batch| {
                    let position = Position { piece: index, row: rows };
                    rows += batch.rows;
                    each(batch, position)
                },
            )?;
            let mut done = self.done.lock();
            done.rows += rows as u64;
            done.irregular.add(irregular);
            if let Some(place) = place {
                let count = done.pieces.len().max(index + 1);
                done.pieces.resize_with(count, || None);
                // Stretches only save time, so they are no longer kept once they take too much memory.
                let stretches = stretches.filter(|_| done.stretch_bytes < self.runtime.budget.for_pages() / 16);
                done.stretch_bytes += stretches.as_ref().map_or(0, Stretches::memory);
                let bytes = done.stretch_bytes + done.pieces.capacity() * size_of::<Kept>();
                done.memory.get_or_insert_with(|| self.runtime.scratch.charge(0)).grow_to(bytes);
                done.pieces[index] = Some(Kept { member, rows, place, stretches });
            }
            self.runtime.progress.reach(expected.map_or(0.0, |size| done.rows as f64 / size.rows.max(1) as f64));
            Ok(())
        })
    }

    fn keep(&self, piece: &Piece, columns: &[usize], spill_writer: &mut SpillWriter) -> Result<Place> {
        Ok(match *piece {
            Piece::Rows { group, ref rows } => Place::Rows { group, rows: rows.clone() },
            Piece::Text { ref bytes, line, offset: Some(offset) } => {
                Place::InFile { offset, length: bytes.len(), line }
            }
            Piece::Text { ref bytes, line, offset: None } => {
                Place::Text { bytes: spill_writer.store_compressed(bytes)?, length: bytes.len(), line }
            }
            Piece::Batch(ref batch) => {
                let (mut rows, mut bytes) = (Rows::default(), Vec::new());
                self.table
                    .decode_batch(batch.clone(), columns, self.runtime, &mut |batch| rows.append(&batch, &mut bytes))?;
                Place::Cells { bytes: spill_writer.store_compressed(&bytes)?, length: bytes.len() }
            }
        })
    }

    /// A first read that only finds the pieces.
    pub fn skim(self) -> Result<Scanned<'a>> {
        let runtime = self.runtime;
        runtime.progress.without_advancing(|| runtime.on_each_thread(|| self.read(|_, _| Ok(()))))?;
        Ok(self.finish())
    }

    /// Ends the first read.
    pub fn finish(self) -> Scanned<'a> {
        let Done { pieces, rows, irregular, memory, .. } = self.done.into_inner();
        let counts = [
            (irregular.separators_only, "row", "of separators alone skipped"),
            (irregular.comments, "comment line", "skipped"),
            (irregular.dropped, "malformed row", "dropped, as mode=DROPMALFORMED asks"),
            (irregular.repaired, "malformed row", "read as far as possible, as mode=PERMISSIVE asks"),
            (
                irregular.doubtful,
                "quoted cell",
                "could be NULL or text, since the file quotes everything; such a cell equals both",
            ),
        ];
        let notes = counts
            .iter()
            .filter(|entry| entry.0 > 0)
            .map(|(count, noun, fate)| format!("{} {fate}", counted(*count, noun)))
            .collect();
        let pieces = pieces.into_iter().flatten().collect();
        Scanned {
            table: self.table,
            runtime: self.runtime,
            columns: self.second.unwrap_or_default(),
            pieces,
            rows,
            malformed: irregular.dropped + irregular.repaired,
            notes,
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
    pub notes: Vec<String>,
    _memory: Option<Reservation>,
}

impl Scanned<'_> {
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
        whole.map_err(|error| blame(error, &self.table.members[kept.member].name))
    }

    fn decode(&self, kept: &Kept, wanted: &BooleanBuffer, each: EachBatch) -> Result<()> {
        let budget = &self.runtime.budget;
        let _permit = match kept.place {
            Place::InFile { length, .. } | Place::Text { length, .. } | Place::Cells { length, .. } => {
                Some(budget.acquire(budget.for_record(length)))
            }
            Place::Rows { .. } => None,
        };
        let near = kept.stretches.as_ref().and_then(|stretches| stretches.around(wanted));
        let (ranges, wanted) = near.as_ref().map_or((None, wanted), |(ranges, wanted)| (Some(ranges), wanted));
        let piece = match kept.place {
            Place::Rows { group, ref rows } => Piece::Rows { group, rows: rows.clone() },
            Place::InFile { offset, length, line } => {
                let file = self.table.members[kept.member].blob.as_ref().ok_or_else(wrong_piece)?.open()?;
                let read =
                    |range: &Range<usize>| file.bytes(offset + range.start as u64, range.len()).map_err(read_error);
                let bytes = match ranges {
                    Some(ranges) if ranges.len() > 1 => ranges.iter().map(read).collect::<Result<Vec<_>>>()?.concat(),
                    _ => read(ranges.and_then(|ranges| ranges.first()).unwrap_or(&(0..length)))?,
                };
                Piece::Text { bytes, line, offset: None }
            }
            Place::Text { ref bytes, line, .. } => {
                let mut bytes = bytes.decompress()?;
                if let Some(ranges) = ranges {
                    bytes = ranges.iter().map(|range| &bytes[range.clone()]).collect::<Vec<_>>().concat();
                }
                Piece::Text { bytes, line, offset: None }
            }
            Place::Cells { ref bytes, .. } => {
                let mut builder = BatchBuilder::new(self.columns.iter().map(|&index| &self.table.columns[index].kind));
                builder.push_rows(Cells(&bytes.decompress()?));
                return keep_wanted(builder.finish()?, 0, Some(wanted))?.in_slices(budget, each);
            }
        };
        let rows = Some(wanted).filter(|wanted| wanted.count_set_bits() < wanted.len());
        self.table
            .decode(kept.member, piece, Request { rows, ..Request::all_rows(self.columns) }, self.runtime, each)
            .map(drop)
    }
}
