//! Samples of the rows that differ, and the examples and places that come from them.
//!
//! A record's key is the row's hash. Its body is cells: the side that alone has the row, or NULL; the key as
//! text; a sketch of the row; and six cells for each sampled difference.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::context::Context;
use super::edit::Edits;
use super::example::{push_key, push_values, read_example};
use super::findings::{CauseKind, Example, Location, ValueRange};
use super::locate::Locator;
use super::min_max::MinMax;
use super::pairs::{SHORT_CELL, for_each_pair};
use super::range::{RangeFinder, Scales};
use super::recurrence::Recurring;
use super::signature::Seen;
use crate::cell::{Cell, Cells, push_bytes, push_int, push_null, push_with};
use crate::engine::sample_threshold;
use crate::error::Result;
use crate::plan::{SIDES, SOURCE};
use crate::spill::Partition;

pub(super) const SAMPLE_SIZE: u64 = 100;
pub(super) const MOST_UNPARSED_NOTES: usize = 10;
const MOST_EXAMPLES: usize = 5;

/// A set of rows that gets examples and a location: one cause in one column, or one side's unpaired rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Cause(usize, CauseKind),
    Unpaired(usize),
}

impl Subject {
    /// The cause that a pair of cells belongs to. `None` if too many pairs recur to tell whether this is one of them.
    pub fn of(seen: &Seen, edits: Edits, pair_hash: u64, columns: &BTreeMap<usize, Recurring>) -> Option<Self> {
        let recurring = &columns[&seen.column];
        let kind = recurring.kind_with(&seen.signature, edits);
        let is_mapped = kind == CauseKind::Other && recurring.mapping.contains(pair_hash)?;
        Some(Self::Cause(seen.column, if is_mapped { CauseKind::ValueMapping } else { kind }))
    }
}

/// The rows among which a subject's were sampled.
pub(super) struct Population {
    pub rows: u64,
    pub min_max: MinMax,
}

#[derive(Default)]
pub(super) struct Found {
    pub location: Option<Location>,
    pub range: Option<ValueRange>,
    pub examples: Vec<Example>,
    /// Pairs of cells to try time zones on, by hash.
    pub cells: BTreeMap<u64, [Vec<u8>; 2]>,
}

#[derive(Default)]
pub(super) struct Evidence {
    pub subjects: BTreeMap<Subject, Found>,
    /// By column and side: text that does not parse, and the hash of its row.
    pub unparsed: BTreeMap<(usize, usize), (u64, String)>,
}

pub(super) fn push_row(alone_on: Option<usize>, row: &[u8], context: &Context, out: &mut Vec<u8>) {
    let side = alone_on.unwrap_or(SOURCE);
    match alone_on {
        Some(side) => push_int(side as i64, out),
        None => push_null(out),
    }
    push_with(out, |out| push_key(side, row, context, out));
    push_with(out, |out| context.sketcher.sketch(side, row, out));
}

pub(super) fn push_difference(
    seen: &Seen,
    hash: u64,
    cells: [Cell; 2],
    edits: Edits,
    context: &Context,
    out: &mut Vec<u8>,
) {
    push_int(seen.index.into(), out);
    push_int(hash as i64, out);
    push_bytes(edits.0, out);
    push_with(out, |out| push_values(seen.column, cells, context, out));
    cells.iter().for_each(|cell| if cell.0.len() <= SHORT_CELL { push_bytes(cell.0, out) } else { push_null(out) });
}

/// One row's part in one subject's sample.
struct Sample<'a> {
    hash: u64,
    key: &'a [u8],
    sketch: Cells<'a>,
    values: &'a [u8],
    cells: [Cell<'a>; 2],
}

