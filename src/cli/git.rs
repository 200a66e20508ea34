//! `rowdiff git-diff`, which git runs for each file that has changed.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;

use super::compare::print_remarks;
use super::flags::{ResourceFlags, columns, with_options};
use super::terminal::{Terminal, print, print_with_rows, unless_closed};
use crate::error::{Error, ErrorKind, Result};
use crate::input::Input;
use crate::job::Comparison;
use crate::plan::SIDES;
use crate::report::Report;
use crate::rules::Rules;
use crate::wording::printable;

/// What git gives for the side of a file that was added or deleted.
const NO_FILE: &str = "/dev/null";

#[derive(Args)]
pub(super) struct GitCommand {
    /// Pair rows by these columns [default: a key that is found]
    #[arg(short, long, value_name = "COLS")]
    key: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLS")]
    drop: Vec<String>,
    /// Print so many of each table's rows that differ, or all
    #[arg(long, value_name = "N", default_value = "100")]
    show: String,
    /// A reading option, such as sep=';'
    #[arg(long, value_name = "NAME=VALUE")]
    option: Vec<String>,
    #[command(flatten)]
    resources: ResourceFlags,
    /// From git: the path, then the file, hash and mode of the old and of the new version, and any new path
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true, help_heading = None)]
    arguments: Vec<OsString>,
}

impl GitCommand {
    /// Any other exit status than 0 would stop git at this file.
    pub fn execute(&self, terminal: &Terminal) -> Result<u8> {
        let text = |place: usize| printable(&self.arguments[place].to_string_lossy());
        let names = match self.arguments.len() {
            _ if text(0).starts_with("--") && self.arguments[1..].contains(&"--".into()) => {
                return Err(Error::usage(format!("git-diff has no flag {}", text(0))));
            }
            1 => return print(&format!("{} is not merged\n", text(0))).map(|()| 0),
            7 => [text(0), text(0)],
            8 | 9 => [text(0), text(7)],
            _ => {
                return Err(Error::usage(
                    "git-diff takes the seven or nine arguments that git gives it; to compare two files, use compare",
                ));
            }
        };
        let shown = print(&format!("diff --rowdiff a/{} b/{}\n", names[0], names[1]))
            .and_then(|()| self.show_file(&names, terminal));
        match shown {
            Err(error) if matches!(error.kind(), ErrorKind::Output | ErrorKind::Interrupted) => Err(error),
            Err(error) => print(&format!("it cannot be compared: {}\n\n", printable(&error.to_string()))),
            Ok(()) => print("\n"),
        }
        .or_else(unless_closed)
        .map(|()| 0)
    }

    fn show_file(&self, names: &[String; 2], terminal: &Terminal) -> Result<()> {
        let files = [&self.arguments[1], &self.arguments[4]].map(|file| {
            Some(Path::new(if file == "-" { "./-".as_ref() } else { file.as_os_str() })).filter(|file| *file != NO_FILE)
        });
        let is_workbook = |file: &&Path| Input::path(file).likely_format().is_some_and(|format| format.name == "excel");
        let has_sheets =
            files.iter().flatten().all(is_workbook) && !self.option.iter().any(|own| own.starts_with("sheet="));
        let report = self.show(files, names, None, has_sheets, terminal)?;
        // A sheet that was added or deleted is shown as such a file is.
        for (side, sheets) in report.tables_only_in.both().into_iter().enumerate() {
            for sheet in sheets {
                print("\n")?;
                drop(self.show(
                    SIDES.map(|own| files[own].filter(|_| own == side)),
                    names,
                    Some(sheet),
                    false,
                    terminal,
                )?);
            }
        }
        Ok(())
    }

    /// A side without a file has the other's columns, and no rows.
    fn show(
        &self,
        files: [Option<&Path>; 2],
        names: &[String; 2],
        sheet: Option<&str>,
        has_sheets: bool,
        terminal: &Terminal,
    ) -> Result<Report> {
        let [source, target] = SIDES.map(|side| {
            let mut input = with_options(
                Input::path(files[side].or(files[1 - side]).unwrap_or(NO_FILE.as_ref())),
                &self.option,
                "--option",
            )?;
            (input.has_no_rows, input.is_one_of_many) = (files[side].is_none(), true);
            Ok(sheet.into_iter().fold(input, |input, sheet| input.option("sheet", sheet)))
        });
        let comparison =
            Comparison::new(source?, target?).key(columns(&self.key, "--key")?).name(sheet.unwrap_or(&names[1]));
        let rules = Rules { drop: columns(&self.drop, "--drop")?, ..Rules::default() }.min_rows(0);
        let comparison = comparison.rules(rules).resources(self.resources.resources(&terminal.progress)?);
        let mut job = if has_sheets { comparison.tables() } else { comparison }.job;
        job.datasets[0].files.show = Some(self.show.clone());
        let mut report = terminal.showing_progress(|| job.run())?;
        let places =
            SIDES.map(|side| files[side].map_or(NO_FILE.into(), |_| format!("{}/{}", ["a", "b"][side], names[side])));
        for dataset in &mut report.datasets {
            dataset.notes.retain(|note| !note.starts_with("no key"));
            let keyed = dataset.by_found_key.as_mut().map(|keyed| &mut keyed.sides);
            for sides in keyed.into_iter().chain([&mut dataset.sides]) {
                [sides.source.path, sides.target.path] = places.clone();
            }
        }
        print_remarks(&report);
        print_with_rows(&report).map(|()| report)
    }
}
