//! The bytes of a file or a pipe.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, SystemTime};

use crate::error::{Error, Result};
use crate::input::format::part::changed_while_read;
use crate::runtime::{Block, Progress, Runtime, read_at};

const SPOOL_BLOCK: usize = 256 << 10;

pub(in crate::input) type Stream = Box<dyn Read + Send>;

/// Bytes that can be read again and again. It holds no file open, since a table may have thousands.
#[derive(Clone)]
pub(in crate::input) enum Blob {
    File(PathBuf, Stamp),
    /// What a pipe gave, for the formats that need more than one pass.
    Spooled(Arc<Vec<Block>>, u64),
}

/// Tells whether a file has been written to or replaced.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::input) struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and its change time, which a writer cannot set back.
    identity: (u64, i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = (0, 0, 0);
        Self { length: metadata.len(), modified: metadata.modified().ok(), identity }
    }
}

impl Blob {
    pub fn file(path: &Path, metadata: &Metadata) -> Self {
        Self::File(path.into(), Stamp::of(metadata))
    }

    pub fn spool(mut stream: Stream, runtime: &Runtime) -> Result<Self> {
        let (mut spill_writer, mut blocks, mut length, mut buffer) =
            (runtime.spill_writer(), Vec::new(), 0, Vec::new());
        while stream.by_ref().take(SPOOL_BLOCK as u64).read_to_end(&mut buffer).map_err(read_error)? > 0 {
            length += buffer.len() as u64;
            blocks.push(spill_writer.store(&buffer)?);
            buffer.clear();
        }
        Ok(Self::Spooled(blocks.into(), length))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::File(_, stamp) => stamp.length,
            Self::Spooled(_, length) => *length,
        }
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match self {
            Self::File(path, stamp) if path.metadata().map(|now| Stamp::of(&now)).ok() != Some(*stamp) => {
                Err(changed_while_read())
            }
            _ => Ok(()),
        }
    }

    pub fn open(&self) -> Result<OpenBlob> {
        self.check_unchanged()?;
        let backing = match self {
            Self::File(path, _) => Backing::File(File::open(path).map_err(read_error)?.into()),
            Self::Spooled(blocks, _) => Backing::Blocks(blocks.clone()),
        };
        Ok(OpenBlob { backing, length: self.len(), position: 0 })
    }
}

/// Clones share the file, and each has its own position.
#[derive(Clone)]
pub(in crate::input) struct OpenBlob {
    backing: Backing,
    pub length: u64,
    position: u64,
}

#[derive(Clone)]
enum Backing {
    File(Arc<File>),
    Blocks(Arc<Vec<Block>>),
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

    /// Where files were joined end to end, the last footer leaves about the others' length `unaccounted` for,
    /// and at that offset one file's closing `magic` meets the next one's opening one.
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
        let mut count = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        match &self.backing {
            _ if count == 0 => {}
            Backing::File(file) => read_at(file, self.position, &mut buffer[..count])?,
            Backing::Blocks(blocks) => {
                let (index, offset) =
                    (self.position / SPOOL_BLOCK as u64, (self.position % SPOOL_BLOCK as u64) as usize);
                let mut block = Vec::new();
                blocks[index as usize].read(&mut block).map_err(io::Error::other)?;
                count = (&block[offset..]).read(buffer)?;
            }
        }
        self.position += count as u64;
        Ok(count)
    }
}

/// A pipe, read by a thread of its own so that waiting for it can be cancelled.
pub(in crate::input) struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: io::Cursor<Vec<u8>>,
    progress: Progress,
}

impl Pipe {
    /// Standard input if there is no path.
    pub fn open(path: Option<PathBuf>, progress: Progress) -> Result<Self> {
        let (sender, chunks) = sync_channel(4);
        let pump = move || {
            let mut stream: Stream = match path.map(File::open) {
                None => Box::new(io::stdin()),
                Some(Ok(file)) => Box::new(file),
                Some(Err(cause)) => return drop(sender.send(Err(cause))),
            };
            loop {
                let mut chunk = Vec::with_capacity(64 << 10);
                let read = stream.by_ref().take(chunk.capacity() as u64).read_to_end(&mut chunk);
                if matches!(read, Ok(0)) || sender.send(read.map(|_| chunk)).is_err() {
                    return;
                }
            }
        };
        std::thread::Builder::new().spawn(pump).map_err(Error::resource)?;
        Ok(Self { chunks, chunk: io::Cursor::default(), progress })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.progress.check().map_err(io::Error::other)?;
            match self.chunks.recv_timeout(Duration::from_millis(50)) {
                Ok(chunk) => self.chunk = io::Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.chunk.read(buffer)
    }
}

/// The first `count` bytes of a stream, and the stream with those bytes still in it.
pub(in crate::input) fn peek(mut stream: Stream, count: usize) -> Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(count as u64).read_to_end(&mut head).map_err(read_error)?;
    Ok((head.clone(), Box::new(io::Cursor::new(head).chain(stream))))
}

/// Our own errors pass through readers wrapped in I/O errors, and come out as they went in.
pub(in crate::input) fn read_error(cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::input(format!("it is cut short ({cause}); export or copy it again")),
        _ => Error::input(format!("cannot read it: {cause}")),
    })
}
