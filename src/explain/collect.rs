//! The sink that gathers what an explanation needs while the engine runs.

use std::collections::HashMap;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::baseline::Baseline;
use super::context::Context;
use super::edit::Edits;
use super::keys::FewKeys;
use super::listing::Lister;
use super::lone::Lone;
use super::min_max::MinMax;
use super::pairs::{Occurrence, SHORT_CELL, pair_hash, push_pair, push_row_key};
use super::paths::Paths;
use super::samples::{self, SAMPLE_SIZE};
use super::signature::{Family, Seen, Signature, classify};
use super::sizes::Sizes;
use crate::cell::{Cell, Cells};
use crate::engine::{Difference, KeyOutcome, MatchedKeys, Observer, Sink, sample_threshold};
use crate::error::Result;
use crate::output::Mask;
use crate::plan::{Plan, SIDES, SOURCE};
use crate::runtime::{Reservation, Runtime};
use crate::spill::{Partition, Partitioner, gather, most_partitions};

/// What one signature costs in the shared table, and again in each thread's.
const SIGNATURE_BYTES: usize = 160;

/// The sink that classifies differences as the engine finds them. [`Explainer::conclude`] turns them into causes.
pub(crate) struct Explainer<'a> {
    pub(super) context: Context<'a>,
    pub(super) collected: Mutex<Collected>,
}

/// What the threads have gathered so far.
#[derive(Default)]
pub(super) struct Collected {
    /// Spilled records name a signature by its index here.
    pub signatures: Vec<Seen>,
    indices: HashMap<(usize, Signature), u32>,
    memory: Vec<Reservation>,
    /// The pairs of cells that no rule should forgive.
    pub pairs: Vec<Partition>,
    pub samples: Partition,
    pub baseline: Baseline,
    pub lone: [Lone; 2],
    pub duplicates: [FewKeys; 2],
    pub changed: FewKeys,
    pub paths: Paths,
    pub sizes: Sizes,
    /// The rows that may be listed, and the count of all.
    pub listed: (Partition, u64),
    /// By column and family.
    pub min_maxes: HashMap<(usize, Family), MinMax>,
}

impl<'a> Explainer<'a> {
    pub fn new(plan: &'a Plan, mask: &'a Mask, listed_rows: u64, runtime: &'a Runtime) -> Self {
        Self { context: Context::new(plan, mask, listed_rows, runtime), collected: Mutex::default() }
    }

    fn index_of(&self, column: usize, signature: Signature) -> Result<u32> {
        let Collected { signatures, indices, memory, .. } = &mut *self.collected.lock();
        let index = *indices.entry((column, signature)).or_insert(signatures.len() as u32);
        if index as usize == signatures.len() {
            signatures.push(Seen { column, signature, index, count: 0 });
            if signatures.len().is_multiple_of(1024) {
                let bytes = signatures.len() * SIGNATURE_BYTES * (1 + self.context.runtime.budget.threads);
                *memory = vec![
                    self.context.runtime.charge(bytes / 2, || "the count of so many patterns of difference".into())?,
                ];
            }
        }
        Ok(index)
    }
}

impl Sink for Explainer<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        let partitions = most_partitions(self.context.runtime.budget.per_thread / 16).min(32);
        Box::new(Collector {
            explainer: self,
            context: &self.context,
            seen: Vec::new(),
            places: HashMap::new(),
            recent: Vec::new(),
            pairs: Partitioner::new(partitions, self.context.runtime),
            samples: Partitioner::new(1, self.context.runtime),
            lone: Default::default(),
            duplicates: Default::default(),
            changed: Default::default(),
            paths: Paths::default(),
            sizes: Sizes::default(),
            lister: Lister::new(&self.context),
            families: HashMap::new(),
            min_maxes: Vec::new(),
            row_key: Vec::new(),
            edits: Vec::new(),
            buffer: Vec::new(),
        })
    }

    fn wants_conflicts(&self) -> bool {
        true
    }

    fn sample_size(&self) -> u64 {
        self.context.sketcher.sample_size
    }
}

