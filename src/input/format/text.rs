//! What the formats of text have in common: where their bytes come from, and how their lines are counted.

use parking_lot::Mutex;

use super::part::{Cutter, Size};
use super::ranges::{Origin, TextCutter};
use crate::error::{Error, Result};
use crate::input::storage::{Blob, Decoding, Text};
use crate::runtime::Runtime;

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
    /// Where the text starts in its file, if that holds it byte for byte.
    offset: Option<u64>,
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
        Self {
            decoding: text.decoding.clone(),
            offset: text.offset,
            pipe: blob.is_none().then_some(text).into(),
            blob,
            preamble: (0, 0),
            size,
        }
    }

    pub fn is_read_by_range(&self) -> bool {
        self.blob.is_some() && self.offset.is_some()
    }

    pub fn size(&self) -> Option<Size> {
        self.size
    }

    pub fn cutter<'a>(
        &self,
        boundaries: impl Boundaries + 'a,
        runtime: &'a Runtime,
    ) -> Result<Box<dyn Cutter<'a> + 'a>> {
        self.blob.iter().for_each(|blob| blob.read_ahead(0..blob.len()));
        let streamed = |mut text: Text| text.skip(self.preamble.0).map(|()| Origin::Stream(text.stream));
        let origin = match (&self.blob, self.offset) {
            (Some(blob), Some(offset)) => Origin::File(blob.clone(), offset + self.preamble.0),
            (Some(blob), None) => streamed(Text::new(Box::new(blob.open()?), self.decoding.clone(), runtime)?)?,
            (None, _) => streamed(self.pipe.lock().take().ok_or_else(|| Error::internal("a pipe was read twice"))?)?,
        };
        Ok(Box::new(TextCutter::new(origin, boundaries, self.preamble.1 + 1, runtime)))
    }
}

/// A format's way to tell where its records end.
pub(in crate::input) trait Boundaries: Copy + PartialEq + Send {
    /// Added to the error for a record that does not end.
    const HINT: &'static str;

    /// Returns the end of the last whole record in `bytes`, or 0. `bytes` start at the previous cut, on line `line`.
    /// With `last`, no text follows them.
    fn last_end(&mut self, bytes: &[u8], line: u64, last: bool) -> Result<usize>;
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
