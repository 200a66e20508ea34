//! The local file system.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::blob::{Blob, BlobSource, Confirmation, ReadAt};
use super::faults::{changed_while_read, read_error};
use super::listing::Bytes;
use super::stream::Pipe;
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::runtime::{Progress, read_at};

pub(super) struct LocalFiles(pub Progress);

impl Tree for LocalFiles {
    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        path.metadata().map(|metadata| metadata.is_dir())
    }

    fn has_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(path.is_dir())
    }

    fn has(&self, path: &Path) -> io::Result<bool> {
        // No file has the name of a glob that is too long for one, or that Windows does not allow.
        let is_absent =
            |cause: io::Error| matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename);
        Ok(!path.symlink_metadata().is_err_and(is_absent))
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn bytes(&self, file: &Path) -> Result<Bytes> {
        file_bytes(file, &file.metadata().map_err(Error::input)?, &self.0)
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_default()
    }
}

/// Whatever is not a regular file is read as a pipe.
pub(in crate::input) fn file_bytes(path: &Path, metadata: &Metadata, progress: &Progress) -> Result<Bytes> {
    Ok(match metadata.is_file() {
        true => Bytes::Blob(Blob::new(LocalFile { path: path.into(), stamp: Stamp::of(metadata) })),
        false => Bytes::Stream(Box::new(Pipe::open(Some(path.into()), progress.clone())?)),
    })
}

struct LocalFile {
    path: PathBuf,
    stamp: Stamp,
}

/// Tells whether a file has been written to or replaced.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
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

impl BlobSource for LocalFile {
    fn len(&self) -> u64 {
        self.stamp.length
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn confirm(&self) -> Confirmation<'_> {
        let is_same = self.path.metadata().is_ok_and(|now| Stamp::of(&now) == self.stamp);
        Box::new(move || if is_same { Ok(()) } else { Err(changed_while_read()) })
    }

    fn open(self: Arc<Self>) -> Result<Arc<dyn ReadAt>> {
        self.confirm()()?;
        Ok(Arc::new(File::open(&self.path).map_err(read_error)?))
    }
}

impl ReadAt for File {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        read_at(self, offset, buffer).map(|()| buffer.len())
    }

    fn append(&self, range: Range<u64>, out: &mut Vec<u8>) -> Option<io::Result<usize>> {
        let mut file = self;
        Some(file.seek(SeekFrom::Start(range.start)).and_then(|_| file.take(range.end - range.start).read_to_end(out)))
    }
}
