//! Tolerances without a key. Equal rows have cancelled, and those that are left pair off within the tolerances.
//!
//! The rows are grouped by all that no tolerance covers, and each group is sorted by value. Up to [`WINDOW`] rows of
//! each side get a largest matching. A larger group is taken a window at a time, and rows that may yet find a partner
//! stay for the next.

use parking_lot::Mutex;

use super::bipartite::largest_matching;
use super::sink::{Dispatcher, Observer, Sink, Tally};
use super::{Engine, Outcome, Timings};
use crate::cell::{Cell, Cells};
use crate::error::Result;
use crate::plan::{Plan, SIDES, SOURCE, TARGET};
use crate::runtime::{Reservation, SpillWriter};
use crate::spill::{Cursor, Fanout, KeyGroup, Partition, Partitioner, Run, Sorter, Visitor, gather, join};
use crate::value::{CellMatch, Measure};

const WINDOW: usize = 10_000;

impl Engine<'_> {
    /// Runs `exactly`, and then pairs off the rows that it left.
    pub(super) fn with_pairing_off(
        &self,
        timings: &mut Timings,
        exactly: impl FnOnce(&Engine, &mut Timings) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let bytes = self.sides.iter().map(|side| side.table.size().map_or(1 << 26, |size| size.bytes / 2)).sum();
        let groups = Groups { engine: self, fanouts: SIDES.map(|_| self.fanout(bytes, 8)), rows: Mutex::default() };
        let mut outcome = exactly(&Engine { sinks: &[&groups], ..*self }, timings)?;
        outcome.tally.only_in = [0; 2];
        self.runtime.progress.begin("pairing rows within the tolerances", 0.96);
        let pairer = || {
            let (sorter, spill_writer) = (Sorter::new(self.runtime), self.runtime.spill_writer());
            Ok(Pairer { plan: self.plan, dispatcher: self.dispatcher(), sorter, spill_writer })
        };
        let shares = timings.measure("compare", || join(groups.rows.into_inner(), self.runtime, pairer))?;
        shares.into_iter().for_each(|tally| outcome.tally.add(tally));
        Ok(outcome)
    }
}

/// A hash of all that no tolerance covers. Only rows that have the same can pair.
pub(crate) fn group_of(plan: &Plan, side: usize, row: &[u8], buffer: &mut Vec<u8>) -> [u8; 32] {
    buffer.clear();
    for (pair, cell) in plan.values.iter().zip(Cells(row)) {
        let mut value = pair.equality.read(side, pair.value(side, cell));
        pair.equality.tolerance.take_measures(&mut value, &mut Vec::new());
        value.write_ordered(buffer);
    }
    blake3::hash(buffer).into()
}

/// Takes the unpaired rows in place of the engine's sinks.
struct Groups<'a> {
    engine: &'a Engine<'a>,
    fanouts: [Fanout; 2],
    rows: Mutex<[Vec<Partition>; 2]>,
}

impl Sink for Groups<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        Box::new(Grouper { groups: self, dispatcher: self.engine.dispatcher(), rows: [None, None], exact: Vec::new() })
    }

    fn sample_size(&self) -> u64 {
        self.engine.sample_size()
    }
}

struct Grouper<'a> {
    groups: &'a Groups<'a>,
    dispatcher: Dispatcher<'a>,
    rows: [Option<Partitioner>; 2],
    exact: Vec<u8>,
}

impl Observer for Grouper<'_> {
    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        let Engine { plan, runtime, .. } = *self.groups.engine;
        let group = group_of(plan, side, row, &mut self.exact);
        let (group, rows) =
            (&group[..16], self.rows[side].get_or_insert_with(|| self.groups.fanouts[side].partitioner(runtime)));
        rows.push(rows.index_of(crate::row::key_hash(group)), group, [row])
    }

    fn sampled(&mut self, side: usize, hash: u64, row: &[u8]) -> Result<()> {
        self.dispatcher.sampled(side, hash, row)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        for (side, share) in self.rows.into_iter().enumerate() {
            let (share, rows) =
                (share.map_or(Ok(Vec::new()), Partitioner::finish)?, &mut self.groups.rows.lock()[side]);
            *rows = gather([std::mem::take(rows), share]);
        }
        self.dispatcher.finish().map(drop)
    }
}

/// A row that waits for a partner.
struct Waiting {
    /// Its place among its side's rows of the group.
    rank: u64,
    measures: Vec<Measure>,
    /// Its compared cells, with NULL for those that the whole group shares.
    cells: Vec<u8>,
}

