//! `rowdiff._native`, which the Python package is built on. Settings and results cross over as JSON.

mod fingerprint;
mod merge;
mod spark;
mod store;
mod swap;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatchReader;
use serde::Deserialize;

use crate::error::{Error, ErrorKind, Result};
use crate::exception::Exception;
use crate::input::Guess;
use crate::output::FolderNames;
use crate::runtime::parse_size;
use crate::{DatasetReport, Input, Job, Progress, Report, Resources};

/// Converts an error to a Python exception. This is not `From`, which would become part of the Rust API.
fn raise(error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Usage => "UsageError",
        ErrorKind::Input => "InputError",
        ErrorKind::Resource => "ResourceError",
        ErrorKind::Output => "OutputError",
        ErrorKind::Interrupted | ErrorKind::Internal => "InternalError",
    };
    let exception =
        |py: Python| Ok(PyErr::from_value(py.import("rowdiff._errors")?.call_method1(class, (error.to_string(),))?));
    Python::attach(exception).unwrap_or_else(|failure| failure)
}

fn from_json<'a, T: Deserialize<'a>>(json: &'a str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|cause| raise(Error::usage(cause)))
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

/// `rowdiff._sources.Source`.
#[derive(FromPyObject)]
struct Source {
    path: Option<PathBuf>,
    stream: Option<PyRecordBatchReader>,
    options: Vec<(String, String)>,
    surveys: Vec<String>,
    /// Each as JSON.
    exceptions: Vec<String>,
}

impl Source {
    fn into_input(self) -> PyResult<Input> {
        let mut input = match self.stream {
            Some(stream) => Input::arrow(stream.into_reader()?),
            None => Input::path(self.path.unwrap_or_default()),
        };
        input.options = self.options;
        crate::capture::recognise_store(&mut input);
        input.remarks = self.exceptions.iter().map(|json| from_json::<Exception>(json)).collect::<PyResult<_>>()?;
        let guesses = Guess::merged(self.surveys.iter().map(|survey| from_json(survey)).collect::<PyResult<_>>()?);
        input.inferred_types = (!guesses.is_empty()).then(|| guesses.iter().map(Guess::kind).collect());
        Ok(input)
    }
}

/// `rowdiff._settings.Limits`.
#[derive(FromPyObject)]
struct Limits {
    memory: Option<String>,
    threads: Option<usize>,
    temp_dir: Option<PathBuf>,
}

impl Limits {
    fn resources(self) -> Result<Resources> {
        let memory = self.memory.as_deref().map(parse_size).transpose()?;
        let resources = memory.into_iter().fold(Resources::default(), Resources::memory);
        let resources = self.threads.into_iter().fold(resources, Resources::threads);
        Ok(self.temp_dir.into_iter().fold(resources, Resources::temp_dir))
    }

    /// Runs `work` on another thread, so that this one can release the GIL and still run Python's signal handlers.
    fn run<T: Send>(self, py: Python, work: impl FnOnce(Resources) -> Result<T> + Send) -> PyResult<T> {
        let progress = Progress::default();
        let resources = self.resources().map_err(raise)?.progress(progress.clone());
        py.detach(|| {
            std::thread::scope(|scope| {
                let (sender, results) = mpsc::channel();
                scope.spawn(move || drop(sender.send(work(resources))));
                loop {
                    match results.recv_timeout(Duration::from_millis(50)) {
                        Ok(result) => return result.map_err(raise),
                        Err(RecvTimeoutError::Disconnected) => return Err(raise(Error::internal("a thread ended"))),
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(|py| py.check_signals()).inspect_err(|_| progress.cancel())?
                        }
                    }
                }
            })
        })
    }
}

/// A job, whose first datasets read `inputs` in place of their own.
fn job_with(config: &str, inputs: Vec<[Source; 2]>) -> PyResult<Job> {
    let mut job = Job::from_json(config).map_err(raise)?;
    for (dataset, [source, target]) in job.datasets.iter_mut().zip(inputs) {
        dataset.inputs = [source.into_input()?, target.into_input()?];
        Input::share_options(&mut dataset.inputs);
    }
    Ok(job)
}

