//! A stream's bytes, kept in scratch space for the formats that need more than one pass.

use std::io::{self, Read};
use std::sync::Arc;

use super::blob::{Blob, BlobSource, ReadAt};
use super::faults::read_error;
use super::stream::Stream;
use crate::error::Result;
use crate::runtime::{Block, Runtime};

const BLOCK_BYTES: u64 = 256 << 10;

struct Spool {
    blocks: Vec<Block>,
    length: u64,
}

pub(in crate::input) fn spool(mut stream: Stream, runtime: &Runtime) -> Result<Blob> {
    let (mut writer, mut spool, mut buffer) =
        (runtime.spill_writer(), Spool { blocks: Vec::new(), length: 0 }, Vec::new());
    while stream.by_ref().take(BLOCK_BYTES).read_to_end(&mut buffer).map_err(read_error)? > 0 {
        spool.length += buffer.len() as u64;
        spool.blocks.push(writer.store(&buffer)?);
        buffer.clear();
    }
    Ok(Blob::new(spool))
}

impl BlobSource for Spool {
    fn len(&self) -> u64 {
        self.length
    }

    fn is_spooled(&self) -> bool {
        true
    }

    fn open(self: Arc<Self>) -> Result<Arc<dyn ReadAt>> {
        Ok(self)
    }
}

impl ReadAt for Spool {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut block = Vec::new();
        self.blocks[(offset / BLOCK_BYTES) as usize].read(&mut block).map_err(io::Error::other)?;
        (&block[(offset % BLOCK_BYTES) as usize..]).read(buffer)
    }
}
