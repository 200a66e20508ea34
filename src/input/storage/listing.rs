//! The options for listing a table's files, and the entries of the list.

use std::path::PathBuf;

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
    pub redact: bool,
    /// Tells a hidden file that could be data from a marker.
    pub has_table_suffix: fn(&str) -> bool,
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

impl Bytes {
    pub fn blob(&self) -> Option<&Blob> {
        if let Self::Blob(blob) = self { Some(blob) } else { None }
    }
}
