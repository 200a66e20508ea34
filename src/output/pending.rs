//! A single file that appears whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, Result};

/// Made before the work starts, so that a path that cannot be written fails at once.
pub(crate) struct PendingFile {
    path: PathBuf,
    /// Absent for a device or a pipe, which is written directly.
    draft: Option<TempPath>,
}

impl PendingFile {
    pub fn create(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::output(path, "it is a folder"));
        }
        if path.exists() && !path.is_file() {
            return Ok(Self { path: path.into(), draft: None });
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = real.parent().unwrap_or(Path::new(""));
        let draft = std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(".rowdiff-").make_in(folder, |name| File::create_new(name)));
        Ok(Self { draft: Some(draft.map_err(|cause| Error::output(path, cause))?.into_temp_path()), path: real })
    }

    /// Where to write for now.
    pub fn draft(&self) -> &Path {
        self.draft.as_deref().unwrap_or(&self.path)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        File::create(self.draft())
            .and_then(|mut file| file.write_all(bytes))
            .map_err(|cause| Error::output(&self.path, cause))
    }

    pub fn commit(self) -> Result<()> {
        self.draft
            .map_or(Ok(()), |draft| draft.persist(&self.path).map_err(|cause| Error::output(&self.path, cause.error)))
    }
}
