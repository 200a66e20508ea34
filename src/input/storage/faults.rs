//! What can be wrong with an input's bytes, in the words that every reader uses.

use std::io;

use crate::error::Error;

/// Words an I/O error for the user. An error of ours that a reader has wrapped is unwrapped unchanged.
pub(in crate::input) fn read_error(cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| {
        let message = match cause.kind() {
            io::ErrorKind::UnexpectedEof => format!("it is cut short ({cause}); export or copy it again"),
            _ => format!("cannot read it: {cause}"),
        };
        Error::input(message).caused_by(cause)
    })
}

/// The error for corrupt bytes. It also stands for a panic, since some decoding libraries panic on them.
pub(in crate::input) fn damaged(cause: String) -> Error {
    Error::input(format!("it is damaged ({cause}); export or copy it again"))
}

pub(in crate::input) fn changed_while_read() -> Error {
    Error::input("it changed while it was being read; compare a copy that nothing writes to")
}

/// The refusal of a format that rowdiff reads only through Python, if `format` is one.
pub(in crate::input) fn read_in_python(format: &str) -> Option<Error> {
    let (name, table) = match &*format.to_ascii_lowercase() {
        "orc" => ("ORC", r#"pyarrow.dataset.dataset(PATH, format="orc")"#),
        "iceberg" => {
            ("an Iceberg table", "pyiceberg.table.StaticTable.from_metadata(PATH).scan().to_arrow_batch_reader()")
        }
        "hudi" => (
            "a Hudi table",
            "pyarrow.Table.from_batches(hudi.HudiTableBuilder.from_base_uri(PATH).build().read_snapshot())",
        ),
        _ => return None,
    };
    Some(Error::input(format!("it is {name}, which is read from Python: rowdiff.compare({table}, OTHER)")))
}
