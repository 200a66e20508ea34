//! From bytes to batches.
//!
//! A new format is a module with a [`Format`] whose files open as [`Part`]s, and an entry in `registry::FORMATS`.

mod annotations;
mod batches;
mod csv;
mod dialect;
mod feed;
mod guess;
mod ipc;
mod json;
mod options;
mod parquet;
mod part;
mod reader;
mod registry;
mod stretches;
mod text;

pub(super) use batches::BatchesPart;
pub(crate) use dialect::DIALECT_HINT;
pub(super) use feed::{Cut, Feed, blame};
pub(crate) use guess::Guess;
pub(crate) use json::JsonFields;
pub(super) use json::survey as survey_json;
pub(crate) use options::ReadOptions;
pub(super) use part::{
    Decoded, EachBatch, Irregular, MOST_COLUMNS, Part, Piece, Request, Skipped, keep_wanted, too_many_columns,
    wrong_piece,
};
pub(crate) use part::{LineFormat, Size, all_dropped};
pub(crate) use reader::Format;
pub(super) use reader::{Opening, Shared};
pub(super) use registry::Identified;
pub(super) use stretches::Stretches;