/// Runs a job. A `lone` comparison has no job name, in its result or in its folder, and its dataset's failure is
/// raised.
#[pyfunction]
#[pyo3(signature = (config, inputs, limits, *, lone = false, salt = None, with_rows = false))]
fn run(
    py: Python,
    config: &str,
    inputs: Vec<[Source; 2]>,
    limits: Limits,
    lone: bool,
    salt: Option<OsString>,
    with_rows: bool,
) -> PyResult<String> {
    let mut job = job_with(config, inputs)?;
    (job.salt, job.keeps_rows) = (salt, with_rows);
    if lone {
        job.name = None;
        job.output.iter_mut().for_each(|output| _ = output.folder.as_mut().map(PathBuf::pop));
    }
    limits.run(py, |resources| {
        let report = job.resources(resources).run()?;
        let mut json = serde_json::to_value(&report).map_err(Error::internal)?;
        report
            .datasets
            .iter()
            .enumerate()
            .try_for_each(|(index, own)| add_what_is_shown(own, &mut json["datasets"][index]))?;
        to_json(&json)
    })
}

/// Adds what the summary and the page need beyond the JSON of `--json`.
fn add_what_is_shown(dataset: &DatasetReport, json: &mut serde_json::Value) -> Result<()> {
    if let Some(listing) = &dataset.listing {
        json["listing"] = listing.to_json()?;
    }
    let Some(keyed) = &dataset.by_found_key else { return Ok(()) };
    json["by_found_key"] = serde_json::to_value(keyed).map_err(Error::internal)?;
    add_what_is_shown(keyed, &mut json["by_found_key"])
}

/// The rows that the keyword `show` asked for.
#[pyfunction]
fn rows(report: &str) -> PyResult<String> {
    let mut text = String::new();
    let mut add = |lines: &str| {
        text += lines;
        Ok(())
    };
    from_json::<Report>(report)?.write_rows(Default::default(), &mut add).map_err(raise)?;
    Ok(text)
}

#[pyfunction]
fn summary(report: &str) -> PyResult<String> {
    Ok(from_json::<Report>(report)?.summary())
}

#[pyfunction]
fn html(report: &str) -> PyResult<String> {
    Ok(from_json::<Report>(report)?.html())
}

#[pyfunction]
fn markdown(report: &str) -> PyResult<String> {
    Ok(from_json::<Report>(report)?.markdown())
}

#[pyfunction]
fn junit(report: &str) -> PyResult<String> {
    Ok(from_json::<Report>(report)?.junit())
}

/// The name that a comparison of this table gets, unless it is given one.
#[pyfunction]
fn stem(source: Source) -> PyResult<Option<String>> {
    Ok(source.into_input()?.stem())
}

/// The folders that these names get, side by side.
#[pyfunction]
fn folder_names(names: Vec<String>) -> Vec<String> {
    let mut folders = FolderNames::default();
    names.iter().map(|name| folders.claim(name)).collect()
}

#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::run_command(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::fingerprint::fingerprint;
    #[pymodule_export]
    use super::spark::{
        Router, check_option, concluded, could_be_data, failed, merged, outline, read_json, survey, write_error,
        write_renderings, write_totals,
    };
    #[pymodule_export]
    use super::store::{capture, store};
    #[pymodule_export]
    use super::swap::{Staging, replaced_folders};
    #[pymodule_export]
    use super::{folder_names, html, junit, markdown, rows, run, run_command, stem, summary};

    #[pymodule_init]
    fn init(module: &super::Bound<'_, super::PyModule>) -> super::PyResult<()> {
        use pyo3::prelude::*;
        let python = module.py().import("sys")?.getattr("executable")?.extract();
        python.into_iter().for_each(|python| _ = crate::input::PYTHON.set(python));
        Ok(())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
