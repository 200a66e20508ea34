//! `rowdiff compare` and `rowdiff run`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{COMPARE, Declared, RUN, ResourceFlags, columns, settings, with_options};
use super::terminal::{Terminal, print, print_json, print_with_rows, remark};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::job::{Comparison, Job};
use crate::options::Options;
use crate::report::{DatasetFiles, Output, Renderings, Report, Status};
use crate::rules::Rules;
use crate::wording::{column_names, listed};

#[derive(Args)]
pub(super) struct CompareCommand {
    /// A file, folder, glob, pipe, URL, database URI or .rowdiff file, or - for standard input
    source: PathBuf,
    /// The table to hold against it
    target: PathBuf,
    /// Pair rows by these columns, comma-separated [default: a key is found]
    #[arg(short, long, value_name = "COLS")]
    key: Vec<String>,
    /// Compare the tables of two folders, schemas or workbooks. LIST has globs, !glob and SOURCE=TARGET
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    tables: Vec<String>,
    #[command(flatten)]
    rules: Declared<Rules, COMPARE>,
    /// A reading option for both sides, such as sep=';', nullValue=NULL or timeZone=Europe/Paris
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Reading")]
    option: Vec<String>,
    /// A reading option for the source
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Reading")]
    source_option: Vec<String>,
    /// A reading option for the target
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Reading")]
    target_option: Vec<String>,
    #[command(flatten)]
    pub display: DisplayFlags,
    #[command(flatten)]
    output: Declared<Output, COMPARE>,
    /// Name the dataset in the reports [default: the source's file stem]
    #[arg(long, value_name = "DATASET", help_heading = "Output")]
    name: Option<String>,

    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(Args)]
pub(super) struct RunCommand {
    /// A job file, in the JSON form of spark-data-test's configuration
    job: PathBuf,
    #[command(flatten)]
    pub display: DisplayFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(Args)]
pub(super) struct DisplayFlags {
    /// Print the result as one JSON object
    #[arg(long, help_heading = "Output")]
    json: bool,
    #[command(flatten)]
    renderings: Declared<Renderings, RUN>,
    #[command(flatten)]
    files: Declared<DatasetFiles, RUN>,
    /// Write a job file with the rules that forgive the harmless differences
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    suggest: Option<PathBuf>,
}

impl CompareCommand {
    pub fn job(&self, terminal: &Terminal) -> Result<Job> {
        if [&self.source, &self.target].iter().all(|path| *path == Path::new("-")) {
            return Err(Error::usage("only one side can be standard input"));
        }
        let input = |path: &Path, own: &[String], flag: &str| {
            let mut input = with_options(Input::path(path), &self.option, "--option")?;
            // A side's own `nullValue` replaces the shared ones. Other options replace earlier ones of their name
            // anyway.
            let is_null_value = |name: &str| name.trim().eq_ignore_ascii_case("nullValue");
            if settings(own, flag)?.iter().any(|(name, _)| is_null_value(name)) {
                input.options.retain(|(name, _)| !is_null_value(name));
            }
            with_options(input, own, flag)
        };
        let source = input(&self.source, &self.source_option, "--source-option")?;
        let target = input(&self.target, &self.target_option, "--target-option")?;
        // `TABLE:COLS` is split once the tables' names are known.
        let (whole, lists): (Vec<_>, Vec<_>) =
            self.key.iter().cloned().partition(|key| !self.tables.is_empty() && key.contains(':'));
        let mut comparison = Comparison::new(source, target)
            .key(columns(&lists, "--key")?)
            .key(whole)
            .rules(self.rules.options()?)
            .resources(self.resources.resources(&terminal.progress)?);
        comparison = self.name.iter().fold(comparison, Comparison::name);
        let items = |list: &String| if list.is_empty() { Vec::new() } else { column_names(list) };
        comparison = self.tables.iter().map(items).fold(comparison, Comparison::pick_tables);
        let (mut output, mut job) = (self.output.options()?, self.display.configure(comparison.job)?);
        let (files, has_tables) = (&mut job.datasets[0].files, output.folder.is_some());
        if files.patch.is_some() {
            files.patch_options = output
                .options
                .extract_if(.., |(name, _)| {
                    !has_tables || ["dialect", "dbtable"].contains(&&*name.to_ascii_lowercase())
                })
                .collect();
        }
        if let Some(idle) = output.as_flags().first().filter(|_| !has_tables) {
            let or_patch = if idle.starts_with("--out-option") { " or --patch" } else { "" };
            return Err(Error::usage(format!("{} needs --out{or_patch}", idle.split(' ').next().unwrap_or(idle))));
        }
        job.output = has_tables.then_some(output);
        Ok(job)
    }
}

impl RunCommand {
    pub fn job(&self, terminal: &Terminal) -> Result<Job> {
        self.display.configure(Job::from_file(&self.job)?.resources(self.resources.resources(&terminal.progress)?))
    }
}

impl DisplayFlags {
    /// The flags override a job's own fields.
    fn configure(&self, mut job: Job) -> Result<Job> {
        self.renderings.apply(&mut job.renderings)?;
        job.datasets.iter_mut().try_for_each(|dataset| self.files.apply(&mut dataset.files))?;
        let is_shown = self.json || job.renderings.html.is_some() || self.suggest.is_some();
        if self.files.options()?.checksums && !is_shown {
            return Err(Error::usage("--checksums needs --json or --html, which show them"));
        }
        if self.json && self.files.options()?.show.is_some() {
            return Err(Error::usage(
                "--show prints rows for people, so it cannot go with --json; --changed-rows writes them for programs",
            ));
        }
        let has_fingerprint = job.datasets.iter().any(|own| own.is_set || own.inputs.iter().any(Input::is_fingerprint));
        if self.files.options()?.secret_file.is_some() && !has_fingerprint {
            return Err(Error::usage("--secret-file needs a side that is a fingerprint"));
        }
        Ok(self.suggest.iter().fold(job, Job::suggest))
    }

    pub fn run(&self, job: Job, terminal: &Terminal) -> Result<u8> {
        let shows_rows = job.datasets.iter().any(|dataset| dataset.files.show.is_some());
        let report = terminal.showing_progress(|| job.run())?;
        print_remarks(&report);
        if self.json {
            print_json(&report)?
        } else if shows_rows {
            print_with_rows(&report)?
        } else {
            print(&report.summary())?
        }
        Ok(match report.test_status {
            Status::Passed => 0,
            Status::Failed => 1,
            Status::Error => 2,
        })
    }
}

pub(super) fn print_remarks(report: &Report) {
    report.notes.iter().for_each(|note| remark("note", note));
    let place = |names: &[&str]| match names {
        _ if report.job_name.is_none() => String::new(),
        [only] => format!("{only}: "),
        several => format!("{}: ", listed(several, 3)),
    };
    report.notes_by_text().iter().for_each(|(note, names)| remark("note", &format!("{}{note}", place(names))));
    for dataset in &report.datasets {
        dataset.error.iter().for_each(|error| remark("error", &format!("{}{error}", place(&[&dataset.dataset_name]))));
    }
}
