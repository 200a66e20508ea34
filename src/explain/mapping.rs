//! Finds the old values that keep becoming one new value.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::CauseKind;
use super::collect::{Explainer, Seen};
use super::pairs::PairRecord;
use super::recurrence::Recurring;
use crate::error::Result;
use crate::spill::{Group, Partition, Run, Sorter, Visitor, join};
use crate::wording::{counted, quoted, shortened};

/// The recurring pairs of one column.
#[derive(Default)]
pub(super) struct Mapping {
    pub cells: u64,
    pairs: u64,
    /// The most frequent pairs, with their wording and their hashes.
    largest: BTreeSet<(Reverse<u64>, String, u64)>,
}

impl Mapping {
    /// Whether a pair is one of them; `None` if there are too many to tell.
    pub fn contains(&self, hash: u64) -> Option<bool> {
        let is_listed = self.largest.iter().any(|pair| pair.2 == hash);
        (is_listed || self.largest.len() as u64 == self.pairs).then_some(is_listed)
    }

    pub fn phrase(&self) -> String {
        let shown: Vec<_> = self.largest.iter().take(2).map(|pair| pair.1.as_str()).collect();
        match self.pairs - shown.len() as u64 {
            0 => shown.join(", "),
            more => format!("{} and {}", shown.join(", "), counted(more, "more pair")),
        }
    }

    fn absorb(&mut self, other: Self, most: usize) {
        self.cells += other.cells;
        self.pairs += other.pairs;
        self.largest.extend(other.largest);
        while self.largest.len() > most {
            self.largest.pop_last();
        }
    }
}

pub(super) fn find(
    pairs: &[Partition],
    signatures: &[Seen],
    columns: &BTreeMap<usize, Recurring>,
    explainer: &Explainer,
) -> Result<BTreeMap<usize, Mapping>> {
    let is_other: Vec<bool> =
        signatures.iter().map(|seen| columns[&seen.column].kind(&seen.signature) == CauseKind::Other).collect();
    let (most, mut all) = ((4000 / columns.len().max(1)).clamp(2, 256), BTreeMap::<usize, Mapping>::new());
    if !is_other.contains(&true) {
        return Ok(all);
    }
    let finder = || {
        let (sorter, sorted, found) = (Sorter::new(explainer.runtime), Run::default(), BTreeMap::new());
        Ok(Finder { explainer, columns, is_other: &is_other, most, sorter, sorted, found })
    };
    for (column, mapping) in join([pairs.to_vec(), Vec::new()], explainer.runtime, finder)?.into_iter().flatten() {
        all.entry(column).or_default().absorb(mapping, most);
    }
    Ok(all)
}

struct Finder<'a> {
    explainer: &'a Explainer<'a>,
    columns: &'a BTreeMap<usize, Recurring>,
    /// By signature.
    is_other: &'a [bool],
    most: usize,
    sorter: Sorter<'a>,
    sorted: Run,
    found: BTreeMap<usize, Mapping>,
}

impl Finder<'_> {
    /// Random changes spread an old value over its alternatives, so the most frequent must stand well above the next.
    fn judge(&mut self, record: &PairRecord, count: u64, runner_up: u64) {
        if count >= 4 * runner_up + 5 || (count > 2 * runner_up && self.columns[&record.column].dominates(count)) {
            let [old, new] = [0, 1].map(|side| quoted(&shortened(&record.show(side, self.explainer), 30)));
            let largest = BTreeSet::from([(Reverse(count), format!("{old} -> {new}"), record.hash())]);
            self.found.entry(record.column).or_default().absorb(Mapping { cells: count, pairs: 1, largest }, self.most);
        }
    }
}

impl Visitor for Finder<'_> {
    type Output = BTreeMap<usize, Mapping>;

    fn visit(&mut self, key: &[u8], group: Group) -> Result<()> {
        let runs = match group {
            Group::Several(runs) => runs,
            Group::Unique([body, _]) => {
                let record = PairRecord::read(key, body.unwrap_or_default());
                if record.count > 1 && self.is_other[record.index] {
                    self.judge(&record, record.count, 0);
                }
                return Ok(());
            }
        };
        runs[0].for_each(|body| {
            let record = PairRecord::read(key, body);
            match record.count > 0 && self.is_other[record.index] {
                true => self.sorter.push(|out| out.extend_from_slice(body)),
                false => Ok(()),
            }
        })?;
        self.sorter.finish(&mut self.sorted)?;
        let (mut current, mut best, mut runner_up) = ((0, Vec::new()), (0, Vec::new()), 0);
        let mut close = |current: &mut (u64, Vec<u8>)| {
            if current.0 > best.0 {
                std::mem::swap(current, &mut best);
            }
            runner_up = runner_up.max(std::mem::take(&mut current.0));
        };
        self.sorted.for_each(|body| {
            let record = PairRecord::read(key, body);
            if current.0 == 0 || PairRecord::read(key, &current.1).sides[1] != record.sides[1] {
                close(&mut current);
                body.clone_into(&mut current.1);
            }
            current.0 += record.count;
            Ok(())
        })?;
        close(&mut current);
        if best.0 > 1 {
            self.judge(&PairRecord::read(key, &best.1), best.0, runner_up);
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok(self.found)
    }
}
