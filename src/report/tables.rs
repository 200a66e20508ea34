//! The report tables of a whole run.

use std::path::PathBuf;

use parking_lot::Mutex;

use super::dataset::DatasetTables;
use super::folder::{ReportFolder, text_cell};
use super::keys::{Deferral, KeyLayout, KeyReport};
use super::model::{DatasetReport, Report, Sides, Status};
use super::publisher::{DatasetRows, DatasetSink, Publisher};
use super::settings::Output;
use super::staging::{Local, Staging};
use super::swap::{COLUMNS, FileSystem, ONLY_IN, OVERALL, ROWS, UNMATCHED};
use crate::cell::{push_bytes, push_int, push_null, push_with};
use crate::engine::Timings;
use crate::error::{Error, Result};
use crate::output::{FolderNames, Mask, OutputFormat, RowWriter, TableFormat};
use crate::plan::SIDE_NAMES;
use crate::runtime::Runtime;
use crate::value::{Column, Type};

pub(crate) struct ReportTables<'a> {
    reports: ReportFolder<'a>,
    dataset_folders: Mutex<FolderNames>,
    /// The name and the folder of the dataset in hand.
    last_folder: Mutex<Option<(String, String)>>,
    deferral: Option<Deferral>,
}

impl Publisher for ReportTables<'_> {
    fn sink<'a>(
        &'a self,
        DatasetRows { name: dataset, plan, .. }: DatasetRows<'a>,
    ) -> Result<Option<Box<dyn DatasetSink + 'a>>> {
        let last = &mut *self.last_folder.lock();
        // A dataset that starts again keeps its folder.
        last.take_if(|(name, _)| name != dataset);
        let (_, folder) = last.get_or_insert_with(|| (dataset.into(), self.dataset_folders.lock().claim(dataset)));
        Ok(Some(Box::new(DatasetTables::new(&self.reports, self.deferral.as_ref(), dataset, folder, plan)?)))
    }

    fn discard_dataset(&self) -> Result<()> {
        let (staging, Some((_, folder))) = (self.reports.staging.folder(), self.last_folder.lock().clone()) else {
            return Ok(());
        };
        let own = [UNMATCHED, ONLY_IN[0], ONLY_IN[1]].map(|report| staging.join(report).join(&folder));
        let remove = |path: &PathBuf| Local.remove(path).map_err(|cause| Error::output(path, cause));
        own.iter().chain([&staging.join(ROWS)]).try_for_each(remove)
    }

    fn publish(self: Box<Self>, report: &mut Report, timings: &mut Timings) -> Result<()> {
        if !timings.measure("report", || self.commit(&report.for_people().datasets))? {
            report.notes.push("no dataset could be compared, so the earlier reports were left as they were".into());
        }
        Ok(())
    }
}

impl<'a> ReportTables<'a> {
    pub fn begin(
        output: &'a Output,
        datasets: usize,
        mask: &'a Mask,
        runtime: &'a Runtime,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let format = TableFormat::new(output.format.as_deref().unwrap_or("parquet").parse()?, &output.options, notes)?;
        let reports = ReportFolder { output, mask, runtime, format, staging: Staging::begin(&output.root())? };
        let deferral = (datasets > 1)
            .then(|| Deferral { datasets: Mutex::default(), spill_writer: runtime.spill_writer().into() });
        Ok(Self { reports, dataset_folders: Mutex::default(), last_folder: Mutex::default(), deferral })
    }

    /// Writes the tables that cover every dataset, and puts all the reports in place.
    /// Returns false, and keeps the earlier reports, if there are some and no dataset could be compared.
    pub fn commit(&self, datasets: &[DatasetReport]) -> Result<bool> {
        if datasets.iter().all(|dataset| dataset.test_status == Status::Error)
            && self.reports.staging.has_earlier_reports()
        {
            return Ok(false);
        }
        if !self.reports.staging.folder().join(ROWS).exists() {
            let deferred = self
                .deferral
                .as_ref()
                .map(|deferral| std::mem::take(&mut *deferral.datasets.lock()))
                .unwrap_or_default();
            let layouts: Vec<&KeyLayout> = deferred.iter().map(|keys| &keys.layout).collect();
            let report = KeyReport::new(&self.reports, &layouts)?;
            deferred
                .iter()
                .enumerate()
                .try_for_each(|(index, keys)| keys.replay(&report, index, self.reports.runtime))?;
            self.reports.seal(&report.table, true)?;
        }
        self.write_columns(datasets)?;
        self.write_overall(datasets)?;
        self.reports.runtime.progress.check()?;
        self.reports.staging.commit().map(|()| true)
    }

    fn write_all(&self, folder: &str, columns: Vec<Column>, rows: impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let table = self.reports.table(folder, columns)?;
        let mut writer = RowWriter::new(&table, []);
        rows.into_iter().try_for_each(|row| writer.push([&row]))?;
        writer.flush()?;
        self.reports.seal(&table, true)
    }

    fn write_columns(&self, datasets: &[DatasetReport]) -> Result<()> {
        let columns =
            [("dataset_name", Type::Text), ("column_name", Type::Text), ("unmatched_rows_count", Type::INT64)];
        let rows = datasets.iter().flat_map(|dataset| dataset.columns.iter().map(move |column| (dataset, column)));
        let rows = rows.map(|(dataset, column)| {
            let mut row = [text_cell(&dataset.dataset_name), text_cell(&column.name)].concat();
            if column.is_counted {
                push_int(column.unmatched_rows_count as i64, &mut row)
            } else {
                push_null(&mut row)
            }
            row
        });
        self.write_all(COLUMNS, columns.map(|(name, kind)| Column::new(name, kind)).into(), rows)
    }

    fn write_overall(&self, datasets: &[DatasetReport]) -> Result<()> {
        let is_flat = self.reports.format.format == OutputFormat::Csv;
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
