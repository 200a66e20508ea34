//! The tables of differing cells, one for each column.
//!
//! Any number of columns may differ, so a writer for each would not fit. The cells are partitioned by column
//! instead, and the tables are written at the end.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::folder::{ReportFolder, text_cell};
use super::swap::UNMATCHED;
use crate::cell::Cells;
use crate::engine::Difference;
use crate::error::Result;
use crate::output::{FolderNames, Recoder, RowWriter, TableWriter, common_type, unique_name};
use crate::plan::{Pair, Plan, SIDES, SOURCE};
use crate::runtime::{BlockList, Queue};
use crate::spill::{Partition, Partitioner, gather, most_partitions};
use crate::value::{Column, Type};

/// A column with more bytes than this is written by all the threads together.
const LARGE: u64 = 4 << 20;

pub(super) struct CellReport<'a> {
    reports: &'a ReportFolder<'a>,
    dataset: &'a str,
    folder: PathBuf,
    plan: &'a Plan,
    /// Column `c` is in partition `c % ways`.
    ways: usize,
    partitions: Mutex<Vec<Partition>>,
}

impl<'a> CellReport<'a> {
    pub fn new(reports: &'a ReportFolder<'a>, dataset: &'a str, folder: &str, plan: &'a Plan) -> Self {
        let ways = plan.values.len().clamp(1, most_partitions(reports.runtime.budget.per_thread / 8));
        Self { reports, dataset, folder: Path::new(UNMATCHED).join(folder), plan, ways, partitions: Mutex::default() }
    }

    pub fn writer(&'a self) -> CellWriter<'a> {
        CellWriter { report: self, cells: Partitioner::new(self.ways, self.reports.runtime) }
    }

    pub fn write(self) -> Result<()> {
        let (runtime, mut names) = (self.reports.runtime, FolderNames::default());
        let partitions = std::mem::take(&mut *self.partitions.lock()).into_iter().enumerate();
        let (large, small): (Vec<_>, Vec<_>) = partitions
            .filter(|(_, partition)| partition.records > 0)
            .partition(|(first, partition)| first + self.ways >= self.plan.values.len() && partition.bytes() > LARGE);
        if large.is_empty() && small.is_empty() {
            return Ok(());
        }
        let folders: Vec<String> = self.plan.values.iter().map(|pair| names.claim(&pair.name)).collect();
        let permit =
            |partition: &Partition| runtime.budget.acquire(runtime.budget.for_record(partition.largest_record));
        for (column, partition) in large {
            let (table, queue) = (self.table(column, &folders)?, Queue::new(partition.block_lists()));
            runtime.on_each_thread(|| {
                let _permit = permit(&partition);
                std::iter::from_fn(|| queue.next(runtime).transpose())
                    .try_for_each(|list| self.write_blocks(&table, [&**list?]))
            })?;
            self.reports.seal(&table.0, false)?;
        }
        let queue = Queue::new(small);
        let write_share = || {
            while let Some((first, partition)) = queue.next(runtime)? {
                let _permit = permit(&partition);
                self.write_partition(partition, first, self.ways, &folders)?;
            }
            Ok(())
        };
        runtime.on_each_thread(write_share).map(drop)
    }

    /// Writes a partition that has the columns `first`, `first + stride` and so on, splitting it until each part has
    /// one.
    fn write_partition(&self, partition: Partition, first: usize, stride: usize, folders: &[String]) -> Result<()> {
        if partition.records == 0 {
            return Ok(());
        }
        if first + stride >= folders.len() {
            let table = self.table(first, folders)?;
            self.write_blocks(&table, partition.block_lists().iter().map(|list| &**list))?;
            return self.reports.seal(&table.0, false);
        }
        let mut parts = Partitioner::new(self.ways, self.reports.runtime);
        partition.for_each(|key, body| {
            parts.push(usize::from(u16::from_le_bytes([key[0], key[1]])) / stride % self.ways, key, [body])
        })?;
        drop(partition);
        let mut parts = parts.finish()?.into_iter().enumerate();
        parts.try_for_each(|(index, part)| {
            self.write_partition(part, first + index * stride, stride * self.ways, folders)
        })
    }

    fn table(&self, column: usize, folders: &[String]) -> Result<(TableWriter<'a>, Recoder)> {
        let (pair, mut recoder) = (&self.plan.values[column], Recoder::default());
        let own = ["dataset_name".to_string(), format!("{}_src", pair.name), format!("{}_target", pair.name)];
        let mut shown = |pair: &Pair, side: usize| {
            let kind = if pair.masked { Type::Text } else { common_type([&pair.kinds[side]]) };
            recoder.add(&pair.kinds[side], &kind, pair.masked.then_some(self.reports.mask));
            kind
        };
        let mut columns = vec![Column::new(&own[0], Type::Text)];
        for key in &self.plan.keys {
            let name =
                unique_name(&key.name, columns.iter().map(|column| &column.name).chain(&own).map(String::as_str));
            columns.push(Column::new(name, shown(key, SOURCE)));
        }
        columns.extend(SIDES.map(|side| Column::new(&own[1 + side], shown(pair, side))));
        Ok((self.reports.table(self.folder.join(&folders[column]), columns)?, recoder))
    }

    fn write_blocks<'p>(
        &self,
        (table, recoder): &(TableWriter, Recoder),
        block_lists: impl IntoIterator<Item = &'p BlockList>,
    ) -> Result<()> {
        let (mut writer, mut buffer) = (RowWriter::new(table, [(0, text_cell(self.dataset))]), Vec::new());
        for list in block_lists {
            Partition::for_each_in(list, |_, row| writer.push([recoder.apply(row, &mut buffer)?]))?;
        }
        writer.flush()
    }
}

pub(super) struct CellWriter<'a> {
    report: &'a CellReport<'a>,
    cells: Partitioner,
}

impl CellWriter<'_> {
    #[inline]
    pub fn push(&mut self, source_row: &[u8], differences: &[Difference]) -> Result<()> {
        let key = Cells(source_row).take_bytes(self.report.plan.keys.len());
        differences.iter().try_for_each(|&Difference { column, cells }| {
            self.cells.push(column % self.report.ways, &(column as u16).to_le_bytes(), [key, cells[0].0, cells[1].0])
        })
    }

    pub fn finish(self) -> Result<()> {
        let (share, mut partitions) = (self.cells.finish()?, self.report.partitions.lock());
        *partitions = gather([std::mem::take(&mut *partitions), share]);
        Ok(())
    }
}
