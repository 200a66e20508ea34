//! Delta Lake. `delta_kernel` replays the log, and each file that it names is read as any Parquet file is.

mod log;
mod part;
mod schema;
mod statistics;

use std::path::Path;
use std::sync::Arc;

use self::log::Log;
use self::part::{Common, DeltaPart};
use super::lineup::{BYTES_PER_FILE, TablePart};
use crate::error::Result;
use crate::exception::Remarks;
use crate::input::format::{MixedRows, ReadOptions};
use crate::runtime::{Reservation, Runtime};
use crate::wording::counted;

/// The files of the version that `options` ask for, none of them opened yet. Each knows what the log records of the
/// `filtered` columns.
pub(super) fn parts(
    path: &Path,
    options: &ReadOptions,
    filtered: &[String],
    remarks: &mut Remarks,
    runtime: &Runtime,
) -> Result<(Vec<TablePart>, Reservation)> {
    let log = Log::open(path, options, runtime)?;
    remarks.advise(format!("version {} of the Delta table is read", log.version()));
    let bytes_per_file = 2 * BYTES_PER_FILE + 200 * filtered.len();
    let (files, count) = log.files(filtered, runtime.budget.largest_permit() / 4 / bytes_per_file, runtime)?;
    let memory = runtime.charge(count * bytes_per_file, || format!("a list of {}", counted(count as u64, "file")))?;
    let common = Arc::new(Common::new(log, options, runtime));
    let mut parts = Vec::new();
    for file in files {
        let (name, blob) = common.log.blob(&file, runtime)?;
        parts.push(TablePart::new(
            name,
            Arc::new(DeltaPart::new(file, blob.clone(), common.clone())),
            Some(blob),
            Vec::new(),
        ));
    }
    if parts.is_empty() {
        let part = MixedRows::none(common.log.schema.columns.clone(), runtime);
        parts.push(TablePart::new(common.log.name.clone(), Arc::new(part), None, Vec::new()));
    }
    Ok((parts, memory))
}
