//! What databases export.
