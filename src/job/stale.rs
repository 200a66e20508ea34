//! The files that would go on telling of an earlier run if this one failed.

use crate::error::Result;
use crate::output::{Guard, is_stream, remove_earlier};
use crate::report::{NamedFile, RenderedFile, Report, RowFile};

pub(crate) struct StaleFiles {
    /// That of the job, or of its only dataset.
    name: String,
    files: Vec<NamedFile>,
}

impl StaleFiles {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), files: Vec::new() }
    }

    /// Adds those of the files that may be written.
    pub fn add(&mut self, files: impl IntoIterator<Item = NamedFile>, guard: &Guard) {
        self.files.extend(files.into_iter().filter(|(_, path)| guard.check(path).is_ok()));
    }

    /// Leaves alone the files that this run has written.
    pub fn spare(&mut self, written: &[NamedFile]) {
        self.files.retain(|file| !written.contains(file));
    }

    /// Makes the renderings say ERROR until the run ends, since a run that is killed can write nothing.
    pub fn mark_unfinished(&self) -> Result<()> {
        let mut renderings = self.files.iter().filter(|(kind, path)| !kind.holds_rows() && !is_stream(path));
        let report = Report::of_error(&self.name, "the run has not ended");
        renderings.try_for_each(|(kind, path)| RenderedFile::create(*kind, path)?.write(&report))
    }

    /// Makes the renderings tell of the error. The files of rows are removed, and so is a rendering that cannot be written.
    pub fn retract(&self, error: &str) {
        let report = Report::of_error(&self.name, error);
        for (kind, path) in &self.files {
            if kind.holds_rows() {
                RowFile::remove_earlier(path);
            } else if RenderedFile::create(*kind, path).and_then(|file| file.write(&report)).is_err() {
                remove_earlier(path);
            }
        }
    }
}
