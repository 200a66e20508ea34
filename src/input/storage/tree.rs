//! Files in folders, wherever they are.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::listing::Bytes;
use crate::error::Result;

/// A local file system, a bucket, or one file on the web.
pub(super) trait Tree {
    /// Whether `path` is a folder, and not a file. Fails with `NotFound` if it is neither.
    fn is_folder(&self, path: &Path) -> io::Result<bool>;

    /// Whether there is a folder at `path`.
    fn has_folder(&self, path: &Path) -> io::Result<bool>;

    /// Whether anything is at `path`, even something that cannot be read.
    fn has(&self, path: &Path) -> io::Result<bool> {
        match self.is_folder(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    /// The names in a folder, in any order.
    fn names(&self, folder: &Path) -> io::Result<Vec<OsString>>;

    fn bytes(&self, file: &Path) -> Result<Bytes>;

    /// The path from the root, with no links in it.
    fn real_path(&self, path: &Path) -> PathBuf {
        path.into()
    }

    /// The path or URL by which a user would name `path`.
    fn address(&self, path: &Path) -> PathBuf {
        path.into()
    }
}