/// Finds the examples, the location and the range of each subject in `populations`.
pub(super) fn study(
    samples: &Partition,
    populations: &BTreeMap<Subject, Population>,
    signatures: &[Seen],
    columns: &BTreeMap<usize, Recurring>,
    baseline: &Baseline,
    context: &Context,
) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    let mut visit = |each: &mut dyn FnMut(Subject, &Sample)| {
        samples.for_each(|hash, body| {
            let (hash, mut body) = (u64::from_le_bytes(hash.as_chunks().0[0]), Cells(body));
            let is_within = |population: u64| hash <= sample_threshold(SAMPLE_SIZE, population);
            let mut offer = |subject: Subject, sample: &Sample| {
                if populations.get(&subject).is_some_and(|population| is_within(population.rows)) {
                    each(subject, sample);
                }
            };
            let (alone_on, key, sketch) = (body.cell(), body.cell().bytes(), Cells(body.cell().bytes()));
            let mut sample = Sample { hash, key, sketch, values: &[], cells: [Cell::NULL; 2] };
            if alone_on != Cell::NULL {
                offer(Subject::Unpaired(alone_on.int() as usize), &sample);
            }
            while let Some(index) = body.next() {
                let (seen, pair_hash) = (&signatures[index.int() as usize], body.cell().int() as u64);
                let edits = Edits(body.cell().bytes());
                (sample.values, sample.cells) = (body.cell().bytes(), [body.cell(), body.cell()]);
                Subject::of(seen, edits, pair_hash, columns).into_iter().for_each(|subject| offer(subject, &sample));
                if let Some(side) = seen.signature.unparsed.map(usize::from).filter(|_| is_within(seen.count)) {
                    let Example { source, target, .. } = read_example(&[], sample.values);
                    let example = (hash, if side == SOURCE { source } else { target }.unwrap_or_default());
                    let least = evidence.unparsed.entry((seen.column, side)).or_insert_with(|| example.clone());
                    *least = example.min(least.clone());
                    if evidence.unparsed.len() > MOST_UNPARSED_NOTES {
                        evidence.unparsed.pop_last();
                    }
                }
            }
            context.runtime.progress.check()
        })
    };

    // Only rows that have a partner can differ in a cell.
    let partnered = Scales::new(SOURCE, baseline.pairs().map(|rows| rows[SOURCE]), context);
    let whole = SIDES.map(|side| Scales::new(side, baseline.rows(side), context));
    // For a subject: its side, the position of the column that differs, and what its rows are held against.
    let setting = |subject: Subject| match subject {
        Subject::Cause(column, _) => (SOURCE, Some(context.plan.keys.len() + column), &partnered),
        Subject::Unpaired(side) => (side, None, &whole[side]),
    };
    let mut studies: BTreeMap<Subject, Study> = BTreeMap::new();
    visit(&mut |subject, sample| {
        let study = studies.entry(subject).or_insert_with(|| Study::new(context.sketcher.paired));
        study.see(subject, sample);
        study.range_finder.see(sample.hash, sample.sketch, setting(subject).2);
    })?;
    for (subject, study) in &mut studies {
        let (_, own, scales) = setting(*subject);
        study.range_finder.choose(own, &populations[subject].min_max, scales, context);
    }
    visit(&mut |subject, sample| {
        if let Some(study) = studies.get_mut(&subject) {
            study.locator.verify(sample.sketch);
            if study.range_finder.holds(sample.sketch, setting(subject).2) {
                offer_example(&mut study.within_range, sample);
            }
            study.range_finder.verify(sample.sketch, setting(subject).2);
        }
    })?;
    for (subject, Study { locator, range_finder, examples, within_range, cells }) in studies {
        let (side, own, scales) = setting(subject);
        let location = locator.locate(side, own, baseline, context);
        let range = range_finder.range(populations[&subject].rows > SAMPLE_SIZE, scales, context);
        let range = range.filter(|range| location.as_ref().is_none_or(|location| location.column != range.column));
        // Nearly all the rows lie in the range, but the few others may have the least keys.
        let examples =
            if range.is_some() { within_range } else { examples }.into_iter().map(|(_, example)| example).collect();
        evidence.subjects.insert(subject, Found { location, range, examples, cells });
    }
    Ok(evidence)
}

/// Finds an example for each cause in `wanted` among the spilled pairs, which have every real fault. A sample can miss
/// a rare cause that shares its signature with a common one.
pub(super) fn find_examples(
    wanted: &BTreeSet<Subject>,
    pairs: &[Partition],
    signatures: &[Seen],
    columns: &BTreeMap<usize, Recurring>,
    context: &Context,
) -> Result<BTreeMap<Subject, Example>> {
    let mut least = BTreeMap::<Subject, ((u64, Vec<u8>), Example)>::new();
    for_each_pair(if wanted.is_empty() { &[] } else { pairs }, context, |record| {
        let hash = record.hash();
        let subject = Subject::of(&signatures[record.index], record.edits, hash, columns);
        if let Some(subject) = subject.filter(|subject| record.count > 0 && wanted.contains(subject))
            && least.get(&subject).is_none_or(|((known, key), _)| (hash, record.row_key) < (*known, key))
        {
            least.insert(subject, ((hash, record.row_key.to_vec()), record.example(context)));
        }
    })?;
    Ok(least.into_iter().map(|(subject, (_, example))| (subject, example)).collect())
}

struct Study {
    locator: Locator,
    range_finder: RangeFinder,
    /// Sorted by the length of the key's first part and then as text, which puts numbers in order.
    examples: BTreeSet<(usize, Example)>,
    within_range: BTreeSet<(usize, Example)>,
    cells: BTreeMap<u64, [Vec<u8>; 2]>,
}

fn offer_example(examples: &mut BTreeSet<(usize, Example)>, sample: &Sample) {
    examples.insert((Cells(sample.key).cell().bytes().len(), read_example(sample.key, sample.values)));
    if examples.len() > MOST_EXAMPLES {
        examples.pop_last();
    }
}

impl Study {
    fn new(columns: usize) -> Self {
        let (range_finder, examples, within_range, cells) = Default::default();
        Self { locator: Locator::new(columns), range_finder, examples, within_range, cells }
    }

    fn see(&mut self, subject: Subject, sample: &Sample) {
        self.locator.vote(sample.sketch);
        offer_example(&mut self.examples, sample);
        if let (Subject::Cause(_, CauseKind::TimeShift), [Some(source), Some(target)]) =
            (subject, sample.cells.map(Cell::body))
        {
            self.cells.insert(sample.hash, [source.to_vec(), target.to_vec()]);
        }
    }
}
