//! From the bytes of a text file to UTF-8: decompression and transcoding.

use std::io::{self, BufRead, BufReader, Read};

use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::blob::Blob;
use super::faults::read_error;
use super::json_path::Picker;
use super::spool::spool;
use super::stream::{Stream, peek};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::wording::mebibytes;

/// How the bytes of a file become text.
#[derive(Clone)]
pub(in crate::input) struct Decoding {
    /// The text is the array at this path of the file's JSON.
    pub path: Option<Arc<str>>,
    pub encoding: &'static Encoding,
    /// A byte order mark at the start overrides the encoding. Otherwise those bytes are data.
    pub heeds_mark: bool,
}

/// Text that has been decompressed and decoded.
pub(in crate::input) struct Text {
    pub stream: Stream,
    /// Where in the file the text starts, if the file holds it byte for byte.
    pub offset: Option<u64>,
    pub compressed: bool,
    pub decoding: Decoding,
    pub is_transcoded: bool,
    pub has_mark: bool,
}

impl Text {
    pub fn new(stream: Stream, decoding: Decoding, runtime: &Runtime) -> Result<Self> {
        let (magic, stream) = peek(stream, 18)?;
        let (stream, compressed): (Stream, _) = match magic[..] {
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, ..] => {
                (Box::new(bzip2::read::MultiBzDecoder::new(stream)), true)
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
                let most = (runtime.budget.largest_permit() / 4).max(9 << 20);
                let state = liblzma::stream::Stream::new_stream_decoder(most as u64, liblzma::stream::CONCATENATED)
                    .map_err(|cause| Error::resource(cause.to_string()))?;
                (Box::new(Xz(liblzma::read::XzDecoder::new_stream(stream, state))), true)
            }
            [0x1f, 0x8b, 8, ..] | [0x1f, 0x8b] => (Box::new(flate2::read::MultiGzDecoder::new(stream)), true),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let mut decoder = zstd::Decoder::new(stream).map_err(read_error)?;
                let window_log = (runtime.budget.largest_permit() / 4).ilog2().clamp(23, 31);
                if zstd_window(&magic) > 1 << window_log {
                    let most = mebibytes(1 << window_log);
                    return Err(Error::resource(format!(
                        "its zstd window is over the {most} that --memory allows; raise --memory, or unpack it into a pipe"
                    )));
                }
                decoder.window_log_max(window_log).map_err(read_error)?;
                (Box::new(decoder), true)
            }
            _ => (stream, false),
        };
        let (start, mut stream) = peek(stream, 3)?;
        let (encoding, mark_length) =
            Encoding::for_bom(&start).filter(|_| decoding.heeds_mark).unwrap_or((decoding.encoding, 0));
        stream.read_exact(&mut [0; 3][..mark_length]).map_err(read_error)?;
        let is_transcoded = encoding != UTF_8;
        if is_transcoded {
            let decoder = Some(encoding.new_decoder_without_bom_handling());
            stream = Box::new(Transcoder { input: BufReader::new(stream), decoder, output: io::Cursor::default() });
        }
        let offset = (!compressed && !is_transcoded).then_some(mark_length as u64);
        let text = Self { stream, offset, compressed, decoding, is_transcoded, has_mark: mark_length > 0 };
        Ok(text.decoding.path.clone().into_iter().fold(text, Self::array_at))
    }

    /// Makes it the array at a path of its JSON.
    pub fn array_at(self, path: Arc<str>) -> Self {
        let stream = Box::new(Picker::new(self.stream, &path));
        Self { stream, offset: None, decoding: Decoding { path: Some(path), ..self.decoding }, ..self }
    }

    /// Keeps all the text in scratch space, and starts to read it from there.
    pub fn spool(self, runtime: &Runtime) -> Result<(Blob, Self)> {
        let blob = spool(self.stream, runtime)?;
        let text =
            Self::new(Box::new(blob.open()?), Decoding { path: None, encoding: UTF_8, heeds_mark: false }, runtime)?;
        Ok((blob, Self { is_transcoded: self.is_transcoded, has_mark: self.has_mark, ..text }))
    }

    /// The first `count` bytes, which stay in the stream.
    pub fn head(&mut self, count: usize) -> Result<Vec<u8>> {
        let head;
        (head, self.stream) = peek(std::mem::replace(&mut self.stream, Box::new(io::empty())), count)?;
        Ok(head)
    }

    pub fn skip(&mut self, count: u64) -> Result<()> {
        io::copy(&mut self.stream.by_ref().take(count), &mut io::sink()).map_err(read_error)?;
        Ok(())
    }
}

/// Words the error for a dictionary that is too large.
struct Xz(liblzma::read::XzDecoder<Stream>);

impl Read for Xz {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|cause| match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(liblzma::stream::Error::MemLimit) => io::Error::other(Error::resource(
                "its xz dictionary is larger than --memory allows; raise --memory, or unpack it into a pipe",
            )),
            _ => cause,
        })
    }
}

/// The window that a frame's header asks for. A frame of one segment has its whole content for one.
fn zstd_window(header: &[u8]) -> u64 {
    match *header {
        [0x28, _, _, _, flags, window, ..] if flags & 0x20 == 0 => 1 << (10 + (window >> 3)),
        _ => zstd::zstd_safe::get_frame_content_size(header).ok().flatten().unwrap_or(0),
    }
}

/// Decodes to UTF-8. The library's own reader would turn all that is malformed into U+FFFD, and so make it equal.
/// Bytes that are not in the encoding become `0xFF`, which is not UTF-8 either,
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
