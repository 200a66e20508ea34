//! Cuts a table into segments of a chosen length, each of which one thread reads in order.
//!
//! A position in a table is counted in units that are known before anything is decoded: rows of a format
//! that counts them, and bytes of text.

use std::ops::Range;

use super::place::Place;
use super::scan::Scan;
use crate::cell::Batch;
use crate::error::{Error, Result};
use crate::input::format::{NumberedPiece, Piece, wrong_piece};
use crate::runtime::SpillWriter;

/// A segment holds this many pieces of text in memory, and only the places of the others.
pub(crate) const PIECES_IN_MEMORY: usize = 5;

/// Consecutive rows of a table.
#[derive(Default)]
pub(crate) struct Segment {
    pub positions: Range<u64>,
    /// Each with the index of its part.
    pieces: Vec<(usize, Held)>,
}

impl Segment {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }
}

enum Held {
    Piece(Piece),
    Place(Place),
}

pub(crate) struct Segmenter<'s, 'a> {
    scan: &'s Scan<'a>,
    /// What the last segment left of a row group.
    rest: Option<(usize, Piece)>,
    pub position: u64,
    pub has_ended: bool,
    writer: SpillWriter,
}

impl<'s, 'a> Segmenter<'s, 'a> {
    pub fn new(scan: &'s Scan<'a>) -> Self {
        Self { scan, rest: None, position: 0, has_ended: false, writer: scan.runtime.spill_writer() }
    }

    /// The next segment, which ends within `slack` of the position `end`. With `whole_groups`, it ends where a row group does.
    pub fn take(&mut self, end: u64, slack: u64, whole_groups: bool) -> Result<Segment> {
        let (Scan { table, runtime, feed, .. }, start) = (self.scan, self.position);
        let (mut pieces, mut text_bytes) = (Vec::new(), 0);
        while self.position + slack < end {
            let wanted = usize::try_from(end - self.position).unwrap_or(usize::MAX);
            let (part, mut piece) = match self.rest.take() {
                Some(rest) => rest,
                None => match feed.next(wanted.min(runtime.budget.per_piece))? {
                    Some((NumberedPiece { part, piece, .. }, None)) => (part, piece),
                    Some(_) => return Err(Error::resource("a record is too large to be held beside others")),
                    None => {
                        self.has_ended = true;
                        break;
                    }
                },
            };
            let positions = match &mut piece {
                Piece::Rows { group, rows } => {
                    if !whole_groups && rows.len() as u64 > wanted as u64 + slack {
                        self.rest = Some((part, Piece::Rows { group: *group, rows: rows.start + wanted..rows.end }));
                        rows.end = rows.start + wanted;
                    }
                    rows.len()
                }
                Piece::Text { bytes, .. } => {
                    text_bytes += bytes.len();
                    bytes.len()
                }
                Piece::Batch(_) => return Err(wrong_piece()),
            };
            self.position += positions as u64;
            let held = match text_bytes > PIECES_IN_MEMORY * runtime.budget.per_piece {
                true => Held::Place(Place::of(&piece, table, &[], &mut self.writer, runtime)?),
                false => Held::Piece(piece),
            };
            pieces.push((part, held));
        }
        Ok(Segment { positions: start..self.position, pieces })
    }
}

impl Scan<'_> {
    /// Passes a segment's batches to `each`, in order.
    pub fn read_segment(&self, segment: Segment, each: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        segment.pieces.into_iter().try_for_each(|(part, held)| {
            let piece = match held {
                Held::Piece(piece) => piece,
                Held::Place(place) => place.piece(&self.table.parts[part], None)?,
            };
            self.read_piece(part, piece, &mut |batch, _| each(batch)).map(drop)
        })
    }
}
