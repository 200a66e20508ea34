//! The first read of a table.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Engine;
use super::sink::{Dispatcher, Tally};
use crate::error::Result;
use crate::input::{Scan, Scanned};
use crate::plan::SIDES;
use crate::row::{Digest, RowCoder, key_hash};
use crate::runtime::{Reservation, Runtime};
use crate::spill::{Partition, Partitioner, gather};

pub(super) struct Digested<'a> {
    pub scanned: Scanned<'a>,
    /// Key, then a body of position, digest and, if the key is not as it was read, that too.
    pub records: Vec<Partition>,
    pub row_bytes: u64,
}

pub(super) struct FilteredScan<'a> {
    pub scanned: Scanned<'a>,
    /// Key and whole row, for the rows that may have a partner.
    pub rows: Vec<Partition>,
    /// Key and a short digest for the others, which is enough to count duplicates.
    pub lone_keys: Vec<Partition>,
    /// Lone keys that are known to be unique are only counted.
    pub tallies: Vec<Tally>,
}

/// The bytes of a digest that tell identical duplicates from conflicting ones. No verdict rests on that.
pub(super) const SHORT_DIGEST: usize = 8;

impl<'a> Engine<'a> {
    pub(super) fn scan_digests(&self, side: usize, partitions: usize) -> Result<Digested<'a>> {
        let read = &self.plan.sides[side].read[..];
        let (sampler, known) = (self.sampler(side), self.sides[side].known_digests);
        // Columns without a partner matter here only to a sample, and only if they might be renames of each other.
        let might_be_renamed = sampler.size > 0 && SIDES.iter().all(|&side| !self.plan.only_in(side).is_empty());
        let first = match known {
            Some(_) => [&read[..self.plan.keys.len()], &read[read.len() - 1..]].concat(),
            None => read[..if might_be_renamed { read.len() } else { self.plan.paired() }].to_vec(),
        };
        let takes_pre_encoded = first.len() == self.plan.paired()
            && known.is_none()
            && self.plan.values.iter().all(|pair| pair.keeps_cells(side));
        let scan = Scan::new(self.sides[side].table, &first, Some(read), self.runtime)
            .pre_encoding(if takes_pre_encoded { self.plan.values.len() } else { 0 });
        let shares = self.runtime.on_each_thread(|| {
            let (mut coder, mut dispatcher) = (RowCoder::new(self.plan, side), self.dispatcher());
            let (mut records, mut row_bytes) = (Partitioner::new(partitions, self.runtime), 0);
            scan.read(|batch, start| {
                if start.row == 0 {
                    row_bytes = row_bytes.max(batch.weight() / batch.rows);
                }
                if takes_pre_encoded {
                    coder.load_maybe_pre_encoded(&batch)?
                } else {
                    coder.load(&batch)?
                }
                match known {
                    Some(known) => coder.set_digests(|out| known.append(&batch, out))?,
                    None => coder.make_digests(),
                }
                let carries_key = coder.keys_are_converted;
                if carries_key {
                    coder.make_rows(self.plan.keys.len());
                }
                let threshold = sampler.threshold(batch.rows);
                for row in 0..batch.rows {
                    let (key, position) =
                        (coder.key(row), ((start.piece as u64) << 32 | (start.row + row) as u64).to_le_bytes());
                    let hash = key_hash(key);
                    let index = records.index_of(hash);
                    match (self.plan.is_keyed(), carries_key) {
                        (true, false) => records.push(index, key, [&position, coder.digest(row)])?,
                        (true, true) => records.push(index, key, [&position, coder.digest(row), coder.row(row)])?,
                        (false, _) => records.push(index, key, [&position])?,
                    }
                    if hash <= threshold {
                        sampler.offer(&coder, row, hash, &mut dispatcher)?;
                    }
                }
                coder.unload();
                Ok(())
            })?;
            dispatcher.finish()?;
            Ok((records.finish()?, row_bytes))
        });
        let (records, row_bytes): (Vec<_>, Vec<_>) =
            shares.map_err(|error| self.blame(side, error))?.into_iter().unzip();
        Ok(Digested {
            scanned: scan.finish(),
            records: gather(records),
            row_bytes: row_bytes.into_iter().max().unwrap_or(0) as u64,
        })
    }

    /// The small side adds its keys to `filter`. On the other, a row whose key is not there is unpaired at once.
    pub(super) fn scan_whole(
        &self,
        side: usize,
        filter: &KeyFilter,
        is_small: bool,
        partitions: [usize; 2],
    ) -> Result<FilteredScan<'a>> {
        let scan = Scan::new(self.sides[side].table, &self.plan.sides[side].read, None, self.runtime);
        let sampler = self.sampler(side);
        let finds_conflicts = !is_small && self.plan.is_keyed() && self.sinks.iter().any(|sink| sink.wants_conflicts());
        let is_unique = self.sides[side].has_unique_keys;
        let shares = self.runtime.on_each_thread(|| {
            let (mut coder, mut dispatcher) = (RowCoder::new(self.plan, side), self.dispatcher());
            let mut tally = Tally::default();
            let [mut rows, mut lone_keys] = partitions.map(|count| Partitioner::new(count, self.runtime));
            scan.read(|batch, _| {
                coder.load(&batch)?;
                coder.make_rows(batch.columns.len());
                if finds_conflicts {
                    coder.make_digests();
                }
                let key_cells = if coder.keys_are_converted { self.plan.keys.len() } else { 0 };
                let threshold = sampler.threshold(batch.rows);
                for row in 0..batch.rows {
                    let (key, cells) = (coder.key(row), coder.row(row));
                    let hash = key_hash(key);
                    if is_small {
                        filter.insert(hash);
                    }
                    if filter.may_contain(hash) {
                        rows.push(rows.index_of(hash), key, [cells])?;
                    } else if is_unique {
                        tally.only_in[side] += 1;
                        dispatcher.unpaired(side, cells, false)?;
                    } else {
                        let as_read = crate::cell::Cells(cells).take_bytes(key_cells);
                        let digest = if finds_conflicts { coder.digest(row) } else { &Digest::default() };
                        let digest = &digest[..if self.plan.is_keyed() { SHORT_DIGEST } else { 0 }];
                        lone_keys.push(lone_keys.index_of(hash), key, [digest, as_read])?;
                        dispatcher.unpaired(side, cells, false)?;
                    }
                    if hash <= threshold {
                        sampler.offer(&coder, row, hash, &mut dispatcher)?;
                    }
                }
                coder.unload();
                Ok(())
            })?;
            dispatcher.finish()?;
            Ok(((rows.finish()?, lone_keys.finish()?), tally))
        });
        let ((rows, lone_keys), tallies): ((Vec<_>, Vec<_>), Vec<_>) =
            shares.map_err(|error| self.blame(side, error))?.into_iter().unzip();
        Ok(FilteredScan { scanned: scan.finish(), rows: gather(rows), lone_keys: gather(lone_keys), tallies })
    }

    fn sampler(&self, side: usize) -> Sampler {
        Sampler { side, size: self.sinks.iter().map(|sink| sink.sample_size()).max().unwrap_or(0), seen: 0.into() }
    }
}

