//! What the user asks of the report tables, and which other files.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::input::local_path;
use crate::options::{Command, Pairs, flag, options};
use crate::output::OutputFormat;
use crate::wording::quoted;

const OF_JOBS: &[Command] = &[Command::Compare, Command::Run];

options! {
    /// Where and how to write the report tables. They are described in `docs/reports.md`.
    #[non_exhaustive]
    pub struct Output {
        /// Write the report tables into this folder. A job adds its own name to it
        folder: Option<PathBuf> = flag("--out", "DIR", "Output").in_job("output_dir").on_spark(),
        /// Their format: parquet, which is the default, csv or json
        format: Option<String> = flag("--out-format", "FORMAT", "Output").in_job("output_file_format").on_spark(),
        /// An option for them or for the patch, such as compression=zstd or dialect=postgres-csv
        options: Pairs = flag("--out-option", "NAME=VALUE", "Output").in_job("spark_options").on_spark(),
        /// Write each as at most N files, if N is above 0
        most_files: Option<i64> = flag("--no-of-partitions", "N", "Output").of(&[]).on_spark(),
        /// Leave the unique keys that match out of the row report
        only_differences: bool = flag("--only-differences", "", "Output").on_spark();
    }
}

options! {
    /// The files that are made from the result of a whole run.
    pub(crate) struct Renderings {
        /// Write the result as one self-contained web page
        html: Option<PathBuf> = flag("--html", "FILE", "Output").of(OF_JOBS).on_spark(),
        /// Write the summary as Markdown, for a pull request
        markdown: Option<PathBuf> = flag("--markdown", "FILE", "Output").of(OF_JOBS).on_spark(),
        /// Write JUnit XML, with a test case for each table
        junit: Option<PathBuf> = flag("--junit", "FILE", "Output").of(OF_JOBS).on_spark();
    }
}

options! {
    /// The files that a dataset reads or writes, beside its tables.
    pub(crate) struct DatasetFiles {
        /// Write the rows that differ, as .parquet, .csv, .jsonl or .xlsx
        changed_rows: Option<PathBuf> = flag("--changed-rows", "FILE", "Output").of(OF_JOBS),
        /// Write the inserts, updates and deletes that make the target equal the source, as a table or as .sql
    patch: Option<PathBuf> = flag("--patch", "FILE", "Output").of(OF_JOBS),
        /// Print so many of the rows that differ, or all
    show: Option<String> = flag("--show", "N", "Output").of(OF_JOBS),
    /// The output options of the patch
        patch_options: Pairs = flag("--patch-options", "NAME=VALUE", "Output").of(&[]),
        /// Record each input file's BLAKE3 in the JSON and on the page
        checksums: bool = flag("--checksums", "", "Output").of(OF_JOBS),
        /// The secret that a side's .rowdiff file was made with
        secret_file: Option<PathBuf> = flag("--secret-file", "FILE", "Reading").of(OF_JOBS);
    }
}

/// A single file, with its path as it was given.
pub(crate) type NamedFile = (OutputFile, PathBuf);

fn given<const N: usize>(paths: [(OutputFile, &Option<PathBuf>); N]) -> Vec<NamedFile> {
    paths.into_iter().filter_map(|(kind, path)| Some((kind, local_path(path.as_ref()?)))).collect()
}

impl Renderings {
    pub fn files(&self) -> Vec<NamedFile> {
        given([
            (OutputFile::Html, &self.html),
            (OutputFile::Markdown, &self.markdown),
            (OutputFile::Junit, &self.junit),
        ])
    }
}

impl DatasetFiles {
    pub fn of_rows(&self) -> Vec<NamedFile> {
        given([(OutputFile::ChangedRows, &self.changed_rows), (OutputFile::Patch, &self.patch)])
    }

    /// How many rows the summary is to show.
    pub fn shown_rows(&self) -> Result<u64> {
        let count = |text: &String| if text.trim() == "all" { Some(u64::MAX) } else { text.trim().parse().ok() };
        let wrong = |text: &String| Error::usage(format!("--show takes a number of rows or all, not {}", quoted(text)));
        self.show.as_ref().map_or(Ok(0), |text| count(text).ok_or_else(|| wrong(text)))
    }

    pub fn secret(&self) -> Option<PathBuf> {
        self.secret_file.as_ref().map(local_path)
    }
}

impl Output {
    pub(crate) fn root(&self) -> PathBuf {
        local_path(self.folder.clone().unwrap_or_default())
    }

    /// Replaces the report folders in `folder`, and touches nothing else there.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..Self::default() }
    }

    /// The default is Parquet.
    pub fn format(mut self, format: OutputFormat) -> Self {
        self.format = Some(format!("{format:?}").to_lowercase());
        self
    }

    /// Sets `compression`, or for CSV `header`, `sep`, `quote`, `escape`, `nullValue` or `escapeFormulas`.
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    /// Writes each table as at most this many files. 0, the default, sets no limit.
    pub fn max_files(mut self, count: usize) -> Self {
        self.most_files = count.try_into().ok();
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
