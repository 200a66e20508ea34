//! Cuts text into pieces that hold whole records.

use std::io::Read;

use parking_lot::Mutex;

use super::part::{Cutter, Piece, Size};
use crate::error::{Error, Result};
use crate::input::storage::{Blob, Decoding, Text, read_error};
use crate::runtime::{Permit, Runtime};

/// How much larger than its file compressed text is guessed to be.
const COMPRESSION_RATIO: u64 = 8;

/// Room after a piece, where zeros let its last field be read by a copy of a fixed size.
pub(in crate::input) const PADDING: usize = 32;

/// Where a part's records come from each time that it is read.
pub(in crate::input) struct TextSource {
    /// `None` for a pipe.
    blob: Option<Blob>,
    pipe: Mutex<Option<Text>>,
    decoding: Decoding,
    /// The bytes and the lines before the first record.
    pub preamble: (u64, u64),
    size: Option<Size>,
}

impl TextSource {
    /// `text` must be at its start. `sample` is its first bytes, and `whole` says that they are all of it.
    pub fn new(blob: Option<Blob>, text: Text, sample: &[u8], whole: bool) -> Self {
        let uncompressed = |blob: &Blob| blob.len() * if text.compressed { COMPRESSION_RATIO } else { 1 };
        let bytes = if whole { Some(sample.len() as u64) } else { blob.as_ref().map(uncompressed) };
        let size =
            bytes.map(|bytes| Size { bytes, rows: bytes / (sample.len() as u64 / (count_lines(sample) + 1)).max(1) });
        Self { decoding: text.decoding, pipe: blob.is_none().then_some(text).into(), blob, preamble: (0, 0), size }
    }

    pub fn size(&self) -> Option<Size> {
        self.size
    }

    pub fn cutter<'a>(
        &self,
        boundaries: impl Boundaries + 'a,
        runtime: &'a Runtime,
    ) -> Result<Box<dyn Cutter<'a> + 'a>> {
        let mut text = match &self.blob {
            Some(blob) => {
                blob.read_ahead(0..blob.len());
                Text::new(Box::new(blob.open()?), self.decoding, runtime)?
            }
            None => self.pipe.lock().take().ok_or_else(|| Error::internal("a pipe was read twice"))?,
        };
        text.skip(self.preamble.0)?;
        text.offset = text.offset.filter(|_| self.blob.is_some());
        Ok(Box::new(TextCutter {
            text,
            boundaries,
            rest: Vec::new(),
            line: self.preamble.1 + 1,
            ended: false,
            runtime,
        }))
    }
}

/// A format's way to tell where its records end.
pub(in crate::input) trait Boundaries: Send {
    /// Added to the error for a record that does not end.
    const HINT: &'static str;

    /// Returns the end of the last whole record in `bytes`, or 0. `bytes` start at the previous cut, on line `line`.
    /// With `last`, no text follows them.
    fn last_end(&mut self, bytes: &[u8], line: u64, last: bool) -> Result<usize>;
}

struct TextCutter<'a, B> {
    text: Text,
    boundaries: B,
    /// The start of a record that the last piece did not hold.
    rest: Vec<u8>,
    line: u64,
    ended: bool,
    runtime: &'a Runtime,
}

impl<'a, B: Boundaries> Cutter<'a> for TextCutter<'a, B> {
    fn next(&mut self, mut size: usize) -> Result<Option<(Piece, Option<Permit<'a>>)>> {
        let budget = &self.runtime.budget;
        let mut bytes = std::mem::take(&mut self.rest);
        size += bytes.len();
        let (end, permit) = loop {
            let permit = (budget.for_record(size) > 0).then(|| budget.acquire(budget.for_record(size)));
            self.fill(&mut bytes, size)?;
            match self.boundaries.last_end(&bytes, self.line, self.ended)? {
                0 if self.ended => return Ok(None),
                0 if bytes.len() > budget.largest_record() => {
                    return Err(budget
                        .endless_record()
                        .reworded(|error| format!("line {}: {error}{}", self.line, B::HINT)));
                }
                0 => size = (size * 2).min(budget.largest_record() + 2),
                end => break (end, permit),
            }
        };
        self.rest = bytes[end..].to_vec();
        bytes.truncate(end);
        // A segment may hold the pieces of thousands of small files.
        if bytes.capacity() > 2 * (end + PADDING) {
            let mut tight = Vec::with_capacity(end + PADDING);
            tight.extend_from_slice(&bytes);
            bytes = tight;
        }
        let (line, offset) = (self.line, self.text.offset);
        self.line += count_lines(&bytes);
        self.text.offset = offset.map(|offset| offset + end as u64);
        Ok(Some((Piece::Text { bytes, line, offset }, permit)))
    }
}

impl<B> TextCutter<'_, B> {
    fn fill(&mut self, bytes: &mut Vec<u8>, size: usize) -> Result<()> {
        let mut filled = bytes.len();
        bytes.reserve_exact(size.saturating_sub(filled) + PADDING);
        while filled < size && !self.ended {
            // A small file should not pay for zeroing a whole piece.
            bytes.resize(bytes.len().max(size.min(if filled < 4096 && self.line <= 2 { 8192 } else { size })), 0);
            let count = self.text.stream.read(&mut bytes[filled..]).map_err(read_error)?;
            (filled, self.ended) = (filled + count, count == 0);
        }
        bytes.truncate(filled);
        Ok(())
    }
}

/// Counts line feeds or, in text that has none, carriage returns.
pub(in crate::input) fn count_lines(bytes: &[u8]) -> u64 {
    let count = |byte| memchr::memchr_iter(byte, bytes).count() as u64;
    Some(count(b'\n')).filter(|&feeds| feeds > 0).unwrap_or_else(|| count(b'\r'))
}

/// An error about byte `position` of text that starts on `line`.
pub(in crate::input) fn error_at(bytes: &[u8], line: u64, position: usize, message: impl std::fmt::Display) -> Error {
    Error::input(format!("line {}: {message}", line + count_lines(&bytes[..position.min(bytes.len())])))
}

/// Checks that text which starts on `line` is UTF-8. `hint` is added to the error.
pub(in crate::input) fn check_utf8<'a>(bytes: &'a [u8], line: u64, hint: &str) -> Result<&'a str> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let advice = "bytes that are not in the file's encoding (UTF-8 by default); name it with the option encoding, such as encoding=windows-1252";
        error_at(bytes, line, error.valid_up_to(), format!("{advice}{hint}"))
    })
}
