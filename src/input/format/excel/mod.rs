//! One sheet of a workbook: `.xlsx`, `.xls` or `.ods`.

#[cfg(feature = "excel")]
mod cells;
#[cfg(feature = "excel")]
mod sheet;
#[cfg(feature = "excel")]
mod weight;
#[cfg(feature = "excel")]
mod workbook;

#[cfg(not(feature = "excel"))]
use self::absent::{open, sheets_with_data};
#[cfg(feature = "excel")]
use self::sheet::{open, sheets_with_data};
use super::reader::{Format, Open};
use crate::error::Result;
use crate::input::storage::Blob;
use crate::runtime::Runtime;

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// That of `.xls`, and of a workbook with a password.
const COMPOUND_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

pub(super) const FORMAT: Format = Format {
    name: "excel",
    extensions: &["excel", "xlsx", "xlsm", "xls", "ods"],
    recognises: |start| start.starts_with(ZIP_MAGIC) || start.starts_with(COMPOUND_MAGIC),
    open: Open::Binary(open),
};

/// The names of the sheets that have a value, or `None` if the file is no workbook.
pub(in crate::input) fn sheets(blob: &Blob, runtime: &Runtime) -> Result<Option<Vec<String>>> {
    let start = blob.open()?.bytes(0, blob.len().min(4) as usize).map_err(crate::input::storage::read_error)?;
    (FORMAT.recognises)(&start).then(|| sheets_with_data(blob, runtime)).transpose()
}

#[cfg(not(feature = "excel"))]
mod absent {
    use super::*;
    use crate::error::Error;
    use crate::input::format::{Opening, Part};

    pub fn open(_: Blob, _: &mut Opening) -> Result<std::sync::Arc<dyn Part>> {
        Err(Error::missing_feature("excel"))
    }

    pub fn sheets_with_data(_: &Blob, _: &Runtime) -> Result<Vec<String>> {
        Err(Error::missing_feature("excel"))
    }
}
