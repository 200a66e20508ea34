//! The headers of a column chunk's pages. The library does not expose their sizes.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use ::parquet::file::metadata::ColumnChunkMetaData;

use super::thrift::{FALSE, I32, STRUCT, Thrift};
use crate::input::storage::OpenBlob;

pub(super) const PLAIN: usize = 0;
pub(super) const RLE: usize = 3;
/// `DELTA_LENGTH_BYTE_ARRAY` and `DELTA_BYTE_ARRAY`.
pub(super) const DELTA_LENGTHS: [usize; 2] = [6, 7];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum PageKind {
    #[default]
    Data,
    Dictionary,
    /// Its levels come first, and are not compressed.
    DataV2,
}

#[derive(Default)]
pub(super) struct PageHeader {
    pub kind: PageKind,
    /// Where the page's body starts in the file.
    pub offset: u64,
    pub uncompressed: usize,
    pub compressed: usize,
    pub crc: Option<u32>,
    /// NULLs count too.
    pub values: usize,
    pub encoding: usize,
    /// The encoding of the definition levels in the first version, and the length of all levels in the second.
    pub level_encoding: usize,
    pub level_bytes: usize,
    /// Some writers give even a flat column repetition levels.
    pub has_repetition_levels: bool,
    /// A page of the second version may be left uncompressed, whatever its chunk's codec.
    pub is_stored: bool,
}

/// The headers of one chunk. They end after an error.
pub(super) struct Headers {
    pub file: OpenBlob,
    rest: Range<u64>,
}

impl Headers {
    pub fn new(chunk: &ColumnChunkMetaData, file: &OpenBlob) -> Self {
        let (start, length) = chunk.byte_range();
        Self { file: file.clone(), rest: start..start.saturating_add(length) }
    }

    fn read(&self) -> io::Result<PageHeader> {
        let mut thrift = Thrift { input: BufReader::with_capacity(256, self.file.from(self.rest.start)), read: 0 };
        let (mut page, mut id) = (PageHeader::default(), 0);
        while let Some(kind) = thrift.field(&mut id)? {
            match (id, kind) {
                (1, I32) => {
                    page.kind = match thrift.size()? {
                        0 => PageKind::Data,
                        2 => PageKind::Dictionary,
                        3 => PageKind::DataV2,
                        _ => return Err(io::Error::other("an unknown kind of page")),
                    }
                }
                (2, I32) => page.uncompressed = thrift.size()?,
                (3, I32) => page.compressed = thrift.size()?,
                (4, I32) => {
                    page.crc = Some(thrift.varint().map(|zigzag| zigzag >> 1 ^ (zigzag & 1).wrapping_neg())? as u32)
                }
                (5 | 7 | 8, STRUCT) => page.read_details(id, &mut thrift)?,
                _ => thrift.skip(kind, 8)?,
            }
        }
        Ok(PageHeader { offset: self.rest.start + thrift.read, ..page })
    }
}

impl Iterator for Headers {
    type Item = io::Result<PageHeader>;

    fn next(&mut self) -> Option<Self::Item> {
        let page = (!self.rest.is_empty()).then(|| self.read())?;
        self.rest.start = page.as_ref().map_or(u64::MAX, |page| page.offset + page.compressed as u64);
        Some(page)
    }
}

impl PageHeader {
    /// Reads the header of a data page (field 5), a dictionary (7), or a data page of the second version (8).
    fn read_details(&mut self, field: u64, thrift: &mut Thrift<impl Read>) -> io::Result<()> {
        let mut id = 0;
        while let Some(kind) = thrift.field(&mut id)? {
            match (field, id, kind) {
                (_, 1, I32) => self.values = thrift.size()?,
                (5, 2, I32) | (8, 4, I32) => self.encoding = thrift.size()?,
                (5, 3, I32) => self.level_encoding = thrift.size()?,
                (8, 5 | 6, I32) => {
                    let bytes = thrift.size()?;
                    self.level_bytes += bytes;
                    self.has_repetition_levels |= id == 6 && bytes > 0;
                }
                (8, 7, FALSE) => self.is_stored = true,
                _ => thrift.skip(kind, 8)?,
            }
        }
        Ok(())
    }
}
