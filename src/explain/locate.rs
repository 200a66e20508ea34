//! Finds the value that a set of rows shares, if chance cannot account for it.

use xxhash_rust::xxh3::xxh3_64;

use super::baseline::{Baseline, is_whole};
use super::context::Context;
use super::findings::Location;
use crate::cell::{Cell, Cells};

pub(super) const LEAST_SHARE: f64 = 0.9;
/// The accepted chance of reporting a location for rows that are random.
const FALSE_ALARMS: f64 = 0.001;

/// How unlikely it is, as a logarithm, that `hits` of the `rows` lie in a place that holds the `usual` share of the
/// table. `None` if that could happen by chance in so many `tries`.
pub(super) fn surprise(hits: f64, rows: f64, usual: f64, tries: usize) -> Option<f64> {
    // Chernoff's bound on so many hits, for any place of that size.
    let misses = rows - hits;
    let surprise = hits * (hits / rows / usual).ln() + misses * (misses.max(1.0) / rows / (1.0 - usual)).ln();
    let chance = (-surprise).exp() / usual * tries as f64;
    (usual <= 0.6 && chance < FALSE_ALARMS && hits >= 3.0).then_some(surprise)
}

/// Finds each column's majority value among some rows, in two passes: a Boyer-Moore vote names the only candidate, and
/// then that is counted.
pub(super) struct Locator {
    /// For each column, the candidate's hash, with its lead in the first pass and its count in the second.
    candidates: Vec<(u64, u64)>,
    cells: Vec<Vec<u8>>,
    rows: u64,
}

impl Locator {
    pub fn new(columns: usize) -> Self {
        Self { candidates: vec![(0, 0); columns], cells: Vec::new(), rows: 0 }
    }

    pub fn vote(&mut self, sketch: Cells) {
        for ((candidate, lead), cell) in self.candidates.iter_mut().zip(sketch) {
            let hash = xxh3_64(cell.0);
            *candidate = if *lead == 0 { hash } else { *candidate };
            *lead = if *candidate == hash { *lead + 1 } else { *lead - 1 };
        }
    }

    pub fn verify(&mut self, sketch: Cells) {
        if self.rows == 0 {
            self.candidates.iter_mut().for_each(|(_, count)| *count = 0);
            self.cells.resize(self.candidates.len(), Vec::new());
        }
        self.rows += 1;
        for (((candidate, count), kept), cell) in self.candidates.iter_mut().zip(&mut self.cells).zip(sketch) {
            if *candidate == xxh3_64(cell.0) {
                *count += 1;
                cell.0.clone_into(kept);
            }
        }
    }

    /// The shared value that is least likely to be chance. `own` is the position of the column that differs, which is
    /// left out.
    pub fn locate(&self, side: usize, own: Option<usize>, baseline: &Baseline, context: &Context) -> Option<Location> {
        let (rows, columns) = (self.rows as f64, &context.plan.sides[side]);
        let is_shared = |&position: &usize| {
            self.candidates[position].1 as f64 >= rows * LEAST_SHARE
                && Some(position) != own
                && !columns.masked[position]
                && is_whole(Cell(&self.cells[position]))
        };
        let mut alike: Vec<(usize, f64)> =
            (0..self.cells.len()).filter(is_shared).map(|position| (position, 0.0)).collect();
        for sketch in baseline.rows(side) {
            let cells: Vec<Cell> = sketch.collect();
            alike
                .iter_mut()
                .filter(|(position, _)| cells[*position].0 == self.cells[*position])
                .for_each(|(_, count)| *count += 1.0);
        }
        let significant = alike.into_iter().filter_map(|(position, count)| {
            let usual = (count + 1.0) / (baseline.0[side].len() as f64 + 2.0);
            Some((position, surprise(self.candidates[position].1 as f64, rows, usual, self.cells.len())?))
        });
        let (position, _) = significant.min_by(|a, b| b.1.total_cmp(&a.1))?;
        let value = context.show(side, position, Cell(&self.cells[position]));
        Some(Location { column: columns.columns[position].name.clone(), value })
    }
}
