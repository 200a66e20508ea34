//! Inputs as streams of Arrow batches, cut into pieces that threads decode at the same time.
//!
//! An [`Input`] opens as a [`Table`] of one or more parts: files, a pipe, or a caller's batches.
//! A [`Scan`] reads every piece once, and keeps what it needs to read chosen rows again.

mod format;
mod storage;
mod table;

use std::path::PathBuf;

use arrow::array::RecordBatchReader;
pub(crate) use format::dialect::DIALECT_HINT;
pub(crate) use format::options::{Format, ReadOptions};
pub(crate) use format::part::{Size, all_dropped};
pub(crate) use storage::local::{glob_matches, local_path, shown_path};
pub(crate) use table::scan::{Scan, Scanned};
pub(crate) use table::{ROW_NUMBER, Table, TextTraits};

pub(crate) const MOST_COLUMNS: usize = 20_000;

/// One of the two tables to compare.
#[non_exhaustive]
pub struct Input {
    pub(crate) origin: Origin,
    pub(crate) options: Vec<(String, String)>,
    /// From a job file: Spark's defaults hold, and an unknown option is only a note.
    pub(crate) in_job: bool,
    /// As [`ReadOptions`] has them.
    pub(crate) discreet: bool,
    pub(crate) ignores_annotations: bool,
    pub(crate) awaits_names: bool,
    /// A pipe must be kept, since it will be surveyed before it is read.
    pub(crate) is_read_twice: bool,
    /// If the input is a share of a table: what each share showed of every column, to infer types from.
    pub(crate) surveys: Vec<Vec<table::infer::Guess>>,
    /// Likewise for JSON, whose shares may lack some fields.
    pub(crate) json_fields: format::json::JsonFields,
}

pub(crate) enum Origin {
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
        Self {
            origin,
            options: Vec::new(),
            in_job: false,
            discreet: false,
            ignores_annotations: false,
            awaits_names: false,
            is_read_twice: false,

            surveys: Vec::new(),
            json_fields: Vec::new(),
        }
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
