//! Bytes that can be read by range, again and again, wherever they are.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::faults::read_error;
use crate::error::{Error, Result};

/// What opening a file reads of its start, and usually of its end.
const END_BYTES: u64 = 128 << 10;

/// Waits for the answer to [`Blob::confirm`].
pub(in crate::input) type Confirmation<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// A file that has been listed but not opened. It holds no handle, since a table may have thousands of files.
pub(super) trait BlobSource: Send + Sync {
    fn len(&self) -> u64;

    /// The file's path, if it is local.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// The file that holds it, if it is a part of one.
    fn stored(&self) -> Option<&Blob> {
        None
    }

    /// Whether it is our own copy of a stream.
    fn is_spooled(&self) -> bool {
        false
    }

    fn is_remote(&self) -> bool {
        false
    }

    /// Why a read of it has failed, if that was not for what it holds.
    fn failure(&self) -> Option<Error> {
        None
    }

    /// Says that these bytes will be read, after those that were named before.
    fn read_ahead(&self, _range: Range<u64>) {}

    /// Starts to check that the file has not been written to or replaced since it was listed.
    fn confirm(&self) -> Confirmation<'_> {
        Box::new(|| Ok(()))
    }

    fn open(self: Arc<Self>) -> Result<Arc<dyn ReadAt>>;
}

pub(super) trait ReadAt: Send + Sync {
    /// Fills `buffer`, or a part of it, and returns how much. The range lies within the file.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Appends these bytes without zeroing their room first, if it can. Nobody else may be using the open file.
    fn append(&self, _range: Range<u64>, _out: &mut Vec<u8>) -> Option<io::Result<usize>> {
        None
    }
}

/// A file, or a spooled pipe, that can be opened any number of times.
#[derive(Clone)]
pub(in crate::input) struct Blob(Arc<dyn BlobSource>);

impl Blob {
    pub(super) fn new(stored: impl BlobSource + 'static) -> Self {
        Self(Arc::new(stored))
    }

    pub fn len(&self) -> u64 {
        self.0.len()
    }

    pub fn path(&self) -> Option<&Path> {
        self.0.path()
    }

    /// The file as it is stored: the archive that holds it, or itself.
    pub fn stored(&self) -> &Self {
        self.0.stored().unwrap_or(self)
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.0.failure()
    }

    pub fn is_spooled(&self) -> bool {
        self.0.is_spooled()
    }

    pub fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    pub fn read_ahead(&self, range: Range<u64>) {
        self.0.read_ahead(range);
    }

    /// Ranges that lie close together are asked for as one.
    pub fn read_ranges_ahead(&self, mut ranges: Vec<Range<u64>>) {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_near = next.start <= last.end.saturating_add(END_BYTES);
            last.end = if is_near { last.end.max(next.end) } else { last.end };
            is_near
        });
        ranges.into_iter().for_each(|range| self.read_ahead(range));
    }

    /// Says that the file will be opened.
    pub fn read_ends_ahead(&self) {
        let is_small = self.len() <= 8 * END_BYTES;
        self.read_ahead(0..if is_small { self.len() } else { END_BYTES });
        self.read_ahead(self.len().saturating_sub(END_BYTES)..self.len());
    }

    /// A decoder takes any failed read for damage. If a download failed, this gives that error instead.
    pub fn explain(&self, error: Error) -> Error {
        self.failure().unwrap_or(error)
    }

    pub fn confirm(&self) -> Confirmation<'_> {
        self.0.confirm()
    }

    pub fn open(&self) -> Result<OpenBlob> {
        Ok(OpenBlob { file: self.0.clone().open()?, length: self.len(), position: 0 })
    }
}

/// An open [`Blob`]. Clones share the file, and each has its own position.
#[derive(Clone)]
pub(in crate::input) struct OpenBlob {
    file: Arc<dyn ReadAt>,
    pub length: u64,
    position: u64,
}

impl OpenBlob {
    pub fn from(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    pub fn bytes(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if offset.saturating_add(length as u64) > self.length {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file ends too soon"));
        }
        let mut bytes = vec![0; length];
        self.from(offset).read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Appends the bytes of `range`. No clone of the file may be in use.
    pub fn append(self, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        let length = range.end - range.start;
        let by_reading = |out: &mut Vec<u8>| self.from(range.start).take(length).read_to_end(out);
        let count = self.file.append(range.clone(), out).unwrap_or_else(|| by_reading(out))?;
        if count as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Refuses several files that were concatenated. The last footer leaves about the length of the others
    /// `unaccounted` for, so near that offset one file's closing `magic` is followed by the next one's opening `magic`.
    pub fn refuse_joined_files(&self, magic: &[u8], unaccounted: u64) -> Result<()> {
        let window = unaccounted.saturating_sub(64 << 10)..(unaccounted + magic.len() as u64).min(self.length);
        let bytes = self.bytes(window.start, window.end.saturating_sub(window.start) as usize).map_err(read_error)?;
        match memchr::memmem::find(&bytes, &magic.repeat(2)) {
            Some(_) => Err(Error::input("it is several files joined end to end; name their folder or a glob instead")),
            None => Ok(()),
        }
    }
}

impl Read for OpenBlob {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let count = if most == 0 { 0 } else { self.file.read_at(self.position, &mut buffer[..most])? };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for OpenBlob {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
