//! Rows that wait for their file.
//!
//! The rows wait in scratch space until the dataset has been compared. So a comparison that fails or starts again has
//! written nothing, even to a pipe, and the writers get the engine's memory, which keeps Parquet's footer small.

use parking_lot::Mutex;

use crate::error::Result;
use crate::output::{Destination, PendingFile, RowWriter, TableFormat, TableWriter};
use crate::runtime::{Queue, Runtime};
use crate::spill::{Partition, Partitioner, gather};
use crate::value::Column;

const MOST_BUFFER_BYTES: usize = 32 << 20;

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
