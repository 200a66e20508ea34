//! A `.rowdiff` file: a header, blocks of rows and a trailer, each in a frame with a checksum of all before it.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::encoding::take_values;
use super::header::Header;
use crate::cell::Cells;
use crate::error::{Error, Result};
use crate::exception::Exception;
use crate::input::{FINGERPRINT_MAGIC, Input};
use crate::output::PendingFile;
use crate::row::Digest;
use crate::runtime::Runtime;

const FORMAT: u32 = 1;
const CHECKSUM_BYTES: usize = 16;
pub(super) const CHECK_BYTES: usize = 2;
const BLOCK_BYTES: usize = 256 << 10;
/// Room for the header of the widest table.
const MOST_FRAME_BYTES: usize = 8 << 20;

/// What is kept of a row.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    /// Its encoded values or, with a secret, their digest.
    pub key: &'a [u8],
    pub digest: &'a Digest,
    /// One for each of the columns that are not the key, or none.
    pub checks: &'a [u8],
}

#[derive(Serialize, Deserialize)]
pub(super) struct Trailer {
    pub fingerprint: String,
    pub rows: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub malformed_rows: u64,
    /// What its reading left out or found ambiguous. Its choice of columns and its rules are in the header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<Exception>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

pub(super) struct FileWriter {
    path: PathBuf,
    is_secret: bool,
    out: Mutex<(PendingFile, blake3::Hasher)>,
}

/// One thread's rows that are not yet in the file.
#[derive(Default)]
pub(super) struct Block {
    rows: u32,
    hashes: Vec<u8>,
    keys: Vec<u8>,
}

impl FileWriter {
    pub fn create(path: &Path, is_secret: bool) -> Result<Self> {
        Ok(Self { path: path.into(), is_secret, out: (PendingFile::create(path)?, blake3::Hasher::new()).into() })
    }

    pub fn begin(&self, header: &Header) -> Result<()> {
        let start = [FINGERPRINT_MAGIC, &FORMAT.to_le_bytes()].concat();
        self.frame(start, &serde_json::to_vec(header).map_err(Error::internal)?)
    }

    fn frame(&self, mut bytes: Vec<u8>, payload: &[u8]) -> Result<()> {
        let length = u32::try_from(payload.len()).map_err(|cause| Error::output(&self.path, cause))?;
        bytes.extend(length.to_le_bytes().iter().chain(payload));
        let (file, hasher) = &mut *self.out.lock();
        let checksum = hasher.update(&bytes).finalize();
        hasher.update(&checksum.as_bytes()[..CHECKSUM_BYTES]);
        bytes.extend_from_slice(&checksum.as_bytes()[..CHECKSUM_BYTES]);
        file.write(&bytes)
    }

    pub fn push(&self, entry: Entry, block: &mut Block) -> Result<()> {
        block.rows += 1;
        block.hashes.extend_from_slice(entry.digest);
        block.hashes.extend_from_slice(entry.checks);
        block.keys.extend_from_slice(entry.key);
        if block.hashes.len() + block.keys.len() >= BLOCK_BYTES { self.flush(block) } else { Ok(()) }
    }

    pub fn flush(&self, block: &mut Block) -> Result<()> {
        let Block { rows: rows @ 1.., mut hashes, mut keys } = std::mem::take(block) else { return Ok(()) };
        // In a sorted table, a row's place would tell its key.
        if self.is_secret {
            let [width, key_width] = [&hashes, &keys].map(|all| all.len() / rows as usize);
            let mut order: Vec<usize> = (0..rows as usize).collect();
            order.sort_unstable_by_key(|row| &hashes[row * width..][..width]);
            let sorted =
                |all: &[u8], width: usize| order.iter().flat_map(|row| &all[row * width..][..width]).copied().collect();
            (hashes, keys) = (sorted(&hashes, width), sorted(&keys, key_width));
        }
        let keys = zstd::bulk::compress(&keys, 1).map_err(|cause| Error::output(&self.path, cause))?;
        self.frame(Vec::new(), &[&rows.to_le_bytes()[..], &hashes, &keys].concat())
    }

    pub fn commit(self, trailer: &Trailer) -> Result<()> {
        self.frame(Vec::new(), &[])?;
        self.frame(Vec::new(), &serde_json::to_vec(trailer).map_err(Error::internal)?)?;
        self.out.into_inner().0.commit()
    }
}

pub(super) struct FileReader {
    pub header: Header,
    pub name: String,
    pub bytes: u64,
    frames: Mutex<Frames>,
}

struct Frames {
    file: BufReader<Box<dyn Read + Send>>,
    hasher: blake3::Hasher,
    bytes: u64,
    most_bytes: usize,
    has_blocks: bool,
}

fn damaged() -> Error {
    Error::input("the fingerprint file is damaged or cut short; copy it again, as binary")
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => damaged(),
        _ => Error::input(format!("cannot read it: {cause}")).caused_by(cause),
    }
}

