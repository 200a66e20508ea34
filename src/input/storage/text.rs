//! From the bytes of a text file to UTF-8: decompression and transcoding.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::blob::Blob;
use super::faults::read_error;
use super::spool::spool;
use super::stream::{Stream, peek};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::wording::mebibytes;

/// How the bytes of a file become text.
#[derive(Clone, Copy)]
pub(in crate::input) enum Decoding {
    /// In the encoding that a byte order mark names, or else in this one.
    MarkOr(&'static Encoding),
    /// In UTF-16 if its mark says so, or else in UTF-8, whose mark is data.
    Utf16MarkOrUtf8,
    /// In this encoding. What looks like a mark is data.
    Exactly(&'static Encoding),
}

/// Text that has been decompressed and decoded.
pub(in crate::input) struct Text {
    pub stream: Stream,
    /// Where in the file the text starts, if the file holds it byte for byte.
    pub offset: Option<u64>,
    pub compressed: bool,
    pub decoding: Decoding,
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
            (marked, Decoding::Utf16MarkOrUtf8) => marked.filter(|&(named, _)| named != UTF_8).unwrap_or((UTF_8, 0)),
            (_, Decoding::Exactly(encoding)) => (encoding, 0),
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
        let blob = spool(self.stream, runtime)?;
        let text = Self::new(Box::new(blob.open()?), Decoding::Exactly(UTF_8), runtime)?;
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

/// A zstd decoder that gives advice if a frame's window is larger than 2^`window_log` bytes.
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