/// One thread's observer for an [`Explainer`].
struct Collector<'a> {
    explainer: &'a Explainer<'a>,
    context: &'a Context<'a>,
    seen: Vec<Counter>,
    places: HashMap<(usize, Signature), usize>,
    /// A cache of pairs of cells. Systematic faults repeat a few pairs, which are then classified once and spilled
    /// once.
    recent: Vec<Recent>,
    pairs: Partitioner,
    samples: Partitioner,
    lone: [Lone; 2],
    duplicates: [FewKeys; 2],
    changed: FewKeys,
    paths: Paths,
    sizes: Sizes,
    lister: Lister,
    /// By column and family: a place in `min_maxes`.
    families: HashMap<(usize, Family), usize>,
    min_maxes: Vec<MinMax>,
    /// These three are buffers for the current row and cells.
    row_key: Vec<u8>,
    edits: Vec<u8>,
    buffer: Vec<u8>,
}

/// This thread's count of a signature.
struct Counter {
    seen: Seen,
    /// Rows whose hash is above this are no longer sampled.
    threshold: u64,
    min_max: usize,
}

#[derive(Clone, Default)]
struct Recent {
    hash: u64,
    cells: Vec<u8>,
    edits: Vec<u8>,
    /// The least key among the rows that have these cells.
    row_key: Vec<u8>,
    place: usize,
    count: u64,
}

impl Collector<'_> {
    /// Counts a difference, leaves its edits in `edits`, and returns its signature's place in `seen`.
    #[inline]
    fn count(&mut self, &Difference { column, cells }: &Difference, hash: u64) -> Result<usize> {
        if cells.iter().any(|cell| cell.0.len() > SHORT_CELL) {
            let place = self.classify(column, cells)?;
            self.sizes.see(column, &self.context.plan.values[column], cells, 1);
            let once = Occurrence { cells, edits: Edits(&self.edits), row_key: &self.row_key, count: 1 };
            push_pair(&self.seen[place].seen, once, self.context, &mut self.pairs, &mut self.buffer)?;
            return Ok(place);
        }
        if self.recent.is_empty() {
            self.recent = vec![Recent::default(); 512];
        }
        let slot = hash as usize % 512;
        let recent = &mut self.recent[slot];
        let is_same = recent.hash == hash
            && recent.cells.strip_prefix(cells[0].0) == Some(cells[1].0)
            && self.seen[recent.place].seen.column == column;
        if is_same {
            recent.count += 1;
            if self.row_key < recent.row_key {
                recent.row_key.clone_from(&self.row_key);
            }
            self.edits.clone_from(&recent.edits);
            return Ok(recent.place);
        }
        self.evict(slot)?;
        let place = self.classify(column, cells)?;
        let recent = &mut self.recent[slot];
        cells.iter().for_each(|cell| recent.cells.extend_from_slice(cell.0));
        recent.edits.clone_from(&self.edits);
        recent.row_key.clone_from(&self.row_key);
        (recent.hash, recent.place, recent.count) = (hash, place, 1);
        Ok(place)
    }

    fn classify(&mut self, column: usize, cells: [Cell; 2]) -> Result<usize> {
        let signature = classify(&self.context.plan.values[column], cells, &mut self.edits);
        if let Some(&place) = self.places.get(&(column, signature)) {
            return Ok(place);
        }
        let index = self.explainer.index_of(column, signature)?;
        let min_max = *self.families.entry((column, signature.pattern.family())).or_insert_with(|| {
            self.min_maxes.push(MinMax::default());
            self.min_maxes.len() - 1
        });
        self.places.insert((column, signature), self.seen.len());
        self.seen.push(Counter { seen: Seen { column, signature, index, count: 0 }, threshold: u64::MAX, min_max });
        Ok(self.seen.len() - 1)
    }

    fn evict(&mut self, slot: usize) -> Result<()> {
        let Recent { cells, edits, row_key, place, count, .. } = &mut self.recent[slot];
        if !cells.is_empty() {
            let mut both = Cells(cells);
            let all = Occurrence { cells: [both.cell(), both.cell()], edits: Edits(edits), row_key, count: *count };
            let column = self.seen[*place].seen.column;
            self.sizes.see(column, &self.context.plan.values[column], all.cells, all.count);
            push_pair(&self.seen[*place].seen, all, self.context, &mut self.pairs, &mut self.buffer)?;
            cells.clear();
        }
        Ok(())
    }
}

