//! Comparisons and jobs: from the settings, through the engine, to a report.

mod dataset;

mod file;

mod key_file;
mod pass;
mod picks;
mod record;
mod run;
mod schedule;
mod sides;
mod stale;
mod suggest;
mod tables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) use dataset::Dataset;

#[cfg(feature = "cli")]
pub(crate) use run::for_any_table;
pub(crate) use stale::StaleFiles;

use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::input::Input;
use crate::report::{Output, OutputFile, Renderings, Report};
use crate::rules::Rules;
use crate::runtime::Resources;

/// A comparison of two tables.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "nothing is compared until `run`"]
pub struct Comparison {
    pub(crate) job: Job,
}

impl Comparison {
    /// Compares every column exactly, as multisets of whole rows until a [`key`](Self::key) is given. A database's table
    /// brings its primary key.
    pub fn new(source: Input, target: Input) -> Self {
        let name = source.stem().unwrap_or_else(|| "dataset".into());
        let dataset = Dataset::new(name, [source, target], Vec::new(), Rules::default());
        Self { job: Job::new(None, vec![dataset]) }
    }

    /// Pairs rows by these columns.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.job.datasets[0].keys.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Takes each side for a folder, a workbook or a schema, whose tables pair by name. The report has a dataset for each pair, and
    /// [`Report::tables_only_in`] has the rest. A key serves the tables that have its columns, unless it is written
    /// `TABLE:COLS`. See `docs/tables.md`.
    pub fn tables(mut self) -> Self {
        self.job.datasets[0].is_set = true;
        self
    }

    /// Like [`tables`](Self::tables), for some of them. Each item is a glob, `!glob` to leave tables out, or `SOURCE=TARGET`
    /// to pair two whose names differ. A list with no plain glob starts from all the tables.
    pub fn pick_tables(mut self, list: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.job.datasets[0].picks.extend(list.into_iter().map(Into::into));
        self.tables()
    }

    /// Names the dataset in the reports. The default is the source's file stem.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.job.datasets[0].name = name.into();
        self
    }

    /// Which columns to compare, and what to forgive.
    pub fn rules(mut self, rules: Rules) -> Self {
        self.job.datasets[0].rules = rules;
        self
    }

    /// The memory, threads and scratch space to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.job.resources = resources;
        self
    }

    /// Writes the report tables. Without this, no file is written.
    pub fn output(mut self, output: Output) -> Self {
        self.job.output = Some(output);
        self
    }

    /// Writes one more file of the result. See [`Job::write`].
    pub fn write(self, kind: OutputFile, path: impl Into<PathBuf>) -> Self {
        Self { job: self.job.write(kind, path) }
    }

    /// Sets an option of the patch's file, such as `dialect`.
    pub fn patch_option(mut self, name: &str, value: &str) -> Self {
        self.job.datasets[0].files.patch_options.push((name.into(), value.into()));
        self
    }

    /// Records each input file's BLAKE3, which takes one more read.
    pub fn checksums(self) -> Self {
        Self { job: self.job.checksums() }
    }

    /// The secret of a side that is a [fingerprint file](crate::Fingerprinter::out).
    pub fn secret_file(self, file: impl Into<PathBuf>) -> Self {
        Self { job: self.job.secret_file(file) }
    }

    /// Writes a job file for the same inputs. See [`Job::suggest`].
    pub fn suggest(self, job_file: impl Into<PathBuf>) -> Self {
        Self { job: self.job.suggest(job_file) }
    }

    /// Compares the tables. Differences are not an error: see [`Report::passed`].
    pub fn run(self) -> Result<Report> {
        self.job.run()
    }
}

