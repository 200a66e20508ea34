//! Spares the target its second read, where a filter of the source's rows fits in memory.
//!
//! A row of the target whose key and digest the source lacks will be wanted whole, so it is kept as it goes by.
//! A row that is wrongly kept is compared cell by cell, and one that is wrongly passed over is read again.

use super::membership::DigestSet;
use crate::error::Result;
use crate::row::{RowCoder, key_hash};
use crate::runtime::Runtime;
use crate::spill::{Fanout, Partition, Partitioner};

/// Marks the position of a row that was kept.
pub(super) const KEPT: u64 = 1 << 63;

#[derive(Clone, Copy)]
pub(super) enum Retention<'a> {
    None,
    /// Adds each row to the filter.
    Fill(&'a DigestSet),
    /// Keeps the rows that the filter lacks.
    Keep(&'a DigestSet, &'a Fanout),
}

/// One thread's use of a [`Retention`].
pub(super) struct Retainer<'a> {
    retention: Retention<'a>,
    kept: Option<Partitioner>,
    /// Of the last batch: the hash of each key, and the rows that were kept.
    pub key_hashes: Vec<u64>,
    pub kept_rows: Vec<usize>,
    row_hashes: Vec<u64>,
}

impl<'a> Retainer<'a> {
    pub fn new(retention: Retention<'a>, runtime: &Runtime) -> Self {
        let kept = if let Retention::Keep(_, fanout) = retention { Some(fanout.partitioner(runtime)) } else { None };
        Self { retention, kept, key_hashes: Vec::new(), kept_rows: Vec::new(), row_hashes: Vec::new() }
    }

    /// Takes a batch whose digests have been made.
    pub fn see(&mut self, coder: &mut RowCoder) -> Result<()> {
        self.key_hashes.clear();
        self.key_hashes.extend((0..coder.rows).map(|row| key_hash(coder.key(row))));
        let (Retention::Fill(filter) | Retention::Keep(filter, _)) = self.retention else { return Ok(()) };
        let row_hash = |(row, hash): (usize, &u64)| hash ^ u128::from_le_bytes(*coder.digest(row)) as u64;
        self.row_hashes.clear();
        self.row_hashes.extend(self.key_hashes.iter().enumerate().map(row_hash));
        let Some(kept) = &mut self.kept else {
            filter.insert(&self.row_hashes);
            return Ok(());
        };
        self.kept_rows.clear();
        filter.absent(&self.row_hashes, &mut self.kept_rows);
        coder.for_each_row(&self.kept_rows, |row, key, cells| {
            kept.push(kept.index_of(self.key_hashes[row]), key, [cells])
        })
    }

    /// The key and the whole row of each that was kept.
    pub fn finish(self) -> Result<Vec<Partition>> {
        self.kept.map_or(Ok(Vec::new()), Partitioner::finish)
    }
}
