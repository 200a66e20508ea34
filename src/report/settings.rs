//! What the user asks of the report tables, and which other files.

use std::path::PathBuf;

use crate::output::OutputFormat;

/// Where and how to write the report tables. They are described in `docs/reports.md`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    pub(crate) folder: PathBuf,
    pub(crate) format: OutputFormat,
    pub(crate) options: Vec<(String, String)>,
    pub(crate) most_files: Option<usize>,
    pub(crate) only_differences: bool,
}

impl Output {
    /// Replaces the report folders in `folder`, and touches nothing else there.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let format = OutputFormat::default();
        Self { folder: folder.into(), format, options: Vec::new(), most_files: None, only_differences: false }
    }

    /// The default is Parquet.
    pub fn format(mut self, format: OutputFormat) -> Self {
        self.format = format;
        self
    }

    /// Sets `compression`, or for CSV `header`, `sep`, `quote`, `escape`, `nullValue` or `escapeFormulas`.
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    /// Writes each table as at most this many files. 0, the default, sets no limit.
    pub fn max_files(mut self, count: usize) -> Self {
        self.most_files = (count > 0).then_some(count);
        self
    }

    /// Leaves the unique keys that match out of the row report.
    pub fn only_differences(mut self, only: bool) -> Self {
        self.only_differences = only;
        self
    }
}

/// A single file that a run can write. They are described in `docs/reports.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFile {
    /// What [`Report::html`](crate::Report::html) gives.
    Html,
    /// What [`Report::markdown`](crate::Report::markdown) gives.
    Markdown,
    /// What [`Report::junit`](crate::Report::junit) gives.
    Junit,
    /// A table with both sides of every key that is not matched. The file's name gives its format, which may be `.xlsx`.
    ChangedRows,
    /// The rows that make the target equal the source. The file's name gives its format.
    Patch,
}

impl OutputFile {
    pub(crate) const ALL: [Self; 5] = [Self::Html, Self::Markdown, Self::Junit, Self::ChangedRows, Self::Patch];

    /// Its field in a job file.
    pub(crate) fn field(self) -> &'static str {
        ["html", "markdown", "junit", "changed_rows", "patch"][self as usize]
    }

    /// Whether it holds the rows of one dataset, and not the result of the whole run.
    pub(crate) fn holds_rows(self) -> bool {
        matches!(self, Self::ChangedRows | Self::Patch)
    }

    pub(crate) fn flag(self) -> String {
        format!("--{}", self.field().replace('_', "-"))
    }
}
