//! From the bytes of a text file to pieces of UTF-8 that hold whole records.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use parking_lot::Mutex;

use super::part::{Cutter, Piece, Size};
use crate::error::{Error, Result};
use crate::input::storage::blob::{Blob, Stream, peek, read_error};
use crate::runtime::{Permit, Runtime};
use crate::wording::mebibytes;

/// How much larger than its file compressed text is guessed to be.
const COMPRESSION_RATIO: u64 = 8;

/// Room after a piece, where zeros let its last field be read by a copy of a fixed size.
pub(in crate::input) const PADDING: usize = 32;

/// How the bytes of a file become text.
#[derive(Clone, Copy)]
pub(in crate::input) enum Decoding {
    /// As a byte order mark says, or else in this encoding.
    MarkOr(&'static Encoding),
    /// The file may start with binary data, which only looks like the mark of UTF-16.
    Raw,
}

/// Text that has been unpacked and decoded.
pub(in crate::input) struct Text {
    pub stream: Stream,
    /// Where in the file the text starts, if the file holds it byte for byte.
    pub offset: Option<u64>,
    compressed: bool,
    decoding: Decoding,
    pub is_transcoded: bool,
}

impl Text {
    pub fn new(stream: Stream, decoding: Decoding, runtime: &Runtime) -> Result<Self> {
        let (magic, stream) = peek(stream, 4)?;
        let (stream, compressed): (Stream, _) = match magic[..] {
            [0x1f, 0x8b, 8, ..] | [0x1f, 0x8b] => (Box::new(flate2::read::MultiGzDecoder::new(stream)), true),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                let mut decoder = zstd::Decoder::new(stream).map_err(read_error)?;
                let window_log = (runtime.budget.largest_permit() / 4).ilog2().clamp(23, 31);
                decoder.window_log_max(window_log).map_err(read_error)?;
                (Box::new(CappedZstd { decoder, window_log }), true)
            }
            _ => (stream, false),
        };
        let (start, mut stream) = peek(stream, 3)?;
        let (encoding, mark_length) = match (Encoding::for_bom(&start), decoding) {
            (marked, Decoding::MarkOr(encoding)) => marked.unwrap_or((encoding, 0)),
            (marked, Decoding::Raw) => marked.filter(|&(encoding, _)| encoding == UTF_8).unwrap_or((UTF_8, 0)),
        };
        stream.read_exact(&mut [0; 3][..mark_length]).map_err(read_error)?;
        if encoding == UTF_8 {
            return Ok(Self {
                stream,
                offset: (!compressed).then_some(mark_length as u64),
                compressed,
                decoding,
                is_transcoded: false,
            });
        }
        let decoder = Some(encoding.new_decoder_without_bom_handling());
        let stream = Box::new(Transcoder { input: BufReader::new(stream), decoder, output: io::Cursor::default() });
        Ok(Self { stream, offset: None, compressed, decoding, is_transcoded: true })
    }

    /// Keeps all the text in scratch space, and starts to read it from there.
    pub fn spool(self, runtime: &Runtime) -> Result<(Blob, Self)> {
        let blob = Blob::spool(self.stream, runtime)?;
        let text = Self::new(Box::new(blob.open()?), Decoding::Raw, runtime)?;
        Ok((blob, Self { is_transcoded: self.is_transcoded, ..text }))
    }

    /// The first `count` bytes, which stay in the stream.
    pub fn head(&mut self, count: usize) -> Result<Vec<u8>> {
        let head;
        (head, self.stream) = peek(std::mem::replace(&mut self.stream, Box::new(io::empty())), count)?;
        Ok(head)
    }

    pub fn skip(&mut self, count: u64) -> Result<()> {
        io::copy(&mut self.stream.by_ref().take(count), &mut io::sink()).map_err(read_error)?;
        self.offset = self.offset.map(|offset| offset + count);
        Ok(())
    }
}

/// Says what to do about a frame whose window is larger than 2^`window_log` bytes.
struct CappedZstd {
    decoder: zstd::Decoder<'static, BufReader<Stream>>,
    window_log: u32,
}

impl Read for CappedZstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The library gives its errors as text alone.
        self.decoder.read(buffer).map_err(|cause| match cause.to_string().contains("too much memory") {
            true => io::Error::other(Error::resource(format!(
                "its zstd window is over the {} that --memory allows; raise --memory, or unpack it into a pipe",
                mebibytes(1 << self.window_log)
            ))),
            false => cause,
        })
    }
}

/// Decodes to UTF-8. Bytes that are not in the encoding become `0xFF`, which is not UTF-8 either,
/// so they are refused later, when their line is known.
struct Transcoder {
    input: BufReader<Stream>,
    decoder: Option<Decoder>,
    output: io::Cursor<Vec<u8>>,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let (true, Some(decoder)) = (self.output.fill_buf()?.is_empty(), &mut self.decoder) {
            let input = self.input.fill_buf()?;
            let mut output = vec![0; input.len() * 4 + 16];
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(input, &mut output, input.is_empty());
            output.truncate(written);
            if let DecoderResult::Malformed(..) = result {
                output.push(0xff);
            }
            if input.is_empty() {
                self.decoder = None;
            }
            self.input.consume(read);
            self.output = io::Cursor::new(output);
        }
        self.output.read(buffer)
    }
}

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
    /// `text` is still at its start. `sample` is a stretch of it, and `whole` says that there is no more.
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
            Some(blob) => Text::new(Box::new(blob.open()?), self.decoding, runtime)?,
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

    /// The end of the last whole record in `bytes`, or 0. They start on `line`, where the last cut was.
    /// With `last`, the text ends here too.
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
                    let error = budget.endless_record();
                    return Err(Error::new(error.kind(), format!("line {}: {error}{}", self.line, B::HINT)));
                }
                0 => size = (size * 2).min(budget.largest_record() + 2),
                end => break (end, permit),
            }
        };
        self.rest = bytes[end..].to_vec();
        bytes.truncate(end);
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
        bytes.resize(size.max(filled), 0);
        while filled < size && !self.ended {
            let count = self.text.stream.read(&mut bytes[filled..]).map_err(read_error)?;
            (filled, self.ended) = (filled + count, count == 0);
        }
        bytes.truncate(filled);
        Ok(())
    }
}

/// Line feeds or, in text that has none, carriage returns.
pub(in crate::input) fn count_lines(bytes: &[u8]) -> u64 {
    let count = |byte| memchr::memchr_iter(byte, bytes).count() as u64;
    Some(count(b'\n')).filter(|&feeds| feeds > 0).unwrap_or_else(|| count(b'\r'))
}

/// An error about byte `position` of text that starts on `line`.
pub(in crate::input) fn error_at(bytes: &[u8], line: u64, position: usize, message: impl std::fmt::Display) -> Error {
    Error::input(format!("line {}: {message}", line + count_lines(&bytes[..position.min(bytes.len())])))
}

/// `hint` is added to the error.
pub(in crate::input) fn check_utf8<'a>(bytes: &'a [u8], line: u64, hint: &str) -> Result<&'a str> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let advice = "bytes that are not in the file's encoding (UTF-8 by default); name it with the option encoding, such as encoding=windows-1252";
        error_at(bytes, line, error.valid_up_to(), format!("{advice}{hint}"))
    })
}
