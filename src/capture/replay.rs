//! Replays history key by key, to find a date's rows or to check the snapshot.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::tables::{RowSet, Stored};
use crate::cell::{Cells, Rows};
use crate::error::{Error, Result};
use crate::input::{Scan, Table};
use crate::spill::{Fanout, KeyGroup, Partition, Visitor, gather, join};
use crate::wording::counted;

/// One version of a key's row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    date: i64,
    operation: u8,
    number: i64,
    /// The hash of the data columns, if they were read.
    hash: u128,
}

impl Entry {
    fn read(body: &[u8]) -> Self {
        let mut cells = Cells(body);
        let (operation, date, number) =
            (cells.cell().bytes().first().copied().unwrap_or(0), cells.cell().int(), cells.cell().int());
        Self { date, operation, number, hash: cells.0.first_chunk().map_or(0, |&hash| u128::from_le_bytes(hash)) }
    }
}

impl Stored<'_> {
    /// Partitions a table's rows by key. A key is spelled alike throughout its history, so it needs no canonical form.
    fn entries(&self, table: &Table, with_hashes: bool, partitions: &Fanout) -> Result<Vec<Partition>> {
        let (keys, data, runtime) = (self.keys_among(&self.columns)?, self.columns.len(), self.runtime);
        let others = (0..data).filter(|column| with_hashes && !keys.contains(column));
        let columns: Vec<usize> = keys.iter().copied().chain(data..data + 3).chain(others).collect();
        table.prepare(&columns, runtime)?;
        let scan = Scan::new(table, &columns, None, runtime);
        let shares = runtime.on_each_thread(|| {
            let (mut rows, mut entries) = (Rows::default(), partitions.partitioner(runtime));
            scan.read(|batch, _| {
                rows.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
                (0..batch.rows).try_for_each(|row| {
                    let mut cells = Cells(rows.row(row));
                    let (key, audit) = (cells.take_bytes(keys.len()), cells.take_bytes(3));
                    let hash = xxh3_128(cells.0).to_le_bytes();
                    entries.push(entries.index_of(xxh3_64(key)), key, [audit, if with_hashes { &hash } else { &[] }])
                })
            })?;
            entries.finish()
        })?;
        Ok(gather(shares))
    }

    fn replay(&self, history: &Table, snapshot: Option<&Table>, alive: Option<&RowSet>) -> Result<Vec<String>> {
        let rows = history.size().map_or(0, |size| size.rows) as usize;
        let partitions = &Fanout::new(rows / 20_000, 2, &self.runtime.budget);
        self.runtime.progress.begin("reading the history", 0.4);
        let versions = self.entries(history, snapshot.is_some(), partitions)?;
        self.runtime.progress.begin("reading the snapshot", 0.6);
        let current = snapshot.map(|table| self.entries(table, true, partitions)).transpose()?.unwrap_or_default();
        self.runtime.progress.begin("replaying the history", 0.75);
        // A store without loads has no row for it to matter to.
        let today = super::manifest::day_number(self.manifest.latest_date()).unwrap_or_default().into();
        let replayer = || {
            Ok(Replayer { alive, today: snapshot.map(|_| today), entries: Default::default(), faults: BTreeMap::new() })
        };
        let mut faults = BTreeMap::<&str, u64>::new();
        for (fault, count) in join([versions, current], self.runtime, replayer)?.into_iter().flatten() {
            *faults.entry(fault).or_default() += count;
        }
        Ok(faults.into_iter().map(|(fault, count)| format!("{fault}, for {}", counted(count, "key"))).collect())
    }

    /// The rows of `history` that are in force at its end.
    pub fn alive(&self, history: &Table) -> Result<RowSet> {
        let alive = RowSet::new(history, self.runtime)?;
        match self.replay(history, None, Some(&alive))?.first() {
            Some(fault) => Err(Error::input(format!("the store is damaged: {fault}"))),
            None => Ok(alive),
        }
    }

    pub fn disagreements(&self, history: &Table, snapshot: &Table) -> Result<Vec<String>> {
        self.replay(history, Some(snapshot), None)
    }
}

struct Replayer<'a> {
    alive: Option<&'a RowSet>,
    /// The snapshot's date, if it is to be checked.
    today: Option<i64>,
    /// The current key's entries in the history and in the snapshot. There is at most one for each date.
    entries: [Vec<Entry>; 2],
    faults: BTreeMap<&'static str, u64>,
}

impl Replayer<'_> {
    fn judge(&mut self) -> std::result::Result<(), &'static str> {
        self.entries[0].sort_unstable();
        let mut current: Option<Entry> = None;
        for (index, &entry) in self.entries[0].iter().enumerate() {
            let is_later = index == 0 || self.entries[0][index - 1].date < entry.date;
            current = match (current, entry.operation) {
                (None, b'I') | (Some(_), b'U') if is_later => Some(entry),
                (Some(last), b'D') if is_later && last.hash == entry.hash => None,
                _ => return Err("the history's inserts, updates and deletes do not follow on each other"),
            };
        }
        if let Some((alive, entry)) = self.alive.zip(current) {
            alive.insert(entry.number);
        }
        let Some(today) = self.today else { return Ok(()) };
        let expected =
            current.map(|entry| (entry.date, if entry.date == today { entry.operation } else { b'N' }, entry.hash));
        let agrees = self.entries[1].iter().map(|entry| (entry.date, entry.operation, entry.hash)).eq(expected);
        if agrees { Ok(()) } else { Err("the history does not replay to the snapshot") }
    }
}

impl Visitor for Replayer<'_> {
    type Output = BTreeMap<&'static str, u64>;

    fn visit(&mut self, _: &[u8], group: KeyGroup) -> Result<()> {
        for (side, entries) in self.entries.iter_mut().enumerate() {
            entries.clear();
            match group {
                KeyGroup::Unique(bodies) => entries.extend(bodies[side].map(Entry::read)),
                KeyGroup::Several(runs) => runs[side].for_each(|body| {
                    entries.push(Entry::read(body));
                    Ok(())
                })?,
            }
        }
        if let Err(fault) = self.judge() {
            *self.faults.entry(fault).or_default() += 1;
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok(self.faults)
    }
}
