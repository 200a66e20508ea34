//! From bytes to batches.
//!
//! A new format is a module with a [`Format`] whose files open as [`Part`]s, and an entry in `registry::FORMATS`.

mod annotations;
mod avro;
mod batches;
mod csv;
mod dialect;
mod excel;
mod feed;
mod guess;
mod ipc;
mod json;
mod mixed;
mod options;
mod parquet;
mod part;
mod ranges;
mod reader;
mod registry;
mod row_offsets;
mod text;

pub(super) use annotations::{annotated, honour};
pub(super) use batches::{BatchesPart, Slicer};
pub(crate) use dialect::DIALECT_HINT;
pub(super) use dialect::Dialect;
pub(super) use excel::sheets;
pub(super) use feed::{Feed, NumberedPiece, blame};
pub(crate) use guess::Guess;
pub(crate) use json::JsonFields;
pub(super) use json::survey as survey_json;
pub(super) use mixed::MixedRows;
pub(crate) use options::ReadOptions;
pub(super) use parquet::ParquetPart;
pub(super) use part::{
    Chunk, Claim, Cutter, Decoded, EachBatch, GroupStatistics, Irregular, MOST_COLUMNS, Part, Piece, Request, Skipped,
    TextRange, keep_wanted, too_many_columns, wanted_among, wrong_piece,
};
pub(crate) use part::{LineFormat, Size, all_dropped};
pub(crate) use reader::Format;
pub(super) use reader::{Opening, Shared};
pub(crate) use registry::FINGERPRINT_MAGIC;
pub(super) use registry::{DATABASE, DELTA, FINGERPRINT_EXTENSION, Identified};
pub(super) use row_offsets::RowOffsets;