impl Frames {
    fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact(&mut bytes).map_err(unreadable)?;
        self.hasher.update(&bytes);
        Ok(bytes)
    }

    fn number(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4)?.as_chunks().0[0]))
    }

    fn next(&mut self) -> Result<Vec<u8>> {
        let payload = match self.number()? as usize {
            length if length as u64 > self.bytes.saturating_sub(self.hasher.count()) => return Err(damaged()),
            length if length > self.most_bytes => {
                return Err(Error::resource("the fingerprint file is damaged, or has a key that needs more --memory"));
            }
            length => self.take(length)?,
        };
        let expected = self.hasher.finalize();
        if self.take(CHECKSUM_BYTES)? == expected.as_bytes()[..CHECKSUM_BYTES] { Ok(payload) } else { Err(damaged()) }
    }

    fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&self.next()?).map_err(|_| damaged())
    }

    fn block(&mut self) -> Result<Option<Vec<u8>>> {
        let block = self.has_blocks.then(|| self.next()).transpose();
        self.has_blocks = matches!(&block, Ok(Some(block)) if !block.is_empty());
        Ok(block?.filter(|_| self.has_blocks))
    }
}

impl FileReader {
    pub fn open(input: &Input, redact: bool, runtime: &Runtime) -> Result<Self> {
        let ((file, bytes), name) = (input.whole_file(redact, runtime)?, input.shown(redact));
        let most_bytes = runtime.budget.largest_record() + MOST_FRAME_BYTES;
        let mut frames =
            Frames { file: BufReader::new(file), hasher: blake3::Hasher::new(), bytes, most_bytes, has_blocks: true };
        let mut header = || {
            if frames.take(FINGERPRINT_MAGIC.len())? != FINGERPRINT_MAGIC {
                return Err(Error::input("it is not a fingerprint file; `rowdiff fingerprint --out` makes those"));
            }
            match frames.number()? {
                ..=FORMAT => frames.json(),
                format => Err(Error::usage(format!(
                    "it is a fingerprint file of format {format}, which is newer than this rowdiff knows; upgrade rowdiff"
                ))),
            }
        };
        Ok(Self { header: header().map_err(|error| error.within(&name))?, name, bytes, frames: frames.into() })
    }

    /// Passes on the rows of the blocks that no other thread takes, and counts them.
    pub fn read(&self, runtime: &Runtime, mut each: impl FnMut(Entry) -> Result<()>) -> Result<u64> {
        let Header { key, has_cells, secret_id, .. } = &self.header;
        let width = size_of::<Digest>() + if *has_cells { CHECK_BYTES * self.header.values().count() } else { 0 };
        let (mut count, most_bytes, damaged) = (0, self.frames.lock().most_bytes, || damaged().within(&self.name));
        while runtime.should_continue()? {
            let Some(block) = self.frames.lock().block().map_err(|error| error.within(&self.name))? else { break };
            let (&rows, rest) = block.split_first_chunk().ok_or_else(damaged)?;
            let rows = u32::from_le_bytes(rows) as usize;
            let (hashes, packed) = rest.split_at_checked(rows.saturating_mul(width)).ok_or_else(damaged)?;
            let length = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().ok_or_else(damaged)?;
            runtime.budget.check_record((length as usize).saturating_sub(BLOCK_BYTES))?;
            let keys = zstd::bulk::decompress(packed, most_bytes.min(length as usize)).map_err(|_| damaged())?;
            let mut keys = Cells(&keys);
            for (digest, checks) in hashes.chunks(width).filter_map(<[u8]>::split_first_chunk) {
                let key = match secret_id.is_some() && !key.is_empty() {
                    true => keys.0.split_off(..size_of::<Digest>()).ok_or_else(damaged)?,
                    false => take_values(&mut keys, key.len()).ok_or_else(damaged)?,
                };
                each(Entry { key, digest, checks })?;
            }
            count += rows as u64;
        }
        Ok(count)
    }

    /// Checks its end, once `rows` have been read. Also returns the BLAKE3 of the whole file.
    pub fn finish(&self, rows: u64) -> Result<(Trailer, String)> {
        let frames = &mut *self.frames.lock();
        let is_whole = |trailer: &Trailer, read: u64| trailer.rows == rows && read == self.bytes;
        match frames.json() {
            Ok(trailer) if is_whole(&trailer, frames.hasher.count()) => {
                Ok((trailer, frames.hasher.finalize().to_string()))
            }
            other => Err(other.err().unwrap_or_else(damaged).within(&self.name)),
        }
    }
}
