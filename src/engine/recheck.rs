//! Reads the keys that differ again, until they agree or the time is up.
//!
//! The first comparison tells the sinks only of the keys that match. Each other key gets a record, and so does each
//! version of its row that the source is seen to have. Every round joins those records with both sides' rows. A key
//! that is settled leaves its rows for a last comparison, which the sinks do hear of.
//!
//! A file that is half written reads as a shorter table. So while there is time, a file that has changed settles no key
//! by what it lacks: a row, a duplicate, or the rest of its last line.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::sink::{Difference, Dispatcher, KeyOutcome, MatchedKeys, Observer, Sink, Tally};
use super::some_keys::KeyList;
use super::{Engine, Outcome, Timings};
use crate::cell::Cells;
use crate::error::{Error, ErrorKind, Result};
use crate::input::Table;
use crate::plan::{Plan, SIDE_NAMES, SIDES, SOURCE, TARGET};
use crate::row::{key_hash, push_canonical};
use crate::runtime::Runtime;
use crate::spill::{Fanout, KeyGroup, Partition, Partitioner, Visitor, gather, join};
use crate::value::CellMatch;

/// The first byte of a record on the source's side. A key's record goes on with its side, and then its cells.
const DIFFERING_KEY: u8 = 0;
/// Its duplicates paired off. It is read once more only so that the sinks can be told of it.
const MATCHED_KEY: u8 = 1;
const EARLIER_ROW: u8 = 2;
const PRESENT_ROW: u8 = 3;
/// It differs, and a side has it more than once.
const REPEATED_KEY: u8 = 4;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The last round starts when the time is up, and may meet a write as any other does.
const LEAST_TRIES: usize = 3;

/// Takes the first comparison's results in place of the engine's sinks.
pub(crate) struct Recheck<'a> {
    engine: &'a Engine<'a>,
    fanout: Fanout,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    records: Vec<Partition>,
    /// What the first comparison counted as forgiven, in rows that will be compared again.
    counted: Tally,
}

impl<'a> Recheck<'a> {
    pub fn new(engine: &'a Engine<'a>) -> Self {
        Self { engine, fanout: engine.fanout(engine.expected_rows().saturating_mul(16), 8), pending: Mutex::default() }
    }

