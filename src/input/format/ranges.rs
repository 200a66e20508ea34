//! Cuts text into pieces of whole records, on all threads at once.
//!
//! Under its table's lock a thread only claims a range of bytes. It reads that range by itself, from the start of a line
//! to the start of a line, and finds the last record's end on the guess that the first line starts a record. Then it waits
//! for the [`Baton`] from the range before. If that range ended with a whole record, the guess was right and the baton
//! goes on at once. Otherwise the unfinished record is put in front, and the end is looked for again.
//!
//! A stream has no ranges to read, so its bytes are taken under the lock. All the rest is the same.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::part::{Claim, Cutter, Piece, TextRange};
use super::text::{Boundaries, PADDING, count_lines};
use crate::error::{Error, Result};
use crate::input::storage::{Blob, OpenBlob, Stream, changed_while_read, read_error};
use crate::runtime::{Permit, Runtime};

/// How far the start of a line is looked for: first a little, and then further.
const REACHES: [u64; 2] = [1 << 10, 64 << 10];

/// Where the text comes from.
pub(super) enum Origin {
    /// From this position on.
    File(Blob, u64),
    Stream(Stream),
}

pub(super) struct TextCutter<'a, B> {
    origin: Origin,
    /// The start of a line that the last range of a stream did not hold.
    tail: Vec<u8>,
    claimed: usize,
    has_ended: bool,
    relay: Arc<Relay<'a, B>>,
}

struct Relay<'a, B> {
    baton: Mutex<Baton<'a, B>>,
    passed: Condvar,
    runtime: &'a Runtime,
}

/// What each range hands to the next.
struct Baton<'a, B> {
    /// The number of the range that may take it, and that of the first which never will.
    turn: usize,
    dropped: usize,
    boundaries: B,
    /// The start of a record that has not ended yet, with its line and its position in the file.
    rest: Vec<u8>,
    line: u64,
    offset: Option<u64>,
    /// How long `rest` was when it was last searched in vain, and the permit for it.
    searched: usize,
    permit: Option<Permit<'a>>,
}

impl<'a, B> TextCutter<'a, B> {
    /// The text starts on `line`.
    pub fn new(origin: Origin, boundaries: B, line: u64, runtime: &'a Runtime) -> Self {
        let offset = if let Origin::File(_, offset) = origin { Some(offset) } else { None };
        let (turn, rest, searched, permit) = Default::default();
        let baton = Baton { turn, dropped: usize::MAX, boundaries, rest, line, offset, searched, permit };
        let relay = Arc::new(Relay { baton: baton.into(), passed: Condvar::new(), runtime });
        Self { origin, tail: Vec::new(), claimed: 0, has_ended: false, relay }
    }
}

impl<'a, B: Boundaries + 'a> Cutter<'a> for TextCutter<'a, B> {
    fn next(&mut self, size: usize) -> Result<Option<Claim<'a>>> {
        if self.has_ended {
            return Ok(None);
        }
        let (mut bytes, mut place) = (std::mem::take(&mut self.tail), None);
        let length = match &mut self.origin {
            Origin::File(blob, position) => {
                let range = *position..blob.len().min(*position + size as u64).max(*position);
                (*position, self.has_ended) = (range.end, range.end >= blob.len());
                place = Some((blob.clone(), range.clone()));
                (range.end - range.start) as usize
            }
            Origin::Stream(stream) => {
                // A small file should not pay for the room of a whole piece.
                bytes.reserve_exact(if self.claimed > 0 { size + PADDING } else { 0 });
                self.has_ended = stream.take(size as u64).read_to_end(&mut bytes).map_err(read_error)? < size;
                if let Some(feed) = memchr::memrchr(b'\n', &bytes).filter(|_| !self.has_ended) {
                    self.tail = bytes.split_off(feed + 1);
                }
                bytes.len()
            }
        };
        if length == 0 && self.claimed == 0 {
            return Ok(None);
        }
        let (number, is_last, relay) = (self.claimed, self.has_ended, self.relay.clone());
        self.claimed += 1;
        Ok(Some(Claim::Text(Box::new(Leg {
            number,
            is_last,
            length,
            place,
            bytes,
            guess: None,
            is_read: false,
            is_cut: false,
            relay,
        }))))
    }
}

/// One range, as a leg of the relay.
struct Leg<'a, B> {
    number: usize,
    is_last: bool,
    length: usize,
    /// Its bytes in the file. Once they are read, it is known exactly which.
    place: Option<(Blob, Range<u64>)>,
    bytes: Vec<u8>,
    is_read: bool,
    is_cut: bool,
    guess: Option<Guess<B>>,
    relay: Arc<Relay<'a, B>>,
}

/// Where the last record of a range ends and how many lines lie before that, if the range starts in the first state.
struct Guess<B> {
    states: [B; 2],
    end: usize,
    lines: u64,
}

/// The first start of a line from `position` on, or else `position`. The ranges on both sides of it find the same.
fn start_of_line(file: &OpenBlob, position: u64) -> std::io::Result<u64> {
    for reach in REACHES {
        let window = file.bytes(position - 1, reach.min(file.length + 1 - position) as usize)?;
        if let Some(feed) = memchr::memchr(b'\n', &window) {
            return Ok(position + feed as u64);
        }
    }
    Ok(position)
}

