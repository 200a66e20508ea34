//! Takes back the results of an earlier run when a command fails before its own run can start.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::input::{Input, local_path};
use crate::job::{StaleFiles, for_any_table};
use crate::output::Guard;
use crate::report::OutputFile;

/// Goes by the bare arguments, since they may be the fault. Whichever is not an output may be an input.
///
/// If they do not parse, an input may even stand in an output's place. Only rowdiff's own renderings are then replaced.
pub(super) fn retract(arguments: &[OsString], do_parse: bool, error: &str) {
    let (mut guard, mut files, mut rest) = (Guard::default(), Vec::new(), arguments.iter().skip(1));
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy();
        let (flag, value) = text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value.into())));
        match OutputFile::ALL.into_iter().find(|kind| kind.flag() == flag) {
            Some(kind) => files.extend(value.or_else(|| rest.next().map(PathBuf::from)).map(|path| (kind, path))),
            None => {
                for path in value.iter().map(PathBuf::as_path).chain([Path::new(argument)]) {
                    [Input::path(path), for_any_table(path)].iter().for_each(|input| guard.protect_input(input));
                }
                files.extend(renderings_of_job(argument.as_ref()).into_iter().filter(|(_, path)| is_rendering(path)));
            }
        }
    }
    files.retain(|(kind, path)| do_parse || !kind.holds_rows() && is_rendering(path));
    let mut stale = StaleFiles::new("rowdiff");
    stale.add(files, &guard);
    stale.retract(error);
}

/// The text of a file that is small enough to be a job or a rendering.
fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|own| own.is_file() && own.len() < 4 << 20)?;
    std::fs::read_to_string(path).ok()
}

fn is_rendering(path: &Path) -> bool {
    small_text(path).is_some_and(|text| {
        text.contains(r#"<testsuites name="rowdiff""#) || text.contains("rowdiff ") && text.contains(", started ")
    })
}

fn renderings_of_job(path: &Path) -> Vec<(OutputFile, PathBuf)> {
    let job: Value = small_text(path).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let named = |kind: OutputFile| Some((kind, local_path(job["output_config"][kind.field()].as_str()?)));
    OutputFile::ALL.into_iter().filter(|kind| !kind.holds_rows()).filter_map(named).collect()
}
