//! One thread's walk through pairs of segments.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering;

use arrow::array::BooleanBufferBuilder;

use super::census::HashLog;
use super::order::Ends;
use super::shared::Shared;
use super::window::{Loaded, Window};
use crate::cell::Batch;
use crate::engine::cells::RowComparer;
use crate::engine::sink::{MatchedKeys, Tally};
use crate::error::Result;
use crate::plan::{SIDES, SOURCE, TARGET};
use crate::row::{RowCoder, key_hash};
use crate::runtime::Next;
use crate::spill::{Fanout, Partition, Partitioner};

/// What a walk through a pair of twins puts off, since its batches do not have whole rows.
pub(super) struct Deferred {
    /// The compared columns that the batches do have.
    pub values: Vec<usize>,
    /// By side: the rows that are left over.
    pub leftovers: [BooleanBufferBuilder; 2],
    /// The rows that may be in a sample, each with the hash of its key.
    pub sampled: Vec<(u64, usize)>,
}

/// What a thread keeps from one pair of segments to the next.
pub(super) struct Walker<'a> {
    shared: &'a Shared<'a>,
    comparer: RowComparer<'a>,
    /// By side: the key and the whole row of each row that was not settled.
    leftovers: [Partitioner; 2],
    log: HashLog<'a>,
    pub deferred: Option<Deferred>,
    /// By side: buffers that are free.
    spare: [Vec<Loaded<'a>>; 2],
    rows: [Vec<u8>; 2],
    key: Vec<u8>,
    marks: Vec<u64>,
}

impl<'a> Walker<'a> {
    pub fn new(shared: &'a Shared<'a>, partitions: &[Fanout; 2]) -> Self {
        let (engine, (spare, rows, key, marks)) = (shared.engine, Default::default());
        let comparer = RowComparer { plan: engine.plan, dispatcher: engine.dispatcher() };
        let leftovers = partitions.each_ref().map(|fanout| fanout.partitioner(engine.runtime));
        Self {
            shared,
            comparer,
            leftovers,
            deferred: None,
            log: HashLog::new(&shared.hashes, engine.runtime),
            spare,
            rows,
            key,
            marks,
        }
    }

    /// Settles or leaves over every row of a pair of segments, and returns their first and last keys.
    pub fn walk<'b>(&mut self, readers: [Next<'b, Batch>; 2], positions: [Range<u64>; 2]) -> Result<[Ends; 2]> {
        let mut pass =
            Pass { walker: self, readers, positions, windows: Default::default(), in_step: [0; 2], last_match: None };
        pass.windows.iter_mut().for_each(|window| window.settles_ends = pass.walker.deferred.is_some());
        pass.run()?;
        Ok(pass.windows.map(|window| window.ends))
    }

    pub fn finish(self) -> Result<(Tally, [Vec<Partition>; 2])> {
        let [source, target] = self.leftovers;
        self.log.finish()?;
        Ok((self.comparer.dispatcher.finish()?, [source.finish()?, target.finish()?]))
    }

    /// Leaves over a batch of whole rows.
    pub fn leave_all_over(&mut self, side: usize, batch: Batch) -> Result<()> {
        let mut loaded = Loaded::new(RowCoder::new(self.comparer.plan, side, self.shared.engine.runtime));
        loaded.load(batch, false)?;
        let threshold = self.shared.samplers[side].latest();
        loaded.hashes.iter().enumerate().try_for_each(|(row, &hash)| {
            self.leave_over(side, &loaded, row)?;
            if hash <= threshold { self.offer(side, &loaded, row, hash) } else { Ok(()) }
        })
    }

    fn leave_over(&mut self, side: usize, batch: &Loaded, row: usize) -> Result<()> {
        if let Some(deferred) = &mut self.deferred {
            deferred.leftovers[side].set_bit(batch.first_row + row, true);
            return Ok(());
        }
        let (cells, leftovers) = (&mut self.rows[side], &mut self.leftovers[side]);
        cells.clear();
        batch.coder.push_row(row, cells);
        batch.coder.key_into(row, &mut self.key);
        leftovers.push(leftovers.index_of(key_hash(&self.key)), &self.key, [cells])
    }

    fn offer(&mut self, side: usize, batch: &Loaded, row: usize, hash: u64) -> Result<()> {
        if let Some(deferred) = &mut self.deferred {
            deferred.sampled.extend((side == SOURCE).then_some((hash, batch.first_row + row)));
            return Ok(());
        }
        self.shared.samplers[side].offer(&batch.coder, row, hash, &mut self.comparer.dispatcher)
    }

    /// Settles two rows of one key whose canonical cells differ.
    fn look_closer(&mut self, rows: [(&Loaded, usize); 2]) -> Result<()> {
        for (cells, (batch, row)) in self.rows.iter_mut().zip(rows) {
            cells.clear();
            batch.coder.push_row(row, cells);
        }
        let matched = self.comparer.compare([&self.rows[SOURCE], &self.rows[TARGET]])?;
        self.comparer.dispatcher.key(self.comparer.key_of(&self.rows[SOURCE]), [1, 1], matched)
    }

    /// Tells the sinks of a batch's matches, once all its rows have been passed.
    fn retire(&mut self, side: usize, mut batch: Loaded<'a>) -> Result<()> {
        if !batch.matched.is_empty() {
            let keys = MatchedKeys {
                columns: &batch.columns[..self.comparer.plan.keys.len()],
                cells: batch.coder.keys_as_read(),
                runs: &batch.matched,
            };
            self.comparer.dispatcher.matched(&keys)?;
        }
        batch.coder.unload();
        batch.columns.clear();
        if self.spare[side].len() < 2 {
            self.spare[side].push(batch);
        }
        Ok(())
    }
}