struct Sampler {
    side: usize,
    size: u64,
    seen: AtomicU64,
}

impl Sampler {
    /// The highest hash to offer from the next `rows`. It only falls, so it never excludes a row of the final sample.
    fn threshold(&self, rows: usize) -> u64 {
        sample_threshold(self.size, self.seen.fetch_add(rows as u64, Ordering::Relaxed) + rows as u64)
    }

    #[cold]
    fn offer(&self, coder: &RowCoder, row: usize, hash: u64, dispatcher: &mut Dispatcher) -> Result<()> {
        let mut cells = Vec::new();
        coder.push_row(row, &mut cells);
        dispatcher.observers.iter_mut().try_for_each(|observer| observer.sampled(self.side, hash, &cells))
    }
}

/// The highest hash in a sample of about `size` out of `total`.
pub(crate) fn sample_threshold(size: u64, total: u64) -> u64 {
    if total <= size { u64::MAX } else { u64::MAX / total * size }
}

/// A Bloom filter. A key that it wrongly lets through just takes the slower way, with all of its rows.
pub(super) struct KeyFilter {
    words: Vec<AtomicU64>,
    _memory: Reservation,
}

impl KeyFilter {
    pub fn new(keys: u64, runtime: &Runtime) -> Result<Self> {
        let words = keys.clamp(64, (runtime.budget.for_pages() as u64 / 128).max(64)).next_power_of_two() as usize;
        let memory = runtime.charge(words * 8, || "a filter of the smaller table's keys".into())?;
        Ok(Self { words: (0..words).map(|_| AtomicU64::new(0)).collect(), _memory: memory })
    }

    fn locate(&self, hash: u64) -> (&AtomicU64, u64) {
        (
            &self.words[(hash >> 18) as usize & (self.words.len() - 1)],
            1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63),
        )
    }

    fn insert(&self, hash: u64) {
        let (word, bits) = self.locate(hash);
        word.fetch_or(bits, Ordering::Relaxed);
    }

    fn may_contain(&self, hash: u64) -> bool {
        let (word, bits) = self.locate(hash);
        word.load(Ordering::Relaxed) & bits == bits
    }
}