    /// Goes on from the `first` comparison. `reopen` gives a side that is not a database, as it is now.
    pub fn conclude(
        self,
        first: Outcome,
        patience: Duration,
        reopen: impl Fn(usize) -> Result<Table>,
        timings: &mut Timings,
    ) -> Result<Outcome> {
        let (engine, Pending { mut records, counted }) = (self.engine, self.pending.into_inner());
        let (runtime, start, mut pause) = (engine.runtime, Instant::now(), FIRST_PAUSE);
        let fanout = || engine.fanout(engine.expected_rows().saturating_mul(16), 8);
        let (mut outcome, mut settled, mut tally) = (first, [Vec::new(), Vec::new()], Tally::default());
        runtime.progress.begin("reading the keys that differ again", 0.96);
        while records.iter().any(|partition| partition.records > 0) {
            let (is_last, keys) = (start.elapsed() >= patience, KeyList::new(&records, runtime)?);
            log::debug!("reading {} keys again", keys.len());
            let read_once = |side: usize, tag: &[u8]| {
                let table = engine.sides[side].table;
                let fresh =
                    (!table.is_query()).then(|| reopen(side)).transpose().map_err(|error| engine.blame(side, error))?;
                if let Some(fresh) = fresh.as_ref().filter(|_| start.elapsed() < patience)
                    && (has_changed(table) || !fresh.file_sizes().eq(table.file_sizes()))
                    && fresh.ends_within_a_line()?
                {
                    return Err(engine.blame(side, Error::input("its last line may be half written")));
                }
                engine.read_keys(side, fresh.as_ref().unwrap_or(table), &keys, tag, &fanout(), &mut Outcome::default())
            };
            let read = |side: usize, tag: &[u8]| match engine.sides[side].table.is_query() {
                true => read_once(side, tag),
                false => once_it_is_whole(|| read_once(side, tag), side, || start.elapsed() < patience, runtime),
            };
            // The target is read last, so that it has had the longest to catch up.
            let sides = [gather([records, read(SOURCE, &[PRESENT_ROW])?]), read(TARGET, &[])?];
            let may_be_cut = !is_last && SIDES.into_iter().any(|side| has_changed(engine.sides[side].table));
            let fanouts = [fanout(), fanout(), fanout()];
            let judge = || {
                let outputs = fanouts.each_ref().map(|fanout| fanout.partitioner(runtime));
                Ok(Judge { plan: engine.plan, dispatcher: engine.dispatcher(), is_last, may_be_cut, outputs })
            };
            records = Vec::new();
            for (own, [source, target, pending]) in join(sides, runtime, judge)? {
                tally.add(own);
                let [sources, targets] = settled;
                (settled, records) =
                    ([gather([sources, source]), gather([targets, target])], gather([records, pending]));
            }
            for side in SIDES {
                engine.sides[side].table.release_locks().map_err(|error| engine.blame(side, error))?;
            }
            if records.iter().any(|partition| partition.records > 0) {
                wait(pause.min(patience.saturating_sub(start.elapsed())), runtime)?;
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        tally.add(engine.compare_cells(settled)?);
        timings.add("recheck", start.elapsed().as_secs_f64());
        let different = |tally: &Tally| tally.changed + tally.only_in[SOURCE] + tally.only_in[TARGET];
        outcome.in_flight = different(&outcome.tally).saturating_sub(different(&tally));
        let tolerated = outcome.tally.tolerated.iter().zip(counted.tolerated.iter().chain(std::iter::repeat(&0)));
        let tolerated = tolerated.map(|(all, again)| all.saturating_sub(*again)).collect();
        tally.add(Tally { matched: outcome.tally.matched - counted.matched, tolerated, ..Tally::default() });
        Ok(Outcome { tally, ..outcome })
    }
}

fn has_changed(table: &Table) -> bool {
    !table.is_query() && table.check_unchanged().is_err()
}

/// A file that is being written anew may be missing, cut short or replaced under a read. So a read that fails is repeated
/// while there is time.
fn once_it_is_whole<T>(
    read: impl Fn() -> Result<T>,
    side: usize,
    has_time: impl Fn() -> bool,
    runtime: &Runtime,
) -> Result<T> {
    let (mut tries, mut pause) = (1, FIRST_PAUSE);
    loop {
        match read() {
            Err(error) if error.kind() == ErrorKind::Input && (has_time() || tries < LEAST_TRIES) => {
                log::debug!("the {} cannot be read just now", SIDE_NAMES[side]);
            }
            result => return result,
        }
        wait(pause, runtime)?;
        (tries, pause) = (tries + 1, LONGEST_PAUSE.min(2 * pause));
    }
}

fn wait(pause: Duration, runtime: &Runtime) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < pause {
        runtime.progress.check()?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

impl Sink for Recheck<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        let (records, tolerated) =
            (self.fanout.partitioner(self.engine.runtime), vec![0; self.engine.plan.values.len()]);
        let counted = Tally { tolerated, ..Tally::default() };
        Box::new(Collector { recheck: self, dispatcher: self.engine.dispatcher(), records, counted, key: Vec::new() })
    }

    fn sample_size(&self) -> u64 {
        self.engine.sample_size()
    }

    fn wants_matches(&self) -> bool {
        self.engine.sinks.iter().any(|sink| sink.wants_matches())
    }
}

struct Collector<'a> {
    recheck: &'a Recheck<'a>,
    dispatcher: Dispatcher<'a>,
    records: Partitioner,
    counted: Tally,
    key: Vec<u8>,
}

impl Collector<'_> {
    /// `cells` start with a key as `side` has it.
    fn push(&mut self, side: usize, head: &[u8], cells: &[u8]) -> Result<()> {
        self.key.clear();
        for (pair, cell) in self.recheck.engine.plan.keys.iter().zip(Cells(cells)) {
            push_canonical(pair, &pair.equality.canonical(side, pair.value(side, cell)), &mut self.key);
        }
        self.records.push(self.records.index_of(key_hash(&self.key)), &self.key, [head, cells])
    }
}

fn cell_matches<'a>(plan: &'a Plan, [source, target]: [&'a [u8]; 2]) -> impl Iterator<Item = CellMatch> {
    let cells = Cells(source).zip(Cells(target)).skip(plan.keys.len());
    plan.values.iter().zip(cells).map(|(pair, (source, target))| pair.match_cells(source, target))
}

