//! A table as its user names it.

use std::path::PathBuf;

use arrow::array::RecordBatchReader;

use crate::value::Type;

/// One of the two tables to compare.
#[non_exhaustive]
pub struct Input {
    pub(super) origin: Origin,
    pub(crate) options: Vec<(String, String)>,
    /// From a job file: Spark's defaults hold, and an unknown option is only a note.
    pub(crate) in_job: bool,
    /// By column: what `inferSchema` gives, if that is known already, as when the input is a share of a table.
    pub(crate) inferred_types: Option<Vec<Option<Type>>>,
}

pub(super) enum Origin {
    Path(PathBuf),
    Batches(Box<dyn RecordBatchReader + Send>),
}

impl Input {
    /// A file, a folder, a glob or a pipe; `-` is standard input.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::of(Origin::Path(path.into()))
    }

    /// Arrow batches, which are read once.
    pub fn arrow(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::of(Origin::Batches(Box::new(reader)))
    }

    fn of(origin: Origin) -> Self {
        Self { origin, options: Vec::new(), in_job: false, inferred_types: None }
    }

    /// Sets a reading option, such as `sep`, `nullValue` or `timeZone`. They are listed in `docs/inputs.md`.
    /// Each `nullValue` adds to the earlier ones.
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    pub(crate) fn as_path(&self) -> Option<&std::path::Path> {
        match &self.origin {
            Origin::Path(path) => Some(path),
            Origin::Batches(_) => None,
        }
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Input").field("path", &self.as_path()).field("options", &self.options).finish_non_exhaustive()
    }
}
