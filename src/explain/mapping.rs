//! Finds the old values that keep becoming one new value.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::baseline::Baseline;
use super::context::Context;
use super::findings::{CauseKind, Form, Sides};
use super::mapped::Mapping;
use super::pairs::PairRecord;
use super::recurrence::Recurring;
use super::signature::Seen;
use crate::cell::Cell;
use crate::error::Result;
use crate::plan::SIDES;
use crate::spill::{KeyGroup, Partition, Run, Sorter, Visitor, join};
use crate::value::{CellMatch, Type};

pub(super) fn find(
    pairs: &[Partition],
    signatures: &[Seen],
    columns: &BTreeMap<usize, Recurring>,
    baseline: &Baseline,
    context: &Context,
) -> Result<BTreeMap<usize, Mapping>> {
    let is_other: Vec<bool> =
        signatures.iter().map(|seen| columns[&seen.column].kind(&seen.signature) == CauseKind::Other).collect();
    let (most, mut all) = ((4000 / columns.len().max(1)).clamp(2, 256), BTreeMap::<usize, Mapping>::new());
    if !is_other.contains(&true) {
        return Ok(all);
    }
    let usual =
        columns.iter().map(|(&column, recurring)| (column, Usual::of(column, recurring, baseline, context))).collect();
    let finder = || {
        let (sorter, sorted, found) = (Sorter::new(context.runtime), Run::default(), BTreeMap::new());
        Ok(Finder { context, columns, usual: &usual, signatures, is_other: &is_other, most, sorter, sorted, found })
    };
    for (column, mapping) in join([pairs.to_vec(), Vec::new()], context.runtime, finder)?.into_iter().flatten() {
        all.entry(column).or_default().absorb(mapping, most);
    }
    Ok(all)
}

/// How common each value is among a column's sampled cells that are equal.
struct Usual<'a> {
    shares: [HashMap<&'a [u8], f64>; 2],
    /// The chance that two of those cells differ.
    variety: f64,
    /// The differing cells that no other kind accounts for.
    unexplained: u64,
}

impl<'a> Usual<'a> {
    fn of(column: usize, recurring: &Recurring, baseline: &'a Baseline, context: &Context) -> Self {
        let (pair, position) = (&context.plan.values[column], context.plan.keys.len() + column);
        let sampled = baseline.paired_cells(position).take_while(|_| position < context.sketcher.paired);
        let equal: Vec<_> = sampled.filter(|cells| pair.match_cells(cells[0], cells[1]) == CellMatch::Equal).collect();
        let counts = SIDES.map(|side| {
            let mut counts = HashMap::<&[u8], u64>::new();
            equal.iter().for_each(|cells| *counts.entry(cells[side].0).or_default() += 1);
            counts
        });
        let total = equal.len().max(1) as f64;
        let variety = 1.0 - counts[0].values().map(|count| count * count).sum::<u64>() as f64 / total / total;
        Self {
            shares: counts.map(|counts| counts.into_iter().map(|(cell, count)| (cell, count as f64 / total)).collect()),
            variety,
            unexplained: recurring.patterns(CauseKind::Other).map(|(_, count)| count).sum(),
        }
    }

    /// The share of random changes that would turn the one cell into the other. In a flag, that is half of them.
    fn chance(&self, cells: [Cell; 2]) -> f64 {
        let [old, new] = SIDES.map(|side| self.shares[side].get(cells[side].0).copied().unwrap_or(0.0));
        (old * new / self.variety.min(1.0 - old).max(1e-6)).min(1.0)
    }
}

struct Finder<'a> {
    context: &'a Context<'a>,
    columns: &'a BTreeMap<usize, Recurring>,
    usual: &'a BTreeMap<usize, Usual<'a>>,
    signatures: &'a [Seen],
    /// For each signature, whether no kind of cause explains it yet.
    is_other: &'a [bool],
    most: usize,
    sorter: Sorter<'a>,
    sorted: Run,
    found: BTreeMap<usize, Mapping>,
}

impl Finder<'_> {
    fn is_unexplained(&self, record: &PairRecord) -> bool {
        let kind = || self.columns[&record.column].kind_with(&self.signatures[record.index].signature, record.edits);
        record.count > 0 && self.is_other[record.index] && kind() == CauseKind::Other
    }

    fn leave_out(&mut self, column: usize, hash: u64) {
        let outsider = &mut self.found.entry(column).or_default().outsider;
        *outsider = Some(outsider.map_or(hash, |least| least.min(hash)));
    }

    /// Decides whether an old value's most frequent new value is a mapping. Random changes spread over many new values,
    /// so it must stand well above the next.
    fn judge(&mut self, record: &PairRecord, count: u64, runner_up: u64) {
        let recurring = &self.columns[&record.column];
        let beats_chance = || {
            let chance = record.cells().map_or(0.0, |cells| self.usual[&record.column].chance(cells));
            let expected = chance * self.usual[&record.column].unexplained as f64;
            count as f64 > 1.25 * expected + 3.0 * (expected * (1.0 - chance)).sqrt()
        };
        if count > 1
            && (count >= 4 * runner_up + 5 || (count > 2 * runner_up && recurring.dominates(count)))
            && beats_chance()
        {
            let kinds = &self.context.plan.values[record.column].kinds;
            let forms = kinds.each_ref().map(|kind| if *kind == Type::Binary { Form::Binary } else { Form::Text });
            let mut example = record.example(self.context);
            if example.source == example.target {
                let usual = kinds.each_ref().map(|kind| Form::of_type(&kind.to_string()));
                example.forms.get_or_insert(Sides::of(usual));
            }
            let [old, new] = example.contrast(forms, 30).map(|parts| parts.concat());
            let largest = BTreeSet::from([(Reverse(count), format!("{old} -> {new}"), record.hash())]);
            let mapping = Mapping { cells: count, pairs: 1, largest, outsider: None };
            self.found.entry(record.column).or_default().absorb(mapping, self.most);
        } else {
            self.leave_out(record.column, record.hash());
        }
    }
}

impl Visitor for Finder<'_> {
    type Output = BTreeMap<usize, Mapping>;

    fn visit(&mut self, key: &[u8], group: KeyGroup) -> Result<()> {
        let runs = match group {
            KeyGroup::Several(runs) => runs,
            KeyGroup::Unique([body, _]) => {
                let record = PairRecord::read(key, body.unwrap_or_default());
                if self.is_unexplained(&record) {
                    self.judge(&record, record.count, 0);
                }
                return Ok(());
            }
        };
        runs[0].for_each(|body| {
            let record = PairRecord::read(key, body);
            match self.is_unexplained(&record) {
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
        if best.0 == 0 {
            return Ok(());
        }
        let best_record = PairRecord::read(key, &best.1);
        self.judge(&best_record, best.0, runner_up);
        let mut outsider = None;
        self.sorted.for_each(|body| {
            let record = PairRecord::read(key, body);
            if record.sides[1] != best_record.sides[1] {
                outsider = outsider.into_iter().chain([record.hash()]).min();
            }
            Ok(())
        })?;
        outsider.into_iter().for_each(|hash| self.leave_out(best_record.column, hash));
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        Ok(self.found)
    }
}
