//! Settles the row groups that both tables store as the same bytes, by reading little but their keys.
//!
//! A pair of [`Twin`]s is walked like any pair of segments, but only the keys and the columns whose bytes differ are
//! decoded. If none differs, the source's keys stand for the target's. Whole rows are read afterwards: those that are
//! left over at once, and those of the sample at the end, if there is a difference to explain.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::BooleanBufferBuilder;
use parking_lot::Mutex;

use super::order::Ends;
use super::shared::Shared;
use super::walker::{Deferred, Walker};
use crate::cell::Batch;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::input::{Scan, Twin};
use crate::plan::{Pair, SIDES, SOURCE, TARGET};
use crate::row::{RowCoder, key_hash};
use crate::runtime::{Queue, Reservation, pull};

/// A smaller table is decoded in no time.
const LEAST_BYTES: u64 = 1 << 20;
/// What is kept of a twin while they are found, and after.
const BYTES_PER_TWIN: usize = 256;

pub(super) struct Twins {
    pub all: Vec<Twin>,
    /// Those that were walked, by their index, each with whether its two sides' rows are the same in every column.
    walked: Mutex<BTreeMap<usize, bool>>,
    /// How many that only lie at the same place turned out to share too little.
    misses: AtomicUsize,
    /// By the hash of its key: a twin and a row of it.
    sampled: Mutex<BTreeMap<u64, (usize, usize)>>,
    _memory: Reservation,
}

fn no_rows(rows: usize) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(rows);
    bits.advance(rows);
    bits
}

impl Twins {
    pub fn find(engine: &Engine) -> Result<Self> {
        let (tables, runtime) = (engine.sides.map(|side| side.table), engine.runtime);
        let is_large =
            runtime.budget.force_spill || tables[SOURCE].size().is_some_and(|size| size.bytes >= LEAST_BYTES);
        // Ambiguous cells are counted, which takes decoding them.
        let is_clear = engine.plan.pairs().all(|pair| pair.ambiguities.iter().all(Vec::is_empty));
        let all = if is_large && is_clear { Twin::find(tables, runtime)? } else { Vec::new() };
        let (memory, (walked, misses, sampled)) =
            (runtime.scratch.charge(all.len() * BYTES_PER_TWIN), Default::default());
        Ok(Self { all, walked, misses, sampled, _memory: memory })
    }

    pub fn likely_rows(&self) -> u64 {
        self.all.iter().filter(|twin| twin.is_likely).map(|twin| twin.rows as u64).sum()
    }

    pub fn walked_rows(&self) -> u64 {
        self.walked.lock().keys().map(|&index| self.all[index].rows as u64).sum()
    }

    /// One side's row groups that were walked, each with its part.
    pub fn walked_groups(&self, side: usize) -> HashSet<(usize, usize)> {
        self.walked.lock().keys().map(|&index| self.all[index].groups[side]).collect()
    }

