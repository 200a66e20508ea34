//! Says why rows differ, where, and which rules would forgive it.
//!
//! While the engine runs, each differing pair of cells gets a [`Signature`](signature::Signature): all that can be
//! told from the two cells alone. Signatures are counted exactly. Afterwards, those that are too frequent for
//! chance become causes, and the rest are searched for recurring edits and pairs of values.
//!
//! Places, examples and hints come from samples. Rows are sampled by their hashes, never by their order, so
//! these too are the same for any threads and memory.

// Each file imports only from the groups above its own.
mod baseline;
mod edit;
mod findings;
mod mapped;
mod min_max;
mod spelling;

mod context;
mod contrast;
mod likeness;
mod remedy;
mod signature;

mod columns;
mod example;
mod locate;
mod pairing;
mod recurrence;
mod zones;

mod garbled;
mod key_search;
mod keys;
mod pairs;
mod paths;
mod range;
mod sizes;

mod frequent;
mod mapping;
mod samples;

mod advice;
mod listing;
mod unparsed;

mod lone;

mod collect;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(crate) use collect::Explainer;
pub use findings::{
    Cause, CauseKind, Example, FieldDifference, KeyRange, Location, Misplaced, Rename, Sides, UnpairedRows, ValueRange,
};
pub(crate) use findings::{Form, by_urgency};
pub(crate) use key_search::{MOST_SEARCHED_ROWS, search_keys};
pub(crate) use listing::{ListedCell, ListedRow, Listing};
pub(crate) use remedy::Remedy;

use self::collect::Collected;
use self::keys::FewKeys;
use self::min_max::MinMax;
use self::recurrence::Recurring;
use self::samples::{Population, Subject};
use self::signature::Family;
use crate::cell::Cells;
use crate::error::Result;
use crate::plan::SIDES;
use crate::value::{CellMatch, Decimal};

/// This many of the largest causes, and of the most urgent, get a location and examples. That bounds the work on very
/// wide tables.
const MOST_SAMPLED_CAUSES: usize = 100;
/// This many real faults get at least one example.
const MOST_ILLUSTRATED_FAULTS: usize = 1000;

const MOST_ORDERED_CELLS: usize = 3;

/// All that is known of why two tables differ, before it goes into a report.
#[derive(Default)]
pub(crate) struct Explanation {
    /// By compared column, largest first.
    pub causes: Vec<Vec<Cause>>,
    pub unpaired: [UnpairedRows; 2],
    pub duplicated_keys: [Vec<Vec<Option<String>>>; 2],
    pub changed_keys: Vec<Vec<Option<String>>>,
    pub renames: Vec<Rename>,
    pub likely_keys: Vec<Vec<String>>,
    /// More of those, by their positions, for [`search_keys`].
    pub key_candidates: Vec<Vec<usize>>,
    /// By compared column.
    pub fields: BTreeMap<usize, Vec<FieldDifference>>,
    /// By compared column: the largest difference between two numbers, and their total.
    pub sizes: BTreeMap<usize, [String; 2]>,
    pub listing: Listing,
    /// Rules that forgive the forgivable causes and nothing else.
    pub remedies: Vec<Remedy>,
    /// Remarks on the keys that are on one side only.
    pub hints: Vec<String>,
    pub notes: Vec<String>,
}

