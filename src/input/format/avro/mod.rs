//! Avro's container files. `arrow-avro` reads the header and decodes the rows.

#[cfg(feature = "avro")]
mod blocks;
#[cfg(feature = "avro")]
mod part;

use super::reader::{Format, Open};

pub(super) const FORMAT: Format = Format {
    name: "avro",
    extensions: &["avro"],
    recognises: |start| start.starts_with(b"Obj\x01"),
    #[cfg(feature = "avro")]
    open: Open::Binary(part::open),
    #[cfg(not(feature = "avro"))]
    open: Open::Binary(|_, _| Err(crate::error::Error::missing_feature("avro"))),
};