impl<'a, B: Boundaries> TextRange<'a> for Leg<'a, B> {
    fn length(&self) -> usize {
        self.length
    }

    fn is_streamed(&self) -> bool {
        self.place.is_none()
    }

    fn read(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_read, true) {
            return Ok(());
        }
        if let Some((blob, range)) = &mut self.place {
            let file = blob.open()?;
            let moved = |position: u64, stays: bool| if stays { Ok(position) } else { start_of_line(&file, position) };
            let start = moved(range.start, self.number == 0).map_err(read_error)?;
            *range = start..moved(range.end, self.is_last).map_err(read_error)?.max(start);
            self.bytes.reserve_exact((range.end - start) as usize + PADDING);
            file.append(range.clone(), &mut self.bytes).map_err(read_error)?;
        }
        let before = self.relay.baton.lock().boundaries;
        let mut after = before;
        // A fault is found again in turn, when its line is known.
        let end = after.last_end(&self.bytes, 0, self.is_last).ok();
        self.guess = end.map(|end| Guess { states: [before, after], end, lines: count_lines(&self.bytes[..end]) });
        Ok(())
    }

    fn cut(mut self: Box<Self>) -> Result<(Piece, Option<Permit<'a>>)> {
        self.read()?;
        let relay = self.relay.clone();
        let mut baton = relay.baton.lock();
        relay.passed.wait_while(&mut baton, |baton| baton.turn < self.number && baton.dropped > self.number);
        if baton.turn < self.number {
            return Err(Error::resource("the text before this was not read"));
        }
        relay.runtime.serially(|| baton.carry(&mut self, relay.runtime))
    }
}

impl<B> Drop for Leg<'_, B> {
    fn drop(&mut self) {
        // Once it is cut, its thread may hold a permit that the next range waits for under the lock.
        if !self.is_cut {
            let baton = &mut *self.relay.baton.lock();
            baton.dropped = baton.dropped.min(self.number);
        }
        self.relay.passed.notify_all();
    }
}

impl<'a, B: Boundaries> Baton<'a, B> {
    /// Takes the range's whole records as a piece, and keeps the rest for the next range.
    fn carry(&mut self, leg: &mut Leg<B>, runtime: &'a Runtime) -> Result<(Piece, Option<Permit<'a>>)> {
        let (budget, mut bytes) = (&runtime.budget, std::mem::take(&mut leg.bytes));
        if leg.place.as_ref().map(|(_, range)| range.start) != self.offset.map(|own| own + self.rest.len() as u64) {
            return Err(changed_while_read());
        }
        let size = self.rest.len() + bytes.len();
        self.permit = None;
        let acquire = |bytes| budget.check_unforeseen().map(|()| budget.acquire(bytes));
        let permit = Some(budget.for_record(size)).filter(|&bytes| bytes > 0).map(acquire).transpose()?;
        let guess = leg.guess.take().filter(|guess| self.rest.is_empty() && guess.states[0] == self.boundaries);
        if !self.rest.is_empty() {
            self.rest.reserve_exact(bytes.len() + PADDING);
            self.rest.append(&mut bytes);
            bytes = std::mem::take(&mut self.rest);
        }
        let (end, lines) = match guess {
            Some(Guess { states: [_, after], end, lines }) => {
                self.boundaries = after;
                (end, lines)
            }
            // Searching a long record again for each of its ranges would take time by the square of its length.
            None if size < 2 * self.searched && size <= budget.largest_record() && !leg.is_last => (0, 0),
            None => {
                self.searched = size;
                let end = self.boundaries.last_end(&bytes, self.line, leg.is_last)?;
                (end, count_lines(&bytes[..end]))
            }
        };
        let (line, offset) = (self.line, self.offset);
        (self.line, self.offset) = (line + lines, offset.map(|offset| offset + end as u64));
        if end == 0 && size > budget.largest_record() {
            return Err(budget.endless_record().reworded(|error| format!("line {line}: {error}{}", B::HINT)));
        }
        let (bytes, permit) = if end == 0 {
            (self.rest, self.permit) = (bytes, permit);
            (Vec::new(), None)
        } else {
            (self.rest, self.searched) = (bytes[end..].to_vec(), 0);
            bytes.truncate(end);
            // A segment may hold the pieces of thousands of small files.
            bytes.shrink_to(if bytes.capacity() > 2 * (end + PADDING) { end + PADDING } else { usize::MAX });
            (bytes, permit)
        };
        // Only a line that closes the rows is left over at the end, and what follows it must be looked at.
        if leg.is_last && !self.rest.is_empty() && self.boundaries.last_end(&self.rest, self.line, true)? > 0 {
            return Err(Error::internal("the end of a text was left unread"));
        }
        self.permit.take_if(|_| leg.is_last);
        (self.turn, leg.is_cut) = (self.turn + 1, true);
        Ok((Piece::Text { bytes, line, offset }, permit))
    }
}
