//! Finds and unpacks the blocks of a file.
//!
//! The library's own reader takes a file that is cut inside a block for a shorter one, never ends if a block has more
//! rows than it declares, and unpacks a block of any size.

use std::io::Read;

use arrow_avro::compression::CompressionCodec;

use crate::error::{Error, Result};
use crate::input::storage::{OpenBlob, damaged, read_error};

const MARKER_BYTES: usize = 16;
/// Two variable-length integers.
const MOST_HEADER_BYTES: u64 = 20;

/// How the blocks of one file are written.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub codec: Option<CompressionCodec>,
    /// What follows every block.
    pub marker: [u8; MARKER_BYTES],
}

pub(super) struct Block {
    pub rows: usize,
    start: u64,
    length: u64,
    /// Where the next block starts.
    pub end: u64,
}

impl Framing {
    pub fn block_at(&self, file: &OpenBlob, offset: u64) -> Result<Block> {
        let header = file
            .bytes(offset, file.length.saturating_sub(offset).min(MOST_HEADER_BYTES) as usize)
            .map_err(read_error)?;
        let mut rest = &header[..];
        let (rows, length) = count(&mut rest).zip(count(&mut rest)).ok_or_else(|| invalid("a block has no header"))?;
        let start = offset + (header.len() - rest.len()) as u64;
        let end = start.saturating_add(length);
        if file.bytes(end, MARKER_BYTES).map_err(read_error)? != self.marker {
            return Err(invalid("a block does not end with the file's marker"));
        }
        let rows = u32::try_from(rows).map_err(|_| invalid("a block declares too many rows"))? as usize;
        Ok(Block { rows, start, length, end: end + MARKER_BYTES as u64 })
    }

    /// The block's encoded rows, or `None` if they take over `most` bytes.
    pub fn unpack(&self, file: &OpenBlob, block: &Block, most: usize) -> Result<Option<Vec<u8>>> {
        if block.length > most as u64 {
            return Ok(None);
        }
        let packed = file.bytes(block.start, block.length as usize).map_err(read_error)?;
        let stream: Box<dyn Read> = match self.codec {
            None => return Ok(Some(packed)),
            Some(CompressionCodec::Snappy) => return unpack_snappy(&packed, most),
            Some(CompressionCodec::Deflate) => Box::new(flate2::bufread::DeflateDecoder::new(&packed[..])),
            Some(CompressionCodec::ZStandard) => Box::new(zstd::Decoder::with_buffer(&packed[..]).map_err(invalid)?),
            Some(CompressionCodec::Bzip2) => Box::new(bzip2::bufread::BzDecoder::new(&packed[..])),
            Some(CompressionCodec::Xz) => Box::new(liblzma::bufread::XzDecoder::new(&packed[..])),
        };
        let mut bytes = Vec::new();
        stream.take(most as u64 + 1).read_to_end(&mut bytes).map_err(invalid)?;
        Ok((bytes.len() <= most).then_some(bytes))
    }
}

/// Snappy's bytes are followed by the CRC-32 of what they hold.
fn unpack_snappy(packed: &[u8], most: usize) -> Result<Option<Vec<u8>>> {
    let (packed, checksum) = packed.split_last_chunk().ok_or_else(|| invalid("a block has no checksum"))?;
    if snap::raw::decompress_len(packed).map_err(invalid)? > most {
        return Ok(None);
    }
    let (bytes, mut crc) = (snap::raw::Decoder::new().decompress_vec(packed).map_err(invalid)?, flate2::Crc::new());
    crc.update(&bytes);
    if crc.sum() == u32::from_be_bytes(*checksum) {
        Ok(Some(bytes))
    } else {
        Err(invalid("a block's checksum is wrong"))
    }
}

/// Takes a zigzag integer that is not negative.
fn count(bytes: &mut &[u8]) -> Option<u64> {
    let own;
    (own, *bytes) = bytes.split_at(bytes.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1);
    let zigzag = own.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
    (zigzag & 1 == 0).then_some(zigzag >> 1)
}

pub(super) fn invalid(cause: impl std::fmt::Display) -> Error {
    damaged(format!("not valid Avro: {cause}"))
}
