//! Bytes that can be read only once, from start to end.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, sync_channel};

use super::faults::read_error;
use crate::error::{Error, Result};
use crate::runtime::Progress;

pub(in crate::input) type Stream = Box<dyn Read + Send>;

/// The file that standard input is redirected from, if the system tells.
pub(crate) fn redirected_file() -> Option<PathBuf> {
    std::fs::canonicalize("/dev/stdin").ok().filter(|path| path.is_file())
}

/// A pipe, read by a thread of its own so that waiting for it can be cancelled.
pub(super) struct Pipe {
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
            let Some(chunk) = self.progress.wait_for(&self.chunks).map_err(io::Error::other)? else { break };
            self.chunk = io::Cursor::new(chunk?);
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