impl Explainer<'_> {
    /// Shows each side's ordered `cells` at the first `position` that differs.
    pub fn misplaced(&self, (position, cells): &(u64, [Vec<u8>; 2])) -> Misplaced {
        let both = Cells(&cells[0]).zip(Cells(&cells[1]));
        let mut all: Vec<_> = self.context.plan.order.iter().zip(both).collect();
        let first = all.iter().position(|((_, pair), (a, b))| pair.match_cells(*a, *b) == CellMatch::Different);
        all.drain(..first.unwrap_or(0).saturating_sub(MOST_ORDERED_CELLS - 1));
        all.truncate(MOST_ORDERED_CELLS);
        let values = |side: usize| {
            all.iter()
                .map(|&((position, _), (a, b))| self.context.show_briefly(side, *position, [a, b][side]))
                .collect()
        };
        let columns = all.iter().map(|((_, pair), _)| pair.name.clone()).collect();
        Misplaced { row: position + 1, columns, values: Sides::of(SIDES.map(values)) }
    }

    /// Turns what was collected into causes and advice. `rows` are the sizes of the tables.
    pub fn conclude(&self, rows: [u64; 2]) -> Result<Explanation> {
        let Collected {
            signatures,
            pairs,
            samples,
            mut baseline,
            mut lone,
            duplicates,
            changed,
            min_maxes,
            paths,
            sizes,
            listed,
            ..
        } = std::mem::take(&mut *self.collected.lock());
        let (context, plan) = (&self.context, self.context.plan);
        SIDES.into_iter().for_each(|side| baseline.settle(side, context.sketcher.sample_size, rows[side]));

        let mut by_column: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        signatures.iter().for_each(|seen| by_column.entry(seen.column).or_default().push((seen.signature, seen.count)));
        let mut columns: BTreeMap<usize, Recurring> =
            by_column.into_iter().map(|(column, all)| (column, Recurring::new(all))).collect();
        frequent::claim_edits(&pairs, &signatures, &mut columns, context)?;
        let mappings = mapping::find(&pairs, &signatures, &columns, &baseline, context)?;
        for (column, mapping) in mappings {
            columns.entry(column).and_modify(|recurring| recurring.mapping = mapping);
        }

        let causes = most_urgent_first(&columns);
        let mut populations = populations(&causes, &columns, &min_maxes);
        for side in SIDES {
            let (rows, min_max) = (lone[side].count, std::mem::take(&mut lone[side].min_max));
            populations.insert(Subject::Unpaired(side), Population { rows, min_max });
        }
        let mut evidence = samples::study(&samples, &populations, &signatures, &columns, &baseline, context)?;
        let faults = causes.iter().filter(|(_, kind, _)| !kind.is_forgivable()).take(MOST_ILLUSTRATED_FAULTS);
        let faults = faults.map(|&(column, kind, _)| Subject::Cause(column, kind));
        let unsampled = faults.filter(|subject| !evidence.subjects.contains_key(subject)).collect();
        for (subject, example) in samples::find_examples(&unsampled, &pairs, &signatures, &columns, context)? {
            evidence.subjects.entry(subject).or_default().examples.push(example);
        }

        let mut explanation = Explanation { causes: vec![Vec::new(); plan.values.len()], ..Explanation::default() };
        let advice = advice::advise(&columns, &evidence, &pairs, &signatures, &baseline, context)?;
        for (&column, recurring) in &columns {
            let pair = &plan.values[column];
            for (kind, count) in recurring.counts() {
                let found = evidence.subjects.remove(&Subject::Cause(column, kind)).unwrap_or_default();
                let detail =
                    recurring.detail(kind, advice.zones.get(&column).map(String::as_str)).filter(|_| !pair.masked);
                explanation.causes[column].push(Cause {
                    kind,
                    count,
                    detail,
                    location: found.location,
                    where_range: found.range,
                    by_side: (kind == CauseKind::NullVsEmpty).then(|| recurring.nulls_against_empty()),
                    examples: found.examples,
                });
            }
        }
        for side in SIDES {
            let found = evidence.subjects.remove(&Subject::Unpaired(side)).unwrap_or_default();
            let key_range = lone[side].key_range(side, &baseline, context);
            let of_keys = key_range.clone().filter(|_| lone[side].has_ranked_keys(side, plan));
            let of_keys = of_keys.map(|KeyRange { column, first, last }| ValueRange {
                column,
                from: first,
                to: last,
                is_approximate: false,
            });
            let where_range = of_keys.or(found.range);
            let examples = found.examples.into_iter().map(|example| example.key).collect();
            explanation.unpaired[side] = UnpairedRows { location: found.location, where_range, key_range, examples };
        }
        if !plan.is_keyed() {
            let examples = example::telling_cells(explanation.unpaired.each_ref().map(|rows| &rows.examples[..]));
            explanation.unpaired.iter_mut().zip(examples).for_each(|(rows, examples)| rows.examples = examples);
        }
        explanation.duplicated_keys = duplicates.map(FewKeys::keys);
        explanation.changed_keys = changed.keys();
        explanation.notes = unparsed::unparsed_notes(&columns, &evidence, plan);
        explanation.notes.extend(lone::unparsed_keys(&lone, context));
        explanation.notes.extend(unparsed::dialect_notes(
            &columns,
            lone.each_ref().map(|side| side.has_null_marker),
            plan,
        ));
        explanation.notes.extend(advice.notes);
        explanation.hints = pairing::pairing_hints(
            lone.each_ref().map(|side| &side.alike),
            lone.each_ref().map(|side| side.count),
            plan,
        );
        explanation.remedies = advice.remedies;
        explanation.renames = columns::likely_renames(&baseline, context);
        explanation.hints.extend(garbled::garbling_hints(lone.each_ref().map(|side| &side.foreign), plan));
        if listed.1 > 0 {
            explanation.key_candidates = key_search::candidates(&baseline, context);
        }
        let smallest = explanation.key_candidates.chunk_by(|a, b| a.len() == b.len()).next().unwrap_or_default();
        let names = |set: &Vec<usize>| set.iter().map(|&position| plan.values[position].name.clone()).collect();
        explanation.likely_keys = smallest.iter().take(3).map(names).collect();
        explanation.fields = paths.into_findings(context);
        // Equal sizes may have other numbers of zeros, and which came first depends on the threads.
        let exactly = |size: Decimal| size.without_trailing_zeros().to_string();
        explanation.sizes = sizes.0.into_iter().map(|(column, sizes)| (column, sizes.map(exactly))).collect();
        explanation.listing = listing::list(&listed.0, listed.1, &columns, context)?;
        Ok(explanation)
    }
}

/// Every cause, as its column, its kind and its count.
fn most_urgent_first(columns: &BTreeMap<usize, Recurring>) -> Vec<(usize, CauseKind, u64)> {
    let all = columns.iter().flat_map(|(&column, own)| own.counts().into_iter().map(move |cause| (column, cause)));
    let (columns, causes): (Vec<usize>, Vec<_>) = all.unzip();
    by_urgency(&causes).into_iter().map(|index| (columns[index], causes[index].0, causes[index].1)).collect()
}

/// Chooses the causes to study.
fn populations(
    causes: &[(usize, CauseKind, u64)],
    columns: &BTreeMap<usize, Recurring>,
    min_maxes: &HashMap<(usize, Family), MinMax>,
) -> BTreeMap<Subject, Population> {
    let mut largest = causes.to_vec();
    largest.sort_by_key(|&(column, kind, count)| (Reverse(count), column, kind));
    let population = |&(column, kind, _): &(usize, CauseKind, u64)| {
        let families: BTreeSet<Family> = columns[&column].sources(kind).map(|(own, _)| own.pattern.family()).collect();
        let mut min_max = MinMax::default();
        families.into_iter().filter_map(|family| min_maxes.get(&(column, family))).for_each(|own| min_max.absorb(own));
        (Subject::Cause(column, kind), Population { rows: columns[&column].population(kind), min_max })
    };
    [causes, &largest].into_iter().flat_map(|causes| causes.iter().take(MOST_SAMPLED_CAUSES)).map(population).collect()
}
