//! The files that a table was read from, for the record of a run.

use super::opened::Table;
use crate::error::Result;
use crate::input::storage::{Blob, read_error};
use crate::runtime::{Queue, Runtime};

/// The bytes that are hashed between two looks for an interruption.
const HASHED_AT_ONCE: u64 = 1 << 20;

impl Table {
    /// Each file's name in messages, and its size. A pipe or a caller's batches are no file.
    pub fn file_sizes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.stored_files().map(|(name, blob)| (name, blob.len()))
    }

    /// The BLAKE3 of each of those files, in hex.
    pub fn checksums(&self, runtime: &Runtime) -> Result<Vec<String>> {
        let queue = Queue::new(self.stored_files().enumerate());
        let shares = runtime.on_each_thread(|| {
            let mut share = Vec::new();
            while let Some((index, (name, blob))) = queue.next(runtime)? {
                share.push((index, checksum(blob, runtime).map_err(|error| error.within(name))?));
            }
            Ok(share)
        })?;
        // A checksum must be that of the bytes that were compared.
        self.check_unchanged()?;
        let mut all = shares.concat();
        all.sort();
        Ok(all.into_iter().map(|(_, checksum)| checksum).collect())
    }

    fn stored_files(&self) -> impl Iterator<Item = (&str, &Blob)> {
        let parts = self.parts_to_read();
        parts.filter_map(|part| {
            Some((&*part.name, part.blob.as_ref().map(Blob::stored).filter(|blob| !blob.is_spooled())?))
        })
    }
}

fn checksum(blob: &Blob, runtime: &Runtime) -> Result<String> {
    let (mut file, mut hasher) = (blob.open()?, blake3::Hasher::new());
    for _ in 0..blob.len().div_ceil(HASHED_AT_ONCE) {
        runtime.progress.check()?;
        hasher.update_reader(std::io::Read::take(&mut file, HASHED_AT_ONCE)).map_err(read_error)?;
    }
    Ok(hasher.finalize().to_string())
}