impl Waiting {
    fn new(plan: &Plan, side: usize, rank: u64, row: &[u8]) -> Self {
        let mut this = Self { rank, measures: Vec::new(), cells: Vec::new() };
        for (pair, cell) in plan.values.iter().zip(Cells(row)) {
            let known = this.measures.len();
            if pair.has_tolerance() {
                let mut value = pair.equality.read(side, pair.value(side, cell));
                pair.equality.tolerance.take_measures(&mut value, &mut this.measures);
            }
            this.cells.extend_from_slice(if this.measures.len() > known { cell } else { Cell::NULL }.0);
        }
        this
    }

    fn measure(&self, place: usize) -> Measure {
        self.measures.get(place).copied().unwrap_or(Measure { at: 0.0, reach: 0.0 })
    }

    fn bytes(&self) -> usize {
        // The matching's own lists take about as much again for each row.
        2 * size_of::<Self>() + self.measures.capacity() * size_of::<Measure>() + self.cells.capacity()
    }
}

fn cell_matches<'a>(plan: &'a Plan, source: &'a Waiting, target: &'a Waiting) -> impl Iterator<Item = CellMatch> {
    let cells = Cells(&source.cells).zip(Cells(&target.cells));
    plan.values.iter().zip(cells).map(|(pair, (source, target))| pair.match_cells(source, target))
}

/// The row of a sorted item, whose length comes last.
fn row_of(item: &[u8]) -> &[u8] {
    item.split_last_chunk().map_or(item, |(both, &length)| &both[both.len() - u32::from_le_bytes(length) as usize..])
}

struct Pairer<'a> {
    plan: &'a Plan,
    dispatcher: Dispatcher<'a>,
    sorter: Sorter<'a>,
    spill_writer: SpillWriter,
}

