//! Hands the pieces of a list of parts to whichever thread asks next.

use parking_lot::Mutex;

use super::part::{Claim, Cutter, Part, Piece, Skipped};
use crate::error::{Error, Result, catch_panic};
use crate::input::storage::damaged;
use crate::runtime::Runtime;

/// The size of a piece grows after every this many pieces, so that the list of a huge table's pieces stays small.
const PIECES_PER_GROWTH: usize = 8192;

/// The queue of a table's pieces, which are cut as the threads ask for them.
pub(in crate::input) struct Feed<'a> {
    /// Each part, with the name that messages give it.
    parts: Vec<(&'a str, &'a dyn Part)>,
    /// By part, if anything is.
    skipped: Vec<&'a Skipped>,
    runtime: &'a Runtime,
    state: Mutex<FeedState<'a>>,
}

struct FeedState<'a> {
    part: usize,
    cutter: Option<Box<dyn Cutter<'a> + 'a>>,
    pieces: usize,
}

/// A piece, and where in the table it comes from.
pub(in crate::input) struct NumberedPiece<P = Piece> {
    /// Counts the pieces of all the parts, in order.
    pub index: usize,
    pub part: usize,
    pub piece: P,
}

impl<'a> Feed<'a> {
    pub fn new(parts: Vec<(&'a str, &'a dyn Part)>, runtime: &'a Runtime) -> Self {
        Self { parts, skipped: Vec::new(), runtime, state: FeedState { part: 0, cutter: None, pieces: 0 }.into() }
    }

    pub fn skipping(self, skipped: Vec<&'a Skipped>) -> Self {
        Self { skipped, ..self }
    }

    pub fn parts(&self) -> impl Iterator<Item = &'a dyn Part> {
        self.parts.iter().map(|&(_, part)| part)
    }

    /// Passes pieces to `each` until none is left. Every thread may call this.
    pub fn drain(&self, mut each: impl FnMut(NumberedPiece) -> Result<()>) -> Result<()> {
        while self.runtime.should_continue()? {
            let Some(NumberedPiece { index, part, piece }) = self.next(usize::MAX)? else { break };
            let cut = catch_panic(damaged, || piece.into_piece());
            let read = cut.and_then(|(piece, _permit)| each(NumberedPiece { index, part, piece }));
            read.map_err(|error| blame(error, self.parts[part].0).ranked(index as u64))?;
        }
        Ok(())
    }

    /// Claims the next piece. One of text has about `most_bytes` at most.
    pub fn next(&self, most_bytes: usize) -> Result<Option<NumberedPiece<Claim<'a>>>> {
        let state = &mut *self.state.lock();
        self.runtime.serially(|| self.claim(state, most_bytes))
    }

    fn claim(&self, state: &mut FeedState<'a>, most_bytes: usize) -> Result<Option<NumberedPiece<Claim<'a>>>> {
        let budget = &self.runtime.budget;
        while let Some(&(name, part)) = self.parts.get(state.part) {
            let grown = budget.per_piece * (1 + state.pieces / PIECES_PER_GROWTH);
            let bytes = most_bytes.min(grown).min(budget.per_thread / 2);
            let skipped = self.skipped.get(state.part).copied().unwrap_or(&Skipped::Nothing);
            let cut = catch_panic(damaged, || match &mut state.cutter {
                _ if *skipped == Skipped::Everything => Ok(None),
                Some(cutter) => cutter.next(bytes),
                unstarted => unstarted.insert(part.cutter(self.runtime)?).next(bytes),
            });
            match cut {
                Ok(Some(Claim::Piece(Piece::Rows { group, .. }, _))) if skipped.has_group(group) => {}
                Ok(Some(piece)) => {
                    state.pieces += 1;
                    return Ok(Some(NumberedPiece { index: state.pieces - 1, part: state.part, piece }));
                }
                Ok(None) => (state.part, state.cutter) = (state.part + 1, None),
                Err(error) => {
                    state.part = self.parts.len();
                    return Err(blame(error, name).ranked(state.pieces as u64));
                }
            }
        }
        Ok(None)
    }
}

/// Names the file in an error that came up while it was read, unless a report's file is at fault.
pub(in crate::input) fn blame(error: Error, name: &str) -> Error {
    if error.kind() == crate::ErrorKind::Output { error } else { error.within(name) }
}
