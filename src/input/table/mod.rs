//! Which files, rows and columns make a table.

mod again;
mod database;
mod declared;
mod decode;
#[cfg(feature = "delta")]
mod delta;
mod fields;
mod infer;
mod input;
mod inventory;
mod lineup;
mod open;
mod opened;
mod parse;
mod partitions;
mod place;
mod prune;
mod reshape;
mod scan;
mod segment;
mod set;
mod shared_text;
mod twins;

#[cfg(feature = "python")]
pub(crate) use database::PYTHON;
pub(crate) use database::WriteLimits;
pub use input::Input;
pub(crate) use input::StoreReader;
pub(crate) use open::{OpenOptions, idle_option};
pub(crate) use opened::{Table, TextTraits, doubtful_header};
pub(crate) use reshape::ROW_NUMBER;
pub(crate) use scan::{Position, Scan, Scanned, Watch};
pub(crate) use segment::{PIECES_IN_MEMORY, Segment, Segmenter};
pub(crate) use set::NamedTable;
#[cfg(feature = "python")]
pub(crate) use set::has_table_suffix;
pub(crate) use twins::Twin;
