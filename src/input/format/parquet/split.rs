//! Splits large pages into small ones as they are unpacked.
//!
//! The library holds a page whole, beside its compressed bytes and the page before it, and DuckDB writes pages of
//! 100 MB. Plain values lie end to end, so they can be passed on a few at a time, in memory that stays in cache.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use ::parquet::basic::{CompressionCodec, Encoding, Type as Physical};
use ::parquet::column::page::{Page, PageMetadata, PageReader};
use ::parquet::errors::{ParquetError, Result};
use ::parquet::file::metadata::ColumnChunkMetaData;
use arrow::buffer::BooleanBuffer;
use flate2::CrcReader;

use super::fragments::{FileFragments, LEAST_VALUE_BYTES, PageIndex};
use super::header::{Headers, PLAIN, PageHeader, PageKind, RLE};
use super::meter::{Meter, Setback};
use super::numbers::{levels_to_bits, push_levels};
use super::snappy::{self, BLOCK};
use crate::input::storage::OpenBlob;

/// The largest window that zstd uses below its ultra levels.
const ZSTD_WINDOW_LOG: u32 = 23;

/// How the pages of one column chunk are split.
#[derive(Clone, Copy)]
pub(super) struct Splitting {
    codec: CompressionCodec,
    /// The bytes of a value, unless each starts with its length.
    width: Option<usize>,
    is_nullable: bool,
}

impl Splitting {
    /// `None` if the chunk can have no page to split.
    pub fn of(chunk: &ColumnChunkMetaData) -> Option<Self> {
        use CompressionCodec::*;
        let (leaf, codec) = (chunk.column_descr(), chunk.compression_codec());
        let width = match leaf.physical_type() {
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::BYTE_ARRAY => None,
            _ => return None,
        };
        let this = Self { codec, width, is_nullable: leaf.max_def_level() == 1 };
        let is_flat = leaf.max_rep_level() == 0 && leaf.max_def_level() <= 1;
        let can_stream = matches!(codec, UNCOMPRESSED | SNAPPY | GZIP | ZSTD);
        (is_flat && can_stream && chunk.uncompressed_size() > this.buffer_bytes() as i64).then_some(this)
    }

    pub fn applies_to(self, page: &PageHeader) -> bool {
        let has_usual_levels = match page.kind {
            PageKind::Data => !self.is_nullable || page.level_encoding == RLE,
            PageKind::DataV2 => !page.has_repetition_levels && (self.is_nullable || page.level_bytes == 0),
            PageKind::Dictionary => false,
        };
        has_usual_levels && page.encoding == PLAIN && page.values > 0 && page.uncompressed > self.memory(page)
    }

    /// The memory that it takes to split a page.
    pub fn memory(self, page: &PageHeader) -> usize {
        self.buffer_bytes() + page.values / 4
    }

    /// The decompressor's state, and a few small pages.
    fn buffer_bytes(self) -> usize {
        let window = if self.codec == CompressionCodec::ZSTD { (1 << ZSTD_WINDOW_LOG) + 8 * BLOCK } else { 0 };
        window + 4 * BLOCK
    }
}

/// A chunk's pages. The library reads those that are not split, so `headers` and `pages` go through them together.
pub(super) struct SplitPages {
    pages: Box<dyn PageReader>,
    headers: Headers,
    splitting: Splitting,
    meter: Arc<Meter>,
    fragments: FileFragments,
    large: Option<LargePage>,
}

impl SplitPages {
    pub fn new(
        pages: Box<dyn PageReader>,
        headers: Headers,
        splitting: Splitting,
        meter: Arc<Meter>,
        fragments: FileFragments,
    ) -> Self {
        Self { pages, headers, splitting, meter, fragments, large: None }
    }
}

