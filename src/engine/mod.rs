//! Compares two tables and tells sinks what became of every key.
//!
//! 1. **Scan** both tables, and partition each row's key, digest and position by the key's hash.
//! 2. **Match** the partitions. Equal digests settle a key; other rows are asked for by position.
//! 3. **Fetch** those rows, and partition the ones that may have a partner. The target's were mostly kept
//!    during its scan, by a [`retention`].
//! 4. **Compare** them cell by cell.
//!
//! Tables whose rows are in the same order are walked in [`step`] instead.
//! When one table is much smaller, it is partitioned whole instead, and the other streams past a
//! filter of its keys. Nothing is then read twice.

mod cells;
mod fetch;
mod matching;
mod membership;
mod retention;
mod sample;
mod scan;
mod sink;
mod step;

use std::time::Instant;

pub(crate) use cells::compare_rows;
pub(crate) use sample::sample_threshold;
pub(crate) use sink::{Difference, KeyOutcome, MatchedKeys, Observer, Sink, Tally};

use self::membership::{BloomFilter, DigestSet};
use self::retention::Retention;
use self::sink::Dispatcher;
use crate::cell::Batch;
use crate::error::{Error, ErrorKind, Result};
use crate::exception::Remarks;
use crate::input::{Scanned, Size, Table, all_dropped};
use crate::plan::{Plan, SIDE_NAMES, SIDES, SOURCE, TARGET};
use crate::row::Digest;
use crate::runtime::Runtime;
use crate::spill::{Fanout, gather};

/// Smaller partitions are matched faster, but writing to more of them at once costs more than that saves.
const PARTITION_BYTES: u64 = 4 << 20;
/// A key, a digest and a position.
const RECORD_BYTES: u64 = 36;

pub(crate) struct Engine<'a> {
    pub sides: [Operand<'a>; 2],
    pub plan: &'a Plan,
    pub sinks: &'a [&'a dyn Sink],
    pub runtime: &'a Runtime,
}

/// One of the two tables, with what is known of it before it is read.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub table: &'a Table,
    /// What errors call it, if anything.
    pub name: Option<&'a str>,
    /// No key occurs twice, so a key that the other side lacks need not be kept.
    pub has_unique_keys: bool,
    /// Spares the first read all but the keys.
    pub known_digests: Option<&'a dyn KnownDigests>,
}

impl<'a> Operand<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, name: None, has_unique_keys: false, known_digests: None }
    }
}

pub(crate) trait KnownDigests: Sync {
    /// Appends the digests of a batch of the keys and of the table's last column, by which they are found.
    fn append(&self, batch: &Batch, out: &mut Vec<Digest>) -> Result<()>;
}

pub(crate) struct Outcome {
    pub rows: [u64; 2],
    /// The rows that a lenient mode dropped, padded or cut.
    pub malformed: [u64; 2],
    pub tally: Tally,
    pub remarks: [Remarks; 2],
}

impl Outcome {
    fn new(scanned: [Scanned; 2], tally: Tally) -> Self {
        let [rows, malformed] =
            [scanned.each_ref().map(|side| side.rows), scanned.each_ref().map(|side| side.malformed)];
        Self { rows, malformed, tally, remarks: scanned.map(|side| side.remarks) }
    }
}

