//! The flags that several commands share, and the settings that they become.

use std::path::PathBuf;

use clap::Args;

use crate::error::{Error, Result};
use crate::input::Input;
use crate::rules::Rules;
use crate::runtime::{Progress, Resources, parse_size};
use crate::wording::{column_names, quoted};

#[derive(Args)]
pub(super) struct RuleFlags {
    /// Compare only these columns, beside the key
    #[arg(long, value_name = "COLS", help_heading = "Columns")]
    select: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLS", help_heading = "Columns")]
    drop: Vec<String>,
    /// Pair two columns whose names differ
    #[arg(long, value_name = "SOURCE_NAME=TARGET_NAME", help_heading = "Columns")]
    rename: Vec<String>,
    /// Read a column as text, number, boolean, date, timestamp, json, uuid or binary
    #[arg(long = "type", value_name = "COL=TYPE", help_heading = "Columns")]
    types: Vec<String>,
    /// Forgive numbers that are at most N apart
    #[arg(long, value_name = "[COL=]N", allow_negative_numbers = true, help_heading = "Rules")]
    tolerance: Vec<String>,
    /// Forgive numbers that are apart by at most N times the larger
    #[arg(long, value_name = "[COL=]N", allow_negative_numbers = true, help_heading = "Rules")]
    rel_tolerance: Vec<String>,
    /// Forgive times that are at most this far apart, such as 1ms or 2s
    #[arg(long, value_name = "[COL=]DURATION", help_heading = "Rules")]
    time_tolerance: Vec<String>,
    /// Ignore white space around text
    #[arg(long, value_name = "COLS", num_args = 0..=1, require_equals = true, default_missing_value = "*", help_heading = "Rules")]
    trim: Vec<String>,
    /// Ignore letter case
    #[arg(long, value_name = "COLS", num_args = 0..=1, require_equals = true, default_missing_value = "*", help_heading = "Rules")]
    ignore_case: Vec<String>,
    /// Take the empty string for NULL
    #[arg(long, value_name = "COLS", num_args = 0..=1, require_equals = true, default_missing_value = "*", help_heading = "Rules")]
    empty_is_null: Vec<String>,
    /// Ignore the order of the items in lists
    #[arg(long, value_name = "COLS", num_args = 0..=1, require_equals = true, default_missing_value = "*", help_heading = "Rules")]
    ignore_order: Vec<String>,
}

impl RuleFlags {
    pub fn rules(&self) -> Result<Rules> {
        let mut rules =
            Rules::default().select(columns(&self.select, "--select")?).drop(columns(&self.drop, "--drop")?);
        for rename in &self.rename {
            let (source, target) =
                rename.split_once('=').ok_or_else(|| malformed("--rename", rename, "SOURCE_NAME=TARGET_NAME"))?;
            rules = rules.rename(source, target);
        }
        for setting in &self.types {
            let (column, kind) = setting.rsplit_once('=').ok_or_else(|| malformed("--type", setting, "COL=TYPE"))?;
            rules = rules.column_type(column, kind.parse()?);
        }
        let tolerances = [
            (&self.tolerance, &mut rules.tolerance),
            (&self.rel_tolerance, &mut rules.rel_tolerance),
            (&self.time_tolerance, &mut rules.time_tolerance),
        ];
        for (given, setting) in tolerances {
            for text in given {
                let (column, value) =
                    text.rsplit_once('=').map_or((None, &**text), |(column, value)| (Some(column), value));
                setting.set(column, value);
            }
        }
        let switches = [
            ("--trim", &self.trim, &mut rules.trim),
            ("--ignore-case", &self.ignore_case, &mut rules.ignore_case),
            ("--empty-is-null", &self.empty_is_null, &mut rules.empty_is_null),
            ("--ignore-order", &self.ignore_order, &mut rules.ignore_order),
        ];
        for (flag, given, scope) in switches {
            columns(given, flag)?.iter().for_each(|column| scope.add(one_or_all(column)));
        }
        Ok(rules)
    }
}

pub(super) fn one_or_all(column: &str) -> Option<&str> {
    (column != "*").then_some(column)
}

/// The names in comma-separated lists. A name that has a comma is quoted, as in CSV.
pub(super) fn columns(lists: &[String], flag: &str) -> Result<Vec<String>> {
    if lists.iter().any(String::is_empty) {
        return Err(Error::usage(format!("{flag} needs the name of a column")));
    }
    Ok(lists.iter().flat_map(|list| column_names(list)).collect())
}

pub(super) fn settings<'a>(given: &'a [String], flag: &str) -> Result<Vec<(&'a str, &'a str)>> {
    given.iter().map(|text| text.split_once('=').ok_or_else(|| malformed(flag, text, "NAME=VALUE"))).collect()
}

pub(super) fn with_options(input: Input, given: &[String], flag: &str) -> Result<Input> {
    Ok(settings(given, flag)?.into_iter().fold(input, |input, (name, value)| input.option(name, value)))
}

fn malformed(flag: &str, text: &str, form: &str) -> Error {
    Error::usage(format!("{flag} takes {form}, not {}", quoted(text)))
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub(super) struct ResourceFlags {
    /// Cap resident memory, such as 512MB or 2GiB [default: a quarter of the machine's, at most 4GiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// Use at most this many threads [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Spill into this folder [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

impl ResourceFlags {
    pub fn resources(&self, progress: &Progress) -> Result<Resources> {
        let mut resources = Resources::default().progress(progress.clone());
        if let Some(size) = &self.memory {
            resources = resources.memory(parse_size(size).map_err(|error| error.within("--memory"))?);
        }
        resources = self.threads.into_iter().fold(resources, Resources::threads);
        crate::runtime::tune_allocator(resources.budget()?.per_thread);
        Ok(self.temp_dir.iter().fold(resources, Resources::temp_dir))
    }
}