impl PageReader for SplitPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut large = match self.large.take() {
            Some(large) => large,
            None => {
                let header = self.headers.next().and_then(io::Result::ok);
                let Some(header) = header.filter(|header| self.splitting.applies_to(header)) else {
                    return self.pages.get_next_page();
                };
                let stop = || self.meter.stop(Setback::Unsplittable);
                if self.pages.peek_next_page()?.and_then(|page| page.num_levels) != Some(header.values) {
                    return Err(stop());
                }
                self.pages.skip_next_page()?;
                LargePage::open(&header, &self.headers.file, self.splitting, &self.fragments).map_err(|_| stop())?
            }
        };
        let page = large.small_page(&self.meter)?;
        match large.index {
            _ if large.done < large.present.len() => self.large = Some(large),
            Index::Growing(index) => self.fragments.keep(large.stored.start, index),
            _ => {}
        }
        Ok(Some(page))
    }

    /// Until a page has been read once, the size of its next small page is not known, and the library reads that even to
    /// skip it.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match &self.large {
            Some(large) => {
                let rows = large.next_known_row().map(|(row, _)| row - large.done);
                Ok(Some(PageMetadata { num_rows: rows, num_levels: rows, is_dict: false }))
            }
            None => self.pages.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        if let Some(large) = &mut self.large {
            let Some((row, position)) = large.next_known_row() else { return self.get_next_page().map(drop) };
            (large.done, large.sought) = (row, Some(position));
            self.large.take_if(|large| large.done == large.present.len());
            return Ok(());
        }
        self.headers.next();
        self.pages.skip_next_page()
    }
}

impl Iterator for SplitPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// A page's stored bytes. If it has a checksum, the read that reaches their end fails unless that is right.
enum Body {
    Unchecked(io::Take<OpenBlob>),
    Checked(CrcReader<io::Take<OpenBlob>>, u32),
}

const WRONG_CHECKSUM: &str = "Page CRC checksum mismatch";

impl Read for Body {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Unchecked(bytes) => bytes.read(out),
            Self::Checked(bytes, crc) => match bytes.read(out)? {
                _ if bytes.get_ref().limit() == 0 && bytes.crc().sum() != *crc => Err(io::Error::other(WRONG_CHECKSUM)),
                count => Ok(count),
            },
        }
    }
}

impl Body {
    fn unread(&self) -> u64 {
        match self {
            Self::Unchecked(bytes) => bytes.limit(),
            Self::Checked(bytes, _) => bytes.get_ref().limit(),
        }
    }
}

enum Index {
    None,
    Growing(PageIndex),
    Known(Arc<PageIndex>),
}

enum Unpacker {
    Snappy(snappy::Decoder<Body>),
    Stream(Box<dyn Read + Send>),
}

struct LargePage {
    splitting: Splitting,
    /// A bit for each row, which is set unless its value is NULL.
    present: BooleanBuffer,
    /// The rows that have been passed on.
    done: usize,
    unpacker: Unpacker,
    /// How much more the unpacker must hold.
    unread: usize,
    /// What has been unpacked, and not yet passed on.
    buffer: Vec<u8>,
    /// Where the page's body lies in its file, and how much its unpacker holds in all.
    file: OpenBlob,
    stored: Range<u64>,
    length: usize,
    index: Index,
    /// The position among the unpacked bytes of the next row's value, after rows were skipped.
    sought: Option<usize>,
}

