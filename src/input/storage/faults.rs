//! What can be wrong with an input's bytes, in the words that every reader uses.

use std::io;

use crate::error::Error;

/// Our own errors pass through readers wrapped in I/O errors, and come out as they went in.
pub(in crate::input) fn read_error(cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| {
        let message = match cause.kind() {
            io::ErrorKind::UnexpectedEof => format!("it is cut short ({cause}); export or copy it again"),
            _ => format!("cannot read it: {cause}"),
        };
        Error::input(message).caused_by(cause)
    })
}

/// Also for a panic, which is how some decoding libraries meet corrupt bytes.
pub(in crate::input) fn damaged(cause: String) -> Error {
    Error::input(format!("it is damaged ({cause}); export or copy it again"))
}

pub(in crate::input) fn changed_while_read() -> Error {
    Error::input("it changed while it was being read; compare a copy that nothing writes to")
}