    /// Settles or leaves over every row of a twin, and returns its first and last keys. It has none if it shares too
    /// little, and is then left to the dealer.
    pub fn walk(&self, index: usize, walker: &mut Walker, shared: &Shared, scans: &[Scan; 2]) -> Result<[Ends; 2]> {
        let (twin, &Engine { plan, runtime, sides, .. }) = (self.all[index], shared.engine);
        let (tables, keys) = (sides.map(|side| side.table), plan.keys.len());
        if !twin.is_likely && self.misses.load(Relaxed) > 16 + self.walked.lock().len() {
            return Ok([None, None]);
        }
        let paired = plan.sides.each_ref().map(|side| &side.read[..plan.paired()]);
        let is_equal = |(is_same, pair): (bool, &Pair)| {
            is_same && pair.same_bytes_are_equal && pair.conversions[SOURCE] == pair.conversions[TARGET]
        };
        let same = twin.same_columns(tables, paired, keys, runtime)?;
        let same: Option<Vec<bool>> = same.map(|same| same.into_iter().zip(plan.pairs()).map(is_equal).collect());
        // Where most rows differ, reading them a second time would cost more than was saved.
        let Some(same) = same.filter(|same| shared.are_most_equal() || !same.contains(&false)) else {
            self.misses.fetch_add(1, Relaxed);
            return Ok([None, None]);
        };
        let values: Vec<usize> = (0..plan.values.len()).filter(|value| !same[keys + value]).collect();
        let columns = paired.map(|read| {
            Vec::from_iter(read[..keys].iter().copied().chain(values.iter().map(|value| read[keys + value])))
        });
        let _memory = runtime.charge(twin.rows / 4, || "a row group's bitmap".into())?;
        walker.deferred = Some(Deferred { values, leftovers: SIDES.map(|_| no_rows(twin.rows)), sampled: Vec::new() });
        let read = |side: usize, each: &mut dyn FnMut(Batch) -> Result<()>| {
            twin.read(side, tables[side], &columns[side], None, runtime, each)
        };
        let (positions, is_all_same) = (SIDES.map(|_| 0..twin.rows as u64), !same.contains(&false));
        let ends = runtime.budget.with_permit(shared.walk.permit, || {
            pull(
                |each| read(SOURCE, each),
                |source| {
                    if !is_all_same {
                        return pull(
                            |each| read(TARGET, each),
                            |target| walker.walk([&mut || source(), &mut || target()], positions),
                        );
                    }
                    // The walker asks the source first, and the two never part.
                    let copies = RefCell::new(VecDeque::new());
                    let mut copying = || source().inspect(|batch| copies.borrow_mut().extend(batch.clone()));
                    let ends = walker.walk([&mut copying, &mut || Ok(copies.borrow_mut().pop_front())], positions)?;
                    copies
                        .into_inner()
                        .is_empty()
                        .then_some(ends)
                        .ok_or_else(|| Error::internal("a twin was left behind"))
                },
            )
        });
        let (deferred, ends) = (walker.deferred.take(), ends?);
        let Deferred { leftovers, sampled, .. } = deferred.ok_or_else(|| Error::internal("a twin was lost"))?;
        for (side, mut rows) in SIDES.into_iter().zip(leftovers) {
            if let Some(rows) = Some(rows.finish()).filter(|rows| rows.count_set_bits() > 0) {
                twin.read(side, tables[side], &plan.sides[side].read, Some(&rows), runtime, &mut |batch| {
                    walker.leave_all_over(side, batch)
                })?;
            }
            scans[side].count_unread(twin.rows);
        }
        self.walked.lock().insert(index, is_all_same && plan.sides.iter().all(|side| side.read.len() == plan.paired()));
        let all = &mut *self.sampled.lock();
        all.extend(sampled.into_iter().map(|(hash, row)| (hash, (index, row))));
        all.split_off(&shared.samplers[SOURCE].latest().max(shared.samplers[TARGET].latest()).saturating_add(1));
        Ok(ends)
    }

    /// Reads the rows of the sample that lie in twins, and offers them to the sinks.
    pub fn offer_sample(&self, shared: &Shared) -> Result<()> {
        let (engine, mut by_twin) = (shared.engine, BTreeMap::<usize, Vec<usize>>::new());
        let threshold = shared.samplers[SOURCE].latest().max(shared.samplers[TARGET].latest());
        self.sampled
            .lock()
            .range(..=threshold)
            .for_each(|(_, &(twin, row))| by_twin.entry(twin).or_default().push(row));
        let queue = Queue::new(by_twin);
        let offered = engine.runtime.on_each_thread(|| {
            let mut dispatcher = engine.dispatcher();
            while let Some((index, rows)) = queue.next(engine.runtime)? {
                let (twin, is_whole) = (self.all[index], self.walked.lock()[&index]);
                let mut wanted = no_rows(twin.rows);
                rows.into_iter().for_each(|row| wanted.set_bit(row, true));
                let wanted = wanted.finish();
                for sides in SIDES.chunks(if is_whole { 2 } else { 1 }) {
                    let (side, mut coder) = (sides[0], RowCoder::new(engine.plan, sides[0], engine.runtime));
                    let read = twin.read(
                        side,
                        engine.sides[side].table,
                        &engine.plan.sides[side].read,
                        Some(&wanted),
                        engine.runtime,
                        &mut |batch| {
                            coder.load(&batch)?;
                            let mut all = sides.iter().flat_map(|&side| (0..batch.rows).map(move |row| (side, row)));
                            all.try_for_each(|(side, row)| {
                                shared.samplers[side].offer(&coder, row, key_hash(coder.key(row)), &mut dispatcher)
                            })
                        },
                    );
                    read.map_err(|error| engine.blame(side, error))?;
                }
            }
            dispatcher.finish()
        });
        offered.map(drop)
    }
}
