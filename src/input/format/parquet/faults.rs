//! The error for bytes that are not valid Parquet.

use crate::error::{Error, Reason};
use crate::input::storage::damaged;

pub(super) fn invalid(cause: impl Reason) -> Error {
    let words = cause.to_string().replace("Parquet argument error: ", "").replace("Parquet error: ", "");
    damaged(format!("not valid Parquet: {words}")).caused_by(cause)
}
