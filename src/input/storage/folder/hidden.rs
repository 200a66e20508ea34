//! The names that Spark passes over. Most are markers and checksums, but one may be data that came late.

/// What Hadoop adds to the name of a file until it has copied all of it.
const COPYING: &str = "._COPYING_";

/// The folder in which a job that has not finished keeps its files.
pub(super) const TEMPORARY: &str = "_temporary";

/// Whether Spark skips a name, such as `_SUCCESS` or a `.crc` file. A partition such as `_c0=1` is not skipped.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) || is_unfinished(name)
}

pub(super) fn is_unfinished(name: &str) -> bool {
    name.ends_with(COPYING)
}

/// Whether Finder, Explorer or Excel has left this file, just because someone looked at a folder or a workbook.
pub(crate) fn is_desktop_file(name: &str) -> bool {
    [".DS_Store", "desktop.ini", "Thumbs.db", "__MACOSX"].contains(&name)
        || name.starts_with("._")
        || name.starts_with("~$") && [".xlsx", ".xlsm"].iter().any(|extension| name.ends_with(extension))
}

/// Whether Hadoop, Spark or Databricks leaves such a file beside its data. Any other may be data.
pub(crate) fn is_marker(name: &str) -> bool {
    let is_numbered = |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| rest.parse::<u64>().is_ok());
    ["_SUCCESS", "_metadata", "_common_metadata"].contains(&name)
        || ["_committed_", "_committed_vacuum", "_started_"].into_iter().any(is_numbered)
        || name.starts_with('.') && name.ends_with(".crc")
}
