//! Compares two tables and tells sinks what became of every key.
//!
//! 1. **Scan** the source, and hold each row's key and digest in a [`key_table`]. Probe that with the target, and keep
//!    the rows that differ. What does not fit is partitioned by its key's hash.
//! 2. **Match.** Equal digests settle a key; other rows are asked for by position.
//! 3. **Fetch** those rows, and partition the ones that may have a partner.
//! 4. **Compare** them cell by cell.
//!
//! Tables whose rows are in the same order are walked in [`step`] instead. Without a key, the rows that are left
//! then [`pair_off`] within the tolerances.

mod any_order;
mod bipartite;
mod cells;
mod fetch;
mod key_table;
mod matching;
mod order;
mod pair_off;
mod recheck;
mod sample;
mod scan;
mod sink;
mod some_keys;
mod step;
mod sweep;
mod words;

use std::time::Instant;

pub(crate) use cells::compare_rows;
pub(crate) use order::Disorder;
#[cfg(feature = "python")]
pub(crate) use pair_off::group_of;
pub(crate) use recheck::Recheck;
pub(crate) use sample::sample_threshold;
pub(crate) use sink::{Difference, KeyOutcome, MatchedKeys, Observer, Sink, Tally};
pub(crate) use some_keys::KeyList;

use self::sink::Dispatcher;
use crate::cell::Batch;
use crate::error::{Error, ErrorKind, Result};
use crate::exception::Remarks;
use crate::input::{Scanned, Table, all_dropped};
use crate::plan::{Plan, SIDES, SOURCE, TARGET};
use crate::row::Digest;
use crate::runtime::Runtime;
use crate::spill::Fanout;

/// Smaller partitions are matched faster, but writing to more of them at once costs more than that saves.
const PARTITION_BYTES: u64 = 4 << 20;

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

#[derive(Default)]
pub(crate) struct Outcome {
    pub rows: [u64; 2],
    /// The rows that a lenient mode dropped, padded or cut.
    pub malformed: [u64; 2],
    /// The lines of separators alone that were skipped.
    pub empty_rows: [u64; 2],
    pub tally: Tally,
    pub remarks: [Remarks; 2],
    /// `None` if the order does not matter.
    pub disorder: Option<Disorder>,
    /// The keys that differed at first, and agreed when they were read again.
    pub in_flight: u64,
}

impl Outcome {
    fn new(scanned: [Scanned; 2], tally: Tally) -> Self {
        let [rows, malformed] =
            [scanned.each_ref().map(|side| side.rows), scanned.each_ref().map(|side| side.malformed)];
        Self {
            rows,
            malformed,
            empty_rows: scanned.each_ref().map(|side| side.empty_rows),
            tally,
            remarks: scanned.map(|side| side.remarks),
            ..Self::default()
        }
    }
}

/// Seconds by phase, in the order in which the phases first ran.
#[derive(Default)]
pub(crate) struct Timings(pub Vec<(&'static str, f64)>);

impl Timings {
    pub fn measure<T>(&mut self, phase: &'static str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        log::debug!("{phase} took {:.3} s", start.elapsed().as_secs_f64());
        self.add(phase, start.elapsed().as_secs_f64());
        result
    }

    pub fn add(&mut self, phase: &'static str, seconds: f64) {
        match self.0.iter_mut().find(|(known, _)| *known == phase) {
            Some((_, total)) => *total += seconds,
            None => self.0.push((phase, seconds)),
        }
    }
}

impl<'a> Engine<'a> {
    pub fn run(&self, timings: &mut Timings) -> Result<Outcome> {
        if self.plan.pairs_off() {
            return self
                .with_pairing_off(timings, |engine, timings| engine.run_in_any_order(engine.prepare()?, timings));
        }
        self.run_in_any_order(self.prepare()?, timings)
    }

    /// Like `run`, but walks the tables in step if they seem to be in the same order.
    /// `None` if the walk had to be abandoned. What the sinks were told is then void, and `run` needs new ones.
    pub fn try_in_step(&self, timings: &mut Timings) -> Result<Option<Outcome>> {
        if self.plan.pairs_off() {
            return self.run(timings).map(Some);
        }
        let permits = self.prepare()?;
        let is_worth_it = self.small_side().is_none();
        match timings.measure("open", || is_worth_it.then(|| self.plan_walk(permits)).transpose())?.flatten() {
            Some(walk) => {
                let Some(outcome) = self.walk(&walk, timings)? else { return Ok(None) };
                drop(walk);
                self.checked(Outcome { disorder: self.read_order(timings)?, ..outcome }).map(Some)
            }
            None => self.run_in_any_order(permits, timings).map(Some),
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

    fn sample_size(&self) -> u64 {
        self.sinks.iter().map(|sink| sink.sample_size()).max().unwrap_or(0)
    }

    fn dispatcher(&self) -> Dispatcher<'a> {
        Dispatcher::new(self.sinks, self.plan, self.runtime)
    }
}
