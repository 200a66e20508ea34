//! Samples of the rows that differ, and the examples and places that come from them.
//!
//! A record's key is the row's hash. Its body is cells: the side that alone has the row, or NULL; the key as
//! text; a sketch of the row; and six cells for each sampled difference.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::context::Context;
use super::findings::{CauseKind, Example, Location};
use super::locate::Locator;
use super::pairs::SHORT_CELL;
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
const EXAMPLE_CHARS: usize = 160;
/// How many cells stand for a row that has no key.
const KEYLESS_CELLS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Cause(usize, CauseKind),
    Unpaired(usize),
}

#[derive(Default)]
pub(super) struct Found {
    pub location: Option<Location>,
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
    let (side, plan) = (alone_on.unwrap_or(SOURCE), context.plan);
    match alone_on {
        Some(side) => push_int(side as i64, out),
        None => push_null(out),
    }
    let shown = if plan.is_keyed() { plan.keys.len() } else { plan.paired().min(KEYLESS_CELLS) };
    let texts = Cells(row).take(shown).enumerate().map(|(position, cell)| context.show_briefly(side, position, cell));
    push_with(out, |out| texts.for_each(|text| push_optional(text, out)));
    push_with(out, |out| context.sketcher.sketch(side, row, out));
}

pub(super) fn push_difference(seen: &Seen, hash: u64, cells: [Cell; 2], context: &Context, out: &mut Vec<u8>) {
    push_int(seen.index.into(), out);
    push_int(hash as i64, out);
    let texts = SIDES.map(|side| context.show(side, context.plan.keys.len() + seen.column, cells[side]));
    let [a, b] = texts.each_ref().map(|text| text.as_deref().unwrap_or_default());
    let alike = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    let skipped =
        if a.len().max(b.len()) > EXAMPLE_CHARS && alike > EXAMPLE_CHARS / 2 { alike - EXAMPLE_CHARS / 4 } else { 0 };
    let excerpt = |text: &String| {
        let rest: String = text.chars().skip(skipped).take(EXAMPLE_CHARS + 1).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, crate::wording::shortened(&rest, EXAMPLE_CHARS))
    };
    texts.iter().for_each(|text| push_optional(text.as_ref().map(excerpt), out));
    cells.iter().for_each(|cell| if cell.0.len() <= SHORT_CELL { push_bytes(cell.0, out) } else { push_null(out) });
}

fn push_optional(text: Option<String>, out: &mut Vec<u8>) {
    match text {
        Some(text) => push_bytes(text.as_bytes(), out),
        None => push_null(out),
    }
}

fn text_of(cell: Cell) -> Option<String> {
    cell.body().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

/// One row's part in one subject's sample.
struct Sample<'a> {
    hash: u64,
    key: Cells<'a>,
    sketch: Cells<'a>,
    texts: [Cell<'a>; 2],
    cells: [Cell<'a>; 2],
}

/// `populations` has the subjects to study, each with the number of rows that it was sampled from.
pub(super) fn study(
    samples: &Partition,
    populations: &BTreeMap<Subject, u64>,
    signatures: &[Seen],
    columns: &BTreeMap<usize, Recurring>,
    baseline: &Baseline,
    context: &Context,
) -> Result<Evidence> {
    let subject_of = |seen: &Seen, pair_hash: u64| {
        let recurring = &columns[&seen.column];
        let kind = recurring.kind(&seen.signature);
        let is_mapped = kind == CauseKind::Other && recurring.mapping.contains(pair_hash)?;
        Some(Subject::Cause(seen.column, if is_mapped { CauseKind::ValueMapping } else { kind }))
    };
    let mut evidence = Evidence::default();
    let mut visit = |each: &mut dyn FnMut(Subject, &Sample)| {
        samples.for_each(|hash, body| {
            let (hash, mut body) = (u64::from_le_bytes(hash.as_chunks().0[0]), Cells(body));
            let is_within = |population: u64| hash <= sample_threshold(SAMPLE_SIZE, population);
            let mut offer = |subject: Subject, sample: &Sample| {
                if populations.get(&subject).is_some_and(|&population| is_within(population)) {
                    each(subject, sample);
                }
            };
            let (alone_on, key, sketch) = (body.cell(), Cells(body.cell().bytes()), Cells(body.cell().bytes()));
            let mut sample = Sample { hash, key, sketch, texts: [Cell::NULL; 2], cells: [Cell::NULL; 2] };
            if alone_on != Cell::NULL {
                offer(Subject::Unpaired(alone_on.int() as usize), &sample);
            }
            while let Some(index) = body.next() {
                let (seen, pair_hash) = (&signatures[index.int() as usize], body.cell().int() as u64);
                (sample.texts, sample.cells) = ([body.cell(), body.cell()], [body.cell(), body.cell()]);
                subject_of(seen, pair_hash).into_iter().for_each(|subject| offer(subject, &sample));
                if let Some(side) = seen.signature.unparsed.map(usize::from).filter(|_| is_within(seen.count)) {
                    let example = (hash, text_of(sample.texts[side]).unwrap_or_default());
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

    let mut studies: BTreeMap<Subject, Study> = BTreeMap::new();
    visit(&mut |subject, sample| {
        studies.entry(subject).or_insert_with(|| Study::new(context.sketcher.paired)).see(subject, sample);
    })?;
    visit(&mut |subject, sample| {
        studies.get_mut(&subject).into_iter().for_each(|study| study.locator.verify(sample.sketch))
    })?;
    for (subject, Study { locator, examples, cells }) in studies {
        let location = match subject {
            Subject::Cause(column, _) => {
                locator.locate(SOURCE, Some(context.plan.keys.len() + column), baseline, context)
            }
            Subject::Unpaired(side) => locator.locate(side, None, baseline, context),
        };
        let examples = examples.into_iter().map(|(_, example)| example).collect();
        evidence.subjects.insert(subject, Found { location, examples, cells });
    }
    Ok(evidence)
}

struct Study {
    locator: Locator,
    /// By the length of the first key first, which puts numbers in order.
    examples: BTreeSet<(usize, Example)>,
    cells: BTreeMap<u64, [Vec<u8>; 2]>,
}

impl Study {
    fn new(columns: usize) -> Self {
        Self { locator: Locator::new(columns), examples: BTreeSet::new(), cells: BTreeMap::new() }
    }

    fn see(&mut self, subject: Subject, sample: &Sample) {
        self.locator.vote(sample.sketch);
        let [source, target] = sample.texts.map(text_of);
        let order = { sample.key }.cell().bytes().len();
        self.examples.insert((order, Example { key: sample.key.map(text_of).collect(), source, target }));
        if self.examples.len() > MOST_EXAMPLES {
            self.examples.pop_last();
        }
        if let (Subject::Cause(_, CauseKind::TimeShift), [Some(source), Some(target)]) =
            (subject, sample.cells.map(Cell::body))
        {
            self.cells.insert(sample.hash, [source.to_vec(), target.to_vec()]);
        }
    }
}
