//! Bytes, by range or as a stream.

pub(super) mod blob;
pub(super) mod local;