impl LargePage {
    fn open(header: &PageHeader, file: &OpenBlob, splitting: Splitting, fragments: &FileFragments) -> io::Result<Self> {
        let stored = file.from(header.offset).take(header.compressed as u64);
        let mut body = match header.crc {
            Some(crc) => Body::Checked(CrcReader::new(stored), crc),
            None => Body::Unchecked(stored),
        };
        // Each level could be a run of its own.
        let plausible =
            |length: usize| Some(length).filter(|&length| length <= 2 * header.values + BLOCK).ok_or_else(damage);
        let mut levels = vec![0; plausible(header.level_bytes)?];
        body.read_exact(&mut levels)?;
        let unread = header.uncompressed.checked_sub(levels.len()).ok_or_else(damage)?;
        let unpacker = match splitting.codec {
            _ if header.is_stored => Unpacker::Stream(Box::new(body)),
            CompressionCodec::SNAPPY => Unpacker::Snappy(snappy::Decoder::new(body, unread)?),
            CompressionCodec::GZIP => Unpacker::Stream(Box::new(flate2::read::MultiGzDecoder::new(body))),
            CompressionCodec::ZSTD => {
                let mut decoder = zstd::Decoder::with_buffer(BufReader::with_capacity(BLOCK, body))?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Unpacker::Stream(Box::new(decoder))
            }
            _ => Unpacker::Stream(Box::new(body)),
        };
        let present = BooleanBuffer::new_set(0);
        let index = match matches!(unpacker, Unpacker::Snappy(_)) && unread / header.values >= LEAST_VALUE_BYTES {
            true => fragments.get(header.offset).map_or(Index::Growing(PageIndex::default()), Index::Known),
            false => Index::None,
        };
        let (file, stored) = (file.clone(), header.offset..header.offset + header.compressed as u64);
        let mut this = Self {
            splitting,
            present,
            done: 0,
            unpacker,
            unread,
            buffer: Vec::new(),
            file,
            stored,
            length: unread,
            index,
            sought: None,
        };
        if header.kind == PageKind::Data && splitting.is_nullable {
            let length = this.take(4)?.as_chunks().0[0];
            levels = this.take(plausible(u32::from_le_bytes(length) as usize)?)?;
        }
        this.present = match splitting.is_nullable {
            true => levels_to_bits(levels.into(), header.values).ok_or_else(damage)?,
            false => BooleanBuffer::new_set(header.values),
        };
        Ok(this)
    }

    fn small_page(&mut self, meter: &Meter) -> Result<Page> {
        // Whatever else goes wrong, the library may still read the page, or else words the error.
        let fail = |cause: io::Error| match cause.to_string() {
            words if words == WRONG_CHECKSUM => ParquetError::General(words),
            _ => meter.stop(Setback::Unsplittable),
        };
        self.sought.take().map_or(Ok(()), |position| self.seek(position)).map_err(fail)?;
        self.fill(BLOCK / 2).map_err(fail)?;
        let first = self.value_bytes(0).filter(|&bytes| bytes <= self.buffer.len() + self.unread).unwrap_or(0);
        if first > meter.allowance {
            return Err(meter.stop(Setback::Overweight { end: 0, heaviest_row: first }));
        }
        self.fill(first).map_err(fail)?;

        let rest = self.present.slice(self.done, (self.present.len() - self.done).min(BLOCK));
        let (rows, end) = self.whole_rows(&rest);
        if rows == 0 {
            return Err(fail(damage()));
        }
        let mut levels = Vec::new();
        if self.splitting.is_nullable {
            push_levels(&rest.slice(0, rows), &mut levels);
            levels.splice(..0, (levels.len() as u32).to_le_bytes());
        }
        let buf = [&levels, &self.buffer[..end]].concat().into();
        // A new buffer, so that a column at rest holds little, and the next one gets memory that is in cache.
        self.buffer = self.buffer[end..].to_vec();
        self.done += rows;
        let position = self.position() as u32;
        if let Index::Growing(index) = &mut self.index {
            index.rows.push((self.done as u32, position));
        }
        if self.done == self.present.len() {
            self.finish().map_err(fail)?;
        }
        let (encoding, def_level_encoding, rep_level_encoding) = (Encoding::PLAIN, Encoding::RLE, Encoding::RLE);
        let num_values = rows as u32;
        Ok(Page::DataPage { buf, num_values, encoding, def_level_encoding, rep_level_encoding, statistics: None })
    }

    /// Where the buffer starts among the unpacked bytes.
    fn position(&self) -> usize {
        self.length - self.unread - self.buffer.len()
    }

    /// The first row after the next that the index has, with its position.
    fn next_known_row(&self) -> Option<(usize, usize)> {
        let Index::Known(index) = &self.index else { return None };
        let &(row, position) = index.rows.get(index.rows.partition_point(|&(row, _)| row as usize <= self.done))?;
        Some((row as usize, position as usize))
    }

