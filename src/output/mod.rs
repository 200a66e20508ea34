//! Tables on disk, written by many threads at once in bounded memory.

pub(crate) mod disk;
mod files;
mod format;
mod guard;
mod names;
mod parquet;
mod pending;
mod postgres;
mod recode;
mod rows;
mod streams;
mod text;
mod wide;
mod workbook;

pub(crate) use files::{Destination, TableWriter};
pub use format::OutputFormat;
pub(crate) use format::TableFormat;
pub(crate) use guard::{Guard, STORE_MANIFEST, check_local};
pub(crate) use names::{FolderNames, unique_name};
pub(crate) use pending::{PendingFile, remove_earlier};
pub(crate) use postgres::ForPostgres;
pub(crate) use recode::{Mask, Recoder, Reorder, common_type};
pub(crate) use rows::RowWriter;
pub(crate) use streams::is_stream;
pub(crate) use text::without_formula_escape;
pub(crate) use workbook::{told_apart, write_workbook};
