//! Says why rows differ, where, and which rules would forgive it.
//!
//! While the engine runs, each differing pair of cells gets a [`Signature`](signature::Signature): all that can be
//! told from the two cells alone. Signatures are counted exactly. Afterwards, those that are too frequent for
//! chance become causes, and the rest are searched for recurring pairs of values.
//!
//! Places, examples and hints come from samples. Rows are sampled by their hashes, never by their order, so
//! these too are the same for any threads and memory.

// Each file imports only from the groups above its own.
mod baseline;
mod findings;
mod mapped;
mod spelling;

mod context;
mod remedy;
mod signature;

mod columns;
mod locate;
mod pairs;
mod recurrence;
mod zones;

mod mapping;
mod samples;

mod advice;
mod unparsed;

mod lone;

mod collect;

use std::collections::BTreeMap;

pub(crate) use collect::Explainer;
pub use findings::{Cause, CauseKind, Example, KeyRange, Location, Rename, Sides, UnpairedRows};
pub(crate) use remedy::Remedy;

use self::collect::Collected;
use self::recurrence::Recurring;
use self::samples::Subject;
use crate::error::Result;
use crate::plan::SIDES;

/// Only the largest causes get a place and examples, which keeps the work bounded on very wide tables.
const MOST_SAMPLED_CAUSES: usize = 100;

#[derive(Default)]
pub(crate) struct Explanation {
    /// By compared column, largest first.
    pub causes: Vec<Vec<Cause>>,
    pub unpaired: [UnpairedRows; 2],
    pub duplicated_keys: [Vec<Vec<Option<String>>>; 2],
    pub renames: Vec<Rename>,
    pub likely_keys: Vec<Vec<String>>,
    /// Rules that forgive the forgivable causes and nothing else.
    pub remedies: Vec<Remedy>,
    /// Remarks on the keys that are on one side only.
    pub hints: Vec<String>,
    pub notes: Vec<String>,
}

impl Explainer<'_> {
    /// `rows` are the sizes of the tables.
    pub fn conclude(&self, rows: [u64; 2]) -> Result<Explanation> {
        let Collected { signatures, pairs, samples, mut baseline, lone, .. } =
            std::mem::take(&mut *self.collected.lock());
        let (context, plan) = (&self.context, self.context.plan);
        SIDES.into_iter().for_each(|side| baseline.settle(side, context.sketcher.sample_size, rows[side]));

        let mut by_column: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        signatures.iter().for_each(|seen| by_column.entry(seen.column).or_default().push((seen.signature, seen.count)));
        let mut columns: BTreeMap<usize, Recurring> =
            by_column.into_iter().map(|(column, all)| (column, Recurring::new(all))).collect();
        let mappings = mapping::find(&pairs, &signatures, &columns, &baseline, context)?;
        for (column, mapping) in mappings {
            columns.entry(column).and_modify(|recurring| recurring.mapping = mapping);
        }

        let mut subjects: Vec<(Subject, u64, u64)> = Vec::new();
        for (&column, recurring) in &columns {
            subjects.extend(
                recurring
                    .counts()
                    .into_iter()
                    .map(|(kind, count)| (Subject::Cause(column, kind), count, recurring.population(kind))),
            );
        }
        subjects.sort_by_key(|&(subject, count, _)| (std::cmp::Reverse(count), subject));
        subjects.truncate(MOST_SAMPLED_CAUSES);
        subjects.extend(SIDES.map(|side| (Subject::Unpaired(side), lone[side].count, lone[side].count)));
        let populations = subjects.into_iter().map(|(subject, _, population)| (subject, population)).collect();
        let mut evidence = samples::study(&samples, &populations, &signatures, &columns, &baseline, context)?;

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
                    examples: found.examples,
                });
            }
        }
        for side in SIDES {
            let found = evidence.subjects.remove(&Subject::Unpaired(side)).unwrap_or_default();
            let key_range = lone[side].key_range(side, &baseline, context);
            let examples = found.examples.into_iter().map(|example| example.key).collect();
            explanation.unpaired[side] = UnpairedRows { location: found.location, key_range, examples };
        }
        explanation.notes = unparsed::unparsed_notes(&columns, &evidence, plan);
        explanation.notes.extend(lone::unparsed_keys(&lone, context));
        explanation.notes.extend(advice.notes);
        explanation.hints = lone::pairing_hints(&lone, plan);
        explanation.remedies = advice.remedies;
        explanation.renames = columns::likely_renames(&baseline, context);
        explanation.likely_keys = columns::likely_keys(&baseline, context);
        Ok(explanation)
    }
}
