//! Where bytes are: listing files, and reading them by range or as a stream.
//!
//! A new kind of storage is a module that gives [`Listed`] files, and an arm in [`list`].

mod blob;
mod faults;
mod folder;
mod listing;
mod local;
mod spool;
mod stream;
mod text;

use std::path::Path;

pub(super) use blob::{Blob, OpenBlob};
pub(super) use faults::{changed_while_read, damaged, read_error};
pub(super) use folder::entries;
pub(crate) use folder::{glob_matches, local_path};
pub(crate) use listing::shown_path;
pub(super) use listing::{Bytes, ListOptions, Listed, PartitionValues};
pub(super) use local::file_bytes;
pub(super) use spool::spool;
pub(super) use stream::{Stream, peek};
pub(super) use text::{Decoding, Text};

use crate::error::{Error, Result};
use crate::runtime::Progress;

/// What messages call standard input, whose path is `-`.
pub(super) const STANDARD_INPUT: &str = "standard input";

/// The files of the table at `path`, in the order in which they are read.
pub(super) fn list(
    path: &Path,
    options: ListOptions,
    notes: &mut Vec<String>,
    progress: &Progress,
) -> Result<Vec<Listed>> {
    match path.to_string_lossy().as_ref() {
        "-" => {
            let bytes = Bytes::Stream(Box::new(stream::Pipe::open(None, progress.clone())?));
            Ok(vec![Listed { name: STANDARD_INPUT.into(), path: path.into(), bytes, partition: Vec::new() }])
        }
        url if url.contains("://") && !path.exists() => {
            Err(Error::input("cannot open it: only local files are read; copy it here, or pipe it in")
                .within(shown_path(path, options.discreet)))
        }
        _ => folder::list(path, options, notes, progress),
    }
}
