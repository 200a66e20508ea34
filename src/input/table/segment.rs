//! Cuts a table into segments of a chosen length, each of which one thread reads in order.
//!
//! A position in a table is counted in units that are known before anything is decoded: rows of a format
//! that counts them, and bytes of text.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::place::Place;
use super::scan::Scan;
use super::shared_text::shared_records;
use crate::cell::Batch;
use crate::error::{Error, Result};
use crate::input::format::{Claim, Irregular, LineFormat, NumberedPiece, Piece, TextRange, wrong_piece};
use crate::runtime::SpillWriter;

/// A segment holds this many pieces of text in memory, and only the places of the others.
pub(crate) const PIECES_IN_MEMORY: usize = 5;

/// Consecutive rows of a table.
#[derive(Default)]
pub(crate) struct Segment<'a> {
    pub positions: Range<u64>,
    /// Each with the index of its part.
    pieces: Vec<(usize, Held<'a>)>,
}

impl Segment<'_> {
    /// Has the text that two loaded segments have in common decoded once for both, and returns its bytes. All that is read
    /// of both tables must be of this `format`.
    pub fn share_text([source, target]: [&mut Self; 2], format: &dyn LineFormat) -> usize {
        let mut bytes = 0;
        for index in (0..source.pieces.len().min(target.pieces.len())).rev() {
            let (Held::Piece(Piece::Text { bytes: own, .. }), Held::Piece(Piece::Text { bytes: other, .. })) =
                (&source.pieces[index].1, &target.pieces[index].1)
            else {
                continue;
            };
            let Some([own, other]) = shared_records([own, other], format) else { continue };
            let shared = Rc::new(SharedText::default());
            bytes += own.len();
            target.cut_out(index, other, &shared);
            let mut text = source.cut_out(index, own.clone(), &shared);
            text.truncate(own.end);
            text.drain(..own.start);
            shared.text.set(text);
        }
        bytes
    }

    /// Replaces a range of one of its pieces of text, and returns all of that text.
    fn cut_out(&mut self, index: usize, range: Range<usize>, shared: &Rc<SharedText>) -> Vec<u8> {
        let (part, held) = self.pieces.remove(index);
        let text = if let Held::Piece(Piece::Text { bytes, .. }) = held { bytes } else { Vec::new() };
        let own = |text: &[u8]| (!text.is_empty()).then(|| Held::Piece(unplaced(text.to_vec())));
        let pieces = [own(&text[..range.start]), Some(Held::Shared(shared.clone())), own(&text[range.end..])];
        self.pieces.splice(index..index, pieces.into_iter().flatten().map(|held| (part, held)));
        text
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }
}

/// Text that both sides have. The side that comes to it first decodes it.
#[derive(Default)]
struct SharedText {
    text: Cell<Vec<u8>>,
    decoded: OnceCell<(Vec<Batch>, Irregular)>,
}

/// Its line does not matter, since after a fault the tables are read again one at a time.
fn unplaced(bytes: Vec<u8>) -> Piece {
    Piece::Text { bytes, line: 0, offset: None }
}

enum Held<'a> {
    Shared(Rc<SharedText>),
    Piece(Piece),
    Place(Place),
    /// Text that is not read until the segment is loaded, and whether it may then stay in memory.
    Range(Box<dyn TextRange<'a> + 'a>, bool),
}

impl<'a> Held<'a> {
    fn cut(range: Box<dyn TextRange<'a> + 'a>, stays: bool, scan: &Scan, writer: &mut SpillWriter) -> Result<Self> {
        match range.cut()? {
            (_, Some(_)) => Err(Error::resource("a record is too large to be held beside others")),
            (piece, None) if stays => Ok(Self::Piece(piece)),
            (piece, None) => Place::of(&piece, scan.table, &[], writer, scan.runtime).map(Self::Place),
        }
    }
}

pub(crate) struct Segmenter<'s, 'a> {
    scan: &'s Scan<'a>,
    /// What the last segment left of a row group.
    rest: Option<(usize, Piece)>,
    /// The row groups that it passes over, each with its part.
    pub skipped: HashSet<(usize, usize)>,
    pub position: u64,
    pub has_ended: bool,
    writer: SpillWriter,
}

