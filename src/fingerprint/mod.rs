//! Fingerprints: a hash of a table's rows, and files of keys and digests that stand in for a table.

// Each file imports only from those above it.
mod encoding;

mod columns;

mod secret;

mod header;

mod file;

mod table;

mod digests;

mod request;

mod sides;

mod compare;

pub use request::{Fingerprint, Fingerprinter};
pub(crate) use sides::{Digests, column_names};