impl Observer for Collector<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        for side in SIDES.into_iter().filter(|&side| outcome.rows[side] > 1) {
            self.duplicates[side].see(outcome.side, outcome.cells, self.context);
        }
        // With no values, there will be no cause whose examples name such a key.
        if !outcome.matched && self.context.plan.values.is_empty() && !outcome.rows.contains(&0) {
            self.changed.see(outcome.side, outcome.cells, self.context);
        }
        Ok(())
    }

    fn matched(&mut self, _: &MatchedKeys) -> Result<()> {
        Ok(())
    }

    fn changed(&mut self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<()> {
        let (row_hash, mut sample) = (xxh3_64_with_seed(rows[0], xxh3_64(differences[0].cells[1].0)), Vec::new());
        let ranks: Vec<_> = self.context.tracked[SOURCE].ranks(rows[SOURCE]).collect();
        self.lister.see(rows, differences, self.context)?;
        self.row_key.clear();
        push_row_key(rows[SOURCE], self.context, &mut self.row_key);
        for difference in differences {
            let hash = pair_hash(difference.column, difference.cells);
            let place = self.count(difference, hash)?;
            self.paths.see(rows[SOURCE], difference, self.context);
            let Counter { seen, threshold, min_max } = &mut self.seen[place];
            seen.count += 1;
            self.min_maxes[*min_max].see(ranks.iter().copied());
            if row_hash <= *threshold {
                *threshold = sample_threshold(SAMPLE_SIZE, seen.count);
                if sample.is_empty() {
                    samples::push_row(None, rows[0], self.context, &mut sample);
                }
                samples::push_difference(seen, hash, difference.cells, Edits(&self.edits), self.context, &mut sample);
            }
        }
        if sample.is_empty() { Ok(()) } else { self.samples.push(0, &row_hash.to_le_bytes(), [&sample]) }
    }

    fn unpaired(&mut self, side: usize, row: &[u8], surplus: bool) -> Result<()> {
        self.lister.see(SIDES.map(|own| if own == side { row } else { &[] }), &[], self.context)?;
        if surplus && self.context.plan.is_keyed() {
            return Ok(());
        }
        self.lone[side].see(side, row, self.context);
        let hash = xxh3_64(row);
        if hash > sample_threshold(SAMPLE_SIZE, self.lone[side].count) {
            return Ok(());
        }
        self.buffer.clear();
        samples::push_row(Some(side), row, self.context, &mut self.buffer);
        self.samples.push(0, &hash.to_le_bytes(), [&self.buffer])
    }

    fn sampled(&mut self, side: usize, hash: u64, row: &[u8]) -> Result<()> {
        let (sketcher, mut sketch) = (&self.context.sketcher, Vec::new());
        sketcher.sketch(side, row, &mut sketch);
        self.explainer.collected.lock().baseline.offer(side, hash, sketch, sketcher.sample_size);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        (0..self.recent.len()).try_for_each(|slot| self.evict(slot))?;
        let (pairs, samples) = (self.pairs.finish()?, self.samples.finish()?);
        let listed = self.lister.records.finish()?;
        let collected = &mut *self.explainer.collected.lock();
        listed.into_iter().for_each(|share| collected.listed.0.absorb(share));
        collected.listed.1 += self.lister.total;
        collected.paths.absorb(self.paths);
        collected.sizes.absorb(self.sizes);
        self.seen.iter().for_each(|Counter { seen, .. }| collected.signatures[seen.index as usize].count += seen.count);
        collected.pairs = gather([std::mem::take(&mut collected.pairs), pairs]);
        samples.into_iter().for_each(|share| collected.samples.absorb(share));
        SIDES.into_iter().zip(self.lone).for_each(|(side, lone)| collected.lone[side].absorb(lone, self.context.plan));
        SIDES.into_iter().zip(self.duplicates).for_each(|(side, keys)| collected.duplicates[side].absorb(keys));
        collected.changed.absorb(self.changed);
        for (family, place) in self.families {
            collected.min_maxes.entry(family).or_default().absorb(&self.min_maxes[place]);
        }
        Ok(())
    }
}
