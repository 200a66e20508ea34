//! The options for listing a table's files, and the entries of the list.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::blob::Blob;
use super::stream::Stream;

/// The names and values of a file's `k=v` folders, outermost first.
pub(in crate::input) type PartitionValues = Vec<(String, Option<String>)>;

/// Which files of a folder or a glob belong to the table.
#[derive(Clone, Copy)]
pub(in crate::input) struct ListOptions<'a> {
    /// A glob that their names must match.
    pub file_filter: Option<&'a str>,
    /// Whether to read the folders that are not `k=v` partitions. With `None`, such a folder is an error.
    pub recursive: Option<bool>,
    /// Errors leave out the values of `k=v` folders.
    pub discreet: bool,
}

/// One file of a table.
pub(in crate::input) struct Listed {
    /// The file's name in messages.
    pub name: String,
    pub path: PathBuf,
    pub bytes: Bytes,
    pub partition: PartitionValues,
}

pub(in crate::input) enum Bytes {
    Blob(Blob),
    Stream(Stream),
}

/// A path as an error names it. Under a mask, the values of its `k=v` folders are left out.
pub(crate) fn shown_path(path: &Path, discreet: bool) -> String {
    let hide = |part: &OsStr| match part.to_string_lossy().split_once('=') {
        Some((name, _)) => format!("{name}=…").into(),
        None => part.to_os_string(),
    };
    if discreet { path.iter().map(hide).collect::<PathBuf>().display().to_string() } else { path.display().to_string() }
}