impl<'s, 'a> Segmenter<'s, 'a> {
    pub fn new(scan: &'s Scan<'a>) -> Self {
        Self {
            scan,
            rest: None,
            skipped: HashSet::new(),
            position: 0,
            has_ended: false,
            writer: scan.runtime.spill_writer(),
        }
    }

    /// The next segment, which ends within `slack` of the position `end`. With `whole_groups`, it ends where a row group does.
    pub fn take(&mut self, end: u64, slack: u64, whole_groups: bool) -> Result<Segment<'a>> {
        let (budget, start) = (&self.scan.runtime.budget, self.position);
        let (mut pieces, mut text_bytes) = (Vec::new(), 0);
        while self.position + slack < end {
            let wanted = usize::try_from(end - self.position).unwrap_or(usize::MAX);
            let Some((part, claim)) = self.claim(wanted.min(budget.per_piece))? else { break };
            let (positions, held) = match claim {
                Claim::Piece(Piece::Rows { group, .. }, None) if self.skipped.contains(&(part, group)) => continue,
                Claim::Piece(Piece::Rows { group, mut rows }, None) => {
                    if !whole_groups && rows.len() as u64 > wanted as u64 + slack {
                        self.rest = Some((part, Piece::Rows { group, rows: rows.start + wanted..rows.end }));
                        rows.end = rows.start + wanted;
                    }
                    (rows.len(), Held::Piece(Piece::Rows { group, rows }))
                }
                Claim::Text(range) => {
                    let length = range.length();
                    text_bytes += length;
                    let stays = text_bytes <= PIECES_IN_MEMORY * budget.per_piece;
                    match range.is_streamed() {
                        true => (length, Held::cut(range, stays, self.scan, &mut self.writer)?),
                        false => (length, Held::Range(range, stays)),
                    }
                }
                Claim::Piece(..) => return Err(wrong_piece()),
            };
            self.position += positions as u64;
            pieces.push((part, held));
        }
        Ok(Segment { positions: start..self.position, pieces })
    }

    fn claim(&mut self, bytes: usize) -> Result<Option<(usize, Claim<'a>)>> {
        if let Some((part, piece)) = self.rest.take() {
            return Ok(Some((part, Claim::Piece(piece, None))));
        }
        let next = self.scan.feed.next(bytes)?;
        self.has_ended = next.is_none();
        Ok(next.map(|NumberedPiece { part, piece, .. }| (part, piece)))
    }
}

impl<'a> Scan<'a> {
    /// Reads a segment's text. The later segments wait for that, so the caller must wait for nothing before it.
    pub fn load(&self, mut segment: Segment<'a>) -> Result<Segment<'a>> {
        for (_, held) in &mut segment.pieces {
            if let Held::Range(range, true) = held {
                range.read()?;
            }
        }
        let mut writer = self.runtime.spill_writer();
        let cut = |(part, held)| match held {
            Held::Range(range, stays) => Ok((part, Held::cut(range, stays, self, &mut writer)?)),
            other => Ok((part, other)),
        };
        Ok(Segment { pieces: segment.pieces.into_iter().map(cut).collect::<Result<_>>()?, ..segment })
    }

    fn read_shared(&self, part: usize, shared: &SharedText, each: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        if shared.decoded.get().is_none() {
            let mut batches = Vec::new();
            let decoded = self.decode(part, unplaced(shared.text.take()), &mut |batch| {
                batches.push(batch);
                Ok(())
            })?;
            _ = shared.decoded.set((batches, decoded.irregular));
        }
        let (batches, irregular) = shared.decoded.get().ok_or_else(wrong_piece)?;
        batches.iter().try_for_each(|batch| self.watch(batch).and_then(|()| each(batch.clone())))?;
        self.count(batches.iter().map(|batch| batch.rows).sum(), *irregular);
        Ok(())
    }

    /// Passes the batches of a segment that has been loaded to `each`, in order.
    pub fn read_segment(&self, segment: Segment, each: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        segment.pieces.into_iter().try_for_each(|(part, held)| {
            let piece = match held {
                Held::Piece(piece) => piece,
                Held::Place(place) => place.piece(&self.table.parts[part], None)?,
                Held::Shared(shared) => return self.read_shared(part, &shared, each),
                Held::Range(..) => return Err(wrong_piece()),
            };
            self.read_piece(part, piece, &mut |batch, _| each(batch)).map(drop)
        })
    }
}