/// Seconds by phase, in the order in which the phases first ran.
#[derive(Default)]
pub(crate) struct Timings(pub Vec<(&'static str, f64)>);

impl Timings {
    pub fn measure<T>(&mut self, phase: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        log::debug!("{phase} took {:.3} s", start.elapsed().as_secs_f64());
        let seconds = start.elapsed().as_secs_f64();
        match self.0.iter_mut().find(|(known, _)| *known == phase) {
            Some((_, total)) => *total += seconds,
            None => self.0.push((phase, seconds)),
        }
        result
    }
}

impl<'a> Engine<'a> {
    pub fn run(&self, timings: &mut Timings) -> Result<Outcome> {
        self.prepare()?;
        self.run_in_any_order(timings)
    }

    /// Like `run`, but walks the tables in step if they seem to be in the same order.
    /// `None` if the walk had to be abandoned. What the sinks were told is then void, and `run` needs new ones.
    pub fn try_in_step(&self, timings: &mut Timings) -> Result<Option<Outcome>> {
        let permits = self.prepare()?;
        let is_worth_it = self.small_side().is_none();
        match timings.measure("open", || is_worth_it.then(|| self.plan_walk(permits)).transpose())?.flatten() {
            Some(walk) => self.walk(&walk, timings)?.map(|outcome| self.checked(outcome)).transpose(),
            None => self.run_in_any_order(timings).map(Some),
        }
    }

    /// Returns the largest permit that a piece of each side will need.
    fn prepare(&self) -> Result<[usize; 2]> {
        self.plan.log();
        let prepare = |side: usize| {
            self.sides[side]
                .table
                .prepare(&self.plan.sides[side].read, self.runtime)
                .map_err(|error| self.blame(side, error))
        };
        Ok([prepare(SOURCE)?, prepare(TARGET)?])
    }

    fn run_in_any_order(&self, timings: &mut Timings) -> Result<Outcome> {
        self.checked(match self.small_side() {
            Some((small, size)) => self.stream_past(small, size, timings)?,
            None => self.match_and_fetch(timings)?,
        })
    }

    fn checked(&self, outcome: Outcome) -> Result<Outcome> {
        for side in SIDES {
            self.sides[side].table.check_unchanged().map_err(|error| self.blame(side, error))?;
            if outcome.rows[side] == 0 && outcome.malformed[side] > 0 {
                return Err(self.blame(side, all_dropped()));
            }
        }
        log::debug!("{:?} rows read, and {} bytes spilled so far", outcome.rows, self.runtime.scratch.spilled_bytes());
        Ok(outcome)
    }

    fn match_and_fetch(&self, timings: &mut Timings) -> Result<Outcome> {
        let rows = self.expected_rows();
        let partitions = self.fanout(rows.saturating_mul(RECORD_BYTES), 2);
        log::debug!("matching the digests of about {rows} rows in {} partitions", partitions.count());
        let mut scan = |side: usize, step, until, retention: Retention| {
            self.runtime.progress.begin(step, until);
            timings.measure("scan", || self.scan_digests(side, &partitions, retention))
        };
        let filter = self.sides[SOURCE].table.size().and_then(|size| DigestSet::new(size.rows, self.runtime));
        let source =
            scan(SOURCE, "reading the source", 0.27, filter.as_ref().map_or(Retention::None, Retention::Fill))?;
        // Any share of the rows may differ.
        let retention = filter
            .filter(|filter| filter.holds(source.scanned.rows))
            .map(|filter| (filter, self.fanout(rows.saturating_mul(source.row_bytes) / 4, 4)));
        let keep = retention.as_ref().map_or(Retention::None, |(filter, fanout)| Retention::Keep(filter, fanout));
        let target = scan(TARGET, "reading the target", 0.54, keep)?;
        let (scanned, row_bytes) = ([source.scanned, target.scanned], source.row_bytes.max(target.row_bytes));
        let for_kept = retention.map(|(_, fanout)| fanout);

        self.runtime.progress.begin("matching keys", 0.72);
        let (tally, requests) =
            timings.measure("match", || self.match_digests([source.records, target.records], Some(&scanned)))?;
        let partitions =
            for_kept.unwrap_or_else(|| self.fanout(requests.counts().iter().sum::<u64>().saturating_mul(row_bytes), 2));
        let kept: u64 = target.kept.iter().map(|partition| partition.records).sum();
        log::debug!(
            "{kept} rows were kept; reading {:?} again, into {} partitions",
            requests.counts(),
            partitions.count()
        );
        let mut fetch = |side: usize, until| {
            self.runtime.progress.begin("fetching rows that differ", until);
            timings.measure("fetch", || self.fetch(side, &scanned[side], &requests, &partitions))
        };
        let suspects = [fetch(SOURCE, 0.8)?, gather([fetch(TARGET, 0.88)?, target.kept])];
        let mut outcome = Outcome::new(scanned, tally);
        drop(requests);

        self.runtime.progress.begin("comparing cells", 0.95);
        outcome.tally.add(timings.measure("compare", || self.compare_cells(suspects))?);
        Ok(outcome)
    }

    /// A side that fits in memory with room to spare, and is dwarfed by the other.
    fn small_side(&self) -> Option<(usize, Size)> {
        let sizes = self.sides.map(|side| side.table.size());
        SIDES.into_iter().find_map(|side| {
            let size = sizes[side].filter(|size| size.bytes < self.runtime.budget.for_pages() as u64 / 4)?;
            sizes[1 - side].is_none_or(|other| other.bytes / 8 > size.bytes).then_some((side, size))
        })
    }

    fn stream_past(&self, small: usize, size: Size, timings: &mut Timings) -> Result<Outcome> {
        let filter = BloomFilter::new(size.rows, self.runtime)?;
        let lone_rows = self.sides[1 - small].table.size().map_or(1 << 20, |size| size.rows);
        let partitions =
            [size.bytes * 2, lone_rows.saturating_mul(RECORD_BYTES)].map(|bytes| self.fanout(bytes / 2, 4));
        log::debug!(
            "holding the small {} in {} partitions, and streaming the other past it",
            SIDE_NAMES[small],
            partitions[0].count()
        );
        self.runtime.progress.begin("reading the smaller table", 0.05);
        let held = timings.measure("scan", || self.scan_whole(small, &filter, true, &partitions))?;
        self.runtime.progress.begin("reading the larger table", 0.75);
        let streamed = timings.measure("scan", || self.scan_whole(1 - small, &filter, false, &partitions))?;
        let [source, target] = if small == 0 { [held, streamed] } else { [streamed, held] };

        self.runtime.progress.begin("matching keys", 0.9);
        let (mut tally, _) =
            timings.measure("match", || self.match_digests([source.lone_keys, target.lone_keys], None))?;
        source.tallies.into_iter().chain(target.tallies).for_each(|share| tally.add(share));
        self.runtime.progress.begin("comparing cells", 0.95);
        tally.add(timings.measure("compare", || self.compare_cells([source.rows, target.rows]))?);
        Ok(Outcome::new([source.scanned, target.scanned], tally))
    }

    /// A guess at the rows of both tables together.
    fn expected_rows(&self) -> u64 {
        let rows = self.sides.map(|side| side.table.size().map_or(1 << 20, |size| size.rows.min(1 << 50)));
        rows[SOURCE] + rows[TARGET]
    }

    /// Partitions for records of about so many bytes in all, with buffers in `1 / share` of the threads' own memory.
    fn fanout(&self, bytes: u64, share: usize) -> Fanout {
        let budget = &self.runtime.budget;
        let enough_for_threads = (bytes >> 17).min(4 * budget.threads as u64);
        let wanted = (bytes / PARTITION_BYTES.min(budget.per_task as u64 / 4).max(1 << 19)).max(enough_for_threads);
        Fanout::new(usize::try_from(wanted).unwrap_or(usize::MAX), share, budget)
    }

    fn blame(&self, side: usize, error: Error) -> Error {
        match self.sides[side].name {
            Some(name) if error.kind() != ErrorKind::Output => error.within(name),
            _ => error,
        }
    }

    fn dispatcher(&self) -> Dispatcher<'a> {
        Dispatcher::new(self.sinks, self.plan, self.runtime)
    }
}