impl Observer for Collector<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        if outcome.matched && outcome.rows == [1, 1] {
            return self.dispatcher.observers.iter_mut().try_for_each(|observer| observer.key(outcome));
        }
        self.counted.matched += u64::from(outcome.matched);
        let kind = match outcome.rows {
            _ if outcome.matched => MATCHED_KEY,
            [0 | 1, 0 | 1] => DIFFERING_KEY,
            _ => REPEATED_KEY,
        };
        self.push(outcome.side, &[kind, outcome.side as u8], outcome.cells)
    }

    fn matched(&mut self, keys: &MatchedKeys) -> Result<()> {
        self.dispatcher.matched(keys)
    }

    fn changed(&mut self, rows: [&[u8]; 2], _: &[Difference]) -> Result<()> {
        for (count, own) in self.counted.tolerated.iter_mut().zip(cell_matches(self.recheck.engine.plan, rows)) {
            *count += u64::from(own == CellMatch::Tolerated);
        }
        self.push(SOURCE, &[EARLIER_ROW], rows[SOURCE])
    }

    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        if side == SOURCE { self.push(side, &[EARLIER_ROW], row) } else { Ok(()) }
    }

    fn sampled(&mut self, side: usize, hash: u64, row: &[u8]) -> Result<()> {
        self.dispatcher.sampled(side, hash, row)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let (share, pending) = (self.records.finish()?, &mut *self.recheck.pending.lock());
        pending.records = gather([std::mem::take(&mut pending.records), share]);
        pending.counted.add(self.counted);
        self.dispatcher.finish().map(drop)
    }
}

/// Decides each key in one round.
struct Judge<'a> {
    plan: &'a Plan,
    dispatcher: Dispatcher<'a>,
    is_last: bool,
    /// A side may be half written, and there is time to wait for the rest.
    may_be_cut: bool,
    /// Each side's rows of the keys that are settled, and then the records of the others.
    outputs: [Partitioner; 3],
}

const PENDING: usize = 2;

impl Judge<'_> {
    fn push(&mut self, output: usize, key: &[u8], body: [&[u8]; 2]) -> Result<()> {
        let output = &mut self.outputs[output];
        output.push(output.index_of(key_hash(key)), key, body)
    }
}

impl Visitor for Judge<'_> {
    type Output = (Tally, [Vec<Partition>; 3]);

    fn visit(&mut self, key: &[u8], group: KeyGroup) -> Result<()> {
        let (mut counts, mut present, mut record) = ([0; 2], [Vec::new(), Vec::new()], Vec::new());
        for side in SIDES {
            group.for_each(side, |body| {
                match body {
                    row if side == TARGET => (counts[side], present[side]) = (counts[side] + 1, row.to_vec()),
                    [PRESENT_ROW, row @ ..] => (counts[side], present[side]) = (counts[side] + 1, row.to_vec()),
                    [DIFFERING_KEY | MATCHED_KEY | REPEATED_KEY, ..] => record = body.to_vec(),
                    _ => {}
                }
                Ok(())
            })?;
        }
        let [kind, side, ref cells @ ..] = record[..] else {
            return Err(Error::internal("a key has lost its record"));
        };
        let must_wait = self.may_be_cut && (counts == [0, 0] || kind != DIFFERING_KEY);
        if counts == [0, 0] && !must_wait {
            self.dispatcher.tally.matched += 1;
            let outcome = KeyOutcome { cells, side: side.into(), rows: [1, 1], matched: true };
            return self.dispatcher.observers.iter_mut().try_for_each(|observer| observer.key(&outcome));
        }
        let (mut agreed, mut is_known) = (None, counts[SOURCE] != 1);
        group.for_each(SOURCE, |body| {
            if let [kind @ (EARLIER_ROW | PRESENT_ROW), row @ ..] = body {
                is_known |= *kind == EARLIER_ROW && row == present[SOURCE];
                let is_single = counts[SOURCE] <= 1 && counts[TARGET] == 1;
                if is_single && cell_matches(self.plan, [row, &present[TARGET]]).all(|own| own != CellMatch::Different)
                {
                    agreed = Some(row.to_vec());
                }
            }
            Ok(())
        })?;
        if !must_wait && (agreed.is_some() || self.is_last || kind == MATCHED_KEY) {
            group.for_each(TARGET, |row| self.push(TARGET, key, [&[], row]))?;
            return match agreed {
                Some(row) => self.push(SOURCE, key, [&[], &row]),
                None => group.for_each(SOURCE, |body| {
                    body.strip_prefix(&[PRESENT_ROW]).map_or(Ok(()), |row| self.push(SOURCE, key, [&[], row]))
                }),
            };
        }
        group.for_each(SOURCE, |body| match body {
            [PRESENT_ROW, ..] if is_known => Ok(()),
            [PRESENT_ROW, row @ ..] => self.push(PENDING, key, [&[EARLIER_ROW], row]),
            _ => self.push(PENDING, key, [&[], body]),
        })
    }

    fn finish(self) -> Result<Self::Output> {
        let [source, target, pending] = self.outputs.map(Partitioner::finish);
        Ok((self.dispatcher.finish()?, [source?, target?, pending?]))
    }
}
