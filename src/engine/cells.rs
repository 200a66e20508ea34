//! Compares whole rows, cell by cell.

use std::cmp::Ordering;

use super::Engine;
use super::sink::{Difference, Dispatcher, Sink, Tally};
use crate::cell::Cells;
use crate::error::Result;
use crate::plan::{Plan, SIDES, SOURCE};
use crate::runtime::{Runtime, SpillWriter};
use crate::spill::{KeyGroup, Partition, Run, Sorter, Visitor, join};
use crate::value::CellMatch;

impl Engine<'_> {
    pub(super) fn compare_cells(&self, rows: [Vec<Partition>; 2]) -> Result<Tally> {
        compare_rows(rows, self.plan, self.sinks, SOURCE, self.runtime)
    }
}

/// Compares rows that are partitioned by their keys. A key that both sides have is told as the `shown` side has it.
pub(crate) fn compare_rows(
    rows: [Vec<Partition>; 2],
    plan: &Plan,
    sinks: &[&dyn Sink],
    shown: usize,
    runtime: &Runtime,
) -> Result<Tally> {
    let shares = join(rows, runtime, || {
        let mut dispatcher = Dispatcher::new(sinks, plan, runtime);
        dispatcher.shown = shown;
        Ok(Comparer {
            rows: RowComparer { plan, dispatcher },
            sorter: Sorter::new(runtime),
            spill_writer: runtime.spill_writer(),
            sorted: Default::default(),
            left: Default::default(),
        })
    })?;
    let mut total = Tally::default();
    shares.into_iter().for_each(|tally| total.add(tally));
    Ok(total)
}

pub(super) struct RowComparer<'a> {
    pub plan: &'a Plan,
    pub dispatcher: Dispatcher<'a>,
}

impl RowComparer<'_> {
    /// Returns whether the rows are equal.
    pub fn compare(&mut self, rows: [&[u8]; 2]) -> Result<bool> {
        let items = SIDES.map(|side| self.plan.sides[side].items(rows[side], rows[1 - side]));
        let _room = self.dispatcher.runtime.room_for_pair(items)?;
        let [mut source, mut target] = rows.map(Cells);
        source.take_bytes(self.plan.keys.len());
        target.take_bytes(self.plan.keys.len());
        // `alike` counts the next bytes that both rows share. Most cells lie within them, and need no look of their own.
        let (mut differences, mut alike) = (Vec::new(), common_prefix(source.0, target.0));
        for (column, pair) in self.plan.values.iter().enumerate() {
            let mut cells = [source.cell(); 2];
            let length = cells[0].0.len();
            if length > alike {
                cells[1] = target.cell();
                alike = common_prefix(source.0, target.0);
            } else {
                (alike, target.0) = (alike - length, &target.0[length..]);
                if pair.same_bytes_are_equal {
                    continue;
                }
            }
            match pair.match_cells(cells[0], cells[1]) {
                CellMatch::Equal => {}
                CellMatch::Tolerated => self.dispatcher.tally.tolerated[column] += 1,
                CellMatch::Different => {
                    self.dispatcher.tally.different[column] += 1;
                    differences.push(Difference { column, cells });
                }
            }
        }
        if !differences.is_empty() {
            self.dispatcher.observers.iter_mut().try_for_each(|observer| observer.changed(rows, &differences))?;
        }
        Ok(differences.is_empty())
    }

    pub fn key_of<'b>(&self, row: &'b [u8]) -> &'b [u8] {
        Cells(row).take_bytes(self.plan.keys.len())
    }
}

/// How many bytes both start with.
#[inline]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let known = 8 * words.take_while(|(a, b)| a == b).count();
    known + a[known..].iter().zip(&b[known..]).take_while(|(a, b)| a == b).count()
}

struct Comparer<'a> {
    rows: RowComparer<'a>,
    sorter: Sorter<'a>,
    spill_writer: SpillWriter,
    /// Each side's rows in order of value, and those that no equal row cancels.
    sorted: [Run; 2],
    left: [Run; 2],
}

/// Splits a sorted item into its values in their ordered form, and its row. The former's length comes last.
fn split(item: &[u8]) -> (&[u8], &[u8]) {
    item.split_last_chunk().map_or((item, &[]), |(both, &length)| both.split_at(u32::from_le_bytes(length) as usize))
}

