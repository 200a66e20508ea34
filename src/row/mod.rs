//! Turns a batch into what the engine matches on: canonical keys, their hashes, and row digests.

mod canonical;
mod digest;

pub(crate) use digest::{Digest, Digester};
use xxhash_rust::xxh3::xxh3_64;

use crate::cell::{Batch, Rows, Vector};
use crate::error::Result;
use crate::plan::{Pair, Plan};

/// Goes up whenever a row's canonical bytes change, so that stored digests are computed again.
pub(crate) const ENCODING_VERSION: u32 = 1;

/// Enough rows to fill the lanes, and few enough to stay in cache between the encoder and the digest.
const DIGESTED_AT_ONCE: usize = 512;

/// The hash that routes a key to its partition.
#[inline]
pub(crate) fn key_hash(key: &[u8]) -> u64 {
    xxh3_64(key)
}

/// One thread's buffers for one side. Each step works on the batch that was last loaded.
pub(crate) struct RowCoder<'a> {
    plan: &'a Plan,
    side: usize,
    vectors: Vec<Vector>,
    pub rows: usize,
    keys: Rows,
    canonical: Rows,
    digester: Digester,
    digests: Vec<Digest>,
    as_read: Rows,
}

impl<'a> RowCoder<'a> {
    pub fn new(plan: &'a Plan, side: usize) -> Self {
        let (keys, canonical, as_read) = Default::default();
        Self {
            plan,
            side,
            vectors: Vec::new(),
            rows: 0,
            keys,
            canonical,
            digester: Digester::new(),
            digests: Vec::new(),
            as_read,
        }
    }

    /// Encodes the keys of a batch whose columns are the first of the plan's row.
    pub fn load(&mut self, batch: &Batch) -> Result<()> {
        (self.vectors, self.rows) = (batch.vectors()?, batch.rows);
        self.digests.clear();
        if self.plan.is_keyed() {
            with_canonical(&self.plan.keys, &self.vectors, self.side, |columns| self.keys.encode(columns, batch.rows));
        } else {
            self.make_digests();
        }
        Ok(())
    }

    /// Lets go of the batch, which may hold a large page in memory.
    pub fn unload(&mut self) {
        self.vectors.clear();
        [&mut self.keys, &mut self.canonical, &mut self.as_read].into_iter().for_each(Rows::shrink);
    }

    /// Without a key, a row's digest stands in for one.
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        if self.plan.is_keyed() { self.keys.row(row) } else { &self.digests[row] }
    }

    /// Takes the batch's digests from elsewhere.
    pub fn set_digests(&mut self, append: impl FnOnce(&mut Vec<Digest>) -> Result<()>) -> Result<()> {
        append(&mut self.digests)
    }

    pub fn make_digests(&mut self) {
        if self.digests.is_empty() {
            with_canonical(&self.plan.values, &self.vectors[self.plan.keys.len()..], self.side, |columns| {
                for first in (0..self.rows).step_by(DIGESTED_AT_ONCE) {
                    self.canonical.encode_range(columns, first..self.rows.min(first + DIGESTED_AT_ONCE));
                    self.digester.digest(&mut self.canonical, &mut self.digests);
                }
            });
        }
    }

    #[inline]
    pub fn digest(&self, row: usize) -> &Digest {
        &self.digests[row]
    }

    /// Encodes the first `cells` cells of each row as they were read.
    pub fn make_rows(&mut self, cells: usize) {
        self.as_read.encode(&self.vectors[..cells].iter().collect::<Vec<_>>(), self.rows);
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        self.as_read.row(row)
    }

    /// Appends one whole row as it was read, for when only a few are wanted.
    pub fn push_row(&self, row: usize, out: &mut Vec<u8>) {
        self.vectors.iter().for_each(|vector| vector.push_cell(row, out));
    }
}

fn with_canonical(pairs: &[Pair], vectors: &[Vector], side: usize, work: impl FnOnce(&[&Vector])) {
    let converted: Vec<_> =
        pairs.iter().zip(vectors).map(|(pair, vector)| canonical::convert(pair, side, vector)).collect();
    let columns: Vec<&Vector> =
        converted.iter().zip(vectors).map(|(converted, vector)| converted.as_ref().unwrap_or(vector)).collect();
    work(&columns);
}
