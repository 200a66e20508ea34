//! Finds the range of a number, date or time column in which a set of rows lies, if chance cannot account for it.

use std::collections::BTreeMap;

use super::context::Context;
use super::findings::ValueRange;
use super::locate::{LEAST_SHARE, surprise};
use super::min_max::{End, MinMax, has_ranks, rank};
use crate::cell::{Cell, Cells};
use crate::plan::Pair;

const MOST_SCALES: usize = 24;
const FEWEST_ROWS: usize = 20;
/// A gap of more than this many times the mean gap ends a range.
const WIDEST_GAP: usize = 10;

/// How the values of one column are spread in the table at large.
struct Scale<'a> {
    position: usize,
    pair: &'a Pair,
    /// In order.
    ranks: Vec<i128>,
}

impl Scale<'_> {
    fn rows_within(&self, from: i128, to: i128) -> usize {
        self.ranks.partition_point(|&rank| rank <= to).saturating_sub(self.ranks.partition_point(|&rank| rank < from))
    }

    /// The narrowest range that holds nearly all of the `ranks`, widened to those that lie close by.
    fn stretch(&self, ranks: &[i128], least_rows: usize, outer: Option<[i128; 2]>) -> Option<[i128; 2]> {
        let core = ranks.windows(least_rows).min_by_key(|core| self.rows_within(core[0], core[least_rows - 1]))?;
        let (mut from, mut to) = (core[0], core[least_rows - 1]);
        let widest = WIDEST_GAP * self.rows_within(from, to) / least_rows + WIDEST_GAP / 2;
        let is_close = |low: i128, high: i128| low >= high || self.rows_within(low + 1, high - 1) <= widest;
        for rank in ranks.iter().copied().rev().chain(outer.map(|ends| ends[0])) {
            from = if is_close(rank, from) { from.min(rank) } else { from };
        }
        for rank in ranks.iter().copied().chain(outer.map(|ends| ends[1])) {
            to = if is_close(to, rank) { to.max(rank) } else { to };
        }
        (from < to).then_some([from, to])
    }
}

pub(super) struct Scales<'a> {
    side: usize,
    scales: Vec<Scale<'a>>,
}

impl<'a> Scales<'a> {
    /// `sketches` are a sample of the rows among which the sets are looked for.
    pub fn new<'r>(side: usize, sketches: impl Iterator<Item = Cells<'r>>, context: &Context<'a>) -> Self {
        let mut sketches: Vec<Cells> = sketches.collect();
        let scale = |(position, pair): (usize, &'a Pair)| {
            let cells: Vec<Cell> = sketches.iter_mut().map(Cells::cell).filter(|&cell| cell != Cell::NULL).collect();
            let ranked = cells.iter().take_while(|_| has_ranks(pair, side));
            let mut ranks: Vec<i128> = ranked.filter_map(|&cell| rank(cell, pair, side)).collect();
            ranks.sort_unstable();
            let is_ordered = ranks.len() >= FEWEST_ROWS && ranks.len() as f64 >= cells.len() as f64 * LEAST_SHARE;
            is_ordered.then_some(Scale { position, pair, ranks })
        };
        let pairs = context.plan.pairs().enumerate().take(context.sketcher.paired);
        Self { side, scales: pairs.filter_map(scale).take(MOST_SCALES).collect() }
    }
}

/// Finds the range in which some rows lie, in two passes: one to choose the range, and one to find the cells at its
/// ends.
#[derive(Default)]
pub(super) struct RangeFinder {
    /// Each row's ranks, by the row's hash so that copies of one row count once.
    ranks: BTreeMap<u64, Vec<i128>>,
    /// The index of a scale, and the ends on it.
    chosen: Option<(usize, [End; 2])>,
    /// Both ends are those of all the rows, and not only of the sample.
    has_true_ends: bool,
}

const UNRANKED: i128 = i128::MIN;

impl RangeFinder {
    pub fn see(&mut self, hash: u64, sketch: Cells, Scales { side, scales }: &Scales) {
        let cells: Vec<Cell> = sketch.collect();
        let ranks = scales.iter().map(|scale| rank(cells[scale.position], scale.pair, *side).unwrap_or(UNRANKED));
        let ranks: Vec<i128> = ranks.collect();
        if self.ranks.get(&hash).is_none_or(|known| ranks < *known) {
            self.ranks.insert(hash, ranks);
        }
    }

    /// Chooses the range that is least likely to be chance. `own` is the position of the column that differs. `min_max`
    /// also covers the rows that were not sampled.
    pub fn choose(
        &mut self,
        own: Option<usize>,
        min_max: &MinMax,
        Scales { side, scales }: &Scales,
        context: &Context,
    ) {
        let rows = std::mem::take(&mut self.ranks);
        let least_rows = ((rows.len() as f64 * LEAST_SHARE).ceil() as usize).max(3);
        let candidates = scales.iter().enumerate().filter(|(_, scale)| Some(scale.position) != own);
        let significant = candidates.filter_map(|(index, scale)| {
            let mut ranks: Vec<i128> = rows.values().map(|row| row[index]).filter(|&rank| rank != UNRANKED).collect();
            ranks.sort_unstable();
            let outer = context.tracked[*side].ends(min_max, scale.position);
            let [from, to] = scale.stretch(&ranks, least_rows, outer.map(|ends| [ends[0].0, ends[1].0]))?;
            let hits = ranks.iter().filter(|rank| (from..=to).contains(rank)).count();
            let usual = (scale.rows_within(from, to) as f64 + 2.0) / (scale.ranks.len() as f64 + 2.0);
            let surprise = surprise(hits as f64, rows.len() as f64, usual, rows.len() * scales.len())?;
            let end = |rank: i128| outer.into_iter().flatten().find(|end| end.0 == rank).cloned();
            Some((surprise, index, [from, to].map(|rank| end(rank).unwrap_or((rank, Vec::new())))))
        });
        self.chosen = significant.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, index, ends)| (index, ends));
        self.has_true_ends =
            self.chosen.as_ref().is_some_and(|(_, ends)| ends.iter().all(|(_, cell)| !cell.is_empty()));
    }

    /// Whether a row lies in the range that was chosen.
    pub fn holds(&self, mut sketch: Cells, Scales { side, scales }: &Scales) -> bool {
        self.chosen.as_ref().is_some_and(|(index, [from, to])| {
            let own = sketch.nth(scales[*index].position).and_then(|cell| rank(cell, scales[*index].pair, *side));
            own.is_some_and(|own| (from.0..=to.0).contains(&own))
        })
    }

    pub fn verify(&mut self, mut sketch: Cells, Scales { side, scales }: &Scales) {
        let Some((index, ends)) = &mut self.chosen else { return };
        let cell = sketch.nth(scales[*index].position).unwrap_or(Cell::NULL);
        let own = rank(cell, scales[*index].pair, *side);
        for (_, known) in ends.iter_mut().filter(|(rank, _)| Some(*rank) == own) {
            if known.is_empty() || cell.0 < &known[..] {
                cell.0.clone_into(known);
            }
        }
    }

    pub fn range(&self, is_sampled: bool, Scales { side, scales }: &Scales, context: &Context) -> Option<ValueRange> {
        let (index, ends) = self.chosen.as_ref()?;
        let position = scales[*index].position;
        let [from, to] = ends.each_ref().map(|(_, cell)| context.show(*side, position, Cells(cell).cell()));
        Some(ValueRange {
            column: context.plan.sides[*side].columns[position].name.clone(),
            from: from?,
            to: to?,
            is_approximate: is_sampled && !self.has_true_ends,
        })
    }
}