    /// Goes on to a later position. The page's checksum was checked when its index was made.
    fn seek(&mut self, position: usize) -> io::Result<()> {
        let block = position / BLOCK;
        if let Index::Known(index) = &self.index
            && block * BLOCK > self.length - self.unread
            && let Some(&offset) = index.blocks.get(block)
        {
            let start = self.stored.start + u64::from(offset);
            self.unread = self.length - block * BLOCK;
            let body = Body::Unchecked(self.file.from(start).take(self.stored.end - start));
            self.unpacker = Unpacker::Snappy(snappy::Decoder::at_block(body, self.unread));
            self.buffer.clear();
        }
        self.take(position.checked_sub(self.position()).ok_or_else(damage)?).map(drop)
    }

    /// Appends up to a block to the buffer, and returns how much.
    fn unpack(&mut self) -> io::Result<usize> {
        if let (Unpacker::Snappy(decoder), Index::Growing(index)) = (&self.unpacker, &mut self.index) {
            let (body, buffered) = decoder.source();
            index.blocks.push((self.stored.end - self.stored.start - body.unread() - buffered as u64) as u32);
        }
        let count = match &mut self.unpacker {
            Unpacker::Snappy(decoder) => decoder.unpack(&mut self.buffer)?,
            Unpacker::Stream(stream) => {
                self.buffer.reserve(BLOCK);
                stream.take(BLOCK as u64).read_to_end(&mut self.buffer)?
            }
        };
        self.unread = self.unread.checked_sub(count).ok_or_else(damage)?;
        Ok(count)
    }

    /// Fills the buffer with at least `bytes`, or with all that is left.
    fn fill(&mut self, bytes: usize) -> io::Result<()> {
        while self.buffer.len() < bytes && self.unread > 0 {
            if self.unpack()? == 0 {
                return Err(damage());
            }
        }
        Ok(())
    }

    fn take(&mut self, bytes: usize) -> io::Result<Vec<u8>> {
        self.fill(bytes)?;
        if self.buffer.len() < bytes { Err(damage()) } else { Ok(self.buffer.drain(..bytes).collect()) }
    }

    /// Reads to the end, where the page's length and checksum are checked.
    fn finish(&mut self) -> io::Result<()> {
        while self.unpack()? > 0 {
            self.buffer.clear();
        }
        if self.unread == 0 { Ok(()) } else { Err(damage()) }
    }

    /// The size of the value at `offset` of the buffer, if enough of it is there to tell.
    fn value_bytes(&self, offset: usize) -> Option<usize> {
        let length = || self.buffer[offset..].first_chunk().map(|&length| u32::from_le_bytes(length));
        self.splitting.width.or_else(|| length().map(|length| (length as usize).saturating_add(4)))
    }

    /// How many of the rows that are left have their values whole in the buffer, and the bytes of those values.
    fn whole_rows(&self, present: &BooleanBuffer) -> (usize, usize) {
        let mut end = 0;
        for (start, stop) in present.set_slices() {
            let mut row = start;
            if let Some(width) = self.splitting.width {
                row += (stop - start).min((self.buffer.len() - end) / width);
                end += (row - start) * width;
            }
            while let Some(bytes) =
                self.value_bytes(end).filter(|&bytes| row < stop && bytes <= self.buffer.len() - end)
            {
                (row, end) = (row + 1, end + bytes);
            }
            if row < stop {
                return (row, end);
            }
        }
        (present.len(), end)
    }
}

fn damage() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_with_repetition_levels_is_left_to_the_library() {
        let splitting = Splitting { codec: CompressionCodec::UNCOMPRESSED, width: Some(8), is_nullable: true };
        let page = PageHeader {
            kind: PageKind::DataV2,
            uncompressed: 8 << 20,
            values: 1 << 20,
            level_bytes: 9,
            ..Default::default()
        };
        assert!(splitting.applies_to(&page));
        assert!(!splitting.applies_to(&PageHeader { has_repetition_levels: true, ..page }));
    }
}
