//! Each key's versions in the order of their dates, with all their cells.

use xxhash_rust::xxh3::xxh3_64;

use crate::cell::{Cells, Rows};
use crate::error::{Error, Result};
use crate::input::{Scan, Table};
use crate::runtime::Runtime;
use crate::spill::{Fanout, KeyGroup, Partition, Run, Sorter, Visitor, gather, join};

const PARTITION_BYTES: u64 = 4 << 20;

/// A key's row from one date on.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    /// Days from 1970.
    pub date: i32,
    /// It comes from a backfill, and not from the history.
    pub is_late: bool,
    /// The cells of the data columns. `None` if the row was deleted.
    pub row: Option<&'a [u8]>,
}

impl<'a> Step<'a> {
    /// A record starts with its date and its lateness, so that it sorts by them, and then has its operation.
    fn header(date: i32, is_late: bool, operation: u8) -> [u8; 6] {
        let [a, b, c, d] = (date ^ i32::MIN).to_be_bytes();
        [a, b, c, d, is_late.into(), operation]
    }

    fn read(record: &'a [u8]) -> Result<Self> {
        let (&[a, b, c, d, lateness, operation], row) =
            record.split_first_chunk().ok_or_else(|| Error::internal("a version is cut"))?;
        Ok(Self {
            date: i32::from_be_bytes([a, b, c, d]) ^ i32::MIN,
            is_late: lateness > 0,
            row: (operation != b'D').then_some(row),
        })
    }
}

/// Receives one key's versions after another's. Every thread has its own.
pub(super) trait Follower {
    type Output: Send;

    fn step(&mut self, step: Step) -> Result<()>;

    fn end_of_key(&mut self) -> Result<()>;

    fn finish(self) -> Result<Self::Output>;
}

/// Shows the followers the versions of `history`, and those of `late`. Both are stored tables with the same columns.
pub(super) fn follow<F: Follower>(
    history: &Table,
    late: Option<&Table>,
    keys: &[usize],
    runtime: &Runtime,
    follower: impl Fn() -> F + Sync,
) -> Result<Vec<F::Output>> {
    let bytes: u64 = [history].into_iter().chain(late).filter_map(Table::size).map(|size| size.bytes).sum();
    let partitions = Fanout::new(usize::try_from(bytes / PARTITION_BYTES).unwrap_or(usize::MAX), 2, &runtime.budget);
    runtime.progress.begin("reading the history", 0.4);
    let stored = records(history, false, keys, &partitions, runtime)?;
    let late = late.map(|table| records(table, true, keys, &partitions, runtime)).transpose()?;
    runtime.progress.begin("following each key", 0.95);
    let visitor = || Ok(InOrder { follower: follower(), sorter: Sorter::new(runtime), sorted: Run::default() });
    join([stored, late.unwrap_or_default()], runtime, visitor)
}

/// Partitions a table's rows by key. A key is spelled alike while its row lives, so it needs no canonical form.
fn records(
    table: &Table,
    is_late: bool,
    keys: &[usize],
    partitions: &Fanout,
    runtime: &Runtime,
) -> Result<Vec<Partition>> {
    let data = table.columns.len() - 3;
    let columns: Vec<usize> = [data, data + 1].into_iter().chain(0..data).collect();
    table.prepare(&columns, runtime)?;
    let scan = Scan::new(table, &columns, None, runtime);
    let shares = runtime.on_each_thread(|| {
        let (mut rows, mut key_rows, mut records) = (Rows::default(), Rows::default(), partitions.partitioner(runtime));
        scan.read(|batch, _| {
            let vectors = batch.vectors()?;
            rows.encode(&vectors.iter().collect::<Vec<_>>(), batch.rows);
            key_rows.encode(&keys.iter().map(|key| &vectors[key + 2]).collect::<Vec<_>>(), batch.rows);
            (0..batch.rows).try_for_each(|row| {
                let (mut cells, key) = (Cells(rows.row(row)), key_rows.row(row));
                let (operation, date) = (cells.cell().bytes().first().copied().unwrap_or(0), cells.cell().int() as i32);
                records.push(records.index_of(xxh3_64(key)), key, [&Step::header(date, is_late, operation), cells.0])
            })
        })?;
        records.finish()
    })?;
    Ok(gather(shares))
}

struct InOrder<'a, F> {
    follower: F,
    sorter: Sorter<'a>,
    sorted: Run,
}

impl<F: Follower> Visitor for InOrder<'_, F> {
    type Output = F::Output;

    fn visit(&mut self, _: &[u8], group: KeyGroup) -> Result<()> {
        match group {
            KeyGroup::Unique(mut records) => {
                records.sort_unstable();
                records.into_iter().flatten().try_for_each(|record| self.follower.step(Step::read(record)?))?;
            }
            KeyGroup::Several(runs) => {
                runs.iter()
                    .try_for_each(|run| run.for_each(|record| self.sorter.push(|out| out.extend_from_slice(record))))?;
                self.sorter.finish(&mut self.sorted)?;
                self.sorted.for_each(|record| self.follower.step(Step::read(record)?))?;
            }
        }
        self.follower.end_of_key()
    }

    fn finish(self) -> Result<F::Output> {
        self.follower.finish()
    }
}

/// A row that outlives the record that it came from, in a buffer that is used again.
#[derive(Default)]
pub(super) struct Held {
    cells: Vec<u8>,
    is_there: bool,
}

impl Held {
    pub fn get(&self) -> Option<&[u8]> {
        self.is_there.then_some(&self.cells)
    }

    pub fn set(&mut self, row: Option<&[u8]>) {
        self.cells.clear();
        self.cells.extend_from_slice(row.unwrap_or_default());
        self.is_there = row.is_some();
    }
}