impl Pairer<'_> {
    fn unpaired(&mut self, side: usize, row: &[u8]) -> Result<()> {
        self.dispatcher.tally.only_in[side] += 1;
        self.dispatcher.unpaired(side, row, false)
    }

    /// Takes the rows that pair out of both lists.
    fn pair(&mut self, waiting: &mut [Vec<Waiting>; 2]) -> Result<()> {
        let (plan, runtime, [sources, targets]) = (self.plan, self.dispatcher.runtime, &*waiting);
        // Candidates are looked up by the measure that leaves the fewest.
        let by_measure = |place: usize| {
            let mut order: Vec<usize> = (0..targets.len()).collect();
            order.sort_by(|&a, &b| targets[a].measure(place).at.total_cmp(&targets[b].measure(place).at));
            let within = |source: &Waiting| {
                let (own, other) = (source.measure(place), |&target: &usize| targets[target].measure(place));
                let start = order.partition_point(|target| other(target).at < own.at && !own.reaches(other(target)));
                start..order.partition_point(|target| other(target).at <= own.at || own.reaches(other(target)))
            };
            (sources.iter().map(within).collect::<Vec<_>>(), order)
        };
        let places = sources.first().filter(|_| targets.len() > 8).map_or(1, |row| row.measures.len().clamp(1, 8));
        let fewest =
            (0..places).map(by_measure).min_by_key(|(ranges, _)| ranges.iter().map(|own| own.len()).sum::<usize>());
        let (ranges, order) = fewest.unwrap_or_default();
        let is_pair = |source: usize, target: usize| {
            let (source, target) = (&sources[source], &targets[order[target]]);
            source.measures.iter().zip(&target.measures).all(|(own, &other)| own.reaches(other))
                && cell_matches(plan, source, target).all(|own| own != CellMatch::Different)
        };
        let sizes = [sources.len(), targets.len()];
        let partners = largest_matching(sizes, |source| ranges[source].clone(), is_pair, || runtime.progress.check())?;
        let (mut is_paired, tally) = (sizes.map(|size| vec![false; size]), &mut self.dispatcher.tally);
        for (source, target) in partners.into_iter().zip(order).filter_map(|(source, target)| Some((source?, target))) {
            (is_paired[SOURCE][source], is_paired[TARGET][target]) = (true, true);
            tally.matched += 1;
            for (count, own) in tally.tolerated.iter_mut().zip(cell_matches(plan, &sources[source], &targets[target])) {
                *count += u64::from(own == CellMatch::Tolerated);
            }
        }
        for (rows, mut is_paired) in waiting.iter_mut().zip(is_paired.map(Vec::into_iter)) {
            rows.retain(|_| is_paired.next() == Some(false));
        }
        Ok(())
    }

    fn sorted(&mut self, side: usize, rows: &Run) -> Result<Run> {
        let (plan, runtime, mut sorted) = (self.plan, self.dispatcher.runtime, Run::default());
        rows.for_each(|row| {
            let _room = runtime.room_for_items(plan.sides[side].items(row, &[]))?;
            self.sorter.push(|out| {
                let pairs = plan.values.iter().zip(Cells(row)).filter(|(pair, _)| pair.has_tolerance());
                pairs.for_each(|(pair, cell)| pair.equality.read(side, pair.value(side, cell)).write_ordered(out));
                out.extend_from_slice(row);
                out.extend_from_slice(&(row.len() as u32).to_le_bytes());
            })
        })?;
        self.sorter.finish(&mut sorted).map(|()| sorted)
    }

    fn several(&mut self, runs: &[Run; 2]) -> Result<()> {
        let (plan, runtime) = (self.plan, self.dispatcher.runtime);
        let sorted = [self.sorted(SOURCE, &runs[SOURCE])?, self.sorted(TARGET, &runs[TARGET])?];
        let mut cursors = [sorted[SOURCE].cursor()?, sorted[TARGET].cursor()?];
        let (mut waiting, mut ranks, mut lost) = (<[Vec<Waiting>; 2]>::default(), [0; 2], <[Run; 2]>::default());
        let mut _memory: Option<Reservation> = None;
        while cursors.iter().any(|cursor| cursor.item().is_some()) {
            for side in SIDES {
                let mut bytes = waiting.iter().flatten().map(Waiting::bytes).sum::<usize>();
                while let Some(item) = cursors[side].item().filter(|_| waiting[side].len() < WINDOW) {
                    let row = Waiting::new(plan, side, ranks[side], row_of(item));
                    (bytes, ranks[side]) = (bytes + row.bytes(), ranks[side] + 1);
                    if bytes >> 18 != (bytes - row.bytes()) >> 18 {
                        _memory =
                            Some(runtime.charge(bytes, || "the rows that a tolerance may pair without a key".into())?);
                    }
                    waiting[side].push(row);
                    cursors[side].advance()?;
                }
            }
            self.pair(&mut waiting)?;
            let next = SIDES.map(|side| next_measure(plan, side, &cursors[side]));
            let mut hopeless = SIDES.map(|side| {
                let is_past = |own: Measure| next[1 - side].is_none_or(|next| own.at < next.at && !own.reaches(next));
                waiting[side].iter().take_while(|row| is_past(row.measure(0))).count()
            });
            // Unless a side can take more rows, the one with the least values gives some up.
            let unfinished = SIDES.into_iter().filter(|&side| next[side].is_some());
            if unfinished.clone().all(|side| waiting[side].len() - hopeless[side] > WINDOW / 2) {
                let least = |side: usize| waiting[side][hopeless[side]].measure(0).at;
                let side = unfinished.min_by(|&a, &b| least(a).total_cmp(&least(b)));
                side.into_iter().for_each(|side| hopeless[side] = waiting[side].len() - WINDOW / 2);
            }
            for side in SIDES {
                let mut rows = waiting[side].drain(..hopeless[side]);
                rows.try_for_each(|row| lost[side].push([&row.rank.to_le_bytes()], &mut self.spill_writer))?;
            }
        }
        for side in SIDES.into_iter().filter(|&side| lost[side].len > 0) {
            let (mut lost, mut ranks) = (lost[side].cursor()?, (0u64..).map(u64::to_le_bytes));
            sorted[side].for_each(|item| match lost.item() == ranks.next().as_ref().map(|rank| &rank[..]) {
                true => self.unpaired(side, row_of(item)).and_then(|()| lost.advance()),
                false => Ok(()),
            })?;
        }
        Ok(())
    }
}

/// The first measure of the row that a side will give next.
fn next_measure(plan: &Plan, side: usize, cursor: &Cursor) -> Option<Measure> {
    cursor.item().map(|item| Waiting::new(plan, side, 0, row_of(item)).measure(0))
}

impl Visitor for Pairer<'_> {
    type Output = Tally;

    fn visit(&mut self, _: &[u8], group: KeyGroup) -> Result<()> {
        match group {
            KeyGroup::Several(runs) if runs.iter().all(|run| run.len > 0) => self.several(runs),
            KeyGroup::Several(runs) => {
                SIDES.into_iter().try_for_each(|side| runs[side].for_each(|row| self.unpaired(side, row)))
            }
            KeyGroup::Unique(rows) => {
                let mut waiting =
                    SIDES.map(|side| Vec::from_iter(rows[side].map(|row| Waiting::new(self.plan, side, 0, row))));
                self.pair(&mut waiting)?;
                let mut left = SIDES.into_iter().filter(|&side| !waiting[side].is_empty());
                left.try_for_each(|side| self.unpaired(side, rows[side].unwrap_or_default()))
            }
        }
    }

    fn finish(self) -> Result<Tally> {
        self.dispatcher.finish()
    }
}