impl Comparer<'_> {
    /// Duplicates are multisets: equal rows cancel, the rest pair off in order of value, and what remains is surplus.
    fn several(&mut self, runs: &[Run; 2]) -> Result<()> {
        let counts = runs.each_ref().map(|run| run.len);
        let mut least_key = None::<Vec<u8>>;
        runs[self.rows.dispatcher.side_of_key(counts)].for_each(|row| {
            let key = self.rows.key_of(row);
            if least_key.as_ref().is_none_or(|least| key < &least[..]) {
                least_key = Some(key.to_vec());
            }
            Ok(())
        })?;
        SIDES.into_iter().try_for_each(|side| self.sort(side, &runs[side]))?;
        self.cancel_equal_rows()?;

        let (mut cursors, mut matched) = ([self.left[0].cursor()?, self.left[1].cursor()?], counts[0] == counts[1]);
        loop {
            match cursors.each_ref().map(|cursor| cursor.item()) {
                [Some(source), Some(target)] => matched &= self.rows.compare([source, target])?,
                [Some(row), None] => self.rows.dispatcher.unpaired(0, row, counts[1] > 0)?,
                [None, Some(row)] => self.rows.dispatcher.unpaired(1, row, counts[0] > 0)?,
                [None, None] => return self.rows.dispatcher.key(&least_key.unwrap_or_default(), counts, matched),
            }
            cursors.iter_mut().try_for_each(|cursor| cursor.advance())?;
        }
    }

    fn sort(&mut self, side: usize, rows: &Run) -> Result<()> {
        let (plan, runtime) = (self.rows.plan, self.rows.dispatcher.runtime);
        // Without a key, the rows of a group are equal already.
        let pairs = if plan.is_keyed() { &plan.values[..] } else { &[] };
        let (mut first, mut conflicting, mut canonical) = (None, false, Vec::new());
        rows.for_each(|row| {
            let _room = runtime.room_for_items(plan.sides[side].items(row, &[]))?;
            canonical.clear();
            self.sorter.push(|out| {
                let start = out.len();
                for (pair, cell) in pairs.iter().zip(Cells(row).skip(plan.keys.len())) {
                    let value = pair.equality.canonical(side, pair.value(side, cell));
                    value.write_ordered(&mut canonical);
                    pair.equality.as_spelled(side, value).write_ordered(out);
                }
                // Conflicts go by the canonical forms, as they do where digests settle a key.
                let hash = xxhash_rust::xxh3::xxh3_64(&canonical);
                conflicting |= *first.get_or_insert(hash) != hash;
                let length = (out.len() - start) as u32;
                out.extend_from_slice(row);
                out.extend_from_slice(&length.to_le_bytes());
            })
        })?;
        self.rows.dispatcher.tally.conflicting[side] += u64::from(conflicting);
        self.sorter.finish(&mut self.sorted[side])
    }

    fn cancel_equal_rows(&mut self) -> Result<()> {
        self.left.iter_mut().for_each(Run::clear);
        let mut cursors = [self.sorted[0].cursor()?, self.sorted[1].cursor()?];
        loop {
            let items = cursors.each_ref().map(|cursor| cursor.item().map(split));
            let side = match items {
                [None, None] => return Ok(()),
                [Some(source), Some(target)] => match source.0.cmp(target.0) {
                    Ordering::Equal => {
                        cursors.iter_mut().try_for_each(|cursor| cursor.advance())?;
                        continue;
                    }
                    order => usize::from(order.is_gt()),
                },
                [source, _] => usize::from(source.is_none()),
            };
            self.left[side].push([items[side].unwrap_or_default().1], &mut self.spill_writer)?;
            cursors[side].advance()?;
        }
    }
}

impl Visitor for Comparer<'_> {
    type Output = Tally;

    fn visit(&mut self, _: &[u8], group: KeyGroup) -> Result<()> {
        match group {
            KeyGroup::Unique([Some(source), Some(target)]) => {
                let matched = !self.rows.plan.is_keyed() || self.rows.compare([source, target])?;
                self.rows.dispatcher.key(
                    self.rows.key_of([source, target][self.rows.dispatcher.shown]),
                    [1, 1],
                    matched,
                )
            }
            KeyGroup::Unique(rows) => {
                let side = usize::from(rows[0].is_none());
                let row = rows[side].unwrap_or_default();
                self.rows.dispatcher.unpaired(side, row, false)?;
                self.rows.dispatcher.key(self.rows.key_of(row), rows.map(|row| row.is_some().into()), false)
            }
            KeyGroup::Several(runs) => self.several(runs),
        }
    }

    fn finish(self) -> Result<Tally> {
        self.rows.dispatcher.finish()
    }
}
