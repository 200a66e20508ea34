//! Inputs as streams of Arrow batches, cut into pieces that threads decode at the same time.
//!
//! An [`Input`] opens as a [`Table`] of one or more parts: files, a pipe, a query, or a caller's batches.
//! A [`Scan`] reads every piece once, and keeps what it needs to read chosen rows again.

// Each module imports only from those above it.
mod storage;

mod format;

mod table;

#[cfg(feature = "python")]
pub(crate) use format::Guess;
pub(crate) use format::{DIALECT_HINT, FINGERPRINT_MAGIC, Format, LineFormat, ReadOptions, Size, all_dropped};
pub(crate) use storage::{
    glob_matches, is_desktop_file, is_marker, local_path, name_matches, names_a_secret, redirected_file,
    without_secrets,
};
pub use table::Input;
pub(crate) use table::WriteLimits;
pub(crate) use table::{
    NamedTable, OpenOptions, PIECES_IN_MEMORY, Position, ROW_NUMBER, Scan, Scanned, Segment, Segmenter, StoreReader,
    Table, TextTraits, Twin, Watch, doubtful_header, idle_option,
};
#[cfg(feature = "python")]
pub(crate) use table::{PYTHON, has_table_suffix};
