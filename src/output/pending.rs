//! A single file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::{disk, streams};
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
        disk::keep_permissions(&name, &real);
        Ok(Self { draft: Draft { path: path.into(), file: Some(file.into()) }, names: Some((name, real)) })
    }

    pub fn draft(&self) -> Draft {
        self.draft.clone()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_with(|write| write(bytes))
    }

    /// Writes all that `fill` passes on.
    pub fn write_with(&self, fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>) -> Result<()> {
        let failure = |cause| Error::output(&self.draft.path, cause);
        let mut file = io::BufWriter::new(self.draft.open().map_err(failure)?);
        fill(&mut |bytes| file.write_all(bytes).map_err(failure))?;
        file.flush().map_err(failure)
    }

    pub fn commit(self) -> Result<()> {
        let Some((name, real)) = self.names else { return Ok(()) };
        let moved = disk::ready(&name, &real).and_then(|()| disk::rename(&name, &real));
        moved
            .and_then(|()| disk::sync(real.parent().unwrap_or(&real)))
            .map_err(|cause| Error::output(&self.draft.path, cause))
    }
}

/// Removes the file that writing to `path` would have replaced, if it can.
pub(crate) fn remove_earlier(path: &Path) {
    if !streams::is_stream(path) {
        let _ = fs::remove_file(streams::resolve(path));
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
