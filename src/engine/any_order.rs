//! Compares tables in any order, by the digests of their rows.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::fetch::Requests;
use super::key_table::{BYTES_PER_ROW, KeyTable};
use super::order::OrderLog;
use super::scan::{FirstRead, Route, Share};
use super::{Engine, Operand, Outcome, Timings};
use crate::error::{ErrorKind, Result};
use crate::input::Scanned;
use crate::plan::{SIDE_NAMES, SIDES, SOURCE, TARGET};
use crate::spill::{Fanout, gather};

/// A key, a digest and a position.
const RECORD_BYTES: u64 = 36;

/// Both sides after their first read.
struct Scans<'a> {
    sides: [(Scanned<'a>, Share); 2],
    /// The table, and the side that it holds.
    table: Option<(KeyTable<'a>, usize)>,
    streams_past: bool,
    /// The partitions of the records, and those of the rows that were kept.
    for_records: Fanout,
    for_kept: Option<Fanout>,
    order: Option<OrderLog<'a>>,
}

impl<'a> Engine<'a> {
    /// `permits` are the largest that a piece of each side needs.
    pub(super) fn run_in_any_order(&self, permits: [usize; 2], timings: &mut Timings) -> Result<Outcome> {
        let rows = self.sides[SOURCE].table.size().map_or(0, |size| size.rows);
        let borrows = rows.saturating_mul(BYTES_PER_ROW) > KeyTable::room(self.runtime) as u64 / 2
            && self.sides.iter().all(|side| side.table.can_be_read_again())
            && self.small_side().is_none();
        let scans = timings.measure("scan", || {
            match self.scan_both(borrows.then(|| permits[SOURCE].max(permits[TARGET]))) {
                // The sinks have had nothing but samples, which may come twice.
                Err(error) if borrows && error.kind() == ErrorKind::Resource => {
                    log::debug!("reading again with less memory for keys, since {error}");
                    self.runtime.progress.start_over();
                    self.scan_both(None)
                }
                scans => scans,
            }
        })?;
        self.checked(self.match_and_fetch(scans, timings)?)
    }

    /// A side that fits in memory with room to spare, and is dwarfed by the other.
    pub(super) fn small_side(&self) -> Option<usize> {
        let sizes = self.sides.map(|side| side.table.size());
        SIDES.into_iter().find(|&side| {
            let size = sizes[side].filter(|size| size.bytes < self.runtime.budget.for_pages() as u64 / 4);
            size.is_some_and(|size| sizes[1 - side].is_none_or(|other| other.bytes / 8 > size.bytes))
        })
    }

    /// With the permit that is `foreseen` for each thread, the table may borrow the room of all other permits.
    fn scan_both(&self, foreseen: Option<usize>) -> Result<Scans<'a>> {
        let (runtime, small) = (self.runtime, self.small_side());
        let order = OrderLog::new(self.plan, runtime);
        let held = small.unwrap_or(SOURCE);
        let (size, loan) = (self.sides[held].table.size(), foreseen.map(|permit| runtime.budget.lend(permit)));
        let expected = size.map_or(0, |size| size.rows.saturating_mul(BYTES_PER_ROW));
        let room = (KeyTable::room(runtime) + loan.as_ref().map_or(0, |loan| loan.bytes)) as u64;
        // A table for a small share of the keys would cost more than it saves.
        let is_too_large = expected / 3 > room && !runtime.budget.force_spill;
        let is_unpacked = |side: &Operand| side.table.can_be_read_again() && !side.table.is_read_by_range();
        let has_idle_threads = runtime.budget.threads >= 4 && self.sides.iter().all(is_unpacked);
        if small.is_none()
            && (is_too_large || has_idle_threads || self.sides.iter().any(|side| side.table.is_produced()))
        {
            drop(loan);
            return self.scan_at_once(order);
        }
        let for_records = self.fanout(self.expected_rows().saturating_mul(RECORD_BYTES), 2);
        let most = size.map_or(u64::MAX, |size| expected.saturating_add(size.bytes).saturating_mul(4).max(1 << 16));
        let mut table = KeyTable::new(expected, most, self.plan.is_keyed(), loan, runtime);
        let step = |side: usize| ["reading the source", "reading the target"][side];
        runtime.progress.begin(step(held), if small.is_some() { 0.05 } else { 0.32 });
        let own = FirstRead::new(self, held, Route::Fill(&table), &for_records, order.as_ref()).run()?;
        runtime.progress.begin("indexing keys", if small.is_some() { 0.06 } else { 0.35 });
        table.index(runtime)?;
        runtime.progress.without_advancing(|| self.find_repeats(&mut table, &own.1.records))?;

        // Any share of the rows may differ.
        let for_kept = self.fanout(own.0.rows.saturating_mul(own.1.row_bytes) / 2, 4);
        let streams_past = small.is_some() && !table.has_overflow && order.is_none();
        log::debug!(
            "{} the {}",
            if streams_past { "streaming past them with" } else { "probing with" },
            SIDE_NAMES[1 - held]
        );
        let route = if streams_past { Route::StreamPast(&table, &for_kept) } else { Route::Probe(&table, &for_kept) };
        runtime.progress.begin(step(1 - held), 0.7);
        let other = FirstRead::new(self, 1 - held, route, &for_records, order.as_ref()).run()?;
        let sides = if held == SOURCE { [own, other] } else { [other, own] };
        Ok(Scans { sides, table: Some((table, held)), streams_past, for_records, for_kept: Some(for_kept), order })
    }

    /// Partitions both sides. If another program produces one, or it is unpacked by one thread at a time, half of the
    /// threads start with each, so that neither holds up the other.
    fn scan_at_once(&self, order: Option<OrderLog<'a>>) -> Result<Scans<'a>> {
        let is_serial = |side: usize| !self.sides[side].table.is_read_by_range();
        let (are_at_once, started) = (SIDES.into_iter().any(is_serial), AtomicUsize::new(0));
        let bytes = self.expected_rows().saturating_mul(RECORD_BYTES);
        let [for_source, for_records] = SIDES.map(|_| self.fanout(bytes, if are_at_once { 4 } else { 2 }));
        log::debug!(
            "matching the digests of about {} rows in {} partitions",
            self.expected_rows(),
            for_records.count()
        );
        let reads = [
            FirstRead::new(self, SOURCE, Route::Partition, &for_source, order.as_ref()),
            FirstRead::new(self, TARGET, Route::Partition, &for_records, order.as_ref()),
        ];
        let [source, target] = if are_at_once {
            self.runtime.progress.begin("reading both tables", 0.6);
            let shares = self.runtime.on_each_thread(|| {
                let first = started.fetch_add(1, Ordering::Relaxed) % 2;
                let (own, other) = (reads[first].work()?, reads[1 - first].work()?);
                Ok(if first == SOURCE { (own, other) } else { (other, own) })
            })?;
            let ([source, target], shares): (_, (Vec<_>, Vec<_>)) = (reads, shares.into_iter().unzip());
            [source.finish(shares.0), target.finish(shares.1)]
        } else {
            let [source, target] = reads;
            self.runtime.progress.begin("reading the source", 0.3);
            let source = source.run()?;
            self.runtime.progress.begin("reading the target", 0.6);
            [source, target.run()?]
        };
        Ok(Scans { sides: [source, target], table: None, streams_past: false, for_records, for_kept: None, order })
    }

    fn match_and_fetch(&self, scans: Scans<'a>, timings: &mut Timings) -> Result<Outcome> {
        let Scans { sides: [(source, own), (target, other)], table, streams_past, for_records, for_kept, order } =
            scans;
        let (mut scanned, mut records, mut tally) = ([source, target], [own.records, other.records], own.tally);
        let mut requests = Requests::new(&scanned, self.runtime);
        tally.add(other.tally);
        self.runtime.progress.begin("matching keys", 0.78);
        timings.measure("match", || {
            if let Some((table, held)) = table {
                let (swept, repeated) =
                    self.sweep(&table, held, (!streams_past).then_some(&for_records), &mut requests)?;
                records[held] = gather([std::mem::take(&mut records[held]), repeated]);
                tally.add(swept);
            }
            if records.iter().flatten().any(|partition| partition.records > 0) {
                tally.add(self.match_digests(records, (!streams_past).then_some(&mut requests))?);
            }
            Ok(())
        })?;

        let (wanted, row_bytes) = (requests.counts(), own.row_bytes.max(other.row_bytes));
        let partitions =
            for_kept.unwrap_or_else(|| self.fanout((wanted[SOURCE] + wanted[TARGET]).saturating_mul(row_bytes), 2));
        log::debug!("reading {wanted:?} rows again, into {} partitions", partitions.count());
        let mut suspects = [own.kept, other.kept];
        for side in SIDES.into_iter().filter(|&side| wanted[side] > 0) {
            self.runtime.progress.begin("fetching rows that differ", [0.86, 0.9][side]);
            let fetched = timings.measure("fetch", || {
                scanned[side].recover().map_err(|error| self.blame(side, error))?;
                self.fetch(side, &scanned[side], &requests, &partitions)
            })?;
            suspects[side] = gather([std::mem::take(&mut suspects[side]), fetched]);
        }
        let disorder = order.map(|log| timings.measure("order", || log.conclude(&scanned))).transpose()?;
        let mut outcome = Outcome { disorder, ..Outcome::new(scanned, tally) };
        drop(requests);
        self.runtime.progress.begin("comparing cells", 0.95);
        outcome.tally.add(timings.measure("compare", || self.compare_cells(suspects))?);
        Ok(outcome)
    }
}
