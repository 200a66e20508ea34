//! The sink that gathers what an explanation needs while the engine runs.

use std::collections::HashMap;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::baseline::Baseline;
use super::context::Context;
use super::lone::Lone;
use super::pairs::{SHORT_CELL, pair_hash, push_pair};
use super::samples::{self, SAMPLE_SIZE};
use super::signature::{Seen, Signature, classify};
use crate::cell::{Cell, Cells};
use crate::engine::{Difference, Observer, Sink, sample_threshold};
use crate::error::Result;
use crate::output::Mask;
use crate::plan::{Plan, SIDES};
use crate::runtime::{Hold, Runtime};
use crate::spill::{Partition, Partitioner, gather, most_partitions};

/// What one signature costs in the shared table, and again in each thread's.
const SIGNATURE_BYTES: usize = 160;

pub(crate) struct Explainer<'a> {
    pub(super) context: Context<'a>,
    pub(super) collected: Mutex<Collected>,
}

#[derive(Default)]
pub(super) struct Collected {
    /// Spilled records name a signature by its index here.
    pub signatures: Vec<Seen>,
    indices: HashMap<(usize, Signature), u32>,
    memory: Vec<Hold>,
    /// The pairs of cells that no rule should forgive.
    pub pairs: Vec<Partition>,
    pub samples: Partition,
    pub baseline: Baseline,
    pub lone: [Lone; 2],
}

impl<'a> Explainer<'a> {
    pub fn new(plan: &'a Plan, mask: &'a Mask, runtime: &'a Runtime) -> Self {
        Self { context: Context::new(plan, mask, runtime), collected: Mutex::default() }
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
            buffer: Vec::new(),
        })
    }

    fn sample_size(&self) -> u64 {
        self.context.sketcher.sample_size
    }
}

struct Collector<'a> {
    explainer: &'a Explainer<'a>,
    context: &'a Context<'a>,
    /// This thread's counts, each with the highest hash that it still samples.
    seen: Vec<(Seen, u64)>,
    places: HashMap<(usize, Signature), usize>,
    /// Systematic faults repeat a few pairs of cells, which are classified once and spilled once.
    recent: Vec<Recent>,
    pairs: Partitioner,
    samples: Partitioner,
    lone: [Lone; 2],
    buffer: Vec<u8>,
}

#[derive(Clone, Default)]
struct Recent {
    hash: u64,
    cells: Vec<u8>,
    place: usize,
    count: u64,
}

impl Collector<'_> {
    /// Counts a difference, and returns its signature's place in `seen`.
    #[inline]
    fn count(&mut self, &Difference { column, cells }: &Difference, hash: u64) -> Result<usize> {
        if cells.iter().any(|cell| cell.0.len() > SHORT_CELL) {
            let place = self.classify(column, cells)?;
            push_pair(&self.seen[place].0, cells, 1, self.context, &mut self.pairs, &mut self.buffer)?;
            return Ok(place);
        }
        if self.recent.is_empty() {
            self.recent = vec![Recent::default(); 512];
        }
        let slot = hash as usize % 512;
        let recent = &mut self.recent[slot];
        let is_same = recent.hash == hash
            && recent.cells.strip_prefix(cells[0].0) == Some(cells[1].0)
            && self.seen[recent.place].0.column == column;
        if is_same {
            recent.count += 1;
            return Ok(recent.place);
        }
        self.evict(slot)?;
        let place = self.classify(column, cells)?;
        let recent = &mut self.recent[slot];
        cells.iter().for_each(|cell| recent.cells.extend_from_slice(cell.0));
        (recent.hash, recent.place, recent.count) = (hash, place, 1);
        Ok(place)
    }

    fn classify(&mut self, column: usize, cells: [Cell; 2]) -> Result<usize> {
        let signature = classify(&self.context.plan.values[column], cells);
        if let Some(&place) = self.places.get(&(column, signature)) {
            return Ok(place);
        }
        let index = self.explainer.index_of(column, signature)?;
        self.places.insert((column, signature), self.seen.len());
        self.seen.push((Seen { column, signature, index, count: 0 }, u64::MAX));
        Ok(self.seen.len() - 1)
    }

    fn evict(&mut self, slot: usize) -> Result<()> {
        let recent = &mut self.recent[slot];
        if !recent.cells.is_empty() {
            let mut cells = Cells(&recent.cells);
            let (seen, cells) = (&self.seen[recent.place].0, [cells.cell(), cells.cell()]);
            push_pair(seen, cells, recent.count, self.context, &mut self.pairs, &mut self.buffer)?;
            recent.cells.clear();
        }
        Ok(())
    }
}

impl Observer for Collector<'_> {
    fn changed(&mut self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<()> {
        let (row_hash, mut sample) = (xxh3_64_with_seed(rows[0], xxh3_64(differences[0].cells[1].0)), Vec::new());
        for difference in differences {
            let hash = pair_hash(difference.column, difference.cells);
            let place = self.count(difference, hash)?;
            let (seen, threshold) = &mut self.seen[place];
            seen.count += 1;
            if row_hash <= *threshold {
                *threshold = sample_threshold(SAMPLE_SIZE, seen.count);
                if sample.is_empty() {
                    samples::push_row(None, rows[0], self.context, &mut sample);
                }
                samples::push_difference(seen, hash, difference.cells, self.context, &mut sample);
            }
        }
        if sample.is_empty() { Ok(()) } else { self.samples.push(0, &row_hash.to_le_bytes(), [&sample]) }
    }

    fn unpaired(&mut self, side: usize, row: &[u8], surplus: bool) -> Result<()> {
        if surplus && self.context.plan.is_keyed() {
            return Ok(());
        }
        self.lone[side].see(side, row, self.context.plan);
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
        let collected = &mut *self.explainer.collected.lock();
        self.seen.iter().for_each(|(seen, _)| collected.signatures[seen.index as usize].count += seen.count);
        collected.pairs = gather([std::mem::take(&mut collected.pairs), pairs]);
        samples.into_iter().for_each(|share| collected.samples.absorb(share));
        SIDES.into_iter().zip(self.lone).for_each(|(side, lone)| collected.lone[side].absorb(lone));
        Ok(())
    }
}
