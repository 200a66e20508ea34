//! From bytes to batches.

pub(super) mod annotations;
pub(super) mod batches;
pub(super) mod csv;
pub(super) mod dialect;
pub(super) mod feed;
pub(super) mod ipc;
pub(super) mod json;
pub(super) mod options;
pub(super) mod parquet;
pub(super) mod part;
pub(super) mod stretches;
pub(super) mod text;
