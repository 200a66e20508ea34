//! Which files, rows and columns make a table.

mod declared;
mod decode;
mod infer;
mod input;
mod inventory;
mod lineup;
mod open;
mod opened;
mod parse;
mod place;
mod prune;
mod reshape;
mod scan;
mod segment;
mod set;

pub use input::Input;
pub(crate) use open::Purpose;
pub(crate) use opened::{Table, TextTraits};
pub(crate) use reshape::ROW_NUMBER;
pub(crate) use scan::{Scan, Scanned};
pub(crate) use segment::{PIECES_IN_MEMORY, Segment, Segmenter};
pub(crate) use set::NamedTable;
