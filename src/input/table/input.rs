//! The public description of a table to read: a path or an Arrow reader, with options.

use std::path::PathBuf;

use arrow::array::RecordBatchReader;

use crate::value::Type;

/// One of the two tables to compare.
#[non_exhaustive]
pub struct Input {
    pub(super) origin: Origin,
    pub(crate) options: Vec<(String, String)>,
    /// The input comes from a job file, so Spark's defaults hold, and an unknown option is only a note.
    pub(crate) in_job: bool,
    /// The types that `inferSchema` gives, if they are known already. Spark infers them once for all of a table's
    /// partitions.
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

    /// Another input with these options, at this path.
    pub(crate) fn at(&self, path: impl Into<PathBuf>) -> Self {
        Self { options: self.options.clone(), in_job: self.in_job, ..Self::path(path) }
    }

    /// The same input once more, if it has a path.
    pub(crate) fn repeated(&self) -> Option<Self> {
        self.as_path().map(|path| self.at(path))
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
