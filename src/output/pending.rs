//! A single file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::streams;
use crate::error::{Error, Result};

const DRAFT_PREFIX: &str = ".rowdiff-";
const DRAFT_SUFFIX: &str = ".draft";

/// A file that is written under a temporary name, and renamed by `commit`. It is created before the work starts, so
/// that a path that cannot be written fails at once.
pub(crate) struct PendingFile {
    draft: Draft,
    /// The draft's name, and the one that it will take. A stream has neither, and is written directly.
    names: Option<(TempPath, PathBuf)>,
}

/// The temporary file, or the stream, that a [`PendingFile`] is written to.
#[derive(Clone)]
pub(crate) struct Draft {
    /// The path as the user gave it.
    pub(super) path: PathBuf,
    /// The file stays locked while this run lives, so that no other run takes it for abandoned.
    file: Option<Arc<File>>,
}

impl Draft {
    pub(super) fn open(&self) -> io::Result<File> {
        self.file.as_ref().map_or_else(|| streams::open(&self.path), |file| file.try_clone())
    }
}

impl PendingFile {
    pub fn create(path: &Path) -> Result<Self> {
        let failure = |cause| Error::output(path, cause);
        if path.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
            return Err(Error::output(path, "it is a folder"));
        }
        if streams::is_stream(path) {
            streams::check(path).map_err(failure)?;
            return Ok(Self { draft: Draft { path: path.into(), file: None }, names: None });
        }
        let real = streams::resolve(path);
        let (file, name) = new_draft(real.parent().unwrap_or(Path::new(""))).map_err(failure)?;
        keep_permissions(&real, &name);
        Ok(Self { draft: Draft { path: path.into(), file: Some(file.into()) }, names: Some((name, real)) })
    }

    pub fn draft(&self) -> Draft {
        self.draft.clone()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.draft.open().and_then(|mut file| file.write_all(bytes));
        written.map_err(|cause| Error::output(&self.draft.path, cause))
    }

    pub fn commit(self) -> Result<()> {
        let (Some((name, real)), Some(file)) = (self.names, &self.draft.file) else { return Ok(()) };
        let failure = |cause| Error::output(&self.draft.path, cause);
        // Otherwise a power cut could leave the new name on an empty file. Some network shares cannot sync.
        match file.sync_all() {
            Err(cause) if !matches!(cause.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => {
                Err(failure(cause))
            }
            _ => name.persist(real).map_err(|cause| failure(perhaps_in_use(cause.error))),
        }
    }
}

/// Removes the file that writing to `path` would have replaced, if it can.
pub(crate) fn remove_earlier(path: &Path) {
    if !streams::is_stream(path) {
        let _ = fs::remove_file(streams::resolve(path));
    }
}

/// Gives a file or a folder the permissions of the one that it replaces, so that what was private stays so. In a folder,
/// so do the files of the same names.
pub(crate) fn keep_permissions(earlier: &Path, new: &Path) {
    let Ok(metadata) = earlier.metadata() else { return };
    for entry in new.read_dir().into_iter().flatten().flatten() {
        keep_permissions(&earlier.join(entry.file_name()), &entry.path());
    }
    // Not every file system has permissions.
    let _ = fs::set_permissions(new, metadata.permissions());
}

/// Windows does not replace or move a file that another program has open, and says only that access is denied.
pub(crate) fn perhaps_in_use(cause: io::Error) -> io::Error {
    const SHARING_VIOLATION: i32 = 32;
    match cause.kind() == ErrorKind::PermissionDenied || cause.raw_os_error() == Some(SHARING_VIOLATION) {
        true if cfg!(windows) => io::Error::new(cause.kind(), format!("{cause}; close any program that has it open")),
        _ => cause,
    }
}

fn new_draft(folder: &Path) -> io::Result<(File, TempPath)> {
    fs::create_dir_all(folder)?;
    remove_abandoned_drafts(folder);
    loop {
        let mut builder = tempfile::Builder::new();
        let draft = builder.prefix(DRAFT_PREFIX).suffix(DRAFT_SUFFIX).make_in(folder, |name| File::create_new(name))?;
        // Another run may have removed the draft as abandoned before it was locked. A new one is then made.
        if draft.as_file().lock().is_err() || draft.path().try_exists()? {
            return Ok(draft.into_parts());
        }
    }
}

/// Removes the drafts that nobody has locked, which killed runs left behind.
fn remove_abandoned_drafts(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| name.starts_with(DRAFT_PREFIX) && name.ends_with(DRAFT_SUFFIX))
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