/// The walk through one pair of segments.
struct Pass<'w, 'a, 'b> {
    walker: &'w mut Walker<'a>,
    readers: [Next<'b, Batch>; 2],
    positions: [Range<u64>; 2],
    windows: [Window<'a>; 2],
    /// By side: the rows that were passed in step, strays among them included.
    in_step: [usize; 2],
    /// By side: how many rows had been passed after the last run.
    last_match: Option<[usize; 2]>,
}

/// More rows than this in one place are a block, which says nothing of how the tables go together.
const MOST_STRAYS: usize = 64;

impl Pass<'_, '_, '_> {
    fn run(&mut self) -> Result<()> {
        loop {
            let ready = [self.ready(SOURCE)?, self.ready(TARGET)?];
            if let Some(ended) = ready.iter().position(Range::is_empty) {
                self.skip(1 - ended, usize::MAX, true)?;
                break;
            }
            let [source, target] = self.windows.each_ref().map(|window| &window.batches[0].coder);
            let rows = ready[SOURCE].start..ready[SOURCE].end.min(ready[SOURCE].start + ready[TARGET].len());
            match source.run_of_keys(rows, target, ready[TARGET].start) {
                0 => self.find_place()?,
                run => self.settle(run)?,
            }
        }
        if let Some(last_match) = self.last_match {
            let positions_per_row = SIDES.map(|side| {
                (self.positions[side].end - self.positions[side].start) as f64 / self.windows[side].read as f64
            });
            let positions =
                SIDES.map(|side| self.positions[side].start as f64 + last_match[side] as f64 * positions_per_row[side]);
            let is_telling = self.in_step[SOURCE] * 4 > self.windows[SOURCE].read;
            let in_step =
                SIDES.map(|side| if is_telling { self.in_step[side] as f64 * positions_per_row[side] } else { 0.0 });
            self.walker.shared.alignment.lock().learn(positions, in_step);
        }
        Ok(())
    }

    /// The rows of a side that may be passed now, which are none only if its segment has ended.
    fn ready(&mut self, side: usize) -> Result<Range<usize>> {
        while self.windows[side].ready().is_empty() && !self.windows[side].has_ended {
            self.read_batch(side)?;
        }
        Ok(self.windows[side].ready())
    }

    fn read_batch(&mut self, side: usize) -> Result<()> {
        let (walker, window) = (&mut *self.walker, &mut self.windows[side]);
        let (shared, plan) = (walker.shared, walker.shared.engine.plan);
        shared.check()?;
        let Some(batch) = (self.readers[side])()? else {
            window.end();
            return Ok(());
        };
        let mut loaded = walker.spare[side].pop().unwrap_or_else(|| {
            Loaded::new(RowCoder::new(plan, side, shared.engine.runtime).with_lines(shared.line_format.as_deref()))
        });
        (loaded.coder.encodes_keys, loaded.first_row) = (side == SOURCE, window.read);
        loaded.coder.compare_only(walker.deferred.as_ref().map(|deferred| &deferred.values[..]));
        loaded.load(batch, shared.is_pre_encoded)?;
        let threshold = shared.samplers[side].threshold(loaded.rows()).max(shared.samplers[TARGET].latest());
        if side == SOURCE {
            loaded.sampled.clear();
            loaded.sampled.extend((0..loaded.hashes.len()).filter(|&row| loaded.hashes[row] <= threshold));
            loaded.sampled.iter().try_for_each(|&row| walker.offer(SOURCE, &loaded, row, loaded.hashes[row]))?;
            walker.log.append(&loaded.hashes, shared.ascends(SOURCE))?;
        }
        if !window.push(loaded, &shared.walk.order) {
            shared.descends(side);
        }
        Ok(())
    }

    fn advance(&mut self, side: usize, rows: usize) -> Result<()> {
        self.windows[side].advance(rows).map_or(Ok(()), |batch| self.walker.retire(side, batch))
    }

    /// Passes the next `run` rows of both sides, which have the same keys.
    fn settle(&mut self, run: usize) -> Result<()> {
        let (starts, mut marks) =
            (self.windows.each_ref().map(|window| window.next), std::mem::take(&mut self.walker.marks));
        let [source, target] = self.windows.each_mut().map(|window| &mut window.batches[0]);
        marks.clear();
        marks.resize(run.div_ceil(64), 0);
        source.coder.mark_differences(starts[SOURCE]..starts[SOURCE] + run, &target.coder, starts[TARGET], &mut marks);
        for &row in source.sampled.iter().filter(|&&row| (starts[SOURCE]..starts[SOURCE] + run).contains(&row)) {
            self.walker.offer(TARGET, target, row - starts[SOURCE] + starts[TARGET], source.hashes[row])?;
        }
        let mut repeats: Vec<usize> = Vec::new();
        for (batch, start) in [&*source, &*target].into_iter().zip(starts) {
            let from_here = &batch.repeats[batch.repeats.partition_point(|&row| row < start)..];
            repeats.extend(from_here.iter().map(|row| row - start).take_while(|&row| row < run));
        }
        repeats.sort_unstable();
        repeats.dedup();
        let marked: u32 = marks.iter().map(|word| word.count_ones()).sum();
        self.walker.shared.closer_looks.fetch_add(marked.into(), Ordering::Relaxed);
        repeats.iter().for_each(|row| marks[row / 64] |= 1 << (row % 64));

        let mut unmarked = starts[SOURCE];
        for (word, first) in marks.iter_mut().zip((0..).step_by(64)) {
            while *word != 0 {
                let offset = first + word.trailing_zeros() as usize;
                *word &= *word - 1;
                let rows = starts.map(|start| start + offset);
                source.matched.extend(Some(unmarked..rows[SOURCE]).filter(|rows| !rows.is_empty()));
                unmarked = rows[SOURCE] + 1;
                if repeats.binary_search(&offset).is_ok() || self.walker.deferred.is_some() {
                    self.walker.leave_over(SOURCE, source, rows[SOURCE])?;
                    self.walker.leave_over(TARGET, target, rows[TARGET])?;
                } else {
                    self.walker.look_closer([(source, rows[SOURCE]), (target, rows[TARGET])])?;
                }
            }
        }
        source.matched.extend(Some(unmarked..starts[SOURCE] + run).filter(|rows| !rows.is_empty()));
        self.walker.marks = marks;
        self.walker.shared.count(run - repeats.len(), 2 * repeats.len());
        SIDES.into_iter().try_for_each(|side| self.advance(side, run))?;
        self.in_step = self.in_step.map(|rows| rows + run);
        self.last_match = Some(self.windows.each_ref().map(|window| window.passed));
        Ok(())
    }

    /// Leaves over the rows up to the nearest key that both sides have or, if none is in reach, a good part of a window.
    fn find_place(&mut self) -> Result<()> {
        if let Some(skips) = self.search()? {
            // Two keys may share a hash.
            let skips = if skips == [0, 0] { [1, 1] } else { skips };
            for side in SIDES {
                let is_block = skips[side] > MOST_STRAYS;
                self.in_step[side] += if is_block { 0 } else { skips[side] };
                self.skip(side, skips[side], is_block)?;
            }
            return Ok(());
        }
        let positions = SIDES.map(|side| self.position(side, self.windows[side].passed));
        let halves = self.windows.each_ref().map(|window| (window.read - window.passed).div_ceil(2));
        let lead = positions[TARGET] - self.walker.shared.alignment.lock().across(SOURCE, positions[SOURCE]);
        let rows_ahead = lead / self.walker.shared.walk.positions_per_row[TARGET];
        let ahead = if rows_ahead > 0.0 { TARGET } else { SOURCE };
        // A side that is far ahead waits for the other.
        if rows_ahead.abs() <= halves[ahead] as f64 {
            self.skip(ahead, halves[ahead], true)?;
        }
        self.skip(1 - ahead, halves[1 - ahead], true)
    }

    /// Looks ahead on both sides by turns, until a key of one has been seen on the other.
    /// Returns how many rows come before it on each side.
    fn search(&mut self) -> Result<Option<[usize; 2]>> {
        let mut seen: [HashMap<u64, usize>; 2] = Default::default();
        // By side: a batch of the window, and a row of it.
        let mut places = self.windows.each_ref().map(|window| (0, window.next));
        for distance in 0.. {
            let mut is_exhausted = true;
            for side in SIDES {
                let Some(hash) = self.hash_at(side, &mut places[side])? else { continue };
                if let Some(&there) = seen[1 - side].get(&hash) {
                    return Ok(Some(if side == SOURCE { [distance, there] } else { [there, distance] }));
                }
                seen[side].entry(hash).or_insert(distance);
                is_exhausted = false;
            }
            if is_exhausted {
                break;
            }
        }
        Ok(None)
    }

    /// The hash of the key at `place`, which then moves on. `None` past the end of the segment or of a full window.
    fn hash_at(&mut self, side: usize, (batch, row): &mut (usize, usize)) -> Result<Option<u64>> {
        let window = &self.windows[side];
        let has_room = || window.batches.len() < 2 || window.bytes() < self.walker.shared.walk.window_bytes;
        if *batch == window.batches.len() && !window.has_ended && has_room() {
            self.read_batch(side)?;
        }
        let Some(loaded) = self.windows[side].batches.get(*batch) else { return Ok(None) };
        let hash = loaded.hash(*row, &mut self.walker.key);
        (*batch, *row) = if *row + 1 == loaded.rows() { (*batch + 1, 0) } else { (*batch, *row + 1) };
        Ok(Some(hash))
    }

    /// Leaves over the next `rows` of a side, or all that it has. A block of them leaves landmarks.
    fn skip(&mut self, side: usize, mut rows: usize, is_block: bool) -> Result<()> {
        while rows > 0
            && let ready = self.ready(side)?
            && !ready.is_empty()
        {
            let (window, count) = (&self.windows[side], ready.len().min(rows));
            let (batch, skipped) = (&window.batches[0], ready.start..ready.start + count);
            let hashes: Vec<u64> = skipped.clone().map(|row| batch.hash(row, &mut self.walker.key)).collect();
            let threshold = self.walker.shared.samplers[TARGET].latest();
            for (row, &hash) in skipped.zip(&hashes) {
                self.walker.leave_over(side, batch, row)?;
                if side == TARGET && hash <= threshold {
                    self.walker.offer(TARGET, batch, row, hash)?;
                }
            }
            if is_block {
                let mut alignment = self.walker.shared.alignment.lock();
                for (&hash, row) in hashes.iter().zip(window.passed..) {
                    if hash & alignment.landmark_mask == 0 {
                        alignment.pass_landmark(side, hash, self.position(side, row));
                    }
                }
            }
            self.walker.shared.count(0, count);
            self.advance(side, count)?;
            rows -= count;
        }
        Ok(())
    }

    /// About where a row of the segment is in its table.
    fn position(&self, side: usize, row: usize) -> f64 {
        let Range { start, end } = self.positions[side];
        (start as f64 + row as f64 * self.walker.shared.walk.positions_per_row[side]).min(end as f64)
    }
}
