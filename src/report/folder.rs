//! The folder that a run's report tables are written into.

use std::fs;
use std::path::{Path, PathBuf};

use super::settings::Output;
use super::staging::Staging;
use crate::cell::push_bytes;
use crate::error::{Error, Result};
use crate::output::{Destination, Mask, TableFormat, TableWriter};
use crate::runtime::Runtime;
use crate::value::Column;

pub(super) struct ReportFolder<'a> {
    pub output: &'a Output,
    pub mask: &'a Mask,
    pub runtime: &'a Runtime,
    pub format: TableFormat,
    pub staging: Staging,
}

impl ReportFolder<'_> {
    /// Starts a table in `folder`, which is relative to the staging folder.
    pub fn table(&self, folder: impl AsRef<Path>, columns: Vec<Column>) -> Result<TableWriter<'_>> {
        let (folder, most_files) = (
            self.staging.folder().join(folder),
            self.output.most_files.filter(|&most| most > 0).map(|most| most as usize),
        );
        let destination = Destination::Parts { folder, stem: "part".into(), most_files };
        TableWriter::new(columns, &self.format, destination, self.runtime.budget.per_thread / 12, self.runtime)
    }

    pub fn seal(&self, table: &TableWriter, even_if_empty: bool) -> Result<()> {
        let marker: Option<PathBuf> = table.finish(even_if_empty)?.first().map(|part| part.with_file_name("_SUCCESS"));
        marker.map_or(Ok(()), |marker| fs::write(&marker, "").map_err(|cause| Error::output(&marker, cause)))
    }
}

pub(super) fn text_cell(text: &str) -> Vec<u8> {
    let mut cell = Vec::new();
    push_bytes(text.as_bytes(), &mut cell);
    cell
}