/// Several comparisons with one set of reports, as a job file describes them. See `docs/jobs.md`.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "nothing is compared until `run`"]
pub struct Job {
    /// `None` for a single [`Comparison`], which fails as a whole if its dataset does.
    pub(crate) name: Option<String>,
    /// The real path of the job file, which no output may replace.
    file: Option<PathBuf>,
    pub(crate) datasets: Vec<Dataset>,
    pub(crate) output: Option<Output>,
    /// As the job file has it, for a suggested job to repeat.
    output_config: Option<serde_json::Map<String, serde_json::Value>>,
    resources: Resources,
    pub(crate) remarks: Remarks,
    suggestion: Option<PathBuf>,
    pub(crate) renderings: Renderings,
    /// The salt for masks, where several runs must share one.
    pub(crate) salt: Option<OsString>,
    /// The caller may make a page of the result, so that needs some of the rows.
    pub(crate) keeps_rows: bool,
}

impl Job {
    pub(crate) fn new(name: Option<String>, datasets: Vec<Dataset>) -> Self {
        let (file, output, output_config, resources, remarks, suggestion, renderings, salt) = Default::default();
        Self {
            name,
            file,
            datasets,
            output,
            output_config,
            resources,
            remarks,
            suggestion,
            renderings,
            salt,
            keeps_rows: false,
        }
    }

    /// Reads a job file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = |bytes: Vec<u8>| match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Self::from_json(&text),
            _ => Err(Error::usage("it is not UTF-8 text; a job file is JSON")),
        };
        let job =
            std::fs::read(path).map_err(Error::usage).and_then(read).map_err(|error| error.within(path.display()))?;
        Ok(Self { file: path.canonicalize().ok(), ..job })
    }

    /// Reads the text of a job file.
    pub fn from_json(text: &str) -> Result<Self> {
        file::parse(text)
    }

    /// The memory, threads and scratch space to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.resources = resources;
        self
    }

    /// Writes one more file of the result, in place of any other of its kind.
    ///
    /// The changed rows and the patch are written for each dataset, as soon as it has been compared. `{table}` in their
    /// path stands for its name.
    pub fn write(mut self, kind: OutputFile, path: impl Into<PathBuf>) -> Self {
        let (path, files) = (Some(path.into()), self.datasets.iter_mut().map(|dataset| &mut dataset.files));
        match kind {
            OutputFile::Html => self.renderings.html = path,
            OutputFile::Markdown => self.renderings.markdown = path,
            OutputFile::Junit => self.renderings.junit = path,
            OutputFile::ChangedRows => files.for_each(|files| files.changed_rows.clone_from(&path)),
            OutputFile::Patch => files.for_each(|files| files.patch.clone_from(&path)),
        }
        self
    }

    /// Records the BLAKE3 of every dataset's input files, which takes one more read.
    pub fn checksums(mut self) -> Self {
        self.datasets.iter_mut().for_each(|dataset| dataset.files.checksums = true);
        self
    }

    /// The secret of every fingerprint file among the inputs.
    pub fn secret_file(mut self, file: impl Into<PathBuf>) -> Self {
        let file = file.into();
        self.datasets.iter_mut().for_each(|dataset| dataset.files.secret_file = Some(file.clone()));
        self
    }

    /// Writes a job file for the same inputs, with the likely renames and the rules that forgive the forgivable causes.
    /// A dataset with renames is compared a second time, to find their causes.
    pub fn suggest(mut self, job_file: impl Into<PathBuf>) -> Self {
        self.suggestion = Some(job_file.into());
        self
    }

    /// Runs every dataset. One that cannot be read gets [`Status::Error`](crate::Status::Error), and the others
    /// still run. A failure to write, or an interruption, is an error of the whole job.
    pub fn run(self) -> Result<Report> {
        run::run(self)
    }
}

#[cfg(test)]
mod filter_tests;
#[cfg(test)]
mod fingerprint_tests;
#[cfg(test)]
mod rule_tests;
#[cfg(test)]
mod same_bytes_tests;
#[cfg(test)]
mod same_order_tests;
#[cfg(test)]
mod shortcut_tests;
#[cfg(test)]
mod tests;

#[cfg(test)]
mod generated;
