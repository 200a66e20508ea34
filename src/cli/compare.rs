//! `rowdiff compare` and `rowdiff run`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{ResourceFlags, RuleFlags, columns, one_or_all, settings, with_options};
use super::terminal::{Terminal, print, print_json, remark};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::job::{Comparison, Job};
use crate::output::OutputFormat;
use crate::report::{Output, OutputFile, Report, Status};
use crate::rules::Rules;

#[derive(Args)]
pub(super) struct CompareCommand {
    /// A file, folder, glob, pipe, URL, database URI or .rowdiff file, or - for standard input
    source: PathBuf,
    /// The table to hold against it
    target: PathBuf,
    /// Pair rows by these columns, comma-separated [default: a database's primary key, or whole rows]
    #[arg(short, long, value_name = "COLS")]
    key: Vec<String>,
    /// Compare the tables of two folders, schemas or workbooks, paired by name. --key TABLE:COLS keys one of them
    #[arg(long)]
    tables: bool,
    #[command(flatten)]
    rules: RuleFlags,
    /// Compare only the rows for which this SQL is true, such as "region = 'EU'"
    #[arg(long = "where", value_name = "EXPR", help_heading = "Rows")]
    filter: Vec<String>,
    /// The same for the source alone
    #[arg(long, value_name = "EXPR", help_heading = "Rows")]
    source_where: Vec<String>,
    /// The same for the target alone
    #[arg(long, value_name = "EXPR", help_heading = "Rows")]
    target_where: Vec<String>,
    /// Let duplicate keys pass, if their rows pair off
    #[arg(long, help_heading = "Verdict")]
    allow_duplicates: bool,
    /// Pass if at most N keys, or N% of all keys, differ
    #[arg(long, value_name = "N[%]", allow_negative_numbers = true, help_heading = "Verdict")]
    max_different: Option<String>,
    /// Fail if either side has fewer rows. 0 lets two empty tables pass
    #[arg(long, value_name = "N", help_heading = "Verdict")]
    min_rows: Option<u64>,
    /// Fail if a column's type changed
    #[arg(long, help_heading = "Verdict")]
    check_types: bool,
    /// Name the columns of the side that has no header as the other side's are named
    #[arg(long, help_heading = "Columns")]
    by_position: bool,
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
    /// Write the report tables into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// parquet, csv or json [default: parquet]
    #[arg(long, value_name = "FORMAT", requires = "out", help_heading = "Output")]
    out_format: Option<OutputFormat>,
    /// An option for the report tables or the patch, such as compression=zstd or dialect=postgres-csv
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Output")]
    out_option: Vec<String>,
    /// Name the dataset in the reports [default: the source's file stem]
    #[arg(long, value_name = "DATASET", help_heading = "Output")]
    name: Option<String>,
    /// Leave the unique keys that match out of the row report
    #[arg(long, help_heading = "Output")]
    only_differences: bool,
    /// Show these columns only as salted SHA-256, in every output
    #[arg(long, value_name = "COLS", help_heading = "Output")]
    mask: Vec<String>,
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
    /// Write the result as one self-contained web page
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,
    /// Write the summary as Markdown, for a pull request
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    markdown: Option<PathBuf>,
    /// Write JUnit XML, with a test case for each table
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    junit: Option<PathBuf>,
    /// Write both sides of every key that is not matched: .parquet, .csv, .jsonl or .xlsx
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    changed_rows: Option<PathBuf>,
    /// Write the inserts, updates and deletes that make the target equal the source
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    patch: Option<PathBuf>,
    /// Write a job file with the rules that forgive the harmless differences
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    suggest: Option<PathBuf>,
    /// Record each input file's BLAKE3 in the JSON and on the page
    #[arg(long, help_heading = "Output")]
    checksums: bool,
    /// The secret that a side's .rowdiff file was made with
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    secret_file: Option<PathBuf>,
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
        let mut rules = self.rules.rules()?.allow_duplicates(self.allow_duplicates).by_position(self.by_position);
        for (place, conditions) in [&self.source_where, &self.target_where, &self.filter].into_iter().enumerate() {
            rules = conditions.iter().fold(rules, |rules, condition| rules.with_filter(place, condition));
        }
        rules = self.max_different.as_deref().into_iter().fold(rules, Rules::max_different);
        rules = self.min_rows.into_iter().fold(rules, Rules::min_rows).check_types(self.check_types);
        let rules = columns(&self.mask, "--mask")?.iter().fold(rules, |rules, column| rules.mask(one_or_all(column)));
        // `TABLE:COLS` is split once the tables' names are known.
        let (whole, lists): (Vec<_>, Vec<_>) =
            self.key.iter().cloned().partition(|key| self.tables && key.contains(':'));
        let mut comparison = Comparison::new(source, target)
            .key(columns(&lists, "--key")?)
            .key(whole)
            .rules(rules)
            .resources(self.resources.resources(&terminal.progress)?);
        comparison = self.name.iter().fold(comparison, Comparison::name);
        comparison = if self.tables { comparison.tables() } else { comparison };
        let is_of_patch = |(name, _): &(&str, &str)| {
            self.out.is_none() || self.display.patch.is_some() && name.eq_ignore_ascii_case("dialect")
        };
        let (of_patch, options): (Vec<_>, Vec<_>) =
            settings(&self.out_option, "--out-option")?.into_iter().partition(is_of_patch);
        comparison =
            of_patch.into_iter().fold(comparison, |comparison, (name, value)| comparison.patch_option(name, value));
        if let Some(folder) = &self.out {
            let output =
                Output::new(folder).format(self.out_format.unwrap_or_default()).only_differences(self.only_differences);

            comparison =
                comparison.output(options.into_iter().fold(output, |output, (name, value)| output.option(name, value)));
        }
        Ok(comparison.job)
    }
}

impl RunCommand {
    pub fn job(&self, terminal: &Terminal) -> Result<Job> {
        Ok(Job::from_file(&self.job)?.resources(self.resources.resources(&terminal.progress)?))
    }
}

impl DisplayFlags {
    pub fn run(&self, mut job: Job, terminal: &Terminal) -> Result<u8> {
        let files = [
            (OutputFile::Html, &self.html),
            (OutputFile::Markdown, &self.markdown),
            (OutputFile::Junit, &self.junit),
            (OutputFile::ChangedRows, &self.changed_rows),
            (OutputFile::Patch, &self.patch),
        ];
        for (kind, path) in files {
            job = path.iter().fold(job, |job, path| job.write(kind, path));
        }
        job = self.suggest.iter().fold(job, Job::suggest);
        job = self.secret_file.iter().fold(job, Job::secret_file);
        job = if self.checksums { job.checksums() } else { job };
        let report = terminal.showing_progress(|| job.run())?;
        print_remarks(&report);
        if self.json {
            print_json(&report)?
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

fn print_remarks(report: &Report) {
    report.notes.iter().for_each(|note| remark("note", note));
    for dataset in &report.datasets {
        let place = if report.job_name.is_some() { format!("{}: ", dataset.dataset_name) } else { String::new() };
        dataset.notes.iter().for_each(|note| remark("note", &format!("{place}{note}")));
        dataset.error.iter().for_each(|error| remark("error", &format!("{place}{error}")));
    }
}
