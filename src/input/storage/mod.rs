//! Where bytes are: listing files, and reading them by range or as a stream.
//!
//! A new kind of storage is a `Tree`, and an arm in [`Location::new`].

mod access;
mod address;
mod archive;
mod blob;
mod faults;
mod folder;
mod json_path;
mod listing;
mod local;
mod location;
#[cfg(feature = "object-stores")]
mod remote;
mod spool;
mod stream;
mod text;
mod tree;

pub(super) use access::Access;
pub(super) use address::{Address, is_object_store, split_url};
pub(crate) use address::{local_path, names_a_secret, shown_path, without_secrets};
pub(super) use archive::{entry_names, is_archive, unpacked};
pub(super) use blob::{Blob, OpenBlob};
pub(super) use faults::{changed_while_read, damaged, read_error, read_in_python};
pub(crate) use folder::{glob_matches, is_desktop_file, is_marker, name_matches};
pub(super) use json_path::first_array;
pub(super) use listing::{Bytes, ListOptions, Listed, PartitionValues};
pub(super) use local::file_bytes;
pub(super) use location::{Location, STANDARD_INPUT};
#[cfg(feature = "delta")]
pub(super) use remote::{Bucket, executor, in_words};
pub(super) use spool::spool;
pub(crate) use stream::redirected_file;
pub(super) use stream::{Stream, peek};
pub(super) use text::{Decoding, Text};
