//! The report tables of a whole run.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::dataset::DatasetTables;
use super::keys::{DeferredKeys, KeyLayout, KeyReport};
use super::staging::{COLUMNS, ONLY_IN, OVERALL, ROWS, Staging, UNMATCHED, remove};
use super::{DatasetReport, Output, Sides, Status};
use crate::cell::{push_bytes, push_int, push_null, push_with};
use crate::engine::Timings;
use crate::error::{Error, Result};
use crate::output::{Destination, FolderNames, Mask, OutputFormat, RowWriter, TableFormat, TableWriter};
use crate::plan::{Plan, SIDE_NAMES};
use crate::runtime::{Runtime, Shelf};
use crate::value::{Column, Type};

pub(crate) struct Tables<'a> {
    pub(super) output: &'a Output,
    pub(super) mask: &'a Mask,
    pub(super) runtime: &'a Runtime,
    format: TableFormat,
    staging: Staging,
    dataset_folders: Mutex<FolderNames>,
    /// With several datasets, the row report's columns are known only at the end, so its rows wait in scratch space.
    pub(super) deferred: Option<Mutex<Vec<DeferredKeys>>>,
    pub(super) shelf: Mutex<Shelf>,
}

impl<'a> Tables<'a> {
    pub fn begin(
        output: &'a Output,
        datasets: usize,
        mask: &'a Mask,
        runtime: &'a Runtime,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let format = TableFormat::new(output.format, &output.options, notes)?;
        let (staging, deferred) = (Staging::begin(&output.folder)?, (datasets > 1).then(Mutex::default));
        Ok(Self {
            output,
            mask,
            runtime,
            format,
            staging,
            dataset_folders: Mutex::default(),
            deferred,
            shelf: runtime.shelf().into(),
        })
    }

    /// Runs `work` with the sink for one dataset. If that fails, nothing of the dataset is left.
    pub fn dataset<T>(
        &self,
        name: &str,
        plan: &Plan,
        timings: &mut Timings,
        work: impl FnOnce(&DatasetTables, &mut Timings) -> Result<T>,
    ) -> Result<T> {
        let folder = self.dataset_folders.lock().claim(name);
        let result = DatasetTables::new(self, name, &folder, plan).and_then(|tables| {
            let result = work(&tables, timings)?;
            self.runtime.progress.begin("writing reports", 0.99);
            timings.measure("report", || tables.finish())?;
            Ok(result)
        });
        if result.is_err() {
            let own =
                [UNMATCHED, ONLY_IN[0], ONLY_IN[1]].map(|report| self.staging.folder().join(report).join(&folder));
            for path in own.iter().chain([&self.staging.folder().join(ROWS)]) {
                remove(path).map_err(|cause| Error::output(path, cause))?;
            }
        }
        result
    }

