//! A single file of one dataset's rows: the changed rows, or the patch.
//!
//! The rows wait in scratch space until the dataset has been compared. So a comparison that fails or starts again has
//! written nothing, even to a pipe, and the writers get the engine's memory, which keeps Parquet's footer small.

use std::path::Path;

use parking_lot::Mutex;

use super::model::DatasetReport;
use super::settings::OutputFile;
use crate::engine::Sink;
use crate::error::Result;
use crate::input::Input;
use crate::output::{Destination, OutputFormat, PendingFile, RowWriter, TableFormat, TableWriter, remove_earlier};
use crate::runtime::{Queue, Runtime};
use crate::spill::{Partition, Partitioner, gather};
use crate::value::Column;

const MOST_BUFFER_BYTES: usize = 32 << 20;

pub(crate) struct RowFile {
    pub kind: OutputFile,
    pub(super) file: PendingFile,
    /// `None` for a workbook.
    pub(super) format: Option<TableFormat>,
}

/// The sink for a [`RowFile`]. Dropping it discards its rows.
pub(crate) trait RowSink: Sink {
    /// Writes the file and puts it in place, once every row has been seen. It may add notes.
    fn publish(self: Box<Self>, file: RowFile, report: &mut DatasetReport) -> Result<()>;
}

/// How held records become the rows of a table.
pub(super) trait RowLayout: Sync {
    /// What a thread keeps between rows.
    type Buffers: Default;

    /// A writer that knows what the rows of a partition have in common.
    fn writer<'t>(&self, partition: usize, table: &'t TableWriter<'t>) -> RowWriter<'t>;

    /// Pushes the other cells of one record.
    fn push(
        &self,
        partition: usize,
        record: (&[u8], &[u8]),
        buffers: &mut Self::Buffers,
        writer: &mut RowWriter,
    ) -> Result<()>;
}

impl RowFile {
    /// Removes an earlier file of rows. One whose name has no format cannot be that.
    pub fn remove_earlier(path: &Path) {
        if is_workbook(path) || TableFormat::for_file(path, &[]).is_ok() {
            remove_earlier(path);
        }
    }

    pub fn create(kind: OutputFile, path: &Path, patch_options: &[(String, String)], target: &Input) -> Result<Self> {
        // The changed rows are for people, who may open them in a spreadsheet. A patch is data.
        let is_for_people = kind == OutputFile::ChangedRows;
        let is_workbook = is_for_people && is_workbook(path);
        let options = if is_for_people { &[("escapeFormulas".into(), "true".into())] } else { patch_options };
        let mut format = (!is_workbook).then(|| TableFormat::for_file(path, options)).transpose().map_err(|error| {
            error.reworded(|message| {
                format!("{}: {message}{}", kind.flag(), if is_for_people { ", or in .xlsx" } else { "" })
            })
        })?;
        if let Some(format) = format.as_mut().filter(|own| !is_for_people && own.format == OutputFormat::Csv) {
            format.is_for_postgres.get_or_insert(target.is_postgres());
        }
        Ok(Self { kind, file: PendingFile::create(path)?, format })
    }
}

fn is_workbook(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("xlsx"))
}

/// Records that wait for their file, in partitions whose rows have something in common.
pub(super) struct HeldRows<'a> {
    pub runtime: &'a Runtime,
    partitions: Mutex<Vec<Partition>>,
    count: usize,
}

impl<'a> HeldRows<'a> {
    pub fn new(count: usize, runtime: &'a Runtime) -> Self {
        Self { runtime, partitions: vec![Partition::default(); count].into(), count }
    }

    /// One thread's share, which it hands back to `absorb`.
    pub fn partitioner(&self) -> Partitioner {
        Partitioner::new(self.count, self.runtime)
    }

    pub fn absorb(&self, share: Partitioner) -> Result<()> {
        let (share, mut partitions) = (share.finish()?, self.partitions.lock());
        *partitions = gather([std::mem::take(&mut *partitions), share]);
        Ok(())
    }

    pub fn partitions(&self) -> Vec<Partition> {
        self.partitions.lock().clone()
    }

    /// Writes the rows with all the threads.
    pub fn write<L: RowLayout>(
        &self,
        layout: &L,
        columns: Vec<Column>,
        file: &PendingFile,
        format: &TableFormat,
    ) -> Result<()> {
        let (runtime, budget) = (self.runtime, &self.runtime.budget);
        // A writer holds a row group, a copy of it, and the next rows.
        let buffer_bytes = ((budget.fair_permit() + budget.per_thread / 2) / 3).min(MOST_BUFFER_BYTES);
        let mut table =
            TableWriter::new(columns, format, Destination::File(file.draft().into()), buffer_bytes, runtime)?;
        table.expected_rows = self.partitions().iter().map(|partition| partition.records).sum();
        for (index, partition) in self.partitions().iter().enumerate().filter(|(_, own)| own.records > 0) {
            let queue = Queue::new(partition.block_lists());
            runtime.on_each_thread(|| {
                let _permit = budget.acquire(budget.fair_permit() + budget.for_record(2 * partition.largest_record));
                let (mut writer, mut buffers) = (layout.writer(index, &table), L::Buffers::default());
                while let Some(list) = queue.next(runtime)? {
                    Partition::for_each_in(list, |key, body| {
                        runtime.progress.check()?;
                        layout.push(index, (key, body), &mut buffers, &mut writer)
                    })?;
                }
                writer.flush()
            })?;
        }
        table.finish(true).map(drop)
    }
}
