//! Finds the shifts by days and the affixes that are too frequent for chance.
//!
//! The spilled pairs are read three times. First, the Misra-Gries algorithm finds every edit that has more than a fixed
//! share of its column, whatever the order. Second, those are counted exactly. Third, each cell is assigned to an edit
//! that recurs, if it has one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::context::Context;
use super::edit::{Edit, LONGEST_AFFIX};
use super::findings::CauseKind;
use super::pairs::{PairRecord, for_each_pair};
use super::recurrence::Recurring;
use super::signature::Seen;
use crate::error::Result;
use crate::spill::Partition;

/// The number of edits that are counted at once, across all columns.
const COUNTERS: usize = 8192;
/// If a single date always moves by more days than this, it is a replaced placeholder and not a shift.
const MOST_DAYS_FOR_ONE_DATE: u32 = 366;

#[derive(Default)]
struct Count {
    cells: u64,
    /// The cells that are not also explained as truncated.
    uncut: u64,
    /// The least and the greatest stem.
    stems: Option<[i64; 2]>,
}

/// One column's candidates, by name.
struct Candidates {
    counts: HashMap<Vec<u8>, Count>,
    most: usize,
    /// How many edits there were in all.
    edits: u64,
}

impl Candidates {
    fn nominate(&mut self, name: &[u8], cells: u64) {
        self.edits += cells;
        if let Some(count) = self.counts.get_mut(name) {
            return count.cells += cells;
        }
        self.counts.insert(name.to_vec(), Count { cells, ..Count::default() });
        if self.counts.len() > 2 * self.most {
            let mut all: Vec<u64> = self.counts.values().map(|count| count.cells).collect();
            let median = *all.select_nth_unstable(self.most).1;
            self.counts.retain(|_, count| {
                count.cells = count.cells.saturating_sub(median);
                count.cells > 0
            });
        }
    }

    fn recurring(mut self, column: &Recurring) -> BTreeMap<Vec<u8>, u64> {
        // Whether a rarer edit is among the candidates depends on the order of the rows, so those are dropped.
        let floor = self.edits as f64 / self.most as f64;
        self.counts.retain(|_, count| count.cells as f64 > floor);
        let cells_of = |edit: Edit| self.counts.get(&edit.name()).map_or(0, |count| count.cells);
        let ranked = |mut counts: Vec<u64>, rank: usize| {
            counts.sort_by_key(|&count| Reverse(count));
            counts.get(rank).copied().unwrap_or(0) as f64
        };
        // Random edits are many and about equally frequent. A fault makes a few stand out.
        let typical = ranked(self.counts.values().map(|count| count.cells).collect(), 4).max(floor);
        let unexplained = column.population(CauseKind::Other) as f64;
        let recurs = |name: &[u8], count: &Count| {
            let is_varied = count.stems.is_some_and(|[least, greatest]| least != greatest);
            let (is_eligible, chance) = match Edit::named(name) {
                // The second largest neighbour measures chance, since a shift by a year is both 365 and 366 days.
                Edit::Days(days) => {
                    let near = [-2, -1, 1, 2].map(|step| cells_of(Edit::Days(days.wrapping_add(step))));
                    (is_varied || days.unsigned_abs() <= MOST_DAYS_FOR_ONE_DATE, 2.0 * ranked(near.into(), 1))
                }
                // Random changes remove an affix as often as they add it, and make a short one now and then.
                Edit::Affix { side, is_prefix, text } => {
                    let opposite = cells_of(Edit::Affix { side: 1 - side, is_prefix, text }) as f64;
                    let hits = unexplained / 10f64.powi(1 + text.chars().count() as i32);
                    (is_varied && (count.uncut >= 3 || column.dominates(count.cells)), opposite.max(hits))
                }
            };
            let margin = if column.dominates(count.cells) { 1.0 } else { 4.0 };
            is_eligible && count.cells as f64 >= 2.5 * chance.max(typical) + margin
        };
        let recurring = self.counts.iter().filter(|(name, count)| recurs(name, count));
        recurring.map(|(name, _)| (name.clone(), 0)).collect()
    }
}

pub(super) fn claim_edits(
    pairs: &[Partition],
    signatures: &[Seen],
    columns: &mut BTreeMap<usize, Recurring>,
    context: &Context,
) -> Result<()> {
    let is_open: Vec<bool> =
        signatures.iter().map(|seen| columns[&seen.column].is_open_to_edits(&seen.signature)).collect();
    let mut cells = BTreeMap::<usize, u64>::new();
    for seen in signatures.iter().filter(|seen| is_open[seen.index as usize]) {
        *cells.entry(seen.column).or_default() += seen.count;
    }
    cells.retain(|_, cells| *cells > 1);
    if cells.is_empty() {
        return Ok(());
    }
    let most = (COUNTERS / cells.len()).clamp(4, 1024);
    let counters: u64 = cells.values().map(|&cells| 2 * cells.min(most as u64)).sum();
    let bytes = counters as usize * (LONGEST_AFFIX / 4 + size_of::<(Vec<u8>, Count)>());
    let _memory = context.runtime.scratch.charge(bytes);
    let read = |each: &mut dyn FnMut(&PairRecord)| {
        for_each_pair(pairs, context, |record| {
            if record.count > 0 && is_open[record.index] {
                each(record);
            }
        })
    };

    let mut all: BTreeMap<usize, Candidates> =
        cells.into_keys().map(|column| (column, Candidates { counts: HashMap::new(), most, edits: 0 })).collect();
    read(&mut |record| {
        if let Some(candidates) = all.get_mut(&record.column) {
            record.edits.names().for_each(|name| candidates.nominate(name, record.count));
        }
    })?;
    all.values_mut().flat_map(|candidates| candidates.counts.values_mut()).for_each(|count| count.cells = 0);
    read(&mut |record| {
        let is_cut = columns[&record.column].kind(&signatures[record.index].signature) == CauseKind::Truncated;
        for name in record.edits.names() {
            let Some(count) = all.get_mut(&record.column).and_then(|own| own.counts.get_mut(name)) else { continue };
            count.cells += record.count;
            count.uncut += if is_cut { 0 } else { record.count };
            // An empty stem is no evidence, since any text is the empty one with an affix.
            let stem = record.edits.stem();
            if stem != 0 || matches!(Edit::named(name), Edit::Days(_)) {
                let [least, greatest] = count.stems.unwrap_or([stem; 2]);
                count.stems = Some([least.min(stem), greatest.max(stem)]);
            }
        }
    })?;
    for (column, candidates) in all {
        columns.entry(column).and_modify(|own| own.edits = candidates.recurring(own));
    }
    if columns.values().any(|column| !column.edits.is_empty()) {
        read(&mut |record| {
            let signature = signatures[record.index].signature;
            columns.entry(record.column).and_modify(|own| own.claim(signature, record.edits, record.count));
        })?;
        columns.values_mut().for_each(Recurring::settle_lengths);
    }
    Ok(())
}