    /// `folder` is relative to the reports' own.
    pub(super) fn table(&self, folder: impl AsRef<Path>, columns: Vec<Column>) -> Result<TableWriter<'_>> {
        let (folder, most_files) = (self.staging.folder().join(folder), self.output.most_files);
        let destination = Destination::Parts { folder, stem: "part".into(), most_files };
        TableWriter::new(columns, &self.format, destination, self.runtime.budget.per_thread / 12, self.runtime)
    }

    pub(super) fn seal(&self, table: &TableWriter, even_if_empty: bool) -> Result<()> {
        let marker: Option<PathBuf> = table.finish(even_if_empty)?.first().map(|part| part.with_file_name("_SUCCESS"));
        marker.map_or(Ok(()), |marker| fs::write(&marker, "").map_err(|cause| Error::output(&marker, cause)))
    }

    /// Writes the tables that cover every dataset, and puts all the reports in place.
    /// Returns false, and keeps the earlier reports, if there are some and no dataset could be compared.
    pub fn commit(&self, datasets: &[DatasetReport]) -> Result<bool> {
        if datasets.iter().all(|dataset| dataset.test_status == Status::Error) && self.staging.has_earlier_reports() {
            return Ok(false);
        }
        if !self.staging.folder().join(ROWS).exists() {
            let deferred =
                self.deferred.as_ref().map(|deferred| std::mem::take(&mut *deferred.lock())).unwrap_or_default();
            let layouts: Vec<&KeyLayout> = deferred.iter().map(|keys| &keys.layout).collect();
            let report = KeyReport::new(self, &layouts)?;
            deferred.iter().enumerate().try_for_each(|(index, keys)| keys.replay(&report, index, self.runtime))?;
            self.seal(&report.table, true)?;
        }
        self.write_columns(datasets)?;
        self.write_overall(datasets)?;
        self.runtime.progress.check()?;
        self.staging.commit().map(|()| true)
    }

    fn write_all(&self, folder: &str, columns: Vec<Column>, rows: impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let table = self.table(folder, columns)?;
        let mut writer = RowWriter::new(&table, []);
        rows.into_iter().try_for_each(|row| writer.push([&row]))?;
        writer.flush()?;
        self.seal(&table, true)
    }

    fn write_columns(&self, datasets: &[DatasetReport]) -> Result<()> {
        let columns =
            [("dataset_name", Type::Text), ("column_name", Type::Text), ("unmatched_rows_count", Type::INT64)];
        let rows = datasets.iter().flat_map(|dataset| dataset.columns.iter().map(move |column| (dataset, column)));
        let rows = rows.map(|(dataset, column)| {
            let mut row = [text_cell(&dataset.dataset_name), text_cell(&column.name)].concat();
            push_int(column.unmatched_rows_count as i64, &mut row);
            row
        });
        self.write_all(COLUMNS, columns.map(|(name, kind)| Column::new(name, kind)).into(), rows)
    }

    fn write_overall(&self, datasets: &[DatasetReport]) -> Result<()> {
        let is_flat = self.format.format == OutputFormat::Csv;
        let pair = |name: &str| match is_flat {
            true => SIDE_NAMES.map(|side| Column::new(format!("{name}_{side}"), Type::INT64)).to_vec(),
            false => vec![Column::new(name, Type::Map(Type::Text.into(), Type::INT64.into()))],
        };
        let one = |name: &str, kind: Type| vec![Column::new(name, kind)];
        let columns = [
            one("dataset_name", Type::Text),
            pair("count"),
            one("matched_count", Type::INT64),
            pair("duplicate_count"),
            pair("missing_rows"),
            one("test_status", Type::Text),
        ];
        let push_count = |count: Option<u64>, row: &mut Vec<u8>| match count {
            Some(count) => push_int(count as i64, row),
            None => push_null(row),
        };
        let push_pair = |counts: Option<Sides<u64>>, row: &mut Vec<u8>| match counts {
            _ if is_flat => {
                [0, 1].into_iter().for_each(|side| push_count(counts.map(|counts| *counts.both()[side]), row))
            }
            None => push_null(row),
            Some(counts) => push_with(row, |row| {
                for (side, &count) in SIDE_NAMES.iter().zip(counts.both()) {
                    push_bytes(side.as_bytes(), row);
                    push_int(count as i64, row);
                }
            }),
        };
        let rows = datasets.iter().map(|dataset| {
            let mut row = text_cell(&dataset.dataset_name);
            push_pair(dataset.count, &mut row);
            push_count(dataset.matched_count, &mut row);
            push_pair(dataset.duplicate_count, &mut row);
            push_pair(dataset.missing_rows, &mut row);
            [row, text_cell(&dataset.test_status.to_string())].concat()
        });
        self.write_all(OVERALL, columns.concat(), rows)
    }
}

pub(super) fn text_cell(text: &str) -> Vec<u8> {
    let mut cell = Vec::new();
    push_bytes(text.as_bytes(), &mut cell);
    cell
}
