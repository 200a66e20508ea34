//! The first read of a table.

use super::Engine;
use super::membership::BloomFilter;
use super::retention::{KEPT, Retainer, Retention};
use super::sample::Sampler;
use super::sink::Tally;
use crate::error::Result;
use crate::input::{Scan, Scanned};
use crate::plan::SIDES;
use crate::row::{Digest, RowCoder, key_hash};
use crate::spill::{Fanout, Partition, gather};

pub(super) struct Digested<'a> {
    pub scanned: Scanned<'a>,
    /// Key, then a body of position, digest and, if the key is not as it was read, that too.
    pub records: Vec<Partition>,
    /// Key and whole row, for the rows whose position has [`KEPT`].
    pub kept: Vec<Partition>,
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
    pub(super) fn scan_digests(&self, side: usize, partitions: &Fanout, retention: Retention) -> Result<Digested<'a>> {
        let read = &self.plan.sides[side].read[..];
        let (sampler, known) = (Sampler::new(side, self.sinks), self.sides[side].known_digests);
        // Columns without a partner matter here only to a sample, and only if they might be renames of each other.
        let might_be_renamed = sampler.size > 0 && SIDES.iter().all(|&side| !self.plan.only_in(side).is_empty());
        let first = match known {
            _ if matches!(retention, Retention::Keep(..)) => read.to_vec(),
            Some(_) => [&read[..self.plan.keys.len()], &read[read.len() - 1..]].concat(),
            None => read[..if might_be_renamed { read.len() } else { self.plan.paired() }].to_vec(),
        };
        let takes_pre_encoded = first.len() == self.plan.paired()
            && known.is_none()
            && self.plan.values.iter().all(|pair| pair.keeps_cells(side));
        let scan = Scan::new(self.sides[side].table, &first, Some(read), self.runtime)
            .watching(if known.is_none() { self.plan.watches(side) } else { Vec::new() })
            .pre_encoding(if takes_pre_encoded { self.plan.values.len() } else { 0 });
        let shares = self.runtime.on_each_thread(|| {
            let (mut coder, mut dispatcher) = (RowCoder::new(self.plan, side, self.runtime), self.dispatcher());
            let (mut records, mut row_bytes) = (partitions.partitioner(self.runtime), 0);
            let mut retainer = Retainer::new(retention, self.runtime);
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
                retainer.see(&mut coder)?;
                let carries_key = coder.keys_are_converted;
                if carries_key {
                    coder.make_rows(self.plan.keys.len());
                }
                let threshold = sampler.threshold(batch.rows);
                let mut kept = retainer.kept_rows.iter().peekable();
                for (row, &hash) in retainer.key_hashes.iter().enumerate() {
                    let mark = if kept.next_if_eq(&&row).is_some() { KEPT } else { 0 };
                    let position = (mark | (start.piece as u64) << 32 | (start.row + row) as u64).to_le_bytes();
                    let (key, index) = (coder.key(row), records.index_of(hash));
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
            Ok(((records.finish()?, retainer.finish()?), row_bytes))
        });
        let ((records, kept), row_bytes): ((Vec<_>, Vec<_>), Vec<_>) =
            shares.map_err(|error| self.blame(side, error))?.into_iter().unzip();
        Ok(Digested {
            scanned: scan.finish(),
            records: gather(records),
            kept: gather(kept),
            row_bytes: row_bytes.into_iter().max().unwrap_or(0) as u64,
        })
    }

    /// The small side adds its keys to `filter`. On the other, a row whose key is not there is unpaired at once.
    pub(super) fn scan_whole(
        &self,
        side: usize,
        filter: &BloomFilter,
        is_small: bool,
        partitions: &[Fanout; 2],
    ) -> Result<FilteredScan<'a>> {
        let scan = Scan::new(self.sides[side].table, &self.plan.sides[side].read, None, self.runtime)
            .watching(self.plan.watches(side));
        let sampler = Sampler::new(side, self.sinks);
        let finds_conflicts = !is_small && self.plan.is_keyed() && self.sinks.iter().any(|sink| sink.wants_conflicts());
        let is_unique = self.sides[side].has_unique_keys;
        let shares = self.runtime.on_each_thread(|| {
            let (mut coder, mut dispatcher) = (RowCoder::new(self.plan, side, self.runtime), self.dispatcher());
            let mut tally = Tally::default();
            let [mut rows, mut lone_keys] = partitions.each_ref().map(|fanout| fanout.partitioner(self.runtime));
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
}
