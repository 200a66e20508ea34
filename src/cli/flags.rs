//! The flags that several commands share, and the settings that they become.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};

use crate::error::{Error, Result};
use crate::input::Input;
use crate::options::{Command, Form, Options};
use crate::runtime::{Progress, Resources, parse_size};
use crate::wording::{column_names, quoted};

/// The flags that the declarations of `T` give one command, with their values as they were typed.
pub(super) struct Declared<T, const COMMAND: usize>(Vec<(&'static str, OsString)>, PhantomData<T>);

pub(super) const COMPARE: usize = Command::Compare as usize;
pub(super) const RUN: usize = Command::Run as usize;
pub(super) const FINGERPRINT: usize = Command::Fingerprint as usize;
pub(super) const CAPTURE: usize = Command::Capture as usize;

impl<T: Options, const COMMAND: usize> Declared<T, COMMAND> {
    fn arguments() -> Vec<(&'static str, Arg)> {
        let mut options = T::default();
        let own = options
            .each()
            .into_iter()
            .filter(|(own, _)| own.commands.iter().any(|&command| command as usize == COMMAND));
        own.map(|(own, kind)| {
            let argument = Arg::new(own.flag).long(&own.flag[2..]).help(own.help).help_heading(own.heading);
            let argument = argument.value_parser(clap::value_parser!(OsString));
            let many = argument.clone().action(ArgAction::Append);
            let argument = match kind.form(own.value) {
                Form::Switch => argument.num_args(0).default_missing_value("true"),
                Form::One => argument.value_name(own.value).allow_negative_numbers(true),
                Form::Many | Form::Sql => many.value_name(own.value).allow_negative_numbers(true),
                Form::Scope => many.value_name("COLS").num_args(0..=1).require_equals(true).default_missing_value("*"),
            };
            (own.flag, argument)
        })
        .collect()
    }

    /// Sets the options that were given.
    pub fn apply(&self, options: &mut T) -> Result<()> {
        let text = |flag: &str, value: &OsString| {
            value.to_str().map(String::from).ok_or_else(|| Error::usage(format!("{flag}: its value is not UTF-8")))
        };
        self.0.iter().try_for_each(|(flag, value)| options.add(flag, &text(flag, value)?))
    }

    pub fn options(&self) -> Result<T> {
        let mut options = T::default();
        self.apply(&mut options).map(|()| options)
    }
}

impl<T: Options, const COMMAND: usize> Args for Declared<T, COMMAND> {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(Self::arguments().into_iter().map(|(_, argument)| argument))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<T: Options, const COMMAND: usize> FromArgMatches for Declared<T, COMMAND> {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let values = |(flag, _)| matches.get_many(flag).into_iter().flatten().cloned().map(move |value| (flag, value));
        Ok(Self(Self::arguments().into_iter().flat_map(values).collect(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|own| *self = own)
    }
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
